//! Names what an instruction accesses, by tracing its address back to a variable.

use std::cmp::Reverse;

use super::Function;
use super::form::{Form, Meaning};
use super::step::{Flow, Register, Value};
use crate::{ElfAddress, Field, Object, Place};

/// As in `a->b->c->d`.
const MOST_LOADS: usize = 3;
const MOST_PLACES: usize = 16;

/// How an address lies beyond a pointer.
#[derive(Clone, Copy)]
struct Beyond {
    offset: i64,
    /// Something else that varies is added too.
    indexed: bool,
}

impl Beyond {
    fn of(address: &Form, pointer: &Form) -> Option<Self> {
        let is_pointer = pointer.terms.iter().any(|(_, scale)| *scale == 1);
        let is_part = pointer.terms.iter().all(|term| address.terms.contains(term));
        (is_pointer && is_part).then(|| Self {
            offset: address.constant.wrapping_sub(pointer.constant),
            indexed: address.terms.len() > pointer.terms.len(),
        })
    }

    fn index(self, place: Place) -> Place {
        if self.indexed { place.indexed(None) } else { place }
    }

    fn through(self, pointer: &Place, object: &Object) -> Option<Place> {
        Some(self.index(object.follow(pointer)?.offset(self.offset)))
    }
}

/// An address that a function computes, at one of its instructions.
#[derive(Clone, Debug)]
pub struct Target {
    step: usize,
    address: Form,
}

/// An address that a function's caller passed in a register, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    register: Register,
    offset: i64,
}

/// What a target is called.
#[derive(Clone, Debug)]
pub struct Names {
    /// Starting from a global or from one of the program's types: `Queue.head`.
    pub lasting: Option<Field>,
    /// Starting from a local variable if need be: `counts[]`.
    pub local: Option<Field>,
}

impl Function {
    /// What the instruction at `pc` accesses.
    pub fn target_at(&self, pc: ElfAddress) -> Option<Target> {
        self.target_of(self.step_at(pc.0)?)
    }

    /// The target as an argument, if it is one. Only the caller may know what it is part of.
    pub fn as_argument(&self, target: &Target) -> Option<Argument> {
        let [(symbol, 1)] = target.address.terms[..] else { return None };
        match *self.values.symbols.meaning(symbol) {
            Meaning::Entry { block: 0, register } if self.blocks[0].predecessors.is_empty() => {
                Some(Argument { register, offset: target.address.constant })
            }
            _ => None,
        }
    }

    /// What the call that covers the address `within` passes as `argument`, and its callee if that
    /// is fixed.
    pub fn target_passed(
        &mut self,
        within: ElfAddress,
        argument: Argument,
    ) -> Option<(Target, Option<ElfAddress>)> {
        let step = self.steps.partition_point(|step| step.address <= within.0).checked_sub(1)?;
        (self.steps[step].flow == Flow::Call).then_some(())?;
        let passed = &self.state_before(step).registers[usize::from(argument.register)];
        let address = passed.plus(&Form::constant(argument.offset), 1)?;
        Some((Target { step, address }, self.steps[step].callee.map(ElfAddress)))
    }

    /// What `object`'s debug information calls the target.
    pub fn name(&mut self, object: &Object, target: &Target) -> Names {
        let places = self.places_of(object, target, MOST_LOADS);
        Names {
            lasting: places.iter().find_map(|place| object.field(place)),
            local: places.iter().find_map(|place| object.local_field(place)),
        }
    }

    fn target_of(&self, step: usize) -> Option<Target> {
        Some(Target { step, address: self.address_of(step, 0)? })
    }

    /// The address from which a step loaded `register`, if that is what it did.
    fn loaded_from(&self, step: usize, register: Register) -> Option<Target> {
        let mut assigns = self.steps[step].assigns.iter();
        assigns.find(|(to, value)| *to == register && matches!(value, Value::Loaded(_)))?;
        self.target_of(step)
    }

    /// Every description of the target that the debug information supports, best first.
    fn places_of(&mut self, object: &Object, target: &Target, loads_left: usize) -> Vec<Place> {
        let Target { step, address } = target.clone();
        let mut found = self.through_variables(object, step, &address);
        for &(symbol, _) in address.terms.iter().filter(|(_, scale)| *scale == 1) {
            let Some(beyond) = Beyond::of(&address, &Form::of(symbol)) else { continue };
            match *self.values.symbols.meaning(symbol) {
                Meaning::LoadBias => found.extend(global(object, beyond)),
                Meaning::Result { step, register } if loads_left > 0 => {
                    let Some(source) = self.loaded_from(step, register) else { continue };
                    let pointers = self.places_of(object, &source, loads_left - 1);
                    let pointees = pointers.iter().filter_map(|at| beyond.through(at, object));
                    found.extend(pointees.map(|place| (beyond, place)));
                }
                _ => {}
            }
        }
        if address.terms.is_empty() {
            found.extend(global(object, Beyond { offset: address.constant, indexed: false }));
        }
        // The pointer that starts furthest back is to the outermost type, which says the most.
        found.sort_by_key(|(beyond, _)| (beyond.indexed, Reverse(beyond.offset)));
        found.into_iter().map(|(_, place)| place).take(MOST_PLACES).collect()
    }

    /// Descriptions that start from a register or a frame slot which holds the pointer.
    fn through_variables(
        &mut self,
        object: &Object,
        step: usize,
        address: &Form,
    ) -> Vec<(Beyond, Place)> {
        let state = self.state_before(step);
        let pc = ElfAddress(self.steps[step].address);
        let at =
            |register: u8, offset| object.place_at(pc, self.set.dwarf_number(register)?, offset);
        let in_registers = self.set.general_registers().filter_map(|register| {
            let beyond = Beyond::of(address, &state.registers[usize::from(register)])?;
            Some((beyond, beyond.index(at(register, beyond.offset)?)))
        });
        let in_slots = state.slots.iter().filter(|slot| slot.size == 8).filter_map(|slot| {
            let beyond = Beyond::of(address, &slot.value)?;
            let bases = [self.set.frame_pointer(), self.set.stack_pointer()];
            let variable = bases.into_iter().find_map(|base| {
                at(base, slot.address.distance_from(&state.registers[usize::from(base)])?)
            })?;
            Some((beyond, beyond.through(&variable, object)?))
        });
        in_registers.chain(in_slots).collect()
    }
}

fn global(object: &Object, beyond: Beyond) -> Option<(Beyond, Place)> {
    let place = object.place_of_global(ElfAddress(beyond.offset as u64))?;
    Some((beyond, beyond.index(place)))
}
