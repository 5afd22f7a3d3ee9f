//! What an event takes from the PMU, and whether two events can both have it.

use crate::CodeField::{
    Bhrb, CacheSel, Ebb, Ifm, L2l3Sel, Mark, Pmcxsel, RadixScope, SampleMode, ThreshCmp, ThreshSel,
    ThreshStart, ThreshStop, Unit,
};
use crate::Generation::{self, Power8, Power9};
use crate::{Code, CodeField, Pmc, Threshold};

/// The two bits of `cache_sel` that reach MMCR1.
const RELOAD_QUALIFIER: u64 = 0b11 << 20;

/// Above the code's own bits, a claim keeps POWER10's threshold, which travels outside the code,
/// or POWER8's match value, which has the threshold's bits but goes to another register.
const UPPER_HALF: u32 = 64;
pub(crate) const PROGRAMMABLE: u8 = 4;

/// What one event, or several that agree, take: counters, and settings that all counters share.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Claim {
    /// The settings that it depends on. The lower half is laid out like a code.
    stake: u128,
    /// Their values, and zero elsewhere.
    values: u128,
    /// The counters that it names, by index.
    counters: u8,
    /// How many of PMC1 to PMC4 it needs, named or not.
    programmable: u8,
}

impl Claim {
    #[inline]
    pub(crate) fn new(generation: Generation, code: Code, threshold: u64) -> Self {
        let counter = code.counter();
        let is_programmable = counter.is_none_or(Pmc::is_programmable);
        let mut claim = Self {
            counters: counter.map_or(0, |counter| 1 << counter.index()),
            programmable: is_programmable.into(),
            ..Self::default()
        };
        claim.share(code.0, Ebb.mask(generation), 0);
        if code.has(generation, Bhrb) {
            claim.share(code.0, Ifm.mask(generation), 0);
        }
        if is_programmable {
            if code.has(generation, Mark) {
                claim.share(code.0, SampleMode.mask(generation), 0);
            }
            claim.share(code.0, cache_bits(generation, code) | RadixScope.mask(generation), 0);
            claim.share_threshold(generation, code, threshold);
        }
        claim
    }

    #[inline]
    fn share(&mut self, word: u64, mask: u64, shift: u32) {
        self.stake |= u128::from(mask) << shift;
        self.values |= u128::from(word & mask) << shift;
    }

    #[inline]
    fn share_threshold(&mut self, generation: Generation, code: Code, threshold: u64) {
        let control = ThreshStart.mask(generation) | ThreshStop.mask(generation);
        if code.is_fabric_match(generation) {
            self.share(code.0, control, UPPER_HALF);
        } else if generation == Power8 || code.has(generation, ThreshSel) {
            self.share(
                code.0,
                ThreshSel.mask(generation) | control | ThreshCmp.mask(generation),
                0,
            );
            if generation > Power9 {
                self.share(Threshold::at_most(generation, threshold).bits(), u64::MAX, UPPER_HALF);
            }
        }
    }

    /// Both claims as one, if both can be met.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Option<Self> {
        let both = Self {
            stake: self.stake | other.stake,
            values: self.values | other.values,
            counters: self.counters | other.counters,
            programmable: self.programmable + other.programmable,
        };
        let agree = self.counters & other.counters == 0 && self.differences(other) == 0;
        (agree && both.programmable <= PROGRAMMABLE).then_some(both)
    }

    #[inline]
    fn differences(self, other: Self) -> u128 {
        (self.values ^ other.values) & self.stake & other.stake
    }

    /// A shared setting of which the two want different values.
    pub(crate) fn disagreement(self, other: Self, generation: Generation) -> Option<CodeField> {
        let differences = self.differences(other);
        let in_code = match (differences as u64, (differences >> UPPER_HALF) as u64) {
            (0, 0) => return None,
            (0, _) if generation > Power9 => return Some(ThreshCmp),
            (in_code, match_value) => in_code | if generation == Power8 { match_value } else { 0 },
        };
        CodeField::ALL.iter().copied().find(|field| field.mask(generation) & in_code != 0)
    }
}

/// Whether the reload qualifier of `code` reaches MMCR1. POWER8 has a bit that says so.
pub(crate) fn qualifies_reloads(generation: Generation, code: Code) -> bool {
    generation != Power8 || code.value(Power8, CacheSel) & 0b100 != 0
}

fn cache_bits(generation: Generation, code: Code) -> u64 {
    if !code.is_l2_l3() {
        if qualifies_reloads(generation, code) { RELOAD_QUALIFIER } else { 0 }
    } else if generation == Power9 {
        Pmcxsel.mask(generation)
    } else if code.value(generation, Unit) == 6 {
        L2l3Sel.mask(generation)
    } else {
        0
    }
}
