//! The frame's words, and access to them in memory.

use core::ptr::NonNull;

use safe_mmio::UniqueMmioPointer;
use safe_mmio::fields::ReadWrite;

use super::{Half, Timer};

const WORDS: usize = 16;

/// A 32-bit word of the frame. Every system allows 32-bit accesses; not all make 64-bit ones atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Word {
    /// CNTPCT or CNTVCT. Read-only.
    Count(Timer, Half),
    /// CNTFRQ. Read-only.
    Frequency,
    /// CNTEL0ACR.
    El0Access,
    /// CNTVOFF. Read-only.
    VirtualOffset(Half),
    /// CNTP_CVAL or CNTV_CVAL.
    CompareValue(Timer, Half),
    /// CNTP_TVAL or CNTV_TVAL.
    TimerValue(Timer),
    /// CNTP_CTL or CNTV_CTL.
    Control(Timer),
}

impl Word {
    /// Its offset in the frame, in bytes.
    pub const fn offset(self) -> usize {
        match self {
            Self::Count(timer, half) => 0x08 * timer as usize + 4 * half as usize,
            Self::Frequency => 0x10,
            Self::El0Access => 0x14,
            Self::VirtualOffset(half) => 0x18 + 4 * half as usize,
            Self::CompareValue(timer, half) => 0x20 + 0x10 * timer as usize + 4 * half as usize,
            Self::TimerValue(timer) => 0x28 + 0x10 * timer as usize,
            Self::Control(timer) => 0x2c + 0x10 * timer as usize,
        }
    }
}

/// A frame's registers.
pub trait FrameRegisters {
    /// Reads a word.
    fn read(&mut self, word: Word) -> u32;

    /// Writes a word.
    fn write(&mut self, word: Word, value: u32);
}

/// A frame in memory.
#[derive(Debug)]
pub struct Mmio<'a>(UniqueMmioPointer<'a, [ReadWrite<u32>; WORDS]>);

#[expect(unsafe_code, reason = "the caller vouches for the address, once")]
impl Mmio<'_> {
    /// Claims the frame at `base`.
    ///
    /// # Safety
    ///
    /// `base` is the start of a CNTBaseN frame that is mapped as device memory, and nothing else
    /// accesses the frame for as long as the value lives.
    pub const unsafe fn new(base: NonNull<u32>) -> Self {
        // SAFETY: the caller promised a frame of our own, which starts with these words.
        Self(unsafe { UniqueMmioPointer::new(base.cast()) })
    }
}

impl FrameRegisters for Mmio<'_> {
    fn read(&mut self, word: Word) -> u32 {
        self.0.get(word.offset() / 4).map_or(0, |mut register| u32::from_le(register.read()))
    }

    fn write(&mut self, word: Word, value: u32) {
        if let Some(mut register) = self.0.get(word.offset() / 4) {
            register.write(value.to_le());
        }
    }
}
