//! The ids that a recorder notes: of a file, and of the running kernel and its vdso.

use std::fs::File;
use std::path::Path;

use object::Endianness;

use crate::build_id::BuildId;
use crate::bytes::{Bytes, open_regular};
use crate::elf::Elf;
use crate::vdso;

/// The build id of the ELF file at `path`. Only its headers are read.
pub fn build_id(path: &Path) -> Option<BuildId> {
    Elf::parse(Bytes::map(&open_regular(path).ok()?).ok()?).ok()?.build_id
}

/// The build id of an ELF file or, if it has none, a hash of all of it.
pub fn identity(file: &File) -> Option<BuildId> {
    let elf = Elf::parse(Bytes::map(file).ok()?).ok()?;
    Some(elf.build_id.unwrap_or_else(|| BuildId::of_mapped(&elf.bytes)))
}

/// Whether it is an ELF file for which [`identity`] has to read it all.
pub fn lacks_build_id(file: &File) -> bool {
    let elf = Bytes::map(file).ok().and_then(|bytes| Elf::parse(bytes).ok());
    elf.is_some_and(|elf| elf.build_id.is_none())
}

/// The running kernel's build id.
pub fn kernel_build_id() -> Option<BuildId> {
    BuildId::from_notes(&std::fs::read("/sys/kernel/notes").ok()?, Endianness::default(), 4)
}

/// The build id of the vdso that the running kernel gives to programs like this one.
pub fn vdso_build_id() -> Option<BuildId> {
    Elf::parse(vdso::image()?).ok()?.build_id
}
