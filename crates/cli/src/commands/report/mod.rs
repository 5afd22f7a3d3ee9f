//! `hwtally report`.

mod args;
pub(crate) mod browse;
pub(crate) mod export;
mod graph_style;
mod machine_readable;
pub(crate) mod people;
pub(crate) mod stdio;
mod stdio_graph;

use std::io::Write;
use std::process::ExitCode;

use anyhow::bail;
pub(crate) use args::Args;
use args::Percentage;
use export::Format;
use graph_style::{GraphStyle, Shape};
use hwtally_analysis::Symbols;
use hwtally_analysis::memory::{self, Addresses};
use hwtally_analysis::profile::{Direction, Profile, ProfileTable, Query, SortKey, TableOptions};
use hwtally_format::attr::SampleType;
use hwtally_recording::Recording;

use super::mem;
use crate::input::Opened;
use crate::output::{self, Output, json};
use crate::perf::header;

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

/// What the renderers are to show of a table.
pub(crate) struct Layout {
    percent_limit: f64,
    most_rows: usize,
    /// `None` if the user did not say.
    graph: Option<GraphStyle>,
    /// Whether the user asked for rows to be ranked with their children.
    by_children: bool,
    by_latency: bool,
    show_samples: bool,
    show_period: bool,
    separator: Option<String>,
    quiet: bool,
}

impl Layout {
    fn new(args: &Args) -> Self {
        let inverted =
            |style: GraphStyle| GraphStyle { direction: Some(Direction::Callees), ..style };
        Self {
            percent_limit: args.percent_limit.unwrap_or(0.0),
            most_rows: usize::MAX,
            graph: if args.inverted {
                Some(inverted(args.call_graph.unwrap_or_default()))
            } else {
                args.call_graph
            },
            by_children: args.children,
            by_latency: args.mem_mode,
            show_samples: args.show_nr_samples || args.mem_mode,
            show_period: args.show_total_period,
            separator: args.field_separator.clone(),
            quiet: args.quiet,
        }
    }

