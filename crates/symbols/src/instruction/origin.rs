//! Names what an instruction accesses, by tracing its address back to a variable.

use std::cmp::Reverse;

use super::Function;
use super::address::{Places, Snapshot};
use super::form::{Form, Meaning};
use super::step::{Flow, Register, Step, Value};
use crate::{ElfAddress, Field, Object, Place};

/// As in `a->b->c->d`.
const MOST_LOADS: usize = 3;
const MOST_PLACES: usize = 16;

/// Where a function's result is, on both architectures.
const RESULT: Register = 0;

/// How an address lies beyond a pointer.
#[derive(Clone, Copy)]
struct Beyond {
    offset: i64,
    /// Something else that varies is added too.
    indexed: bool,
    /// What that came to, if a sample shows it.
    index: Option<i64>,
}

impl Beyond {
    fn index(self, place: Place) -> Place {
        if self.indexed { place.indexed(self.index) } else { place }
    }

    fn onto(self, pointee: Place) -> Place {
        self.index(pointee.offset(self.offset))
    }
}

/// What names are looked up in.
struct Context<'a> {
    object: &'a Object,
    /// A sample in the function, and what its registers hold.
    sample: Option<(Places, &'a dyn Snapshot)>,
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

    /// What `object`'s debug information calls the target. A `sample` that was taken near it, given
    /// with its program counter, supplies the subscripts.
    pub fn name(
        &mut self,
        object: &Object,
        target: &Target,
        sample: Option<(ElfAddress, &dyn Snapshot)>,
    ) -> Names {
        let sample = sample.and_then(|(pc, snapshot)| {
            let at = self.step_at(pc.0)?;
            let state = self.state_before(at);
            Some((self.places(&state, at), snapshot))
        });
        let places = self.places_of(&Context { object, sample }, target, MOST_LOADS);
        Names {
            lasting: places.iter().find_map(|place| object.field(place)),
            local: places.iter().find_map(|place| object.local_field(place)),
        }
    }

    fn target_of(&self, step: usize) -> Option<Target> {
        Some(Target { step, address: self.address_of(step, 0)? })
    }

    fn beyond(&self, context: &Context, address: &Form, pointer: &Form) -> Option<Beyond> {
        let is_pointer = pointer.terms.iter().any(|(_, scale)| *scale == 1);
        let is_part = pointer.terms.iter().all(|term| address.terms.contains(term));
        let rest = (is_pointer && is_part).then(|| address.plus(pointer, -1))??;
        let (offset, varying) = (rest.constant, Form { constant: 0, ..rest });
        let index = context.sample.as_ref().and_then(|(places, snapshot)| {
            places.express(&varying, &self.values.symbols)?.evaluate(*snapshot)
        });
        Some(Beyond {
            offset,
            indexed: !varying.terms.is_empty(),
            index: index.map(|bytes| bytes as i64),
        })
    }

    /// What the pointer that a step loaded into `register`, or that a call left there, points to.
    fn pointees(
        &mut self,
        context: &Context,
        (step, register): (usize, Register),
        loads_left: usize,
    ) -> Vec<Place> {
        let Step { callee, assigns, .. } = &self.steps[step];
        if let Some(callee) = callee.filter(|_| register == RESULT) {
            return context.object.place_of_result(ElfAddress(callee)).into_iter().collect();
        }
        let loads =
            assigns.iter().any(|(to, value)| *to == register && matches!(value, Value::Loaded(_)));
        let Some(source) = self.target_of(step).filter(|_| loads && loads_left > 0) else {
            return Vec::new();
        };
        let pointers = self.places_of(context, &source, loads_left - 1);
        pointers.iter().filter_map(|pointer| context.object.follow(pointer)).collect()
    }

    /// Every description of the target that the debug information supports, best first.
    fn places_of(&mut self, context: &Context, target: &Target, loads_left: usize) -> Vec<Place> {
        let (Target { step, address }, object) = (target, context.object);
        let mut found = self.through_variables(context, *step, address);
        for &(symbol, _) in &address.terms {
            let Some(beyond) = self.beyond(context, address, &Form::of(symbol)) else { continue };
            match *self.values.symbols.meaning(symbol) {
                Meaning::LoadBias => found.extend(global(object, beyond)),
                Meaning::Result { step, register } => {
                    let pointees = self.pointees(context, (step, register), loads_left);
                    found.extend(pointees.into_iter().map(|place| (beyond, beyond.onto(place))));
                }
                _ => {}
            }
        }
        if address.terms.is_empty() {
            found.extend(global(
                object,
                Beyond { offset: address.constant, indexed: false, index: None },
            ));
        }
        // The pointer that starts furthest back is to the outermost type, which says the most.
        found.sort_by_key(|(beyond, _)| (beyond.indexed, Reverse(beyond.offset)));
        found.into_iter().map(|(_, place)| place).take(MOST_PLACES).collect()
    }

    /// Descriptions that start from a register or a frame slot which holds the pointer.
    fn through_variables(
        &mut self,
        context: &Context,
        step: usize,
        address: &Form,
    ) -> Vec<(Beyond, Place)> {
        let object = context.object;
        let state = self.state_before(step);
        let pc = ElfAddress(self.steps[step].address);
        let at =
            |register: u8, offset| object.place_at(pc, self.set.dwarf_number(register)?, offset);
        let in_registers = self.set.general_registers().filter_map(|register| {
            let beyond = self.beyond(context, address, &state.registers[usize::from(register)])?;
            Some((beyond, beyond.index(at(register, beyond.offset)?)))
        });
        let in_slots = state.slots.iter().filter(|slot| slot.size == 8).filter_map(|slot| {
            let beyond = self.beyond(context, address, &slot.value)?;
            let bases = [self.set.frame_pointer(), self.set.stack_pointer()];
            let variable = bases.into_iter().find_map(|base| {
                at(base, slot.address.distance_from(&state.registers[usize::from(base)])?)
            })?;
            Some((beyond, beyond.onto(object.follow(&variable)?)))
        });
        in_registers.chain(in_slots).collect()
    }
}

fn global(object: &Object, beyond: Beyond) -> Option<(Beyond, Place)> {
    let place = object.place_of_global(ElfAddress(beyond.offset as u64))?;
    Some((beyond, beyond.index(place)))
}
