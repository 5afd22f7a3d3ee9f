//! Works out which memory a thread was accessing from its program counter and registers.
//!
//! A [`Function`] is decoded once. Each sampled instruction in it becomes a [`Site`], whose
//! addresses cost a few additions per sample.
//!
//! ```
//! use hwtally_symbols::instruction::{Direction, Function};
//! use hwtally_symbols::{Architecture, ElfAddress};
//!
//! // lock add qword [rdi + 8], 1; ret
//! let code = [0xf0, 0x48, 0x83, 0x47, 0x08, 0x01, 0xc3];
//! let mut function = Function::decode(Architecture::X86_64, ElfAddress(0x1000), &code).unwrap();
//! let site = function.site(ElfAddress(0x1006));
//! let access = &site.accesses[site.blamed.unwrap()];
//! assert_eq!((access.direction, access.size, access.atomic), (Direction::Modify, 8, true));
//! ```

mod aarch64;
mod address;
mod blocks;
mod branch;
mod chase;
mod dataflow;
mod expr;
mod induction;
mod insn;
mod loops;
mod motion;
mod origin;
mod outline;
mod path;
mod siblings;
mod site;
mod skid;
mod snapshot;
mod subscript;
#[cfg(test)]
mod tests;
mod walked;
mod x86_64;

use hashbrown::HashMap;

pub use self::address::{Address, Storage};
use self::blocks::Block;
use self::dataflow::{Addresses, Dataflow, State};
use self::expr::{Expr, Terms};
use self::insn::Insn;
pub use self::motion::{Motion, Movement};
pub use self::origin::{Argument, Names, Target};
pub use self::outline::Outline;
pub use self::siblings::Sibling;
pub use self::site::{Access, Base, NoBlame, Site};
use self::snapshot::Register;
pub use self::snapshot::Snapshot;
use crate::{Architecture, ElfAddress};

/// How far from a sample, in instructions, an access is still attributed to it.
const WINDOW: usize = 24;

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// A load.
    Read,
    /// A store.
    Write,
    /// A load and a store in one instruction.
    Modify,
}

impl Direction {
    /// Whether memory is read.
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    /// Whether memory is, or may be, changed.
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum InstructionSet {
    X86_64,
    Aarch64,
}

impl InstructionSet {
    fn of(architecture: Architecture) -> Option<Self> {
        match architecture {
            Architecture::X86_64 => Some(Self::X86_64),
            Architecture::Aarch64 => Some(Self::Aarch64),
            _ => None,
        }
    }

    fn frame_pointer(self) -> Register {
        match self {
            Self::X86_64 => x86_64::FRAME_POINTER,
            Self::Aarch64 => aarch64::FRAME_POINTER,
        }
    }

    fn stack_pointer(self) -> Register {
        match self {
            Self::X86_64 => x86_64::STACK_POINTER,
            Self::Aarch64 => aarch64::STACK_POINTER,
        }
    }

    fn program_counter(self) -> Register {
        match self {
            Self::X86_64 => x86_64::PROGRAM_COUNTER,
            Self::Aarch64 => aarch64::PROGRAM_COUNTER,
        }
    }

    fn dwarf_number(self, register: Register) -> Option<u16> {
        match self {
            Self::X86_64 => x86_64::dwarf_number(register),
            Self::Aarch64 => (register <= aarch64::STACK_POINTER).then_some(register.into()),
        }
    }

    fn general_registers(self) -> impl Iterator<Item = Register> {
        (0..32).filter(move |register| self.dwarf_number(*register).is_some())
    }
}

/// Whether this architecture's instructions can be decoded.
pub fn is_supported(architecture: Architecture) -> bool {
    InstructionSet::of(architecture).is_some()
}

/// A decoded function.
pub struct Function {
    set: InstructionSet,
    insns: Vec<Insn>,
    blocks: Vec<Block>,
    dataflow: Dataflow,
    bases: HashMap<Terms, Base>,
}

impl Function {
    /// A function from its bytes alone, with no sight of its jump tables.
    pub fn decode(architecture: Architecture, start: ElfAddress, code: &[u8]) -> Option<Self> {
        Some(Outline::new(InstructionSet::of(architecture)?, start.0, code, &|_| None).decode())
    }

    /// `is_whole` is false for a part of a function.
    fn new(
        set: InstructionSet,
        insns: Vec<Insn>,
        blocks: Vec<Block>,
        frame_registers: u64,
        is_whole: bool,
    ) -> Self {
        let dataflow = Dataflow::trace(set, &insns, &blocks, frame_registers, is_whole);
        Self { set, insns, blocks, dataflow, bases: HashMap::new() }
    }

    /// Roughly how many bytes of memory it takes.
    pub fn memory_size(&self) -> usize {
        self.insns.len() * size_of::<(Insn, Addresses)>() + self.dataflow.memory_size()
    }

    /// The size and direction of the one access that the instruction at `pc` makes.
    pub fn access_at(&self, pc: ElfAddress) -> Option<(u16, Direction)> {
        match &self.insns[self.insn_at(pc.0)?].operands[..] {
            [only] => Some((only.size, only.direction)),
            _ => None,
        }
    }

    /// The start of the instruction that `address` is a byte of.
    pub fn instruction_holding(&self, address: ElfAddress) -> Option<ElfAddress> {
        let after = self.insns.partition_point(|insn| insn.address <= address.0);
        Some(ElfAddress(self.insns[..after].last()?.address))
    }

    fn insn_at(&self, address: u64) -> Option<usize> {
        self.insns.binary_search_by_key(&address, |insn| insn.address).ok()
    }

    fn address_of(&self, insn: usize, operand: usize) -> Option<Expr> {
        self.dataflow.addresses[insn].get(operand)?.clone()
    }

    fn state_before(&mut self, insn: usize) -> State {
        let index = blocks::containing(&self.blocks, insn);
        self.dataflow.before(insn, &self.insns, index, &self.blocks[index])
    }
}
