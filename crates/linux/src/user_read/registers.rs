//! The instructions that read a counter and the clock from user space.

pub(super) use architecture::{clock, counter};

pub(super) const READABLE: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

#[cfg(target_arch = "x86_64")]
mod architecture {
    use std::arch::asm;

    /// # Safety
    /// An event's page must name `index` as readable.
    #[inline]
    pub(crate) unsafe fn counter(index: u32) -> Option<u64> {
        let (low, high): (u32, u32);
        // SAFETY: the caller's promise. The fence lets the measured code finish first.
        unsafe {
            asm!("lfence", "rdpmc", in("ecx") index, out("eax") low, out("edx") high, options(nostack));
        }
        Some(u64::from(high) << 32 | u64::from(low))
    }

    #[inline]
    pub(crate) fn clock() -> u64 {
        // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(target_arch = "aarch64")]
mod architecture {
    use std::arch::asm;

    /// The barrier lets the measured code finish first.
    macro_rules! mrs {
        ($register:expr) => {{
            let value: u64;
            // SAFETY: reading a system register touches no memory, and the kernel has opened it.
            unsafe { asm!("isb", concat!("mrs {}, ", $register), out(reg) value, options(nostack)) };
            value
        }};
    }

    /// # Safety
    /// An event's page must name `index` as readable.
    #[inline]
    pub(crate) unsafe fn counter(index: u32) -> Option<u64> {
        macro_rules! numbered {
            ($($number:literal)*) => {
                match index {
                    $($number => Some(mrs!(concat!("pmevcntr", $number, "_el0"))),)*
                    31 => Some(mrs!("pmccntr_el0")),
                    // PMICNTR_EL0, which older assemblers cannot name.
                    32 => Some(mrs!("s3_3_c9_c4_0")),
                    _ => None,
                }
            };
        }
        numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30)
    }

    #[inline]
    pub(crate) fn clock() -> u64 {
        mrs!("cntvct_el0")
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod architecture {
    /// # Safety
    /// None is needed: Linux offers no user-space reads here.
    pub(crate) unsafe fn counter(_: u32) -> Option<u64> {
        None
    }

    pub(crate) fn clock() -> u64 {
        0
    }
}
