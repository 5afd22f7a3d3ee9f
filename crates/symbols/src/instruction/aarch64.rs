//! Lifts A64 instructions into [`Insn`]s. Field names are those of the Arm ARM's encoding index.

use disarm64::{InsnOpcode, decoder_load_store};

use super::Direction;
use super::branch::{Comparison, Right, Test};
use super::insn::{Extend, Flow, Input, Insn, Operand, Product, Sum, Timing, Value};
use super::snapshot::Register;

pub(super) const FRAME_POINTER: Register = 29;
/// In most other fields this number is the zero register.
pub(super) const STACK_POINTER: Register = 31;
pub(super) const PROGRAM_COUNTER: Register = 32;

/// x0 to x18, and the link register.
const CALLER_SAVED: u64 = ((1 << 19) - 1) | 1 << 30;

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn bit(self, bit: u32) -> bool {
        self.bits(bit, 1) == 1
    }

    fn bits(self, lowest: u32, width: u32) -> u32 {
        self.0 >> lowest & ((1 << width) - 1)
    }

    fn signed(self, lowest: u32, width: u32) -> i64 {
        i64::from((self.0 << (32 - lowest - width)) as i32 >> (32 - width))
    }

    fn register(self, lowest: u32) -> Register {
        self.bits(lowest, 5) as Register
    }

    /// A register field in which 31 reads as zero and discards what is written.
    fn general(self, lowest: u32) -> Option<Register> {
        Some(self.register(lowest)).filter(|register| *register != STACK_POINTER)
    }

    /// The `sf` bit: a 32-bit result clears the register's upper half.
    fn width(self) -> Extend {
        if self.bit(31) { Extend::Whole } else { Extend::Unsigned }
    }
}

pub(super) fn lift(address: u64, code: &[u8]) -> Vec<Insn> {
    let words = code.as_chunks().0.iter().map(|bytes| Word(u32::from_le_bytes(*bytes)));
    let insns = words.zip(0u64..).map(|(word, index)| {
        let mut insn = Insn::at(address.wrapping_add(4 * index));
        match word.bits(25, 4) {
            0b1010 | 0b1011 => branch_or_system(word, &mut insn),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => load_or_store(word, &mut insn),
            0b0000 if !word.bit(31) => insn.flow = Flow::Stop,
            _ => compute(word, &mut insn),
        }
        insn.condition = condition(word);
        insn.comparison = comparison(word);
        insn
    });
    insns.collect()
}

/// Each instruction's address and flow, without the cost of lifting it.
pub(super) fn flows(address: u64, code: &[u8]) -> Vec<(u64, Flow)> {
    let words = code.as_chunks().0.iter().map(|bytes| Word(u32::from_le_bytes(*bytes)));
    let flows = words.zip(0u64..).map(|(word, index)| {
        let mut insn = Insn::at(address.wrapping_add(4 * index));
        if matches!(word.bits(25, 4), 0b1010 | 0b1011) {
            branch_or_system(word, &mut insn);
        }
        (insn.address, insn.flow)
    });
    flows.collect()
}

fn branch_or_system(word: Word, insn: &mut Insn) {
    const NOP: u32 = 0xd503_201f;
    const YIELD: u32 = 0xd503_203f;
    const WFE: u32 = 0xd503_205f;
    const ISB: u32 = 0xd503_3fdf;
    let here = insn.address;
    let target = |lowest, width| here.wrapping_add_signed(word.signed(lowest, width) * 4);
    insn.flow = match word {
        _ if word.is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)),
        _ if word.is(0xff00_0000, 0x5400_0000) => Flow::Branch(target(5, 19)),
        _ if word.is(0x7e00_0000, 0x3400_0000) => Flow::Branch(target(5, 19)),
        _ if word.is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        _ if word.is(0xfee0_0000, 0xd600_0000) => Flow::Computed,
        // BL, BLR and SVC.
        _ if word.is(0xfc00_0000, 0x9400_0000) => Flow::Call,
        _ if word.is(0xfee0_0000, 0xd620_0000) => Flow::Call,
        _ if word.is(0xffe0_001f, 0xd400_0001) => Flow::Call,
        // Hints, barriers and system registers.
        _ if word.is(0xffc0_0000, 0xd500_0000) => Flow::Next,
        _ => Flow::Stop,
    };
    insn.timing = match word.0 {
        NOP => Timing::Padding,
        YIELD | WFE | ISB => Timing::Pause,
        // DSB and DMB.
        _ if word.is(0xffff_f0df, 0xd503_309f) => Timing::Fence,
        // MRS from the generic timer's counts.
        _ if word.is(0xffff_ff00, 0xd53b_e000) => Timing::Slow,
        _ => Timing::Quick,
    };
    if insn.flow == Flow::Call {
        insn.clobbers = CALLER_SAVED;
        insn.callee = word.is(0xfc00_0000, 0x9400_0000).then(|| target(0, 26));
    } else if word.is(0xffe0_0000, 0xd520_0000)
        && let Some(rt) = word.general(0)
    {
        insn.clobber(rt);
        // MRS from TPIDR_EL0.
        if word.is(0xffff_ffe0, 0xd53b_d040) {
            let pointer = Sum::default().plus(Input::ThreadPointer, 1);
            insn.assign(rt, Value::Sum(pointer, Extend::Whole));
        }
    }
}

