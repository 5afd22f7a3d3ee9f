//! `union perf_mem_data_src`: what a memory access did, and where it was served.

mod c2c;
mod level;
mod words;

use bitflags::bitflags;
pub use c2c::C2cCounters;
pub use level::Level;

/// The raw value. Its methods decode it; those ending in `_text` spell it as perf does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataSource(pub u64);

macro_rules! flag_fields {
    ($($(#[$doc:meta])* $name:ident { $($flag:ident = $bit:expr),* })*) => {bitflags! {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name: u16 {
            $(#[doc = concat!("Bit ", stringify!($bit), " of the field.")] const $flag = 1 << $bit;)*
        }
    )*}};
}

flag_fields! {
    /// `mem_op`, bits 4:0.
    Operation { NA = 0, LOAD = 1, STORE = 2, PREFETCH = 3, EXECUTE = 4 }
    /// `mem_lvl`, bits 18:5: the older way to name a level, and the only one to say hit or miss.
    LevelFlags {
        NA = 0, HIT = 1, MISS = 2, L1 = 3, FILL_BUFFER = 4, L2 = 5, L3 = 6, LOCAL_RAM = 7,
        REMOTE_RAM_1 = 8, REMOTE_RAM_2 = 9, REMOTE_CACHE_1 = 10, REMOTE_CACHE_2 = 11, IO = 12,
        UNCACHED = 13
    }
    /// `mem_snoop`, bits 23:19, followed by `mem_snoopx`, bits 39:38.
    Snoop { NA = 0, NONE = 1, HIT = 2, MISS = 3, HIT_MODIFIED = 4, FORWARD = 5, PEER = 6 }
    /// `mem_lock`, bits 25:24.
    Lock { NA = 0, LOCKED = 1 }
    /// `mem_dtlb`, bits 32:26.
    Tlb { NA = 0, HIT = 1, MISS = 2, L1 = 3, L2 = 4, WALKER = 5, FAULT = 6 }
    /// `mem_blk`, bits 42:40.
    Blocked { NA = 0, DATA = 1, ADDRESS = 2 }
}

/// Values of `mem_lvl_num`, bits 36:33. 1 to 4 are those cache levels, and 0 is not given.
#[expect(missing_docs, reason = "the names are the kernel's PERF_MEM_LVLNUM_*")]
pub mod level_number {
    pub const L2_MISS_BUFFER: u8 = 5;
    pub const MEMORY_SIDE_CACHE: u8 = 6;
    pub const L0: u8 = 7;
    pub const UNCACHED: u8 = 8;
    pub const CXL: u8 = 9;
    pub const IO: u8 = 10;
    pub const ANY_CACHE: u8 = 11;
    pub const FILL_BUFFER: u8 = 12;
    pub const RAM: u8 = 13;
    pub const PMEM: u8 = 14;
    pub const NA: u8 = 15;
}

/// Whether IBS on this AMD CPU says that a load hit a modified line in another cache. On Zen 3
/// the hardware's answer is unreliable, so Linux never reports it.
pub fn ibs_reports_hitm(family: u32, model: u32) -> bool {
    !matches!((family, model), (0x19, 0x00..=0x0f | 0x20..=0x5f))
}

impl DataSource {
    /// What the kernel writes for an event that knows nothing of memory.
    pub const NOT_AVAILABLE: Self = Self(0x1e_0508_0021);

    #[inline]
    fn bits(self, first: u32, width: u32) -> u16 {
        (self.0 >> first & ((1 << width) - 1)) as u16
    }

    /// The kind of access.
    #[inline]
    pub fn operation(self) -> Operation {
        Operation::from_bits_retain(self.bits(0, 5))
    }

    /// The level as flags, with hit or miss.
    #[inline]
    pub fn level_flags(self) -> LevelFlags {
        LevelFlags::from_bits_retain(self.bits(5, 14))
    }

    /// The level as one of [`level_number`]; `None` if it is not given that way.
    #[inline]
    pub fn level_number(self) -> Option<u8> {
        Some(self.bits(33, 4) as u8).filter(|number| !matches!(*number, 0 | level_number::NA))
    }

    /// What the other caches answered.
    #[inline]
    pub fn snoop(self) -> Snoop {
        Snoop::from_bits_retain(self.bits(19, 5) | self.bits(38, 2) << 5)
    }

    /// Whether the access was atomic.
    #[inline]
    pub fn lock(self) -> Lock {
        Lock::from_bits_retain(self.bits(24, 2))
    }

    /// How the address was translated.
    #[inline]
    pub fn tlb(self) -> Tlb {
        Tlb::from_bits_retain(self.bits(26, 7))
    }

    /// `mem_remote`, bit 37.
    #[inline]
    pub fn remote_bit(self) -> bool {
        self.bits(37, 1) != 0
    }

    /// Why a load had to wait for a store.
    #[inline]
    pub fn blocked(self) -> Blocked {
        Blocked::from_bits_retain(self.bits(40, 3))
    }

    /// `mem_hops`, bits 45:43: 0 not given, then another core, node, socket or board.
    #[inline]
    pub fn hops(self) -> u8 {
        self.bits(43, 3) as u8
    }
}
