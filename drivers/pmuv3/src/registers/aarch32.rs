//! Coprocessor 15. The encodings are AArch64's CRn, CRm and op2, with opc1 0.

#![expect(unsafe_code, reason = "system registers")]

use core::arch::asm;

use super::{Register, Registers, SystemRegisters, with_literal_index};
use crate::{Identity, Version};

// No macro says `nomem`: the compiler must not move the code being measured across them.

macro_rules! mrc {
    ($crn:literal, $crm:expr, $opc2:expr) => {{
        let value: u32;
        // SAFETY: the read changes no memory, and `SystemRegisters::new` vouched for the access.
        unsafe {
            asm!("mrc p15, 0, {}, c{}, c{}, {}", out(reg) value, const $crn, const $crm,
                const $opc2, options(nostack, preserves_flags));
        }
        value
    }};
}

macro_rules! mcr {
    ($crn:literal, $crm:expr, $opc2:expr, $value:expr) => {
        // SAFETY: the write changes only the PMU, which `SystemRegisters::new` made ours.
        unsafe {
            asm!("mcr p15, 0, {}, c{}, c{}, {}", in(reg) $value as u32, const $crn, const $crm,
                const $opc2, options(nostack, preserves_flags))
        }
    };
}

macro_rules! read_bank {
    ($n:literal, ($first_crm:literal)) => {
        mrc!(14, $first_crm + $n / 8, $n & 7)
    };
}

macro_rules! write_bank {
    ($n:literal, ($first_crm:literal, $value:expr)) => {
        mcr!(14, $first_crm + $n / 8, $n & 7, $value)
    };
}

/// Gives each register's CRn, CRm and opc2 once, for both directions.
macro_rules! access {
    ($($name:ident: $crn:literal $crm:literal $opc2:literal,)*) => {
        #[inline(always)]
        fn read(&mut self, register: Register) -> u64 {
            let lower = match register {
                $(Register::$name => mrc!($crn, $crm, $opc2),)*
                Register::Pmccntr => return read_cycles(),
                Register::Pmceid0 => return self.pmceid(mrc!(9, 12, 6), || mrc!(9, 14, 4)),
                Register::Pmceid1 => return self.pmceid(mrc!(9, 12, 7), || mrc!(9, 14, 5)),
                Register::Pmmir => mrc!(9, 14, 6),
                Register::Pmswinc | Register::Pmuacr | Register::Pmicntr | Register::Pmicfiltr => 0,
                Register::Pmevcntr(index) => with_literal_index!(index, read_bank(8)),
                Register::Pmevtyper(index) => with_literal_index!(index, read_bank(12)),
            };
            lower.into()
        }

        #[inline(always)]
        fn write(&mut self, register: Register, value: u64) {
            match register {
                $(Register::$name => mcr!($crn, $crm, $opc2, value),)*
                Register::Pmccntr => write_cycles(value),
                Register::Pmceid0 | Register::Pmceid1 | Register::Pmmir => {}
                Register::Pmuacr | Register::Pmicntr | Register::Pmicfiltr => {}
                Register::Pmswinc => mcr!(9, 12, 4, value),
                Register::Pmevcntr(index) => with_literal_index!(index, write_bank(8, value)),
                Register::Pmevtyper(index) => with_literal_index!(index, write_bank(12, value)),
            }
        }
    };
}

impl Registers for SystemRegisters {
    fn identify(&mut self) -> Option<Identity> {
        let (dfr0, pfr1) = (mrc!(0, 1, 2), mrc!(0, 1, 1));
        Some(Identity::from_aarch32(dfr0, pfr1)?.with_midr(mrc!(0, 0, 0)))
    }

    access! {
        Pmcr: 9 12 0,
        Pmcntenset: 9 12 1,
        Pmcntenclr: 9 12 2,
        Pmovsclr: 9 12 3,
        Pmselr: 9 12 5,
        Pmuserenr: 9 14 0,
        Pmintenset: 9 14 1,
        Pmintenclr: 9 14 2,
        Pmovsset: 9 14 3,
        Pmccfiltr: 14 15 7,
    }

    #[inline(always)]
    fn synchronize(&mut self) {
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) }
    }
}

impl SystemRegisters {
    /// The upper halves are registers of their own, which came with PMUv3p1.
    fn pmceid(&mut self, lower: u32, upper: impl FnOnce() -> u32) -> u64 {
        let has_upper = self.identify().is_some_and(|core| core.version >= Version::V3p1);
        join(lower, if has_upper { upper() } else { 0 })
    }
}

fn join(lower: u32, upper: u32) -> u64 {
    u64::from(upper) << 32 | u64::from(lower)
}

#[inline(always)]
fn read_cycles() -> u64 {
    let (lower, upper);
    // SAFETY: as for `mrc!`.
    unsafe {
        asm!("mrrc p15, 0, {}, {}, c9", out(reg) lower, out(reg) upper,
            options(nostack, preserves_flags));
    }
    join(lower, upper)
}

#[inline(always)]
fn write_cycles(value: u64) {
    // SAFETY: as for `mcr!`.
    unsafe {
        asm!("mcrr p15, 0, {}, {}, c9", in(reg) value as u32, in(reg) (value >> 32) as u32,
            options(nostack, preserves_flags));
    }
}
