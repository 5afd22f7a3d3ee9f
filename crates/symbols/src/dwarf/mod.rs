//! A binary's DWARF, indexed one compilation unit at a time as addresses are asked about.
//!
//! The `addr2line` crate's context cannot be shared between threads, and keeps no variables or
//! types, so the index is our own, on gimli.

mod definitions;
mod entry;
mod lines;
mod scopes;
mod split;
mod tables;
mod units;

use std::convert::Infallible;

use gimli::{DwarfSections, SectionId};

pub(crate) use self::entry::Entry;
pub(crate) use self::scopes::Local;
pub(crate) use self::split::SplitFiles;
pub(crate) use self::tables::EntryId;
pub(crate) use self::units::{Index, Unit};
use crate::address::ElfAddress;
use crate::bytes::Bytes;
pub(crate) use crate::bytes::Reader;
use crate::elf::Elf;
pub(crate) use crate::ranges::RangeMap;
use crate::source::{Checksum, Frame, SourceLine};

struct Sections {
    main: DwarfSections<Bytes>,
    supplementary: Option<DwarfSections<Bytes>>,
    split: SplitFiles,
}

self_cell::self_cell! {
    struct Indexed {
        owner: Sections,
        #[not_covariant]
        dependent: Index,
    }
}

pub(crate) struct DebugInfo(Indexed);

impl DebugInfo {
    pub(crate) fn load(file: &Elf, supplementary: Option<&Elf>, split: SplitFiles) -> Self {
        let sections = Sections { main: load(file), supplementary: supplementary.map(load), split };
        Self(Indexed::new(sections, |sections| {
            let dwarf = sections.main.borrow_with_sup(sections.supplementary.as_ref(), |bytes| {
                Reader::new(bytes, file.dwarf_endian())
            });
            let code = file.sections.iter().filter(|section| section.is_code());
            Index::new(
                dwarf,
                &sections.split,
                code.map(|section| section.address).min().unwrap_or(0),
            )
        }))
    }

    pub(crate) fn split_files(&self) -> &SplitFiles {
        &self.0.borrow_owner().split
    }

    pub(crate) fn with_index<'s, T>(&'s self, read: impl for<'a> FnOnce(&'s Index<'a>) -> T) -> T {
        self.0.with_dependent(|_, index| read(index))
    }

    pub(crate) fn source_line(&self, address: ElfAddress) -> Option<SourceLine<'_>> {
        self.with_index(|index| {
            index.units_at(address.0).find_map(|unit| unit.lines().at(address.0))
        })
    }

    pub(crate) fn checksum(&self, address: ElfAddress, path: &str) -> Option<Checksum> {
        self.with_index(|index| {
            index.units_at(address.0).find_map(|unit| unit.lines().checksum(path))
        })
    }

    pub(crate) fn frames_at(&self, address: ElfAddress) -> Vec<Frame<'_>> {
        let mut source = self.source_line(address);
        self.with_index(|index| {
            let Some(function) = index.function_at(address.0) else {
                return Vec::from_iter(source.map(|_| Frame { function: None, source }));
            };
            let calls = function.calls_at(address.0);
            let mut frames = Vec::with_capacity(calls.len());
            for call in calls.into_iter().rev() {
                frames
                    .push(Frame { function: call.linkage_name().or_else(|| call.name()), source });
                let line = call.number(gimli::DW_AT_call_line).unwrap_or(0);
                source = call.call_file().and_then(|file| call.unit.lines().line(file, line));
            }
            frames
        })
    }
}

fn load(file: &Elf) -> DwarfSections<Bytes> {
    let Ok(sections) = DwarfSections::load(|id| {
        let needed =
            !matches!(id, SectionId::DebugMacinfo | SectionId::DebugMacro | SectionId::DebugNames);
        Ok::<_, Infallible>(
            needed.then(|| file.load_section(id.name())).flatten().unwrap_or_default(),
        )
    });
    sections
}
