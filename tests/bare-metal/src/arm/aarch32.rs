//! Start-up in AArch32. The image stays in the Supervisor mode that it is entered in.

use core::arch::{asm, global_asm};

use hwtally_pmuv3::{Identity, Register, SystemRegisters};

global_asm!(
    ".section .text.start, \"ax\"",
    ".global _start",
    "_start:",
    "    ldr sp, =STACK_TOP",
    "    adr r0, 2f",
    "    mcr p15, 0, r0, c12, c0, 0", // VBAR
    "    b main",
    ".balign 32",
    "2:  .rept 8",
    "    b 3f",
    "    .endr",
    "3:  ldr sp, =STACK_TOP",
    "    mov r0, lr",
    "    b {exception}",
    exception = sym exception,
);

extern "C" fn exception(return_address: usize) -> ! {
    panic!("exception just before {return_address:#x}");
}

/// The driver's registers, but for the cycle counter: QEMU 10.0 lacks MRRC and MCRR for it, so
/// only its lower half can be reached here.
pub(super) struct Registers(SystemRegisters);

pub(super) fn registers(system: SystemRegisters) -> Registers {
    Registers(system)
}

impl hwtally_pmuv3::Registers for Registers {
    fn identify(&mut self) -> Option<Identity> {
        self.0.identify()
    }

    fn read(&mut self, register: Register) -> u64 {
        if register != Register::Pmccntr {
            return self.0.read(register);
        }
        let lower: u32;
        // SAFETY: it only reads the cycle counter.
        unsafe { asm!("mrc p15, 0, {}, c9, c13, 0", out(reg) lower, options(nostack)) };
        lower.into()
    }

    fn write(&mut self, register: Register, value: u64) {
        if register != Register::Pmccntr {
            return self.0.write(register, value);
        }
        // SAFETY: it writes only the cycle counter, which is ours.
        unsafe { asm!("mcr p15, 0, {}, c9, c13, 0", in(reg) value as u32, options(nostack)) };
    }

    fn synchronize(&mut self) {
        self.0.synchronize();
    }
}

pub(super) fn exception_level() -> u64 {
    let status: u32;
    // SAFETY: it only reads the CPSR.
    unsafe { asm!("mrs {}, cpsr", out(reg) status, options(nomem, nostack)) };
    const HYP_MODE: u32 = 0x1a;
    if status & 0x1f == HYP_MODE { 2 } else { 1 }
}

/// Non-secure PL1 needs no permission.
pub(super) fn permit_counting() {}

/// Runs two instructions `turns` times.
pub(super) fn spin(turns: usize) {
    // SAFETY: it touches one register and the flags.
    unsafe { asm!("2: subs {0}, {0}, #1", "bne 2b", inout(reg) turns => _, options(nostack)) };
}