fn condition(word: Word) -> Option<(Test, bool)> {
    // CBZ and TBZ, and their negations.
    if word.is(0x7c00_0000, 0x3400_0000) {
        return Some((Test::Equal, !word.bit(24)));
    }
    // B.cond. The lowest bit negates.
    let (test, passes) = match word.is(0xff00_0000, 0x5400_0000).then(|| word.bits(1, 3))? {
        0b000 => (Test::Equal, true),
        0b001 => (Test::Below, false),
        0b010 => (Test::Negative, true),
        0b100 => (Test::BelowOrEqual, false),
        0b101 => (Test::Less, false),
        0b110 => (Test::LessOrEqual, false),
        _ => return None,
    };
    Some((test, passes != word.bit(0)))
}

/// CBZ, TBZ, and CMP with an immediate or an unshifted register.
fn comparison(word: Word) -> Option<Comparison> {
    let (left, right, masks) = if word.is(0x7e00_0000, 0x3400_0000) {
        (word.general(0)?, Right::Constant(0), false)
    } else if word.is(0x7e00_0000, 0x3600_0000) {
        let bit = word.bits(31, 1) << 5 | word.bits(19, 5);
        (word.general(0)?, Right::Constant(1 << bit), true)
    } else if word.is(0x7f80_001f, 0x7100_001f) {
        let immediate = word.bits(10, 12) << (12 * word.bits(22, 1));
        (word.register(5), Right::Constant(immediate.into()), false)
    } else if word.is(0x7fe0_fc1f, 0x6b00_001f) {
        (word.general(5)?, Right::Register(word.general(16)?), false)
    } else {
        return None;
    };
    Some(Comparison { left, right, masks, bits: if word.bit(31) { 64 } else { 32 } })
}

fn compute(word: Word, insn: &mut Insn) {
    let vector = word.bits(25, 3) == 0b111;
    // Conversions to integer, FMOV, UMOV and SMOV.
    let to_general = word.is(0x5f20_fc00, 0x1e20_0000)
        || word.is(0x5f20_0000, 0x1e00_0000)
        || word.is(0xbfe0_ec00, 0x0e00_2c00);
    // UDIV and SDIV; FDIV and FSQRT, scalar and vector.
    if word.is(0x7fe0_f800, 0x1ac0_0800)
        || word.is(0xff20_fc00, 0x1e20_1800)
        || word.is(0xff3f_fc00, 0x1e21_c000)
        || word.is(0xbfa0_fc00, 0x2e20_fc00)
        || word.is(0xbfbf_fc00, 0x2ea1_f800)
    {
        insn.timing = Timing::Slow;
    // Multiply-adds, integer and floating-point; other floating-point arithmetic on two sources.
    } else if word.is(0x7b00_0000, 0x1b00_0000) || word.is(0xff20_0c00, 0x1e20_0800) {
        insn.timing = Timing::Several;
    }
    if vector && !to_general {
        return;
    }
    // ADD and SUB, immediate or extended; AND, ORR and EOR, immediate; SVE's ADDVL and ADDPL.
    let may_write_sp = word.is(0x3f00_0000, 0x1100_0000)
        || word.is(0x3f20_0000, 0x0b20_0000)
        || (word.is(0x1f80_0000, 0x1200_0000) && word.bits(29, 2) != 0b11)
        || word.is(0xffa0_f000, 0x0420_5000);
    let rd = word.register(0);
    if rd != STACK_POINTER || may_write_sp {
        insn.clobber(rd);
        (insn.inputs, insn.product) = (if vector { 0 } else { inputs(word) }, product(word));
        insn.low_zeros = low_zeros(word);
        if let Some(sum) = arithmetic(word, insn.address) {
            let page_or_address = word.is(0x1f00_0000, 0x1000_0000);
            let width = if page_or_address { Extend::Whole } else { word.width() };
            insn.assign(rd, Value::Sum(sum, width));
        }
    }
}

