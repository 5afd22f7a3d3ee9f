//! Tells from a sample that a branch cannot just have been taken.
//!
//! After `if (found) count++`, samples that waited for `count` land where the two paths join. But
//! a branch changes neither flags nor registers, so a sample whose state contradicts the branch's
//! condition came the other way.

use super::snapshot::{Register, Snapshot};

/// perf's number for x86's RFLAGS. Arm's flags are not sampled.
const FLAGS_REGISTER: u8 = 9;

/// The conditions that both architectures have, before any negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Equal,
    Below,
    BelowOrEqual,
    Less,
    LessOrEqual,
    Negative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Right {
    Register(Register),
    Constant(u64),
}

/// An instruction that sets the flags from registers and changes nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Comparison {
    pub(super) left: Register,
    pub(super) right: Right,
    /// A bitwise and, rather than a subtraction.
    pub(super) masks: bool,
    pub(super) bits: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Flags {
    below: bool,
    even_parity: bool,
    zero: bool,
    sign: bool,
    overflow: bool,
}

impl Flags {
    fn from_rflags(rflags: u64) -> Self {
        let [below, even_parity, zero, sign, overflow] =
            [0, 2, 6, 7, 11].map(|bit| rflags >> bit & 1 == 1);
        Self { below, even_parity, zero, sign, overflow }
    }

    fn pass(self, test: Test) -> bool {
        match test {
            Test::Equal => self.zero,
            Test::Below => self.below,
            Test::BelowOrEqual => self.below || self.zero,
            Test::Less => self.sign != self.overflow,
            Test::LessOrEqual => self.sign != self.overflow || self.zero,
            Test::Negative => self.sign,
        }
    }
}

impl Comparison {
    fn flags(self, snapshot: &impl Snapshot) -> Option<Flags> {
        let right = match self.right {
            Right::Register(register) => snapshot.register(register)?,
            Right::Constant(constant) => constant,
        };
        // At the top of the word, operands of any width carry and overflow alike.
        let shift = 64 - self.bits;
        let (left, right) = (snapshot.register(self.left)? << shift, right << shift);
        let result = if self.masks { left & right } else { left.wrapping_sub(right) };
        Some(Flags {
            below: !self.masks && left < right,
            even_parity: ((result >> shift) as u8).count_ones().is_multiple_of(2),
            zero: result == 0,
            sign: (result as i64) < 0,
            overflow: !self.masks && (left as i64).checked_sub(right as i64).is_none(),
        })
    }
}

/// One way out of a conditional branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub(super) test: Test,
    /// What the test gives on this edge.
    pub(super) passes: bool,
    pub(super) comparison: Option<Comparison>,
    pub(super) flags_are_sampled: bool,
}

impl Edge {
    pub(super) fn is_ruled_out(&self, snapshot: &impl Snapshot) -> bool {
        let sampled = snapshot.register(FLAGS_REGISTER).filter(|_| self.flags_are_sampled);
        let sampled = sampled.map(Flags::from_rflags);
        let computed = self.comparison.and_then(|comparison| comparison.flags(snapshot));
        let contradicts = |flags: Flags| flags.pass(self.test) != self.passes;
        [sampled, computed].into_iter().flatten().any(contradicts)
            || sampled.zip(computed).is_some_and(|(sampled, computed)| sampled != computed)
    }
}
