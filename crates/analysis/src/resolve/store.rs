//! Stores stacks as a prefix tree, so that a stack is one integer.

use crate::IndexSet;
use crate::frames::FrameId;

/// A stack's number, which is that of its innermost node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StackId(pub(crate) u32);

impl StackId {
    pub(crate) const EMPTY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StackNode {
    pub(crate) callers: StackId,
    pub(crate) frame: FrameId,
}

/// Gives equal stacks one id.
pub(crate) struct StackInterner {
    nodes: IndexSet<StackNode>,
    /// The last stack, outermost frame first. The next one usually starts the same way.
    last: Vec<(FrameId, StackId)>,
}

impl StackInterner {
    pub(crate) fn new() -> Self {
        Self { nodes: IndexSet::from_iter([StackNode::default()]), last: Vec::new() }
    }

    pub(crate) fn intern(&mut self, innermost_first: &[FrameId]) -> StackId {
        let frames = innermost_first.iter().rev();
        let shared = self.last.iter().zip(frames.clone()).take_while(|(a, b)| a.0 == **b).count();
        self.last.truncate(shared);
        let mut stack = self.last.last().map_or(StackId::EMPTY, |(_, stack)| *stack);
        for &frame in frames.skip(shared) {
            stack = StackId(self.nodes.insert_full(StackNode { callers: stack, frame }).0 as u32);
            self.last.push((frame, stack));
        }
        stack
    }
}

/// The stacks of all workers, end to end. A stack that two workers saw has two ids.
#[derive(Default)]
pub(crate) struct StackStore(Vec<StackNode>);

impl StackStore {
    /// Takes a worker's stacks, and returns the function from its ids to the store's.
    pub(crate) fn append<Renumber: Fn(FrameId) -> FrameId>(
        &mut self,
        stacks: StackInterner,
        frame: Renumber,
    ) -> impl Fn(StackId) -> StackId + use<Renumber> {
        let first = self.0.len() as u32;
        let moved =
            move |id: StackId| if id == StackId::EMPTY { id } else { StackId(first + id.0) };
        let nodes = stacks.nodes.into_iter();
        self.0.extend(
            nodes.map(|at| StackNode { callers: moved(at.callers), frame: frame(at.frame) }),
        );
        moved
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The innermost frame of `stack` and of each of its tails.
    pub(crate) fn walk(&self, mut stack: StackId) -> impl Iterator<Item = (StackId, FrameId)> {
        std::iter::from_fn(move || {
            let node = (stack != StackId::EMPTY).then(|| self.0[stack.0 as usize])?;
            Some((std::mem::replace(&mut stack, node.callers), node.frame))
        })
    }
}
