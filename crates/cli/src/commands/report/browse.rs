//! Opens the terminal browser.

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, ensure};
use hwtally_analysis::memory::{self, Addresses};
use hwtally_analysis::profile::{Query, SortKey, TableOptions};
use hwtally_browser::{About, Browser, Report, Settings};

use super::args::Percentage;
use super::graph_style::{Measure, Shape};
use super::{Args, Layout};
use crate::commands::mem;
use crate::exit::Usage;
use crate::input::Opened;
use crate::perf::header;

/// Browses the recording and returns true, if a person is at a terminal and asked for no format.
pub(crate) fn open(args: &Args, keys: &[SortKey], opened: &Opened) -> anyhow::Result<bool> {
    let recording = &opened.recording;
    if !is_wanted(args.tui, asks_for_printing(args)?)? || recording.sampled_events().count() == 0 {
        return Ok(false);
    }
    if args.mem_mode && Addresses::of(recording) == Addresses::Recorded {
        memory::check(recording).map_err(|why| mem::unusable(opened, why))?;
    }
    let symbols = opened.symbols();
    let report = Report::new(&symbols, settings(args, keys, opened)?);
    let is_overview = args.mem_mode && args.sort.is_none() && args.call_graph.is_none();
    let summary = is_overview.then(|| mem::summarise(args, opened, &symbols)).transpose()?;
    let doubts = match &summary {
        Some(summary) if summary.total.samples == 0 => return Ok(false),
        Some(_) => Vec::new(),
        None if report.profile().events().count() == 0 => return Ok(false),
        None => {
            let stacks = report.profile().stack_quality().warnings();
            [stacks, super::unanswerable(args, keys, recording, false)].concat()
        }
    };
    // Browsing looks more up, so there may be more to say at the end than at the start.
    let warnings = || [opened.warnings(&symbols), doubts.clone()].concat();
    let about = about(opened, warnings().into_iter().filter(|_| !args.quiet).collect())?;
    let ended = run(match &summary {
        Some(summary) => Browser::memory(&report, summary, about),
        None => Browser::profile(&report, about),
    });
    super::warn(args, &warnings());
    ended.map(|()| true)
}

/// Whether to browse, given `--tui` and whether other flags ask for printing.
pub(crate) fn is_wanted(tui: bool, prints: bool) -> anyhow::Result<bool> {
    let is_possible = !prints && hwtally_browser::is_available();
    ensure!(
        is_possible || !tui,
        "--tui needs standard output to be a terminal, with a size and a TERM other than `dumb`; \
         leave it out to print the report"
    );
    Ok(is_possible)
}

pub(crate) fn about(opened: &Opened, warnings: Vec<String>) -> anyhow::Result<About> {
    let mut text = Vec::new();
    header::write_header(&mut text, &opened.recording)?;
    let text = String::from_utf8_lossy(&text);
    let facts = text.lines().map(|line| line.trim_start_matches(['#', ' ', '=']).to_owned());
    Ok(About {
        name: opened.name.clone(),
        header: facts.filter(|fact| !fact.is_empty()).collect(),
        warnings,
        colour: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never,
    })
}

pub(crate) fn run(browser: Browser) -> anyhow::Result<()> {
    browser.run().context("cannot use the terminal; print the report with --stdio instead")
}

fn asks_for_printing(args: &Args) -> Result<bool, Usage> {
    let styles_graphs = args.call_graph.is_some_and(|style| {
        !matches!(style.shape, Shape::Graph | Shape::None) || style.measure != Measure::Percent
    });
    match (args.tui, styles_graphs, args.header) {
        (true, true, _) => Err(Usage(
            "the browser draws -g graph in percent only; leave out --tui to print other styles"
                .to_owned(),
        )),
        (true, _, true) => {
            Err(Usage("--header is printed; leave it out, and press i in the browser".to_owned()))
        }
        _ => Ok(styles_graphs
            || args.header
            || args.in_perf_layout()
            || args.format.is_some()
            || args.output.is_some()),
    }
}

fn settings(args: &Args, keys: &[SortKey], opened: &Opened) -> anyhow::Result<Settings> {
    let layout = Layout::new(args);
    let children = args.children || !(args.no_children || args.mem_mode);
    let shows_graphs = layout.graph.is_none_or(|style| style.shape != Shape::None);
    Ok(Settings {
        query: Query {
            keys: keys.to_vec(),
            stacks: children || shows_graphs,
            inlines: args.inlining.choice(),
            weight: args.weight(),
            window: args.selection.window(opened)?,
            ..Query::default()
        },
        view: TableOptions { keys: keys.to_vec(), children, filter: args.selection.filter()? },
        by_children: layout.by_children,
        percent_limit: layout.percent_limit,
        relative: args.percentage == Some(Percentage::Relative),
        show_period: layout.show_period,
        graph_limit: layout.graph.and_then(|style| style.threshold),
        direction: layout.graph.and_then(|style| style.direction),
        symfs: opened.search.symfs.clone(),
    })
}
