//! `hwtally report`.

use std::process::ExitCode;

use crate::profile::{self, Flags};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    profile::run(&args.flags)
}
