//! A group whose members are settled, before its turn and its share of time are.

use hwtally_events::{Encoding, Event, Source, Terms};

use crate::constraints::{AddedEvent, Assignment, Origin, Rules};
use crate::outcome::EventIndex;
use crate::route::RequestedEvent;
use crate::share::GroupFlags;
use crate::{Group, Member};

pub(crate) struct Draft<'a, D> {
    /// The events that [`Origin::Requested`] counts through.
    pub(crate) events: Vec<RequestedEvent<'a>>,
    pub(crate) assignments: Vec<Assignment<D>>,
    /// Members that use none of the PMU's counters.
    pub(crate) counterless: Vec<RequestedEvent<'a>>,
    /// Each requested event that is counted here, and its index in `events`.
    pub(crate) served: Vec<(EventIndex, usize)>,
}

impl<'a, D> Draft<'a, D> {
    /// A group that serves exactly its own events.
    pub(crate) fn new(
        events: Vec<RequestedEvent<'a>>,
        assignments: Vec<Assignment<D>>,
        counterless: Vec<RequestedEvent<'a>>,
    ) -> Self {
        let served = events.iter().enumerate().map(|(index, asked)| (asked.at, index)).collect();
        Self { events, assignments, counterless, served }
    }

    /// The event that the user put first, whose `pinned` and `exclusive` hold for the group.
    fn written_leader(&self) -> Option<&'a Event> {
        let all = self.events.iter().chain(&self.counterless);
        all.min_by_key(|asked| asked.at).map(|asked| asked.event)
    }

    pub(crate) fn flags(&self, turn: usize) -> GroupFlags {
        let modifiers = self.written_leader().map(|leader| &leader.modifiers);
        GroupFlags {
            pinned: modifiers.is_some_and(|modifiers| modifiers.pinned),
            exclusive: modifiers.is_some_and(|modifiers| modifiers.exclusive),
            turn,
        }
    }

    pub(crate) fn first_wanted(&self) -> Option<EventIndex> {
        self.served.iter().map(|(wanted, _)| *wanted).min()
    }

    pub(crate) fn name(&self, assignment: &Assignment<D>) -> String {
        match assignment.origin {
            Origin::Requested(index) => self.events[index].event.name.clone(),
            Origin::Added(added) => added.name(),
        }
    }

    /// The finished group, and the member that serves each requested event.
    pub(crate) fn finish<R: Rules<Demand = D>>(
        &self,
        rules: &R,
        pmu: Option<&str>,
        flags: GroupFlags,
        share: Option<f64>,
    ) -> (Group, Vec<(EventIndex, usize)>) {
        let on_counters = self.assignments.iter().map(|assignment| match assignment.origin {
            Origin::Requested(index) => {
                let RequestedEvent { at, event, .. } = self.events[index];
                (Some(at), member(rules, assignment, event.clone(), None))
            }
            Origin::Added(added) => {
                let event = added_event(added, self.events[added.like].event);
                (None, member(rules, assignment, event, Some(added.why)))
            }
        });
        let mut members: Vec<(Option<EventIndex>, Member)> = on_counters.collect();
        let as_written =
            members.iter().all(|(at, _)| at.is_some()) && members.is_sorted_by_key(|(at, _)| *at);
        members.extend(
            self.counterless.iter().map(|member| (Some(member.at), Member::as_asked(member.event))),
        );
        if as_written {
            members.sort_by_key(|(at, _)| *at);
        }

        let position = |wanted| members.iter().position(|(at, _)| *at == Some(wanted));
        let served = self.served.iter().map(|&(wanted, index)| (wanted, self.events[index].at));
        let served = served
            .chain(self.counterless.iter().map(|member| (member.at, member.at)))
            .filter_map(|(wanted, by)| Some((wanted, position(by)?)))
            .collect();
        let mut members: Vec<Member> = members.into_iter().map(|(_, member)| member).collect();
        for (index, Member { event, .. }) in members.iter_mut().enumerate() {
            // The kernel takes these from the leader and refuses them on any other member.
            event.modifiers.pinned = index == 0 && flags.pinned;
            event.modifiers.exclusive = index == 0 && flags.exclusive;
        }
        let (pmu, registers) = (pmu.map(str::to_owned), rules.registers(&self.assignments));
        (Group { pmu, members, share, turn: flags.turn, registers }, served)
    }
}

fn member<R: Rules>(
    rules: &R,
    assignment: &Assignment<R::Demand>,
    mut event: Event,
    added: Option<&'static str>,
) -> Member {
    if let (Some([config, config1, config2]), Source::Pmu(encoding)) =
        (assignment.open, &mut event.source)
    {
        let kind = rules.kind().unwrap_or(encoding.kind);
        *encoding = Encoding { kind, config, config1, config2, ..encoding.clone() };
    }
    Member { event, added, code: assignment.code, counter: assignment.counter }
}

/// An event that is opened like `sibling`, so that it needs no other permission.
fn added_event(added: AddedEvent, sibling: &Event) -> Event {
    let mut modifiers = sibling.modifiers;
    (modifiers.precise, modifiers.precise_max) = (0, false);
    Event {
        name: added.name(),
        total_name: added.name(),
        modifiers,
        terms: Terms::default(),
        scale: 1.0,
        unit: String::new(),
        ..sibling.clone()
    }
}
