//! What `ddr` and `freq` share: their flags, and printing intervals as they come.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use hwtally_counting::watch::{Meter, RealClock, Span, watch};
use hwtally_linux::process::ChildOutput;
use hwtally_view::plots::Point;
use serde::Serialize;

use crate::exit;
use crate::output::page::{self, PlotPage};
use crate::output::{self, Output, csv, json};

const DEFAULT_INTERVAL_MS: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Html,
}

#[derive(clap::Args)]
#[group(id = "watch")]
pub(crate) struct Args {
    /// Print every MS milliseconds [default: 1000 without a command]
    #[arg(short = 'I', long, alias = "interval-print", value_name = "MS")]
    #[arg(value_parser = clap::value_parser!(u32).range(10..))]
    interval: Option<u32>,

    /// Stop after this many intervals, and end the command if there is one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    interval_count: Option<u64>,

    /// Write text or a page of plots for people, or JSON or CSV for programs
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Measure the whole system for as long as this runs; without it, until Ctrl-C
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn interval(&self) -> Duration {
        Duration::from_millis(self.interval.unwrap_or(DEFAULT_INTERVAL_MS).into())
    }

    /// Measures, prints, and gives the command's status.
    pub(crate) fn run<M>(&self, mut meter: M) -> anyhow::Result<ExitCode>
    where
        M: Meter<Report: Render<Interval = M::Interval>>,
    {
        if self.format == Format::Html {
            page::require("html")?;
        }
        let mut out = Output::create(self.output.as_deref())?;
        let to_stdout = self.output.as_deref().is_none_or(|path| path == Path::new("-"));
        let keep_clean = to_stdout && self.format != Format::Text;
        let child_output = if keep_clean { ChildOutput::ToStderr } else { ChildOutput::Inherit };
        let mut clock = RealClock::prepare(self.command.clone(), child_output)?;
        let shows_intervals =
            self.interval.is_some() || self.interval_count.is_some() || self.command.is_empty();
        let (empty, _) = meter.report(Span::default(), Vec::new());
        let header = M::Report::CSV_HEADER;
        // Text and CSV may run for weeks, so they keep no intervals.
        let (mut kept, mut is_first) = (Vec::new(), true);
        let span =
            watch(&mut meter, &mut clock, self.interval(), self.interval_count, |interval| {
                match self.format {
                    Format::Json | Format::Html => {
                        kept.push(interval);
                        return Ok(());
                    }
                    _ if !shows_intervals => return Ok(()),
                    Format::Text => empty.interval_text(&mut out, &interval, is_first)?,
                    Format::Csv => write_csv(
                        &mut out,
                        is_first.then_some(header),
                        empty.interval_csv(&interval),
                    )?,
                }
                is_first = false;
                out.flush()
            })?;
        let (report, warnings) = meter.report(span, kept);
        match self.format {
            Format::Text => {
                if !is_first {
                    writeln!(out)?;
                }
                report.total_text(&mut out)?;
            }
            Format::Json => json::write(&mut out, &report, &warnings)?,
            Format::Html => report.page().write(&mut out, &warnings)?,
            Format::Csv => write_csv(&mut out, is_first.then_some(header), report.total_csv())?,
        }
        out.flush()?;
        warnings.iter().for_each(output::warn);
        Ok(clock.finish()?.map_or(ExitCode::SUCCESS, exit::of_program))
    }
}

pub(crate) type CsvRow = Vec<csv::Cell<'static>>;

/// How a report looks in text, in CSV and on a page. Its JSON is its serialisation.
pub(crate) trait Render: Serialize {
    type Interval;
    const CSV_HEADER: &[&str];

    fn interval_text(
        &self,
        out: &mut Output,
        interval: &Self::Interval,
        is_first: bool,
    ) -> io::Result<()>;
    fn total_text(&self, out: &mut Output) -> io::Result<()>;
    fn interval_csv(&self, interval: &Self::Interval) -> Vec<CsvRow>;
    fn total_csv(&self) -> Vec<CsvRow>;
    fn page(&self) -> PlotPage;
}

/// Adds rows to a CSV stream. The header is given only the first time.
pub(crate) fn write_csv<'a>(
    out: &mut impl Write,
    header: Option<&[&str]>,
    rows: impl IntoIterator<Item: IntoIterator<Item = csv::Cell<'a>>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::new(out, header.unwrap_or_default())?;
    rows.into_iter().try_for_each(|row| writer.row(row))?;
    writer.flush()
}

pub(crate) fn point(span: &Span, value: Option<f64>) -> Point {
    Point { start: span.start_s, end: span.end_s, value }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// One interval, and then the total.
    pub(crate) fn text_of<R: Render>(report: &R, interval: &R::Interval) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut out = Output::create(Some(file.path())).unwrap();
        report.interval_text(&mut out, interval, true).unwrap();
        report.total_text(&mut out).and_then(|()| out.flush()).unwrap();
        std::fs::read_to_string(file.path()).unwrap()
    }

    /// Likewise, line by line.
    pub(crate) fn csv_of<R: Render>(report: &R, interval: &R::Interval) -> Vec<String> {
        let mut bytes = Vec::new();
        write_csv(&mut bytes, Some(R::CSV_HEADER), report.interval_csv(interval)).unwrap();
        write_csv(&mut bytes, None, report.total_csv()).unwrap();
        String::from_utf8(bytes).unwrap().lines().map(str::to_owned).collect()
    }
}
