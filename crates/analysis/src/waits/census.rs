//! Counts the threads that are in some state, at any time.

use super::State;
use super::schedule::Schedule;

/// The starts and the ends of some intervals, each sorted.
pub(super) struct Census {
    starts: Vec<u64>,
    ends: Vec<u64>,
}

impl Census {
    pub(super) fn of(schedule: &Schedule, counts: impl Fn(State) -> bool) -> Self {
        let intervals = schedule.threads.iter().flat_map(|thread| &thread.intervals);
        let (mut starts, mut ends): (Vec<u64>, Vec<u64>) =
            intervals.filter(|it| counts(it.state)).map(|it| (it.start, it.end)).unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        Self { starts, ends }
    }

    /// How many of its intervals touch the time from `first` to `last`.
    pub(super) fn during(&self, first: u64, last: u64) -> usize {
        let begun = self.starts.partition_point(|start| *start <= last);
        begun.saturating_sub(self.ends.partition_point(|end| *end <= first))
    }
}
