//! Sums blocked intervals and spinning samples into waits, and names their locks.

use hashbrown::{HashMap, HashSet};
use hwtally_format::off_cpu::{Blocked, Subject};

use super::evidence::{Evidence, LockAddress, Observation, Role, SampleKey, lock_address};
use super::placement::Placed;
use super::reasons::{Identity, Verdict};
use super::schedule::Schedule;
use super::stacks::Stacks;
use super::{Reason, State, Wait};
use crate::frames::{FrameId, Function, NamedFrame};
use crate::inference::DataNames;
use crate::{IndexMap, IndexSet};

/// A futex counts as a lock if two threads each waited for it so often.
const FEWEST_TURNS: usize = 3;

/// One lock, or as few as can be told apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum LockId {
    At(LockAddress),
    /// With its process, unless several share it.
    Named(Option<u32>, String),
    /// The locks that one function takes.
    TakenIn(Option<u32>, Option<Function>),
}

/// A [`Wait`], with what later steps need to know about it.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub(super) wait: Wait,
    pub(super) is_parked: bool,
    /// How many of its reads saw each subject, and whether the call was a write.
    pub(super) subjects: IndexMap<(Subject, bool), u64>,
    /// Its intervals, in the order of threads and of time.
    pub(super) members: Vec<Member>,
    addresses: IndexSet<u64>,
}

/// A blocked interval of a [`Group`], by its indices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub(super) thread: usize,
    pub(super) interval: usize,
    /// In [`Grouping::locks`].
    pub(super) lock: Option<usize>,
}

#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    reason: Reason,
    stack: Vec<FrameId>,
    call: Option<String>,
    data: Option<String>,
}

/// The indices of a group and, for a lock, of its [`LockId`].
type Class = (usize, Option<usize>);

pub(super) struct Grouping<'a, 's> {
    stacks: &'s mut Stacks<'a>,
    names: DataNames<'a>,
    contended: HashSet<LockAddress>,
    groups: IndexMap<GroupKey, Group>,
    locks: IndexSet<LockId>,
    /// By process, stack and system call.
    known: HashMap<(u32, usize, Option<Blocked>), Class>,
}

impl<'a, 's> Grouping<'a, 's> {
    pub(super) fn new(stacks: &'s mut Stacks<'a>, evidence: &Evidence) -> Self {
        let (names, contended) = (DataNames::new(stacks.symbols), contended(evidence));
        let (groups, locks, known) = Default::default();
        Self { stacks, names, contended, groups, locks, known }
    }

    /// Gives each placed interval the index of its group.
    pub(super) fn add_blocked(
        &mut self,
        schedule: &mut Schedule,
        evidence: &Evidence,
        placed: &[Placed],
    ) {
        let found: Vec<_> = evidence.observations.iter().map(|seen| self.classify(seen)).collect();
        for &Placed { thread, interval, observation, is_seen } in placed {
            let Some((index, lock)) = found[observation] else { continue };
            let span = &mut schedule.threads[thread].intervals[interval];
            span.state = State::Blocked(Some(index));
            let ns = schedule.coverage.weigh(span.start, span.end);
            let Group { wait, members, .. } = &mut self.groups[index];
            wait.ns = wait.ns.saturating_add(ns);
            let estimated = if is_seen { ns - span.ns() } else { ns };
            wait.estimated_ns = wait.estimated_ns.saturating_add(estimated);
            wait.count = Some(wait.count.unwrap_or(0).saturating_add(ns / span.ns()));
            wait.threads.push(thread);
            members.push(Member { thread, interval, lock });
        }
        for (seen, found) in evidence.observations.iter().zip(found) {
            if let (Role::OffCpuSums, Some((index, _))) = (seen.role, found) {
                let wait = &mut self.groups[index].wait;
                wait.ns = wait.ns.saturating_add(seen.period);
                wait.threads.extend(schedule.find(seen.key.tid, seen.key.time));
            }
        }
    }

    fn classify(&mut self, seen: &Observation) -> Option<Class> {
        let stack = self.stacks.of_sample(seen.key)?;
        let key = (seen.pid, stack, seen.blocked.clone());
        let found = match self.known.get(&key) {
            Some(found) => *found,
            None => self.classify_new(seen, stack),
        };
        self.known.insert(key, found);
        if let Some(blocked) = &seen.blocked {
            *self.groups[found.0].subjects.entry((blocked.subject, blocked.writes)).or_default() +=
                1;
        }
        Some(found)
    }

    fn classify_new(&mut self, seen: &Observation, stack: usize) -> Class {
        let blocked = seen.blocked.as_ref();
        let mut verdict = Verdict::of(blocked, &self.named(stack));
        let futex = blocked.and_then(|blocked| blocked.futex);
        let mut address = futex.map(|futex| lock_address(seen.pid, futex));
        match verdict.identity {
            Identity::Address => {}
            Identity::AddressIfContended
                if address.is_some_and(|it| self.contended.contains(&it)) => {}
            Identity::AddressIfContended => (verdict.reason, address) = (Reason::Condition, None),
            _ => address = None,
        }
        address = address.filter(|_| matches!(verdict.reason, Reason::Lock | Reason::Condition));
        let global = address.and_then(|(_, address)| {
            let symbols = self.stacks.symbols;
            let (symbol, offset) = symbols.data_at(seen.space, seen.key.time, address).symbol?;
            Some(symbols.data_name(symbol, offset))
        });
        let data = global.or_else(|| self.name_by_code(verdict, stack));
        let call = blocked.map(|blocked| blocked.call.clone()).filter(|call| !call.is_empty());
        let index = self.group(verdict, stack, call, data);
        self.groups[index].addresses.extend(address.map(|(_, address)| address));
        let lock = (verdict.reason == Reason::Lock).then(|| {
            let is_private = !matches!(verdict.identity, Identity::Kind(_))
                && blocked.is_none_or(|blocked| blocked.subject != Subject::FILE_LOCK);
            let id = address.map(LockId::At);
            let id = id.unwrap_or_else(|| self.place_of(index, is_private.then_some(seen.pid)));
            self.locks.insert_full(id).0
        });
        (index, lock)
    }

