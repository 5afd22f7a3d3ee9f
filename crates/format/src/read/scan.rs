//! Walks records, and resynchronises after damage.

use super::events::Events;
use crate::bytes::ByteOrder;
use crate::record::{HEADER_SIZE, Record, RecordKind};
use crate::sample::Sample;

/// Random bytes can look like one record, but not like this many in a row.
const CONVINCING_RUN: usize = 4;
/// simpleperf and hiperf number their own records from here.
const VENDOR_KINDS: std::ops::Range<u32> = 0x7fff..0x8100;

/// A whole record.
#[derive(Clone, Copy, Debug)]
pub struct Scanned<'a> {
    /// Where it starts.
    pub offset: usize,
    /// The record.
    pub record: Record<'a>,
    /// For a sample, its event's index and its fields.
    pub sample: Option<(usize, Sample<'a>)>,
}

/// The bytes that could not be read as records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Where the first such byte is.
    pub first_offset: Option<usize>,
    /// Bytes stepped over between records.
    pub skipped: usize,
    /// Bytes after the last whole record.
    pub trailing: usize,
}

impl Damage {
    /// Adds damage that was found later.
    pub fn add(&mut self, later: Self) {
        self.first_offset = self.first_offset.or(later.first_offset);
        self.skipped += later.skipped;
        self.trailing += later.trailing;
    }
}

/// A position among records.
#[derive(Debug)]
pub struct Scanner<'a> {
    bytes: &'a [u8],
    order: ByteOrder,
    offset: usize,
    /// Where the search after damage starts: just past the last record's header, because a
    /// corrupt size there may span good records.
    resume: usize,
    damage: Damage,
}

impl<'a> Scanner<'a> {
    /// A scanner of `bytes` from `offset` on.
    pub fn new(bytes: &'a [u8], offset: usize, order: ByteOrder) -> Self {
        Self { bytes, order, offset, resume: offset, damage: Damage::default() }
    }

    /// Where the next whole record starts, past any damage. `events` may grow between calls, as a
    /// pipe's do.
    pub fn next_start(&mut self, events: &Events) -> Option<usize> {
        if self.at(self.offset, events).is_some() {
            Some(self.offset)
        } else {
            self.recover(events)
        }
    }

    /// Moves past whole records, to `end`. `unchecked` is where the last of them starts, if it is
    /// not a sample and so its size had nothing to be checked against.
    pub fn advance(&mut self, end: usize, unchecked: Option<usize>) {
        (self.offset, self.resume) = (end, unchecked.map_or(end, |start| start + HEADER_SIZE));
    }

    /// Where records seem to start, within one record's reach of a position that may be anywhere.
    pub fn guess_start(&self, events: &Events) -> Option<usize> {
        let reach = self.offset..self.offset + usize::from(u16::MAX);
        reach.step_by(4).find(|offset| self.starts_run(*offset, events))
    }

    /// The record at `offset`, free of any borrow of the events.
    #[inline(always)]
    pub fn record_at(&self, offset: usize) -> Option<Record<'a>> {
        Record::parse(self.bytes.get(offset..)?, self.order)
    }

    /// What has been stepped over so far.
    pub fn damage(&self) -> Damage {
        self.damage
    }

    /// The record at `offset`, if it is whole and, for a sample, fits its event.
    #[inline(always)]
    pub fn at<'e>(&self, offset: usize, events: &'e Events) -> Option<Scanned<'e>>
    where
        'a: 'e,
    {
        let record = self.record_at(offset)?;
        if record.kind != RecordKind::SAMPLE {
            let plausible =
                (1..256).contains(&record.kind.0) || VENDOR_KINDS.contains(&record.kind.0);
            return plausible.then_some(Scanned { offset, record, sample: None });
        }
        let event = events.of_sample(&record)?;
        let sample = events[event].layout.parse(&record)?;
        Some(Scanned { offset, record, sample: Some((event, sample)) })
    }

    fn recover(&mut self, events: &Events) -> Option<usize> {
        let (lost_at, end) = (self.offset, self.bytes.len());
        if lost_at >= end {
            return None;
        }
        self.damage.first_offset.get_or_insert(lost_at);
        let found = (self.resume..end).find(|offset| self.starts_run(*offset, events));
        let Some(offset) = found else {
            self.damage.trailing = end - lost_at;
            self.offset = end;
            return None;
        };
        self.damage.skipped += offset.abs_diff(lost_at);
        Some(offset)
    }

    /// Whether known records follow from `offset`: enough of them, or samples to the very end.
    fn starts_run(&self, mut offset: usize, events: &Events) -> bool {
        let mut has_sample = false;
        for _ in 0..CONVINCING_RUN {
            let known = self.at(offset, events).filter(|next| next.record.kind.name().is_some());
            let Some(next) = known else { return has_sample && offset == self.bytes.len() };
            has_sample |= next.sample.is_some();
            offset += next.record.size();
        }
        true
    }
}
