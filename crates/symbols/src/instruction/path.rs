//! The instructions that must have run just before a sample, or must run just after it.

use std::ops::Range;

use super::branch::Edge;
use super::form::{Form, Meaning};
use super::step::{Flow, Operand, Pace, Step, Value};
use super::{Function, InstructionSet, blocks};

/// How far from the sample, in instructions, an access still counts as being under way.
const REACH: usize = 24;
const LONGEST_POLLING_LOOP: usize = 12;

impl Function {
    /// The steps that must have run just before `at`, latest first.
    pub(super) fn path_to(&self, at: usize) -> Vec<usize> {
        let index = blocks::containing(&self.blocks, at);
        let block = &self.blocks[index];
        if !block.predecessors.contains(&index) {
            return self.path_back(index, at);
        }
        // A block that repeats itself makes the same accesses whichever way it was entered.
        let round = (block.steps.start..at).rev().chain((at..block.steps.end).rev());
        round.take(REACH).take_while(|step| self.is_brief(*step)).collect()
    }

    /// Back from just before `step`, in the block `index`, for as long as there is only one way.
    pub(super) fn path_back(&self, index: usize, step: usize) -> Vec<usize> {
        let earlier =
            std::iter::successors(
                Some(&self.blocks[index]),
                |block| match block.predecessors[..] {
                    [only] if !block.open => Some(&self.blocks[only]),
                    _ => None,
                },
            );
        let earlier = earlier.skip(1).flat_map(|block| block.steps.clone().rev());
        let steps = (self.blocks[index].steps.start..step).rev().chain(earlier);
        steps.take(REACH).take_while(|step| self.is_brief(*step)).collect()
    }

    /// The steps that must run next, from `at` itself.
    pub(super) fn path_from(&self, at: usize) -> Vec<usize> {
        let end = self.blocks[blocks::containing(&self.blocks, at)].steps.end;
        (at..end).take(REACH).take_while(|step| self.is_brief(*step)).collect()
    }

    fn is_brief(&self, step: usize) -> bool {
        self.steps[step].flow != Flow::Call && self.steps[step].pace != Pace::Repeats
    }

    /// Where paths join at `at`, and all but one come from a conditional branch: that one's last
    /// block, and the branches' edges.
    pub(super) fn join(&self, at: usize) -> Option<(usize, Vec<Edge>)> {
        let block = &self.blocks[blocks::containing(&self.blocks, at)];
        (block.steps.start == at && !block.open && block.predecessors.len() > 1).then_some(())?;
        let branches = |from: &usize| {
            matches!(self.steps[self.blocks[*from].steps.end - 1].flow, Flow::Branch(_))
        };
        let (branching, others): (Vec<usize>, Vec<usize>) =
            block.predecessors.iter().copied().partition(branches);
        let [only] = others[..] else { return None };
        let edges = branching.into_iter().map(|from| self.edge(from, at));
        Some((only, edges.collect::<Option<_>>()?))
    }

    fn edge(&self, from: usize, to: usize) -> Option<Edge> {
        let (branch, earlier) = self.steps[self.blocks[from].steps.clone()].split_last()?;
        let (test, taken_if) = branch.condition?;
        let taken = branch.flow == Flow::Branch(self.steps[to].address);
        let before = earlier.last().and_then(|step| step.comparison);
        Some(Edge {
            test,
            passes: taken_if == taken,
            comparison: branch.comparison.or(before),
            flags_are_sampled: self.set == InstructionSet::X86_64,
        })
    }

    /// Whether the value may differ from one round of a loop over `steps` to the next.
    pub(super) fn varies_within(&self, form: &Form, steps: &Range<usize>) -> bool {
        let symbols = &self.values.symbols;
        let varies = |meaning: &Meaning| match meaning {
            Meaning::Entry { block, register } => {
                let changes = |step: &Step| step.clobbers >> register & 1 == 1;
                steps.contains(&self.blocks[*block].steps.start)
                    && self.steps[steps.clone()].iter().any(changes)
            }
            Meaning::Result { step, .. } => steps.contains(step),
            Meaning::Extended(..) => true,
            Meaning::LoadBias | Meaning::ThreadPointer => false,
        };
        // Extensions can nest without limit, so only the outermost is looked into.
        form.terms.iter().any(|(symbol, _)| match symbols.meaning(*symbol) {
            Meaning::Extended(_, inner) => {
                inner.terms.iter().any(|(part, _)| varies(symbols.meaning(*part)))
            }
            meaning => varies(meaning),
        })
    }

    /// Whether `at` is in a loop that rereads one place, and at most counts its rounds besides.
    pub(super) fn polls(&self, at: usize) -> bool {
        let Some(range) = self.short_loop_around(at) else { return false };
        let steps = &self.steps[range.clone()];
        let operands = range
            .clone()
            .flat_map(|step| self.steps[step].operands.iter().zip(&self.addresses[step]));
        let mut shared = operands.filter(|(operand, _)| !self.is_local(operand)).peekable();
        let rereads = shared.peek().is_some()
            && shared.all(|(operand, address)| {
                !operand.direction.writes()
                    && address.as_ref().is_some_and(|at| !self.varies_within(at, &range))
            });
        let idle = steps.iter().all(|step| step.flow != Flow::Call)
            && steps.iter().filter(|step| works(step)).count() <= 1;
        steps.iter().any(|step| step.pace == Pace::Pause) || (rereads && idle)
    }

    fn short_loop_around(&self, at: usize) -> Option<Range<usize>> {
        let mut later = self.steps.iter().enumerate().skip(at).take(LONGEST_POLLING_LOOP);
        later.find_map(|(end, step)| {
            let (Flow::Branch(target) | Flow::Jump(target)) = step.flow else { return None };
            let start = self.step_at(target)?;
            (start <= at && end - start < LONGEST_POLLING_LOOP).then_some(start..end + 1)
        })
    }
}

/// Whether the step changes something, other than by loading or spilling it.
fn works(step: &Step) -> bool {
    let loads = step.assigns.iter().any(|(_, value)| matches!(value, Value::Loaded(_)))
        || step.operands.iter().any(|operand| operand.size < 4);
    let updates = |operand: &Operand| operand.direction.writes() && operand.stored.is_none();
    (step.clobbers != 0 && !loads) || step.operands.iter().any(updates)
}
