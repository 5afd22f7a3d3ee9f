//! The events and metrics that the flags ask for, resolved against the machine.

use std::ffi::CString;
use std::ops::Range;

use anyhow::bail;
use hwtally_events::{Coverage, Event, Group, Machine, Metric, Source, Terms};
use hwtally_format::attr::kind;
use hwtally_linux::counting::{Lineup, Schedule};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Kernel};

use super::flags::What;
use crate::exit::Usage;

const SOFTWARE: &str = "context-switches,cpu-migrations,page-faults";
const HARDWARE: &str = "cycles,instructions,branches,branch-misses";
const DETAILS: [&str; 3] = [
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
];

/// Events are known by their index in `groups`, flattened.
#[derive(Clone, Default)]
pub(super) struct Request {
    pub(super) groups: Vec<Group>,
    pub(super) entries: Vec<Entry>,
    pub(super) metrics: Vec<Formula>,
}

/// An event as the user thinks of it: one name, however many PMUs count it.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) instances: Vec<usize>,
    pub(super) filter: Option<CString>,
    /// The one subject that it counts, when `-G` names a cgroup for each event.
    pub(super) subject: Option<usize>,
    /// It is here only because a metric needs it.
    pub(super) for_metric: bool,
}

/// A metric, with the entries behind each of its events.
#[derive(Clone)]
pub(super) struct Formula {
    pub(super) metric: Metric,
    pub(super) inputs: Vec<Range<usize>>,
    groups: Range<usize>,
}

impl Request {
    pub(super) fn usual(machine: &Machine, scope: &Scope) -> anyhow::Result<Self> {
        let mut request = Self::default();
        let clock = if matches!(scope, Scope::Cpus { .. }) { "cpu-clock" } else { "task-clock" };
        request.add(machine, &[clock, SOFTWARE, HARDWARE].join(","), None)?;
        Ok(request)
    }

    pub(super) fn of(
        machine: &Machine,
        what: &What,
        scope: &Scope,
        coverage: Coverage,
    ) -> anyhow::Result<Self> {
        let topdown = what.topdown.then_some("TopdownL1");
        let metrics: Vec<_> = what.metrics.iter().map(String::as_str).chain(topdown).collect();
        let chosen = what.null || !what.events.0.is_empty() || !metrics.is_empty();
        let mut request = if chosen { Self::default() } else { Self::usual(machine, scope)? };
        for (list, filter) in &what.events.0 {
            request.add(machine, list, filter.as_deref())?;
        }
        for list in DETAILS.iter().take(what.detailed.into()) {
            request.add(machine, list, None)?;
        }
        if !metrics.is_empty() {
            for metric in machine
                .metrics_over(&metrics, coverage)
                .map_err(|error| Usage(error.to_string()))?
            {
                request.add_metric(machine, metric)?;
            }
        }
        if what.all_user || what.all_kernel {
            for Event { modifiers, .. } in request.events_mut() {
                (modifiers.exclude_kernel, modifiers.exclude_user) =
                    (what.all_user, what.all_kernel);
                modifiers.levels_chosen = true;
            }
        }
        Ok(request)
    }

    pub(super) fn events(&self) -> Vec<&Event> {
        self.groups.iter().flat_map(|group| &group.events).collect()
    }

