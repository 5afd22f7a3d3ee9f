//! A screen as the user has arranged it: its order, its search, its open rows and its cursor.

mod draw;

use std::cmp::Reverse;
use std::collections::HashMap;

use hwtally_format::text::printable;

use crate::grid::{Column, Kind};
use crate::keys::{Fold, Motion};
use crate::screen::{Screen, Selection};
use crate::tree::{self, Twig};

/// One line of the list: a row, or a twig of its tree.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Item {
    row: usize,
    twig: Option<usize>,
}

pub(crate) struct Pane<'r> {
    pub(crate) screen: Box<dyn Screen<'r> + 'r>,
    columns: Vec<Column>,
    sort: Option<usize>,
    reversed: bool,
    search: String,
    /// The rows that match the search, in order.
    order: Vec<usize>,
    /// By row, for those that are expanded.
    trees: HashMap<usize, Vec<Twig>>,
    items: Vec<Item>,
    cursor: usize,
    /// The first item on the screen; `None` puts the cursor in the middle.
    top: Option<usize>,
    page: usize,
    skipped_columns: usize,
    /// The most that each column, and the lines below the list, have needed. Nothing shrinks as
    /// the cursor moves, so the screen holds still.
    widths: Vec<usize>,
    below: usize,
}

impl<'r> Pane<'r> {
    pub(crate) fn new(screen: Box<dyn Screen<'r> + 'r>) -> Self {
        let mut pane = Self {
            screen,
            columns: Vec::new(),
            sort: None,
            reversed: false,
            search: String::new(),
            order: Vec::new(),
            trees: HashMap::new(),
            items: Vec::new(),
            cursor: 0,
            top: None,
            page: 1,
            skipped_columns: 0,
            widths: Vec::new(),
            below: 0,
        };
        pane.reload();
        pane
    }

    /// Starts over with the screen's new rows. The search stays, as does the sort if it can.
    pub(crate) fn reload(&mut self) {
        let columns = self.screen.columns();
        if columns != self.columns {
            (self.sort, self.reversed, self.skipped_columns) = (self.screen.sorted_by(), false, 0);
        }
        (self.widths, self.below) = (vec![0; columns.len()], 0);
        self.columns = columns;
        self.trees.clear();
        self.arrange((0..self.screen.rows()).collect());
        if let Some(row) = self.screen.start() {
            self.select(row);
        }
    }

    /// Lists those of `rows` that match the search, in order, from the top.
    fn arrange(&mut self, mut rows: Vec<usize>) {
        let sought = self.search.to_lowercase();
        if !sought.is_empty() {
            rows.retain(|row| self.holds(*row, &sought));
        }
        // Ties keep the screen's own order.
        rows.sort_unstable();
        match self.sort {
            Some(column) if self.columns[column].is_text() => rows.sort_by_cached_key(|row| {
                let cell = self.screen.cell(*row, column);
                (cell.number(), cell.into_words().0.to_lowercase())
            }),
            Some(column) => {
                rows.sort_by_cached_key(|row| Reverse(self.screen.cell(*row, column).number()));
            }
            None => {}
        }
        if self.reversed {
            rows.reverse();
        }
        self.order = rows;
        self.list();
        (self.cursor, self.top) = (0, None);
    }

    fn holds(&self, row: usize, sought: &str) -> bool {
        (0..self.columns.len()).filter(|column| self.columns[*column].is_text()).any(|column| {
            printable(&self.screen.cell(row, column).into_words().0).to_lowercase().contains(sought)
        })
    }

    fn list(&mut self) {
        self.items.clear();
        for &row in &self.order {
            self.items.push(Item { row, twig: None });
            if let Some(tree) = self.trees.get(&row) {
                self.items.extend(tree::visible(tree).map(|twig| Item { row, twig: Some(twig) }));
            }
        }
    }

    fn go_to(&mut self, item: Item) {
        self.cursor = self.items.iter().position(|other| *other == item).unwrap_or(0);
    }

    pub(crate) fn select(&mut self, row: usize) {
        self.go_to(Item { row, twig: None });
        self.top = None;
    }

    pub(crate) fn selection(&self) -> Option<Selection> {
        let Item { row, twig } = *self.items.get(self.cursor)?;
        Some(Selection { row, frame: twig.and_then(|twig| self.trees[&row][twig].frame) })
    }

    /// The cursor's line, from 1, and the number of lines.
    pub(crate) fn position(&self) -> (usize, usize) {
        ((self.cursor + 1).min(self.items.len()), self.items.len())
    }

