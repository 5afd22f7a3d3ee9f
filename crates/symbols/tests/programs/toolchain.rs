//! Building the fixtures, and running the tools that know the right answers.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hwtally_symbols::{ElfAddress, Object, Search};
use tempfile::TempDir;

/// A compiler and binutils, and what runs their programs on an x86-64 machine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    prefix: &'static str,
    emulator: Option<&'static str>,
}

pub(crate) const X86_64: Target = Target { prefix: "x86_64-linux-gnu-", emulator: None };
pub(crate) const AARCH64: Target =
    Target { prefix: "aarch64-linux-gnu-", emulator: Some("qemu-aarch64") };
pub(crate) const PPC64LE: Target =
    Target { prefix: "powerpc64le-linux-gnu-", emulator: Some("qemu-ppc64le") };

/// A scratch folder in which to build for one target.
pub(crate) struct Toolchain {
    folder: TempDir,
    target: Target,
}

impl Toolchain {
    pub(crate) fn new(target: Target) -> Option<Self> {
        let ready = needs("an x86-64 host", cfg!(target_arch = "x86_64"))
            && needs_program(&format!("{}gcc", target.prefix))
            && target.emulator.is_none_or(needs_program);
        ready.then(|| Self { folder: TempDir::new().unwrap(), target })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Compiles a fixture into the file `program`, and opens that.
    pub(crate) fn build(&self, fixture: &str, flags: &str) -> Object {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture);
        let compiler = match source.extension().unwrap().to_str() {
            Some("rs") => "rustc --edition=2024".to_owned(),
            Some("cpp") => format!("{}g++", self.target.prefix),
            _ => format!("{}gcc", self.target.prefix),
        };
        std::fs::copy(source, self.path(fixture)).unwrap();
        self.run(&format!("{compiler} {fixture} -o program {flags}"));
        self.open("program")
    }

    pub(crate) fn open(&self, name: &str) -> Object {
        Object::open(&nowhere(), &self.path(name), None).unwrap()
    }

    pub(crate) fn run_program(&self) -> Output {
        self.output(&format!("{} ./program", self.target.emulator.unwrap_or("env")))
    }

    /// Runs one of the target's binutils.
    pub(crate) fn tool(&self, line: &str) -> String {
        self.run(&format!("{}{line}", self.target.prefix))
    }

    pub(crate) fn run(&self, line: &str) -> String {
        String::from_utf8(self.output(line).stdout).unwrap()
    }

    fn output(&self, line: &str) -> Output {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env("LC_ALL", "C").env("DEBUGINFOD_URLS", "");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }
}

/// A search that finds nothing of this machine's.
pub(crate) fn nowhere() -> Search {
    Search::recorded_paths_only()
}

pub(crate) fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap()
}

pub(crate) fn name_at(object: &Object, address: u64) -> Option<String> {
    Some(object.symbol(object.symbol_at(ElfAddress(address))?).name.into_owned())
}

pub(crate) fn address_of(object: &Object, name: &str) -> ElfAddress {
    object.symbols().named(name).unwrap_or_else(|| panic!("no symbol {name}")).start
}

/// Passes on whether a test has what it needs. A user's machine may lack it; CI may not.
pub(crate) fn needs(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "CI must provide {what}");
        eprintln!("skipped: needs {what}");
    }
    present
}

pub(crate) fn needs_program(name: &str) -> bool {
    needs(name, Command::new(name).arg("--version").output().is_ok_and(|it| it.status.success()))
}
