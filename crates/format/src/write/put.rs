//! The few shapes that everything in perf.data is made of, in this machine's byte order.

use crate::record::{HEADER_SIZE, RecordKind};

/// `header.size` has 16 bits, and records are aligned to 8 bytes.
pub(super) const LONGEST_RECORD: usize = 0xfff8;
/// Strings in feature sections are padded to a multiple of this.
const NAME_ALIGN: usize = 64;

/// Appends fields to a buffer.
pub(super) trait Put {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// The bytes, then at least one NUL, up to a multiple of `align`.
    fn terminated(&mut self, text: &[u8], align: usize) -> &mut Self;
    /// A record whose body `fill` appends. Its size is padded to 8 bytes and filled in.
    ///
    /// Returns false, and appends nothing, if it is longer than a record can be.
    fn record(&mut self, kind: RecordKind, misc: u16, fill: impl FnOnce(&mut Self)) -> bool;

    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn words(&mut self, values: impl IntoIterator<Item = u64>) -> &mut Self {
        values.into_iter().fold(self, Self::u64)
    }

    fn count(&mut self, count: usize) -> &mut Self {
        self.u32(count as u32)
    }

    /// `struct perf_header_string`.
    fn string(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        let text = text.as_ref();
        self.count((text.len() + 1).next_multiple_of(NAME_ALIGN)).terminated(text, NAME_ALIGN)
    }

    /// `struct perf_header_string_list`.
    fn strings(&mut self, texts: &[impl AsRef<[u8]>]) -> &mut Self {
        texts.iter().fold(self.count(texts.len()), Self::string)
    }
}

impl Put for Vec<u8> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    fn terminated(&mut self, text: &[u8], align: usize) -> &mut Self {
        let end = self.len() + (text.len() + 1).next_multiple_of(align);
        self.bytes(text).resize(end, 0);
        self
    }

    fn record(&mut self, kind: RecordKind, misc: u16, fill: impl FnOnce(&mut Self)) -> bool {
        let start = self.len();
        self.u32(kind.0).bytes(&misc.to_ne_bytes()).bytes(&[0, 0]);
        fill(self);
        let size = (self.len() - start).next_multiple_of(8);
        if size > LONGEST_RECORD {
            self.truncate(start);
            return false;
        }
        self.resize(start + size, 0);
        self[start + 6..start + HEADER_SIZE].copy_from_slice(&(size as u16).to_ne_bytes());
        true
    }
}
