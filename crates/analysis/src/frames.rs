//! Places in a program: functions, inlined or not, and source lines.

use std::sync::Arc;

use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::ObjectId;

use crate::symbols::{SymbolRef, Symbols};

/// A frame's number, in the resolver or the profile that gave it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

/// What is running in a frame.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    /// A symbol.
    Symbol(SymbolRef),
    /// A function that was inlined, by its mangled name.
    Inlined(Arc<str>),
    /// No symbol covers this offset in the object.
    Unnamed(u64),
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    /// The file's path, as it was compiled.
    pub path: Arc<str>,
    /// The line, from 1.
    pub number: u32,
}

impl Line {
    /// The file's name without its folder.
    pub fn file(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file(), self.number)
    }
}

/// A place in a program, as finely as [`Detail`] asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The binary.
    pub object: ObjectId,
    /// The function.
    pub function: Function,
    /// The source line, if lines were asked for and it is known.
    pub line: Option<Line>,
    /// The offset in the symbol, if offsets were asked for.
    pub offset: u64,
    /// The privilege level.
    pub mode: CpuMode,
}

impl Frame {
    /// The function's demangled name.
    pub fn name(&self, symbols: &Symbols) -> Option<String> {
        match &self.function {
            Function::Symbol(symbol) => Some(symbols.name(*symbol)),
            Function::Inlined(raw) => Some(symbols.spelled(raw)),
            Function::Unnamed(_) => None,
        }
    }

    /// Whether the function has a name of its own, rather than an address or a placeholder.
    pub fn has_name(&self) -> bool {
        match self.function {
            Function::Symbol(symbol) => !symbol.is_placeholder(),
            Function::Inlined(_) => true,
            Function::Unnamed(_) => false,
        }
    }

    /// The offset that is shown for code with no symbol. Unmapped callers have none.
    pub fn address(&self) -> Option<u64> {
        match self.function {
            Function::Unnamed(0) if self.object == ObjectId::UNKNOWN => None,
            Function::Unnamed(offset) => Some(offset),
            _ => None,
        }
    }

    /// Whether the function has no frame of its own at run time.
    pub fn is_inlined(&self) -> bool {
        matches!(self.function, Function::Inlined(_))
    }
}

/// A frame with the names that flame graphs and other tools show.
#[derive(Clone, Debug)]
pub struct NamedFrame {
    /// The frame.
    pub frame: Frame,
    /// The demangled function or, without a symbol, its binary in brackets: `[libz.so.1]`.
    pub label: String,
    /// The short name of its binary.
    pub object: Option<String>,
}

impl NamedFrame {
    pub(crate) fn new(symbols: &Symbols, frame: &Frame) -> Self {
        let timeline = symbols.recording().timeline();
        let object =
            (frame.object != ObjectId::UNKNOWN).then(|| timeline.object(frame.object).name());
        let label = frame.name(symbols).unwrap_or_else(|| match object.as_deref() {
            Some(name) if name.starts_with('[') => name.to_owned(),
            name => format!("[{}]", name.unwrap_or("unknown")),
        });
        Self { frame: frame.clone(), label, object }
    }

    /// The function's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        (!matches!(self.frame.function, Function::Unnamed(_))).then_some(&self.label)
    }

    /// Whether it is in a kernel, the host's or a guest's.
    pub fn is_kernel(&self) -> bool {
        matches!(self.frame.mode, CpuMode::Kernel | CpuMode::GuestKernel)
    }
}

/// When to show inlined functions as frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlines {
    /// Never.
    Never,
    /// In stacks that were unwound with DWARF, as perf does.
    #[default]
    WhenUnwound,
    /// In every stack.
    Always,
}

/// How finely to tell frames apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// By source line.
    pub lines: bool,
    /// By instruction.
    pub offsets: bool,
    /// By inlined function.
    pub inlines: Inlines,
}
