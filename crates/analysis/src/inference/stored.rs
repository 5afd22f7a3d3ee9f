//! A resolved sample's accesses as they are stored in its `RAW` field. See `docs/formats.md`.

use hwtally_symbols::instruction::{Direction, Storage};

use super::accesses::{NearbyAccess, NoAddress, SampleAccesses};

pub(super) const MOST_ACCESSES: usize = 32;
pub(super) const MOST_OPERANDS: usize = 6;

/// By their stored numbers. A number past these is the index of the blamed access, plus 16.
const REASONS: [NoAddress; 6] = [
    NoAddress::NoRegisters,
    NoAddress::NoCode,
    NoAddress::NoAccess,
    NoAddress::UnknownPath,
    NoAddress::Overwritten,
    NoAddress::ThreadLocal,
];
const FIRST_INDEX: u64 = 16;
const DIRECTIONS: [Direction; 3] = [Direction::Read, Direction::Write, Direction::Modify];

const SPINS: u64 = 1;

const DIRECTION: u64 = 3;
const HAS_ADDRESS: u64 = 1 << 2;
const IN_FRAME: u64 = 1 << 3;
const ATOMIC: u64 = 1 << 4;
const SWAPS: u64 = 1 << 5;
const THREAD_LOCAL: u64 = 1 << 6;
const HAS_STRIDE: u64 = 1 << 7;

/// A value that a subscript is made from, and where the thread held it.
pub(super) type Operand = (Storage, u64);

/// Appends LEB128 numbers.
struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn unsigned(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    fn signed(&mut self, value: i64) -> &mut Self {
        self.unsigned((value << 1 ^ value >> 63) as u64)
    }
}

struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    #[inline]
    fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.next()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    #[inline]
    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    fn count(&mut self, most: usize) -> Option<usize> {
        usize::try_from(self.unsigned()?).ok().filter(|count| *count <= most)
    }

    /// `last` is the address before, from which this one is counted.
    fn access(&mut self, last: &mut u64) -> Option<NearbyAccess> {
        let flags = self.unsigned()?;
        let mut access = NearbyAccess {
            direction: *DIRECTIONS.get((flags & DIRECTION) as usize)?,
            in_frame: flags & IN_FRAME != 0,
            atomic: flags & ATOMIC != 0,
            swaps: flags & SWAPS != 0,
            thread_local: flags & THREAD_LOCAL != 0,
            distance: self.signed()?,
            size: self.unsigned()?.try_into().ok()?,
            pointer: self.unsigned()?.try_into().ok()?,
            offset: self.signed()?,
            address: None,
            stride: None,
        };
        if flags & HAS_ADDRESS != 0 {
            *last = last.wrapping_add_signed(self.signed()?);
            access.address = Some(*last);
        }
        if flags & HAS_STRIDE != 0 {
            access.stride = Some(self.unsigned()?.try_into().ok()?);
        }
        Some(access)
    }

    fn accesses(&mut self) -> Option<SampleAccesses> {
        let (blame, flags) = (self.unsigned()?, self.unsigned()?);
        let mut found = SampleAccesses::none(NoAddress::NoCode);
        found.spins = flags & SPINS != 0;
        let mut last = 0;
        for _ in 0..self.count(MOST_ACCESSES)? {
            found.all.push(self.access(&mut last)?);
        }
        found.blamed = match blame.checked_sub(FIRST_INDEX) {
            Some(index) => Ok(usize::try_from(index).ok().filter(|it| *it < found.all.len())?),
            None => Err(*REASONS.get(blame as usize)?),
        };
        Some(found)
    }

    fn operand(&mut self) -> Option<Operand> {
        let storage = match (self.unsigned()?, self.unsigned()?) {
            (0, number) => Storage::Register(number.try_into().ok()?),
            (size, offset) => {
                Storage::Stack { size: size.try_into().ok()?, offset: offset.try_into().ok()? }
            }
        };
        Some((storage, self.signed()? as u64))
    }
}

