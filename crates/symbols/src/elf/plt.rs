//! Names for the stubs through which a binary calls into shared libraries.
//!
//! Stubs have no symbols, and linkers differ in how they order them. So each stub is decoded to
//! find the slot that it jumps through, and named after the relocation that fills that slot.

use hashbrown::{HashMap, HashSet};
use object::{Endian, Endianness};

use super::file::{Elf, Section};
use super::relocations::{self, Target};
use crate::architecture::Architecture;
use crate::table::{Binding, Entry, Names, SymbolKind};

struct Stub {
    start: u64,
    size: u64,
    slot: u64,
}

pub(super) fn add_stubs(file: &Elf, names: &mut Names, entries: &mut Vec<Entry>) {
    let stubs = find_stubs(file);
    if stubs.is_empty() {
        return;
    }
    let slots: HashSet<u64> = stubs.iter().map(|stub| stub.slot).collect();
    let targets = relocations::read(file, |address| slots.contains(&address));
    let resolvers = resolver_names(&targets, names, entries);
    for stub in stubs {
        let name = match targets.get(&stub.slot) {
            Some(Target::Named(name)) => Some(*name),
            Some(Target::Address(address)) => resolvers.get(address).map(Vec::as_slice),
            None => None,
        };
        entries.extend(name.map(|name| Entry {
            start: stub.start,
            size: stub.size,
            open_ended: false,
            name: names.add(&[name, b"@plt"].concat()),
            kind: SymbolKind::Code,
            binding: Binding::Global,
        }));
    }
}

/// The plainest name at each resolver's address: `strlen`, and not `__strlen_ifunc`.
fn resolver_names(
    targets: &HashMap<u64, Target<'_>>,
    names: &Names,
    entries: &[Entry],
) -> HashMap<u64, Vec<u8>> {
    let mut candidates: HashMap<u64, Vec<&Entry>> = HashMap::new();
    for target in targets.values() {
        if let Target::Address(address) = target {
            candidates.insert(*address, Vec::new());
        }
    }
    for entry in entries {
        if let Some(aliases) = candidates.get_mut(&entry.start) {
            aliases.push(entry);
        }
    }
    let plainest = |(address, aliases): (u64, Vec<&Entry>)| {
        let rank = |entry: &&Entry| {
            let name = names.get(entry.name);
            (name.starts_with(b"_"), std::cmp::Reverse(entry.binding), name.len())
        };
        let name = names.get(aliases.into_iter().min_by_key(rank)?.name);
        Some((address, name.split(|&byte| byte == b'@').next()?.to_vec()))
    };
    candidates.into_iter().filter_map(plainest).collect()
}

fn find_stubs(file: &Elf) -> Vec<Stub> {
    let is_power = matches!(file.architecture, Architecture::Ppc64le | Architecture::Ppc64);
    let holds_stubs = |section: &&Section| match is_power {
        true => section.is_code(),
        false => section.holds_stubs(),
    };
    let mut stubs = Vec::new();
    for section in file.sections.iter().filter(holds_stubs) {
        let code = file.contents(section).unwrap_or_default();
        let mut offset = 0;
        while let Some(rest) = code.get(offset..).filter(|rest| !rest.is_empty()) {
            let start = section.address.wrapping_add(offset as u64);
            let stub = decode(file, rest, start);
            offset += stub.map_or(4, |(size, _)| size);
            stubs.extend(stub.map(|(size, slot)| Stub { start, size: size as u64, slot }));
        }
    }
    stubs
}

/// The size and the slot of the stub that `code`, at `address`, starts with.
fn decode(file: &Elf, code: &[u8], address: u64) -> Option<(usize, u64)> {
    let word =
        |endian: Endianness, index: usize| Some(endian.read_u32(*code.as_chunks().0.get(index)?));
    match file.architecture {
        Architecture::X86_64 | Architecture::X86 => x86(file, code, address),
        Architecture::Aarch64 => aarch64(|index| word(Endianness::Little, index), address),
        Architecture::Arm => arm(|index| word(Endianness::Little, index), address),
        Architecture::Ppc64le | Architecture::Ppc64 => {
            power(file, |index| word(file.endian, index), address)
        }
        Architecture::S390x => {
            // larl %r1, slot
            let halfwords = i32::from_be_bytes(*code.strip_prefix(&[0xc0, 0x10])?.first_chunk()?);
            Some((32, address.wrapping_add_signed(i64::from(halfwords) * 2)))
        }
        Architecture::Other => None,
    }
}

