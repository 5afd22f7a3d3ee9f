//! Cores with Arm's PMUv3, whoever makes them.

use super::family::{
    CorePmu, Family, GenericCode, Model, Native, Placement, TopdownFormulas, codes_for, scaled,
};
use super::identity::{Core, Counters, CpuId, Design};
use crate::names::number;
use crate::pmu::{NamedEvent, Pmu};
use crate::tables::{self, ARM_COMMON};

pub(super) struct Arm;

struct Part {
    name: &'static str,
    table: &'static str,
    /// MIDR_EL1's implementer and part number, as in 0x41d0c.
    number: u32,
    /// PMMIR_EL1.SLOTS; 0 if the core has none, or it is not on record.
    slots: u8,
    /// `None` if it is not on record, or each chip's maker chooses.
    counters: Option<u8>,
}

const fn part(
    name: &'static str,
    table: &'static str,
    number: u32,
    slots: u8,
    counters: Option<u8>,
) -> Part {
    Part { name, table, number, slots, counters }
}

static PARTS: &[Part] = &[
    part("cortex-a34", "cortex-a34", 0x41d02, 0, Some(6)),
    part("cortex-a35", "cortex-a35", 0x41d04, 0, Some(6)),
    part("cortex-a53", "cortex-a53", 0x41d03, 0, Some(6)),
    part("cortex-a55", "cortex-a55", 0x41d05, 0, Some(6)),
    part("cortex-a57", "cortex-a57-a72", 0x41d07, 0, Some(6)),
    part("cortex-a65", "cortex-a65-e1", 0x41d06, 0, Some(6)),
    part("cortex-a72", "cortex-a57-a72", 0x41d08, 0, Some(6)),
    part("cortex-a73", "cortex-a73", 0x41d09, 0, Some(6)),
    part("cortex-a75", "cortex-a75", 0x41d0a, 0, Some(6)),
    part("cortex-a76", "cortex-a76", 0x41d0b, 0, Some(6)),
    part("cortex-a77", "cortex-a77", 0x41d0d, 0, Some(6)),
    part("cortex-a78", "cortex-a78", 0x41d41, 0, Some(6)),
    part("cortex-a78c", "cortex-a78", 0x41d4b, 0, Some(6)),
    part("cortex-a510", "cortex-a510", 0x41d46, 3, Some(6)),
    part("cortex-a710", "cortex-a710", 0x41d47, 5, Some(6)),
    part("cortex-x1", "cortex-x1", 0x41d44, 0, Some(6)),
    part("cortex-x1c", "cortex-x1", 0x41d4c, 0, Some(6)),
    part("cortex-x2", "cortex-x2", 0x41d48, 8, Some(6)),
    part("neoverse-e1", "cortex-a65-e1", 0x41d4a, 0, Some(6)),
    part("neoverse-n1", "neoverse-n1", 0x41d0c, 0, Some(6)),
    part("neoverse-n2", "neoverse-n2-v2", 0x41d49, 5, Some(6)),
    part("neoverse-v1", "neoverse-v1", 0x41d40, 8, Some(6)),
    part("neoverse-v2", "neoverse-n2-v2", 0x41d4f, 8, Some(6)),
    part("cobalt-100", "neoverse-n2-v2", 0x6dd49, 5, Some(6)),
    part("brahma-b53", "cortex-a53", 0x42100, 0, Some(6)),
    part("neoverse-n3", "neoverse-n3", 0x41d8e, 5, None),
    part("neoverse-v3", "neoverse-v3", 0x41d84, 10, None),
    part("neoverse-v3ae", "neoverse-v3", 0x41d83, 10, None),
    part("a64fx", "a64fx", 0x46001, 0, None),
    part("monaka", "monaka", 0x46003, 0, None),
    part("ampereone", "ampereone", 0xc0ac3, 4, None),
    part("ampereonex", "ampereonex", 0xc0ac4, 4, None),
    part("emag", "emag", 0x50000, 0, None),
    part("kunpeng-920", "hip08", 0x48d01, 0, None),
    part("olympus", "t410", 0x4e010, 0, None),
    part("thunderx2", "thunderx2", 0x430af, 0, None),
    part("vulcan", "thunderx2", 0x42516, 0, None),
];

/// The parts whose built-in models have the Statistical Profiling Extension.
const WITH_SPE: [u32; 9] =
    [0x41d0c, 0x41d40, 0x41d49, 0x41d4f, 0x41d83, 0x41d84, 0x41d8e, 0x4e010, 0x6dd49];

/// The Cortex-A53's PMCEID0. Its table has only the core's own events, not the common ones.
const A53_COMMON_EVENTS: u32 = 0x67ff_bfff;

const CPU_CYCLES: u64 = 0x11;
/// Every core has these: L1D_CACHE_REFILL, L1D_CACHE, INST_RETIRED, BR_MIS_PRED and CPU_CYCLES.
const MANDATORY: [u64; 5] = [0x03, 0x04, 0x08, 0x10, CPU_CYCLES];
const CHAIN: u64 = 0x1e;
const STALL_FRONTEND: u64 = 0x23;
const OP_SPEC: u64 = 0x3b;
const STALL: u64 = 0x3c;
const STALL_SLOT_FRONTEND: u64 = 0x3e;
const STALL_SLOT_EVENTS: std::ops::RangeInclusive<u64> = 0x3d..=0x3f;

