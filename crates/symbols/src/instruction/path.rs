//! The instructions that must have run just before a sample, or must run just after it.

use std::ops::Range;

use super::branch::Edge;
use super::expr::{Definition, Expr};
use super::insn::{Flow, Insn, Operand, Timing, Value};
use super::{Function, InstructionSet, WINDOW, blocks};

const LONGEST_SPIN_LOOP: usize = 12;

impl Function {
    /// The instructions that must have run just before `at`, latest first.
    pub(super) fn path_to(&self, at: usize) -> Vec<usize> {
        let index = blocks::containing(&self.blocks, at);
        let block = &self.blocks[index];
        if !block.predecessors.contains(&index) {
            return self.path_back(index, at);
        }
        // A block that repeats itself makes the same accesses whichever way it was entered.
        let round = (block.insns.start..at).rev().chain((at..block.insns.end).rev());
        round.take(WINDOW).take_while(|insn| self.is_straight_line(*insn)).collect()
    }

    /// Back from just before `insn`, in the block `index`, while each block has one predecessor.
    pub(super) fn path_back(&self, index: usize, insn: usize) -> Vec<usize> {
        let earlier =
            std::iter::successors(
                Some(&self.blocks[index]),
                |block| match block.predecessors[..] {
                    [only] if !block.open => Some(&self.blocks[only]),
                    _ => None,
                },
            );
        let earlier = earlier.skip(1).flat_map(|block| block.insns.clone().rev());
        let insns = (self.blocks[index].insns.start..insn).rev().chain(earlier);
        insns.take(WINDOW).take_while(|insn| self.is_straight_line(*insn)).collect()
    }

    /// The instructions that must run next, from `at` itself.
    pub(super) fn path_from(&self, at: usize) -> Vec<usize> {
        let end = self.blocks[blocks::containing(&self.blocks, at)].insns.end;
        (at..end).take(WINDOW).take_while(|insn| self.is_straight_line(*insn)).collect()
    }

    fn is_straight_line(&self, insn: usize) -> bool {
        self.insns[insn].flow != Flow::Call && self.insns[insn].timing != Timing::Repeats
    }

    /// Where paths join at `at`, and all but one come from a conditional branch: that one's last
    /// block, and the branches' edges.
    pub(super) fn join(&self, at: usize) -> Option<(usize, Vec<Edge>)> {
        let block = &self.blocks[blocks::containing(&self.blocks, at)];
        (block.insns.start == at && !block.open && block.predecessors.len() > 1).then_some(())?;
        let branches = |from: &usize| {
            matches!(self.insns[self.blocks[*from].insns.end - 1].flow, Flow::Branch(_))
        };
        let usual = block.predecessors.iter().copied().filter(|from| !self.enters_loop(*from, at));
        let (branching, others): (Vec<usize>, Vec<usize>) = usual.partition(branches);
        let [only] = others[..] else { return None };
        let edges = branching.into_iter().map(|from| self.edge(from, at));
        Some((only, edges.collect::<Option<_>>()?))
    }

    /// Whether the block `from` jumps over a loop's body to its test at `at`. That happens once for
    /// all the iterations, and a jump holds nothing up.
    fn enters_loop(&self, from: usize, at: usize) -> bool {
        let jump = &self.insns[self.blocks[from].insns.end - 1];
        let body = jump.address.saturating_add(1)..self.insns[at].address;
        let mut test = self.insns[at..].iter().take(LONGEST_SPIN_LOOP);
        jump.flow == Flow::Jump(body.end)
            && test.any(|insn| matches!(insn.flow, Flow::Branch(to) if body.contains(&to)))
    }

    fn edge(&self, from: usize, to: usize) -> Option<Edge> {
        let (branch, earlier) = self.insns[self.blocks[from].insns.clone()].split_last()?;
        let (test, taken_if) = branch.condition?;
        let taken = branch.flow == Flow::Branch(self.insns[to].address);
        let before = earlier.last().and_then(|insn| insn.comparison);
        Some(Edge {
            test,
            passes: taken_if == taken,
            comparison: branch.comparison.or(before),
            flags_are_sampled: self.set == InstructionSet::X86_64,
        })
    }

    /// Whether the value may differ from one iteration of a loop over `insns` to the next.
    pub(super) fn varies_within(&self, expr: &Expr, insns: &Range<usize>) -> bool {
        let table = &self.dataflow.table;
        let varies = |definition: &Definition| match definition {
            Definition::Entry { block, register } => {
                let changes = |insn: &Insn| insn.clobbers >> register & 1 == 1;
                insns.contains(&self.blocks[*block].insns.start)
                    && self.insns[insns.clone()].iter().any(changes)
            }
            Definition::Result { insn, .. } => insns.contains(insn),
            Definition::Extended(..) => true,
            Definition::LoadBias | Definition::ThreadPointer => false,
        };
        // Extensions can nest without limit, so only the outermost is looked into.
        expr.terms.iter().any(|(id, _)| match table.definition(*id) {
            Definition::Extended(_, inner) => {
                inner.terms.iter().any(|(part, _)| varies(table.definition(*part)))
            }
            definition => varies(definition),
        })
    }

    /// Whether `at` is in a loop that rereads one place, and at most also counts iterations.
    pub(super) fn spins(&self, at: usize) -> bool {
        let Some(range) = self.short_loop_around(at) else { return false };
        let insns = &self.insns[range.clone()];
        let operands = range
            .clone()
            .flat_map(|insn| self.insns[insn].operands.iter().zip(&self.dataflow.addresses[insn]));
        let mut shared = operands.filter(|(operand, _)| !self.is_local(operand)).peekable();
        let rereads = shared.peek().is_some()
            && shared.all(|(operand, address)| {
                !operand.direction.writes()
                    && address.as_ref().is_some_and(|at| !self.varies_within(at, &range))
            });
        let idle = insns.iter().all(|insn| insn.flow != Flow::Call)
            && insns.iter().filter(|insn| computes(insn)).count() <= 1;
        insns.iter().any(|insn| insn.timing == Timing::Pause) || (rereads && idle)
    }

    fn short_loop_around(&self, at: usize) -> Option<Range<usize>> {
        let mut later = self.insns.iter().enumerate().skip(at).take(LONGEST_SPIN_LOOP);
        later.find_map(|(end, insn)| {
            let (Flow::Branch(target) | Flow::Jump(target)) = insn.flow else { return None };
            let start = self.insn_at(target)?;
            (start <= at && end - start < LONGEST_SPIN_LOOP).then_some(start..end + 1)
        })
    }
}

/// Whether the instruction changes something, other than by loading or spilling it.
fn computes(insn: &Insn) -> bool {
    let loads = insn.assigns.iter().any(|(_, value)| matches!(value, Value::Loaded(_)))
        || insn.operands.iter().any(|operand| operand.size < 4);
    let updates = |operand: &Operand| operand.direction.writes() && operand.stored.is_none();
    (insn.clobbers != 0 && !loads) || insn.operands.iter().any(updates)
}
