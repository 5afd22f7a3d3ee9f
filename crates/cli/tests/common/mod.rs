//! What the end-to-end tests share: running the binary, and asking for things that a user's
//! machine may lack.

#![allow(dead_code, unreachable_pub, clippy::unwrap_used, reason = "each test file uses a part")]

pub mod terminal;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hwtally");
const NOBODY: u32 = 65534;

/// How a command ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs hwtally where it needs no files of its own.
pub fn hwtally(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
    Run::of(Command::new(BINARY).args(args))
}

/// A scratch folder that is also the commands' working directory and home.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env("HOME", self.path()).env("DEBUGINFOD_URLS", "");
        command
    }

    /// Runs hwtally with `line`, split as a shell would.
    pub fn hwtally(&self, line: &str) -> Run {
        self.run(BINARY, line)
    }

    pub fn run(&self, program: impl AsRef<OsStr>, line: &str) -> Run {
        Run::of(self.command(program).args(shlex::split(line).unwrap()))
    }

    /// hwtally as a user with no privileges, whoever runs the tests.
    pub fn unprivileged(&self) -> Command {
        if !is_root() {
            return self.command(BINARY);
        }
        // The build folder may be closed to other users. A copy made by another process cannot be
        // held open for writing by a fork of this one, which would make exec fail.
        let copy = self.join("hwtally");
        if !copy.exists() {
            Run::of(Command::new("cp").arg(BINARY).arg(&copy)).ok();
        }
        let mut command = self.command(copy);
        command.uid(NOBODY).gid(NOBODY);
        command
    }
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Passes on whether a test has what it needs. A user's machine may lack it; CI may not.
#[track_caller]
pub fn needs(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "CI must provide {what}");
        eprintln!("skipped: needs {what}");
    }
    present
}

#[track_caller]
pub fn needs_program(name: &str) -> bool {
    let version = Command::new(name).arg("--version").stdin(Stdio::null()).output();
    needs(name, version.is_ok_and(|output| output.status.success()))
}

/// A path in the reference material beside the checkout, if that is there.
#[track_caller]
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    needs("../shared", path.exists()).then_some(path)
}
