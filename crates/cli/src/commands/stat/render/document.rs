//! `--format json` and `--format csv`.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use hwtally_linux::counting::Reason;
use serde::{Serialize, Serializer};
use serde_json::Number;

use super::super::ratios::PER_SECOND;
use super::super::spots::{Spot, Unit};
use super::super::tally::{MetricRow, Row, Tally};
use super::Ending;
use crate::output::csv::{Cell, Writer};
use crate::output::json;

/// An event or a metric.
#[derive(Serialize)]
pub(super) struct Line<'a> {
    pub(super) name: &'a str,
    pub(super) value: Option<Number>,
    pub(super) unit: &'a str,
    #[serde(flatten)]
    counter: Option<Counter>,
    status: &'static str,
    reason: Option<String>,
    remedy: Option<String>,
    /// Set for a part of a total: one core type, or one instance of an uncore PMU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pmu: Option<&'a str>,
    #[serde(flatten)]
    pub(super) spot: &'a Spot,
}

#[derive(Serialize)]
struct Counter {
    enabled_ns: u64,
    running_ns: u64,
    raw: Option<u64>,
    stddev: Option<f64>,
    user_only: bool,
}

impl<'a> Line<'a> {
    fn of_event(row: &'a Row) -> Self {
        let figure = &row.figure;
        Self {
            name: &row.name,
            value: figure.exact.map(Number::from).or(figure.value.and_then(Number::from_f64)),
            unit: &row.unit,
            counter: Some(Counter {
                enabled_ns: figure.enabled_ns,
                running_ns: figure.running_ns,
                raw: figure.value.map(|_| figure.raw),
                stddev: figure.spread.map(|spread| spread.deviation),
                user_only: figure.is_user_only(),
            }),
            status: figure.status.name(),
            reason: figure.reason.as_ref().map(Reason::to_string),
            remedy: figure.reason.as_ref().and_then(Reason::remedy),
            pmu: row.pmu.as_deref(),
            spot: &row.spot,
        }
    }

    fn of_ratio(row: &'a Row) -> Option<Self> {
        let ratio = row.ratio.filter(|ratio| *ratio.kind != PER_SECOND && !row.for_metric)?;
        let line = Self::of_event(row);
        let unexplained = ratio
            .value
            .is_none()
            .then(|| "the count that it is divided by is 0 or unknown".to_owned());
        Some(Self {
            name: ratio.kind.name,
            value: ratio.value.and_then(Number::from_f64),
            unit: ratio.kind.unit,
            counter: None,
            status: ratio.status.name(),
            reason: line.reason.or(unexplained),
            ..line
        })
    }

    fn of_metric(metric: &'a MetricRow) -> Self {
        Self {
            name: &metric.name,
            value: metric.value.and_then(Number::from_f64),
            unit: &metric.unit,
            counter: None,
            status: metric.status.name(),
            reason: metric.reason.clone(),
            remedy: metric.remedy.clone(),
            pmu: metric.pmu.as_deref(),
            spot: &metric.spot,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Body<'a> {
    elapsed_ns: u64,
    user_ns: Option<u64>,
    system_ns: Option<u64>,
    pub(super) events: Vec<Line<'a>>,
    pub(super) metrics: Vec<Line<'a>>,
}

impl<'a> Body<'a> {
    pub(super) fn of(tally: &'a Tally) -> Self {
        let nanoseconds = |seconds: f64| (seconds * 1e9).round() as u64;
        let is_unasked = |line: &Line| tally.metrics.iter().all(|metric| metric.name != line.name);
        let ratios = tally.rows.iter().filter_map(Line::of_ratio).filter(is_unasked);
        Self {
            elapsed_ns: nanoseconds(tally.elapsed),
            user_ns: tally.user.map(nanoseconds),
            system_ns: tally.system.map(nanoseconds),
            events: tally.rows.iter().map(Line::of_event).collect(),
            metrics: tally.metrics.iter().map(Line::of_metric).chain(ratios).collect(),
        }
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Body::of(self).serialize(serializer)
    }
}

pub(super) fn json(
    out: &mut impl Write,
    tally: &Tally,
    intervals: Option<&[(Duration, Tally)]>,
    ending: &Ending,
    warnings: &[String],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Interval<'a> {
        time_ns: u64,
        #[serde(flatten)]
        tally: &'a Tally,
    }
    #[derive(Serialize)]
    struct Document<'a> {
        target: &'a str,
        exit_status: Option<i32>,
        runs: usize,
        passes: usize,
        #[serde(flatten)]
        tally: &'a Tally,
        #[serde(skip_serializing_if = "Option::is_none")]
        intervals: Option<Vec<Interval<'a>>>,
    }
    let document = Document {
        target: ending.subject,
        exit_status: ending
            .status
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))),
        runs: tally.runs,
        passes: ending.passes,
        tally,
        intervals: intervals.map(|intervals| {
            intervals
                .iter()
                .map(|(time, tally)| Interval { time_ns: time.as_nanos() as u64, tally })
                .collect()
        }),
    };
    json::write(out, &document, warnings)
}

const COLUMNS: [&str; 13] = [
    "name",
    "value",
    "unit",
    "status",
    "enabled_ns",
    "running_ns",
    "stddev",
    "kind",
    "time_ns",
    "place",
    "cgroup",
    "pmu",
    "reason",
];

/// Adds a tally's rows, after the header if that has not been written yet.
pub(super) fn csv(
    out: &mut impl Write,
    has_header: &mut bool,
    time: Option<Duration>,
    tally: &Tally,
) -> io::Result<()> {
    let mut text = Vec::new();
    let mut writer = Writer::new(&mut text, &COLUMNS)?;
    let Body { events, metrics, .. } = Body::of(tally);
    for line in events.iter().chain(&metrics) {
        let place = line.spot.unit.as_ref().map(Unit::to_string);
        writer.row(cells(line, time, place.as_deref()))?;
    }
    writer.flush()?;
    drop(writer);
    let mut lines = text.split_inclusive(|byte| *byte == b'\n').skip(usize::from(*has_header));
    *has_header = true;
    lines.try_for_each(|line| out.write_all(line))
}

fn cells<'a>(
    line: &'a Line,
    time: Option<Duration>,
    place: Option<&'a str>,
) -> [Cell<'a>; COLUMNS.len()] {
    let text = |text: Option<&'a str>| text.map_or(Cell::Unknown, Cell::Text);
    let integer = |value: Option<u64>| value.map_or(Cell::Unknown, Cell::Integer);
    let real = |value: Option<f64>| value.map_or(Cell::Unknown, Cell::Real);
    let (value, counter) = (line.value.as_ref(), line.counter.as_ref());
    [
        Cell::Text(line.name),
        value.and_then(Number::as_u64).map_or(real(value.and_then(Number::as_f64)), Cell::Integer),
        Cell::Text(line.unit),
        Cell::Text(line.status),
        integer(counter.map(|counter| counter.enabled_ns)),
        integer(counter.map(|counter| counter.running_ns)),
        real(counter.and_then(|counter| counter.stddev)),
        Cell::Text(if counter.is_some() { "event" } else { "metric" }),
        integer(time.map(|time| time.as_nanos() as u64)),
        text(place),
        text(line.spot.cgroup.as_deref()),
        text(line.pmu),
        text(line.reason.as_deref()),
    ]
}
