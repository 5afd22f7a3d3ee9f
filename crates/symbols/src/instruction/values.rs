//! Follows values through a function's registers and stack slots.
//!
//! Knowing that two places hold the same value is what recovers an address after its register is
//! overwritten: unoptimised code reloads its pointers from the frame, and leaves copies behind.

use std::array;

use hashbrown::HashSet;
use smallvec::SmallVec;

use super::blocks::Block;
use super::form::{Form, Meaning, Symbols};
use super::step::{Extend, Flow, Input, Operand, Pace, REGISTERS, Register, Step, Sum, Value};
use super::{Direction, InstructionSet};

/// Values settle in about one round per level of loop nesting.
const MOST_ROUNDS: usize = 12;
const MOST_SLOTS: usize = 24;
/// Beyond this, every block is taken alone: memory and time grow with the number of blocks.
const MOST_BLOCKS: usize = 1000;

/// Four or eight bytes of the stack frame whose content is known.
#[derive(Clone, PartialEq)]
pub(super) struct Slot {
    pub(super) address: Form,
    pub(super) size: u16,
    pub(super) value: Form,
}

/// What is known between two instructions.
#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub(super) registers: [Form; REGISTERS],
    pub(super) slots: Vec<Slot>,
}

/// The address of each of a step's operands.
pub(super) type Addresses = SmallVec<[Option<Form>; 1]>;

pub(super) struct Values {
    pub(super) symbols: Symbols,
    /// The registers that address the stack frame, as a bit each.
    frame_registers: u64,
    /// The frame addresses that the function takes, and so may hand to others.
    escaped: HashSet<Form>,
    /// The state at the end of each block. Empty where every block is taken alone.
    exits: Vec<Option<State>>,
}

impl Values {
    pub(super) fn trace(set: InstructionSet, steps: &[Step], blocks: &[Block]) -> Self {
        let mut values = Self {
            symbols: Symbols::default(),
            frame_registers: frame_registers(set, steps),
            escaped: HashSet::new(),
            exits: Vec::new(),
        };
        if blocks.len() <= MOST_BLOCKS {
            values.exits = vec![None; blocks.len()];
            let settled = (0..MOST_ROUNDS).any(|_| !values.round(steps, blocks));
            if !settled || values.exits.iter().any(Option::is_none) {
                values.exits.clear();
            }
        }
        values
    }

    /// Runs every block once, and says whether anything changed.
    fn round(&mut self, steps: &[Step], blocks: &[Block]) -> bool {
        let mut changed = false;
        for (index, block) in blocks.iter().enumerate() {
            let reached = block.predecessors.iter().any(|from| self.exits[*from].is_some());
            if block.open || reached {
                let exit = Some(self.before(block.steps.end, steps, index, block));
                changed |= self.exits[index] != exit;
                self.exits[index] = exit;
            }
        }
        changed
    }

    /// The state just before `step`, which is in `block` or is its end.
    pub(super) fn before(
        &mut self,
        step: usize,
        steps: &[Step],
        index: usize,
        block: &Block,
    ) -> State {
        let mut state = self.entry(index, block);
        for (at, earlier) in steps.iter().enumerate().take(step).skip(block.steps.start) {
            self.run(&mut state, at, earlier);
        }
        state
    }

