//! Instruction sets, as recordings and ELF files name them.

use object::elf;

/// The instruction set of a recording or a binary, which need not be the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// 64-bit x86.
    X86_64,
    /// 32-bit x86.
    X86,
    /// 64-bit Arm.
    Aarch64,
    /// 32-bit Arm.
    Arm,
    /// Little-endian 64-bit POWER.
    Ppc64le,
    /// Big-endian 64-bit POWER.
    Ppc64,
    /// IBM Z.
    S390x,
    /// Any other. Symbols and source lines still work.
    Other,
}

impl Architecture {
    /// Reads a machine name as `uname -m` prints it.
    pub fn from_uname(machine: &str) -> Self {
        match machine {
            "x86_64" | "amd64" => Self::X86_64,
            "x86" | "i386" | "i486" | "i586" | "i686" => Self::X86,
            "aarch64" | "arm64" => Self::Aarch64,
            "ppc64le" | "ppc64el" => Self::Ppc64le,
            "ppc64" => Self::Ppc64,
            "s390x" => Self::S390x,
            _ if machine.starts_with("arm") => Self::Arm,
            _ => Self::Other,
        }
    }

    /// The architecture that this program was built for.
    pub fn host() -> Self {
        match std::env::consts::ARCH {
            "powerpc64" if cfg!(target_endian = "little") => Self::Ppc64le,
            "powerpc64" => Self::Ppc64,
            name => Self::from_uname(name),
        }
    }

    pub(crate) fn from_elf(machine: elf::Machine, little_endian: bool) -> Self {
        match machine {
            elf::EM_X86_64 => Self::X86_64,
            elf::EM_386 => Self::X86,
            elf::EM_AARCH64 => Self::Aarch64,
            elf::EM_ARM => Self::Arm,
            elf::EM_PPC64 if little_endian => Self::Ppc64le,
            elf::EM_PPC64 => Self::Ppc64,
            elf::EM_S390 => Self::S390x,
            _ => Self::Other,
        }
    }
}