    fn place_of(&self, group: usize, pid: Option<u32>) -> LockId {
        let wait = &self.groups[group].wait;
        let function = wait.own.map(|own| self.stacks.frame(own).frame.function.clone());
        wait.data.clone().map_or(LockId::TakenIn(pid, function), |name| LockId::Named(pid, name))
    }

    fn named(&self, stack: usize) -> Vec<&NamedFrame> {
        self.stacks.get(stack).frames.iter().map(|id| self.stacks.frame(*id)).collect()
    }

    fn name_by_code(&mut self, verdict: Verdict, stack: usize) -> Option<String> {
        match verdict.identity {
            Identity::InProcess(name) | Identity::Kind(name) => Some(name.to_owned()),
            _ if verdict.reason != Reason::Lock => None,
            _ => super::lock_names::by_code(
                self.stacks.symbols,
                &mut self.names,
                &self.stacks.get(stack).code,
            ),
        }
    }

    fn group(
        &mut self,
        verdict: Verdict,
        stack: usize,
        call: Option<String>,
        data: Option<String>,
    ) -> usize {
        let (reason, stack) = (verdict.reason, self.stacks.get(stack).frames.clone());
        let callers = &stack[if reason == Reason::Lock { verdict.depth } else { 0 }..];
        // A server's exported function says more than the stripped helper that it called.
        let is_stripped = |id: &&FrameId| matches!(self.stacks.frame(**id).frame.function, Function::Symbol(it) if it.is_placeholder());
        let stripped = callers.iter().take_while(is_stripped).count();
        let callers = if matches!(verdict.identity, Identity::Kind(_)) {
            &callers[stripped..]
        } else {
            callers
        };
        let own = self.stacks.innermost_own(callers).map(|index| callers[index]);
        let wait = Wait {
            reason,
            stack: stack.clone(),
            own,
            call: call.clone(),
            data: data.clone(),
            ..Wait::default()
        };
        let entry = self.groups.entry(GroupKey { reason, stack, call, data });
        let index = entry.index();
        entry.or_insert(Group { wait, is_parked: verdict.is_parked, ..Group::default() });
        index
    }

    /// Adds samples of spinning threads to the longest wait at the same place, or to a new one.
    pub(super) fn add_spinning(
        &mut self,
        schedule: &Schedule,
        samples: impl Iterator<Item = (SampleKey, u64)>,
    ) {
        let mut groups = HashMap::new();
        for (key, ns) in samples {
            let Some(stack) = self.stacks.of_sample(key) else { continue };
            if let Some(index) = *groups.entry(stack).or_insert_with(|| self.spinning_group(stack))
            {
                let wait = &mut self.groups[index].wait;
                wait.ns = wait.ns.saturating_add(ns);
                wait.spinning_ns = wait.spinning_ns.saturating_add(ns);
                wait.count.get_or_insert(0);
                wait.threads.extend(schedule.find(key.tid, key.time));
            }
        }
    }

    fn spinning_group(&mut self, stack: usize) -> Option<usize> {
        let verdict = Verdict::of_spinning(&self.named(stack))?;
        let data = self.name_by_code(verdict, stack);
        let new = self.group(verdict, stack, None, data);
        let (own, data) = (self.groups[new].wait.own, &self.groups[new].wait.data);
        let is_alike = |wait: &Wait| {
            wait.reason == Reason::Lock && wait.own == own && (own.is_some() || wait.data == *data)
        };
        let waits = self.groups.values().map(|group| &group.wait).enumerate();
        waits
            .filter(|(_, wait)| is_alike(wait))
            .max_by_key(|(_, wait)| wait.ns)
            .map(|(index, _)| index)
    }

    /// The groups, and the locks that their members refer to.
    pub(super) fn finish(mut self) -> (Vec<Group>, Vec<LockId>) {
        let mut numbers = IndexSet::default();
        for index in 0..self.groups.len() {
            let place = self.place_of(index, None);
            let Group { wait, addresses, .. } = &mut self.groups[index];
            wait.threads.sort_unstable();
            wait.threads.dedup();
            wait.address = addresses.first().copied().filter(|_| addresses.len() == 1);
            let id = match wait.address.filter(|_| wait.data.is_none()) {
                Some(address) => LockId::At((None, address)),
                None => place,
            };
            wait.lock = (wait.reason == Reason::Lock).then(|| numbers.insert_full(id).0);
        }
        (self.groups.into_values().collect(), self.locks.into_iter().collect())
    }
}

/// The futexes that several threads kept waiting for.
fn contended(evidence: &Evidence) -> HashSet<LockAddress> {
    let waits = evidence.observations.iter().filter_map(|seen| {
        Some(((lock_address(seen.pid, seen.blocked.as_ref()?.futex?), seen.key.tid), 1))
    });
    let regulars = crate::summed(waits).into_iter().filter(|(_, turns)| *turns >= FEWEST_TURNS);
    let threads = crate::summed(regulars.map(|((lock, _), _)| (lock, 1)));
    threads.into_iter().filter(|(_, threads)| *threads > 1).map(|(lock, _)| lock).collect()
}
