//! What the planner needs to know of a core event.

use crate::catalogue::Limits;
use crate::native::Native;
use crate::{Counters, Design, Encoding, IntelCore, Machine, Pmu};

/// What is assumed of a core whose counters are not on record.
const FEWEST_COUNTERS: Counters = Counters { general: 4, fixed: 3 };

const ARM_CPU_CYCLES: u64 = 0x11;

/// The one event of Zen's that can rise by more than 15 in a cycle: retired SSE and AVX FLOPs.
const ZEN_LARGE_INCREMENT: u64 = 0x003;
const ZEN_EVENT_BITS: u64 = 0xf_0000_00ff;
const EVEN_COUNTERS: u64 = 0x5555_5555_5555_5555;

/// Intel's event select and unit mask, with its extension.
const INTEL_CODE_BITS: u64 = 0xff00_0000_ffff;
const INTEL_ANY_THREAD: u64 = 1 << 21;
const OFFCORE_RSP: [u32; 2] = [0x1a6, 0x1a7];
const PEBS_LD_LAT: u32 = 0x3f6;
const PEBS_FRONTEND: u32 = 0x3f7;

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
    /// The same, when it is sampled precisely.
    pub precise_general: u64,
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
}

impl Machine {
    /// `None` if `encoding` is not for a core PMU, or is a generic event whose code we do not
    /// know. [`Self::obstacle`] says whether the CPU is known to lack it.
    pub fn placement(&self, encoding: &Encoding) -> Option<Placement> {
        let pmu = self.pmu(encoding.pmu.as_ref()?)?;
        let core = pmu.core?;
        let Native::Code(config, config1) = self.native(pmu, core.design, encoding) else {
            return None;
        };
        let counters = core.counters.unwrap_or(FEWEST_COUNTERS);
        let mut placement =
            Placement { config, config1, general: first(counters.general), ..Placement::default() };
        match core.design {
            Design::Arm => placement.fixed = u64::from(config == ARM_CPU_CYCLES),
            Design::Zen(_) if config & ZEN_EVENT_BITS == ZEN_LARGE_INCREMENT => {
                placement.paired = true;
                placement.general &= EVEN_COUNTERS;
            }
            Design::Intel(intel) => self.constrain_intel(pmu, intel, &mut placement),
            _ => {}
        }
        placement.fixed &= first(counters.fixed);
        let pebs = if core.design == Design::Intel(IntelCore::Skylake) { 0xf } else { u64::MAX };
        Some(Placement { precise_general: placement.general & pebs, ..placement })
    }

    /// The names that the core PMU `pmu` has for exactly this code.
    pub fn names_of_code<'m>(&'m self, pmu: &'m Pmu, config: u64, config1: u64) -> Vec<&'m str> {
        let events = self.named_events(pmu).into_iter().filter(|event| {
            self.encode_named(pmu, event)
                .is_ok_and(|own| (own.config, own.config1) == (config, config1))
        });
        events.map(|event| event.name.as_str()).collect()
    }

    fn constrain_intel(&self, pmu: &Pmu, core: IntelCore, placement: &mut Placement) {
        let config = placement.config;
        placement.fixed = fixed_counter(core, config).map_or(0, |counter| 1 << counter);
        // Event 0 stands for what only a fixed counter or the metrics register can count.
        if config & 0xff == 0 {
            placement.general = 0;
            placement.needs_slots = core.has_slots() && (0x8000..=0x8700).contains(&config);
            return;
        }
        // The architectural events go anywhere. Saying so spares unpacking the table.
        if matches!(config, 0x3c | 0xc0 | 0xc4 | 0xc5 | 0x4f2e | 0x412e) {
            return;
        }
        let limits = self.limits_of(pmu, config);
        // Skylake's table is written for SMT. Without it there are eight counters, not four.
        let unlimited = |mask: &u64| {
            core == IntelCore::Skylake
                && *mask == 0xf
                && !matches!(config & 0xff, 0xc6 | 0xcd | 0xd0..=0xd2)
        };
        placement.general &= limits.general.filter(|mask| !unlimited(mask)).unwrap_or(u64::MAX);
        // Without a value, these codes are ordinary events.
        if placement.config1 != 0 {
            placement.extra_registers = extra_registers(core, config & INTEL_CODE_BITS).to_vec();
        }
        // From Golden Cove on, load latency is meant to be grouped with `mem-loads-aux`.
        let older = matches!(core, IntelCore::Skylake | IntelCore::SunnyCove);
        placement.taken_alone = limits.taken_alone
            || (config & 0xff == 0xc6 && placement.extra_registers == [PEBS_FRONTEND])
            || (older && placement.extra_registers == [PEBS_LD_LAT]);
    }

    /// The limits of the table's event with this code. For a code that it lacks, we take the
    /// counters that every event with the same event select can use.
    fn limits_of(&self, pmu: &Pmu, config: u64) -> Limits {
        let select = format!("event={:#x}", config & 0xff);
        let related = self.candidates(pmu).filter(|event| {
            event.limits.general.is_some() && event.terms.split(',').next() == Some(&select)
        });
        let mut common = Limits::default();
        for event in related {
            let own = self.encode_named(pmu, event);
            if own.is_ok_and(|own| (own.config ^ config) & INTEL_CODE_BITS == 0) {
                return event.limits;
            }
            let shared =
                common.general.unwrap_or(u64::MAX) & event.limits.general.unwrap_or(u64::MAX);
            common.general = Some(shared);
        }
        Limits { general: common.general.filter(|mask| *mask != 0), ..common }
    }
}

/// A mask of the first `count` counters.
fn first(count: u8) -> u64 {
    1u64.checked_shl(count.into()).map_or(u64::MAX, |bit| bit - 1)
}

/// A fixed counter has no edge, invert or counter mask, so the whole config must match.
fn fixed_counter(core: IntelCore, config: u64) -> Option<u32> {
    use IntelCore::{Crestmont, GoldenCove, Gracemont, LionCove, Skymont};
    match config & !INTEL_ANY_THREAD {
        0xc0 | 0x100 => Some(0),
        0x3c => Some(1),
        0x300 => Some(2),
        0x13c if matches!(core, GoldenCove | LionCove | Gracemont | Crestmont | Skymont) => Some(2),
        0x400 if core.has_slots() => Some(3),
        _ => None,
    }
}

fn extra_registers(core: IntelCore, code: u64) -> &'static [u32] {
    use IntelCore::{GoldenCove, LionCove, Other, Skylake, SunnyCove};
    match (core, code) {
        (Skylake | SunnyCove | Other, 0x1b7 | 0x1bb) | (GoldenCove | LionCove, 0x12a | 0x12b) => {
            &OFFCORE_RSP
        }
        (Skylake | SunnyCove | GoldenCove | LionCove, 0x1cd) => &[PEBS_LD_LAT],
        (Skylake | SunnyCove | GoldenCove | LionCove, 0x1c6)
        | (GoldenCove | LionCove, 0x2c6 | 0x3c6 | 0x40ad | 0x4c2) => &[PEBS_FRONTEND],
        (Skylake | SunnyCove | GoldenCove | LionCove | Other, _) => &[],
        (_, 0x1b7 | 0x2b7) => &OFFCORE_RSP,
        (_, 0x5d0) => &[PEBS_LD_LAT],
        _ => &[],
    }
}
