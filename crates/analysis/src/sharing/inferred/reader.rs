//! The passes over the timer's samples.

use hashbrown::HashMap;
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_recording::timeline::Location;
use hwtally_recording::{Recording, Sample};

use super::access::{LineAccess, count, mark_polling};
use super::schedule::Tick;
use super::watched::Watched;
use crate::inference::{Error, Inference, InferredAccess, NoAddress};
use crate::sharing::Counts;
use crate::sharing::coverage::Threads;
use crate::sharing::line::LineId;
use crate::summed;
use crate::symbols::Symbols;

/// The kernel does not set a clock's timer shorter than this many nanoseconds.
const SHORTEST_PERIOD: u64 = 10_000;
/// A longer one is damage, and sums of it would overflow.
const LONGEST_PERIOD: u64 = 10_000_000_000;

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
pub(super) struct FirstPass {
    pub(super) totals: Counts,
    /// The summed period of all samples.
    pub(super) time: u64,
    /// By thread, that of the samples beside a plain store.
    pub(super) storing: HashMap<u32, u64>,
    pub(super) unaddressed: HashMap<NoAddress, u64>,
    /// The samples at each instruction that follows a load which overwrote its address.
    pub(super) overwritten: HashMap<Location, u64>,
    /// Those in another kernel's vDSO, which cannot be read but shares none of the program's data.
    pub(super) in_unreadable_vdso: u64,
    pub(super) threads: Threads,
    pub(super) ticks: HashMap<u32, Vec<Tick>>,
    lines: HashMap<LineId, Users>,
}

impl FirstPass {
    fn absorb(mut self, other: Self) -> Self {
        self.totals.add(&other.totals);
        self.time = self.time.saturating_add(other.time);
        self.storing = summed(self.storing.into_iter().chain(other.storing));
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
    pub(super) fn candidates(&self) -> HashMap<LineId, usize> {
        let shared =
            self.lines.iter().filter(|(_, used)| used.written && used.only_thread.is_none());
        let mut lines: Vec<LineId> = shared.map(|(line, _)| *line).collect();
        lines.sort_unstable();
        lines.into_iter().zip(0..).collect()
    }
}

pub(super) struct Reader<'a> {
    pub(super) recording: &'a Recording,
    inference: Inference<'a>,
    pub(super) event: usize,
    /// For samples that do not have their own.
    period: u64,
    pub(super) line_size: u64,
}

impl<'a> Reader<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>, line_size: u64) -> Result<Self, Error> {
        let (recording, inference) = (symbols.recording(), Inference::new(symbols)?);
        let (event, period) = timer(recording)?;
        Ok(Self { recording, inference, event, period, line_size })
    }

    /// In nanoseconds.
    pub(super) fn period(&self, sample: &Sample) -> u64 {
        let attr = sample.attr();
        let has_own = attr.is_clock() && attr.sample_type.contains(SampleType::PERIOD);
        (if has_own { sample.period } else { self.period }).clamp(SHORTEST_PERIOD, LONGEST_PERIOD)
    }

    pub(super) fn accesses(
        &self,
        sample: &Sample,
        mut each: impl FnMut(LineId, u16, InferredAccess),
    ) {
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

    pub(super) fn first_pass(&self, watched: &Watched) -> FirstPass {
        let workers = self.recording.fold(FirstPass::default, |first, sample| {
            let Some(cpu) = sample.cpu().filter(|_| sample.event == self.event) else { return };
            let (tid, period) = (sample.task.tid, self.period(sample));
            first.time = first.time.saturating_add(period);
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
                let spins = self.inference.spins(sample);
                let tick = Tick { time: sample.moment, cpu, period, spins };
                first.ticks.entry(tid).or_default().push(tick);
                first.threads.add_sample(sample.task);
            }
            let mut stores = false;
            self.accesses(sample, |line, _, inferred| {
                stores |= inferred.direction.writes() && !inferred.atomic;
                let used = match watched.saw_rival(sample.task.pid, inferred.address) {
                    true => Users { only_thread: None, written: true },
                    false => Users { only_thread: Some(tid), written: inferred.direction.writes() },
                };
                Users::note(&mut first.lines, line, used);
                if line.is_in_shared_mapping() {
                    first.threads.add_shared_access(sample.task);
                }
            });
            *first.storing.entry(tid).or_default() += if stores { period } else { 0 };
        });
        workers.into_iter().reduce(FirstPass::absorb).unwrap_or_default()
    }

    /// Each candidate line's accesses, by thread and then by time.
    pub(super) fn by_line(&self, candidates: &HashMap<LineId, usize>) -> Vec<Vec<LineAccess>> {
        let workers = self.recording.fold(Vec::new, |accesses, sample| {
            self.accesses(sample, |line, offset, inferred| {
                let Some((&number, cpu)) = candidates.get(&line).zip(sample.cpu()) else { return };
                let Sample { task, space, moment, .. } = *sample;
                let (period, spins, polls) =
                    (self.period(sample), self.inference.spins(sample), false);
                let access =
                    LineAccess { task, space, moment, period, cpu, spins, polls, offset, inferred };
                accesses.push((number, access));
            });
        });
        let mut lines: Vec<Vec<LineAccess>> = candidates.iter().map(|_| Vec::new()).collect();
        workers.into_iter().flatten().for_each(|(number, access)| lines[number].push(access));
        for accesses in &mut lines {
            accesses.sort_unstable_by_key(|access| {
                (access.tid(), access.moment, access.extent(), access.inferred.ip)
            });
            mark_polling(accesses, self.line_size);
        }
        lines
    }
}

/// The nanoseconds of a thread's running time between two samples, if the event keeps to that.
fn period(attr: &Attr) -> Option<u64> {
    let follows_time = attr.is_clock() || attr.kind == kind::HARDWARE;
    match attr.flags.contains(AttrFlags::FREQ) {
        true => 1_000_000_000u64.checked_div(attr.sample_period).filter(|_| follows_time),
        false => attr.is_clock().then_some(attr.sample_period),
    }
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
