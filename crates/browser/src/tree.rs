//! What a row expands to: a tree that is listed depth first.

use hwtally_analysis::frames::FrameId;
use hwtally_analysis::profile::{Branch, Profile, Totals};

use crate::grid::Cell;

/// One line of a tree.
pub(crate) struct Twig {
    pub(crate) depth: usize,
    pub(crate) label: String,
    pub(crate) amount: Cell,
    pub(crate) frame: Option<FrameId>,
    pub(crate) is_open: bool,
}

impl Twig {
    /// A line with no figure and no function, which starts open.
    pub(crate) fn words(depth: usize, label: String) -> Self {
        Self { depth, label, amount: Cell::Blank, frame: None, is_open: true }
    }
}

pub(crate) fn has_children(tree: &[Twig], index: usize) -> bool {
    tree.get(index + 1).is_some_and(|next| next.depth > tree[index].depth)
}

pub(crate) fn parent(tree: &[Twig], index: usize) -> Option<usize> {
    tree[..index].iter().rposition(|twig| twig.depth < tree[index].depth)
}

/// The twigs that no closed one hides.
pub(crate) fn visible(tree: &[Twig]) -> impl Iterator<Item = usize> {
    let mut deepest = usize::MAX;
    (0..tree.len()).filter(move |index| {
        let twig = &tree[*index];
        let is_visible = twig.depth <= deepest;
        if is_visible {
            deepest = if twig.is_open { usize::MAX } else { twig.depth };
        }
        is_visible
    })
}

/// A call graph, to go under a heading. Only a fork has a share and indents what follows it, so a
/// deep stack stays on the screen.
pub(crate) fn of_graph(
    profile: &Profile,
    graph: &[Branch],
    arrow: char,
    whole: Totals,
) -> Vec<Twig> {
    // For each branch on the way here: its depth, its samples, and the depth of its children's twigs.
    let mut path: Vec<(u32, u64, usize)> = Vec::new();
    let twigs = graph.iter().map(|branch| {
        path.truncate(path.partition_point(|(depth, ..)| *depth < branch.depth));
        let continues =
            path.last().is_some_and(|(_, samples, _)| *samples == branch.totals.samples);
        let depth = path.last().map_or(1, |(.., depth)| *depth);
        path.push((branch.depth, branch.totals.samples, depth + usize::from(!continues)));
        Twig {
            depth,
            label: format!("{arrow} {}", profile.label(branch.frame)),
            amount: if continues { Cell::Blank } else { Cell::share(branch.totals, whole) },
            frame: Some(branch.frame),
            is_open: false,
        }
    });
    twigs.collect()
}
