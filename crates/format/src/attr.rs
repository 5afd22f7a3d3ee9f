//! `struct perf_event_attr`: what to count or sample. Names follow `linux/perf_event.h`.

use bitflags::bitflags;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Values of [`Attr::kind`] that every kernel has. Other PMUs get theirs from sysfs.
#[expect(missing_docs, reason = "the names are the kernel's PERF_TYPE_*")]
pub mod kind {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const HW_CACHE: u32 = 3;
    pub const RAW: u32 = 4;
    pub const BREAKPOINT: u32 = 5;
}

/// Declares a set of bits that keeps those it has no name for, as a newer producer may set them.
macro_rules! wire_bits {
    ($(#[$doc:meta])* $name:ident { $($flag:ident = $bit:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(transparent)]
        pub struct $name(u64);

        bitflags! {
            impl $name: u64 {
                $(#[doc = concat!("Bit ", stringify!($bit), ".")] const $flag = 1 << $bit;)*
                const _ = !0;
            }
        }
    };
}

wire_bits! {
    /// The fields of a sample: `PERF_SAMPLE_*`.
    SampleType {
        IP = 0, TID = 1, TIME = 2, ADDR = 3, READ = 4, CALLCHAIN = 5, ID = 6, CPU = 7, PERIOD = 8,
        STREAM_ID = 9, RAW = 10, BRANCH_STACK = 11, REGS_USER = 12, STACK_USER = 13, WEIGHT = 14,
        DATA_SRC = 15, IDENTIFIER = 16, TRANSACTION = 17, REGS_INTR = 18, PHYS_ADDR = 19, AUX = 20,
        CGROUP = 21, DATA_PAGE_SIZE = 22, CODE_PAGE_SIZE = 23, WEIGHT_STRUCT = 24,
    }
}

wire_bits! {
    /// What reading a counter returns: `PERF_FORMAT_*`.
    ReadFormat {
        TOTAL_TIME_ENABLED = 0, TOTAL_TIME_RUNNING = 1, ID = 2, GROUP = 3, LOST = 4,
    }
}

wire_bits! {
    /// Which branches to keep, and what to say of each: `PERF_SAMPLE_BRANCH_*`.
    BranchSampleType {
        USER = 0, KERNEL = 1, HV = 2, ANY = 3, ANY_CALL = 4, ANY_RETURN = 5, IND_CALL = 6,
        ABORT_TX = 7, IN_TX = 8, NO_TX = 9, COND = 10, CALL_STACK = 11, IND_JUMP = 12, CALL = 13,
        NO_FLAGS = 14, NO_CYCLES = 15, TYPE_SAVE = 16, HW_INDEX = 17, PRIV_SAVE = 18, COUNTERS = 19,
    }
}

wire_bits! {
    /// The attr's one-bit fields, numbered as on a little-endian machine. Bits 15 and 16 are
    /// [`Attr::precise_ip`].
    AttrFlags {
        DISABLED = 0, INHERIT = 1, PINNED = 2, EXCLUSIVE = 3, EXCLUDE_USER = 4, EXCLUDE_KERNEL = 5,
        EXCLUDE_HV = 6, EXCLUDE_IDLE = 7, MMAP = 8, COMM = 9, FREQ = 10, INHERIT_STAT = 11,
        ENABLE_ON_EXEC = 12, TASK = 13, WATERMARK = 14, MMAP_DATA = 17, SAMPLE_ID_ALL = 18,
        EXCLUDE_HOST = 19, EXCLUDE_GUEST = 20, EXCLUDE_CALLCHAIN_KERNEL = 21,
        EXCLUDE_CALLCHAIN_USER = 22, MMAP2 = 23, COMM_EXEC = 24, USE_CLOCKID = 25,
        CONTEXT_SWITCH = 26, WRITE_BACKWARD = 27, NAMESPACES = 28, KSYMBOL = 29, BPF_EVENT = 30,
        AUX_OUTPUT = 31, CGROUP = 32, TEXT_POKE = 33, BUILD_ID = 34, INHERIT_THREAD = 35,
        REMOVE_ON_EXEC = 36, SIGTRAP = 37, DEFER_CALLCHAIN = 38, DEFER_OUTPUT = 39,
    }
}

const PRECISE_IP_SHIFT: u32 = 15;

/// An event's description, laid out as the kernel takes it. Each union is its first member.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
#[expect(missing_docs, reason = "the fields are the kernel's, and perf_event_open(2) has them")]
pub struct Attr {
    /// `type`: the PMU.
    pub kind: u32,
    pub size: u32,
    pub config: u64,
    /// A frequency in Hz under [`AttrFlags::FREQ`].
    pub sample_period: u64,
    pub sample_type: SampleType,
    pub read_format: ReadFormat,
    pub flags: AttrFlags,
    /// Bytes under [`AttrFlags::WATERMARK`].
    pub wakeup_events: u32,
    pub bp_type: u32,
    /// Also `bp_addr`.
    pub config1: u64,
    /// Also `bp_len`.
    pub config2: u64,
    pub branch_sample_type: BranchSampleType,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clockid: i32,
    pub sample_regs_intr: u64,
    pub aux_watermark: u32,
    pub sample_max_stack: u16,
    pub reserved: u16,
    pub aux_sample_size: u32,
    pub aux_action: u32,
    pub sig_data: u64,
    pub config3: u64,
}

impl Attr {
    /// The sizes that the structure has had: `PERF_ATTR_SIZE_VER0` onwards.
    pub(crate) const SIZES: [u32; 9] = [64, 72, 80, 96, 104, 112, 120, 128, 136];

    /// Whether it is `cpu-clock` or `task-clock`, whose periods are nanoseconds.
    pub fn is_clock(&self) -> bool {
        const TASK_CLOCK: u64 = 1;
        self.kind == kind::SOFTWARE && self.config <= TASK_CLOCK
    }

    /// How little skid is asked for, from 0 (any) to 3 (none).
    pub fn precise_ip(&self) -> u8 {
        (self.flags.0 >> PRECISE_IP_SHIFT) as u8 & 3
    }

    /// Sets [`Self::precise_ip`], capped at 3.
    pub fn set_precise_ip(&mut self, level: u8) {
        self.flags.0 &= !(3 << PRECISE_IP_SHIFT);
        self.flags.0 |= u64::from(level.min(3)) << PRECISE_IP_SHIFT;
    }

    /// The shortest size that holds every field in use, so that older kernels and readers take it.
    pub fn shortest_size(&self) -> u32 {
        let used = self.as_bytes().iter().rposition(|byte| *byte != 0).unwrap_or(0);
        let fitting = Self::SIZES.into_iter().find(|size| *size as usize > used);
        fitting.unwrap_or(size_of::<Self>() as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_grows_only_with_the_fields_in_use() {
        assert_eq!(Attr::default().shortest_size(), 64);
        assert_eq!(Attr { sample_stack_user: 8192, ..Attr::default() }.shortest_size(), 96);
        assert_eq!(Attr { config3: 1, ..Attr::default() }.shortest_size(), 136);
    }
}
