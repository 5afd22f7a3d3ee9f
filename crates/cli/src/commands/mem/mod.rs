//! `hwtally mem`.

mod layout;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::destination::{Destination, Format, Request};
use crate::profile::{self, Flags};
use crate::sampling::memory;
use crate::sampling::one_step::{self, OneStep};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    #[command(flatten)]
    one_step: one_step::Flags,

    /// Write the report in this format; on standard output, it sends the command's output to
    /// standard error
    #[arg(long, value_parser = Format::parser(true))]
    format: Option<Format>,

    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The program to record and then report on; with -p, it only sets how long to record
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
    /// locked, blocked, op, symbol_daddr, dso_daddr, type, typeoff, addr, dcacheline, phys_daddr, data_page_size,
    /// code_page_size, symbol_iaddr, local_weight, weight, local_ins_lat, ins_lat,
    /// local_p_stage_cyc and p_stage_cyc.
    Report(Box<Flags>),
    /// Show a structure's fields with their use, and propose a better order
    Layout(Box<layout::Args>),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Some(Action::Record(args)) => memory::run(*args, memory::Reader::Mem),
        Some(Action::Report(args)) => profile::run(&Flags { mem_mode: true, ..*args }),
        Some(Action::Layout(args)) => layout::run(*args),
        None if args.command.is_empty() && args.one_step.pid.is_empty() => {
            let choices = "give `record`, `report`, `layout`, `-p PID` or `-- COMMAND`";
            Err(crate::exit::Usage(choices.to_owned()).into())
        }
        None => {
            let Args { one_step, format, output, command, .. } = args;
            let request = Request { format, perf: false, prints: true, insists_on_browser: false };
            let destination = Destination::new(&request)?;
            let (result, is_document) = (output.as_deref(), format.is_some());
            let step = OneStep { flags: one_step, command, result, is_document };
            let recorded = memory::record_to_report(memory::Reader::Mem, step)?;
            let flags =
                Flags { mem_mode: true, just_recorded: true, format, output, ..Flags::default() };
            profile::report(&flags, destination, &recorded.input()?.open()?)?;
            Ok(recorded.exit_code())
        }
    }
}
