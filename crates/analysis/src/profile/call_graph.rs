//! The call graphs of a table's rows.

use std::cmp::Reverse;
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::call_tree::{CallTree, CallTreeBuilder};
use super::groups::Groups;
use super::{Key, Profile, Totals};
use crate::IndexSet;
use crate::frames::FrameId;

/// Which way a call graph goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Each frame is followed by what it called.
    Callees,
    /// Each frame is followed by what called it.
    Callers,
}

/// A line of a call graph. A graph lists them depth first, the costlier of two siblings first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// 0 for those that it starts with.
    pub depth: u32,
    /// The function.
    pub frame: FrameId,
    /// The samples that went this way, those of deeper branches included.
    pub totals: Totals,
}

/// Values by row.
type ByRow<T> = HashMap<Key, Vec<T>>;

/// A table's stacks, and where each row is on them.
pub(super) struct Calls {
    tree: CallTree,
    groups: Groups,
    /// What the keys split by besides code, such as threads.
    roots: IndexSet<Key>,
    /// For each row, where its own samples' stacks end.
    ends: ByRow<(u32, Totals)>,
    /// Those of `ends` whose stacks have no frame of the row. A sample in inlined code has its
    /// symbol with the inlined line, while its stack has that symbol with the line of the call.
    off_stack: ByRow<(u32, Totals)>,
    /// For each row, its nodes that have no other of its nodes above them.
    outermost: OnceLock<ByRow<u32>>,
}

fn of_row<'a, T>(rows: &'a ByRow<T>, row: &Key) -> &'a [T] {
    rows.get(row).map_or(&[], Vec::as_slice)
}

impl Calls {
    pub(super) fn new(profile: &Profile, event: usize, groups: Groups) -> Self {
        let (mut tree, mut roots) = (CallTreeBuilder::new(profile), IndexSet::default());
        let (mut ends, mut off_stack) = (ByRow::new(), ByRow::new());
        for entry @ &(key, own) in profile.entries_of(event) {
            let Some(root) = groups.root(&key) else { continue };
            let end = tree.add(roots.insert_full(root).0 as u32, entry, |frame| frame);
            let Some(frame) = groups.of_frame(key.frame) else { continue };
            let row = Key { frame, ..root };
            ends.entry(row).or_default().push((end, own));
            if profile.stacks.walk(key.stack).all(|(_, at)| groups.of_frame(at) != Some(frame)) {
                off_stack.entry(row).or_default().push((end, own));
            }
        }
        Self { tree: tree.finish(), groups, roots, ends, off_stack, outermost: OnceLock::new() }
    }

    fn outermost(&self) -> &ByRow<u32> {
        self.outermost.get_or_init(|| {
            let (mut rows, group) = (ByRow::new(), |frame| self.groups.of_frame(frame));
            self.tree.outermost(self.groups.frame_count(), group, |root, frame, node| {
                rows.entry(Key { frame, ..self.roots[root as usize] }).or_default().push(node);
            });
            rows
        })
    }

    /// The rows' totals with children. A row may come twice, and its parts then add up.
    pub(super) fn with_children(&self) -> impl Iterator<Item = (Key, Totals)> {
        let on_stack = self
            .outermost()
            .iter()
            .map(|(row, nodes)| (*row, nodes.iter().map(|node| self.tree.totals(*node)).sum()));
        let off_stack = self.off_stack.iter();
        on_stack.chain(off_stack.map(|(row, ends)| (*row, ends.iter().map(|end| end.1).sum())))
    }

    fn cursor(&self, node: u32, totals: Totals) -> Cursor {
        Cursor { frame: self.tree.frame(node), at: node, totals }
    }

    fn whole(&self, nodes: &[u32]) -> impl Iterator<Item = Cursor> {
        nodes.iter().map(|node| self.cursor(*node, self.tree.totals(*node)))
    }

    /// From `start` out to the callers.
    fn callers(&self, start: Vec<Cursor>, least: u64) -> Vec<Branch> {
        expand(start, least, |from, next| {
            next.extend(self.tree.path(from.at).nth(1).map(|node| self.cursor(node, from.totals)));
        })
    }

