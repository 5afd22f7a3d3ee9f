//! When each thread's samples were taken.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hashbrown::HashMap;
use hwtally_recording::timeline::{Task, Timeline};

use super::{ResolvedSample, Samples};

const SLICES: RangeInclusive<u64> = 8..=200;
/// With fewer, a steady thread looks as if it came and went.
const SAMPLES_PER_SLICE: u64 = 24;

/// Costs by event, thread and slice of time.
#[derive(Debug)]
pub struct Activity {
    /// The first and the last nanosecond, on the recording's clock.
    pub span: RangeInclusive<u64>,
    slices: Vec<u64>,
    costs: HashMap<(usize, Task), Vec<u64>>,
}

/// One thread, or several.
#[derive(Clone, Debug)]
pub struct Lane {
    /// The threads' name; `None` for the lane that takes all that have none of their own.
    pub comm: Option<String>,
    /// The threads.
    pub tids: Vec<u32>,
    /// The cost in each of the span's equal slices.
    pub costs: Vec<u64>,
}

impl Lane {
    fn total(&self) -> u64 {
        self.costs.iter().fold(0, |sum, cost| sum.saturating_add(*cost))
    }

    fn absorb(&mut self, other: Self) {
        self.tids.extend(other.tids);
        let pairs = self.costs.iter_mut().zip(other.costs);
        pairs.for_each(|(sum, cost)| *sum = sum.saturating_add(cost));
    }
}

impl Activity {
    /// No samples yet; `None` if the recording has no times.
    pub fn new(samples: &Samples) -> Option<Self> {
        let (recording, times) = (samples.symbols.recording(), &samples.choice.window.times);
        let whole = recording.time_span()?;
        let first = times.iter().map(|span| *span.start()).min().unwrap_or(0);
        let last = times.iter().map(|span| *span.end()).max().unwrap_or(u64::MAX);
        let span = first.max(*whole.start())..=last.min(*whole.end());
        let slices =
            |count: &u64| (count / SAMPLES_PER_SLICE).clamp(*SLICES.start(), *SLICES.end());
        let slices = recording.statistics().samples.iter().map(slices).collect();
        (span.start() < span.end()).then(|| Self { span, slices, costs: HashMap::new() })
    }

    /// Takes in a sample.
    pub fn add(&mut self, row: &ResolvedSample) {
        let Some(time) = row.time.filter(|time| self.span.contains(time)) else { return };
        let (slices, start) = (self.slices[row.event], self.span.start());
        let length = u128::from(self.span.end() - start) + 1;
        let slice = u128::from(time - start) * u128::from(slices) / length;
        let costs =
            self.costs.entry((row.event, row.task)).or_insert_with(|| vec![0; slices as usize]);
        costs[slice as usize] = costs[slice as usize].saturating_add(row.totals.cost);
    }

    /// At most `most` lanes, costliest first: one for each thread if they fit, else for each name.
    pub fn lanes(&self, timeline: &Timeline, event: usize, most: usize) -> Vec<Lane> {
        let of_event = self.costs.iter().filter(|((of, _), _)| *of == event);
        let threads: BTreeMap<Task, _> =
            of_event.map(|((_, task), costs)| (*task, costs)).collect();
        let mut lanes: BTreeMap<_, Lane> = BTreeMap::new();
        for (task, costs) in &threads {
            let comm = timeline.comm(*task);
            let lane =
                Lane { comm: Some(comm.to_string()), tids: vec![task.tid], costs: costs.to_vec() };
            let key = (comm, (threads.len() <= most).then_some(task.tid));
            match lanes.get_mut(&key) {
                Some(shared) => shared.absorb(lane),
                None => drop(lanes.insert(key, lane)),
            }
        }
        let mut lanes: Vec<Lane> = lanes.into_values().collect();
        lanes.sort_by_key(|lane| Reverse(lane.total()));
        let surplus = lanes.split_off(most.min(lanes.len()));
        if let Some(last) = lanes.last_mut().filter(|_| !surplus.is_empty()) {
            last.comm = None;
            surplus.into_iter().for_each(|lane| last.absorb(lane));
        }
        lanes
    }
}
