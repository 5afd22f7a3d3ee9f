//! Reading and writing the special-purpose registers.

use crate::Pmc;

/// A privileged special-purpose register of the performance monitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Spr {
    /// Monitor Mode Control Register 0.
    Mmcr0,
    /// Monitor Mode Control Register 1.
    Mmcr1,
    /// Monitor Mode Control Register 2.
    Mmcr2,
    /// Monitor Mode Control Register 3, from POWER10 on.
    Mmcr3,
    /// Monitor Mode Control Register A.
    Mmcra,
    /// Sampled Instruction Event Register.
    Sier,
    /// The second Sampled Instruction Event Register, from POWER10 on.
    Sier2,
    /// Sampled Instruction Address Register.
    Siar,
    /// Sampled Data Address Register.
    Sdar,
    /// The Control Register, whose bit 0 is the run latch.
    Ctrl,
    /// A counter.
    Pmc(Pmc),
}

/// Access to one hardware thread's performance monitor.
pub trait Registers {
    /// Reads a register, as `mfspr` does.
    fn read(&mut self, register: Spr) -> u64;

    /// Writes a register, as `mtspr` does. The write takes effect before the next instruction.
    fn write(&mut self, register: Spr, value: u64);
}

impl<R: Registers + ?Sized> Registers for &mut R {
    fn read(&mut self, register: Spr) -> u64 {
        R::read(self, register)
    }

    fn write(&mut self, register: Spr, value: u64) {
        R::write(self, register, value);
    }
}

#[cfg(target_arch = "powerpc64")]
pub use hardware::Hardware;

#[cfg(target_arch = "powerpc64")]
#[expect(unsafe_code, reason = "mfspr and mtspr need inline assembly")]
mod hardware {
    use core::arch::asm;
    use core::marker::PhantomData;

    use super::{Pmc, Registers, Spr};
    use crate::Pvr;

    /// The registers of the hardware thread that runs this code. It cannot be sent to another.
    #[derive(Debug)]
    pub struct Hardware(PhantomData<*mut ()>);

    impl Hardware {
        /// Takes charge of this thread's performance monitor.
        ///
        /// # Safety
        ///
        /// While the value lives, the code that uses it must run in privileged or hypervisor state
        /// on one hardware thread of a POWER8 or later, to which any hypervisor has granted the
        /// performance monitor, and nothing else may program that monitor. Before POWER10,
        /// [`Spr::Mmcr3`] and [`Spr::Sier2`] must not be used. Alerts may be enabled only while
        /// external interrupts are masked or a handler is installed at 0xf00.
        pub const unsafe fn new() -> Self {
            Self(PhantomData)
        }

        /// Reads the Processor Version Register.
        pub fn pvr(&self) -> Pvr {
            Pvr(mfspr::<287>() as u32)
        }
    }

    #[inline(always)]
    fn mfspr<const NUMBER: u16>() -> u64 {
        let value;
        // SAFETY: only a `Hardware` calls this, and its maker vouched for the privilege.
        unsafe { asm!("mfspr {}, {}", out(reg) value, const NUMBER, options(nostack)) };
        value
    }

    #[inline(always)]
    fn mtspr<const NUMBER: u16>(value: u64) {
        // SAFETY: as for `mfspr`. None of these registers changes memory or address translation.
        // The block may seem to touch memory, which keeps measured code on its own side of it.
        unsafe { asm!("mtspr {}, {}", "isync", const NUMBER, in(reg) value, options(nostack)) };
    }

    /// The register's number is part of the instruction, so each needs an instruction of its own.
    macro_rules! by_number {
        ($register:expr, $access:ident $arguments:tt, ctrl = $ctrl:literal) => {
            match $register {
                Spr::Ctrl => $access::<$ctrl> $arguments,
                Spr::Sier2 => $access::<752> $arguments,
                Spr::Mmcr3 => $access::<754> $arguments,
                Spr::Sier => $access::<784> $arguments,
                Spr::Mmcr2 => $access::<785> $arguments,
                Spr::Mmcra => $access::<786> $arguments,
                Spr::Pmc(Pmc::Pmc1) => $access::<787> $arguments,
                Spr::Pmc(Pmc::Pmc2) => $access::<788> $arguments,
                Spr::Pmc(Pmc::Pmc3) => $access::<789> $arguments,
                Spr::Pmc(Pmc::Pmc4) => $access::<790> $arguments,
                Spr::Pmc(Pmc::Pmc5) => $access::<791> $arguments,
                Spr::Pmc(Pmc::Pmc6) => $access::<792> $arguments,
                Spr::Mmcr0 => $access::<795> $arguments,
                Spr::Siar => $access::<796> $arguments,
                Spr::Sdar => $access::<797> $arguments,
                Spr::Mmcr1 => $access::<798> $arguments,
            }
        };
    }

    impl Registers for Hardware {
        #[inline]
        fn read(&mut self, register: Spr) -> u64 {
            by_number!(register, mfspr(), ctrl = 136)
        }

        #[inline]
        fn write(&mut self, register: Spr, value: u64) {
            by_number!(register, mtspr(value), ctrl = 152);
        }
    }
}
