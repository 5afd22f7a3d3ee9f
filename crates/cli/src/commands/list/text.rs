//! The list for people.

use std::io::{self, Write};

use hwtally_events::{Category, Design, Encoding, Listed, Machine, Metric};
use hwtally_format::bytes::set_bits;
use hwtally_format::text::ranges;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::{style, text};
use itertools::Itertools;

use super::Args;
use super::search::{Found, Row};
use crate::output::Output;

/// One event, metric or group, ready to be shown.
struct Entry {
    name: String,
    description: String,
    problem: Option<String>,
    details: Vec<String>,
}

pub(super) fn write(
    out: &mut Output,
    machine: &Machine,
    found: &Found,
    args: &Args,
) -> io::Result<()> {
    let mut sections: Vec<(String, Vec<Entry>)> = Vec::new();
    for rows in found
        .events
        .chunk_by(|a, b| (a.item.category, &a.item.pmu) == (b.item.category, &b.item.pmu))
    {
        let entries = rows.iter().map(|row| event_entry(machine, row, args.details));
        sections.push((heading(&rows[0].item), entries.collect()));
    }
    sections.push(("Metrics, for -M".to_owned(), found.metrics.iter().map(metric_entry).collect()));
    let groups = found.groups.iter().map(|(name, members)| Entry {
        name: name.clone(),
        description: members.join(", "),
        problem: None,
        details: Vec::new(),
    });
    sections.push(("Metric groups, for -M".to_owned(), groups.collect()));
    sections.retain(|(_, entries)| !entries.is_empty());
    let bold = out.style(style::HEADING);
    for (index, (heading, entries)) in sections.iter_mut().enumerate() {
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{bold}{}{bold:#}", text::printable(heading))?;
        if args.no_desc {
            entries.iter_mut().for_each(|entry| entry.description.clear());
        }
        if args.details { write_blocks(out, entries)? } else { write_rows(out, entries)? }
    }
    Ok(())
}

fn heading(event: &Listed) -> String {
    match event.category {
        Category::Hardware => "Hardware events".to_owned(),
        Category::Cache => "Cache events".to_owned(),
        Category::Software => "Software events".to_owned(),
        Category::Tool => "Times".to_owned(),
        Category::Pmu => format!("Events of {}", event.pmu.as_deref().unwrap_or_default()),
        Category::Tracepoint => "Tracepoints".to_owned(),
    }
}

fn write_rows(out: &mut Output, entries: &[Entry]) -> io::Result<()> {
    let mut table = Table::new([Column::Text(""); 2]).indent(2);
    for entry in entries {
        table.row(match &entry.problem {
            Some(problem) => [
                Cell::styled(&entry.name, style::DIM),
                Cell::styled(format!("unavailable: {problem}"), style::DIM),
            ],
            None => [Cell::styled(&entry.name, style::NAME), Cell::from(&entry.description)],
        });
    }
    table.write(out)
}

fn write_blocks(out: &mut Output, entries: &[Entry]) -> io::Result<()> {
    let colour = out.style(style::NAME);
    for entry in entries {
        writeln!(out, "  {colour}{}{colour:#}", text::printable(&entry.name))?;
        let problem = entry.problem.as_ref().map(|problem| format!("unavailable: {problem}"));
        let lines = [&entry.description].into_iter().chain(&entry.details).chain(&problem);
        for line in lines.filter(|line| !line.is_empty()) {
            writeln!(out, "      {}", text::printable(line))?;
        }
    }
    Ok(())
}

fn event_entry(machine: &Machine, row: &Row<Listed>, detailed: bool) -> Entry {
    let event = &row.item;
    let mut description = event.description.clone();
    description.extend(event.aliases.iter().map(|alias| format!(" (also {alias})")));
    description.extend(event.deprecated.then_some(" (deprecated)"));
    let mut details = Vec::from_iter(event.terms.clone());
    details.extend(event.encoding.as_ref().filter(|_| detailed).map(|own| encoding(machine, own)));
    if event.scale != 1.0 || !event.unit.is_empty() {
        details.push(format!("each count is {:?} {}", event.scale, event.unit));
    }
    let description = description.trim_start().to_owned();
    Entry { name: event.name.clone(), description, problem: row.problem.clone(), details }
}

/// The attr's fields, then what they are on the hardware.
fn encoding(machine: &Machine, encoding: &Encoding) -> String {
    let words = Encoding::WORDS.into_iter().zip(encoding.words());
    let words = words.filter(|(name, value)| *name == "config" || *value != 0);
    let mut parts = vec![format!("type={}", encoding.kind)];
    parts.extend(words.map(|(name, value)| format!("{name}={value:#x}")));
    let mut parts = vec![parts.join(" ")];
    if let Some(placement) = machine.placement(encoding) {
        if placement.config != encoding.config {
            parts.push(format!("counts the CPU's event {:#x}", placement.config));
        }
        let pmu = encoding.pmu.as_ref().and_then(|name| machine.pmu(name));
        // Elsewhere any counter will do, or the code itself names one.
        if let Some(Design::Intel(_) | Design::Zen(_)) = pmu.and_then(|pmu| Some(pmu.core?.design))
            && placement.counters_known
        {
            for (mask, label) in
                [(placement.general, "counters"), (placement.fixed, "fixed counter")]
            {
                parts.extend(
                    (mask != 0)
                        .then(|| format!("{label} {}", ranges(&set_bits(mask).collect_vec()))),
                );
            }
        }
    }
    parts.join("; ")
}

fn metric_entry(row: &Row<Metric>) -> Entry {
    let metric = &row.item;
    let labelled = |label, text: &str| (!text.is_empty()).then(|| format!("{label}: {text}"));
    let details = [
        labelled("formula", &metric.formula),
        labelled("events", &metric.events.join(" ")),
        labelled("groups", &metric.groups.join(" ")),
    ];
    let unit = if metric.unit.is_empty() { String::new() } else { format!(" ({})", metric.unit) };
    let core_type = metric.pmu.as_ref().map(|pmu| format!(" [{pmu}]")).unwrap_or_default();
    Entry {
        name: format!("{}{core_type}", metric.name),
        description: format!("{}{unit}", metric.description),
        problem: row.problem.clone(),
        details: details.into_iter().flatten().collect(),
    }
}