/// The registers that an integer instruction reads.
fn inputs(word: Word) -> u64 {
    let fields: &[u32] = match word {
        // ADR and ADRP; MOVK, and the other wide moves; BFM.
        _ if word.is(0x1f00_0000, 0x1000_0000) => &[],
        _ if word.is(0x7f80_0000, 0x7280_0000) => &[0],
        _ if word.is(0x1f80_0000, 0x1280_0000) => &[],
        _ if word.is(0x7f80_0000, 0x3300_0000) => &[0, 5],
        // EXTR, and the other forms with an immediate.
        _ if word.is(0x1f80_0000, 0x1380_0000) => &[5, 16],
        _ if word.bits(26, 3) == 0b100 => &[5],
        // With one source, with three, and with two.
        _ if word.is(0x5fe0_0000, 0x5ac0_0000) => &[5],
        _ if word.is(0x1f00_0000, 0x1b00_0000) => &[5, 10, 16],
        _ => &[5, 16],
    };
    fields.iter().filter_map(|field| word.general(*field)).fold(0, |set, read| set | 1 << read)
}

/// AND with one run of ones, and SBFIZ and UBFIZ: in all, `immr` rotates `imms + 1` bits up from 0.
fn low_zeros(word: Word) -> u8 {
    let is_field = word.is(0x7f80_0000, 0x1200_0000) || word.is(0x3f80_0000, 0x1300_0000);
    let (size, immr, imms) = (32 << word.bits(31, 1), word.bits(16, 6), word.bits(10, 6));
    let fills_register = word.bit(22) == word.bit(31) && immr < size;
    if is_field && fills_register && imms < immr { (size - immr) as u8 } else { 0 }
}

/// MADD, SMADDL and UMADDL.
fn product(word: Word) -> Option<Product> {
    (word.is(0x7fe0_8000, 0x1b00_0000) || word.is(0xff60_8000, 0x9b20_0000)).then_some(())?;
    Some(Product { factors: [word.general(5)?, word.general(16)?], addend: word.general(10) })
}

/// The instructions that compilers build addresses from.
fn arithmetic(word: Word, address: u64) -> Option<Sum> {
    let sign = if word.bit(30) { -1 } else { 1 };
    let rn = word.register(5);
    if word.is(0x1f00_0000, 0x1000_0000) {
        // ADR and ADRP.
        let offset = word.signed(5, 19) << 2 | i64::from(word.bits(29, 2));
        let (from, shift) = if word.bit(31) { (address & !0xfff, 12) } else { (address, 0) };
        Some(Sum::elf_address(from.wrapping_add_signed(offset << shift)))
    } else if word.is(0x1f80_0000, 0x1100_0000) {
        // ADD and SUB (immediate).
        Some(Sum::register(rn, sign * i64::from(word.bits(10, 12) << (12 * word.bits(22, 1)))))
    } else if word.is(0x1fe0_0000, 0x0b00_0000) {
        // ADD and SUB (register, shifted left).
        let shift = Some(word.bits(10, 6)).filter(|shift| *shift < 32)?;
        Some(Sum::register(word.general(5)?, 0).plus_register(word.general(16)?, sign << shift))
    } else if word.is(0x1fe0_0000, 0x0b20_0000) {
        // ADD and SUB (extended register).
        Some(Sum::register(rn, 0).plus(extended_index(word)?, sign << word.bits(10, 3)))
    } else if word.is(0x7fe0_ffe0, 0x2a00_03e0) {
        // MOV (register).
        Some(Sum::register(word.general(16)?, 0))
    } else if word.is(0x7f80_0000, 0x5280_0000) {
        // MOVZ.
        Some(Sum::constant(i64::from(word.bits(5, 16)) << (16 * word.bits(21, 2))))
    } else if word.is(0xbfc0_0000, 0x9340_0000) {
        shifted_field(word)
    } else {
        None
    }
}

