//! `freq`'s report as text, CSV and plots.

use std::io::{self, Write};

use hwtally_view::plots::Plots;

use super::series::{CpuFrequency, CpuSummary, Gap, Interval, Report};
use super::source::Kind;
use crate::output::csv::{self, Cell};
use crate::output::number::si;
use crate::output::page::PlotPage;
use crate::output::table::{Column, Table};
use crate::output::{Output, style};
use crate::watch::Span;
use crate::watch::printer::Render;

const CSV_HEADER: &[&str] =
    &["kind", "start_s", "end_s", "cpu", "hertz", "awake", "reason", "source"];
/// The columns that the time takes on an interval's line, and that each CPU takes after it.
const TIME_WIDTH: usize = 11;
const CPU_WIDTH: usize = 17;

impl Render for Report {
    type Interval = Interval;
    const CSV_HEADER: &[&str] = CSV_HEADER;

    fn interval_text(&self, out: &mut Output, interval: &Interval, _: bool) -> io::Result<()> {
        interval_lines(out, interval)
    }

    fn total_text(&self, out: &mut Output) -> io::Result<()> {
        summary(out, self)
    }

    fn page(&self) -> PlotPage {
        let mut plots = Plots::default();
        for Interval { span, cpus } in &self.intervals {
            for CpuFrequency { cpu, hertz, awake, .. } in cpus {
                let name = format!("CPU {cpu}");
                plots.add("Frequency while awake", "Hz", &name, span.point(*hertz));
                plots.add("Time awake", "%", &name, span.point(awake.map(|share| 100.0 * share)));
            }
        }
        let (length, source) = (si(self.total.span.seconds(), "s"), self.source.description());
        let subject = format!("Over {length}, measured from {source}");
        PlotPage { title: "CPU frequency".into(), subject, plots }
    }

    fn interval_csv(
        &self,
        writer: &mut csv::Writer<Output>,
        interval: &Interval,
    ) -> io::Result<()> {
        csv_rows(writer, "interval", interval.span, &interval.cpus, self.source)
    }

    fn total_csv(&self, writer: &mut csv::Writer<Output>) -> io::Result<()> {
        let means: Vec<_> = self.total.cpus.iter().map(|cpu| cpu.mean).collect();
        csv_rows(writer, "total", self.total.span, &means, self.source)
    }
}

fn csv_rows(
    writer: &mut csv::Writer<Output>,
    kind: &str,
    span: Span,
    cpus: &[CpuFrequency],
    source: Kind,
) -> io::Result<()> {
    for cpu in cpus {
        writer.row([
            Cell::Text(kind),
            Cell::Real(span.start_s),
            Cell::Real(span.end_s),
            Cell::Integer(cpu.cpu.into()),
            cpu.hertz.map_or(Cell::Unknown, Cell::Real),
            cpu.awake.map_or(Cell::Unknown, Cell::Real),
            Cell::Text(cpu.reason.map_or("", Gap::name)),
            Cell::Text(source.name()),
        ])?;
    }
    Ok(())
}

fn hertz(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| si(value, "Hz"))
}

fn frequency_or_reason(cpu: &CpuFrequency) -> String {
    cpu.reason.map_or(hertz(cpu.hertz), |gap| gap.name().to_owned())
}

/// As many CPUs to a line as fit, in a power of two so that clusters and sockets line up.
fn interval_lines(out: &mut Output, interval: &Interval) -> io::Result<()> {
    let fitting =
        out.width().map_or(usize::MAX, |width| width.saturating_sub(TIME_WIDTH) / CPU_WIDTH);
    let (mut time, dim) = (format!("{:.3} s", interval.span.end_s), out.style(style::DIM));
    for cpus in interval.cpus.chunks(1 << fitting.max(1).ilog2()) {
        write!(out, "{:>TIME_WIDTH$}", std::mem::take(&mut time))?;
        for cpu in cpus {
            let label = format!("cpu{}", cpu.cpu);
            write!(out, " {dim}{label:>6}{dim:#} {:>9}", frequency_or_reason(cpu))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn summary(out: &mut Output, report: &Report) -> io::Result<()> {
    let Interval { span, cpus } = &report.total;
    let means = || cpus.iter().filter_map(|cpu| cpu.mean.hertz);
    let finding = match [f64::min, f64::max].map(|extreme| hertz(means().reduce(extreme))) {
        [none, _] if none.is_empty() => "No CPU has a frequency".to_owned(),
        [slowest, fastest] if slowest == fastest => format!("{slowest} while awake"),
        [slowest, fastest] => format!("{slowest} to {fastest} while awake"),
    };
    let (time, bold) = (si(span.seconds(), "s"), out.style(style::HEADING));
    writeln!(out, "{bold}{finding}{bold:#} over {time}, from {}", report.source.description())?;

    let awake = if cpus.iter().any(|cpu| cpu.mean.awake.is_some()) { "awake" } else { "" };
    let mut table =
        Table::new(["CPU", "mean", "lowest", "highest", awake].map(Column::Number)).indent(2);
    for CpuSummary { mean, lowest_hertz, highest_hertz } in cpus {
        let awake = mean.awake.map_or(String::new(), |share| format!("{:.1}%", 100.0 * share));
        let (lowest, highest) = (hertz(*lowest_hertz), hertz(*highest_hertz));
        table.row([mean.cpu.to_string(), frequency_or_reason(mean), lowest, highest, awake]);
    }
    table.write(out)
}
