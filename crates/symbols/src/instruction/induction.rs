//! How a value changes from one iteration of a loop to the next, and what it depends on.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::expr::{Definition, Expr, ValueId};
use super::insn::{Flow, Product, REGISTERS};
use super::loops::Loop;
use super::{Function, blocks};

/// The values that one question may look at. It also ends the search in a cycle.
const FUEL: usize = 400;

/// What a value is made from, within the loop.
enum Source {
    /// It was there before the loop, or is reloaded from where the loop does not store.
    Outside,
    /// The low half of this.
    Extended(Expr),
    /// One of these, from the iteration before.
    Carried(Vec<Expr>),
    /// One of these, by the path that this iteration took.
    Joined(Vec<Expr>),
    /// A variable in memory that is updated in place, by an amount that is not followed.
    Updated,
    Product([Expr; 2], Expr),
    /// Any function of these inputs, and of what an instruction read at an address.
    Opaque(Vec<Expr>, Option<(usize, Expr)>),
}

/// What an address depends on, over any number of iterations.
#[derive(Default)]
pub(super) struct Dependences {
    /// The instructions that load something on the way.
    pub(super) loads: Vec<usize>,
    /// A variable that is updated in memory is on the way.
    pub(super) is_unclear: bool,
}

pub(super) struct Induction<'f> {
    pub(super) function: &'f mut Function,
    pub(super) body: Loop,
    /// The loop's instructions, in order.
    pub(super) insns: Vec<usize>,
    sources: HashMap<ValueId, Rc<Source>>,
    /// The address of each load that is really a variable: a spill, or a field that stays put.
    variables: HashMap<ValueId, Expr>,
    fuel: usize,
}

impl<'f> Induction<'f> {
    /// For the innermost loop around `insn`.
    pub(super) fn new(function: &'f mut Function, insn: usize) -> Option<Self> {
        let body = Loop::around(&function.blocks, blocks::containing(&function.blocks, insn))?;
        let insns = body.blocks().flat_map(|block| function.blocks[block].insns.clone()).collect();
        let (sources, variables) = Default::default();
        Some(Self { function, body, insns, sources, variables, fuel: FUEL })
    }

    /// What each iteration adds to `expr`, in terms of values that the loop does not change.
    pub(super) fn step(&mut self, expr: &Expr) -> Option<Expr> {
        self.fuel = FUEL;
        self.step_of(expr)
    }

    pub(super) fn dependences(&mut self, expr: &Expr) -> Dependences {
        let ids = |expr: &Expr| Vec::from_iter(expr.terms.iter().map(|(id, _)| *id));
        let (mut found, mut seen, mut pending) =
            (Dependences::default(), HashSet::new(), ids(expr));
        while let Some(id) = pending.pop().filter(|_| seen.len() < FUEL) {
            if !seen.insert(id) {
                continue;
            }
            self.fuel = FUEL;
            match &*self.source(id) {
                Source::Outside => {}
                Source::Updated => found.is_unclear = true,
                Source::Extended(inner) => pending.extend(ids(inner)),
                Source::Carried(all) | Source::Joined(all) => {
                    pending.extend(all.iter().flat_map(ids));
                }
                Source::Product(factors, addend) => {
                    pending.extend(factors.iter().chain([addend]).flat_map(ids));
                }
                Source::Opaque(inputs, load) => {
                    found.loads.extend(load.as_ref().map(|(insn, _)| *insn));
                    let address = load.as_ref().map(|(_, address)| address);
                    pending.extend(inputs.iter().chain(address).flat_map(ids));
                }
            }
        }
        found.loads.sort_unstable();
        found.loads.dedup();
        found
    }

    /// Where the loop loads `id` from, if it is a whole pointer.
    pub(super) fn loaded_from(&mut self, id: ValueId) -> Option<Expr> {
        self.fuel = FUEL;
        let source = self.source(id);
        let Source::Opaque(inputs, Some((insn, address))) = &*source else { return None };
        let is_pointer = inputs.is_empty() && self.function.insns[*insn].operands[0].size == 8;
        is_pointer.then(|| address.clone())
    }

