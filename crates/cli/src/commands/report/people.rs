//! A report for people: the finding first, then the evidence.

use std::cmp::Reverse;
use std::io::{self, Write};

use hwtally_analysis::frames::FrameId;
use hwtally_analysis::profile::{Branch, Direction, ProfileRow, ProfileTable, SortKey, Totals};
use hwtally_analysis::wording::bar;
use hwtally_format::attr::{Attr, kind};

use super::Layout;
use super::graph_style::{Shape, place};
use crate::output::number::{counted, grouped, si};
use crate::output::table::{self, Cell, Column};
use crate::output::text::{printable, shorten};
use crate::output::{Output, style};

/// The overview of call paths leaves out branches below this percentage.
const MAIN_PATH_PERCENT: f64 = 5.0;

pub(super) fn write(out: &mut Output, tables: &[ProfileTable], layout: &Layout) -> io::Result<()> {
    for (index, table) in tables.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let mut rows: Vec<&ProfileRow> = table.rows_above(layout.percent_limit).iter().collect();
        if !layout.by_children {
            rows.sort_by_key(|row| Reverse(row.own.cost));
        }
        write_finding(out, table, layout)?;
        let style = layout.graph.filter(|style| style.shape != Shape::None && table.has_stacks());
        if layout.graph.is_none() && table.has_stacks() {
            write_main_paths(out, table)?;
        }
        if rows.is_empty() {
            continue;
        }
        writeln!(out)?;
        write_rows(out, table, &rows[..rows.len().min(layout.most_rows)], layout)?;
        let Some(style) = style else { continue };
        let threshold = style.threshold.unwrap_or(layout.percent_limit.max(0.5));
        for row in rows.iter().filter(|row| table.rank(row).percent_of(table.total) >= threshold) {
            write_calls(out, table, row, layout.direction(table), threshold)?;
        }
    }
    Ok(())
}

fn write_finding(out: &mut Output, table: &ProfileTable, layout: &Layout) -> io::Result<()> {
    let (bold, dim) = (out.style(style::HEADING), out.style(style::DIM));
    let event = printable(table.event_name());
    match table.rows.iter().min_by_key(|row| Reverse(row.own.cost)) {
        Some(top) => {
            let what = if layout.by_latency {
                format!("the latency of {event}")
            } else {
                event.to_string()
            };
            let finding = format!(
                "{} of {what} is in {}",
                percent(top.own, table.total),
                subject(table, top)
            );
            let finding = shorten(&finding, out.width().unwrap_or(usize::MAX));
            writeln!(out, "{bold}{finding}{bold:#}")?;
        }
        None => writeln!(out, "{bold}No sample of {event} passes the filters{bold:#}")?,
    }
    let attr = &table.profile.symbols().recording().events()[table.event].attr;
    let amount = match is_clock(attr) {
        true => format!("{} of CPU time", si(table.total.period as f64 / 1e9, "s")),
        false => format!("about {} events", si(table.total.period as f64, "")),
    };
    let shown = (table.shown != table.total)
        .then(|| format!("; the filters keep {}", grouped(table.shown.samples)));
    let samples = counted(table.total.samples, "sample");
    writeln!(out, "{dim}{samples}, {amount}{}{dim:#}", shown.unwrap_or_default())
}

fn is_clock(attr: &Attr) -> bool {
    const TASK_CLOCK: u64 = 1;
    attr.kind == kind::SOFTWARE && attr.config <= TASK_CLOCK
}

/// The row in a few words: its finest key, and the next.
fn subject(table: &ProfileTable, row: &ProfileRow) -> String {
    let columns = table.column_order();
    let cell = |column: &usize| match (table.options.keys[*column], table.text(row, *column)) {
        (key @ (SortKey::Pid | SortKey::Tid | SortKey::Cpu), text) => {
            format!("{} {text}", key.name())
        }
        (_, text) => text,
    };
    let subject = match columns.iter().take(2).map(cell).collect::<Vec<_>>().as_slice() {
        [finest, next] => format!("{finest} ({next})"),
        only => only.concat(),
    };
    printable(&subject).into_owned()
}