/// The forms of SBFM and UBFM that scale an index: LSL, SXTW, and SBFIZ and UBFIZ of a word.
fn shifted_field(word: Word) -> Option<Sum> {
    let (immr, imms, unsigned) = (word.bits(16, 6), word.bits(10, 6), word.bit(30));
    let extend = match imms {
        31 if immr == 0 || immr > 32 => [Extend::Signed, Extend::Unsigned][usize::from(unsigned)],
        32.. if imms + 1 == immr => Extend::Whole,
        _ => return None,
    };
    Some(Sum::default().plus(Input::Register(word.general(5)?, extend), 1 << ((64 - immr) % 64)))
}

fn extended_index(word: Word) -> Option<Input> {
    let extend = match word.bits(13, 3) {
        0b010 => Extend::Unsigned,
        0b110 => Extend::Signed,
        0b011 | 0b111 => Extend::Whole,
        _ => return None,
    };
    Some(Input::Register(word.general(16)?, extend))
}

fn load_or_store(word: Word, insn: &mut Insn) {
    if word.is(0xbe00_0000, 0x0c00_0000) {
        return structure(word, insn);
    }
    let mnemonic = decoder_load_store::decode(word.0).map(|opcode| opcode.definition().mnemonic);
    match mnemonic {
        Some("prfm" | "prfum") => {}
        Some("ldr" | "ldrb" | "ldrh" | "ldrsb" | "ldrsh" | "ldrsw" | "str" | "strb" | "strh") => {
            single(word, insn);
        }
        Some(name) if ["ldur", "stur", "ldapur", "stlur"].iter().any(|p| name.starts_with(p)) => {
            single(word, insn);
        }
        Some("ldp" | "ldpsw" | "ldnp" | "stp" | "stnp") => pair(word, insn),
        Some(name) if word.is(0x3f00_0000, 0x0800_0000) || word.is(0x3f20_0c00, 0x3820_0000) => {
            ordered(word, name, insn);
        }
        // Tagging, copying and the like: any register that the encoding names may change.
        _ => [0, 5, 10, 16].into_iter().for_each(|field| insn.clobber(word.register(field))),
    }
}

fn plain(address: Sum, size: u32, loads: bool) -> Operand {
    let direction = if loads { Direction::Read } else { Direction::Write };
    Operand { address, size: size as u16, direction, atomic: false, swaps: false, stored: None }
}

/// The address for an immediate offset, and the base's update if the `mode` is an indexed one.
fn indexed(word: Word, mode: u32, offset: i64, insn: &mut Insn) -> Sum {
    const POST_INDEX: u32 = 0b01;
    const PRE_INDEX: u32 = 0b11;
    let rn = word.register(5);
    if matches!(mode, POST_INDEX | PRE_INDEX) {
        insn.assign(rn, Value::Sum(Sum::register(rn, offset), Extend::Whole));
    }
    Sum::register(rn, if mode == POST_INDEX { 0 } else { offset })
}

fn single(word: Word, insn: &mut Insn) {
    let (vector, opc) = (word.bit(26), word.bits(22, 2));
    let rt = word.general(0).filter(|_| !vector);
    if word.is(0x3b00_0000, 0x1800_0000) {
        // A literal is constant, and so of no interest.
        return rt.into_iter().for_each(|rt| insn.clobber(rt));
    }
    let scale = if vector && opc >= 2 { 4 } else { word.bits(30, 2) };
    let loads = if vector { opc & 1 == 1 } else { opc != 0 };
    let address = if word.is(0x3b00_0000, 0x3900_0000) {
        Some(Sum::register(word.register(5), i64::from(word.bits(10, 12) << scale)))
    } else if word.bit(21) {
        let base = Sum::register(word.register(5), 0);
        extended_index(word).map(|index| base.plus(index, 1 << (scale * word.bits(12, 1))))
    } else {
        let mode = if word.bit(29) { word.bits(10, 2) } else { 0 };
        Some(indexed(word, mode, word.signed(12, 9), insn))
    };
    let stored = rt.filter(|_| !loads);
    insn.operands.extend(address.map(|at| Operand { stored, ..plain(at, 1 << scale, loads) }));
    match (rt.filter(|_| loads), scale, opc) {
        (Some(rt), 3, 1) => insn.assign(rt, Value::Loaded(Extend::Whole)),
        (Some(rt), 2, 1) => insn.assign(rt, Value::Loaded(Extend::Unsigned)),
        (Some(rt), 2, 2) => insn.assign(rt, Value::Loaded(Extend::Signed)),
        (Some(rt), ..) => insn.clobber(rt),
        (None, ..) => {}
    }
}

