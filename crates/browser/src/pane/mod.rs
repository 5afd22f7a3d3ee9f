//! A view as the user has arranged it: its tab, its order, its search, its open rows and its cursor.

mod arrangement;
mod draw;

use std::cmp::Reverse;
use std::collections::HashMap;

pub(crate) use arrangement::Arrangement;
use hwtally_view::table::Column;
use hwtally_view::tree::{self, Node};
use hwtally_view::{Section, Selection, View};

use crate::keys::{self, Command, Fold, Motion};

/// One line of the list: a row, or a node of its tree.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Item {
    row: usize,
    node: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Pane<'r> {
    pub(crate) view: View<'r>,
    /// What opened it, from the pane beneath.
    pub(crate) opened_by: Option<Command>,
    tab: usize,
    pub(crate) section: Section<'r>,
    columns: Vec<Column<'static>>,
    sort: Option<usize>,
    reversed: bool,
    search: String,
    /// The rows that match the search, in order.
    order: Vec<usize>,
    /// By row, for those that are expanded.
    trees: HashMap<usize, Vec<Node>>,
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
    pub(crate) fn new(view: View<'r>) -> Self {
        let mut pane = Self { page: 1, ..Self::default() };
        pane.replace(view);
        pane
    }

    pub(crate) fn replace(&mut self, view: View<'r>) {
        (self.tab, self.view) = (view.first_tab, view);
        self.load();
    }

    pub(crate) fn show_tab(&mut self, tab: usize) {
        if tab != self.tab && tab < self.view.tabs.len() {
            self.tab = tab;
            self.load();
        }
    }

    /// Goes round the tabs or, if there is only one, round the hottest rows.
    pub(crate) fn switch(&mut self, by: isize) {
        let next = |at: usize, count: usize| (at + count).wrapping_add_signed(by) % count;
        let (hottest, selected) = (&self.section.hottest, self.selection().map(|at| at.row));
        match (self.view.tabs.len(), hottest.iter().position(|row| Some(*row) == selected)) {
            (tabs @ 2.., _) => self.show_tab(next(self.tab, tabs)),
            (_, Some(at)) => self.select(hottest[next(at, hottest.len())]),
            _ => self.select_hottest(),
        }
    }

    pub(crate) fn select_hottest(&mut self) {
        if let Some(row) = self.section.hottest.first() {
            self.select(*row);
        }
    }

    /// Starts over with the tab's rows. The search stays, as does the sort if it can.
    fn load(&mut self) {
        self.section = self.view.tabs.get(self.tab).map(|tab| (tab.build)()).unwrap_or_default();
        let columns = Vec::from_iter(self.section.columns.iter().map(|(column, _)| *column));
        if columns != self.columns {
            (self.sort, self.reversed, self.skipped_columns) = (self.section.sorted_by, false, 0);
        }
        (self.widths, self.below) = (vec![0; columns.len()], 0);
        self.columns = columns;
        self.trees.clear();
        self.arrange((0..self.section.len).collect());
        self.select_hottest();
    }

    pub(crate) fn title(&self) -> &str {
        let tab = self.view.tabs.get(self.tab).filter(|_| self.view.title.is_empty());
        tab.map_or(&self.view.title, |tab| &tab.name)
    }

    /// The keys that are most use here.
    pub(crate) fn hints(&self) -> Vec<(String, &'static str)> {
        let Section { tree, detail, actions, hottest, .. } = &self.section;
        let enter = tree.as_ref().map(|(hint, _)| *hint).or(detail.as_ref().map(|(hint, _)| *hint));
        let own = actions.iter().map(|(key, _)| (keys::name(key), key.hint));
        let tab: &[_] = match (self.view.tabs.len(), hottest.len()) {
            (2.., _) => &[("Tab", "switch")],
            (_, 2..) => &[("Tab", "next hottest"), ("H", "hottest")],
            _ => &[],
        };
        let all = enter.map(|hint| ("Enter", hint)).into_iter().chain(tab.to_vec());
        let all = all.chain([("/", "search")]).chain(own).chain([("<>", "sort")]);
        let all = Vec::from_iter(all.filter(|(_, hint)| !hint.is_empty()));
        let keys = |alike: &[(&str, &str)]| Vec::from_iter(alike.iter().map(|at| at.0)).join("/");
        all.chunk_by(|one, next| one.1 == next.1).map(|alike| (keys(alike), alike[0].1)).collect()
    }

    /// Lists those of `rows` that match the search, in order, from the top.
    fn arrange(&mut self, mut rows: Vec<usize>) {
        let sought = self.search.to_lowercase();
        if !sought.is_empty() {
            rows.retain(|row| self.holds(*row, &sought));
        }
        // Ties keep the section's own order.
        rows.sort_unstable();
        match self.sort.map(|column| &self.section.columns[column]) {
            Some((column, cell)) if column.is_text() => rows.sort_by_cached_key(|row| {
                let cell = cell(*row);
                (cell.sort_key(), cell.words().0.to_lowercase())
            }),
            Some((_, cell)) => rows.sort_by_cached_key(|row| Reverse(cell(*row).sort_key())),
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
        let mut texts = self.section.columns.iter().filter(|(column, _)| column.is_text());
        texts.any(|(_, cell)| cell(row).words().0.to_lowercase().contains(sought))
    }

    fn list(&mut self) {
        self.items.clear();
        for &row in &self.order {
            self.items.push(Item { row, node: None });
            if let Some(tree) = self.trees.get(&row) {
                self.items.extend(tree::visible(tree).map(|node| Item { row, node: Some(node) }));
            }
        }
    }

    fn go_to(&mut self, item: Item) {
        self.cursor = self.items.iter().position(|other| *other == item).unwrap_or(0);
    }

    pub(crate) fn select(&mut self, row: usize) {
        self.go_to(Item { row, node: None });
        self.top = None;
    }

    pub(crate) fn selection(&self) -> Option<Selection> {
        let Item { row, node } = *self.items.get(self.cursor)?;
        Some(Selection { row, node: node.and_then(|node| self.trees[&row][node].id) })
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
        let rows = if narrows { self.order.clone() } else { (0..self.section.len).collect() };
        self.arrange(rows);
        if let Some(selected) = selected {
            self.select(selected.row);
        }
    }

    /// Sorts by the next column to one side. The rows' own order is among the choices if the
    /// section starts with it.
    pub(crate) fn move_sort(&mut self, rightwards: bool) {
        let sortable =
            (0..self.columns.len()).filter(|column| self.columns[*column] != Column::Bar);
        let own = self.section.sorted_by.is_none().then_some(None);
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
        self.sort.map(|column| self.columns[column].title())
    }

    pub(crate) fn scroll_columns(&mut self, by: isize) {
        let last = self.columns.len().saturating_sub(1);
        self.skipped_columns = self.skipped_columns.saturating_add_signed(by).min(last);
    }

    /// Whether what the cursor is on is expanded; `None` if it cannot be.
    fn is_open(&self, Item { row, node }: Item) -> Option<bool> {
        let Some(node) = node else {
            return self.section.tree.is_some().then(|| self.trees.contains_key(&row));
        };
        let tree = &self.trees[&row];
        tree::has_children(tree, node).then_some(tree[node].is_open)
    }

    pub(crate) fn can_fold(&self) -> bool {
        self.items.get(self.cursor).is_some_and(|item| self.is_open(*item).is_some())
    }

    fn expand(&mut self, row: usize, wholly: bool) {
        let Some((_, grow)) = &self.section.tree else { return };
        let tree = self.trees.entry(row).or_insert_with(|| grow(row));
        tree.iter_mut().for_each(|node| node.is_open |= wholly);
    }

    pub(crate) fn fold(&mut self, fold: Fold) {
        let Some(&(mut item)) = self.items.get(self.cursor) else { return };
        match (fold, item.node, self.trees.get_mut(&item.row)) {
            (Fold::Toggle, Some(node), Some(tree)) => tree[node].is_open ^= true,
            (Fold::Toggle, _, None) => self.expand(item.row, false),
            (Fold::Toggle | Fold::CollapseRow, ..) => {
                self.trees.remove(&item.row);
                item.node = None;
            }
            (Fold::ExpandRow, ..) => self.expand(item.row, true),
            (Fold::ExpandAll, ..) => {
                let shown = self.items.iter().skip(self.top.unwrap_or(0)).take(self.page);
                let rows: Vec<usize> = shown.map(|item| item.row).collect();
                rows.into_iter().for_each(|row| self.expand(row, true));
            }
            (Fold::CollapseAll, ..) => {
                self.trees.clear();
                item.node = None;
            }
        }
        self.list();
        self.go_to(item);
    }

    /// Collapses what the cursor is on, or else moves out a level. False if it can do neither.
    pub(crate) fn close(&mut self) -> bool {
        let Some(&item) = self.items.get(self.cursor) else { return false };
        match (self.is_open(item), item.node) {
            (Some(true), _) => self.fold(Fold::Toggle),
            (_, Some(node)) => {
                self.go_to(Item { node: tree::parent(&self.trees[&item.row], node), ..item });
            }
            _ => return false,
        }
        true
    }
}