pub(crate) fn percent(part: Totals, whole: Totals) -> String {
    match part.percent_of(whole) {
        _ if part.samples == 0 => "-".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

fn write_rows(
    out: &mut Output,
    table: &ProfileTable,
    rows: &[&ProfileRow],
    layout: &Layout,
) -> io::Result<()> {
    let (children, order) = (table.options.children, table.column_order());
    let numbers = [
        Some(Column::Number(if children { "Self" } else { "Share" })),
        Some(Column::Text("")),
        children.then_some(Column::Number("Total")),
        Some(Column::Number("Samples")),
        layout.show_period.then_some(Column::Number("Period")),
    ];
    let keys = order.iter().map(|column| Column::Text(table.options.keys[*column].title()));
    let mut grid = table::Table::new(numbers.into_iter().flatten().chain(keys)).indent(2);
    for row in rows {
        let numbers = [
            Some(percent(row.own, table.total).into()),
            Some(Cell::styled(bar(row.own.percent_of(table.total)), style::BAD)),
            children.then(|| percent(row.with_children, table.total).into()),
            Some(grouped(row.own.samples).into()),
            layout.show_period.then(|| grouped(row.own.period).into()),
        ];
        let keys = order.iter().enumerate().map(|(nth, column)| {
            Cell::styled(
                table.text(row, *column),
                if nth == 0 { style::NAME } else { style::PLAIN },
            )
        });
        grid.row(numbers.into_iter().flatten().chain(keys));
    }
    grid.write(out)
}

fn write_main_paths(out: &mut Output, table: &ProfileTable) -> io::Result<()> {
    let graph = table.flame(MAIN_PATH_PERCENT);
    // Stacks of one frame say nothing that the table does not.
    if graph.iter().all(|branch| branch.depth == 0) {
        return Ok(());
    }
    let dim = out.style(style::DIM);
    writeln!(out, "\n  {dim}Call paths above {MAIN_PATH_PERCENT}%{dim:#}")?;
    write_tree(out, table, &graph, Direction::Callees)
}

fn write_calls(
    out: &mut Output,
    table: &ProfileTable,
    row: &ProfileRow,
    direction: Direction,
    threshold: f64,
) -> io::Result<()> {
    let (title, graph) = match (table.options.children, direction) {
        (true, Direction::Callees) => ("Called by", table.graph(row, direction, threshold)),
        (true, Direction::Callers) => ("Callers of", table.graph(row, direction, threshold)),
        (false, Direction::Callees) => ("Paths to", table.own_stacks(row, direction, threshold)),
        (false, Direction::Callers) => ("Callers of", table.own_stacks(row, direction, threshold)),
    };
    if graph.len() < 2 {
        return Ok(());
    }
    let bold = out.style(style::HEADING);
    writeln!(out, "\n  {bold}{title} {}{bold:#}", subject(table, row))?;
    write_tree(out, table, &graph, direction)
}

/// A stretch of a stack with no fork in it goes on one line.
fn write_tree(
    out: &mut Output,
    table: &ProfileTable,
    graph: &[Branch],
    direction: Direction,
) -> io::Result<()> {
    let placed = place(graph, Totals::default());
    let mut grid = table::Table::new([Column::Number(""), Column::Text("")]).indent(2);
    let mut prefixes = vec![String::new()];
    for run in placed.chunk_by(|_, next| next.continues) {
        let first = run[0];
        prefixes.truncate(first.branch.depth as usize + 1);
        let prefix = prefixes.last().cloned().unwrap_or_default();
        let (corner, below) = match (first.branch.depth, first.is_last) {
            (0, _) => ("", ""),
            (_, true) => ("└─ ", "   "),
            (_, false) => ("├─ ", "│  "),
        };
        prefixes.resize(prefixes.len() + run.len(), prefix.clone() + below);
        let frames: Vec<FrameId> = run.iter().map(|placed| placed.branch.frame).collect();
        let room = out.width().map(|width| width.saturating_sub(14 + prefix.chars().count()));
        let path = path(table, &frames, direction, room.unwrap_or(usize::MAX));
        grid.row([percent(first.branch.totals, table.total), format!("{prefix}{corner}{path}")]);
    }
    grid.write(out)
}

/// Drops frames from the start if there is no room, since the end is where the next fork is.
fn path(table: &ProfileTable, frames: &[FrameId], direction: Direction, room: usize) -> String {
    let arrow = if direction == Direction::Callees { " → " } else { " ← " };
    let labels = frames.chunk_by(|a, b| a == b).map(|same| match table.profile.label(same[0]) {
        label if same.len() == 1 => label,
        label => format!("{label} ×{}", same.len()),
    });
    let labels: Vec<String> = labels.collect();
    let mut used = 4;
    let fitting = labels.iter().rev().take_while(|label| {
        used += label.chars().count() + 3;
        used <= room
    });
    match labels.len() - fitting.count().max(1) {
        0 => labels.join(arrow),
        dropped => format!("…{arrow}{}", labels[dropped..].join(arrow)),
    }
}
