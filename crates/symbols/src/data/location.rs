//! Where DWARF says that a variable is, in the simple forms that an operand can be matched to.

use gimli::{Expression, Operation};
use smallvec::SmallVec;

use crate::dwarf::{Entry, Reader, Unit};

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Register(u16),
    /// The function's `DW_AT_frame_base`.
    Frame,
    /// The canonical frame address.
    CallFrame,
    /// The binary's own address zero.
    Image,
    ThreadBlock,
    /// A bare number.
    Nothing,
}

/// How a variable relates to `base + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// It has that value.
    Value,
    /// It is stored there.
    Stored,
    /// It is this far past the address that is stored there.
    Behind(i64),
}

/// Some or all of a variable. Optimisers split structures between registers and slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) base: Base,
    pub(super) offset: i64,
    pub(super) form: Form,
    /// The bytes of the variable that this is: the first, and one past the last.
    pub(super) bytes: (i64, i64),
}

pub(super) type Parts = SmallVec<[Part; 2]>;

/// The parts of a location that is the same at every instruction.
pub(super) fn fixed(entry: &Entry<'_, '_>, attribute: gimli::DwAt) -> Option<Parts> {
    Some(parse(entry.unit, entry.value(attribute)?.exprloc_value()?))
}

/// The parts that a location list gives for the moment before `pc` runs.
pub(super) fn listed(entry: &Entry<'_, '_>, attribute: gimli::DwAt, pc: u64) -> Option<Parts> {
    let list = entry.unit.raw().attr_locations(entry.value(attribute)?).ok()??;
    let current =
        list.map_while(Result::ok).filter(|it| (it.range.begin..it.range.end).contains(&pc));
    Some(current.flat_map(|it| parse(entry.unit, it.data)).collect())
}

/// Pieces whose expressions are anything but a base plus a constant are left out.
fn parse<'a>(unit: Unit<'_, 'a>, expression: Expression<Reader<'a>>) -> Parts {
    let mut parts = Parts::new();
    let mut piece: SmallVec<[Operation<Reader<'a>>; 4]> = SmallVec::new();
    let mut first = 0i64;
    for operation in expression.operations(unit.raw().encoding()) {
        match operation {
            Ok(Operation::Piece { size_in_bits, bit_offset: None }) if size_in_bits % 8 == 0 => {
                let end = first.saturating_add_unsigned(size_in_bits / 8);
                parts.extend(part(unit, &piece, (first, end)));
                piece.clear();
                first = end;
            }
            Ok(Operation::Piece { .. }) | Err(_) => return parts,
            Ok(operation) => piece.push(operation),
        }
    }
    parts.extend(part(unit, &piece, (first, i64::MAX)));
    parts
}

fn part<'a>(
    unit: Unit<'_, 'a>,
    operations: &[Operation<Reader<'a>>],
    bytes: (i64, i64),
) -> Option<Part> {
    let (first, mut rest) = operations.split_first()?;
    let indexed = |index| unit.raw().address(index).ok();
    let (base, offset, form) = match *first {
        Operation::Register { register } => (Base::Register(register.0), 0, Form::Value),
        Operation::RegisterOffset { register, offset, .. } => {
            (Base::Register(register.0), offset, Form::Stored)
        }
        Operation::FrameOffset { offset } => (Base::Frame, offset, Form::Stored),
        Operation::CallFrameCFA => (Base::CallFrame, 0, Form::Stored),
        Operation::Address { address } => (Base::Image, address as i64, Form::Stored),
        Operation::AddressIndex { index } => (Base::Image, indexed(index)? as i64, Form::Stored),
        Operation::UnsignedConstant { value } => (Base::Nothing, value as i64, Form::Stored),
        Operation::ConstantIndex { index } => (Base::Nothing, indexed(index)? as i64, Form::Stored),
        _ => return None,
    };
    let mut part = Part { base, offset, form, bytes };
    while !rest.is_empty() {
        rest = part.apply(rest, unit.raw().encoding().address_size)?;
    }
    Some(part)
}

impl Part {
    /// Takes in the first of `operations`, and returns the rest.
    fn apply<'o, 'a>(
        &mut self,
        operations: &'o [Operation<Reader<'a>>],
        address_size: u8,
    ) -> Option<&'o [Operation<Reader<'a>>]> {
        let (addend, rest) = match (operations, self.form) {
            (_, Form::Value) => return None,
            ([Operation::PlusConstant { value }, rest @ ..], _)
            | ([Operation::UnsignedConstant { value }, Operation::Plus, rest @ ..], _) => {
                (*value as i64, rest)
            }
            ([Operation::UnsignedConstant { value }, Operation::Minus, rest @ ..], _) => {
                ((*value as i64).wrapping_neg(), rest)
            }
            ([Operation::TLS, rest @ ..], Form::Stored) => {
                self.base = Base::ThreadBlock;
                (0, rest)
            }
            ([Operation::Deref { size, .. }, rest @ ..], Form::Stored) if *size == address_size => {
                self.form = Form::Behind(0);
                (0, rest)
            }
            ([Operation::StackValue], Form::Stored) => {
                self.form = Form::Value;
                return Some(&[]);
            }
            ([Operation::StackValue], Form::Behind(0)) => {
                self.form = Form::Stored;
                return Some(&[]);
            }
            _ => return None,
        };
        match &mut self.form {
            Form::Behind(offset) => *offset = offset.wrapping_add(addend),
            _ => self.offset = self.offset.wrapping_add(addend),
        }
        Some(rest)
    }
}
