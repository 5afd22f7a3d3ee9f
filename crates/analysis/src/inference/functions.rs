//! A cache of decoded functions, bounded by their size.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::{Function, Outline};
use hwtally_symbols::{ElfAddress, Object};

use crate::symbols::Symbols;

/// A decoded function takes some hundred times the bytes of its code.
const MOST_BYTES: usize = 64 << 20;

pub(crate) struct FunctionCache<'a> {
    symbols: &'a Symbols<'a>,
    decoded: HashMap<(ObjectId, ElfAddress), Option<Function>>,
    bytes: usize,
}

impl<'a> FunctionCache<'a> {
    pub(crate) fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, decoded: HashMap::new(), bytes: 0 }
    }

    /// The function that holds `code`, its binary, and the address of `code` in that.
    pub(crate) fn at(&mut self, code: Location) -> Option<(&mut Function, &'a Object, ElfAddress)> {
        let (elf, pc) = self.symbols.elf_address(code)?;
        let key = (code.object, elf.function_range(pc)?.start);
        if self.bytes > MOST_BYTES && !self.decoded.contains_key(&key) {
            self.decoded.clear();
            self.bytes = 0;
        }
        let function = self.decoded.entry(key).or_insert_with(|| {
            let function = Outline::containing(elf, pc)?.decode();
            self.bytes += function.memory_size();
            Some(function)
        });
        Some((function.as_mut()?, elf, pc))
    }
}
