//! Where DWARF says that a variable is, in the simple forms that an operand can be matched to.

use gimli::{Expression, Operation};
use smallvec::SmallVec;

use crate::dwarf::{Entry, Reader, Unit};

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Base {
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
pub(crate) enum Kind {
    /// It has that value.
    Value,
    /// It is stored there.
    Stored,
    /// It is this far past the address that is stored there.
    Indirect(i64),
}

/// Some or all of a variable. Optimisers split structures between registers and slots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub(crate) base: Base,
    pub(crate) offset: i64,
    pub(crate) kind: Kind,
    /// The bytes of the variable that this is: the first, and one past the last.
    pub(crate) bytes: (i64, i64),
}

pub(crate) type Pieces = SmallVec<[Piece; 2]>;

/// The pieces of a location that is the same at every instruction.
pub(crate) fn fixed(entry: &Entry<'_, '_>, attribute: gimli::DwAt) -> Option<Pieces> {
    Some(parse(entry.unit, entry.value(attribute)?.exprloc_value()?))
}

/// The pieces that a location list gives for the moment before `pc` runs.
pub(crate) fn listed(entry: &Entry<'_, '_>, attribute: gimli::DwAt, pc: u64) -> Option<Pieces> {
    let list = entry.unit.raw().attr_locations(entry.value(attribute)?).ok()??;
    let current =
        list.map_while(Result::ok).filter(|it| (it.range.begin..it.range.end).contains(&pc));
    Some(current.flat_map(|it| parse(entry.unit, it.data)).collect())
}

/// Pieces whose expressions are anything but a base plus a constant are left out.
fn parse<'a>(unit: Unit<'_, 'a>, expression: Expression<Reader<'a>>) -> Pieces {
    let mut pieces = Pieces::new();
    let mut operations: SmallVec<[Operation<Reader<'a>>; 4]> = SmallVec::new();
    let mut first = 0i64;
    for operation in expression.operations(unit.raw().encoding()) {
        match operation {
            Ok(Operation::Piece { size_in_bits, bit_offset: None }) if size_in_bits % 8 == 0 => {
                let end = first.saturating_add_unsigned(size_in_bits / 8);
                pieces.extend(piece(unit, &operations, (first, end)));
                operations.clear();
                first = end;
            }
            Ok(Operation::Piece { .. }) | Err(_) => return pieces,
            Ok(operation) => operations.push(operation),
        }
    }
    pieces.extend(piece(unit, &operations, (first, i64::MAX)));
    pieces
}

fn piece<'a>(
    unit: Unit<'_, 'a>,
    operations: &[Operation<Reader<'a>>],
    bytes: (i64, i64),
) -> Option<Piece> {
    let (first, mut rest) = operations.split_first()?;
    let indexed = |index| unit.raw().address(index).ok();
    let (base, offset, kind) = match *first {
        Operation::Register { register } => (Base::Register(register.0), 0, Kind::Value),
        Operation::RegisterOffset { register, offset, .. } => {
            (Base::Register(register.0), offset, Kind::Stored)
        }
        Operation::FrameOffset { offset } => (Base::Frame, offset, Kind::Stored),
        Operation::CallFrameCFA => (Base::CallFrame, 0, Kind::Stored),
        Operation::Address { address } => (Base::Image, address as i64, Kind::Stored),
        Operation::AddressIndex { index } => (Base::Image, indexed(index)? as i64, Kind::Stored),
        Operation::UnsignedConstant { value } => (Base::Nothing, value as i64, Kind::Stored),
        Operation::ConstantIndex { index } => (Base::Nothing, indexed(index)? as i64, Kind::Stored),
        _ => return None,
    };
    let mut piece = Piece { base, offset, kind, bytes };
    while !rest.is_empty() {
        rest = piece.apply(rest, unit.raw().encoding().address_size)?;
    }
    Some(piece)
}

impl Piece {
    /// Takes in the first of `operations`, and returns the rest.
    fn apply<'o, 'a>(
        &mut self,
        operations: &'o [Operation<Reader<'a>>],
        address_size: u8,
    ) -> Option<&'o [Operation<Reader<'a>>]> {
        let (addend, rest) = match (operations, self.kind) {
            (_, Kind::Value) => return None,
            ([Operation::PlusConstant { value }, rest @ ..], _)
            | ([Operation::UnsignedConstant { value }, Operation::Plus, rest @ ..], _) => {
                (*value as i64, rest)
            }
            ([Operation::UnsignedConstant { value }, Operation::Minus, rest @ ..], _) => {
                ((*value as i64).wrapping_neg(), rest)
            }
            ([Operation::TLS, rest @ ..], Kind::Stored) => {
                self.base = Base::ThreadBlock;
                (0, rest)
            }
            ([Operation::Deref { size, .. }, rest @ ..], Kind::Stored) if *size == address_size => {
                self.kind = Kind::Indirect(0);
                (0, rest)
            }
            ([Operation::StackValue], Kind::Stored) => {
                self.kind = Kind::Value;
                return Some(&[]);
            }
            ([Operation::StackValue], Kind::Indirect(0)) => {
                self.kind = Kind::Stored;
                return Some(&[]);
            }
            _ => return None,
        };
        match &mut self.kind {
            Kind::Indirect(offset) => *offset = offset.wrapping_add(addend),
            _ => self.offset = self.offset.wrapping_add(addend),
        }
        Some(rest)
    }
}
