//! Marks on samples that were resolved while they were recorded. `docs/formats.md` specifies them.
//!
//! Such a sample has a call chain in place of its registers and its copy of the stack.

use crate::attr::{Attr, AttrFlags, SampleType};

/// The version of the format that is written, and the newest that is read.
pub const VERSION: u8 = 1;

/// An event with no registers has no use for `sample_regs_user`, so the mark goes there. The fields
/// that have no use at all came later, and would make older versions of perf refuse the file.
const MARK: u64 = u64::from_be_bytes(*b"hwtres\0\0");
const HAS_ACCESSES: u64 = 1 << 8;
/// The kernel uses no bit of a sample's `misc` between the privilege level and bit 12.
const STACK_END_SHIFT: u32 = 8;
const STACK_END_MASK: u16 = 0xf << STACK_END_SHIFT;
/// A sample of a blocked thread has two or three registers, which are too few to give addresses.
const FEWEST_REGISTERS: u32 = 16;

/// What the mark on an event says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// That of the format.
    pub version: u8,
    /// Whether the `RAW` field holds the memory accesses around the sampled instruction.
    pub has_accesses: bool,
}

impl Attr {
    /// The mark of an event whose samples were resolved.
    #[inline]
    pub fn resolved(&self) -> Option<Resolved> {
        let word = self.sample_regs_user;
        (word >> 16 == MARK >> 16 && !self.sample_type.contains(SampleType::REGS_USER))
            .then_some(Resolved { version: word as u8, has_accesses: word & HAS_ACCESSES != 0 })
    }

    /// Whether memory accesses can be inferred from its samples, or were while recording.
    #[inline]
    pub fn infers_accesses(&self) -> bool {
        self.sample_type.contains(SampleType::REGS_USER)
            || self.resolved().is_some_and(|mark| mark.has_accesses)
    }

    /// The event as it is stored once its samples are resolved; `None` if they copy no stack.
    pub fn once_resolved(&self) -> Option<Self> {
        let copied = SampleType::REGS_USER | SampleType::STACK_USER;
        self.sample_type.contains(copied).then_some(())?;
        let has_accesses = self.is_clock()
            && self.sample_regs_user.count_ones() >= FEWEST_REGISTERS
            && !self.sample_type.contains(SampleType::RAW);
        let mut stored = *self;
        stored.sample_type = (self.sample_type - copied) | SampleType::CALLCHAIN;
        stored.sample_regs_user = MARK | u64::from(VERSION);
        if has_accesses {
            stored.sample_type |= SampleType::RAW;
            stored.sample_regs_user |= HAS_ACCESSES;
        }
        stored.flags -= AttrFlags::EXCLUDE_CALLCHAIN_USER;
        Some(stored)
    }
}

/// Where a sample's user stack ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackEnd {
    /// It has none, or a newer version wrote a reason that is not known here.
    Absent,
    /// At the thread's first function.
    Complete,
    /// At the end of the copy, and a larger one would hold more.
    CopyTooSmall,
    /// At the end of the copy, and no copy would hold more.
    BeyondAnyCopy,
    /// In code that cannot be unwound.
    NoUnwindInfo,
    /// At once, since the code is for an architecture that has no unwinder.
    Unsupported,
    /// At once, since samples came faster than they could be resolved.
    Skipped,
    /// Where the kernel found no further frame pointer.
    FramePointers,
    /// Likewise, but at once or in something that is not code.
    BrokenFramePointers,
    /// At the kernel's limit on frames.
    DepthLimit,
}

impl StackEnd {
    /// In the order of their stored numbers.
    const ALL: [Self; 10] = [
        Self::Absent,
        Self::Complete,
        Self::CopyTooSmall,
        Self::BeyondAnyCopy,
        Self::NoUnwindInfo,
        Self::Unsupported,
        Self::Skipped,
        Self::FramePointers,
        Self::BrokenFramePointers,
        Self::DepthLimit,
    ];

    #[inline]
    pub(crate) fn from_misc(misc: u16) -> Self {
        let number = usize::from((misc & STACK_END_MASK) >> STACK_END_SHIFT);
        Self::ALL.get(number).copied().unwrap_or(Self::Absent)
    }

    pub(crate) fn onto_misc(self, misc: u16) -> u16 {
        misc & !STACK_END_MASK | (self as u16) << STACK_END_SHIFT
    }
}
