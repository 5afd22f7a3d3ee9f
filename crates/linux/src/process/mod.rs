//! The life of a measurement: hold the command, let it go, and wait for the end or for Ctrl-C.

mod child;
mod interrupt;
mod launcher;
pub(crate) mod poll;
pub(crate) mod tree;
mod usage;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use child::Child;
pub use child::{ChildOutput, Exit};
pub use interrupt::interruption;
use poll::{pidfd, readable};
use rustix::process::Signal;
pub use tree::{TreeClock, processes_of_user};
pub use usage::Usage;

use crate::target::{Scope, TargetError, thread_status};
use crate::{AttachPoints, Subject, Target};

/// How often to check a thread or process that has no pidfd.
const POLLING: Duration = Duration::from_millis(10);

/// How long to try attaching to a process that keeps starting threads.
const ATTACH_PATIENCE: Duration = Duration::from_secs(5);

/// A measurement that could not be started or followed.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    /// The target is not there.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// The command could not be executed.
    #[error("cannot run '{program}'")]
    Exec {
        /// The command's first word.
        program: String,
        /// The kernel's answer.
        source: io::Error,
    },
    /// The command could not be stopped at its entry.
    #[error("cannot pause the program with ptrace, to see where it is loaded")]
    Trace(#[source] io::Error),
    /// Starting or waiting failed.
    #[error("cannot start or follow the program")]
    System(#[from] io::Error),
}

/// Why a measurement is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The command ended.
    Exited(Exit),
    /// There is no command, and every process or thread that was named has ended.
    TargetGone,
    /// There is no command, and this signal arrived.
    Interrupted(i32),
}

impl End {
    /// What the command used, if there was one.
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Exited(exit) => Some(exit.usage),
            Self::TargetGone | Self::Interrupted(_) => None,
        }
    }

    /// The command's status, if there was one.
    pub fn status(&self) -> Option<ExitStatus> {
        match self {
            Self::Exited(exit) => Some(exit.status),
            Self::TargetGone | Self::Interrupted(_) => None,
        }
    }
}

/// A target that is ready to be measured. Dropping it ends a command that is still there.
///
/// From the first one on, SIGINT, SIGTERM and SIGHUP no longer end this process. They reach the
/// command, whose end is then the measurement's; a loop over runs must ask [`interruption`].
#[derive(Debug)]
pub struct Workload {
    child: Option<Child>,
    places: AttachPoints,
    /// The threads whose end is the measurement's, when there is no command.
    watched: Option<Vec<Watched>>,
    whole_processes: bool,
    with_descendants: bool,
    /// Threads that started during the last attempt to attach.
    late_threads: usize,
    is_stopped: bool,
}

impl Workload {
    /// Holds the command before its exec, and looks up the places to open events at.
    pub fn prepare(target: &Target, output: ChildOutput) -> Result<Self, ProcessError> {
        Self::prepare_with(target, &[], output)
    }

    /// The same, with `variables` set in the command's environment.
    pub fn prepare_with(
        target: &Target,
        variables: &[(std::ffi::OsString, std::ffi::OsString)],
        output: ChildOutput,
    ) -> Result<Self, ProcessError> {
        interrupt::catch()?;
        let has_command = !target.command.is_empty();
        let child =
            has_command.then(|| Child::hold(&target.command, variables, output)).transpose()?;
        let places = target.scope.places(child.as_ref().map(Child::pid))?;
        let watched = match &target.scope {
            _ if has_command => None,
            Scope::Processes(_) => Some(Watched::processes(&places)),
            Scope::Threads(tids) => Some(tids.iter().map(|tid| Watched::Thread(*tid)).collect()),
            Scope::Command | Scope::Cpus { .. } => None,
        };
        let whole_processes = matches!(target.scope, Scope::Processes(_));
        Ok(Self {
            child,
            places,
            watched,
            whole_processes,
            with_descendants: false,
            late_threads: 0,
            is_stopped: false,
        })
    }

    /// Adds the descendants that running processes already have, where this user may measure them.
    /// The end is still that of the processes that were named.
    pub fn include_descendants(&mut self) {
        self.with_descendants = self.whole_processes;
        if self.with_descendants {
            self.refresh_places();
        }
    }

    fn current_places(&self) -> AttachPoints {
        let pids = self.places.processes();
        let all = if self.with_descendants { tree::with_descendants(pids) } else { pids };
        AttachPoints::of_processes(all)
    }

    fn refresh_places(&mut self) {
        let current = self.current_places();
        if !current.subjects.is_empty() {
            self.places = current;
        }
    }

    /// Where to open events.
    pub fn places(&self) -> &AttachPoints {
        &self.places
    }

