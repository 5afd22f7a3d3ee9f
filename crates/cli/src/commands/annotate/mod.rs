//! `hwtally annotate`.

mod flags;

use std::io::Write;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
pub(crate) use flags::Args;
use hwtally_analysis::Symbols;
use hwtally_analysis::annotate::{Annotator, Listing, Sampled, SampledFunction, SourceFiles};
use hwtally_analysis::profile::{Query, TableOptions};
use hwtally_view::About;
use hwtally_view::annotate::Functions;
use hwtally_view::profile::{self, Profiles, Settings};
use itertools::Itertools;

use crate::destination::{Destination, about};
use crate::documents;
use crate::input::Opened;
use crate::output::{self, Output};

/// With no function named, a machine format names the data of those that have this share.
const NAMED_DATA_PERCENT: f64 = 0.5;
const MOST_ON_A_PAGE: usize = 20;
const MOST_SUGGESTIONS: usize = 5;
const MOST_STALE_FILES: usize = 5;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let destination = args.destination()?;
    let opened = args.input.open()?;
    let symbols = opened.symbols().demangling(!args.no_demangle);
    let (window, filter) = (args.selection.window(&opened)?, args.selection.filter()?);
    let sampled = Rc::new(Sampled::collect(&symbols, &window, &filter));
    let chosen = choose(&args, &symbols, &sampled)
        .inspect_err(|_| warn(&args, &opened.warnings(&symbols)))?;
    let sources = Arc::new(SourceFiles::new(args.source_search(&opened)));
    let annotator = Annotator {
        symbols: &symbols,
        disassembler: args.disassembler(),
        sources: (!args.no_source).then(|| Arc::clone(&sources)),
        explains: !matches!(destination, Destination::Perf),
    };
    let (shown, is_global) = (args.shown(), args.is_global());
    let functions = Functions {
        annotator: &annotator,
        functions: &chosen,
        totals: &sampled.totals,
        shown,
        is_global,
    };
    let warnings = || warnings(&opened, &symbols, &sources, chosen.is_empty());
    let out = &mut Output::create(args.output.as_deref())?;
    opened.finish_progress();
    match destination {
        Destination::Browser if !chosen.is_empty() => {
            let settings = Settings {
                query: Query { window, stacks: true, ..Query::default() },
                options: TableOptions { filter, children: true, ..TableOptions::default() },
                sources: args.source_search(&opened),
                disassembler: args.disassembler(),
                ..Settings::default()
            };
            let profiles = Profiles::new(&symbols, &settings);
            let view = profile::annotated(&profiles, functions, Rc::clone(&sampled));
            destination.show(view, about(&opened, warnings()), out)?;
        }
        Destination::Page(_) => {
            let about = About { slice: args.selection.given(), ..about(&opened, warnings()) };
            destination.show(functions.paged(MOST_ON_A_PAGE), about, out)?;
        }
        Destination::Json => documents::annotate::write_json(
            out,
            functions,
            listings(&args, functions, true),
            warnings,
        )?,
        Destination::Csv => {
            documents::annotate::write_csv(out, functions, listings(&args, functions, true))?
        }
        Destination::Perf => write_perfs(&args, functions, out)?,
        _ => hwtally_view::print(out, &functions.printed(args.all || args.function().is_some()))?,
    }
    out.flush()?;
    warn(&args, &warnings());
    Ok(ExitCode::SUCCESS)
}

fn choose(
    args: &Args,
    symbols: &Symbols,
    sampled: &Sampled,
) -> anyhow::Result<Vec<SampledFunction>> {
    let mut chosen = match args.function() {
        Some(name) => Some(sampled.named(symbols, name))
            .filter(|found| !found.is_empty())
            .ok_or_else(|| not_sampled(symbols, sampled, name))?,
        None => sampled.functions.iter().collect(),
    };
    let before = chosen.len();
    chosen.retain(|it| it.totals.percent_of(sampled.totals[it.event]) >= args.percent_limit);
    ensure!(
        before == 0 || !chosen.is_empty(),
        "no function has {}% of its event; lower --percent-limit",
        args.percent_limit
    );
    Ok(chosen.into_iter().cloned().collect())
}

fn not_sampled(symbols: &Symbols, sampled: &Sampled, name: &str) -> anyhow::Error {
    let labels = || sampled.functions.iter().map(|function| function.label(symbols)).unique();
    let is_alike = |label: &String| label.to_lowercase().contains(&name.to_lowercase());
    let [alike, hottest] = [
        labels().filter(is_alike).take(MOST_SUGGESTIONS).join(", "),
        labels().take(MOST_SUGGESTIONS).join(", "),
    ];
    match (&*alike, &*hottest) {
        (_, "") => {
            anyhow!("no sample is in {name}, or in any other function that the flags select")
        }
        ("", _) => anyhow!("no sample is in {name}; the functions that have most are {hottest}"),
        _ => anyhow!("no sample is in {name}; did you mean {alike}?"),
    }
}

fn listings<'r>(
    args: &Args,
    functions: Functions<'r>,
    names_data: bool,
) -> impl Iterator<Item = Listing<'r>> + use<'r> {
    let least = if args.all || args.function().is_some() { 0.0 } else { NAMED_DATA_PERCENT };
    let totals = functions.totals;
    functions.annotator.listings(functions.functions, move |function| {
        names_data && function.totals.percent_of(totals[function.event]) >= least
    })
}

/// As in perf, a function with no code is left out.
fn write_perfs(args: &Args, functions: Functions, out: &mut Output) -> anyhow::Result<()> {
    let (layout, recording) = (args.layout(), functions.annotator.symbols.recording());
    let mut skipped = Vec::new();
    for listing in listings(args, functions, args.code_with_type) {
        let event = (&*recording.events()[listing.event].name, functions.totals[listing.event]);
        match listing.why_no_code {
            None => layout.write(out, &listing, event)?,
            Some(why) => skipped.push((listing.object, why, listing.name)),
        }
    }
    let skipped = skipped.iter().unique_by(|(object, why, _)| (object, why));
    warn(
        args,
        &Vec::from_iter(
            skipped.map(|(object, why, name)| format!("cannot annotate {name} ({object}): {why}")),
        ),
    );
    Ok(())
}

/// Ask last: a file's faults show only once it has been read.
fn warnings(
    opened: &Opened,
    symbols: &Symbols,
    sources: &SourceFiles,
    is_empty: bool,
) -> Vec<String> {
    let (mut warnings, mut stale) = (opened.warnings(symbols), sources.warnings());
    let others = stale.split_off(stale.len().min(MOST_STALE_FILES)).len();
    warnings.extend(stale);
    warnings.extend(
        (others > 0)
            .then(|| format!("{others} more source files may have changed since the build")),
    );
    warnings.extend(is_empty.then(|| "there are no samples to annotate".to_owned()));
    warnings
}

fn warn(args: &Args, warnings: &[String]) {
    warnings.iter().filter(|_| !args.quiet).for_each(output::warn);
}
