//! Tells why a thread waited, from its system call and from the functions on its stack.

use hwtally_format::off_cpu::{Blocked, Subject};

use super::Reason::{self, Child, Condition, Disk, Lock, Network, Pipe, Poll, Sleep, Unknown};
use crate::frames::NamedFrame;

/// The code that implements a wait is among so many of the innermost frames.
const MOST_FRAMES: usize = 40;

/// How the waits for one lock are told from those for another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Identity {
    /// The futex is in the lock.
    #[default]
    Address,
    /// Each waiter has a futex of its own, so only the name or the place tells.
    Place,
    /// It is the only one of its kind in a process.
    InProcess(&'static str),
    /// Several processes use it, and only its kind is known.
    Kind(&'static str),
    /// It also serves as a signal. It is a lock only if several threads keep waiting for it.
    AddressIfContended,
}

/// Functions that show what a wait is for.
struct Rule {
    /// Parts of their names.
    names: &'static [&'static str],
    reason: Reason,
    identity: Identity,
    /// Whether it holds whoever calls them. Otherwise a rule for a caller overrides it.
    is_final: bool,
}

const fn unless_called(reason: Reason, identity: Identity, names: &'static [&'static str]) -> Rule {
    Rule { names, reason, identity, is_final: false }
}

const fn always(reason: Reason, identity: Identity, names: &'static [&'static str]) -> Rule {
    Rule { names, reason, identity, is_final: true }
}

use Identity::{Address, AddressIfContended, InProcess, Kind, Place};

const GIL: Rule =
    always(Lock, InProcess("GIL"), &["take_gil", "PyEval_RestoreThread", "PyEval_AcquireThread"]);

/// None of these functions runs the program's own code, so each is about the wait below it.
#[rustfmt::skip]
const USER_RULES: &[Rule] = &[
    // C and C++.
    always(Lock, Address, &[
        "lll_lock_wait", "pthread_mutex_lock", "pthread_mutex_timedlock", "pthread_mutex_clocklock",
        "pthread_rwlock_", "pthread_spin_lock", "gomp_mutex_lock", "malloc_mutex_lock_slow",
    ]),
    always(Lock, Place, &["absl::Mutex::Lock", "::Mutex::LockSlow", "SpinLock::SlowLock"]),
    always(Child, Address, &["pthread_join", "pthread_clockjoin", "pthread_timedjoin"]),
    unless_called(Condition, Address, &[
        "pthread_cond_", "pthread_barrier_wait", "sem_wait", "sem_timedwait", "sem_clockwait",
        "_barrier_wait",
    ]),
    // Rust.
    always(Lock, Address, &["::lock_contended", "::read_contended", "::write_contended"]),
    always(Lock, Place, &["RawMutex::lock_slow", "RawMutex>::lock_slow", "::lock_exclusive_slow",
        "::lock_shared_slow", "::wait_for_readers", "WordLock"]),
    unless_called(Condition, Address, &["Condvar::wait", "Condvar>::wait", "Parker::park", "Parker>::park"]),
    // Go's mutexes park goroutines and not threads. These are the runtime's own waits.
    always(Lock, Place, &["runtime.lock2"]),
    always(Condition, Place, &["runtime.sysmon", "runtime.stopm", "runtime.stoplockedm"]),
    // HotSpot.
    always(Lock, Place, &[
        "ObjectMonitor::enter", "ObjectMonitor::EnterI", "ObjectMonitor::TrySpin",
        "ObjectMonitor::try_spin", "ReentrantLock.lock", "ReentrantLock$Sync.lock", "ReadLock.lock",
        "WriteLock.lock", "StampedLock.acquire",
    ]),
    always(Sleep, Address, &["JVM_Sleep", "JavaThread::sleep"]),
    always(Child, Address, &["java.lang.Thread.join", "Threads::destroy_vm"]),
    // CPython, whose conditions, queues and joins are all made of its locks.
    GIL,
    unless_called(Lock, AddressIfContended, &["PyThread_acquire_lock", "_PyMutex_LockTimed"]),
    always(Condition, Address, &["py::Condition.wait:", "py::_worker:"]),
    always(Child, Address, &["py::Thread.join:", "py::Thread._wait_for_tstate_lock:", "py::_shutdown:", "ThreadHandle_join"]),
    // PostgreSQL waits for its locks in epoll, on semaphores and in short sleeps.
    always(Lock, Kind("row lock"), &["XactLockTableWait", "LockTuple"]),
    always(Lock, Kind("LWLock"), &["LWLockAcquire", "LWLockWaitForVar"]),
    always(Lock, Kind("spinlock"), &["perform_spin_delay"]),
    unless_called(Lock, Kind("heavyweight lock"), &["ProcSleep", "LockAcquire"]),
];

