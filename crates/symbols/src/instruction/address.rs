//! An address in terms of what a sample holds, and the search for such an expression.

use smallvec::SmallVec;

use super::InstructionSet;
use super::form::{Form, Meaning, Symbols};
use super::step::{Extend, Register};
use super::values::State;

const MOST_TERMS: usize = 3;

/// The state of a thread when it was sampled.
pub trait Snapshot {
    /// The register with this number in perf's ABI.
    fn register(&self, number: u8) -> Option<u64>;
    /// The copy of the stack, from the stack pointer upwards. It may be empty.
    fn stack(&self) -> &[u8];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Register(Register),
    Stack { offset: u16, size: u16 },
}

impl Place {
    fn read(self, snapshot: &(impl Snapshot + ?Sized)) -> Option<u64> {
        match self {
            Self::Register(number) => snapshot.register(number),
            Self::Stack { offset, size } => {
                let bytes = snapshot.stack().get(offset.into()..)?.get(..size.into())?;
                Some(bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte)))
            }
        }
    }
}

/// A runtime address, as a constant plus multiples of a sample's registers and stack words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    terms: SmallVec<[(Place, Extend, i64); MOST_TERMS]>,
    constant: i64,
}

impl Address {
    /// Nothing if the sample lacks a register or a stack word that the address needs.
    pub fn evaluate(&self, snapshot: &(impl Snapshot + ?Sized)) -> Option<u64> {
        self.terms.iter().try_fold(self.constant as u64, |sum, (place, extend, scale)| {
            let value = extend.apply(place.read(snapshot)?);
            Some(sum.wrapping_add(value.wrapping_mul(*scale as u64)))
        })
    }
}

/// The places that a sample at one instruction can be asked about, with what each holds.
pub(super) struct Places {
    /// Registers first: every sample has those.
    all: Vec<(Place, Form)>,
    registers: usize,
}

impl Places {
    /// `program_counter` is the value of that register, which the state does not follow.
    pub(super) fn new(set: InstructionSet, state: &State, program_counter: Form) -> Self {
        let mut all = vec![(Place::Register(set.program_counter()), program_counter)];
        all.extend(
            set.general_registers().map(|number| {
                (Place::Register(number), state.registers[usize::from(number)].clone())
            }),
        );
        let registers = all.len();
        let top = &state.registers[usize::from(set.stack_pointer())];
        // Slots below the stack pointer, in x86-64's red zone, are not copied into samples.
        all.extend(state.slots.iter().filter_map(|slot| {
            let offset = slot.address.distance_from(top)?.try_into().ok()?;
            Some((Place::Stack { offset, size: slot.size }, slot.value.clone()))
        }));
        Self { all, registers }
    }

    /// The shortest expression for `form`, in registers alone if there is one.
    pub(super) fn express(&self, form: &Form, symbols: &Symbols) -> Option<Address> {
        [&self.all[..self.registers], &self.all].into_iter().find_map(|places| {
            (0..=MOST_TERMS).find_map(|terms| eliminate(form, places, symbols, terms))
        })
    }
}

/// Cancels the form's last symbol with a place that holds it, and so on until a constant is left.
fn eliminate(
    form: &Form,
    places: &[(Place, Form)],
    symbols: &Symbols,
    terms_left: usize,
) -> Option<Address> {
    let Some(&(symbol, scale)) = form.terms.last() else {
        return Some(Address { terms: SmallVec::new(), constant: form.constant });
    };
    let terms_left = terms_left.checked_sub(1)?;
    places.iter().find_map(|(place, held)| {
        let (extend, factor, rest) = match (held.scale_of(symbol), symbols.meaning(symbol)) {
            (Some(own), _) if scale.checked_rem(own) == Some(0) => {
                let factor = scale / own;
                (Extend::Whole, factor, form.plus(held, factor.wrapping_neg())?)
            }
            (None, Meaning::Extended(extend, inner)) if symbols.low_half(held) == inner => {
                (*extend, scale, form.plus(&Form::of(symbol), scale.wrapping_neg())?)
            }
            _ => return None,
        };
        let mut address = eliminate(&rest, places, symbols, terms_left)?;
        address.terms.push((*place, extend, factor));
        Some(address)
    })
}
