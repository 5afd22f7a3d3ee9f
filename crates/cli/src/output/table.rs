//! Aligned columns that fit the terminal.

use std::io::{self, Write};

use anstyle::Style;

use super::{Output, style, text};

const GAP: usize = 2;
/// A text column is never squeezed below this to fit the terminal.
const NARROWEST: usize = 12;
/// One very long name must not push every other row's later columns out of sight.
const WIDEST_PADDING: usize = 72;

/// A column's heading. Text is aligned left and may be shortened; numbers are neither.
#[derive(Clone, Copy)]
pub(crate) enum Column<'a> {
    Text(&'a str),
    Number(&'a str),
}

pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: text::printable(text.as_ref()).into_owned(), style }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, style::PLAIN)
    }
}

pub(crate) struct Table<'a> {
    columns: Vec<Column<'a>>,
    rows: Vec<Vec<Cell>>,
    indent: usize,
}

impl<'a> Table<'a> {
    /// With every heading empty, no heading row is written.
    pub(crate) fn new(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        let columns: Vec<Column> = columns.into_iter().collect();
        let headings: Vec<Cell> = columns
            .iter()
            .map(|(Column::Text(name) | Column::Number(name))| Cell::styled(name, style::DIM))
            .collect();
        let titled = headings.iter().any(|cell| !cell.text.is_empty());
        Self { columns, rows: if titled { vec![headings] } else { Vec::new() }, indent: 0 }
    }

    pub(crate) fn indent(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(crate) fn write(&self, out: &mut Output) -> io::Result<()> {
        let widths = self.widths(out.width());
        for row in &self.rows {
            let mut owed = self.indent;
            for ((cell, column), &width) in row.iter().zip(&self.columns).zip(&widths) {
                let shown = match out.width() {
                    Some(_) => text::shorten(&cell.text, width),
                    None => cell.text.as_str().into(),
                };
                let padding = width.saturating_sub(text::width(&shown));
                let before = if matches!(column, Column::Number(_)) { padding } else { 0 };
                owed += before;
                // Spaces are written only ahead of text, so that no line ends in them.
                if !shown.is_empty() {
                    let style = out.style(cell.style);
                    write!(out, "{:owed$}{style}{shown}{style:#}", "")?;
                    owed = 0;
                }
                owed += padding - before + GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn widths(&self, terminal: Option<usize>) -> Vec<usize> {
        let mut widths = vec![0; self.columns.len()];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width =
                    text::width(&cell.text).max(*width).min(terminal.unwrap_or(WIDEST_PADDING));
            }
        }
        let Some(terminal) = terminal else { return widths };
        let fixed = self.indent + GAP * widths.len().saturating_sub(1);
        while fixed + widths.iter().sum::<usize>() > terminal {
            let texts = widths.iter_mut().zip(&self.columns);
            let widest = texts.filter(|(_, column)| matches!(column, Column::Text(_)));
            match widest.map(|(width, _)| width).max() {
                Some(width) if *width > NARROWEST => *width -= 1,
                _ => break,
            }
        }
        widths
    }
}
