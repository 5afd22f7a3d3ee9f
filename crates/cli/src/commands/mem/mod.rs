//! `hwtally mem`.

pub(crate) mod summary;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::anyhow;
use hwtally_analysis::Symbols;
use hwtally_analysis::memory::Summary;
use hwtally_analysis::sharing;

use super::report;
use crate::input::Opened;
use crate::output::{self, Output};
use crate::sampling::memory;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Record this command into perf.data, and report on it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Sample memory accesses, with the best source that this machine has
    Record(Box<memory::Args>),
    /// Show the levels that served the accesses, and the code and data that cost most
    ///
    /// With --sort, --stdio or --format it is a table instead. The memory keys are mem, snoop, tlb,
    /// locked, blocked, op, symbol_daddr, dso_daddr, addr, dcacheline, phys_daddr, data_page_size,
    /// code_page_size, symbol_iaddr, local_weight, weight, local_ins_lat, ins_lat,
    /// local_p_stage_cyc and p_stage_cyc.
    Report(Box<report::Args>),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Some(Action::Record(args)) => memory::run(&args, "mem report"),
        Some(Action::Report(args)) => report::run(report::Args { mem_mode: true, ..*args }),
        None if args.command.is_empty() => {
            Err(crate::exit::Usage("give `record`, `report` or `-- COMMAND`".to_owned()).into())
        }
        None => {
            let recorded = memory::record(&memory::Args::of_command(args.command, None))?;
            let args = report::Args::default();
            write_summary(&args, &args.input.with_path(&recorded.path).open()?)?;
            Ok(recorded.exit_code())
        }
    }
}

/// Says why a recording cannot answer for memory, and what would.
pub(crate) fn unusable(opened: &Opened, why: sharing::Error) -> anyhow::Error {
    let next = match why {
        sharing::Error::NoBinaries => "give the recorded ones with --symfs",
        sharing::Error::NoSamples => "record for longer",
        _ => "record with `hwtally mem record`",
    };
    anyhow!("{} cannot say how memory was used: {why}; {next}", opened.name)
}

/// The summary of the samples that `args` select.
pub(crate) fn summarise<'a>(
    args: &report::Args,
    opened: &Opened,
    symbols: &'a Symbols<'a>,
) -> anyhow::Result<Summary> {
    let (window, filter) = (args.selection.window(opened)?, args.selection.filter()?);
    Summary::collect(symbols, &window, &filter).map_err(|why| unusable(opened, why))
}

pub(super) fn write_summary(args: &report::Args, opened: &Opened) -> anyhow::Result<()> {
    let symbols = opened.symbols();
    let summary = summarise(args, opened, &symbols)?;
    let warnings = opened.warnings(&symbols);
    if !args.quiet {
        opened.note_memory_source();
        warnings.iter().for_each(output::warn);
    }
    let mut out = Output::create(args.output.as_deref())?;
    if args.header {
        crate::perf::header::write_header(&mut out, &opened.recording)?;
    }
    summary::write(&mut out, &summary, args.percent_limit)?;
    Ok(out.flush()?)
}
