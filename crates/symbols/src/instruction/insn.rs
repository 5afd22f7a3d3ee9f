//! What the analysis needs to know of one instruction, whatever its architecture.

use smallvec::SmallVec;

use super::Direction;
use super::branch::{Comparison, Test};
use super::snapshot::Register;

/// Enough for x0 to x30, sp and pc.
pub(super) const REGISTERS: usize = 33;

/// How the low half of a value is widened to 64 bits, if only that half is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extend {
    Whole,
    Unsigned,
    Signed,
}

impl Extend {
    pub(super) fn apply(self, value: u64) -> u64 {
        match self {
            Self::Whole => value,
            Self::Unsigned => u64::from(value as u32),
            Self::Signed => i64::from(value as i32) as u64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    Register(Register, Extend),
    /// What the loader added to the object's ELF addresses.
    LoadBias,
    ThreadPointer,
}

/// A constant plus multiples of the values that an instruction starts with.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    pub(super) terms: SmallVec<[(Input, i64); 2]>,
    pub(super) constant: i64,
}

impl Sum {
    pub(super) fn constant(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub(super) fn register(register: Register, offset: i64) -> Self {
        Self::constant(offset).plus_register(register, 1)
    }

    pub(super) fn elf_address(address: u64) -> Self {
        Self::constant(address as i64).plus(Input::LoadBias, 1)
    }

    pub(super) fn plus(mut self, input: Input, scale: i64) -> Self {
        self.terms.push((input, scale));
        self
    }

    pub(super) fn plus_register(self, register: Register, scale: i64) -> Self {
        self.plus(Input::Register(register, Extend::Whole), scale)
    }

    /// The register that the sum starts from, if it does.
    pub(super) fn base(&self) -> Option<Register> {
        match self.terms.first()? {
            (Input::Register(register, Extend::Whole), 1) => Some(*register),
            _ => None,
        }
    }
}

/// One memory operand.
#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) address: Sum,
    pub(super) size: u16,
    pub(super) direction: Direction,
    pub(super) atomic: bool,
    pub(super) swaps: bool,
    /// The register that a plain store of four or eight bytes copies to memory.
    pub(super) stored: Option<Register>,
}

/// A register's new value, where it can be followed.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Sum(Sum, Extend),
    /// What the instruction's first operand held.
    Loaded(Extend),
}

/// A result that is one register times another, and perhaps plus a third.
#[derive(Clone, Copy, Debug)]
pub(super) struct Product {
    pub(super) factors: [Register; 2],
    pub(super) addend: Option<Register>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Flow {
    #[default]
    Next,
    /// A call or a system call: any amount of time passes, and memory changes.
    Call,
    Branch(u64),
    Jump(u64),
    /// A jump through a register or a table.
    Computed,
    /// A return, a trap, or bytes that are no instruction.
    Stop,
}

/// How long an instruction takes, apart from its memory accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Timing {
    #[default]
    Quick,
    /// A few cycles, as a multiplication or floating-point arithmetic takes.
    Several,
    /// It waits for earlier accesses to complete.
    Fence,
    /// Slow by itself, as a division is: a sample after it says nothing of earlier accesses.
    Slow,
    /// A string instruction, which is interrupted and resumed in place.
    Repeats,
    /// The hint of a spin loop.
    Pause,
    /// Fills the space before an aligned label.
    Padding,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Insn {
    pub(super) address: u64,
    pub(super) flow: Flow,
    /// The target of a direct call.
    pub(super) callee: Option<u64>,
    /// What a branch tests, and the result for which it is taken.
    pub(super) condition: Option<(Test, bool)>,
    pub(super) comparison: Option<Comparison>,
    pub(super) timing: Timing,
    pub(super) operands: SmallVec<[Operand; 1]>,
    /// The registers that its result is computed from, as a bit each. An address's are not among them.
    pub(super) inputs: u64,
    pub(super) product: Option<Product>,
    /// How many of its result's low bits it clears, as a mask that scales an index does. Less than 64.
    pub(super) low_zeros: u8,
    /// Every register that may change, as a bit each.
    pub(super) clobbers: u64,
    /// Those of them whose new value is known.
    pub(super) assigns: SmallVec<[(Register, Value); 1]>,
}

impl Insn {
    pub(super) fn at(address: u64) -> Self {
        Self { address, ..Self::default() }
    }

    pub(super) fn clobber(&mut self, register: Register) {
        self.clobbers |= 1 << register;
    }

    pub(super) fn assign(&mut self, register: Register, value: Value) {
        self.clobber(register);
        self.assigns.push((register, value));
    }
}
