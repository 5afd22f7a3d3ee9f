//! What an event takes from the PMU, and whether two events can both have it.

use crate::CodeField::{
    Bhrb, CacheSel, Ebb, Ifm, L2l3Sel, Mark, Pmcxsel, RadixScope, SampleMode, ThreshCmp, ThreshSel,
    ThreshStart, ThreshStop, Unit,
};
use crate::Generation::{self, Power8, Power9};
use crate::{Code, CodeField, Pmc, Threshold};

/// The two bits of `cache_sel` that reach MMCR1.
pub(crate) const RELOAD_QUALIFIER: u64 = 0b11 << 20;

/// A counter, and the settings that all counters share and this event depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Claim {
    pub(crate) code: Code,
    pub(crate) counter: Option<Pmc>,
    /// The bits of `code` that every other event with a stake in them must match.
    shared: u64,
    /// POWER8's match value, kept in the threshold's bits but bound for another register.
    fabric_match: Option<u64>,
    /// POWER10's threshold, which travels outside the code.
    threshold: Option<u64>,
}

impl Claim {
    pub(crate) fn new(generation: Generation, code: Code, threshold: u64) -> Self {
        let mut claim = Self { code, counter: code.counter(), ..Self::default() };
        claim.shared = Ebb.mask(generation);
        if code.has(generation, Bhrb) {
            claim.shared |= Ifm.mask(generation);
        }
        if claim.is_programmable() {
            if code.has(generation, Mark) {
                claim.shared |= SampleMode.mask(generation);
            }
            claim.shared |= cache_bits(generation, code) | RadixScope.mask(generation);
            claim.add_threshold(generation, threshold);
        }
        claim
    }

    fn add_threshold(&mut self, generation: Generation, threshold: u64) {
        let control = ThreshStart.mask(generation) | ThreshStop.mask(generation);
        if self.code.is_fabric_match(generation) {
            self.fabric_match = Some(self.code.0 & control);
        } else if generation == Power8 || self.code.has(generation, ThreshSel) {
            self.shared |= ThreshSel.mask(generation) | control | ThreshCmp.mask(generation);
            if generation > Power9 {
                self.threshold = Some(Threshold::at_most(generation, threshold).bits());
            }
        }
    }

    pub(crate) fn is_programmable(&self) -> bool {
        self.counter.is_none_or(Pmc::is_programmable)
    }

    /// A shared setting of which the two want different values.
    pub(crate) fn disagreement(&self, other: &Self, generation: Generation) -> Option<CodeField> {
        let mut differing = (self.code.0 ^ other.code.0) & self.shared & other.shared;
        if let (Some(ours), Some(theirs)) = (self.fabric_match, other.fabric_match) {
            differing |= ours ^ theirs;
        }
        if differing != 0 {
            let mut fields = CodeField::ALL.iter().copied();
            return fields.find(|field| field.mask(generation) & differing != 0);
        }
        let (ours, theirs) = self.threshold.zip(other.threshold)?;
        (ours != theirs).then_some(ThreshCmp)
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
