//! The driver: setting counters up, running them and reading them.

mod context;
mod counter;
mod measure;

pub use self::context::Context;
use self::counter::mask_of;
pub use self::counter::{Counter, Overflows};
pub use self::measure::Measurement;
use crate::fields::{Pmcr, Pmevtyper, Pmuserenr};
use crate::{
    Allocator, Capabilities, CounterMask, Error, Event, Filter, Levels, Pair, Register, Registers,
    Request, Slot, Version,
};

/// One core's PMU.
///
/// It leaves MDCR_EL2 and MDCR_EL3 to their owners. Counting in Secure state needs
/// [`spme`](crate::fields::MdcrEl3::spme). At EL2, the counters from
/// [`hpmn`](crate::fields::MdcrEl2::hpmn) up obey that register and not PMCR, so lower
/// [`Capabilities::event_counters`] to match it.
#[derive(Debug)]
pub struct Pmu<R> {
    registers: R,
    capabilities: Capabilities,
    allocator: Allocator,
}

impl<R: Registers> Pmu<R> {
    /// Finds the PMU and takes it over: every counter is stopped and free, no interrupt is enabled,
    /// and EL0 has no access.
    pub fn new(mut registers: R) -> Result<Self, Error> {
        let capabilities = Capabilities::discover(&mut registers)?;
        Ok(Self::with_capabilities(registers, capabilities))
    }

    /// Like [`Self::new`], but touches only the counters that `capabilities` lists.
    pub fn with_capabilities(registers: R, capabilities: Capabilities) -> Self {
        let mut pmu = Self { registers, capabilities, allocator: capabilities.allocator() };
        pmu.quiet(capabilities.counters());
        pmu.registers.write(Register::Pmuserenr, 0);
        // DP and X are policy, set by firmware. Several other bits reset to unknown values.
        let found = pmu.control();
        let long = capabilities.identity.has_long_counters();
        let control = Pmcr::new().with_dp(found.dp()).with_x(found.x());
        pmu.set_control(control.with_lc(true).with_lp(long).with_e(true));
        pmu
    }

    /// What this PMU can do.
    pub const fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Stops every counter and gives the registers back.
    pub fn release(mut self) -> R {
        self.quiet(self.capabilities.counters());
        self.registers
    }

    /// Sets up a counter, stopped and at zero.
    pub fn add(&mut self, request: impl Into<Request>) -> Result<Counter, Error> {
        let request = request.into();
        let features = self.capabilities.identity.features;
        let slot = self.allocator.choose(&request)?;
        self.capabilities.check(&request, slot)?;
        let event_type = request.event_type(features)?;
        let filter = event_type.filter().bits().into();
        match slot {
            Slot::Cycles => self.registers.write(Register::Pmccfiltr, filter),
            Slot::Instructions => self.registers.write(Register::Pmicfiltr, filter),
            Slot::Event(index) => {
                self.registers.write(Register::Pmevtyper(index), event_type.into())
            }
            Slot::Chained(pair) => {
                // The lower counter has done the filtering. A carry must never be lost.
                let everywhere = Filter::counting(Levels::all(), features)?;
                let chain = Pmevtyper::new().with_evt_count(Event::CHAIN.0).with_filter(everywhere);
                self.registers.write(Register::Pmevtyper(pair.lower()), event_type.into());
                self.registers.write(Register::Pmevtyper(pair.upper()), chain.into());
            }
        }
        self.allocator.reserve(slot);
        self.store(slot, 0);
        self.registers.synchronize();
        Ok(Counter { slot, event: request.event, bits: self.capabilities.bits(slot) })
    }

    /// Stops a counter and frees its hardware.
    pub fn remove(&mut self, counter: Counter) {
        self.quiet(counter.slot.mask());
        self.allocator.release(counter.slot);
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
        // Without the barrier, the read could be made before the instructions that precede it.
        self.registers.synchronize();
        match counter.slot {
            Slot::Cycles => self.registers.read(Register::Pmccntr),
            Slot::Instructions => self.registers.read(Register::Pmicntr),
            Slot::Event(index) => self.registers.read(Register::Pmevcntr(index)) & counter.max(),
            Slot::Chained(pair) => self.read_pair(pair),
        }
    }

