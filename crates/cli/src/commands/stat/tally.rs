//! The result of counting as plain values, from which every output is made.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hwtally_events::{Event, Machine, Source};
use hwtally_linux::Refusal;
use hwtally_linux::counting::{Counts, EventCounts, Part, Reading, Reason, Status};
use hwtally_linux::process::Usage;

use super::figure::{Figure, Spread, mean};
use super::flags::Rows;
use super::ratios::{self, Ratio};
use super::request::{Entry, Formula, Request};
use super::spots::{Spot, Spots, Unit};

/// What one run, or one interval, counted.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) counts: Counts,
    pub(super) usage: Option<Usage>,
}

pub(crate) struct Tally {
    pub(super) runs: usize,
    /// In seconds, as are `user` and `system`; the mean if there were several runs.
    pub(super) elapsed: f64,
    pub(super) elapsed_spread: Option<Spread>,
    pub(super) user: Option<f64>,
    pub(super) system: Option<f64>,
    pub(super) rows: Vec<Row>,
    /// Those that were asked for.
    pub(super) metrics: Vec<MetricRow>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Whole,
    /// One core type's part of a [`Role::Total`].
    CoreType,
    Total,
}

pub(super) struct Row {
    pub(super) name: String,
    /// The name without its PMU, by which rows are matched up for ratios.
    pub(super) plain_name: String,
    pub(super) pmu: Option<String>,
    pub(super) role: Role,
    pub(super) spot: Spot,
    /// How many CPUs the row sums.
    pub(super) cpus: usize,
    pub(super) unit: String,
    /// A count is not a whole number of the unit.
    pub(super) is_fractional: bool,
    /// The value is a level, such as a cache's occupancy, which does not grow with time.
    pub(super) is_level: bool,
    pub(super) figure: Figure,
    pub(super) ratio: Option<Ratio>,
    pub(super) for_metric: bool,
}

impl Row {
    pub(super) fn is_of_whole_cpus(&self) -> bool {
        self.cpus > 0 && self.spot.cgroup.is_none()
    }
}

pub(super) struct MetricRow {
    pub(super) name: String,
    pub(super) pmu: Option<String>,
    pub(super) spot: Spot,
    pub(super) unit: String,
    pub(super) value: Option<f64>,
    /// That of its worst event.
    pub(super) status: Status,
    pub(super) reason: Option<String>,
    pub(super) remedy: Option<String>,
    /// The first of its events' rows, beside which perf prints it.
    pub(super) beside: Option<String>,
}

/// Everything but the counts that a tally depends on.
pub(super) struct View<'a> {
    pub(super) machine: &'a Machine,
    pub(super) request: &'a Request,
    pub(super) rows: &'a Rows,
    pub(super) spots: Spots<'a>,
    /// `-a --per-thread`: each thread of the system is counted, and listed if it ran.
    pub(super) all_threads: bool,
}

impl View<'_> {
    pub(super) fn tally(&self, runs: &[Run]) -> Tally {
        let sheet = Sheet::new(self, runs);
        let seconds: Vec<_> = runs.iter().map(|run| run.counts.elapsed.as_secs_f64()).collect();
        let used = |time: fn(Usage) -> Duration| {
            let times = runs.iter().map(|run| Some(time(run.usage?).as_secs_f64()));
            mean(&times.collect::<Option<Vec<_>>>()?)
        };
        let elapsed = mean(&seconds).unwrap_or_default();
        let mut rows = sheet.rows();
        rows.retain(|row| {
            !self.all_threads || row.spot.unit.is_none() || row.figure.enabled_ns > 0
        });
        ratios::fill_in(&mut rows, elapsed);
        Tally {
            runs: runs.len(),
            elapsed,
            elapsed_spread: Spread::of(&seconds),
            user: used(|usage| usage.user),
            system: used(|usage| usage.system),
            metrics: self.request.metrics.iter().flat_map(|one| sheet.metric_rows(one)).collect(),
            rows,
        }
    }
}

