//! A table's stacks as one tree, and the call graphs that are cut from it.

use std::cmp::Reverse;
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::table::Groups;
use super::{Key, Profile, ProfileRow, ProfileTable, StackNode, Totals};
use crate::IndexSet;
use crate::frames::FrameId;

/// The parent of a root. A root stands for a thread, or whatever else the keys split by, and its
/// `frame` is its index among the roots.
const NO_PARENT: u32 = u32::MAX;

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

pub(super) struct CallTree {
    grouping: Groups,
    roots: IndexSet<Key>,
    /// Parents come before their children.
    nodes: Vec<StackNode>,
    totals: Vec<Totals>,
    /// The nodes by parent; those of node `n` start at `first_child[n]`.
    children: Vec<u32>,
    first_child: Vec<u32>,
    /// For each row, where its own samples' stacks end.
    ends: ByRow<(u32, Totals)>,
    /// For each row, its nodes that have no other of its nodes above them.
    outermost: OnceLock<ByRow<u32>>,
}

impl CallTree {
    pub(super) fn new(profile: &Profile, event: usize, grouping: Groups) -> Self {
        let (mut roots, mut ends) = (IndexSet::default(), ByRow::new());
        let mut nodes: IndexSet<StackNode> = IndexSet::default();
        let mut totals = Vec::new();
        // For each of the profile's nodes, the root that it was last copied under, and the copy.
        let mut copies = vec![(NO_PARENT, 0); profile.stacks.len()];
        let mut path = Vec::new();
        for (key, own) in profile.entries_of(event) {
            let Some(root_key) = grouping.root(key) else { continue };
            let root = roots.insert_full(root_key).0 as u32;
            let mut at = key.stack as usize;
            while at != 0 && copies[at].0 != root {
                path.push(at);
                at = profile.stacks[at].parent as usize;
            }
            let mut add = |parent, frame| nodes.insert_full(StackNode { parent, frame }).0 as u32;
            let mut node = if at == 0 { add(NO_PARENT, FrameId(root)) } else { copies[at].1 };
            while let Some(at) = path.pop() {
                node = add(node, profile.stacks[at].frame);
                copies[at] = (root, node);
            }
            totals.resize(nodes.len(), Totals::default());
            totals[node as usize] += *own;
            if let Some(frame) = grouping.site(key.frame) {
                ends.entry(Key { frame, ..root_key }).or_default().push((node, *own));
            }
        }
        let nodes: Vec<StackNode> = nodes.into_iter().collect();
        for (index, node) in nodes.iter().enumerate().rev() {
            let total = totals[index];
            totals.get_mut(node.parent as usize).into_iter().for_each(|parent| *parent += total);
        }
        let (children, first_child) = by_parent(&nodes);
        Self {
            grouping,
            roots,
            nodes,
            totals,
            children,
            first_child,
            ends,
            outermost: OnceLock::new(),
        }
    }

    fn children_of(&self, node: u32) -> &[u32] {
        let [start, end] = [node, node + 1].map(|at| self.first_child[at as usize] as usize);
        &self.children[start..end]
    }

    fn root_nodes(&self) -> impl Iterator<Item = (u32, &Key)> {
        let roots = self.children_of(self.nodes.len() as u32).iter();
        roots.map(|node| (*node, &self.roots[self.nodes[*node as usize].frame.0 as usize]))
    }

    /// A recursive function's samples must count once, not once for each level.
    fn outermost(&self) -> &ByRow<u32> {
        self.outermost.get_or_init(|| {
            let mut rows = ByRow::new();
            let mut on_path = vec![false; self.grouping.frame_count()];
            for (root, key) in self.root_nodes() {
                let mut path = vec![(self.children_of(root).iter(), None)];
                while let Some((children, site)) = path.last_mut() {
                    let Some(&node) = children.next() else {
                        site.inspect(|site: &FrameId| on_path[site.0 as usize] = false);
                        path.pop();
                        continue;
                    };
                    let site = self.grouping.site(self.nodes[node as usize].frame);
                    let first =
                        site.filter(|site| !std::mem::replace(&mut on_path[site.0 as usize], true));
                    if let Some(frame) = first {
                        rows.entry(Key { frame, ..*key }).or_default().push(node);
                    }
                    path.push((self.children_of(node).iter(), first));
                }
            }
            rows
        })
    }

    pub(super) fn inclusive_tallies(&self) -> impl Iterator<Item = (Key, Totals)> {
        let total = |nodes: &[u32]| nodes.iter().map(|node| self.totals[*node as usize]).sum();
        self.outermost().iter().map(move |(key, nodes)| (*key, total(nodes)))
    }

    fn caller(&self, node: u32) -> Option<u32> {
        let parent = self.nodes[node as usize].parent;
        (self.nodes[parent as usize].parent != NO_PARENT).then_some(parent)
    }

    fn tip(&self, node: u32, totals: Totals) -> Tip {
        Tip { frame: self.nodes[node as usize].frame, at: node, totals }
    }

    fn whole(&self, nodes: &[u32]) -> impl Iterator<Item = Tip> {
        nodes.iter().map(|node| self.tip(*node, self.totals[*node as usize]))
    }

    fn grow(&self, tips: Vec<Tip>, direction: Direction, least: u64) -> Vec<Branch> {
        grow(tips, least, |tip, next| match direction {
            Direction::Callees => next.extend(self.whole(self.children_of(tip.at))),
            Direction::Callers => {
                next.extend(self.caller(tip.at).map(|node| self.tip(node, tip.totals)))
            }
        })
    }

