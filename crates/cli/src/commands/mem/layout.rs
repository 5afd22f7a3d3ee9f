//! `hwtally mem layout`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use hwtally_analysis::layout;

use crate::destination::{Destination, Format, Request, about};
use crate::input::Input;
use crate::output::{self, Output, json};
use crate::sampling::memory;
use crate::sampling::one_step::{self, OneStep};
use crate::{documents, profile};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Show this structure or class, whether or not it was sampled [default: the costliest]
    #[arg(value_name = "TYPE")]
    name: Option<String>,

    /// Print the report, even on a terminal
    #[arg(long, conflicts_with = "format")]
    stdio: bool,

    /// Open the terminal browser, as happens anyway on a terminal
    #[arg(long, conflicts_with_all = ["stdio", "format", "output"])]
    tui: bool,

    /// Write the report in this format
    #[arg(long, value_parser = Format::parser(false))]
    format: Option<Format>,

    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    one_step: one_step::Flags,

    /// A program to record first; with -p, it only sets how long to record
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "path")]
    command: Vec<OsString>,
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let records = !args.command.is_empty() || !args.one_step.pid.is_empty();
    let prints = !args.tui && (records || args.stdio || args.output.is_some());
    let request =
        Request { format: args.format, perf: false, prints, insists_on_browser: args.tui };
    let destination = Destination::new(&request)?;
    if !records {
        return report(&args, destination, &args.input).map(|()| ExitCode::SUCCESS);
    }
    let (flags, command) = (std::mem::take(&mut args.one_step), std::mem::take(&mut args.command));
    let step = OneStep {
        flags,
        command,
        result: args.output.as_deref(),
        is_document: args.format.is_some(),
    };
    // The sharing of fields is a part of the answer, so this records as `c2c` does.
    let recorded = memory::record_to_report(memory::Reader::C2c, step)?;
    report(&args, destination, &recorded.input()?)?;
    Ok(recorded.exit_code())
}

fn report(args: &Args, destination: Destination, input: &Input) -> anyhow::Result<()> {
    let opened = input.open()?;
    let symbols = opened.symbols();
    let found = layout::analyse(&symbols, args.name.as_deref());
    let warnings = opened.warnings(&symbols);
    warnings.iter().for_each(output::warn);
    let layouts = found.map_err(|why| profile::unusable(&opened, why))?;
    if let Some(name) = args.name.as_ref().filter(|_| layouts.types.is_empty()) {
        bail!(
            "no binary that {} sampled describes a structure called {name}; build with -g, or leave \
             the name out to see those that were sampled",
            opened.name
        );
    }
    let destination = match destination {
        Destination::Browser if layouts.types.is_empty() => Destination::Text,
        other => other,
    };
    let out = &mut Output::create(args.output.as_deref())?;
    match destination {
        Destination::Json => json::write(out, &documents::layout::document(&layouts), &warnings)?,
        Destination::Csv => documents::layout::write_csv(out, &layouts)?,
        _ => {
            let view = hwtally_view::layout::view(&layouts, destination.medium());
            destination.show(view, about(&opened, warnings), out)?;
        }
    }
    Ok(out.flush()?)
}
