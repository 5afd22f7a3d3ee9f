//! A recording that is read while it is being made.
//!
//! A recorder drains its rings one by one, so a round of records is not in time order. But once a
//! round ends, nothing can follow that is earlier than the latest time of the round before. That
//! time is the watermark, and the records up to it are the next batch.

mod backlog;
mod framer;
mod lifetimes;

use std::io;
use std::mem;
use std::num::NonZeroUsize;
use std::ops::Range;

use backlog::Backlog;
use framer::Framer;
use hwtally_format::attr::AttrFlags;
use hwtally_format::read::{Header, Inflater, ReadError};
use hwtally_format::record::{Record, RecordKind};
use lifetimes::Lifetimes;

use crate::index::Index;
use crate::readings::Baselines;
use crate::storage::Storage;
use crate::{OpenError, Options, Recording, Statistics, flaws};

/// What has exited or been replaced is kept for this many nanoseconds, for samples that come late.
const GRACE: u64 = 5_000_000_000;
/// The timeline is pruned after this many changes, or as many as it has entries if that is more.
const FEWEST_CHANGES: usize = 1024;
/// A batch gets one more worker for each so many bytes.
const BYTES_PER_WORKER: usize = 256 << 10;

/// Takes records as they come, and presents them as a [`Recording`] of one batch after another.
///
/// The samples and [`Recording::time_span`] are the current batch's. The statistics and the flaws
/// are those of all batches so far. An object keeps its id for good, and an address space for as
/// long as it is in use.
pub struct Stream {
    recording: Recording,
    threads: NonZeroUsize,
    outer: Framer,
    /// For the records inside compressed ones.
    inner: Framer,
    inflater: Option<Inflater<Vec<u8>>>,
    is_undecodable: bool,
    waiting: Backlog,
    has_begun: bool,
    latest: u64,
    latest_of_last_round: u64,
    /// Set from the end of a round until the next batch.
    watermark: Option<u64>,
    baselines: Baselines,
    lifetimes: Lifetimes,
    changes_until_pruning: usize,
    horizon: u64,
}

impl Stream {
    /// For the records that follow `header`. Those of a pipe complete the header as they come.
    pub fn new(header: Header, options: Options) -> Self {
        Self {
            threads: options.threads,
            outer: Framer::new(header.data.start),
            inner: Framer::new(0),
            recording: Recording::without_records(header, options),
            inflater: None,
            is_undecodable: false,
            waiting: Backlog::spooled(),
            has_begun: false,
            latest: 0,
            latest_of_last_round: 0,
            watermark: None,
            baselines: Baselines::default(),
            lifetimes: Lifetimes::default(),
            changes_until_pruning: FEWEST_CHANGES,
            horizon: 0,
        }
    }

    /// The same, for records that must never reach a disk. The caller has to bound each batch.
    pub fn in_memory(header: Header, options: Options) -> Self {
        Self { waiting: Backlog::Memory(Vec::new()), ..Self::new(header, options) }
    }

    /// The current batch.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// Whether batches give the samples that reading it whole would; `None` until the first sample
    /// or round. They do not without times, or if a sample depends on records far ahead of it, as
    /// those of a hardware trace and those with deferred stacks do.
    pub fn suits_batches(&self) -> Option<bool> {
        let Recording { header: Header { events, .. }, statistics, .. } = &self.recording;
        let defers = events.iter().any(|at| at.attr.flags.contains(AttrFlags::DEFER_CALLCHAIN));
        let has_trace = statistics.records.contains_key(&RecordKind::AUXTRACE_INFO);
        self.has_begun.then(|| !events.is_empty() && events.are_timed() && !defers && !has_trace)
    }

