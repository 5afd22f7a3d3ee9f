//! One event's call tree as the boxes of a flame graph, and its functions.

use std::cmp::Reverse;

use super::call_tree::CallTreeBuilder;
use super::{Profile, Totals};
use crate::IndexSet;
use crate::frames::{FrameId, NamedFrame};

/// What a box of a flame graph stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part<'a> {
    /// The threads of one name.
    Thread(String),
    /// A function or, as one, all of a binary's code that has no symbol.
    Code {
        /// As [`NamedFrame::label`].
        label: &'a str,
        /// As [`NamedFrame::object`].
        object: Option<&'a str>,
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

impl<'a> Part<'a> {
    fn of(named: &'a NamedFrame) -> Self {
        let (kernel, inlined) = (named.is_kernel(), named.frame.is_inlined());
        let (label, object) = (&named.label, named.object.as_deref());
        Self::Code { label, object, kernel, inlined, named: named.name().is_some() }
    }
}

/// A box. They are listed depth first, the costlier of two siblings first.
#[derive(Clone, Copy, Debug)]
pub struct FlameBox<'f> {
    /// 0 for a thread.
    pub depth: u32,
    /// What it stands for.
    pub part: &'f Part<'f>,
    /// Its samples, with those of the boxes beneath it.
    pub totals: Totals,
}

/// What a function cost.
#[derive(Clone, Copy, Debug)]
pub struct FunctionCost<'f> {
    /// The function.
    pub part: &'f Part<'f>,
    /// The samples in its own code. As in a report, that includes what was inlined into it.
    pub own: Totals,
    /// Those with it anywhere on the stack.
    pub total: Totals,
}

/// One event's flame graph.
#[derive(Debug)]
pub struct Flame<'a> {
    /// All its samples.
    pub total: Totals,
    parts: IndexSet<Part<'a>>,
    /// Each box's depth, part and totals, in the order of [`FlameBox`].
    boxes: Vec<(u32, FrameId, Totals)>,
    /// Own and total, by part.
    functions: Vec<(Totals, Totals)>,
}

impl<'a> Flame<'a> {
    /// The graph of `event`.
    pub fn new(profile: &'a Profile, event: usize) -> Self {
        let timeline = profile.symbols.recording().timeline();
        let mut parts = IndexSet::default();
        let mut number = |part| FrameId(parts.insert_full(part).0 as u32);
        let code = Vec::from_iter(profile.named_frames().iter().map(Part::of).map(&mut number));
        let threads = profile.contexts.iter().map(|at| Part::Thread(timeline.comm(at.task).into()));
        let threads = Vec::from_iter(threads.map(number));

        let mut functions = vec![(Totals::default(), Totals::default()); parts.len()];
        let (mut tree, part) = (CallTreeBuilder::new(profile), |id: FrameId| code[id.0 as usize]);
        for entry @ (key, own) in profile.entries_of(event) {
            tree.add(threads[key.context as usize].0, entry, part);
            functions[part(key.frame).0 as usize].0 += *own;
        }
        let tree = tree.finish();
        tree.outermost(parts.len(), Some, |_, part, node| {
            functions[part.0 as usize].1 += tree.totals(node);
        });

        let (mut boxes, mut pending) = (Vec::new(), Vec::new());
        let (mut siblings, mut depth) = (tree.roots(), 0);
        loop {
            let start = pending.len();
            pending.extend(siblings.iter().map(|node| (*node, depth)));
            pending[start..].sort_unstable_by_key(|(node, _)| {
                (tree.totals(*node).cost, Reverse(tree.frame(*node)))
            });
            let Some((node, at)) = pending.pop() else { break };
            boxes.push((at, tree.frame(node), tree.totals(node)));
            (siblings, depth) = (tree.children(node), at + 1);
        }
        Self { total: profile.total(event), parts, boxes, functions }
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
        self.boxes.iter().any(|(depth, ..)| *depth > 1)
    }

    /// The `most` costliest boxes. Siblings that are left out become one [`Part::Pruned`], so that
    /// every sum still holds.
    pub fn boxes(&self, most: usize) -> Vec<FlameBox<'_>> {
        // A parent costs no less than its child and comes earlier, so it is kept first.
        let rank = |index: usize| (Reverse(self.boxes[index].2.cost), index);
        let mut ranks = Vec::from_iter((0..self.size()).map(rank));
        let first_dropped = (most < ranks.len()).then(|| *ranks.select_nth_unstable(most).1);
        let mut kept: Vec<FlameBox> = Vec::new();
        for (index, &(depth, part, totals)) in self.boxes.iter().enumerate() {
            if first_dropped.is_none_or(|dropped| rank(index) < dropped) {
                kept.push(FlameBox { depth, part: &self.parts[part.0 as usize], totals });
                continue;
            }
            match kept.last_mut().filter(|last| *last.part == Part::Pruned) {
                Some(pruned) if pruned.depth == depth => pruned.totals += totals,
                Some(pruned) if pruned.depth < depth => {}
                _ => kept.push(FlameBox { depth, part: &Part::Pruned, totals }),
            }
        }
        kept
    }
}
