//! One event's stacks as a tree that can be cut down to a size, and its functions.

use std::cmp::Reverse;

use hwtally_recording::timeline::Timeline;

use super::{Site, Stacks};
use crate::profile::Totals;
use crate::{IndexMap, IndexSet};

/// The parent of the threads.
const ROOT: u32 = u32::MAX;

/// What a box of a flame graph stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part<'a> {
    /// The threads of one name.
    Thread(String),
    /// A function or, as one, all of a binary's code that has no symbol.
    Code {
        /// As [`Site::label`].
        label: &'a str,
        /// As [`Site::object`].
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
    fn of(site: &'a Site) -> Self {
        let (kernel, inlined) = (site.is_kernel(), site.frame.is_inlined());
        let (object, named) = (site.object.as_deref(), site.name().is_some());
        Self::Code { label: &site.label, object, kernel, inlined, named }
    }
}

/// A box. They are listed depth first, the costlier of two siblings first.
#[derive(Clone, Copy, Debug)]
pub struct Node<'f> {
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

/// One event's call tree.
#[derive(Debug)]
pub struct Flame<'a> {
    /// All its samples.
    pub total: Totals,
    parts: IndexSet<Part<'a>>,
    /// By parent and part. Parents come before their children.
    nodes: IndexMap<(u32, u32), Totals>,
    /// Own and total, by part.
    functions: Vec<(Totals, Totals)>,
}

impl<'a> Flame<'a> {
    /// The tree of `event`.
    pub fn new(stacks: &'a Stacks, timeline: &Timeline, event: usize) -> Self {
        let mut parts = IndexSet::default();
        let of_site: Vec<usize> =
            stacks.sites.iter().map(|site| parts.insert_full(Part::of(site)).0).collect();
        let mut functions = vec![(Totals::default(), Totals::default()); parts.len()];
        // A recursive function's samples count once, not once for each level.
        let mut last_counted = vec![usize::MAX; parts.len()];
        let (mut nodes, mut total) = (IndexMap::<_, Totals>::default(), Totals::default());
        for (number, stack) in stacks.iter().enumerate().filter(|(_, stack)| stack.event == event) {
            let thread = parts.insert_full(Part::Thread(timeline.comm(stack.task).into_owned())).0;
            let code = stack.sites.iter().rev().map(|site| of_site[site.0 as usize]);
            let mut parent = ROOT;
            for part in std::iter::once(thread).chain(code.clone()) {
                let entry = nodes.entry((parent, part as u32));
                parent = entry.index() as u32;
                *entry.or_default() += stack.totals;
            }
            for part in code {
                if std::mem::replace(&mut last_counted[part], number) != number {
                    functions[part].1 += stack.totals;
                }
            }
            let sampled = stack.sites.iter().find(|site| !stacks.sites[**site].frame.is_inlined());
            if let Some(site) = sampled {
                functions[of_site[site.0 as usize]].0 += stack.totals;
            }
            total += stack.totals;
        }
        Self { total, parts, nodes, functions }
    }

    /// Every function that is on some stack, in no particular order.
    pub fn functions(&self) -> impl Iterator<Item = FunctionCost<'_>> {
        let all = self.parts.iter().zip(&self.functions);
        all.map(|(part, &(own, total))| FunctionCost { part, own, total })
            .filter(|function| function.total.samples > 0)
    }

    /// How many boxes the whole tree has.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The `most` costliest boxes. What each of them loses becomes one [`Part::Pruned`] beneath it,
    /// so that every sum still holds.
    pub fn boxes(&self, most: usize) -> Vec<Node<'_>> {
        // A parent costs no less than its child and has a lower index, so it is kept first.
        let mut ranked: Vec<u32> = (0..self.nodes.len() as u32).collect();
        let rank = |node: &u32| (Reverse(self.nodes[*node as usize].cost), *node);
        if most < ranked.len() {
            ranked.select_nth_unstable_by_key(most, rank);
        }
        let (kept, dropped) = ranked.split_at_mut(most.min(self.nodes.len()));
        kept.sort_unstable_by_key(rank);

        let entry = |node: u32| self.nodes.get_index(node as usize).map(|found| (node, found));
        let mut children: IndexMap<u32, (Vec<_>, Totals)> = IndexMap::default();
        children.insert(ROOT, Default::default());
        for (node, (&(parent, part), &totals)) in kept.iter().copied().filter_map(entry) {
            children.insert(node, Default::default());
            children[&parent].0.push((Some(node), &self.parts[part as usize], totals));
        }
        for (_, ((parent, _), totals)) in dropped.iter().copied().filter_map(entry) {
            if let Some((_, pruned)) = children.get_mut(parent) {
                *pruned += *totals;
            }
        }
        let below = |node: u32, depth: u32| {
            let (kept, pruned) = &children[&node];
            let pruned = (pruned.samples > 0).then_some((None, &Part::Pruned, *pruned));
            let all = kept.iter().copied().chain(pruned);
            all.rev().map(move |(node, part, totals)| (node, Node { depth, part, totals }))
        };
        let (mut boxes, mut pending) = (Vec::new(), Vec::from_iter(below(ROOT, 0)));
        while let Some((node, found)) = pending.pop() {
            boxes.push(found);
            pending.extend(node.into_iter().flat_map(|node| below(node, found.depth + 1)));
        }
        boxes
    }
}
