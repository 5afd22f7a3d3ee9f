//! The CPUs that we know by name, and how to recognise them.

use std::ops::RangeInclusive;

use super::IntelCore::{
    Crestmont, GoldenCove, Goldmont, Gracemont, LionCove, Skylake, Skymont, SunnyCove, Tremont,
};
use super::pmu::FIXED;
use super::{
    Core, Counters, CpuId, CpuPlace, Design, IntelCore, Machine, MachineError, Origin, Pmu, Vendor,
    model_pmus,
};
use crate::catalogue;
use crate::names::nearest;

/// The table for Arm cores that have none of their own.
pub(crate) const ARM_COMMON: &str = "arm-common";

const CORTEX_A53: u32 = 0x41d03;
const CORTEX_A53_PMCEID0: u32 = 0x67ff_bfff;

/// Neoverse N1, V1, N2 and V2, which have the Statistical Profiling Extension.
const WITH_SPE: [u32; 4] = [0x41d0c, 0x41d40, 0x41d49, 0x41d4f];

pub(crate) struct Model {
    pub(crate) name: &'static str,
    /// The folder of Linux's pmu-events that its events come from.
    pub(crate) table: &'static str,
    kind: Kind,
}

enum Kind {
    /// Family 6. A hybrid CPU has `small` cores as well.
    Intel {
        models: &'static [u32],
        first_stepping: u32,
        big: IntelCore,
        small: Option<IntelCore>,
    },
    Zen {
        generation: u8,
        family: u32,
        models: &'static [RangeInclusive<u32>],
    },
    /// `part` is MIDR_EL1's implementer and part number, as in 0x41d0c.
    Arm {
        part: u32,
        slots: u8,
    },
    /// `versions` are upper halves of the PVR; `revision` is the lower half of a common one.
    Power {
        generation: u8,
        versions: &'static [u32],
        revision: u32,
    },
}

const fn intel(name: &'static str, models: &'static [u32], big: IntelCore) -> Model {
    Model { name, table: name, kind: Kind::Intel { models, first_stepping: 0, big, small: None } }
}

const fn hybrid(name: &'static str, models: &'static [u32], cores: [IntelCore; 2]) -> Model {
    let kind = Kind::Intel { models, first_stepping: 0, big: cores[0], small: Some(cores[1]) };
    Model { name, table: name, kind }
}

