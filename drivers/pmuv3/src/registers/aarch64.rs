//! MRS and MSR. Registers are spelt by their encodings, so any assembler accepts the newest.

#![expect(unsafe_code, reason = "system registers")]

use core::arch::asm;

use super::{Register, Registers, SystemRegisters, with_literal_index};
use crate::Identity;

// Neither macro says `nomem`: the compiler must not move the code being measured across them.

macro_rules! mrs {
    ($op1:literal, $crn:literal, $crm:expr, $op2:expr) => {{
        let value: u64;
        // SAFETY: the read changes no memory, and `SystemRegisters::new` vouched for the access.
        unsafe {
            asm!("mrs {}, S3_{}_C{}_C{}_{}", out(reg) value, const $op1, const $crn, const $crm,
                const $op2, options(nostack, preserves_flags));
        }
        value
    }};
}

macro_rules! msr {
    ($op1:literal, $crn:literal, $crm:expr, $op2:expr, $value:expr) => {
        // SAFETY: the write changes only the PMU, which `SystemRegisters::new` made ours.
        unsafe {
            asm!("msr S3_{}_C{}_C{}_{}, {}", const $op1, const $crn, const $crm, const $op2,
                in(reg) $value, options(nostack, preserves_flags))
        }
    };
}

macro_rules! read_bank {
    ($n:literal, ($first_crm:literal)) => {
        mrs!(3, 14, $first_crm + $n / 8, $n & 7)
    };
}

macro_rules! write_bank {
    ($n:literal, ($first_crm:literal, $value:expr)) => {
        msr!(3, 14, $first_crm + $n / 8, $n & 7, $value)
    };
}

/// Gives each register's op1, CRn, CRm and op2 once, for both directions.
macro_rules! access {
    ($($name:ident: $op1:literal $crn:literal $crm:literal $op2:literal,)*) => {
        #[inline(always)]
        fn read(&mut self, register: Register) -> u64 {
            match register {
                $(Register::$name => mrs!($op1, $crn, $crm, $op2),)*
                Register::Pmceid0 => mrs!(3, 9, 12, 6),
                Register::Pmceid1 => mrs!(3, 9, 12, 7),
                Register::Pmmir => mrs!(0, 9, 14, 6),
                Register::Pmswinc => 0,
                Register::Pmevcntr(index) => with_literal_index!(index, read_bank(8)),
                Register::Pmevtyper(index) => with_literal_index!(index, read_bank(12)),
            }
        }

        #[inline(always)]
        fn write(&mut self, register: Register, value: u64) {
            match register {
                $(Register::$name => msr!($op1, $crn, $crm, $op2, value),)*
                Register::Pmceid0 | Register::Pmceid1 | Register::Pmmir => {}
                Register::Pmswinc => msr!(3, 9, 12, 4, value),
                Register::Pmevcntr(index) => with_literal_index!(index, write_bank(8, value)),
                Register::Pmevtyper(index) => with_literal_index!(index, write_bank(12, value)),
            }
        }
    };
}

impl Registers for SystemRegisters {
    fn identify(&mut self) -> Option<Identity> {
        let (dfr0, dfr1, pfr0) = (mrs!(0, 0, 5, 0), mrs!(0, 0, 5, 1), mrs!(0, 0, 4, 0));
        Some(Identity::from_aarch64(dfr0, dfr1, pfr0)?.with_midr(mrs!(0, 0, 0, 0) as u32))
    }

    access! {
        Pmcr: 3 9 12 0,
        Pmcntenset: 3 9 12 1,
        Pmcntenclr: 3 9 12 2,
        Pmovsclr: 3 9 12 3,
        Pmselr: 3 9 12 5,
        Pmccntr: 3 9 13 0,
        Pmuserenr: 3 9 14 0,
        Pmintenset: 0 9 14 1,
        Pmintenclr: 0 9 14 2,
        Pmovsset: 3 9 14 3,
        Pmuacr: 0 9 14 4,
        Pmicntr: 3 9 4 0,
        Pmicfiltr: 3 9 6 0,
        Pmccfiltr: 3 14 15 7,
    }

    #[inline(always)]
    fn synchronize(&mut self) {
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) }
    }
}
