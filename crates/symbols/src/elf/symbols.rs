//! Reading `.symtab` and `.dynsym`.

use object::read::elf::{FileHeader, Sym};
use object::{Endian, Endianness, SymbolIndex, elf};

use super::file::{Elf, Header32, Header64, Section};
use super::plt;
use crate::architecture::Architecture;
use crate::table::{Binding, Entry, Name, Names, SymbolKind};

/// Which symbols to read. Thread-locals have offsets in place of addresses, so they stand apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    Static,
    ThreadLocal,
}

/// The symbols of `binary`, whose `.symtab` may have moved to the file `debug`, or into
/// MiniDebugInfo.
pub(crate) fn read(binary: &Elf, debug: Option<&Elf>, storage: Storage) -> (Names, Vec<Entry>) {
    let mut reader = Reader { binary, storage, names: Names::default(), entries: Vec::new() };
    let with_symtab = debug.into_iter().chain([binary]).find(|file| file.has_symtab());
    let embedded = with_symtab.is_none().then(|| binary.mini_debug_info()).flatten();
    let with_symtab = with_symtab.or(embedded.as_ref()).unwrap_or(binary);
    for (file, kind) in [(with_symtab, elf::SHT_SYMTAB), (binary, elf::SHT_DYNSYM)] {
        // A damaged table leaves the other one usable.
        let _ = match file.is_64 {
            true => reader.add_table::<Header64>(file, kind),
            false => reader.add_table::<Header32>(file, kind),
        };
    }
    let Reader { mut names, mut entries, .. } = reader;
    if storage == Storage::Static {
        plt::add_stubs(binary, &mut names, &mut entries);
    }
    (names, entries)
}

struct Reader<'a> {
    binary: &'a Elf,
    storage: Storage,
    names: Names,
    entries: Vec<Entry>,
}

impl Reader<'_> {
    fn add_table<H: FileHeader<Endian = Endianness>>(
        &mut self,
        file: &Elf,
        kind: elf::SectionType,
    ) -> Option<()> {
        let (data, endian) = (&*file.bytes, file.endian);
        let sections = H::parse(data).ok()?.sections(endian, data).ok()?;
        let table = sections.symbols(endian, data, kind).ok()?;
        let strings = self.names.adopt(file.share(file.sections.get(table.string_section().0)?)?);
        self.entries.reserve(table.len());
        for (index, symbol) in table.iter().enumerate() {
            let Ok(Some(section)) = table.symbol_section(endian, symbol, SymbolIndex(index)) else {
                continue;
            };
            let name = Name { strings, offset: symbol.st_name(endian) };
            let section =
                file.sections.get(section.0).filter(|it| it.flags.contains(elf::SHF_ALLOC));
            self.entries.extend(section.and_then(|section| self.entry(symbol, name, section)));
        }
        Some(())
    }

    fn entry(
        &self,
        symbol: &impl Sym<Endian = Endianness>,
        name: Name,
        section: &Section,
    ) -> Option<Entry> {
        let (endian, kind) = (self.binary.endian, symbol.st_type());
        let is_function = matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC);
        let wanted = match self.storage {
            Storage::ThreadLocal => kind == elf::STT_TLS,
            Storage::Static if kind == elf::STT_NOTYPE => !is_marker(self.names.get(name)),
            Storage::Static => is_function || kind == elf::STT_OBJECT,
        };
        if !wanted || name.offset == 0 {
            return None;
        }
        let mut start: u64 = symbol.st_value(endian).into();
        let size: u64 = symbol.st_size(endian).into();
        if is_function {
            start = self.entry_point(start, section)?;
        }
        let is_code = is_function || (section.is_code() && kind == elf::STT_NOTYPE);
        // Sizeless data symbols mark boundaries, as `__bss_start` does: what follows is not theirs.
        let open_ended = size == 0 && is_code && section.is_code();
        Some(Entry {
            start,
            size: if open_ended { section.addresses().end.saturating_sub(start) } else { size },
            open_ended,
            name,
            kind: if is_code { SymbolKind::Code } else { SymbolKind::Data },
            binding: match symbol.st_bind() {
                elf::STB_GLOBAL => Binding::Global,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Local,
            },
        })
    }

    /// Where a function's instructions start. On POWER that is the global entry point, so the
    /// local one, a few instructions on, lies within the same symbol.
    fn entry_point(&self, value: u64, section: &Section) -> Option<u64> {
        match self.binary.architecture {
            // The low bit selects Thumb.
            Architecture::Arm => Some(value & !1),
            // Under the ELFv1 ABI the symbol names a descriptor, which starts with the address.
            Architecture::Ppc64 if section.name == ".opd" => {
                let descriptor = self.binary.loaded(value, 8)?;
                Some(self.binary.endian.read_u64(*descriptor.first_chunk()?))
            }
            _ => Some(value),
        }
    }
}

/// Mapping symbols (`$x`, `$d.1`), assembler-local labels and annobin's notes name nothing.
fn is_marker(name: &[u8]) -> bool {
    name.starts_with(b"$") || name.starts_with(b".L") || name.starts_with(b".annobin")
}