    /// Takes the next bytes, which may end in the middle of a record.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), OpenError> {
        self.outer.push(bytes);
        self.frame(|stream| &mut stream.outer, false, Self::unpack)
    }

    /// Says that every ring has been read once more, as a `FINISHED_ROUND` record does.
    pub fn end_round(&mut self) {
        self.has_begun = true;
        self.watermark = Some(mem::replace(&mut self.latest_of_last_round, self.latest));
    }

    /// Says that there are no more bytes. The next batch is the last.
    pub fn finish(&mut self) -> Result<(), OpenError> {
        self.frame(|stream| &mut stream.outer, true, Self::unpack)?;
        self.frame(|stream| &mut stream.inner, true, Self::accept)?;
        self.is_undecodable |= self.inflater.take().is_some_and(|inflater| inflater.finish().1);
        self.watermark = Some(u64::MAX);
        Ok(())
    }

    /// Gives each whole record of one of the framers to `each`.
    fn frame(
        &mut self,
        framer: fn(&mut Self) -> &mut Framer,
        is_last: bool,
        each: fn(&mut Self, &Record, &[u8]) -> Result<(), OpenError>,
    ) -> Result<(), OpenError> {
        let mut taken = mem::take(framer(self));
        while let Some((record, bytes)) = taken.next(&self.recording.header, is_last) {
            each(self, &record, bytes)?;
        }
        *framer(self) = taken;
        Ok(())
    }

    fn unpack(&mut self, record: &Record, bytes: &[u8]) -> Result<(), OpenError> {
        if !is_compressed(record) {
            return self.accept(record, bytes);
        }
        let started = self.inflater.take().map_or_else(|| Inflater::new(Vec::new()), Ok)?;
        let inflater = self.inflater.insert(started);
        inflater.feed(record)?;
        self.inner.push(inflater.get_mut().drain(..).as_slice());
        self.frame(|stream| &mut stream.inner, false, Self::accept)
    }

    fn accept(&mut self, record: &Record, bytes: &[u8]) -> Result<(), OpenError> {
        if record.kind < RecordKind::ATTR {
            self.has_begun |= record.kind == RecordKind::SAMPLE;
            self.latest = self.latest.max(self.stamp(record).0);
            return self.waiting.push(bytes).map_err(OpenError::TempDir);
        }
        // No recorder compresses twice, and following it would undo the limit on growth.
        self.is_undecodable |= is_compressed(record);
        *self.recording.statistics.records.entry(record.kind).or_default() += 1;
        if record.kind == RecordKind::FINISHED_ROUND {
            self.end_round();
        }
        Ok(self.recording.header.absorb(record)?)
    }

    /// A record's time, or 0 if it has none; and for a sample, its process.
    fn stamp(&self, record: &Record) -> (u64, Option<u32>) {
        let (time, pid) = match self.recording.parse(record) {
            Some((_, sample)) => (sample.time(), sample.pid()),
            None => (self.recording.events().stamp(record).time, None),
        };
        (time.filter(|time| *time != u64::MAX).unwrap_or(0), pid)
    }

    /// Replaces the current batch with the next, if a round has ended since. Returns whether it did.
    pub fn advance(&mut self) -> Result<bool, OpenError> {
        let Some(watermark) = self.watermark.take() else { return Ok(false) };
        self.recording.chunks.clear();
        let batch = self.release(watermark).map_err(OpenError::TempDir)?;
        self.horizon = watermark.saturating_sub(GRACE);
        self.load(batch)?;
        Ok(true)
    }

    fn release(&mut self, watermark: u64) -> io::Result<Storage> {
        let all = self.waiting.take(self.recording.parts.drain(..).next())?;
        let (mut start, mut due) = (0, Vec::<Range<usize>>::new());
        while let Some(record) = Record::parse(&all[start..], self.recording.header.order) {
            let ((time, pid), end) = (self.stamp(&record), start + record.size());
            pid.into_iter().for_each(|pid| self.lifetimes.sampled(pid, time));
            match due.last_mut() {
                _ if time > watermark => self.waiting.push(&all[start..end])?,
                Some(last) if last.end == start => last.end = end,
                _ => due.push(start..end),
            }
            start = end;
        }
        all.retain(&due)
    }

    fn load(&mut self, batch: Storage) -> Result<(), ReadError> {
        let recording = &mut self.recording;
        let workers = NonZeroUsize::MIN.saturating_add(batch.len() / BYTES_PER_WORKER);
        recording.options.threads = self.threads.min(workers);
        let options = recording.options.clone();
        let mut index = Index::new(mem::take(&mut recording.header), &options);
        let mut statistics: Statistics = mem::take(&mut recording.statistics);
        statistics.samples.resize(index.header.events.len(), 0);
        (index.statistics, index.baselines) = (statistics, mem::take(&mut self.baselines));
        let data = 0..batch.len();
        index.add(&mut recording.parts, batch, data)?;

        index.damage.add(self.outer.damage);
        index.damage.add(self.inner.damage);
        index.undecodable |= self.is_undecodable;
        recording.flaws =
            flaws(&index, index.statistics.records.contains_key(&RecordKind::AUXTRACE));
        self.baselines = mem::take(&mut index.baselines);
        index.side_band.sort_by_key(|(time, ..)| *time);
        for (time, _, change) in &index.side_band {
            self.lifetimes.observe(time.unwrap_or(0), change);
        }
        self.changes_until_pruning =
            self.changes_until_pruning.saturating_sub(index.side_band.len());
        recording.load(index);
        Ok(())
    }

    /// Forgets exited processes and replaced mappings, once there are enough to be worth it. Call it
    /// when done with a batch. Exited threads for which `is_needed` holds keep their last names.
    pub fn prune(&mut self, is_needed: impl Fn(u32) -> bool) {
        if self.changes_until_pruning == 0 {
            self.recording.chunks.clear();
            let exited = self.lifetimes.take_exited(self.horizon);
            let entries = self.recording.timeline.prune(self.horizon, &exited, is_needed);
            self.changes_until_pruning = entries.max(FEWEST_CHANGES);
        }
    }
}

fn is_compressed(record: &Record) -> bool {
    matches!(record.kind, RecordKind::COMPRESSED | RecordKind::COMPRESSED2)
}
