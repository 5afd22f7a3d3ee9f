//! The part that runs on the recorder's thread, and never waits for the resolver.

use std::io;

use hwtally_analysis::resolve::write_unresolved;
use hwtally_format::read::{Events, Header};
use hwtally_format::record::{Record, RecordKind};
use hwtally_format::sample::Sample;
use hwtally_format::write::{Description, native_records};
use hwtally_linux::record::{PinnedFiles, RecordSink, Statistics};

use crate::generated::CodeCopier;
use crate::worker::{Resolved, Round, Worker};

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
    code: CodeCopier,
    stored_bytes: u64,
    /// What the resolver will get of the current round.
    raw: Vec<u8>,
    passed: Vec<u8>,
    /// The bytes that the resolver has been given and has not resolved.
    waiting: usize,
    most_waiting: usize,
    skipped: u64,
    rounds: Rounds,
    takes_late_samples: bool,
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
            code: CodeCopier::new(),
            stored_bytes: 0,
            raw: Vec::new(),
            passed: Vec::new(),
            waiting: 0,
            most_waiting: MOST_WAITING,
            skipped: 0,
            rounds: Rounds::default(),
            takes_late_samples: false,
        })
    }

    /// Passes on the end of every round, for a reader that wants a steady flow and does not mind
    /// samples that come a few rounds late. perf does mind.
    pub fn with_late_samples(self) -> Self {
        Self { takes_late_samples: true, ..self }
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
        let records = std::mem::replace(&mut self.raw, self.worker.spare_buffer());
        let round = Round { records, code: self.code.end_round() };
        self.waiting += round.size();
        self.worker.send(round);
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
        self.raw.reserve(records.len());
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
                    if let Some((pid, pc)) = sample.pid().zip(sample.ip()) {
                        self.code.note_sample(pid, pc);
                    }
                    sample.write_trimmed(&mut self.raw);
                }
                Route::Never => {}
            }
            if SIDE_BAND.contains(&record.kind) {
                self.raw.extend_from_slice(bytes);
                self.code.note_side_band(&record);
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
        if !self.takes_late_samples && !self.rounds.may_pass_end() {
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

#[cfg(test)]
mod tests {
    use hwtally_format::attr::{Attr, AttrFlags, SampleType};
    use hwtally_format::resolved::StackEnd;
    use hwtally_format::write::{Event, Records, SampleFields};

    use super::*;

    /// What the next sink was given.
    struct Kept {
        rounds: Vec<Vec<u8>>,
        warnings: Vec<String>,
    }

    impl RecordSink for Kept {
        fn records(&mut self, records: &[u8]) -> io::Result<()> {
            self.rounds.last_mut().unwrap().extend_from_slice(records);
            Ok(())
        }

        fn end_round(&mut self) -> io::Result<()> {
            self.rounds.push(Vec::new());
            Ok(())
        }

        fn finish(&mut self, _: &Statistics, warnings: &[String]) -> io::Result<()> {
            self.warnings = warnings.to_vec();
            Ok(())
        }
    }

    const ROUNDS: u64 = 60;

    /// Each round has a mapping, and a sample that is earlier than the mapping of the round before.
    fn record(most_waiting: usize) -> (Events, Kept) {
        use SampleType as S;
        let attr = Attr {
            sample_type: S::IP
                | S::TID
                | S::TIME
                | S::RAW
                | S::REGS_USER
                | S::STACK_USER
                | S::WEIGHT,
            flags: AttrFlags::SAMPLE_ID_ALL,
            sample_regs_user: 0x180,
            ..Attr::default()
        };
        let raw = Description::new("x86_64", vec![Event::new("any", attr, 1)]);
        let kept = Kept { rounds: vec![Vec::new()], warnings: Vec::new() };
        let sink = ResolvingSink::new(kept, &raw, PinnedFiles::default()).unwrap();
        let mut sink = ResolvingSink { most_waiting, ..sink };
        let (stack, registers) = (&b"hunter2!".repeat(8), &[0x7000; 9]);
        let sample =
            SampleFields { stack, registers, raw: b"mine", weight: 9, ..Default::default() };
        for round in 1..=ROUNDS {
            let mut records = Records::new(&attr, 1);
            records.task(1, 1).time(10 * round + 15).comm("app").time(10 * round).sample(&sample);
            sink.records(records.as_bytes()).and_then(|()| sink.end_round()).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        sink.finish(&Statistics::default(), &[]).unwrap();
        (Header::describing(&stored_description(&raw)).unwrap().events, sink.next)
    }

    /// Checks that they keep their other fields and lose their stacks.
    fn ends_of_samples(events: &Events, kept: &Kept) -> Vec<StackEnd> {
        let all = kept.rounds.concat();
        assert!(!all.windows(6).any(|bytes| bytes == b"hunter"));
        let samples = native_records(&all).filter(|record| record.kind == RecordKind::SAMPLE);
        let end = |record| {
            let sample = events[0].layout.parse(&record).unwrap();
            assert_eq!((sample.raw(), sample.weight().unwrap().access), (Some(&b"mine"[..]), 9));
            sample.stack_end().unwrap()
        };
        samples.map(end).collect()
    }

    #[test]
    fn late_samples_keep_the_promise_that_the_end_of_a_round_makes() {
        let (events, kept) = record(MOST_WAITING);
        assert_eq!(ends_of_samples(&events, &kept), [StackEnd::NoUnwindInfo; ROUNDS as usize]);
        let time = |record: Record| match events[0].layout.parse(&record) {
            Some(sample) if record.kind == RecordKind::SAMPLE => sample.time().unwrap(),
            _ => events.stamp(&record).time.unwrap(),
        };
        let times = kept.rounds.iter().map(|round| Vec::from_iter(native_records(round).map(time)));
        let times = Vec::from_iter(times);
        for (index, round) in times.iter().enumerate().skip(2) {
            let released = times[..index - 1].iter().flatten().max().unwrap();
            assert!(round.iter().all(|time| time > released), "{times:?}");
        }
    }

    #[test]
    fn with_no_room_to_wait_samples_lose_their_stacks_and_a_warning_counts_them() {
        let (events, kept) = record(0);
        assert_eq!(ends_of_samples(&events, &kept), [StackEnd::Skipped; ROUNDS as usize]);
        assert!(kept.warnings[0].starts_with("60 of 60 samples have no callers"));
    }
}
