//! Codes that count the same thing on another counter.

use core::ops::Deref;

use crate::{Code, Core, Generation};

type Pairs = &'static [(u64, u64)];

const POWER9_PAIRS: Pairs = &[
    (0x20036, 0x40036),
    (0x200f2, 0x300f2),
    (0x200f4, 0x600f4),
    (0x3e054, 0x400f0),
    (0x400fa, 0x500fa),
];

/// POWER8 has these as well as POWER9's.
const POWER8_PAIRS: Pairs = &[
    (0x10134, 0x301e2),
    (0x10138, 0x40138),
    (0x18082, 0x3e05e),
    (0x1d14e, 0x401e8),
    (0x1e054, 0x4000a),
    (0x2013c, 0x3012e),
];

/// Equal while the run latch is set. From POWER10 on, MMCR0's C56RUN makes them always equal.
const RUN_LATCH_PAIRS: Pairs =
    &[(Code::CYCLES.0, Code::RUN_CYCLES.0), (Code::INSTRUCTIONS.0, Code::RUN_INSTRUCTIONS.0)];

/// The codes that may stand for an event, its own first. Dereferences to a slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Candidates {
    codes: [Code; 4],
    len: usize,
}

impl Candidates {
    fn offer(&mut self, code: Option<Code>) {
        if let Some(code) = code.filter(|code| !self.contains(code)) {
            self.codes[self.len] = code;
            self.len += 1;
        }
    }
}

impl Deref for Candidates {
    type Target = [Code];

    fn deref(&self) -> &[Code] {
        &self.codes[..self.len]
    }
}

impl Core {
    /// The codes that the solver may use for `code`, in the order in which it tries them.
    pub fn candidates(self, code: Code) -> Candidates {
        let partner = match self.generation {
            Generation::Power8 => partner_in(POWER9_PAIRS, code).or(partner_in(POWER8_PAIRS, code)),
            Generation::Power9 => partner_in(POWER9_PAIRS, code),
            _ => partner_in(RUN_LATCH_PAIRS, code),
        };
        let mut candidates = Candidates::default();
        candidates.offer(Some(code));
        candidates.offer(partner);
        if self.per_task {
            candidates.offer(partner_in(RUN_LATCH_PAIRS, code));
            candidates.offer(partner.and_then(|partner| partner_in(RUN_LATCH_PAIRS, partner)));
        }
        candidates
    }
}

fn partner_in(pairs: Pairs, Code(code): Code) -> Option<Code> {
    let &(left, right) = pairs.iter().find(|&&(left, right)| code == left || code == right)?;
    Some(Code(if code == left { right } else { left }))
}
