//! `MRS` and `MSR`.

use core::arch::asm;

use super::Hardware;
use crate::{A64Encoding, ExecutionState, Privilege, Register, Registers};

macro_rules! mrs {
    ($($name:expr),+) => {{
        let value: u64;
        // SAFETY: reading these registers has no side effect, and the caller of `Hardware::new`
        // vouched that it is allowed.
        unsafe { asm!(concat!("mrs {}, ", $($name),+), out(reg) value, options(nostack, preserves_flags)) };
        value
    }};
}

macro_rules! read {
    ($op1:literal, $crm:literal, $op2:literal) => {
        mrs!("s3_", $op1, "_c13_c", $crm, "_", $op2)
    };
}

macro_rules! write {
    ($op1:literal, $crm:literal, $op2:literal, $value:ident) => {
        // SAFETY: the AMU's registers affect nothing but its counting, and the caller of
        // `Hardware::new` vouched for the right to write them.
        unsafe {
            asm!(
                concat!("msr s3_", $op1, "_c13_c", $crm, "_", $op2, ", {}"),
                in(reg) $value,
                options(nostack, preserves_flags),
            )
        }
    };
}

/// Defines `access` over rows of `op1, CRm: op2…;`.
macro_rules! registers {
    (
        read_only { $($ro_op1:literal, $ro_crm:literal: $($ro_op2:literal)+;)+ }
        writable { $($op1:literal, $crm:literal: $($op2:literal)+;)+ }
    ) => {
        /// Writes `value` if there is one, and reads otherwise.
        #[inline]
        fn access(register: Register, value: Option<u64>) -> u64 {
            let Some(A64Encoding { op1, crm, op2 }) = register.a64() else { return 0 };
            match (op1, crm, op2, value) {
                $($(($ro_op1, $ro_crm, $ro_op2, None) => return read!($ro_op1, $ro_crm, $ro_op2),)+)+
                $($(($op1, $crm, $op2, None) => return read!($op1, $crm, $op2),)+)+
                $($(($op1, $crm, $op2, Some(value)) => write!($op1, $crm, $op2, value),)+)+
                _ => {}
            }
            0
        }
    };
}

registers! {
    read_only {
        3, 2: 1 2 6;
        3, 6: 0 1 2 3;
    }
    writable {
        3, 2: 0 3 4 5;
        3, 3: 0 1;
        3, 4: 0 1 2 3;
        3, 12: 0 1 2 3 4 5 6 7;
        3, 13: 0 1 2 3 4 5 6 7;
        3, 14: 0 1 2 3 4 5 6 7;
        3, 15: 0 1 2 3 4 5 6 7;
        4, 8: 0 2 3;
        4, 10: 0 1 2 3 4 5 6 7;
        4, 11: 0 1 2 3 4 5 6 7;
    }
}

impl Registers for Hardware {
    fn state(&self) -> ExecutionState {
        ExecutionState::Aarch64
    }

    fn privilege(&self) -> Privilege {
        self.privilege
    }

    #[inline]
    fn pfr0(&mut self) -> u64 {
        mrs!("id_aa64pfr0_el1")
    }

    #[inline]
    fn midr(&mut self) -> u32 {
        mrs!("midr_el1") as u32
    }

    #[inline]
    fn cntfrq(&mut self) -> u32 {
        mrs!("cntfrq_el0") as u32
    }

    #[inline]
    fn cntpct(&mut self) -> u64 {
        mrs!("cntpct_el0")
    }

    #[inline]
    fn read(&mut self, register: Register) -> u64 {
        access(register, None)
    }

    #[inline]
    fn write(&mut self, register: Register, value: u64) {
        access(register, Some(value));
    }

    #[inline]
    fn synchronise(&mut self) {
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) }
    }
}
