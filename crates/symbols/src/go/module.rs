//! The runtime's `moduledata`, which has the addresses that the table's offsets count from.

use std::ops::Range;

use super::pclntab::Pclntab;
use crate::elf::Elf;
use crate::elf::relocations::{self, Target};

/// Fields, as counted in words. The first is the address of the table.
const FUNCNAMETAB: u64 = 1;
const MAXPC: u64 = 21;
const TEXT: u64 = 22;
/// `gofunc` moves between versions of Go that have the same table format. It is field 38 in Go
/// 1.18, and 40 in Go 1.20.
const GOFUNC: Range<u64> = 38..48;

pub(super) struct Module {
    pub(super) text: u64,
    pub(super) gofunc_candidates: Vec<u64>,
}

impl Module {
    /// It has no symbol in a stripped program, and is known by its pointers to the table.
    pub(super) fn find(file: &Elf, table_address: u64, table: &Pclntab) -> Option<Self> {
        let size = u64::from(file.address_size());
        let mut sections = [".go.module", ".noptrdata"].into_iter();
        let addresses = sections
            .find_map(|name| file.section(name).filter(|it| file.contents(it).is_some()))?
            .addresses();
        // Some linkers leave a relocated word's value only in its relocation.
        let relocated = relocations::read(file, |address| addresses.contains(&address));
        let field = |module: u64, index: u64| {
            let address = module.checked_add(index * size)?;
            match relocated.get(&address) {
                Some(Target::Address(value)) => Some(*value),
                _ => file.word(file.loaded(address, size)?),
            }
        };
        let module = addresses.clone().step_by(size as usize).find(|&module| {
            field(module, 0) == Some(table_address)
                && field(module, FUNCNAMETAB) == table_address.checked_add(table.funcname_offset)
        })?;
        let text = field(module, TEXT)?;
        // If the linker split the text and moved the parts, the offsets do not lead to the code.
        let end = text.checked_add(table.entry(table.function_count())?.into())?;
        (field(module, MAXPC)? == end).then(|| Self {
            text,
            gofunc_candidates: GOFUNC.filter_map(|index| field(module, index)).collect(),
        })
    }
}
