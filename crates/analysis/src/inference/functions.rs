//! Decodes the functions around a recording's instructions, each once.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::Function;
use hwtally_symbols::{ElfAddress, Object};

use crate::symbols::Symbols;

/// A decoded function is large, and a recording may touch any number.
const MOST_KEPT: usize = 1024;

pub(crate) struct FunctionCache<'a> {
    symbols: &'a Symbols<'a>,
    decoded: HashMap<(ObjectId, ElfAddress), Option<Function>>,
}

impl<'a> FunctionCache<'a> {
    pub(crate) fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, decoded: HashMap::new() }
    }

    /// The function that holds `code`, its binary, and the address of `code` in that.
    pub(crate) fn at(&mut self, code: Location) -> Option<(&mut Function, &'a Object, ElfAddress)> {
        let (elf, pc) = self.symbols.elf_address(code)?;
        let start = elf.function_range(pc)?.start;
        if self.decoded.len() > MOST_KEPT {
            self.decoded.clear();
        }
        let decoded = self.decoded.entry((code.object, start));
        Some((decoded.or_insert_with(|| Function::containing(elf, pc)).as_mut()?, elf, pc))
    }
}
