//! IBM's POWER8 to Power11. Their constraints are those of `hwtally-power`.

use super::family::{CorePmu, Family, Model, Native};
use super::identity::{Core, Counters, CpuId, Design};
use crate::pmu::{NamedEvent, Pmu};

pub(super) struct Power;

struct Generation {
    name: &'static str,
    table: &'static str,
    number: u8,
    /// Upper halves of the PVR.
    versions: &'static [u32],
    /// The lower half of a common PVR.
    revision: u32,
}

const fn power(
    number: u8,
    [name, table]: [&'static str; 2],
    versions: &'static [u32],
    revision: u32,
) -> Generation {
    Generation { name, table, number, versions, revision }
}

const GENERATIONS: [Generation; 4] = [
    power(8, ["power8", "power8"], &[0x4d, 0x4b, 0x4c, 0x66], 0x0200),
    power(9, ["power9", "power9"], &[0x4e], 0x1202),
    power(10, ["power10", "power10"], &[0x80], 0x0200),
    power(11, ["power11", "power10"], &[0x82], 0x0200),
];

impl Generation {
    fn of(id: CpuId) -> Option<&'static Self> {
        let CpuId::Power { pvr } = id else { return None };
        GENERATIONS.iter().find(|generation| generation.versions.contains(&(pvr >> 16)))
    }

    fn model(&self) -> Model {
        let id = CpuId::Power { pvr: self.versions[0] << 16 | self.revision };
        Model { name: self.name, table: self.table, id }
    }
}

impl Family for Power {
    fn has(&self, design: Design) -> bool {
        matches!(design, Design::Power(_))
    }

    fn models(&self) -> Vec<Model> {
        GENERATIONS.iter().map(Generation::model).collect()
    }

    fn model_of(&self, id: CpuId) -> Option<Model> {
        Generation::of(id).map(Generation::model)
    }

    fn recognise(&self, id: CpuId, pmu: &Pmu) -> Option<Core> {
        // A partition in a compatibility mode has the PMU of another generation than its PVR.
        let may_be_power = matches!(id, CpuId::Power { .. } | CpuId::Unknown);
        let generation = match may_be_power.then(|| pmu.cap("pmu_name"))? {
            Some(name) => GENERATIONS.iter().find(|own| own.name.eq_ignore_ascii_case(name)),
            None => Generation::of(id),
        };
        let counters = Some(Counters { general: 4, fixed: 2 });
        Some(Core { id, design: Design::Power(generation?.number), counters })
    }

    fn typical_pmus(&self, id: CpuId, _: u32) -> Vec<Pmu> {
        Generation::of(id).map(|generation| core_pmu(generation.number)).into_iter().collect()
    }

    fn table(&self, core: Core) -> Option<&'static str> {
        let own = GENERATIONS.iter().find(|own| Design::Power(own.number) == core.design);
        own.map(|generation| generation.table)
    }

    /// sysfs lists every generic event that the driver has.
    fn native(&self, _: CorePmu, _: &str, _: bool) -> Native {
        Native::Absent
    }
}

/// POWER's events, with their codes on POWER8, POWER9 and POWER10. 0 stands for none.
const POWER_EVENTS: &[(&str, [u64; 3])] = &[
    ("branch-instructions", [0x10068, 0x4d05e, 0x2f04a]),
    ("branch-load-misses", [0x400f6, 0x400f6, 0x400f6]),
    ("branch-loads", [0x10068, 0x4d05e, 0x4d05e]),
    ("branch-misses", [0x400f6, 0x400f6, 0x3e098]),
    ("cache-misses", [0x3e054, 0x2c04e, 0x400f0]),
    ("cache-references", [0x100ee, 0x100fc, 0x100fc]),
    ("cpu-cycles", [0x1e, 0x1e, 0x600f4]),
    ("dTLB-load-misses", [0x300fc, 0x300fc, 0x300fc]),
    ("instructions", [0x02, 0x02, 0x500fa]),
    ("iTLB-load-misses", [0x400fc, 0x400fc, 0x400fc]),
    ("L1-dcache-load-misses", [0x3e054, 0x2c04e, 0x3e054]),
    ("L1-dcache-loads", [0x100ee, 0x100fc, 0x100fc]),
    ("L1-dcache-prefetches", [0xd8b8, 0x20054, 0x1002c]),
    ("L1-dcache-store-misses", [0x300f0, 0x300f0, 0x300f0]),
    ("L1-icache-load-misses", [0x200fd, 0x200fd, 0x200fc]),
    ("L1-icache-loads", [0x4080, 0x4080, 0x4080]),
    ("L1-icache-prefetches", [0x408e, 0x488c, 0x40a0]),
    ("LLC-load-misses", [0x300fe, 0x300fe, 0x300fe]),
    ("LLC-loads", [0x4c042, 0x4c042, 0x1340000001c040]),
    ("LLC-prefetches", [0x4e052, 0x4e052, 0x100000016080]),
    ("LLC-store-misses", [0x17082, 0, 0x26880]),
    ("LLC-stores", [0x17080, 0, 0x10000046080]),
    ("mem-loads", [0, 0x34340401e0, 0x35340401e0]),
    ("mem-stores", [0, 0x343c0401e0, 0x353c0401e0]),
    ("mem_access", [0x10401e0, 0, 0]),
    ("stalled-cycles-backend", [0x4000a, 0x1e054, 0]),
    ("stalled-cycles-frontend", [0x100f8, 0x100f8, 0]),
];

fn core_pmu(generation: u8) -> Pmu {
    let mut formats = vec![
        ("pmcxsel", "config:0-7"),
        ("mark", "config:8"),
        ("unit", "config:12-15"),
        ("pmc", "config:16-19"),
        ("sample_mode", "config:24-28"),
        ("thresh_sel", "config:29-31"),
        ("thresh_stop", "config:32-35"),
        ("thresh_start", "config:36-39"),
    ];
    formats.extend::<&[_]>(match generation {
        8 => &[
            ("event", "config:0-49"),
            ("combine", "config:11"),
            ("cache_sel", "config:20-23"),
            ("thresh_cmp", "config:40-49"),
        ],
        9 => &[
            ("event", "config:0-51"),
            ("combine", "config:10-11"),
            ("cache_sel", "config:20-23"),
            ("thresh_cmp", "config:40-49"),
            ("sdar_mode", "config:50-51"),
        ],
        _ => &[
            ("event", "config:0-59"),
            ("radix_scope", "config:9"),
            ("combine", "config:10-11"),
            ("cache_sel", "config:20-21"),
            ("sdar_mode", "config:22-23"),
            ("l2l3_sel", "config:40-44"),
            ("src_sel", "config:45-46"),
            ("invert_bit", "config:47"),
            ("src_mask", "config:48-53"),
            ("src_match", "config:54-59"),
            ("thresh_cmp", "config1:0-17"),
        ],
    });
    let column = usize::from(generation.clamp(8, 10) - 8);
    let codes = POWER_EVENTS.iter().map(|(name, codes)| (*name, codes[column]));
    let events =
        codes.filter(|(_, code)| *code != 0).map(|(name, code)| NamedEvent::with_code(name, code));
    Pmu::new("cpu", 4).with_formats(&formats).with_events(events.collect())
}
