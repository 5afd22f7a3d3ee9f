//! What differs between architectures: register numbers, and the shape of a frame.

use crate::architecture::Architecture;

/// A register's place in the walker's array. For the general registers it is their DWARF number.
pub(super) type Slot = u8;

pub(super) const SLOTS: usize = 34;

/// Each is little-endian, with 64-bit registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Abi {
    X86_64,
    Aarch64,
    Ppc64le,
}

impl Abi {
    pub(super) fn of(architecture: Architecture) -> Option<Self> {
        match architecture {
            Architecture::X86_64 => Some(Self::X86_64),
            Architecture::Aarch64 => Some(Self::Aarch64),
            Architecture::Ppc64le => Some(Self::Ppc64le),
            _ => None,
        }
    }

    pub(super) fn stack_pointer(self) -> Slot {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
            Self::Ppc64le => 1,
        }
    }

    /// The register that points at the chain of frames. On POWER that is the stack pointer.
    pub(super) fn frame_pointer(self) -> Slot {
        match self {
            Self::X86_64 => 6,
            Self::Aarch64 => 29,
            Self::Ppc64le => 1,
        }
    }

    /// The link register, or the column that stands for one on x86.
    pub(super) fn return_address(self) -> Slot {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 30,
            Self::Ppc64le => 32,
        }
    }

    /// The slot of a DWARF register, if the walker tracks it.
    pub(super) fn slot(self, register: gimli::Register) -> Option<Slot> {
        match (self, register.0) {
            (Self::X86_64, number @ 0..=16) | (Self::Aarch64 | Self::Ppc64le, number @ 0..=31) => {
                Some(number as Slot)
            }
            (Self::Ppc64le, 65) => Some(self.return_address()),
            // The columns in which signal frames keep the interrupted instruction's address.
            (Self::Aarch64, 32) | (Self::Ppc64le, 67) => Some(33),
            _ => None,
        }
    }

    /// The bit of `sample_regs_user` for the instruction pointer (asm/perf_regs.h).
    pub(super) fn sampled_pc(self) -> u32 {
        match self {
            Self::X86_64 => 8,
            Self::Aarch64 | Self::Ppc64le => 32,
        }
    }

    /// The slot for a bit of `sample_regs_user`.
    pub(super) fn sampled_slot(self, bit: u32) -> Option<Slot> {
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
