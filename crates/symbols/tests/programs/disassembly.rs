//! Disassembly of whole C libraries, against objdump's.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use hwtally_symbols::disassembly::{Disassembler, Error, Instruction, Reference};
use hwtally_symbols::{Architecture, ElfAddress, Object};

use crate::toolchain::{hex, needs, needs_program, nowhere};

/// objdump lists these as prefixes where they have no effect. We leave them out.
const IDLE_PREFIXES: [&str; 5] = ["cs", "data16", "rex.W", "addr32", "ds"];

/// Each of our instructions for the library's `.text`, with objdump's text for the same address.
fn both(triple: &str, library: &str) -> Option<Vec<(Instruction, String)>> {
    let objdump = format!("{triple}-objdump");
    (needs(library, Path::new(library).exists()) && needs_program(&objdump)).then_some(())?;
    let flags = ["-dzw", "-j.text", "--no-show-raw-insn", library];
    let listing = Command::new(objdump).args(flags).env("DEBUGINFOD_URLS", "").output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let theirs = listing.lines().filter_map(|line| line.split_once(":\t"));
    let mut theirs = Vec::from_iter(theirs.map(|(address, text)| (hex(address), tidied(text))));
    // The last instruction only marks the end.
    let (start, end) = (ElfAddress(theirs[0].0), theirs.pop().unwrap().0);
    let object = Object::open(&nowhere(), Path::new(library), None).unwrap();
    let code = object.bytes_at(start, end - start.0).unwrap();
    let ours = Disassembler::default().run(object.architecture(), start, code).unwrap();
    let astray = ours.iter().zip(&theirs).find(|(ours, (address, _))| ours.address.0 != *address);
    assert_eq!((astray, ours.len()), (None, theirs.len()), "boundaries");
    assert!(ours.len() > 200_000);
    Some(ours.into_iter().zip(theirs.into_iter().map(|(_, text)| text)).collect())
}

/// Without comments, symbols, idle prefixes and runs of spaces.
fn tidied(text: &str) -> String {
    let end = ["//", " # ", " <"].iter().filter_map(|mark| text.find(mark)).min();
    let words = text[..end.unwrap_or(text.len())].split_whitespace();
    Vec::from_iter(words.skip_while(|word| IDLE_PREFIXES.contains(word))).join(" ")
}

/// objdump writes some of A64's numbers in decimal, and others in hexadecimal.
fn in_decimal(text: &str) -> String {
    let mut parts = text.split("0x");
    let mut all = parts.next().unwrap().to_owned();
    for part in parts {
        let (digits, rest) = part.split_at(part.bytes().take_while(u8::is_ascii_hexdigit).count());
        all += &format!("{}{rest}", hex(digits));
    }
    all
}

/// Every mnemonic and every branch's target must agree, and `percent` of the whole texts.
fn check(triple: &str, library: &str, percent: usize) {
    let Some(both) = both(triple, library) else { return };
    let (mut wrong, mut respelled) = (BTreeMap::new(), 0);
    for (ours, theirs) in &both {
        let rest = theirs.strip_prefix(&ours.mnemonic);
        let is_named = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        let leads_there = match ours.reference {
            Some(Reference::Jump(to) | Reference::Call(to)) => {
                theirs.ends_with(&format!("{:x}", to.0))
            }
            _ => true,
        };
        if !is_named || !leads_there {
            wrong.insert(&ours.mnemonic, (ours.text(), theirs));
        }
        respelled += usize::from(in_decimal(&ours.text()) != in_decimal(theirs));
    }
    println!(
        "{library}: {} instructions, of which {respelled} differ in their operands' text",
        both.len()
    );
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(100 * (both.len() - respelled) >= percent * both.len());
}

#[test]
fn x86_64_agrees_with_objdump_over_libc() {
    check("x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu/libc.so.6", 99);
}

#[test]
fn aarch64_agrees_with_objdump_over_libc() {
    check("aarch64-linux-gnu", "/usr/aarch64-linux-gnu/lib/libc.so.6", 99);
}

#[test]
fn power_goes_through_objdump() {
    // divdu r3,r3,r4; pld r9,0(r3); bdnz to the start; bl onwards; blr
    let words = [0x7c63_2392_u32, 0x0400_0000, 0xe523_0000, 0x4200_fff4, 0x4800_0101, 0x4e80_0020];
    let (start, code) = (ElfAddress(0x1000), words.map(u32::to_le_bytes).concat());
    let missing = Disassembler { objdump: Some("/nonexistent".into()), ..Disassembler::default() };
    assert!(matches!(missing.run(Architecture::Ppc64le, start, &code), Err(Error::Objdump { .. })));
    if !needs_program("powerpc64le-linux-gnu-objdump") {
        return;
    }
    let listing = Disassembler::default().run(Architecture::Ppc64le, start, &code).unwrap();
    let found = Vec::from_iter(listing.iter().map(|it| (it.size, it.text(), it.reference)));
    let expected = [
        (4, "divdu r3,r3,r4", None),
        (8, "pld r9,0(r3)", None),
        (4, "bdnz 1000", Some(Reference::Jump(start))),
        (4, "bl 1110", Some(Reference::Call(ElfAddress(0x1110)))),
        (4, "blr", None),
    ];
    assert_eq!(found, expected.map(|(size, text, to)| (size, text.to_owned(), to)));
}

#[test]
fn any_bytes_are_listed_to_their_end() {
    let mut state = 1_u32;
    let words = std::iter::repeat_with(|| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state ^ state >> 15).to_le_bytes()
    });
    let code = Vec::from_iter(words.take(40_000).flatten());
    for architecture in [Architecture::X86_64, Architecture::X86, Architecture::Aarch64] {
        let listing = Disassembler::default().run(architecture, ElfAddress(u64::MAX - 99), &code);
        assert_eq!(listing.unwrap().iter().map(|it| it.size).sum::<usize>(), code.len());
    }
}
