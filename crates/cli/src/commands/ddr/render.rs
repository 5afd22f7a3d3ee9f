//! `ddr`'s report as text, CSV and plots.

use std::io::{self, Write};

use hwtally_linux::counting::Status;
use hwtally_view::plots::Plots;

use super::series::{Flow, Interval, MasterTraffic, Report};
use crate::output::csv::{self, Cell};
use crate::output::number::si;
use crate::output::page::PlotPage;
use crate::output::table::{Column, Table};
use crate::output::{Output, style};
use crate::watch::printer::Render;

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

    fn interval_csv(
        &self,
        writer: &mut csv::Writer<Output>,
        interval: &Interval,
    ) -> io::Result<()> {
        csv_rows(writer, "interval", interval)
    }

    fn total_csv(&self, writer: &mut csv::Writer<Output>) -> io::Result<()> {
        csv_rows(writer, "total", &self.total)
    }

    fn page(&self) -> PlotPage {
        let mut plots = Plots::default();
        for Interval { span, read, write, utilisation, masters } in &self.intervals {
            plots.add("Bandwidth", "B/s", "read", span.point(read.bytes_per_second));
            plots.add("Bandwidth", "B/s", "write", span.point(write.bytes_per_second));
            let percent = span.point(utilisation.map(|share| 100.0 * share));
            plots.add("Share of the peak", "%", "read and write", percent);
            for MasterTraffic { name, read, write } in masters {
                plots.add("Reads by master", "B/s", name, span.point(read.bytes_per_second));
                plots.add("Writes by master", "B/s", name, span.point(write.bytes_per_second));
            }
        }
        PlotPage { title: "Memory traffic".into(), subject: finding(self), plots }
    }
}

fn csv_rows(writer: &mut csv::Writer<Output>, kind: &str, interval: &Interval) -> io::Result<()> {
    let real = |value: Option<f64>| value.map_or(Cell::Unknown, Cell::Real);
    let cells = |flow: Flow| {
        let bytes = flow.bytes.map_or(Cell::Unknown, Cell::Integer);
        [bytes, real(flow.bytes_per_second), Cell::Real(flow.coverage)]
    };
    let all = ("all", interval.read, interval.write, interval.utilisation);
    let masters =
        interval.masters.iter().map(|master| (master.name, master.read, master.write, None));
    for (name, read, write, utilisation) in [all].into_iter().chain(masters) {
        let (start, end) = (Cell::Real(interval.span.start_s), Cell::Real(interval.span.end_s));
        let key = [Cell::Text(kind), start, end, Cell::Text(name)].into_iter();
        writer.row(key.chain(cells(read)).chain(cells(write)).chain([real(utilisation)]))?;
    }
    Ok(())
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
