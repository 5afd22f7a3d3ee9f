//! `report`'s flags.

use std::path::PathBuf;

use hwtally_analysis::profile::{SortKey, Weight};

use super::export::Format;
use super::graph_style::{GraphStyle, percentage};
use crate::exit::Usage;
use crate::input::{Inlining, Input, Selection};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Percentage {
    /// Of all samples
    Absolute,
    /// Of the samples that the filters keep
    Relative,
}

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Tell rows apart by these keys, or with a leading `+` by the default ones and these: comm,
    /// pid, tid, cpu, dso, symbol, srcline, srcfile, and those of `mem report`
    /// [default: comm,dso,symbol]
    #[arg(short = 's', long, value_name = "KEY,...")]
    pub(crate) sort: Option<String>,

    /// Rank functions by their cost together with that of all they call
    #[arg(long, overrides_with = "no_children")]
    pub(crate) children: bool,

    /// Show only the functions that were themselves sampled
    #[arg(long)]
    pub(crate) no_children: bool,

    /// Print call graphs: `graph`, `fractal`, `flat`, `folded` or `none`; the least percentage to
    /// show; `caller` (outermost first) or `callee`; `percent`, `period` or `count`
    #[arg(short = 'g', long, value_name = "STYLE,...", num_args = 0..=1, default_missing_value = "graph")]
    pub(crate) call_graph: Option<GraphStyle>,

    /// Print call graphs outermost first, as `-g caller` does
    #[arg(short = 'G', long)]
    pub(crate) inverted: bool,

    #[command(flatten)]
    pub(crate) inlining: Inlining,

    /// Leave out rows below this percentage
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(crate) percent_limit: Option<f64>,

    /// What percentages are of, under filters [default: absolute]
    #[arg(long, value_name = "BASE")]
    pub(crate) percentage: Option<Percentage>,

    /// Show each row's number of samples
    #[arg(short = 'n', long)]
    pub(crate) show_nr_samples: bool,

    /// Show each row's number of events
    #[arg(long)]
    pub(crate) show_total_period: bool,

    /// Charge each sample its latency, and sort by the memory keys, as `mem report` does
    #[arg(long)]
    pub(crate) mem_mode: bool,

    /// Report each event of a group by itself, as hwtally always does
    #[arg(long)]
    pub(crate) no_group: bool,

    /// Print perf's layout
    #[arg(long, conflicts_with = "format")]
    pub(crate) stdio: bool,

    /// Open the terminal browser, as happens anyway on a terminal
    #[arg(long, conflicts_with_all = ["stdio", "format", "field_separator", "output"])]
    pub(crate) tui: bool,

    /// Print perf's layout with this between the columns, in place of spaces
    #[arg(short = 't', long, value_name = "SEPARATOR", conflicts_with = "format",
          value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) field_separator: Option<String>,

    /// Leave out warnings, and the comments of perf's layout
    #[arg(short = 'q', long)]
    pub(crate) quiet: bool,

    /// Write this format
    #[arg(long)]
    pub(crate) format: Option<Format>,

    /// Write to this file
    #[arg(short = 'o', long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,

    /// First say where and how the recording was made
    #[arg(long)]
    pub(crate) header: bool,

    /// Only say where and how the recording was made
    #[arg(long)]
    pub(crate) header_only: bool,

    /// Only count the recording's records, by kind
    #[arg(long)]
    pub(crate) stats: bool,

    #[command(flatten)]
    pub(crate) selection: Selection,

    #[command(flatten)]
    pub(crate) input: Input,
}

impl Args {
    pub(super) fn weight(&self) -> Weight {
        if self.mem_mode { Weight::Latency } else { Weight::Period }
    }

    pub(crate) fn in_perf_layout(&self) -> bool {
        self.stdio || self.field_separator.is_some()
    }

    pub(super) fn keys(&self, default: &[SortKey]) -> Result<Vec<SortKey>, Usage> {
        let text = self.sort.as_deref().unwrap_or("+");
        let mut keys = if text.starts_with('+') { default.to_vec() } else { Vec::new() };
        let names: Vec<_> = text.split([',', ' ', '+']).filter(|name| !name.is_empty()).collect();
        // Rows are always ranked by overhead.
        for name in names.iter().filter(|name| **name != "overhead") {
            let key = SortKey::parse(name).ok_or_else(|| unknown_key(name))?;
            // perf's `pid` is one row for each thread, and scripts of its layout expect that.
            let is_perfs_pid = *name == "pid" && self.in_perf_layout() && !names.contains(&"tid");
            let key = if is_perfs_pid { SortKey::Tid } else { key };
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        if keys.is_empty() { Err(unknown_key(text)) } else { Ok(keys) }
    }
}

fn unknown_key(name: &str) -> Usage {
    let known: Vec<_> = SortKey::ALL.iter().map(|key| key.name()).collect();
    Usage(format!("--sort: '{name}' is not a supported key; choose from {}", known.join(", ")))
}
