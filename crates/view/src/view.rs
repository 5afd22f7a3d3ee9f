//! What a builder makes of a result, and a back end draws.

use std::any::Any;
use std::cmp::Reverse;
use std::rc::Rc;

use crate::block::{Block, FlameGraph, Text};
use crate::bytes::Highlight;
use crate::plots::Plot;
use crate::table::{Cell, Column, INDENT};
use crate::tree::Node;

/// How a view will be read. A builder may use it to choose what to put in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// From top to bottom, so long lists are cut and only the chief details are given.
    Print,
    /// In the browser or the page, where the reader opens what they want.
    Screen,
}

/// What every back end may say of a result's origin.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// The recording, or what was measured.
    pub name: String,
    /// The line under that name.
    pub subject: String,
    /// A few facts for the top of a page.
    pub facts: Vec<(&'static str, String)>,
    /// All that is known of how it was made.
    pub header: Vec<(&'static str, String)>,
    /// The flags that left samples out, if any did.
    pub slice: Option<String>,
    /// What may be wrong with the result.
    pub warnings: Vec<String>,
}

/// A result, ready to be drawn.
#[derive(Default)]
pub struct View<'a> {
    /// Its part of the browser's trail. If it is empty, the open tab's name stands in.
    pub title: String,
    /// Facts for the top of a page.
    pub facts: Vec<(&'static str, String)>,
    /// The finding.
    pub lead: Vec<Block>,
    /// The evidence: one after another in print and on a page, and as tabs in the browser.
    pub tabs: Vec<Tab<'a>>,
    /// The one that the browser opens on.
    pub first_tab: usize,
    /// One for each event. Only the page draws them, and it opens on the first.
    pub flames: Vec<FlameGraph<'a>>,
    /// What the result rests on: last in print, and under the finding on a screen.
    pub notes: Vec<Block>,
    /// Whether `q` quits the browser from here, even if it was opened from another view.
    pub is_main: bool,
    /// What its builder needs to make it again, from a newer result.
    pub bookmark: Option<Rc<dyn Any>>,
}

/// A section that is not worked out until it is drawn.
pub struct Tab<'a> {
    /// A word or two.
    pub name: String,
    /// Makes the section.
    pub build: Box<dyn Fn() -> Section<'a> + 'a>,
}

impl<'a> View<'a> {
    /// An empty one.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Adds a section.
    pub fn tab(mut self, name: &str, build: impl Fn() -> Section<'a> + 'a) -> Self {
        self.tabs.push(Tab { name: name.to_owned(), build: Box::new(build) });
        self
    }
}

type PerRow<'a, T> = Box<dyn Fn(usize) -> T + 'a>;
type PerSelection<'a, T> = Box<dyn Fn(Selection) -> T + 'a>;

/// A table, with what goes around it. Cells are worked out only as they are drawn, searched or
/// sorted, so it may have millions of rows. Make one with [`Rows`].
#[derive(Default)]
pub struct Section<'a> {
    /// Its heading on a page, if not the tab's name.
    pub heading: Option<&'static str>,
    /// What comes before the table.
    pub above: Vec<Block>,
    /// What comes after it, in print and on a page.
    pub below: Vec<Block>,
    /// The number of rows.
    pub len: usize,
    /// The spaces before each printed row.
    pub indent: usize,
    /// The column that the browser sorts by at first; `None` keeps the rows' own order.
    pub sorted_by: Option<usize>,
    /// The rows that matter most, in order. The browser starts on the first.
    pub hottest: Vec<usize>,
    /// In print, these rows are replaced by their details, ahead of the table.
    pub featured: Vec<usize>,
    /// Whether the rows are lines of code, whose order and spaces matter.
    pub is_listing: bool,
    /// The columns, each with the maker of its cells.
    pub columns: Vec<(Column<'static>, PerRow<'a, Cell>)>,
    /// What a row opens to, and the words for that in the browser's hints.
    pub detail: Option<(&'static str, PerRow<'a, View<'a>>)>,
    /// What a row expands to, likewise.
    pub tree: Option<(&'static str, PerRow<'a, Vec<Node>>)>,
    /// What the browser shows of the selected row. A page draws only its histogram.
    pub preview: Option<PerSelection<'a, Vec<Block>>>,
    /// A row's bytes in the picture above the table.
    pub highlight: Option<PerRow<'a, Highlight>>,
    /// Which rows to keep if not all fit. Without it, the first are kept.
    pub importance: Option<PerRow<'a, (u64, u64)>>,
    /// The browser's keys that are particular to this table.
    pub actions: Vec<Action<'a>>,
}

impl Section<'_> {
    /// A row's cells.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = Cell> {
        self.columns.iter().map(move |(_, cell)| cell(row))
    }

    /// The `most` most important rows, in their own order.
    pub fn chief_rows(&self, most: usize) -> Vec<usize> {
        let Some(importance) = &self.importance else { return (0..most.min(self.len)).collect() };
        let mut rows = Vec::from_iter(0..self.len);
        rows.sort_by_cached_key(|row| Reverse(importance(*row)));
        rows.truncate(most);
        rows.sort_unstable();
        rows
    }
}

/// What the browser's cursor is on.
#[derive(Clone, Copy, Debug)]
pub struct Selection {
    /// The row.
    pub row: usize,
    /// The [id](Node::id) of the node, if it is in the row's tree.
    pub node: Option<u32>,
}

/// A key of the browser.
#[derive(Clone, Copy)]
pub struct Key {
    /// The characters that do it. `\n` is Enter, and `+` any key that expands or collapses.
    pub keys: &'static str,
    /// A word for the foot of the screen; empty for none.
    pub hint: &'static str,
    /// A sentence for the list of keys; empty for none.
    pub help: &'static str,
}

