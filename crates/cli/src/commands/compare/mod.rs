//! `hwtally compare`: whether two commands differ in their counts, and by how much.

mod outcome;
mod render;
mod runner;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

use std::hash::RandomState;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use anyhow::{anyhow, bail};
use hwtally_linux::process::{ChildOutput, interruption};
use indicatif::{ProgressBar, ProgressFinish};

use self::outcome::{Limit, Outcome};
use self::runner::Runner;
use self::trial::{Design, Run, Side, Stage};
use crate::exit;
use crate::machine::EventsDir;
use crate::output::format::Rows;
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

    /// Measure runs that exit with a status other than 0, instead of stopping
    #[arg(long)]
    ignore_failure: bool,

    /// Run both commands with /bin/sh, even if neither seems to need it
    #[arg(long)]
    shell: bool,

    /// Show the commands' output on standard error, instead of discarding it
    #[arg(long)]
    show_output: bool,

    /// Write text for people, or JSON or CSV for programs
    #[arg(long, value_enum, default_value = "text")]
    format: Rows,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    events_dir: EventsDir,
}

/// A run that ended badly. Its counts would be those of different work.
#[derive(Debug, thiserror::Error)]
#[error(
    "command {side:?} failed in {} ({status}): {command}\n\
     see why with --show-output, or accept exit statuses with --ignore-failure",
    match stage {
        Stage::WarmUp => "the warm-up".to_owned(),
        Stage::Measured(number, of) => format!("run {number} of {of}"),
    }
)]
struct FailedRun {
    side: Side,
    stage: Stage,
    status: ExitStatus,
    command: String,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runner = Runner::new(args.events_dir.load()?, &args.event, &args.fail_on_regression)?;
    let out = Output::create(args.output.as_deref())?;
    let mut warnings = runner.notes().to_vec();
    let pairs = match measure(&args, &runner, &mut warnings) {
        Ok(pairs) => pairs,
        Err(error) => {
            let Some(FailedRun { status, .. }) = error.downcast_ref() else { return Err(error) };
            exit::failed(&error);
            return Ok(exit::of_program(*status));
        }
    };
    let interrupted = interruption().map(|signal| ExitCode::from(128 + signal as u8));
    if let Some(status) = interrupted {
        if pairs.len() < 2 {
            exit::failed(&anyhow!("interrupted before there were two runs of each to compare"));
            return Ok(status);
        }
        warnings.push(format!("interrupted after {} runs of each", pairs.len()));
    }
    let outcome = Outcome::of([args.a, args.b], args.warmup, &runner.quantities, &pairs);
    warnings.extend(outcome.warnings());
    let written = match args.format {
        Rows::Text => render::text(out, &outcome),
        Rows::Json => json::write(&mut { out }, &outcome, &warnings),
        Rows::Csv => render::csv(out, &outcome),
    };
    warnings.iter().for_each(output::warn);
    // A reader that has gone away must not hide a regression.
    if regressed(&outcome)? {
        return Ok(ExitCode::from(exit::CONDITION_HELD));
    }
    written?;
    Ok(interrupted.unwrap_or(ExitCode::SUCCESS))
}

fn measure(
    args: &Args,
    runner: &Runner,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Vec<[Run; 2]>> {
    let commands = [args.a.as_str(), args.b.as_str()];
    let lines = runner::command_lines(commands, args.shell)?;
    let (output, progress) = match args.show_output {
        true => (ChildOutput::ToStderr, ProgressBar::hidden()),
        false => (ChildOutput::Discard, ProgressBar::new(1).with_finish(ProgressFinish::AndClear)),
    };
    let mut failures = [0; 2];
    let design = Design { warm_ups: args.warmup, pairs: args.runs };
    let pairs = design.carry_out(&RandomState::new(), |side, stage| {
        if let Stage::Measured(number, of) = stage {
            progress.set_length(of.into());
            progress.set_position((number - 1).into());
        }
        let (run, status) = runner.run(&lines[side as usize], output)?;
        if interruption().is_some() {
            return Ok(None);
        }
        if let Some(status) = status.filter(|status| !status.success()) {
            if !args.ignore_failure || status.code().is_none() {
                bail!(FailedRun {
                    side,
                    stage,
                    status,
                    command: commands[side as usize].to_owned()
                });
            }
            failures[side as usize] += u32::from(stage != Stage::WarmUp);
        }
        Ok(Some(run))
    })?;
    for (side, count) in [Side::A, Side::B].iter().zip(failures).filter(|(_, count)| *count > 0) {
        warnings.push(format!("command {side:?} failed in {count} of the runs that were measured"));
    }
    Ok(pairs)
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
