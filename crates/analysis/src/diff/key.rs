//! Keys that mean the same in another recording, so that tables can be joined.

use std::fmt;

use hashbrown::HashMap;
use hwtally_recording::timeline::ObjectId;
use hwtally_symbols::{demangle, without_clone_suffixes};
use rayon::prelude::*;

use crate::frames::{Frame, Function};
use crate::profile::{Profile, ProfileRow, ProfileTable, SortKey, Value};
use crate::symbols::Symbols;
use crate::waits::Reason;

/// How closely two rows must agree to be one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    /// In all that a report shows of them.
    Exact,
    /// In what lasts from run to run and from build to build: no process id, no address, and no
    /// suffix that a compiler chose.
    #[default]
    Portable,
}

/// What some code is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeName {
    /// A function's demangled name.
    Symbol(String),
    /// The same for one that was inlined.
    Inlined(String),
    /// Where a stripped function starts, such as `+0x88f0`. It holds for one build.
    Stripped(String),
    /// An offset that no symbol covers.
    Address(u64),
    /// All of an object's code that has no name.
    Unnamed,
}

/// A function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionKey {
    /// The short name of its binary.
    pub object: Option<String>,
    /// Its own.
    pub name: CodeName,
}

/// A row's value under one sort key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyPart {
    /// The recording does not say, or what it says means nothing in another.
    Unknown,
    /// Words that need no translation.
    Text(String),
    /// A size, a latency or a CPU.
    Number(u64),
    /// An address.
    Address(u64),
    /// A thread or a process.
    Task {
        /// Its name.
        comm: String,
        /// Its id, under [`Naming::Exact`] and a key that has one.
        id: Option<u32>,
    },
    /// A binary.
    Object(String),
    /// A function, or an instruction at an offset in it.
    Code(FunctionKey, Option<u64>),
    /// What a wait was for. It follows the parts of the sort keys.
    Reason(Reason),
    /// A source line.
    Line {
        /// The file's name.
        file: String,
        /// The line.
        number: u32,
        /// Whether it is an earlier build's line that the latest does not have.
        is_gone: bool,
    },
}

/// A row by its names alone: a part for each sort key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowKey(pub Vec<KeyPart>);

impl RowKey {
    /// What its waits were for, if it is of waits.
    pub fn reason(&self) -> Option<Reason> {
        let Some(KeyPart::Reason(reason)) = self.0.last() else { return None };
        Some(*reason)
    }

    /// The row's function, if a key names it.
    pub fn function(&self) -> Option<&FunctionKey> {
        self.0.iter().find_map(|part| match part {
            KeyPart::Code(function, _) => Some(function),
            _ => None,
        })
    }
}

impl fmt::Display for FunctionKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let object = self.object.as_deref().unwrap_or("unknown");
        match &self.name {
            CodeName::Symbol(name) => out.write_str(name),
            CodeName::Inlined(name) => write!(out, "{name} (inlined)"),
            CodeName::Stripped(offset) => write!(out, "{object}{offset}"),
            CodeName::Address(offset) => write!(out, "{offset:#x}"),
            CodeName::Unnamed if object.starts_with('[') => out.write_str(object),
            CodeName::Unnamed => write!(out, "[{object}]"),
        }
    }
}

impl fmt::Display for KeyPart {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown => out.write_str("unknown"),
            Self::Text(text) | Self::Object(text) | Self::Task { comm: text, id: None } => {
                out.write_str(text)
            }
            Self::Reason(reason) => out.write_str(reason.key()),
            Self::Number(number) => write!(out, "{number}"),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Task { comm, id: Some(id) } => write!(out, "{} {comm}", id.cast_signed()),
            Self::Code(function, None) => write!(out, "{function}"),
            Self::Code(function, Some(offset)) => write!(out, "{function}+{offset:#x}"),
            Self::Line { file, number, .. } => write!(out, "{file}:{number}"),
        }
    }
}

/// The keys of a profile's functions. Demangling is most of a large program's `diff`, so each is
/// made once, and in parallel.
pub(super) struct Namer<'a> {
    pub(super) naming: Naming,
    symbols: &'a Symbols<'a>,
    functions: HashMap<(ObjectId, Function), FunctionKey>,
}

