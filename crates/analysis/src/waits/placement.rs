//! Finds the observation that each blocked interval is charged to.
//!
//! Whether a read sees an interval depends on its length and not on its cause. So an interval that
//! was missed is charged to the seen one that is nearest to it in length, as an estimate.
//! Threads repeat themselves, so those that followed the same wait as it did come first.

use hashbrown::HashMap;

use super::evidence::{Evidence, Observation, Role};
use super::schedule::Schedule;
use super::{State, Thread};

/// A wait says nothing about one that is more than so many times as long or as short.
const MOST_RATIO: u64 = 4;
const MOST_RATIO_OF_SUCCESSOR: u64 = 2;
/// After so many, what a wait follows is too much of a guess to go by.
const MOST_ESTIMATES_IN_A_ROW: usize = 3;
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
    let examples = Examples::new(schedule, evidence, &seen);
    let mut placed = Vec::new();
    for (index, thread) in schedule.threads.iter().enumerate() {
        // The site of the wait before, and how many estimates in a row that rests on.
        let mut before: Option<(u64, usize)> = None;
        for (interval, ns) in blocked(thread) {
            let own = seen.get(&(index, interval)).copied();
            let trusted = before.filter(|(_, estimates)| *estimates < MOST_ESTIMATES_IN_A_ROW);
            let found = own.or_else(|| examples.like(index, ns, trusted.map(|(site, _)| site)));
            let estimates = if own.is_some() {
                0
            } else {
                before.map_or(usize::MAX, |it| it.1.saturating_add(1))
            };
            before = found.map(|found| (evidence.observations[found].site, estimates));
            placed.extend(found.map(|observation| Placed {
                thread: index,
                interval,
                observation,
                is_seen: own.is_some(),
            }));
        }
    }
    placed
}

/// The index and the length of each blocked interval.
fn blocked(thread: &Thread) -> impl Iterator<Item = (usize, u64)> {
    let intervals = thread.intervals.iter().enumerate();
    intervals.filter(|(_, it)| it.state == State::Blocked(None)).map(|(index, it)| (index, it.ns()))
}

/// The lengths of seen waits, in order, each with its observation.
type ByLength = Vec<(u64, usize)>;

struct Examples<'a> {
    threads: &'a [Thread],
    of_thread: Vec<ByLength>,
    /// By thread, and by the site of the wait before.
    after: HashMap<(usize, u64), ByLength>,
    of_name: HashMap<&'a str, ByLength>,
}

impl<'a> Examples<'a> {
    fn new(
        schedule: &'a Schedule,
        evidence: &Evidence,
        seen: &HashMap<(usize, usize), usize>,
    ) -> Self {
        let threads = &schedule.threads[..];
        let (after, of_name) = Default::default();
        let mut all = Self { threads, of_thread: vec![Vec::new(); threads.len()], after, of_name };
        for (index, thread) in threads.iter().enumerate() {
            let mut before = None;
            for (interval, ns) in blocked(thread) {
                let own = seen.get(&(index, interval)).copied();
                if let Some(example) = own.map(|observation| (ns, observation)) {
                    all.of_thread[index].push(example);
                    all.of_name.entry(&thread.comm).or_default().push(example);
                    if let Some(site) = before {
                        all.after.entry((index, site)).or_default().push(example);
                    }
                }
                before = own.map(|observation| evidence.observations[observation].site);
            }
        }
        let lists =
            all.of_thread.iter_mut().chain(all.after.values_mut()).chain(all.of_name.values_mut());
        lists.for_each(|examples| examples.sort_unstable());
        all
    }

    /// For a wait of `ns` that follows one at the site `before`.
    fn like(&self, index: usize, ns: u64, before: Option<u64>) -> Option<usize> {
        let thread = &self.threads[index];
        // A thread that lives too briefly to be read is judged by the others of its name.
        let examples = match &self.of_thread[index] {
            none if none.is_empty() && thread.has_exited => self.of_name.get(&*thread.comm)?,
            own => own,
        };
        let successors = before.and_then(|site| self.after.get(&(index, site)));
        let next = successors.and_then(|examples| nearest(examples, ns, MOST_RATIO_OF_SUCCESSOR));
        next.or_else(|| nearest(examples, ns, MOST_RATIO))
    }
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

fn nearest(examples: &[(u64, usize)], ns: u64, most_ratio: u64) -> Option<usize> {
    let next = examples.partition_point(|(length, _)| *length < ns);
    let around = &examples[next.saturating_sub(1)..examples.len().min(next + 1)];
    let (length, observation) = around.iter().min_by_key(|(length, _)| length.abs_diff(ns))?;
    let (shorter, longer) = (ns.min(*length).max(SHORT_NS), ns.max(*length));
    (longer / most_ratio <= shorter).then_some(*observation)
}
