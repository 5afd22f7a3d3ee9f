//! The usual table, with a line for each row.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::sync::OnceLock;

use hwtally_analysis::profile::{ProfileRow, ProfileTable, Value};
use hwtally_view::text::width;
use rayon::prelude::*;

use super::cells::{push_figure, push_key, push_spaces};
use super::fields::{Field, Figure};
use super::group::Group;
use super::layout::{Layout, WIDEST_PADDING, key_heading};
use crate::perf::call_graph::write_graph;

/// Rows are formatted this many at a time, in parallel where there is more than one such batch.
const BATCH_SIZE: usize = 1024;
const BATCHES_IN_FLIGHT: usize = 8;
const WIDEST_RESERVED: usize = 400;

#[derive(Clone, Copy)]
enum Column {
    Figure(Figure),
    /// By its index among the table's keys.
    Key(usize),
}

pub(super) fn write(out: &mut impl Write, group: &Group, layout: &Layout) -> io::Result<()> {
    let (columns, mut rows) = (columns(group, layout), group.rows(layout.settings.least_row()));
    if layout.orders_by_fields {
        let order = |row: &ProfileRow| {
            Vec::from_iter(columns.iter().map(|column| Order::of(group, row, *column)))
        };
        rows.to_mut().sort_by_cached_key(order);
    }
    let printer = Printer::new(group, layout, &columns, &rows);
    if !layout.quiet {
        printer.write_heading(out)?;
    }
    for rows in rows.chunks(BATCH_SIZE * BATCHES_IN_FLIGHT) {
        for text in in_batches(rows, |rows| printer.format(rows)) {
            out.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}

fn columns(group: &Group, layout: &Layout) -> Vec<Column> {
    let options = &group.leader().options;
    let column = |field: &Field| match *field {
        Field::Figure(Figure::Children) if !options.children => None,
        Field::Figure(figure) => Some(Column::Figure(figure)),
        Field::Key(key) => options.keys.iter().position(|own| *own == key).map(Column::Key),
    };
    layout.fields.iter().filter_map(column).collect()
}

/// Figures go from high to low, and keys from low to high.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Figures(Reverse<Vec<u64>>),
    Number(u64),
    Text(String),
    Unknown,
}

impl Order {
    fn of(group: &Group, row: &ProfileRow, column: Column) -> Self {
        match column {
            Column::Figure(figure) => Self::Figures(Reverse(group.amounts(row, figure))),
            Column::Key(index) => match group.leader().value(row, index) {
                Value::Number(number) | Value::Address(number) => Self::Number(number),
                Value::Text(text) => Self::Text(text.into_owned()),
                Value::Unknown => Self::Unknown,
            },
        }
    }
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
    group: &'a Group<'a>,
    table: &'a ProfileTable<'a>,
    layout: &'a Layout<'a>,
    columns: Vec<(Column, usize)>,
    /// By key, then by value id.
    cells: Vec<Vec<KeptCell>>,
}

impl<'a> Printer<'a> {
    fn new(group: &'a Group, layout: &'a Layout, columns: &[Column], rows: &[ProfileRow]) -> Self {
        let table = group.leader();
        let kept_cells = |column| {
            // With about as many values as rows, keeping them would save nothing.
            let count = Some(table.value_ids(column)).filter(|count| 4 * count < rows.len());
            vec![KeptCell::new(); count.unwrap_or(0)]
        };
        let cells = (0..table.options.keys.len()).map(kept_cells).collect();
        let mut printer = Self { group, table, layout, columns: Vec::new(), cells };
        let widths = in_batches(rows, |rows| printer.key_widths(rows));
        let width = |column| match column {
            Column::Figure(figure) => figure.width() * group.members.len(),
            Column::Key(index) => {
                let widest = widths.iter().map(|widths| widths[index]).max().unwrap_or(0);
                widest.clamp(table.options.keys[index].heading().len(), WIDEST_PADDING)
            }
        };
        printer.columns = columns.iter().map(|&column| (column, width(column))).collect();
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
        let options = &self.table.options;
        match column {
            Column::Figure(figure) => {
                figure.heading(options.children && !self.layout.orders_by_fields)
            }
            Column::Key(index) => key_heading(options.keys[index], &options.keys),
        }
    }

    fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let headings = self.columns.iter().map(|&(column, width)| match column {
            _ if self.layout.separator.is_some() => self.heading(column).to_owned(),
            Column::Key(_) => format!("{:<width$}", self.heading(column)),
            Column::Figure(_) => format!("{:>width$}", self.heading(column)),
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
            if self.table.has_stacks() && self.table.rank(row).samples > 0 {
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
        let index = match column {
            Column::Key(index) => index,
            Column::Figure(figure) => {
                self.push_figures(scratch, row, figure);
                return (scratch, scratch.len());
            }
        };
        match self.table.value_id(row, index).and_then(|id| self.cells[index].get(id)) {
            Some(kept) => {
                let (text, width) = kept.get_or_init(|| {
                    push_key(scratch, self.table, row, index);
                    (scratch.as_str().into(), width(scratch))
                });
                (text, *width)
            }
            None => {
                push_key(scratch, self.table, row, index);
                (scratch, width(scratch))
            }
        }
    }

    /// One figure for each event. The first is padded with the whole cell.
    #[inline(always)]
    fn push_figures(&self, cell: &mut String, row: &ProfileRow, figure: Figure) {
        for member in &self.group.members {
            let start = cell.len();
            push_figure(cell, figure, member.amount(row, figure), member.table.total);
            if start > 0 {
                let room = if self.layout.separator.is_some() { 0 } else { figure.width() };
                cell.insert_str(start, &" ".repeat(room.saturating_sub(cell.len() - start).max(1)));
            }
        }
    }
}
