//! What differs between architectures: register numbers, and the shape of a frame.

use crate::architecture::Architecture;

/// A register's place in the walker's array. For the general registers it is their DWARF number.
pub(crate) type Slot = u8;

pub(crate) const SLOTS: usize = 34;

/// Each is little-endian, with 64-bit registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Abi {
    X86_64,
    Aarch64,
    Ppc64le,
}

impl Abi {
    /// The slot for the column in which a signal frame has the interrupted instruction's address.
    pub(crate) const INTERRUPTED_PC: Slot = 33;

    pub(crate) fn of(architecture: Architecture) -> Option<Self> {
        match architecture {
            Architecture::X86_64 => Some(Self::X86_64),
            Architecture::Aarch64 => Some(Self::Aarch64),
            Architecture::Ppc64le => Some(Self::Ppc64le),
            _ => None,
        }
    }

    pub(crate) fn stack_pointer(self) -> Slot {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
            Self::Ppc64le => 1,
        }
    }

    /// The register that points at the chain of frames. On POWER that is the stack pointer.
    pub(crate) fn frame_pointer(self) -> Slot {
        match self {
            Self::X86_64 => 6,
            Self::Aarch64 => 29,
            Self::Ppc64le => 1,
        }
    }

    /// The link register, or the column that stands for one on x86.
    pub(crate) fn return_address(self) -> Slot {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 30,
            Self::Ppc64le => 32,
        }
    }

    /// The slot of a DWARF register, if the walker tracks it.
    pub(crate) fn slot(self, register: gimli::Register) -> Option<Slot> {
        match (self, register.0) {
            (Self::X86_64, number @ 0..=16) | (Self::Aarch64 | Self::Ppc64le, number @ 0..=31) => {
                Some(number as Slot)
            }
            (Self::Ppc64le, 65) => Some(self.return_address()),
            (Self::Aarch64, 32) | (Self::Ppc64le, 67) => Some(Self::INTERRUPTED_PC),
            _ => None,
        }
    }

    /// The bit of `sample_regs_user` for the instruction pointer (asm/perf_regs.h).
    pub(crate) fn sampled_pc(self) -> u32 {
        match self {
            Self::X86_64 => 8,
            Self::Aarch64 | Self::Ppc64le => 32,
        }
    }

    /// The slot for a bit of `sample_regs_user`.
    pub(crate) fn sampled_slot(self, bit: u32) -> Option<Slot> {
        match (self, bit) {
            // perf has ax, bx, cx, dx where DWARF has ax, dx, cx, bx.
            (Self::X86_64, 1) => Some(3),
            (Self::X86_64, 3) => Some(1),
            (Self::X86_64, 0..=7) | (Self::Aarch64 | Self::Ppc64le, 0..=31) => Some(bit as Slot),
            (Self::X86_64, 8) | (Self::Ppc64le, 36) => Some(self.return_address()),
            (Self::X86_64, 16..=23) => Some(bit as Slot - 8),
            _ => None,
        }
    }
}