/// For recordings that have a stack but no system call. The innermost match holds.
#[rustfmt::skip]
const CALL_RULES: &[(Reason, &[&str])] = &[
    (Sleep, &["nanosleep", "usleep"]),
    (Poll, &["ep_poll", "epoll_", "do_select", "do_sys_poll", "__poll", "ppoll", "__select", "pselect"]),
    (Pipe, &["pipe_read", "pipe_write", "n_tty_"]),
    (Network, &["sk_wait", "sk_stream_wait", "unix_stream_", "unix_dgram_", "skb_wait", "accept",
        "inet_stream_connect", "recvfrom", "recvmsg", "libc_recv"]),
    (Child, &["do_wait", "wait4", "waitpid", "waitid", "vfork"]),
    (Disk, &["io_schedule", "folio_wait", "wait_on_page", "filemap_", "jbd2_", "fsync", "fdatasync",
        "balance_dirty_pages", "xlog_"]),
    (Lock, &["locks_lock_inode_wait", "fcntl_setlk"]),
    (Condition, &["futex", "semtimedop", "sigsuspend", "sigtimedwait"]),
];

/// Functions that run only while a lock is held by another thread.
const SPINNING: [&str; 12] = [
    "lll_lock_wait",
    "::lock_contended",
    "::read_contended",
    "::write_contended",
    "::lock_slow",
    "::lock_exclusive_slow",
    "::lock_shared_slow",
    "ObjectMonitor::TrySpin",
    "ObjectMonitor::try_spin",
    "perform_spin_delay",
    "malloc_mutex_lock_slow",
    "SpinLock::SlowLock",
];

/// Why a thread waited.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Verdict {
    pub(super) reason: Reason,
    pub(super) identity: Identity,
    /// How many of the innermost frames are the code of the lock itself.
    pub(super) depth: usize,
    /// It is a runtime's thread with nothing to do.
    pub(super) is_parked: bool,
}

impl Verdict {
    /// `stack` is innermost first.
    pub(super) fn of(blocked: Option<&Blocked>, stack: &[&NamedFrame]) -> Self {
        let stack = &stack[..stack.len().min(MOST_FRAMES)];
        let by_call = blocked.map(by_call).filter(|reason| *reason != Unknown);
        let reason = by_call.or_else(|| by_call_stack(stack)).unwrap_or_default();
        let subject = blocked.map_or(Subject::UNKNOWN, |blocked| blocked.subject);
        let plain = Self { reason, ..Self::default() };
        if matches!(reason, Disk | Pipe | Network | Child) || subject == Subject::MUTEX {
            return plain;
        }
        match by_function(stack) {
            Some(verdict) => verdict,
            None if subject == Subject::FUTEX && is_named_as_lock(stack) => {
                Self { reason: Lock, ..plain }
            }
            None => plain,
        }
    }

    /// Of a running thread that spins. `None` unless it is for a lock.
    pub(super) fn of_spinning(stack: &[&NamedFrame]) -> Option<Self> {
        let stack = &stack[..stack.len().min(MOST_FRAMES)];
        let own_lock =
            || is_named_as_lock(stack).then_some(Self { reason: Lock, ..Self::default() });
        by_function(stack).or_else(own_lock).filter(|verdict| verdict.reason == Lock)
    }
}

pub(super) fn is_spinning_function(name: &str) -> bool {
    has_any(name, &SPINNING)
}