const fn zen(
    [name, table]: [&'static str; 2],
    generation: u8,
    family: u32,
    models: &'static [RangeInclusive<u32>],
) -> Model {
    Model { name, table, kind: Kind::Zen { generation, family, models } }
}

const fn arm(name: &'static str, table: &'static str, part: u32, slots: u8) -> Model {
    Model { name, table, kind: Kind::Arm { part, slots } }
}

const fn power(
    [name, table]: [&'static str; 2],
    generation: u8,
    versions: &'static [u32],
    revision: u32,
) -> Model {
    Model { name, table, kind: Kind::Power { generation, versions, revision } }
}

/// The first that fits a CPU is its model.
pub(crate) static MODELS: &[Model] = &[
    power(["power8", "power8"], 8, &[0x4d, 0x4b, 0x4c, 0x66], 0x0200),
    power(["power9", "power9"], 9, &[0x4e], 0x1202),
    power(["power10", "power10"], 10, &[0x80], 0x0200),
    power(["power11", "power10"], 11, &[0x82], 0x0200),
    arm("cortex-a34", "cortex-a34", 0x41d02, 0),
    arm("cortex-a35", "cortex-a35", 0x41d04, 0),
    arm("cortex-a53", "cortex-a53", CORTEX_A53, 0),
    arm("cortex-a55", "cortex-a55", 0x41d05, 0),
    arm("cortex-a57", "cortex-a57-a72", 0x41d07, 0),
    arm("cortex-a65", "cortex-a65-e1", 0x41d06, 0),
    arm("cortex-a72", "cortex-a57-a72", 0x41d08, 0),
    arm("cortex-a73", "cortex-a73", 0x41d09, 0),
    arm("cortex-a75", "cortex-a75", 0x41d0a, 0),
    arm("cortex-a76", "cortex-a76", 0x41d0b, 0),
    arm("cortex-a77", "cortex-a77", 0x41d0d, 0),
    arm("cortex-a78", "cortex-a78", 0x41d41, 0),
    arm("cortex-a78c", "cortex-a78", 0x41d4b, 0),
    arm("cortex-a510", "cortex-a510", 0x41d46, 3),
    arm("cortex-a710", "cortex-a710", 0x41d47, 5),
    arm("cortex-x1", "cortex-x1", 0x41d44, 0),
    arm("cortex-x1c", "cortex-x1", 0x41d4c, 0),
    arm("cortex-x2", "cortex-x2", 0x41d48, 8),
    arm("neoverse-e1", "cortex-a65-e1", 0x41d4a, 0),
    arm("neoverse-n1", "neoverse-n1", 0x41d0c, 0),
    arm("neoverse-n2", "neoverse-n2-v2", 0x41d49, 5),
    arm("neoverse-v1", "neoverse-v1", 0x41d40, 8),
    arm("neoverse-v2", "neoverse-n2-v2", 0x41d4f, 8),
    intel("skylake", &[0x5e, 0x4e, 0x8e, 0x9e, 0xa5, 0xa6], Skylake),
    Model {
        name: "cascadelakex",
        table: "cascadelakex",
        kind: Kind::Intel { models: &[0x55], first_stepping: 5, big: Skylake, small: None },
    },
    intel("skylakex", &[0x55], Skylake),
    intel("icelake", &[0x7e, 0x7d], SunnyCove),
    intel("icelakex", &[0x6a, 0x6c], SunnyCove),
    intel("tigerlake", &[0x8c, 0x8d], SunnyCove),
    intel("rocketlake", &[0xa7], SunnyCove),
    intel("sapphirerapids", &[0x8f], GoldenCove),
    intel("emeraldrapids", &[0xcf], GoldenCove),
    intel("graniterapids", &[0xad, 0xae], GoldenCove),
    hybrid("alderlake", &[0x97, 0x9a], [GoldenCove, Gracemont]),
    Model {
        table: "alderlake",
        ..hybrid("raptorlake", &[0xb7, 0xba, 0xbf], [GoldenCove, Gracemont])
    },
    hybrid("meteorlake", &[0xaa, 0xac], [GoldenCove, Crestmont]),
    hybrid("lunarlake", &[0xbd], [LionCove, Skymont]),
    intel("goldmont", &[0x5c, 0x5f], Goldmont),
    intel("goldmontplus", &[0x7a], Goldmont),
    intel("elkhartlake", &[0x96, 0x9c], Tremont),
    intel("snowridgex", &[0x86], Tremont),
    intel("alderlaken", &[0xbe], Gracemont),
    intel("sierraforest", &[0xaf], Crestmont),
    intel("grandridge", &[0xb6], Crestmont),
    zen(["zen1", "amdzen1"], 1, 0x17, &[0x01..=0x2f]),
    zen(["zen2", "amdzen2"], 2, 0x17, &[0x31..=0xff]),
    zen(["zen3", "amdzen3"], 3, 0x19, &[0x00..=0x0f, 0x20..=0x5f]),
    zen(["zen4", "amdzen4"], 4, 0x19, &[0x10..=0x1f, 0x60..=0xff]),
    zen(["zen5", "amdzen5"], 5, 0x1a, &[0x00..=0x4f, 0x60..=0x7f]),
];

/// Systems on a chip: their names, and how many Cortex-A55 cores they have.
const BOARDS: [(&str, u32); 4] = [("imx91", 1), ("imx93", 2), ("imx94", 4), ("imx95", 6)];

impl Model {
    fn fits(&self, id: CpuId) -> bool {
        match (&self.kind, id) {
            (
                Kind::Intel { models, first_stepping, .. },
                CpuId::X86 { vendor: Vendor::Intel, family: 6, model, stepping },
            ) => models.contains(&model) && stepping >= *first_stepping,
            (
                Kind::Zen { family: own, models, .. },
                CpuId::X86 { vendor: Vendor::Amd, family, model, .. },
            ) => family == *own && models.iter().any(|range| range.contains(&model)),
            (Kind::Arm { .. }, CpuId::Arm { midr }) => {
                self.id() == CpuId::Arm { midr: midr & !CpuId::MIDR_RELEASE }
            }
            (Kind::Power { versions, .. }, CpuId::Power { pvr }) => versions.contains(&(pvr >> 16)),
            _ => false,
        }
    }

    /// A typical CPU of this model.
    pub(crate) fn id(&self) -> CpuId {
        match self.kind {
            Kind::Intel { models, first_stepping: stepping, .. } => {
                CpuId::X86 { vendor: Vendor::Intel, family: 6, model: models[0], stepping }
            }
            Kind::Zen { family, models, .. } => {
                CpuId::X86 { vendor: Vendor::Amd, family, model: *models[0].start(), stepping: 0 }
            }
            Kind::Arm { part, .. } => {
                CpuId::Arm { midr: (part >> 12) << 24 | 0xf << 16 | (part & 0xfff) << 4 }
            }
            Kind::Power { versions, revision, .. } => {
                CpuId::Power { pvr: versions[0] << 16 | revision }
            }
        }
    }

    /// A machine with `cpus` CPUs of this model.
    fn machine(&self, name: &'static str, cpus: u32) -> Machine {
        let all = || (0..cpus).collect();
        let mut pmus = match self.kind {
            Kind::Intel { big, small: None, .. } => vec![model_pmus::intel("cpu", 4, big)],
            Kind::Intel { big, small: Some(small), .. } => vec![
                model_pmus::intel("cpu_atom", 10, small).with_cpus((cpus / 2..cpus).collect()),
                model_pmus::intel("cpu_core", 4, big).with_cpus((0..cpus / 2).collect()),
            ],
            Kind::Zen { .. } => vec![model_pmus::zen()],
            // Its table has only the core's own events, and leaves the common ones to sysfs.
            Kind::Arm { part: CORTEX_A53, slots, .. } => {
                let common = catalogue::arm_common_events(CORTEX_A53_PMCEID0);
                vec![model_pmus::arm(slots).with_cpus(all()).with_events(common)]
            }
            Kind::Arm { slots, .. } => vec![model_pmus::arm(slots).with_cpus(all())],
            Kind::Power { generation, .. } => vec![model_pmus::power(generation)],
        };
        for pmu in &mut pmus {
            pmu.core = Some(core_of(self.id(), pmu));
        }
        match self.kind {
            Kind::Zen { generation, .. } => pmus.push(model_pmus::ibs_op(generation)),
            Kind::Arm { part, .. } if WITH_SPE.contains(&part) => {
                pmus.push(model_pmus::spe().with_cpumask(all()))
            }
            _ => {}
        }
        pmus.extend(FIXED.map(|(name, kind)| Pmu::new(name, kind)));
        let mut machine = Machine::new(Origin::Model(name), self.id(), name.to_owned(), pmus);
        let place = |cpu| CpuPlace { cpu, package: 0, die: 0, core: cpu };
        machine.set_topology((0..cpus).map(place).collect());
        machine
    }
}

pub(crate) fn find(id: CpuId) -> Option<&'static Model> {
    MODELS.iter().find(|model| model.fits(id))
}

/// What we know of the core PMU `pmu` on CPUs that identify as `id`.
pub(super) fn core_of(id: CpuId, pmu: &Pmu) -> Core {
    let kind = find(id).map(|model| &model.kind);
    let design = match (kind, id) {
        // A partition in a compatibility mode has the PMU of another generation than its PVR.
        (_, CpuId::Power { .. } | CpuId::Unknown) if pmu.cap("pmu_name").is_some() => {
            let name = pmu.cap("pmu_name").unwrap_or_default().to_ascii_lowercase();
            let generation = name.strip_prefix("power").and_then(|digits| digits.parse().ok());
            generation.filter(|n| (8..=11).contains(n)).map_or(Design::Unknown, Design::Power)
        }
        (Some(Kind::Power { generation, .. }), _) => Design::Power(*generation),
        (Some(Kind::Intel { small: Some(small), .. }), _) if pmu.name == "cpu_atom" => {
            Design::Intel(*small)
        }
        (Some(Kind::Intel { big, .. }), _) => Design::Intel(*big),
        (Some(Kind::Zen { generation, .. }), _) => Design::Zen(*generation),
        (_, CpuId::X86 { vendor: Vendor::Intel, .. }) => Design::Intel(IntelCore::Other),
        (_, CpuId::Arm { .. } | CpuId::Unknown) if pmu.name.starts_with("armv") => Design::Arm,
        _ => Design::Unknown,
    };
    let counters = match (design, kind) {
        (Design::Intel(Skylake | Goldmont | Tremont), _) => Some((4, 3)),
        (Design::Intel(SunnyCove | GoldenCove), _) => Some((8, 4)),
        (Design::Intel(LionCove), _) => Some((10, 4)),
        (Design::Intel(Gracemont), _) => Some((6, 3)),
        (Design::Intel(Crestmont | Skymont), _) => Some((8, 3)),
        (Design::Zen(_), _) => Some((6, 0)),
        (Design::Power(_), _) => Some((4, 2)),
        (Design::Arm, Some(_)) => Some((6, 1)),
        _ => None,
    };
    Core { id, design, counters: counters.map(|(general, fixed)| Counters { general, fixed }) }
}

impl Machine {
    /// The names that [`Self::from_model`] takes.
    pub fn model_names() -> impl Iterator<Item = &'static str> {
        MODELS.iter().map(|model| model.name).chain(BOARDS.map(|(name, _)| name))
    }

    /// A typical machine with this CPU. Letter case and punctuation in the name do not matter.
    pub fn from_model(name: &str) -> Result<Self, MachineError> {
        let plain = |name: &str| name.replace(['-', '_', '.', ' '], "").to_ascii_lowercase();
        let wanted = plain(name);
        let wanted = wanted.strip_prefix("amd").unwrap_or(&wanted);
        if let Some(model) = MODELS.iter().find(|model| plain(model.name) == wanted) {
            return Ok(model.machine(model.name, 4));
        }
        let board = BOARDS.into_iter().find(|(board, _)| *board == wanted);
        let core = MODELS.iter().find(|model| model.name == "cortex-a55");
        let Some(((board, cpus), core)) = board.zip(core) else {
            let suggestion = nearest(name, Self::model_names());
            return Err(MachineError::UnknownModel { name: name.to_owned(), suggestion });
        };
        let mut machine = core.machine(board, cpus);
        machine.pmus.insert(1, model_pmus::imx9_ddr(board));
        Ok(machine)
    }
}
