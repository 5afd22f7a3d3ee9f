//! The handle to a count that has been set up.

use crate::{CounterMask, Event, Slot};

/// A count that [`Pmu::add`](super::Pmu::add) set up. It belongs to that `Pmu`, and holds its
/// hardware until it is given to [`Pmu::remove`](super::Pmu::remove).
#[derive(Debug, PartialEq, Eq)]
#[must_use = "the hardware stays taken until the counter is removed"]
pub struct Counter {
    pub(super) slot: Slot,
    pub(super) event: Event,
    pub(super) bits: u32,
}

impl Counter {
    /// The hardware that holds the count.
    pub const fn slot(&self) -> Slot {
        self.slot
    }

    /// What it counts.
    pub const fn event(&self) -> Event {
        self.event
    }

    /// Its width: 32 or 64.
    pub const fn bits(&self) -> u32 {
        self.bits
    }

    /// The largest count, after which it overflows to 0.
    pub const fn max(&self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The events between two reads. It is right if the counter wrapped, but not if it went all
    /// the way round.
    pub const fn elapsed(&self, earlier: u64, later: u64) -> u64 {
        later.wrapping_sub(earlier) & self.max()
    }
}

/// The counters whose overflow flags were set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflows(pub(super) CounterMask);

impl Overflows {
    /// Whether the whole count wrapped. A carry within a chained pair does not count.
    pub const fn contains(self, counter: &Counter) -> bool {
        self.0.contains(counter.slot.overflow_mask())
    }

    /// The flags themselves.
    pub const fn mask(self) -> CounterMask {
        self.0
    }
}

#[inline(always)]
pub(super) fn mask_of(counters: &[&Counter]) -> CounterMask {
    counters.iter().fold(CounterMask::NONE, |mask, counter| mask | counter.slot.mask())
}
