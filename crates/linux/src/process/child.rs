//! A child that waits before its exec, so that events can be attached to it first.

#![expect(unsafe_code, reason = "ptrace and wait4")]

use std::ffi::{OsString, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::null_mut;

use rustix::process::{Pid, Signal, kill_process};

use super::ProcessError;
use super::launcher::Launcher;
use super::poll::pidfd;
use super::usage::{Totals, Usage};

/// Where the command's standard streams go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChildOutput {
    /// Where ours do.
    #[default]
    Inherit,
    /// All three to /dev/null, so that repeated runs are alike.
    Discard,
    /// Its standard output to our standard error, since ours carries data.
    ToStderr,
}

/// How the command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// Its status.
    pub status: ExitStatus,
    /// What it used from its exec on, with the children that it waited for.
    pub usage: Usage,
}

enum Tracing {
    StopAtExec,
    Detach,
}

#[derive(Debug)]
pub(super) struct Child {
    pid: Pid,
    pidfd: Option<OwnedFd>,
    program: String,
    /// Present until the child has exec'd or ended.
    launcher: Option<Launcher>,
    before_exec: Totals,
    exit: Option<Exit>,
}

impl Child {
    pub(super) fn hold(
        command: &[OsString],
        variables: &[(OsString, OsString)],
        output: ChildOutput,
    ) -> io::Result<Self> {
        let discard = || File::options().read(true).write(true).open("/dev/null");
        let nowhere = (output == ChildOutput::Discard).then(discard).transpose()?;
        let redirections = match &nowhere {
            Some(file) => (0..3).map(|stream| (file.as_raw_fd(), stream)).collect(),
            None if output == ChildOutput::ToStderr => vec![(2, 1)],
            None => Vec::new(),
        };
        let launcher = Launcher::start(command, variables, redirections)?;
        let pid = launcher.pid;
        Ok(Self {
            pid,
            pidfd: pidfd(pid.as_raw_pid() as u32),
            program: command[0].to_string_lossy().into_owned(),
            launcher: Some(launcher),
            before_exec: Totals::default(),
            exit: None,
        })
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    pub(super) fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(AsFd::as_fd)
    }

    pub(super) fn release(&mut self) -> Result<(), ProcessError> {
        let Some(launch) = self.launcher.take().map(Launcher::release) else { return Ok(()) };
        self.before_exec = launch.before_exec;
        let Some(source) = launch.failure else { return Ok(()) };
        Err(ProcessError::Exec { program: self.program.clone(), source })
    }

    /// Releases the child, and waits until it has stopped at the end of its exec.
    pub(super) fn release_to_entry(&mut self) -> Result<(), ProcessError> {
        self.trace(Tracing::StopAtExec)?;
        self.release()?;
        Ok(self.reap(0)?)
    }

    pub(super) fn resume(&self) -> Result<(), ProcessError> {
        if self.exit.is_some() { Ok(()) } else { self.trace(Tracing::Detach) }
    }

    fn trace(&self, tracing: Tracing) -> Result<(), ProcessError> {
        let (request, data) = match tracing {
            Tracing::StopAtExec => (libc::PTRACE_SEIZE, libc::PTRACE_O_TRACEEXEC as usize),
            Tracing::Detach => (libc::PTRACE_DETACH, 0),
        };
        // SAFETY: neither request takes a pointer.
        let result =
            unsafe { libc::ptrace(request, self.pid.as_raw_pid(), null_mut::<c_void>(), data) };
        if result < 0 { Err(ProcessError::Trace(io::Error::last_os_error())) } else { Ok(()) }
    }

    pub(super) fn signal(&self, signal: Signal) {
        // Until it is reaped, the pid cannot be another process's.
        if self.exit.is_none() {
            let _ = kill_process(self.pid, signal);
        }
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<Exit>> {
        self.reap(libc::WNOHANG)?;
        Ok(self.exit)
    }

    fn reap(&mut self, options: c_int) -> io::Result<()> {
        if self.exit.is_some() {
            return Ok(());
        }
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers are to live values.
        let (reaped, usage) = unsafe {
            let mut usage = std::mem::zeroed();
            (libc::wait4(self.pid.as_raw_pid(), &mut status, options, &mut usage), usage)
        };
        if reaped < 0 {
            return Err(io::Error::last_os_error());
        }
        if reaped > 0 && !libc::WIFSTOPPED(status) {
            let usage = Totals::of(&usage).since(self.before_exec);
            self.exit = Some(Exit { status: ExitStatus::from_raw(status), usage });
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Dropping the launcher kills a child that is still held.
        let held = self.launcher.take().is_some();
        self.signal(Signal::TERM);
        let _ = self.reap(if held { 0 } else { libc::WNOHANG });
    }
}
