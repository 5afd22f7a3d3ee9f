//! Follows values through a function's registers and stack slots.
//!
//! Knowing that two places hold the same value is what recovers an address after its register is
//! overwritten: unoptimised code reloads its pointers from the frame, and leaves copies behind.

use std::array;

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::blocks::Block;
use super::expr::{Definition, Expr, ValueTable};
use super::insn::{Extend, Flow, Input, Insn, Operand, REGISTERS, Sum, Timing, Value};
use super::snapshot::Register;
use super::{Direction, InstructionSet};

/// The analysis converges in about one round per level of loop nesting.
const MOST_ROUNDS: usize = 12;
const MOST_SLOTS: usize = 24;
/// Beyond this, each block is analysed alone: memory and time grow with the number of blocks.
const MOST_BLOCKS: usize = 1000;

/// Four or eight bytes of the stack frame whose content is known.
#[derive(Clone, PartialEq)]
pub(super) struct Slot {
    pub(super) address: Expr,
    pub(super) size: u16,
    pub(super) value: Expr,
}

/// What is known between two instructions.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub(super) registers: [Expr; REGISTERS],
    pub(super) slots: Vec<Slot>,
}

/// The address of each of an instruction's operands.
pub(super) type Addresses = SmallVec<[Option<Expr>; 1]>;

pub(super) struct Dataflow {
    pub(super) table: ValueTable,
    /// The numbers that name a register on this architecture, as a bit each.
    general_registers: u64,
    /// The registers that address the stack frame, as a bit each.
    frame_registers: u64,
    /// False for a part of a function, whose first block does not start with the arguments.
    pub(super) is_whole: bool,
    /// The frame addresses that the function takes, and so may hand to others.
    escaped: HashSet<Expr>,
    /// The state at the end of each block. Empty where each block is analysed alone.
    exits: Vec<Option<State>>,
    /// By instruction.
    pub(super) addresses: Vec<Addresses>,
}

impl Dataflow {
    pub(super) fn trace(
        set: InstructionSet,
        insns: &[Insn],
        blocks: &[Block],
        frame_registers: u64,
        is_whole: bool,
    ) -> Self {
        let mut dataflow = Self {
            table: ValueTable::default(),
            general_registers: set.general_registers().map(|register| 1 << register).sum(),
            frame_registers,
            is_whole,
            escaped: HashSet::new(),
            exits: Vec::new(),
            addresses: vec![Addresses::new(); insns.len()],
        };
        // Only loops need a second round, and in a whole function the addresses that escape later.
        let is_forward = |(index, block): (usize, &Block)| {
            block.open || block.predecessors.iter().all(|from| *from < index)
        };
        let one_round = !is_whole && blocks.iter().enumerate().all(is_forward);
        let converged = blocks.len() <= MOST_BLOCKS && {
            dataflow.exits = vec![None; blocks.len()];
            (0..MOST_ROUNDS).any(|_| !dataflow.round(insns, blocks) || one_round)
        };
        if !converged || dataflow.exits.iter().any(Option::is_none) {
            dataflow.exits.clear();
            dataflow.round(insns, blocks);
        }
        dataflow
    }

    pub(super) fn memory_size(&self) -> usize {
        let states = self.exits.iter().flatten();
        let states = states.map(|state| size_of::<State>() + size_of_val(&state.slots[..]));
        states.sum::<usize>() + self.table.memory_size()
    }

    /// Runs every block once, and says whether anything changed.
    fn round(&mut self, insns: &[Insn], blocks: &[Block]) -> bool {
        let mut changed = false;
        for (index, block) in blocks.iter().enumerate() {
            let reached = |from: &usize| self.exits[*from].is_some();
            if self.exits.is_empty() || block.open || block.predecessors.iter().any(reached) {
                let mut state = self.entry(index, block);
                for at in block.insns.clone() {
                    self.addresses[at] = self.run(&mut state, at, &insns[at]);
                }
                if let Some(exit) = self.exits.get_mut(index) {
                    changed |= exit.as_ref() != Some(&state);
                    *exit = Some(state);
                }
            }
        }
        changed
    }

    /// The state just before `insn`, which is in `block` or is its end.
    pub(super) fn before(
        &mut self,
        insn: usize,
        insns: &[Insn],
        index: usize,
        block: &Block,
    ) -> State {
        let mut state = self.entry(index, block);
        for (at, earlier) in insns.iter().enumerate().take(insn).skip(block.insns.start) {
            self.run(&mut state, at, earlier);
        }
        state
    }

    /// The state on entry to a block: the values that all its predecessors have in common.
    fn entry(&mut self, index: usize, block: &Block) -> State {
        let predecessors = block.predecessors.iter().filter(|_| !block.open);
        let known: SmallVec<[&State; 4]> =
            predecessors.filter_map(|from| self.exits.get(*from)?.as_ref()).collect();
        let registers = array::from_fn(|number| {
            if self.general_registers >> number & 1 == 0 {
                return Expr::default();
            }
            let mut exprs = known.iter().map(|state| &state.registers[number]);
            let agreed = exprs.next().filter(|first| exprs.all(|other| other == *first));
            let own = Definition::Entry { block: index, register: number as Register };
            agreed.cloned().unwrap_or_else(|| self.table.expr(own))
        });
        let mut slots = known.first().map_or(Vec::new(), |state| state.slots.clone());
        slots.retain(|slot| known.iter().all(|state| state.slots.contains(slot)));
        State { registers, slots }
    }

