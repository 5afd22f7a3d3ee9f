//! What can be typed after `hwtally stat`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, value_parser};
use hwtally_counting::stat::{AggregationMode, Options, Topdown};
use hwtally_events::TOPDOWN_LEVELS;
use hwtally_linux::Target;
use hwtally_linux::control::Channel;
use hwtally_linux::process::ChildOutput;

use crate::exit::Usage;
use crate::selection::Selection;
use crate::{machine, target};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hwtally stat -- make                             the usual counts
  hwtally stat -r 5 -e cycles,cache-misses ./app   the mean of five runs
  hwtally stat -M ipc -I 1000 -p 1234              a metric, every second
  hwtally stat -e mem:total:w ./app                how often a variable is written")]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) step: Option<Step>,
    #[command(flatten)]
    pub(super) counting: Counting,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(super) enum Step {
    /// Count, and also write the counts to the file that -o names [default: perf.data]
    Record(Box<Counting>),
    /// Print the counts that `stat record` wrote
    Report(Box<Replay>),
}

#[derive(clap::Args)]
pub(super) struct Replay {
    /// The file, or `-` for standard input [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    pub(super) input: Option<PathBuf>,

    /// Print the totals after the intervals
    #[arg(long)]
    pub(super) summary: bool,

    #[command(flatten)]
    pub(super) places: Places,
    #[command(flatten)]
    pub(super) output: Destination,
}

#[derive(clap::Args)]
#[command(mut_arg("per_thread", |arg| arg.conflicts_with_all(["cpu", "cgroup", "for_each_cgroup"])))]
pub(super) struct Counting {
    #[command(flatten)]
    pub(super) what: What,
    #[command(flatten)]
    pub(super) when: When,
    #[command(flatten)]
    pub(super) rows: Rows,
    #[command(flatten)]
    pub(super) output: Destination,
    #[command(flatten)]
    pub(super) target: target::Args,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Events")]
#[command(mut_arg("event", |arg| arg.help("Count these events or {groups}; `hwtally list` has the names")))]
#[command(mut_arg("filter", |arg| arg.help("Count only the matching hits of the tracepoints in the last -e")))]
pub(super) struct What {
    #[command(flatten)]
    pub(super) events: Selection,

    /// Count what these metrics or metric groups need, and show them
    #[arg(short = 'M', long, value_name = "METRIC,...")]
    pub(super) metrics: Vec<String>,

    /// Show the top-down breakdown of the CPU's pipeline, as -M TopdownL1 does
    #[arg(long)]
    pub(super) topdown: bool,

    /// Show the top-down breakdown to this level: 1, or 2 to split each category; 0 is the deepest
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(..=i64::from(TOPDOWN_LEVELS)))]
    td_level: Option<u8>,

    /// Add cache events; twice, TLB events too; three times, prefetches too
    #[arg(short, long, action = ArgAction::Count)]
    pub(super) detailed: u8,

    /// Count nothing, and only time the program
    #[arg(short, long, conflicts_with_all = ["event", "metrics", "topdown", "td_level", "detailed"])]
    pub(super) null: bool,

    /// Count only in user space
    #[arg(long, conflicts_with = "all_kernel")]
    pub(super) all_user: bool,

    /// Count only in the kernel
    #[arg(long)]
    pub(super) all_kernel: bool,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long)]
    pub(super) no_inherit: bool,

    /// Count every event in each of these cgroups
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["cgroup", "pid", "tid"])]
    pub(super) for_each_cgroup: Vec<String>,

    #[command(flatten)]
    pub(super) events_dir: machine::EventsDir,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Runs and intervals")]
