//! When each thread's samples were taken.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hashbrown::HashMap;
use hwtally_recording::timeline::{Task, Timeline};

use super::{Query, Totals};
use crate::filter::SampleFilter;
use crate::symbols::Symbols;

const SLICES: RangeInclusive<u64> = 8..=200;
/// With fewer, sampling noise makes a steady thread look intermittent.
const SAMPLES_PER_SLICE: u64 = 24;

/// Costs by event, thread and slice of time.
#[derive(Debug)]
pub struct Activity {
    /// The first and the last nanosecond, on the recording's clock.
    pub span: RangeInclusive<u64>,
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
        add(&mut self.costs, &other.costs);
    }
}

fn add(sums: &mut [u64], costs: &[u64]) {
    sums.iter_mut().zip(costs).for_each(|(sum, cost)| *sum = sum.saturating_add(*cost));
}

impl Activity {
    /// Reads the samples of `query`; `None` if they have no times.
    pub fn collect<'a>(symbols: &'a Symbols<'a>, query: &Query) -> Option<Self> {
        let recording = symbols.recording();
        let span = query.window.span(recording).filter(|span| span.start() < span.end())?;
        let length = u128::from(span.end() - span.start()) + 1;
        let filter = || SampleFilter::new(symbols, &query.window, &query.sample_filter);
        let workers = recording.fold(
            || (filter(), HashMap::new()),
            |(filter, costs), sample| {
                let time =
                    sample.time().filter(|time| span.contains(time) && filter.allows(sample));
                let Some(time) = time else { return };
                let slices = recording.statistics().samples[sample.event] / SAMPLES_PER_SLICE;
                let slices = slices.clamp(*SLICES.start(), *SLICES.end());
                let slice = u128::from(time - span.start()) * u128::from(slices) / length;
                let new = || vec![0u64; slices as usize];
                let sum = &mut costs.entry((sample.event, sample.task)).or_insert_with(new)
                    [slice as usize];
                *sum = sum.saturating_add(Totals::of(sample, query.weight).cost);
            },
        );
        let mut costs: HashMap<_, Vec<u64>> = HashMap::new();
        for (thread, own) in workers.into_iter().flat_map(|(_, costs)| costs) {
            costs.entry(thread).and_modify(|sums| add(sums, &own)).or_insert(own);
        }
        Some(Self { span, costs })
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
