//! Findings as plain values. Times are in nanoseconds.

use crate::frames::Line;
use crate::memory::{Caches, HotAccess};
use crate::sharing;
use crate::waits::Reason;

/// How a run's time divides, and what explains it.
#[derive(Clone, Debug)]
pub struct Findings {
    /// The times.
    pub time: Time,
    /// The costliest first. There are none if the program is idle, or no one cause stands out.
    pub findings: Vec<Finding>,
}

/// The elapsed time, and the sums of all threads' times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// From the start to the end.
    pub elapsed_ns: u64,
    /// Running the user's code.
    pub user_ns: u64,
    /// Running in the kernel. Where that cannot be sampled, it is inferred from the missing samples.
    pub kernel_ns: u64,
    /// Running, with nothing to show where.
    pub unsampled_ns: u64,
    /// Waiting, whether idle or not.
    pub blocked_ns: u64,
    /// Lacking only a CPU.
    pub runnable_ns: u64,
    /// The parts of the elapsed time.
    pub division: Division,
}

impl Time {
    /// `ns` as a percentage of the elapsed time.
    pub fn percent(&self, ns: u64) -> f64 {
        (100.0 * ns as f64 / self.elapsed_ns.max(1) as f64).min(100.0)
    }
}

/// What held the program up. The parts add up to the elapsed time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Division {
    /// Its code.
    pub user: u64,
    /// The kernel's code.
    pub kernel: u64,
    /// Code that was not sampled.
    pub unsampled: u64,
    /// Waits that are not idle.
    pub blocked: u64,
    /// The lack of a CPU.
    pub runnable: u64,
    /// Nothing: every thread was idle.
    pub idle: u64,
}

/// What counters saw of the same run. A recording alone has none of it.
#[derive(Clone, Debug, Default)]
pub struct Counted {
    /// The time in the kernel, by the scheduler.
    pub kernel_ns: Option<u64>,
    /// The dominant branch of the PMU's top-down tree.
    pub bottleneck: Option<Bottleneck>,
}

/// A node of the top-down tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Bottleneck {
    /// Its metric's name, such as `memory_bound`.
    pub name: String,
    /// Its share of all issue slots.
    pub percent: f64,
    /// What that means, as a clause.
    pub meaning: &'static str,
}

/// One cause of elapsed time.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Its kind, with the evidence.
    pub cause: Cause,
    /// The elapsed time that it accounts for.
    pub ns: u64,
    /// The innermost place in the program's own code or, if there is none, in any code.
    pub place: Option<Place>,
    /// The lock, field or array.
    pub data: Option<String>,
}

/// A place in a program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Demangled. It may have been inlined.
    pub function: String,
    /// Its line.
    pub line: Option<Line>,
}

/// What a lock's holder did for most of the time that others waited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It ran, in this function if it had called one.
    Running(Option<String>),
    /// It was itself blocked, for this reason if that is known.
    Blocked(Option<Reason>),
    /// It had no CPU.
    Preempted,
}

/// Threads that each do one small job.
#[derive(Clone, Copy, Debug)]
pub struct ShortThreads {
    /// How many.
    pub count: usize,
    /// The part of a finding's time that the kernel took to start and end them.
    pub ns: u64,
}

/// A finding's kind and evidence.
#[derive(Clone, Debug)]
pub enum Cause {
    /// Threads queue on a lock. The place is its holder's if that is known, and else a waiter's.
    Lock {
        /// How many threads waited.
        threads: usize,
        /// Where most of them did.
        waiter: Option<Place>,
        /// What the holder did.
        holding: Option<Holding>,
        /// The library's function that takes the lock for its own use.
        inside: Option<String>,
        /// The lock names no owner.
        is_holder_inferred: bool,
        /// They mostly spin rather than block.
        spins: bool,
    },
    /// Threads wait for something other than a lock.
    Wait {
        /// What for.
        reason: Reason,
        /// The system call.
        call: Option<String>,
        /// How often.
        count: Option<u64>,
        /// The sum of the threads' blocked times.
        blocked_ns: u64,
    },
    /// Threads spin until another changes memory.
    Spinning {
        /// Where another thread is blocked for about as long, and for what.
        meanwhile: Option<(Place, Reason)>,
    },
    /// The kernel works for the program.
    Kernel {
        /// On page faults, rather than on system calls.
        faults: bool,
        /// The library's function that enters it.
        call: Option<String>,
        /// The part of the finding's time that is for its place.
        place_ns: u64,
        /// The kernel was not sampled.
        is_inferred: bool,
    },
    /// The program starts a process for each small job. The place is where it does.
    Processes {
        /// How many.
        count: usize,
        /// The commonest of their names.
        name: String,
    },
    /// Threads are ready to run, and have no CPU.
    CpuStarved {
        /// The machine's CPUs.
        cpus: u32,
        /// The program's own threads fill them all.
        is_oversubscribed: bool,
    },
    /// A cache line moves between cores.
    Sharing {
        /// The threads use different bytes of it.
        is_false: bool,
        /// The costliest such line.
        line: Box<sharing::Line>,
        /// The time is all that of the functions that use the line, as samples cannot show how much
        /// of that they wait.
        is_whole_code: bool,
    },
    /// The processor waits for memory.
    Memory {
        /// The costliest access, and the caches that it misses. Without one, only the PMU says so.
        access: Option<Box<(HotAccess, Caches)>>,
        /// What the PMU says of the whole run, if the finding is most of that.
        bottleneck: Option<Bottleneck>,
    },
    /// The processor computes.
    Compute {
        /// The symbol that holds the costliest instruction, which `annotate` can show.
        symbol: Option<String>,
        /// The library's function in which most of the time goes, and that time.
        callee: Option<(String, u64)>,
        /// For a function that is inlined or has several callers: the chief one, and its time.
        caller: Option<(Place, u64)>,
        /// The part of the finding's time that is on its line.
        line_ns: u64,
        /// No other thread ran meanwhile, though threads did at other times.
        is_serial: bool,
        /// The threads that were started for it, if each does one small job.
        threads: Option<ShortThreads>,
        /// As for [`Cause::Memory`].
        bottleneck: Option<Bottleneck>,
    },
}

impl Cause {
    /// Its name in documents.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Lock { .. } => "lock",
            Self::Wait { .. } | Self::Spinning { .. } => "wait",
            Self::Kernel { .. } | Self::Processes { .. } => "kernel",
            Self::CpuStarved { .. } => "cpu-starved",
            Self::Sharing { is_false: true, .. } => "false-sharing",
            Self::Sharing { is_false: false, .. } => "true-sharing",
            Self::Memory { .. } => "memory",
            Self::Compute { .. } => "compute",
        }
    }

    /// The share of the elapsed time from which it is worth a finding. False sharing is cheap to
    /// fix, and often costs more than its samples show.
    pub(super) fn least_percent(&self) -> u64 {
        if matches!(self, Self::Sharing { is_false: true, .. }) { 2 } else { 10 }
    }
}
