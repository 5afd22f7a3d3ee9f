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

use clap::Parser;

/// Hardware performance monitoring, from the registers to the verdict.
#[derive(Parser)]
#[command(name = "hwtally", version, args_override_self = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::try_parse_from(arguments::normalise(std::env::args_os())) {
        Ok(cli) => cli.command.run().unwrap_or_else(|error| exit::failed(&error)),
        Err(error) => exit::misused(error),
    }
}
