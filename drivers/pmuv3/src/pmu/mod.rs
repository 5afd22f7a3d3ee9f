//! The driver: setting counters up, running them and reading them.

mod context;
mod controls;
mod counter;
mod measure;
mod ownership;
mod sampler;

pub use self::context::Context;
use self::counter::mask_of;
pub use self::counter::{Counter, Overflows};
pub use self::measure::Measurement;
pub use self::sampler::Sampler;
use crate::fields::{Pmcr, Pmevtyper};
use crate::{
    Capabilities, CounterMask, Error, Event, Filter, Levels, Register, Registers, Request, Slot,
};

/// One core's PMU, or a part of it.
///
/// Making one writes no register. What it may change later depends on what it finds:
///
/// | Situation | Counters that it uses | PMCR and PMUSERENR |
/// |---|---|---|
/// | [`new`](Self::new), and the PMU is off (PMCR.E clear), as after a reset or [`save`](Self::save) | All | Set up by the first [`add`](Self::add) |
/// | [`new`](Self::new), and the PMU is on | Those that are not enabled and have no interrupt enabled | Left alone |
/// | [`with_counters`](Self::with_counters) | Those named | Left alone |
/// | After [`take_over`](Self::take_over) | All that it may use, which are stopped | Set up at once |
///
/// Another owner's stopped counter looks free. Where that matters, agree on a split and use
/// `with_counters`, or [`save`](Self::save) on entry and [`restore`](Self::restore) on exit.
///
/// It leaves MDCR_EL2 and MDCR_EL3 to their owners. Counting in Secure state needs
/// [`spme`](crate::fields::MdcrEl3::spme). At EL2, the counters from
/// [`hpmn`](crate::fields::MdcrEl2::hpmn) up obey that register and not PMCR, so leave them out.
#[derive(Debug)]
pub struct Pmu<R> {
    registers: R,
    capabilities: Capabilities,
    /// The counters that it may use.
    allowed: CounterMask,
    /// Whether it was given only a part of the PMU.
    partitioned: bool,
    /// The counters that have been added and not removed.
    in_use: CounterMask,
    /// Whether it may write PMCR and PMUSERENR, which affect every counter.
    owns_controls: bool,
}

impl<R: Registers> Pmu<R> {
    /// What this PMU can do.
    pub const fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Sets up a counter, stopped and at zero.
    pub fn add(&mut self, request: impl Into<Request>) -> Result<Counter, Error> {
        let request = request.into();
        let features = self.capabilities.identity.features;
        let placement = self.place(&request)?;
        let slot = placement.slot;
        self.capabilities.check(&request, slot)?;
        let event_type = request.event_type(features)?;
        // The lower counter of a pair has done the filtering. A carry must never be lost.
        let everywhere = Filter::counting(Levels::all(), features)?;

        self.occupy(&placement);
        let filter = event_type.filter().bits().into();
        match slot {
            Slot::Cycles => self.registers.write(Register::Pmccfiltr, filter),
            Slot::Instructions => self.registers.write(Register::Pmicfiltr, filter),
            Slot::Event(index) => {
                self.registers.write(Register::Pmevtyper(index), event_type.into())
            }
            Slot::Chained(pair) => {
                let chain = Pmevtyper::new().with_evt_count(Event::CHAIN.0).with_filter(everywhere);
                self.registers.write(Register::Pmevtyper(pair.lower()), event_type.into());
                self.registers.write(Register::Pmevtyper(pair.upper()), chain.into());
            }
        }
        let counter = Counter { slot, event: request.event, bits: placement.bits };
        counter.store(&mut self.registers, 0);
        self.registers.synchronize();
        Ok(counter)
    }

    /// Stops a counter and frees its hardware.
    pub fn remove(&mut self, counter: Counter) {
        self.disable(counter.slot.mask());
        self.in_use = self.in_use - counter.slot.mask();
    }

    /// Starts the counters, all at the same instant.
    #[inline(always)]
    pub fn start(&mut self, counters: &[&Counter]) {
        self.apply(Register::Pmcntenset, mask_of(counters));
    }

    /// Stops the counters, all at the same instant. They keep their counts.
    #[inline(always)]
    pub fn stop(&mut self, counters: &[&Counter]) {
        self.apply(Register::Pmcntenclr, mask_of(counters));
    }

    /// The count, whether or not the counter is running.
    #[inline]
    pub fn read(&mut self, counter: &Counter) -> u64 {
        counter.load(&mut self.registers)
    }

    /// Sets the count and clears the overflow flag. A running counter runs on from there.
    pub fn write(&mut self, counter: &Counter, value: u64) -> Result<(), Error> {
        if value > counter.max() {
            return Err(Error::OutOfRange { value, bits: counter.bits });
        }
        // A carry or an overflow between the steps would otherwise be lost, or invented.
        let running = CounterMask(self.registers.read(Register::Pmcntenset)) & counter.slot.mask();
        self.apply(Register::Pmcntenclr, running);
        counter.store(&mut self.registers, value);
        self.registers.synchronize();
        self.apply(Register::Pmcntenset, running);
        Ok(())
    }

    /// Sets the count so that it overflows after `period` more events.
    pub fn overflow_after(&mut self, counter: &Counter, period: u64) -> Result<(), Error> {
        self.write(counter, counter.preload(period)?)
    }

    /// Says whether the counter's overflow asserts the PMU's interrupt. The line stays asserted
    /// until [`Self::take_overflows`]. Routing it is the interrupt controller's business.
    pub fn set_interrupt(&mut self, counter: &Counter, enabled: bool) {
        let register = if enabled { Register::Pmintenset } else { Register::Pmintenclr };
        self.apply(register, counter.slot.overflow_mask());
    }

    /// The overflow flags of the counters that were added here.
    pub fn overflows(&mut self) -> Overflows {
        self.registers.synchronize();
        let flags = CounterMask(self.registers.read(Register::Pmovsclr));
        Overflows(flags & self.in_use)
    }

    /// The overflow flags, which it clears. A flag that is set meanwhile is kept for the next call.
    pub fn take_overflows(&mut self) -> Overflows {
        let overflows = self.overflows();
        self.apply(Register::Pmovsclr, overflows.0);
        overflows
    }

    /// Adds one to a counter of [`Event::SW_INCR`], if it is running and its filter allows.
    #[inline]
    pub fn increment(&mut self, counter: &Counter) -> Result<(), Error> {
        if counter.event != Event::SW_INCR {
            return Err(Error::NotSoftwareIncrement);
        }
        self.registers.write(Register::Pmswinc, 1 << counter.slot.number());
        Ok(())
    }

    /// The control register.
    pub fn control(&mut self) -> Pmcr {
        Pmcr::from_bits(self.registers.read(Register::Pmcr))
    }

    fn set_control(&mut self, control: Pmcr) {
        self.registers.write(Register::Pmcr, control.into());
        self.registers.synchronize();
    }

    /// Writes to one of the registers that act on the counters written as 1.
    #[inline(always)]
    fn apply(&mut self, register: Register, counters: CounterMask) {
        self.registers.write(register, counters.0);
        self.registers.synchronize();
    }

    /// Stops the counters, masks their interrupts and clears their overflow flags.
    fn disable(&mut self, counters: CounterMask) {
        for register in [Register::Pmcntenclr, Register::Pmintenclr, Register::Pmovsclr] {
            self.apply(register, counters);
        }
    }
}
