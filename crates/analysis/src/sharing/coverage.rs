//! Whether contention would have shown in a recording, so that finding none means that there is none.

use hashbrown::{HashMap, HashSet};
use hwtally_format::attr::{AttrFlags, SampleType};
use hwtally_recording::timeline::Task;
use hwtally_recording::{Flaw, Recording};

use super::BlindSpot;
use crate::summed;

/// Threads that together have under this share of the samples cannot slow the others much.
const NEGLIGIBLE_THREADS: f64 = 0.01;
/// The share of lost samples that could hold a whole phase of the program.
const MANY_LOST: f64 = 0.1;

/// Threads that may use the same memory: those of a process, by its pid, or (`None`) those of all
/// the processes that were seen to use a shared mapping.
pub(super) type Group = Option<u32>;

/// The sampled threads.
#[derive(Default)]
pub(super) struct Threads {
    /// By pid and tid.
    samples: HashMap<(u32, u32), u64>,
    with_shared_mappings: HashSet<u32>,
}

impl Threads {
    pub(super) fn add_sample(&mut self, task: Task) {
        *self.samples.entry((task.pid, task.tid)).or_default() += 1;
    }

    pub(super) fn add_shared_access(&mut self, task: Task) {
        self.with_shared_mappings.insert(task.pid);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.samples = summed(self.samples.drain().chain(other.samples));
        self.with_shared_mappings.extend(other.with_shared_mappings);
    }

    pub(super) fn group(&self, pid: u32) -> Group {
        Some(pid).filter(|pid| !self.with_shared_mappings.contains(pid))
    }

    /// The tids in each group.
    pub(super) fn groups(&self) -> HashMap<Group, Vec<u32>> {
        let mut groups: HashMap<Group, Vec<u32>> = HashMap::new();
        for &(pid, tid) in self.samples.keys() {
            groups.entry(self.group(pid)).or_default().push(tid);
        }
        groups
    }

    /// Whether one thread of each group did practically all its work, so that none can contend.
    pub(super) fn are_alone(&self, recording: &Recording) -> bool {
        let mut busiest: HashMap<Group, u64> = HashMap::new();
        for (&(pid, _), &samples) in &self.samples {
            let most = busiest.entry(self.group(pid)).or_default();
            *most = samples.max(*most);
        }
        let sampled: HashSet<u32> = self.samples.keys().map(|(_, tid)| *tid).collect();
        let unsampled = recording.timeline().later_threads().filter(|tid| !sampled.contains(tid));
        let unsampled = unsampled.count() as u64;
        let inherits =
            |event: usize| recording.events()[event].attr.flags.contains(AttrFlags::INHERIT);
        // A thread with no samples ran for under one period, provided that it was being sampled.
        let others = self.samples.values().sum::<u64>() - busiest.values().sum::<u64>() + unsampled;
        (unsampled == 0 || recording.sampled_events().all(inherits))
            && !sampled.contains(&Task::UNKNOWN)
            && covers_all_cpus(recording)
            && others as f64 <= NEGLIGIBLE_THREADS * busiest.values().sum::<u64>() as f64
    }
}

/// An event has an id for each CPU that it was opened on. Each type of core has its own PMU.
fn covers_all_cpus(recording: &Recording) -> bool {
    let mut by_pmu: HashMap<u32, usize> = HashMap::new();
    let events = recording.events();
    let pmus: HashSet<u32> = (events.iter())
        .filter(|event| {
            event.attr.sample_type.contains(SampleType::ADDR) || event.attr.infers_accesses()
        })
        .map(|event| event.attr.kind)
        .collect();
    for event in events.iter().filter(|event| pmus.contains(&event.attr.kind)) {
        let most = by_pmu.entry(event.attr.kind).or_default();
        *most = event.ids.len().max(*most);
    }
    let opened: usize = by_pmu.values().sum();
    recording.header().features.cpus_online.is_none_or(|online| opened >= online as usize)
}

/// What the recording lacks, whatever its source.
pub(super) fn missing_parts(recording: &Recording, one_thread: bool) -> Vec<BlindSpot> {
    let spots = recording.flaws().iter().filter_map(|flaw| match *flaw {
        // Other threads may have started in the missing part.
        Flaw::Unfinished | Flaw::Cut | Flaw::Damaged(_) => Some(BlindSpot::Incomplete),
        Flaw::Lost { lost, kept } if !one_thread => {
            let share = lost as f64 / (lost as f64 + kept as f64);
            (share >= MANY_LOST).then_some(BlindSpot::LostSamples { share })
        }
        _ => None,
    });
    spots.collect()
}
