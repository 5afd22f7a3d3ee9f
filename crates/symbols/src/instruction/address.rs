//! An address in terms of what a sample holds, and the search for such an expression.

use smallvec::SmallVec;

use super::InstructionSet;
use super::dataflow::State;
use super::expr::{Definition, Expr, ValueTable};
use super::insn::Extend;
use super::snapshot::{Register, Snapshot};

const MOST_TERMS: usize = 3;
/// Nothing is mapped below this, so a link that leads there is the end of its list.
const NULL_PAGE: u64 = 4096;

/// Where a sample holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In the register that has this number in perf's ABI.
    Register(Register),
    /// On the stack.
    Stack {
        /// From the stack pointer.
        offset: u16,
        /// In bytes.
        size: u16,
    },
}

impl Storage {
    fn read(self, snapshot: &(impl Snapshot + ?Sized)) -> Option<u64> {
        match self {
            Self::Register(number) => snapshot.register(number),
            Self::Stack { offset, size } if snapshot.stack().is_empty() => {
                snapshot.kept_slot(offset, size)
            }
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
    terms: SmallVec<[(Storage, Extend, i64); MOST_TERMS]>,
    constant: i64,
    is_next_link: bool,
}

impl Address {
    /// The values that it is made from, as far as the sample holds them.
    pub fn operands(&self, snapshot: &impl Snapshot) -> impl Iterator<Item = (Storage, u64)> {
        self.terms.iter().filter_map(|(storage, ..)| Some((*storage, storage.read(snapshot)?)))
    }

    /// Nothing if the sample lacks a register or a stack word that the address needs.
    pub fn evaluate(&self, snapshot: &(impl Snapshot + ?Sized)) -> Option<u64> {
        let mut terms = self.terms.iter();
        let sum = terms.try_fold(self.constant as u64, |sum, (storage, extend, scale)| {
            let value = extend.apply(storage.read(snapshot)?);
            Some(sum.wrapping_add(value.wrapping_mul(*scale as u64)))
        });
        sum.filter(|address| !self.is_next_link || *address as i64 >= NULL_PAGE as i64)
    }

    pub(super) fn of_next_link(self) -> Self {
        Self { is_next_link: true, ..self }
    }
}

/// The registers and stack slots that a sample at one instruction has, with the value in each.
pub(super) struct Readable {
    /// Registers first: every sample has those.
    all: Vec<(Storage, Expr)>,
    registers: usize,
}

impl Readable {
    /// `program_counter` is the value of that register, which the state does not follow.
    pub(super) fn new(set: InstructionSet, state: &State, program_counter: Expr) -> Self {
        let mut all = vec![(Storage::Register(set.program_counter()), program_counter)];
        all.extend(set.general_registers().map(|number| {
            (Storage::Register(number), state.registers[usize::from(number)].clone())
        }));
        let registers = all.len();
        let top = &state.registers[usize::from(set.stack_pointer())];
        // Slots below the stack pointer, in x86-64's red zone, are not copied into samples.
        all.extend(state.slots.iter().filter_map(|slot| {
            let offset = slot.address.distance_from(top)?.try_into().ok()?;
            Some((Storage::Stack { offset, size: slot.size }, slot.value.clone()))
        }));
        Self { all, registers }
    }

    /// The shortest expression for `expr`, in registers alone if there is one.
    pub(super) fn express(&self, expr: &Expr, table: &ValueTable) -> Option<Address> {
        [&self.all[..self.registers], &self.all].into_iter().find_map(|readable| {
            (0..=MOST_TERMS).find_map(|terms| eliminate(expr, readable, table, terms))
        })
    }
}

/// Cancels each value, last first, with a register or slot that holds it, until a constant is left.
fn eliminate(
    expr: &Expr,
    readable: &[(Storage, Expr)],
    table: &ValueTable,
    terms_left: usize,
) -> Option<Address> {
    let Some(&(id, scale)) = expr.terms.last() else {
        return Some(Address {
            terms: SmallVec::new(),
            constant: expr.constant,
            is_next_link: false,
        });
    };
    let terms_left = terms_left.checked_sub(1)?;
    readable.iter().find_map(|(storage, held)| {
        let (extend, factor, rest) = match (held.scale_of(id), table.definition(id)) {
            (Some(own), _) if scale.checked_rem(own) == Some(0) => {
                let factor = scale / own;
                (Extend::Whole, factor, expr.plus(held, factor.wrapping_neg())?)
            }
            (None, Definition::Extended(extend, inner)) if table.low_half(held) == inner => {
                (*extend, scale, expr.plus(&Expr::of(id), scale.wrapping_neg())?)
            }
            _ => return None,
        };
        let mut address = eliminate(&rest, readable, table, terms_left)?;
        address.terms.push((*storage, extend, factor));
        Some(address)
    })
}
