//! One event's call tree as the boxes of a flame graph, and its functions.

use std::cmp::Reverse;
use std::ops::Range;

use super::call_tree::{CallTree, CallTreeBuilder, NO_PARENT, Node};
use super::lanes::{Lane, lanes};
use super::{Profile, Slices, Totals};
use crate::frames::{FrameId, NamedFrame};
use crate::{IndexSet, summed};

/// What a box of a flame graph stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The threads of one name.
    Thread(String),
    /// A function or, as one, all of a binary's code that has no symbol.
    Code {
        /// As [`NamedFrame::label`].
        label: String,
        /// As [`NamedFrame::object`].
        object: Option<String>,
        /// Whether it is a kernel's.
        kernel: bool,
        /// Whether it was inlined.
        inlined: bool,
        /// Whether it has a symbol.
        named: bool,
    },
    /// Siblings that were too small to keep.
    Pruned,
}

impl Part {
    fn of(named: &NamedFrame) -> Self {
        let (kernel, inlined) = (named.is_kernel(), named.frame.is_inlined());
        let (label, object) = (named.label.clone(), named.object.clone());
        Self::Code { label, object, kernel, inlined, named: named.name().is_some() }
    }
}

/// Where some samples belong on a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    /// Their lane or, in a graph of several recordings, their group of those.
    pub lane: u16,
    /// Their slice of time.
    pub slice: u8,
}

/// A box. They are listed depth first, the costlier of two siblings first.
#[derive(Clone, Copy, Debug)]
pub struct FlameBox<'f> {
    /// 0 for a thread.
    pub depth: u32,
    /// What it stands for.
    pub part: &'f Part,
    /// The samples whose stacks end here. In a [`Part::Pruned`] box, cells may repeat.
    pub own: &'f [(Cell, Totals)],
}

/// What a function cost.
#[derive(Clone, Copy, Debug)]
pub struct FunctionCost<'f> {
    /// The function.
    pub part: &'f Part,
    /// The samples in its own code. As in a report, that includes what was inlined into it.
    pub own: Totals,
    /// Those with it anywhere on the stack.
    pub total: Totals,
}

#[derive(Clone, Debug)]
struct StoredBox {
    depth: u32,
    part: FrameId,
    /// With the boxes beneath it.
    cost: u64,
    cells: Range<usize>,
}

/// One event's flame graph.
#[derive(Clone, Debug, Default)]
pub struct Flame {
    /// All its samples.
    pub total: Totals,
    /// The time that its cells are slices of, if the profile was split by time.
    pub slices: Option<Slices>,
    /// The threads that its cells are of. A graph of several recordings has none.
    pub lanes: Vec<Lane>,
    parts: IndexSet<Part>,
    /// In the order of [`FlameBox`].
    boxes: Vec<StoredBox>,
    cells: Vec<(Cell, Totals)>,
    /// Own and total, by part.
    functions: Vec<(Totals, Totals)>,
}

impl Flame {
    /// The graph of `event`, whose threads get at most `most_lanes` lanes.
    pub fn new(profile: &Profile, event: usize, most_lanes: usize) -> Self {
        Self::of_parts(profile, event, most_lanes, profile.named_frames().iter().map(Part::of))
    }

    /// The same, with a part for each of the profile's frames.
    pub(crate) fn of_parts(
        profile: &Profile,
        event: usize,
        most_lanes: usize,
        code: impl Iterator<Item = Part>,
    ) -> Self {
        let timeline = profile.symbols.recording().timeline();
        let mut parts = IndexSet::default();
        let mut number = |part| FrameId(parts.insert_full(part).0 as u32);
        let code = Vec::from_iter(code.map(&mut number));
        let threads = profile.contexts.iter().map(|at| Part::Thread(timeline.comm(at.task).into()));
        let threads = Vec::from_iter(threads.map(number));
        let (lanes, lane_of) = lanes(profile, event, most_lanes);

        let (mut own, mut cells) = (vec![Totals::default(); parts.len()], Vec::new());
        let (mut tree, part) = (CallTreeBuilder::new(profile), |id: FrameId| code[id.0 as usize]);
        for entry @ (key, totals) in profile.entries_of(event) {
            let context = key.context as usize;
            let cell =
                Cell { lane: lane_of[context], slice: profile.slice(profile.contexts[context]) };
            cells.push((tree.add(threads[context].0, entry, part), cell, *totals));
            own[part(key.frame).0 as usize] += *totals;
        }
        let slices = profile.slices.clone();
        Self { slices, lanes, ..Self::of_tree(&tree.finish(), parts, own, cells) }
    }

    /// One graph of several, each with the lane that it goes in. Parts that `rename` makes equal
    /// become one.
    pub fn merged<'f>(
        flames: impl IntoIterator<Item = (u16, &'f Self)>,
        rename: impl Fn(&Part) -> Part,
    ) -> Self {
        let (mut parts, mut nodes) = (IndexSet::default(), IndexSet::default());
        let (mut own, mut cells) = (Vec::new(), Vec::new());
        for (lane, flame) in flames {
            let ids = flame.parts.iter().map(|part| parts.insert_full(rename(part)).0);
            let ids = Vec::from_iter(ids);
            own.resize(parts.len(), Totals::default());
            ids.iter().zip(&flame.functions).for_each(|(id, (totals, _))| own[*id] += *totals);
            let mut path = Vec::new();
            for stored in &flame.boxes {
                path.truncate(stored.depth as usize);
                let parent = path.last().copied().unwrap_or(NO_PARENT);
                let frame = FrameId(ids[stored.part.0 as usize] as u32);
                let node = nodes.insert_full(Node { parent, frame }).0 as u32;
                path.push(node);
                let here = flame.cells[stored.cells.clone()].iter();
                cells.extend(here.map(|(_, totals)| (node, Cell { lane, slice: 0 }, *totals)));
            }
        }
        Self::of_nodes(nodes, parts, own, cells)
    }