    /// Whether the operand is a local variable or a saved register, going by its base.
    pub(super) fn in_frame(&self, operand: &Operand) -> bool {
        operand.address.base().is_some_and(|base| self.is_frame_register(base))
    }

    fn is_frame_register(&self, register: Register) -> bool {
        self.frame_registers >> register & 1 == 1
    }

    /// A callee may change any object whose address it was given, and objects' sizes are not known.
    /// But a slot that holds an argument, or a pointer into what one points to, is taken for a spill.
    fn survives_calls(&self, slot: &Slot) -> bool {
        let [(id, 1)] = slot.value.terms[..] else { return false };
        let is_argument = matches!(
            *self.table.definition(id),
            Definition::Entry { block: 0, register } if !self.is_frame_register(register)
        );
        self.is_whole && is_argument && !self.escaped.contains(&slot.address)
    }

    /// Applies one instruction.
    pub(super) fn run(&mut self, state: &mut State, index: usize, insn: &Insn) -> Addresses {
        let addresses: Addresses =
            insn.operands.iter().map(|operand| self.sum(state, &operand.address)).collect();
        let first = insn.operands.first().zip(addresses.first().and_then(Option::as_ref));
        let mut results: SmallVec<[(Register, Expr); 2]> = SmallVec::new();
        for (register, value) in &insn.assigns {
            let own = Definition::Result { insn: index, register: *register };
            let (expr, extend) = match value {
                Value::Sum(sum, extend) => (self.sum(state, sum), extend),
                Value::Loaded(extend) => (first.map(|from| self.load(state, from, own)), extend),
            };
            if let Value::Sum(sum, _) = value
                && sum.base().is_some_and(|base| self.is_frame_register(base))
                && !self.is_frame_register(*register)
            {
                self.escaped.extend(expr.clone());
            }
            results.extend(expr.map(|expr| (*register, self.table.extend(*extend, expr))));
        }
        for (operand, address) in insn.operands.iter().zip(&addresses) {
            if operand.direction.writes() {
                self.store(state, operand, address.as_ref());
            }
        }
        if insn.flow == Flow::Call || insn.timing == Timing::Repeats {
            state.slots.retain(|slot| self.survives_calls(slot));
        }
        for register in (0..REGISTERS as Register).filter(|bit| insn.clobbers >> bit & 1 == 1) {
            let known = results.iter().find(|(assigned, _)| *assigned == register);
            state.registers[usize::from(register)] = match known {
                Some((_, expr)) => expr.clone(),
                None => self.table.expr(Definition::Result { insn: index, register }),
            };
        }
        addresses
    }

    fn sum(&mut self, state: &State, sum: &Sum) -> Option<Expr> {
        sum.terms.iter().try_fold(Expr::constant(sum.constant), |total, (input, scale)| {
            let term = match *input {
                Input::Register(register, extend) => {
                    self.table.extend(extend, state.registers[usize::from(register)].clone())
                }
                Input::LoadBias => self.table.expr(Definition::LoadBias),
                Input::ThreadPointer => self.table.expr(Definition::ThreadPointer),
            };
            total.plus(&term, *scale)
        })
    }

    fn load(&mut self, state: &mut State, from: (&Operand, &Expr), own: Definition) -> Expr {
        let (operand, address) = from;
        let held = |slot: &&Slot| slot.address == *address && slot.size == operand.size;
        if let Some(slot) = state.slots.iter().find(held) {
            return slot.value.clone();
        }
        let value = self.table.expr(own);
        self.remember(state, operand, address, value.clone());
        value
    }

    /// A store through a pointer that is not derived from the frame is taken to miss the frame.
    fn store(&mut self, state: &mut State, operand: &Operand, address: Option<&Expr>) {
        let in_frame = self.in_frame(operand);
        state.slots.retain(|slot| match address.and_then(|at| at.distance_from(&slot.address)) {
            Some(distance) => distance >= slot.size.into() || distance <= -i64::from(operand.size),
            None => !in_frame,
        });
        if let (Some(register), Some(address), Direction::Write) =
            (operand.stored, address, operand.direction)
        {
            let value = state.registers[usize::from(register)].clone();
            self.remember(state, operand, address, value);
        }
    }

    fn remember(&mut self, state: &mut State, operand: &Operand, address: &Expr, value: Expr) {
        let extend = match operand.size {
            4 => Extend::Unsigned,
            8 => Extend::Whole,
            _ => return,
        };
        if self.in_frame(operand) && operand.address.terms.len() == 1 {
            if state.slots.len() == MOST_SLOTS {
                state.slots.remove(0);
            }
            let value = self.table.extend(extend, value);
            state.slots.push(Slot { address: address.clone(), size: operand.size, value });
        }
    }
}

/// The stack pointer, and the frame pointer if the function's prologue sets it up as one.
pub(super) fn frame_registers(set: InstructionSet, prologue: &[Insn]) -> u64 {
    let (frame, stack) = (set.frame_pointer(), set.stack_pointer());
    let mut assigns = prologue.iter().flat_map(|insn| &insn.assigns);
    let framed = assigns.any(|(register, value)| {
        *register == frame && matches!(value, Value::Sum(sum, _) if sum.base() == Some(stack))
    });
    1 << stack | u64::from(framed) << frame
}
