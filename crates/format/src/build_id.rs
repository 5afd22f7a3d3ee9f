//! The linker's fingerprint of a binary.

use std::fmt;

/// Up to 20 bytes, which is all that a recording has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId {
    bytes: [u8; Self::LONGEST],
    length: u8,
}

impl BuildId {
    /// The most bytes that are kept.
    pub(crate) const LONGEST: usize = 20;

    /// As much of `bytes` as an id holds. Producers write zeros where they know no id.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len().min(Self::LONGEST);
        let mut id = Self { bytes: [0; Self::LONGEST], length: length as u8 };
        id.bytes[..length].copy_from_slice(&bytes[..length]);
        id.bytes.iter().any(|byte| *byte != 0).then_some(id)
    }

    /// The id.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}
