//! When each thread was on a CPU, judged from the spacing of its samples.
//!
//! A thread's timer runs only while the thread does. So two samples one period apart show that it
//! ran all the time between them, and no record of context switches is needed.

use std::ops::RangeInclusive;

/// Timers are late by a varying amount. Two threads whose gaps are both within this many tenths of
/// the period each ran for over half of that time, and so cannot have been taking turns.
const SLACK_TENTHS: u64 = 14;
/// The rate of sampling varies, so an overlap is measured in periods, each of this many units.
pub(super) const PERIOD: u64 = 1000;

/// One sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tick {
    pub(super) time: u64,
    pub(super) cpu: u32,
    /// The nanoseconds of running time since the thread's last sample.
    pub(super) period: u64,
    /// It was in a loop that waits for memory to change.
    pub(super) spins: bool,
}

/// One thread's time on CPUs.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    ticks: Vec<Tick>,
    /// Unbroken times on one CPU, with the last sample of each.
    intervals: Vec<(RangeInclusive<u64>, Tick)>,
}

impl Schedule {
    pub(super) fn new(mut ticks: Vec<Tick>) -> Self {
        ticks.sort_unstable();
        let chains = ticks.chunk_by(|one, next| {
            one.cpu == next.cpu
                && next.time - one.time <= next.period.saturating_mul(SLACK_TENTHS) / 10
                && one.period.abs_diff(next.period) < one.period.min(next.period)
        });
        let intervals = chains.filter_map(|chain| match chain {
            [first, .., last] => Some((first.time..=last.time, *last)),
            _ => None,
        });
        Self { intervals: intervals.collect(), ticks }
    }

    pub(super) fn samples(&self) -> u64 {
        self.ticks.len() as u64
    }

    pub(super) fn samples_during(&self, span: &RangeInclusive<u64>) -> usize {
        let until_end = self.ticks.partition_point(|tick| tick.time <= *span.end());
        until_end.saturating_sub(self.ticks.partition_point(|tick| tick.time < *span.start()))
    }

    pub(super) fn times(&self) -> impl Iterator<Item = u64> {
        self.ticks.iter().map(|tick| tick.time)
    }

    /// The time of its first sample after `time`, if that comes within `gap`.
    pub(super) fn next_within(&self, time: u64, gap: u64) -> Option<u64> {
        let next = self.ticks.get(self.ticks.partition_point(|tick| tick.time <= time))?;
        (next.time - time <= gap).then_some(next.time)
    }

    /// Whether it has a sample within `gap` before `time`.
    pub(super) fn has_sample_before(&self, time: u64, gap: u64) -> bool {
        let earlier = &self.ticks[..self.ticks.partition_point(|tick| tick.time < time)];
        earlier.last().is_some_and(|last| time - last.time <= gap)
    }

    /// When this thread and `other` both ran, on different CPUs.
    pub(super) fn overlap_with(&self, other: &Self) -> Overlap {
        let mut overlap = Overlap::default();
        let (mut ours, mut theirs) = (&self.intervals[..], &other.intervals[..]);
        while let ([(own, own_tick), ..], [(their, their_tick), ..]) = (ours, theirs) {
            let (start, end) = (*own.start().max(their.start()), *own.end().min(their.end()));
            if start < end && own_tick.cpu != their_tick.cpu {
                let period = own_tick.period.max(their_tick.period);
                overlap.spans.push((start..=end, period, overlap.length));
                overlap.length = overlap.length.saturating_add(in_units(end - start, period));
            }
            if own.end() <= their.end() {
                ours = &ours[1..];
            } else {
                theirs = &theirs[1..];
            }
        }
        overlap
    }

    /// How many of its samples within `overlap` were spinning.
    pub(super) fn spins_within(&self, overlap: &Overlap) -> u64 {
        self.ticks.iter().filter(|tick| tick.spins && overlap.clock(tick.time).is_some()).count()
            as u64
    }
}

/// The time that two threads ran at once.
#[derive(Debug, Default)]
pub(super) struct Overlap {
    /// Each with its period, and the total length of those before it.
    spans: Vec<(RangeInclusive<u64>, u64, u64)>,
    /// See [`PERIOD`].
    pub(super) length: u64,
}

fn in_units(nanoseconds: u64, period: u64) -> u64 {
    nanoseconds.saturating_mul(PERIOD) / period.max(1)
}

impl Overlap {
    /// How much of the overlap precedes `time`, if `time` is within it.
    pub(super) fn clock(&self, time: u64) -> Option<u64> {
        let (span, period, before) =
            self.spans.get(self.spans.partition_point(|(span, ..)| *span.end() < time))?;
        Some(before.saturating_add(in_units(time.checked_sub(*span.start())?, *period)))
    }
}

/// How many samples were taken while two threads or more were running.
pub(super) fn concurrent_samples<'a>(threads: impl Iterator<Item = &'a Schedule> + Clone) -> u64 {
    let intervals = threads.clone().flat_map(|thread| &thread.intervals);
    let (mut starts, mut ends): (Vec<u64>, Vec<u64>) =
        intervals.map(|(interval, _)| (*interval.start(), *interval.end())).unzip();
    starts.sort_unstable();
    ends.sort_unstable();
    let running_at = |time| {
        starts.partition_point(|start| *start <= time) - ends.partition_point(|end| *end < time)
    };
    threads.flat_map(|thread| &thread.ticks).filter(|tick| running_at(tick.time) > 1).count() as u64
}
