//! `--format html`: each event's rate, and each metric, over time.

use std::time::Duration;

use anyhow::ensure;
use hwtally_view::plots::{Plots, Point};
use serde_json::Number;

use super::super::flags::Args;
use super::super::tally::Tally;
use super::document::{Body, Line};
use super::{Ending, fate};
use crate::exit::Usage;
use crate::output::number::si;
use crate::output::page::{self, PlotPage};

pub(super) fn begin(args: &Args) -> anyhow::Result<Plots> {
    page::require("html")?;
    let advice = "--format html plots counts over time, so it needs intervals; add -I MS";
    ensure!(args.when.interval.is_some(), Usage(advice.into()));
    Ok(Plots::default())
}

/// Adds the interval that ended at `time`. Counts become rates, as the last interval is shorter.
pub(super) fn add(plots: &mut Plots, time: Duration, tally: &Tally) {
    let (end, body) = (time.as_secs_f64(), Body::of(tally));
    let mut add = |line: &Line, unit: &str, divisor: f64| {
        let value = line.value.as_ref().and_then(Number::as_f64).map(|value| value / divisor);
        let value = value.filter(|value| value.is_finite());
        let series = format!("{} {}", line.pmu.unwrap_or_default(), line.spot);
        let series = Some(series.trim()).filter(|name| !name.is_empty()).unwrap_or("total");
        plots.add(line.name, unit, series, Point { start: end - tally.elapsed, end, value });
    };
    for (line, row) in body.events.iter().zip(&tally.rows) {
        let (unit, per_unit) = match line.unit {
            "ns" => ("s", 1e9),
            "msec" => ("s", 1e3),
            other => (other, 1.0),
        };
        match row.is_level {
            true => add(line, unit, per_unit),
            false => add(line, &format!("{unit}/s"), per_unit * tally.elapsed),
        }
    }
    for line in &body.metrics {
        add(line, line.unit, 1.0);
    }
}

pub(super) fn finish(plots: Plots, total: &Tally, ending: &Ending) -> PlotPage {
    let failure = ending.status.filter(|status| !status.success());
    let failure = failure.map(|status| format!("; the program {}", fate(status)));
    let subject = format!("Counted over {}{}", si(total.elapsed, "s"), failure.unwrap_or_default());
    PlotPage { title: ending.subject.to_owned(), subject, plots }
}
