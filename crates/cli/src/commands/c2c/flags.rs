//! The command line of `c2c`.

use std::ffi::OsString;
use std::path::PathBuf;

use hwtally_analysis::sharing::{Options, Rank};

use crate::destination::{Destination, Format, Request};
use crate::input::Input;
use crate::perf::c2c::{Key, Layout, PERF_THRESHOLD, Transfer};
use crate::perf::graph_style::percentage;
use crate::sampling::{memory, one_step};

/// What a person is shown of a long list.
const USUAL_LINES: usize = 10;
const BROWSED_LINES: usize = 1000;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
#[command(subcommand_negates_reqs = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(super) step: Option<Step>,

    #[command(flatten)]
    pub(super) flags: Flags,

    #[command(flatten)]
    pub(super) one_step: one_step::Flags,

    /// The program to record and then report on; with -p, it only sets how long to record
    #[arg(last = true, required_unless_present = "pid", value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

#[derive(clap::Subcommand)]
pub(super) enum Step {
    /// Sample memory accesses, with the best source that this machine has
    Record(Box<memory::Args>),
    /// Show the cache lines that threads contend for, and why
    Report(Box<Report>),
}

#[derive(clap::Args)]
pub(super) struct Report {
    /// Open the terminal browser, as happens anyway on a terminal
    #[arg(long, conflicts_with_all = ["stdio", "stats", "format", "output", "fail_on_sharing"])]
    pub(super) tui: bool,

    #[command(flatten)]
    pub(super) flags: Flags,

    #[command(flatten)]
    pub(super) input: Input,
}

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Print perf's tables. Inferred results have no figures for them, and are printed as plain text
    #[arg(long, conflicts_with = "format")]
    pub(super) stdio: bool,

    /// Print only perf's tables of totals
    #[arg(long, conflicts_with = "format")]
    pub(super) stats: bool,

    /// Write the report for a program to read, with every line listed
    #[arg(long, value_parser = Format::parser(false))]
    pub(super) format: Option<Format>,

    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Exit with status 3 if there is false sharing, or if it costs at least PERCENT in all
    #[arg(long, value_name = "PERCENT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0", value_parser = percentage)]
    pub(super) fail_on_sharing: Option<f64>,

    /// List every contended line and every access, not only the worst
    #[arg(long)]
    pub(super) show_all: bool,

    /// Rank lines by the number of one kind of transfer, not by cost
    #[arg(short, long, value_name = "KIND")]
    pub(super) display: Option<Transfer>,

    /// What sets the rows of perf's per-line table apart, besides the offset
    #[arg(short, long, value_name = "KEY,...", value_delimiter = ',', requires = "stdio")]
    pub(super) coalesce: Vec<Key>,

    /// In perf's tables, do not shorten symbols
    #[arg(long, requires = "stdio")]
    pub(super) full_symbols: bool,

    /// Whether to show the call stacks that were recorded
    #[arg(short = 'g', long, value_name = "STYLE", num_args = 0..=1)]
    #[arg(default_missing_value = "graph")]
    call_graph: Option<Graph>,

    /// Do not look up source lines
    #[arg(long)]
    pub(super) no_source: bool,

    /// Take each aligned pair of lines as one, as a prefetcher of adjacent lines does
    #[arg(long = "double-cl")]
    double_lines: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Graph {
    Graph,
    None,
}

impl Flags {
    /// `tui` is `None` after a command, whose own output is to stay in view.
    pub(super) fn destination(&self, tui: Option<bool>) -> anyhow::Result<Destination> {
        Destination::new(&Request {
            format: self.format,
            perf: self.stdio || self.stats,
            prints: tui.is_none() || self.output.is_some() || self.fail_on_sharing.is_some(),
            insists_on_browser: tui == Some(true),
        })
        .map(Destination::or_perfs_layout)
    }

    pub(super) fn layout(&self) -> Layout<'_> {
        let Self { display, show_all, no_source, full_symbols, .. } = *self;
        Layout { display, coalesce: &self.coalesce, show_all, no_source, full_symbols }
    }

    pub(super) fn options(&self, destination: Destination) -> Options {
        let everything = self.show_all || self.format.is_some();
        let usual =
            if matches!(destination, Destination::Browser) { BROWSED_LINES } else { USUAL_LINES };
        Options {
            most_lines: if everything { usize::MAX } else { usual },
            also_above: matches!(destination, Destination::Perf).then_some(PERF_THRESHOLD),
            rank: self.display.map_or(Rank::Cost, Transfer::rank),
            double_lines: self.double_lines,
            source_lines: !self.no_source && !self.stats,
            stacks: self.call_graph != Some(Graph::None) && !self.stats,
        }
    }
}
