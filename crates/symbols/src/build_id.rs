//! Build ids. A file that the linker gave none is known by a hash of its content.

use std::fmt;
use std::hash::Hasher;
use std::ops::Deref;

use object::Endianness;
use object::elf::{ELF_NOTE_GNU, FileHeader32, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;

use crate::bytes::Bytes;

/// perf.data has room for this much of an id. Longer ones are cut; shorter ones may be padded.
const RECORDED_LENGTH: usize = 20;
/// Marks a content hash. The file's length and its XXH64 follow, both big-endian. Recordings hold
/// these, so another hash would need another mark.
const CONTENT_HASH_MARK: [u8; 4] = *b"hwt1";

/// The hash that identifies one build of a binary. It displays in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BuildId(Box<[u8]>);

impl BuildId {
    /// The id of a file that has no other.
    pub(crate) fn of_content(content: &[u8]) -> Self {
        Self::of_hash(twox_hash::XxHash64::oneshot(0, content), content.len())
    }

    /// The same for a file that may be large, without keeping it all resident.
    pub(crate) fn of_mapped(content: &Bytes) -> Self {
        let mut hasher = twox_hash::XxHash64::with_seed(0);
        content.read_once(|part| hasher.write(part));
        Self::of_hash(hasher.finish(), content.len())
    }

    fn of_hash(hash: u64, length: usize) -> Self {
        let (hash, length) = (hash.to_be_bytes(), (length as u64).to_be_bytes());
        Self([&CONTENT_HASH_MARK[..], &length, &hash].concat().into())
    }

    /// Reads an id as it is displayed, if a recording could hold it.
    pub fn parse(text: &str) -> Option<Self> {
        let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
        let digit = |digit: u8| char::from(digit).to_digit(16);
        let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8));
        bytes
            .collect::<Option<_>>()
            .filter(|_| (1..=RECORDED_LENGTH).contains(&pairs.len()))
            .map(Self)
    }

    pub(crate) fn of_dwo(id: gimli::DwoId) -> Self {
        Self(id.0.to_be_bytes().into())
    }

    /// As much of it as a recording holds.
    pub(crate) fn as_recorded(&self) -> Self {
        self[..self.len().min(RECORDED_LENGTH)].into()
    }

    /// Whether this is a hash of the file's content, which only hwtally can check, rather than the
    /// linker's id.
    pub fn is_content_hash(&self) -> bool {
        self.len() == RECORDED_LENGTH && self.starts_with(&CONTENT_HASH_MARK)
    }

    /// Whether a recording that holds `recorded` means this build.
    pub fn matches(&self, recorded: &[u8]) -> bool {
        let padded = |id: &[u8]| -> [u8; RECORDED_LENGTH] {
            std::array::from_fn(|index| id.get(index).copied().unwrap_or(0))
        };
        padded(self) == padded(recorded)
    }

    /// A recorded id, unless it is the blank that stands for none.
    pub(crate) fn recorded(id: Option<&[u8]>) -> Option<Self> {
        id.filter(|id| id.iter().any(|&byte| byte != 0)).map(Self::from)
    }

    /// The names that this id may be filed under: as it is, as a recording holds it, and without
    /// its padding if it could be a padded MD5 or xxHash id.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = String> {
        let unpadded = [16, 8].into_iter().filter_map(|length| {
            let (id, padding) = self.split_at_checked(length)?;
            (!padding.is_empty() && padding.iter().all(|&byte| byte == 0)).then(|| Self::from(id))
        });
        let cut = (self.len() > RECORDED_LENGTH).then(|| self.as_recorded());
        std::iter::once(self.clone()).chain(cut).chain(unpadded).map(|id| id.to_string())
    }

    /// Finds the id among ELF notes, whose layout is the same in both ELF classes.
    pub(crate) fn from_notes(notes: &[u8], endian: Endianness, align: u32) -> Option<Self> {
        NoteIterator::<FileHeader32<Endianness>>::new(endian, align, notes)
            .ok()?
            .map_while(Result::ok)
            .find(|note| note.name() == ELF_NOTE_GNU && note.n_type(endian) == NT_GNU_BUILD_ID)
            .and_then(|note| Self::recorded(Some(note.desc())))
    }
}

impl From<&[u8]> for BuildId {
    fn from(id: &[u8]) -> Self {
        Self(id.into())
    }
}

impl Deref for BuildId {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_hashes_stay_as_recordings_hold_them() {
        // XXH64's published value for "abc".
        let expected = "68777431000000000000000344bc2cf5ad770999";
        assert_eq!(BuildId::of_content(b"abc").to_string(), expected);
    }

    #[test]
    fn padding_and_cutting_by_a_recording_do_not_matter() {
        let short = BuildId::from(&[7; 8][..]);
        let padded = [&[7; 8][..], &[0; 12]].concat();
        assert!(short.matches(&padded));
        assert!(!short.matches(&[7; 20]));
        assert!(BuildId::from(&[7; 32][..]).matches(&[7; 20]));
        assert!(BuildId::from(&padded[..]).spellings().any(|name| name == short.to_string()));
    }
}
