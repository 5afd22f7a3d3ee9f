//! The first pass: checks every record, cuts chunks, and collects the side band.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::HashMap;
use hwtally_format::read::{Damage, Header, Inflater, ReadError, Scanner, SideBand};
use hwtally_format::record::{Record, RecordKind};
use tempfile::SpooledTempFile;

use crate::readings::Baselines;
use crate::scan::{ChunkScan, chunk_limit, scan_ahead};
use crate::storage::Storage;
use crate::switches::SwitchRuns;
use crate::{Options, position};

type Unpacker = Inflater<SpooledTempFile>;

/// A run of whole records with at least one sample among them.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub(crate) part: usize,
    pub(crate) bytes: Range<usize>,
    /// The earliest and the latest moment of its samples.
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// The counters' totals just before it.
    pub(crate) baselines: Baselines,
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

pub(crate) struct Index<'a> {
    pub(crate) header: Header,
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) statistics: Statistics,
    /// Each with its time, if it has one, and its position.
    pub(crate) side_band: Vec<(Option<u64>, u64, SideBand)>,
    /// The part and offset of each record of AUX data or about it.
    pub(crate) aux_records: Vec<(usize, usize)>,
    /// The position of each deferred user stack, by its cookie.
    pub(crate) deferred: HashMap<u64, u64>,
    pub(crate) switch_runs: SwitchRuns,
    pub(crate) damage: Damage,
    pub(crate) undecodable: bool,
    pub(crate) baselines: Baselines,
    options: &'a Options,
}

impl<'a> Index<'a> {
    pub(crate) fn new(header: Header, options: &'a Options) -> Self {
        Self {
            statistics: Statistics { samples: vec![0; header.events.len()], ..Default::default() },
            header,
            chunks: Vec::new(),
            side_band: Vec::new(),
            aux_records: Vec::new(),
            deferred: HashMap::new(),
            switch_runs: SwitchRuns::default(),
            damage: Damage::default(),
            undecodable: false,
            baselines: Baselines::default(),
            options,
        }
    }

    /// Indexes `data` of `storage` as the next of `parts`, and what it decompresses to as another.
    pub(crate) fn add(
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
    ) -> Result<Option<Unpacker>, ReadError> {
        self.options.progress.begin(data.len());
        let mut scanner = Scanner::new(&storage[..data.end], data.start, self.header.order);
        let (mut scans, mut inflater) = (None, None);
        while let Some(start) = scanner.next_start(&self.header.events) {
            let baselines = self.baselines.clone();
            // A pipe can add events later, which makes earlier scans of its later chunks invalid.
            let scanned =
                scans.as_mut().and_then(|all: &mut HashMap<_, ChunkScan>| all.remove(&start));
            let scanned = scanned.filter(|scan| scan.samples.len() == self.header.events.len());
            let chunk = scanned.unwrap_or_else(|| self.read_chunk(&scanner, start));
            for (offset, record) in
                chunk.others.iter().filter_map(|at| Some((*at, scanner.record_at(*at)?)))
            {
                self.note(part, offset, &record, &mut inflater)?;
            }
            let ends_in_other = chunk.others.last().filter(|at| {
                scanner
                    .record_at(**at)
                    .is_some_and(|record| **at + record.size() == chunk.bytes.end)
            });
            scanner.advance(chunk.bytes.end, ends_in_other.copied());
            storage.release(chunk.bytes.clone());
            if scans.is_none() && chunk.bytes.end >= chunk_limit(data.start) {
                scans = Some(scan_ahead(storage, start..data.end, &self.header, self.options));
            }
            self.add_chunk(part, chunk, baselines);
        }
        self.damage.add(scanner.damage());
        Ok(inflater)
    }

    /// A chunk never spans damage, so later passes need no recovery of their own. It also ends
    /// with any new event, which the samples after it may be of.
    fn read_chunk(&mut self, scanner: &Scanner, start: usize) -> ChunkScan {
        let events = &self.header.events;
        let mut chunk = ChunkScan::empty(start, events.len());
        while chunk.bytes.end < chunk_limit(start)
            && let Some(next) = scanner.at(chunk.bytes.end, events)
        {
            chunk.bytes.end += next.record.size();
            match &next.sample {
                Some((event, sample)) => {
                    chunk.add(sample);
                    self.baselines
                        .expand(events, *event, sample, |event, _| chunk.samples[event] += 1);
                }
                None => chunk.others.push(next.offset),
            }
            if next.record.kind == RecordKind::ATTR {
                break;
            }
        }
        chunk
    }

    fn add_chunk(&mut self, part: usize, chunk: ChunkScan, baselines: Baselines) {
        let ChunkScan { bytes, first, last, samples, addressed, sample_records, .. } = chunk;
        if sample_records == 0 {
            return;
        }
        self.statistics.samples.iter_mut().zip(samples).for_each(|(total, count)| *total += count);
        self.statistics.addressed += addressed;
        *self.statistics.records.entry(RecordKind::SAMPLE).or_default() += sample_records;
        self.chunks.push(Chunk { part, bytes, first, last, baselines });
    }

    fn note(
        &mut self,
        part: usize,
        offset: usize,
        record: &Record,
        inflater: &mut Option<Unpacker>,
    ) -> Result<(), ReadError> {
        if matches!(record.kind, RecordKind::COMPRESSED | RecordKind::COMPRESSED2) {
            let started = inflater.take().map_or_else(|| Inflater::new(Storage::spool()), Ok)?;
            inflater.insert(started).feed(record)?;
        }
        *self.statistics.records.entry(record.kind).or_default() += 1;
        self.header.absorb(record)?;
        self.statistics.samples.resize(self.header.events.len(), 0);
        if record.kind == RecordKind::AUXTRACE
            || hwtally_format::spe::Decoder::observes(record.kind)
        {
            self.aux_records.push((part, offset));
        }
        self.switch_runs.note(part, offset, record);
        if let Some((cookie, _)) = record.deferred_callchain() {
            self.deferred.insert(cookie, position(part, offset));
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
