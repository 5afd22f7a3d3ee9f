//! Arranges the requested events in the groups that will be opened.

use hwtally_events::{Event, Group, Machine, Pmu};
use hwtally_plan::{Options, Plan, Request, plan};

use super::RecordError;
use super::sampling::Role;
use crate::counting::free_counters;
use crate::{Kernel, attr_of};

/// PMUs whose AUX data is a trace of instructions or of a bus.
const TRACERS: [&str; 4] = ["intel_pt", "intel_bts", "cs_etm", "hisi_ptt"];

/// The event and unit mask of Intel events with rules of their own.
const SLOTS: u64 = 0x0400;
const MEM_LOADS: u64 = 0x01cd;
const MEM_LOADS_AUX: u64 = 0x8203;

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
    let mut planned: Vec<_> =
        plan.groups.iter().map(|group| event_group(machine, group)).collect::<Result<_, _>>()?;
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

fn event_group(machine: &Machine, group: &hwtally_plan::Group) -> Result<EventGroup, RecordError> {
    let mut members: Vec<_> =
        group.members.iter().map(|member| (member.event.clone(), member.added.is_some())).collect();
    add_mem_loads_aux(machine, &mut members);
    Ok(EventGroup { name: None, members: with_roles(machine, members)? })
}

/// The event's PMU and its event and unit mask, if sysfs lists `name` for that PMU.
fn code_beside<'m>(machine: &'m Machine, event: &Event, name: &str) -> Option<(&'m Pmu, u64)> {
    let pmu = pmu_of(machine, event).filter(|pmu| pmu.event(name).is_some())?;
    Some((pmu, event.encoding()?.config & 0xffff))
}

fn is_mem_loads_aux(machine: &Machine, event: &Event) -> bool {
    matches!(code_beside(machine, event, "mem-loads-aux"), Some((_, MEM_LOADS_AUX)))
}

/// Cores that have `mem-loads-aux` give data sources for `mem-loads` only with it ahead in the group.
fn add_mem_loads_aux(machine: &Machine, members: &mut Vec<(Event, bool)>) -> Option<()> {
    let ahead = members.iter().take_while(|(event, _)| !is_mem_loads_aux(machine, event));
    let (index, pmu) = ahead.enumerate().find_map(|(index, (event, _))| {
        let (pmu, code) = code_beside(machine, event, "mem-loads-aux")?;
        (code == MEM_LOADS).then_some((index, pmu))
    })?;
    let name = format!("{}/mem-loads-aux/", pmu.name);
    let mut aux = machine.resolve(&[name]).ok()?.pop()?.events.pop()?;
    let loads = &mut members[index].0;
    (aux.modifiers, aux.origin) = (loads.modifiers, loads.origin);
    aux.terms.inherit = loads.terms.inherit;
    // Only a leader may have these.
    (loads.modifiers.pinned, loads.modifiers.exclusive) = (false, false);
    members.insert(index, (aux, true));
    Some(())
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

pub(super) fn pmu_of<'m>(machine: &'m Machine, event: &Event) -> Option<&'m Pmu> {
    machine.pmu(pmu_name(event)?)
}

fn pmu_name(event: &Event) -> Option<&str> {
    event.encoding()?.pmu.as_deref()
}

/// Each event comes with whether the planner added it.
fn with_roles(
    machine: &Machine,
    members: Vec<(Event, bool)>,
) -> Result<Vec<(Event, Role)>, RecordError> {
    let topdown = |event: &Event| code_beside(machine, event, "slots").map(|(_, code)| code);
    let is_metric = |event: &Event| topdown(event).is_some_and(|code| code & 0xf8ff == 0x8000);
    let metric = members.iter().map(|(event, _)| event).find(|event| is_metric(event));
    // The kernel lets neither a top-down event nor the `slots` that leads it sample.
    let only_counts = |(event, added): &(Event, bool)| {
        *added
            || is_metric(event)
            || (metric.is_some() && topdown(event) == Some(SLOTS))
            || (members.len() > 1 && is_mem_loads_aux(machine, event))
    };
    let reader = members.iter().position(|m| m.0.modifiers.sample_read && !only_counts(m));
    if let (Some(Event { name, .. }), None) = (metric, reader) {
        let reason = format!(
            "top-down events cannot sample, but another event's samples can carry their counts: \
             -e '{{slots,cycles,{name}}}:S'"
        );
        return Err(RecordError::Unsuitable { event: name.clone(), reason });
    }
    let role = |(index, member): (usize, &(Event, bool))| match reader {
        Some(reader) if index == reader => Role::SamplesAndReads { group: members.len() > 1 },
        Some(reader) if index > reader || only_counts(member) => Role::IsRead,
        _ if only_counts(member) => Role::Auxiliary,
        _ => Role::Samples,
    };
    let roles: Vec<_> = members.iter().enumerate().map(role).collect();
    Ok(members.into_iter().map(|(event, _)| event).zip(roles).collect())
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
