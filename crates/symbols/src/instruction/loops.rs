//! The innermost loop around a block.
//!
//! A loop is a strongly connected set of blocks. Those inside it are what stays connected once the
//! edges back to its headers are cut, which also copes with loops that have several entries.

use super::blocks::Block;

/// Deeper than real loops nest.
const MOST_LEVELS: usize = 16;

pub(super) struct Loop {
    /// By block.
    holds: Vec<bool>,
    /// The blocks that it is entered by.
    pub(super) headers: Vec<usize>,
}

impl Loop {
    pub(super) fn around(blocks: &[Block], block: usize) -> Option<Self> {
        let whole = Self { holds: vec![true; blocks.len()], headers: Vec::new() };
        let outermost = whole.inner(blocks, block);
        std::iter::successors(outermost, |outer| outer.inner(blocks, block))
            .take(MOST_LEVELS)
            .last()
    }

    pub(super) fn holds(&self, block: usize) -> bool {
        self.holds[block]
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = usize> {
        (0..self.holds.len()).filter(|block| self.holds[*block])
    }

    /// Whether there is another loop in it.
    pub(super) fn has_inner(&self, blocks: &[Block]) -> bool {
        // Every cycle has an edge that leads backwards.
        let is_target = |to: &usize| blocks[*to].predecessors.iter().any(|from| from >= to);
        self.blocks().filter(is_target).any(|block| self.inner(blocks, block).is_some())
    }

    /// The largest loop within this one that holds `block`.
    fn inner(&self, blocks: &[Block], block: usize) -> Option<Self> {
        let mut successors = vec![Vec::new(); blocks.len()];
        let mut predecessors = successors.clone();
        for to in self.blocks().filter(|to| !self.headers.contains(to)) {
            for &from in blocks[to].predecessors.iter().filter(|from| self.holds(**from)) {
                successors[from].push(to);
                predecessors[to].push(from);
            }
        }
        let (after, before) = (reached(&successors, block), reached(&predecessors, block));
        after[block].then_some(())?;
        let holds: Vec<bool> = after.iter().zip(before).map(|(a, b)| *a && b).collect();
        let is_entry = |at: &usize| {
            let Block { open, predecessors, .. } = &blocks[*at];
            holds[*at] && (*open || predecessors.iter().any(|from| !holds[*from]))
        };
        let headers = (0..blocks.len()).filter(is_entry).collect();
        Some(Self { holds, headers })
    }
}

/// The blocks that one edge or more lead to from `start`.
fn reached(edges: &[Vec<usize>], start: usize) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; edges.len()], vec![start]);
    while let Some(from) = pending.pop() {
        pending.extend(edges[from].iter().filter(|to| !std::mem::replace(&mut seen[**to], true)));
    }
    seen
}
