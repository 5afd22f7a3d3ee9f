//! The CPU's own event that Linux 6.12 counts for each generic one.

use crate::event::generic::{self, kind};
use crate::{Design, Encoding, IntelCore, Machine, Missing, Pmu};

/// What a generic event is on one PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Native {
    /// `config` and `config1`.
    Code(u64, u64),
    Absent,
    /// We do not know this PMU well enough to say.
    Unknown,
}

/// A generic event's usual name, its code, and the value of its extra register.
type Row = (&'static str, u64, u64);

const INTEL: &[Row] = &[
    ("cycles", 0x3c, 0),
    ("instructions", 0xc0, 0),
    ("cache-references", 0x4f2e, 0),
    ("cache-misses", 0x412e, 0),
    ("branches", 0xc4, 0),
    ("branch-misses", 0xc5, 0),
    ("bus-cycles", 0x13c, 0),
    ("ref-cycles", 0x300, 0),
];

/// What Intel's cores since Skylake and Goldmont agree on, unless their own rows say otherwise.
const INTEL_CACHES: &[Row] = &[
    ("L1-dcache-loads", 0x81d0, 0),
    ("L1-dcache-stores", 0x82d0, 0),
    ("dTLB-loads", 0x81d0, 0),
    ("dTLB-load-misses", 0xe08, 0),
    ("dTLB-stores", 0x82d0, 0),
    ("dTLB-store-misses", 0xe49, 0),
    ("branch-loads", 0xc4, 0),
    ("branch-load-misses", 0xc5, 0),
];

const SKYLAKE: &[Row] = &[
    ("L1-dcache-load-misses", 0x151, 0),
    ("L1-icache-load-misses", 0x283, 0),
    ("LLC-loads", 0x1b7, 0x3f_c001_0001),
    ("LLC-load-misses", 0x1b7, 0x3f_fc02_0001),
    ("LLC-stores", 0x1b7, 0x3f_c001_0002),
    ("LLC-store-misses", 0x1b7, 0x3f_fc02_0002),
    ("iTLB-load-misses", 0xe85, 0),
    ("node-loads", 0x1b7, 0x1f_c400_0001),
    ("node-load-misses", 0x1b7, 0x1f_f800_0001),
    ("node-stores", 0x1b7, 0x1f_c400_0002),
    ("node-store-misses", 0x1b7, 0x1f_f800_0002),
];

const GOLDEN_COVE: &[Row] = &[
    ("L1-dcache-load-misses", 0xe124, 0),
    ("L1-icache-load-misses", 0xe424, 0),
    ("LLC-loads", 0x12a, 0x1_0001),
    ("LLC-load-misses", 0x12a, 0x3f_bfc0_0001),
    ("LLC-stores", 0x12a, 0x3f_3ffc_0002),
    ("LLC-store-misses", 0x12a, 0x3f_3fc0_0002),
    ("dTLB-load-misses", 0xe12, 0),
    ("dTLB-store-misses", 0xe13, 0),
    ("iTLB-load-misses", 0xe11, 0),
    ("branch-loads", 0x4c4, 0),
    ("branch-load-misses", 0x4c5, 0),
    ("node-loads", 0x12a, 0x1_0c00_0001),
    ("node-load-misses", 0x12a, 0x3f_b300_0001),
];

const ATOM: &[Row] = &[
    ("L1-icache-loads", 0x380, 0),
    ("L1-icache-load-misses", 0x280, 0),
    ("LLC-loads", 0x1b7, 0x1_0001),
    ("LLC-load-misses", 0x1b7, 0x3f_0400_0001),
    ("LLC-stores", 0x1b7, 0x1_0002),
    ("LLC-store-misses", 0x1b7, 0x3f_0400_0002),
    ("iTLB-load-misses", 0x481, 0),
];

const GOLDMONT: &[Row] = &[
    ("LLC-load-misses", 0x1b7, 0x36_0000_0001),
    ("LLC-store-misses", 0x1b7, 0x36_0000_0002),
    ("iTLB-loads", 0xc0, 0),
];

const ZEN: &[Row] = &[
    ("cycles", 0x76, 0),
    ("instructions", 0xc0, 0),
    ("cache-references", 0xff60, 0),
    ("cache-misses", 0x964, 0),
    ("branches", 0xc2, 0),
    ("branch-misses", 0xc3, 0),
    ("stalled-cycles-frontend", 0xa9, 0),
    ("L1-dcache-loads", 0x40, 0),
    ("L1-dcache-load-misses", 0xc860, 0),
    ("L1-dcache-prefetches", 0xff5a, 0),
    ("L1-icache-loads", 0x80, 0),
    ("L1-icache-load-misses", 0x81, 0),
    ("dTLB-loads", 0xff45, 0),
    ("dTLB-load-misses", 0xf045, 0),
    ("iTLB-loads", 0x84, 0),
    ("iTLB-load-misses", 0xff85, 0),
    ("branch-loads", 0xc2, 0),
    ("branch-load-misses", 0xc3, 0),
];

const ZEN1: &[Row] = &[("stalled-cycles-frontend", 0x287, 0), ("stalled-cycles-backend", 0x187, 0)];

/// Where a name has two rows, the first that the core implements counts.
const ARM: &[Row] = &[
    ("cycles", 0x11, 0),
    ("instructions", 0x08, 0),
    ("cache-references", 0x04, 0),
    ("cache-misses", 0x03, 0),
    ("branches", 0x21, 0),
    ("branches", 0x0c, 0),
    ("branch-misses", 0x10, 0),
    ("bus-cycles", 0x1d, 0),
    ("stalled-cycles-frontend", 0x23, 0),
    ("stalled-cycles-backend", 0x24, 0),
    ("L1-dcache-loads", 0x04, 0),
    ("L1-dcache-load-misses", 0x03, 0),
    ("L1-icache-loads", 0x14, 0),
    ("L1-icache-load-misses", 0x01, 0),
    ("LLC-loads", 0x36, 0),
    ("LLC-load-misses", 0x37, 0),
    ("dTLB-loads", 0x25, 0),
    ("dTLB-load-misses", 0x05, 0),
    ("iTLB-loads", 0x26, 0),
    ("iTLB-load-misses", 0x02, 0),
    ("branch-loads", 0x12, 0),
    ("branch-load-misses", 0x10, 0),
];

/// The rows for `design`, the most particular first.
fn rows(design: Design) -> &'static [&'static [Row]] {
    use IntelCore::{GoldenCove, Goldmont, LionCove, Other, Skylake, SunnyCove};
    match design {
        Design::Intel(Other) => &[INTEL],
        Design::Intel(Skylake) => &[&[("iTLB-loads", 0x2085, 0)], SKYLAKE, INTEL_CACHES, INTEL],
        Design::Intel(SunnyCove) => &[SKYLAKE, INTEL_CACHES, INTEL],
        Design::Intel(GoldenCove | LionCove) => &[GOLDEN_COVE, INTEL_CACHES, INTEL],
        Design::Intel(Goldmont) => &[GOLDMONT, ATOM, INTEL_CACHES, INTEL],
        Design::Intel(_) => &[ATOM, INTEL_CACHES, INTEL],
        Design::Zen(1) => &[ZEN1, ZEN],
        Design::Zen(2 | 3) => &[ZEN],
        Design::Zen(_) => &[&[("ref-cycles", 0x1_0000_0120, 0)], ZEN],
        Design::Arm => &[ARM],
        Design::Power(_) | Design::Unknown => &[],
    }
}