    /// Calls `open` to open disabled events at [`Self::places`], as often as it takes to have every
    /// thread of a running process.
    ///
    /// A thread that starts meanwhile inherits only the events that its parent had by then, and
    /// nothing tells which. Opening them on it too would count some twice, so all are closed and
    /// opened again.
    pub fn attach<T, E>(
        &mut self,
        mut open: impl FnMut(&AttachPoints) -> Result<T, E>,
    ) -> Result<T, E> {
        let deadline = Instant::now() + ATTACH_PATIENCE;
        loop {
            let opened = open(&self.places)?;
            if self.whole_processes {
                self.late_threads = self.current_places().threads_since(&self.places);
            }
            if self.late_threads == 0 || Instant::now() > deadline || interruption().is_some() {
                return Ok(opened);
            }
            drop(opened);
            self.refresh_places();
        }
    }

    /// Says so if [`Self::attach`] found no moment at which no thread started.
    pub fn attach_warning(&self) -> Option<String> {
        (self.late_threads > 0).then(|| {
            format!(
                "the target starts threads faster than events can be attached, so up to {} of its \
                 threads are missed; fewer events attach sooner, and a command that hwtally starts \
                 is measured whole",
                self.late_threads
            )
        })
    }

    /// The command's pid.
    pub fn child_pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::pid)
    }

    /// Lets the command exec, and returns once it has.
    pub fn release(&mut self) -> Result<(), ProcessError> {
        self.child.as_mut().map_or(Ok(()), Child::release)
    }

    /// As [`Self::release`], but leaves the command stopped before its first instruction while
    /// `at_entry` runs with its pid. Only then is it known where the program was loaded.
    /// If `at_entry` fails, the command is killed without having run.
    pub fn release_paused<T, E: From<ProcessError>>(
        &mut self,
        at_entry: impl FnOnce(u32) -> Result<T, E>,
    ) -> Result<T, E> {
        let child = self.child.as_mut().ok_or(ProcessError::from(TargetError::NoProcess(0)))?;
        child.release_to_entry()?;
        let value = at_entry(child.pid()).inspect_err(|_| child.signal(Signal::KILL))?;
        child.resume()?;
        Ok(value)
    }

    /// Waits for the end.
    pub fn wait(&mut self) -> Result<End, ProcessError> {
        loop {
            if let Some(end) = self.poll(None, &[])? {
                return Ok(end);
            }
        }
    }

    /// Waits for the end, until `timeout` passes or one of `also` is readable. It may return
    /// `None` early.
    pub fn poll(
        &mut self,
        timeout: Option<Duration>,
        also: &[BorrowedFd],
    ) -> Result<Option<End>, ProcessError> {
        if let Some(end) = self.ended()? {
            return Ok(Some(end));
        }
        let mut pidfds: Vec<_> = self.child.iter().map(Child::pidfd).collect();
        pidfds.extend(self.watched.iter().flatten().map(Watched::pidfd));
        let limit = pidfds.iter().any(Option::is_none).then_some(POLLING);
        let timeout = timeout.into_iter().chain(limit).min();
        let fds = pidfds.into_iter().flatten().chain(interrupt::fd()).chain(also.iter().copied());
        readable(fds, timeout)?;
        self.ended()
    }

    /// Asks the command to end, with SIGTERM. Wait for it afterwards.
    pub fn terminate(&self) {
        self.child.iter().for_each(|child| child.signal(Signal::TERM));
    }

    /// Brings the end about as SIGTERM would, with or without a command. Wait for it afterwards.
    pub fn stop(&mut self) {
        self.terminate();
        self.is_stopped = true;
    }

    fn ended(&mut self) -> Result<Option<End>, ProcessError> {
        let to_pass_on = interrupt::take_unforwarded();
        if let Some(child) = &mut self.child {
            to_pass_on.into_iter().for_each(|signal| child.signal(signal));
            return Ok(child.try_wait()?.map(End::Exited));
        }
        if let Some(watched) = &mut self.watched {
            watched.retain(Watched::is_alive);
            if watched.is_empty() {
                return Ok(Some(End::TargetGone));
            }
        }
        Ok(interruption().or(self.is_stopped.then_some(libc::SIGTERM)).map(End::Interrupted))
    }
}

#[derive(Debug)]
enum Watched {
    Process(OwnedFd),
    Thread(u32),
}

impl Watched {
    fn processes(places: &AttachPoints) -> Vec<Self> {
        let watch = |subject: &Subject| match *subject {
            Subject::Thread { pid, tid } if pid == tid => {
                Some(pidfd(pid).map_or(Self::Thread(pid), Self::Process))
            }
            _ => None,
        };
        places.subjects.iter().filter_map(watch).collect()
    }

    fn pidfd(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Process(fd) => Some(fd.as_fd()),
            Self::Thread(_) => None,
        }
    }

    fn is_alive(&self) -> bool {
        match self {
            Self::Process(fd) => !readable([fd.as_fd()], Some(Duration::ZERO)).unwrap_or(true),
            Self::Thread(tid) => {
                thread_status(*tid, "State:").is_some_and(|state| !state.starts_with(['Z', 'X']))
            }
        }
    }
}
