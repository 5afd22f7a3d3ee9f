//! `hwtally record`.

use std::process::ExitCode;

use crate::sampling::{self, parts};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    #[command(flatten)]
    record: sampling::Args,

    #[command(flatten)]
    parts: parts::Flags,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.parts.are_given() {
        return parts::record(args.record, &args.parts);
    }
    sampling::record(&args.record)?.announce("report")
}
