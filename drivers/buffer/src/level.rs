//! Privilege levels. Each has its own address space, and so its own image.

use core::fmt;

use hwtally_power::State;

/// An Arm exception level or a POWER privilege state.
///
/// Only EL3 can tell which security state it interrupted. Any other level sees just its own state,
/// and uses [`Level::EL0`] to [`Level::EL2`] even if that is Secure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level(pub u8);

macro_rules! levels {
    ($($(#[$doc:meta])* $constant:ident = $number:literal $name:literal,)*) => {
        impl Level {
            $($(#[$doc])* pub const $constant: Self = Self($number);)*

            /// Every level, with its name.
            pub const NAMED: &[(Self, &str)] = &[$((Self::$constant, $name)),*];
        }
    };
}

levels! {
    /// EL0. Seen from EL3, Non-secure EL0.
    EL0 = 0 "EL0",
    /// EL1. Seen from EL3, Non-secure EL1.
    EL1 = 1 "EL1",
    /// EL2. Seen from EL3, Non-secure EL2.
    EL2 = 2 "EL2",
    /// EL3.
    EL3 = 3 "EL3",
    /// Secure EL0, seen from EL3.
    SECURE_EL0 = 4 "S-EL0",
    /// Secure EL1, seen from EL3.
    SECURE_EL1 = 5 "S-EL1",
    /// Secure EL2, seen from EL3.
    SECURE_EL2 = 6 "S-EL2",
    /// Realm EL0, seen from EL3.
    REALM_EL0 = 8 "R-EL0",
    /// Realm EL1, seen from EL3.
    REALM_EL1 = 9 "R-EL1",
    /// Realm EL2, seen from EL3.
    REALM_EL2 = 10 "R-EL2",
    /// POWER's problem state.
    PROBLEM = 16 "problem",
    /// POWER's privileged state.
    PRIVILEGED = 17 "privileged",
    /// POWER's hypervisor state.
    HYPERVISOR = 18 "hypervisor",
}

impl Level {
    /// The level that an exception was taken from, in AArch64 or AArch32.
    pub const fn from_spsr(spsr: u64) -> Self {
        const USER_MODE: u64 = 0x10;
        const MONITOR_MODE: u64 = 0x16;
        const HYP_MODE: u64 = 0x1a;
        match spsr & 0x1f {
            aarch64 @ ..USER_MODE => Self((aarch64 >> 2) as u8),
            USER_MODE => Self::EL0,
            MONITOR_MODE => Self::EL3,
            HYP_MODE => Self::EL2,
            _ => Self::EL1,
        }
    }

    /// The same for an exception taken to EL3, where SCR_EL3 gives the security state.
    pub const fn from_spsr_el3(spsr: u64, scr: u64) -> Self {
        const NS: u64 = 1;
        const NSE: u64 = 1 << 62;
        match (Self::from_spsr(spsr), scr & NS != 0, scr & NSE != 0) {
            (Self::EL3, ..) => Self::EL3,
            (level, false, _) => Self(Self::SECURE_EL0.0 + level.0),
            (level, true, true) => Self(Self::REALM_EL0.0 + level.0),
            (level, true, false) => level,
        }
    }

    /// The state that a POWER interrupt was taken from.
    pub fn from_srr1(srr1: u64) -> Self {
        State::from_msr(srr1).into()
    }

    /// The level with this name, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|row| row.0)
    }
}

impl From<State> for Level {
    fn from(state: State) -> Self {
        match state {
            State::User => Self::PROBLEM,
            State::Kernel => Self::PRIVILEGED,
            State::Hypervisor => Self::HYPERVISOR,
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(level, _)| level == self) {
            Some((_, name)) => f.write_str(name),
            None => write!(f, "level {}", self.0),
        }
    }
}
