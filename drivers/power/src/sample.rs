//! What the sample registers say about a load or store.

use crate::Generation::{self, Power10};
use crate::register::{mmcra, sier, sier2};

/// The parts of Linux's `perf_mem_data_src` that POWER fills in.
mod source {
    pub(super) const OP_UNKNOWN: u64 = 1 << 0;
    pub(super) const LOAD: u64 = 1 << 1;
    pub(super) const STORE: u64 = 1 << 2;

    pub(super) const HIT: u64 = 1 << 6;
    pub(super) const L1_MISS: u64 = 1 << 7 | 1 << 8;
    pub(super) const L1: u64 = HIT | 1 << 8 | level(1);
    pub(super) const L2: u64 = HIT | 1 << 10 | level(2);
    pub(super) const L3: u64 = HIT | 1 << 11 | level(3);
    pub(super) const LOCAL_RAM: u64 = HIT | 1 << 12;
    pub(super) const NEAR_RAM: u64 = HIT | 1 << 13;
    pub(super) const FAR_RAM: u64 = HIT | 1 << 14;
    pub(super) const NEAR_CACHE: u64 = HIT | 1 << 15;
    pub(super) const FAR_CACHE: u64 = HIT | 1 << 16;

    pub(super) const SNOOP_HIT: u64 = 1 << 21;
    pub(super) const SNOOP_MODIFIED: u64 = 1 << 23;

    pub(super) const ANY_CACHE: u64 = level(11);
    pub(super) const RAM: u64 = level(13);
    pub(super) const PMEM: u64 = HIT | level(14);

    pub(super) const REMOTE: u64 = 1 << 37;
    pub(super) const OTHER_CORE: u64 = REMOTE | 1 << 43;
    pub(super) const OTHER_SOCKET: u64 = REMOTE | 3 << 43;
    pub(super) const OTHER_BOARD: u64 = REMOTE | 4 << 43;

    /// "Not available" for the operation, level, snoop, lock, TLB and level number.
    pub(super) const UNKNOWN: u64 = OP_UNKNOWN | 1 << 5 | 1 << 19 | 1 << 24 | 1 << 26 | level(15);

    const fn level(number: u64) -> u64 {
        number << 33
    }
}

const TYPE_LOAD: u64 = 1;
const TYPE_STORE: u64 = 2;
const TYPE_RESERVATION: u64 = 7;

/// The registers that describe a sampled instruction.
///
/// ```
/// use hwtally_power::{Generation, Sample};
///
/// let load_from_l2 = Sample::new(Generation::Power9, 0x8004, 0, 0x0200_0051);
/// assert_eq!(load_from_l2.data_source(), 0x4_0020_0442);
/// assert_eq!(load_from_l2.weight().latency, 64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub(crate) generation: Generation,
    pub(crate) sier: u64,
    sier2: u64,
    pub(crate) mmcra: u64,
}

/// How long a sampled instruction took: the three parts of Linux's `perf_sample_weight`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Weight {
    /// The threshold counter, which is the latency if the event set it to count cycles.
    pub latency: u32,
    /// Cycles taken to finish, from POWER10 on.
    pub finish_cycles: Option<u16>,
    /// Cycles spent in dispatch, from POWER10 on.
    pub dispatch_cycles: Option<u16>,
}

impl Sample {
    /// Wraps values that were read together. `sier2` is ignored before POWER10.
    pub const fn new(generation: Generation, sier: u64, sier2: u64, mmcra: u64) -> Self {
        Self { generation, sier, sier2, mmcra }
    }

    /// Where the data came from, as Linux's `perf_mem_data_src`. 0 if it was no load or store.
    pub fn data_source(self) -> u64 {
        let operation = match sier::TYPE.get(self.sier) {
            TYPE_LOAD => source::LOAD,
            TYPE_STORE => source::STORE,
            // SIER does not tell larx from stcx, but MMCRA says which was eligible.
            TYPE_RESERVATION if self.generation >= Power10 => match mmcra::ES.get(self.mmcra) {
                5 => source::LOAD,
                7 => source::STORE,
                _ => source::OP_UNKNOWN,
            },
            _ => return 0,
        };
        operation | self.origin()
    }

    /// How long the instruction took.
    pub fn weight(self) -> Weight {
        let is_power10 = self.generation >= Power10;
        let latency = match sier::TYPE.get(self.sier) {
            0 => 0,
            TYPE_RESERVATION if !is_power10 => 0,
            _ => mmcra::threshold_count(self.generation, self.mmcra),
        };
        Weight {
            latency,
            finish_cycles: is_power10.then_some(sier2::FINISH_CYCLES.get(self.sier2) as u16),
            dispatch_cycles: is_power10.then_some(sier2::DISPATCH_CYCLES.get(self.sier2) as u16),
        }
    }

    fn origin(self) -> u64 {
        let detail = sier::SUB_SOURCE.get(self.sier);
        match sier::SOURCE.get(self.sier) {
            0 => source::UNKNOWN,
            1 => source::L1 | source::SNOOP_HIT,
            2 => source::L2 | source::SNOOP_HIT,
            3 => source::L3 | source::SNOOP_HIT,
            7 => source::L1_MISS,
            beyond if self.generation >= Power10 => beyond_the_core_power10(beyond, detail),
            beyond => beyond_the_core_power8(beyond, detail),
        }
    }
}

/// The low bit of the sub-source says that another cache held the line modified.
fn snoop(detail: u64) -> u64 {
    if detail & 1 == 0 { source::SNOOP_HIT } else { source::SNOOP_MODIFIED }
}

fn beyond_the_core_power8(origin: u64, detail: u64) -> u64 {
    use source::*;
    match (origin, detail) {
        (4, 0 | 1) => LOCAL_RAM | SNOOP_HIT,
        (4, 2) => NEAR_RAM | SNOOP_HIT,
        (4, _) => FAR_RAM | SNOOP_HIT,
        (5, 0 | 1) => L2 | OTHER_CORE | snoop(detail),
        (5, 2..=5) => L3 | OTHER_CORE | snoop(detail),
        (6, 0..=3) => FAR_CACHE | snoop(detail),
        (6, _) => FAR_CACHE,
        _ => UNKNOWN,
    }
}

fn beyond_the_core_power10(origin: u64, detail: u64) -> u64 {
    use source::*;
    match (origin, detail) {
        (4, 0) => SNOOP_HIT,
        (4, 1) => LOCAL_RAM | RAM | SNOOP_HIT,
        (4, 2 | 3) => PMEM | SNOOP_HIT,
        (4, 4) => NEAR_RAM | RAM | OTHER_SOCKET | SNOOP_HIT,
        (4, 6) => FAR_RAM | RAM | OTHER_BOARD | SNOOP_HIT,
        (4, _) => PMEM | REMOTE | SNOOP_HIT,
        (5, 0 | 1 | 4 | 5) => L2 | OTHER_CORE | snoop(detail),
        (5, _) => L3 | OTHER_CORE | snoop(detail),
        (6, 0 | 1) => NEAR_CACHE | ANY_CACHE | OTHER_SOCKET | snoop(detail),
        (6, 2 | 3) => FAR_CACHE | ANY_CACHE | OTHER_BOARD | snoop(detail),
        _ => UNKNOWN,
    }
}
