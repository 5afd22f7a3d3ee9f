//! Finds the observation that each blocked interval is charged to.
//!
//! Whether a read sees an interval depends on its length and not on its cause. So an interval that
//! was missed is charged to the seen one that is nearest to it in length, as an estimate.

use hashbrown::HashMap;

use super::State;
use super::evidence::{Evidence, Observation, Role};
use super::schedule::Schedule;

/// A wait says nothing about one that is more than so many times as long or as short.
const MOST_RATIO: u64 = 4;
/// Below this length, waits are alike in that a read sees them only by luck.
const SHORT_NS: u64 = 25_000;
/// A sample at a switch comes at most so long before the switch record.
const SWITCH_NS: u64 = 1_000_000;

/// A blocked interval and its observation, by their indices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Placed {
    pub(super) thread: usize,
    pub(super) interval: usize,
    pub(super) observation: usize,
    /// Whether the observation is of this very interval.
    pub(super) is_seen: bool,
}

/// In the order of threads and intervals.
pub(super) fn place(schedule: &Schedule, evidence: &Evidence) -> Vec<Placed> {
    let mut seen: HashMap<(usize, usize), usize> = HashMap::new();
    for (index, observation) in evidence.observations.iter().enumerate() {
        seen.extend(interval_of(schedule, observation).map(|interval| (interval, index)));
    }
    let mut of_thread: Vec<Vec<(u64, usize)>> = vec![Vec::new(); schedule.threads.len()];
    let mut of_name: HashMap<&str, Vec<(u64, usize)>> = HashMap::new();
    for (&(index, interval), &observation) in &seen {
        let thread = &schedule.threads[index];
        let example = (thread.intervals[interval].ns(), observation);
        of_thread[index].push(example);
        of_name.entry(&thread.comm).or_default().push(example);
    }
    of_thread.iter_mut().chain(of_name.values_mut()).for_each(|examples| examples.sort_unstable());
    let mut placed = Vec::new();
    for (index, thread) in schedule.threads.iter().enumerate() {
        // A thread that lives too briefly to be read is judged by the others of its name.
        let examples = match &of_thread[index][..] {
            [] if thread.has_exited => of_name.get(&*thread.comm).map_or(&[][..], Vec::as_slice),
            own => own,
        };
        let intervals = thread.intervals.iter().enumerate();
        for (interval, span) in intervals.filter(|(_, it)| it.state == State::Blocked(None)) {
            let own = seen.get(&(index, interval)).copied();
            if let Some(observation) = own.or_else(|| nearest(examples, span.ns())) {
                placed.push(Placed {
                    thread: index,
                    interval,
                    observation,
                    is_seen: own.is_some(),
                });
            }
        }
    }
    placed
}

fn interval_of(schedule: &Schedule, observation: &Observation) -> Option<(usize, usize)> {
    let time = match observation.role {
        Role::Facts => observation.key.time.saturating_sub(observation.period.div_ceil(2)),
        Role::SwitchOut => observation.key.time,
        _ => return None,
    };
    let index = schedule.find(observation.key.tid, time)?;
    let thread = &schedule.threads[index];
    let mut interval = thread.index_at(time)?;
    let at = thread.intervals[interval];
    if observation.role == Role::SwitchOut && at.state == State::Running {
        (at.end - time < SWITCH_NS).then_some(())?;
        interval += 1;
    }
    matches!(thread.intervals.get(interval)?.state, State::Blocked(_)).then_some((index, interval))
}

fn nearest(examples: &[(u64, usize)], ns: u64) -> Option<usize> {
    let next = examples.partition_point(|(length, _)| *length < ns);
    let around = &examples[next.saturating_sub(1)..examples.len().min(next + 1)];
    let (length, observation) = around.iter().min_by_key(|(length, _)| length.abs_diff(ns))?;
    let (shorter, longer) = (ns.min(*length).max(SHORT_NS), ns.max(*length));
    (longer / MOST_RATIO <= shorter).then_some(*observation)
}