    pub(super) fn graph(&self, row: &Key, direction: Direction, least: u64) -> Vec<Branch> {
        let on_stack = self.whole(of_row(self.outermost(), row));
        let off_stack =
            of_row(&self.off_stack, row).iter().map(|(end, own)| self.cursor(*end, *own));
        if direction == Direction::Callers {
            return self.callers(on_stack.chain(off_stack).collect(), least);
        }
        // What other samples called from the same node is not this row's.
        let start = on_stack.chain(off_stack.map(|end| Cursor { at: NO_CALLEES, ..end }));
        expand(start.collect(), least, |from, next| {
            if from.at != NO_CALLEES {
                next.extend(self.whole(self.tree.children(from.at)));
            }
        })
    }

    pub(super) fn own_stacks<'k>(
        &self,
        rows: impl IntoIterator<Item = &'k Key>,
        direction: Direction,
        least: u64,
    ) -> Vec<Branch> {
        let ends = rows.into_iter().flat_map(|row| of_row(&self.ends, row));
        if direction == Direction::Callers {
            return self.callers(ends.map(|(end, own)| self.cursor(*end, *own)).collect(), least);
        }
        // Each stack is laid out innermost first, after a `None`, and read backwards.
        let (mut paths, mut start) = (Vec::new(), Vec::new());
        for &(end, totals) in ends {
            paths.push(None);
            paths.extend(self.tree.path(end).map(|node| Some(self.tree.frame(node))));
            let at = paths.len() - 1;
            start.extend(paths[at].map(|frame| Cursor { frame, at: at as u32, totals }));
        }
        expand(start, least, |from, next| {
            let at = from.at - 1;
            next.extend(paths[at as usize].map(|frame| Cursor { frame, at, ..*from }));
        })
    }

    pub(super) fn own_stacks_and_callees(&self, row: &Key, least: u64) -> Vec<Branch> {
        // The row's own samples are shown whole, so they come out of the nodes above their ends.
        let mut own: HashMap<u32, Totals> = HashMap::new();
        for (end, totals) in of_row(&self.ends, row) {
            self.tree.path(*end).for_each(|node| *own.entry(node).or_default() += *totals);
        }
        let others = |mut cursor: Cursor| {
            cursor.totals -= own.get(&cursor.at).copied().unwrap_or_default();
            (cursor.totals.samples > 0).then_some(cursor)
        };
        let start = self.whole(of_row(self.outermost(), row)).filter_map(others);
        let callees = expand(start.collect(), least, |from, next| {
            next.extend(self.whole(self.tree.children(from.at)).filter_map(others));
        });
        let graph = [self.own_stacks([row], Direction::Callees, least), callees].concat();
        let mut trees: Vec<&[Branch]> = graph.chunk_by(|_, next| next.depth > 0).collect();
        trees.sort_by_key(|tree| Reverse(tree[0].totals.cost));
        trees.concat()
    }
}

/// A graph that is one frame deep, for an event with no stacks.
pub(super) fn flat(frames: impl Iterator<Item = (FrameId, Totals)>, least: u64) -> Vec<Branch> {
    let start = frames.map(|(frame, totals)| Cursor { frame, at: NO_CALLEES, totals });
    expand(start.collect(), least, |_, _| {})
}

const NO_CALLEES: u32 = u32::MAX;

/// Some stacks, followed as far as `frame`.
#[derive(Clone, Copy)]
struct Cursor {
    frame: FrameId,
    at: u32,
    totals: Totals,
}

/// Merges cursors by frame, level by level, and never looks beneath a branch that costs too little.
fn expand(
    cursors: Vec<Cursor>,
    least: u64,
    advance: impl Fn(&Cursor, &mut Vec<Cursor>),
) -> Vec<Branch> {
    let split = |mut cursors: Vec<Cursor>, depth, pending: &mut Vec<(Branch, Vec<Cursor>)>| {
        cursors.sort_unstable_by_key(|cursor| cursor.frame);
        let start = pending.len();
        for alike in cursors.chunk_by(|a, b| a.frame == b.frame) {
            let totals: Totals = alike.iter().map(|cursor| cursor.totals).sum();
            if totals.cost >= least {
                pending.push((Branch { depth, frame: alike[0].frame, totals }, alike.to_vec()));
            }
        }
        pending[start..].sort_by_key(|(branch, _)| (branch.totals.cost, Reverse(branch.frame)));
    };
    let (mut graph, mut pending) = (Vec::new(), Vec::new());
    split(cursors, 0, &mut pending);
    while let Some((branch, cursors)) = pending.pop() {
        graph.push(branch);
        let mut next = Vec::new();
        cursors.iter().for_each(|cursor| advance(cursor, &mut next));
        split(next, branch.depth + 1, &mut pending);
    }
    graph
}
