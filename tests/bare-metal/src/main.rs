//! Runs the drivers' real register access with no operating system, and reports on the console.
//!
//! Under `-icount shift=0` QEMU counts every instruction, and one cycle for each, so counts are
//! compared exactly.

#![no_std]
#![no_main]

#[cfg_attr(target_arch = "powerpc64", path = "power/mod.rs")]
#[cfg_attr(not(target_arch = "powerpc64"), path = "arm/mod.rs")]
mod machine;
#[cfg(not(target_arch = "arm"))]
mod profile;
mod report;

/// Entered from `_start`, with a stack. The host ends the emulator when it sees the last line.
#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    if let Err(error) = machine::run_checks() {
        report::fail("driver", error);
    }
    report::finish()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    report::fail("panic", info.message());
    report::finish()
}
