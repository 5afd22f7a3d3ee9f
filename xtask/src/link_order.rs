//! Rewrites `crates/cli/link-order.txt`: the functions that a quick `stat` runs, found by
//! single-stepping it.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{io, ptr};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};
use regex_lite::Regex;
use xshell::{Shell, cmd};

use crate::toolchains::workspace;

const LIST: &str = "crates/cli/link-order.txt";
const HEADING: &str =
    "# The functions that `stat` runs. `cargo xtask link-order` writes this file.\n";
const LINES: [&str; 3] = ["stat true", "stat -e task-clock true", "stat -x, -e task-clock true"];

pub(crate) fn run() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    cmd!(shell, "cargo build --release --quiet").run()?;
    let binary = workspace().join("target/release/hwtally");
    let contents = shell.read_binary_file(&binary)?;
    let file = object::File::parse(contents.as_slice())?;
    ensure!(file.kind() == object::ObjectKind::Executable, "hwtally is not at a fixed address");

    let mut executed = HashSet::new();
    for line in LINES {
        executed.extend(addresses_run(&binary, line).with_context(|| format!("tracing `{line}`"))?);
    }
    let functions = file.symbols().filter(|symbol| executed.contains(&symbol.address()));
    let names = functions.filter_map(|symbol| symbol.name().ok());
    let lines: Vec<_> = patterns(names)?.into_iter().collect();
    ensure!(!lines.is_empty(), "hwtally has no v0 symbols; is RUSTFLAGS set?");
    shell.write_file(LIST, format!("{HEADING}{}\n", lines.join("\n")))?;
    println!("{LIST}: {} functions", lines.len());
    Ok(())
}

/// Globs for the Rust names. They leave open what changes with the compiler and the dependencies:
/// crates' hashes, back-references, which are offsets past those hashes, and LLVM's suffixes.
fn patterns<'a>(names: impl Iterator<Item = &'a str>) -> Result<BTreeSet<String>> {
    let unstable = Regex::new(r"(Cs[0-9A-Za-z]{6,11}_|B[0-9A-Za-z]{0,2}_|\..*|$)+")?;
    let names = names.filter(|name| name.starts_with("_R"));
    Ok(names.map(|name| unstable.replace_all(name, "*").into_owned()).collect())
}

/// The address of each instruction that the program's first thread runs.
#[expect(unsafe_code, reason = "ptrace")]
fn addresses_run(binary: &Path, line: &str) -> Result<HashSet<u64>> {
    let none = ptr::null_mut::<libc::c_void>;
    let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
    let mut command = Command::new(binary);
    command.args(line.split(' ')).stderr(Stdio::null());
    // SAFETY: the hook makes one system call, which takes no pointer.
    unsafe {
        command.pre_exec(move || checked(libc::ptrace(libc::PTRACE_TRACEME, 0, none(), none())))
    };
    let pid = command.spawn()?.id() as libc::pid_t;
    let mut addresses = HashSet::new();
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a local.
        checked(unsafe { libc::waitpid(pid, &mut status, 0) }.into())?;
        if !libc::WIFSTOPPED(status) {
            ensure!(status == 0, "it failed; `hwtally doctor` may say why");
            return Ok(addresses);
        }
        // SAFETY: zeros are a valid `siginfo_t`, the only pointer is to it, and a step's signal
        // has an address.
        unsafe {
            let mut signal: libc::siginfo_t = std::mem::zeroed();
            checked(libc::ptrace(libc::PTRACE_GETSIGINFO, pid, none(), &raw mut signal))?;
            if signal.si_signo == libc::SIGTRAP {
                addresses.insert(signal.si_addr() as u64);
            }
            checked(libc::ptrace(libc::PTRACE_SINGLESTEP, pid, none(), none()))?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_builds_of_a_function_give_one_pattern() {
        let names = [
            "_RNvMNtCslNYArtu3iFV_5alloc6stringNtB2_6String15from_utf8_lossy",
            "_RNvMNtCs1a2B3c4D5e_5alloc6stringNtB1c_6String15from_utf8_lossy.llvm.1573398863",
            "memcpy",
        ];
        let expected = "_RNvMNt*5alloc6stringNt*6String15from_utf8_lossy*";
        assert_eq!(patterns(names.into_iter()).unwrap(), BTreeSet::from([expected.to_owned()]));
    }
}
