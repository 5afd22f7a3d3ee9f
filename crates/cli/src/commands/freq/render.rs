//! `freq`'s report as text, CSV and plots.

use std::io::{self, Write};

use hwtally_view::plots::Plots;

use hwtally_counting::freq::{CpuFrequency, CpuSummary, Gap, Interval, Report, SourceKind};
use hwtally_counting::watch::Span;
use hwtally_view::number::si;
use hwtally_view::style;
use hwtally_view::table::{Column, Table};

use crate::output::Output;
use crate::output::csv::Cell;
use crate::output::page::PlotPage;
use crate::watch::{CsvRow, Render, point};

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
                plots.add("Frequency while awake", "Hz", &name, point(span, *hertz));
                plots.add("Time awake", "%", &name, point(span, awake.map(|share| 100.0 * share)));
            }
        }
        let (length, source) = (si(self.total.span.seconds(), "s"), self.source.description());
        let subject = format!("Over {length}, measured from {source}");
        PlotPage { title: "CPU frequency".into(), subject, plots }
    }

    fn interval_csv(&self, Interval { span, cpus }: &Interval) -> Vec<CsvRow> {
        cpus.iter().map(|cpu| csv_row("interval", span, cpu, self.source)).collect()
    }

    fn total_csv(&self) -> Vec<CsvRow> {
        let Interval { span, cpus } = &self.total;
        cpus.iter().map(|cpu| csv_row("total", span, &cpu.mean, self.source)).collect()
    }
}

fn csv_row(kind: &'static str, span: &Span, cpu: &CpuFrequency, source: SourceKind) -> CsvRow {
    vec![
        Cell::Text(kind),
        Cell::Real(span.start_s),
        Cell::Real(span.end_s),
        Cell::Integer(cpu.cpu.into()),
        cpu.hertz.map_or(Cell::Unknown, Cell::Real),
        cpu.awake.map_or(Cell::Unknown, Cell::Real),
        Cell::Text(cpu.reason.map_or("", Gap::into)),
        Cell::Text(source.into()),
    ]
}

fn hertz(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| si(value, "Hz"))
}

fn frequency_or_reason(cpu: &CpuFrequency) -> String {
    cpu.reason.map_or(hertz(cpu.hertz), |gap| <&str>::from(gap).to_owned())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::watch::tests::{csv_of, text_of};

    #[test]
    fn every_format_names_the_source_and_shows_a_missing_value_as_missing() {
        let cpus = [(0, None, Some(Gap::Idle)), (1, Some(1.2e9), None), (2, Some(2.4e9), None)]
            .map(|(cpu, hertz, reason)| CpuFrequency { cpu, hertz, awake: None, reason });
        let summary = |mean: CpuFrequency| CpuSummary {
            mean,
            lowest_hertz: mean.hertz,
            highest_hertz: mean.hertz,
        };
        let span = Span { start_s: 0.0, end_s: 1.0 };
        let (intervals, total) = (
            vec![Interval { span, cpus: cpus.into() }],
            Interval { span, cpus: cpus.map(summary).into() },
        );
        let report = Report { source: SourceKind::Cppc, intervals, total };
        let expected = "    1.000 s   cpu0      idle   cpu1  1.20 GHz   cpu2  2.40 GHz
1.20 GHz to 2.40 GHz while awake over 1.00 s, from ACPI CPPC's feedback counters
  CPU      mean    lowest   highest
    0      idle
    1  1.20 GHz  1.20 GHz  1.20 GHz
    2  2.40 GHz  2.40 GHz  2.40 GHz
";
        assert_eq!(text_of(&report, &report.intervals[0]), expected);
        let csv = csv_of(&report, &report.intervals[0]);
        assert_eq!(
            [&csv[1], &csv[6]],
            ["interval,0,1,0,,,idle,cppc", "total,0,1,2,2400000000,,,cppc"]
        );
        let [plot] = &report.page().plots.finish()[..] else { panic!("no time awake is known") };
        assert_eq!([0, 1].map(|cpu| plot.series[cpu].points[0].value), [None, Some(1.2e9)]);
    }
}
