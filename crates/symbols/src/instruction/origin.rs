//! Names what an instruction accesses, by tracing its address back to a variable.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;

use super::Function;
use super::address::Readable;
use super::expr::{Definition, Expr, ValueId};
use super::insn::{Flow, Insn, Value};
use super::snapshot::{Register, Snapshot};
use crate::data::tree_field;
use crate::{ElfAddress, Field, Object, Place};

/// As in `a->b->c->d`.
const MOST_LOADS: usize = 3;
const MOST_PLACES: usize = 16;
/// The values that one lookup may trace back to where they started.
const MOST_TRACED: usize = 16;

/// Where a function's result is, on both architectures.
const RESULT: Register = 0;

/// The distance from a pointer to an address.
#[derive(Clone, Copy)]
struct Displacement {
    offset: i64,
    /// An index register is added too.
    indexed: bool,
    /// The index in bytes, if a sample shows it.
    index: Option<i64>,
    /// What divides the index in any case.
    stride: u64,
}

impl Displacement {
    fn index(self, place: Place) -> Place {
        match (self.indexed, self.index) {
            (false, _) => place,
            (true, None) => place.strided(self.stride),
            (true, known) => place.indexed(known),
        }
    }

    fn onto(self, pointee: Place) -> Place {
        self.index(pointee.offset(self.offset))
    }
}

/// The inputs of a name lookup.
struct Context<'a> {
    object: &'a Object,
    /// A sample in the function, and what its registers hold.
    sample: Option<(Readable, &'a dyn Snapshot)>,
    /// The values that are being traced, which a loop leads back to.
    tracing: RefCell<Vec<ValueId>>,
    traced: Cell<usize>,
}

impl<'a> Context<'a> {
    fn new(object: &'a Object, sample: Option<(Readable, &'a dyn Snapshot)>) -> Self {
        Self { object, sample, tracing: RefCell::default(), traced: Cell::new(0) }
    }

    fn name(&self, places: &[Place]) -> Option<Field> {
        let qualified = places.iter().find_map(|place| self.object.field(place));
        qualified.or_else(|| places.iter().find_map(|place| self.object.local_field(place)))
    }
}

/// An address that a function computes, at one of its instructions.
#[derive(Clone, Debug)]
pub struct Target {
    insn: usize,
    address: Expr,
}

/// An address that a function's caller passed in a register, plus an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    register: Register,
    offset: i64,
}

/// The names of a target.
#[derive(Clone, Debug)]
pub struct Names {
    /// Starting from a global or from one of the program's types: `Queue.head`.
    pub qualified: Option<Field>,
    /// Starting from a local variable if need be: `counts[]`.
    pub local: Option<Field>,
}

impl Function {
    /// What the instruction at `pc` accesses.
    pub fn target_at(&self, pc: ElfAddress) -> Option<Target> {
        self.target_of(self.insn_at(pc.0)?)
    }

    /// The target as an argument, if it is one. Only the caller may know what it is part of.
    pub fn as_argument(&self, target: &Target) -> Option<Argument> {
        self.dataflow.is_whole.then_some(())?;
        let [(id, 1)] = target.address.terms[..] else { return None };
        match *self.dataflow.table.definition(id) {
            Definition::Entry { block: 0, register } if self.blocks[0].predecessors.is_empty() => {
                Some(Argument { register, offset: target.address.constant })
            }
            _ => None,
        }
    }

    /// The first argument of a call, by the C calling convention.
    pub fn first_argument(&self) -> Argument {
        const RDI: Register = 5;
        Argument {
            register: if self.set == super::InstructionSet::X86_64 { RDI } else { 0 },
            offset: 0,
        }
    }

