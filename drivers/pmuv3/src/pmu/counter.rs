//! The handle to a count that has been set up.

use crate::{CounterMask, Error, Event, Pair, Register, Registers, Slot};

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

    /// The count from which it overflows after `period` events.
    pub(super) fn preload(&self, period: u64) -> Result<u64, Error> {
        let value = period.checked_sub(1).and_then(|rest| self.max().checked_sub(rest));
        value.ok_or(Error::OutOfRange { value: period, bits: self.bits })
    }

    #[inline]
    pub(super) fn load(&self, registers: &mut impl Registers) -> u64 {
        // Without the barrier, the read could be made before the instructions that precede it.
        registers.synchronize();
        match self.slot {
            Slot::Cycles => registers.read(Register::Pmccntr) & self.max(),
            Slot::Instructions => registers.read(Register::Pmicntr),
            Slot::Event(index) => registers.read(Register::Pmevcntr(index)) & self.max(),
            Slot::Chained(pair) => load_pair(registers, pair),
        }
    }

    /// Writes the count of a stopped counter, and clears its overflow flag.
    pub(super) fn store(&self, registers: &mut impl Registers, value: u64) {
        match self.slot {
            Slot::Cycles => registers.write(Register::Pmccntr, value),
            Slot::Instructions => registers.write(Register::Pmicntr, value),
            Slot::Event(index) => registers.write(Register::Pmevcntr(index), value),
            Slot::Chained(pair) => {
                registers.write(Register::Pmevcntr(pair.lower()), value & 0xffff_ffff);
                registers.write(Register::Pmevcntr(pair.upper()), value >> 32);
            }
        }
        registers.write(Register::Pmovsclr, self.slot.mask().0);
    }
}

/// Reads again if the lower half carried between the reads of the two halves.
fn load_pair(registers: &mut impl Registers, pair: Pair) -> u64 {
    let mut half = |index| {
        let value = registers.read(Register::Pmevcntr(index)) as u32;
        registers.synchronize();
        value
    };
    let mut upper = half(pair.upper());
    loop {
        let lower = half(pair.lower());
        let upper_after = half(pair.upper());
        if upper_after == upper {
            return u64::from(upper) << 32 | u64::from(lower);
        }
        upper = upper_after;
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
