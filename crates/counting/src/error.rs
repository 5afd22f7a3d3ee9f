//! Why a measurement could not be made.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use hwtally_events::{EventError, MetricError};
use hwtally_imx9_ddr::Soc;
use hwtally_linux::control::ControlError;
use hwtally_linux::counting::Reason;
use hwtally_linux::process::ProcessError;
use hwtally_linux::target::TargetError;

use crate::breakpoints;

/// A measurement that failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error(transparent)]
    Usage(#[from] UsageError),
    #[error(transparent)]
    Event(#[from] EventError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Breakpoint(#[from] breakpoints::Error),
    #[error("cannot report an interval")]
    Output(#[source] io::Error),
    #[error(transparent)]
    Control(#[from] ControlError),
    #[error("cannot write the counts to {}", path.display())]
    CountsFile { path: PathBuf, source: io::Error },
    #[error("cannot count {what}: {reason}{}", reason.remedy().map(|r| format!("\n{r}")).unwrap_or_default())]
    Uncountable { what: String, reason: Reason },

    #[error(
        "on a hybrid CPU, --rerun needs the program to stay on one core type\n\
         put `taskset -c {cpus}` before hwtally"
    )]
    RerunOnHybrid { cpus: String },
    #[error("cannot run the shell for {flag}")]
    NoShell { flag: &'static str, source: io::Error },
    #[error("the {flag} command {}", describe_exit(*status))]
    HookFailed { flag: &'static str, status: ExitStatus },

    #[error(
        "command {side} failed in {stage} ({status}): {command}\n\
         see why with --show-output, or accept exit statuses with --ignore-failure"
    )]
    RunFailed { side: char, stage: String, status: ExitStatus, command: String },
    #[error("interrupted before there were two runs of each to compare")]
    TooFewRuns,

    #[error(
        "cannot measure DDR bandwidth: this machine has no memory-controller PMU of an i.MX9, an \
         i.MX8M or an Intel CPU\n{next_step}"
    )]
    NoMemoryController { next_step: &'static str },
    #[error(
        "cannot split the traffic of the {0} by master: only the masters of the i.MX94 and i.MX95 are \
         known\n\
         leave out --by-master and --master to measure the total"
    )]
    NoMasters(String),
    #[error(
        "cannot measure DDR bandwidth: the bytes per count of this i.MX8 ({soc}) are not known\n\
         `hwtally stat -a -e {pmu}/read-cycles/,{pmu}/write-cycles/` gives the counts"
    )]
    UnknownImx8 { soc: String, pmu: String },
    #[error("{pmu} belongs to '{identifier}', which is not an i.MX91, 93, 94 or 95")]
    UnknownImx9 { pmu: String, identifier: String },
    #[error(
        "this is an {soc}, but the kernel drives its DDR monitor as an {driven_as}'s, so the \
         counts would be wrong\nuse a newer kernel, whose driver knows the {soc}"
    )]
    WrongImx9Driver { soc: Soc, driven_as: Soc },
    #[error("{0}/format/event is neither config:0-7 nor config:0-7,16-23")]
    UnknownImx9Format(String),

    #[error("{0} names more than one PMU")]
    AmbiguousPmu(String),

    #[error("cannot measure the CPUs' frequency\n  {}\n{next_step}", causes.join("\n  "))]
    NoFrequencySource { causes: Vec<String>, next_step: &'static str },
}

/// Options that make no sense, together or on this machine.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum UsageError {
    #[error("{0}")]
    Event(Box<EventError>),
    #[error("{0}")]
    Metric(Box<MetricError>),
    #[error("--per-thread needs -p, -t or -a")]
    PerThreadOfCommand,
    #[error("-A, --per-core, --per-die and --per-socket split up whole CPUs: add -a or -C")]
    PerCpuOfThreads,
    #[error(
        "-G names {0} cgroups, so it needs as many events with -e, one for each\n\
         to count every event in every cgroup, use --for-each-cgroup"
    )]
    CgroupCount(usize),
    #[error("-G: the events of a {{group}} must share a cgroup")]
    CgroupsInGroup,
    #[error("--filter is for tracepoints, and '{0}' is not one")]
    NotATracepoint(String),
    #[error("--filter cannot hold a NUL byte")]
    NulInFilter,
    #[error("'{event}': `{term}` is for sampling, not for counting")]
    SamplingTerm { event: String, term: &'static str },
    #[error("--per-cache: {}", match deepest {
        Some(level) => format!("there is no cache of that level; the deepest is L{level}"),
        None => "the kernel describes no caches; use --per-core or --per-socket".to_owned(),
    })]
    NoSuchCache { deepest: Option<u32> },
    #[error(
        "the counts were not recorded by CPU or by thread, as those rows need; record with -a or \
         -C for CPUs, and with -p for threads"
    )]
    NotRecordedThatWay,

    #[error("a command to compare is empty")]
    EmptyCommand,
    #[error("a quote is not closed in: {0}")]
    OpenQuote(String),
    #[error(
        "'{0}' is not the name of one event; give the event with -e, and use the name that the \
         results show"
    )]
    LimitOnNoEvent(String),

    #[error("the {soc} has no master '{name}'\nits masters are: {}", known.join(", "))]
    UnknownMaster { soc: Soc, name: String, known: Vec<&'static str> },
    #[error("on this machine the peak needs both --data-rate and --bus-width")]
    PartialPeak,
    #[error(
        "these masters need {turns} turns in each interval; use -I {least_ms} or more, or choose \
         fewer with --master"
    )]
    IntervalTooShort { turns: usize, least_ms: u128 },
}

impl From<EventError> for UsageError {
    fn from(error: EventError) -> Self {
        Self::Event(error.into())
    }
}

/// How a program ended, to follow its name: "exited with status 1".
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("was killed by {name}"),
            None => format!("was killed by signal {signal}"),
        },
        (None, None) => "ended".to_owned(),
    }
}
