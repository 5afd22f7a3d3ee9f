//! Turns a record's events and data source packet into a `perf_mem_data_src`, as perf does.

use crate::data_source::{DataSource, LevelFlags, Operation, Snoop, Tlb, level_number};

/// Bits of the events packet.
pub(super) mod event {
    pub(super) const L1_ACCESS: u64 = 1 << 2;
    pub(super) const L1_REFILL: u64 = 1 << 3;
    pub(super) const TLB_ACCESS: u64 = 1 << 4;
    pub(super) const TLB_WALK: u64 = 1 << 5;
    pub(super) const LAST_LEVEL_ACCESS: u64 = 1 << 8;
    pub(super) const LAST_LEVEL_MISS: u64 = 1 << 9;
    pub(super) const REMOTE_ACCESS: u64 = 1 << 10;
    pub(super) const L2_ACCESS: u64 = 1 << 19;
    pub(super) const L2_MISS: u64 = 1 << 20;
    pub(super) const MODIFIED: u64 = 1 << 21;
    pub(super) const RECENTLY_FETCHED: u64 = 1 << 22;
    pub(in crate::spe) const SNOOPED: u64 = 1 << 23;
}

/// Whether the data source packets of the core with this MIDR can be decoded, which is what shows
/// that another core's cache served a load.
pub fn decodes_sources(midr: u32) -> bool {
    SourceEncoding::of(midr.into()) != SourceEncoding::Unknown
}

/// The meaning of the data source packet, which the architecture leaves to each design.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum SourceEncoding {
    /// Only the architected events are used.
    #[default]
    Unknown,
    /// The same, on a core whose events report every snoop.
    SnoopEvents,
    /// That of Arm's own cores.
    Common,
    AmpereOne,
    HiSilicon,
}

/// Where an access was served.
#[derive(Clone, Copy)]
struct Served {
    flags: LevelFlags,
    number: u8,
    snoop: Snoop,
    remote: bool,
}

const fn hit(place: LevelFlags, number: u8, snoop: Snoop) -> Served {
    Served { flags: place.union(LevelFlags::HIT), number, snoop, remote: false }
}

const UNKNOWN: Served =
    Served { flags: LevelFlags::NA, number: level_number::NA, snoop: Snoop::NA, remote: false };
const L1: Served = hit(LevelFlags::L1, 1, Snoop::NONE);
const L2: Served = hit(LevelFlags::L2, 2, Snoop::NONE);
const PEER_CORE: Served = hit(LevelFlags::L2, 2, Snoop::PEER);
const CLUSTER: Served = hit(LevelFlags::L3, 3, Snoop::PEER);
const SYSTEM_CACHE: Served = hit(LevelFlags::L3, 3, Snoop::HIT);
const DRAM: Served = hit(LevelFlags::LOCAL_RAM, level_number::RAM, Snoop::NONE);
/// The core is not told whether a cache or DRAM answered there.
const OTHER_CHIP: Served = Served { snoop: Snoop::PEER, remote: true, ..UNKNOWN };

impl SourceEncoding {
    pub(super) fn of(midr: u64) -> Self {
        match (midr >> 24 & 0xff, midr >> 4 & 0xfff) {
            // Neoverse N1, V1, N2, V2, V3AE, V3 and N3.
            (0x41, 0xd0c | 0xd40 | 0xd49 | 0xd4f | 0xd83 | 0xd84 | 0xd8e)
            // Cortex-A78C, A715, A720, A725 and A720AE.
            | (0x41, 0xd4b | 0xd4d | 0xd81 | 0xd87 | 0xd89)
            // Cortex-X1, X1C, X3, X4 and X925.
            | (0x41, 0xd44 | 0xd4c | 0xd4e | 0xd82 | 0xd85)
            // Microsoft's Cobalt 100, which is an N2, and NVIDIA's Olympus.
            | (0x6d, 0xd49)
            | (0x4e, 0x010) => Self::Common,
            (0xc0, 0xac3 | 0xac4) => Self::AmpereOne,
            (0x48, 0xd06) => Self::HiSilicon,
            _ => Self::Unknown,
        }
    }

