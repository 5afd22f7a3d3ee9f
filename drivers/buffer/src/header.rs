//! The 96 bytes that begin a buffer: 24 little-endian words of 32 bits.

use crate::Level;

/// The header's size in bytes.
pub const SIZE: usize = 96;
pub(crate) const WORDS: usize = SIZE / 4;
/// How every version's header begins.
pub const MAGIC: [u8; 8] = *b"hwtallyB";
/// The version that this crate writes.
pub const VERSION: u32 = 1;

/// Bytes that every image with a buffer holds. [`Header::anchor`] is where they were at run time,
/// so finding them in the ELF file tells how far the image was moved.
pub static ANCHOR: [u8; 16] = *b"hwtally anchor\x01\xa7";

/// Each field's word. One of 64 bits takes the next word too, for its upper half.
pub(crate) mod word {
    pub(crate) const MAGIC: usize = 0;
    pub(crate) const VERSION: usize = 2;
    /// The version's complement, which tells a header from a stray copy of the magic.
    pub(crate) const NOT_VERSION: usize = 3;
    pub(crate) const CAPACITY: usize = 4;
    pub(crate) const USED: usize = 5;
    pub(crate) const DROPPED_FULL: usize = 6;
    pub(crate) const DROPPED_BUSY: usize = 7;
    pub(crate) const BUSY: usize = 8;
    pub(crate) const DRAINS: usize = 9;
    pub(crate) const CORE: usize = 10;
    pub(crate) const LEVEL: usize = 11;
    pub(crate) const CLOCK_HZ: usize = 12;
    pub(crate) const START: usize = 14;
    pub(crate) const ADDRESS: usize = 16;
    pub(crate) const ANCHOR: usize = 18;
    pub(crate) const FINGERPRINT_ADDRESS: usize = 20;
    pub(crate) const FINGERPRINT_LENGTH: usize = 22;
    pub(crate) const FINGERPRINT_CHECKSUM: usize = 23;
}

/// A header, read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// How many bytes there are for records.
    pub capacity: u32,
    /// How many of them hold whole records.
    pub used: u32,
    /// Records that did not fit, since [`Buffer::init`](crate::Buffer::init).
    pub dropped_full: u32,
    /// Records from an interrupt that came while the buffer was being written or drained.
    pub dropped_busy: u32,
    /// How many times [`Buffer::drain`](crate::Buffer::drain) had emptied it.
    pub drains: u32,
    /// The core's number.
    pub core: u32,
    /// The level at which the image runs.
    pub level: Level,
    /// The rate of the records' times; 0 if they mean nothing.
    pub clock_hz: u64,
    /// The time at which it was set up.
    pub start: u64,
    /// Its own address.
    pub address: u64,
    /// The address of [`ANCHOR`].
    pub anchor: u64,
    /// What identifies the build, if anything does.
    pub fingerprint: Option<Fingerprint>,
}

/// Bytes of the running image, which its ELF file must also hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fingerprint {
    /// Where they were at run time.
    pub address: u64,
    /// How many there are.
    pub length: u32,
    /// Their [`checksum`](crate::checksum).
    pub checksum: u32,
}

/// Why bytes cannot be read as a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// They are something else.
    #[error("this is not a sample buffer")]
    NotABuffer,
    /// A later release wrote them.
    #[error("the sample buffer is of version {0}, and only version {VERSION} is known")]
    Version(u32),
    /// They end early, or contradict each other.
    #[error("the sample buffer's header is cut short or damaged")]
    Damaged,
}

impl Header {
    /// Reads the header at the start of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let (words, _) = bytes.as_chunks();
        let get = |index: usize| words.get(index).map(|word| u32::from_le_bytes(*word));
        match (bytes.starts_with(&MAGIC), get(word::VERSION), get(word::NOT_VERSION)) {
            (true, Some(VERSION), Some(complement)) if complement == !VERSION => {}
            (true, Some(other), Some(complement)) if complement == !other => {
                return Err(Error::Version(other));
            }
            _ => return Err(Error::NotABuffer),
        }
        let narrow = |index| get(index).ok_or(Error::Damaged);
        let wide = |index| Ok(u64::from(narrow(index)?) | u64::from(narrow(index + 1)?) << 32);
        let fingerprint = Fingerprint {
            address: wide(word::FINGERPRINT_ADDRESS)?,
            length: narrow(word::FINGERPRINT_LENGTH)?,
            checksum: narrow(word::FINGERPRINT_CHECKSUM)?,
        };
        let header = Self {
            capacity: narrow(word::CAPACITY)?,
            used: narrow(word::USED)?,
            dropped_full: narrow(word::DROPPED_FULL)?,
            dropped_busy: narrow(word::DROPPED_BUSY)?,
            drains: narrow(word::DRAINS)?,
            core: narrow(word::CORE)?,
            level: Level(narrow(word::LEVEL)? as u8),
            clock_hz: wide(word::CLOCK_HZ)?,
            start: wide(word::START)?,
            address: wide(word::ADDRESS)?,
            anchor: wide(word::ANCHOR)?,
            fingerprint: (fingerprint.length != 0).then_some(fingerprint),
        };
        if header.used <= header.capacity { Ok(header) } else { Err(Error::Damaged) }
    }
}
