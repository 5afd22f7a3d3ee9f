//! Blocked, wall-clock and elapsed time as the periods of samples, for any report or export.

use hwtally_format::attr::{Attr, kind};
use hwtally_recording::{Periods, Recording};

use super::census::Census;
use super::evidence::{Evidence, Role, SampleKey};
use super::schedule::Schedule;
use super::{Error, State, placement};

/// A preemption is charged to a sample of its thread that is at most this far away.
const NEAR_NS: u64 = 20_000_000;

/// The time that samples are to stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeWeight {
    /// Each thread's blocked time, whether it was idle or not.
    Blocked,
    /// Each thread's whole time: running, runnable and blocked.
    Wall,
    /// CPU time, divided by the number of threads that ran at once: perf's `--latency`.
    Latency,
}

/// How much of the time samples stand for, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reweighing {
    /// All that they stand for.
    pub shown_ns: u64,
    /// The part of that in waits that no read saw.
    pub estimated_ns: u64,
    /// Blocked time that no sample stands for.
    pub unplaced_ns: u64,
    /// Other time that none stands for, such as that in the kernel for an ordinary user.
    pub unsampled_ns: u64,
}

/// Makes `recording` one of a single event, whose periods are that time.
pub fn reweigh(recording: &mut Recording, weight: TimeWeight) -> Result<Reweighing, Error> {
    let evidence = Evidence::read(recording);
    let schedule = Schedule::new(recording, &evidence);
    let first_attr = |key: Option<SampleKey>| key.map(|key| recording.events()[key.event].attr);
    let timer = first_attr(evidence.ticks.first().map(|(key, _)| *key));
    let blocked = first_attr(evidence.observations.first().map(|seen| seen.key));
    if schedule.threads.is_empty() && (weight == TimeWeight::Latency || blocked.is_none()) {
        return Err(Error::NotRecorded);
    }
    let mut weights =
        Weights { schedule, evidence, periods: Periods::new(), sums: Reweighing::default() };
    let as_clock = |attr: Attr| Attr { kind: kind::SOFTWARE, config: 0, config1: 0, ..attr };
    let (name, attr) = match weight {
        TimeWeight::Blocked => {
            weights.add_blocked();
            ("blocked-time", blocked.map(as_clock).ok_or(Error::NoBlockedStacks)?)
        }
        TimeWeight::Wall => {
            weights.add_blocked();
            weights.add_running(timer.is_some_and(|timer| timer.is_clock()));
            ("wall-clock", blocked.or(timer).map(as_clock).ok_or(Error::NoSamples)?)
        }
        TimeWeight::Latency => {
            weights.add_by_parallelism();
            ("latency", timer.ok_or(Error::NoSamples)?)
        }
    };
    recording.reweigh(name, attr, weights.periods).or(Err(Error::TooManyEvents))?;
    Ok(weights.sums)
}

struct Weights {
    schedule: Schedule,
    evidence: Evidence,
    periods: Periods,
    sums: Reweighing,
}

impl Weights {
    fn add(&mut self, key: SampleKey, ns: u64) {
        let period = self.periods.entry((key.tid, key.time, key.event)).or_default();
        *period = period.saturating_add(ns);
        self.sums.shown_ns = self.sums.shown_ns.saturating_add(ns);
    }

    fn total(&self, time: impl Fn(&super::Thread) -> u64) -> u64 {
        self.schedule.threads.iter().map(time).fold(0, u64::saturating_add)
    }

    fn add_blocked(&mut self) {
        for placed in placement::place(&self.schedule, &self.evidence) {
            let interval = self.schedule.threads[placed.thread].intervals[placed.interval];
            let ns = self.schedule.coverage.weigh(interval.start, interval.end);
            self.add(self.evidence.observations[placed.observation].key, ns);
            let estimated = if placed.is_seen { ns - interval.ns() } else { ns };
            self.sums.estimated_ns = self.sums.estimated_ns.saturating_add(estimated);
        }
        let sums = self.evidence.observations.iter().filter(|seen| seen.role == Role::OffCpuSums);
        let sums = Vec::from_iter(sums.map(|seen| (seen.key, seen.period)));
        sums.into_iter().for_each(|(key, ns)| self.add(key, ns));
        self.sums.unplaced_ns = self.total(|it| it.blocked_ns).saturating_sub(self.sums.shown_ns);
    }

    /// The periods of another event than a timer are scaled to the running time.
    fn add_running(&mut self, is_clock: bool) {
        let (before, running) = (self.sums.shown_ns, self.total(|thread| thread.running_ns));
        let periods: f64 = self.evidence.ticks.iter().map(|(_, period)| *period as f64).sum();
        let scale = if is_clock { 1.0 } else { running as f64 / periods };
        let ticks = self.evidence.ticks.iter().map(|(key, it)| (*key, (*it as f64 * scale) as u64));
        let mut all = Vec::from_iter(ticks);
        for thread in &self.schedule.threads {
            let ticks = |during| self.evidence.ticks_of(thread.task.tid, during);
            for interval in thread.intervals.iter().filter(|it| it.state == State::Runnable) {
                let (start, end) = (interval.start, interval.end);
                let near = ticks(start.saturating_sub(NEAR_NS)..start).last();
                let near = near.or(ticks(end..end.saturating_add(NEAR_NS)).first());
                all.extend(near.map(|(key, _)| (*key, self.schedule.coverage.weigh(start, end))));
            }
        }
        all.into_iter().for_each(|(key, ns)| self.add(key, ns));
        let whole = running.saturating_add(self.total(|thread| thread.runnable_ns));
        self.sums.unsampled_ns = whole.saturating_sub(self.sums.shown_ns - before);
    }

    fn add_by_parallelism(&mut self) {
        let running = Census::of(&self.schedule, |state| state == State::Running);
        for (key, period) in std::mem::take(&mut self.evidence.ticks) {
            let time = self.schedule.coverage.typical_of(key.time);
            self.add(key, period / running.during(time, time).max(1) as u64);
        }
    }
}
