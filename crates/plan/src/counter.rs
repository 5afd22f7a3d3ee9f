//! The hardware counter that an event sits on.

use std::fmt;

/// A hardware counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    /// One of POWER's, from 1.
    Pmc(u8),
    /// A general counter, from 0.
    General(u8),
    /// This general counter and the next, chained or merged.
    Pair(u8),
    /// One of Intel's fixed counters, from 0.
    Fixed(u8),
    /// A byte of Intel's PERF_METRICS register, which divides up the slots.
    Metric(u8),
    /// Arm's cycle counter.
    Cycles,
}

impl Counter {
    /// Its number, which is also its bit in the hardware's enable masks on Arm and x86.
    pub fn number(self) -> u8 {
        match self {
            Self::Pmc(number) | Self::General(number) | Self::Pair(number) => number,
            Self::Cycles => 31,
            Self::Fixed(number) => 32 + number,
            Self::Metric(byte) => 48 + byte,
        }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pmc(number) => write!(f, "PMC{number}"),
            Self::General(number) => write!(f, "counter {number}"),
            Self::Pair(number) => write!(f, "counters {number}+{}", number + 1),
            Self::Fixed(number) => write!(f, "fixed counter {number}"),
            Self::Metric(byte) => write!(f, "PERF_METRICS byte {byte}"),
            Self::Cycles => f.write_str("cycle counter"),
        }
    }
}