    /// Whole stacks that end at `ends`, from their outermost frame in.
    fn grow_towards(&self, ends: &[(u32, Totals)], least: u64) -> Vec<Branch> {
        let (mut paths, mut tips) = (Vec::new(), Vec::new());
        for (end, totals) in ends {
            paths.push(None);
            let path = std::iter::successors(Some(*end), |node| self.caller(*node));
            paths.extend(path.map(|node| Some(self.nodes[node as usize].frame)));
            let at = paths.len() - 1;
            tips.extend(paths[at].map(|frame| Tip { frame, at: at as u32, totals: *totals }));
        }
        grow(tips, least, |tip, next| {
            next.extend(paths[tip.at as usize - 1].map(|frame| Tip {
                frame,
                at: tip.at - 1,
                ..*tip
            }));
        })
    }
}

/// Sorts the nodes by parent. The roots are listed as children of one past the last node.
fn by_parent(nodes: &[StackNode]) -> (Vec<u32>, Vec<u32>) {
    let parent = |node: &StackNode| (node.parent as usize).min(nodes.len());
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

/// Some stacks, followed as far as `frame`.
#[derive(Clone, Copy)]
struct Tip {
    frame: FrameId,
    at: u32,
    totals: Totals,
}

/// Merges tips by frame, level by level, and never looks beneath a branch that costs too little.
fn grow(tips: Vec<Tip>, least: u64, advance: impl Fn(&Tip, &mut Vec<Tip>)) -> Vec<Branch> {
    let split = |mut tips: Vec<Tip>, depth, pending: &mut Vec<(Branch, Vec<Tip>)>| {
        tips.sort_unstable_by_key(|tip| tip.frame);
        let start = pending.len();
        for alike in tips.chunk_by(|a, b| a.frame == b.frame) {
            let totals: Totals = alike.iter().map(|tip| tip.totals).sum();
            if totals.cost >= least {
                pending.push((Branch { depth, frame: alike[0].frame, totals }, alike.to_vec()));
            }
        }
        pending[start..].sort_by_key(|(branch, _)| (branch.totals.cost, Reverse(branch.frame)));
    };
    let (mut graph, mut pending) = (Vec::new(), Vec::new());
    split(tips, 0, &mut pending);
    while let Some((branch, tips)) = pending.pop() {
        graph.push(branch);
        let mut next = Vec::new();
        tips.iter().for_each(|tip| advance(tip, &mut next));
        split(next, branch.depth + 1, &mut pending);
    }
    graph
}

/// Every graph leaves out the branches that have less than `percent` of the table's total.
impl ProfileTable<'_> {
    /// Whether the event has stacks. If not, every graph is empty.
    pub fn has_stacks(&self) -> bool {
        self.calls.is_some()
    }

    fn least(&self, percent: f64) -> u64 {
        (self.total.cost as f64 * percent / 100.0).ceil() as u64
    }

    /// The callers or the callees of a row, starting from its own frames, over every sample that
    /// has it on its stack.
    pub fn graph(&self, row: &ProfileRow, direction: Direction, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        let nodes = calls.outermost().get(&row.key).map_or(&[][..], Vec::as_slice);
        calls.grow(calls.whole(nodes).collect(), direction, self.least(percent))
    }

    /// The whole stacks of a row's own samples: from the sampled frame out to its callers, or from
    /// the outermost frame in through its callees.
    pub fn own_stacks(&self, row: &ProfileRow, direction: Direction, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        let ends = calls.ends.get(&row.key).map_or(&[][..], Vec::as_slice);
        let tips = ends.iter().map(|(node, totals)| calls.tip(*node, *totals));
        match direction {
            Direction::Callers => calls.grow(tips.collect(), direction, self.least(percent)),
            Direction::Callees => calls.grow_towards(ends, self.least(percent)),
        }
    }

    /// What perf shows under a row that has children: how its own samples were reached, and where
    /// its other samples went from it.
    pub fn own_stacks_and_callees(&self, row: &ProfileRow, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        let nodes = calls.outermost().get(&row.key).map_or(&[][..], Vec::as_slice);
        let ends = calls.ends.get(&row.key).map_or(&[][..], Vec::as_slice);
        // The row's own samples are shown whole, so they come out of the nodes above their ends.
        let mut own: HashMap<u32, Totals> = HashMap::new();
        for (end, totals) in ends {
            for node in std::iter::successors(Some(*end), |node| calls.caller(*node)) {
                *own.entry(node).or_default() += *totals;
            }
        }
        let others = |mut tip: Tip| {
            tip.totals -= own.get(&tip.at).copied().unwrap_or_default();
            (tip.totals.samples > 0).then_some(tip)
        };
        let least = self.least(percent);
        let callees = grow(calls.whole(nodes).filter_map(others).collect(), least, |tip, next| {
            next.extend(calls.whole(calls.children_of(tip.at)).filter_map(others));
        });
        let graph = [calls.grow_towards(ends, least), callees].concat();
        let mut trees: Vec<&[Branch]> = graph.chunk_by(|_, next| next.depth > 0).collect();
        trees.sort_by_key(|tree| Reverse(tree[0].totals.cost));
        trees.concat()
    }

    /// The shown samples' stacks from the outside in, as a flame graph draws them. Without stacks,
    /// each is one frame deep.
    pub fn flame(&self, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else {
            let tip = |row: &ProfileRow| Tip { frame: row.key.frame, at: 0, totals: row.own };
            return grow(self.rows.iter().map(tip).collect(), self.least(percent), |_, _| {});
        };
        let ends = self.rows.iter().filter_map(|row| calls.ends.get(&row.key)).flatten();
        calls.grow_towards(&ends.copied().collect::<Vec<_>>(), self.least(percent))
    }
}
