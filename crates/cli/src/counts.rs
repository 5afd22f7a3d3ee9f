//! Counts as text, for `stat` and `run`: the finding, the counts, and then the reasons.

use std::io::{self, Write};
use std::time::Duration;

use hwtally_counting::describe_exit;
use hwtally_counting::stat::{
    CPUS_MEASURED, CPUS_UTILIZED, MetricRow, Note, Outcome, PER_SECOND, Ratio, Report, Role, Row,
    Stats,
};
use hwtally_linux::counting::Status;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::{number, style, text};

use crate::output::Output;

/// Wide enough for the markers, so that the columns stay put from one interval to the next.
const VALUE_WIDTH: usize = 15;
const LONGEST_SUBJECT: usize = 60;

pub(crate) struct Layout {
    grouped_digits: bool,
}

/// The time taken and the ratios that say most about it, in one line.
pub(crate) fn finding(report: &Report) -> String {
    let spread = report.elapsed_spread.map(|spread| format!(" ± {:.1}%", spread.percent));
    let mut parts =
        vec![format!("{}{} elapsed", number::si(report.elapsed, "s"), spread.unwrap_or_default())];
    if let (Some(user), Some(system)) = (report.user, report.system) {
        parts[0] +=
            &format!(" ({} user, {} system)", number::si(user, "s"), number::si(system, "s"));
    }

    parts.extend(report.ratio("cpus_utilized").map(|cpus| format!("{cpus:.2} CPUs busy")));
    parts.extend(report.ratio("ipc").map(|ipc| format!("{ipc:.2} instructions per cycle")));
    parts.join(", ")
}

/// The counts, and the reasons for those that need one.
pub(crate) fn write(report: &Report, out: &mut Output) -> io::Result<()> {
    Layout::new(true).body(out, report)
}

pub(crate) fn marker(status: Status) -> &'static str {
    if status == Status::NotSupported { "<not supported>" } else { "<not counted>" }
}

impl Layout {
    pub(crate) fn new(grouped_digits: bool) -> Self {
        Self { grouped_digits }
    }

    pub(crate) fn totals(
        &self,
        out: &mut Output,
        target: &str,
        Outcome { report, status, passes, .. }: &Outcome,
    ) -> io::Result<()> {
        let subject = text::printable(target);
        let (bold, bad) = (out.style(style::HEADING), out.style(style::BAD));
        writeln!(
            out,
            "\n{bold}{}{bold:#}: {}",
            text::shorten(&subject, LONGEST_SUBJECT),
            finding(report)
        )?;
        if report.runs > 1 {
            writeln!(out, "The mean of {} runs; ± is its standard error.", report.runs)?;
        }
        if *passes > 1 {
            writeln!(out, "The events were shared out over {} runs of the program.", passes)?;
        }
        if let Some(status) = status.filter(|status| !status.success()) {
            writeln!(out, "{bad}The program {}.{bad:#}", describe_exit(status))?;
        }
        if report.rows.is_empty() && report.metrics.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        self.body(out, report)
    }

    fn body(&self, out: &mut Output, report: &Report) -> io::Result<()> {
        self.table(None, report).write(out)?;
        write_dominant(out, report)?;
        write_notes(out, &report.notes())
    }

    pub(crate) fn interval(
        &self,
        out: &mut Output,
        time: Duration,
        report: &Report,
        notes: &[Note],
    ) -> io::Result<()> {
        self.table(Some(time), report).write(out)?;
        write_notes(out, notes)?;
        let is_block = report.rows.len() + report.metrics.len() > 1 || !notes.is_empty();
        if is_block { writeln!(out) } else { Ok(()) }
    }

