//! The fields of an A64 instruction.

/// An encoding.
#[derive(Clone, Copy)]
pub(super) struct Word(pub(super) u32);

impl Word {
    pub(super) fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    pub(super) fn bits(self, lowest: u32, width: u32) -> u32 {
        self.0 >> lowest & ((1 << width) - 1)
    }

    pub(super) fn signed(self, lowest: u32, width: u32) -> i64 {
        i64::from((self.0 << (32 - lowest - width)) as i32 >> (32 - width))
    }
}
