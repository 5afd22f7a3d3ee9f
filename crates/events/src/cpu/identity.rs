//! Which CPU this is, and the design of its PMU.

use std::fmt;

use crate::names::{number, regex_matches};

/// The instruction set family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the architectures'")]
pub enum Arch {
    X86,
    Arm,
    Power,
    Other,
}

/// The maker of an x86 CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are the makers'")]
pub enum Vendor {
    Intel,
    Amd,
    Other,
}

impl Vendor {
    /// The `vendor_id` of `/proc/cpuinfo`.
    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Intel => "GenuineIntel",
            Self::Amd => "AuthenticAMD",
            Self::Other => "other",
        }
    }
}

/// A CPU as it identifies itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the architectures' own")]
pub enum CpuId {
    X86 { vendor: Vendor, family: u32, model: u32, stepping: u32 },
    Arm { midr: u32 },
    Power { pvr: u32 },
    Unknown,
}

impl CpuId {
    /// The bits of MIDR_EL1 that hold the variant and the revision.
    pub(crate) const MIDR_RELEASE: u32 = 0x00f0_000f;

    /// Whether a row of perf's `mapfile.csv` with this `pattern` is for this CPU.
    pub(crate) fn matches(self, pattern: &str) -> bool {
        let text = self.to_string();
        match self {
            // A row is for its own revision and all later ones.
            Self::Arm { midr } => number(pattern).is_some_and(|row| {
                let (row, release) = (row as u32, Self::MIDR_RELEASE);
                row & !release == midr & !release && midr & release >= row & release
            }),
            // Most rows leave the stepping out.
            Self::X86 { .. } if !regex_matches(pattern, &text) => {
                text.rsplit_once('-').is_some_and(|(model, _)| regex_matches(pattern, model))
            }
            _ => regex_matches(pattern, &text),
        }
    }

    pub(crate) fn arch(self) -> Arch {
        match self {
            Self::X86 { .. } => Arch::X86,
            Self::Arm { .. } => Arch::Arm,
            Self::Power { .. } => Arch::Power,
            Self::Unknown => Arch::Other,
        }
    }
}

/// The form that perf's `mapfile.csv` matches.
impl fmt::Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::X86 { vendor, family, model, stepping } => {
                let vendor = vendor.id();
                write!(f, "{vendor}-{family}-{model:X}-{stepping:X}")
            }
            Self::Arm { midr } => write!(f, "{midr:#018x}"),
            Self::Power { pvr } => write!(f, "{pvr:#010x}"),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

/// The generations of Intel's cores whose PMUs differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are Intel's")]
pub enum IntelCore {
    /// Also Airmont and Knights Landing.
    Silvermont,
    /// Also Broadwell.
    Haswell,
    Skylake,
    /// Ice Lake, Tiger Lake and Rocket Lake.
    SunnyCove,
    /// Also Raptor Cove and Redwood Cove.
    GoldenCove,
    /// Also Cougar Cove.
    LionCove,
    /// Also Coyote Cove.
    PantherCove,
    Goldmont,
    GoldmontPlus,
    Tremont,
    Gracemont,
    Crestmont,
    /// Also Darkmont.
    Skymont,
    ArcticWolf,
    /// Older or newer than these. Only what the architecture defines or sysfs lists is assumed.
    Other,
}

/// The rules that a core PMU follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// Intel's architectural performance monitoring.
    Intel(IntelCore),
    /// AMD's, by Zen generation.
    Zen(u8),
    /// Arm's PMUv3.
    Arm,
    /// IBM's, by generation: 8 to 11.
    Power(u8),
    /// None that we know.
    Unknown,
}

/// How many counters a core has for each hardware thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Counters {
    /// Programmable counters.
    pub general: u8,
    /// Those tied to one event: Intel's fixed counters, Arm's cycle counter, PMC5 and PMC6.
    pub fixed: u8,
}

/// What is particular to a core PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Core {
    /// The CPUs that it serves.
    pub id: CpuId,
    /// Its rules.
    pub design: Design,
    /// What the hardware has. A hypervisor or the NMI watchdog may leave fewer free.
    pub counters: Option<Counters>,
}