    /// Metrics come first: they are what was asked. A column that no line uses is left out.
    fn table(&self, time: Option<Duration>, report: &Report) -> Table<'static> {
        let rows = report.rows.iter();
        let lines: Vec<_> =
            report.metrics.iter().map(metric_line).chain(rows.map(|row| self.line(row))).collect();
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
        let stats = &row.stats;
        let indent = if row.role == Role::CoreType { "  " } else { "" };
        let narrowed = if stats.is_user_only() { " (user only)" } else { "" };
        let (ratio, label) = ratio_text(row).unwrap_or_default();
        let spread = stats.spread.map(|spread| format!("± {:.1}%", spread.percent));
        let scaled = format!("counted {:.1}% of the time", stats.percent_running());
        let cells = [
            row.id.to_string(),
            format!("{:>VALUE_WIDTH$}", self.value(stats, row.is_fractional)),
            row.unit.clone(),
            format!("{indent}{}{narrowed}", row.name),
            ratio,
            label,
            spread.unwrap_or_default(),
            if stats.status == Status::Scaled { scaled } else { String::new() },
        ];
        Line { cells, status: stats.status, is_metric: false }
    }

    fn value(&self, stats: &Stats, is_fractional: bool) -> String {
        let whole = |count: u64| {
            if self.grouped_digits { number::grouped(count) } else { count.to_string() }
        };
        match (stats.exact, stats.value) {
            (Some(count), _) => whole(count),
            (None, Some(value)) if !is_fractional && value >= 1000.0 => whole(value.round() as u64),
            (None, Some(value)) => {
                let hundredths = (value * 100.0).round() as u64;
                format!("{}.{:02}", whole(hundredths / 100), hundredths % 100)
            }
            (None, None) => marker(stats.status).to_owned(),
        }
    }
}

/// The location, value, unit, name, ratio, the ratio's label, spread and scaling.
struct Line {
    cells: [String; 8],
    status: Status,
    is_metric: bool,
}

fn metric_line(metric: &MetricRow) -> Line {
    let value =
        metric.value.map_or(marker(metric.status).to_owned(), |value| format!("{value:.3}"));
    let mut cells: [String; 8] = Default::default();
    cells[0] = metric.id.to_string();
    cells[1] = format!("{value:>VALUE_WIDTH$}");
    cells[2].clone_from(&metric.unit);
    cells[3] = metric.pmu.iter().fold(metric.name.clone(), |name, pmu| format!("{name} [{pmu}]"));
    cells[3].insert_str(0, &"  ".repeat(metric.node.map_or(0, |node| node.level - 1).into()));
    if metric.is_dominant {
        cells[5] = "◀ dominant".to_owned();
    }
    if metric.status == Status::Scaled {
        cells[7] = "from scaled counts".to_owned();
    }
    Line { cells, status: metric.status, is_metric: true }
}

/// What each dominant node of the top-down trees means, once.
fn write_dominant(out: &mut Output, report: &Report) -> io::Result<()> {
    let (style, mut explained) = (out.style(style::GOOD), Vec::new());
    for MetricRow { name, node, .. } in report.metrics.iter().filter(|metric| metric.is_dominant) {
        if let Some(node) = node.filter(|node| !explained.contains(node)) {
            let gap = if explained.is_empty() { "\n" } else { "" };
            writeln!(out, "{gap}{style}{name}{style:#}: {}", node.meaning)?;
            explained.push(node);
        }
    }
    Ok(())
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

pub(crate) fn write_notes(out: &mut Output, notes: &[Note]) -> io::Result<()> {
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

#[cfg(test)]
mod tests {
    use hwtally_counting::stat::{Attached, Options, Topdown};
    use hwtally_linux::AttachPoints;
    use hwtally_linux::simulation::{GoldenCove, Simulated};

    use super::*;

    #[test]
    fn the_top_down_tree_is_indented_marked_and_explained() {
        let machine = hwtally_events::Machine::from_model("sapphirerapids").unwrap();
        let kernel = Simulated::new(1).with_pmu(GoldenCove::new(8));
        let options =
            Options { topdown: Topdown::WhereAvailable, null: true, ..Options::default() };
        let counters =
            Attached::open(kernel.clone(), &machine, &options, &AttachPoints::of_cpus(vec![0]));
        kernel.run(Duration::from_millis(12), &[]);
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut out = Output::create(Some(file.path())).unwrap();
        write(&counters.unwrap().finish(None), &mut out).and_then(|()| out.flush()).unwrap();
        let expected = "
         40.000  %  retiring              ◀ dominant
          5.000  %    heavy_operations
         35.000  %    light_operations    ◀ dominant

retiring: the core is busy with useful work, so only fewer instructions would be faster
light_operations: ";
        let text = std::fs::read_to_string(file).unwrap();
        assert!(text.contains(expected), "{text}");
    }
}
