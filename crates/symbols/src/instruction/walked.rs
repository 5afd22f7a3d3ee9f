//! Where a pointer that no variable holds came from.
//!
//! An optimiser turns `b[k * n + j]` into a pointer of its own, which each loop of the nest starts
//! from the one outside it. The name is that of the value which the outermost starts from.

use super::Function;
use super::expr::{Definition, Expr, ValueId};
use super::insn::Flow;

/// A new pointer is stored, or has its variable, within this many instructions.
const REACH: usize = 32;
const MOST_STORES: usize = 4;

/// The values that a pointer may start as.
#[derive(Default)]
pub(super) struct Seeds {
    /// Each with the instruction before which it is held.
    pub(super) values: Vec<(usize, Expr)>,
    /// What divides every step that it takes from there; 0 if it takes none.
    pub(super) stride: u64,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Function {
    /// What divides `expr`, whatever its terms' values.
    pub(super) fn divisor(&self, expr: &Expr) -> u64 {
        let of_result = |id| match *self.dataflow.table.definition(id) {
            Definition::Result { insn, .. } => 1u64 << self.insns[insn].low_zeros,
            _ => 1,
        };
        let sum = |expr: &Expr, of: &dyn Fn(ValueId) -> u64| {
            let terms = expr
                .terms
                .iter()
                .map(|&(id, scale)| scale.unsigned_abs().checked_mul(of(id)).unwrap_or(1));
            terms.fold(expr.constant.unsigned_abs(), gcd)
        };
        // An index that was scaled in 32 bits is taken not to have wrapped.
        sum(expr, &|id| match self.dataflow.table.definition(id) {
            Definition::Extended(_, inner) => sum(inner, &of_result),
            _ => of_result(id),
        })
    }

    /// Of a value that several paths give, or that is reloaded from a spill.
    pub(super) fn seeds(&mut self, id: ValueId) -> Seeds {
        let values = match *self.dataflow.table.definition(id) {
            Definition::Entry { block, register } => {
                let incoming = self.incoming(block, register).into_iter();
                incoming.map(|(from, value)| (self.blocks[from].insns.end - 1, value)).collect()
            }
            Definition::Result { insn, .. } => self.spilled(insn),
            _ => Vec::new(),
        };
        let mut seeds = Seeds::default();
        for (at, value) in values {
            match value.scale_of(id).map(|_| value.plus(&Expr::of(id), -1)) {
                Some(step) => {
                    seeds.stride = gcd(seeds.stride, step.map_or(1, |it| self.divisor(&it)))
                }
                None => seeds.values.push((at, value)),
            }
        }
        seeds
    }

    /// What is stored in the frame slot that `load` reads.
    fn spilled(&mut self, load: usize) -> Vec<(usize, Expr)> {
        let is_reload = self.insns[load].inputs == 0
            && self.insns[load].operands.first().is_some_and(|it| self.is_local(it));
        let Some(slot) = self.address_of(load, 0).filter(|_| is_reload) else { return Vec::new() };
        let stores = (0..self.insns.len()).filter_map(|at| {
            let register = self.insns[at].operands.first()?.stored?;
            (self.dataflow.addresses[at].first()?.as_ref() == Some(&slot)).then_some((at, register))
        });
        let stores: Vec<_> = stores.take(MOST_STORES).collect();
        let value = |(at, register): (usize, u8)| {
            (at, self.state_before(at).registers[usize::from(register)].clone())
        };
        stores.into_iter().map(value).collect()
    }

    /// The instructions before which a variable is likeliest to hold `id`: those that follow its
    /// definition. The variable's range may end long before the value's last use.
    pub(super) fn births(&self, id: ValueId) -> Vec<usize> {
        match *self.dataflow.table.definition(id) {
            Definition::Entry { block: 0, .. } => vec![0],
            Definition::Result { insn, .. } => [1, 2, 4, 8, 16]
                .iter()
                .map(|after| insn + after)
                .filter(|at| *at < self.insns.len())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The first instruction that stores `id`, if a call has just returned it.
    pub(super) fn first_store(&mut self, id: ValueId) -> Option<usize> {
        let Definition::Result { insn, .. } = *self.dataflow.table.definition(id) else {
            return None;
        };
        (self.insns[insn].flow == Flow::Call).then_some(())?;
        (insn + 1..self.insns.len().min(insn + REACH)).find(|&at| {
            let stored = self.insns[at].operands.first().and_then(|operand| operand.stored);
            stored
                .is_some_and(|it| self.state_before(at).registers[usize::from(it)] == Expr::of(id))
        })
    }
}
