//! `hwtally compare`: whether two commands differ in their counts, and by how much.

mod profile;
mod render;

use std::process::ExitCode;

use anyhow::{bail, ensure};
use hwtally_counting::Error;
use hwtally_counting::compare::{Limit, Options, Outcome, Runner};
use hwtally_linux::process::{ChildOutput, interruption};
use indicatif::ProgressBar;

use crate::documents;
use crate::exit::{self, Usage};
use crate::machine::EventsDir;
use crate::output::format::{Destination, Rows};
use crate::output::{self, Output, json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The baseline command, quoted as one argument
    #[arg(value_name = "A")]
    a: String,

    /// The command to compare with it
    #[arg(value_name = "B")]
    b: String,

    /// Compare these events, in perf's syntax, instead of time, faults and the main counters
    #[arg(short, long, value_name = "EVENT,...")]
    event: Vec<String>,

    /// Measure each command this many times [default: 10 to 200, to take about 5 seconds]
    #[arg(short, long, visible_alias = "repeat", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=100_000))]
    runs: Option<u32>,

    /// Run each command this many times before measuring
    #[arg(short, long, value_name = "N", default_value_t = 1)]
    warmup: u32,

    /// Exit with status 3 if EVENT is higher in B, beyond the noise and by more than PERCENT
    #[arg(long, value_name = "EVENT=PERCENT")]
    fail_on_regression: Vec<Limit>,

    /// If they differ, record more runs of each and say which functions explain it
    #[arg(long)]
    profile: bool,

    /// Measure runs that exit with a status other than 0, instead of stopping
    #[arg(long)]
    ignore_failure: bool,

    /// Run both commands with /bin/sh, even if neither seems to need it
    #[arg(long)]
    shell: bool,

    /// Show the commands' output on standard error, instead of discarding it
    #[arg(long)]
    show_output: bool,

    #[command(flatten)]
    destination: Destination<Rows>,

    #[command(flatten)]
    events_dir: EventsDir,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    /// Under `--profile`: as `diff` writes it, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Option<serde_json::Value>>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let no_csv = "--profile does not fit in the rows of CSV; use text or --format json";
    ensure!(!args.profile || args.destination.format != Rows::Csv, Usage(no_csv.into()));
    let runner = Runner::new(args.events_dir.load()?, &args.event, &args.fail_on_regression)?;
    let out = &mut Output::create(args.destination.output.as_deref())?;
    let (output, progress) = match args.show_output {
        true => (ChildOutput::ToStderr, ProgressBar::hidden()),
        false => (ChildOutput::Discard, ProgressBar::new(1)),
    };
    let Args { a, b, runs, warmup, ignore_failure, shell, .. } = args;
    let options = Options { commands: [a, b], runs, warmup, ignore_failure, shell, output };
    let outcome = runner.run(&options, |done, due| {
        progress.set_length(due.into());
        progress.set_position(done.into());
    });
    progress.finish_and_clear();
    let interrupted = interruption().map(|signal| ExitCode::from(128 + signal as u8));
    let mut outcome = match outcome {
        Ok(outcome) => outcome,
        Err(error) => {
            let status = match error {
                Error::RunFailed { status, .. } => Some(exit::of_program(status)),
                _ => interrupted,
            };
            let failure = exit::failed(&error.into());
            return Ok(status.unwrap_or(failure));
        }
    };
    let explains = args.profile && interrupted.is_none();
    let diff = explains.then(|| profile::explain(&options, &mut outcome)).flatten();
    let interrupted = interruption().map(|signal| ExitCode::from(128 + signal as u8));
    let written = match args.destination.format {
        Rows::Text => render::text(out, &outcome).and_then(|()| match explains {
            true => profile::print(out, &outcome, diff.as_ref()),
            false => Ok(()),
        }),
        Rows::Json => {
            let profile = args.profile.then(|| diff.map(|it| documents::diff::document(&it, None)));
            json::write(out, &Document { outcome: &outcome, profile }, &outcome.warnings)
        }
        Rows::Csv => render::csv(out, &outcome),
    };
    outcome.warnings.iter().for_each(output::warn);
    // A reader that has gone away must not hide a regression.
    if regressed(&outcome)? {
        return Ok(ExitCode::from(exit::CONDITION_HELD));
    }
    written?;
    Ok(interrupted.unwrap_or(ExitCode::SUCCESS))
}

/// Names each event that is past its limit. One that could not be checked is an error.
fn regressed(outcome: &Outcome) -> anyhow::Result<bool> {
    let mut any = false;
    for row in &outcome.events {
        let Some(limit) = row.limit_percent else { continue };
        let Some(change) = &row.change else {
            bail!("cannot check {} for a regression: it was not counted in every run", row.name);
        };
        if row.regression == Some(true) {
            let (rise, interval) = render::amounts(change, &row.unit);
            output::note(format!(
                "regression: {} {rise} ({interval}), past its limit of {limit}%",
                row.name
            ));
            any = true;
        }
    }
    Ok(any)
}
