//! The table that `perf stat` prints by default.

use std::io::{self, Write};

use hwtally_counting::stat::{AggregationMode, Location, Report, Row};
use hwtally_view::text::printable;

use super::lines::{Line, Time, count_text, seconds};
use super::style::Style;
use crate::counts::marker;

const COUNT_WIDTH: usize = 18;
const LEAST_UNIT_WIDTH: usize = 4;
const EVENT_WIDTH: usize = 32;
const CGROUP_WIDTH: usize = 16;
const MEASURE_WIDTH: usize = 38;

pub(super) fn write_title(out: &mut impl Write, style: &Style, report: &Report) -> io::Result<()> {
    let runs = if report.runs > 1 { format!(" ({} runs)", report.runs) } else { String::new() };
    writeln!(out, "\n Performance counter stats for {}{runs}:\n", printable(&style.subject))
}

fn place_width(mode: AggregationMode) -> usize {
    match mode {
        AggregationMode::None => 0,
        AggregationMode::Cpu | AggregationMode::Socket | AggregationMode::Node => 6,
        AggregationMode::Die => 12,
        AggregationMode::Core => 18,
        AggregationMode::Cache(_) => 22,
        AggregationMode::Thread => 24,
    }
}

/// What stands above [`lead`]. Totals have only room there.
pub(super) fn lead_heading(style: &Style, time: Time) -> String {
    let width = place_width(style.mode);
    let place = match (style.mode, style.place_name()) {
        (_, None) => String::new(),
        (AggregationMode::Cpu, Some(name)) => format!("{name:width$} "),
        (AggregationMode::Thread, _) => format!("{:>16}-{:7} ", "comm", "pid"),
        (_, Some(name)) => format!("{name:width$} ctrs "),
    };
    match time {
        Time::Interval(_) => format!("#{:>15} {place}", "time"),
        Time::None | Time::Summary => " ".repeat(place.len()),
    }
}

/// A line's time and place.
pub(super) fn lead(style: &Style, time: Time, line: &Line) -> String {
    let width = place_width(style.mode);
    let place = match &line.id.location {
        None => " ".repeat(lead_heading(style, Time::None).len()),
        Some(Location::Thread { tid, comm }) => format!("{:>16}-{tid:<7} ", printable(comm)),
        Some(place) if style.counts_cpus() => {
            format!("{:width$} {:4} ", place.to_string(), line.cpus)
        }
        Some(place) => format!("{:width$} ", place.to_string()),
    };
    match time {
        Time::Interval(time) => format!("{:>16} {place}", seconds(time)),
        Time::None | Time::Summary => place,
    }
}

pub(super) fn write_lines(
    out: &mut impl Write,
    style: &Style,
    time: Time,
    lines: &[Line],
    has_heading: bool,
) -> io::Result<()> {
    let units = lines.iter().filter_map(|line| Some(line.row?.unit.len()));
    let unit_width = units.fold(LEAST_UNIT_WIDTH, usize::max);
    if has_heading && matches!(time, Time::Interval(_)) {
        let lead = lead_heading(style, time);
        writeln!(out, "{lead}{:>COUNT_WIDTH$} {:>unit_width$} events", "counts", "unit")?;
    }
    for line in lines {
        let (count, unit, name) = line.row.map_or_else(Default::default, |row| {
            (count(style, row), printable(&row.unit), printable(&row.marked_name()).into_owned())
        });
        let mut text = lead(style, time, line);
        text += &format!("{count:>COUNT_WIDTH$} {unit:unit_width$} {name:EVENT_WIDTH$}");
        if style.has_cgroups {
            let cgroup = line.row.and(line.id.cgroup.as_deref()).unwrap_or_default();
            text += &format!(" {:CGROUP_WIDTH$}", printable(cgroup));
        }
        let notes = line.row.map(notes).unwrap_or_default();
        writeln!(out, "{}", format!("{text}{:MEASURE_WIDTH$}{notes}", measure(line)).trim_end())?;
    }
    Ok(())
}

fn count(style: &Style, row: &Row) -> String {
    let Some(mut text) = count_text(row) else { return marker(row.stats.status).to_owned() };
    if style.groups_digits {
        let whole = text.find('.').unwrap_or(text.len());
        (1..whole).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    }
    text
}

fn measure(line: &Line) -> String {
    let Some(measure) = line.shown_measure() else { return String::new() };
    let (value, unit) =
        (measure.text().unwrap_or_else(|| "nan".to_owned()), printable(&measure.unit));
    match (line.has_share(), measure.decimals) {
        (true, _) => format!(" # {value:>7}% {unit}"),
        (false, 2) => format!(" # {value:>7}  {unit}"),
        (false, _) => format!(" # {value:>8} {unit}"),
    }
}

/// The spread over the runs, and the share of the time for which the event had a counter.
fn notes(Row { stats, .. }: &Row) -> String {
    let spread = stats.spread.filter(|spread| spread.percent > 0.0);
    let spread = spread.map(|spread| format!("  ( +-{:6.2}% )", spread.percent));
    let share = (stats.running_ns < stats.enabled_ns)
        .then(|| format!("  ({:.2}%)", stats.percent_running()));
    spread.into_iter().chain(share).collect()
}

pub(super) fn write_times(out: &mut impl Write, style: &Style, report: &Report) -> io::Result<()> {
    let mean = report.elapsed;
    let Some(spread) = report.elapsed_spread else {
        writeln!(out, "\n {mean:17.9} seconds time elapsed")?;
        if let Some((user, system)) = report.user.zip(report.system) {
            writeln!(out, "\n {user:17.9} seconds user\n {system:17.9} seconds sys")?;
        }
        return writeln!(out, "\n");
    };
    writeln!(out)?;
    if style.lists_runs {
        writeln!(out, "{:7}# Table of individual measurements:", "")?;
        for run in &report.elapsed_by_run {
            // One mark, and another for each 5% by which the mean is off.
            let marks = "#".repeat(1 + ((20.0 * (run - mean) / run).abs() as usize).min(100));
            writeln!(out, " {run:17.9} ({:+.9}) {marks}", run - mean)?;
        }
        writeln!(out, "\n{:7}# Final result:", "")?;
    }
    let (error, percent) = (mean * spread.percent / 100.0, spread.percent);
    writeln!(out, " {mean:17.9} +- {error:.9} seconds time elapsed  ( +-{percent:6.2}% )\n")
}
