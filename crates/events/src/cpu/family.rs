//! The interface to one family of CPUs.

use super::identity::{Core, CpuId, Design};
use crate::pmu::{Limits, NamedEvent, Pmu};

/// A CPU that is known by name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Model {
    pub(crate) name: &'static str,
    /// The folder of Linux's pmu-events that its events come from.
    pub(crate) table: &'static str,
    /// The id of a typical CPU of this model.
    pub(crate) id: CpuId,
}

/// A core PMU of one machine.
#[derive(Clone, Copy)]
pub(crate) struct CorePmu<'a> {
    pub(crate) pmu: &'a Pmu,
    pub(crate) core: Core,
    pub(crate) table: &'a dyn EventTable,
}

/// The named events of a machine's PMUs: from sysfs, a vendor's files and the built-in tables.
pub(crate) trait EventTable {
    /// Whether any of `pmu`'s events is `wanted`.
    fn any(&self, pmu: &Pmu, wanted: &dyn Fn(&NamedEvent) -> bool) -> bool;

    /// The `config` and the limits of each event with limits whose `event` term is `select`.
    fn limits(&self, pmu: &Pmu, select: u64) -> Vec<(u64, Limits)>;
}

impl CorePmu<'_> {
    pub(crate) fn has_event(self, name: &str) -> bool {
        self.table.any(self.pmu, &|event| event.name == name)
    }
}

/// What a generic event is on one PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Native {
    /// `config` and `config1`.
    Code(u64, u64),
    Absent,
    /// We do not know this PMU well enough to say.
    Unknown,
}

/// A generic event's usual name, and the code that Linux counts for it.
pub(super) type GenericCode = (&'static str, u64);

/// The codes for `name`, in the order of `lists`.
pub(super) fn codes_for(lists: &[&[GenericCode]], name: &str) -> impl Iterator<Item = u64> {
    lists.iter().copied().flatten().filter(move |row| row.0 == name).map(|row| row.1)
}

/// An event as the hardware sees it, and the counters that can take it.
///
/// On POWER the masks allow every counter, because the code itself holds the constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The code in the PMU's own format, also for a generic event.
    pub config: u64,
    /// Its extension, such as the value of an extra register.
    pub config1: u64,
    /// The general counters that can take it: bit n for counter n.
    pub general: u64,
    /// The fixed counters that can take it. On Arm, bit 0 is the cycle counter.
    pub fixed: u64,
    /// Intel says that no other event may use a general counter meanwhile. Linux does not check.
    pub taken_alone: bool,
    /// Intel: it needs one of these MSRs to hold `config1`. Events with equal values can share.
    pub extra_registers: Vec<u32>,
    /// AMD: it takes an even counter and the one after it.
    pub paired: bool,
    /// Intel: a top-down metric, which takes no counter but needs `slots` to lead its group.
    pub needs_slots: bool,
    /// The CPU's counters and their constraints are on record. If not, the masks allow any counter.
    pub counters_known: bool,
    /// Why its count may mislead, as the rest of a sentence that starts with its name.
    pub caveat: Option<&'static str>,
}

/// Formulas for fractions of all issue slots.
#[derive(Default)]
pub(crate) struct TopdownFormulas {
    pub(crate) frontend_bound: String,
    pub(crate) bad_speculation: String,
    pub(crate) backend_bound: String,
    pub(crate) retiring: String,
    pub(crate) smt_contention: Option<String>,
    /// The first child of each of the four, where the CPU can measure it. The second is the rest.
    pub(crate) fetch_latency: Option<String>,
    pub(crate) branch_mispredicts: Option<String>,
    pub(crate) memory_bound: Option<String>,
    pub(crate) heavy_operations: Option<String>,
    /// `memory_bound` sees only the loads that missed the core's last cache.
    pub(crate) sees_only_distant_memory: bool,
}

impl TopdownFormulas {
    /// From the slots of each level 1 category, in the order of the fields, and all slots.
    pub(super) fn of_slots(parts: [&str; 4], slots: &str) -> Self {
        let [frontend_bound, bad_speculation, backend_bound, retiring] =
            parts.map(|part| format!("({part}) / ({slots})"));
        Self { frontend_bound, bad_speculation, backend_bound, retiring, ..Self::default() }
    }
}

/// `share`, scaled by `part` over `whole`.
pub(super) fn scaled(share: &str, part: &str, whole: &str) -> Option<String> {
    Some(format!("{share} * d_ratio({part}, {whole})"))
}

pub(crate) trait Family: Sync {
    fn has(&self, design: Design) -> bool;

    fn models(&self) -> Vec<Model>;

    fn model_of(&self, id: CpuId) -> Option<Model>;

    /// The design of `pmu`, if it is of this family. The model need not be known.
    fn recognise(&self, id: CpuId, pmu: &Pmu) -> Option<Core>;

    /// The PMUs that Linux shows in sysfs for the model `id`.
    fn typical_pmus(&self, id: CpuId, cpus: u32) -> Vec<Pmu>;

    /// The name of the built-in table of `core`'s events.
    fn table(&self, core: Core) -> Option<&'static str> {
        self.model_of(core.id).map(|model| model.table)
    }

    /// The CPU's own event for the generic one `name`, which sysfs does not list.
    fn native(&self, at: CorePmu, name: &str, is_cache_event: bool) -> Native;

    /// False if the PMU is known not to count `event`, which one of its tables names.
    fn implements(&self, _at: CorePmu, _event: &NamedEvent) -> bool {
        true
    }

    /// Narrows the counters of an event that is opened with this `precise_ip`.
    fn constrain(&self, _at: CorePmu, _precise: u8, _placement: &mut Placement) {}

    /// The value of `#slots`: how many operations the core can issue in a cycle.
    fn slots(&self, _at: CorePmu) -> Option<u64> {
        None
    }

    fn topdown(&self, _at: CorePmu) -> Option<TopdownFormulas> {
        None
    }
}
