//! The events and metrics that the options ask for, resolved against the machine.

use std::ffi::CString;
use std::ops::Range;

use hwtally_events::{Coverage, Event, Group, Machine, Metric, Source, TOPDOWN_LEVELS, Terms};
use hwtally_format::attr::kind;
use hwtally_linux::counting::{EventGroup, Schedule};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Kernel};

use super::location::AggregationMode;
use super::options::{Options, Topdown};
use crate::{Error, UsageError};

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
    pub(super) fn new(machine: &Machine, options: &Options, scope: &Scope) -> Result<Self, Error> {
        let mut request = Self::default();
        let has_metrics =
            !options.metrics.is_empty() || matches!(options.topdown, Topdown::Level(_));
        if !options.null && options.events.is_empty() && !has_metrics {
            let clock =
                if matches!(scope, Scope::Cpus { .. }) { "cpu-clock" } else { "task-clock" };
            request.add(machine, &[clock, SOFTWARE, HARDWARE].join(","), None)?;
        }
        for (list, filter) in &options.events {
            request.add(machine, list, filter.as_deref())?;
        }
        for list in DETAILS.iter().take(options.detailed.into()) {
            request.add(machine, list, None)?;
        }
        let has_whole_cores = *scope == Scope::Cpus { cpus: None, cgroups: Vec::new() }
            && !matches!(options.aggregation, AggregationMode::Cpu | AggregationMode::Thread);
        let coverage = if has_whole_cores { Coverage::WholeCores } else { Coverage::Threads };
        let mut metrics = match options.topdown {
            Topdown::Off => Vec::new(),
            Topdown::Level(level) => machine.topdown(level, coverage),
            Topdown::WhereAvailable => machine.topdown(TOPDOWN_LEVELS, coverage),
        };
        if !options.metrics.is_empty() {
            let named = machine.metrics_over(&options.metrics, coverage);
            let mut named = named.map_err(|error| UsageError::Metric(error.into()))?;
            // The built-in second level comes with its parents, so that it reads as a tree.
            let mut names = options.metrics.iter().flat_map(|list| list.split(','));
            if names.any(|name| name.eq_ignore_ascii_case("TopdownL2"))
                && named.iter().any(|metric| metric.node.is_some())
            {
                metrics = machine.topdown(2, coverage);
            }
            named.retain(|metric| !metrics.contains(metric));
            metrics.extend(named);
        }
        for metric in metrics {
            request.add_metric(machine, metric)?;
        }
        if let (true, Scope::Cpus { cgroups, .. }) = (options.pair_with_cgroups, scope) {
            request.pair_with_cgroups(cgroups)?;
        }
        if options.all_user || options.all_kernel {
            for Event { modifiers, .. } in request.events_mut() {
                (modifiers.exclude_kernel, modifiers.exclude_user) =
                    (options.all_user, options.all_kernel);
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
    fn pair_with_cgroups(&mut self, names: &[String]) -> Result<(), UsageError> {
        if names.len() != self.entries.len() || !self.metrics.is_empty() {
            return Err(UsageError::CgroupCount(names.len()));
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
                return Err(UsageError::CgroupsInGroup);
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
            for key in &entry.instances {
                schedule.events[*key].filter.clone_from(&entry.filter);
            }
            let own = |group: &&mut EventGroup| entry.instances.contains(&group.members[0]);
            schedule.groups.iter_mut().filter(own).for_each(|group| group.subject = entry.subject);
        }
        schedule
    }

    /// Brings an earlier run's schedule up to date: a program is loaded elsewhere each time.
    pub(super) fn set_addresses(&self, schedule: &mut Schedule) {
        for (event, key) in self.events().into_iter().zip(&schedule.requested) {
            if let (Source::Breakpoint(_), Ok(key)) = (&event.source, key) {
                schedule.events[*key].event.source = event.source.clone();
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

    fn add(
        &mut self,
        machine: &Machine,
        list: &str,
        filter: Option<&str>,
    ) -> Result<(), UsageError> {
        let groups = machine.resolve(&[list]).map_err(UsageError::from)?;
        let mut events = groups.iter().flat_map(|group| &group.events);
        events.clone().try_for_each(refuse_sampling_terms)?;
        let unfilterable =
            |event: &&Event| event.encoding().is_some_and(|e| e.kind != kind::TRACEPOINT);
        if let Some(event) = events.find(unfilterable).filter(|_| filter.is_some()) {
            return Err(UsageError::NotATracepoint(event.name.clone()));
        }
        let filter = filter.map(CString::new).transpose().or(Err(UsageError::NulInFilter))?;
        self.append(groups, filter, false);
        Ok(())
    }

    fn add_metric(&mut self, machine: &Machine, metric: Metric) -> Result<(), Error> {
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
fn refuse_sampling_terms(event: &Event) -> Result<(), UsageError> {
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
        return Err(UsageError::SamplingTerm { event: event.name.clone(), term });
    }
    Ok(())
}
