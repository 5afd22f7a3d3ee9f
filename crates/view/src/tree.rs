//! Trees of calls, listed depth first.

use crate::table::Cell;

/// One line of a tree.
#[derive(Clone)]
pub struct Node {
    /// How far it is indented. Only a fork indents what follows, so a deep stack stays in view.
    pub depth: usize,
    /// `→` for a callee, `←` for a caller.
    pub arrow: Option<char>,
    /// Its words.
    pub label: String,
    /// Its cost. It is blank where the path above simply goes on.
    pub amount: Cell,
    /// What the builder knows it by, in a [`Selection`](crate::Selection).
    pub id: Option<u32>,
    /// Whether its children are shown.
    pub is_open: bool,
}

impl Node {
    /// A line of words alone, which starts open.
    pub fn words(depth: usize, label: impl Into<String>) -> Self {
        let label = label.into();
        Self { depth, arrow: None, label, amount: Cell::Blank, id: None, is_open: true }
    }

    /// Its label after its arrow.
    pub fn text(&self) -> String {
        self.arrow.map_or_else(|| self.label.clone(), |arrow| format!("{arrow} {}", self.label))
    }
}

/// Whether anything is beneath a node.
pub fn has_children(tree: &[Node], index: usize) -> bool {
    tree.get(index + 1).is_some_and(|next| next.depth > tree[index].depth)
}

/// The node that another is beneath.
pub fn parent(tree: &[Node], index: usize) -> Option<usize> {
    tree[..index].iter().rposition(|node| node.depth < tree[index].depth)
}

/// The nodes that no closed one hides.
pub fn visible(tree: &[Node]) -> impl Iterator<Item = usize> {
    let mut deepest = usize::MAX;
    (0..tree.len()).filter(move |index| {
        let node = &tree[*index];
        let is_visible = node.depth <= deepest;
        if is_visible {
            deepest = if node.is_open { usize::MAX } else { node.depth };
        }
        is_visible
    })
}
