//! Checks chunks ahead of the index, in parallel.
//!
//! Where a chunk's first record starts is known only by walking from the file's start, so a scan
//! guesses. The index uses it only on arriving at that very offset: a wrong guess costs time and
//! changes nothing.

use std::ops::Range;

use hashbrown::HashMap;
use hwtally_format::attr::SampleType;
use hwtally_format::read::{Header, Scanner};
use hwtally_format::record::RecordKind;
use hwtally_format::sample::Sample;

use crate::Options;
use crate::storage::Storage;
use crate::workers::distribute;

/// Small enough to balance the workers' loads, large enough to make scheduling negligible.
const CHUNK_SIZE: usize = 2 << 20;

/// The offset at or after which the chunk that holds `offset` ends.
pub(crate) fn chunk_limit(offset: usize) -> usize {
    (offset + 1).next_multiple_of(CHUNK_SIZE)
}

/// What a run of whole records holds.
pub(crate) struct ChunkScan {
    pub(crate) bytes: Range<usize>,
    /// The earliest and the latest time of its samples.
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// By event.
    pub(crate) samples: Vec<u64>,
    pub(crate) sample_records: u64,
    pub(crate) addressed: u64,
    /// Where its other records are.
    pub(crate) others: Vec<usize>,
}

impl ChunkScan {
    pub(crate) fn empty(offset: usize, events: usize) -> Self {
        let samples = vec![0; events];
        Self {
            bytes: offset..offset,
            first: u64::MAX,
            last: 0,
            samples,
            sample_records: 0,
            addressed: 0,
            others: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, sample: &Sample) {
        let time = sample.time().unwrap_or(0);
        (self.first, self.last) = (self.first.min(time), self.last.max(time));
        self.sample_records += 1;
        self.addressed += u64::from(sample.address().is_some_and(|address| address != 0));
    }
}

/// Scans the chunks of `data` after the one that it starts in, by their offsets.
pub(crate) fn scan_ahead(
    storage: &Storage,
    data: Range<usize>,
    header: &Header,
    options: &Options,
) -> HashMap<usize, ChunkScan> {
    // What a group's reading adds depends on all that came before it.
    if header.events.iter().any(|event| event.attr.sample_type.contains(SampleType::READ)) {
        return HashMap::new();
    }
    let starts: Vec<usize> = (chunk_limit(data.start)..data.end).step_by(CHUNK_SIZE).collect();
    let scans = distribute(options.threads, &starts, Vec::new, |scans, start| {
        let found = scan_chunk(&storage[..data.end], *start, header);
        scans.extend(found.map(|scan| (scan.bytes.start, scan)));
        let covered = *start..chunk_limit(*start).min(data.end);
        options.progress.advance(covered.len());
        storage.release(covered);
    });
    scans.into_iter().flatten().collect()
}

fn scan_chunk(bytes: &[u8], from: usize, header: &Header) -> Option<ChunkScan> {
    let (scanner, events) = (Scanner::new(bytes, from, header.order), &header.events);
    let mut scan = ChunkScan::empty(scanner.guess_start(events)?, events.len());
    let limit = chunk_limit(from);
    while scan.bytes.end < limit
        && let Some(next) = scanner.at(scan.bytes.end, events)
        && next.record.kind != RecordKind::ATTR
    {
        match &next.sample {
            Some((event, sample)) => {
                scan.add(sample);
                scan.samples[*event] += 1;
            }
            None => scan.others.push(next.offset),
        }
        scan.bytes.end += next.record.size();
    }
    Some(scan).filter(|scan| !scan.bytes.is_empty())
}
