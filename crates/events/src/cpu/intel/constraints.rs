//! The counters and extra registers that an event can use.

use crate::cpu::family::{CorePmu, Placement};
use crate::cpu::identity::IntelCore::{self, *};
use crate::pmu::Limits;

/// The event select and the unit mask, with its extension.
const CODE_BITS: u64 = 0xff00_0000_ffff;
const ANY_THREAD: u64 = 1 << 21;
const INSTRUCTIONS: u64 = 0xc0;
const CYCLES: u64 = 0x3c;

const OFFCORE_RSP: [u32; 2] = [0x1a6, 0x1a7];
const OFF_MODULE_RSP: [u32; 4] = [0x3e0, 0x3e1, 0x3e2, 0x3e3];
const PEBS_LD_LAT: u32 = 0x3f6;
const PEBS_FRONTEND: u32 = 0x3f7;

pub(super) fn constrain(at: CorePmu, core: IntelCore, precise: u8, placement: &mut Placement) {
    let config = placement.config;
    let has_slots = || core.has_slots() || at.pmu.event("slots").is_some();
    placement.counters_known &= core != Other;
    placement.fixed = match config & !ANY_THREAD {
        // A fixed counter has no edge, invert or counter mask, so the whole config must match.
        INSTRUCTIONS | 0x100 => 0b1,
        CYCLES => 0b10,
        0x300 => 0b100,
        0x13c if core.is_e_core() || (core.has_slots() && core != SunnyCove) => 0b100,
        0x400 if has_slots() => 0b1000,
        _ => 0,
    };
    // Event 0 stands for what only a fixed counter or the metrics register can count.
    if config & 0xff == 0 {
        placement.general = 0;
        placement.needs_slots = (0x8000..=0x8700).contains(&config) && has_slots();
        return;
    }
    // The architectural events go anywhere. Saying so spares unpacking the table.
    if !matches!(config, CYCLES | INSTRUCTIONS | 0xc4 | 0xc5 | 0x4f2e | 0x412e) {
        apply_table(at, core, placement);
    }
    if precise > 0 {
        limit_to_pebs(core, precise, placement);
    }
}

fn apply_table(at: CorePmu, core: IntelCore, placement: &mut Placement) {
    let config = placement.config;
    let limits = limits_of(at, config);
    // These tables are written for SMT. Without it there are eight counters, not four.
    let unlimited = |mask: &u64| {
        matches!(core, Haswell | Skylake)
            && *mask == 0xf
            && !matches!(config & 0xff, 0xc6 | 0xcd | 0xd0..=0xd3)
    };
    placement.general &= limits.general.filter(|mask| !unlimited(mask)).unwrap_or(u64::MAX);
    // Without a value, these codes are ordinary events.
    if placement.config1 != 0 {
        placement.extra_registers = extra_registers(core, config & CODE_BITS).to_vec();
    }
    // From Golden Cove on, load latency is meant to be grouped with `mem-loads-aux`.
    let is_older = matches!(core, Haswell | Skylake | SunnyCove);
    placement.taken_alone = limits.taken_alone
        || (config & 0xff == 0xc6 && placement.extra_registers == [PEBS_FRONTEND])
        || (is_older && placement.extra_registers == [PEBS_LD_LAT]);
}

/// The limits of the table's event with this code. For a code that it lacks, we take the counters
/// that every event with the same event select can use.
fn limits_of(at: CorePmu, config: u64) -> Limits {
    let related = at.table.limits(at.pmu, config & 0xff);
    let own = related.iter().find(|(own, _)| (own ^ config) & CODE_BITS == 0);
    own.map(|(_, limits)| *limits).unwrap_or_else(|| {
        let common = related.iter().filter_map(|(_, limits)| limits.general).reduce(|a, b| a & b);
        Limits { general: common.filter(|mask| *mask != 0), taken_alone: false }
    })
}

/// PEBS works on some counters only, and its least skid, level 3, on fewer still.
fn limit_to_pebs(core: IntelCore, precise: u8, placement: &mut Placement) {
    let config = placement.config;
    let (general, fixed) = match (core, precise) {
        // Linux counts these with `inst_retired.prec_dist`.
        (Haswell | Skylake, 3) if config == CYCLES => (0b10, 0),
        (Haswell | Skylake, _) => (0xf, 0),
        (Silvermont | Goldmont, _) | (GoldmontPlus, 3) => (0b1, 0),
        (_, ..3) | (Other, _) => return,
        (SunnyCove | GoldenCove | LionCove | PantherCove, _) if config == INSTRUCTIONS => (0, 0b1),
        (SunnyCove, _) => return,
        (GoldenCove | LionCove | PantherCove | Tremont | Gracemont, _) => (0b1, 0b1),
        _ => (0b11, 0b1),
    };
    placement.general &= general;
    placement.fixed &= fixed;
}

fn extra_registers(core: IntelCore, code: u64) -> &'static [u32] {
    match (core, code) {
        (Haswell | Skylake | SunnyCove, 0x1b7 | 0x1bb) | (GoldenCove | LionCove, 0x12a | 0x12b) => {
            &OFFCORE_RSP
        }
        (PantherCove, _) if matches!(code & 0xff, 0x2a | 0x4f | 0xd6) => &OFF_MODULE_RSP,
        (Haswell | Skylake | SunnyCove | GoldenCove | LionCove | PantherCove, 0x1cd) => {
            &[PEBS_LD_LAT]
        }
        (Skylake | SunnyCove | GoldenCove | LionCove, 0x1c6)
        | (GoldenCove | LionCove | PantherCove, 0x2c6 | 0x3c6 | 0x40ad | 0x4c2) => &[PEBS_FRONTEND],
        (Haswell | Skylake | SunnyCove | GoldenCove | LionCove | PantherCove | Other, _) => &[],
        (ArcticWolf, _) if code & 0xff == 0xb7 => &OFF_MODULE_RSP,
        (_, 0x1b7 | 0x2b7) => &OFFCORE_RSP,
        (_, 0x5d0) => &[PEBS_LD_LAT],
        _ => &[],
    }
}
