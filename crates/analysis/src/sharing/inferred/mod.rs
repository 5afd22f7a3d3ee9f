//! Finds contended lines in timer samples that have registers.

mod blind_spots;
mod interleaving;
mod pairs;
mod schedule;

use std::cmp::Reverse;

use hashbrown::HashMap;
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};

use self::interleaving::{FEWEST_SAMPLES, Outcome};
use self::pairs::{LineResult, Pairs};
use self::schedule::{Schedule, Tick};
use super::coverage::Threads;
use super::line::{Contended, LineId, Row, RowKey, SampleInfo};
use super::{Basis, Counts, Evidence, Options, Sharing, Source, Timed};
use crate::inference::{Error, Inference, InferredAccess, NoAddress};
use crate::summed;
use crate::symbols::Symbols;
use hwtally_recording::timeline::{Location, SpaceId, Task};
use hwtally_recording::{Recording, Sample};

/// The kernel does not set a clock's timer shorter than this many nanoseconds.
const SHORTEST_PERIOD: u64 = 10_000;

/// One access to a line that several threads use.
struct LineAccess {
    task: Task,
    space: SpaceId,
    moment: u64,
    cpu: u32,
    spins: bool,
    offset: u16,
    inferred: InferredAccess,
}

impl LineAccess {
    fn tid(&self) -> u32 {
        self.task.tid
    }

    fn writes(&self) -> bool {
        self.inferred.direction.writes()
    }

    fn extent(&self) -> (u16, u16) {
        (self.offset, self.inferred.size)
    }

    fn row(&self, contended: bool) -> (RowKey, Row) {
        let Self { task, space, moment, inferred, offset, .. } = *self;
        let latest = SampleInfo {
            moment,
            task,
            space,
            address: inferred.address,
            ip: inferred.ip,
            exact: true,
        };
        let mut counts = count(&inferred);
        counts.waits.samples = u64::from(inferred.blamed && contended);
        let row = Row { size: Some(inferred.size), ..Row::new(latest, counts, Some(self.cpu)) };
        (RowKey { offset, tid: task.tid, code: inferred.instruction }, row)
    }
}

fn count(access: &InferredAccess) -> Counts {
    Counts {
        samples: 1,
        loads: Timed { samples: access.direction.reads().into(), cycles: 0 },
        stores: access.direction.writes().into(),
        atomics: access.atomic.into(),
        ..Counts::default()
    }
}

/// Who has used a line.
#[derive(Clone, Copy)]
struct Users {
    /// `None` once there are several.
    only_thread: Option<u32>,
    written: bool,
}

impl Users {
    fn note(lines: &mut HashMap<LineId, Self>, line: LineId, new: Self) {
        let old = lines.entry(line).or_insert(new);
        old.only_thread = old.only_thread.filter(|tid| Some(*tid) == new.only_thread);
        old.written |= new.written;
    }
}

/// What one pass over all the samples shows.
#[derive(Default)]
struct FirstPass {
    totals: Counts,
    unaddressed: HashMap<NoAddress, u64>,
    /// The samples at each instruction that follows a load which overwrote its address.
    overwritten: HashMap<Location, u64>,
    /// Those in another kernel's vDSO, which cannot be read but shares none of the program's data.
    in_unreadable_vdso: u64,
    threads: Threads,
    ticks: HashMap<u32, Vec<Tick>>,
    lines: HashMap<LineId, Users>,
}

impl FirstPass {
    fn absorb(mut self, other: Self) -> Self {
        self.totals.add(&other.totals);
        self.unaddressed = summed(self.unaddressed.into_iter().chain(other.unaddressed));
        self.overwritten = summed(self.overwritten.into_iter().chain(other.overwritten));
        self.in_unreadable_vdso += other.in_unreadable_vdso;
        self.threads.absorb(other.threads);
        for (tid, ticks) in other.ticks {
            self.ticks.entry(tid).or_default().extend(ticks);
        }
        other.lines.into_iter().for_each(|(line, used)| Users::note(&mut self.lines, line, used));
        self
    }

    /// Numbers the lines that several threads use and at least one writes.
    fn candidates(&self) -> HashMap<LineId, usize> {
        let shared =
            self.lines.iter().filter(|(_, used)| used.written && used.only_thread.is_none());
        let mut lines: Vec<LineId> = shared.map(|(line, _)| *line).collect();
        lines.sort_unstable();
        lines.into_iter().zip(0..).collect()
    }
}

