//! What the planner needs to know about a kind of PMU.

use hwtally_events::{Event, Machine, Pmu};

use crate::clash::Clash;
use crate::{Counter, Options};

/// How much the planner may change to make events fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Changes {
    /// Nothing that perf and the kernel would not change themselves.
    AsWritten,
    /// The order, and it may add events: whatever the user could then write between braces.
    Reorder,
    /// Also the codes, for others that count the same.
    Recode,
}

/// One member of a group that fits.
#[derive(Clone, Debug)]
pub(crate) struct Assignment<D> {
    pub(crate) origin: Origin,
    /// What it needs once its code is chosen.
    pub(crate) demand: D,
    /// The `config`, `config1` and `config2` to open, if not those that were asked for.
    pub(crate) open: Option<[u64; 3]>,
    pub(crate) code: Option<u64>,
    pub(crate) counter: Option<Counter>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    /// The event at this index among those that were fitted.
    Requested(usize),
    Added(AddedEvent),
}

/// An event that nobody asked for, but that others need in their group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddedEvent {
    /// Its name, if it has one besides its code.
    pub(crate) name: Option<&'static str>,
    pub(crate) code: u64,
    pub(crate) why: &'static str,
    /// The index of the requested event whose modifiers it takes.
    pub(crate) like: usize,
}

impl AddedEvent {
    pub(crate) fn name(self) -> String {
        self.name.map_or_else(|| format!("r{:x}", self.code), str::to_owned)
    }
}

/// The constraints of one PMU.
pub(crate) trait Rules {
    /// What one event needs from the PMU.
    type Demand: Clone;

    /// Whether enough is known to put loose events together and to predict their share of time.
    const PACKS: bool = true;

    /// The counters and the conditions, as a phrase.
    fn describe(&self) -> String;

    /// Whether `share`, which the round robin gives a group, rests on facts and not on assumptions.
    fn is_sure_of(&self, _share: f64) -> bool {
        true
    }

    /// The PMU's `type`, under which a changed code is opened.
    fn kind(&self) -> Option<u32> {
        None
    }

    /// What `event` needs in a group that `leader` leads, or why it can never be counted.
    fn demand(&self, event: &Event, leader: &Event) -> Result<Self::Demand, String>;

    /// The members of a group that counts all of `demands`, in the order in which to open them.
    fn fit(
        &self,
        demands: &[&Self::Demand],
        changes: Changes,
    ) -> Result<Vec<Assignment<Self::Demand>>, Clash>;

    /// Whether the kernel would have all of these, from several groups, on the counters at once.
    fn coexist(&self, assignments: &[&Assignment<Self::Demand>]) -> bool {
        let demands: Vec<_> = assignments.iter().map(|assignment| &assignment.demand).collect();
        self.fit(&demands, Changes::AsWritten).is_ok()
    }

    /// Roughly how many counters could serve. Events with few are placed first.
    fn choices(&self, _demand: &Self::Demand) -> u32 {
        0
    }

    /// Whether two encodings count the same thing.
    fn are_equivalent(&self, _first: &Self::Demand, _second: &Self::Demand) -> bool {
        false
    }

    fn registers(&self, _assignments: &[Assignment<Self::Demand>]) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// Keeps groups from disturbing each other, and returns the turn of each.
    fn keep_apart(&self, groups: &mut [&mut Vec<Assignment<Self::Demand>>]) -> Vec<usize> {
        vec![0; groups.len()]
    }

    /// What was assumed about this group, or may make its counts mislead. `name` gives a member's
    /// name, and `shares_pmu` says whether the kernel could run another group beside this one.
    fn caveats(
        &self,
        _assignments: &[Assignment<Self::Demand>],
        _name: impl Fn(&Assignment<Self::Demand>) -> String,
        _shares_pmu: impl Fn() -> bool,
    ) -> Vec<String> {
        Vec::new()
    }
}

/// A PMU and the conditions under which it is used.
#[derive(Clone, Copy)]
pub(crate) struct PmuContext<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) pmu: &'a Pmu,
    pub(crate) options: &'a Options,
}

impl PmuContext<'_> {
    /// The general counters that are known to be free, if they were counted or given.
    pub(crate) fn free_counters(self) -> Option<u8> {
        self.options.counters.get(&self.pmu.name).copied()
    }

    pub(crate) fn has_watchdog(self) -> bool {
        self.machine.nmi_watchdog == Some(true)
    }

    pub(crate) fn is_sampled(self, event: &Event) -> bool {
        self.options.sampling || event.terms.period.is_some() || event.terms.freq.is_some()
    }
}

/// For each of `count` groups, the first turn that has no earlier group that it `disturbs`.
pub(crate) fn take_turns(count: usize, disturbs: impl Fn(usize, usize) -> bool) -> Vec<usize> {
    let mut turns: Vec<usize> = Vec::new();
    for group in 0..count {
        let disturbed = (0..group).filter(|&earlier| disturbs(earlier, group));
        let barred: Vec<usize> = disturbed.map(|earlier| turns[earlier]).collect();
        turns.extend((0..).find(|turn| !barred.contains(turn)));
    }
    turns
}

/// Software events, which need no counter, and PMUs whose constraints only the kernel knows.
pub(crate) struct Unconstrained;

impl Rules for Unconstrained {
    type Demand = ();

    const PACKS: bool = false;

    fn describe(&self) -> String {
        "constraints unknown, so its events are grouped as written and the kernel decides".into()
    }

    fn demand(&self, _: &Event, _: &Event) -> Result<(), String> {
        Ok(())
    }

    fn fit(&self, demands: &[&()], _: Changes) -> Result<Vec<Assignment<()>>, Clash> {
        let origins = (0..demands.len()).map(Origin::Requested);
        Ok(origins
            .map(|origin| Assignment { origin, demand: (), open: None, code: None, counter: None })
            .collect())
    }
}
