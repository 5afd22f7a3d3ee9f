//! Typed columns and cells, how a width is shared among them, and a table of them as text.

use std::borrow::Cow;
use std::io;

use crate::number::{self, grouped};
use crate::style::{self, Style};
use crate::text::{self, Console, printable};

/// The spaces between two columns.
pub const GAP: usize = 2;
/// The spaces before a table that belongs to the sentence above it.
pub const INDENT: usize = 2;
/// A text column is never squeezed below this to fit the terminal.
const NARROWEST: usize = 12;
/// One very long name must not push every other row's later columns out of sight.
const WIDEST_PADDING: usize = 72;

/// A column's kind and heading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column<'a> {
    /// Aligned left, searched, and shortened if need be.
    Text(&'a str),
    /// The text that the table is about. Where there is a choice, it keeps the most room.
    Subject(&'a str),
    /// Aligned right, sorted largest first, and never shortened.
    Number(&'a str),
    /// For [`Cell::Bar`].
    Bar,
}

impl<'a> Column<'a> {
    /// Its heading, which may be empty.
    pub fn title(self) -> &'a str {
        match self {
            Self::Text(title) | Self::Subject(title) | Self::Number(title) => title,
            Self::Bar => "",
        }
    }

    /// Whether it holds words.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text(_) | Self::Subject(_))
    }

    /// The spaces before and after `text` that make it `width` wide, with the gap after it.
    pub fn padding(self, text: &str, width: usize) -> (usize, usize) {
        let spare = width.saturating_sub(text::width(text));
        if matches!(self, Self::Number(_)) { (spare, GAP) } else { (0, spare + GAP) }
    }
}

/// A value that knows how it is worded and sorted.
#[derive(Clone, Debug)]
pub enum Cell {
    /// Nothing.
    Blank,
    /// Words. They may come from a recording, and are escaped when they are drawn.
    Text(String, Style),
    /// Words that sort by a number, such as an address.
    Numbered(u64, String, Style),
    /// A count; `None` is drawn as a dash.
    Count(Option<u64>),
    /// A percentage, and its wording in print. Screens always give two decimals.
    Share(f64, fn(f64) -> String),
    /// A percentage, as a bar.
    Bar(f64),
}

impl Cell {
    /// Words in a style.
    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self::Text(text.as_ref().to_owned(), style)
    }

    /// A count, or a dash for 0.
    pub fn nonzero(count: u64) -> Self {
        Self::Count((count > 0).then_some(count))
    }

    /// Whether it has anything to say.
    pub fn has_value(&self) -> bool {
        !matches!(self, Self::Blank | Self::Count(None))
    }

    /// What it sorts by, if not by its words.
    pub fn sort_key(&self) -> Option<u64> {
        match *self {
            // The bits of positive floats are in the order of their values.
            Self::Share(percent, _) => Some(percent.to_bits()),
            Self::Count(count) => count,
            Self::Numbered(number, ..) => Some(number),
            _ => None,
        }
    }

    /// Its printable words, and their style.
    pub fn words(&self) -> (Cow<'_, str>, Style) {
        match self {
            Self::Blank => ("".into(), style::PLAIN),
            Self::Text(text, style) | Self::Numbered(_, text, style) => (printable(text), *style),
            Self::Count(None) => ("-".into(), style::PLAIN),
            Self::Count(Some(count)) => (grouped(*count).into(), style::PLAIN),
            Self::Share(percent, wording) => (wording(*percent).into(), style::PLAIN),
            Self::Bar(percent) => (number::bar(*percent).into(), style::BAD),
        }
    }

    /// The same for a screen.
    pub fn words_on_screen(&self) -> (Cow<'_, str>, Style) {
        match *self {
            Self::Count(None) => ("-".into(), style::DIM),
            Self::Share(percent, _) if percent > 0.0 && percent < 0.005 => {
                ("<0.01%".into(), style::PLAIN)
            }
            Self::Share(percent, _) => (format!("{percent:.2}%").into(), style::PLAIN),
            _ => self.words(),
        }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::styled(text, style::PLAIN)
    }
}