/// `[endbr] [mov $index, %r11d] [bnd] jmp *slot`
fn x86(file: &Elf, code: &[u8], address: u64) -> Option<(usize, u64)> {
    let rest = match code {
        [0xf3, 0x0f, 0x1e, _, 0x41, 0xbb, _, _, _, _, rest @ ..]
        | [0x41, 0xbb, _, _, _, _, rest @ ..]
        | [0xf3, 0x0f, 0x1e, _, rest @ ..] => rest,
        _ => code,
    };
    // Against branch target injection, lld has `mov slot, %r11` and then a retpoline.
    if let [0x4c, 0x8b, 0x1d, a, b, c, d, next, ..] = *rest {
        let slot =
            address.wrapping_add(7).wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        return Some((if next == 0xe8 { 32 } else { 16 }, slot));
    }
    let [0xff, mode, rest @ ..] = rest.strip_prefix(&[0xf2]).unwrap_or(rest) else { return None };
    let (displacement, rest) = rest.split_first_chunk()?;
    let length = code.len() - rest.len();
    let base = match (mode, file.architecture) {
        (0x25, Architecture::X86_64) => address.wrapping_add(length as u64),
        (0x25, _) => 0,
        (0xa3, _) => file.section(".got.plt").or_else(|| file.section(".got"))?.address,
        _ => return None,
    };
    // A stub that is never bound lazily is the jump and one short no-op.
    let size = if length < 8 && rest.first() != Some(&0x68) { 8 } else { 16 };
    Some((size, base.wrapping_add_signed(i32::from_le_bytes(*displacement).into())))
}

/// `[bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, …; [autia1716]; br x17`
fn aarch64(word: impl Fn(usize) -> Option<u32>, address: u64) -> Option<(usize, u64)> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let first = usize::from(word(0)? == BTI_C);
    let (adrp, ldr) = (word(first)?, word(first + 1)?);
    if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let pages = sign_extend(u64::from((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3), 21);
    let page = (address.wrapping_add(4 * first as u64) & !0xfff).wrapping_add_signed(pages << 12);
    let last = (first + 2..first + 5).find(|&index| word(index) == Some(BR_X17))?;
    Some((4 * (last + 1), page.wrapping_add(u64::from(ldr >> 10 & 0xfff) * 8)))
}

/// `add ip, pc, #high; add ip, ip, #middle; ldr pc, [ip, #low]!`
fn arm(word: impl Fn(usize) -> Option<u32>, address: u64) -> Option<(usize, u64)> {
    let (high, middle, low) = (word(0)?, word(1)?, word(2)?);
    let matches = [high >> 8, middle >> 8, low >> 12] == [0xe2_8fc6, 0xe2_8cca, 0xe_5bcf];
    let offset = (high & 0xff) << 20 | (middle & 0xff) << 12 | low & 0xfff;
    matches.then(|| (12, address.wrapping_add(8 + u64::from(offset))))
}

/// `[std r2, 24(r1)]`, then `[addis r12, r2, high]; ld r12, low(…)` or POWER10's `pld r12, slot`,
/// then `mtctr r12; bctr`. Linkers put these among the functions.
fn power(file: &Elf, word: impl Fn(usize) -> Option<u32>, address: u64) -> Option<(usize, u64)> {
    const SAVE_TOC: u32 = 0xf841_0018;
    const JUMP_TO_R12: [u32; 2] = [0x7d89_03a6, 0x4e80_0420];
    /// The TOC pointer is this far into `.got`, so that signed offsets reach 64 KiB of it.
    const TOC_BIAS: u64 = 0x8000;
    let first = usize::from(word(0)? == SAVE_TOC);
    let (one, two) = (word(first)?, word(first + 1)?);
    let low = |word: u32| i64::from(word as i16);
    let from_toc = |offset| {
        Some(file.section(".got")?.address.wrapping_add(TOC_BIAS).wrapping_add_signed(offset))
    };
    let (length, slot) = match (one >> 16, two >> 16) {
        (0x3d82, 0xe98c) => (2, from_toc((low(one) << 16) + low(two))?),
        (0xe982, _) => (1, from_toc(low(one))?),
        (0x0410..=0x0413, 0xe580) => {
            let offset = sign_extend(u64::from(one & 0x3_ffff) << 16 | u64::from(two & 0xffff), 34);
            (2, address.wrapping_add(4 * first as u64).wrapping_add_signed(offset))
        }
        _ => return None,
    };
    let jump = first + length;
    ([word(jump)?, word(jump + 1)?] == JUMP_TO_R12).then_some((4 * (jump + 2), slot))
}

fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}
