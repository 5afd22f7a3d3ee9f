//! What the analysis of waits finds. Times are nanoseconds on the recording's clock.

use hwtally_recording::timeline::Task;

use super::Coverage;
use crate::frames::{FrameId, NamedFrame};

/// Where each thread's time went.
#[derive(Clone, Debug, Default)]
pub struct Waits {
    /// By thread id, then by start.
    pub threads: Vec<Thread>,
    /// The longest first, with idle ones last.
    pub waits: Vec<Wait>,
    /// The frames of all stacks, by id, with lines and inlined functions.
    pub frames: Vec<NamedFrame>,
    /// When switches were recorded.
    pub coverage: Coverage,
    /// The blocked time that is in no [`Wait`].
    pub unplaced_ns: u64,
    /// Whether the recording has stacks of blocked threads at all. perf's often have none.
    pub has_stacks: bool,
}

impl Waits {
    /// A frame of one of its stacks.
    pub fn frame(&self, id: FrameId) -> &NamedFrame {
        &self.frames[id.0 as usize]
    }

    /// The sum of one of the threads' times, such as `|thread| thread.blocked_ns`.
    pub fn total(&self, time: impl Fn(&Thread) -> u64) -> u64 {
        self.threads.iter().map(time).fold(0, u64::saturating_add)
    }
}

/// One thread, from its start or the recording's to its end or the recording's.
#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// Its ids.
    pub task: Task,
    /// Its last name.
    pub comm: String,
    /// Its first moment.
    pub start: u64,
    /// Its last moment.
    pub end: u64,
    /// Whether it was seen to exit.
    pub has_exited: bool,
    /// In order of time. They have gaps only where the [`Coverage`] has.
    pub intervals: Vec<Interval>,
    /// On a CPU. This and the other sums are [weighed](Coverage::weigh).
    pub running_ns: u64,
    /// Preempted, or new and not yet run.
    pub runnable_ns: u64,
    /// From each voluntary switch until it ran again.
    pub blocked_ns: u64,
}

impl Thread {
    /// The interval that holds `time`.
    pub fn at(&self, time: u64) -> Option<&Interval> {
        self.index_at(time).map(|index| &self.intervals[index])
    }

    pub(super) fn index_at(&self, time: u64) -> Option<usize> {
        let index = self.intervals.partition_point(|interval| interval.end <= time);
        (self.intervals.get(index)?.start <= time).then_some(index)
    }
}

/// A span in which a thread's state did not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// Its first moment.
    pub start: u64,
    /// The moment after its last.
    pub end: u64,
    /// What the thread did.
    pub state: State,
}

impl Interval {
    /// Its length.
    pub fn ns(&self) -> u64 {
        self.end - self.start
    }
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// It is on a CPU.
    Running,
    /// It lacks only a CPU.
    Runnable,
    /// It waits, in the [`Wait`] of this index if that is known. Switch records do not show a
    /// wake-up, so this includes the time from that until the thread has a CPU.
    Blocked(Option<usize>),
}

/// What a thread waited for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    /// A lock that another thread held.
    Lock,
    /// Another thread's signal: a condition variable, a semaphore, a barrier, a channel.
    Condition,
    /// Time to pass.
    Sleep,
    /// A file, or a page of one.
    Disk,
    /// A pipe or a terminal.
    Pipe,
    /// A socket.
    Network,
    /// Any of several descriptors.
    Poll,
    /// The end of a process or a thread.
    Child,
    /// None of those, as far as can be told.
    #[default]
    Unknown,
}

impl Reason {
    /// Its name in documents.
    pub fn key(self) -> &'static str {
        match self {
            Self::Lock => "lock",
            Self::Condition => "condition",
            Self::Sleep => "sleep",
            Self::Disk => "disk",
            Self::Pipe => "pipe",
            Self::Network => "network",
            Self::Poll => "poll",
            Self::Child => "child",
            Self::Unknown => "unknown",
        }
    }
}

/// The time that threads waited with one stack, for one reason.
#[derive(Clone, Debug, Default)]
pub struct Wait {
    /// What for.
    pub reason: Reason,
    /// Summed over threads. It includes `estimated_ns` and `spinning_ns`.
    pub ns: u64,
    /// The part that no read saw, and that was placed here by the thread's waits of like length.
    pub estimated_ns: u64,
    /// The part that was spent on a CPU, spinning for the lock. It is in no blocked interval.
    pub spinning_ns: u64,
    /// How often threads blocked here. perf's off-CPU samples do not say.
    pub count: Option<u64>,
    /// The threads had nothing to do, or waited for others that were at work.
    pub idle: bool,
    /// Innermost first.
    pub stack: Vec<FrameId>,
    /// The innermost frame of the program's own code, outside the code of the lock itself.
    pub own: Option<FrameId>,
    /// The system call, or `page fault`.
    pub call: Option<String>,
    /// The name of the lock or the condition variable: `cache.mu`, `Pool.guard`, `GIL`.
    pub data: Option<String>,
    /// Its address, if it was always the same.
    pub address: Option<u64>,
    /// For a lock, a number that all waits for it share, or for any lock of its name.
    pub lock: Option<usize>,
    /// The waiters, as indices of [`Waits::threads`].
    pub threads: Vec<usize>,
    /// What the lock's holders were doing meanwhile, the longest first. Time for which no holder
    /// is known is in none.
    pub holders: Vec<Holder>,
}

/// One thing that a thread did while it held a lock that others waited for.
#[derive(Clone, Debug)]
pub struct Holder {
    /// The waiters' time that it accounts for.
    pub ns: u64,
    /// Whether the holder ran, was preempted or was itself blocked.
    pub state: State,
    /// One of its stacks, innermost first. It is empty if the holder has no sample near.
    pub stack: Vec<FrameId>,
    /// The function that holds the lock, at the line that it had reached.
    pub own: Option<FrameId>,
    /// The function that `own` was calling, if it was calling one.
    pub callee: Option<FrameId>,
    /// The lock names no owner, so the holder was inferred from what its users were doing.
    pub is_inferred: bool,
}
