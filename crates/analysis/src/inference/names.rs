//! Names the data that an access is to.

use hashbrown::HashMap;
use hwtally_recording::timeline::Location;
use hwtally_symbols::instruction::{Argument, Names, Snapshot};
use hwtally_symbols::{DataType, ElfAddress, Field, Object, Place};

use super::saved_registers::SavedRegisters;
use crate::decoded::FunctionCache;
use crate::symbols::Symbols;

/// A pointer is followed up through this many callers.
const MOST_CALLERS: usize = 4;

/// Names data in source terms, and caches the results.
pub struct DataNames<'a> {
    symbols: &'a Symbols<'a>,
    functions: FunctionCache<'a>,
    by_code: HashMap<Vec<Location>, Option<Field>>,
}

impl<'a> DataNames<'a> {
    /// Decodes nothing yet.
    pub fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, functions: FunctionCache::new(symbols), by_code: HashMap::new() }
    }

    /// The thread-local that lies `offset` from the thread pointer, for the code at `instruction`.
    pub fn thread_local(&self, instruction: Location, offset: i64) -> Option<Field> {
        let elf = self.symbols.elf(instruction.object)?;
        elf.thread_local_at(elf.tls_offset(offset)?)
    }

    /// The type and member that `instruction` accesses, wherever the object lies: `Queue.head`.
    ///
    /// `callers` are addresses within the calls that led there, innermost first, and may be
    /// empty. Only a caller can name the object that was passed to a lock or an atomic type.
    /// The registers of one `sample` of the access supply subscripts.
    pub(crate) fn member(
        &mut self,
        instruction: Location,
        callers: &[Location],
        sample: Option<&SavedRegisters>,
    ) -> Option<Field> {
        let path = [&[instruction], &callers[..callers.len().min(MOST_CALLERS)]].concat();
        if let Some(sample) = sample {
            return self.trace(&path, Some((self.symbols.elf_address(sample.code)?.1, sample)));
        }
        if !self.by_code.contains_key(&path) {
            let found = self.trace(&path, None);
            self.by_code.insert(path.clone(), found);
        }
        self.by_code[&path].clone()
    }

    /// What the first argument of the innermost of `calls` points to.
    pub(crate) fn first_argument(&mut self, calls: &[Location]) -> Option<Field> {
        let path = &calls[..calls.len().min(MOST_CALLERS)];
        let (function, elf, within) = self.functions.at(*path.first()?)?;
        let (target, _) = function.target_passed(within, function.first_argument())?;
        let (names, argument) = (function.name(elf, &target, None), function.as_argument(&target));
        self.qualify(path, names, argument)
    }

    /// The outermost caller that has the pointer gives the fullest name.
    fn trace(
        &mut self,
        path: &[Location],
        sample: Option<(ElfAddress, &dyn Snapshot)>,
    ) -> Option<Field> {
        let mut addresses = path.iter().filter_map(|code| self.symbols.elf_address(*code));
        if !addresses.any(|(elf, pc)| elf.describes(pc)) {
            return self.by_abi(path[0]);
        }
        let (function, elf, pc) = self.functions.at(path[0])?;
        let target = function.target_at(pc)?;
        let (names, argument) =
            (function.name(elf, &target, sample), function.as_argument(&target));
        self.qualify(path, names, argument)
    }

    /// Improves `names`, which hold at the start of `path`, by what its callers passed.
    fn qualify(
        &mut self,
        path: &[Location],
        mut names: Names,
        mut argument: Option<Argument>,
    ) -> Option<Field> {
        for pair in path.windows(2) {
            let traced = argument.and_then(|passed| self.in_caller(pair[1], pair[0], passed));
            let Some((outer, passed_on)) = traced else { break };
            names.qualified = outer.qualified.or(names.qualified);
            names.local = outer.local.or(names.local);
            argument = passed_on;
        }
        names.qualified.or(names.local).or_else(|| self.by_abi(path[0]))
    }

    fn by_abi(&mut self, instruction: Location) -> Option<Field> {
        // Asking for the symbol is cheap, and decoding its function is not.
        let (symbol, _) = self.symbols.symbol_at(instruction)?;
        self.symbols.raw_name(symbol).contains("_Rb_tree_").then_some(())?;
        let (function, elf, pc) = self.functions.at(instruction)?;
        function.name_by_abi(elf, pc)
    }

    /// Every description of what `instruction` accesses, best first, and the binary that has them.
    pub(crate) fn places(&mut self, instruction: Location) -> Option<(&'a Object, Vec<Place>)> {
        self.symbols.elf_address(instruction).filter(|(elf, pc)| elf.describes(*pc))?;
        let (function, elf, pc) = self.functions.at(instruction)?;
        Some((elf, function.places_at(elf, pc)))
    }

    /// The type of the object that `instruction` accesses.
    pub(crate) fn data_type(&mut self, instruction: Location) -> Option<DataType> {
        let (elf, places) = self.places(instruction)?;
        let named = places.iter().filter(|place| elf.field(place).is_some());
        named.chain(&places).find_map(|place| elf.data_type(place))
    }

    fn in_caller(
        &mut self,
        call: Location,
        callee: Location,
        argument: Argument,
    ) -> Option<(Names, Option<Argument>)> {
        let (inner, pc) = self.symbols.elf_address(callee)?;
        let start = inner.function_range(pc)?.start;
        let (function, elf, within) = self.functions.at(call)?;
        let (target, called) = function.target_passed(within, argument)?;
        // A function in between that ended with a jump is not on the stack, and may have passed
        // something else.
        let is_stub = |address: ElfAddress| {
            elf.symbol_at(address).is_none_or(|id| elf.symbol(id).name.ends_with("@plt"))
        };
        let direct = match called {
            Some(called) if call.object == callee.object => called == start,
            Some(called) => is_stub(called),
            None => true,
        };
        direct.then(|| (function.name(elf, &target, None), function.as_argument(&target)))
    }
}
