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

/// Defines `access` over rows of `CRm: opc2…;`, or for doublewords `CRm: opc1…;`.
macro_rules! registers {
    (
        read_only { $($ro_crm:literal: $($ro_opc2:literal)+;)+ }
        writable { $($crm:literal: $($opc2:literal)+;)+ }
        doublewords { $($wide:literal: $($opc1:literal)+;)+ }
    ) => {
        /// Writes `value` if there is one, and reads otherwise.
        #[inline]
        fn access(register: Register, value: Option<u64>) -> u64 {
            match register.a32() {
                Some(A32Encoding::Word { crm, opc2 }) => match (crm, opc2, value) {
                    $($(($ro_crm, $ro_opc2, None) => return mrc!(13, $ro_crm, $ro_opc2).into(),)+)+
                    $($(($crm, $opc2, None) => return mrc!(13, $crm, $opc2).into(),)+)+
                    $($(($crm, $opc2, Some(value)) => mcr!($crm, $opc2, value),)+)+
                    _ => {}
                },
                Some(A32Encoding::Doubleword { opc1, crm }) => match (crm, opc1, value) {
                    $($(($wide, $opc1, None) => return mrrc!($opc1, $wide),)+)+
                    $($(($wide, $opc1, Some(value)) => mcrr!($opc1, $wide, value),)+)+
                    _ => {}
                },
                None => {}
            }
            0
        }
    };
}

registers! {
    read_only {
        2: 1 2;
        6: 0 1 2 3;
    }
    writable {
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
