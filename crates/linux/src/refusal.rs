//! Why the kernel would not open an event, and what would help.

use crate::Errno;

/// Something that `perf_event_paranoid` keeps from ordinary users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Privilege {
    /// Any event at all: some distributions add levels above 2.
    AnyEvent,
    /// Events in the kernel.
    Kernel,
    /// Physical addresses in samples.
    PhysicalAddresses,
    /// Whole CPUs and cgroups.
    WholeCpus,
    /// The payload of tracepoints.
    RawTracepoints,
}

impl Privilege {
    /// The highest `perf_event_paranoid` that allows it.
    pub fn level(self) -> i32 {
        match self {
            Self::AnyEvent => 2,
            Self::Kernel | Self::PhysicalAddresses => 1,
            Self::WholeCpus => 0,
            Self::RawTracepoints => -1,
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::AnyEvent => "opening any event",
            Self::Kernel => "measuring the kernel",
            Self::PhysicalAddresses => "sampling physical addresses",
            Self::WholeCpus => "measuring whole CPUs",
            Self::RawTracepoints => "reading the data of tracepoints",
        }
    }
}

/// The cause of a refusal. It displays as the reason; [`Refusal::remedy`] has the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum Refusal {
    #[error("this kernel was built without perf events")]
    NoPerfEvents,
    #[error("{}", if *guest {
        "this virtual machine exposes no core PMU"
    } else {
        "the kernel has no driver for this CPU's PMU"
    })]
    NoCorePmu { guest: bool },
    #[error("this machine's PMU has no such event")]
    Unsupported,
    #[error("perf_event_paranoid is {level}, which keeps ordinary users from {}", .needs.activity())]
    Paranoid { level: i32, needs: Privilege },
    #[error("a seccomp filter, as containers have, blocks perf_event_open")]
    Seccomp,
    #[error("a security policy, such as SELinux or AppArmor, forbids this event")]
    SecurityPolicy,
    #[error("the kernel is locked down for confidentiality, which forbids this event")]
    Lockdown,
    #[error("only a privileged user may open this event, whatever perf_event_paranoid is")]
    NeedsCapability,
    #[error("thread {tid} belongs to another user, or may not be traced")]
    NotOwner { tid: u32 },
    #[error(
        "the limit of {limit} open files is used up{}: each event takes one per CPU or thread",
        needed.map(|needed| format!(", and {needed} are needed")).unwrap_or_default()
    )]
    OpenFiles { limit: u64, needed: Option<u64> },
    #[error("the buffers need {needed} bytes of locked memory, and {allowed} are allowed")]
    LockedMemory { needed: u64, allowed: u64 },
    #[error("there is no thread {tid}")]
    NoSuchThread { tid: u32 },
    #[error("CPU {cpu} is offline or does not exist")]
    CpuOffline { cpu: u32 },
    #[error("this kernel cannot measure by cgroup, or the folder is not a perf_event cgroup")]
    NoCgroups,
    #[error("it opens alone, but does not fit the counters beside the rest of its group")]
    GroupTooLarge,
    #[error("every hardware breakpoint register is in use")]
    NoBreakpointLeft,
    #[error("the CPU cannot watch this combination of address, length and access")]
    BadBreakpoint,
    #[error("another user of the PMU has it exclusively")]
    Busy,
    #[error("its PMU counts for whole CPUs or sockets, not for a program")]
    WholeCpusOnly,
    #[error("its PMU cannot tell user, kernel, guest or idle time apart")]
    CannotFilter,
    #[error("its PMU can count but not sample")]
    CannotSample,
    #[error("its PMU does not offer precise level {level} for it")]
    NotPrecise { level: u8 },
    #[error("its PMU cannot record these branches")]
    NoBranchStack,
    #[error("{asked} samples a second is above perf_event_max_sample_rate, {allowed}")]
    SampleRate { asked: u64, allowed: u64 },
    #[error("the call stacks asked for are deeper than perf_event_max_stack")]
    StackDepth,
    #[error("it uses a setting that this kernel is too old to know")]
    KernelTooOld,
    #[error("the kernel rejects the filter: only tracepoints take one, on their own fields")]
    BadFilter,
    #[error("the kernel refuses it: {0}")]
    Other(Errno),
}

