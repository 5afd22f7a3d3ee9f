//! Finds what the holder of a lock was doing while others waited for it.
//!
//! Where the lock names its owner, the recorder has read that. Otherwise the holder is one of the
//! lock's users that is not waiting for it, and what it does under the lock shows by being done by
//! exactly one thread at a time.

use hashbrown::{HashMap, HashSet};
use hwtally_recording::Sample;

use super::evidence::{Evidence, SampleKey};
use super::grouping::{Group, LockId};
use super::probes::{Probe, probes};
use super::schedule::Schedule;
use super::stacks::Stacks;
use super::{Holder, Reason, State};
use crate::IndexMap;
use crate::frames::{FrameId, Function};

/// Shared among the waits for locks by their time, within the limits below.
const PROBES_IN_ALL: u128 = 2000;
const PROBES_OF_A_WAIT: std::ops::RangeInclusive<usize> = 8..=400;
/// The holder is looked for among at most so many threads.
const MOST_CANDIDATES: usize = 64;
/// A reading of the owner, or a sample, this far from a moment is still taken to show it.
const NEAR_NS: u64 = 10_000_000;
/// A shorter preemption is likely to be the recorder's own, as it read the owner.
const BRIEF_NS: u64 = 300_000;

/// What a thread that may hold the lock does at a probe.
#[derive(Clone, Copy)]
struct Candidate {
    state: State,
    /// Its samples before and after, unless it is blocked.
    ticks: [Option<SampleKey>; 2],
}

struct Question {
    group: usize,
    lock: usize,
    ns: u64,
    candidates: Vec<Candidate>,
    is_inferred: bool,
}

/// What tells one [`Holder`] from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Activity {
    state: State,
    own: Option<Function>,
    callee: Option<Function>,
    /// Whether `own` is a function that takes the lock.
    is_in_taker: bool,
}

pub(super) fn find(
    stacks: &mut Stacks,
    schedule: &Schedule,
    evidence: &Evidence,
    groups: &mut [Group],
    locks: &[LockId],
) {
    let questions = Users::new(schedule, evidence, groups, locks).questions();
    let candidates = questions.iter().flat_map(|question| &question.candidates);
    let wanted: HashSet<SampleKey> = candidates.flat_map(|it| it.ticks).flatten().collect();
    if !wanted.is_empty() {
        stacks.add(|| |sample: &Sample| wanted.contains(&SampleKey::of(sample)));
    }
    let mut describer = Describer::new(stacks, groups);
    let answers: Vec<Vec<(Activity, Holder)>> = questions
        .iter()
        .map(|question| {
            question.candidates.iter().map(|it| describer.describe(question, it)).collect()
        })
        .collect();
    let alone = times_alone(&questions, &answers);
    let mut holders: IndexMap<(usize, Activity), Holder> = IndexMap::default();
    for (question, answer) in questions.iter().zip(&answers) {
        let likeliest =
            answer.iter().max_by_key(|(it, _)| (it.is_in_taker, alone.get(&(question.lock, it))));
        let Some((activity, holder)) = likeliest else { continue };
        let sum = holders.entry((question.group, activity.clone()));
        let sum = sum.or_insert_with(|| holder.clone());
        sum.ns = sum.ns.saturating_add(question.ns);
        sum.is_inferred &= question.is_inferred;
    }
    holders.sort_by(|_, one, _, other| other.ns.cmp(&one.ns));
    holders.into_iter().for_each(|((group, _), holder)| groups[group].wait.holders.push(holder));
}

/// For each lock and activity, the waiters' time in which exactly one candidate did that.
fn times_alone<'a>(
    questions: &[Question],
    answers: &'a [Vec<(Activity, Holder)>],
) -> HashMap<(usize, &'a Activity), u128> {
    crate::summed(questions.iter().zip(answers).flat_map(|(question, answer)| {
        let threads = crate::summed(answer.iter().map(|(activity, _)| (activity, 1)));
        let alone = threads.into_iter().filter(|(_, threads)| *threads == 1);
        alone.map(|(activity, _)| ((question.lock, activity), u128::from(question.ns)))
    }))
}

