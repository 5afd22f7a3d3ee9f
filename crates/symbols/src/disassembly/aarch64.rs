//! A64, by yaxpeax. What that lacks, chiefly SVE, is named by disarm64's tables.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::word::Word;
use super::{Instruction, Reference, spelling, sve};
use crate::ElfAddress;

pub(super) fn disassemble(start: ElfAddress, code: &[u8]) -> Vec<Instruction> {
    let words = code.as_chunks().0.iter().map(|bytes| Word(u32::from_le_bytes(*bytes)));
    let instructions = words.zip(0u64..).map(|(word, index)| {
        let address = start.0.wrapping_add(4 * index);
        let unknown = || (".inst".to_owned(), vec![format!("{:#010x}", word.0)]);
        let (mnemonic, mut operands) = words_of(word).unwrap_or_else(unknown);
        let reference = reference(word, address);
        if let Some((Reference::Jump(to) | Reference::Call(to) | Reference::Data(to), last)) =
            reference.zip(operands.last_mut())
        {
            *last = format!("{:x}", to.0);
        }
        let operands = operands.join(", ");
        Instruction { address: ElfAddress(address), size: 4, mnemonic, operands, reference }
    });
    instructions.collect()
}

/// The mnemonic and the operands.
fn words_of(word: Word) -> Option<(String, Vec<String>)> {
    let bytes = word.0.to_le_bytes();
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&bytes));
    // yaxpeax misreads FMLAL and FMLSL by element, and has no name for STGP.
    let is_misread = word.is(0x9fc0_3400, 0x0f80_0000) && word.bits(29, 1) == word.bits(15, 1);
    let text = decoded.ok().filter(|_| !is_misread).map(|decoded| decoded.to_string());
    let Some(text) = text.filter(|text| !text.starts_with("invalid")) else {
        return sve::words_of(word);
    };
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let mut operands = split(operands);
    let mnemonic = spelling::respell(word, mnemonic, &mut operands);
    Some((mnemonic, operands))
}

/// Splits at the commas that are outside brackets and braces.
fn split(operands: &str) -> Vec<String> {
    let mut depth = 0;
    let parts = operands.split(|character| {
        depth +=
            i32::from(matches!(character, '[' | '{')) - i32::from(matches!(character, ']' | '}'));
        character == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

fn reference(word: Word, address: u64) -> Option<Reference> {
    let at = |offset: i64| ElfAddress(address.wrapping_add_signed(offset));
    let target = |lowest, width| at(4 * word.signed(lowest, width));
    let split_offset = word.signed(5, 19) << 2 | i64::from(word.bits(29, 2));
    Some(match word {
        // B and BL; B.cond; CBZ; TBZ.
        _ if word.is(0xfc00_0000, 0x1400_0000) => Reference::Jump(target(0, 26)),
        _ if word.is(0xfc00_0000, 0x9400_0000) => Reference::Call(target(0, 26)),
        _ if word.is(0xff00_0000, 0x5400_0000) => Reference::Jump(target(5, 19)),
        _ if word.is(0x7e00_0000, 0x3400_0000) => Reference::Jump(target(5, 19)),
        _ if word.is(0x7e00_0000, 0x3600_0000) => Reference::Jump(target(5, 14)),
        // A literal load; ADR; ADRP.
        _ if word.is(0x3b00_0000, 0x1800_0000) => Reference::Data(target(5, 19)),
        _ if word.is(0x9f00_0000, 0x1000_0000) => Reference::Data(at(split_offset)),
        _ if word.is(0x9f00_0000, 0x9000_0000) => {
            Reference::Data(ElfAddress(at(split_offset << 12).0 & !0xfff))
        }
        _ => return None,
    })
}
