//! The relocations that the dynamic linker applies.

use hashbrown::HashMap;
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{Endianness, SymbolIndex, elf};

use super::file::{Elf, Header32, Header64};

/// What the dynamic linker puts in a word.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// The address of a symbol.
    Named(&'a [u8]),
    /// An address in this file or, for a stub, whichever function the resolver there picks.
    Address(u64),
}

/// The relocations of those words whose addresses are `wanted`.
pub(crate) fn read(file: &Elf, wanted: impl Fn(u64) -> bool) -> HashMap<u64, Target<'_>> {
    let found = match file.is_64 {
        true => read_as::<Header64>(file, wanted),
        false => read_as::<Header32>(file, wanted),
    };
    found.unwrap_or_default()
}

fn read_as<H: FileHeader<Endian = Endianness>>(
    file: &Elf,
    wanted: impl Fn(u64) -> bool,
) -> Option<HashMap<u64, Target<'_>>> {
    let (data, endian) = (&*file.bytes, file.endian);
    let sections = H::parse(data).ok()?.sections(endian, data).ok()?;
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM).ok()?;
    let mut targets = HashMap::new();
    let mut add = |address: u64, symbol: u32, addend: Option<i64>| {
        let target = match symbol {
            _ if !wanted(address) => None,
            0 => addend.map(|address| Target::Address(address as u64)),
            _ => (symbols.symbol(SymbolIndex(symbol as usize)).ok())
                .and_then(|symbol| symbol.name(endian, symbols.strings()).ok())
                .map(Target::Named),
        };
        targets.extend(target.map(|target| (address, target)));
    };
    for section in sections.iter().filter(|it| it.sh_flags(endian).contains(elf::SHF_ALLOC)) {
        if let Ok(Some((relocations, _))) = section.rela(endian, data) {
            for it in relocations {
                let addend = it.r_addend(endian).into();
                add(it.r_offset(endian).into(), it.r_sym(endian, false), Some(addend));
            }
        } else if let Ok(Some((relocations, _))) = section.rel(endian, data) {
            for it in relocations {
                add(it.r_offset(endian).into(), it.r_sym(endian), None);
            }
        }
    }
    Some(targets)
}
