//! AMD's Zen.

use std::ops::RangeInclusive;

use super::family::{
    CorePmu, Family, GenericCode, Model, Native, Placement, TopdownFormulas, codes_for, scaled,
};
use super::identity::{Core, Counters, CpuId, Design, Vendor};
use crate::pmu::{NamedEvent, Pmu};

pub(super) struct Zen;

struct Generation {
    name: &'static str,
    table: &'static str,
    number: u8,
    family: u32,
    models: &'static [RangeInclusive<u32>],
}

const fn zen(
    number: u8,
    [name, table]: [&'static str; 2],
    family: u32,
    models: &'static [RangeInclusive<u32>],
) -> Generation {
    Generation { name, table, number, family, models }
}

static GENERATIONS: [Generation; 6] = [
    zen(1, ["zen1", "amdzen1"], 0x17, &[0x01..=0x2f, 0x50..=0x5f]),
    zen(2, ["zen2", "amdzen2"], 0x17, &[0x31..=0x4f, 0x60..=0x7f, 0x90..=0xaf]),
    zen(3, ["zen3", "amdzen3"], 0x19, &[0x00..=0x0f, 0x20..=0x5f]),
    zen(4, ["zen4", "amdzen4"], 0x19, &[0x10..=0x1f, 0x60..=0xaf]),
    zen(5, ["zen5", "amdzen5"], 0x1a, &[0x00..=0x2f, 0x40..=0x4f, 0x60..=0x7f, 0xd0..=0xd7]),
    zen(6, ["zen6", "amdzen6"], 0x1a, &[0x50..=0x5f, 0x80..=0xaf, 0xc0..=0xcf, 0xd8..=0xef]),
];

/// The one event that can rise by more than 15 in a cycle: retired SSE and AVX FLOPs.
const LARGE_INCREMENT: u64 = 0x003;
const EVENT_BITS: u64 = 0xf_0000_00ff;
const EVEN_COUNTERS: u64 = 0x5555_5555_5555_5555;

const ZEN: &[GenericCode] = &[
    ("cycles", 0x76),
    ("instructions", 0xc0),
    ("cache-references", 0xff60),
    ("cache-misses", 0x964),
    ("branches", 0xc2),
    ("branch-misses", 0xc3),
    ("stalled-cycles-frontend", 0xa9),
    ("L1-dcache-loads", 0x40),
    ("L1-dcache-load-misses", 0xc860),
    ("L1-dcache-prefetches", 0xff5a),
    ("L1-icache-loads", 0x80),
    ("L1-icache-load-misses", 0x81),
    ("dTLB-loads", 0xff45),
    ("dTLB-load-misses", 0xf045),
    ("iTLB-loads", 0x84),
    ("iTLB-load-misses", 0xff85),
    ("branch-loads", 0xc2),
    ("branch-load-misses", 0xc3),
];

const ZEN1: &[GenericCode] =
    &[("stalled-cycles-frontend", 0x287), ("stalled-cycles-backend", 0x187)];

impl Generation {
    fn of(id: CpuId) -> Option<&'static Self> {
        let CpuId::X86 { vendor: Vendor::Amd, family, model, .. } = id else { return None };
        let has_model = |own: &&Self| own.models.iter().any(|range| range.contains(&model));
        GENERATIONS.iter().filter(|own| own.family == family).find(has_model)
    }

    fn model(&self) -> Model {
        let (family, model) = (self.family, *self.models[0].start());
        let id = CpuId::X86 { vendor: Vendor::Amd, family, model, stepping: 0 };
        Model { name: self.name, table: self.table, id }
    }
}

impl Family for Zen {
    fn has(&self, design: Design) -> bool {
        matches!(design, Design::Zen(_))
    }

    fn models(&self) -> Vec<Model> {
        GENERATIONS.iter().map(Generation::model).collect()
    }

    fn model_of(&self, id: CpuId) -> Option<Model> {
        Generation::of(id).map(Generation::model)
    }

    fn recognise(&self, id: CpuId, _: &Pmu) -> Option<Core> {
        let counters = Some(Counters { general: 6, fixed: 0 });
        Some(Core { id, design: Design::Zen(Generation::of(id)?.number), counters })
    }

    fn typical_pmus(&self, id: CpuId, _: u32) -> Vec<Pmu> {
        Generation::of(id).map_or_else(Vec::new, |own| vec![core_pmu(), ibs_op(own.number)])
    }

    fn native(&self, at: CorePmu, name: &str, _: bool) -> Native {
        let own: &[GenericCode] = match at.core.design {
            Design::Zen(1) => ZEN1,
            Design::Zen(2 | 3) => &[],
            _ => &[("ref-cycles", 0x1_0000_0120)],
        };
        codes_for(&[own, ZEN], name).next().map_or(Native::Absent, |code| Native::Code(code, 0))
    }

    fn constrain(&self, _: CorePmu, _: u8, placement: &mut Placement) {
        if placement.config & EVENT_BITS == LARGE_INCREMENT {
            placement.paired = true;
            placement.general &= EVEN_COUNTERS;
        }
    }

    fn topdown(&self, at: CorePmu) -> Option<TopdownFormulas> {
        let (width, restarts) = match at.core.design {
            Design::Zen(4) => (6, "resyncs_or_nc_redirects"),
            Design::Zen(5) => (8, "bp_redirects.resync"),
            Design::Zen(6) => (8, "bp_fe_redir.resync"),
            _ => return None,
        };
        let starved = "de_no_dispatch_per_slot.no_ops_from_frontend";
        let wasted = "de_src_op_disp.all - ex_ret_ops";
        let stalled = "de_no_dispatch_per_slot.backend_stalls";
        let slots = format!("{width} * cycles");
        let top = TopdownFormulas::of_slots([starved, wasted, stalled, "ex_ret_ops"], &slots);
        let flushes = format!("ex_ret_brn_misp + {restarts}");
        Some(TopdownFormulas {
            smt_contention: Some(format!("(de_no_dispatch_per_slot.smt_contention) / ({slots})")),
            // With this counter mask, the event counts the cycles in which every slot was empty.
            fetch_latency: Some(format!(r"cpu@{starved}\,cmask\={width}@ / cycles")),
            branch_mispredicts: scaled(&top.bad_speculation, "ex_ret_brn_misp", &flushes),
            memory_bound: scaled(
                &top.backend_bound,
                "ex_no_retire.load_not_complete",
                "ex_no_retire.not_complete",
            ),
            heavy_operations: Some(format!("ex_ret_ucode_ops / ({slots})")),
            ..top
        })
    }
}

fn ibs_op(generation: u8) -> Pmu {
    let formats = [("cnt_ctl", "config:19"), ("l3missonly", "config:16")];
    Pmu::new("ibs_op", 11).with_formats(&formats[..if generation < 4 { 1 } else { 2 }])
}

fn core_pmu() -> Pmu {
    let events = [
        ("cpu-cycles", "event=0x76"),
        ("instructions", "event=0xc0"),
        ("branch-instructions", "event=0xc2"),
        ("branch-misses", "event=0xc3"),
        ("cache-references", "event=0x60,umask=0xff"),
        ("cache-misses", "event=0x64,umask=0x09"),
    ];
    Pmu::new("cpu", 4)
        .with_events(events.map(|(name, terms)| NamedEvent::new(name, terms)).into())
        .with_formats(&[
            ("event", "config:0-7,32-35"),
            ("umask", "config:8-15"),
            ("edge", "config:18"),
            ("inv", "config:23"),
            ("cmask", "config:24-31"),
        ])
}