    /// What the call that covers the address `within` passes as `argument`, and its callee if that
    /// is fixed.
    pub fn target_passed(
        &mut self,
        within: ElfAddress,
        argument: Argument,
    ) -> Option<(Target, Option<ElfAddress>)> {
        let insn = self.insns.partition_point(|insn| insn.address <= within.0).checked_sub(1)?;
        (self.insns[insn].flow == Flow::Call).then_some(())?;
        let passed = &self.state_before(insn).registers[usize::from(argument.register)];
        let address = passed.plus(&Expr::constant(argument.offset), 1)?;
        Some((Target { insn, address }, self.insns[insn].callee.map(ElfAddress)))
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
            let at = self.insn_at(pc.0)?;
            let state = self.state_before(at);
            Some((self.readable(&state, at), snapshot))
        });
        let places = self.places_of(&Context::new(object, sample), target, MOST_LOADS);
        Names {
            qualified: places.iter().find_map(|place| object.field(place)),
            local: places.iter().find_map(|place| object.local_field(place)),
        }
    }

    /// Every description of what the instruction at `pc` accesses, best first.
    pub fn places_at(&mut self, object: &Object, pc: ElfAddress) -> Vec<Place> {
        let target = self.target_at(pc);
        target.map_or(Vec::new(), |it| self.places_of(&Context::new(object, None), &it, MOST_LOADS))
    }

    /// What the instruction at `pc` accesses, where the ABI says so with no debug information.
    pub fn name_by_abi(&self, object: &Object, pc: ElfAddress) -> Option<Field> {
        let Target { insn, address } = self.target_at(pc)?;
        (!self.is_local(&self.insns[insn].operands[0])).then_some(())?;
        tree_field(&object.symbol(object.symbol_at(pc)?).name, address.constant)
    }

    fn target_of(&self, insn: usize) -> Option<Target> {
        Some(Target { insn, address: self.address_of(insn, 0)? })
    }

    fn displacement(
        &self,
        context: &Context,
        address: &Expr,
        pointer: &Expr,
    ) -> Option<Displacement> {
        let is_pointer = pointer.terms.iter().any(|(_, scale)| *scale == 1);
        let is_part = pointer.terms.iter().all(|term| address.terms.contains(term));
        let rest = (is_pointer && is_part).then(|| address.plus(pointer, -1))??;
        let (offset, varying) = (rest.constant, Expr { constant: 0, ..rest });
        let index = context.sample.as_ref().and_then(|(readable, snapshot)| {
            readable.express(&varying, &self.dataflow.table)?.evaluate(*snapshot)
        });
        Some(Displacement {
            offset,
            indexed: !varying.terms.is_empty(),
            index: index.map(|bytes| bytes as i64),
            stride: self.divisor(&varying),
        })
    }

    /// The target of the pointer that an instruction loaded into `register`, or a call returned.
    fn pointees(
        &mut self,
        context: &Context,
        (insn, register): (usize, Register),
        loads_left: usize,
    ) -> Vec<Place> {
        let Insn { callee, assigns, .. } = &self.insns[insn];
        if let Some(callee) = callee.filter(|_| register == RESULT) {
            return context.object.place_of_result(ElfAddress(callee)).into_iter().collect();
        }
        let loads =
            assigns.iter().any(|(to, value)| *to == register && matches!(value, Value::Loaded(_)));
        let Some(source) = self.target_of(insn).filter(|_| loads && loads_left > 0) else {
            return Vec::new();
        };
        let pointers = self.places_of(context, &source, loads_left - 1);
        pointers.iter().filter_map(|pointer| context.object.follow(pointer)).collect()
    }

    /// Every description of the target that the debug information supports, best first.
    fn places_of(&mut self, context: &Context, target: &Target, loads_left: usize) -> Vec<Place> {
        let (Target { insn, address }, object) = (target, context.object);
        let mut found = self.through_variables(context, *insn, address);
        for &(id, _) in &address.terms {
            let Some(displacement) = self.displacement(context, address, &Expr::of(id)) else {
                continue;
            };
            match *self.dataflow.table.definition(id) {
                Definition::LoadBias => found.extend(global(object, displacement)),
                Definition::Result { insn, register } => {
                    let pointees = self.pointees(context, (insn, register), loads_left);
                    found.extend(
                        pointees.into_iter().map(|place| (displacement, displacement.onto(place))),
                    );
                }
                _ => {}
            }
        }
        if address.terms.is_empty() {
            found.extend(global(
                object,
                Displacement { offset: address.constant, indexed: false, index: None, stride: 0 },
            ));
        }
        // The largest displacement belongs to the outermost type, which gives the fullest name.
        found.sort_by_key(|(displacement, _)| (displacement.indexed, Reverse(displacement.offset)));
        let mut places =
            Vec::from_iter(found.into_iter().map(|(_, place)| place).take(MOST_PLACES));
        if context.name(&places).is_none() {
            for &(id, _) in &address.terms {
                if let Some(displacement) = self.displacement(context, address, &Expr::of(id)) {
                    let started = self.traced(context, id, loads_left);
                    places.extend(started.into_iter().map(|place| displacement.onto(place)));
                }
            }
        }
        places
    }

    /// The target of the pointer `id`, going by where it started.
    fn traced(&mut self, context: &Context, id: ValueId, loads_left: usize) -> Vec<Place> {
        if context.tracing.borrow().contains(&id) || context.traced.get() >= MOST_TRACED {
            return Vec::new();
        }
        context.traced.set(context.traced.get() + 1);
        context.tracing.borrow_mut().push(id);
        let mut places = self.at_birth(context, id, loads_left);
        if places.is_empty() {
            places = self.seeded(context, id, loads_left);
        }
        context.tracing.borrow_mut().pop();
        places
    }

    fn at_birth(&mut self, context: &Context, id: ValueId, loads_left: usize) -> Vec<Place> {
        let store = self.first_store(id).and_then(|insn| self.target_of(insn));
        let holders = store.map_or(Vec::new(), |store| self.places_of(context, &store, loads_left));
        let mut places = Vec::from_iter(holders.iter().filter_map(|it| context.object.follow(it)));
        for insn in self.births(id) {
            let held = self.through_variables(context, insn, &Expr::of(id));
            places.extend(held.into_iter().map(|(_, place)| place));
        }
        places.truncate(MOST_PLACES);
        places
    }

    /// Nothing if the pointer may start in two things with different names, as swapped buffers do.
    fn seeded(&mut self, context: &Context, id: ValueId, loads_left: usize) -> Vec<Place> {
        let (seeds, mut agreed) = (self.seeds(id), None::<(String, Vec<Place>)>);
        for (insn, address) in seeds.values {
            let places = self.places_of(context, &Target { insn, address }, loads_left).into_iter();
            let moved =
                |place: Place| if seeds.stride > 0 { place.strided(seeds.stride) } else { place };
            let places: Vec<Place> = places.map(moved).collect();
            let Some(Field { path, .. }) = context.name(&places) else { continue };
            // A node and the links that it starts with are one thing.
            let is_same = |other: &str| {
                other == path || other.starts_with("std::") && path.starts_with("std::")
            };
            if !is_same(&agreed.get_or_insert_with(|| (path.clone(), places)).0) {
                return Vec::new();
            }
        }
        agreed.map(|(_, places)| places).unwrap_or_default()
    }

    /// Descriptions that start from a register or a frame slot which holds the pointer.
    fn through_variables(
        &mut self,
        context: &Context,
        insn: usize,
        address: &Expr,
    ) -> Vec<(Displacement, Place)> {
        let object = context.object;
        let state = self.state_before(insn);
        let pc = ElfAddress(self.insns[insn].address);
        let at =
            |register: u8, offset| object.place_at(pc, self.set.dwarf_number(register)?, offset);
        let in_registers = self.set.general_registers().filter_map(|register| {
            let displacement =
                self.displacement(context, address, &state.registers[usize::from(register)])?;
            Some((displacement, displacement.index(at(register, displacement.offset)?)))
        });
        let in_slots = state.slots.iter().filter(|slot| slot.size == 8).filter_map(|slot| {
            let displacement = self.displacement(context, address, &slot.value)?;
            let bases = [self.set.frame_pointer(), self.set.stack_pointer()];
            let variable = bases.into_iter().find_map(|base| {
                at(base, slot.address.distance_from(&state.registers[usize::from(base)])?)
            })?;
            Some((displacement, displacement.onto(object.follow(&variable)?)))
        });
        in_registers.chain(in_slots).collect()
    }
}

fn global(object: &Object, displacement: Displacement) -> Option<(Displacement, Place)> {
    let place = object.place_of_global(ElfAddress(displacement.offset as u64))?;
    Some((displacement, displacement.index(place)))
}
