//! What the ID registers say about the PMU and the exception levels.

use core::fmt;

use crate::Features;

/// A revision of PMUv3. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Version {
    /// 10-bit event numbers and 32-bit event counters.
    V3,
    /// Adds 16-bit event numbers.
    V3p1,
    /// Adds PMMIR.
    V3p4,
    /// Adds 64-bit event counters.
    V3p5,
    /// Adds freezing on overflow.
    V3p7,
    /// An event that is not implemented reliably counts nothing.
    V3p8,
    /// Adds EL0 access counter by counter. Later revisions include it and are reported as this.
    V3p9,
}

impl Version {
    /// From ID_AA64DFR0_EL1.PMUVer or ID_DFR0.PerfMon, which differ only in their code for v3.
    const fn from_field(field: u64, code_for_v3: u64) -> Option<Self> {
        Some(match field {
            _ if field == code_for_v3 => Self::V3,
            4 => Self::V3p1,
            5 => Self::V3p4,
            6 => Self::V3p5,
            7 => Self::V3p7,
            8 => Self::V3p8,
            9..=14 => Self::V3p9,
            _ => return None,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V3 => "PMUv3",
            Self::V3p1 => "PMUv3p1",
            Self::V3p4 => "PMUv3p4",
            Self::V3p5 => "PMUv3p5",
            Self::V3p7 => "PMUv3p7",
            Self::V3p8 => "PMUv3p8",
            Self::V3p9 => "PMUv3p9",
        })
    }
}

/// What can be known before any of the PMU's own registers is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The PMU's revision.
    pub version: Version,
    /// The exception levels and security states.
    pub features: Features,
    /// Whether the instruction counter exists and can be reached.
    pub instruction_counter: bool,
    /// Whether the core runs several hardware threads. Its cycle counter then runs while any of
    /// them does, so cycles go on an event counter. See [`Self::with_midr`].
    pub smt: bool,
}

impl Identity {
    /// A PMU without an instruction counter.
    pub const fn new(version: Version, features: Features) -> Self {
        Self { version, features, instruction_counter: false, smt: false }
    }

    /// Sets [`Self::smt`] if MIDR names a core that is known to have SMT: Cortex-A65 and A65AE,
    /// Neoverse E1, ThunderX2 or Olympus. No register says so directly, since most cores without
    /// SMT also set MPIDR.MT. For another such core, set the field.
    pub const fn with_midr(self, midr: u32) -> Self {
        let smt = matches!(
            (midr >> 24, midr >> 4 & 0xfff),
            (0x41, 0xd06 | 0xd43 | 0xd4a) | (0x42, 0x516) | (0x43, 0x0af) | (0x4e, 0x010)
        );
        Self { smt, ..self }
    }

    /// From ID_AA64DFR0_EL1, ID_AA64DFR1_EL1 and ID_AA64PFR0_EL1; `None` without a PMUv3.
    pub fn from_aarch64(dfr0: u64, dfr1: u64, pfr0: u64) -> Option<Self> {
        let mut features = Features::empty();
        features.set(Features::EL2, id_field(pfr0, 8) != 0);
        features.set(Features::EL3, id_field(pfr0, 12) != 0);
        features.set(Features::SECURE_EL2, id_field(pfr0, 36) != 0);
        features.set(Features::REALM, id_field(pfr0, 52) != 0);
        let version = Version::from_field(id_field(dfr0, 8), 1)?;
        Some(Self { instruction_counter: id_field(dfr1, 36) != 0, ..Self::new(version, features) })
    }

    /// From ID_DFR0 and ID_PFR1; `None` without a PMUv3, as on Armv7.
    ///
    /// These registers show only the levels that can run AArch32. Where EL2 or EL3 is AArch64
    /// alone, add it to `features`.
    pub fn from_aarch32(dfr0: u32, pfr1: u32) -> Option<Self> {
        let mut features = Features::AARCH32;
        features.set(Features::EL3, id_field(pfr1.into(), 4) != 0);
        features.set(Features::EL2, id_field(pfr1.into(), 12) != 0);
        Some(Self::new(Version::from_field(id_field(dfr0.into(), 24), 3)?, features))
    }

    /// Whether `version`'s additions exist and can be reached: most lie in the upper halves of
    /// registers, which AArch32 does not see.
    pub(crate) fn has_in_aarch64(&self, version: Version) -> bool {
        self.version >= version && !self.features.contains(Features::AARCH32)
    }

    /// Whether all 64 bits of an event counter can be used.
    pub fn has_long_counters(&self) -> bool {
        self.has_in_aarch64(Version::V3p5)
    }
}

const fn id_field(register: u64, lowest_bit: u32) -> u64 {
    register >> lowest_bit & 0xf
}
