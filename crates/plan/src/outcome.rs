//! The planner's answer, as plain values.

use hwtally_events::Event;

use crate::{Counter, Request};

/// Groups to open, and what was left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// In the order in which to open them.
    pub groups: Vec<Group>,
    /// What cannot be counted, in the order of the requests.
    pub refusals: Vec<Refusal>,
    /// Metrics and weak groups that did not fit in one group.
    pub splits: Vec<Split>,
    /// What was assumed, and what may make a count mislead.
    pub warnings: Vec<String>,
    /// What the planner took each hardware PMU to be.
    pub pmus: Vec<PmuSummary>,
    places: Vec<Vec<Option<Position>>>,
}

/// Events that go on the counters together.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// The PMU whose counters it uses, if the machine has that PMU.
    pub pmu: Option<String>,
    /// In the order in which to open them. The first is the leader.
    pub members: Vec<Member>,
    /// The part of the time that it will count, from 0 to 1, if the PMU's constraints are known.
    pub share: Option<f64>,
    /// Groups of different turns must never be enabled at once, because the kernel would not keep
    /// them apart and would miscount. Nearly always 0.
    pub turn: usize,
    /// The values of the PMU's registers while this group runs alone, where they are known.
    pub registers: Vec<(String, u64)>,
}

/// One event to open.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// A requested event, with the encoding that should be opened.
    pub event: Event,
    /// Why the planner added it, if nobody asked for it.
    pub added: Option<&'static str>,
    /// The PMU's own code that ends up on the counter, if that is known.
    pub code: Option<u64>,
    /// Its counter while the group runs alone, if that is known.
    pub counter: Option<Counter>,
}

impl Member {
    pub(crate) fn as_asked(event: &Event) -> Self {
        Self { event: event.clone(), added: None, code: None, counter: None }
    }
}

/// Where a requested event is counted. Several may share a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    /// An index into [`Plan::groups`].
    pub group: usize,
    /// An index into [`Group::members`].
    pub member: usize,
}

/// Why a braced group, or a single event, cannot be counted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    /// The index of the request.
    pub request: usize,
    /// The smallest set of its events that cannot be counted together.
    pub events: Vec<usize>,
    /// What they compete for. `None` if the event is invalid in itself.
    pub resource: Option<String>,
    /// A sentence that names the events and the resource.
    pub reason: String,
    /// The next step.
    pub remedy: Option<String>,
    /// The names of the request's events, in groups that would each fit. Empty if there are none.
    pub split: Vec<Vec<String>>,
    /// Whether all of the request's events are left out, rather than only `events`.
    pub(crate) whole: bool,
}

impl Refusal {
    /// The reason, then the remedy.
    pub fn advice(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}; {remedy}", self.reason),
            None => self.reason.clone(),
        }
    }
}

/// A request whose events could not all stay in one group, and so count at different times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// The index of the request.
    pub request: usize,
    /// A sentence that names the events that clash.
    pub reason: String,
}

/// The counters and conditions that a PMU was planned with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuSummary {
    /// The PMU's name.
    pub name: String,
    /// A phrase such as "POWER10 in a guest, counting per task".
    pub description: String,
}

/// A requested event: the index of its request, and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EventIndex {
    pub(crate) request: usize,
    pub(crate) index: usize,
}

impl Plan {
    /// Where event `index` of `request` is counted. `None` if it was refused, if it has no
    /// encoding here, or if it is a time that the tool measures itself.
    pub fn place(&self, request: usize, index: usize) -> Option<Position> {
        *self.places.get(request)?.get(index)?
    }

    /// Why event `index` of `request` was left out, if it was refused.
    pub fn refusal(&self, request: usize, index: usize) -> Option<&Refusal> {
        let mut of_request = self.refusals.iter().filter(|refusal| refusal.request == request);
        of_request.find(|refusal| refusal.whole || refusal.events.contains(&index))
    }

    /// How many sets of groups must be enabled one at a time: see [`Group::turn`].
    pub fn turns(&self) -> usize {
        self.groups.iter().map(|group| group.turn + 1).max().unwrap_or(1)
    }

    pub(crate) fn for_requests(requests: &[Request]) -> Self {
        let places = requests.iter().map(|request| vec![None; request.events.len()]).collect();
        Self { places, ..Self::default() }
    }

    /// Adds a group, with the member that serves each requested event.
    pub(crate) fn push(&mut self, group: Group, served: &[(EventIndex, usize)]) {
        for &(wanted, member) in served {
            let place = Position { group: self.groups.len(), member };
            self.places[wanted.request][wanted.index] = Some(place);
        }
        self.groups.push(group);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Orders everything by the first request that it serves.
    pub(crate) fn sort(&mut self) {
        let mut ranks = vec![None; self.groups.len()];
        let mut next = 0..;
        for place in self.places.iter_mut().flatten().flatten() {
            let rank = &mut ranks[place.group];
            *rank = rank.or_else(|| next.next());
            place.group = rank.unwrap_or_default();
        }
        let mut ranked: Vec<_> = ranks.into_iter().zip(self.groups.drain(..)).collect();
        ranked.sort_by_key(|(rank, _)| rank.unwrap_or(usize::MAX));
        self.groups.extend(ranked.into_iter().map(|(_, group)| group));
        self.refusals.sort_by_key(|refusal| (refusal.request, refusal.events.first().copied()));
        self.splits.sort_by_key(|split| split.request);
    }
}
