//! What only the highest exception level may do.

use crate::amu::groups_of;
use crate::counter::COUNTERS;
use crate::register::{AMCFGR_HDBG, AMCR_CG1RZ, AMCR_HDBG};
use crate::{Amu, Counter, CounterSet, Error, Group, Register, Registers, Version};

/// Enables, writes, saves and restores the counters. Made by [`Amu::control`].
///
/// Writing an enabled counter's value or event is UNPREDICTABLE, so these methods pause it first.
#[derive(Debug)]
pub struct Control<'a, R>(pub(crate) &'a mut Amu<R>);

/// Everything that an AMU loses with its power. The default is the state after a reset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "saving stops the counters, and only restoring starts them again"]
pub struct Context {
    saved: CounterSet,
    enabled: CounterSet,
    counts: [u64; COUNTERS],
    events: [u16; COUNTERS],
    offsets: [u64; COUNTERS],
    amcr: u64,
    amuserenr: u64,
}

impl<R: Registers> Control<'_, R> {
    /// Starts `counters`, and leaves the others as they are.
    pub fn enable(&mut self, counters: impl Into<CounterSet>) -> Result<(), Error> {
        let counters = counters.into();
        self.0.check(counters).map(|()| self.switch(Register::Amcntenset, counters))
    }

    /// Stops `counters`, and leaves the others as they are.
    pub fn disable(&mut self, counters: impl Into<CounterSet>) -> Result<(), Error> {
        let counters = counters.into();
        self.0.check(counters).map(|()| self.switch(Register::Amcntenclr, counters))
    }

    /// Sets a counter's value.
    pub fn set_count(&mut self, counter: Counter, value: u64) -> Result<(), Error> {
        self.0.check(counter.into())?;
        self.write_paused(counter, Register::Amevcntr(counter), value);
        Ok(())
    }

    /// Makes a counter of group 1 count the PMU event `event`.
    ///
    /// Only the core's manual says which counters allow this. A write that the core ignores is
    /// reported as [`Error::FixedEvent`], but a core may instead take an exception.
    pub fn set_event(&mut self, counter: Counter, event: u16) -> Result<(), Error> {
        if self.0.event(counter)? != event && counter.group() == Group::Auxiliary {
            self.write_paused(counter, Register::Amevtyper(counter), event.into());
        }
        if self.0.event(counter)? == event { Ok(()) } else { Err(Error::FixedEvent(counter)) }
    }

    /// Chooses whether counting stops while the core is halted for debug.
    pub fn set_halt_on_debug(&mut self, halt: bool) -> Result<(), Error> {
        if self.0.registers.read(Register::Amcfgr) & AMCFGR_HDBG == 0 {
            return Err(Error::NotSupported("halt-on-debug support"));
        }
        self.0.set_bit(Register::Amcr, AMCR_HDBG, halt);
        Ok(())
    }

    /// Chooses whether group 1 reads as zero at the lower exception levels.
    pub fn set_group1_hidden(&mut self, hidden: bool) -> Result<(), Error> {
        if self.0.version() < Version::V1p1 {
            return Err(Error::NotSupported("AMUv1p1"));
        }
        self.0.set_bit(Register::Amcr, AMCR_CG1RZ, hidden);
        Ok(())
    }

    /// Stops the counters and saves the AMU's state, before the core loses power.
    pub fn save(&mut self) -> Context {
        let mut context = Context {
            saved: self.0.counters(),
            enabled: self.0.enabled(),
            amcr: self.0.registers.read(Register::Amcr),
            amuserenr: self.0.registers.read(Register::Amuserenr),
            ..Context::default()
        };
        self.switch(Register::Amcntenclr, context.enabled);
        for counter in context.saved.iter() {
            let registers = &mut self.0.registers;
            context.counts[counter.index()] = registers.read(Register::Amevcntr(counter));
            context.events[counter.index()] = registers.read(Register::Amevtyper(counter)) as u16;
        }
        for counter in self.reachable_offsets().iter() {
            context.offsets[counter.index()] =
                self.0.registers.read(Register::Amevcntvoff(counter));
        }
        context
    }

    /// Puts back what [`Control::save`] saved on this core, and restarts the counters that were
    /// running. It does not matter whether the AMU was in fact reset.
    pub fn restore(&mut self, context: &Context) {
        let counters = self.0.counters();
        self.switch(Register::Amcntenclr, counters);
        for counter in counters.iter() {
            self.0.registers.write(Register::Amevcntr(counter), context.counts[counter.index()]);
        }
        for counter in (counters & context.saved & CounterSet::GROUP1).iter() {
            // A fixed event is still what it was, and so is never written.
            let event = context.events[counter.index()];
            if self.0.registers.read(Register::Amevtyper(counter)) as u16 != event {
                self.0.registers.write(Register::Amevtyper(counter), event.into());
            }
        }
        for counter in self.reachable_offsets().iter() {
            self.0
                .registers
                .write(Register::Amevcntvoff(counter), context.offsets[counter.index()]);
        }
        self.0.registers.write(Register::Amcr, context.amcr);
        self.0.registers.write(Register::Amuserenr, context.amuserenr);
        self.0.registers.synchronise();
        self.switch(Register::Amcntenset, context.enabled & counters);
    }

    fn reachable_offsets(&mut self) -> CounterSet {
        if self.0.offsets().is_ok() { self.0.counters_with_offsets() } else { CounterSet::EMPTY }
    }

    fn write_paused(&mut self, counter: Counter, register: Register, value: u64) {
        let running = self.0.enabled() & counter;
        self.switch(Register::Amcntenclr, running);
        self.0.registers.write(register, value);
        self.0.registers.synchronise();
        self.switch(Register::Amcntenset, running);
    }

    fn switch(&mut self, register: fn(Group) -> Register, counters: CounterSet) {
        for group in groups_of(counters) {
            self.0.registers.write(register(group), counters.mask(group).into());
        }
        self.0.registers.synchronise();
    }
}
