//! `hwtally run`.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::overview::{Options, Program, explain};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,

    /// The program to run, with its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = args.command[0].to_string_lossy().into_owned();
    let callers = ("hwtally run --call-graph dwarf -- ...".to_owned(), "who calls those functions");
    let suggestions = Vec::from_iter((!args.options.has_stacks()).then_some(callers));
    explain(
        &args.options,
        Program {
            command: args.command,
            name,
            event: "cpu-clock",
            default_recording: None,
            suggestions,
        },
    )
}
