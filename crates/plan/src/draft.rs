//! A group whose members are settled, before its turn and its share of time are.

use hwtally_events::{Encoding, Event, Source, Terms};

use crate::outcome::Wanted;
use crate::route::Asked;
use crate::rules::{Helper, Origin, Rules, Slot};
use crate::share::Contender;
use crate::{Group, Member};

pub(crate) struct Draft<'a, D> {
    /// The events that [`Origin::Asked`] counts through.
    pub(crate) events: Vec<Asked<'a>>,
    pub(crate) slots: Vec<Slot<D>>,
    /// Members that use none of the PMU's counters.
    pub(crate) riders: Vec<Asked<'a>>,
    /// Each requested event that is counted here, and its index in `events`.
    pub(crate) served: Vec<(Wanted, usize)>,
}

impl<'a, D> Draft<'a, D> {
    /// A group that serves exactly its own events.
    pub(crate) fn new(events: Vec<Asked<'a>>, slots: Vec<Slot<D>>, riders: Vec<Asked<'a>>) -> Self {
        let served = events.iter().enumerate().map(|(index, asked)| (asked.at, index)).collect();
        Self { events, slots, riders, served }
    }

    /// The event that the user put first, whose `pinned` and `exclusive` hold for the group.
    fn written_leader(&self) -> Option<&'a Event> {
        let all = self.events.iter().chain(&self.riders);
        all.min_by_key(|asked| asked.at).map(|asked| asked.event)
    }

    pub(crate) fn contender(&self, turn: usize) -> Contender {
        let modifiers = self.written_leader().map(|leader| &leader.modifiers);
        Contender {
            pinned: modifiers.is_some_and(|modifiers| modifiers.pinned),
            exclusive: modifiers.is_some_and(|modifiers| modifiers.exclusive),
            turn,
        }
    }

    pub(crate) fn first_wanted(&self) -> Option<Wanted> {
        self.served.iter().map(|(wanted, _)| *wanted).min()
    }

    pub(crate) fn name(&self, slot: &Slot<D>) -> String {
        match slot.origin {
            Origin::Asked(index) => self.events[index].event.name.clone(),
            Origin::Added(helper) => helper.name(),
        }
    }

    /// The finished group, and the member that serves each requested event.
    pub(crate) fn finish<R: Rules<Demand = D>>(
        &self,
        rules: &R,
        pmu: Option<&str>,
        contender: Contender,
        share: Option<f64>,
    ) -> (Group, Vec<(Wanted, usize)>) {
        let hosts = self.slots.iter().map(|slot| match slot.origin {
            Origin::Asked(index) => {
                let Asked { at, event, .. } = self.events[index];
                (Some(at), member(rules, slot, event.clone(), None))
            }
            Origin::Added(helper) => {
                let event = helper_event(helper, self.events[helper.like].event);
                (None, member(rules, slot, event, Some(helper.why)))
            }
        });
        let mut members: Vec<(Option<Wanted>, Member)> = hosts.collect();
        let as_written =
            members.iter().all(|(at, _)| at.is_some()) && members.is_sorted_by_key(|(at, _)| *at);
        members.extend(
            self.riders.iter().map(|rider| (Some(rider.at), Member::as_asked(rider.event))),
        );
        if as_written {
            members.sort_by_key(|(at, _)| *at);
        }

        let position = |wanted| members.iter().position(|(at, _)| *at == Some(wanted));
        let served = self.served.iter().map(|&(wanted, index)| (wanted, self.events[index].at));
        let served = served
            .chain(self.riders.iter().map(|rider| (rider.at, rider.at)))
            .filter_map(|(wanted, by)| Some((wanted, position(by)?)))
            .collect();
        let mut members: Vec<Member> = members.into_iter().map(|(_, member)| member).collect();
        for (index, Member { event, .. }) in members.iter_mut().enumerate() {
            // The kernel takes these from the leader and refuses them on any other member.
            event.modifiers.pinned = index == 0 && contender.pinned;
            event.modifiers.exclusive = index == 0 && contender.exclusive;
        }
        let (pmu, registers) = (pmu.map(str::to_owned), rules.registers(&self.slots));
        (Group { pmu, members, share, turn: contender.turn, registers }, served)
    }
}

fn member<R: Rules>(
    rules: &R,
    slot: &Slot<R::Demand>,
    mut event: Event,
    added: Option<&'static str>,
) -> Member {
    if let (Some([config, config1, config2]), Source::Pmu(encoding)) =
        (slot.open, &mut event.source)
    {
        let kind = rules.kind().unwrap_or(encoding.kind);
        *encoding = Encoding { kind, config, config1, config2, ..encoding.clone() };
    }
    Member { event, added, code: slot.code, counter: slot.counter }
}

/// An event that is opened like `sibling`, so that it needs no other permission.
fn helper_event(helper: Helper, sibling: &Event) -> Event {
    let mut modifiers = sibling.modifiers;
    (modifiers.precise, modifiers.precise_max) = (0, false);
    Event {
        name: helper.name(),
        total_name: helper.name(),
        modifiers,
        terms: Terms::default(),
        scale: 1.0,
        unit: String::new(),
        ..sibling.clone()
    }
}
