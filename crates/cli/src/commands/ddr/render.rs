//! `ddr`'s report as text, CSV and plots.

use std::io::{self, Write};

use hwtally_linux::counting::Status;
use hwtally_view::plots::Plots;

use crate::output::Output;
use crate::output::csv::Cell;
use crate::output::page::PlotPage;
use crate::watch::{CsvRow, Render, point};
use hwtally_counting::ddr::{Flow, Interval, MasterTraffic, Report};
use hwtally_view::number::si;
use hwtally_view::style;
use hwtally_view::table::{Column, Table};

const CSV_HEADER: &[&str] = &[
    "kind",
    "start_s",
    "end_s",
    "master",
    "read_bytes",
    "read_bytes_per_second",
    "read_coverage",
    "write_bytes",
    "write_bytes_per_second",
    "write_coverage",
    "utilisation",
];
/// How many masters an interval's line names.
const BUSIEST: usize = 2;

impl Render for Report {
    type Interval = Interval;
    const CSV_HEADER: &[&str] = CSV_HEADER;

    fn interval_text(
        &self,
        out: &mut Output,
        interval: &Interval,
        is_first: bool,
    ) -> io::Result<()> {
        if is_first {
            heading_line(out, self, interval)?;
        }
        interval_line(out, interval)
    }

    fn total_text(&self, out: &mut Output) -> io::Result<()> {
        summary(out, self)
    }

    fn interval_csv(&self, interval: &Interval) -> Vec<CsvRow> {
        csv_rows("interval", interval)
    }

    fn total_csv(&self) -> Vec<CsvRow> {
        csv_rows("total", &self.total)
    }

    fn page(&self) -> PlotPage {
        let mut plots = Plots::default();
        for Interval { span, read, write, utilisation, masters } in &self.intervals {
            plots.add("Bandwidth", "B/s", "read", point(span, read.bytes_per_second));
            plots.add("Bandwidth", "B/s", "write", point(span, write.bytes_per_second));
            let percent = point(span, utilisation.map(|share| 100.0 * share));
            plots.add("Share of the peak", "%", "read and write", percent);
            for MasterTraffic { name, read, write } in masters {
                plots.add("Reads by master", "B/s", name, point(span, read.bytes_per_second));
                plots.add("Writes by master", "B/s", name, point(span, write.bytes_per_second));
            }
        }
        PlotPage { title: "Memory traffic".into(), subject: finding(self), plots }
    }
}

fn csv_rows(kind: &'static str, interval: &Interval) -> Vec<CsvRow> {
    let real = |value: Option<f64>| value.map_or(Cell::Unknown, Cell::Real);
    let cells = |flow: Flow| {
        let bytes = flow.bytes.map_or(Cell::Unknown, Cell::Integer);
        [bytes, real(flow.bytes_per_second), Cell::Real(flow.coverage)]
    };
    let all = ("all", interval.read, interval.write, interval.utilisation);
    let masters =
        interval.masters.iter().map(|master| (master.name, master.read, master.write, None));
    let row = |(name, read, write, utilisation)| {
        let (start, end) = (Cell::Real(interval.span.start_s), Cell::Real(interval.span.end_s));
        let key = [Cell::Text(kind), start, end, Cell::Text(name)].into_iter();
        key.chain(cells(read)).chain(cells(write)).chain([real(utilisation)]).collect()
    };
    [all].into_iter().chain(masters).map(row).collect()
}

/// An estimate is marked with `~`.
fn quantity(value: Option<f64>, unit: &str, flows: &[Flow]) -> String {
    let mark = if flows.iter().any(|flow| flow.status == Status::Scaled) { "~" } else { "" };
    value.map_or("unknown".to_owned(), |value| format!("{mark}{}", si(value, unit)))
}

fn rate(flow: Flow) -> String {
    quantity(flow.bytes_per_second, "B/s", &[flow])
}

fn joint_rate(read: Flow, write: Flow) -> String {
    quantity(read.plus(write), "B/s", &[read, write])
}

fn percent(share: Option<f64>) -> String {
    share.map_or(String::new(), |share| format!("{:.1}%", 100.0 * share))
}

/// The masters that moved something or may have, busiest first.
fn active(masters: &[MasterTraffic]) -> Vec<&MasterTraffic> {
    let known = |master: &MasterTraffic| {
        [master.read, master.write].iter().filter_map(|flow| flow.bytes_per_second).sum::<f64>()
    };
    let mut active: Vec<_> = masters.iter().filter(|m| m.read.plus(m.write) != Some(0.0)).collect();
    active.sort_by(|a, b| known(b).total_cmp(&known(a)));
    active
}

fn line([time, read, write, share, busiest]: [&str; 5]) -> String {
    format!("{time:>9}  {read:>10}  {write:>10}  {share:>7}  {busiest}").trim_end().to_owned()
}

fn heading_line(out: &mut Output, report: &Report, first: &Interval) -> io::Result<()> {
    let share = if report.peak.is_some() { "of peak" } else { "" };
    let busiest = if first.masters.is_empty() { "" } else { "busiest" };
    let dim = out.style(style::DIM);
    writeln!(out, "{dim}{}{dim:#}", line(["time (s)", "read", "write", share, busiest]))
}

fn interval_line(out: &mut Output, interval: &Interval) -> io::Result<()> {
    let named = |m: &&MasterTraffic| format!("{} {}", m.name, joint_rate(m.read, m.write));
    let busiest: Vec<_> = active(&interval.masters).iter().take(BUSIEST).map(named).collect();
    let time = format!("{:.3}", interval.span.end_s);
    let (read, write) = (rate(interval.read), rate(interval.write));
    let share = percent(interval.utilisation);
    writeln!(out, "{}", line([&time, &read, &write, &share, &busiest.join(", ")]))
}

