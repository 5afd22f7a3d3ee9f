//! Rows of several recordings, as perf lays out a table.

use std::io::{self, Write};

use hwtally_analysis::diff::{CodeName, EventSum, KeyPart, SummedRow};
use hwtally_analysis::profile::{SortKey, Totals};
use hwtally_format::record::CpuMode;
use hwtally_view::profile::Settings;
use hwtally_view::text::{printable, width};

const WIDEST_PADDING: usize = 200;

/// Figures, which are aligned right, and then each row's names.
pub(super) struct Table<'a> {
    /// Each figure's heading and width.
    pub(super) figures: Vec<(String, usize)>,
    pub(super) keys: &'a [SortKey],
    pub(super) rows: Vec<(Vec<String>, &'a SummedRow)>,
}

impl Table<'_> {
    pub(super) fn write(
        self,
        out: &mut impl Write,
        separator: Option<&str>,
        quiet: bool,
    ) -> io::Result<()> {
        let (count, keys) = (self.figures.len(), self.keys);
        let rows = Vec::from_iter(self.rows.into_iter().map(|(mut cells, row)| {
            cells.extend(keys.iter().zip(&row.key.0).map(|(key, part)| {
                let name = name(*key, part, row.cost.mode);
                // As in perf, a name never holds the separator.
                separator
                    .filter(|it| !it.is_empty())
                    .map_or(name.clone(), |it| name.replace(it, "."))
            }));
            cells
        }));
        let mut columns = self.figures;
        columns.extend(keys.iter().zip(count..).map(|(key, column)| {
            let widest = rows.iter().map(|cells| width(&cells[column])).max().unwrap_or(0);
            (key.heading().to_owned(), widest.clamp(key.heading().len(), WIDEST_PADDING))
        }));
        let line = |cells: &[String]| {
            let padded = cells.iter().zip(&columns).enumerate().map(|(at, (cell, (_, room)))| {
                let spaces = " ".repeat(room.saturating_sub(width(cell)));
                if at < count { spaces + cell } else { format!("{cell}{spaces}") }
            });
            separator.map_or_else(
                || Vec::from_iter(padded).join("  ").trim_end().to_owned(),
                |it| cells.join(it),
            )
        };
        if !quiet {
            writeln!(
                out,
                "# {}",
                line(&Vec::from_iter(columns.iter().map(|(title, _)| title.clone())))
            )?;
            if separator.is_none() {
                writeln!(
                    out,
                    "# {}\n#",
                    line(&Vec::from_iter(columns.iter().map(|(_, room)| ".".repeat(*room))))
                )?;
            }
        }
        let indent = if separator.is_none() { "  " } else { "" };
        rows.iter().try_for_each(|cells| writeln!(out, "{indent}{}", line(cells)))
    }
}

fn name(key: SortKey, part: &KeyPart, mode: Option<CpuMode>) -> String {
    let words = match part {
        KeyPart::Unknown => "[unknown]".to_owned(),
        KeyPart::Task { comm, id: Some(id) } => format!("{:7}:{comm}", id.cast_signed()),
        KeyPart::Number(cpu) if key == SortKey::Cpu => format!("{cpu:03}"),
        KeyPart::Address(address) => format!("{address:#018x}"),
        KeyPart::Code(function, _) if let CodeName::Address(address) = function.name => {
            format!("{address:#018x}")
        }
        other => other.to_string(),
    };
    match mode.filter(|_| matches!(key.base(), SortKey::Symbol | SortKey::Instruction)) {
        Some(mode) => format!("[{}] {}", mode.letter(), printable(&words)),
        None => printable(&words).into_owned(),
    }
}

pub(crate) struct Layout<'a> {
    pub(crate) show_samples: bool,
    pub(crate) separator: Option<&'a str>,
    pub(crate) quiet: bool,
}

/// The table of `perf report --stdio`, without call graphs.
pub(crate) fn write(
    out: &mut impl Write,
    events: &[EventSum],
    settings: &Settings,
    layout: &Layout,
) -> io::Result<()> {
    for event in events.iter().filter(|event| event.total.samples > 0) {
        let whole = event.whole(settings.relative);
        if !layout.quiet {
            writeln!(out, "# Samples: {} of event '{}'", whole.samples, printable(&event.name))?;
            writeln!(out, "# Event count (approx.): {}\n#", whole.period)?;
        }
        let own = if event.has_children { "Self" } else { "Overhead" };
        let columns = [("Children", 8), (own, 8), ("Samples", 12), ("Period", 12)];
        let are_shown = [event.has_children, true, layout.show_samples, settings.show_period];
        let rows = event.rows_above(whole, settings.least_row()).iter().map(|row| {
            let (own, share) =
                (row.cost.own.totals, |part: Totals| format!("{:.2}%", part.percent_of(whole)));
            let cells = [
                share(row.cost.with_children.totals),
                share(own),
                own.samples.to_string(),
                own.period.to_string(),
            ];
            (shown(cells, are_shown), row)
        });
        let figures = shown(columns.map(|(title, room)| (title.to_owned(), room)), are_shown);
        let table = Table { figures, keys: &settings.options.keys, rows: rows.collect() };
        table.write(out, layout.separator, layout.quiet)?;
        writeln!(out, "\n")?;
    }
    Ok(())
}

fn shown<T>(all: [T; 4], are_shown: [bool; 4]) -> Vec<T> {
    all.into_iter().zip(are_shown).filter_map(|(one, is_shown)| is_shown.then_some(one)).collect()
}
