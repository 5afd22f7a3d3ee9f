//! The flags of `report` and `mem report`, and what they come to.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{bail, ensure};
use hwtally_analysis::filter::Filter;
use hwtally_analysis::profile::{Direction, ParentPattern, Query, SortKey, TableOptions, Weight};
use hwtally_format::attr::{BranchSampleType, SampleType};
use hwtally_recording::Recording;
use hwtally_view::profile::{Graphs, Settings};

use super::keys::{BRANCH_KEYS, CODE_KEYS, KeyChoice, MEMORY_KEYS};
use crate::destination::{Destination, Format, Request};
use crate::exit::Usage;
use crate::input::{Inlining, Input, Opened, Selection};
use crate::output;
use crate::perf::graph_style::{GraphStyle, Measure, Shape, percentage};
use crate::perf::report::Layout;
use crate::perf::report::fields::{Field, FieldList, Figure};
use crate::perf::stand_in::is_called_as_perf;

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
    /// pid, tid, cpu, dso, symbol, symoff, srcline, srcfile, parent, time, and those of -b and `mem report`
    /// [default: comm,dso,symbol]
    #[arg(short = 's', long, value_name = "KEY,...")]
    pub(crate) sort: Option<String>,

    /// Sort by the innermost function on each stack that matches this regular expression
    #[arg(short = 'p', long, value_name = "REGEX")]
    pub(crate) parent: Option<ParentPattern>,

    /// Show only the samples that have such a parent
    #[arg(short = 'x', long)]
    pub(crate) exclude_other: bool,

    /// The length of each row of `--sort time` [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = quantum)]
    pub(crate) time_quantum: Option<NonZeroU64>,

    /// Count the branches that `record -b` sampled. Their keys are dso_from, dso_to, symbol_from,
    /// symbol_to, srcline_from, srcline_to, addr_from, addr_to, mispredict, abort, in_tx and cycles
    #[arg(short = 'b', long, overrides_with = "no_branch_stack")]
    #[arg(conflicts_with_all = ["children", "call_graph", "inverted"])]
    pub(crate) branch_stack: bool,

    /// Count samples even if they have branch stacks, as happens anyway except under perf's name
    #[arg(long)]
    pub(crate) no_branch_stack: bool,

    /// Leave out code that has no symbol, from the totals too
    #[arg(short = 'U', long)]
    pub(crate) hide_unresolved: bool,

    /// Keep only the innermost N functions of each stack
    #[arg(long, value_name = "N")]
    pub(crate) max_stack: Option<NonZeroUsize>,

    /// Keep source text out of the page
    #[arg(long)]
    pub(crate) no_source: bool,

    /// Show names as they are in the binaries
    #[arg(long, overrides_with = "demangle")]
    pub(crate) no_demangle: bool,

    /// Show names as they are in the source, which is the default
    #[arg(long)]
    pub(crate) demangle: bool,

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

    /// The same command made the recording, and has said where its samples come from.
    #[arg(skip)]
    pub(crate) just_recorded: bool,

    #[command(flatten)]
    pub(crate) time_weight: crate::input::TimeWeight,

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
    pub(crate) perf: PerfColumns,

    #[command(flatten)]
    pub(crate) selection: Selection,

    #[command(flatten)]
    pub(crate) input: Input,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "perf's layout (these imply --stdio)")]
pub(crate) struct PerfColumns {
    /// Print these columns, and order the rows by them: overhead, overhead_children, overhead_sys,
    /// overhead_us, sample, period and the keys of --sort. A leading `+` adds to the usual ones
    #[arg(short = 'F', long, value_name = "FIELD,...", conflicts_with_all = ["format", "tui"])]
    fields: Option<FieldList>,

    /// Nest the rows, with a level for each key
    #[arg(short = 'H', long, conflicts_with_all = ["format", "tui", "children", "fields"])]
    hierarchy: bool,

    /// Split each row's share between the kernel and user space
    #[arg(long, alias = "showcpuutilization", conflicts_with_all = ["format", "tui"])]
    show_cpu_utilization: bool,

    /// Print the events of each group side by side; without groups, all events
    #[arg(long, overrides_with = "no_group", conflicts_with_all = ["format", "tui"])]
    group: bool,

    /// Report each event by itself, as happens anyway except under perf's name
    #[arg(long, help_heading = None)]
    no_group: bool,
}

impl Flags {
    fn in_perf_layout(&self) -> bool {
        let PerfColumns { fields, hierarchy, show_cpu_utilization, group, .. } = &self.perf;
        let has_columns = fields.is_some() || *hierarchy || *show_cpu_utilization || *group;
        self.stdio || self.field_separator.is_some() || has_columns
    }

