//! Turns a record's events and data source packet into a `perf_mem_data_src`, as perf does.

use crate::data_source::{DataSource, LevelFlags, Operation, Snoop, Tlb, level_number};

/// Bits of the events packet.
mod event {
    pub(super) const L1_ACCESS: u64 = 1 << 2;
    pub(super) const L1_REFILL: u64 = 1 << 3;
    pub(super) const TLB_ACCESS: u64 = 1 << 4;
    pub(super) const TLB_WALK: u64 = 1 << 5;
    pub(super) const LAST_LEVEL_ACCESS: u64 = 1 << 8;
    pub(super) const LAST_LEVEL_MISS: u64 = 1 << 9;
    pub(super) const REMOTE_ACCESS: u64 = 1 << 10;
}

/// `mem_remote`.
const REMOTE: u64 = 1 << 37;

/// The meaning of the data source packet, which the architecture leaves to each design.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Only the architected events are used.
    #[default]
    Unknown,
    /// Arm's Neoverse and recent Cortex cores.
    Neoverse,
    AmpereOne,
}

#[derive(Clone, Copy)]
enum Origin {
    L1,
    L2,
    PeerCore,
    Cluster,
    SystemCache,
    OtherChip,
    Dram,
}

impl Dialect {
    pub(super) fn of(midr: u64) -> Self {
        match (midr >> 24 & 0xff, midr >> 4 & 0xfff) {
            // Neoverse N1, V1, N2, V2, V3 and N3; Cortex-A720, X1C, X3 and X925.
            (
                0x41,
                0xd0c | 0xd40 | 0xd49 | 0xd4f | 0xd84 | 0xd8e | 0xd81 | 0xd4c | 0xd4e | 0xd85,
            ) => Self::Neoverse,
            (0xc0, 0xac3 | 0xac4) => Self::AmpereOne,
            _ => Self::Unknown,
        }
    }

    fn origin(self, code: u16) -> Option<Origin> {
        Some(match (self, code) {
            (Self::Neoverse, 0x0) | (Self::AmpereOne, 0x8) => Origin::L1,
            (Self::Neoverse, 0x8) | (Self::AmpereOne, 0x9) => Origin::L2,
            (Self::Neoverse, 0x9) | (Self::AmpereOne, 0x0) => Origin::PeerCore,
            (Self::Neoverse, 0xa | 0xc) => Origin::Cluster,
            (Self::Neoverse, 0xb) | (Self::AmpereOne, 0x3) => Origin::SystemCache,
            (Self::Neoverse, 0xd) | (Self::AmpereOne, 0x5) => Origin::OtherChip,
            (Self::Neoverse, 0xe) | (Self::AmpereOne, 0x7) => Origin::Dram,
            _ => return None,
        })
    }

    pub(super) fn data_source(self, store: bool, events: u64, code: Option<u16>) -> DataSource {
        let operation = if store { Operation::STORE } else { Operation::LOAD };
        // perf takes a missing packet for code 0, and so for a hit in L1. The events know better.
        let served = match code.and_then(|code| self.origin(code)) {
            _ if store && self != Self::Unknown => {
                level(LevelFlags::NA, level_number::NA, Snoop::NA)
            }
            Some(origin) => origin.bits(),
            None => architected_level(events),
        };
        let tlb = if events & event::TLB_WALK != 0 {
            Tlb::WALKER | Tlb::MISS
        } else if events & event::TLB_ACCESS != 0 {
            Tlb::WALKER | Tlb::HIT
        } else {
            Tlb::empty()
        };
        DataSource(u64::from(operation.bits()) | served | u64::from(tlb.bits()) << 26)
    }
}

impl Origin {
    fn bits(self) -> u64 {
        let hit = |flags, number, snoop| level(flags | LevelFlags::HIT, number, snoop);
        match self {
            Self::L1 => hit(LevelFlags::L1, 1, Snoop::NONE),
            Self::L2 => hit(LevelFlags::L2, 2, Snoop::NONE),
            Self::PeerCore => hit(LevelFlags::L2, 2, Snoop::PEER),
            Self::Cluster => hit(LevelFlags::L3, 3, Snoop::PEER),
            Self::SystemCache => hit(LevelFlags::L3, 3, Snoop::HIT),
            Self::Dram => hit(LevelFlags::LOCAL_RAM, level_number::RAM, Snoop::NONE),
            // The core is not told whether a cache or DRAM answered there.
            Self::OtherChip => level(LevelFlags::NA, level_number::NA, Snoop::PEER) | REMOTE,
        }
    }
}

fn architected_level(events: u64) -> u64 {
    let outcome = |flags, access, miss| match events {
        _ if events & miss != 0 => Some(flags | LevelFlags::MISS),
        _ if events & access != 0 => Some(flags | LevelFlags::HIT),
        _ => None,
    };
    let flags = outcome(LevelFlags::L3, event::LAST_LEVEL_ACCESS, event::LAST_LEVEL_MISS)
        .or_else(|| outcome(LevelFlags::L1, event::L1_ACCESS, event::L1_REFILL))
        .unwrap_or(LevelFlags::empty());
    level(flags, 0, Snoop::empty()) | if events & event::REMOTE_ACCESS != 0 { REMOTE } else { 0 }
}

fn level(flags: LevelFlags, number: u8, snoop: Snoop) -> u64 {
    let snoop = u64::from(snoop.bits());
    u64::from(flags.bits()) << 5
        | (snoop & 0x1f) << 19
        | u64::from(number) << 33
        | (snoop >> 5) << 38
}
