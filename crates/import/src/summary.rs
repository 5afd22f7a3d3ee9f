//! What an import found, as plain values. The field names are the keys of its JSON.

use serde::Serialize;

/// What the buffers held.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// The cores that had a buffer.
    pub cores: Vec<u32>,
    /// How many records the buffers dropped.
    pub dropped: u64,
    /// For each sampled event.
    pub samples: Vec<Sampled>,
    /// For each region and event, summed over the cores.
    pub regions: Vec<Region>,
    /// For each core and free-running counter.
    pub readings: Vec<Readings>,
}

/// One event's samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sampled {
    /// The event's name.
    pub event: String,
    /// How many there are.
    pub samples: u64,
    /// How many events they stand for.
    pub period: u64,
}

/// What one event counted in the runs of one region.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Region {
    /// The region's name.
    pub name: String,
    /// The event's name.
    pub event: String,
    /// The runs whose count is known.
    pub runs: u64,
    /// The runs whose counter overflowed.
    pub unknown_runs: u64,
    /// The sum of the counts, unless one is unknown.
    pub total: Option<u64>,
    /// The smallest known count.
    pub min: Option<u64>,
    /// The largest count, unless one is unknown.
    pub max: Option<u64>,
}

impl Region {
    pub(crate) fn add(&mut self, count: Option<u64>) {
        let is_first = self.runs + self.unknown_runs == 0;
        let (total, max) = if is_first { (Some(0), Some(0)) } else { (self.total, self.max) };
        self.total = total.zip(count).and_then(|(total, count)| total.checked_add(count));
        self.max = max.zip(count).map(|(max, count)| max.max(count));
        self.min = self.min.into_iter().chain(count).min();
        *(if count.is_some() { &mut self.runs } else { &mut self.unknown_runs }) += 1;
    }
}

/// How one counter advanced.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Readings {
    /// The core that read it.
    pub core: u32,
    /// The event's name.
    pub event: String,
    /// The sum of the intervals, if there is one.
    pub total: Option<u64>,
    /// That, divided by their length.
    pub per_second: Option<f64>,
    /// From each reading to the next.
    pub intervals: Vec<Interval>,
}

/// The time between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval {
    /// By the firmware's clock, if it gave its rate.
    pub start_ns: Option<u64>,
    /// Likewise.
    pub end_ns: Option<u64>,
    /// How far the counter advanced.
    pub count: u64,
}

impl Readings {
    pub(crate) fn new(core: u32, event: String, intervals: Vec<Interval>) -> Self {
        let total = intervals.iter().map(|interval| interval.count).reduce(u64::saturating_add);
        let length = |it: &Interval| Some(it.end_ns?.checked_sub(it.start_ns?)? as f64 / 1e9);
        let seconds = intervals.iter().map(length).sum::<Option<f64>>().filter(|sum| *sum > 0.0);
        let per_second = total.zip(seconds).map(|(total, seconds)| total as f64 / seconds);
        Self { core, event, total, per_second, intervals }
    }
}
