//! `MRC`, `MCR`, `MRRC` and `MCRR`.

use core::arch::asm;

use super::Hardware;
use crate::{A32Encoding, ExecutionState, Privilege, Register, Registers};

macro_rules! mrc {
    ($crn:literal, $crm:literal, $opc2:literal) => {{
        let value: u32;
        // SAFETY: reading these registers has no side effect, and the caller of `Hardware::new`
        // vouched that it is allowed.
        unsafe {
            asm!(
                concat!("mrc p15, 0, {}, c", $crn, ", c", $crm, ", ", $opc2),
                out(reg) value,
                options(nostack, preserves_flags),
            )
        };
        value
    }};
}

macro_rules! mrrc {
    ($opc1:literal, $crm:literal) => {{
        let (lower, upper): (u32, u32);
        // SAFETY: as for `mrc`.
        unsafe {
            asm!(
                concat!("mrrc p15, ", $opc1, ", {}, {}, c", $crm),
                out(reg) lower,
                out(reg) upper,
                options(nostack, preserves_flags),
            )
        };
        u64::from(upper) << 32 | u64::from(lower)
    }};
}

macro_rules! mcr {
    ($crm:literal, $opc2:literal, $value:ident) => {
        // SAFETY: the AMU's registers affect nothing but its counting, and the caller of
        // `Hardware::new` vouched for the right to write them.
        unsafe {
            asm!(
                concat!("mcr p15, 0, {}, c13, c", $crm, ", ", $opc2),
                in(reg) $value as u32,
                options(nostack, preserves_flags),
            )
        }
    };
}

macro_rules! mcrr {
    ($opc1:literal, $crm:literal, $value:ident) => {
        // SAFETY: as for `mcr`.
        unsafe {
            asm!(
                concat!("mcrr p15, ", $opc1, ", {}, {}, c", $crm),
                in(reg) $value as u32,
                in(reg) ($value >> 32) as u32,
                options(nostack, preserves_flags),
            )
        }
    };
}

/// Accesses `$register`, if it is in the rows of `CRm: opc2…;` or of `CRm: opc1…;`.
macro_rules! choose {
    (
        read $register:ident;
        words { $($crm:literal: $($opc2:literal)+;)+ }
        doublewords { $($wide:literal: $($opc1:literal)+;)+ }
    ) => {
        match $register.a32() {
            $($(Some(A32Encoding::Word { crm: $crm, opc2: $opc2 }) => mrc!(13, $crm, $opc2).into(),)+)+
            $($(Some(A32Encoding::Doubleword { opc1: $opc1, crm: $wide }) => mrrc!($opc1, $wide),)+)+
            _ => 0,
        }
    };
    (
        write $register:ident, $value:ident;
        words { $($crm:literal: $($opc2:literal)+;)+ }
        doublewords { $($wide:literal: $($opc1:literal)+;)+ }
    ) => {
        match $register.a32() {
            $($(Some(A32Encoding::Word { crm: $crm, opc2: $opc2 }) => mcr!($crm, $opc2, $value),)+)+
            $($(Some(A32Encoding::Doubleword { opc1: $opc1, crm: $wide }) => {
                mcrr!($opc1, $wide, $value)
            })+)+
            _ => {}
        }
    };
}

impl Registers for Hardware {
    fn state(&self) -> ExecutionState {
        ExecutionState::Aarch32
    }

    fn privilege(&self) -> Privilege {
        self.privilege
    }

    #[inline]
    fn pfr0(&mut self) -> u64 {
        mrc!(0, 1, 0).into()
    }

    #[inline]
    fn midr(&mut self) -> u32 {
        mrc!(0, 0, 0)
    }

    #[inline]
    fn cntfrq(&mut self) -> u32 {
        mrc!(14, 0, 0)
    }

    #[inline]
    fn cntpct(&mut self) -> u64 {
        mrrc!(0, 14)
    }

    #[inline]
    fn read(&mut self, register: Register) -> u64 {
        choose! {
            read register;
            words {
                2: 0 1 2 3 4 5;
                3: 0 1;
                6: 0 1 2 3;
                14: 0 1 2 3 4 5 6 7;
                15: 0 1 2 3 4 5 6 7;
            }
            doublewords {
                0: 0 1 2 3;
                4: 0 1 2 3 4 5 6 7;
                5: 0 1 2 3 4 5 6 7;
            }
        }
    }

    #[inline]
    fn write(&mut self, register: Register, value: u64) {
        choose! {
            write register, value;
            words {
                2: 0 3 4 5;
                3: 0 1;
                14: 0 1 2 3 4 5 6 7;
                15: 0 1 2 3 4 5 6 7;
            }
            doublewords {
                0: 0 1 2 3;
                4: 0 1 2 3 4 5 6 7;
                5: 0 1 2 3 4 5 6 7;
            }
        }
    }

    #[inline]
    fn synchronise(&mut self) {
        // SAFETY: a barrier changes no state.
        unsafe { asm!("isb", options(nostack, preserves_flags)) }
    }
}
