//! What to count, when, and how to gather the counts into rows.

use std::path::PathBuf;
use std::time::Duration;

use hwtally_linux::control::Channel;
use hwtally_linux::process::ChildOutput;

use super::location::AggregationMode;

/// The default counts the usual events, once, with one row for each.
#[derive(Clone, Default)]
#[expect(missing_docs, reason = "most fields are perf stat's flags of the same name")]
pub struct Options {
    /// Event lists, each with its tracepoint filter.
    pub events: Vec<(String, Option<String>)>,
    pub metrics: Vec<String>,
    pub topdown: Topdown,
    pub detailed: u8,
    pub null: bool,
    pub all_user: bool,
    pub all_kernel: bool,
    pub no_inherit: bool,
    /// The first event counts in the target's first cgroup, and so on, as with perf's `-G`.
    pub pair_with_cgroups: bool,

    pub child_output: ChildOutput,
    pub repeat: Option<u32>,
    /// Run the program once for each set of events that fits.
    pub rerun: bool,
    pub interval: Option<Duration>,
    pub interval_count: Option<u32>,
    pub delay: Duration,
    /// `-D -1`: the counters wait for `enable` on the channel.
    pub starts_disabled: bool,
    pub control: Option<Channel>,
    pub timeout: Option<Duration>,
    pub pre: Option<String>,
    pub post: Option<String>,

    pub aggregation: AggregationMode,
    pub percore_show_thread: bool,
    pub no_merge: bool,
    pub hybrid_merge: bool,
    pub no_scale: bool,
    /// The file that `stat record` also writes the counts to.
    pub record_to: Option<PathBuf>,
}

/// How much of the top-down tree to show.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Topdown {
    /// None of it, unless the metrics name it.
    #[default]
    Off,
    /// Down to this level, in place of the usual events. What is missing is explained.
    Level(u8),
    /// Whatever the PMU gives, beside the usual events and without the events behind it.
    WhereAvailable,
}
