//! Caches of decoded functions, bounded by their size.

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::{Function, Outline};
use hwtally_symbols::{ElfAddress, Object};

use crate::symbols::Symbols;

/// A cache starts afresh at this size. A decoded function takes some hundred times the bytes of its
/// code, and an outline some six times.
const MOST_BYTES: usize = 48 << 20;

/// A function, by its binary and its start.
pub(crate) type FunctionKey = (ObjectId, ElfAddress);

/// What was decoded of the functions that were asked for lately.
pub(crate) struct PerFunction<T> {
    /// `None` for a function that cannot be decoded.
    decoded: HashMap<FunctionKey, Option<T>>,
    bytes: usize,
}

impl<T> Default for PerFunction<T> {
    fn default() -> Self {
        Self { decoded: HashMap::new(), bytes: 0 }
    }
}

impl<T> PerFunction<T> {
    /// The value for the function that holds `pc`. `decode` makes it, and gives its size in bytes.
    pub(crate) fn at<'e>(
        &mut self,
        (object, elf): (ObjectId, &'e Object),
        pc: ElfAddress,
        decode: impl FnOnce(Outline<'e>) -> (usize, T),
    ) -> Option<&mut T> {
        let key = (object, elf.function_range(pc)?.start);
        if self.bytes > MOST_BYTES && !self.decoded.contains_key(&key) {
            *self = Self::default();
        }
        let value = self.decoded.entry(key).or_insert_with(|| {
            let (bytes, value) = decode(Outline::containing(elf, pc)?);
            self.bytes += bytes;
            Some(value)
        });
        value.as_mut()
    }
}

/// Functions that were analysed whole.
pub(crate) struct FunctionCache<'a> {
    symbols: &'a Symbols<'a>,
    functions: PerFunction<Function>,
}

impl<'a> FunctionCache<'a> {
    pub(crate) fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, functions: PerFunction::default() }
    }

    /// The function that holds `code`, its binary, and the address of `code` in that.
    pub(crate) fn at(&mut self, code: Location) -> Option<(&mut Function, &'a Object, ElfAddress)> {
        let (elf, pc) = self.symbols.elf_address(code)?;
        let function = self.functions.at((code.object, elf), pc, |outline| {
            let function = outline.decode();
            (function.memory_size(), function)
        });
        Some((function?, elf, pc))
    }
}
