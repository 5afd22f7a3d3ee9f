//! The table of `perf report --stdio`.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::OnceLock;

use hwtally_analysis::profile::{ProfileRow, ProfileTable, SortKey, Totals, Value, Weight};
use hwtally_view::number::{hex_digits, page_size};
use hwtally_view::profile::Settings;
use hwtally_view::text::{printable, width};
use rayon::prelude::*;

use super::call_graph::write_graph;
use super::graph_style::GraphStyle;

/// Rows are formatted this many at a time, in parallel where there is more than one such batch.
const BATCH_SIZE: usize = 1024;
const BATCHES_IN_FLIGHT: usize = 8;
const WIDEST_RESERVED: usize = 400;
/// One function's name can be thousands of characters, and the other rows are not padded to that.
const WIDEST_PADDING: usize = 200;

pub(crate) struct Layout<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) graph: GraphStyle,
    pub(crate) show_samples: bool,
    pub(crate) separator: Option<&'a str>,
    pub(crate) quiet: bool,
}

#[derive(Clone, Copy)]
enum Column {
    Children,
    Own,
    Samples,
    Period,
    Key(usize),
}

pub(crate) fn write(
    out: &mut impl Write,
    tables: &[ProfileTable],
    layout: &Layout,
) -> io::Result<()> {
    if let Some(table) = tables.first().filter(|_| !layout.quiet) {
        let lost = table.profile.symbols().recording().statistics().lost_samples;
        writeln!(out, "#\n# Total Lost Samples: {lost}\n#")?;
    }
    for table in tables {
        let printer = Printer::new(table, layout);
        if !layout.quiet {
            printer.write_heading(out)?;
        }
        for rows in printer.rows.chunks(BATCH_SIZE * BATCHES_IN_FLIGHT) {
            for text in in_batches(rows, |rows| printer.format(rows)) {
                out.write_all(text.as_bytes())?;
            }
        }
        writeln!(out, "\n")?;
    }
    Ok(())
}

fn in_batches<T: Send>(
    rows: &[ProfileRow],
    each: impl Fn(&[ProfileRow]) -> T + Send + Sync,
) -> Vec<T> {
    if rows.len() <= BATCH_SIZE {
        vec![each(rows)]
    } else {
        rows.par_chunks(BATCH_SIZE).map(each).collect()
    }
}

/// A cell's text and width, once some row has needed them.
type KeptCell = OnceLock<(Box<str>, usize)>;

struct Printer<'a> {
    table: &'a ProfileTable<'a>,
    layout: &'a Layout<'a>,
    rows: &'a [ProfileRow],
    columns: Vec<(Column, usize)>,
    /// By key, then by value id.
    cells: Vec<Vec<KeptCell>>,
}

impl<'a> Printer<'a> {
    fn new(table: &'a ProfileTable, layout: &'a Layout) -> Self {
        let numbers = [
            (Column::Children, 8, table.options.children),
            (Column::Own, 8, true),
            (Column::Samples, 12, layout.show_samples),
            (Column::Period, 12, layout.settings.show_period),
        ];
        let numbers =
            numbers.into_iter().filter(|column| column.2).map(|column| (column.0, column.1));
        let rows = table.rows_above(layout.settings.least_row());
        let kept_cells = |column| {
            // With about as many values as rows, keeping them would save nothing.
            let count = Some(table.value_ids(column)).filter(|count| 4 * count < rows.len());
            vec![KeptCell::new(); count.unwrap_or(0)]
        };
        let cells = (0..table.options.keys.len()).map(kept_cells).collect();
        let mut printer = Self { table, layout, rows, columns: numbers.collect(), cells };
        let widths = in_batches(rows, |rows| printer.key_widths(rows));
        for (index, key) in table.options.keys.iter().enumerate() {
            let widest = widths.iter().map(|widths| widths[index]).max().unwrap_or(0);
            printer
                .columns
                .push((Column::Key(index), widest.clamp(key.heading().len(), WIDEST_PADDING)));
        }
        printer
    }

    fn key_widths(&self, rows: &[ProfileRow]) -> Vec<usize> {
        let (mut widths, mut scratch) = (vec![0; self.cells.len()], String::new());
        for row in rows {
            for (index, widest) in widths.iter_mut().enumerate() {
                *widest = self.cell(&mut scratch, row, Column::Key(index)).1.max(*widest);
            }
        }
        widths
    }

