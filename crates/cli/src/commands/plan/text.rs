//! A plan for people: the verdict, then each group.

use std::io::{self, Write};

use hwtally_view::number::counted;
use hwtally_view::style;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::text::printable;

use super::view::{GroupView, MetricView, Row, View};
use crate::output::Output;

/// A row names at most this many of the metrics that read it.
const METRICS_NAMED: usize = 3;

pub(super) fn write(out: &mut Output, view: &View) -> io::Result<()> {
    if view.groups.is_empty() && !view.problems.is_empty() {
        return Ok(());
    }
    let (heading, dim) = (out.style(style::HEADING), out.style(style::DIM));
    writeln!(out, "{heading}{}{heading:#}", verdict(view))?;
    for pmu in view.pmus {
        writeln!(out, "{dim}{}: {}{dim:#}", printable(&pmu.name), pmu.description)?;
    }
    if view.turns > 1 {
        let turns = view.turns;
        writeln!(
            out,
            "The kernel would let groups disturb each other, so they run in {turns} turns."
        )?;
    }
    let numbered = numbered_groups(view);
    for (number, &index) in (1..).zip(&numbered) {
        write_group(out, number, &view.groups[index], view.turns)?;
    }
    let software = view.groups.iter().filter(|group| is_lone_software(group));
    let software = software.flat_map(|view| &view.group.members).map(|member| &*member.event.name);
    let free: Vec<&str> = software.chain(view.timers.iter().copied()).collect();
    if !free.is_empty() {
        writeln!(out, "\nNeed no counter: {}", printable(&free.join(", ")))?;
    }
    if !view.metrics.is_empty() {
        writeln!(out, "\n{heading}Metrics{heading:#}")?;
        let mut table = Table::new([Column::Text(""); 2]).indent(2);
        for metric in &view.metrics {
            table.row([
                Cell::styled(metric.name, style::NAME),
                whereabouts(metric, &numbered).into(),
            ]);
        }
        table.write(out)?;
    }
    Ok(())
}

fn is_lone_software(GroupView { group, rows }: &GroupView) -> bool {
    matches!(&rows[..], [row] if row.member.counter.is_none()) && group.share.is_some()
}

/// The groups that are worth a table.
fn numbered_groups(view: &View) -> Vec<usize> {
    (0..view.groups.len()).filter(|&index| !is_lone_software(&view.groups[index])).collect()
}

fn verdict(view: &View) -> String {
    let groups: Vec<_> =
        numbered_groups(view).into_iter().map(|index| &view.groups[index]).collect();
    let rest = if view.problems.is_empty() { "" } else { " The rest cannot be counted." };
    let rows = groups.iter().flat_map(|group| &group.rows);
    let events = rows.filter(|row| row.member.added.is_none()).count();
    if events == 0 {
        return format!("No counter is in use.{rest}");
    }
    let shares: Option<Vec<f64>> = groups.iter().map(|view| view.group.share).collect();
    let time = match shares.map(|shares| shares.into_iter().fold(1.0, f64::min)) {
        None => String::new(),
        Some(1.0) => ", counting all the time".into(),
        Some(least) => format!(", multiplexed: some count only {} of the time", percent(least)),
    };
    let groups = counted(groups.len() as u64, "group");
    format!("{} in {groups}{time}.{rest}", counted(events as u64, "event"))
}

fn percent(share: f64) -> String {
    let decimals = usize::from(share > 0.0 && share < 0.1);
    format!("{:.decimals$}%", share * 100.0)
}

fn write_group(out: &mut Output, number: usize, view: &GroupView, turns: usize) -> io::Result<()> {
    let GroupView { group, rows } = view;
    let mut facts: Vec<String> = group.pmu.iter().map(|pmu| printable(pmu).into_owned()).collect();
    facts.push(match group.share {
        Some(share) => format!("{} of the time", percent(share)),
        None => "share of time unknown".into(),
    });
    if turns > 1 {
        facts.push(format!("turn {}", group.turn + 1));
    }
    let heading = out.style(style::HEADING);
    writeln!(out, "\n{heading}Group {number}{heading:#}  {}", facts.join(", "))?;

    let mut in_opening_order: Vec<&Row> = rows.iter().collect();
    in_opening_order.sort_by_key(|row| row.position);
    let columns = [Column::Text(""), Column::Text(""), Column::Number(""), Column::Text("")];
    let mut table = Table::new(columns).indent(2);
    for row in in_opening_order {
        table.row([
            row.member.counter.map_or("-".into(), |counter| counter.to_string()).into(),
            Cell::styled(&row.member.event.name, style::NAME),
            row.config().map(|config| format!("{config:#x}")).unwrap_or_default().into(),
            Cell::styled(remark(row), style::DIM),
        ]);
    }
    table.write(out)?;
    write_registers(out, &group.registers)?;
    for member in &group.members {
        if let Some(why) = member.added {
            writeln!(out, "  {} was added: {why}.", member.event.name)?;
        }
    }
    Ok(())
}

fn write_registers(out: &mut Output, registers: &[(String, u64)]) -> io::Result<()> {
    const PER_LINE: usize = 3;
    let digits = if registers.iter().any(|(_, value)| value >> 32 != 0) { 16 } else { 8 };
    let mut table = Table::new([Column::Number(""); PER_LINE]).indent(2);
    for line in registers.chunks(PER_LINE) {
        table.row(line.iter().map(|(name, value)| {
            Cell::styled(format!("{} 0x{value:0digits$x}", name.to_uppercase()), style::DIM)
        }));
    }
    table.write(out)
}

fn remark(row: &Row) -> String {
    let mut parts = Vec::new();
    parts.extend(row.member.added.map(|_| "added".to_owned()));
    parts.extend(row.replaces.map(|code| format!("in place of {code:#x}")));
    match row.metrics.len() {
        0 => {}
        1..=METRICS_NAMED => parts.push(format!("for {}", row.metrics.join(", "))),
        many => parts.push(format!("for {many} metrics")),
    }
    parts.join("; ")
}

fn whereabouts(metric: &MetricView, numbered: &[usize]) -> String {
    let positions = metric.groups.iter().filter_map(|index| numbered.binary_search(index).ok());
    let numbers: Vec<_> = positions.map(|position| (position + 1).to_string()).collect();
    let place = match numbers.len() {
        _ if !metric.is_complete => return "cannot be counted".into(),
        0 => "needs no counter".into(),
        1 => format!("group {}", numbers[0]),
        _ => format!("groups {}", numbers.join(", ")),
    };
    metric.split.map_or(place.clone(), |why| format!("{place}: {why}"))
}
