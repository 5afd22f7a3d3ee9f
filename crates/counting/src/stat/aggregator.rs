//! Adds up the counters' readings into the rows of a report.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitStatus;
use std::time::Duration;

use hwtally_events::{Event, Machine, Source};
use hwtally_linux::Refusal;
use hwtally_linux::counting::{Counts, EventCounts, Part, Reading, Reason, Status};
use hwtally_linux::process::Usage;
use hwtally_linux::target::Scope;

use super::aggregation::Aggregation;
use super::location::{AggregationId, AggregationMode};
use super::options::{Options, Topdown};
use super::report::{MetricRow, Report, Role, Row, sort_by_place};
use super::request::{Entry, Formula, Request};
use super::stats::{Spread, Stats, mean};
use super::{ratios, topdown};
use crate::{Error, UsageError};

/// What one run, or one interval, counted.
pub(super) struct Run {
    pub(super) counts: Counts,
    pub(super) usage: Option<Usage>,
    /// The command's, unless we ended it.
    pub(super) status: Option<ExitStatus>,
}

impl From<Counts> for Run {
    fn from(counts: Counts) -> Self {
        Self { counts, usage: None, status: None }
    }
}

/// Everything but the counts that a report depends on.
pub(super) struct Aggregator<'a> {
    pub(super) machine: &'a Machine,
    pub(super) request: Request,
    pub(super) options: Options,
    pub(super) aggregation: Aggregation,
    /// `-a --per-thread`: each thread of the system is counted, and listed if it ran.
    pub(super) all_threads: bool,
}

impl<'a> Aggregator<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        options: &Options,
        scope: &Scope,
    ) -> Result<Self, Error> {
        let mode = options.aggregation;
        let is_of_cpus = matches!(scope, Scope::Cpus { .. });
        match mode {
            AggregationMode::Thread if *scope == Scope::Command => {
                Err(UsageError::PerThreadOfCommand)?
            }
            AggregationMode::None | AggregationMode::Thread => {}
            _ if !is_of_cpus => Err(UsageError::PerCpuOfThreads)?,
            _ => {}
        }
        Ok(Self {
            machine,
            request: Request::new(machine, options, scope)?,
            options: options.clone(),
            aggregation: Aggregation::new(machine, mode)?,
            all_threads: mode == AggregationMode::Thread && is_of_cpus,
        })
    }

    pub(super) fn report(&self, runs: &[Run]) -> Report {
        let readings = Readings::new(self, runs);
        let seconds: Vec<_> = runs.iter().map(|run| run.counts.elapsed.as_secs_f64()).collect();
        let used = |time: fn(Usage) -> Duration| {
            let times = runs.iter().map(|run| Some(time(run.usage?).as_secs_f64()));
            mean(&times.collect::<Option<Vec<_>>>()?)
        };
        let elapsed = mean(&seconds).unwrap_or_default();
        let mut rows = readings.rows();
        rows.retain(|row| {
            !self.all_threads || row.id.location.is_none() || row.stats.enabled_ns > 0
        });
        ratios::fill_in(&mut rows, elapsed);
        let mut metrics: Vec<_> =
            self.request.metrics.iter().flat_map(|one| readings.metric_rows(one)).collect();
        topdown::mark_dominant(&mut metrics);
        if self.options.topdown == Topdown::WhereAvailable {
            rows.retain(|row| !row.for_metric);
            metrics.retain(|metric| metric.value.is_some());
        }
        let user = used(|usage| usage.user);
        // System time is no evidence: an exiting process spends some after its counters have gone.
        let clock = rows.iter().find(|row| row.name == "task-clock" && !self.options.no_inherit);
        let counted = clock.and_then(|row| row.stats.count).map(|ns| ns / 1e9);
        Report {
            has_uncounted_time: user
                .zip(counted)
                .is_some_and(|(user, counted)| user > 1.1 * counted + 0.02),
            runs: runs.len(),
            elapsed,
            elapsed_spread: Spread::of(&seconds),
            elapsed_by_run: seconds,
            user,
            system: used(|usage| usage.system),
            metrics,
            rows,
        }
    }
}

/// The value of an event whose PMU covers none of a row's CPUs.
fn uncovered() -> Stats {
    Stats::of(&[Reading::absent(Reason::NoCpu)], 1.0, true)
}

/// One event's reading in each row, with the number of CPUs behind it.
type Cells = BTreeMap<AggregationId, (Reading, usize)>;