/// One event's reading at each spot, with the number of CPUs behind it.
type Cells = BTreeMap<Spot, (Reading, usize)>;

/// The readings by run, event and spot.
struct Sheet<'a> {
    view: &'a View<'a>,
    events: Vec<&'a Event>,
    runs: Vec<Vec<Cells>>,
}

impl<'a> Sheet<'a> {
    fn new(view: &'a View<'a>, runs: &[Run]) -> Self {
        let events = view.request.events();
        let cells = |run: &Run| {
            let mut cells = vec![Cells::new(); events.len()];
            for entry in &view.request.entries {
                for &event in &entry.instances {
                    cells[event] = Self::cells(view, entry, &run.counts.events[event]);
                }
            }
            cells
        };
        Self { view, runs: runs.iter().map(cells).collect(), events }
    }

    fn cells(view: &View, entry: &Entry, counts: &EventCounts) -> Cells {
        let mut gathered: BTreeMap<Spot, (Vec<&Part>, BTreeSet<u32>)> = BTreeMap::new();
        for part in &counts.parts {
            let (parts, cpus) = gathered.entry(view.spots.of(&part.place)).or_default();
            parts.push(part);
            cpus.extend(part.place.cpu);
        }
        // An event with no value still has a row wherever it would have had one.
        if counts.parts.is_empty() && view.all_threads {
            gathered.entry(Spot::default()).or_default();
        } else if counts.parts.is_empty() && counts.reason != Some(Reason::NoCpu) {
            for place in view.spots.target(entry.subject) {
                gathered.entry(view.spots.of(&place)).or_default().1.extend(place.cpu);
            }
        }
        let sums = gathered.into_iter();
        sums.map(|(spot, (parts, cpus))| (spot, (counts.reading_of(parts), cpus.len()))).collect()
    }

    fn spots(&self, events: &[usize]) -> BTreeSet<&Spot> {
        let cells = self.runs.iter().flat_map(|run| events.iter().map(|event| &run[*event]));
        cells.flat_map(Cells::keys).collect()
    }

    /// The sum of some events at a spot, if any of them is there.
    fn figure(&self, events: &[usize], spot: &Spot) -> Option<(Figure, usize)> {
        let (mut readings, mut cpus) = (Vec::new(), 0);
        for run in &self.runs {
            let cells: Vec<_> = events.iter().filter_map(|event| run[*event].get(spot)).collect();
            cpus = cells.iter().map(|(_, cpus)| *cpus).fold(cpus, usize::max);
            if !cells.is_empty() {
                readings.push(Reading::sum(cells.into_iter().map(|(reading, _)| reading.clone())));
            }
        }
        let scale = self.events[*events.first()?].scale;
        (!readings.is_empty())
            .then(|| (Figure::of(&readings, scale, !self.view.rows.no_scale), cpus))
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut listed = BTreeSet::new();
        for entry in &self.view.request.entries {
            let is_new = listed.insert(&self.events[entry.instances[0]].name);
            if is_new || !entry.for_metric {
                self.add_rows(entry, &mut rows);
            }
        }
        // As in perf, CPUs and threads are listed event by event, and the rest place by place.
        let by_place = |row: &Row| match row.spot.unit {
            Some(Unit::Cpu { .. } | Unit::Thread { .. }) | None => None,
            ref unit => unit.clone(),
        };
        rows.sort_by_key(by_place);
        rows
    }

