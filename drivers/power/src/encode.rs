//! From placed events to the control registers.

use crate::CodeField::{
    Bhrb, CacheSel, Combine, Ifm, InvertBit, L2l3Sel, Mark, Pmcxsel, RadixScope, SampleMode,
    SdarMode, SrcMask, SrcMatch, SrcSel, ThreshCmp, ThreshSel, ThreshStart, ThreshStop, Unit,
};
use crate::Generation::{self, Power8, Power10};
use crate::claim::qualifies_reloads;
use crate::register::{mmcr0, mmcr1, mmcr2, mmcr3, mmcra};
use crate::{Code, CodeField, Core, Event, Placement, Pmc, Threshold};

/// The part of [`Event::threshold`] that reaches MMCRA.
const THRESHOLD_BITS: u64 = (1 << 18) - 1;
const SDAR_ON_TLB_MISS: u64 = 1;
const SDAR_ON_CACHE_MISS: u64 = 2;

/// Values for the Monitor Mode Control Registers. [`register`](crate::register) has their fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Controls {
    /// Freezing and alerts.
    pub mmcr0: u64,
    /// What PMC1 to PMC4 count.
    pub mmcr1: u64,
    /// The states in which each counter is frozen.
    pub mmcr2: u64,
    /// Reload sources. 0 before POWER10, which has no such register.
    pub mmcr3: u64,
    /// Sampling, thresholds and branch history.
    pub mmcra: u64,
}

impl Controls {
    pub(crate) fn encode(core: Core, events: &[Event], placements: &[Placement]) -> Self {
        let generation = core.generation;
        let mut controls = Self { mmcr0: mmcr0::FC56.mask(), ..Self::default() };
        if generation >= Power10 {
            controls.mmcr0 |= mmcr0::PMCCEXT.mask() | mmcr0::C56RUN.mask();
            controls.mmcra |= mmcra::BHRBRD.mask();
        }
        for (event, &Placement { code, counter }) in events.iter().zip(placements) {
            controls.select(generation, code, counter);
            controls.exclude(core, event, counter);
            controls.qualify(generation, code);
            controls.sample(generation, code);
            controls.threshold(generation, code, event.threshold);
            controls.branch_history(generation, code, event);
        }
        if generation > Power8 && mmcra::SE.is_set(controls.mmcra) {
            controls.mmcra &= !mmcra::SDAR_MODE.mask();
        }
        controls
    }

    fn select(&mut self, generation: Generation, code: Code, counter: Pmc) {
        self.mmcr0 |= if counter == Pmc::Pmc1 { mmcr0::PMC1CE } else { mmcr0::PMCJCE }.mask();
        if !counter.is_programmable() {
            self.mmcr0 &= !mmcr0::FC56.mask();
            return;
        }
        let k = counter.index();
        self.mmcr1 |= selector(generation, code, counter);
        self.mmcr3 |= mmcr3::SRC_SEL[k].place(code.value(generation, SrcSel))
            | mmcr3::INVERT[k].place(code.value(generation, InvertBit))
            | mmcr3::SRC_MASK[k].place(code.value(generation, SrcMask))
            | mmcr3::SRC_MATCH[k].place(code.value(generation, SrcMatch));
    }

    fn exclude(&mut self, core: Core, event: &Event, counter: Pmc) {
        let k = counter.index();
        let (privileged, hypervisor) = if core.hypervisor {
            (false, event.exclude_kernel)
        } else {
            (event.exclude_kernel, event.exclude_hv)
        };
        self.mmcr2 |= mmcr2::FCP[k].place(event.exclude_user.into())
            | mmcr2::FCS[k].place(privileged.into())
            | mmcr2::FCH[k].place(hypervisor.into())
            | mmcr2::FCWAIT[k].place(event.exclude_idle.into());
    }

    fn qualify(&mut self, generation: Generation, code: Code) {
        if qualifies_reloads(generation, code) {
            self.mmcr1 |= mmcr1::CACHE_SEL.place(code.value(generation, CacheSel));
        }
        self.mmcr1 |= mmcr1::RADIX_SCOPE.place(code.value(generation, RadixScope));
        if code.value(generation, Unit) == 6 {
            self.mmcr2 |= mmcr2::L2L3_SEL.place(code.value(generation, L2l3Sel));
        }
    }

    fn sample(&mut self, generation: Generation, code: Code) {
        if code.has(generation, Mark) {
            let mode = code.value(generation, SampleMode);
            self.mmcra |= mmcra::SE.mask() | mmcra::SM.place(mode) | mmcra::ES.place(mode >> 2);
        }
        self.mmcra |= mmcra::SDAR_MODE.place(match code.value(generation, SdarMode) {
            _ if generation == Power8 => SDAR_ON_TLB_MISS,
            0 => SDAR_ON_CACHE_MISS,
            mode => mode,
        });
    }

    fn threshold(&mut self, generation: Generation, code: Code, separate: u64) {
        let (start, stop) =
            (code.value(generation, ThreshStart), code.value(generation, ThreshStop));
        if code.is_fabric_match(generation) {
            self.mmcr1 |= mmcr1::FAB_MATCH.place(start << 4 | stop);
            return;
        }
        let compare = if generation >= Power10 {
            Threshold::at_most(generation, separate & THRESHOLD_BITS).bits()
        } else {
            code.value(generation, ThreshCmp)
        };
        self.mmcra |= mmcra::THRESH_SEL.place(code.value(generation, ThreshSel))
            | mmcra::THRESH_START.place(start)
            | mmcra::THRESH_STOP.place(stop)
            | mmcra::thresh_cmp(generation).place(compare);
    }

    fn branch_history(&mut self, generation: Generation, code: Code, event: &Event) {
        let for_user_space = code.has(generation, Bhrb);
        if for_user_space {
            self.mmcra |= mmcra::IFM.place(code.value(generation, Ifm));
        }
        if generation >= Power10 && (for_user_space || event.branches.is_some()) {
            self.mmcra &= !mmcra::BHRBRD.mask();
        }
    }
}

/// The bits of MMCR1 that make a programmable counter count `code`.
pub(crate) fn selector(generation: Generation, code: Code, counter: Pmc) -> u64 {
    let k = counter.index();
    mmcr1::UNIT[k].place(code.value(generation, Unit))
        | mmcr1::combine(generation)[k].place(code.value(generation, Combine))
        | mmcr1::SEL[k].place(code.value(generation, Pmcxsel))
}

impl Code {
    /// The event that `mmcr1` selects for a programmable counter, if it selects one. Qualifiers,
    /// which lie in shared fields and in other registers, are not included.
    pub fn selected_by(generation: Generation, mmcr1: u64, counter: Pmc) -> Option<Self> {
        let k = counter.index();
        let parts = [
            (Unit, mmcr1::UNIT.get(k)?),
            (Combine, mmcr1::combine(generation).get(k)?),
            (Pmcxsel, mmcr1::SEL.get(k)?),
        ];
        let mut code = Self(0);
        for (field, register_field) in parts {
            code = code.with(generation, field, register_field.get(mmcr1)).ok()?;
        }
        let on_counter = code.with(generation, CodeField::Pmc, counter.number().into()).ok();
        on_counter.filter(|_| code != Self(0))
    }
}
