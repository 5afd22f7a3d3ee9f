//! Machine code as text, in the words of GNU objdump.
//!
//! x86 and A64 are decoded here. No crate covers POWER's vector-scalar instructions or IBM Z, so
//! their code goes through objdump itself.
//!
//! ```
//! use hwtally_symbols::disassembly::{Disassembler, Reference};
//! use hwtally_symbols::{Architecture, ElfAddress};
//!
//! let (start, code) = (ElfAddress(0x1000), [0x48, 0xf7, 0xf1, 0xeb, 0xfb]);
//! let listing = Disassembler::default().run(Architecture::X86_64, start, &code)?;
//! assert_eq!(listing[0].text(), "div %rcx");
//! assert_eq!(listing[1].reference, Some(Reference::Jump(start)));
//! # Ok::<(), hwtally_symbols::disassembly::Error>(())
//! ```

mod aarch64;
mod objdump;
mod spelling;
mod sve;
mod word;
mod x86;

use std::path::PathBuf;

use crate::{Architecture, ElfAddress};

/// How x86 operands are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Source first, as perf and objdump have it.
    #[default]
    Att,
    /// Destination first.
    Intel,
}

/// An address that an instruction names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// A direct branch, conditional or not. The address is its last operand.
    Jump(ElfAddress),
    /// A direct call, likewise.
    Call(ElfAddress),
    /// Data that is addressed relative to the instruction.
    Data(ElfAddress),
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Where it starts.
    pub address: ElfAddress,
    /// In bytes.
    pub size: usize,
    /// With any prefixes: `lock addq`.
    pub mnemonic: String,
    /// The rest of its text.
    pub operands: String,
    /// What it jumps to, calls or addresses.
    pub reference: Option<Reference>,
}

impl Instruction {
    /// The mnemonic and the operands, with a space between them.
    pub fn text(&self) -> String {
        match self.operands.is_empty() {
            true => self.mnemonic.clone(),
            false => format!("{} {}", self.mnemonic, self.operands),
        }
    }
}

/// Why code could not be disassembled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no decoder for it, here or through objdump.
    #[error("only x86, 64-bit Arm, POWER and IBM Z code can be disassembled")]
    Architecture,
    /// No objdump that knows the architecture could be run.
    #[error(
        "this code needs {program}, which failed ({cause}); install binutils for it, or name an objdump with --objdump"
    )]
    Objdump {
        /// The first that was tried.
        program: String,
        /// What went wrong with it.
        cause: String,
    },
}

/// How to disassemble.
#[derive(Clone, Debug, Default)]
pub struct Disassembler {
    /// For x86.
    pub syntax: Syntax,
    /// For the architectures that need it. Without it, one is sought on `PATH`.
    pub objdump: Option<PathBuf>,
}

impl Disassembler {
    /// The instructions of `code`, which lies at `start`, from first to last.
    pub fn run(
        &self,
        architecture: Architecture,
        start: ElfAddress,
        code: &[u8],
    ) -> Result<Vec<Instruction>, Error> {
        match architecture {
            Architecture::X86_64 => Ok(x86::disassemble(64, self.syntax, start, code)),
            Architecture::X86 => Ok(x86::disassemble(32, self.syntax, start, code)),
            Architecture::Aarch64 => Ok(aarch64::disassemble(start, code)),
            _ => objdump::disassemble(self.objdump.as_deref(), architecture, start, code),
        }
    }
}
