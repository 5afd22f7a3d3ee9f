//! Register access, which is all that differs between a real core and the model.

#[cfg(target_arch = "arm")]
mod aarch32;
#[cfg(target_arch = "aarch64")]
mod aarch64;

use crate::{Identity, Index};

/// The PMU's system registers, under the manual's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Register {
    /// Control.
    Pmcr,
    /// Enables the counters written as 1.
    Pmcntenset,
    /// Disables the counters written as 1.
    Pmcntenclr,
    /// Sets the overflow flags written as 1.
    Pmovsset,
    /// Clears the overflow flags written as 1.
    Pmovsclr,
    /// Enables the overflow interrupts written as 1.
    Pmintenset,
    /// Disables the overflow interrupts written as 1.
    Pmintenclr,
    /// Software increment. Write-only.
    Pmswinc,
    /// The counter selector. The driver never depends on it, but saves it for other software.
    Pmselr,
    /// Events 0x00 to 0x1f and 0x4000 to 0x401f. Read-only.
    Pmceid0,
    /// Events 0x20 to 0x3f and 0x4020 to 0x403f. Read-only.
    Pmceid1,
    /// Machine identification (PMUv3p4). Read-only.
    Pmmir,
    /// EL0's permissions.
    Pmuserenr,
    /// EL0's counters (PMUv3p9, AArch64).
    Pmuacr,
    /// The cycle counter.
    Pmccntr,
    /// The cycle counter's filter.
    Pmccfiltr,
    /// The instruction counter (FEAT_PMUv3_ICNTR, AArch64).
    Pmicntr,
    /// The instruction counter's filter.
    Pmicfiltr,
    /// An event counter.
    Pmevcntr(Index),
    /// An event counter's event and filter.
    Pmevtyper(Index),
}

/// One core's PMU registers.
///
/// [`Pmu`](crate::Pmu) touches only registers that the core has. From AArch32, the upper half of a
/// 32-bit register reads as 0 and ignores writes.
pub trait Registers {
    /// Reads the ID registers; `None` if there is no PMUv3.
    fn identify(&mut self) -> Option<Identity>;

    /// Reads a register. A write-only one gives 0.
    fn read(&mut self, register: Register) -> u64;

    /// Writes a register. A read-only one is left alone.
    fn write(&mut self, register: Register, value: u64);

    /// Makes earlier writes take effect before any later instruction: an ISB.
    fn synchronize(&mut self);
}

/// The registers of the core that the code runs on. It implements [`Registers`] on AArch64 and
/// AArch32.
#[derive(Debug)]
pub struct SystemRegisters {
    /// Another core has other registers, so this is neither `Send` nor `Sync`.
    one_core: core::marker::PhantomData<*const ()>,
}

#[expect(unsafe_code, reason = "the caller vouches for the hardware, once")]
impl SystemRegisters {
    /// Access to this core's PMU. An interrupt handler may make its own for a
    /// [`Sampler`](crate::Sampler).
    ///
    /// # Safety
    ///
    /// The code runs at EL1 or above and stays on this core for as long as it uses the value; no
    /// higher level turns PMU accesses into faults; and no other software relies on the registers
    /// that are written through it.
    pub const unsafe fn new() -> Self {
        Self { one_core: core::marker::PhantomData }
    }
}

/// Runs `$access!(n, ...)` with the event counter's number as a literal. An instruction names its
/// register outright, and going through PMSELR instead would race with interrupt handlers.
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
macro_rules! with_literal_index {
    ($index:expr, $access:ident $arguments:tt) => {
        with_literal_index!(@ $index, $access $arguments,
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29)
    };
    (@ $index:expr, $access:ident $arguments:tt, $($number:literal)*) => {
        match $index.get() {
            $($number => $access!($number, $arguments),)*
            _ => $access!(30, $arguments),
        }
    };
}
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
use with_literal_index;
