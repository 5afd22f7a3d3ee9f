//! A child that waits before its exec, so that events can be attached to it first.

#![expect(unsafe_code, reason = "fork, exec, ptrace and wait4")]

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::time::Duration;

use rustix::process::{Pid, Resource, Signal, kill_process, setrlimit};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{ProcessError, interrupt, pidfd};
use crate::limits;

/// The shell's status for a command that could not be run.
const NOT_RUN: c_int = 127;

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

/// The scheduler's own accounts, which need no permission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// CPU time in user space.
    pub user: Duration,
    /// CPU time in the kernel.
    pub system: Duration,
    /// Voluntary and involuntary context switches.
    pub context_switches: u64,
}

/// The part of `rusage` that the child reports just before its exec.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Spent {
    user_us: u64,
    system_us: u64,
    switches: u64,
}

impl Spent {
    fn of(usage: &libc::rusage) -> Self {
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        Self {
            user_us: micros(usage.ru_utime),
            system_us: micros(usage.ru_stime),
            switches: (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
        }
    }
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
    /// A byte sent releases the child. It answers with [`Spent`], then an errno if exec fails.
    line: Option<UnixStream>,
    before_exec: Spent,
    exit: Option<Exit>,
}

impl Child {
    pub(super) fn hold(command: &[OsString], output: ChildOutput) -> io::Result<Self> {
        let words = command.iter().map(|word| CString::new(word.as_bytes()));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let argv: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([null()]).collect();
        let discard = || File::options().read(true).write(true).open("/dev/null");
        let nowhere = (output == ChildOutput::Discard).then(discard).transpose()?;
        let redirections = match &nowhere {
            Some(file) => (0..3).map(|stream| (file.as_raw_fd(), stream)).collect(),
            None if output == ChildOutput::ToStderr => vec![(2, 1)],
            None => Vec::new(),
        };
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: the child neither allocates nor locks, so other threads' state does not matter.
        let forked = unsafe { libc::fork() };
        if forked < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(pid) = Pid::from_raw(forked) else {
            drop(ours);
            // SAFETY: this is the child, and `argv` is a null-terminated array of live strings.
            unsafe { await_release_and_exec(&theirs, &argv, &redirections) }
        };
        Ok(Self {
            pid,
            pidfd: pidfd(forked as u32),
            program: command[0].to_string_lossy().into_owned(),
            line: Some(ours),
            before_exec: Spent::default(),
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
        let Some(mut line) = self.line.take() else { return Ok(()) };
        let mut answer = Vec::new();
        if line.write_all(&[1]).and_then(|()| line.read_to_end(&mut answer)).is_err() {
            // A signal has ended it already, which waiting for it will show.
            return Ok(());
        }
        let Ok((spent, rest)) = Spent::read_from_prefix(&answer) else { return Ok(()) };
        self.before_exec = spent;
        let Ok(errno) = c_int::read_from_bytes(rest) else { return Ok(()) };
        let source = io::Error::from_raw_os_error(errno);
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
            let (total, before) = (Spent::of(&usage), self.before_exec);
            let usage = Usage {
                user: Duration::from_micros(total.user_us.saturating_sub(before.user_us)),
                system: Duration::from_micros(total.system_us.saturating_sub(before.system_us)),
                context_switches: total.switches.saturating_sub(before.switches),
            };
            self.exit = Some(Exit { status: ExitStatus::from_raw(status), usage });
        }
        Ok(())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // One that is still held has nothing to tidy up, and must not be left as a zombie.
        let held = self.line.is_some();
        self.signal(if held { Signal::KILL } else { Signal::TERM });
        let _ = self.reap(if held { 0 } else { libc::WNOHANG });
    }
}

/// The child's whole life before exec.
///
/// # Safety
/// Call it only in a forked child, with `argv` as `execvp` takes it.
unsafe fn await_release_and_exec(
    line: &UnixStream,
    argv: &[*const c_char],
    redirections: &[(c_int, c_int)],
) -> ! {
    // SAFETY: these calls are async-signal-safe, and every pointer is to a live value.
    unsafe {
        for signal in interrupt::CAUGHT {
            if libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        // Rust's runtime ignores it, and that would be inherited.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        for (from, to) in redirections {
            libc::dup2(*from, *to);
        }
        if let Some(limit) = limits::open_files_at_start() {
            let _ = setrlimit(Resource::Nofile, limit);
        }
        if rustix::io::retry_on_intr(|| rustix::io::read(line, &mut [0])) == Ok(1) {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            let _ = rustix::io::write(line, Spent::of(&usage).as_bytes());
            libc::execvp(argv[0], argv.as_ptr());
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(libc::ENOEXEC);
            let _ = rustix::io::write(line, errno.as_bytes());
        }
        libc::_exit(NOT_RUN)
    }
}