pub(super) struct When {
    /// Run the program this many times and show the mean; 0 repeats until Ctrl-C
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with = "interval")]
    pub(super) repeat: Option<u32>,

    /// Run the program once for each set of events that fits, so that nothing is scaled
    #[arg(long, requires = "command", conflicts_with = "interval")]
    pub(super) rerun: bool,

    /// Print the counts every so many milliseconds
    #[arg(short = 'I', long = "interval-print", value_name = "MS")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub(super) interval: Option<u32>,

    /// Stop after this many intervals
    #[arg(long, value_name = "N", requires = "interval")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub(super) interval_count: Option<u32>,

    /// Print the totals after the intervals
    #[arg(long, requires = "interval")]
    pub(super) summary: bool,

    /// Wait this many milliseconds before counting, or with -1 for `enable` on --control
    #[arg(short = 'D', long, value_name = "MS", allow_negative_numbers = true)]
    #[arg(value_parser = value_parser!(i64).range(-1..=i64::from(u32::MAX)))]
    pub(super) delay: Option<i64>,

    /// Take `enable`, `disable` and `stop` from here, and answer `ack`: `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`
    #[arg(long, value_name = "CHANNEL")]
    pub(super) control: Option<Channel>,

    /// Stop after counting for this many milliseconds, and end the program
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    pub(super) timeout: Option<u32>,

    /// Run this shell command before each run, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub(super) pre: Option<String>,

    /// Run this shell command after each run, uncounted
    #[arg(long, value_name = "COMMAND")]
    pub(super) post: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub(super) struct Places {
    /// Show each CPU by itself
    #[arg(short = 'A', long, group = "split")]
    no_aggr: bool,

    /// Show each core by itself
    #[arg(long, group = "split")]
    per_core: bool,

    /// Show each die by itself
    #[arg(long, group = "split")]
    per_die: bool,

    /// Show each socket by itself
    #[arg(long, group = "split")]
    per_socket: bool,

    /// Show each NUMA node by itself
    #[arg(long, group = "split")]
    per_node: bool,

    /// Show the CPUs that share each cache of this level, such as L2 [default: the last level]
    #[arg(long, group = "split", value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(value_parser = cache_level)]
    per_cache: Option<Option<u32>>,

    /// Show each thread by itself, with -p, -t or -a
    #[arg(long, group = "split")]
    per_thread: bool,
}

impl Places {
    /// `None` if no flag chose one.
    pub(super) fn mode(&self) -> Option<AggregationMode> {
        let modes = [
            (self.no_aggr, AggregationMode::Cpu),
            (self.per_core, AggregationMode::Core),
            (self.per_die, AggregationMode::Die),
            (self.per_socket, AggregationMode::Socket),
            (self.per_node, AggregationMode::Node),
            (self.per_thread, AggregationMode::Thread),
        ];
        let plain = modes.into_iter().find_map(|(is_given, mode)| is_given.then_some(mode));
        plain.or(self.per_cache.map(AggregationMode::Cache))
    }
}

fn cache_level(text: &str) -> Result<u32, &'static str> {
    let level = text.strip_prefix(['L', 'l']).and_then(|number| number.parse().ok());
    level.filter(|level| *level > 0).ok_or("expected a level of cache, such as L2")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
pub(super) struct Rows {
    #[command(flatten)]
    pub(super) places: Places,

    /// With -A, show an event with the `percore` term for each CPU, as the sum over its core
    #[arg(long)]
    percore_show_thread: bool,

    /// Show each instance of an uncore PMU by itself
    #[arg(long)]
    pub(super) no_merge: bool,

    /// Show only the total over a hybrid CPU's core types
    #[arg(long, conflicts_with = "no_merge")]
    pub(super) hybrid_merge: bool,

    /// Show multiplexed counts as they were read, not scaled to the whole time
    #[arg(long)]
    pub(super) no_scale: bool,
}

impl Counting {
    pub(super) fn has_cgroups(&self) -> bool {
        !self.target.cgroup.is_empty() || !self.what.for_each_cgroup.is_empty()
    }

    pub(super) fn target(&self) -> Result<Target, Usage> {
        let mut flags = self.target.clone();
        for name in &self.what.for_each_cgroup {
            if !flags.cgroup.contains(name) {
                flags.cgroup.push(name.clone());
            }
        }
        flags.target()
    }

