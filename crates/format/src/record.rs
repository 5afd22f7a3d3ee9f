//! `struct perf_event_header`, which frames everything in a ring or a recording.

use crate::bytes::{ByteOrder, Cursor, Words};
use crate::constants::wire_constants;

/// The size of a record's header: type, misc and size.
pub const HEADER_SIZE: usize = 8;

wire_constants! {
    /// A record's type: `PERF_RECORD_*`. Those from 64 up come from perf, not from the kernel.
    RecordKind(u32) {
        MMAP = 1, LOST = 2, COMM = 3, EXIT = 4, THROTTLE = 5, UNTHROTTLE = 6, FORK = 7, READ = 8,
        SAMPLE = 9, MMAP2 = 10, AUX = 11, ITRACE_START = 12, LOST_SAMPLES = 13, SWITCH = 14,
        SWITCH_CPU_WIDE = 15, NAMESPACES = 16, KSYMBOL = 17, BPF_EVENT = 18, CGROUP = 19,
        TEXT_POKE = 20, AUX_OUTPUT_HW_ID = 21, CALLCHAIN_DEFERRED = 22,
        ATTR = 64, EVENT_TYPE = 65, TRACING_DATA = 66, BUILD_ID = 67, FINISHED_ROUND = 68,
        ID_INDEX = 69, AUXTRACE_INFO = 70, AUXTRACE = 71, AUXTRACE_ERROR = 72, THREAD_MAP = 73,
        CPU_MAP = 74, STAT_CONFIG = 75, STAT = 76, STAT_ROUND = 77, EVENT_UPDATE = 78,
        TIME_CONV = 79, FEATURE = 80, COMPRESSED = 81, FINISHED_INIT = 82, COMPRESSED2 = 83,
        BPF_METADATA = 84, SCHEDSTAT_CPU = 85, SCHEDSTAT_DOMAIN = 86,
    }
}

impl RecordKind {
    /// Whether such records end in the fields that `sample_id_all` asks for.
    pub fn has_sample_id(self) -> bool {
        self != Self::SAMPLE && self < Self::ATTR
    }
}

/// The bits of a header's `misc`: `PERF_RECORD_MISC_*`. Several share a bit, by record type.
#[expect(missing_docs, reason = "the names are the kernel's")]
pub mod misc {
    pub const CPUMODE_MASK: u16 = 7;
    pub const KERNEL: u16 = 1;
    pub const USER: u16 = 2;
    pub const HYPERVISOR: u16 = 3;
    pub const GUEST_KERNEL: u16 = 4;
    pub const GUEST_USER: u16 = 5;
    pub const MMAP_DATA: u16 = 1 << 13;
    pub const COMM_EXEC: u16 = 1 << 13;
    pub const FORK_EXEC: u16 = 1 << 13;
    pub const SWITCH_OUT: u16 = 1 << 13;
    pub const EXACT_IP: u16 = 1 << 14;
    pub const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
    pub const MMAP_BUILD_ID: u16 = 1 << 14;
    pub const BUILD_ID_SIZE: u16 = 1 << 15;
}

/// The privilege level at which a sample or a frame ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names are the kernel's")]
pub enum CpuMode {
    #[default]
    Unknown,
    Kernel,
    User,
    Hypervisor,
    GuestKernel,
    GuestUser,
}

impl CpuMode {
    /// The mode in a header's `misc`.
    #[inline]
    pub(crate) fn from_misc(misc: u16) -> Self {
        match misc & misc::CPUMODE_MASK {
            misc::KERNEL => Self::Kernel,
            misc::USER => Self::User,
            misc::HYPERVISOR => Self::Hypervisor,
            misc::GUEST_KERNEL => Self::GuestKernel,
            misc::GUEST_USER => Self::GuestUser,
            _ => Self::Unknown,
        }
    }

    /// The letter that perf puts in brackets before a symbol.
    pub fn letter(self) -> char {
        match self {
            Self::Kernel => 'k',
            Self::User => '.',
            Self::GuestKernel => 'g',
            Self::GuestUser => 'u',
            Self::Hypervisor | Self::Unknown => 'H',
        }
    }
}

/// One record, borrowed from where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Its type.
    pub kind: RecordKind,
    /// Its [`misc`] bits.
    pub misc: u16,
    /// What follows the header, up to the header's `size`.
    pub body: &'a [u8],
    /// What follows that and still belongs to it: AUX or tracing data.
    pub payload: &'a [u8],
    /// The order of its integers.
    pub order: ByteOrder,
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`, if all of it is there.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], order: ByteOrder) -> Option<Self> {
        let header: &[u8; HEADER_SIZE] = bytes.first_chunk()?;
        let kind = RecordKind(order.u32(header, 0)?);
        let size = usize::from(order.u16(header, 6)?);
        let body = bytes.get(HEADER_SIZE..size)?;
        let payload_size = match kind {
            RecordKind::AUXTRACE => order.u64(body, 0)?,
            RecordKind::TRACING_DATA => order.u32(body, 0)?.into(),
            _ => 0,
        };
        let payload = bytes[size..].get(..usize::try_from(payload_size).ok()?)?;
        Some(Self { kind, misc: order.u16(header, 4)?, body, payload, order })
    }

    /// The distance to the next record.
    #[inline]
    pub fn size(&self) -> usize {
        HEADER_SIZE + self.body.len() + self.payload.len()
    }

    /// The privilege level in its header.
    #[inline]
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// The cookie and the user frames of a `CALLCHAIN_DEFERRED` record, innermost first.
    pub fn deferred_callchain(&self) -> Option<(u64, Words<'a>)> {
        (self.kind == RecordKind::CALLCHAIN_DEFERRED).then_some(())?;
        let mut body = self.cursor();
        let (cookie, count) = (body.u64()?, body.u64()?);
        Some((cookie, body.words(count)?))
    }

    /// A cursor at the start of its body.
    #[inline]
    pub fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.body, self.order)
    }
}