    pub(super) fn events_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.groups.iter_mut().flat_map(|group| &mut group.events)
    }

    /// Gives the first event the first of the target's cgroups, and so on, as perf's `-G` does.
    pub(super) fn pair_with_cgroups(&mut self, names: &[String]) -> Result<(), Usage> {
        let cgroups = names.len();
        if cgroups != self.entries.len() || !self.metrics.is_empty() {
            return Err(Usage(format!(
                "-G names {cgroups} cgroups, so it needs as many events with -e, one for each\n\
                 to count every event in every cgroup, use --for-each-cgroup"
            )));
        }
        for (subject, entry) in self.entries.iter_mut().enumerate() {
            entry.subject = Some(subject);
        }
        let mut events = 0..0;
        for group in &self.groups {
            events = events.end..events.end + group.events.len();
            let is_member = |entry: &&Entry| entry.instances.iter().any(|i| events.contains(i));
            let members = self.entries.iter().filter(is_member);
            let names: Vec<_> = members.filter_map(|entry| names.get(entry.subject?)).collect();
            if names.iter().any(|name| *name != names[0]) {
                return Err(Usage("-G: the events of a {group} must share a cgroup".to_owned()));
            }
        }
        Ok(())
    }

    /// The planner's arrangement, unless events differ in what the planner cannot see.
    pub(super) fn schedule(
        &self,
        kernel: &impl Kernel,
        machine: &Machine,
        places: &AttachPoints,
    ) -> Schedule {
        if self.entries.iter().all(|entry| entry.subject.is_none() && entry.filter.is_none()) {
            return Schedule::planned(kernel, machine, &self.for_planner(), places);
        }
        let mut schedule = Schedule::as_written(&self.groups);
        for entry in &self.entries {
            for seat in &entry.instances {
                schedule.seats[*seat].filter.clone_from(&entry.filter);
            }
            let own = |lineup: &&mut Lineup| entry.instances.contains(&lineup.seats[0]);
            schedule
                .lineups
                .iter_mut()
                .filter(own)
                .for_each(|lineup| lineup.subject = entry.subject);
        }
        schedule
    }

    /// Brings an earlier run's schedule up to date: a program is loaded elsewhere each time.
    pub(super) fn set_addresses(&self, schedule: &mut Schedule) {
        for (event, answer) in self.events().into_iter().zip(&schedule.answers) {
            if let (Source::Breakpoint(_), Ok(seat)) = (&event.source, answer) {
                schedule.seats[*seat].event.source = event.source.clone();
            }
        }
    }

    fn for_planner(&self) -> Vec<hwtally_plan::Request> {
        let typed = self.metrics.first().map_or(self.groups.len(), |first| first.groups.start);
        let of_metric = |Formula { metric, groups, .. }: &Formula| {
            let events = self.groups[groups.clone()].iter().flat_map(|group| group.events.clone());
            hwtally_plan::Request::metric(metric.name.clone(), events.collect(), metric.may_group)
        };
        let groups = self.groups[..typed].iter().cloned().map(Into::into);
        groups.chain(self.metrics.iter().map(of_metric)).collect()
    }

    fn add(&mut self, machine: &Machine, list: &str, filter: Option<&str>) -> anyhow::Result<()> {
        let groups = machine.resolve(&[list]).map_err(|error| Usage(error.to_string()))?;
        let mut events = groups.iter().flat_map(|group| &group.events);
        events.clone().try_for_each(refuse_sampling_terms)?;
        let unfilterable =
            |event: &&Event| event.encoding().is_some_and(|e| e.kind != kind::TRACEPOINT);
        if let Some(event) = events.find(unfilterable).filter(|_| filter.is_some()) {
            bail!(Usage(format!("--filter is for tracepoints, and '{}' is not one", event.name)));
        }
        self.append(groups, filter.map(CString::new).transpose()?, false);
        Ok(())
    }

    fn add_metric(&mut self, machine: &Machine, metric: Metric) -> anyhow::Result<()> {
        let (first_group, mut inputs) = (self.groups.len(), Vec::new());
        for name in metric.events.iter().filter(|_| metric.missing.is_none()) {
            inputs.push(self.append(machine.resolve(&[name])?, None, true));
        }
        self.metrics.push(Formula { metric, inputs, groups: first_group..self.groups.len() });
        Ok(())
    }

    /// Adds groups, and returns the entries that they make.
    fn append(
        &mut self,
        groups: Vec<Group>,
        filter: Option<CString>,
        for_metric: bool,
    ) -> Range<usize> {
        let (first_entry, first_event) = (self.entries.len(), self.events().len());
        let events = groups.iter().flat_map(|group| &group.events);
        let mut origins: Vec<_> = events.clone().map(|event| event.origin).collect();
        origins.sort_unstable();
        origins.dedup();
        for origin in origins {
            let own = events.clone().zip(first_event..).filter(|(event, _)| event.origin == origin);
            let instances = own.map(|(_, index)| index).collect();
            self.entries.push(Entry {
                instances,
                filter: filter.clone(),
                subject: None,
                for_metric,
            });
        }
        self.groups.extend(groups);
        first_entry..self.entries.len()
    }
}

/// `period` and `freq` reach the attr as they do in perf. These would be dropped in silence.
fn refuse_sampling_terms(event: &Event) -> Result<(), Usage> {
    let Terms { call_graph, stack_size, max_stack, overwrite, max_events, .. } = &event.terms;
    let terms = [
        ("call-graph", call_graph.is_some()),
        ("stack-size", stack_size.is_some()),
        ("max-stack", max_stack.is_some()),
        ("overwrite", overwrite.is_some()),
        ("nr", max_events.is_some()),
        ("time", event.terms.time.is_some()),
        ("aux-output", event.terms.aux_output),
        ("aux-sample-size", event.terms.aux_sample_size.is_some()),
    ];
    if let Some((term, _)) = terms.into_iter().find(|(_, given)| *given) {
        return Err(Usage(format!("'{}': `{term}` is for sampling, not for counting", event.name)));
    }
    if event.terms.percore {
        return Err(Usage(format!("'{}': use --per-core instead of `percore`", event.name)));
    }
    Ok(())
}