/// Where a name has two rows, the first that the core implements counts.
const GENERIC: &[GenericCode] = &[
    ("cycles", 0x11),
    ("instructions", 0x08),
    ("cache-references", 0x04),
    ("cache-misses", 0x03),
    ("branches", 0x21),
    ("branches", 0x0c),
    ("branch-misses", 0x10),
    ("bus-cycles", 0x1d),
    ("stalled-cycles-frontend", 0x23),
    ("stalled-cycles-backend", 0x24),
    ("L1-dcache-loads", 0x04),
    ("L1-dcache-load-misses", 0x03),
    ("L1-icache-loads", 0x14),
    ("L1-icache-load-misses", 0x01),
    ("LLC-loads", 0x36),
    ("LLC-load-misses", 0x37),
    ("dTLB-loads", 0x25),
    ("dTLB-load-misses", 0x05),
    ("iTLB-loads", 0x26),
    ("iTLB-load-misses", 0x02),
    ("branch-loads", 0x12),
    ("branch-load-misses", 0x10),
];

impl Part {
    fn of(id: CpuId) -> Option<&'static Self> {
        let CpuId::Arm { midr } = id else { return None };
        PARTS.iter().find(|part| part.number == (midr >> 24) << 12 | midr >> 4 & 0xfff)
    }

    fn model(&self) -> Model {
        let midr = (self.number >> 12) << 24 | 0xf << 16 | (self.number & 0xfff) << 4;
        Model { name: self.name, table: self.table, id: CpuId::Arm { midr } }
    }
}

/// Whether Linux lists the common event `code` in sysfs on every core that has it.
fn is_discoverable(code: u64) -> bool {
    matches!(code, 0x01..0x40 | 0x4000..=0x4006 | 0x4020..=0x4022) && code != CHAIN
}

fn is_listed(pmu: &Pmu, code: u64) -> bool {
    pmu.events().iter().any(|event| event.code() == Some(code))
}

fn reported_slots(pmu: &Pmu) -> Option<u64> {
    number(pmu.cap("slots")?)
}

/// KVM shows its guests a PMMIR_EL1 of 0, and for that reason leaves the STALL_SLOT events out of
/// their PMCEID. The events still count.
fn has_hidden_slots(at: CorePmu) -> bool {
    reported_slots(at.pmu) == Some(0)
        && Part::of(at.core.id).is_some_and(|part| part.slots > 0)
        && is_listed(at.pmu, OP_SPEC)
        && !is_listed(at.pmu, STALL_SLOT_FRONTEND)
}

/// Erratum AC03_CPU_29 makes the front-end stall events wrong.
fn is_ampereone(id: CpuId) -> bool {
    Part::of(id).is_some_and(|part| matches!(part.number, 0xc0ac3 | 0xc0ac4))
}

/// Neoverse N2 before r0p3 counts one front-end stall too many in each cycle. Cobalt 100 is r0p0.
fn overcounts_stalls(id: CpuId) -> bool {
    matches!(id, CpuId::Arm { midr: 0x410f_d490..=0x410f_d492 | 0x6d0f_d490 })
}

impl Family for Arm {
    fn has(&self, design: Design) -> bool {
        design == Design::Arm
    }

    fn models(&self) -> Vec<Model> {
        PARTS.iter().map(Part::model).collect()
    }

    fn model_of(&self, id: CpuId) -> Option<Model> {
        Part::of(id).map(Part::model)
    }

    fn recognise(&self, id: CpuId, pmu: &Pmu) -> Option<Core> {
        let is_pmuv3 =
            matches!(id, CpuId::Arm { .. } | CpuId::Unknown) && pmu.name.starts_with("armv");
        let counters = Part::of(id).and_then(|part| part.counters);
        let counters = counters.map(|general| Counters { general, fixed: 1 });
        is_pmuv3.then_some(Core { id, design: Design::Arm, counters })
    }

    fn typical_pmus(&self, id: CpuId, cpus: u32) -> Vec<Pmu> {
        let Some(part) = Part::of(id) else { return Vec::new() };
        let mut core = core_pmu(part.slots).with_cpus((0..cpus).collect());
        if part.table == "cortex-a53" {
            let is_there = |code: u64| code < 32 && A53_COMMON_EVENTS >> code & 1 == 1;
            let common = tables::arm_common().filter(|event| event.code().is_some_and(is_there));
            core = core.with_events(common.cloned().collect());
        }
        let spe = WITH_SPE.contains(&part.number).then(|| spe().with_cpumask((0..cpus).collect()));
        [core].into_iter().chain(spe).collect()
    }

