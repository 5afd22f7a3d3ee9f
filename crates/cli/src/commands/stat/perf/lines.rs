//! A report as perf arranges it: each count on a line, with a ratio or a metric beside it.

use std::time::Duration;

use hwtally_counting::stat::{AggregationId, MetricRow, PER_SECOND, Ratio, Report, Role, Row};

#[derive(Clone, Copy)]
pub(crate) enum Time {
    None,
    Interval(Duration),
    Summary,
}

pub(super) struct Line<'a> {
    pub(super) id: &'a AggregationId,
    pub(super) cpus: usize,
    /// `None` on a line that has only a metric.
    pub(super) row: Option<&'a Row>,
    pub(super) measure: Option<Measure>,
    /// Why a metric that has no events has no value.
    pub(super) missing: Option<String>,
}

/// A ratio or a metric.
pub(super) struct Measure {
    pub(super) value: Option<f64>,
    pub(super) decimals: usize,
    pub(super) unit: String,
}

pub(super) fn of(report: &Report) -> Vec<Line<'_>> {
    // A script that adds up the core types would count their total twice.
    let rows = report.rows.iter().filter(|row| row.role != Role::Total);
    // Times have no place of their own; perf shows them at the first.
    let first = rows.clone().find(|row| row.id.location.is_some());
    let (mut lines, mut metrics) = (Vec::new(), Vec::from_iter(&report.metrics));
    for row in rows {
        let Row { id, cpus, .. } =
            if row.id.location.is_some() { row } else { first.unwrap_or(row) };
        let is_own = |metric: &mut &MetricRow| {
            metric.id == row.id && metric.beside.as_ref() == Some(&row.name)
        };
        let line = |row, measure| Line { id, cpus: *cpus, row, measure, missing: None };
        let mut own = metrics.extract_if(.., is_own).map(Measure::of_metric);
        let ratio = || row.ratio.filter(|_| !row.for_metric).map(Measure::of_ratio);
        lines.push(line(Some(row), own.next().or_else(ratio)));
        lines.extend(own.map(|further| line(None, Some(further))));
    }
    lines.extend(metrics.into_iter().map(|metric| {
        let reason = metric.reason.as_ref().filter(|_| metric.value.is_none());
        let missing = reason.map(|reason| format!("{}: {reason}", metric.name));
        Line {
            id: &metric.id,
            cpus: 0,
            row: None,
            measure: Some(Measure::of_metric(metric)),
            missing,
        }
    }));
    lines
}

impl Line<'_> {
    /// Whether its measure is the ratio of its count, rather than a metric.
    fn ratio(&self) -> Option<Ratio> {
        let (ratio, measure) = (self.row?.ratio?, self.measure.as_ref()?);
        measure.unit.ends_with(ratio.kind.label).then_some(ratio)
    }

    /// Its measure, unless that is a ratio with no value: perf leaves those out.
    pub(super) fn shown_measure(&self) -> Option<&Measure> {
        self.measure.as_ref().filter(|measure| measure.value.is_some() || self.ratio().is_none())
    }

    /// Its measure in a unit that is the same in every interval, and that says what it is of.
    pub(super) fn lasting_measure(&self) -> Option<Measure> {
        let Measure { value, decimals, unit } = self.measure.as_ref()?;
        Some(match self.row.zip(self.ratio()) {
            Some((row, ratio)) if *ratio.kind == PER_SECOND => {
                Measure { value: ratio.value, decimals: 1, unit: format!("/sec  {}", row.name) }
            }
            _ => Measure { value: *value, decimals: *decimals, unit: unit.clone() },
        })
    }

    /// Whether perf's table puts a percent sign straight after its measure.
    pub(super) fn has_share(&self) -> bool {
        self.ratio().is_some_and(|ratio| ratio.kind.unit == "%")
    }
}

impl Measure {
    fn of_ratio(Ratio { kind, value, .. }: Ratio) -> Self {
        if *kind != PER_SECOND {
            let decimals = if kind.unit == "%" || kind.name == "ipc" { 2 } else { 3 };
            return Self { value, decimals, unit: kind.label.to_owned() };
        }
        let steps = [(1e9, "G"), (1e6, "M"), (1e3, "K")];
        let (step, prefix) =
            steps.into_iter().find(|(step, _)| value >= Some(*step)).unwrap_or((1.0, ""));
        Self { value: value.map(|rate| rate / step), decimals: 3, unit: format!("{prefix}/sec") }
    }

    fn of_metric(metric: &MetricRow) -> Self {
        let unit = format!("{}  {}", metric.unit, metric.name).trim_start().to_owned();
        Self { value: metric.value, decimals: 2, unit }
    }

    pub(super) fn text(&self) -> Option<String> {
        self.value.map(|value| format!("{value:.0$}", self.decimals))
    }
}

/// A count as the table and the columns have it. `None` if there is none.
pub(super) fn count_text(row: &Row) -> Option<String> {
    let decimals = if row.is_fractional { 2 } else { 0 };
    let real = || row.stats.value.map(|real| format!("{real:.decimals$}"));
    row.stats.exact.map(|count| count.to_string()).or_else(real)
}

pub(super) fn seconds(time: Duration) -> String {
    format!("{}.{:09}", time.as_secs(), time.subsec_nanos())
}