fn pair(word: Word, insn: &mut Insn) {
    let (vector, loads, opc) = (word.bit(26), word.bit(22), word.bits(30, 2));
    let scale = 2 + if vector { opc } else { opc >> 1 };
    let address = indexed(word, word.bits(23, 2), word.signed(15, 7) << scale, insn);
    insn.operands.push(plain(address, 2 << scale, loads));
    if loads && !vector {
        [0, 10].into_iter().filter_map(|field| word.general(field)).for_each(|r| insn.clobber(r));
    }
}

/// Exclusives, acquiring loads, releasing stores and the LSE atomics: all address `[Xn]`.
fn ordered(word: Word, name: &str, insn: &mut Insn) {
    let (rs, rt, rt2) = (word.general(16), word.general(0), word.general(10));
    let next = |register: Option<Register>| register.map(|r| r + 1).filter(|r| *r < STACK_POINTER);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let (size, two_words) = (1 << word.bits(30, 2), 8 << word.bits(30, 1));
    let (direction, size, atomic, written) = match name {
        _ if starts(&["casp"]) => (Direction::Modify, two_words, true, [rs, next(rs)]),
        _ if starts(&["cas"]) => (Direction::Modify, size, true, [rs, None]),
        "ldxp" | "ldaxp" => (Direction::Read, two_words, true, [rt, rt2]),
        "stxp" | "stlxp" => (Direction::Write, two_words, true, [rs, None]),
        _ if starts(&["ldxr", "ldaxr"]) => (Direction::Read, size, true, [rt, None]),
        _ if starts(&["stxr", "stlxr"]) => (Direction::Write, size, true, [rs, None]),
        _ if starts(&["ldar", "ldapr", "ldlar"]) => (Direction::Read, size, false, [rt, None]),
        _ if starts(&["stlr", "stllr"]) => (Direction::Write, size, false, [None, None]),
        // The 64-byte device accesses fill up to eight registers.
        _ if name.contains("64b") => return insn.clobbers = (1 << STACK_POINTER) - 1,
        _ => (Direction::Modify, size, true, [rt, None]),
    };
    written.into_iter().flatten().for_each(|register| insn.clobber(register));
    let address = Sum::register(word.register(5), 0);
    let swaps = starts(&["cas", "swp"]);
    insn.operands.push(Operand { address, size, direction, atomic, swaps, stored: None });
}

/// Advanced SIMD's LD1 to LD4 and ST1 to ST4.
fn structure(word: Word, insn: &mut Insn) {
    let rn = word.register(5);
    let size = if word.bit(24) {
        let elements = (word.bits(13, 1) << 1 | word.bits(21, 1)) + 1;
        let scale = match word.bits(14, 2) {
            2 => 2 + word.bits(10, 1),
            3 => word.bits(10, 2),
            scale => scale,
        };
        elements << scale
    } else {
        let registers = match word.bits(12, 4) {
            0b0000 | 0b0010 => 4,
            0b0100 | 0b0110 => 3,
            0b1000 | 0b1010 => 2,
            _ => 1,
        };
        registers * (8 << word.bits(30, 1))
    };
    insn.operands.push(plain(Sum::register(rn, 0), size, word.bit(22)));
    if word.bit(23) {
        let by_register = word.general(16).map(|rm| Sum::register(rn, 0).plus_register(rm, 1));
        let moved = by_register.unwrap_or(Sum::register(rn, size.into()));
        insn.assign(rn, Value::Sum(moved, Extend::Whole));
    }
}
