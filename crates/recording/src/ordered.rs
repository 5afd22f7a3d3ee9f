//! Visits every sample in time order, without ever sorting them all.
//!
//! Chunks are opened in the order of their earliest sample, so whatever is earlier than the next
//! chunk's is final. Workers take batches of final samples, render them side by side, and hand
//! them over in turn. Between batches they sort the next chunks, so that opening one only merges.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use hwtally_format::record::Record;

use crate::by_thread::ByThread;
use crate::fold::SampleRef;
use crate::index::Chunk;
use crate::timeline::ThreadInterval;
use crate::workers::on_threads;
use crate::{Recording, Sample, part_and_offset};

const BATCH_SIZE: usize = 1024;
/// Chunks are sorted this far ahead. Each then takes up to a megabyte.
const SORTED_AHEAD: usize = 4;

/// A chunk, and its samples in order from when they are sorted until they are taken.
struct Run<'a> {
    chunk: &'a Chunk,
    samples: Mutex<Option<Vec<SampleRef>>>,
}

impl Run<'_> {
    /// Sorts the samples unless another worker has, and waits for one that is at it.
    fn with_sorted<T>(
        &self,
        recording: &Recording,
        then: impl FnOnce(&mut Vec<SampleRef>) -> T,
    ) -> T {
        then(lock(&self.samples).get_or_insert_with(|| {
            let mut samples = Vec::new();
            recording.each_sample(self.chunk, |found, _| samples.push(found));
            samples.sort_by_key(SampleRef::order);
            samples
        }))
    }
}

struct Batch<'a> {
    number: usize,
    samples: Vec<SampleRef>,
    /// Chunks that no later batch needs.
    finished: Vec<&'a Chunk>,
    /// One to sort once the batch is handed over.
    upcoming: Option<&'a Run<'a>>,
}

struct Merger<'a> {
    recording: &'a Recording,
    /// Earliest first.
    unopened: &'a [Run<'a>],
    /// How many of those were given to workers to sort.
    assigned: usize,
    open: Vec<&'a Chunk>,
    waiting: Vec<SampleRef>,
    ready: VecDeque<SampleRef>,
    batches: usize,
}

impl<'a> Merger<'a> {
    fn new(recording: &'a Recording, unopened: &'a [Run<'a>]) -> Self {
        let (open, waiting, ready) = Default::default();
        Self { recording, unopened, assigned: 0, open, waiting, ready, batches: 0 }
    }

    fn next_batch(&mut self) -> Option<Batch<'a>> {
        while self.ready.is_empty() && !self.unopened.is_empty() {
            self.open_more();
        }
        let samples: Vec<SampleRef> =
            self.ready.drain(..self.ready.len().min(BATCH_SIZE)).collect();
        let reached = samples.last()?.moment;
        let finished = self.open.extract_if(.., |chunk| chunk.last < reached).collect();
        self.batches += 1;
        let upcoming = self.unopened.get(self.assigned).filter(|_| self.assigned < SORTED_AHEAD);
        self.assigned += usize::from(upcoming.is_some());
        Some(Batch { number: self.batches - 1, samples, finished, upcoming })
    }

    fn open_more(&mut self) {
        // Doubling what waits keeps the sorting at n log n even if every chunk overlaps.
        let wanted = 2 * self.waiting.len();
        while self.waiting.len() <= wanted
            && let Some(run) = self.unopened.split_off_first()
        {
            self.waiting.extend(run.with_sorted(self.recording, std::mem::take));
            self.open.push(run.chunk);
            self.assigned = self.assigned.saturating_sub(1);
        }
        self.waiting.sort_by_key(SampleRef::order);
        let ready = match self.unopened.first() {
            Some(next) => self.waiting.partition_point(|found| found.moment < next.chunk.first),
            None => self.waiting.len(),
        };
        self.ready.extend(self.waiting.drain(..ready));
    }
}

struct Emitter<Emit, Error> {
    emit: Emit,
    turn: usize,
    error: Option<Error>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recording {
    /// Runs `each` once on every sample record in time order, on this thread. It is for a stream's batch: it
    /// holds 32 bytes for each sample.
    pub fn for_each_in_order(&self, mut each: impl FnMut(&Sample)) {
        let (mut all, mut threads) = (Vec::new(), ByThread::default());
        self.chunks.iter().for_each(|chunk| self.each_sample(chunk, |found, _| all.push(found)));
        all.sort_by_key(SampleRef::order);
        all.dedup_by_key(|found| found.position);
        all.into_iter().for_each(|found| self.visit(found, &mut threads, &mut each));
    }

    #[inline]
    fn visit(
        &self,
        found: SampleRef,
        threads: &mut ByThread<ThreadInterval>,
        each: impl FnOnce(&Sample),
    ) {
        let (part, offset) = part_and_offset(found.position);
        let record = Record::parse(&self.parts[part][offset..], self.header.order);
        if let Some((_, fields)) = record.and_then(|record| self.parse(&record)) {
            each(&self.in_context(found, &fields, threads));
        }
    }

    /// Runs `render` on the samples of one batch after another, in parallel, and `emit` on the
    /// worker's state after each batch, in time order. `emit` must leave the state ready for the
    /// next batch. Its first error ends the work. Returns each worker's state.
    ///
    /// [Samples about waits](Sample::is_about_waits) are left out.
    pub fn in_order<State: Send, Error: Send>(
        &self,
        start: impl Fn() -> State + Sync,
        render: impl Fn(&mut State, &Sample) + Sync,
        emit: impl FnMut(&mut State) -> Result<(), Error> + Send,
    ) -> Result<Vec<State>, Error> {
        let render = |state: &mut State, sample: &Sample| {
            let shown = match &self.reweighed {
                Some(reweighed) => reweighed.apply(sample),
                None => Some(*sample).filter(|sample| !sample.is_about_waits()),
            };
            shown.iter().for_each(|sample| render(state, sample));
        };
        self.begin_pass();
        let runs = self.chunks.iter().map(|chunk| Run { chunk, samples: Mutex::default() });
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|run| run.chunk.first);
        let merger = Mutex::new(Merger::new(self, &runs));
        let next_batch = || lock(&merger).next_batch();
        let (emitter, turn_passed) =
            (Mutex::new(Emitter { emit, turn: 0, error: None }), Condvar::new());
        let batches = self.statistics.samples.iter().sum::<u64>() as usize / BATCH_SIZE + 1;
        let states = on_threads(self.options.threads.get().min(batches), || {
            let (mut state, mut threads) = (start(), ByThread::default());
            while let Some(batch) = next_batch() {
                for found in batch.samples {
                    self.visit(found, &mut threads, |sample| render(&mut state, sample));
                }
                let mut emitter = turn_passed
                    .wait_while(lock(&emitter), |at| at.turn != batch.number && at.error.is_none())
                    .unwrap_or_else(PoisonError::into_inner);
                if emitter.error.is_none() {
                    emitter.error = (emitter.emit)(&mut state).err();
                }
                emitter.turn += 1;
                turn_passed.notify_all();
                if emitter.error.is_some() {
                    break;
                }
                drop(emitter);
                batch.finished.into_iter().for_each(|chunk| self.finish_chunk(chunk));
                batch.upcoming.into_iter().for_each(|run| run.with_sorted(self, |_| ()));
            }
            state
        });
        lock(&emitter).error.take().map_or(Ok(states), Err)
    }
}
