//! Merges a profile's stacks into one tree. Call graphs and flame graphs are both cut from it.

use super::{Key, Profile, Totals};
use crate::IndexSet;
use crate::frames::FrameId;
use crate::resolve::StackId;

pub(super) const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) parent: u32,
    /// For a root, the number that it was added with.
    pub(super) frame: FrameId,
}

pub(super) struct CallTreeBuilder<'p> {
    profile: &'p Profile<'p>,
    nodes: IndexSet<Node>,
    totals: Vec<Totals>,
    /// For each of the profile's stacks, the root that it was last copied under, and the copy.
    copies: Vec<(u32, u32)>,
    path: Vec<(StackId, FrameId)>,
}

impl<'p> CallTreeBuilder<'p> {
    pub(super) fn new(profile: &'p Profile<'p>) -> Self {
        let (nodes, totals, path) = Default::default();
        Self { profile, nodes, totals, copies: vec![(NO_PARENT, 0); profile.stacks.len()], path }
    }

    /// Adds an entry's stack under `root`, which stands for a thread or the like, and returns its
    /// innermost node. Frames that `merge` gives one id share their nodes.
    pub(super) fn add(
        &mut self,
        root: u32,
        (key, own): &(Key, Totals),
        merge: impl Fn(FrameId) -> FrameId,
    ) -> u32 {
        let mut add = |parent, frame| self.nodes.insert_full(Node { parent, frame }).0 as u32;
        let copied = self.profile.stacks.walk(key.stack).find_map(|(stack, frame)| {
            let (under, copy) = self.copies[stack.0 as usize];
            self.path.extend((under != root).then_some((stack, frame)));
            (under == root).then_some(copy)
        });
        let mut node = copied.unwrap_or_else(|| add(NO_PARENT, FrameId(root)));
        while let Some((stack, frame)) = self.path.pop() {
            node = add(node, merge(frame));
            self.copies[stack.0 as usize] = (root, node);
        }
        if key.stack == StackId::EMPTY {
            node = add(node, merge(key.frame));
        }
        self.totals.resize(self.nodes.len(), Totals::default());
        self.totals[node as usize] += *own;
        node
    }

    pub(super) fn finish(self) -> CallTree {
        CallTree::new(Vec::from_iter(self.nodes), self.totals)
    }
}

/// The numbers and the order of its nodes depend on which worker saw which sample.
pub(super) struct CallTree {
    /// Parents come before their children.
    nodes: Vec<Node>,
    totals: Vec<Totals>,
    /// The nodes by parent; those of node `n` start at `first_child[n]`.
    children: Vec<u32>,
    first_child: Vec<u32>,
}

impl CallTree {
    /// `totals` are each node's own.
    pub(super) fn new(nodes: Vec<Node>, mut totals: Vec<Totals>) -> Self {
        for (index, node) in nodes.iter().enumerate().rev() {
            let total = totals[index];
            totals.get_mut(node.parent as usize).into_iter().for_each(|parent| *parent += total);
        }
        let (children, first_child) = by_parent(&nodes);
        Self { nodes, totals, children, first_child }
    }

    pub(super) fn frame(&self, node: u32) -> FrameId {
        self.nodes[node as usize].frame
    }

    /// The samples in a node and beneath it.
    pub(super) fn totals(&self, node: u32) -> Totals {
        self.totals[node as usize]
    }

    pub(super) fn children(&self, node: u32) -> &[u32] {
        let [start, end] = [node, node + 1].map(|at| self.first_child[at as usize] as usize);
        &self.children[start..end]
    }

    pub(super) fn roots(&self) -> &[u32] {
        self.children(self.nodes.len() as u32)
    }

    /// `node` and its callers, without the root.
    pub(super) fn path(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |node| {
            let parent = self.nodes[*node as usize].parent;
            (self.nodes[parent as usize].parent != NO_PARENT).then_some(parent)
        })
    }

    /// Calls `each` with a root's number, a group and a node, for every node that has no other of
    /// its group above it. Summing those counts a recursive function once. `group` gives ids below
    /// `groups`, or `None` to skip a frame.
    pub(super) fn outermost(
        &self,
        groups: usize,
        group: impl Fn(FrameId) -> Option<FrameId>,
        mut each: impl FnMut(u32, FrameId, u32),
    ) {
        let mut on_path = vec![false; groups];
        for &root in self.roots() {
            let mut path = vec![(self.children(root).iter(), None)];
            while let Some((children, entered)) = path.last_mut() {
                let Some(&node) = children.next() else {
                    entered.inspect(|group: &FrameId| on_path[group.0 as usize] = false);
                    path.pop();
                    continue;
                };
                let entered = group(self.frame(node))
                    .filter(|group| !std::mem::replace(&mut on_path[group.0 as usize], true));
                entered.inspect(|group| each(self.frame(root).0, *group, node));
                path.push((self.children(node).iter(), entered));
            }
        }
    }
}

/// Sorts the nodes by parent. The roots are listed as children of one past the last node.
fn by_parent(nodes: &[Node]) -> (Vec<u32>, Vec<u32>) {
    let parent = |node: &Node| (node.parent as usize).min(nodes.len());
    let mut starts = vec![0u32; nodes.len() + 2];
    nodes.iter().for_each(|node| starts[parent(node)] += 1);
    for index in 1..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut children = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        starts[parent(node)] -= 1;
        children[starts[parent(node)] as usize] = index as u32;
    }
    (children, starts)
}
