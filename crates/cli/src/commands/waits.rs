//! `hwtally waits`: where threads were blocked, on what, and by whom.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use hwtally_analysis::waits;

use crate::destination::{Destination, Format, Request, about};
use crate::documents;
use crate::input::Input;
use crate::output::{self, Output, json};
use crate::sampling::one_step::{self, OneStep};
use crate::sampling::overview;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("live").args(["pid", "command"]).multiple(true).conflicts_with("path"))]
pub(crate) struct Args {
    /// Write the report in this format; on standard output, it sends the command's output to
    /// standard error
    #[arg(long, value_parser = Format::parser(false))]
    format: Option<Format>,

    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print the report, even on a terminal
    #[arg(long, conflicts_with = "format")]
    stdio: bool,

    #[command(flatten)]
    one_step: one_step::Flags,

    #[command(flatten)]
    sampling: overview::Args,

    /// The program to record and then report on; with -p, it only sets how long to record
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let records = !args.command.is_empty() || !args.one_step.pid.is_empty();
    let (format, output) = (args.format, args.output.as_deref());
    let prints = records || args.stdio || output.is_some();
    let destination =
        Destination::new(&Request { format, perf: false, prints, insists_on_browser: false })?;
    if !records {
        report(&args.input, destination, output)?;
        return Ok(ExitCode::SUCCESS);
    }
    let step = OneStep {
        flags: args.one_step,
        command: args.command,
        result: output,
        is_document: format.is_some(),
    };
    args.sampling.needs_waits = true;
    let machine = hwtally_events::Machine::live()?;
    let session = args.sampling.start(&machine, "cpu-clock", step, |_| Ok(()))?;
    let recorded = session.finish_calling(|_| {})?;
    report(&recorded.input()?, destination, output)?;
    Ok(recorded.exit_code())
}

fn report(
    input: &Input,
    destination: Destination,
    path: Option<&std::path::Path>,
) -> anyhow::Result<()> {
    let opened = input.open()?;
    let symbols = opened.symbols();
    let waits = waits::analyse(&symbols)
        .map_err(|why| anyhow!("{} cannot show waits: {why}", opened.name))?;
    let warnings = opened.warnings(&symbols);
    let out = &mut Output::create(path)?;
    match destination {
        Destination::Json => json::write(out, &documents::waits::document(&waits), &warnings)?,
        Destination::Csv => documents::waits::write_csv(out, &waits)?,
        _ => {
            let view = hwtally_view::waits::view(&waits, destination.medium());
            destination.show(view, about(&opened, warnings.clone()), out)?;
        }
    }
    out.flush()?;
    warnings.iter().for_each(output::warn);
    Ok(())
}
