//! One debugging information entry, with its references followed across units and files.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset};
use smallvec::SmallVec;

use super::{Reader, Unit};

/// An inlined instance refers to its definition, and that to its declaration. Longer chains loop.
const MAX_ORIGINS: usize = 8;

/// Finds an [`Entry`] again, without borrowing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EntryId {
    pub(super) unit: usize,
    pub(super) offset: UnitOffset,
}

#[derive(Clone)]
pub(crate) struct Entry<'i, 'a> {
    pub(crate) unit: Unit<'i, 'a>,
    pub(super) raw: DebuggingInformationEntry<Reader<'a>>,
}

impl<'i, 'a> Entry<'i, 'a> {
    pub(crate) fn id(&self) -> EntryId {
        EntryId { unit: self.unit.number, offset: self.raw.offset }
    }

    pub(crate) fn tag(&self) -> DwTag {
        self.raw.tag
    }

    pub(crate) fn value(&self, attribute: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        self.raw.attr_value(attribute)
    }

    pub(crate) fn number(&self, attribute: DwAt) -> Option<u64> {
        self.raw.attr(attribute)?.udata_value()
    }

    pub(crate) fn referred(&self, attribute: DwAt) -> Option<Self> {
        self.unit.index.entry(self.unit.resolve(self.value(attribute)?)?)
    }

    /// The entry that this one is an instance or the definition of.
    fn origin(&self) -> Option<Self> {
        self.referred(gimli::DW_AT_abstract_origin)
            .or_else(|| self.referred(gimli::DW_AT_specification))
    }

    /// The first answer that `read` gets from this entry or from those that it stems from.
    fn inherited<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<T> {
        read(self).or_else(|| {
            std::iter::successors(self.origin(), Self::origin)
                .take(MAX_ORIGINS)
                .find_map(|it| read(&it))
        })
    }

    pub(super) fn text(&self, attribute: DwAt) -> Option<Cow<'a, str>> {
        Some(self.unit.raw().attr_string(self.value(attribute)?).ok()?.to_string_lossy())
    }

    pub(crate) fn name(&self) -> Option<Cow<'a, str>> {
        self.inherited(|entry| entry.text(gimli::DW_AT_name))
    }

    pub(crate) fn linkage_name(&self) -> Option<Cow<'a, str>> {
        self.inherited(|entry| {
            entry
                .text(gimli::DW_AT_linkage_name)
                .or_else(|| entry.text(gimli::DW_AT_MIPS_linkage_name))
        })
    }

    /// The type of a variable or member, or the one that a type is built on.
    pub(crate) fn type_entry(&self) -> Option<Self> {
        self.inherited(|entry| entry.referred(gimli::DW_AT_type))
    }

    pub(crate) fn is_declaration(&self) -> bool {
        self.raw.has_attr(gimli::DW_AT_declaration)
    }

    /// Where a type is described, if this entry only stands for it.
    pub(crate) fn definition(&self) -> Option<Self> {
        let by_name = || self.is_declaration().then(|| self.unit.index.definition(self.id()))?;
        self.referred(gimli::DW_AT_signature).or_else(by_name)
    }

    /// Whether it was declared in a standard library, or in a well-known crate of wrappers.
    pub(crate) fn is_library(&self) -> bool {
        self.inherited(|entry| entry.unit.is_library(entry.raw.offset).then_some(())).is_some()
    }

    pub(super) fn call_file(&self) -> Option<u64> {
        match self.value(gimli::DW_AT_call_file)? {
            AttributeValue::FileIndex(file) => Some(file),
            _ => None,
        }
    }

    /// The instructions of a unit, function or block.
    pub(super) fn code(&self) -> SmallVec<[Range<u64>; 1]> {
        let ranges = self.unit.raw().die_ranges(&self.raw).into_iter();
        let ranges = ranges.flat_map(|ranges| ranges.map_while(Result::ok));
        ranges.filter_map(|range| self.unit.index.live(range)).collect()
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = Self> + use<'i, 'a> {
        let unit = self.unit;
        let mut cursor = unit.raw().unit.entries_at_offset(self.raw.offset).ok();
        let mut started = false;
        std::iter::from_fn(move || {
            let cursor = cursor.as_mut()?;
            let child = if std::mem::replace(&mut started, true) {
                cursor.next_sibling().ok()?
            } else {
                cursor.next_dfs().ok()?.filter(|parent| parent.has_children)?;
                cursor.next_entry().ok()?;
                cursor.current()
            };
            Some(Self { unit, raw: child?.clone() })
        })
        .fuse()
    }
}
