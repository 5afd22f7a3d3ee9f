//! DWARF: source lines and inline frames.
use crate::{ElfAddress, elf::Elf};
use std::borrow::Cow;
/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine<'a> {
    /// The path, as the compiler saw it.
    pub file: &'a str,
    /// The line, counted from 1.
    pub line: u32,
}
/// A function that is running at an address, perhaps inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// Its raw name.
    pub function: Option<Cow<'a, str>>,
    /// The line that it has reached.
    pub source: Option<SourceLine<'a>>,
}
pub(crate) struct DebugInfo;
impl DebugInfo {
    pub(crate) fn load(_: &Elf, _: Option<&Elf>) -> Self {
        Self
    }
    pub(crate) fn source_line(&self, _: ElfAddress) -> Option<SourceLine<'_>> {
        None
    }
    pub(crate) fn frames_at(&self, _: ElfAddress) -> Vec<Frame<'_>> {
        Vec::new()
    }
}
