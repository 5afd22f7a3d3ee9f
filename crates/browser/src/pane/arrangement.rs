//! Carries what the user has done to a pane over to a newer view of the same thing.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use hwtally_view::table::Column;
use hwtally_view::tree::Node;

use super::{Item, Pane};

/// A hash of a row's text cells, or of the labels on the way to a node. Numbers change; these do not.
type Name = u64;

/// A pane's state, by names in place of row numbers.
pub(crate) struct Arrangement {
    tab: usize,
    columns: Vec<Column<'static>>,
    sort: Option<usize>,
    reversed: bool,
    search: String,
    /// For each expanded row, which of its nodes are open.
    trees: HashMap<Name, HashMap<Name, bool>>,
    /// The row and the node under the cursor. On the first line, the cursor stays there instead.
    selected: Option<(Name, Option<Name>)>,
    cursor: usize,
    top: Option<usize>,
    page: usize,
    skipped_columns: usize,
    widths: Vec<usize>,
    below: usize,
}

fn name_of(value: impl Hash) -> Name {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn node_names(tree: &[Node]) -> Vec<Name> {
    let mut path: Vec<(usize, Name)> = Vec::new();
    let names = tree.iter().map(|node| {
        path.truncate(path.partition_point(|(depth, _)| *depth < node.depth));
        let name = name_of((path.last().map(|(_, parent)| *parent), node.arrow, &node.label));
        path.push((node.depth, name));
        name
    });
    names.collect()
}

impl Pane<'_> {
    fn row_name(&self, row: usize) -> Name {
        let texts = self.section.columns.iter().filter(|(column, _)| column.is_text());
        name_of(Vec::from_iter(texts.map(|(_, cell)| cell(row).words().0.into_owned())))
    }

    pub(crate) fn arrangement(&self) -> Arrangement {
        let trees = self.trees.iter().map(|(row, tree)| {
            let open = node_names(tree).into_iter().zip(tree.iter().map(|node| node.is_open));
            (self.row_name(*row), open.collect())
        });
        let selected = self.items.get(self.cursor).filter(|_| self.cursor > 0).map(|item| {
            let node = item.node.map(|node| node_names(&self.trees[&item.row])[node]);
            (self.row_name(item.row), node)
        });
        Arrangement {
            tab: self.tab,
            columns: self.columns.clone(),
            sort: self.sort,
            reversed: self.reversed,
            search: self.search.clone(),
            trees: trees.collect(),
            selected,
            cursor: self.cursor,
            top: self.top,
            page: self.page,
            skipped_columns: self.skipped_columns,
            widths: self.widths.clone(),
            below: self.below,
        }
    }

    /// The pane must be new.
    pub(crate) fn rearrange(&mut self, old: Arrangement) {
        self.show_tab(old.tab);
        if old.columns == self.columns {
            (self.sort, self.reversed) = (old.sort, old.reversed);
            (self.skipped_columns, self.widths) = (old.skipped_columns, old.widths);
        }
        (self.search, self.page, self.below) = (old.search, old.page, old.below);
        self.arrange((0..self.section.len).collect());
        let mut selected = None;
        let has_names = old.selected.is_some() || !old.trees.is_empty();
        for row in if has_names { self.order.clone() } else { Vec::new() } {
            let name = self.row_name(row);
            let mut nodes = Vec::new();
            if let Some((open, (_, grow))) = old.trees.get(&name).zip(self.section.tree.as_ref()) {
                let mut tree = grow(row);
                nodes = node_names(&tree);
                for (node, name) in tree.iter_mut().zip(&nodes) {
                    node.is_open = open.get(name).copied().unwrap_or(node.is_open);
                }
                self.trees.insert(row, tree);
            }
            if let Some((_, node)) = old.selected.filter(|(wanted, _)| *wanted == name) {
                let node = nodes.iter().position(|name| Some(*name) == node);
                selected.get_or_insert(Item { row, node });
            }
        }
        self.list();
        let found = self.items.iter().position(|item| Some(*item) == selected);
        self.cursor = found.unwrap_or(old.cursor).min(self.items.len().saturating_sub(1));
        self.top = old.top;
    }
}
