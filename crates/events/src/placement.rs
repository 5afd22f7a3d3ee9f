//! What the planner needs to know of a core event.

use hwtally_format::attr::kind;

use crate::cpu::{self, CorePmu, EventTable, Family, Native, Placement};
use crate::event::generic;
use crate::pmu::Limits;
use crate::{Encoding, Machine, Missing, NamedEvent, Pmu};

/// No core has more general counters.
const MOST_COUNTERS: u8 = 32;

impl Machine {
    /// `None` if `encoding` is not for a core PMU, or is a generic event whose code we do not
    /// know. [`Self::obstacle`] says whether the CPU is known to lack it.
    pub fn placement(&self, encoding: &Encoding) -> Option<Placement> {
        self.precise_placement(encoding, 0)
    }

    /// [`Self::placement`] of an event that is opened with this `precise_ip`.
    pub fn precise_placement(&self, encoding: &Encoding, precise: u8) -> Option<Placement> {
        let pmu = self.pmu(encoding.pmu.as_ref()?)?;
        let counters = pmu.core?.counters;
        let Native::Code(config, config1) = self.native(pmu, encoding) else { return None };
        let general = first(counters.map_or(MOST_COUNTERS, |counters| counters.general));
        let mut placement = Placement { config, config1, general, ..Placement::default() };
        if let Some((family, at)) = self.family_of(pmu) {
            placement.counters_known = counters.is_some();
            family.constrain(at, precise, &mut placement);
        }
        placement.fixed &= counters.map_or(u64::MAX, |counters| first(counters.fixed));
        Some(placement)
    }

    /// The names that the core PMU `pmu` has for exactly this code.
    pub fn names_of_code<'m>(&'m self, pmu: &'m Pmu, config: u64, config1: u64) -> Vec<&'m str> {
        let events = self.named_events(pmu).into_iter().filter(|event| {
            self.encode_named(pmu, event)
                .is_ok_and(|own| (own.config, own.config1) == (config, config1))
        });
        events.map(|event| event.name.as_str()).collect()
    }

    /// Why the generic event `encoding` cannot count, if we know that its PMU lacks it.
    pub(crate) fn lacks_generic(&self, encoding: &Encoding) -> Option<Missing> {
        let pmu = self.pmu(encoding.pmu.as_ref()?)?;
        let is_absent = self.native(pmu, encoding) == Native::Absent;
        is_absent.then(|| Missing::NotImplemented(pmu.name.clone()))
    }

    /// The family of a core PMU whose design is known, and the PMU as that family takes it.
    pub(crate) fn family_of<'m>(
        &'m self,
        pmu: &'m Pmu,
    ) -> Option<(&'static dyn Family, CorePmu<'m>)> {
        let core = pmu.core?;
        Some((cpu::family_of(core.design)?, CorePmu { pmu, core, table: self }))
    }

    /// What `encoding` is on its core PMU `pmu`. One that is not generic is itself.
    fn native(&self, pmu: &Pmu, encoding: &Encoding) -> Native {
        if !matches!(encoding.kind, kind::HARDWARE | kind::HW_CACHE) {
            return Native::Code(encoding.config, encoding.config1);
        }
        let names = generic::names_of(encoding.kind, encoding.config & u64::from(u32::MAX));
        // sysfs has the running kernel's own mapping, except on Arm, where the names differ.
        let listed = names.iter().find_map(|name| self.encode_named(pmu, pmu.event(name)?).ok());
        match (listed, self.family_of(pmu)) {
            (Some(listed), _) => Native::Code(listed.config, listed.config1),
            (None, Some((family, at))) => {
                let name = names.first().map_or("", |name| name.as_ref());
                family.native(at, name, encoding.kind == kind::HW_CACHE)
            }
            (None, None) => Native::Unknown,
        }
    }
}

impl EventTable for Machine {
    fn any(&self, pmu: &Pmu, wanted: &dyn Fn(&NamedEvent) -> bool) -> bool {
        self.candidates(pmu).any(wanted)
    }

    fn limits(&self, pmu: &Pmu, select: u64) -> Vec<(u64, Limits)> {
        let select = format!("event={select:#x}");
        let related = self.candidates(pmu).filter(|event| {
            event.limits.general.is_some() && event.terms.split(',').next() == Some(&select)
        });
        related
            .filter_map(|event| Some((self.encode_named(pmu, event).ok()?.config, event.limits)))
            .collect()
    }
}

/// A mask of the first `count` counters.
fn first(count: u8) -> u64 {
    1u64.checked_shl(count.into()).map_or(u64::MAX, |bit| bit - 1)
}
