//! `--format json` and `--format csv`.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use hwtally_counting::stat::{Document, Line, Location, Outcome, Report};
use serde::Serialize;
use serde_json::Number;

use crate::output::csv::{Cell, Writer};
use crate::output::json;

pub(super) fn json(
    out: &mut impl Write,
    target: &str,
    Outcome { report, status, passes, .. }: &Outcome,
    intervals: Option<&[(Duration, Report)]>,

    warnings: &[String],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Interval<'a> {
        time_ns: u64,
        #[serde(flatten)]
        report: &'a Report,
    }
    #[derive(Serialize)]
    struct Whole<'a> {
        target: &'a str,
        exit_status: Option<i32>,
        runs: usize,
        passes: usize,
        #[serde(flatten)]
        report: &'a Report,
        #[serde(skip_serializing_if = "Option::is_none")]
        intervals: Option<Vec<Interval<'a>>>,
    }
    let document = Whole {
        target,
        exit_status: status
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))),
        runs: report.runs,
        passes: *passes,
        report,
        intervals: intervals.map(|intervals| {
            intervals
                .iter()
                .map(|(time, report)| Interval { time_ns: time.as_nanos() as u64, report })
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

/// Adds a report's rows, after the header if that has not been written yet.
pub(super) fn csv(
    out: &mut impl Write,
    has_header: &mut bool,
    time: Option<Duration>,
    report: &Report,
) -> io::Result<()> {
    let mut writer =
        Writer::new(out, if std::mem::replace(has_header, true) { &[] } else { &COLUMNS })?;
    let Document { events, metrics, .. } = Document::of(report);
    for line in events.iter().chain(&metrics) {
        let place = line.id.location.as_ref().map(Location::to_string);
        writer.row(cells(line, time, place.as_deref()))?;
    }
    writer.flush()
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
        text(line.id.cgroup.as_deref()),
        text(line.pmu),
        text(line.reason.as_deref()),
    ]
}
