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
    /// The third Sampled Instruction Event Register, from POWER10 on.
    Sier3,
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

    /// Tells a hypervisor whether it must keep the monitor's registers when it dispatches another
    /// partition, and returns what it had been told. Without a hypervisor there is nothing to do.
    fn set_in_use(&mut self, in_use: bool) -> bool {
        in_use
    }
}

impl<R: Registers + ?Sized> Registers for &mut R {
    fn read(&mut self, register: Spr) -> u64 {
        R::read(self, register)
    }

    fn write(&mut self, register: Spr, value: u64) {
        R::write(self, register, value);
    }

    fn set_in_use(&mut self, in_use: bool) -> bool {
        R::set_in_use(self, in_use)
    }
}

#[cfg(target_arch = "powerpc64")]
pub use hardware::Hardware;

#[cfg(target_arch = "powerpc64")]
#[expect(unsafe_code, reason = "mfspr and mtspr need inline assembly")]
mod hardware {
    use core::arch::asm;
    use core::ptr::NonNull;

    use super::{Pmc, Registers, Spr};
    use crate::Pvr;

    /// The registers of the hardware thread that runs this code. It cannot be sent to another.
    #[derive(Debug)]
    pub struct Hardware {
        /// The byte of the Virtual Processor Area that says that the monitor is in use.
        in_use: Option<NonNull<u8>>,
    }

    /// That byte's offset, as PAPR lays the area out.
    const VPA_PMCS_IN_USE: usize = 0xbb;

    impl Hardware {
        /// Takes charge of this thread's performance monitor.
        ///
        /// # Safety
        ///
        /// While the value lives, the code that uses it must run in privileged or hypervisor state
        /// on one hardware thread of a POWER8 or later, to which any hypervisor has granted the
        /// performance monitor, and nothing else may program that monitor. Before POWER10,
        /// [`Spr::Mmcr3`], [`Spr::Sier2`] and [`Spr::Sier3`] must not be used. Alerts may be
        /// enabled only while external interrupts are masked or a handler is installed at 0xf00.
        pub const unsafe fn new() -> Self {
            Self { in_use: None }
        }

        /// The same in a partition, whose hypervisor keeps the counters across a dispatch only
        /// while the Virtual Processor Area says that they are in use. [`Pmu`](crate::Pmu) then
        /// says so for as long as it lives.
        ///
        /// # Safety
        ///
        /// As for [`Hardware::new`]. `vpa` is the area that `H_REGISTER_VPA` registered for this
        /// thread, and stays mapped while the value lives.
        pub const unsafe fn in_partition(vpa: NonNull<u8>) -> Self {
            // SAFETY: the area has at least 640 bytes.
            Self { in_use: Some(unsafe { vpa.add(VPA_PMCS_IN_USE) }) }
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
                Spr::Sier3 => $access::<753> $arguments,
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

        fn set_in_use(&mut self, in_use: bool) -> bool {
            let Some(byte) = self.in_use else { return in_use };
            // SAFETY: the caller of `in_partition` vouched for the area. The hypervisor reads it.
            unsafe {
                let before = byte.read_volatile();
                byte.write_volatile(in_use.into());
                before != 0
            }
        }
    }
}