struct Reader<'a> {
    recording: &'a Recording,
    inference: Inference<'a>,
    event: usize,
    line_size: u64,
}

impl Reader<'_> {
    fn accesses(&self, sample: &Sample, mut each: impl FnMut(LineId, u16, InferredAccess)) {
        if sample.event != self.event {
            return;
        }
        self.inference.accesses(sample, |inferred| {
            let mapping =
                self.recording.timeline().mapping(sample.space, sample.moment, inferred.address);
            let line = LineId::of(sample, mapping, inferred.address, self.line_size);
            each(line, (inferred.address % self.line_size) as u16, inferred);
        });
    }

    fn first_pass(&self) -> FirstPass {
        let workers = self.recording.fold(FirstPass::default, |first, sample| {
            let Some(cpu) = sample.cpu().filter(|_| sample.event == self.event) else { return };
            let tid = sample.task.tid;
            match self.inference.blamed(sample) {
                Ok(inferred) => first.totals.add(&count(&inferred)),
                Err(why) => {
                    first.totals.samples += 1;
                    *first.unaddressed.entry(why).or_default() += 1;
                    let at = || self.recording.locate(sample);
                    let in_vdso = || self.recording.timeline().object(at().object).path == "[vdso]";
                    match why {
                        NoAddress::Overwritten => *first.overwritten.entry(at()).or_default() += 1,
                        NoAddress::NoCode if in_vdso() => first.in_unreadable_vdso += 1,
                        _ => {}
                    }
                }
            }
            // Every CPU's idle task has the id 0.
            if tid != 0 {
                let tick = Tick { time: sample.moment, cpu, spins: self.inference.spins(sample) };
                first.ticks.entry(tid).or_default().push(tick);
                first.threads.add_sample(sample.task);
            }
            self.accesses(sample, |line, _, inferred| {
                let used = Users { only_thread: Some(tid), written: inferred.direction.writes() };
                Users::note(&mut first.lines, line, used);
                if line.is_in_shared_mapping() {
                    first.threads.add_shared_access(sample.task);
                }
            });
        });
        workers.into_iter().reduce(FirstPass::absorb).unwrap_or_default()
    }

    /// Each candidate line's accesses, by thread and then by time.
    fn by_line(&self, candidates: &HashMap<LineId, usize>) -> Vec<Vec<LineAccess>> {
        let workers = self.recording.fold(Vec::new, |accesses, sample| {
            self.accesses(sample, |line, offset, inferred| {
                let Some((&number, cpu)) = candidates.get(&line).zip(sample.cpu()) else { return };
                let Sample { task, space, moment, .. } = *sample;
                let spins = self.inference.spins(sample);
                accesses.push((
                    number,
                    LineAccess { task, space, moment, cpu, spins, offset, inferred },
                ));
            });
        });
        let mut lines: Vec<Vec<LineAccess>> = candidates.iter().map(|_| Vec::new()).collect();
        workers.into_iter().flatten().for_each(|(number, access)| lines[number].push(access));
        for accesses in &mut lines {
            accesses.sort_unstable_by_key(|access| {
                (access.tid(), access.moment, access.extent(), access.inferred.ip)
            });
        }
        lines
    }
}

/// The nanoseconds of a thread's running time between two samples, if the event keeps to that.
fn period(attr: &Attr) -> Option<u64> {
    let follows_time = attr.is_clock() || attr.kind == kind::HARDWARE;
    let period = match attr.flags.contains(AttrFlags::FREQ) {
        true => 1_000_000_000u64.checked_div(attr.sample_period).filter(|_| follows_time),
        false => attr.is_clock().then_some(attr.sample_period),
    };
    Some(period?.max(SHORTEST_PERIOD))
}

/// The timer event, and its period.
fn timer(recording: &Recording) -> Result<(usize, u64), Error> {
    let needed = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CPU;
    let events = recording.sampled_events().map(|event| (event, &recording.events()[event].attr));
    let mut complete = events
        .filter(|(_, attr)| attr.infers_accesses() && attr.sample_type.contains(needed))
        .peekable();
    complete.peek().ok_or(Error::Lacks("each sample's thread, time and CPU"))?;
    let timed = complete.find_map(|(event, attr)| Some((event, period(attr)?)));
    timed
        .filter(|_| recording.time_span().is_some())
        .ok_or(Error::Lacks("samples at regular times"))
}

