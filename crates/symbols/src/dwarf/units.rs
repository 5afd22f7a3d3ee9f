//! Compilation units: which one covers an address, and the tables that each builds on demand.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    DebugInfoOffset, DebugTypeSignature, Dwarf, UnitHeader, UnitOffset, UnitRef, UnitType,
};
use hashbrown::{HashMap, HashSet};

use super::lines::LineTable;
use super::split::SplitFiles;
use super::tables::{Definitions, EntryId, Functions};
use crate::bytes::Reader;
use crate::ranges::RangeMap;

struct Slot<'a> {
    header: UnitHeader<Reader<'a>>,
    parsed: OnceLock<Option<Box<Parsed<'a>>>>,
    /// The unit that this one is the skeleton of.
    split: OnceLock<Option<Box<Split<'a>>>>,
}

struct Split<'a> {
    dwarf: Dwarf<Reader<'a>>,
    parsed: Parsed<'a>,
}

pub(super) struct Parsed<'a> {
    pub(super) unit: gimli::Unit<Reader<'a>>,
    lines: OnceLock<LineTable>,
    pub(super) functions: OnceLock<Functions>,
    pub(super) libraries: OnceLock<Vec<Range<UnitOffset>>>,
}

impl<'a> Parsed<'a> {
    fn new(unit: gimli::Unit<Reader<'a>>) -> Self {
        let (lines, functions, libraries) = Default::default();
        Self { unit, lines, functions, libraries }
    }
}

pub(crate) struct Index<'a> {
    dwarf: Dwarf<Reader<'a>>,
    split_files: &'a SplitFiles,
    /// The units of `.debug_info`, then the supplementary file's, then those of `.debug_types`.
    /// A split unit's number is its skeleton's plus the length of this.
    slots: Vec<Slot<'a>>,
    supplementary: Range<usize>,
    by_signature: HashMap<DebugTypeSignature, EntryId>,
    by_address: OnceLock<RangeMap<usize>>,
    pub(super) definitions: OnceLock<Definitions>,
    code_start: u64,
}

impl<'a> Index<'a> {
    pub(super) fn new(
        dwarf: Dwarf<Reader<'a>>,
        split_files: &'a SplitFiles,
        code_start: u64,
    ) -> Self {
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
            split_files,
            by_signature: headers.iter().enumerate().filter_map(signature).collect(),
            slots: headers
                .into_iter()
                .map(|header| Slot { header, parsed: OnceLock::new(), split: OnceLock::new() })
                .collect(),
            supplementary,
            by_address: OnceLock::new(),
            definitions: OnceLock::new(),
            code_start,
        }
    }

    pub(super) fn unit(&self, number: usize) -> Option<Unit<'_, 'a>> {
        let Some(slot) = self.slots.get(number) else {
            return self.split_unit(number - self.slots.len());
        };
        let dwarf =
            if self.supplementary.contains(&number) { self.dwarf.sup()? } else { &self.dwarf };
        let parse = || Some(Box::new(Parsed::new(dwarf.unit(slot.header).ok()?)));
        Some(Unit { index: self, number, dwarf, parsed: slot.parsed.get_or_init(parse).as_ref()? })
    }

    fn split_unit(&self, skeleton: usize) -> Option<Unit<'_, 'a>> {
        let (slot, count) = (self.slots.get(skeleton)?, self.slots.len());
        let load = || {
            let stub = &self.unit(skeleton)?.parsed.unit;
            let (dwarf, unit) = self.split_files.unit(&self.dwarf, stub, (skeleton, count))?;
            Some(Box::new(Split { dwarf, parsed: Parsed::new(unit) }))
        };
        let Split { dwarf, parsed } = &**slot.split.get_or_init(load).as_ref()?;
        Some(Unit { index: self, number: count + skeleton, dwarf, parsed })
    }

    /// The units of the binary itself, with split ones in place of their skeletons.
    pub(crate) fn units(&self) -> impl Iterator<Item = Unit<'_, 'a>> {
        (0..self.supplementary.start).filter_map(|number| self.unit(number)).map(Unit::full)
    }

    pub(super) fn units_at(&self, address: u64) -> impl Iterator<Item = Unit<'_, 'a>> {
        let numbers = self.by_address.get_or_init(|| self.map_addresses()).at(address);
        numbers.filter_map(|&number| self.unit(number))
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
            let code = unit.raw().unit_ranges().into_iter().flat_map(|it| it.map_while(Result::ok));
            ranges.extend(code.filter_map(|range| Some((self.live(range)?, unit.number))));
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
    pub(super) parsed: &'i Parsed<'a>,
}

impl<'i, 'a> Unit<'i, 'a> {
    pub(crate) fn raw(self) -> UnitRef<'i, Reader<'a>> {
        UnitRef::new(self.dwarf, &self.parsed.unit)
    }

    /// The split unit if this is a skeleton and that is found; otherwise this unit.
    pub(super) fn full(self) -> Self {
        self.index.split_unit(self.number).unwrap_or(self)
    }

    /// A split unit's lines and file names are its skeleton's.
    pub(super) fn lines(self) -> &'i LineTable {
        let skeleton = self.number.checked_sub(self.index.slots.len());
        let unit = skeleton.and_then(|number| self.index.unit(number)).unwrap_or(self);
        unit.parsed
            .lines
            .get_or_init(|| LineTable::read(unit.raw(), |range| self.index.live(range)))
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
            gimli::AttributeValue::DebugInfoRef(offset)
                if self.number >= self.index.slots.len() =>
            {
                let offset = offset.to_unit_offset(&self.parsed.unit.header)?;
                return Some(EntryId { unit: self.number, offset });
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
}
