//! `hwtally record`.

use std::process::ExitCode;

pub(crate) use crate::sampling::Args;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let recorded = crate::sampling::record(&args)?;
    recorded.announce("report");
    Ok(recorded.exit_code())
}