/// Which threads use which lock.
struct Users<'a> {
    schedule: &'a Schedule,
    evidence: &'a Evidence,
    groups: &'a [Group],
    locks: &'a [LockId],
    /// By lock, sorted.
    threads: Vec<Vec<usize>>,
    /// The lock that each interval of a thread waits for.
    awaited: HashMap<(usize, usize), usize>,
}

impl<'a> Users<'a> {
    fn new(
        schedule: &'a Schedule,
        evidence: &'a Evidence,
        groups: &'a [Group],
        locks: &'a [LockId],
    ) -> Self {
        let (mut threads, mut awaited) = (vec![Vec::new(); locks.len()], HashMap::new());
        for member in groups.iter().flat_map(|group| &group.members) {
            if let Some(lock) = member.lock {
                threads[lock].push(member.thread);
                awaited.insert((member.thread, member.interval), lock);
            }
        }
        for threads in &mut threads {
            threads.sort_unstable();
            threads.dedup();
        }
        Self { schedule, evidence, groups, locks, threads, awaited }
    }

    fn questions(&self) -> Vec<Question> {
        let of_locks =
            self.groups.iter().enumerate().filter(|(_, it)| it.wait.reason == Reason::Lock);
        let total: u128 = of_locks.clone().map(|(_, group)| u128::from(group.wait.ns)).sum();
        let mut questions = Vec::new();
        for (index, group) in of_locks {
            let share = (PROBES_IN_ALL * u128::from(group.wait.ns) / total.max(1)) as usize;
            let count = share.clamp(*PROBES_OF_A_WAIT.start(), *PROBES_OF_A_WAIT.end());
            let ns = (group.wait.ns - group.wait.spinning_ns) / count as u64;
            for probe in probes(self.schedule, &group.members, count) {
                let Some(lock) = probe.member.lock else { continue };
                let owner = self.owner(lock, &probe);
                let candidates = owner.map_or_else(|| self.suspects(lock, &probe), |it| vec![it]);
                questions.push(Question {
                    group: index,
                    lock,
                    ns,
                    candidates,
                    is_inferred: owner.is_none(),
                });
            }
        }
        questions
    }

    /// The owner that was read nearest to the probe, as it was at that reading.
    fn owner(&self, lock: usize, probe: &Probe) -> Option<Candidate> {
        let LockId::At(address) = &self.locks[lock] else { return None };
        let owners = self.evidence.owners.get(address)?;
        let next = owners.partition_point(|(time, _)| *time < probe.time);
        let around = &owners[next.saturating_sub(1)..owners.len().min(next + 1)];
        let during = probe.interval.start.saturating_sub(NEAR_NS)
            ..probe.interval.end.saturating_add(NEAR_NS);
        let near = around.iter().filter(|(time, _)| during.contains(time));
        let &(time, tid) = near.min_by_key(|(time, _)| time.abs_diff(probe.time))?;
        self.candidate(self.schedule.find(tid, time)?, time, lock)
    }

    /// The lock's users or, if all of those wait for it, the thread that ran as the wait ended.
    fn suspects(&self, lock: usize, probe: &Probe) -> Vec<Candidate> {
        let at_probe = |thread| self.candidate(thread, probe.time, lock);
        let users = self.threads[lock].iter().copied().filter_map(at_probe);
        let users: Vec<_> = users.take(MOST_CANDIDATES).collect();
        if !users.is_empty() {
            return users;
        }
        let (end, threads) = (probe.interval.end, &self.schedule.threads);
        let ran_last = |index: &usize| {
            let thread = &threads[*index];
            let started =
                &thread.intervals[..thread.intervals.partition_point(|it| it.start < end)];
            let recent =
                started.iter().rev().take_while(|it| it.end.saturating_add(BRIEF_NS) > end);
            thread.task.pid == threads[probe.member.thread].task.pid
                && recent.into_iter().any(|interval| interval.state == State::Running)
        };
        (0..threads.len()).filter(ran_last).filter_map(at_probe).take(MOST_CANDIDATES).collect()
    }

