//! Compilation units: which one covers an address, and the tables that each builds on demand.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, UnitHeader, UnitOffset, UnitRef, UnitType,
};
use hashbrown::{HashMap, HashSet};

use super::definitions::Definitions;
use super::lines::LineTable;
use super::scopes::{Function, Functions};
use super::{Entry, EntryId, RangeMap, Reader};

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

struct Slot<'a> {
    header: UnitHeader<Reader<'a>>,
    parsed: OnceLock<Option<Box<Parsed<'a>>>>,
}

struct Parsed<'a> {
    unit: gimli::Unit<Reader<'a>>,
    lines: OnceLock<LineTable>,
    functions: OnceLock<Functions>,
    libraries: OnceLock<Vec<Range<UnitOffset>>>,
}

pub(crate) struct Index<'a> {
    dwarf: Dwarf<Reader<'a>>,
    /// Those of `.debug_info`, then the supplementary file's, then those of `.debug_types`.
    slots: Vec<Slot<'a>>,
    supplementary: Range<usize>,
    by_signature: HashMap<DebugTypeSignature, EntryId>,
    by_address: OnceLock<RangeMap<usize>>,
    definitions: OnceLock<Definitions>,
    code_start: u64,
}

impl<'a> Index<'a> {
    pub(super) fn new(dwarf: Dwarf<Reader<'a>>, code_start: u64) -> Self {
        let mut headers: Vec<_> = dwarf.units().map_while(Result::ok).collect();
        let main = headers.len();
        headers.extend(dwarf.sup().into_iter().flat_map(|sup| sup.units().map_while(Result::ok)));
        let supplementary = main..headers.len();
        headers.extend(dwarf.type_units().map_while(Result::ok));
        let signature = |(unit, header): (usize, &UnitHeader<_>)| match header.type_() {
            UnitType::Type { type_signature, type_offset } => {
                Some((type_signature, EntryId { unit, offset: type_offset }))
            }
            _ => None,
        };
        Self {
            dwarf,
            by_signature: headers.iter().enumerate().filter_map(signature).collect(),
            slots: headers
                .into_iter()
                .map(|header| Slot { header, parsed: OnceLock::new() })
                .collect(),
            supplementary,
            by_address: OnceLock::new(),
            definitions: OnceLock::new(),
            code_start,
        }
    }

    fn unit(&self, number: usize) -> Option<Unit<'_, 'a>> {
        let slot = self.slots.get(number)?;
        let dwarf =
            if self.supplementary.contains(&number) { self.dwarf.sup()? } else { &self.dwarf };
        let parse = || {
            let unit = dwarf.unit(slot.header).ok()?;
            let (lines, functions, libraries) = Default::default();
            Some(Box::new(Parsed { unit, lines, functions, libraries }))
        };
        Some(Unit { index: self, number, dwarf, parsed: slot.parsed.get_or_init(parse).as_ref()? })
    }

    /// The units of the binary itself.
    pub(crate) fn units(&self) -> impl Iterator<Item = Unit<'_, 'a>> {
        (0..self.supplementary.start).filter_map(|number| self.unit(number))
    }

    pub(super) fn units_at(&self, address: u64) -> impl Iterator<Item = Unit<'_, 'a>> {
        let numbers = self.by_address.get_or_init(|| self.map_addresses()).at(address);
        numbers.filter_map(|&number| self.unit(number))
    }

    pub(crate) fn function_at(&self, address: u64) -> Option<Function<'_, 'a>> {
        self.units_at(address).find_map(|unit| {
            unit.parsed.functions.get_or_init(|| Functions::read(unit)).at(unit, address)
        })
    }

    pub(crate) fn entry(&self, id: EntryId) -> Option<Entry<'_, 'a>> {
        self.unit(id.unit)?.entry(id.offset)
    }

    pub(super) fn definition(&self, declaration: EntryId) -> Option<Entry<'_, 'a>> {
        self.entry(self.definitions.get_or_init(|| Definitions::read(self)).of(declaration)?)
    }

    /// `.debug_aranges` spares parsing the units that it lists. Clang does not write it.
    fn map_addresses(&self) -> RangeMap<usize> {
        let mut ranges = Vec::new();
        for header in self.dwarf.debug_aranges.headers().map_while(Result::ok) {
            let Some(number) = self.unit_holding(header.debug_info_offset(), false) else {
                continue;
            };
            let entries = header.entries().map_while(Result::ok);
            ranges.extend(entries.filter_map(|entry| Some((self.live(entry.range())?, number))));
        }
        let listed: HashSet<usize> = ranges.iter().map(|&(_, number)| number).collect();
        let unlisted = (0..self.supplementary.start).filter(|number| !listed.contains(number));
        for unit in unlisted.filter_map(|number| self.unit(number)) {
            let code = unit.root().map(|root| root.code()).unwrap_or_default();
            ranges.extend(code.into_iter().map(|range| (range, unit.number)));
        }
        ranges.into_iter().collect()
    }

    /// A range of code, unless the linker discarded it and left it at or near address zero.
    pub(super) fn live(&self, range: gimli::Range) -> Option<Range<u64>> {
        (range.begin >= self.code_start && range.begin < range.end)
            .then_some(range.begin..range.end)
    }

    fn unit_holding(&self, offset: DebugInfoOffset, supplementary: bool) -> Option<usize> {
        let numbers =
            if supplementary { self.supplementary.clone() } else { 0..self.supplementary.start };
        let after =
            self.slots[numbers.clone()].partition_point(|it| it.header.offset().0 <= offset.0);
        Some(numbers.start + after.checked_sub(1)?)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Unit<'i, 'a> {
    pub(crate) index: &'i Index<'a>,
    pub(super) number: usize,
    dwarf: &'i Dwarf<Reader<'a>>,
    parsed: &'i Parsed<'a>,
}

impl<'i, 'a> Unit<'i, 'a> {
    pub(crate) fn raw(self) -> UnitRef<'i, Reader<'a>> {
        UnitRef::new(self.dwarf, &self.parsed.unit)
    }

    pub(crate) fn entry(self, offset: UnitOffset) -> Option<Entry<'i, 'a>> {
        Some(Entry { unit: self, raw: self.parsed.unit.entry(offset).ok()? })
    }

    fn root(self) -> Option<Entry<'i, 'a>> {
        self.entry(self.parsed.unit.header.root_offset())
    }

    pub(super) fn lines(self) -> &'i LineTable {
        self.parsed.lines.get_or_init(|| LineTable::read(self))
    }

    /// The entry that an attribute of one of this unit's entries refers to.
    pub(super) fn resolve(self, value: gimli::AttributeValue<Reader<'a>>) -> Option<EntryId> {
        let (offset, supplementary) = match value {
            gimli::AttributeValue::UnitRef(offset) => {
                return Some(EntryId { unit: self.number, offset });
            }
            gimli::AttributeValue::DebugTypesRef(signature) => {
                return self.index.by_signature.get(&signature).copied();
            }
            gimli::AttributeValue::DebugInfoRef(offset) => {
                (offset, self.index.supplementary.contains(&self.number))
            }
            gimli::AttributeValue::DebugInfoRefSup(offset) => (offset, true),
            _ => return None,
        };
        let unit = self.index.unit_holding(offset, supplementary)?;
        Some(EntryId { unit, offset: offset.to_unit_offset(&self.index.slots[unit].header)? })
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
    pub(super) fn is_library(self, offset: UnitOffset) -> bool {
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
