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

/// The MD5 of a source file, which DWARF 5 may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Checksum(pub(crate) [u8; 16]);

impl Checksum {
    /// That of a file's contents.
    pub fn of(contents: &[u8]) -> Self {
        Self(md5::compute(contents).0)
    }

    /// Whether it is that of `contents`. GNU as writes it as a number, and so perhaps backwards.
    pub fn matches(self, contents: &[u8]) -> bool {
        let actual = Self::of(contents);
        self == actual || self.0.iter().rev().eq(&actual.0)
    }
}

/// A function that is running at an address, perhaps inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// Its name as stored: see [`demangle`](crate::demangle).
    pub function: Option<Cow<'a, str>>,
    /// The line that it has reached.
    pub source: Option<SourceLine<'a>>,
}
