//! The settings that affect every counter. Each is refused with [`Error::NotOwner`] while some of
//! the counters are another owner's.

use super::{Counter, Pmu, mask_of};
use crate::fields::{Pmcr, Pmuserenr};
use crate::{Error, Register, Registers, Version};

impl<R: Registers> Pmu<R> {
    /// Says whether every event counter stops while one's overflow flag is set, so that a handler
    /// sees the counts as they were. The carry within a chained pair sets such a flag too.
    pub fn set_freeze_on_overflow(&mut self, enabled: bool) -> Result<(), Error> {
        if enabled && self.capabilities.identity.version < Version::V3p7 {
            return Err(Error::Needs("PMUv3p7"));
        }
        self.change_control(|control| control.with_fzo(enabled))
    }

    /// Says whether the cycle counter stops wherever event counting is prohibited (PMCR.DP), so
    /// that it does not reveal the time spent there.
    pub fn set_hide_prohibited_cycles(&mut self, hide: bool) -> Result<(), Error> {
        self.change_control(|control| control.with_dp(hide))
    }

    /// Says whether events are exported to a trace unit (PMCR.X). A core without an export bus
    /// ignores this.
    pub fn set_export_events(&mut self, export: bool) -> Result<(), Error> {
        self.change_control(|control| control.with_x(export))
    }

    /// Zeroes all the event counters at one instant (PMCR.P). Overflow flags stay as they are.
    pub fn reset_event_counters(&mut self) -> Result<(), Error> {
        self.reset(Pmcr::new().with_p(true))
    }

    /// Zeroes the cycle counter (PMCR.C). Its overflow flag stays as it is.
    pub fn reset_cycle_counter(&mut self) -> Result<(), Error> {
        self.reset(Pmcr::new().with_c(true))
    }

    fn reset(&mut self, bit: Pmcr) -> Result<(), Error> {
        // These bits reach counters outside a partition, even one that owns the controls.
        if self.partitioned {
            return Err(Error::NotOwner);
        }
        self.change_control(|control| Pmcr::from_bits(control.into_bits() | bit.into_bits()))
    }

    /// Sets what EL0 may do, with all counters alike.
    pub fn set_user_access(&mut self, access: Pmuserenr) -> Result<(), Error> {
        if access.intersects(Pmuserenr::UEN | Pmuserenr::TID | Pmuserenr::IR) {
            self.require_per_counter_access()?;
        }
        self.claim_controls()?;
        self.registers.write(Register::Pmuserenr, access.bits());
        self.registers.synchronize();
        Ok(())
    }

    /// Lets EL0 read these counters and no others.
    pub fn let_user_read(&mut self, counters: &[&Counter]) -> Result<(), Error> {
        self.require_per_counter_access()?;
        self.claim_controls()?;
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

    fn change_control(&mut self, change: impl FnOnce(Pmcr) -> Pmcr) -> Result<(), Error> {
        self.claim_controls()?;
        let control = change(self.control());
        self.set_control(control);
        Ok(())
    }
}
