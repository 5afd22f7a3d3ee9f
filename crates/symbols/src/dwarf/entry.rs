//! One debugging information entry, with its references followed across units and files.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, UnitOffset};
use smallvec::SmallVec;

use super::tables::EntryId;
use super::units::{Index, Unit};
use crate::bytes::Reader;

/// Namespaces whose types are wrappers and containers rather than a program's own data.
const LIBRARIES: [&str; 12] = [
    "std",
    "__gnu_cxx",
    "core",
    "alloc",
    "arc_swap",
    "cache_padded",
    "crossbeam_utils",
    "lazy_static",
    "lock_api",
    "once_cell",
    "parking_lot",
    "portable_atomic",
];

/// An inlined instance refers to its definition, and that to its declaration. Longer chains loop.
const MAX_ORIGINS: usize = 8;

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

    /// The first answer that `read` gets from this entry or from its origins.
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

    pub(crate) fn declaration_file(&self) -> Option<u64> {
        match self.value(gimli::DW_AT_decl_file)? {
            AttributeValue::FileIndex(file) => Some(file),
            other => other.udata_value(),
        }
    }

    /// The entries that it lies within, outermost first, without the unit's own.
    pub(crate) fn scopes(&self) -> Vec<Self> {
        let own = self.referred(gimli::DW_AT_specification).unwrap_or_else(|| self.clone());
        let around = |outer: &Self| {
            let before = outer.children().take_while(|child| child.raw.offset <= own.raw.offset);
            before.last().filter(|child| child.raw.offset < own.raw.offset)
        };
        std::iter::successors(own.unit.root(), around).skip(1).collect()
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

impl<'a> Index<'a> {
    pub(crate) fn entry(&self, id: EntryId) -> Option<Entry<'_, 'a>> {
        self.unit(id.unit)?.entry(id.offset)
    }
}

impl<'i, 'a> Unit<'i, 'a> {
    pub(crate) fn entry(self, offset: UnitOffset) -> Option<Entry<'i, 'a>> {
        Some(Entry { unit: self, raw: self.parsed.unit.entry(offset).ok()? })
    }

    pub(crate) fn root(self) -> Option<Entry<'i, 'a>> {
        self.entry(self.parsed.unit.header.root_offset())
    }

    /// Shows `visit` each entry with a `wanted` tag, and its depth, within the entry at `root`
    /// or else the whole unit. The attributes of all others are skipped without being decoded.
    pub(crate) fn walk(
        self,
        root: Option<UnitOffset>,
        wanted: impl Fn(gimli::DwTag) -> bool,
        mut visit: impl FnMut(&Entry<'i, 'a>, isize),
    ) -> Option<()> {
        let mut entries = self.parsed.unit.entries_raw(root).ok()?;
        let mut entry = Entry { unit: self, raw: gimli::DebuggingInformationEntry::null() };
        loop {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            match entries.read_abbreviation().ok()? {
                Some(kind) if wanted(kind.tag()) => {
                    entries.read_attributes(kind.attributes(), &mut entry.raw.attrs).ok()?;
                    (entry.raw.tag, entry.raw.offset) = (kind.tag(), offset);
                    entry.raw.has_children = kind.has_children();
                    visit(&entry, depth);
                }
                Some(kind) => entries.skip_attributes(kind.attributes()).ok()?,
                None => {}
            }
            if entries.next_depth() <= 0 {
                return Some(());
            }
        }
    }

    /// Whether the entry at `offset` lies within one of the [`LIBRARIES`].
    fn is_library(self, offset: UnitOffset) -> bool {
        let find = || {
            let top: Vec<_> = self.root().into_iter().flat_map(|root| root.children()).collect();
            let ends =
                top.iter().skip(1).map(|next| next.raw.offset).chain([UnitOffset(usize::MAX)]);
            let is_library = |entry: &Entry<'_, '_>| {
                entry.tag() == gimli::DW_TAG_namespace
                    && entry.name().is_some_and(|name| LIBRARIES.contains(&&*name))
            };
            let spans = top.iter().zip(ends).filter(|(entry, _)| is_library(entry));
            spans.map(|(entry, end)| entry.raw.offset..end).collect()
        };
        self.parsed.libraries.get_or_init(find).iter().any(|span| span.contains(&offset))
    }
}