impl<'a> Namer<'a> {
    pub(super) fn new(naming: Naming, profile: &'a Profile) -> Self {
        let (symbols, code) = (profile.symbols(), |it: &Frame| (it.object, it.function.clone()));
        let same_function = |one: &Frame, other: &Frame| code(one) == code(other);
        let functions = profile.frames().par_chunk_by(same_function);
        let functions = functions.map(|same| (code(&same[0]), naming.function(symbols, &same[0])));
        Self { naming, symbols, functions: functions.collect::<Vec<_>>().into_iter().collect() }
    }

    /// `frame` may be of another profile of the same recording.
    pub(super) fn function(&self, frame: &Frame) -> FunctionKey {
        let known = self.functions.get(&(frame.object, frame.function.clone())).cloned();
        known.unwrap_or_else(|| self.naming.function(self.symbols, frame))
    }

    pub(super) fn row(&self, table: &ProfileTable, row: &ProfileRow) -> RowKey {
        let (naming, profile, task) = (self.naming, table.profile, table.task(row));
        let (symbols, timeline) = (profile.symbols(), profile.symbols().recording().timeline());
        let thread = |id: u32| KeyPart::Task {
            comm: timeline.comm(timeline.last_seen(task.pid, id)).into(),
            id: (naming == Naming::Exact).then_some(id),
        };
        let part = |(column, key): (usize, &SortKey)| {
            let frame = profile.frame(table.code(row, column));
            match (key.base(), &frame.line) {
                (SortKey::Comm, _) => KeyPart::Task { comm: timeline.comm(task).into(), id: None },
                (SortKey::Pid, _) => thread(task.pid),
                (SortKey::Tid, _) => thread(task.tid),
                (SortKey::Dso, _) => {
                    naming.object(symbols, frame.object).map_or(KeyPart::Unknown, KeyPart::Object)
                }
                (SortKey::Symbol, _) | (SortKey::Srcline, None) => {
                    KeyPart::Code(self.function(frame), None)
                }
                (SortKey::Srcline, Some(line)) => {
                    KeyPart::Line { file: line.file().into(), number: line.number, is_gone: false }
                }
                (SortKey::Instruction, _) => {
                    let function = self.function(frame);
                    let has_offset =
                        !matches!(function.name, CodeName::Unnamed | CodeName::Address(_));
                    KeyPart::Code(function, has_offset.then_some(frame.offset))
                }
                (SortKey::DataSymbol, _) if naming == Naming::Portable => {
                    table.data_name(row).map_or(KeyPart::Unknown, KeyPart::Text)
                }
                _ => match table.value(row, column) {
                    Value::Text(text) if *key == SortKey::DataDso => KeyPart::Object(text.into()),
                    Value::Text(text) => KeyPart::Text(text.into()),
                    Value::Number(number) => KeyPart::Number(number),
                    Value::Address(address) if naming == Naming::Exact => KeyPart::Address(address),
                    Value::Address(_) | Value::Unknown => KeyPart::Unknown,
                },
            }
        };
        RowKey(table.options.keys.iter().enumerate().map(part).collect())
    }
}

impl Naming {
    pub(super) fn object(self, symbols: &Symbols, object: ObjectId) -> Option<String> {
        let mapped = symbols.recording().timeline().object(object);
        match self {
            _ if object == ObjectId::UNKNOWN => None,
            // Its usual name has the process id in it.
            Self::Portable if mapped.is_generated() => Some("[JIT]".to_owned()),
            _ => Some(mapped.name()),
        }
    }

    pub(super) fn function(self, symbols: &Symbols, frame: &Frame) -> FunctionKey {
        let name = |raw: &str| match self {
            Self::Exact => frame.name(symbols).unwrap_or_default(),
            Self::Portable => demangle(without_clone_suffixes(raw)).into_owned(),
        };
        let name = match &frame.function {
            Function::Symbol(symbol) => {
                let raw = symbols.raw_name(*symbol);
                match raw.rfind("+0x").filter(|_| symbol.is_placeholder()) {
                    Some(offset) => CodeName::Stripped(raw[offset..].to_owned()),
                    None => CodeName::Symbol(name(&raw)),
                }
            }
            Function::Inlined(raw) => CodeName::Inlined(name(raw)),
            Function::Unnamed(_) => (frame.address().filter(|_| self == Self::Exact))
                .map_or(CodeName::Unnamed, CodeName::Address),
        };
        FunctionKey { object: self.object(symbols, frame.object), name }
    }
}

/// Whether a key's values are runtime addresses, which [`Naming::Portable`] leaves out.
pub(super) fn is_address(key: SortKey) -> bool {
    matches!(key, SortKey::DataAddress | SortKey::CacheLine | SortKey::PhysicalAddress)
}
