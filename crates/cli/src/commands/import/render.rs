//! What an import found, as text and as JSON.

use std::io::{self, Write};

use hwtally_import::Summary;
use hwtally_view::number::{counted, si};
use hwtally_view::table::Column::{Number, Subject, Text};
use hwtally_view::table::{Cell, Table};
use hwtally_view::text::printable;

use crate::output::{self, Output};

pub(super) fn json(
    out: &mut Output,
    summary: &Summary,
    recording: Option<String>,
    warnings: &[String],
) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Document<'a> {
        recording: Option<String>,
        #[serde(flatten)]
        summary: &'a Summary,
    }
    output::json::write(out, &Document { recording, summary }, warnings)
}

pub(super) fn text(
    out: &mut Output,
    summary: &Summary,
    recording: Option<String>,
) -> io::Result<()> {
    let samples = counted(summary.samples.iter().map(|event| event.samples).sum(), "sample");
    write!(out, "Imported {samples} from {}", counted(summary.cores.len() as u64, "core"))?;
    match &recording {
        Some(path) => writeln!(out, " into {}", printable(path))?,
        None => writeln!(out)?,
    }
    let count = |count| Cell::Count(Some(count));

    let mut samples = Table::new([Subject("Sampled event"), Number("Samples"), Number("Events")]);
    for it in &summary.samples {
        samples.row([(&it.event).into(), count(it.samples), count(it.period)]);
    }
    let figures = ["Runs", "Total", "Mean", "Min", "Max"].map(Number);
    let mut regions = Table::new([Subject("Region"), Text("Event")].into_iter().chain(figures));
    for it in &summary.regions {
        let mean = it.total.and_then(|total| total.checked_div(it.runs));
        let figures = [Some(it.runs + it.unknown_runs), it.total, mean, it.min, it.max];
        regions.row(
            [(&it.name).into(), (&it.event).into()].into_iter().chain(figures.map(Cell::Count)),
        );
    }
    let figures = ["Core", "Intervals", "Total", "Per second"].map(Number);
    let mut readings = Table::new([Subject("Reading")].into_iter().chain(figures));
    for it in &summary.readings {
        let rate = it.per_second.map_or(Cell::Count(None), |rate| si(rate, "").into());
        let intervals = count(it.intervals.len() as u64);
        readings.row([
            (&it.event).into(),
            count(it.core.into()),
            intervals,
            Cell::Count(it.total),
            rate,
        ]);
    }

    let rows = [summary.samples.len(), summary.regions.len(), summary.readings.len()];
    for (table, _) in
        [samples, regions, readings].into_iter().zip(rows).filter(|(_, rows)| *rows > 0)
    {
        writeln!(out)?;
        table.indent(2).write(out)?;
    }
    Ok(())
}
