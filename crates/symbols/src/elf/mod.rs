//! ELF files: their headers, symbols and stubs.

mod file;
mod plt;
pub(crate) mod relocations;
pub(crate) mod symbols;

pub(crate) use self::file::Elf;
pub use self::file::Segment;
