//! Places in source code, whichever kind of debug information gave them.

use std::borrow::Cow;

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine<'a> {
    /// The path, as the compiler saw it.
    pub file: &'a str,
    /// The line, counted from 1. Compilers give 0 to code that belongs to no one line.
    pub line: u32,
}

/// A function that is running at an address, perhaps inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// Its name as stored: see [`demangle`](crate::demangle).
    pub function: Option<Cow<'a, str>>,
    /// The line that it has reached.
    pub source: Option<SourceLine<'a>>,
}