    pub(super) fn options(&self) -> Result<Options, Usage> {
        let Self { what, when, rows, .. } = self;
        let millis = |count: u32| Duration::from_millis(count.into());
        let starts_disabled = when.delay == Some(-1);
        if starts_disabled && when.control.is_none() {
            return Err(Usage(
                "-D -1 waits for `enable`; say where it comes from with --control".into(),
            ));
        }
        let topdown = (what.topdown && what.td_level.is_none()).then(|| "TopdownL1".to_owned());
        let has_document_on_stdout = self.output.format.is_some() && self.output.is_stdout();
        Ok(Options {
            events: what.events.filtered().collect(),
            metrics: what.metrics.iter().cloned().chain(topdown).collect(),
            topdown: match what.td_level {
                None => Topdown::Off,
                Some(0) => Topdown::Level(TOPDOWN_LEVELS),
                Some(level) => Topdown::Level(level),
            },
            detailed: what.detailed,
            null: what.null,
            all_user: what.all_user,
            all_kernel: what.all_kernel,
            no_inherit: what.no_inherit,
            pair_with_cgroups: self.target.cgroup.len() > 1,
            child_output: if has_document_on_stdout {
                ChildOutput::ToStderr
            } else {
                ChildOutput::Inherit
            },
            repeat: when.repeat,
            rerun: when.rerun,
            interval: when.interval.map(millis),
            interval_count: when.interval_count,
            delay: when
                .delay
                .and_then(|count| count.try_into().ok())
                .map_or(Duration::ZERO, millis),
            starts_disabled,
            control: when.control.clone(),
            timeout: when.timeout.map(millis),
            pre: when.pre.clone(),
            post: when.post.clone(),
            aggregation: rows.places.mode().unwrap_or_default(),
            percore_show_thread: rows.percore_show_thread,
            no_merge: rows.no_merge,
            hybrid_merge: rows.hybrid_merge,
            no_scale: rows.no_scale,
            record_to: None,
        })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Destination {
    /// Print perf's table
    #[arg(long, conflicts_with = "format")]
    pub(super) stdio: bool,

    /// Print only ratios and metrics, side by side, in perf's table or with -x or -j
    #[arg(long, conflicts_with = "format")]
    pub(super) metric_only: bool,

    /// With -r, print perf's table with the time of each run
    #[arg(long, conflicts_with = "layout")]
    pub(super) table: bool,

    /// Print perf's columns, with this between them
    #[arg(short = 'x', long, value_name = "SEPARATOR", group = "layout")]
    #[arg(allow_hyphen_values = true)]
    pub(super) field_separator: Option<String>,

    /// Print perf's JSON, an object to a line
    #[arg(short, long, group = "layout", alias = "json")]
    pub(super) json_output: bool,

    /// Write a document to standard output; the program's own output then goes to standard error
    #[arg(long, value_enum, group = "layout")]
    pub(super) format: Option<Format>,

    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Add to the file instead of replacing it
    #[arg(long, conflicts_with = "format")]
    pub(super) append: bool,

    /// Write to this open file descriptor
    #[arg(long, value_name = "FD", conflicts_with = "output")]
    pub(super) log_fd: Option<u16>,

    /// Group the digits of large numbers, which is the default
    #[arg(short = 'B', long, overrides_with = "no_big_num", conflicts_with = "layout")]
    big_num: bool,

    /// Do not group the digits of large numbers
    #[arg(long)]
    pub(super) no_big_num: bool,

    /// Show how each event was opened
    #[arg(short, long, action = ArgAction::Count)]
    pub(super) verbose: u8,
}

impl Destination {
    pub(super) fn is_stdout(&self) -> bool {
        match (self.log_fd, &self.output) {
            (Some(fd), _) => fd == 1,
            (None, Some(path)) => path == Path::new("-"),
            (None, None) => self.format.is_some(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// One document, with every status and reason
    Json,
    /// A header and fixed columns
    Csv,
    /// One self-contained page that plots the intervals of -I
    Html,
}
