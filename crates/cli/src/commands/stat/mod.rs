//! `hwtally stat`: count events, and say how each value came about.

mod document;
mod flags;
mod page;
mod perf;
mod printer;
mod subject;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
pub(crate) use flags::Args;
use flags::{Counting, Replay, Step};
use hwtally_counting::stat::{self, Options, StoredCounts};
use hwtally_linux::process::ChildOutput;
use printer::Printer;
use subject::Subject;

use crate::exit::{self, Usage};
use crate::input::Input;
use crate::output;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.step {
        None => count(&args.counting, args.counting.options()?),
        Some(Step::Record(counting)) => record(*counting),
        Some(Step::Report(flags)) => report(&flags),
    }
}

fn count(flags: &Counting, options: Options) -> anyhow::Result<ExitCode> {
    let (target, machine) = (flags.target()?, flags.what.events_dir.load()?);
    let mut printer = Printer::new(&flags.output, Subject::of_target(flags, &target))?;
    let when = &flags.when;
    if target.command.is_empty() && when.timeout.or(when.interval).is_none() {
        printer.announce_endless();
    }
    let outcome = stat::run(&machine, &target, &options, &mut printer)?;
    printer.finish(&outcome)?;
    Ok(outcome.status.map_or(ExitCode::SUCCESS, exit::of_program))
}

/// Here `-o` names the recording, and the counts are printed as they are without it.
fn record(mut flags: Counting) -> anyhow::Result<ExitCode> {
    let has_runs = flags.when.repeat.is_some_and(|runs| runs != 1) || flags.when.rerun;
    let advice =
        "a recording holds one run, with no cgroups; keep others with `stat --format json`";
    ensure!(!has_runs && !flags.has_cgroups() && !flags.output.append, Usage(advice.into()));
    let path = flags.output.output.take().unwrap_or_else(|| PathBuf::from("perf.data"));
    let mut options = flags.options()?;
    if path.as_os_str() == "-" {
        let advice = "-o - takes standard output, so the counts cannot be printed there too";
        ensure!(!flags.output.is_stdout(), Usage(advice.into()));
        options.child_output = ChildOutput::ToStderr;
    }
    count(&flags, Options { record_to: Some(path), ..options })
}

fn report(flags: &Replay) -> anyhow::Result<ExitCode> {
    let opened = Input::of_path(flags.input.clone()).open()?;
    let stored = StoredCounts::of(&opened.recording).with_context(|| {
        let name = &opened.name;
        format!("{name} holds no counts; make it with `hwtally stat record`, or read its samples with `hwtally report`")
    })?;
    opened.warnings(&opened.symbols()).iter().for_each(output::warn);
    let mode = flags.places.mode().unwrap_or(stored.mode());
    let subject =
        Subject::of_recording(&opened.recording, mode, stored.has_intervals(), flags.summary);
    let mut printer = Printer::new(&flags.output, subject)?;
    let outcome = stored.replay(mode, &mut printer)?;
    printer.finish(&outcome)?;
    Ok(ExitCode::SUCCESS)
}
