//! `hwtally record`.

use std::process::ExitCode;

pub(crate) use crate::sampling::Args;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::sampling::record(&args)?.announce("report")
}