    /// Reads again if the lower half carried between the reads of the two halves.
    fn read_pair(&mut self, pair: Pair) -> u64 {
        let mut half = |index| {
            let value = self.registers.read(Register::Pmevcntr(index)) as u32;
            self.registers.synchronize();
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

    /// Sets the count and clears the overflow flag. A running counter runs on from there.
    pub fn write(&mut self, counter: &Counter, value: u64) -> Result<(), Error> {
        if value > counter.max() {
            return Err(Error::OutOfRange { value, bits: counter.bits });
        }
        // A carry or an overflow between the steps would otherwise be lost, or invented.
        let running = CounterMask(self.registers.read(Register::Pmcntenset)) & counter.slot.mask();
        self.apply(Register::Pmcntenclr, running);
        self.store(counter.slot, value);
        self.registers.synchronize();
        self.apply(Register::Pmcntenset, running);
        Ok(())
    }

    /// Sets the count so that it overflows after `period` more events: the basis of sampling.
    pub fn overflow_after(&mut self, counter: &Counter, period: u64) -> Result<(), Error> {
        let value = period.checked_sub(1).and_then(|rest| counter.max().checked_sub(rest));
        self.write(counter, value.ok_or(Error::OutOfRange { value: period, bits: counter.bits })?)
    }

    /// Says whether the counter's overflow asserts the PMU's interrupt. The line stays asserted
    /// until [`Self::take_overflows`]. Routing it is the interrupt controller's business.
    pub fn set_interrupt(&mut self, counter: &Counter, enabled: bool) {
        let register = if enabled { Register::Pmintenset } else { Register::Pmintenclr };
        self.apply(register, counter.slot.overflow_mask());
    }

    /// The overflow flags.
    pub fn overflows(&mut self) -> Overflows {
        self.registers.synchronize();
        let flags = CounterMask(self.registers.read(Register::Pmovsclr));
        Overflows(flags & self.capabilities.counters())
    }

    /// The overflow flags, which it clears. A flag that is set meanwhile is kept for the next call.
    pub fn take_overflows(&mut self) -> Overflows {
        let overflows = self.overflows();
        self.apply(Register::Pmovsclr, overflows.0);
        overflows
    }

    /// Says whether every event counter stops while one's overflow flag is set, so that a handler
    /// sees the counts as they were. The carry within a chained pair sets such a flag too.
    pub fn set_freeze_on_overflow(&mut self, enabled: bool) -> Result<(), Error> {
        if enabled && self.capabilities.identity.version < Version::V3p7 {
            return Err(Error::Needs("PMUv3p7"));
        }
        let control = self.control().with_fzo(enabled);
        self.set_control(control);
        Ok(())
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

    /// Sets what EL0 may do, with all counters alike.
    pub fn set_user_access(&mut self, access: Pmuserenr) -> Result<(), Error> {
        if access.intersects(Pmuserenr::UEN | Pmuserenr::TID | Pmuserenr::IR) {
            self.require_per_counter_access()?;
        }
        self.registers.write(Register::Pmuserenr, access.bits());
        self.registers.synchronize();
        Ok(())
    }

    /// Lets EL0 read these counters and no others.
    pub fn let_user_read(&mut self, counters: &[&Counter]) -> Result<(), Error> {
        self.require_per_counter_access()?;
        self.registers.write(Register::Pmuacr, mask_of(counters).0);
        // Beside UEN, these bits make the access read-only.
        let mut access = Pmuserenr::UEN | Pmuserenr::ER | Pmuserenr::CR;
        access.set(Pmuserenr::IR, self.capabilities.identity.instruction_counter);
        self.set_user_access(access)
    }

    fn require_per_counter_access(&self) -> Result<(), Error> {
        let present = self.capabilities.identity.has_in_aarch64(Version::V3p9);
        if present { Ok(()) } else { Err(Error::Needs("PMUv3p9 and AArch64")) }
    }

    /// The control register.
    pub fn control(&mut self) -> Pmcr {
        Pmcr::from_bits(self.registers.read(Register::Pmcr))
    }

    /// Says whether the cycle counter stops wherever event counting is prohibited (PMCR.DP), so
    /// that it does not reveal the time spent there.
    pub fn set_hide_prohibited_cycles(&mut self, hide: bool) {
        let control = self.control().with_dp(hide);
        self.set_control(control);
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

    fn quiet(&mut self, counters: CounterMask) {
        for register in [Register::Pmcntenclr, Register::Pmintenclr, Register::Pmovsclr] {
            self.apply(register, counters);
        }
    }

    /// Gives a stopped counter a count, with no overflow behind it.
    fn store(&mut self, slot: Slot, value: u64) {
        match slot {
            Slot::Cycles => self.registers.write(Register::Pmccntr, value),
            Slot::Instructions => self.registers.write(Register::Pmicntr, value),
            Slot::Event(index) => self.registers.write(Register::Pmevcntr(index), value),
            Slot::Chained(pair) => {
                self.registers.write(Register::Pmevcntr(pair.lower()), value & 0xffff_ffff);
                self.registers.write(Register::Pmevcntr(pair.upper()), value >> 32);
            }
        }
        self.registers.write(Register::Pmovsclr, slot.mask().0);
    }
}
