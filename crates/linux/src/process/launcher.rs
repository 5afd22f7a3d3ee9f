//! The command's process before its exec.
//!
//! It shares our memory, as `posix_spawn`'s child does: the kernel would charge the command for
//! tearing down a forked copy, which shows in the system time of a short run.

#![expect(unsafe_code, reason = "clone and exec")]

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::ptr::null;
use std::rc::Rc;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use zerocopy::{FromBytes, IntoBytes};

use super::interrupt;
use super::poll::readable;
use super::usage::Totals;
use crate::limits;

/// The shell's status for a command that could not be run.
const NOT_RUN: c_int = 127;
/// Room for a signal's frame, and for the paths that `execvp` tries.
const STACK_BYTES: usize = 64 << 10;

/// A process that waits to exec, on a stack that this value owns. Dropping it before
/// [`Self::release`] kills the process, which is left for the caller to reap.
///
/// It also has this thread's `errno`, which it sets only while `release` blocks this thread.
#[derive(Debug)]
pub(super) struct Launcher {
    pub(super) pid: Pid,
    /// A byte sent releases the process. It answers with [`Totals`], then an errno if exec fails.
    socket: UnixStream,
    _arguments: Rc<Arguments>,
    /// Its capacity is the stack, and its element gives the alignment.
    _stack: Vec<u128>,
}

/// What a released process reported.
pub(super) struct Launch {
    pub(super) before_exec: Totals,
    pub(super) failure: Option<io::Error>,
}

/// All that the process needs, made beforehand: it must not allocate or lock.
#[derive(Debug)]
struct Arguments {
    argv: Vec<*const c_char>,
    _words: Vec<CString>,
    /// The whole environment and its strings, if it differs from ours.
    environment: Option<(Vec<*const c_char>, Vec<CString>)>,
    /// From which descriptor to which.
    redirections: Vec<(RawFd, RawFd)>,
    open_files: Option<Rlimit>,
    socket: RawFd,
    parents_end: RawFd,
}

impl Launcher {
    pub(super) fn start(
        command: &[OsString],
        variables: &[(OsString, OsString)],
        redirections: Vec<(RawFd, RawFd)>,
    ) -> io::Result<Self> {
        let words = command.iter().map(|word| CString::new(word.as_bytes()));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let argv: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([null()]).collect();
        // For a script with no `#!`, `execvp` copies `argv` to the stack.
        let stack_bytes = STACK_BYTES + size_of_val(argv.as_slice());
        let mut stack = Vec::with_capacity(stack_bytes.div_ceil(size_of::<u128>()));
        let (ours, theirs) = UnixStream::pair()?;
        let arguments = Rc::new(Arguments {
            argv,
            _words: words,
            environment: (!variables.is_empty())
                .then(|| environment_with(variables))
                .transpose()?,
            redirections,
            open_files: limits::open_files_at_start(),
            socket: theirs.as_raw_fd(),
            parents_end: ours.as_raw_fd(),
        });
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
        let clone = |sharing: c_int| {
            let argument = Rc::as_ptr(&arguments).cast_mut().cast();
            // SAFETY: the stack is the new process's alone, the arguments are only read, and both
            // outlive its use of them: see `drop`.
            let pid = unsafe { libc::clone(await_release, top, sharing | libc::SIGCHLD, argument) };
            Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)
        };
        let pid = match clone(libc::CLONE_VM) {
            // qemu-user shares memory only between threads. A copy serves as well.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => clone(0),
            started => started,
        }?;
        Ok(Self { pid, socket: ours, _arguments: arguments, _stack: stack })
    }

    /// Returns once the process has exec'd or ended.
    pub(super) fn release(mut self) -> Launch {
        // Allocating later could touch `errno` while the process searches `PATH`.
        let mut answer = Vec::with_capacity(2 * size_of::<Totals>());
        // These fail if a signal has ended the process, which waiting for it will show.
        let _ = self.socket.write_all(&[1]).and_then(|()| self.socket.read_to_end(&mut answer));
        let (before_exec, rest) = Totals::read_from_prefix(&answer).unwrap_or_default();
        let failure = c_int::read_from_bytes(rest).ok().map(io::Error::from_raw_os_error);
        Launch { before_exec, failure }
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // At an exec or an exit, the kernel closes the process's end of the socket only after
        // taking our memory from it. While that end is open, the pid is still the process's.
        if !readable([self.socket.as_fd()], Some(Duration::ZERO)).unwrap_or(false) {
            let _ = kill_process(self.pid, Signal::KILL);
        }
        let _ = io::copy(&mut self.socket, &mut io::sink());
    }
}

fn environment_with(
    variables: &[(OsString, OsString)],
) -> io::Result<(Vec<*const c_char>, Vec<CString>)> {
    let inherited =
        std::env::vars_os().filter(|(name, _)| variables.iter().all(|it| it.0 != *name));
    let all = inherited.chain(variables.iter().cloned());
    let strings =
        all.map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
    let strings = strings.collect::<Result<Vec<_>, _>>()?;
    Ok((strings.iter().map(|string| string.as_ptr()).chain([null()]).collect(), strings))
}

/// The process's whole life. It exits with the result.
extern "C" fn await_release(arguments: *mut c_void) -> c_int {
    // SAFETY: `Launcher::start` passes its arguments, whose descriptors this process has copies of
    // and whose lists end with null. These calls are async-signal-safe.
    unsafe {
        let arguments = &*arguments.cast::<Arguments>();
        libc::close(arguments.parents_end);
        for signal in interrupt::CAUGHT {
            if libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        // Rust's runtime ignores it, and that would be inherited.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        for (from, to) in &arguments.redirections {
            libc::dup2(*from, *to);
        }
        if let Some(limit) = arguments.open_files {
            let _ = setrlimit(Resource::Nofile, limit);
        }
        let socket = BorrowedFd::borrow_raw(arguments.socket);
        if rustix::io::retry_on_intr(|| rustix::io::read(socket, &mut [0])) == Ok(1) {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            let _ = rustix::io::write(socket, Totals::of(&usage).as_bytes());
            let (program, argv) = (arguments.argv[0], arguments.argv.as_ptr());
            match &arguments.environment {
                Some((pointers, _)) => libc::execvpe(program, argv, pointers.as_ptr()),
                None => libc::execvp(program, argv),
            };
            let errno = io::Error::last_os_error().raw_os_error().unwrap_or(libc::ENOEXEC);
            let _ = rustix::io::write(socket, errno.as_bytes());
        }
    }
    NOT_RUN
}
