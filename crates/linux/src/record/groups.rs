//! Arranges the requested events in the groups that will be opened.

use hwtally_events::{Event, Group, Machine};
use hwtally_plan::{Options, Plan, Request, plan};

use super::RecordError;
use super::sampling::Role;
use crate::counting::free_counters;
use crate::{Kernel, attr_of};

/// PMUs whose AUX data is a trace of instructions or of a bus.
const TRACERS: [&str; 4] = ["intel_pt", "intel_bts", "cs_etm", "hisi_ptt"];

/// Events to open together, leader first.
pub(super) struct EventGroup {
    pub(super) name: Option<String>,
    pub(super) members: Vec<(Event, Role)>,
}

impl EventGroup {
    /// Whether to open the members apart, should the kernel find less room than the planner did.
    pub(super) fn is_weak(&self) -> bool {
        self.members.iter().any(|(event, _)| event.modifiers.weak)
    }
}

/// The groups to open, and what the user should know of them.
pub(super) struct PlannedGroups {
    pub(super) groups: Vec<EventGroup>,
    pub(super) notes: Vec<String>,
}

/// Asks the planner, which knows what fits, under which code, and behind which leader.
pub(super) fn plan_groups(
    kernel: &impl Kernel,
    machine: &Machine,
    groups: &[Group],
    system_wide: bool,
) -> Result<PlannedGroups, RecordError> {
    let events = || groups.iter().flat_map(|group| &group.events);
    events().try_for_each(check)?;
    let mut options = Options { system_wide, sampling: true, separate: true, ..Options::default() };
    let mut shortfalls = Vec::new();
    for pmu in machine.core_pmus() {
        let wanted = events().filter(|event| pmu_name(event) == Some(&pmu.name)).count();
        if let Some(free) = free_counters(kernel, machine, pmu, wanted) {
            options.counters.insert(pmu.name.clone(), free.count);
            shortfalls.extend(free.shortfall);
        }
    }
    let requests: Vec<Request> = groups.iter().cloned().map(Request::from).collect();
    let plan = plan(machine, &requests, &options);
    if let Some(refusal) = plan.refusals.first() {
        let reason =
            [refusal.advice()].into_iter().chain(shortfalls).collect::<Vec<_>>().join("\n");
        return Err(RecordError::Unsuitable { event: written(&groups[refusal.request]), reason });
    }
    let mut planned: Vec<_> = plan.groups.iter().map(event_group).collect();
    for (request, group) in groups.iter().enumerate() {
        if let Some(place) = plan.place(request, 0) {
            planned[place.group].name.clone_from(&group.name);
        }
    }
    let splits = plan.splits.iter().map(|split| split.reason.clone());
    let turns = multiplexing(&plan).map(|note| [vec![note], shortfalls].concat());
    let notes = splits.chain(turns.into_iter().flatten()).chain(plan.warnings).collect();
    Ok(PlannedGroups { groups: planned, notes })
}

fn event_group(group: &hwtally_plan::Group) -> EventGroup {
    let members = group.members.iter().map(|member| (&member.event, member.added.is_some()));
    EventGroup { name: None, members: with_roles(members) }
}

fn written(group: &Group) -> String {
    let names = group.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>().join(",");
    if group.braces { format!("{{{names}}}") } else { names }
}

/// Periods are not scaled up as counts are, so totals of events that take turns fall short.
fn multiplexing(plan: &Plan) -> Option<String> {
    let part_time = |group: &hwtally_plan::Group| {
        let share = group.share.filter(|share| *share < 1.0)?;
        let first = group.members.iter().find(|member| member.added.is_none())?;
        Some(format!("{} {:.0}%", first.event.name, share * 100.0))
    };
    let shares: Vec<_> = plan.groups.iter().filter_map(part_time).collect();
    (!shares.is_empty()).then(|| {
        format!(
            "events take turns on the counters, and are sampled only part of the time: {}",
            shares.join(", ")
        )
    })
}

fn pmu_name(event: &Event) -> Option<&str> {
    event.encoding()?.pmu.as_deref()
}

/// Each event comes with whether the planner added it.
fn with_roles<'a>(events: impl ExactSizeIterator<Item = (&'a Event, bool)>) -> Vec<(Event, Role)> {
    let group = events.len() > 1;
    let mut has_reader = false;
    let role = |(event, added): (&Event, bool)| {
        // Intel needs `mem-loads-aux` ahead of the loads, and its own samples mean nothing.
        let role = if added || (group && event.name.contains("mem-loads-aux")) {
            Role::Auxiliary
        } else if has_reader {
            Role::IsRead
        } else if event.modifiers.sample_read {
            has_reader = true;
            Role::SamplesAndReads { group }
        } else {
            Role::Samples
        };
        (event.clone(), role)
    };
    events.map(role).collect()
}

/// Refuses what would otherwise be ignored.
fn check(event: &Event) -> Result<(), RecordError> {
    let refuse = |reason| Err(RecordError::Unsuitable { event: event.name.clone(), reason });
    if let Err(why) = attr_of(event) {
        return refuse(why.to_string());
    }
    let terms = &event.terms;
    let unsupported = [
        ("overwrite", terms.overwrite == Some(true)),
        ("nr", terms.max_events.is_some()),
        ("percore", terms.percore),
        ("aux-output", terms.aux_output),
        ("aux-sample-size", terms.aux_sample_size.is_some()),
    ];
    if let Some((term, _)) = unsupported.iter().find(|(_, given)| *given) {
        return refuse(format!("recording does not support the term '{term}'"));
    }
    if terms.period == Some(0) || terms.freq == Some(0) {
        return refuse("a period or a frequency of 0 would take no samples".to_owned());
    }
    match pmu_name(event) {
        Some(pmu) if TRACERS.iter().any(|tracer| pmu.starts_with(tracer)) => {
            refuse("hardware traces are not supported; perf records them".to_owned())
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Linux;

    /// POWER's counters are never probed, so the kernel that runs the tests has no say.
    fn on_power10(events: &str) -> Result<PlannedGroups, RecordError> {
        let machine = Machine::from_model("power10").unwrap();
        plan_groups(&Linux, &machine, &machine.resolve(&[events]).unwrap(), false)
    }

    #[test]
    fn a_group_that_cannot_fit_is_refused_with_the_counter_at_fault() {
        let error = on_power10("{r1001e,r10002}").err().unwrap().to_string();
        assert!(error.contains("{r1001e,r10002}") && error.contains("PMC1"), "{error}");
    }

    #[test]
    fn events_that_must_take_turns_say_so() {
        let PlannedGroups { groups, notes } = on_power10("cpu/mem-loads/,cpu/mem-stores/").unwrap();
        assert_eq!(groups.len(), 2);
        assert!(notes.iter().any(|note| note.contains("cpu/mem-loads/ 50%")), "{notes:?}");
    }

    #[test]
    fn only_the_leader_of_a_reading_group_samples() {
        let groups = on_power10("pair{cycles,instructions}:S").unwrap().groups;
        let roles: Vec<_> = groups[0].members.iter().map(|(_, role)| *role).collect();
        assert_eq!(roles, [Role::SamplesAndReads { group: true }, Role::IsRead]);
        assert_eq!(groups[0].name.as_deref(), Some("pair"));
    }
}
