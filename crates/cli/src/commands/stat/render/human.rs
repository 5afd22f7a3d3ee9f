//! The layout for people: the finding, the counts, and then the reasons.

use std::io::{self, Write};
use std::time::Duration;

use hwtally_linux::counting::Status;

use super::super::figure::Figure;
use super::super::ratios::{CPUS_MEASURED, CPUS_UTILIZED, PER_SECOND, Ratio};
use super::super::spots::Spot;
use super::super::tally::{MetricRow, Role, Row, Tally};
use super::notes::{self, Note};
use super::perf::marker;
use super::{Ending, fate};
use crate::output::table::{Cell, Column, Table};
use crate::output::{Output, number, style, text};

/// Wide enough for the markers, so that the columns stay put from one interval to the next.
const VALUE_WIDTH: usize = 15;
const LONGEST_SUBJECT: usize = 60;

pub(super) struct Layout {
    grouped_digits: bool,
}

impl Tally {
    /// The time taken and the ratios that say most about it, in one line.
    pub(crate) fn finding(&self) -> String {
        let spread = self.elapsed_spread.map(|spread| format!(" ± {:.1}%", spread.percent));
        let mut parts = vec![format!(
            "{}{} elapsed",
            number::si(self.elapsed, "s"),
            spread.unwrap_or_default()
        )];
        if let (Some(user), Some(system)) = (self.user, self.system) {
            parts[0] +=
                &format!(" ({} user, {} system)", number::si(user, "s"), number::si(system, "s"));
        }
        let overall =
            self.rows.iter().filter(|row| row.spot == Spot::default() && row.pmu.is_none());
        let ratios: Vec<_> = overall.filter_map(|row| row.ratio).collect();
        let value = |name| ratios.iter().find(|ratio| ratio.kind.name == name)?.value;
        parts.extend(value("cpus_utilized").map(|cpus| format!("{cpus:.2} CPUs busy")));
        parts.extend(value("ipc").map(|ipc| format!("{ipc:.2} instructions per cycle")));
        parts.join(", ")
    }

    /// The counts, and the reasons for those that need one.
    pub(crate) fn write(&self, out: &mut Output) -> io::Result<()> {
        Layout::new(true).body(out, self)
    }
}

impl Layout {
    pub(super) fn new(grouped_digits: bool) -> Self {
        Self { grouped_digits }
    }

    pub(super) fn totals(
        &self,
        out: &mut Output,
        tally: &Tally,
        ending: &Ending,
    ) -> io::Result<()> {
        let subject = text::printable(ending.subject);
        let (bold, bad) = (out.style(style::HEADING), out.style(style::BAD));
        writeln!(
            out,
            "\n{bold}{}{bold:#}: {}",
            text::shorten(&subject, LONGEST_SUBJECT),
            tally.finding()
        )?;
        if tally.runs > 1 {
            writeln!(out, "The mean of {} runs; ± is its standard error.", tally.runs)?;
        }
        if ending.passes > 1 {
            writeln!(
                out,
                "The events were shared out over {} runs of the program.",
                ending.passes
            )?;
        }
        if let Some(status) = ending.status.filter(|status| !status.success()) {
            writeln!(out, "{bad}The program {}.{bad:#}", fate(status))?;
        }
        if tally.rows.is_empty() && tally.metrics.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        self.body(out, tally)
    }

    fn body(&self, out: &mut Output, tally: &Tally) -> io::Result<()> {
        self.table(None, tally).write(out)?;
        write_notes(out, &notes::of(tally))
    }

    pub(super) fn interval(
        &self,
        out: &mut Output,
        time: Duration,
        tally: &Tally,
        notes: &[Note],
    ) -> io::Result<()> {
        self.table(Some(time), tally).write(out)?;
        write_notes(out, notes)?;
        let is_block = tally.rows.len() + tally.metrics.len() > 1 || !notes.is_empty();
        if is_block { writeln!(out) } else { Ok(()) }
    }

