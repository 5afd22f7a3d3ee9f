//! The `hwtally` command: flags, one module per command, and rendering.

mod arguments;
mod commands;
mod counts;
mod destination;
mod documents;
mod exit;
mod input;
mod machine;
mod output;
mod overview;
mod perf;
mod profile;
mod sampling;
mod selection;
mod target;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use perf::stand_in;

/// Hardware performance monitoring, from the registers to the verdict.
#[derive(Parser)]
#[command(name = "hwtally", version, args_override_self = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn parse() -> Result<Cli, clap::Error> {
    let mut command = Cli::command();
    if stand_in::is_called_as_perf() {
        // perf takes any unambiguous start of a long flag, and scripts rely on that.
        command = command.name("perf").version(&*stand_in::version().leak()).infer_long_args(true);
    }
    let mut matches = command.try_get_matches_from(arguments::normalise(std::env::args_os()))?;
    Cli::from_arg_matches_mut(&mut matches)
}

fn main() -> ExitCode {
    match parse() {
        Ok(cli) => cli.command.run().unwrap_or_else(|error| exit::failed(&error)),
        Err(error) => exit::misused(error),
    }
}