    fn decode(self, code: u16) -> Option<Served> {
        Some(match (self, code) {
            (Self::Common, 0x0) | (Self::AmpereOne, 0x8) => L1,
            (Self::Common, 0x8) | (Self::AmpereOne, 0x9) => L2,
            (Self::Common, 0x9) | (Self::AmpereOne, 0x0) => PEER_CORE,
            (Self::Common, 0xa | 0xc) => CLUSTER,
            (Self::Common, 0xb) | (Self::AmpereOne, 0x3) => SYSTEM_CACHE,
            (Self::Common, 0xd) | (Self::AmpereOne, 0x5) => OTHER_CHIP,
            (Self::Common, 0xe) | (Self::AmpereOne, 0x7) => DRAM,
            (Self::HiSilicon, _) => return hisilicon(code),
            _ => return None,
        })
    }

    pub(super) fn data_source(self, store: bool, events: u64, code: Option<u16>) -> DataSource {
        let operation = if store { Operation::STORE } else { Operation::LOAD };
        // perf takes a missing packet for code 0, and so for a hit in L1. We use the events then.
        let served = match code.and_then(|code| self.decode(code)) {
            _ if store && !matches!(self, Self::Unknown | Self::SnoopEvents) => UNKNOWN,
            Some(served) => served,
            None => Served { snoop: self.snoop_by_events(events), ..by_events(store, events) },
        };
        let tlb = if events & event::TLB_WALK != 0 {
            Tlb::WALKER | Tlb::MISS
        } else if events & event::TLB_ACCESS != 0 {
            Tlb::WALKER | Tlb::HIT
        } else {
            Tlb::empty()
        };
        let snoop = u64::from(served.snoop.bits());
        DataSource(
            u64::from(operation.bits())
                | u64::from(served.flags.bits()) << 5
                | (snoop & 0x1f) << 19
                | u64::from(tlb.bits()) << 26
                | u64::from(served.number) << 33
                | u64::from(served.remote || events & event::REMOTE_ACCESS != 0) << 37
                | (snoop >> 5) << 38,
        )
    }

    fn snoop_by_events(self, events: u64) -> Snoop {
        match (events & event::SNOOPED != 0, events & event::MODIFIED != 0) {
            (true, true) => Snoop::HIT_MODIFIED,
            (true, false) => Snoop::HIT,
            (false, _) if self == Self::SnoopEvents => Snoop::NONE,
            (false, _) => Snoop::NA,
        }
    }
}

/// For a cache, an odd code says that the line was modified.
fn hisilicon(code: u16) -> Option<Served> {
    let cache = match code {
        0 | 1 => PEER_CORE,
        2 | 3 => SYSTEM_CACHE,
        4 | 5 => hit(LevelFlags::REMOTE_CACHE_1, 3, Snoop::PEER),
        6 | 7 => Served {
            flags: LevelFlags::REMOTE_CACHE_2,
            number: level_number::ANY_CACHE,
            ..OTHER_CHIP
        },
        16 | 17 => L2,
        18 => L1,
        8 => return Some(DRAM),
        9 => {
            let ram = hit(LevelFlags::REMOTE_RAM_1, level_number::RAM, Snoop::NONE);
            return Some(Served { remote: true, ..ram });
        }
        13 => return Some(hit(LevelFlags::IO, level_number::IO, Snoop::NONE)),
        _ => return None,
    };
    let modified = Served { snoop: cache.snoop & Snoop::PEER | Snoop::HIT_MODIFIED, ..cache };
    Some(if code % 2 == 1 { modified } else { cache })
}

/// The level by the architected events. A load was served by the nearest cache that it hit. For a
/// load that hit none, and for a store, the farthest cache that it reached is reported.
fn by_events(store: bool, events: u64) -> Served {
    let cache = |place: LevelFlags, number, access: u64, miss: u64| {
        let outcome = if events & miss != 0 { LevelFlags::MISS } else { LevelFlags::HIT };
        let served = Served { flags: place | outcome, number, ..UNKNOWN };
        (events & (access | miss) != 0).then_some(served)
    };
    let l1 = cache(LevelFlags::L1, 1, event::L1_ACCESS, event::L1_REFILL);
    let l2 = cache(LevelFlags::L2, 2, event::L2_ACCESS, event::L2_MISS);
    let last = cache(LevelFlags::L3, 3, event::LAST_LEVEL_ACCESS, event::LAST_LEVEL_MISS);
    let buffer =
        cache(LevelFlags::FILL_BUFFER, level_number::FILL_BUFFER, event::RECENTLY_FETCHED, 0);
    let mut nearest_first = [l1, buffer, l2, last].into_iter().flatten();
    let hit = nearest_first.find(|served| !store && served.flags.contains(LevelFlags::HIT));
    hit.or(last).or(l2).or(l1).unwrap_or(UNKNOWN)
}
