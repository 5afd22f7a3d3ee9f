//! The formats that other tools, and browsers, read.

mod folded;
#[cfg(feature = "export")]
mod page;

use std::io::Write;

use anyhow::{bail, ensure};
use clap::ValueEnum;
use hwtally_analysis::memory::{self, Addresses};
use hwtally_analysis::profile::Query;
use hwtally_analysis::samples::Samples;
use hwtally_format::attr::SampleType;

use super::Args;
use crate::commands::mem;
use crate::exit::Usage;
use crate::input::Opened;
use crate::output::{self, Output};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// One document, with every row
    Json,
    /// One line for each row, under a header
    Csv,
    /// One self-contained page, with a flame graph
    Html,
    /// One line for each stack, for flamegraph.pl, inferno and speedscope
    Folded,
    /// A profile for pprof, Pyroscope and Parca
    Pprof,
    /// A profile for the Firefox Profiler
    Firefox,
    /// One row for each sample, for DuckDB and other engines
    Parquet,
}

/// Writes `args.format` and returns true, if it is one that is not a table.
pub(crate) fn write(args: &Args, opened: &Opened) -> anyhow::Result<bool> {
    let Some(format) = args.format.filter(|format| !matches!(format, Format::Json | Format::Csv))
    else {
        return Ok(false);
    };
    check(format, args, opened)?;
    let query = Query {
        window: args.selection.window(opened)?,
        sample_filter: args.selection.filter()?,
        inlines: args.inlining.choice(),
        weight: args.weight(),
        ..Query::default()
    };
    let symbols = opened.symbols();
    let mut samples = Samples::new(&symbols, query);
    let mut out = Output::create(args.output.as_deref())?;
    if out.width().is_some() {
        let is_binary = matches!(format, Format::Pprof | Format::Parquet);
        let advice = "this format is binary, and standard output is a terminal; add -o FILE";
        ensure!(!is_binary, Usage(advice.into()));
        opened.finish_progress();
    }
    match format {
        Format::Folded => folded::write(&mut samples, args, &mut out)?,
        #[cfg(feature = "export")]
        Format::Html => page::write(&mut samples, args, opened, &mut out)?,
        #[cfg(feature = "export")]
        Format::Pprof => hwtally_export::pprof::write(&mut samples, &mut out)?,
        #[cfg(feature = "export")]
        Format::Firefox => hwtally_export::firefox::write(&mut samples, &mut out)?,
        #[cfg(feature = "export")]
        Format::Parquet => hwtally_export::parquet::write(&mut samples, &mut out)?,
        _ => return Ok(false),
    }
    out.flush()?;
    super::warn(args, &warnings(&samples, opened));
    Ok(true)
}

/// Refuses what cannot be done, before the output is overwritten.
fn check(format: Format, args: &Args, opened: &Opened) -> anyhow::Result<()> {
    let name = format.to_possible_value().unwrap_or_else(|| "".into());
    let (name, recording) = (name.get_name(), &opened.recording);
    if format != Format::Folded {
        output::page::require(name)?;
    }
    let table_flags = [
        ("--sort", args.sort.is_some()),
        ("--children", args.children),
        ("--no-children", args.no_children),
        ("--call-graph", args.call_graph.is_some()),
        ("--inverted", args.inverted),
        ("--percent-limit", args.percent_limit.is_some()),
        ("--percentage", args.percentage.is_some()),
        ("--show-nr-samples", args.show_nr_samples && format != Format::Folded),
        ("--show-total-period", args.show_total_period),
        ("--header", args.header),
    ];
    if let Some((flag, _)) = table_flags.iter().find(|(_, given)| *given) {
        bail!(Usage(format!("{flag} shapes tables, and --format {name} is not one; leave it out")));
    }
    if args.mem_mode && Addresses::of(recording) == Addresses::Recorded {
        memory::check(recording).map_err(|why| mem::unusable(opened, why))?;
    }
    ensure!(
        format != Format::Firefox || recording.has_fields(SampleType::TIME),
        "{} has no samples with times, which --format firefox needs; record with -T",
        opened.name
    );
    Ok(())
}

fn warnings(samples: &Samples, opened: &Opened) -> Vec<String> {
    let mut warnings = opened.warnings(samples.symbols);
    warnings.extend(samples.quality.warnings());
    if samples.visited == 0 {
        warnings.push(match opened.recording.sampled_events().next() {
            None => "the recording has no samples; record for longer, or at a higher -F".into(),
            Some(_) if samples.hidden == 0 => "no sample is inside --time and --cpu".into(),
            Some(_) => "no sample passes the filters".into(),
        });
    }
    warnings
}
