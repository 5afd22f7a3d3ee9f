//! What one sample holds for working out the subscripts in a name.

use hwtally_recording::Sample;
use hwtally_recording::timeline::Location;
use hwtally_symbols::instruction::{Snapshot, Storage};

use super::stored::{self, Operand};

/// A name needs only the innermost frame.
const STACK_BYTES: usize = 512;

/// The registers and the top of the stack in a raw sample. A resolved one has only those values
/// that its subscripts are made from.
pub(crate) struct SavedRegisters {
    pub(crate) moment: u64,
    pub(super) code: Location,
    operands: Vec<Operand>,
    stack: Vec<u8>,
}

impl SavedRegisters {
    /// A precise sample's registers are those after its instruction, and so are of no use.
    pub(crate) fn of(sample: &Sample, code: Location) -> Option<Self> {
        let operands = match sample.user_registers().filter(|_| !sample.is_exact()) {
            Some(registers) => {
                let value = |it: u8| Some((Storage::Register(it), registers.get(it.into())?));
                (0..64).filter_map(value).collect()
            }
            None => {
                sample.attr().resolved().filter(|mark| mark.has_accesses)?;
                stored::read_operands(sample.raw()?).filter(|all| !all.is_empty())?
            }
        };
        let stack = sample.user_stack().unwrap_or_default().iter().copied().take(STACK_BYTES);
        Some(Self { moment: sample.moment, code, operands, stack: stack.collect() })
    }

    fn operand(&self, wanted: Storage) -> Option<u64> {
        self.operands.iter().find(|(storage, _)| *storage == wanted).map(|(_, value)| *value)
    }
}

impl Snapshot for SavedRegisters {
    fn register(&self, number: u8) -> Option<u64> {
        self.operand(Storage::Register(number))
    }

    fn stack(&self) -> &[u8] {
        &self.stack
    }

    fn kept_slot(&self, offset: u16, size: u16) -> Option<u64> {
        self.operand(Storage::Stack { offset, size })
    }
}
