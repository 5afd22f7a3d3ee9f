//! `hwtally run`.

use std::ffi::OsString;
use std::process::ExitCode;

use hwtally_linux::target::thread_name;

use crate::overview::{Options, Program, explain};
use crate::sampling::one_step;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    one_step: one_step::Flags,

    /// The program to run, with its arguments; with -p, it only sets how long to measure
    #[arg(value_name = "COMMAND", required_unless_present = "pid", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let process = |pid: &u32| format!("{} ({pid})", thread_name(*pid).unwrap_or_default());
    let name = match &args.one_step.pid[..] {
        [] => args.command[0].to_string_lossy().into_owned(),
        pids => Vec::from_iter(pids.iter().map(process)).join(", "),
    };
    explain(
        &args.options,
        Program {
            command: args.command,
            name,
            event: "cpu-clock",
            flags: args.one_step,
            suggestions: Vec::new(),
        },
    )
}
