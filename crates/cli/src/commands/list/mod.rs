//! `hwtally list`: the events and metrics of a machine, and which of them work.

mod data;
mod probe;
mod search;
mod text;

use std::io::Write;
use std::process::ExitCode;

use anyhow::bail;
use hwtally_linux::Linux;

use crate::exit::Usage;
use crate::machine::Choice;
use crate::output::format::{Destination, Rows};
use crate::output::{self, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Kinds to list (hw, cache, sw, tool, pmu, tracepoint, metric, metricgroup), and words to
    /// find in names and descriptions. A word with * or ? must fit a whole name
    #[arg(value_name = "KIND|WORD")]
    words: Vec<String>,

    /// Also show what does not work here, with the reason
    #[arg(short, long)]
    all: bool,

    /// Also show the events that the vendor has deprecated
    #[arg(long)]
    deprecated: bool,

    /// Show only the events of this PMU, or of this family of PMUs
    #[arg(long, value_name = "PMU")]
    unit: Option<String>,

    /// Show each event's encoding and counters, and each metric's formula and events
    #[arg(long)]
    details: bool,

    /// Leave out the descriptions
    #[arg(long)]
    no_desc: bool,

    /// Print only the names, separated by spaces
    #[arg(long, group = "form")]
    raw_dump: bool,

    /// Print the JSON of `perf list -j`
    #[arg(short, long, group = "form")]
    json: bool,

    #[command(flatten)]
    destination: Destination<Rows>,

    #[command(flatten)]
    machine: Choice,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.destination.format != Rows::Text && (args.json || args.raw_dump) {
        let flag = if args.json { "-j" } else { "--raw-dump" };
        bail!(Usage(format!("{flag} has a layout of its own; leave out either it or --format")));
    }
    let machine = args.machine.load()?;
    let found = search::find(&Linux, &machine, &args)?;
    let mut out = Output::create(args.destination.output.as_deref())?;
    match args.destination.format {
        Rows::Json => data::write_json(&mut out, &machine, &found)?,
        Rows::Csv => data::write_csv(&mut out, &found)?,
        Rows::Text if args.json => data::write_perf_json(&mut out, &found)?,
        Rows::Text if args.raw_dump => data::write_names(&mut out, &found)?,
        Rows::Text => text::write(&mut out, &machine, &found, &args)?,
    }
    out.flush()?;
    if !args.raw_dump {
        found.notes.iter().for_each(output::note);
    }
    Ok(ExitCode::SUCCESS)
}
