//! Which counters and controls are this driver's to change, and where a request goes among them.

use super::Pmu;
use crate::fields::Pmcr;
use crate::{Capabilities, CounterMask, Error, Register, Registers, Request, Slot, Version};

/// Where a request goes, worked out before any register is written.
pub(super) struct Placement {
    pub(super) slot: Slot,
    pub(super) bits: u32,
    takes_over: bool,
    /// PMCR's new value, if it must change.
    control: Option<Pmcr>,
}

impl<R: Registers> Pmu<R> {
    /// Finds the PMU, and changes nothing. Counters that are running stay their owner's.
    pub fn new(mut registers: R) -> Result<Self, Error> {
        let capabilities = Capabilities::discover(&mut registers)?;
        Ok(Self::with_capabilities(registers, capabilities))
    }

    /// Like [`Self::new`], with corrected `capabilities`. If they list fewer event counters than
    /// the core has, it is as [`Self::with_counters`] with just those: the other event counters,
    /// the cycle counter and the instruction counter are another owner's.
    pub fn with_capabilities(mut registers: R, capabilities: Capabilities) -> Self {
        let present = Pmcr::from_bits(registers.read(Register::Pmcr)).n();
        let partitioned = capabilities.event_counters < present;
        let allowed = match partitioned {
            true => CounterMask::events(capabilities.event_counters),
            false => capabilities.counters(),
        };
        let in_use = CounterMask::NONE;
        Self { registers, capabilities, allowed, partitioned, in_use, owns_controls: false }
    }

    /// Finds the PMU, and only ever touches those of its counters that are in `counters`.
    ///
    /// They count by the owner's PMCR, so [`Counter::bits`](crate::Counter::bits) may be 32 where
    /// it would otherwise be 64. PMCR.E is set if it is clear and that affects no other counter.
    pub fn with_counters(registers: R, counters: CounterMask) -> Result<Self, Error> {
        let pmu = Self::new(registers)?;
        Ok(Self { allowed: pmu.allowed & counters, partitioned: true, ..pmu })
    }

    /// Stops every counter that this driver may use, whoever started it, masks their interrupts,
    /// takes EL0's access away and sets PMCR up. Use it when an earlier boot stage left counters
    /// running that nobody needs.
    pub fn take_over(&mut self) {
        self.disable(self.allowed);
        self.registers.write(Register::Pmuserenr, 0);
        let found = self.control();
        // Counters that were added while the PMU was on rely on its widths.
        if self.in_use.is_empty() || !found.e() {
            self.set_control(self.initial_control(found));
        }
        self.owns_controls = true;
    }

    /// Stops the counters that were added here, and gives the registers back. If it had turned the
    /// PMU on and nobody else is using it, it turns it off.
    pub fn release(mut self) -> R {
        self.disable(self.in_use);
        if self.owns_controls && self.enabled_by_others().is_empty() {
            let control = self.control();
            self.set_control(control.with_e(false));
        }
        self.registers
    }

    /// DP and X are policy, set by firmware. Several other bits reset to unknown values.
    fn initial_control(&self, found: Pmcr) -> Pmcr {
        let long = self.capabilities.identity.has_long_counters();
        Pmcr::new().with_dp(found.dp()).with_x(found.x()).with_lc(true).with_lp(long).with_e(true)
    }

    /// The counters that are enabled, or have their interrupt enabled, and were not added here.
    fn enabled_by_others(&mut self) -> CounterMask {
        let enabled = self.registers.read(Register::Pmcntenset);
        CounterMask(enabled | self.registers.read(Register::Pmintenset)) - self.in_use
    }

    /// The enables reset to unknown values, but PMCR.E resets to 0: only it shows an owner.
    fn is_unclaimed(&self, found: Pmcr) -> bool {
        !self.partitioned && !self.owns_controls && !found.e()
    }

    /// Makes PMCR and PMUSERENR ours, unless another owner depends on them.
    pub(super) fn claim_controls(&mut self) -> Result<(), Error> {
        let found = self.control();
        if self.is_unclaimed(found) {
            self.take_over();
        }
        if !self.owns_controls && (self.partitioned || !self.enabled_by_others().is_empty()) {
            return Err(Error::NotOwner);
        }
        self.owns_controls = true;
        Ok(())
    }

    pub(super) fn place(&mut self, request: &Request) -> Result<Placement, Error> {
        let found = self.control();
        let takes_over = self.is_unclaimed(found);
        let is_owner = takes_over || self.owns_controls;
        let others = if takes_over { CounterMask::NONE } else { self.enabled_by_others() };
        if !is_owner {
            self.check_owners_control(found, others - self.allowed)?;
        }
        if request.divided && request.long {
            return Err(Error::Needs("a count of 32 bits, since PMCR.D does not work with 64"));
        }
        let mut control = if takes_over { self.initial_control(found) } else { found.with_e(true) };
        let mut free = self.allowed - self.in_use;
        if !self.partitioned {
            free = free - others;
        }
        let divides = control.d() && !control.lc();
        let suits = is_owner || divides == request.divided && (control.lc() || !request.long);
        if !suits || self.capabilities.identity.smt && !request.divided {
            free = free - Slot::Cycles.mask();
        }

        let long = self.capabilities.identity.has_long_counters() && control.lp();
        let allocator = self.capabilities.allocator().with_long_counters(long);
        let slot = allocator.among(free).choose(request)?;
        if slot == Slot::Cycles && is_owner {
            control = control.with_d(request.divided).with_lc(!request.divided);
        }
        let bits = match slot {
            Slot::Cycles if !control.lc() => 32,
            Slot::Event(_) if !long => 32,
            _ => 64,
        };
        Ok(Placement { slot, bits, takes_over, control: (control != found).then_some(control) })
    }

    /// Refuses to count beside an owner whose PMCR would spoil our counts, or ours theirs.
    fn check_owners_control(&self, found: Pmcr, theirs: CounterMask) -> Result<(), Error> {
        let identity = self.capabilities.identity;
        if !found.e() && !theirs.is_empty() {
            Err(Error::OwnerSetting("paused its counters with PMCR.E"))
        } else if found.fzo() && identity.version >= Version::V3p7 {
            Err(Error::OwnerSetting("set PMCR.FZO, so any overflow freezes every event counter"))
        } else if found.lp() && identity.version >= Version::V3p5 && !identity.has_long_counters() {
            Err(Error::OwnerSetting("set PMCR.LP, which hides overflows from AArch32"))
        } else {
            Ok(())
        }
    }

    /// Takes the slot, stopped, and makes the changes to PMCR that it needs.
    pub(super) fn occupy(&mut self, placement: &Placement) {
        if placement.takes_over {
            self.take_over();
        }
        // A partition's counters may hold anything, and none may run once PMCR.E is set.
        let unused = if self.partitioned { self.allowed - self.in_use } else { CounterMask::NONE };
        self.disable(unused | placement.slot.mask());
        if let Some(control) = placement.control {
            self.set_control(control);
        }
        self.in_use = self.in_use | placement.slot.mask();
    }
}