    fn burn(&mut self) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        Some(())
    }

    fn step_of(&mut self, expr: &Expr) -> Option<Expr> {
        expr.terms.iter().try_fold(Expr::default(), |sum, &(id, scale)| {
            sum.plus(&self.step_of_value(id)?, scale)
        })
    }

    fn step_of_value(&mut self, id: ValueId) -> Option<Expr> {
        self.burn()?;
        match &*self.source(id) {
            Source::Outside => Some(Expr::default()),
            Source::Extended(inner) => self.step_of(inner),
            Source::Carried(next) => match self.increments(next, id) {
                // An index that only some iterations advance still moves in order.
                Some(mut steps) => {
                    steps.retain(|step| *step != Expr::default());
                    agreed(steps.into_iter().map(Some))
                }
                None => agreed(next.iter().map(|lagging| self.step_of(lagging))),
            },
            Source::Joined(all) => agreed(all.iter().map(|one| self.step_of(one))),
            Source::Product([left, right], addend) => {
                let (steps, rest) =
                    ([self.step_of(left)?, self.step_of(right)?], self.step_of(addend)?);
                match steps.map(|step| step.terms.is_empty().then_some(step.constant)) {
                    [Some(step), Some(0)] => rest.plus(right, step),
                    [Some(0), Some(step)] => rest.plus(left, step),
                    _ => None,
                }
            }
            Source::Updated | Source::Opaque(..) => None,
        }
    }

    /// What each path through the loop adds to `own`, if all of `next` are that plus invariants.
    fn increments(&mut self, next: &[Expr], own: ValueId) -> Option<Vec<Expr>> {
        let mut steps = Vec::new();
        for expr in next {
            self.burn()?;
            let varying: Vec<_> =
                expr.terms.iter().filter(|(id, _)| !self.is_invariant(*id)).collect();
            let [&(id, 1)] = varying[..] else { return None };
            let variable = self.variables.get(&id);
            let is_own = id == own || (variable.is_some() && variable == self.variables.get(&own));
            let earlier = match &*self.source(id) {
                _ if is_own => vec![Expr::default()],
                Source::Extended(inner) => self.increments(std::slice::from_ref(inner), own)?,
                Source::Joined(all) => self.increments(all, own)?,
                _ => return None,
            };
            let added = expr.plus(&Expr::of(id), -1)?;
            for step in earlier {
                steps.push(step.plus(&added, 1)?);
            }
        }
        Some(steps)
    }

    fn is_invariant(&mut self, id: ValueId) -> bool {
        self.burn().is_some()
            && match &*self.source(id) {
                Source::Outside => true,
                Source::Extended(inner) => self.stays(inner),
                Source::Product(factors, addend) => {
                    factors.iter().chain([addend]).all(|part| self.stays(part))
                }
                _ => false,
            }
    }

    fn stays(&mut self, expr: &Expr) -> bool {
        expr.terms.iter().all(|(id, _)| self.is_invariant(*id))
    }

    fn source(&mut self, id: ValueId) -> Rc<Source> {
        if let Some(known) = self.sources.get(&id) {
            return Rc::clone(known);
        }
        let source = Rc::new(match self.function.dataflow.table.definition(id).clone() {
            Definition::Extended(_, inner) => Source::Extended(inner),
            Definition::Entry { block, register } if self.body.holds(block) => {
                let mut all = self.function.incoming(block, register);
                all.retain(|(from, _)| self.body.holds(*from));
                let all = Vec::from_iter(all.into_iter().map(|(_, expr)| expr));
                match self.body.headers.contains(&block) {
                    true if all.iter().all(|next| *next == Expr::of(id)) => Source::Outside,
                    true => Source::Carried(all),
                    false => Source::Joined(all),
                }
            }
            Definition::Result { insn, .. } if self.insns.binary_search(&insn).is_ok() => {
                self.result(id, insn)
            }
            _ => Source::Outside,
        });
        self.sources.insert(id, Rc::clone(&source));
        source
    }

    fn result(&mut self, id: ValueId, at: usize) -> Source {
        let state = self.function.state_before(at);
        let value = |register: u8| state.registers[usize::from(register)].clone();
        let insn = &self.function.insns[at];
        if let Some(Product { factors, addend }) = insn.product {
            return Source::Product(factors.map(value), addend.map(value).unwrap_or_default());
        }
        let read = (0..REGISTERS as u8).filter(|register| insn.inputs >> register & 1 == 1);
        let inputs: Vec<Expr> = read.map(value).collect();
        let loads = insn.flow != Flow::Call && insn.operands.iter().any(|it| it.direction.reads());
        match self.function.address_of(at, 0).filter(|_| loads) {
            Some(address) if !self.stays(&address) => Source::Opaque(inputs, Some((at, address))),
            Some(address) if inputs.is_empty() => {
                self.variables.insert(id, address.clone());
                self.variable(&address)
            }
            _ => Source::Opaque(inputs, None),
        }
    }

    /// What the loop stores at an address that stays put.
    fn variable(&mut self, address: &Expr) -> Source {
        let mut stored = Vec::new();
        for &at in &self.insns {
            let store = self.function.insns[at].operands.first().filter(|it| it.direction.writes());
            match store.filter(|_| self.function.address_of(at, 0).as_ref() == Some(address)) {
                None => {}
                Some(operand) => {
                    let Some(register) = operand.stored else { return Source::Updated };
                    stored.push(
                        self.function.state_before(at).registers[usize::from(register)].clone(),
                    );
                }
            }
        }
        if stored.is_empty() { Source::Outside } else { Source::Carried(stored) }
    }
}

/// The step that all have; zero if there are none.
fn agreed(mut steps: impl Iterator<Item = Option<Expr>>) -> Option<Expr> {
    let first = steps.next().unwrap_or(Some(Expr::default()))?;
    steps.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

impl Function {
    /// What `register` holds at the end of each block that leads to `block`.
    pub(super) fn incoming(&mut self, block: usize, register: u8) -> Vec<(usize, Expr)> {
        let at_end = |&from: &usize| {
            let before = &self.blocks[from];
            let state = self.dataflow.before(before.insns.end, &self.insns, from, before);
            (from, state.registers[usize::from(register)].clone())
        };
        self.blocks[block].predecessors.iter().map(at_end).collect()
    }
}