impl Machine {
    /// What `encoding` is on its core PMU `pmu`. One that is not generic is itself.
    pub(crate) fn native(&self, pmu: &Pmu, design: Design, encoding: &Encoding) -> Native {
        if !matches!(encoding.kind, kind::HARDWARE | kind::CACHE) {
            return Native::Code(encoding.config, encoding.config1);
        }
        let names = generic::names_of(encoding.kind, encoding.config & u64::from(u32::MAX));
        // sysfs is the running kernel's own word, where it has the event. Arm's names differ.
        let listed = names.iter().find_map(|name| self.encode_named(pmu, pmu.event(name)?).ok());
        if let Some(listed) = listed {
            return Native::Code(listed.config, listed.config1);
        }
        let all = rows(design).iter().copied().flatten();
        let mut known = all.filter(|(name, ..)| names.first().is_some_and(|own| own == name));
        match known.find(|(_, code, _)| design != Design::Arm || self.arm_counts(pmu, *code)) {
            Some((_, config, config1)) => Native::Code(*config, *config1),
            None if is_fully_known(pmu, design, encoding.kind) => Native::Absent,
            None => Native::Unknown,
        }
    }

    /// Why the generic event `encoding` cannot count, if we know that its PMU lacks it.
    pub(crate) fn lacks_generic(&self, encoding: &Encoding) -> Option<Missing> {
        let pmu = self.pmu(encoding.pmu.as_ref()?)?;
        let absent = self.native(pmu, pmu.core?.design, encoding) == Native::Absent;
        absent.then(|| Missing::NotImplemented(pmu.name.clone()))
    }
}

fn is_fully_known(pmu: &Pmu, design: Design, event_kind: u32) -> bool {
    match design {
        Design::Unknown | Design::Intel(IntelCore::Other) => false,
        // The drivers for particular cores add cache events of their own.
        Design::Arm => event_kind == kind::HARDWARE || pmu.name.starts_with("armv8_pmuv3"),
        _ => true,
    }
}
