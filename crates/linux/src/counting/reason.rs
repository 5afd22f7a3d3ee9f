//! Why a value is missing, or is not quite what its name says.

use hwtally_events::{Event, Missing};
use hwtally_format::attr::{Attr, AttrFlags, kind};

use crate::{Refusal, Unopenable};

const CPU_CLOCK: u64 = 0;
const TASK_CLOCK: u64 = 1;
const CONTEXT_SWITCHES: u64 = 3;
const CPU_MIGRATIONS: u64 = 4;
const CGROUP_SWITCHES: u64 = 11;

/// What a reader of a value must know about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum Reason {
    #[error(transparent)]
    Refused(Refusal),
    #[error(transparent)]
    Unopenable(Unopenable),
    #[error("{reason}")]
    Unplannable { reason: String, remedy: Option<String> },
    #[error("its PMU's driver would miscount it beside the other events")]
    NeedsOwnRun,
    #[error("its PMU covers none of the chosen CPUs")]
    NoCpu,
    #[error("it was left to another run")]
    OtherRun,
    #[error("the program ended before counting began")]
    NeverStarted,
    #[error("counting was disabled for the whole time")]
    Disabled,
    #[error("the machine that made the recording could not count it")]
    NotRecorded,
    #[error("it was not counted when the recording was made")]
    RecordedUncounted,
    #[error(
        "the kernel drops the counters of a program that is setuid, has file capabilities or is unreadable"
    )]
    Detached,

    #[error("it never had a counter: other events held them for the whole time")]
    NeverScheduled,
    #[error("it is pinned, and lost its counter to another pinned event")]
    Evicted,
    #[error("the kernel would not start or read it: {0}")]
    Unreadable(crate::Errno),
    #[error("the CPU time of this target is not known")]
    NoCpuTime,
    #[error("it took turns on the counters, so its value is an estimate")]
    Multiplexed,
    #[error("counted in user space only: {0}")]
    UserOnly(Refusal),
    #[error("it happens only in the kernel: {0}")]
    KernelOnly(Refusal),
    #[error("taken from the scheduler's accounts (rusage), which omit children not waited for")]
    FromUsage,
    #[error("the kernel does not filter this event by :u or :k, so this is the total")]
    Unfiltered,
    #[error("it happens only in the kernel, so with :u it is always 0")]
    AlwaysZero,
    #[error("its PMU counts for the whole system, not only for the target")]
    WholeSystem,
}

impl Reason {
    /// What would help, where something would.
    pub fn remedy(&self) -> Option<String> {
        match self {
            Self::Refused(refusal) | Self::UserOnly(refusal) | Self::KernelOnly(refusal) => {
                refusal.remedy()
            }
            Self::Unopenable(Unopenable::Missing(Missing::NoCorePmu { guest })) => {
                Refusal::NoCorePmu { guest: *guest }.remedy()
            }
            Self::Unplannable { remedy, .. } => remedy.clone(),
            Self::NeverScheduled | Self::Multiplexed | Self::NeedsOwnRun => {
                Some("count fewer events at once, or use `stat --rerun`".to_owned())
            }
            Self::Detached => Some("run hwtally as the user that the program runs as".to_owned()),
            Self::Unfiltered => Some("user_time and system_time give the split".to_owned()),
            _ => None,
        }
    }

    /// The machine lacks the event, as opposed to failing to count it this time.
    pub fn is_lack_of_support(&self) -> bool {
        match self {
            Self::Refused(refusal) => refusal.is_lack_of_support(),
            Self::Unopenable(Unopenable::Missing(
                Missing::TracefsDenied(_) | Missing::TracefsUnmounted,
            )) => false,
            Self::Unopenable(_) | Self::NoCpu | Self::NotRecorded => true,
            _ => false,
        }
    }

    /// What opening `event` as `attr` means for its value. `narrowed` is why the kernel's share
    /// had to be left out.
    pub fn of_opened(event: &Event, attr: &Attr, narrowed: Option<Refusal>) -> Option<Self> {
        let software =
            |configs: &[u64]| attr.kind == kind::SOFTWARE && configs.contains(&attr.config);
        if software(&[CPU_CLOCK, TASK_CLOCK]) {
            let filtered = event.modifiers.exclude_user || event.modifiers.exclude_kernel;
            return filtered.then_some(Self::Unfiltered);
        }
        let of_scheduler = software(&[CONTEXT_SWITCHES, CPU_MIGRATIONS, CGROUP_SWITCHES]);
        // Of the tracepoints, only those of system calls and uprobes fire with user registers.
        let of_user = ["syscalls:", "probe_", "sdt_", "uprobes:", "user_events:"];
        let of_kernel = of_scheduler
            || attr.kind == kind::TRACEPOINT
                && !of_user.iter().any(|prefix| event.total_name.starts_with(prefix));
        match narrowed {
            Some(refusal) if of_kernel => Some(Self::KernelOnly(refusal)),
            Some(refusal) => Some(Self::UserOnly(refusal)),
            None => (of_scheduler && attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
                .then_some(Self::AlwaysZero),
        }
    }
}

pub(super) fn is_context_switches(attr: &Attr) -> bool {
    (attr.kind, attr.config) == (kind::SOFTWARE, CONTEXT_SWITCHES)
}
