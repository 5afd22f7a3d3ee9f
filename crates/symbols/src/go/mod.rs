//! Go's `.gopclntab`: names, lines, inlined calls and frame sizes. The runtime needs it for its
//! own tracebacks, so stripping leaves it in.
//!
//! The formats of Go 1.18 and later are read. Field names are those of Go's `runtime` package.

mod function;
mod module;
mod pclntab;

use self::function::Function;
use self::module::Module;
use self::pclntab::Pclntab;
use crate::bytes::Bytes;
use crate::cfi::{Abi, Kind, Rule};
use crate::elf::Elf;
use crate::source::{Frame, SourceLine};
use crate::table::{Binding, Entry, Name, Names, SymbolKind};

/// Far deeper than the compiler inlines. It stops a damaged tree that loops.
const MAX_INLINE_DEPTH: usize = 256;
/// How many functions' inline trees must make sense before an address is taken for `gofunc`.
const TREES_CHECKED: usize = 32;

pub(crate) struct GoTable {
    table: Pclntab,
    /// The address that functions' entries count from.
    text: u64,
    /// What functions' `funcdata` offsets count from, to the end of its segment.
    gofunc: Option<Bytes>,
}

impl GoTable {
    pub(crate) fn read(file: &Elf) -> Option<Self> {
        let (address, table) = Pclntab::find(file)?;
        let module = Module::find(file, address, &table)?;
        let functions = || (0..table.function_count()).filter_map(|at| Function::new(&table, at));
        let inlining: Vec<_> =
            functions().filter(Function::has_inline_tree).take(TREES_CHECKED).collect();
        let mut candidates = module.gofunc_candidates.iter().filter_map(|&at| file.loaded_from(at));
        let gofunc = candidates
            .find(|gofunc| inlining.iter().all(|it| it.inlined_call(gofunc, 0).is_some()));
        Some(Self { text: module.text, gofunc, table })
    }

    pub(crate) fn add_symbols(&self, names: &mut Names, entries: &mut Vec<Entry>) {
        let strings = names.adopt(self.table.funcnametab.clone());
        let entry = |index| {
            let function = Function::new(&self.table, index)?;
            Some(Entry {
                start: self.text.checked_add(function.code.start.into())?,
                size: function.code.len() as u64,
                open_ended: false,
                name: Name { strings, offset: function.name_offset()? },
                kind: SymbolKind::Code,
                binding: Binding::Global,
            })
        };
        entries.extend((0..self.table.function_count()).filter_map(entry));
    }

    /// The function that holds `address`, and the offset from its entry.
    fn function_at(&self, address: u64) -> Option<(Function<'_>, u32)> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let function = Function::new(&self.table, self.table.function_at(offset)?)?;
        let within = offset.checked_sub(function.code.start)?;
        Some((function, within))
    }

    pub(crate) fn source_line(&self, address: u64) -> Option<SourceLine<'_>> {
        let (function, pc) = self.function_at(address)?;
        function.source_line(pc)
    }

    /// The calls inlined at `address`, innermost first, then the function that holds them.
    pub(crate) fn frames_at(&self, address: u64) -> Option<Vec<Frame<'_>>> {
        let (function, mut pc) = self.function_at(address)?;
        let mut frames = Vec::new();
        while frames.len() < MAX_INLINE_DEPTH
            && let Some((gofunc, index)) = self.gofunc.as_ref().zip(function.inline_index(pc))
            && let Some(call) = function.inlined_call(gofunc, index)
        {
            frames
                .push(Frame { function: Some(call.name.into()), source: function.source_line(pc) });
            pc = call.parent_pc;
        }
        let name = function.name().map(Into::into);
        frames.push(Frame { function: name, source: function.source_line(pc) });
        Some(frames)
    }

    pub(crate) fn rule(&self, abi: Abi, address: u64) -> Option<Rule> {
        let (function, pc) = self.function_at(address)?;
        let mut rule = Rule::with_stack_used(abi, function.stack_used(pc)? as i32);
        // The runtime's signal handler makes it look as if the interrupted code had called these.
        // Where there is a link register, it also moves the stack pointer.
        let injected = matches!(function.name(), Some("runtime.asyncPreempt" | "runtime.sigpanic"));
        if function.starts_stack() || (injected && abi != Abi::X86_64) {
            rule.kind = Kind::Outermost;
        } else if injected {
            rule.kind = Kind::Signal;
        }
        Some(rule)
    }
}
