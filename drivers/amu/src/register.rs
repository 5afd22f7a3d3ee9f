//! The AMU's system registers: their encodings, and the trait that reaches them.
//!
//! Names and layouts are those of the Arm Architecture Reference Manual's Activity Monitors
//! register descriptions.

use crate::{Counter, CounterSet, Group};

/// AMCR: stop counting while the core is halted for debug.
pub(crate) const AMCR_HDBG: u64 = 1 << 10;
/// AMCR: group 1 reads as zero below the highest level.
pub(crate) const AMCR_CG1RZ: u64 = 1 << 17;
/// AMCFGR: AMCR.HDBG is supported.
pub(crate) const AMCFGR_HDBG: u64 = 1 << 24;
/// AMUSERENR: EL0 may access the AMU.
pub(crate) const AMUSERENR_EN: u64 = 1;

/// A register of the AMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Register {
    /// Control.
    Amcr,
    /// Configuration. Read-only.
    Amcfgr,
    /// The size of each group. Read-only.
    Amcgcr,
    /// EL0's access.
    Amuserenr,
    /// Which counters of group 1 exist and have offsets. Read-only; AMUv1p1 in AArch64 only.
    Amcg1idr,
    /// Disables the counters whose bits are written as 1. Reads as the enables.
    Amcntenclr(Group),
    /// Enables the counters whose bits are written as 1. Reads as the enables.
    Amcntenset(Group),
    /// A counter's value.
    Amevcntr(Counter),
    /// A counter's event number.
    Amevtyper(Counter),
    /// A counter's virtual offset. AMUv1p1 in AArch64 only.
    Amevcntvoff(Counter),
}

/// The operands of `MRS` and `MSR`. Every AMU register has op0 3 and CRn 13.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct A64Encoding {
    /// op1.
    pub op1: u8,
    /// CRm.
    pub crm: u8,
    /// op2.
    pub op2: u8,
}

/// The operands of an access to coprocessor 15.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum A32Encoding {
    /// `MRC` and `MCR`, with opc1 0 and CRn 13.
    Word {
        /// CRm.
        crm: u8,
        /// opc2.
        opc2: u8,
    },
    /// `MRRC` and `MCRR`.
    Doubleword {
        /// opc1.
        opc1: u8,
        /// CRm.
        crm: u8,
    },
}

impl Register {
    /// Every register that the architecture defines.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let single = [Self::Amcr, Self::Amcfgr, Self::Amcgcr, Self::Amuserenr, Self::Amcg1idr];
        let groups = [Group::Architected, Group::Auxiliary].into_iter();
        let counters = (CounterSet::GROUP0 | CounterSet::GROUP1).iter();
        single
            .into_iter()
            .chain(groups.flat_map(|group| [Self::Amcntenclr(group), Self::Amcntenset(group)]))
            .chain(
                counters
                    .flat_map(|n| [Self::Amevcntr(n), Self::Amevtyper(n), Self::Amevcntvoff(n)]),
            )
            .filter(|register| register.a64().is_some())
    }

    /// The register with this encoding, as in the syndrome of a trapped access.
    pub fn from_a64(encoding: A64Encoding) -> Option<Self> {
        Self::all().find(|register| register.a64() == Some(encoding))
    }

    /// The AArch64 encoding. [`Counter::CONSTANT_CYCLES`] has no offset register.
    #[inline]
    pub const fn a64(self) -> Option<A64Encoding> {
        let (op1, (crm, op2)) = match self {
            Self::Amcr => (3, (2, 0)),
            Self::Amcfgr => (3, (2, 1)),
            Self::Amcgcr => (3, (2, 2)),
            Self::Amuserenr => (3, (2, 3)),
            Self::Amcntenclr(Group::Architected) => (3, (2, 4)),
            Self::Amcntenset(Group::Architected) => (3, (2, 5)),
            Self::Amcg1idr => (3, (2, 6)),
            Self::Amcntenclr(Group::Auxiliary) => (3, (3, 0)),
            Self::Amcntenset(Group::Auxiliary) => (3, (3, 1)),
            Self::Amevcntr(counter) => (3, banked(counter, 4, 12)),
            Self::Amevtyper(counter) => (3, banked(counter, 6, 14)),
            Self::Amevcntvoff(Counter::CONSTANT_CYCLES) => return None,
            Self::Amevcntvoff(counter) => (4, banked(counter, 8, 10)),
        };
        Some(A64Encoding { op1, crm, op2 })
    }

    /// The AArch32 encoding. That state has no offsets and no AMCG1IDR.
    #[inline]
    pub const fn a32(self) -> Option<A32Encoding> {
        match (self, self.a64()) {
            (Self::Amcg1idr | Self::Amevcntvoff(_), _) | (_, None) => None,
            (Self::Amevcntr(counter), _) => {
                let (crm, opc1) = banked(counter, 0, 4);
                Some(A32Encoding::Doubleword { opc1, crm })
            }
            (_, Some(A64Encoding { crm, op2, .. })) => Some(A32Encoding::Word { crm, opc2: op2 }),
        }
    }
}

/// A counter's CRm and its place there. Each CRm holds eight, from its group's first.
#[inline]
const fn banked(counter: Counter, group0_crm: u8, group1_crm: u8) -> (u8, u8) {
    let first = match counter.group() {
        Group::Architected => group0_crm,
        Group::Auxiliary => group1_crm,
    };
    (first + counter.number() / 8, counter.number() % 8)
}

/// The instruction set that the registers are reached from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExecutionState {
    /// AArch64.
    Aarch64,
    /// AArch32.
    Aarch32,
}

/// The exception level that the code runs at, and whether the core has a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Privilege {
    /// An application.
    El0,
    /// A kernel under a hypervisor or firmware.
    El1,
    /// A kernel on a core with neither EL2 nor EL3.
    HighestEl1,
    /// A hypervisor under firmware.
    El2,
    /// A hypervisor on a core without EL3.
    HighestEl2,
    /// Firmware.
    El3,
}

impl Privilege {
    /// The exception level, from 0 to 3.
    pub const fn level(self) -> u8 {
        match self {
            Self::El0 => 0,
            Self::El1 | Self::HighestEl1 => 1,
            Self::El2 | Self::HighestEl2 => 2,
            Self::El3 => 3,
        }
    }

    /// Whether this is the highest implemented level, which alone may control the counters.
    pub const fn is_highest(self) -> bool {
        matches!(self, Self::HighestEl1 | Self::HighestEl2 | Self::El3)
    }
}

/// Access to one core's AMU, and to the few other registers that make sense of it.
pub trait Registers {
    /// The execution state of the accesses.
    fn state(&self) -> ExecutionState;
    /// The privilege of the accesses.
    fn privilege(&self) -> Privilege;
    /// ID_AA64PFR0_EL1, or ID_PFR0 in AArch32.
    fn pfr0(&mut self) -> u64;
    /// MIDR.
    fn midr(&mut self) -> u32;
    /// CNTFRQ: the system counter's rate in Hz.
    fn cntfrq(&mut self) -> u32;
    /// CNTPCT: the system counter.
    fn cntpct(&mut self) -> u64;
    /// Reads a register, which must exist.
    fn read(&mut self, register: Register) -> u64;
    /// Writes a register, which must exist and be writable at this level.
    fn write(&mut self, register: Register, value: u64);
    /// Makes earlier writes take effect, and keeps later reads from running ahead (`ISB`).
    fn synchronise(&mut self);
}
