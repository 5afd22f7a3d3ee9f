//! Programs the counters, runs them, and extends them to 64 bits.

use crate::event::COUNTERS;
use crate::registers::{Pmgc0, Pmlca};
use crate::{Counter, Group, Register, Registers};

/// A frozen counter at or above this is zeroed. It is half the way to an overflow, so that one
/// freeze also serves the counters that would soon cause the next.
const ZERO_FROM: u32 = 1 << 30;

/// How the 32-bit counters are kept from losing their upper bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// The counters wrap and never stop, so no event is lost. The caller must
    /// [`read`](Monitor::read) them at least once in every 2³² events, which is 5.3 s of beats at
    /// 25.6 GB/s.
    Poll,
    /// After 2³¹ events the hardware freezes every counter and raises its interrupt, whose handler
    /// must call [`Monitor::handle_interrupt`]. Events during the freeze are lost. The cycle
    /// counter stops too, so ratios to it stay right.
    Interrupt,
}

/// The counts of a [`Group`]'s requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    group: Group,
    by_counter: [u64; COUNTERS],
}

impl Counts {
    /// The count of the request that [`Group::add`] gave this index.
    pub fn get(&self, index: usize) -> Option<u64> {
        self.group.counter(index).map(|counter| self.by_counter[counter.index()])
    }

    /// Every count, in the order in which the requests were added.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.group.assignments().map(|(_, counter)| self.by_counter[counter.index()])
    }

    /// The group that was counted.
    pub const fn group(&self) -> &Group {
        &self.group
    }

    /// What was counted after `earlier`. `None` if that is of another group, or if a count has
    /// gone backwards because the counters were cleared.
    pub fn since(&self, earlier: &Self) -> Option<Self> {
        let mut difference = (self.group == earlier.group).then_some(*self)?;
        for (count, before) in difference.by_counter.iter_mut().zip(earlier.by_counter) {
            *count = count.checked_sub(before)?;
        }
        Some(difference)
    }
}

/// Counts one [`Group`] on the monitor.
///
/// A running counter is never written, because events between a read and a write would be lost.
/// Totals grow by the difference between one read and the next.
#[derive(Debug)]
pub struct Monitor<R> {
    registers: R,
    overflow: Overflow,
    running: bool,
    counts: Counts,
    /// Which counters the group uses, worked out once to keep the interrupt handler short.
    in_use: [bool; COUNTERS],
    /// Each 32-bit counter's value when it was last added to its total.
    seen: [u32; COUNTERS],
}

impl<R: Registers> Monitor<R> {
    /// Takes over the monitor, whatever state it is in, and programs `group`. The counters are left
    /// stopped, at zero.
    pub fn new(registers: R, group: Group, overflow: Overflow) -> Self {
        let mut monitor = Self {
            registers,
            overflow,
            running: false,
            counts: Counts { group, by_counter: [0; COUNTERS] },
            in_use: [false; COUNTERS],
            seen: [0; COUNTERS],
        };
        monitor.program(group);
        monitor
    }

    /// Replaces the group. The counters are left stopped, at zero.
    pub fn program(&mut self, group: Group) {
        self.stop();
        self.counts.group = group;
        self.in_use = [false; COUNTERS];
        for counter in Counter::all() {
            self.registers.write(Register::Pmlca(counter), Pmlca::new().with_fc(true).into());
        }
        self.zero();
        group.filter_settings().write_to(&mut self.registers);
        for (request, counter) in group.assignments() {
            let interrupts = self.overflow == Overflow::Interrupt && counter != Counter::CYCLES;
            let control = Pmlca::new().with_event(request.event().code()).with_ce(interrupts);
            self.registers.write(Register::Pmlca(counter), control.into());
            self.in_use[counter.index()] = true;
        }
    }

    /// Starts all the counters at the same instant, from where they stopped.
    pub fn start(&mut self) {
        if !self.running {
            self.running = true;
            self.unfreeze();
        }
    }

    /// Freezes all the counters at the same instant, and masks the interrupt.
    pub fn stop(&mut self) {
        self.running = false;
        self.registers.write(Register::Pmgc0, Pmgc0::new().with_fac(true).into());
    }

    /// Zeroes all the counts at the same instant. Running counters go on running.
    pub fn clear(&mut self) {
        let was_running = self.running;
        self.stop();
        self.zero();
        if was_running {
            self.start();
        }
    }

    /// The counts since the counters were programmed or cleared.
    ///
    /// Running counters are read one after another. For counts of one instant,
    /// [`stop`](Monitor::stop) first.
    pub fn read(&mut self) -> Counts {
        if self.in_use[Counter::CYCLES.index()] {
            self.counts.by_counter[Counter::CYCLES.index()] = self.read_cycles();
        }
        for counter in self.event_counters() {
            self.accumulate(counter);
        }
        self.counts
    }

    /// Restarts the counters if an overflow has frozen them, and returns whether one had.
    pub fn handle_interrupt(&mut self) -> bool {
        let frozen = self.running && Pmgc0::from(self.registers.read(Register::Pmgc0)).fac();
        if frozen {
            self.unfreeze();
        }
        frozen
    }

    /// The registers, for driving a model. Writing to them may spoil the counts.
    pub fn registers_mut(&mut self) -> &mut R {
        &mut self.registers
    }

    /// Stops the counters and gives the registers back.
    pub fn release(mut self) -> R {
        self.stop();
        self.registers
    }

    /// Lets frozen counters run, first zeroing those that have overflowed or soon will.
    fn unfreeze(&mut self) {
        let interrupts = self.overflow == Overflow::Interrupt;
        if interrupts {
            for counter in self.event_counters() {
                if self.accumulate(counter) >= ZERO_FROM {
                    self.registers.write(Register::Pmc(counter), 0);
                    self.seen[counter.index()] = 0;
                }
            }
        }
        let control = Pmgc0::new().with_pmie(interrupts).with_fcece(interrupts);
        self.registers.write(Register::Pmgc0, control.into());
    }

    /// Adds what a 32-bit counter has gained to its total, and returns its value.
    fn accumulate(&mut self, counter: Counter) -> u32 {
        let value = self.registers.read(Register::Pmc(counter));
        let gained = value.wrapping_sub(core::mem::replace(&mut self.seen[counter.index()], value));
        let total = &mut self.counts.by_counter[counter.index()];
        *total = total.wrapping_add(gained.into());
        value
    }

    /// A carry between the reads of the two halves would put the result out by 2³².
    fn read_cycles(&mut self) -> u64 {
        let mut upper = self.registers.read(Register::Pmc0Upper);
        loop {
            let lower = self.registers.read(Register::Pmc(Counter::CYCLES));
            let again = self.registers.read(Register::Pmc0Upper);
            if again == upper {
                return u64::from(upper) << 32 | u64::from(lower);
            }
            upper = again;
        }
    }

    fn zero(&mut self) {
        self.registers.write(Register::Pmc0Upper, 0);
        for counter in Counter::all() {
            self.registers.write(Register::Pmc(counter), 0);
        }
        self.counts.by_counter = [0; COUNTERS];
        self.seen = [0; COUNTERS];
    }

    fn event_counters(&self) -> impl Iterator<Item = Counter> + use<R> {
        let in_use = self.in_use;
        Counter::all().skip(1).filter(move |counter| in_use[counter.index()])
    }
}
