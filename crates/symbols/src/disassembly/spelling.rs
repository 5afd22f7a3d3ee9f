//! Where objdump writes an A64 instruction differently from yaxpeax.

use disarm64::registers::{get_sys_reg_name, sys_reg_number};

use super::word::Word;

/// The cache operations that user code may use, by CRm and op2.
const CACHE_OPERATIONS: [([u32; 2], &str, &str); 9] = [
    ([4, 1], "dc", "zva"),
    ([4, 3], "dc", "gva"),
    ([4, 4], "dc", "gzva"),
    ([5, 1], "ic", "ivau"),
    ([10, 1], "dc", "cvac"),
    ([11, 1], "dc", "cvau"),
    ([12, 1], "dc", "cvap"),
    ([13, 1], "dc", "cvadp"),
    ([14, 1], "dc", "civac"),
];

/// By CRm and op2. The hints of branch targets follow their names with an operand.
const HINTS: [(u32, &str); 14] = [
    (0x07, "xpaclri"),
    (0x14, "csdb"),
    (0x18, "paciaz"),
    (0x19, "paciasp"),
    (0x1a, "pacibz"),
    (0x1b, "pacibsp"),
    (0x1c, "autiaz"),
    (0x1d, "autiasp"),
    (0x1e, "autibz"),
    (0x1f, "autibsp"),
    (0x20, "bti"),
    (0x22, "bti c"),
    (0x24, "bti j"),
    (0x26, "bti jc"),
];

/// Changes the operands, and returns the mnemonic.
pub(super) fn respell(word: Word, mnemonic: &str, operands: &mut Vec<String>) -> String {
    if let Some((mnemonic, others)) = system(word) {
        *operands = others;
        return mnemonic.to_owned();
    }
    if let Some(last) = operands.last_mut() {
        match last.as_str() {
            "hs" | "lo" => *last = carry(last),
            "lsr" | "asr" | "ror" => last.push_str(" #0"),
            _ if last.ends_with("xtw #0]") && word.bits(12, 1) == 0 => {
                *last = last.replace(" #0]", "]")
            }
            _ => {}
        }
    }
    // A 64-bit ADD or SUB that zero-extends a 32-bit register.
    if word.is(0x9fe0_e000, 0x8b20_4000) && !operands.iter().any(|it| it.starts_with("uxtw")) {
        let shift = operands.pop_if(|last| last.starts_with("lsl")).unwrap_or_default();
        operands.push(format!("uxtw{}", shift.trim_start_matches("lsl")));
    }
    match mnemonic {
        "b.hs" | "b.lo" | "bc.hs" | "bc.lo" => carry(mnemonic),
        "sshll" | "ushll" | "sshll2" | "ushll2" if operands.pop_if(|by| by == "#0x0").is_some() => {
            mnemonic.replace("shll", "xtl")
        }
        // DUP of an element to a whole vector.
        "mov" if word.is(0xbfe0_fc00, 0x0e00_0400) => "dup".to_owned(),
        _ => mnemonic.to_owned(),
    }
}

/// The other names of the unsigned conditions.
fn carry(text: &str) -> String {
    text.replace("hs", "cs").replace("lo", "cc")
}

/// Hints, cache operations and system registers, which yaxpeax leaves as numbers.
fn system(word: Word) -> Option<(&'static str, Vec<String>)> {
    let general = || match word.bits(0, 5) {
        31 => "xzr".to_owned(),
        number => format!("x{number}"),
    };
    if word.is(0xffff_f01f, 0xd503_201f) {
        let mut words = HINTS.iter().find(|(hint, _)| *hint == word.bits(5, 7))?.1.split(' ');
        Some((words.next()?, words.map(str::to_owned).collect()))
    } else if word.is(0xffff_f000, 0xd50b_7000) {
        let fields = [word.bits(8, 4), word.bits(5, 3)];
        let (_, name, operation) = CACHE_OPERATIONS.iter().find(|known| known.0 == fields)?;
        Some((name, vec![(*operation).to_owned(), general()]))
    } else if word.is(0xffd0_0000, 0xd510_0000) {
        let [op0, op1, crn, crm, op2] = [(19, 2), (16, 3), (12, 4), (8, 4), (5, 3)]
            .map(|(at, width)| word.bits(at, width) as u8);
        let register = get_sys_reg_name(sys_reg_number(op0, op1, crn, crm, op2)).map_or_else(
            || format!("s{op0}_{op1}_c{crn}_c{crm}_{op2}"),
            |known| known.1.to_owned(),
        );
        Some(match word.bits(21, 1) {
            1 => ("mrs", vec![general(), register]),
            _ => ("msr", vec![register, general()]),
        })
    } else {
        None
    }
}
