//! The flags of `diff`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use hwtally_analysis::profile::SortKey;
use itertools::Itertools;

use crate::destination::{Destination, Format, Request};
use crate::exit::Usage;
use crate::input::{Input, Selection, recordings_in};
use crate::perf::diff::{Compute, Layout};
use crate::perf::graph_style::percentage;

const DEFAULT_KEYS: [SortKey; 2] = [SortKey::Dso, SortKey::Symbol];
const DEFAULT_FILES: [&str; 2] = ["perf.data.old", "perf.data"];

#[derive(clap::Args)]
// perf's `diff` has other short flags than its `report`.
#[command(mut_arg("comms", |flag| flag.short('C')), mut_arg("cpus", |flag| flag.short(None)))]
#[command(mut_arg("path", |flag| flag.help("The same as naming it without a flag")))]
pub(crate) struct Args {
    /// The earlier recording, then the later: each a file, a bundle, or a folder of several runs
    /// [default: perf.data.old perf.data]
    #[arg(value_name = "RECORDING")]
    recordings: Vec<PathBuf>,

    /// The earlier side, as several runs; their spread counts as noise too
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after", conflicts_with_all = ["recordings", "path"])]
    before: Vec<PathBuf>,

    /// The later side, likewise
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    after: Vec<PathBuf>,

    /// Tell rows apart by these keys of `report`, or with a leading `+` by the default ones and
    /// these [default: dso,symbol]
    #[arg(short = 's', long, value_name = "KEY,...")]
    sort: Option<String>,

    /// Compare each function's cost together with that of all it calls
    #[arg(long)]
    pub(super) children: bool,

    /// List the rows that have this share of either side [default: the largest changes in text, and all elsewhere]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(super) percent_limit: Option<f64>,

    /// Exit with status 3 if the total or a row is higher beyond the noise, and by more than PERCENT
    /// of what it was
    #[arg(long, value_name = "PERCENT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "0", value_parser = rise)]
    pub(super) fail_on_regression: Option<f64>,

    /// Write this format
    #[arg(long, value_parser = Format::parser(false))]
    format: Option<Format>,

    /// Write to this file
    #[arg(short = 'o', long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Open the terminal browser
    #[arg(long, conflicts_with_all = ["format", "output", "fail_on_regression"])]
    tui: bool,

    /// Leave out warnings, and the comments of perf's layout
    #[arg(short = 'q', long)]
    pub(super) quiet: bool,

    #[command(flatten)]
    perf: PerfFlags,

    #[command(flatten)]
    pub(super) selection: Selection,

    #[command(flatten)]
    pub(super) input: Input,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "perf's layout, which compares shares and judges nothing")]
#[group(conflicts_with_all = ["format", "tui", "children", "percent_limit"])]
struct PerfFlags {
    /// Print perf's layout, as each of these flags does
    #[arg(long)]
    stdio: bool,

    /// What to show: `delta-abs`, `delta`, `ratio` or `wdiff:W1,W2` [default: delta-abs]
    #[arg(short = 'c', long, value_name = "METHOD")]
    compute: Option<Compute>,

    /// List the rows of this recording, counted from 0, in its column's order [default: 1]
    #[arg(long, value_name = "N")]
    order: Option<usize>,

    /// Show only the rows that the first recording has
    #[arg(short = 'b', long)]
    baseline_only: bool,

    /// Show each row's number of events
    #[arg(short = 'p', long)]
    period: bool,

    /// Put this between the columns, in place of spaces
    #[arg(short = 't', long, value_name = "SEPARATOR")]
    field_separator: Option<String>,

    /// What percentages are of, under filters [default: absolute]
    #[arg(long, value_name = "BASE", value_parser = ["absolute", "relative"])]
    percentage: Option<String>,
}

fn rise(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|it: &f64| it.is_finite() && *it >= 0.0)
        .ok_or("expected a percentage of 0 or more")
}

impl Args {
    pub(super) fn destination(&self) -> anyhow::Result<Destination> {
        let request = Request {
            format: self.format,
            perf: self.perf != PerfFlags::default(),
            prints: !self.tui,
            insists_on_browser: self.tui,
        };
        Ok(Destination::new(&request)?.or_perfs_layout())
    }

    /// The recordings of each side. Only perf's layout has more than two.
    pub(super) fn sides(&self, destination: Destination) -> anyhow::Result<Vec<Vec<PathBuf>>> {
        let named = self.input.named_paths().iter().chain(&self.recordings);
        let mut sides = Vec::from_iter(named.map(|path| vec![path.clone()]));
        match sides.len() {
            _ if !self.before.is_empty() => sides = vec![self.before.clone(), self.after.clone()],
            0 | 1 => sides.extend(DEFAULT_FILES[sides.len()..].iter().map(|it| vec![it.into()])),
            2 => {}
            _ if matches!(destination, Destination::Perf) && self.fail_on_regression.is_none() => {}
            count => bail!(Usage(format!(
                "{count} recordings were named; say which side each is on with --before and \
                 --after, and write a limit as --fail-on-regression=PERCENT"
            ))),
        }
        let (order, last) = (self.layout().order, sides.len() - 1);
        ensure!(order <= last, Usage(format!("--order is at most {last}")));
        for path in sides.iter().flatten().filter(|path| path.as_os_str() != "-") {
            let name = path.display();
            ensure!(
                path.try_exists().unwrap_or(true),
                "there is no {name}; name the two recordings as `hwtally diff BEFORE AFTER`"
            );
        }
        sides.iter().map(|side| recordings_in(side)).collect()
    }

    pub(super) fn keys(&self) -> Result<Vec<SortKey>, Usage> {
        let text = self.sort.as_deref().unwrap_or("+");
        let mut keys = if text.starts_with('+') { DEFAULT_KEYS.to_vec() } else { Vec::new() };
        let unknown = |name: &str| {
            let known = SortKey::ALL.iter().map(|key| key.name()).join(", ");
            Usage(format!("--sort: '{name}' is not a supported key; choose from {known}"))
        };
        for name in text.split([',', ' ', '+']).filter(|name| !name.is_empty()) {
            keys.push(SortKey::parse(name).ok_or_else(|| unknown(name))?);
        }
        if keys.is_empty() { Err(unknown(text)) } else { Ok(keys.into_iter().unique().collect()) }
    }

    pub(super) fn layout(&self) -> Layout<'_> {
        let perf = &self.perf;
        Layout {
            compute: perf.compute.unwrap_or(Compute::DeltaAbs),
            order: perf.order.unwrap_or(1),
            baseline_only: perf.baseline_only,
            show_period: perf.period,
            relative: perf.percentage.as_deref() == Some("relative"),
            separator: perf.field_separator.as_deref(),
            quiet: self.quiet,
        }
    }
}