pub(super) fn write(accesses: &SampleAccesses, operands: &[Operand], out: &mut Vec<u8>) {
    let all = &accesses.all[..accesses.all.len().min(MOST_ACCESSES)];
    let number = |why| REASONS.iter().position(|it| *it == why).unwrap_or(0) as u64;
    let blame = accesses.blamed.map_or_else(number, |index| FIRST_INDEX + index as u64);
    let flag = |is_set: bool, bit: u64| u64::from(is_set) * bit;
    let mut out = Writer(out);
    out.unsigned(blame).unsigned(flag(accesses.spins, SPINS)).unsigned(all.len() as u64);
    let mut last = 0;
    for access in all {
        let flags = DIRECTIONS.iter().position(|it| *it == access.direction).unwrap_or(0) as u64
            | flag(access.address.is_some(), HAS_ADDRESS)
            | flag(access.stride.is_some(), HAS_STRIDE)
            | flag(access.in_frame, IN_FRAME)
            | flag(access.atomic, ATOMIC)
            | flag(access.swaps, SWAPS)
            | flag(access.thread_local, THREAD_LOCAL);
        out.unsigned(flags).signed(access.distance).unsigned(access.size.into());
        out.unsigned(access.pointer.into()).signed(access.offset);
        if let Some(address) = access.address {
            out.signed(address.wrapping_sub(std::mem::replace(&mut last, address)) as i64);
        }
        if let Some(stride) = access.stride {
            out.unsigned(stride.into());
        }
    }
    out.unsigned(operands.len() as u64);
    for &(storage, value) in operands {
        match storage {
            Storage::Register(number) => out.unsigned(0).unsigned(number.into()),
            Storage::Stack { offset, size } => out.unsigned(size.into()).unsigned(offset.into()),
        };
        out.signed(value as i64);
    }
}

/// Bytes that make no sense give no accesses.
#[inline]
pub(super) fn read(bytes: &[u8]) -> SampleAccesses {
    Reader(bytes.iter()).accesses().unwrap_or(SampleAccesses::none(NoAddress::NoCode))
}

pub(super) fn read_operands(bytes: &[u8]) -> Option<Vec<Operand>> {
    let mut reader = Reader(bytes.iter());
    reader.accesses()?;
    (0..reader.count(MOST_OPERANDS)?).map(|_| reader.operand()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example() -> (SampleAccesses, Vec<Operand>) {
        let load = NearbyAccess {
            distance: -3,
            size: 8,
            direction: Direction::Read,
            atomic: false,
            swaps: false,
            in_frame: false,
            thread_local: false,
            address: Some(0x1000),
            pointer: 5,
            offset: 16,
            stride: None,
        };
        let (direction, address) = (Direction::Modify, Some(0xff8));
        let swap = NearbyAccess { direction, atomic: true, swaps: true, address, ..load };
        let all = [load, swap, NearbyAccess { address: None, thread_local: true, ..load }];
        let operands = [(Storage::Register(2), 7), (Storage::Stack { offset: 24, size: 4 }, !0)];
        (SampleAccesses { all: all[..].into(), blamed: Ok(1), spins: true }, operands.into())
    }

    /// Worked out from the specification.
    #[rustfmt::skip]
    const VERSION_1: [u8; 28] = [
        17, 1, 3,
        0x04, 5, 8, 5, 32, 0x80, 0x40,
        0x36, 5, 8, 5, 32, 15,
        0x40, 5, 8, 5, 32,
        2, 0, 2, 14, 4, 24, 1,
    ];

    #[test]
    fn the_bytes_are_those_of_the_specification() {
        let ((accesses, operands), mut bytes) = (example(), Vec::new());
        write(&accesses, &operands, &mut bytes);
        assert_eq!(bytes, VERSION_1);
        assert_eq!((read(&bytes), read_operands(&bytes)), (accesses, Some(operands)));
    }

    #[test]
    fn damage_never_blames_an_access_that_is_not_there() {
        for (at, byte) in (0..VERSION_1.len()).flat_map(|at| (0..=255).map(move |it| (at, it))) {
            let mut bytes = VERSION_1;
            bytes[at] = byte;
            for found in [read(&bytes), read(&bytes[..at])] {
                assert!(!found.blamed.is_ok_and(|index| index >= found.all.len()));
            }
        }
    }
}
