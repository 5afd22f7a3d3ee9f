//! The one sequential pass: checks every record, cuts chunks, and collects the side band.

use std::collections::BTreeMap;
use std::ops::Range;

use hwtally_format::read::{Damage, Header, Inflater, ReadError, Scanned, Scanner, SideBand};
use hwtally_format::record::{Record, RecordKind};
use tempfile::SpooledTempFile;

use super::readings::Baselines;
use super::storage::Storage;
use super::{Progress, position};

/// Small enough to share out evenly, large enough that taking one costs nothing.
const CHUNK_SIZE: usize = 2 << 20;

/// A run of whole records with at least one sample among them.
#[derive(Clone, Debug)]
pub(super) struct Chunk {
    pub(super) part: usize,
    pub(super) bytes: Range<usize>,
    /// The earliest and the latest moment of its samples.
    pub(super) first: u64,
    pub(super) last: u64,
    /// The counters' totals just before it.
    pub(super) baselines: Baselines,
}

/// What the pass counted.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// Records of each kind.
    pub records: BTreeMap<RecordKind, u64>,
    /// Samples of each event, counting one for each member of a group that was read.
    pub samples: Vec<u64>,
    /// Samples that have a data address.
    pub addressed: u64,
    /// Records that a full ring dropped.
    pub lost_records: u64,
    /// Samples that the recorder or the PMU reported lost.
    pub lost_samples: u64,
}

pub(super) struct Index<'a> {
    pub(super) header: Header,
    pub(super) chunks: Vec<Chunk>,
    pub(super) statistics: Statistics,
    /// Each with its time, if it has one, and its position.
    pub(super) side_band: Vec<(Option<u64>, u64, SideBand)>,
    /// The part and offset of each record of AUX data or about it.
    pub(super) aux_records: Vec<(usize, usize)>,
    pub(super) damage: Damage,
    pub(super) undecodable: bool,
    baselines: Baselines,
    progress: &'a Progress,
}

impl<'a> Index<'a> {
    pub(super) fn new(header: Header, progress: &'a Progress) -> Self {
        Self {
            statistics: Statistics { samples: vec![0; header.events.len()], ..Default::default() },
            header,
            chunks: Vec::new(),
            side_band: Vec::new(),
            aux_records: Vec::new(),
            damage: Damage::default(),
            undecodable: false,
            baselines: Baselines::default(),
            progress,
        }
    }

    /// Indexes `data` of `storage` as the next of `parts`, and what it decompresses to as another.
    pub(super) fn add(
        &mut self,
        parts: &mut Vec<Storage>,
        storage: Storage,
        data: Range<usize>,
    ) -> Result<(), ReadError> {
        let inflater = self.walk(parts.len(), &storage, data)?;
        parts.push(storage);
        if let Some(inflater) = inflater {
            let (spool, undecodable) = inflater.finish();
            let inflated = Storage::from_spool(spool).map_err(ReadError::Store)?;
            // No recorder compresses twice, and following it would undo the limit on growth.
            let nested = self.walk(parts.len(), &inflated, 0..inflated.len())?;
            self.undecodable |= undecodable || nested.is_some();
            parts.push(inflated);
        }
        Ok(())
    }

    fn walk(
        &mut self,
        part: usize,
        storage: &Storage,
        data: Range<usize>,
    ) -> Result<Option<Inflater<SpooledTempFile>>, ReadError> {
        self.progress.begin(data.len());
        let mut scanner = Scanner::new(&storage[..data.end], data.start, self.header.order);
        let mut chunk = self.chunk_at(part, data.start);
        let (mut inflater, mut sample_records) = (None, 0);
        while let Some(Scanned { offset, record, sample }) = scanner.next(&self.header.events) {
            // A chunk never spans damage, so later passes need no recovery of their own.
            if offset != chunk.bytes.end || chunk.bytes.len() >= CHUNK_SIZE {
                let full = std::mem::replace(&mut chunk, self.chunk_at(part, offset));
                Self::close(&mut self.chunks, full, storage, self.progress);
            }
            chunk.bytes.end = offset + record.size();
            if let Some((event, sample)) = sample {
                sample_records += 1;
                self.statistics.addressed += u64::from(sample.address().is_some_and(|at| at != 0));
                let time = sample.time().unwrap_or(0);
                (chunk.first, chunk.last) = (chunk.first.min(time), chunk.last.max(time));
                let counts = &mut self.statistics.samples;
                self.baselines.expand(&self.header.events, event, &sample, |at, _| counts[at] += 1);
            } else if let Some(record) = scanner.record_at(offset) {
                if matches!(record.kind, RecordKind::COMPRESSED | RecordKind::COMPRESSED2) {
                    let new = || Inflater::new(Storage::spool());
                    let mut unpacking = inflater.take().map_or_else(new, Ok)?;
                    unpacking.feed(&record)?;
                    inflater = Some(unpacking);
                }
                self.note(part, offset, &record)?;
            }
        }
        Self::close(&mut self.chunks, chunk, storage, self.progress);
        *self.statistics.records.entry(RecordKind::SAMPLE).or_default() += sample_records;
        let damage = scanner.damage();
        self.damage.first_offset = self.damage.first_offset.or(damage.first_offset);
        self.damage.skipped += damage.skipped;
        self.damage.trailing += damage.trailing;
        Ok(inflater)
    }

    fn chunk_at(&self, part: usize, offset: usize) -> Chunk {
        let baselines = self.baselines.clone();
        Chunk { part, bytes: offset..offset, first: u64::MAX, last: 0, baselines }
    }

    fn close(chunks: &mut Vec<Chunk>, chunk: Chunk, storage: &Storage, progress: &Progress) {
        storage.release(chunk.bytes.clone());
        progress.advance(chunk.bytes.len());
        if chunk.first <= chunk.last {
            chunks.push(chunk);
        }
    }

    fn note(&mut self, part: usize, offset: usize, record: &Record) -> Result<(), ReadError> {
        *self.statistics.records.entry(record.kind).or_default() += 1;
        self.header.absorb(record)?;
        self.statistics.samples.resize(self.header.events.len(), 0);
        if record.kind == RecordKind::AUXTRACE
            || hwtally_format::spe::Decoder::observes(record.kind)
        {
            self.aux_records.push((part, offset));
        }
        let Statistics { lost_records, lost_samples, .. } = &mut self.statistics;
        match SideBand::parse(record) {
            Some(SideBand::LostRecords(lost)) => *lost_records = lost_records.saturating_add(lost),
            Some(SideBand::LostSamples(lost)) => *lost_samples = lost_samples.saturating_add(lost),
            Some(change) => {
                let time = self.header.events.stamp(record).time;
                self.side_band.push((time, position(part, offset), change));
            }
            None => {}
        }
        Ok(())
    }
}