    /// The graph of some stacks, each from its thread inwards.
    pub(crate) fn of_stacks(stacks: Vec<(Vec<Part>, Totals)>) -> Self {
        let (mut parts, mut nodes) = (IndexSet::default(), IndexSet::default());
        let (mut own, mut cells) = (Vec::new(), Vec::new());
        for (stack, totals) in stacks {
            let (mut parent, mut frame) = (NO_PARENT, FrameId(0));
            for part in stack {
                frame = FrameId(parts.insert_full(part).0 as u32);
                parent = nodes.insert_full(Node { parent, frame }).0 as u32;
            }
            own.resize(parts.len(), Totals::default());
            own[frame.0 as usize] += totals;
            cells.push((parent, Cell::default(), totals));
        }
        Self::of_nodes(nodes, parts, own, cells)
    }

    fn of_nodes(
        nodes: IndexSet<Node>,
        parts: IndexSet<Part>,
        own: Vec<Totals>,
        cells: Vec<(u32, Cell, Totals)>,
    ) -> Self {
        let mut totals = vec![Totals::default(); nodes.len()];
        cells.iter().for_each(|(node, _, own)| totals[*node as usize] += *own);
        Self::of_tree(&CallTree::new(Vec::from_iter(nodes), totals), parts, own, cells)
    }

    /// `own` is by part, and `cells` are by node.
    fn of_tree(
        tree: &CallTree,
        parts: IndexSet<Part>,
        own: Vec<Totals>,
        mut cells: Vec<(u32, Cell, Totals)>,
    ) -> Self {
        let mut functions = Vec::from_iter(own.iter().map(|own| (*own, Totals::default())));
        tree.outermost(parts.len(), Some, |_, part, node| {
            functions[part.0 as usize].1 += tree.totals(node);
        });
        cells.sort_unstable_by_key(|(node, cell, _)| (*node, *cell));
        let mut flame = Self { total: own.into_iter().sum(), parts, functions, ..Self::default() };
        let (mut pending, mut siblings, mut depth) = (Vec::new(), tree.roots(), 0);
        loop {
            let start = pending.len();
            pending.extend(siblings.iter().map(|node| (*node, depth)));
            pending[start..].sort_unstable_by_key(|(node, _)| {
                (tree.totals(*node).cost, Reverse(tree.frame(*node)))
            });
            let Some((node, at)) = pending.pop() else { return flame };
            let [first, end] = [node, node + 1].map(|node| cells.partition_point(|it| it.0 < node));
            let start = flame.cells.len();
            let alike = cells[first..end].chunk_by(|one, next| one.1 == next.1);
            flame.cells.extend(alike.map(|run| (run[0].1, run.iter().map(|it| it.2).sum())));
            let (part, cost) = (tree.frame(node), tree.totals(node).cost);
            flame.boxes.push(StoredBox { depth: at, part, cost, cells: start..flame.cells.len() });
            (siblings, depth) = (tree.children(node), at + 1);
        }
    }

    /// Every function that is on some stack, in no particular order.
    pub fn functions(&self) -> impl Iterator<Item = FunctionCost<'_>> {
        let all = self.parts.iter().zip(&self.functions);
        all.map(|(part, &(own, total))| FunctionCost { part, own, total })
            .filter(|function| function.total.samples > 0)
    }

    /// How many boxes the whole graph has.
    pub fn size(&self) -> usize {
        self.boxes.len()
    }

    /// Whether any function has a caller.
    pub fn has_callers(&self) -> bool {
        self.boxes.iter().any(|stored| stored.depth > 1)
    }

    /// The `most` costliest boxes. Siblings that are left out become one [`Part::Pruned`], so that
    /// every sum still holds.
    pub fn boxes(&self, most: usize) -> Vec<FlameBox<'_>> {
        // A parent costs no less than its child and comes earlier, so it is kept first.
        let rank = |index: usize| (Reverse(self.boxes[index].cost), index);
        let mut ranks = Vec::from_iter((0..self.size()).map(rank));
        let first_dropped = (most < ranks.len()).then(|| *ranks.select_nth_unstable(most).1);
        let mut kept: Vec<(u32, &Part, Range<usize>)> = Vec::new();
        for (index, StoredBox { depth, part, cells, .. }) in self.boxes.iter().enumerate() {
            if first_dropped.is_none_or(|dropped| rank(index) < dropped) {
                kept.push((*depth, &self.parts[part.0 as usize], cells.clone()));
                continue;
            }
            match kept.last_mut() {
                Some((above, Part::Pruned, all)) if *above <= *depth => all.end = cells.end,
                _ => kept.push((*depth, &Part::Pruned, cells.clone())),
            }
        }
        let whole = |(depth, part, cells)| FlameBox { depth, part, own: &self.cells[cells] };
        kept.into_iter().map(whole).collect()
    }
}

impl FlameBox<'_> {
    /// Its own samples, with each cell once, in order.
    pub fn cells(&self) -> Vec<(Cell, Totals)> {
        let mut cells = Vec::from_iter(summed(self.own.iter().copied()));
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        cells
    }
}
