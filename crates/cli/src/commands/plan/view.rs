//! A plan joined with the requests that it answers: what both formats show.

use hwtally_events::{Event, Machine, Source};
use hwtally_plan::{Binding, Group, Member, Plan, PmuSummary, Request};
use itertools::Itertools;
use serde::Serialize;

pub(super) struct View<'a> {
    pub(super) cpu: &'a str,
    pub(super) pmus: &'a [PmuSummary],
    pub(super) groups: Vec<GroupView<'a>>,
    pub(super) metrics: Vec<MetricView<'a>>,
    pub(super) turns: usize,
    /// Times that the tool measures itself.
    pub(super) timers: Vec<&'a str>,
    pub(super) problems: Vec<Problem<'a>>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct GroupView<'a> {
    pub(super) group: &'a Group,
    /// In the order in which they were asked for, then those that the planner added.
    pub(super) rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    pub(super) member: &'a Member,
    /// Its place in the order of opening, from 0.
    pub(super) position: usize,
    /// The code that was asked for, if another ends up on the counter.
    pub(super) replaces: Option<u64>,
    /// The metrics that read it.
    pub(super) metrics: Vec<&'a str>,
}

#[derive(Serialize)]
pub(super) struct MetricView<'a> {
    pub(super) name: &'a str,
    #[serde(rename = "ok")]
    pub(super) is_complete: bool,
    /// The groups that hold its events.
    pub(super) groups: Vec<usize>,
    /// Why its events are in several groups of one PMU.
    pub(super) split: Option<&'a str>,
}

/// Something that was asked for and cannot be counted.
#[derive(Default, Serialize)]
pub(super) struct Problem<'a> {
    pub(super) reason: String,
    events: Vec<&'a str>,
    resource: Option<&'a str>,
    remedy: Option<&'a str>,
    split: Option<&'a [Vec<String>]>,
}

impl Problem<'_> {
    pub(super) fn advice(&self) -> String {
        [&*self.reason].into_iter().chain(self.remedy).join("; ")
    }
}

impl Row<'_> {
    /// The code on the counter or, where that is unknown, the `config` that is opened.
    pub(super) fn config(&self) -> Option<u64> {
        self.member.code.or(self.member.event.encoding().map(|encoding| encoding.config))
    }
}

impl<'a> View<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        requests: &'a [Request],
        plan: &'a Plan,
        lacking: Vec<String>,
    ) -> Self {
        let mut problems = problems(requests, plan);
        problems.extend(lacking.into_iter().map(|reason| Problem { reason, ..Problem::default() }));
        let loose = requests.iter().filter(|request| metric_name(request).is_none());
        let timers = loose.flat_map(|request| &request.events);
        let timers = timers.filter(|event| matches!(event.source, Source::Tool(_)));
        let mut warnings = plan.warnings.clone();
        let weak =
            plan.splits.iter().filter(|split| requests[split.request].binding == Binding::Weak);
        warnings.extend(weak.map(|split| format!("a weak group was split: {}", split.reason)));
        Self {
            cpu: &machine.cpu_name,
            pmus: &plan.pmus,
            groups: groups(machine, requests, plan),
            metrics: metrics(requests, plan),
            turns: plan.turns(),
            timers: timers.map(|event| event.name.as_str()).collect(),
            problems,
            warnings,
        }
    }
}

fn metric_name(request: &Request) -> Option<&str> {
    request.name.as_deref().filter(|_| matches!(request.binding, Binding::Metric { .. }))
}

fn groups<'a>(machine: &Machine, requests: &'a [Request], plan: &'a Plan) -> Vec<GroupView<'a>> {
    let mut views: Vec<_> =
        plan.groups.iter().map(|group| GroupView { group, rows: Vec::new() }).collect();
    for (number, request) in requests.iter().enumerate() {
        for (index, asked) in request.events.iter().enumerate() {
            let Some(place) = plan.place(number, index) else { continue };
            let GroupView { group, rows } = &mut views[place.group];
            let known = rows.iter().position(|row| row.position == place.member);
            let at = known.unwrap_or(rows.len());
            if known.is_none() {
                let member = &group.members[place.member];
                let replaces = own_code(machine, asked)
                    .filter(|&own| member.code.is_some_and(|code| code != own));
                rows.push(Row { member, position: place.member, replaces, metrics: Vec::new() });
            }
            let name = metric_name(request).filter(|name| !rows[at].metrics.contains(name));
            rows[at].metrics.extend(name);
        }
    }
    for GroupView { group, rows } in &mut views {
        let added = group.members.iter().enumerate().filter(|(_, member)| member.added.is_some());
        rows.extend(added.map(|(position, member)| Row {
            member,
            position,
            replaces: None,
            metrics: Vec::new(),
        }));
    }
    views
}

fn own_code(machine: &Machine, event: &Event) -> Option<u64> {
    Some(machine.placement(event.encoding()?)?.config)
}

fn metrics<'a>(requests: &'a [Request], plan: &'a Plan) -> Vec<MetricView<'a>> {
    let metrics = requests.iter().enumerate().filter_map(|(number, request)| {
        let counted = request.events.iter().enumerate();
        let places: Vec<_> = counted
            .filter(|(_, event)| !matches!(event.source, Source::Tool(_)))
            .map(|(index, _)| plan.place(number, index))
            .collect();
        let groups = places.iter().flatten().map(|place| place.group).sorted().dedup().collect();
        let split = plan.splits.iter().find(|split| split.request == number);
        Some(MetricView {
            name: metric_name(request)?,
            groups,
            is_complete: places.iter().all(Option::is_some),
            split: split.map(|split| split.reason.as_str()),
        })
    });
    metrics.collect()
}

fn problems<'a>(requests: &'a [Request], plan: &'a Plan) -> Vec<Problem<'a>> {
    let mut problems = Vec::new();
    for (number, request) in requests.iter().enumerate() {
        let context = metric_name(request).map(|name| format!("{name}: ")).unwrap_or_default();
        for refusal in plan.refusals.iter().filter(|refusal| refusal.request == number) {
            let events = refusal.events.iter().map(|&index| request.events[index].name.as_str());
            problems.push(Problem {
                reason: format!("{context}{refusal}"),
                events: events.collect(),
                resource: refusal.resource.as_deref(),
                remedy: refusal.remedy.as_deref(),
                split: Some(&refusal.split[..]).filter(|split| !split.is_empty()),
            });
        }
    }
    problems
}