fn has_any(name: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| name.contains(part))
}

fn by_call(blocked: &Blocked) -> Reason {
    match blocked.subject {
        Subject::TIME => Sleep,
        _ if blocked.polls => Poll,
        Subject::FILE => Disk,
        Subject::PIPE | Subject::TERMINAL => Pipe,
        Subject::SOCKET
        | Subject::LISTENING_SOCKET
        | Subject::ACCEPTED_SOCKET
        | Subject::CONNECTED_SOCKET => Network,
        Subject::CHILD | Subject::THREAD => Child,
        Subject::FILE_LOCK | Subject::LIKELY_MUTEX | Subject::MUTEX | Subject::RWLOCK => Lock,
        Subject::EVENT | Subject::SIGNAL | Subject::SEMAPHORE | Subject::FUTEX => Condition,
        _ => Unknown,
    }
}

/// By the kernel's frames, and by the C library's wrapper of the system call.
fn by_call_stack(stack: &[&NamedFrame]) -> Option<Reason> {
    const WRAPPER_FRAMES: usize = 3;
    let kernel = stack.iter().take_while(|frame| frame.is_kernel()).count();
    stack.iter().take(kernel + WRAPPER_FRAMES).find_map(|frame| {
        let rule = CALL_RULES.iter().find(|(_, names)| has_any(&frame.label, names));
        rule.map(|(reason, _)| *reason)
    })
}

fn by_function(stack: &[&NamedFrame]) -> Option<Verdict> {
    let mut found = None;
    for (index, frame) in stack.iter().enumerate().filter(|(_, frame)| !frame.is_kernel()) {
        let rule = USER_RULES.iter().find(|rule| has_any(&frame.label, rule.names));
        let rule = match rule.or_else(|| takes_gil(&stack[..=index]).then_some(&GIL)) {
            Some(rule) => rule,
            // Python's own waits are in the innermost of its functions, and a pool's worker is
            // also under all the work that it does.
            None if frame.label.starts_with("py::") => break,
            None => continue,
        };
        let Rule { reason, identity, .. } = *rule;
        let is_parked = (reason, identity) == (Condition, Place);
        found = Some(Verdict { reason, identity, depth: index + 1, is_parked });
        if rule.is_final {
            break;
        }
    }
    let mut verdict = found?;
    let mut callers = stack[verdict.depth..].iter().map(|frame| &frame.label);
    if verdict.identity == AddressIfContended && callers.clone().any(|it| it.starts_with("py::")) {
        // With Python's own frames in view, its conditions and joins would have been recognised.
        verdict.identity = Place;
    }
    if callers.find(|name| !name.contains("park")).is_some_and(|it| it.contains("scoped::scope")) {
        verdict.reason = Child;
    }
    Some(verdict)
}

/// `take_gil` has no symbol in a stripped CPython, but nothing else there waits on a condition
/// variable with a timeout.
fn takes_gil(stack: &[&NamedFrame]) -> bool {
    let [.., callee, caller] = stack else { return false };
    let binary = caller.object.as_deref().unwrap_or_default().trim_start_matches("lib");
    callee.label.contains("pthread_cond_timedwait") && binary.starts_with("python")
}

/// Whether one of the innermost functions is called something like `spin_lock` or `Mutex::acquire`.
fn is_named_as_lock(stack: &[&NamedFrame]) -> bool {
    const DEPTH: usize = 4;
    stack.iter().filter(|frame| !frame.is_kernel()).take(DEPTH).any(|frame| {
        let name = frame.name().unwrap_or_default().split(['(', '<']).find(|part| !part.is_empty());
        let name = name.unwrap_or_default().to_lowercase();
        mentions_lock(&name.replace("unlock", "")) && !has_any(&name, &["cond", "wake"])
    })
}

/// Whether a function's name says that it takes or releases a lock.
pub(crate) fn mentions_lock(name: &str) -> bool {
    let name = name.to_lowercase().replace("block", "").replace("clock", "");
    has_any(&name, &["lock", "mutex"])
}