    /// `None` if the thread waits for that lock itself.
    fn candidate(&self, index: usize, time: u64, lock: usize) -> Option<Candidate> {
        let thread = &self.schedule.threads[index];
        let position = thread.index_at(time)?;
        (self.awaited.get(&(index, position)) != Some(&lock)).then_some(())?;
        let state = match thread.intervals[position] {
            it if it.state == State::Runnable && it.ns() < BRIEF_NS => State::Running,
            it => it.state,
        };
        let ticks = |during| self.evidence.ticks_of(thread.task.tid, during);
        let around = [
            ticks(time.saturating_sub(NEAR_NS)..time).last(),
            ticks(time..time.saturating_add(NEAR_NS)).first(),
        ];
        let mut ticks =
            around.map(|tick| Some(tick?.0).filter(|_| !matches!(state, State::Blocked(_))));
        ticks.sort_by_key(|tick| tick.map(|tick| tick.time.abs_diff(time)));
        Some(Candidate { state, ticks })
    }
}

/// Finds the function that holds a lock on a holder's stack.
struct Describer<'a, 's> {
    stacks: &'s mut Stacks<'a>,
    groups: &'s [Group],
    /// By [`super::Wait::lock`]: the functions in which it was waited for, each with how many calls
    /// lay between it and the wait.
    takers: HashMap<Option<usize>, HashMap<Function, usize>>,
}

impl<'a, 's> Describer<'a, 's> {
    fn new(stacks: &'s mut Stacks<'a>, groups: &'s [Group]) -> Self {
        let mut takers: HashMap<_, HashMap<Function, usize>> = HashMap::new();
        for wait in groups.iter().map(|group| &group.wait).filter(|wait| wait.lock.is_some()) {
            let callers = wait.stack.iter().skip_while(|frame| Some(**frame) != wait.own);
            for (depth, frame) in callers.enumerate() {
                let function = stacks.frame(*frame).frame.function.clone();
                let least = takers.entry(wait.lock).or_default().entry(function).or_insert(depth);
                *least = depth.min(*least);
            }
        }
        Self { stacks, groups, takers }
    }

    fn describe(&mut self, question: &Question, candidate: &Candidate) -> (Activity, Holder) {
        let state = candidate.state;
        let choices: Vec<Vec<FrameId>> = match state {
            State::Blocked(group) => {
                group.map(|it| self.groups[it].wait.stack.clone()).into_iter().collect()
            }
            _ => {
                let sampled =
                    candidate.ticks.iter().filter_map(|tick| self.stacks.of_sample((*tick)?));
                sampled.map(|stack| self.stacks.get(stack).frames.clone()).collect()
            }
        };
        // The lock may have been let go by the time of a sample. The one nearer to its taker is
        // the likelier to be under it.
        let lock = self.groups[question.group].wait.lock;
        let judged = choices.into_iter().map(|stack| (self.holding_frame(lock, &stack), stack));
        let best = judged.min_by_key(|(found, _)| found.map_or(usize::MAX, |(depth, _)| depth));
        let (found, stack) = best.unwrap_or_default();
        let own = found.map(|(_, index)| stack[index]);
        let callee = found.and_then(|(_, index)| Some(stack[index.checked_sub(1)?]));
        let function = |id: Option<FrameId>| Some(self.stacks.frame(id?).frame.function.clone());
        let is_in_taker = found.is_some_and(|(depth, _)| depth == 0);
        let activity =
            Activity { state, is_in_taker, own: function(own), callee: function(callee) };
        (activity, Holder { ns: 0, state, stack, own, callee, is_inferred: question.is_inferred })
    }

    /// The innermost of the program's functions that waiters were in too, else simply the
    /// innermost: its distance from the wait, and its index in `stack`.
    fn holding_frame(&mut self, lock: Option<usize>, stack: &[FrameId]) -> Option<(usize, usize)> {
        let innermost = self.stacks.innermost_own(stack)?;
        let shared = (innermost..stack.len()).find_map(|index| {
            let depth =
                *self.takers.get(&lock)?.get(&self.stacks.frame(stack[index]).frame.function)?;
            self.stacks.innermost_own(&stack[index..=index]).map(|_| (depth, index))
        });
        Some(shared.unwrap_or((usize::MAX - 1, innermost)))
    }
}
