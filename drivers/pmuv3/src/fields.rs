//! The registers' fields, under the manual's names. All are 64 bits wide; AArch32 sees the lower half.

use bitfield_struct::bitfield;
use bitflags::bitflags;

use crate::{Event, Filter};

/// PMCR_EL0, the control register.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Pmcr {
    /// Enables the counters.
    pub e: bool,
    /// Zeroes the event counters when written as 1.
    pub p: bool,
    /// Zeroes the cycle counter when written as 1.
    pub c: bool,
    /// The cycle counter counts every 64th cycle. Ignored when `lc` is set.
    pub d: bool,
    /// Exports events to a trace unit.
    pub x: bool,
    /// Stops the cycle counter wherever event counting is prohibited.
    pub dp: bool,
    /// The cycle counter overflows at 64 bits rather than 32.
    pub lc: bool,
    /// The event counters overflow at 64 bits rather than 32 (PMUv3p5).
    pub lp: bool,
    __: bool,
    /// The event counters freeze while an overflow flag is set (PMUv3p7).
    pub fzo: bool,
    __: bool,
    /// The number of event counters. Read-only.
    #[bits(5)]
    pub n: u8,
    __: u16,
    /// The event counters freeze on an SPE buffer management event.
    pub fzs: bool,
    #[bits(31)]
    __: u32,
}

/// PMEVTYPERn_EL0: what an event counter counts, and where.
///
/// PMCCFILTR_EL0 and PMICFILTR_EL0 have the same filter bits, but no `mt` and no choice of event.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Pmevtyper {
    /// The event number.
    pub evt_count: u16,
    #[bits(7)]
    __: u8,
    /// Does not count outside Transactional state (FEAT_TME, since withdrawn).
    pub t: bool,
    __: bool,
    /// Counts for every thread of a multithreaded core.
    pub mt: bool,
    #[bits(6)]
    __: u8,
    /// The threshold (FEAT_PMUv3_TH).
    #[bits(12)]
    pub th: u16,
    #[bits(10)]
    __: u16,
    /// Links the threshold to the counter below (FEAT_PMUv3_TH2).
    #[bits(2)]
    pub tlc: u8,
    /// Filters by SVE streaming mode (FEAT_PMUv3_SME).
    #[bits(2)]
    pub vs: u8,
    /// Makes the overflow exception synchronous (FEAT_SEBEP).
    pub sync: bool,
    __: bool,
    /// Counts the edges of the threshold condition (FEAT_PMUv3_EDGE).
    pub te: bool,
    /// The comparison in bits 2:1; bit 0 counts cycles rather than events.
    #[bits(3)]
    pub tc: u8,
}

impl Pmevtyper {
    /// The event.
    pub const fn event(self) -> Event {
        Event(self.evt_count())
    }

    /// The filter bits, which lie on both sides of `mt`.
    pub const fn filter(self) -> Filter {
        Filter::from_bits_truncate(self.into_bits() as u32)
    }

    /// Replaces the filter bits.
    pub const fn with_filter(self, filter: Filter) -> Self {
        let mask = Filter::all().bits() as u64;
        Self::from_bits(self.into_bits() & !mask | filter.bits() as u64 & mask)
    }
}

/// PMMIR_EL1 (PMUv3p4), which gives the constants that top-down analysis needs. 0 means unstated.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Pmmir {
    /// The most that STALL_SLOT can rise in one cycle.
    pub slots: u8,
    /// The most that BUS_ACCESS can rise in one bus cycle.
    pub bus_slots: u8,
    /// One more than the base 2 logarithm of a bus access's size in bytes.
    #[bits(4)]
    pub bus_width: u8,
    /// How many bits of [`Pmevtyper::th`] work.
    #[bits(4)]
    pub thwidth: u8,
    #[bits(40)]
    __: u64,
}

bitflags! {
    /// PMUSERENR_EL0: what EL0 may do.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Pmuserenr: u64 {
        /// Everything but the interrupt enables.
        const EN = 1 << 0;
        /// Software increment.
        const SW = 1 << 1;
        /// Read the cycle counter.
        const CR = 1 << 2;
        /// Read the event counters, and use PMSELR.
        const ER = 1 << 3;
        /// Reach the counters that PMUACR_EL1 lists (PMUv3p9).
        const UEN = 1 << 4;
        /// With `UEN`, only read the instruction counter.
        const IR = 1 << 5;
        /// Trap reads of PMCEID (PMUv3p9).
        const TID = 1 << 6;
    }
}

/// The PMU's fields of MDCR_EL2. The register also controls debug, so the driver never writes it.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct MdcrEl2 {
    /// Event counters from this number up are kept for EL2.
    #[bits(5)]
    pub hpmn: u8,
    /// Traps access to PMCR from below.
    pub tpmcr: bool,
    /// Traps all PMU access from below.
    pub tpm: bool,
    /// [`Pmcr::e`] for the counters kept for EL2.
    pub hpme: bool,
    #[bits(9)]
    __: u16,
    /// Prohibits counting at EL2 by the counters below `hpmn`.
    pub hpmd: bool,
    #[bits(5)]
    __: u8,
    /// Prohibits the cycle counter at EL2.
    pub hccd: bool,
    #[bits(2)]
    __: u8,
    /// [`Pmcr::lp`] for the counters kept for EL2.
    pub hlp: bool,
    __: bool,
    /// Lets [`Pmevtyper::mt`] work, on a core without EL3 (FEAT_MTPMU).
    pub mtpme: bool,
    /// [`Pmcr::fzo`] for the counters kept for EL2.
    pub hpmfzo: bool,
    #[bits(6)]
    __: u8,
    /// [`Pmcr::fzs`] for the counters kept for EL2.
    pub hpmfzs: bool,
    #[bits(27)]
    __: u32,
}

/// The PMU's fields of MDCR_EL3. The register also controls debug, so the driver never writes it.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct MdcrEl3 {
    #[bits(6)]
    __: u8,
    /// Traps all PMU access from below.
    pub tpm: bool,
    /// Lets lower levels reach PMUACR_EL1 and the instruction counter, which otherwise trap.
    pub enpm2: bool,
    #[bits(9)]
    __: u16,
    /// Permits counting events in Secure state and at EL3. See also `mpmx`.
    pub spme: bool,
    #[bits(3)]
    __: u8,
    /// Denies an external debugger Non-secure access to the PMU.
    pub epmad: bool,
    __: bool,
    /// Prohibits the cycle counter in Secure state.
    pub sccd: bool,
    #[bits(4)]
    __: u8,
    /// Lets [`Pmevtyper::mt`] work (FEAT_MTPMU).
    pub mtpme: bool,
    #[bits(5)]
    __: u8,
    /// Prohibits the cycle counter at EL3.
    pub mccd: bool,
    /// Permits counting events in Secure state below EL3, and prohibits it at EL3 (PMUv3p7). If
    /// `spme` is also set, the counters kept for EL2 still count at EL3.
    pub mpmx: bool,
    #[bits(28)]
    __: u32,
}