/// The readings by run, event and row.
struct Readings<'a> {
    aggregator: &'a Aggregator<'a>,
    events: Vec<&'a Event>,
    runs: Vec<Vec<Cells>>,
}

impl<'a> Readings<'a> {
    fn new(aggregator: &'a Aggregator<'a>, runs: &[Run]) -> Self {
        let events = aggregator.request.events();
        let cells = |run: &Run| {
            let mut cells = vec![Cells::new(); events.len()];
            for entry in &aggregator.request.entries {
                for &event in &entry.instances {
                    cells[event] =
                        Self::cells(aggregator, entry, events[event], &run.counts.events[event]);
                }
            }
            cells
        };
        Self { aggregator, runs: runs.iter().map(cells).collect(), events }
    }

    fn cells(aggregator: &Aggregator, entry: &Entry, event: &Event, counts: &EventCounts) -> Cells {
        let Aggregator { aggregation, options, .. } = aggregator;
        let ids = |place: &_| match event.terms.percore {
            true => aggregation.percore_ids(place, options.percore_show_thread),
            false => vec![aggregation.id(place)],
        };
        let mut gathered: BTreeMap<AggregationId, (Vec<&Part>, BTreeSet<u32>)> = BTreeMap::new();
        for part in &counts.parts {
            for id in ids(&part.place) {
                let (parts, cpus) = gathered.entry(id).or_default();
                parts.push(part);
                cpus.extend(part.place.cpu);
            }
        }
        // An event with no value still has a row wherever it would have had one.
        if counts.parts.is_empty() && aggregator.all_threads {
            gathered.entry(AggregationId::default()).or_default();
        } else if counts.parts.is_empty() && counts.reason != Some(Reason::NoCpu) {
            for place in aggregation.target(entry.subject) {
                for id in ids(&place) {
                    gathered.entry(id).or_default().1.extend(place.cpu);
                }
            }
        }
        let sums = gathered.into_iter();
        sums.map(|(id, (parts, cpus))| (id, (counts.reading_of(parts), cpus.len()))).collect()
    }

    fn ids(&self, events: &[usize]) -> BTreeSet<&AggregationId> {
        let cells = self.runs.iter().flat_map(|run| events.iter().map(|event| &run[*event]));
        cells.flat_map(Cells::keys).collect()
    }

    /// The sum of some events in one row, if any of them is there.
    fn stats(&self, events: &[usize], id: &AggregationId) -> Option<(Stats, usize)> {
        let (mut readings, mut cpus) = (Vec::new(), 0);
        for run in &self.runs {
            let cells: Vec<_> = events.iter().filter_map(|event| run[*event].get(id)).collect();
            cpus = cells.iter().map(|(_, cpus)| *cpus).fold(cpus, usize::max);
            if !cells.is_empty() {
                readings.push(Reading::sum(cells.into_iter().map(|(reading, _)| reading.clone())));
            }
        }
        let scale = self.events[*events.first()?].scale;
        (!readings.is_empty())
            .then(|| (Stats::of(&readings, scale, !self.aggregator.options.no_scale), cpus))
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut listed = BTreeSet::new();
        for entry in &self.aggregator.request.entries {
            let is_new = listed.insert(&self.events[entry.instances[0]].name);
            if is_new || !entry.for_metric {
                self.add_rows(entry, &mut rows);
            }
        }
        sort_by_place(&mut rows, self.aggregator.options.aggregation);
        rows
    }

    fn add_rows(&self, entry: &Entry, rows: &mut Vec<Row>) {
        let all = &entry.instances[..];
        let pmus: BTreeSet<_> = all.iter().filter_map(|event| self.pmu(*event)).collect();
        let is_core =
            |name: &&str| self.aggregator.machine.pmu(name).is_some_and(|pmu| pmu.core.is_some());
        let by_core_type =
            pmus.len() > 1 && pmus.iter().all(is_core) && !self.aggregator.options.hybrid_merge;
        let ids = self.ids(all);
        if ids.is_empty() {
            rows.push(self.row(
                entry,
                all,
                Role::Whole,
                &AggregationId::default(),
                (uncovered(), 0),
            ));
        }
        for id in ids {
            let mut add = |events: &[usize], role| {
                rows.extend(self.stats(events, id).map(|f| self.row(entry, events, role, id, f)));
            };
            if by_core_type {
                add(all, Role::Total);
                all.chunks(1).for_each(|instance| add(instance, Role::CoreType));
            } else if self.aggregator.options.no_merge && pmus.len() > 1 {
                all.chunks(1).for_each(|instance| add(instance, Role::Whole));
            } else {
                add(all, Role::Whole);
            }
        }
    }