    /// Metrics come first: they are what was asked. A column that no line uses is left out.
    fn table(&self, time: Option<Duration>, tally: &Tally) -> Table<'static> {
        let rows = tally.rows.iter();
        let lines: Vec<_> =
            tally.metrics.iter().map(metric_line).chain(rows.map(|row| self.line(row))).collect();
        let (text, number) = (Column::Text(""), Column::Number(""));
        let columns = [text, number, text, text, number, text, number, text];
        let used: Vec<_> =
            (0..columns.len()).filter(|c| lines.iter().any(|l| !l.cells[*c].is_empty())).collect();
        let mut table =
            Table::new(time.map(|_| number).into_iter().chain(used.iter().map(|c| columns[*c])));
        let time = time.map(|time| format!("{:8.3} s", time.as_secs_f64()));
        for Line { cells, status, is_metric } in &lines {
            let value = if *status > Status::Scaled { style::DIM } else { style::HEADING };
            let name = if *is_metric { style::GOOD } else { style::NAME };
            let (plain, dim) = (style::PLAIN, style::DIM);
            let styles = [plain, value, plain, name, plain, plain, dim, style::WARNING];
            let cells = used.iter().map(|column| Cell::styled(&cells[*column], styles[*column]));
            table.row(time.iter().map(|time| Cell::styled(time, dim)).chain(cells));
        }
        table
    }

    fn line(&self, row: &Row) -> Line {
        let figure = &row.figure;
        let indent = if row.role == Role::CoreType { "  " } else { "" };
        let narrowed = if figure.is_user_only() { " (user only)" } else { "" };
        let (ratio, label) = ratio_text(row).unwrap_or_default();
        let spread = figure.spread.map(|spread| format!("± {:.1}%", spread.percent));
        let scaled = format!("counted {:.1}% of the time", figure.percent_running());
        let cells = [
            row.spot.to_string(),
            format!("{:>VALUE_WIDTH$}", self.value(figure, row.is_fractional)),
            row.unit.clone(),
            format!("{indent}{}{narrowed}", row.name),
            ratio,
            label,
            spread.unwrap_or_default(),
            if figure.status == Status::Scaled { scaled } else { String::new() },
        ];
        Line { cells, status: figure.status, is_metric: false }
    }

    fn value(&self, figure: &Figure, is_fractional: bool) -> String {
        let whole = |count: u64| {
            if self.grouped_digits { number::grouped(count) } else { count.to_string() }
        };
        match (figure.exact, figure.value) {
            (Some(count), _) => whole(count),
            (None, Some(value)) if !is_fractional && value >= 1000.0 => whole(value.round() as u64),
            (None, Some(value)) => {
                let hundredths = (value * 100.0).round() as u64;
                format!("{}.{:02}", whole(hundredths / 100), hundredths % 100)
            }
            (None, None) => marker(figure.status).to_owned(),
        }
    }
}

/// The spot, value, unit, name, ratio, the ratio's label, spread and scaling.
struct Line {
    cells: [String; 8],
    status: Status,
    is_metric: bool,
}

fn metric_line(metric: &MetricRow) -> Line {
    let value =
        metric.value.map_or(marker(metric.status).to_owned(), |value| format!("{value:.3}"));
    let mut cells: [String; 8] = Default::default();
    cells[0] = metric.spot.to_string();
    cells[1] = format!("{value:>VALUE_WIDTH$}");
    cells[2].clone_from(&metric.unit);
    cells[3] = metric.pmu.iter().fold(metric.name.clone(), |name, pmu| format!("{name} [{pmu}]"));
    if metric.status == Status::Scaled {
        cells[7] = "from scaled counts".to_owned();
    }
    Line { cells, status: metric.status, is_metric: true }
}

fn ratio_text(row: &Row) -> Option<(String, String)> {
    let Ratio { kind, value, .. } = row.ratio?;
    let (value, label) = match value? {
        value if *kind == PER_SECOND && value < 1.0 => (format!("{value:.2}"), "per CPU second"),
        value if *kind == PER_SECOND => (number::si(value, ""), "per CPU second"),
        value if *kind == CPUS_UTILIZED => (format!("{value:.3}"), kind.label),
        value if *kind == CPUS_MEASURED => (format!("{value:.3}"), "CPUs, busy or idle"),
        value if kind.unit == "GHz" && row.is_of_whole_cpus() => {
            (format!("{value:.2}"), "GHz, with idle time")
        }
        value if kind.unit == "%" => (format!("{value:.2}%"), kind.label),
        value => (format!("{value:.2}"), kind.label),
    };
    Some((format!("{value:>7}"), label.to_owned()))
}

pub(super) fn write_notes(out: &mut Output, notes: &[Note]) -> io::Result<()> {
    let (name, dim) = (out.style(style::NAME), out.style(style::DIM));
    if !notes.is_empty() {
        writeln!(out)?;
    }
    for (index, note) in notes.iter().enumerate() {
        let (names, reason) = (note.names(), text::printable_lines(&note.reason));
        writeln!(out, "{name}{}{name:#}: {reason}", text::printable(&names))?;
        // Neighbours with one remedy share its line.
        let is_shared = notes.get(index + 1).is_some_and(|next| next.remedy == note.remedy);
        if let Some(remedy) = note.remedy.as_ref().filter(|_| !is_shared) {
            writeln!(out, "  {dim}{}{dim:#}", text::printable_lines(remedy))?;
        }
    }
    Ok(())
}
