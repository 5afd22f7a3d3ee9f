//! SVE, with the operands that compilers mostly use: vectors, predicates and contiguous addresses.
//!
//! disarm64 decodes all of it, but its formatter has none of these operands.

use disarm64::{Insn, InsnOpcode, InsnOperand, decoder};
use disarm64_defn::{InsnClass, InsnOperandKind as Kind, InsnOperandQualifier as Qualifier};

use super::word::Word;

/// The mnemonic and the operands. Where an operand cannot be written, the encoding stands for all.
pub(super) fn words_of(word: Word) -> Option<(String, Vec<String>)> {
    let definition = decoder::decode(word.0)?.definition();
    let operands = definition.operands.iter().map(|operand| text(word, definition, operand));
    let mut operands =
        operands.collect::<Option<Vec<_>>>().unwrap_or_else(|| vec![format!("<{:#010x}>", word.0)]);
    operands.retain(|operand| !operand.is_empty());
    let mnemonic = match (definition.mnemonic, &operands[..]) {
        ("dup" | "cpy", _) => "mov",
        ("orr", [_, one, other]) if one == other => {
            operands.pop();
            "mov"
        }
        (mnemonic, _) => mnemonic,
    };
    Some((mnemonic.to_owned(), operands))
}

fn text(word: Word, definition: &Insn, operand: &InsnOperand) -> Option<String> {
    let field = operand.bit_fields.first().map(|it| word.bits(it.lsb.into(), it.width.into()));
    let register =
        |letter| Some(format!("{letter}{}{}", field?, suffix(word, definition, operand)?));
    let base = match word.bits(5, 5) {
        31 => "sp".to_owned(),
        number => format!("x{number}"),
    };
    let indexed = |shift: &str| match word.bits(16, 5) {
        31 => None,
        index => Some(format!("[{base}, x{index}{shift}]")),
    };
    let in_vectors = |count: i64| match count {
        0 => Some(format!("[{base}]")),
        _ => Some(format!("[{base}, #{count}, mul vl]")),
    };
    let general = |thirty_one: [&str; 2]| {
        let is_wide = match operand.qualifiers.get(variant(word, definition, operand)?)? {
            Qualifier::W | Qualifier::WSP => false,
            Qualifier::X | Qualifier::SP => true,
            _ => return None,
        };
        Some(match field? {
            31 => thirty_one[usize::from(is_wide)].to_owned(),
            number => format!("{}{number}", if is_wide { 'x' } else { 'w' }),
        })
    };
    match operand.kind {
        Kind::Rd | Kind::Rn | Kind::Rm | Kind::SVE_Rm => general(["wzr", "xzr"]),
        Kind::Rd_SP | Kind::Rn_SP | Kind::SVE_Rn_SP => general(["wsp", "sp"]),
        Kind::SVE_Zd | Kind::SVE_Zn | Kind::SVE_Zt | Kind::SVE_Zm_5 | Kind::SVE_Zm_16 => {
            register('z')
        }
        Kind::SVE_Za_5 | Kind::SVE_Za_16 => register('z'),
        Kind::SVE_Pd | Kind::SVE_Pn | Kind::SVE_Pm | Kind::SVE_Pt | Kind::SVE_Pg3 => register('p'),
        Kind::SVE_Pg4_5 | Kind::SVE_Pg4_10 | Kind::SVE_Pg4_16 => register('p'),
        // The mnemonic's digit is the length of the list.
        Kind::SVE_ZtxN if definition.mnemonic.contains('1') => {
            Some(format!("{{{}}}", register('z')?))
        }
        Kind::SVE_ADDR_RI_S4xVL => in_vectors(word.signed(16, 4)),
        Kind::SVE_ADDR_RI_S9xVL => {
            in_vectors(word.signed(16, 6) << 3 | i64::from(word.bits(10, 3)))
        }
        Kind::SVE_ADDR_RX | Kind::SVE_ADDR_RR => indexed(""),
        Kind::SVE_ADDR_RX_LSL1 | Kind::SVE_ADDR_RR_LSL1 => indexed(", lsl #1"),
        Kind::SVE_ADDR_RX_LSL2 | Kind::SVE_ADDR_RR_LSL2 => indexed(", lsl #2"),
        Kind::SVE_ADDR_RX_LSL3 | Kind::SVE_ADDR_RR_LSL3 => indexed(", lsl #3"),
        // The pattern ALL, times one, is left out.
        Kind::SVE_PATTERN if word.bits(5, 5) == 31 => Some(String::new()),
        Kind::SVE_PATTERN_SCALED if word.bits(5, 5) == 31 => Some(match word.bits(16, 4) {
            0 => String::new(),
            times => format!("all, mul #{}", times + 1),
        }),
        _ => None,
    }
}

/// Which of an operand's qualifiers holds. It has one for each size of element.
fn variant(word: Word, definition: &Insn, operand: &InsnOperand) -> Option<usize> {
    let size = word.bits(22, 2) as usize;
    match (operand.qualifiers, definition.class) {
        ([first, rest @ ..], _) if rest.iter().all(|other| other == first) => Some(0),
        ([_, _, _, _], InsnClass::SVE_SIZE_BHSD) => Some(size),
        ([_, _, _], InsnClass::SVE_SIZE_HSD) => size.checked_sub(1),
        ([_, _], InsnClass::SVE_SIZE_SD) => Some(size & 1),
        _ => None,
    }
}

/// A register's element size, or a predicate's mode.
fn suffix(word: Word, definition: &Insn, operand: &InsnOperand) -> Option<&'static str> {
    if operand.qualifiers.is_empty() {
        let is_bare = definition.operands.iter().all(|other| other.qualifiers.is_empty());
        let governs = matches!(operand.kind, Kind::SVE_Pg3 | Kind::SVE_Pg4_5 | Kind::SVE_Pg4_10);
        return (is_bare || governs).then_some("");
    }
    let qualifier = operand.qualifiers.get(variant(word, definition, operand)?)?;
    Some(match qualifier {
        Qualifier::S_B => ".b",
        Qualifier::S_H => ".h",
        Qualifier::S_S => ".s",
        Qualifier::S_D => ".d",
        Qualifier::S_Q => ".q",
        Qualifier::P_Z => "/z",
        Qualifier::P_M => "/m",
        _ => return None,
    })
}
