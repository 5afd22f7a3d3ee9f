//! The controls outside the AMU that trap an access to it, or offset what a read returns.
//!
//! They live in registers that serve many other features, so this crate names the bits and leaves
//! the writing to the code that owns those registers.

use crate::{Counter, Group, Privilege, Register};

/// TAM in CPTR_EL2, HCPTR and CPTR_EL3: trap the lower levels' accesses.
pub const CPTR_TAM: u64 = 1 << 30;
/// AMVOFFEN in HCR_EL2: enable the virtual offsets.
pub const HCR_EL2_AMVOFFEN: u64 = 1 << 51;
/// AMVOFFEN in SCR_EL3: enable the virtual offsets, and let EL2 reach them.
pub const SCR_EL3_AMVOFFEN: u64 = 1 << 35;
/// The exception class that an AArch64 trap reports.
pub const EXCEPTION_CLASS: u8 = 0x18;

const HCR_EL2_TGE: u64 = 1 << 27;
const HCR_EL2_E2H: u64 = 1 << 34;

/// The bit of HAFGRTR_EL2 that traps reads of `register` from EL0 and EL1, if there is one.
pub const fn hafgrtr_bit(register: Register) -> Option<u64> {
    const fn of_counter(counter: Counter, group1_first: u8) -> u8 {
        match counter.group() {
            Group::Architected => 1 + counter.number(),
            Group::Auxiliary => group1_first + 2 * counter.number(),
        }
    }
    let bit = match register {
        Register::Amcntenclr(Group::Architected) | Register::Amcntenset(Group::Architected) => 0,
        Register::Amcntenclr(Group::Auxiliary) | Register::Amcntenset(Group::Auxiliary) => 17,
        Register::Amevcntr(counter) => of_counter(counter, 18),
        Register::Amevtyper(counter) if counter.architected_event().is_none() => {
            of_counter(counter, 19)
        }
        _ => return None,
    };
    Some(1 << bit)
}

/// The values of EL2's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct El2 {
    /// HCR_EL2.
    pub hcr: u64,
    /// CPTR_EL2.
    pub cptr: u64,
    /// HAFGRTR_EL2; zero without fine-grained traps.
    pub hafgrtr: u64,
}

/// The values of EL3's registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct El3 {
    /// SCR_EL3.
    pub scr: u64,
    /// CPTR_EL3.
    pub cptr: u64,
}

/// How the higher levels are set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    /// `None` if EL2 is absent, or not enabled in this security state.
    pub el2: Option<El2>,
    /// `None` if EL3 is absent.
    pub el3: Option<El3>,
}

impl Controls {
    /// The exception level to which a read of `register` traps, if it does. `user_access` is
    /// AMUSERENR.EN.
    pub fn read_trap(&self, from: Privilege, register: Register, user_access: bool) -> Option<u8> {
        let level = from.level();
        let el2 = self.el2.filter(|_| level < 2).unwrap_or_default();
        let el3 = self.el3.filter(|_| level < 3);
        // EL0 may always read AMUSERENR, to learn whether it may read the rest.
        if level == 0 && !user_access && register != Register::Amuserenr {
            return Some(if el2.hcr & HCR_EL2_TGE != 0 { 2 } else { 1 });
        }
        let fine_grained = !self.is_host() && el2.hafgrtr & hafgrtr_bit(register).unwrap_or(0) != 0;
        if el2.cptr & CPTR_TAM != 0 || fine_grained {
            return Some(2);
        }
        let is_offset = matches!(register, Register::Amevcntvoff(_));
        el3.filter(|el3| el3.cptr & CPTR_TAM != 0 || is_offset && el3.scr & SCR_EL3_AMVOFFEN == 0)
            .map(|_| 3)
    }

    /// Whether, on a core with AMUv1p1, a read returns the count less its virtual offset.
    pub fn offsets_apply(&self, from: Privilege) -> bool {
        from.level() < 2
            && !self.is_host()
            && self.el2.is_some_and(|el2| el2.hcr & HCR_EL2_AMVOFFEN != 0)
            && self.el3.is_none_or(|el3| el3.scr & SCR_EL3_AMVOFFEN != 0)
    }

    /// Whether EL0 runs directly under a host kernel at EL2, rather than in a guest.
    fn is_host(&self) -> bool {
        const HOST: u64 = HCR_EL2_E2H | HCR_EL2_TGE;
        self.el2.is_some_and(|el2| el2.hcr & HOST == HOST)
    }
}