/// A key, and what it does. There is no selection if there are no rows.
pub type Action<'a> = (Key, Box<dyn Fn(Option<Selection>) -> Option<Response<'a>> + 'a>);

/// What comes of a key.
pub enum Response<'a> {
    /// A view on top of this one.
    Open(View<'a>),
    /// A view in place of this one. The search and the order stay, if they can.
    Replace(View<'a>),
    /// This view closes, and the one beneath it is replaced.
    Return(View<'a>),
    /// The cursor goes to this row.
    Select(usize),
    /// This view closes.
    Back,
    /// Why nothing happened.
    Say(String),
}

/// Builds a [`Section`] from functions of its rows.
pub struct Rows<'a, Row> {
    row: Rc<dyn Fn(usize) -> Row + 'a>,
    section: Section<'a>,
}

impl<'a, T> Rows<'a, &'a T> {
    /// One row for each item.
    pub fn of(items: &'a [T]) -> Self {
        Self::new(items.len(), |at| &items[at])
    }
}

impl<'a, Row: 'a> Rows<'a, Row> {
    /// `len` rows, which `row` gives by their number.
    pub fn new(len: usize, row: impl Fn(usize) -> Row + 'a) -> Self {
        Self { row: Rc::new(row), section: Section { len, indent: INDENT, ..Section::default() } }
    }

    fn per_row<T>(&self, each: impl Fn(Row) -> T + 'a) -> PerRow<'a, T> {
        let row = Rc::clone(&self.row);
        Box::new(move |at| each(row(at)))
    }

    /// Adds a column.
    pub fn column(self, column: Column<'static>, cell: impl Fn(Row) -> Cell + 'a) -> Self {
        self.column_if(true, column, cell)
    }

    /// Adds a column if it is `wanted`.
    pub(crate) fn column_if(
        mut self,
        wanted: bool,
        column: Column<'static>,
        cell: impl Fn(Row) -> Cell + 'a,
    ) -> Self {
        let cell = self.per_row(cell);
        self.section.columns.extend(wanted.then_some((column, cell)));
        self
    }

    /// Drops the columns in which no row has a value.
    pub(crate) fn without_empty_columns(mut self) -> Self {
        let Section { len, columns, .. } = &mut self.section;
        columns.retain(|(_, cell)| (0..*len).any(|row| cell(row).has_value()));
        self
    }

    /// Lets each row open to a view of its own.
    pub fn detail(mut self, hint: &'static str, view: impl Fn(Row) -> View<'a> + 'a) -> Self {
        self.section.detail = Some((hint, self.per_row(view)));
        self
    }

    /// Lets each row expand to a tree.
    pub fn tree(mut self, hint: &'static str, tree: impl Fn(Row) -> Vec<Node> + 'a) -> Self {
        self.section.tree = Some((hint, self.per_row(tree)));
        self
    }

    /// Sets [`Section::preview`].
    pub fn preview(mut self, blocks: impl Fn(Row, Option<u32>) -> Vec<Block> + 'a) -> Self {
        let row = Rc::clone(&self.row);
        self.section.preview = Some(Box::new(move |at| blocks(row(at.row), at.node)));
        self
    }

    /// Sets [`Section::highlight`].
    pub fn highlight(mut self, bytes: impl Fn(Row) -> Highlight + 'a) -> Self {
        self.section.highlight = Some(self.per_row(bytes));
        self
    }

    /// Sets [`Section::importance`].
    pub(crate) fn importance(mut self, importance: impl Fn(Row) -> (u64, u64) + 'a) -> Self {
        self.section.importance = Some(self.per_row(importance));
        self
    }

    /// Adds a key that acts on the selected row and node.
    pub(crate) fn on_row(
        mut self,
        key: Key,
        act: impl Fn(Row, Option<u32>) -> Response<'a> + 'a,
    ) -> Self {
        let row = Rc::clone(&self.row);
        let act = move |at: Option<Selection>| at.map(|at| act(row(at.row), at.node));
        self.section.actions.push((key, Box::new(act)));
        self
    }

    /// Adds a key that needs no row.
    pub(crate) fn on_key(mut self, key: Key, act: impl Fn() -> Response<'a> + 'a) -> Self {
        self.section.actions.push((key, Box::new(move |_| Some(act()))));
        self
    }

    /// Makes some keys explain why they do nothing here.
    pub(crate) fn refusing(self, keys: &'static str, why: &'static str) -> Self {
        self.on_key(Key { keys, hint: "", help: "" }, || Response::Say(why.to_owned()))
    }

    /// The section, with nothing around its table yet.
    pub fn finish(self) -> Section<'a> {
        self.section
    }
}

impl View<'_> {
    /// Charts of values over time.
    pub fn of_plots(plots: Vec<Plot>) -> Self {
        Self::default().tab("Plots", move || {
            let above = vec![Block::Plots(plots.clone())];
            Section { heading: Some("Over time"), above, ..Section::default() }
        })
    }

    /// Lines of text, each of which is shown whole when it is selected.
    pub fn of_lines(title: &str, lines: Vec<String>) -> Self {
        let lines: Rc<[String]> = lines.into();
        Self::new(title).tab(title, move || {
            let lines = Rc::clone(&lines);
            let rows = Rows::new(lines.len(), move |at| lines[at].clone());
            let rows = rows.column(Column::Subject(""), Cell::from);
            rows.preview(|line, _| vec![Text::new(line).into()]).finish()
        })
    }
}