    fn direction(&self, table: &ProfileTable) -> Direction {
        let usual = if table.options.children { Direction::Callees } else { Direction::Callers };
        self.graph.and_then(|style| style.direction).unwrap_or(usual)
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let keys = args.keys(if args.mem_mode { &MEMORY_KEYS } else { &DEFAULT_KEYS })?;
    let opened = args.input.open()?;
    if args.header_only || args.stats {
        describe(&args, &opened)?;
    } else if !export::write(&args, &opened)? && !browse::open(&args, &keys, &opened)? {
        report(&args, keys, &opened)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The hottest functions of a recording that was just made, for `run` and `demo`. Returns warnings
/// about the stacks.
pub(crate) fn write_hottest(
    out: &mut Output,
    symbols: &Symbols,
    most_rows: usize,
) -> anyhow::Result<Vec<String>> {
    let profile = Profile::collect(symbols, &Query { stacks: true, ..Query::default() });
    let view =
        TableOptions { keys: vec![SortKey::Symbol, SortKey::Dso], ..TableOptions::default() };
    let tables: Vec<ProfileTable> =
        profile.events().map(|event| profile.table(event, &view)).collect();
    let layout = Layout { percent_limit: 0.5, most_rows, ..Layout::new(&Args::default()) };
    people::write(out, &tables, &layout)?;
    Ok(profile.stack_quality().warnings())
}

fn describe(args: &Args, opened: &Opened) -> anyhow::Result<()> {
    let (recording, warnings) = (&opened.recording, opened.warnings(&opened.symbols()));
    warn(args, &warnings);
    let mut out = Output::create(args.output.as_deref())?;
    match args.format {
        Some(Format::Json) => {
            let body = serde_json::json!({
                "header": header::header_json(recording),
                "stats": header::statistics_json(recording),
            });
            json::write(&mut out, &body, &warnings)?;
        }
        Some(_) => {
            bail!(crate::exit::Usage("--stats and --header-only are text or --format json".into()))
        }
        None => {
            if args.header || args.header_only {
                header::write_header(&mut out, recording)?;
            }
            if args.stats {
                header::write_statistics(&mut out, recording)?;
            }
        }
    }
    Ok(out.flush()?)
}

fn report(args: &Args, keys: Vec<SortKey>, opened: &Opened) -> anyhow::Result<()> {
    let (symbols, layout) = (opened.symbols(), Layout::new(args));
    let is_overview = args.mem_mode && args.sort.is_none() && !args.in_perf_layout();
    if is_overview && args.format.is_none() && args.call_graph.is_none() {
        return mem::write_summary(args, opened);
    }
    let addresses = Addresses::of(&opened.recording);
    if args.mem_mode && addresses == Addresses::Recorded {
        memory::check(&opened.recording).map_err(|why| mem::unusable(opened, why))?;
    }
    let with_summary = is_overview && args.format == Some(Format::Json);
    let summary = with_summary.then(|| mem::summarise(args, opened, &symbols)).transpose()?;
    let children = args.children || !(args.no_children || args.mem_mode);
    let view = TableOptions { keys, children, filter: args.selection.filter()? };
    let shows_graphs = match layout.graph {
        Some(style) => style.shape != Shape::None,
        None => args.format.is_none() && !args.mem_mode,
    };
    let query = Query {
        keys: view.keys.clone(),
        stacks: children || shows_graphs,
        inlines: args.inlining.choice(),
        weight: args.weight(),
        window: args.selection.window(opened)?,
        ..Query::default()
    };
    let profile = Profile::collect_for(&symbols, &query, &view);
    let mut tables: Vec<ProfileTable> =
        profile.events().map(|event| profile.table(event, &view)).collect();
    if args.percentage == Some(Percentage::Relative) {
        tables.iter_mut().for_each(|table| table.total = table.shown);
    }

    let mut warnings = opened.warnings(&symbols);
    warnings.extend(profile.stack_quality().warnings());
    warnings.extend(unanswerable(args, &view.keys, &opened.recording, tables.is_empty()));
    if !args.quiet {
        opened.note_memory_source();
    }
    warn(args, &warnings);
    let mut out = Output::create(args.output.as_deref())?;
    if args.header && args.format.is_none() {
        header::write_header(&mut out, &opened.recording)?;
    }
    match args.format {
        Some(Format::Json) => {
            #[derive(serde::Serialize)]
            struct Body<Events> {
                #[serde(skip_serializing_if = "Option::is_none")]
                header: Option<serde_json::Value>,
                #[serde(skip_serializing_if = "Option::is_none")]
                source: Option<&'static str>,
                #[serde(skip_serializing_if = "Option::is_none")]
                summary: Option<serde_json::Value>,
                events: Events,
            }
            let header = args.header.then(|| header::header_json(&opened.recording));
            let events = machine_readable::events(&tables, &layout);
            let source = if addresses == Addresses::Inferred { "inferred" } else { "hardware" };
            let (source, summary) =
                (args.mem_mode.then_some(source), summary.as_ref().map(mem::summary::to_json));
            json::write(&mut out, &Body { header, source, summary, events }, &warnings)?;
        }
        Some(Format::Csv) => machine_readable::write_csv(&mut out, &tables, &view.keys, &layout)?,
        _ if args.in_perf_layout() => stdio::write(&mut out, &tables, &layout)?,
        _ => people::write(&mut out, &tables, &layout)?,
    }
    Ok(out.flush()?)
}

fn warn(args: &Args, warnings: &[String]) {
    warnings.iter().filter(|_| !args.quiet).for_each(output::warn);
}

/// The reasons for an empty report, or for an empty column that the user asked for.
fn unanswerable(
    args: &Args,
    keys: &[SortKey],
    recording: &Recording,
    is_empty: bool,
) -> Vec<String> {
    if recording.sampled_events().next().is_none() {
        return vec![
            "the recording has no samples; record for longer, or at a higher -F".to_owned(),
        ];
    } else if is_empty {
        return vec!["no sample is inside --time and --cpu".to_owned()];
    }
    let infers = Addresses::of(recording) == Addresses::Inferred
        && keys.iter().any(|key| key.field() == SampleType::ADDR);
    let inferred =
        infers.then(|| "data addresses are inferred from the sampled registers".to_owned());
    let lacking = keys.iter().filter(|_| args.sort.is_some()).filter_map(|key| {
        let (fields, flag) = match key.field() {
            SampleType::ADDR if infers => return None,
            SampleType::CPU => (SampleType::CPU, "--sample-cpu"),
            SampleType::WEIGHT if recording.has_fields(SampleType::WEIGHT_STRUCT) => return None,
            field @ (SampleType::WEIGHT | SampleType::WEIGHT_STRUCT) => (field, "-W"),
            field @ (SampleType::ADDR | SampleType::DATA_SRC) => (field, "-d"),
            SampleType::PHYS_ADDR => (SampleType::PHYS_ADDR, "--phys-data"),
            SampleType::DATA_PAGE_SIZE => (SampleType::DATA_PAGE_SIZE, "--data-page-size"),
            SampleType::CODE_PAGE_SIZE => (SampleType::CODE_PAGE_SIZE, "--code-page-size"),
            _ => return None,
        };
        let message =
            || format!("the samples have nothing to sort by `{}`; record with {flag}", key.name());
        (!recording.has_fields(fields)).then(message)
    });
    let wants_stacks =
        args.children || args.call_graph.is_some_and(|style| style.shape != Shape::None);
    let no_stacks = (wants_stacks && !recording.has_fields(SampleType::CALLCHAIN)).then(|| {
        "the samples have no call stacks; record with -g or --call-graph dwarf".to_owned()
    });
    lacking.chain(inferred).chain(no_stacks).collect()
}
