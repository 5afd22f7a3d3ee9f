//! `--format html`: each event's rate, and each metric, over time.

use std::time::Duration;

use anyhow::ensure;
use hwtally_counting::describe_exit;
use hwtally_counting::stat::{Document, Line, Outcome, Report};
use hwtally_view::number::si;
use hwtally_view::plots::{Plots, Point};
use serde_json::Number;

use crate::exit::Usage;
use crate::output::page::{self, PlotPage};

pub(super) fn begin(has_intervals: bool) -> anyhow::Result<Plots> {
    page::require("html")?;
    let advice = "--format html plots counts over time, so it needs intervals; add -I MS";
    ensure!(has_intervals, Usage(advice.into()));
    Ok(Plots::default())
}

/// Adds the interval that ended at `time`. Counts become rates, as the last interval is shorter.
pub(super) fn add(plots: &mut Plots, time: Duration, report: &Report) {
    let (end, body) = (time.as_secs_f64(), Document::of(report));
    let mut add = |line: &Line, unit: &str, divisor: f64| {
        let value = line.value.as_ref().and_then(Number::as_f64).map(|value| value / divisor);
        let value = value.filter(|value| value.is_finite());
        let series = format!("{} {}", line.pmu.unwrap_or_default(), line.id);
        let series = Some(series.trim()).filter(|name| !name.is_empty()).unwrap_or("total");
        plots.add(line.name, unit, series, Point { start: end - report.elapsed, end, value });
    };
    for (line, row) in body.events.iter().zip(&report.rows) {
        let (unit, per_unit) = match line.unit {
            "ns" => ("s", 1e9),
            "msec" => ("s", 1e3),
            other => (other, 1.0),
        };
        match row.is_level {
            true => add(line, unit, per_unit),
            false => add(line, &format!("{unit}/s"), per_unit * report.elapsed),
        }
    }
    for line in &body.metrics {
        add(line, line.unit, 1.0);
    }
}

pub(super) fn finish(plots: Plots, target: &str, outcome: &Outcome) -> PlotPage {
    let failure = outcome.status.filter(|status| !status.success());
    let failure = failure.map(|status| format!("; the program {}", describe_exit(status)));
    let subject =
        format!("Counted over {}{}", si(outcome.report.elapsed, "s"), failure.unwrap_or_default());
    PlotPage { title: target.to_owned(), subject, plots }
}
