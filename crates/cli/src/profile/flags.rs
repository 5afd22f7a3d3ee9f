//! The flags of `report` and `mem report`, and what they come to.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use hwtally_analysis::profile::{Direction, Query, SortKey, TableOptions, Weight};
use hwtally_view::profile::{Graphs, Settings};
use itertools::Itertools;

use crate::destination::{Destination, Format, Request};
use crate::exit::Usage;
use crate::input::{Inlining, Input, Opened, Selection};
use crate::output;
use crate::perf::graph_style::{GraphStyle, Measure, Shape, percentage};
use crate::perf::report::Layout;
use crate::perf::stand_in::is_called_as_perf;

const DEFAULT_KEYS: [SortKey; 3] = [SortKey::Comm, SortKey::Dso, SortKey::Symbol];
const MEMORY_KEYS: [SortKey; 12] = [
    SortKey::Latency,
    SortKey::Level,
    SortKey::Symbol,
    SortKey::Dso,
    SortKey::DataSymbol,
    SortKey::DataDso,
    SortKey::Snoop,
    SortKey::Tlb,
    SortKey::Locked,
    SortKey::Blocked,
    SortKey::InstructionLatency,
    SortKey::StageCycles,
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Percentage {
    /// Of all samples
    Absolute,
    /// Of the samples that the filters keep
    Relative,
}

#[derive(clap::Args, Default)]
pub(crate) struct Flags {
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
    #[arg(long, value_parser = Format::parser(true))]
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

impl Flags {
    fn in_perf_layout(&self) -> bool {
        self.stdio || self.field_separator.is_some()
    }

    /// Whether keys mean what they do in perf.
    fn has_perfs_keys(&self) -> bool {
        self.in_perf_layout() || (self.format.is_none() && is_called_as_perf())
    }

    /// `-g` with `-G`; `None` if neither was given.
    fn graph(&self) -> Option<GraphStyle> {
        let direction = Some(Direction::Callees);
        let inverted = GraphStyle { direction, ..self.call_graph.unwrap_or_default() };
        if self.inverted { Some(inverted) } else { self.call_graph }
    }

    /// Refuses the flags that the destination cannot honour.
    pub(super) fn destination(&self) -> anyhow::Result<Destination> {
        let styles_graphs = self.call_graph.is_some_and(|style| {
            !matches!(style.shape, Shape::Graph | Shape::None) || style.measure != Measure::Percent
        });
        let only_graphs =
            "the browser draws -g graph in percent only; leave out --tui to print other styles";
        ensure!(!self.tui || !styles_graphs, Usage(only_graphs.into()));
        let no_header = "--header is printed; leave it out, and press i in the browser";
        ensure!(!self.tui || !self.header, Usage(no_header.into()));
        let destination = Destination::new(&Request {
            format: self.format,
            perf: self.in_perf_layout(),
            prints: styles_graphs || self.header || self.output.is_some(),
            insists_on_browser: self.tui,
        })?;
        let destination = destination.or_perfs_layout();
        let takes_counts = match destination {
            Destination::Export(export) => export.write_counts.is_some(),
            Destination::Page(_) => false,
            _ => return Ok(destination),
        };
        let table_flags = [
            ("--sort", self.sort.is_some()),
            ("--children", self.children),
            ("--no-children", self.no_children),
            ("--call-graph", self.call_graph.is_some()),
            ("--inverted", self.inverted),
            ("--percent-limit", self.percent_limit.is_some()),
            ("--percentage", self.percentage.is_some()),
            ("--show-nr-samples", self.show_nr_samples && !takes_counts),
            ("--show-total-period", self.show_total_period),
            ("--header", self.header),
        ];
        match table_flags.iter().find(|(_, given)| *given).zip(self.format) {
            Some(((flag, _), Format { name, .. })) => {
                bail!(Usage(format!(
                    "{flag} shapes tables, and --format {name} is not one; leave it out"
                )))
            }
            None => Ok(destination),
        }
    }

    pub(super) fn settings(
        &self,
        destination: Destination,
        opened: &Opened,
    ) -> anyhow::Result<Settings> {
        let (keys, graph) = (self.keys()?, self.graph());
        let children = self.children || !(self.no_children || self.mem_mode);
        let (graphs, shows_graphs) = match (graph, destination) {
            (Some(GraphStyle { shape: Shape::None, .. }), _) => (Graphs::Hidden, false),
            (Some(_), _) => (Graphs::ByRow, true),
            (None, Destination::Browser) => (Graphs::Overview, true),
            (None, _) => (Graphs::Overview, self.format.is_none() && !self.mem_mode),
        };
        Ok(Settings {
            query: Query {
                keys: keys.clone(),
                stacks: children || shows_graphs,
                inlines: self.inlining.choice(),
                weight: if self.mem_mode { Weight::Latency } else { Weight::Period },
                window: self.selection.window(opened)?,
                ..Query::default()
            },
            options: TableOptions { keys, children, filter: self.selection.filter()? },
            by_children: self.children,
            percent_limit: self.percent_limit,
            relative: self.percentage == Some(Percentage::Relative),
            show_period: self.show_total_period,
            graphs,
            graph_limit: graph.and_then(|style| style.threshold),
            direction: graph.and_then(|style| style.direction),
            symfs: opened.search.symfs.clone(),
        })
    }

    pub(super) fn layout<'a>(&'a self, settings: &'a Settings) -> Layout<'a> {
        Layout {
            settings,
            graph: self.graph().unwrap_or_default(),
            show_samples: self.show_nr_samples || self.mem_mode,
            separator: self.field_separator.as_deref(),
            quiet: self.quiet,
        }
    }

    pub(super) fn warn(&self, warnings: &[String]) {
        warnings.iter().filter(|_| !self.quiet).for_each(output::warn);
    }

    pub(crate) fn keys(&self) -> Result<Vec<SortKey>, Usage> {
        let default: &[SortKey] = if self.mem_mode { &MEMORY_KEYS } else { &DEFAULT_KEYS };
        let text = self.sort.as_deref().unwrap_or("+");
        let mut keys = if text.starts_with('+') { default.to_vec() } else { Vec::new() };
        let names: Vec<_> = text.split([',', ' ', '+']).filter(|name| !name.is_empty()).collect();
        // Rows are always ranked by overhead.
        for name in names.iter().filter(|name| **name != "overhead") {
            let key = SortKey::parse(name).ok_or_else(|| unknown_key(name))?;
            // perf's `pid` is one row for each thread, and scripts of its layout expect that.
            let is_perfs_pid = *name == "pid" && self.has_perfs_keys() && !names.contains(&"tid");
            keys.push(if is_perfs_pid { SortKey::Tid } else { key });
        }
        if keys.is_empty() {
            Err(unknown_key(text))
        } else {
            Ok(keys.into_iter().unique().collect())
        }
    }
}

fn unknown_key(name: &str) -> Usage {
    let known: Vec<_> = SortKey::ALL.iter().map(|key| key.name()).collect();
    Usage(format!("--sort: '{name}' is not a supported key; choose from {}", known.join(", ")))
}
