//! `hwtally mem`.

use std::process::ExitCode;

use anyhow::ensure;
use hwtally_format::attr::SampleType;

use super::report::{self, input::Opened};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show where memory accesses were served, and which code and data cost most
    Report(report::Args),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Action::Report(mut args) = args.action;
    args.mem_mode = true;
    report::run(args)
}

pub(crate) fn require_memory_samples(opened: &Opened) -> anyhow::Result<()> {
    ensure!(
        opened.recording.has_fields(SampleType::ADDR),
        "the samples in {} have no data addresses, so it cannot say what memory was used; record \
         with `hwtally mem record`",
        opened.name
    );
    Ok(())
}