    fn add_rows(&self, entry: &Entry, rows: &mut Vec<Row>) {
        let all = &entry.instances[..];
        let pmus: BTreeSet<_> = all.iter().filter_map(|event| self.pmu(*event)).collect();
        let is_core =
            |name: &&str| self.view.machine.pmu(name).is_some_and(|pmu| pmu.core.is_some());
        let by_core_type =
            pmus.len() > 1 && pmus.iter().all(is_core) && !self.view.rows.hybrid_merge;
        let spots = self.spots(all);
        if spots.is_empty() {
            let figure = Figure::of(&[Reading::absent(Reason::NoCpu)], 1.0, true);
            rows.push(self.row(entry, all, Role::Whole, &Spot::default(), (figure, 0)));
        }
        for spot in spots {
            let mut add = |events: &[usize], role| {
                rows.extend(
                    self.figure(events, spot).map(|f| self.row(entry, events, role, spot, f)),
                );
            };
            if by_core_type {
                add(all, Role::Total);
                all.chunks(1).for_each(|instance| add(instance, Role::CoreType));
            } else if self.view.rows.no_merge && pmus.len() > 1 {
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
        spot: &Spot,
        sum: (Figure, usize),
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
            spot: spot.clone(),
            cpus: sum.1,
            unit: first.unit.clone(),
            is_fractional: first.scale.fract() != 0.0,
            is_level: first.snapshot,
            figure: sum.0,
            ratio: None,
            for_metric: entry.for_metric,
        }
    }

    fn metric_rows(&self, formula: &Formula) -> Vec<MetricRow> {
        let entries = &self.view.request.entries;
        let instances = |range: &std::ops::Range<usize>| -> Vec<usize> {
            entries[range.clone()].iter().flat_map(|entry| entry.instances.clone()).collect()
        };
        let inputs: Vec<_> = formula.inputs.iter().map(instances).collect();
        let mut counted = inputs.concat();
        counted.retain(|event| !self.is_tool(*event));
        let everywhere = Spot::default();
        let mut spots = self.spots(&counted);
        if spots.is_empty() {
            spots.insert(&everywhere);
        }
        spots.into_iter().map(|spot| self.metric_row(formula, &inputs, spot)).collect()
    }

    fn is_tool(&self, event: usize) -> bool {
        matches!(self.events[event].source, Source::Tool(_))
    }

    fn metric_row(&self, formula: &Formula, inputs: &[Vec<usize>], spot: &Spot) -> MetricRow {
        let metric = &formula.metric;
        let figure = |events: &Vec<usize>| {
            let everywhere = events.iter().all(|event| self.is_tool(*event)).then(Spot::default);
            match self.figure(events, everywhere.as_ref().unwrap_or(spot)) {
                Some((figure, _)) => figure,
                None => Figure::of(&[Reading::absent(Reason::NoCpu)], 1.0, true),
            }
        };
        let figures: Vec<_> = inputs.iter().map(figure).collect();
        let value =
            metric.evaluate(|input| figures.get(input)?.count).filter(|_| metric.missing.is_none());
        let worst = figures.iter().max_by_key(|figure| (figure.status, figure.reason.is_some()));
        let no_pmu = Reason::Refused(Refusal::NoCorePmu { guest: self.view.machine.guest });
        let lacks_pmu = metric.missing.is_some() && self.view.machine.core_pmus().next().is_none();
        let cause =
            worst.and_then(|figure| figure.reason.as_ref()).or(lacks_pmu.then_some(&no_pmu));
        let (status, reason) = match (&metric.missing, value, worst.map(|figure| figure.status)) {
            (Some(missing), ..) => (Status::NotSupported, Some(missing.to_string())),
            (_, None, None | Some(Status::Counted | Status::Scaled)) => {
                (Status::NotCounted, Some("its formula divides by a count of 0".to_owned()))
            }
            (_, _, status) => (status.unwrap_or(Status::Counted), cause.map(Reason::to_string)),
        };
        MetricRow {
            name: metric.name.clone(),
            pmu: metric.pmu.clone().filter(|_| self.view.machine.is_hybrid()),
            spot: spot.clone(),
            unit: metric.unit.clone(),
            value,
            status,
            remedy: cause
                .filter(|cause| Some(cause.to_string()) == reason)
                .and_then(Reason::remedy),
            reason,
            beside: inputs.concat().first().map(|event| self.events[*event].name.clone()),
        }
    }
}
