//! The part that runs on the recorder's thread, and never waits for the resolver.

use std::io;

use hwtally_analysis::resolve::write_unresolved;
use hwtally_format::read::{Events, Header};
use hwtally_format::record::{Record, RecordKind};
use hwtally_format::sample::Sample;
use hwtally_format::write::{Description, native_records};
use hwtally_linux::record::{PinnedFiles, RecordSink, Statistics};

use crate::worker::{Resolved, Worker};

/// Samples lose their stacks while this many bytes wait to be resolved.
const MOST_WAITING: usize = 192 << 20;

/// What the resolver needs to know which code ran.
const SIDE_BAND: [RecordKind; 5] =
    [RecordKind::MMAP, RecordKind::MMAP2, RecordKind::COMM, RecordKind::FORK, RecordKind::EXIT];

/// Describes what a [`ResolvingSink`] passes on of the records that `raw` describes.
pub fn stored_description(raw: &Description) -> Description {
    let mut stored = raw.clone();
    for event in &mut stored.events {
        event.attr = event.attr.once_resolved().unwrap_or(event.attr);
    }
    stored
}

/// Replaces the registers and the copy of the stack in samples with what they say.
///
/// Other records are passed on at once, so that mapped files are pinned while they can be reached.
/// The samples follow when they are resolved, and the next sink's rounds are long enough to allow
/// for that.
pub struct ResolvingSink<S> {
    next: S,
    events: Events,
    worker: Worker,
    stored_bytes: u64,
    /// What the resolver will get of the current round.
    raw: Vec<u8>,
    passed: Vec<u8>,
    /// The bytes that the resolver has been given and has not resolved.
    waiting: usize,
    most_waiting: usize,
    skipped: u64,
    rounds: Rounds,
}

/// Rounds by their numbers, which count from 1.
#[derive(Default)]
struct Rounds {
    ended: u64,
    last_with_samples: u64,
    /// The samples up to this one have been passed on.
    resolved: u64,
    /// The one with which the next sink's last round ended.
    passed: u64,
}

impl Rounds {
    /// The end of a round promises that nothing follows which is earlier than what came before the
    /// end of the round before. Such records are at most in the round after that one.
    fn may_pass_end(&self) -> bool {
        self.resolved >= self.last_with_samples.min(self.passed + 1)
    }
}

impl<S: RecordSink> ResolvingSink<S> {
    /// `raw` describes the records that it will get, and [`stored_description`] those that `next`
    /// will. `pinned` are the files that a later sink holds open.
    pub fn new(next: S, raw: &Description, pinned: PinnedFiles) -> io::Result<Self> {
        let header = Header::describing(raw)?;
        Ok(Self {
            next,
            events: header.events.clone(),
            worker: Worker::spawn(header, pinned)?,
            stored_bytes: 0,
            raw: Vec::new(),
            passed: Vec::new(),
            waiting: 0,
            most_waiting: MOST_WAITING,
            skipped: 0,
            rounds: Rounds::default(),
        })
    }

    fn pass(&mut self, records: &[u8]) -> io::Result<()> {
        self.stored_bytes += records.len() as u64;
        self.next.records(records)
    }

    fn accept(&mut self, resolved: Resolved) -> io::Result<()> {
        self.waiting -= resolved.raw_bytes;
        self.rounds.resolved = resolved.rounds;
        self.pass(&resolved.samples)
    }

    fn send_round(&mut self) {
        self.rounds.ended += 1;
        self.waiting += self.raw.len();
        let next = self.worker.spare_buffer();
        self.worker.send(std::mem::replace(&mut self.raw, next));
    }
}

/// How a record reaches the next sink.
enum Route<'a> {
    AsItIs,
    Resolved(Sample<'a>),
    /// It may hold a stack, and cannot be read.
    Never,
}

fn route<'a>(events: &'a Events, record: &Record<'a>) -> Route<'a> {
    if record.kind != RecordKind::SAMPLE {
        return Route::AsItIs;
    }
    match events.of_sample(record).map(|event| &events[event]) {
        Some(event) if event.attr.once_resolved().is_none() => Route::AsItIs,
        Some(event) => event.layout.parse(record).map_or(Route::Never, Route::Resolved),
        None => Route::Never,
    }
}

impl<S: RecordSink> RecordSink for ResolvingSink<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        let (mut passed, mut rest) = (std::mem::take(&mut self.passed), records);
        passed.clear();
        for record in native_records(records) {
            let (bytes, after) = rest.split_at(record.size());
            rest = after;
            match route(&self.events, &record) {
                Route::AsItIs => passed.extend_from_slice(bytes),
                Route::Resolved(sample) if self.waiting + self.raw.len() >= self.most_waiting => {
                    self.skipped += 1;
                    write_unresolved(&sample, &mut passed);
                }
                Route::Resolved(sample) => {
                    self.rounds.last_with_samples = self.rounds.ended + 1;
                    sample.write_trimmed(&mut self.raw);
                }
                Route::Never => {}
            }
            if SIDE_BAND.contains(&record.kind) {
                self.raw.extend_from_slice(bytes);
            }
        }
        let result = self.pass(&passed);
        self.passed = passed;
        result
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.send_round();
        while let Some(resolved) = self.worker.try_receive()? {
            self.accept(resolved)?;
        }
        if !self.rounds.may_pass_end() {
            return Ok(());
        }
        self.rounds.passed = self.rounds.ended;
        self.next.end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        self.send_round();
        self.worker.close();
        while let Some(resolved) = self.worker.receive()? {
            self.accept(resolved)?;
        }
        let skipped = (self.skipped > 0).then(|| {
            format!(
                "{} of {} samples have no callers and no data addresses, since they came faster \
                 than they could be resolved; lower -F",
                self.skipped,
                statistics.samples.max(self.skipped)
            )
        });
        self.next.finish(statistics, &[warnings, skipped.as_slice()].concat())
    }

    fn is_behind(&self) -> bool {
        self.waiting > self.most_waiting / 4 || self.next.is_behind()
    }

    fn stored_bytes(&self) -> Option<u64> {
        Some(self.stored_bytes)
    }
}