impl Refusal {
    /// What would lift the refusal, where something would.
    pub fn remedy(&self) -> Option<String> {
        let fixed = match self {
            Self::Paranoid { needs, .. } => {
                let level = needs.level();
                return Some(format!(
                    "run as root, or allow it with `sysctl kernel.perf_event_paranoid={level}`"
                ));
            }
            Self::SampleRate { allowed, .. } => {
                return Some(format!("ask for {allowed} at most, or raise that sysctl"));
            }
            Self::NoPerfEvents => "boot a kernel with CONFIG_PERF_EVENTS",
            Self::NoCorePmu { guest: true } => {
                "turn on the hypervisor's virtual PMU, or use a bare-metal machine; \
                 software events such as task-clock work here"
            }
            Self::NoCorePmu { guest: false } => {
                "`dmesg | grep -i -e pmu -e 'perf.*events'` may say why; \
                 software events such as task-clock work here"
            }
            Self::Unsupported => "`hwtally list` shows the events that work here",
            Self::Seccomp => {
                "start the container with `--cap-add PERFMON`, or allow the call in its profile"
            }
            Self::SecurityPolicy => "the audit log names the rule to change",
            Self::Lockdown => "boot with `lockdown=integrity`; being root does not help",
            Self::NeedsCapability | Self::NotOwner { .. } => "run as root",
            Self::OpenFiles { .. } => "raise `ulimit -n`, or ask for fewer events, CPUs or threads",
            Self::LockedMemory { .. } => {
                "ask for smaller buffers, or raise `ulimit -l` or kernel.perf_event_mlock_kb"
            }
            Self::CpuOffline { .. } => {
                "/sys/devices/system/cpu/online lists the CPUs to choose from"
            }
            Self::GroupTooLarge => "split the group, or add `:W` to let it be split",
            Self::NoBreakpointLeft => "watch fewer addresses at once, or use `stat --rerun`",
            Self::BadBreakpoint => {
                "align the address to a length of 1, 2, 4 or 8; x86 watches `w`, `rw` or `x`, \
                 but not `r` alone"
            }
            Self::Busy => "stop the other profiler or tracer first",
            Self::WholeCpusOnly => "add -a",
            Self::CannotFilter => "drop the event's modifiers",
            Self::CannotSample => "count it with `hwtally stat`",
            Self::NotPrecise { .. } => "use fewer `p` modifiers, or `:P` for the best there is",
            Self::NoBranchStack => {
                "use a hardware event, and -b rather than -j; \
                 Zen 3 records them only with `-e cpu/branch-brs/ -c PERIOD`"
            }
            Self::StackDepth => "ask for fewer frames, or raise that sysctl",
            Self::NoSuchThread { .. }
            | Self::NoCgroups
            | Self::KernelTooOld
            | Self::BadFilter
            | Self::Other(_) => return None,
        };
        Some(fixed.to_owned())
    }

    /// The reason, then the remedy on a line of its own.
    pub fn advice(&self) -> String {
        self.remedy().map_or_else(|| self.to_string(), |remedy| format!("{self}\n{remedy}"))
    }

    /// The machine lacks the ability, as opposed to withholding it or being short of something.
    pub fn is_lack_of_support(&self) -> bool {
        matches!(
            self,
            Self::NoPerfEvents
                | Self::NoCorePmu { .. }
                | Self::Unsupported
                | Self::NoCgroups
                | Self::BadBreakpoint
                | Self::WholeCpusOnly
                | Self::CannotFilter
                | Self::CannotSample
                | Self::NotPrecise { .. }
                | Self::NoBranchStack
                | Self::KernelTooOld
                | Self::Other(_)
        )
    }
}