    fn table(&self, core: Core) -> Option<&'static str> {
        Some(Part::of(core.id).map_or(ARM_COMMON, |part| part.table))
    }

    fn native(&self, at: CorePmu, name: &str, is_cache_event: bool) -> Native {
        let in_table = |code| at.table.any(at.pmu, &|event| event.code() == Some(code));
        let counts = |code: &u64| match at.pmu.events() {
            [] => MANDATORY.contains(code) || in_table(*code),
            _ => is_listed(at.pmu, *code),
        };
        match codes_for(&[GENERIC], name).find(counts) {
            Some(code) => Native::Code(code, 0),
            // Some makers' tables leave the common events to sysfs, which a model lacks.
            None if at.pmu.events().is_empty() && !in_table(CPU_CYCLES) => Native::Unknown,
            // The drivers for particular cores add cache events of their own.
            None if is_cache_event && !at.pmu.name.starts_with("armv8_pmuv3") => Native::Unknown,
            None => Native::Absent,
        }
    }

    /// A common event that the PMU leaves out of its list in sysfs would open, and count 0.
    fn implements(&self, at: CorePmu, event: &NamedEvent) -> bool {
        let Some(code) = event.code().filter(|code| is_discoverable(*code)) else { return true };
        at.pmu.events().is_empty()
            || is_listed(at.pmu, code)
            || (STALL_SLOT_EVENTS.contains(&code) && has_hidden_slots(at))
    }

    fn constrain(&self, at: CorePmu, _: u8, placement: &mut Placement) {
        let code = placement.config;
        placement.fixed = u64::from(code == CPU_CYCLES);
        if is_ampereone(at.core.id) && [STALL_FRONTEND, STALL, STALL_SLOT_FRONTEND].contains(&code)
        {
            placement.caveat =
                Some("miscounts on AmpereOne (erratum AC03_CPU_29); use -M TopdownL1");
        } else if Part::of(at.core.id).is_none()
            && code >= 0x40
            && !is_discoverable(code)
            && !is_listed(at.pmu, code)
            && tables::arm_common().any(|event| event.code() == Some(code))
        {
            placement.caveat = Some(
                "is optional, and this core is not on record: if it lacks the event, the count is 0",
            );
        }
    }

    fn slots(&self, at: CorePmu) -> Option<u64> {
        let on_record = Part::of(at.core.id).map(|part| part.slots.into());
        [reported_slots(at.pmu), on_record].into_iter().flatten().find(|slots| *slots > 0)
    }

    fn topdown(&self, at: CorePmu) -> Option<TopdownFormulas> {
        // If the host does filter hidden events they count 0, and the shares then have no value.
        let guard = if has_hidden_slots(at) { " * (stall_slot > 0)" } else { "" };
        let slots = &format!("#slots * cpu_cycles{guard}");
        if is_ampereone(at.core.id) {
            return Some(ampereone_topdown(slots));
        }
        let excess = if overcounts_stalls(at.core.id) { " - cpu_cycles" } else { "" };
        let issued = format!("(#slots * cpu_cycles - (stall_slot{excess}))");
        let starved = format!("stall_slot_frontend{excess}");
        let wasted = format!("{issued} * (1 - op_retired / op_spec)");
        let retired = format!("{issued} * op_retired / op_spec");
        let top =
            TopdownFormulas::of_slots([&starved, &wasted, "stall_slot_backend", &retired], slots);
        // Only a core's own table can vouch for this event: sysfs never lists it.
        let sees_all_memory =
            Part::of(at.core.id).is_some() && at.has_event("stall_backend_membound");
        let on_memory =
            if sees_all_memory { "stall_backend_membound" } else { "stall_backend_mem" };
        Some(TopdownFormulas {
            fetch_latency: Some("stall_frontend / cpu_cycles".to_owned()),
            memory_bound: scaled(&top.backend_bound, on_memory, "stall_backend"),
            sees_only_distant_memory: !sees_all_memory,
            ..top
        })
    }
}

/// The front end's share is whatever the other three leave.
fn ampereone_topdown(slots: &str) -> TopdownFormulas {
    let starved = "max(0, #slots * cpu_cycles - op_spec - stall_slot_backend)";
    let parts = [starved, "op_spec - op_retired", "stall_slot_backend", "op_retired"];
    let top = TopdownFormulas::of_slots(parts, slots);
    let on_memory = "stall_backend_cache + stall_backend_tlb";
    TopdownFormulas { memory_bound: scaled(&top.backend_bound, on_memory, "stall_backend"), ..top }
}

fn core_pmu(slots: u8) -> Pmu {
    Pmu::new("armv8_pmuv3_0", 10).with_caps(&[("slots", &format!("{slots:#010x}"))]).with_formats(
        &[
            ("event", "config:0-15"),
            ("long", "config1:0"),
            ("rdpmc", "config1:1"),
            ("threshold_count", "config1:2"),
            ("threshold_compare", "config1:3-4"),
            ("threshold", "config1:5-16"),
        ],
    )
}

fn spe() -> Pmu {
    Pmu::new("arm_spe_0", 12).with_formats(&[
        ("ts_enable", "config:0"),
        ("pa_enable", "config:1"),
        ("pct_enable", "config:2"),
        ("jitter", "config:16"),
        ("branch_filter", "config:32"),
        ("load_filter", "config:33"),
        ("store_filter", "config:34"),
        ("event_filter", "config1:0-63"),
        ("min_latency", "config2:0-11"),
    ])
}
