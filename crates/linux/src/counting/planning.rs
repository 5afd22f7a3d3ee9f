//! Arranges a request with the planner, for the counters that are really free.

use std::collections::BTreeMap;

use hwtally_events::{Event, Machine, Source};
use hwtally_plan::{Binding, Options, Plan, Request, plan};

use super::capacity::free_counters;
use super::{EventGroup, Reason, Schedule};
use crate::{AttachPoints, Kernel};

impl Schedule {
    /// The fewest groups that hold `requests`, which may be the groups of `Machine::resolve`.
    pub fn planned<R: Clone + Into<Request>>(
        kernel: &impl Kernel,
        machine: &Machine,
        requests: &[R],
        places: &AttachPoints,
    ) -> Self {
        let requests: Vec<Request> = requests.iter().cloned().map(Into::into).collect();
        let mut options = Options { system_wide: !places.follows_threads(), ..Options::default() };
        let mut notes = Vec::new();
        for pmu in machine.core_pmus() {
            let is_own = |event: &&Event| {
                event.encoding().is_some_and(|encoding| encoding.pmu.as_ref() == Some(&pmu.name))
            };
            let wanted = requests.iter().flat_map(|request| &request.events).filter(is_own).count();
            if let Some(free) = free_counters(kernel, machine, pmu, wanted) {
                options.counters.insert(pmu.name.clone(), free.count);
                notes.extend(free.shortfall);
            }
        }
        let plan = plan(machine, &requests, &options);
        let mut schedule = Self::of_plan(&plan, &requests);
        let is_tight = !plan.refusals.is_empty() || schedule.groups.iter().any(|one| one.run > 0);
        schedule.notes = notes.into_iter().filter(|_| is_tight).chain(plan.warnings).collect();
        schedule.notes.extend(plan.splits.into_iter().map(|split| split.reason));
        schedule
    }

    fn of_plan(plan: &Plan, requests: &[Request]) -> Self {
        let mut schedule = Self::default();
        let mut runs_so_far = BTreeMap::new();
        for group in &plan.groups {
            let keys =
                group.members.iter().map(|member| schedule.add_event(&member.event)).collect();
            let mut run = 0;
            if group.turn > 0 || group.share.is_some_and(|share| share < 1.0) {
                run = *runs_so_far
                    .entry(&group.pmu)
                    .and_modify(|run| *run += 1)
                    .or_insert(group.turn);
            }
            let needs_own_run = group.turn > 0;
            schedule.groups.push(EventGroup {
                members: keys,
                may_split: true,
                subject: None,
                run,
                needs_own_run,
            });
        }
        for (number, request) in requests.iter().enumerate() {
            for (index, event) in request.events.iter().enumerate() {
                let key = match (plan.place(number, index), plan.refusal(number, index)) {
                    (Some(place), _) => {
                        let scheduled = &mut schedule.groups[place.group];
                        scheduled.may_split &= request.binding != Binding::Braced;
                        Ok(scheduled.members[place.member])
                    }
                    (None, Some(refusal)) if !matches!(event.source, Source::Missing(_)) => {
                        let (reason, remedy) = (refusal.to_string(), refusal.remedy.clone());
                        Err(Reason::Unplannable { reason, remedy })
                    }
                    // A time or a missing event, which takes no counter.
                    (None, _) => {
                        let key = schedule.add_event(event);
                        schedule
                            .groups
                            .push(EventGroup { members: vec![key], ..EventGroup::default() });
                        Ok(key)
                    }
                };
                schedule.requested.push(key);
            }
        }
        schedule
    }
}