    fn has_perfs_defaults(&self) -> bool {
        self.format.is_none() && is_called_as_perf()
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
            ("--parent", self.key_choice().by_parent),
            ("--branch-stack", self.branch_stack),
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
        let (choice, graph, branches) =
            (self.key_choice(), self.graph(), self.shows_branches(opened)?);
        let keys = if branches { choice.keys(BRANCH_KEYS)? } else { self.keys()? };
        let lacks_column = choice
            .own_fields()
            .is_some_and(|list| !list.fields.contains(&Field::Figure(Figure::Children)));
        let only_own = self.no_children || self.mem_mode || self.perf.hierarchy || lacks_column;
        let children = self.children || !only_own;
        let named = Filter { named_only: self.hide_unresolved, ..Filter::default() };
        let filter = Filter {
            named_only: self.hide_unresolved,
            with_parent: self.exclude_other,
            ..self.selection.filter()?
        };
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
                sample_filter: if branches { Filter::default() } else { named },
                max_stack: self.max_stack,
                branches,
                blame: !branches
                    && !opened.recording.is_reweighed()
                    && matches!(destination, Destination::Text | Destination::Browser),
                parent: self.parent.clone(),
                time_quantum: self.time_quantum,
                ..Query::default()
            },
            options: TableOptions { keys, children, filter },
            by_children: self.children,
            percent_limit: self.percent_limit,
            relative: self.percentage == Some(Percentage::Relative),
            show_period: self.show_total_period,
            graphs,
            graph_limit: graph.and_then(|style| style.threshold),
            direction: graph.and_then(|style| style.direction),
            sources: opened.source_search(),
            ..Settings::default()
        })
    }

    pub(super) fn layout<'a>(
        &'a self,
        settings: &'a Settings,
        recording: &Recording,
    ) -> Layout<'a> {
        let figures = [
            (Figure::Kernel, self.perf.show_cpu_utilization),
            (Figure::User, self.perf.show_cpu_utilization),
            (Figure::Samples, self.show_nr_samples || self.mem_mode),
            (Figure::Period, self.show_total_period),
        ];
        let figures = Vec::from_iter(figures.iter().filter(|it| it.1).map(|it| it.0));
        let has_groups = !recording.header().features.groups.is_empty();
        Layout {
            settings,
            graph: self.graph().unwrap_or_default(),
            fields: self.key_choice().columns(&figures, &settings.options.keys),
            orders_by_fields: self.key_choice().own_fields().is_some(),
            hierarchy: self.perf.hierarchy,
            groups: self.perf.group || (has_groups && !self.perf.no_group && is_called_as_perf()),
            separator: self.field_separator.as_deref(),
            quiet: self.quiet,
        }
    }

    pub(super) fn warn(&self, warnings: &[String]) {
        warnings.iter().filter(|_| !self.quiet).for_each(output::warn);
    }

    fn key_choice(&self) -> KeyChoice<'_> {
        KeyChoice {
            sort: self.sort.as_deref(),
            fields: self.perf.fields.as_ref(),
            by_parent: self.parent.is_some() || self.exclude_other,
            pid_is_thread: self.has_perfs_defaults() || self.in_perf_layout(),
        }
    }

    /// Whether perf's layout is to have other columns or levels than usual.
    pub(super) fn shapes_perfs_table(&self) -> bool {
        let perf = &self.perf;
        perf.hierarchy || perf.group || perf.show_cpu_utilization || perf.fields.is_some()
    }

    pub(super) fn names_keys(&self) -> bool {
        self.sort.is_some() || self.perf.fields.is_some() || self.key_choice().by_parent
    }

    pub(crate) fn keys(&self) -> Result<Vec<SortKey>, Usage> {
        self.key_choice().keys(if self.mem_mode { MEMORY_KEYS } else { CODE_KEYS })
    }

    /// Whether rows are of branches rather than of samples.
    fn shows_branches(&self, opened: &Opened) -> anyhow::Result<bool> {
        let recording = &opened.recording;
        if self.branch_stack || self.key_choice().names_branches()? {
            let conflict = "the keys of branches do not go with --mem-mode or --no-branch-stack";
            ensure!(!self.mem_mode && !self.no_branch_stack, Usage(conflict.into()));
            ensure!(
                recording.has_fields(SampleType::BRANCH_STACK),
                "the samples in {} have no branch stacks; record with -b or -j",
                opened.name
            );
            return Ok(true);
        }
        // With `--call-graph lbr`, the branch stack is only a call stack.
        let has_branches = |event: usize| {
            let attr = &recording.events()[event].attr;
            attr.sample_type.contains(SampleType::BRANCH_STACK)
                && !attr.branch_sample_type.contains(BranchSampleType::CALL_STACK)
        };
        let is_usual = self.has_perfs_defaults() && !self.no_branch_stack && !self.mem_mode;
        Ok(is_usual && recording.sampled_events().any(has_branches))
    }
}

/// Nanoseconds from `100ms`, `1.5s`, `20us` or `5ns`. A bare number is nanoseconds, as in perf.
fn quantum(text: &str) -> Result<NonZeroU64, &'static str> {
    let units = [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("", 1.0)];
    let nanoseconds = units
        .into_iter()
        .find_map(|(unit, size)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * size));
    let whole = nanoseconds.and_then(|count| NonZeroU64::new(count.round() as u64));
    whole.ok_or("expected a length of time, such as 100ms or 1s")
}
