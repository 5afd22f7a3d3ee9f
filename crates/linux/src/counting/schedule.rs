//! Which counters to open, in which groups, and which of them serves each requested event.

use std::collections::BTreeMap;
use std::ffi::CString;

use hwtally_events::{Event, Group};

use super::{Counts, Reason};

/// One counter to open, or one time to take.
#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledEvent {
    /// The event, in the encoding that is to be opened.
    pub event: Event,
    /// A tracepoint filter.
    pub filter: Option<CString>,
}

/// Events that go on the counters together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventGroup {
    /// Indices into [`Schedule::events`], in the order to open them.
    pub members: Vec<usize>,
    /// Members that do not fit may form a group of their own.
    pub may_split: bool,
    /// The one subject of the target that it is for, if not for all.
    pub subject: Option<usize>,
    /// The run that it belongs to, if the program is run once for each set that fits.
    pub run: usize,
    /// The kernel would miscount it beside the other runs' groups, instead of multiplexing.
    pub needs_own_run: bool,
}

/// A request, arranged for opening.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    /// What to open. An event that is in no group stays closed.
    pub events: Vec<ScheduledEvent>,
    /// The groups.
    pub groups: Vec<EventGroup>,
    /// For each requested event its index in `events`, which it may share, or why it has none.
    pub requested: Vec<Result<usize, Reason>>,
    /// What the user should know about the arrangement.
    pub notes: Vec<String>,
}

impl Schedule {
    /// The groups just as they are, with no event shared.
    pub fn as_written(groups: &[Group]) -> Self {
        let mut schedule = Self::default();
        for group in groups {
            let keys: Vec<_> = group.events.iter().map(|event| schedule.add_event(event)).collect();
            schedule.requested.extend(keys.iter().copied().map(Ok));
            schedule.groups.push(EventGroup {
                members: keys,
                may_split: group.weak,
                ..EventGroup::default()
            });
        }
        schedule
    }

    pub(super) fn add_event(&mut self, event: &Event) -> usize {
        self.events.push(ScheduledEvent { event: event.clone(), filter: None });
        self.events.len() - 1
    }

    /// The same request in parts that need no multiplexing, as far as that can be foreseen. Each
    /// leaves the others' events [to another run](Reason::OtherRun).
    pub fn runs(&self) -> Vec<Self> {
        let mut runs = BTreeMap::from([(0, Vec::new())]);
        for group in &self.groups {
            runs.entry(group.run)
                .or_default()
                .push(EventGroup { needs_own_run: false, ..group.clone() });
        }
        runs.into_values().map(|groups| self.with_groups(groups)).collect()
    }

    /// Further runs for the events that `counts` shows to have been short of counters after all.
    /// Each has fewer events than this one, so there is an end to them.
    pub fn further_runs(&self, counts: &Counts) -> Vec<Self> {
        let is_short = |key: &usize| {
            let event = self.requested.iter().position(|own| *own == Ok(*key));
            event.is_some_and(|event| counts.reading(event).was_short_of_counters())
        };
        let mut short = Vec::new();
        for group in self.groups.iter().filter(|group| group.members.iter().any(is_short)) {
            let mut group = group.clone();
            group.members.retain(|key| !group.may_split || is_short(key));
            short.push(group);
        }
        let keys =
            |groups: &[EventGroup]| groups.iter().map(|one| one.members.len()).sum::<usize>();
        let parts = match &short[..] {
            [] => vec![],
            _ if keys(&short) < keys(&self.groups) => vec![short],
            [only] if only.may_split && only.members.len() > 1 => {
                let half =
                    |keys: &[usize]| vec![EventGroup { members: keys.to_vec(), ..only.clone() }];
                only.members.chunks(only.members.len().div_ceil(2)).map(half).collect()
            }
            [_] => vec![],
            _ => short.chunks(short.len().div_ceil(2)).map(<[EventGroup]>::to_vec).collect(),
        };
        parts.into_iter().map(|groups| self.with_groups(groups)).collect()
    }

    fn with_groups(&self, groups: Vec<EventGroup>) -> Self {
        Self { groups, ..self.clone() }
    }
}
