//! Writes a watched measurement's intervals as they come, and its total at the end.

use std::io::{self, Write};

use serde::Serialize;

use super::Format;
use crate::output::page::PlotPage;
use crate::output::{self, Output, csv, json};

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
    fn interval_csv(
        &self,
        writer: &mut csv::Writer<Output>,
        interval: &Self::Interval,
    ) -> io::Result<()>;
    fn total_csv(&self, writer: &mut csv::Writer<Output>) -> io::Result<()>;
    fn page(&self) -> PlotPage;
}

pub(crate) enum Printer {
    Text { out: Output, has_intervals: bool },
    Json(Output),
    Html(Output),
    Csv(Box<csv::Writer<Output>>),
}

impl Printer {
    pub(crate) fn new<R: Render>(out: Output, format: Format) -> io::Result<Self> {
        Ok(match format {
            Format::Text => Self::Text { out, has_intervals: false },
            Format::Json => Self::Json(out),
            Format::Html => Self::Html(out),
            Format::Csv => Self::Csv(Box::new(csv::Writer::new(out, R::CSV_HEADER)?)),
        })
    }

    /// Whether the report must keep its intervals. The other formats may run for weeks.
    pub(crate) fn needs_series(&self) -> bool {
        matches!(self, Self::Json(_) | Self::Html(_))
    }

    pub(crate) fn interval<R: Render>(
        &mut self,
        report: &R,
        interval: &R::Interval,
    ) -> io::Result<()> {
        match self {
            Self::Text { out, has_intervals } => {
                report.interval_text(out, interval, !std::mem::replace(has_intervals, true))?;
                out.flush()
            }
            Self::Json(_) | Self::Html(_) => Ok(()),
            Self::Csv(writer) => {
                report.interval_csv(writer, interval).and_then(|()| writer.flush())
            }
        }
    }

    pub(crate) fn finish(self, report: &impl Render, warnings: &[String]) -> io::Result<()> {
        match self {
            Self::Text { mut out, has_intervals } => {
                if has_intervals {
                    writeln!(out)?;
                }
                report.total_text(&mut out)?;
                out.flush()?;
            }
            Self::Json(mut out) => json::write(&mut out, report, warnings)?,
            Self::Html(mut out) => report.page().write(&mut out, warnings)?,
            Self::Csv(mut writer) => report.total_csv(&mut writer).and_then(|()| writer.flush())?,
        }
        warnings.iter().for_each(output::warn);
        Ok(())
    }
}
