//! Intel's CPUs by name, and the PMUs that Linux shows for them.

use crate::cpu::family::Model;
use crate::cpu::identity::IntelCore::{self, *};
use crate::cpu::identity::{Counters, CpuId, Vendor};
use crate::pmu::{NamedEvent, Pmu};

/// The PMUs of a hybrid CPU with their usual types, in the order of [`Chip::cores`].
const HYBRID_PMUS: [(&str, u32); 3] = [("cpu_core", 4), ("cpu_atom", 10), ("cpu_lowpower", 11)];

pub(super) struct Chip {
    name: &'static str,
    table: &'static str,
    family: u32,
    models: &'static [u32],
    first_stepping: u32,
    /// Its core types, the largest first.
    cores: &'static [IntelCore],
}

const fn chip(name: &'static str, models: &'static [u32], cores: &'static [IntelCore]) -> Chip {
    Chip { name, table: name, family: 6, models, first_stepping: 0, cores }
}

/// The first that fits a CPU is its model.
pub(super) static CHIPS: &[Chip] = &[
    chip("haswell", &[0x3c, 0x45, 0x46], &[Haswell]),
    chip("haswellx", &[0x3f], &[Haswell]),
    chip("broadwell", &[0x3d, 0x47], &[Haswell]),
    chip("broadwellde", &[0x56], &[Haswell]),
    chip("broadwellx", &[0x4f], &[Haswell]),
    chip("skylake", &[0x5e, 0x4e, 0x8e, 0x9e, 0xa5, 0xa6], &[Skylake]),
    Chip { first_stepping: 5, ..chip("cascadelakex", &[0x55], &[Skylake]) },
    chip("skylakex", &[0x55], &[Skylake]),
    chip("icelake", &[0x7e, 0x7d], &[SunnyCove]),
    chip("icelakex", &[0x6a, 0x6c], &[SunnyCove]),
    chip("tigerlake", &[0x8c, 0x8d], &[SunnyCove]),
    chip("rocketlake", &[0xa7], &[SunnyCove]),
    chip("sapphirerapids", &[0x8f], &[GoldenCove]),
    chip("emeraldrapids", &[0xcf], &[GoldenCove]),
    chip("graniterapids", &[0xad, 0xae], &[GoldenCove]),
    chip("alderlake", &[0x97, 0x9a], &[GoldenCove, Gracemont]),
    Chip {
        table: "alderlake",
        ..chip("raptorlake", &[0xb7, 0xba, 0xbf], &[GoldenCove, Gracemont])
    },
    chip("meteorlake", &[0xaa, 0xac, 0xb5], &[GoldenCove, Crestmont]),
    chip("lunarlake", &[0xbd], &[LionCove, Skymont]),
    chip("arrowlake", &[0xc6], &[LionCove, Skymont]),
    Chip { table: "arrowlake", ..chip("arrowlake-h", &[0xc5], &[LionCove, Skymont, Crestmont]) },
    chip("pantherlake", &[0xcc, 0xd5, 0xe5], &[LionCove, Skymont]),
    Chip { family: 18, ..chip("novalake", &[0x01, 0x03], &[PantherCove, ArcticWolf]) },
    chip("silvermont", &[0x37, 0x4a, 0x4c, 0x4d, 0x5a], &[Silvermont]),
    chip("knightslanding", &[0x57, 0x85], &[Silvermont]),
    chip("goldmont", &[0x5c, 0x5f], &[Goldmont]),
    chip("goldmontplus", &[0x7a], &[GoldmontPlus]),
    chip("elkhartlake", &[0x96, 0x9c], &[Tremont]),
    chip("snowridgex", &[0x86], &[Tremont]),
    chip("alderlaken", &[0xbe], &[Gracemont]),
    chip("sierraforest", &[0xaf], &[Crestmont]),
    chip("grandridge", &[0xb6], &[Crestmont]),
    chip("clearwaterforest", &[0xdd], &[Skymont]),
];

impl Chip {
    pub(super) fn of(id: CpuId) -> Option<&'static Self> {
        let CpuId::X86 { vendor: Vendor::Intel, family, model, stepping } = id else { return None };
        CHIPS.iter().find(|chip| {
            chip.family == family && chip.models.contains(&model) && stepping >= chip.first_stepping
        })
    }

    pub(super) fn model(&self) -> Model {
        let (family, model, stepping) = (self.family, self.models[0], self.first_stepping);
        let id = CpuId::X86 { vendor: Vendor::Intel, family, model, stepping };
        Model { name: self.name, table: self.table, id }
    }

    /// The core type that the PMU called `name` serves.
    pub(super) fn core(&self, name: &str) -> Option<IntelCore> {
        let index = HYBRID_PMUS.iter().position(|(own, _)| *own == name);
        self.cores.get(index.or((name == "cpu").then_some(0))?).copied()
    }

    /// The CPUs are divided evenly among the core types.
    pub(super) fn pmus(&self, cpus: u32) -> Vec<Pmu> {
        let types = self.cores.len() as u32;
        let pmu = |(index, (core, (name, kind))): (u32, (&IntelCore, (&str, u32)))| match types {
            1 => core_pmu("cpu", kind, *core),
            _ => core_pmu(name, kind, *core)
                .with_cpus((cpus * index / types..cpus * (index + 1) / types).collect()),
        };
        let mut pmus: Vec<_> = (0..).zip(self.cores.iter().zip(HYBRID_PMUS)).map(pmu).collect();
        pmus.sort_by(|a, b| a.name.cmp(&b.name));
        pmus
    }
}