    pub(crate) fn step(&mut self, motion: Motion) {
        let (cursor, top) = (self.cursor, self.top.unwrap_or(0));
        let (cursor, top) = match motion {
            Motion::Up => (cursor.saturating_sub(1), top),
            Motion::Down => (cursor + 1, top),
            Motion::PageUp => (cursor.saturating_sub(self.page), top.saturating_sub(self.page)),
            Motion::PageDown => (cursor + self.page, top + self.page),
            Motion::First => (0, top),
            Motion::Last => (usize::MAX, top),
        };
        self.cursor = cursor.min(self.items.len().saturating_sub(1));
        self.top = self.top.and(Some(top));
    }

    pub(crate) fn search(&self) -> &str {
        &self.search
    }

    pub(crate) fn set_search(&mut self, search: &str) {
        let narrows = search.starts_with(&self.search);
        let selected = self.selection().filter(|_| search.is_empty());
        search.clone_into(&mut self.search);
        let rows = if narrows { self.order.clone() } else { (0..self.screen.rows()).collect() };
        self.arrange(rows);
        if let Some(selected) = selected {
            self.select(selected.row);
        }
    }

    /// Sorts by the next column to one side. The rows' own order is among the choices if the
    /// screen starts with it.
    pub(crate) fn move_sort(&mut self, rightwards: bool) {
        let sortable =
            (0..self.columns.len()).filter(|column| self.columns[*column].kind != Kind::Bar);
        let own = self.screen.sorted_by().is_none().then_some(None);
        let choices: Vec<Option<usize>> = own.into_iter().chain(sortable.map(Some)).collect();
        let current = choices.iter().position(|choice| *choice == self.sort).unwrap_or(0);
        let step = if rightwards { 1 } else { choices.len() - 1 };
        (self.sort, self.reversed) = (choices[(current + step) % choices.len()], false);
        self.arrange(self.order.clone());
    }

    pub(crate) fn reverse(&mut self) {
        self.reversed = !self.reversed;
        self.arrange(self.order.clone());
    }

    /// The title of the column that the rows are sorted by.
    pub(crate) fn sorted_by(&self) -> Option<&'static str> {
        self.sort.map(|column| self.columns[column].title)
    }

    pub(crate) fn scroll_columns(&mut self, by: isize) {
        let last = self.columns.len() - 1;
        self.skipped_columns = self.skipped_columns.saturating_add_signed(by).min(last);
    }

    /// Whether what the cursor is on is expanded; `None` if it cannot be.
    fn is_open(&self, Item { row, twig }: Item) -> Option<bool> {
        let Some(twig) = twig else {
            return self.screen.has_trees().then(|| self.trees.contains_key(&row));
        };
        let tree = &self.trees[&row];
        tree::has_children(tree, twig).then_some(tree[twig].is_open)
    }

    pub(crate) fn can_fold(&self) -> bool {
        self.items.get(self.cursor).is_some_and(|item| self.is_open(*item).is_some())
    }

    fn expand(&mut self, row: usize, wholly: bool) {
        let tree = self.trees.entry(row).or_insert_with(|| self.screen.tree(row));
        tree.iter_mut().for_each(|twig| twig.is_open |= wholly);
    }

    pub(crate) fn fold(&mut self, fold: Fold) {
        let Some(&(mut item)) = self.items.get(self.cursor).filter(|_| self.screen.has_trees())
        else {
            return;
        };
        match (fold, item.twig, self.trees.get_mut(&item.row)) {
            (Fold::Toggle, Some(twig), Some(tree)) => tree[twig].is_open ^= true,
            (Fold::Toggle, _, None) => self.expand(item.row, false),
            (Fold::Toggle | Fold::CollapseRow, ..) => {
                self.trees.remove(&item.row);
                item.twig = None;
            }
            (Fold::ExpandRow, ..) => self.expand(item.row, true),
            (Fold::ExpandAll, ..) => {
                let shown = self.items.iter().skip(self.top.unwrap_or(0)).take(self.page);
                let rows: Vec<usize> = shown.map(|item| item.row).collect();
                rows.into_iter().for_each(|row| self.expand(row, true));
            }
            (Fold::CollapseAll, ..) => {
                self.trees.clear();
                item.twig = None;
            }
        }
        self.list();
        self.go_to(item);
    }

    /// Collapses what the cursor is on, or else moves out a level. False if it can do neither.
    pub(crate) fn close(&mut self) -> bool {
        let Some(&item) = self.items.get(self.cursor) else { return false };
        match (self.is_open(item), item.twig) {
            (Some(true), _) => self.fold(Fold::Toggle),
            (_, Some(twig)) => {
                self.go_to(Item { twig: tree::parent(&self.trees[&item.row], twig), ..item });
            }
            _ => return false,
        }
        true
    }
}