/// The room that a column asks for.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    /// Enough for every cell.
    pub wanted: usize,
    /// What it can be squeezed to.
    pub least: usize,
    /// It is squeezed as if it were this many times narrower.
    pub weight: usize,
}

/// What columns of these widths take, with the gaps between them.
pub fn total_width(widths: impl IntoIterator<Item = usize>) -> usize {
    widths.into_iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Narrows the widest column again and again, until all fit in `room` or none can give more.
pub fn squeeze(columns: &[Width], room: usize) -> Vec<usize> {
    let mut widths: Vec<usize> =
        columns.iter().map(|column| column.wanted.min(room.max(column.least))).collect();
    for _ in room..total_width(widths.iter().copied()) {
        let able = widths.iter_mut().zip(columns).filter(|(width, column)| **width > column.least);
        if let Some((width, _)) = able.max_by_key(|(width, column)| **width / column.weight) {
            *width -= 1;
        }
    }
    widths
}

/// Aligned columns that fit the terminal.
pub struct Table<'a> {
    columns: Vec<Column<'a>>,
    rows: Vec<Vec<(String, Style)>>,
    indent: usize,
}

impl<'a> Table<'a> {
    /// With every heading empty, no heading row is written.
    pub fn new(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        let columns: Vec<Column> = columns.into_iter().collect();
        let mut table = Self { columns: columns.clone(), rows: Vec::new(), indent: 0 };
        if columns.iter().any(|column| !column.title().is_empty()) {
            table.row(columns.iter().map(|column| Cell::styled(column.title(), style::DIM)));
        }
        table
    }

    /// Puts spaces before every line.
    pub fn indent(self, indent: usize) -> Self {
        Self { indent, ..self }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let words = |cell: Cell| {
            let (text, style) = cell.words();
            (text.into_owned(), style)
        };
        self.rows.push(cells.into_iter().map(Into::into).map(words).collect());
    }

    /// Prints it. Only a terminal has its text shortened.
    pub fn write(&self, out: &mut impl Console) -> io::Result<()> {
        let widths = self.widths(out.width());
        let widths =
            Vec::from_iter((0..).zip(widths).map(|(at, most)| (most, self.usual_width(at))));
        for row in &self.rows {
            let mut owed = self.indent;
            for (((text, style), column), &(width, usual)) in
                row.iter().zip(&self.columns).zip(&widths)
            {
                let shown = text::shorten(text, out.width().map_or(usize::MAX, |_| width));
                let (before, after) = column.padding(&shown, width.min(usual));
                owed += before;
                // Spaces are written only ahead of text, so that no line ends in them.
                if !shown.is_empty() {
                    let style = out.style(*style);
                    write!(out, "{:owed$}{style}{shown}{style:#}", "")?;
                    owed = 0;
                }
                owed += after;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The widest cell of a column, leaving out the few that are far wider than the rest: one long
    /// C++ name must not pad every row.
    fn usual_width(&self, column: usize) -> usize {
        const NEVER_UNUSUAL: usize = 60;
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        let mut widths = Vec::from_iter(cells.map(|(text, _)| text::width(text)));
        widths.sort_unstable();
        let limit = widths.get(widths.len() / 2).map_or(0, |median| 2 * median).max(NEVER_UNUSUAL);
        widths.into_iter().rfind(|&width| width <= limit).unwrap_or(0)
    }

    fn widths(&self, terminal: Option<usize>) -> Vec<usize> {
        let columns = self.columns.iter().enumerate().map(|(index, column)| {
            let cells = self.rows.iter().filter_map(|row| row.get(index));
            let widest = cells.map(|(text, _)| text::width(text)).max().unwrap_or(0);
            let wanted = widest.min(terminal.unwrap_or(WIDEST_PADDING));
            Width { wanted, least: if column.is_text() { NARROWEST } else { wanted }, weight: 1 }
        });
        let room = terminal.map_or(usize::MAX, |terminal| terminal.saturating_sub(self.indent));
        squeeze(&columns.collect::<Vec<_>>(), room)
    }
}