    fn heading(&self, column: Column) -> &'static str {
        match column {
            Column::Children => "Children",
            Column::Own if self.table.options.children => "Self",
            Column::Own => "Overhead",
            Column::Samples => "Samples",
            Column::Period => "Period",
            Column::Key(index) => match self.table.options.keys[index] {
                SortKey::Tid if !self.table.options.keys.contains(&SortKey::Pid) => "Pid:Command",
                key => key.heading(),
            },
        }
    }

    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let table = self.table;
        let (count, unit) = match table.total.samples {
            count @ ..=1000 => (count, ' '),
            count @ ..1_001_000 => (count / 1000, 'K'),
            count => (count / 1_000_000, 'M'),
        };
        writeln!(out, "# Samples: {count}{unit} of event '{}'", printable(table.event_name()))?;
        if self.layout.settings.query.weight == Weight::Latency {
            let keys: Vec<_> = table.options.keys.iter().map(|key| key.name()).collect();
            writeln!(
                out,
                "# Total weight : {}\n# Sort order   : {}",
                table.total.cost,
                keys.join(",")
            )?;
        } else {
            writeln!(out, "# Event count (approx.): {}", table.total.period)?;
        }
        let headings = self.columns.iter().map(|&(column, width)| match column {
            _ if self.layout.separator.is_some() => self.heading(column).to_owned(),
            Column::Key(_) => format!("{:<width$}", self.heading(column)),
            _ => format!("{:>width$}", self.heading(column)),
        });
        let separator = self.layout.separator;
        writeln!(out, "#\n# {}", headings.collect::<Vec<_>>().join(separator.unwrap_or("  ")))?;
        if separator.is_none() {
            let dots: Vec<_> = self.columns.iter().map(|(_, width)| ".".repeat(*width)).collect();
            writeln!(out, "# {}\n#", dots.join("  "))?;
        }
        Ok(())
    }

    fn format(&self, rows: &[ProfileRow]) -> String {
        let line_width: usize = self.columns.iter().map(|(_, width)| width + 2).sum();
        let mut text = String::with_capacity(rows.len() * line_width.min(WIDEST_RESERVED));
        let mut scratch = String::new();
        for row in rows {
            let mut owed = 2;
            for (index, &(column, room)) in self.columns.iter().enumerate() {
                let (cell, width) = self.cell(&mut scratch, row, column);
                let is_name = matches!(column, Column::Key(_));
                if let Some(separator) = self.layout.separator {
                    text.push_str(if index == 0 { "" } else { separator });
                    // As in perf, a name never holds the separator.
                    text.push_str(&if is_name {
                        cell.replace(separator, ".")
                    } else {
                        cell.to_owned()
                    });
                    continue;
                }
                let padding = room.saturating_sub(width);
                let before = if is_name { 0 } else { padding };
                push_spaces(&mut text, owed + before);
                text.push_str(cell);
                owed = padding - before + 2;
            }
            text.push('\n');
            if self.table.has_stacks() {
                write_graph(&mut text, self.table, row, self.layout.graph, self.layout.settings);
            }
        }
        text
    }

    /// A cell's text and its width.
    #[inline(always)]
    fn cell<'s>(
        &'s self,
        scratch: &'s mut String,
        row: &ProfileRow,
        column: Column,
    ) -> (&'s str, usize) {
        scratch.clear();
        let percent = |totals: Totals| totals.percent_of(self.table.total);
        match column {
            // Most rows of a long table are this, and formatting a float is slow.
            Column::Own if percent(row.own) < 0.004 => return ("0.00%", 5),
            Column::Own => _ = write!(scratch, "{:.2}%", percent(row.own)),
            Column::Children => _ = write!(scratch, "{:.2}%", percent(row.with_children)),
            Column::Samples => scratch.push_str(itoa::Buffer::new().format(row.own.samples)),
            Column::Period => scratch.push_str(itoa::Buffer::new().format(row.own.period)),
            Column::Key(index) => {
                match self.table.value_id(row, index).and_then(|id| self.cells[index].get(id)) {
                    Some(kept) => {
                        let (text, width) = kept.get_or_init(|| {
                            self.push_key(scratch, row, index);
                            (scratch.as_str().into(), width(scratch))
                        });
                        return (text, *width);
                    }
                    None => self.push_key(scratch, row, index),
                }
            }
        }
        (scratch, width(scratch))
    }

    fn push_key(&self, cell: &mut String, row: &ProfileRow, index: usize) {
        let (table, key) = (self.table, self.table.options.keys[index]);
        let frame = table.profile.frame(table.frame(row));
        use SortKey::{CacheLine, DataSymbol, Instruction, PhysicalAddress, Symbol};
        if matches!(key, Symbol | Instruction | DataSymbol | CacheLine | PhysicalAddress) {
            cell.push('[');
            cell.push(table.mode(row).letter());
            cell.push_str("] ");
        }
        match (key, table.value(row, index)) {
            (SortKey::Pid | SortKey::Tid, _) => {
                let (timeline, task) =
                    (table.profile.symbols().recording().timeline(), table.task(row));
                let id = if key == SortKey::Pid { task.pid } else { task.tid };
                let comm = timeline.comm(timeline.last_seen(task.pid, id));
                let _ = write!(cell, "{:7}:{}", id as i32, printable(&comm));
            }
            (SortKey::Cpu, Value::Number(cpu)) => _ = write!(cell, "{cpu:03}"),
            (SortKey::DataPageSize | SortKey::CodePageSize, Value::Number(size)) => {
                cell.push_str(&page_size(size));
            }
            (_, Value::Text(text)) => cell.push_str(&printable(&text)),
            (_, Value::Number(number)) => cell.push_str(itoa::Buffer::new().format(number)),
            (_, Value::Address(address)) => push_address(cell, address),
            (SortKey::Symbol, _) if let Some(offset) = frame.address() => {
                push_address(cell, offset);
            }
            (SortKey::Srcline, _) => {
                cell.push_str(&printable(&table.profile.label(table.frame(row))))
            }
            (SortKey::Symbol | SortKey::Dso | SortKey::DataDso | SortKey::Srcfile, _) => {
                cell.push_str("[unknown]")
            }
            (_, Value::Unknown) => cell.push_str("N/A"),
        }
        if key == SortKey::Symbol && frame.is_inlined() {
            cell.push_str(" (inlined)");
        }
    }
}

fn push_address(cell: &mut String, address: u64) {
    cell.push_str("0x");
    cell.push_str(str::from_utf8(&hex_digits(address)).unwrap_or_default());
}

#[inline]
fn push_spaces(text: &mut String, count: usize) {
    // Copying a fixed size and taking some back is quicker than copying a size that varies.
    let end = text.len() + count;
    while text.len() < end {
        text.push_str("                                                                ");
    }
    text.truncate(end);
}
