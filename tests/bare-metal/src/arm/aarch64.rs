//! Start-up in AArch64, at whichever exception level is highest, and visits to the levels below.

use core::arch::{asm, global_asm};

use hwtally_pmuv3::fields::MdcrEl3;

global_asm!(include_str!("aarch64.s"), exception = sym exception);

unsafe extern "C" {
    /// Runs two instructions for each turn in x0, then makes a supervisor call.
    fn spin_below();
    /// Reads the cycle counter, then makes a supervisor call.
    fn read_cycles_below();
    /// Enters `code` with `spsr`, and returns the syndrome of the first exception that it takes.
    fn visit(argument: usize, code: unsafe extern "C" fn(), spsr: u64) -> u64;
}

const CLASS_SUPERVISOR_CALL: u64 = 0x15;

extern "C" fn exception(syndrome: u64, address: usize) -> ! {
    panic!("exception with syndrome {syndrome:#x} at {address:#x}");
}

pub(super) type Registers = hwtally_pmuv3::SystemRegisters;

pub(super) fn registers(system: Registers) -> Registers {
    system
}

pub(super) fn exception_level() -> u64 {
    let current: u64;
    // SAFETY: it only reads.
    unsafe { asm!("mrs {}, CurrentEL", out(reg) current, options(nomem, nostack)) };
    current >> 2
}

pub(super) fn permit_counting() {
    if exception_level() == 3 {
        choose_security_state(true);
        let secure_too = MdcrEl3::new().with_spme(true).into_bits();
        // SAFETY: the image uses none of the debug features that this register also controls.
        unsafe { asm!("msr MDCR_EL3, {}", "isb", in(reg) secure_too, options(nostack)) };
    }
}

/// Runs two instructions `turns` times.
#[inline(always)]
pub(crate) fn spin(turns: usize) {
    // SAFETY: it touches one register and the flags.
    unsafe { asm!("2: subs {0}, {0}, #1", "b.ne 2b", inout(reg) turns => _, options(nostack)) };
}

/// An exception level below the image's own. Its security state matters only from EL3.
#[derive(Clone, Copy)]
pub(super) struct Below {
    pub(super) level: u64,
    pub(super) secure: bool,
}

impl Below {
    pub(super) fn spin(self, turns: usize) {
        assert_eq!(self.run(spin_below, turns), CLASS_SUPERVISOR_CALL);
    }

    pub(super) fn can_read_cycles(self) -> bool {
        self.run(read_cycles_below, 0) == CLASS_SUPERVISOR_CALL
    }

    /// Returns the class of the exception that ended `code`.
    fn run(self, code: unsafe extern "C" fn(), argument: usize) -> u64 {
        const INTERRUPTS_MASKED: u64 = 0xf << 6;
        assert!(self.level < exception_level());
        if exception_level() == 3 {
            choose_security_state(self.secure);
        }
        // SAFETY: both routines use only scratch registers, and the vectors bring control back.
        unsafe { visit(argument, code, INTERRUPTS_MASKED | self.level << 2) >> 26 }
    }
}

/// From EL3, sets the security state of the levels below.
fn choose_security_state(secure: bool) {
    const RES1: u64 = 0b11 << 4;
    const IRQ_TO_EL3: u64 = 1 << 1;
    const LOWER_LEVELS_AARCH64: u64 = 1 << 10;
    // QEMU stops the event counters wherever EL2 exists but is disabled.
    const SECURE_EL2: u64 = 1 << 18;
    let control = RES1 | IRQ_TO_EL3 | LOWER_LEVELS_AARCH64 | SECURE_EL2 | u64::from(!secure);
    // SAFETY: with the MMU off, both states see the same memory.
    unsafe { asm!("msr SCR_EL3, {}", "isb", in(reg) control, options(nostack)) };
}
