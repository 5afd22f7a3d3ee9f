//! Finds contended lines in timer samples that have registers.

mod accesses;
mod encounter;
mod running;
mod trial;

use std::cmp::Reverse;

pub use accesses::{Inference, Touch, Unaddressed};
use hashbrown::HashMap;
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};

use self::encounter::{FEWEST, Outcome};
use self::running::{Running, Tick};
use self::trial::{Finding, Trial};
use super::line::{Contended, LineId, Row, RowKey, Witness};
use super::{Basis, Counts, Error, Evidence, Options, Sharing, Source, Timed};
use crate::symbols::Symbols;
use hwtally_recording::timeline::{SpaceId, Task};
use hwtally_recording::{Recording, Sample};

/// The software events `cpu-clock` and `task-clock`.
const CLOCKS: [u64; 2] = [0, 1];
/// The kernel does not set a clock's timer shorter than this many nanoseconds.
const SHORTEST_PERIOD: u64 = 10_000;

/// One access to a line that several threads use.
struct Visit {
    task: Task,
    space: SpaceId,
    moment: u64,
    cpu: u32,
    polls: bool,
    offset: u16,
    touch: Touch,
}

impl Visit {
    fn tid(&self) -> u32 {
        self.task.tid
    }

    fn extent(&self) -> (u16, u16) {
        (self.offset, self.touch.size)
    }

    fn row(&self, opposed: bool) -> (RowKey, Row) {
        let Self { task, space, moment, touch, offset, .. } = *self;
        let witness =
            Witness { moment, task, space, address: touch.address, ip: touch.ip, exact: true };
        let mut counts = count(&touch);
        counts.waits.samples = u64::from(touch.blamed && opposed);
        let row = Row { size: Some(touch.size), ..Row::new(witness, counts, Some(self.cpu)) };
        (RowKey { offset, tid: task.tid, code: touch.instruction }, row)
    }
}

fn count(touch: &Touch) -> Counts {
    Counts {
        samples: 1,
        loads: Timed { samples: touch.direction.reads().into(), cycles: 0 },
        stores: touch.direction.writes().into(),
        atomics: touch.atomic.into(),
        ..Counts::default()
    }
}

/// Who has used a line.
#[derive(Clone, Copy)]
struct Use {
    /// Nothing once there are several.
    only_thread: Option<u32>,
    written: bool,
}

impl Use {
    fn note(lines: &mut HashMap<LineId, Self>, line: LineId, new: Self) {
        let old = lines.entry(line).or_insert(new);
        old.only_thread = old.only_thread.filter(|tid| Some(*tid) == new.only_thread);
        old.written |= new.written;
    }
}

/// What one pass over all the samples shows.
#[derive(Default)]
struct Survey {
    totals: Counts,
    unaddressed: HashMap<Unaddressed, u64>,
    ticks: HashMap<u32, Vec<Tick>>,
    lines: HashMap<LineId, Use>,
}

impl Survey {
    fn absorb(mut self, other: Self) -> Self {
        self.totals.add(&other.totals);
        other
            .unaddressed
            .into_iter()
            .for_each(|(why, n)| *self.unaddressed.entry(why).or_default() += n);
        other
            .ticks
            .into_iter()
            .for_each(|(tid, ticks)| self.ticks.entry(tid).or_default().extend(ticks));
        other.lines.into_iter().for_each(|(line, used)| Use::note(&mut self.lines, line, used));
        self
    }