    /// What the block's predecessors agree on.
    pub(super) fn entry(&mut self, index: usize, block: &Block) -> State {
        let predecessors = block.predecessors.iter().filter(|_| !block.open);
        let known: SmallVec<[&State; 4]> =
            predecessors.filter_map(|from| self.exits.get(*from)?.as_ref()).collect();
        let registers = array::from_fn(|number| {
            let mut forms = known.iter().map(|state| &state.registers[number]);
            let agreed = forms.next().filter(|first| forms.all(|other| other == *first));
            let own = Meaning::Entry { block: index, register: number as Register };
            agreed.cloned().unwrap_or_else(|| self.symbols.form(own))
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
    fn outlives_calls(&self, slot: &Slot) -> bool {
        let [(symbol, 1)] = slot.value.terms[..] else { return false };
        let is_argument = matches!(
            *self.symbols.meaning(symbol),
            Meaning::Entry { block: 0, register } if !self.is_frame_register(register)
        );
        is_argument && !self.escaped.contains(&slot.address)
    }

    /// Applies one step.
    pub(super) fn run(&mut self, state: &mut State, index: usize, step: &Step) -> Addresses {
        let addresses: Addresses =
            step.operands.iter().map(|operand| self.sum(state, &operand.address)).collect();
        let first = step.operands.first().zip(addresses.first().and_then(Option::as_ref));
        let mut results: SmallVec<[(Register, Form); 2]> = SmallVec::new();
        for (register, value) in &step.assigns {
            let own = Meaning::Result { step: index, register: *register };
            let (form, extend) = match value {
                Value::Sum(sum, extend) => (self.sum(state, sum), extend),
                Value::Loaded(extend) => (first.map(|from| self.load(state, from, own)), extend),
            };
            if let Value::Sum(sum, _) = value
                && sum.base().is_some_and(|base| self.is_frame_register(base))
                && !self.is_frame_register(*register)
            {
                self.escaped.extend(form.clone());
            }
            results.extend(form.map(|form| (*register, self.symbols.extend(*extend, form))));
        }
        for (operand, address) in step.operands.iter().zip(&addresses) {
            if operand.direction.writes() {
                self.store(state, operand, address.as_ref());
            }
        }
        if step.flow == Flow::Call || step.pace == Pace::Repeats {
            state.slots.retain(|slot| self.outlives_calls(slot));
        }
        for register in (0..REGISTERS as Register).filter(|bit| step.clobbers >> bit & 1 == 1) {
            let known = results.iter().find(|(assigned, _)| *assigned == register);
            state.registers[usize::from(register)] = match known {
                Some((_, form)) => form.clone(),
                None => self.symbols.form(Meaning::Result { step: index, register }),
            };
        }
        addresses
    }

    fn sum(&mut self, state: &State, sum: &Sum) -> Option<Form> {
        sum.terms.iter().try_fold(Form::constant(sum.constant), |total, (input, scale)| {
            let term = match *input {
                Input::Register(register, extend) => {
                    self.symbols.extend(extend, state.registers[usize::from(register)].clone())
                }
                Input::LoadBias => self.symbols.form(Meaning::LoadBias),
                Input::ThreadPointer => self.symbols.form(Meaning::ThreadPointer),
            };
            total.plus(&term, *scale)
        })
    }

    fn load(&mut self, state: &mut State, from: (&Operand, &Form), own: Meaning) -> Form {
        let (operand, address) = from;
        let held = |slot: &&Slot| slot.address == *address && slot.size == operand.size;
        if let Some(slot) = state.slots.iter().find(held) {
            return slot.value.clone();
        }
        let value = self.symbols.form(own);
        self.remember(state, operand, address, value.clone());
        value
    }

    /// A store through a pointer that is not derived from the frame is taken to miss the frame.
    fn store(&mut self, state: &mut State, operand: &Operand, address: Option<&Form>) {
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

    fn remember(&mut self, state: &mut State, operand: &Operand, address: &Form, value: Form) {
        let extend = match operand.size {
            4 => Extend::Unsigned,
            8 => Extend::Whole,
            _ => return,
        };
        if self.in_frame(operand) && operand.address.terms.len() == 1 {
            if state.slots.len() == MOST_SLOTS {
                state.slots.remove(0);
            }
            let value = self.symbols.extend(extend, value);
            state.slots.push(Slot { address: address.clone(), size: operand.size, value });
        }
    }
}

/// The stack pointer, and the frame pointer if the function's prologue sets it up as one.
fn frame_registers(set: InstructionSet, steps: &[Step]) -> u64 {
    const PROLOGUE: usize = 8;
    let (frame, stack) = (set.frame_pointer(), set.stack_pointer());
    let mut assigns = steps.iter().take(PROLOGUE).flat_map(|step| &step.assigns);
    let framed = assigns.any(|(register, value)| {
        *register == frame && matches!(value, Value::Sum(sum, _) if sum.base() == Some(stack))
    });
    1 << stack | u64::from(framed) << frame
}
