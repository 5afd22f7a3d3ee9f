//! POWER and IBM Z, through GNU objdump. It is given bare code, so generated code serves too.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Error, Instruction, Reference};
use crate::{Architecture, ElfAddress};

pub(super) fn disassemble(
    given: Option<&Path>,
    architecture: Architecture,
    start: ElfAddress,
    code: &[u8],
) -> Result<Vec<Instruction>, Error> {
    let (cross, flags) = match architecture {
        Architecture::Ppc64le => ("powerpc64le-linux-gnu-objdump", ["-mpowerpc:common64", "-EL"]),
        Architecture::Ppc64 => ("powerpc64-linux-gnu-objdump", ["-mpowerpc:common64", "-EB"]),
        Architecture::S390x => ("s390x-linux-gnu-objdump", ["-ms390:64-bit", "-EB"]),
        _ => return Err(Error::Architecture),
    };
    let first = given.unwrap_or(Path::new(cross));
    let listing = run(first, flags, start, code).or_else(|cause| {
        let native = given.is_none().then(|| run(Path::new("objdump"), flags, start, code).ok());
        native.flatten().ok_or(Error::Objdump { program: first.display().to_string(), cause })
    })?;
    Ok(listing.lines().filter_map(|line| parse(architecture, line)).collect())
}

fn run(program: &Path, flags: [&str; 2], start: ElfAddress, code: &[u8]) -> Result<String, String> {
    let run = || {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(code)?;
        let mut command = Command::new(program);
        command.args(["-Dzw", "-bbinary", "--insn-width=8"]).args(flags);
        command.arg(format!("--adjust-vma={:#x}", start.0)).arg(file.path());
        command.env("LC_ALL", "C").stdin(Stdio::null()).output()
    };
    let output = run().map_err(|error| error.to_string())?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    }
}

/// An instruction's line has its address, its bytes and its text, between tabs.
fn parse(architecture: Architecture, line: &str) -> Option<Instruction> {
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok().map(ElfAddress);
    let (address, rest) = line.split_once(":\t")?;
    let (bytes, text) = rest.split_once('\t')?;
    let (mnemonic, operands) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let mut operands = operands.trim().replace('\t', " ");
    // objdump writes numbers in decimal for both, and so only addresses start with 0x.
    let target = operands.rfind("0x").filter(|_| !mnemonic.starts_with('.'));
    let target = target.and_then(|at| Some((at, hex(&operands[at + 2..])?)));
    let reference = target.map(|(at, target)| {
        operands.replace_range(at..at + 2, "");
        match mnemonic {
            "bl" | "brasl" | "bras" => Reference::Call(target),
            _ if mnemonic.starts_with('b') => Reference::Jump(target),
            _ if architecture == Architecture::S390x && mnemonic.contains('j') => {
                Reference::Jump(target)
            }
            _ => Reference::Data(target),
        }
    });
    let (address, size) = (hex(address.trim())?, bytes.split_whitespace().count());
    Some(Instruction { address, size, mnemonic: mnemonic.to_owned(), operands, reference })
}