    /// Numbers the lines that several threads use and at least one writes.
    fn suspects(&self) -> HashMap<LineId, usize> {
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
    fn touches(&self, sample: &Sample, mut each: impl FnMut(LineId, u16, Touch)) {
        if sample.event != self.event {
            return;
        }
        self.inference.touches(sample, |touch| {
            let mapping =
                self.recording.timeline().mapping(sample.space, sample.moment, touch.address);
            let line = LineId::of(sample, mapping, touch.address, self.line_size);
            each(line, (touch.address % self.line_size) as u16, touch);
        });
    }

    fn survey(&self) -> Survey {
        let workers = self.recording.fold(Survey::default, |survey, sample| {
            let Some(cpu) = sample.cpu().filter(|_| sample.event == self.event) else { return };
            let tid = sample.task.tid;
            match self.inference.blamed(sample) {
                Ok(touch) => survey.totals.add(&count(&touch)),
                Err(why) => {
                    survey.totals.samples += 1;
                    *survey.unaddressed.entry(why).or_default() += 1;
                }
            }
            // Every CPU's idle task has the id 0.
            if tid != 0 {
                let tick = Tick { time: sample.moment, cpu, polls: self.inference.polls(sample) };
                survey.ticks.entry(tid).or_default().push(tick);
            }
            self.touches(sample, |line, _, touch| {
                let used = Use { only_thread: Some(tid), written: touch.direction.writes() };
                Use::note(&mut survey.lines, line, used);
            });
        });
        workers.into_iter().reduce(Survey::absorb).unwrap_or_default()
    }

    /// Each suspect's visits, by thread and then by time.
    fn visits(&self, suspects: &HashMap<LineId, usize>) -> Vec<Vec<Visit>> {
        let workers = self.recording.fold(Vec::new, |visits, sample| {
            self.touches(sample, |line, offset, touch| {
                let Some((&number, cpu)) = suspects.get(&line).zip(sample.cpu()) else { return };
                let Sample { task, space, moment, .. } = *sample;
                let polls = self.inference.polls(sample);
                visits.push((number, Visit { task, space, moment, cpu, polls, offset, touch }));
            });
        });
        let mut lines: Vec<Vec<Visit>> = suspects.iter().map(|_| Vec::new()).collect();
        workers.into_iter().flatten().for_each(|(number, visit)| lines[number].push(visit));
        for visits in &mut lines {
            visits.sort_unstable_by_key(|visit| {
                (visit.tid(), visit.moment, visit.extent(), visit.touch.ip)
            });
        }
        lines
    }
}

/// The nanoseconds of a thread's running time between two samples, if the event keeps to that.
fn period(attr: &Attr) -> Option<u64> {
    let is_clock = attr.kind == kind::SOFTWARE && CLOCKS.contains(&attr.config);
    let follows_time = is_clock || attr.kind == kind::HARDWARE;
    let period = match attr.flags.contains(AttrFlags::FREQ) {
        true => 1_000_000_000u64.checked_div(attr.sample_period).filter(|_| follows_time),
        false => is_clock.then_some(attr.sample_period),
    };
    Some(period?.max(SHORTEST_PERIOD))
}

/// The event to go by, and its period.
fn timer(recording: &Recording) -> Result<(usize, u64), Error> {
    let needed = SampleType::IP | SampleType::REGS_USER | SampleType::TID | SampleType::TIME;
    let events = recording.sampled_events().map(|event| (event, &recording.events()[event].attr));
    let mut complete =
        events.filter(|(_, attr)| attr.sample_type.contains(needed | SampleType::CPU)).peekable();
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
    let survey = reader.survey();
    let suspects = survey.suspects();
    let Survey { mut totals, unaddressed, ticks, .. } = survey;
    let threads =
        ticks.into_iter().map(|(tid, ticks)| (tid, Running::new(ticks, period))).collect();
    let visits = reader.visits(&suspects);
    let trial = Trial::new(&visits, &threads, period, line_size);
    let findings = trial.run(&visits);
    let lines = findings.iter().zip(&visits).enumerate();
    let lines =
        lines.filter_map(|(number, (finding, visits))| contended(number, finding, visits, &trial));
    let lines: Vec<Contended> = lines.collect();
    totals.waits.samples = lines.iter().map(|line| line.counts().waits.samples).sum();
    let mut sharing = Sharing {
        source: Source::Inferred,
        line_size,
        events: vec![recording.events()[event].name.clone()],
        basis: Basis::Samples,
        totals,
        unaddressed: Counts { samples: unaddressed.values().sum(), ..Counts::default() },
        counters: None,
        contended_counters: None,
        evidence: Some(evidence(
            totals.samples,
            unaddressed,
            &threads,
            findings.iter().zip(&visits),
        )),
        by_verdict: Default::default(),
        lines: Vec::new(),
    };
    sharing.list(symbols, options, (lines, totals.samples), |sample, rows| {
        reader.touches(sample, |line, offset, touch| {
            let key = RowKey { offset, tid: sample.task.tid, code: touch.instruction };
            rows.extend(suspects.get(&line).map(|number| (*number, key)));
        });
    });
    Ok(sharing)
}

fn contended(
    number: usize,
    finding: &Finding,
    visits: &[Visit],
    trial: &Trial,
) -> Option<Contended> {
    (finding.outcome == Some(Outcome::Contend)).then(|| {
        let mut line = Contended::new(number);
        (line.verdict, line.rivals) = finding.judgement.verdict();
        line.rows.extend(visits.iter().map(|visit| visit.row(trial.was_opposed(finding, visit))));
        line.merge_rows();
        line.rows.shrink_to_fit();
        line
    })
}

fn evidence<'a>(
    samples: u64,
    unaddressed: HashMap<Unaddressed, u64>,
    threads: &HashMap<u32, Running>,
    lines: impl Iterator<Item = (&'a Finding, &'a Vec<Visit>)>,
) -> Evidence {
    let mut evidence = Evidence {
        addressed: samples - unaddressed.values().sum::<u64>(),
        unaddressed: unaddressed.into_iter().collect(),
        threads: threads.len() as u64,
        concurrent: running::concurrent_samples(threads.values()),
        ..Evidence::default()
    };
    evidence.unaddressed.sort_unstable_by_key(|(why, samples)| (Reverse(*samples), *why));
    for (finding, _) in lines.filter(|(_, visits)| visits.len() as u64 >= 2 * FEWEST) {
        match finding.outcome {
            Some(Outcome::NeverTogether) => evidence.never_together += 1,
            Some(Outcome::InTurns) => evidence.taken_in_turns += 1,
            Some(Outcome::Seldom) | None => evidence.seldom_touched += 1,
            Some(Outcome::Contend) => {}
        }
    }
    evidence
}
