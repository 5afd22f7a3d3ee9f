//! A C interface to hwtally's four drivers and its sample buffer.
//!
//! `include/hwtally.h` is generated from this crate, and is its reference. The crate checks
//! arguments and turns errors into codes; all the work is the drivers'. Its tests call the same
//! functions with the drivers' models in place of the hardware.
#![cfg_attr(not(test), no_std)]
#![expect(unsafe_code, reason = "the C interface")]
#![expect(non_camel_case_types, reason = "the names are those of the header")]
#![expect(clippy::missing_safety_doc, reason = "pointers must be valid, as for any C function")]

pub mod status;
mod storage;

pub mod buffer;

#[cfg(any(test, target_arch = "aarch64", target_arch = "arm"))]
pub mod pmu;

#[cfg(any(test, target_arch = "aarch64", target_arch = "arm"))]
pub mod amu;

#[cfg(any(test, target_arch = "powerpc64"))]
pub mod power;

pub mod ddr;

#[cfg(test)]
mod tests;

/// A panic would be a fault in this library. It stops at an instruction that traps.
#[cfg(all(feature = "panic-handler", not(test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        // SAFETY: the instruction only raises an exception.
        #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
        unsafe {
            core::arch::asm!("udf #0");
        }
        // SAFETY: the same.
        #[cfg(target_arch = "powerpc64")]
        unsafe {
            core::arch::asm!("trap");
        }
        core::hint::spin_loop();
    }
}
