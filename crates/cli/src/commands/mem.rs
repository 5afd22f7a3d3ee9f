//! `hwtally mem`.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::destination::Destination;
use crate::profile::{self, Flags};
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
    Report(Box<Flags>),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.action {
        Some(Action::Record(args)) => memory::run(&args, memory::Reader::Mem),
        Some(Action::Report(args)) => profile::run(&Flags { mem_mode: true, ..*args }),
        None if args.command.is_empty() => {
            Err(crate::exit::Usage("give `record`, `report` or `-- COMMAND`".to_owned()).into())
        }
        None => {
            let recorded = memory::record_command(memory::Reader::Mem, args.command, None, None)?;
            let args = Flags { mem_mode: true, ..Flags::default() };
            profile::report(&args, Destination::Text, &recorded.input()?.open()?)?;
            Ok(recorded.exit_code())
        }
    }
}
