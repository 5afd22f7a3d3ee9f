//! The real registers.
//!
//! An instruction names its register, so each register needs its own instruction. The two
//! architecture modules choose among them by encoding; with a constant register, that can fold away.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "aarch32.rs")]
mod instructions;

use core::marker::PhantomData;

use crate::Privilege;

/// The AMU of the core that this code runs on. It cannot be sent to another thread.
///
/// A register that the execution state lacks reads as zero, and writes to it or to a read-only
/// register are dropped.
#[derive(Debug)]
pub struct Hardware {
    privilege: Privilege,
    this_core: PhantomData<*const ()>,
}

impl Hardware {
    /// Access from code that runs with `privilege`.
    ///
    /// # Safety
    ///
    /// The code must run with that privilege and stay on one core. Reads of the ID registers and,
    /// if the core has an AMU, accesses to it and to the physical system counter must be allowed
    /// by the higher levels or emulated by them. Nothing else may control this AMU meanwhile.
    pub const unsafe fn new(privilege: Privilege) -> Self {
        Self { privilege, this_core: PhantomData }
    }
}
