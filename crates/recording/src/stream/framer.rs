//! Cuts bytes that come in pieces into records, and steps over damage as a file's reader does.

use hwtally_format::read::{Damage, Header, Scanner};
use hwtally_format::record::{Record, RecordKind};

/// What is still no record with this many bytes after it is damage. That is several of the longest.
const LOOKAHEAD: usize = 512 << 10;
/// No more than this is kept while no record is found in it.
const MOST_KEPT: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Framer {
    bytes: Vec<u8>,
    /// The offset in the stream of the first of them.
    origin: usize,
    /// Where the next record starts.
    offset: usize,
    /// Where the last record starts, if it is no sample and so its size may be wrong.
    unchecked: Option<usize>,
    /// How many bytes the last search for a record failed in.
    searched: usize,
    pub(super) damage: Damage,
}

impl Framer {
    pub(super) fn new(origin: usize) -> Self {
        Self { origin, ..Self::default() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let done = self.unchecked.unwrap_or(self.offset);
        self.bytes.drain(..done);
        (self.origin, self.offset) = (self.origin + done, self.offset - done);
        self.unchecked = self.unchecked.map(|_| 0);
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole record, and its bytes. `is_last` says that no more will be pushed.
    pub(super) fn next(&mut self, header: &Header, is_last: bool) -> Option<(Record<'_>, &[u8])> {
        let scanner = Scanner::new(&self.bytes, self.offset, header.order);
        if scanner.at(self.offset, &header.events).is_none() {
            self.recover(header, is_last)?;
        }
        let (start, rest) = (self.offset, &self.bytes[self.offset..]);
        let record = Record::parse(rest, header.order)?;
        self.offset += record.size();
        self.unchecked = (record.kind != RecordKind::SAMPLE).then_some(start);
        Some((record, &rest[..record.size()]))
    }

    fn recover(&mut self, header: &Header, is_last: bool) -> Option<()> {
        let rest = &self.bytes[self.offset..];
        let gives_up = is_last || rest.len() >= MOST_KEPT;
        let is_long = header.order.u32(rest, 0) == Some(RecordKind::TRACING_DATA.0);
        if !gives_up && (is_long || rest.len() < LOOKAHEAD.max(2 * self.searched)) {
            return None;
        }
        let mut scanner = Scanner::new(&self.bytes, self.offset, header.order);
        scanner.advance(self.offset, self.unchecked);
        let found = scanner.next_start(&header.events);
        if found.is_none() && !gives_up {
            self.searched = rest.len();
            return None;
        }
        let mut damage = scanner.damage();
        damage.first_offset = damage.first_offset.map(|offset| self.origin + offset);
        if !is_last {
            damage.skipped += std::mem::take(&mut damage.trailing);
        }
        self.damage.add(damage);
        (self.offset, self.unchecked, self.searched) = (found.unwrap_or(self.bytes.len()), None, 0);
        found.map(drop)
    }
}