    fn pmu(&self, event: usize) -> Option<&'a str> {
        self.events[event].encoding()?.pmu.as_deref()
    }

    fn row(
        &self,
        entry: &Entry,
        events: &[usize],
        role: Role,
        id: &AggregationId,
        sum: (Stats, usize),
    ) -> Row {
        let first = self.events[events[0]];
        let is_part = events.len() < entry.instances.len();
        let pmu = self.pmu(events[0]).filter(|_| is_part);
        let name = match pmu {
            Some(pmu) if !first.name.contains(pmu) => format!("{} [{pmu}]", first.name),
            _ if events.len() == 1 => first.name.clone(),
            _ => first.total_name.clone(),
        };
        Row {
            name,
            plain_name: first.total_name.clone(),
            pmu: pmu.map(str::to_owned),
            role,
            id: id.clone(),
            cpus: sum.1,
            unit: first.unit.clone(),
            is_fractional: first.scale.fract() != 0.0,
            is_level: first.snapshot,
            stats: sum.0,
            ratio: None,
            for_metric: entry.for_metric,
        }
    }

    fn metric_rows(&self, formula: &Formula) -> Vec<MetricRow> {
        let entries = &self.aggregator.request.entries;
        let instances = |range: &std::ops::Range<usize>| -> Vec<usize> {
            entries[range.clone()].iter().flat_map(|entry| entry.instances.clone()).collect()
        };
        let inputs: Vec<_> = formula.inputs.iter().map(instances).collect();
        let mut counted = inputs.concat();
        counted.retain(|event| !self.is_tool(*event));
        let everywhere = AggregationId::default();
        let mut ids = self.ids(&counted);
        if ids.is_empty() {
            ids.insert(&everywhere);
        }
        ids.into_iter().map(|id| self.metric_row(formula, &inputs, id)).collect()
    }

    fn is_tool(&self, event: usize) -> bool {
        matches!(self.events[event].source, Source::Tool(_))
    }

    fn metric_row(
        &self,
        formula: &Formula,
        inputs: &[Vec<usize>],
        id: &AggregationId,
    ) -> MetricRow {
        let metric = &formula.metric;
        let stats_of = |events: &Vec<usize>| {
            let everywhere =
                events.iter().all(|event| self.is_tool(*event)).then(AggregationId::default);
            self.stats(events, everywhere.as_ref().unwrap_or(id))
                .map_or_else(uncovered, |sum| sum.0)
        };
        let stats: Vec<_> = inputs.iter().map(stats_of).collect();
        let value =
            metric.evaluate(|input| stats.get(input)?.count).filter(|_| metric.missing.is_none());
        let worst = stats.iter().max_by_key(|one| (one.status, one.reason.is_some()));
        let no_pmu = Reason::Refused(Refusal::NoCorePmu { guest: self.aggregator.machine.guest });
        let lacks_pmu =
            metric.missing.is_some() && self.aggregator.machine.core_pmus().next().is_none();
        let cause = worst.and_then(|stats| stats.reason.as_ref()).or(lacks_pmu.then_some(&no_pmu));
        let (status, reason) = match (&metric.missing, value, worst.map(|stats| stats.status)) {
            (Some(missing), ..) => (Status::NotSupported, Some(missing.to_string())),
            (_, None, None | Some(Status::Counted | Status::Scaled)) => {
                (Status::NotCounted, Some("its formula divides by a count of 0".to_owned()))
            }
            (_, _, status) => (status.unwrap_or(Status::Counted), cause.map(Reason::to_string)),
        };
        MetricRow {
            name: metric.name.clone(),
            pmu: metric.pmu.clone().filter(|_| self.aggregator.machine.is_hybrid()),
            id: id.clone(),
            unit: metric.unit.clone(),
            value,
            status,
            remedy: cause
                .filter(|cause| Some(cause.to_string()) == reason)
                .and_then(Reason::remedy),
            reason,
            node: metric.node,
            is_dominant: false,
            beside: inputs.concat().first().map(|event| self.events[*event].name.clone()),
        }
    }
}