fn finding(report: &Report) -> String {
    let Interval { span, read, write, utilisation, .. } = &report.total;
    let mut finding = format!("{} over {}", joint_rate(*read, *write), si(span.seconds(), "s"));
    if let Some(peak) = report.peak.filter(|_| utilisation.is_some()) {
        let which = if peak.assumed { "an assumed" } else { "the" };
        let peak = si(peak.bytes_per_second, "B/s");
        finding += &format!(", {} of {which} peak of {peak}", percent(*utilisation));
    }
    format!("{}: {finding}", report.controller)
}

fn summary(out: &mut Output, report: &Report) -> io::Result<()> {
    let Interval { read, write, masters, .. } = &report.total;
    let bold = out.style(style::HEADING);
    writeln!(out, "{bold}{}{bold:#}", finding(report))?;

    let mut table =
        Table::new([Column::Text(""), Column::Number(""), Column::Number("")]).indent(2);
    for (name, flow) in [("read", *read), ("write", *write)] {
        let bytes = quantity(flow.bytes.map(|bytes| bytes as f64), "B", &[flow]);
        table.row([name.to_owned(), rate(flow), bytes]);
    }
    table.write(out)?;
    if masters.is_empty() { Ok(()) } else { master_table(out, &report.total) }
}

fn master_table(out: &mut Output, total: &Interval) -> io::Result<()> {
    let numbers = ["read", "write", "of traffic", "reads watched", "writes watched"];
    let mut table =
        Table::new([Column::Text("master")].into_iter().chain(numbers.map(Column::Number)))
            .indent(2);
    let all = total.read.plus(total.write).filter(|all| *all > 0.0);
    let active = active(&total.masters);
    for &&MasterTraffic { name, read, write } in &active {
        let share = percent(read.plus(write).zip(all).map(|(own, all)| own / all));
        let [reads_seen, writes_seen] = [read, write].map(|flow| percent(Some(flow.coverage)));
        table.row([name.to_owned(), rate(read), rate(write), share, reads_seen, writes_seen]);
    }
    writeln!(out)?;
    if !active.is_empty() {
        table.write(out)?;
    }
    let names = total.masters.iter().map(|master| master.name);
    let quiet: Vec<_> = names.filter(|name| active.iter().all(|m| m.name != *name)).collect();
    if !quiet.is_empty() {
        writeln!(out, "  Nothing seen from {}.", quiet.join(", "))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hwtally_counting::ddr::Peak;
    use hwtally_counting::watch::Span;

    use super::*;
    use crate::watch::tests::{csv_of, text_of};

    /// A tenth of a second on an i.MX95, whose masters took four turns.
    fn report() -> Report {
        let flow = |megabytes: f64, coverage: f64| Flow {
            bytes: Some((megabytes * 1e5) as u64),
            bytes_per_second: Some(megabytes * 1e6),
            coverage,
            status: if coverage < 1.0 { Status::Scaled } else { Status::Counted },
        };
        let master = |(name, read, write)| MasterTraffic {
            name,
            read: flow(read, 0.75),
            write: flow(write, 0.25),
        };
        let interval = || Interval {
            span: Span { start_s: 0.0, end_s: 0.1 },
            read: flow(4800.0, 1.0),
            write: flow(1600.0, 0.25),
            utilisation: Some(0.25),
            masters: [("a55-0", 320.0, 128.0), ("gpu", 3200.0, 960.0), ("m7", 0.0, 0.0)]
                .map(master)
                .into(),
        };
        let peak =
            Some(Peak { bytes_per_second: 25.6e9, data_rate: 6400, bus_width: 32, assumed: true });
        let (controller, intervals) = ("i.MX95".to_owned(), vec![interval()]);
        Report { controller, pmus: Vec::new(), peak, turns: 4, intervals, total: interval() }
    }

    #[test]
    fn text_leads_with_the_finding_and_marks_estimates() {
        let expected = " time (s)        read       write  of peak  busiest
    0.100   4.80 GB/s  ~1.60 GB/s    25.0%  gpu ~4.16 GB/s, a55-0 ~448 MB/s
i.MX95: ~6.40 GB/s over 100 ms, 25.0% of an assumed peak of 25.6 GB/s
  read    4.80 GB/s   480 MB
  write  ~1.60 GB/s  ~160 MB

  master        read      write  of traffic  reads watched  writes watched
  gpu     ~3.20 GB/s  ~960 MB/s       65.0%          75.0%           25.0%
  a55-0    ~320 MB/s  ~128 MB/s        7.0%          75.0%           25.0%
  Nothing seen from m7.
";
        assert_eq!(text_of(&report(), &report().total), expected);
    }

    #[test]
    fn csv_has_rows_for_each_interval_and_for_the_total() {
        let csv = csv_of(&report(), &report().total);
        let row = "0,0.1,all,480000000,4800000000,1,160000000,1600000000,0.25,0.25";
        assert_eq!([&csv[1], &csv[5]], [&format!("interval,{row}"), &format!("total,{row}")]);
    }

    #[test]
    fn the_page_plots_each_interval() {
        let plots = report().page().plots.finish();
        let titles = ["Bandwidth", "Share of the peak", "Reads by master", "Writes by master"];
        assert_eq!(Vec::from_iter(plots.iter().map(|plot| &plot.title)), titles);
        assert_eq!(plots[0].series[0].points, [point(&report().total.span, Some(4.8e9))]);
    }
}
