//! Codes that count the same thing on another counter.

use core::ops::Deref;

use crate::{Code, Core, Generation};

/// The other code of the pair that holds `code`.
macro_rules! partner {
    ($code:expr, $($left:literal = $right:literal),*) => {
        match $code.0 {
            $($left => Some(Code($right)), $right => Some(Code($left)),)*
            _ => None,
        }
    };
}

fn power9_partner(code: Code) -> Option<Code> {
    partner!(
        code,
        0x20036 = 0x40036,
        0x200f2 = 0x300f2,
        0x200f4 = 0x600f4,
        0x3e054 = 0x400f0,
        0x400fa = 0x500fa
    )
}

/// POWER8 has these as well as POWER9's.
fn power8_partner(code: Code) -> Option<Code> {
    partner!(
        code,
        0x10134 = 0x301e2,
        0x10138 = 0x40138,
        0x18082 = 0x3e05e,
        0x1d14e = 0x401e8,
        0x1e054 = 0x4000a,
        0x2013c = 0x3012e
    )
}

/// Cycles and instructions, and their forms on PMC6 and PMC5. They are equal while the run latch is
/// set, and from POWER10 on MMCR0's C56RUN makes them always equal.
fn run_latch_partner(code: Code) -> Option<Code> {
    partner!(code, 0x1e = 0x600f4, 0x2 = 0x500fa)
}

/// The codes that may stand for an event, its own first. Dereferences to a slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Candidates {
    codes: [Code; Self::MOST],
    len: usize,
}

impl Candidates {
    pub(crate) const MOST: usize = 4;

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
    #[inline]
    pub fn candidates(self, code: Code) -> Candidates {
        let partner = match self.generation {
            Generation::Power8 => power9_partner(code).or_else(|| power8_partner(code)),
            Generation::Power9 => power9_partner(code),
            _ => run_latch_partner(code),
        };
        let mut candidates = Candidates { codes: [code; Candidates::MOST], len: 1 };
        candidates.offer(partner);
        if self.per_task {
            candidates.offer(run_latch_partner(code));
            candidates.offer(partner.and_then(run_latch_partner));
        }
        candidates
    }
}