impl IntelCore {
    /// Whether the core has the slots counter and the top-down metrics register.
    pub(super) fn has_slots(self) -> bool {
        matches!(self, SunnyCove | GoldenCove | LionCove | PantherCove)
    }

    /// Whether it is an Atom from Gracemont on.
    pub(super) fn is_e_core(self) -> bool {
        matches!(self, Gracemont | Crestmont | Skymont | ArcticWolf)
    }

    pub(super) fn counters(self) -> Option<Counters> {
        let (general, fixed) = match self {
            Silvermont => (2, 3),
            Haswell | Skylake | Goldmont | GoldmontPlus | Tremont => (4, 3),
            SunnyCove | GoldenCove | PantherCove => (8, 4),
            LionCove => (10, 4),
            Gracemont => (6, 3),
            Crestmont | Skymont | ArcticWolf => (8, 3),
            Other => return None,
        };
        Some(Counters { general, fixed })
    }
}

fn core_pmu(name: &str, kind: u32, core: IntelCore) -> Pmu {
    let extended = matches!(core, LionCove | PantherCove | Skymont | ArcticWolf);
    let mut formats = vec![
        ("event", "config:0-7"),
        ("umask", if extended { "config:8-15,40-47" } else { "config:8-15" }),
        ("edge", "config:18"),
        ("pc", "config:19"),
        ("inv", "config:23"),
        ("cmask", "config:24-31"),
        ("offcore_rsp", "config1:0-63"),
    ];
    let big = matches!(core, Haswell | Skylake) || core.has_slots();
    formats.extend((big || core.is_e_core()).then_some(("ldlat", "config1:0-15")));
    formats.extend((big && core != Haswell).then_some(("frontend", "config1:0-23")));
    formats.extend(matches!(core, Silvermont | Haswell | Skylake).then_some(("any", "config:21")));
    formats.extend(extended.then_some(("eq", "config:36")));
    if big && name == "cpu" {
        formats.extend([("in_tx", "config:32"), ("in_tx_cp", "config:33")]);
    }
    let events = sysfs_events(core).into_iter().map(|(name, terms)| NamedEvent::new(name, terms));
    Pmu::new(name, kind)
        .with_formats(&formats)
        .with_events(events.collect())
        .with_caps(&[("max_precise", "3")])
}

fn sysfs_events(core: IntelCore) -> Vec<(&'static str, &'static str)> {
    let mut events = vec![
        ("cpu-cycles", "event=0x3c"),
        ("instructions", "event=0xc0"),
        ("branch-instructions", "event=0xc4"),
        ("branch-misses", "event=0xc5"),
        ("cache-references", "event=0x2e,umask=0x4f"),
        ("cache-misses", "event=0x2e,umask=0x41"),
    ];
    events.extend::<&[_]>(match core {
        Haswell | Skylake | SunnyCove => &[
            ("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("mem-stores", "event=0xd0,umask=0x82"),
        ],
        GoldenCove | LionCove | PantherCove => &[
            ("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("mem-stores", "event=0xcd,umask=0x2"),
            ("topdown-heavy-ops", "event=0x00,umask=0x84"),
            ("topdown-br-mispredict", "event=0x00,umask=0x85"),
            ("topdown-fetch-lat", "event=0x00,umask=0x86"),
            ("topdown-mem-bound", "event=0x00,umask=0x87"),
        ],
        _ if core.is_e_core() => {
            &[("mem-loads", "event=0xd0,umask=0x5,ldlat=3"), ("mem-stores", "event=0xd0,umask=0x6")]
        }
        _ => &[],
    });
    events.extend((core == GoldenCove).then_some(("mem-loads-aux", "event=0x03,umask=0x82")));
    if core.has_slots() {
        events.extend([
            ("slots", "event=0x00,umask=0x4"),
            ("topdown-retiring", "event=0x00,umask=0x80"),
            ("topdown-bad-spec", "event=0x00,umask=0x81"),
            ("topdown-fe-bound", "event=0x00,umask=0x82"),
            ("topdown-be-bound", "event=0x00,umask=0x83"),
        ]);
    }
    events
}
