//! Puts each access in exactly one level, which perf's own counters do not.

use super::{DataSource, LevelFlags, level_number};

/// Where an access was served, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "`name` describes each")]
pub enum Level {
    L0,
    L1,
    FillBuffer,
    L2,
    L2MissBuffer,
    L3,
    L4,
    OtherCache,
    MemorySideCache,
    Ram,
    RemoteCache,
    RemoteRam,
    Pmem,
    RemotePmem,
    Cxl,
    RemoteCxl,
    Io,
    Uncached,
    MissedL1,
    MissedL2,
    MissedL3,
    Unknown,
}

impl Level {
    /// The level in plain words.
    pub fn name(self) -> &'static str {
        match self {
            Self::L0 => "L0",
            Self::L1 => "L1",
            Self::FillBuffer => "fill buffer",
            Self::L2 => "L2",
            Self::L2MissBuffer => "L2 miss buffer",
            Self::L3 => "L3",
            Self::L4 => "L4",
            Self::OtherCache => "another core's cache",
            Self::MemorySideCache => "memory-side cache",
            Self::Ram => "local RAM",
            Self::RemoteCache => "remote cache",
            Self::RemoteRam => "remote RAM",
            Self::Pmem => "PMEM",
            Self::RemotePmem => "remote PMEM",
            Self::Cxl => "CXL",
            Self::RemoteCxl => "remote CXL",
            Self::Io => "I/O",
            Self::Uncached => "uncached",
            Self::MissedL1 => "beyond L1",
            Self::MissedL2 => "beyond L2",
            Self::MissedL3 => "beyond L3",
            Self::Unknown => "unknown",
        }
    }

    fn from_number(number: u8) -> Option<Self> {
        Some(match number {
            level_number::L0 => Self::L0,
            1 => Self::L1,
            2 => Self::L2,
            3 => Self::L3,
            4 => Self::L4,
            level_number::L2_MISS_BUFFER => Self::L2MissBuffer,
            level_number::MEMORY_SIDE_CACHE => Self::MemorySideCache,
            level_number::UNCACHED => Self::Uncached,
            level_number::CXL => Self::Cxl,
            level_number::IO => Self::Io,
            level_number::ANY_CACHE => Self::OtherCache,
            level_number::FILL_BUFFER => Self::FillBuffer,
            level_number::RAM => Self::Ram,
            level_number::PMEM => Self::Pmem,
            _ => return None,
        })
    }

    /// The nearest flag wins: before Zen 4, AMD marks a local hit as both L3 and remote cache.
    fn from_flags(flags: LevelFlags) -> Option<Self> {
        let places = flags - (LevelFlags::NA | LevelFlags::HIT | LevelFlags::MISS);
        Some(match places.iter().next()? {
            LevelFlags::L1 => Self::L1,
            LevelFlags::FILL_BUFFER => Self::FillBuffer,
            LevelFlags::L2 => Self::L2,
            LevelFlags::L3 => Self::L3,
            LevelFlags::LOCAL_RAM => Self::Ram,
            LevelFlags::REMOTE_RAM_1 | LevelFlags::REMOTE_RAM_2 => Self::RemoteRam,
            LevelFlags::REMOTE_CACHE_1 | LevelFlags::REMOTE_CACHE_2 => Self::RemoteCache,
            LevelFlags::IO => Self::Io,
            _ => Self::Uncached,
        })
    }
}

impl DataSource {
    /// The one level that served the access.
    pub fn level(self) -> Level {
        let flags = self.level_flags();
        // Zen 2 and 3 cannot tell L3 from the other caches of the same complex. Most such hits
        // are L3's, and Zen 4 calls the same ones L3.
        if flags.contains(LevelFlags::L3 | LevelFlags::HIT)
            && self.level_number() == Some(level_number::ANY_CACHE)
            && !self.remote_bit()
        {
            return Level::L3;
        }
        let by_number = self.level_number().and_then(Level::from_number);
        let Some(level) = by_number.or_else(|| Level::from_flags(flags)) else {
            return Level::Unknown;
        };
        if flags.contains(LevelFlags::MISS) && !flags.contains(LevelFlags::HIT) {
            return match level {
                Level::L1 | Level::FillBuffer => Level::MissedL1,
                Level::L2 | Level::L2MissBuffer => Level::MissedL2,
                Level::L3 => Level::MissedL3,
                _ => Level::Unknown,
            };
        }
        // POWER sets the remote bit, with one hop, for another core of the same node.
        let other_node = self.hops() > 1 || (self.remote_bit() && self.hops() == 0);
        match level {
            Level::Ram if other_node => Level::RemoteRam,
            Level::Pmem if other_node => Level::RemotePmem,
            Level::Cxl if other_node => Level::RemoteCxl,
            _ if level <= Level::MemorySideCache && other_node => Level::RemoteCache,
            Level::L1 | Level::L2 | Level::L3 if self.hops() == 1 => Level::OtherCache,
            _ => level,
        }
    }
}