pub(super) fn analyse(
    symbols: &Symbols,
    line_size: u64,
    options: Options,
) -> Result<Sharing, Error> {
    let recording = symbols.recording();
    let inference = Inference::new(symbols)?;
    let (event, period) = timer(recording)?;
    let reader = Reader { recording, inference, event, line_size };
    let first = reader.first_pass();
    let candidates = first.candidates();
    let missing_addresses = blind_spots::addresses(&first);
    let FirstPass { mut totals, unaddressed, threads, ticks, .. } = first;
    let schedules =
        ticks.into_iter().map(|(tid, ticks)| (tid, Schedule::new(ticks, period))).collect();
    let accesses = reader.by_line(&candidates);
    let pairs = Pairs::new(&accesses, &schedules, period, line_size);
    let results = pairs.judge(&accesses);
    let lines = results.iter().zip(&accesses).enumerate();
    let lines = lines
        .filter_map(|(number, (result, accesses))| contended(number, result, accesses, &pairs));
    let lines: Vec<Contended> = lines.collect();
    totals.waits.samples = lines.iter().map(|line| line.counts().waits.samples).sum();
    let one_thread = threads.are_alone(recording);
    let mut blind_spots = Vec::new();
    if !one_thread {
        let overlap = blind_spots::overlap(&threads, &schedules, &lines);
        blind_spots
            .extend(overlap.or_else(|| blind_spots::line_overlap(&results, &accesses, &lines)));
        blind_spots.extend(missing_addresses);
        blind_spots.extend(blind_spots::thin_lines(totals.samples, &results, &accesses));
    }
    let evidence = evidence(totals.samples, unaddressed, &schedules, results.iter().zip(&accesses));
    let mut sharing = Sharing {
        source: Source::Inferred,
        line_size,
        events: vec![recording.events()[event].name.clone()],
        basis: Basis::Samples,
        totals,
        unaddressed: Counts { samples: totals.samples - evidence.addressed, ..Counts::default() },
        evidence: Some(evidence),
        one_thread,
        blind_spots,
        ..Sharing::default()
    };
    sharing.list(symbols, options, (lines, totals.samples), |sample, rows| {
        reader.accesses(sample, |line, offset, inferred| {
            let key = RowKey { offset, tid: sample.task.tid, code: inferred.instruction };
            rows.extend(candidates.get(&line).map(|number| (*number, key)));
        });
    });
    Ok(sharing)
}

fn contended(
    number: usize,
    result: &LineResult,
    accesses: &[LineAccess],
    pairs: &Pairs,
) -> Option<Contended> {
    (result.outcome == Some(Outcome::Contended)).then(|| {
        let mut line = Contended { number, ..Contended::default() };
        (line.verdict, line.rivals) = result.evidence.verdict();
        line.rows
            .extend(accesses.iter().map(|access| access.row(pairs.was_contended(result, access))));
        line.merge_rows();
        line.rows.shrink_to_fit();
        line
    })
}

fn evidence<'a>(
    samples: u64,
    unaddressed: HashMap<NoAddress, u64>,
    threads: &HashMap<u32, Schedule>,
    lines: impl Iterator<Item = (&'a LineResult, &'a Vec<LineAccess>)>,
) -> Evidence {
    let mut evidence = Evidence {
        addressed: samples - unaddressed.values().sum::<u64>(),
        unaddressed: unaddressed.into_iter().collect(),
        threads: threads.len() as u64,
        concurrent: schedule::concurrent_samples(threads.values()),
        ..Evidence::default()
    };
    evidence.unaddressed.sort_unstable_by_key(|(why, samples)| (Reverse(*samples), *why));
    for (result, _) in lines.filter(|(_, accesses)| accesses.len() as u64 >= 2 * FEWEST_SAMPLES) {
        match result.outcome {
            Some(Outcome::NeverConcurrent) => evidence.never_together += 1,
            Some(Outcome::InTurns) => evidence.taken_in_turns += 1,
            Some(Outcome::TooRare) | None => evidence.seldom_touched += 1,
            Some(Outcome::Contended) => {}
        }
    }
    evidence
}
