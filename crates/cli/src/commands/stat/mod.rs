//! `hwtally stat`: count events, and say how each value came about.

mod document;
mod flags;
mod page;
mod perf;
mod printer;

use std::process::ExitCode;

pub(crate) use flags::Args;
use hwtally_counting::stat;
use printer::Printer;

use crate::exit;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (target, options) = (args.target()?, args.options());
    let machine = args.what.events_dir.load()?;
    let mut printer = Printer::new(&args, &target)?;
    let outcome = stat::run(&machine, &target, &options, &mut printer)?;
    printer.finish(&outcome)?;
    Ok(outcome.status.map_or(ExitCode::SUCCESS, exit::of_program))
}
