//! `hwtally version`.

use std::io::Write;
use std::process::ExitCode;

use crate::output::Output;
use crate::perf::stand_in;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also say which of perf's optional parts hwtally has the equal of
    #[arg(long)]
    build_options: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = Output::stdout();
    match stand_in::is_called_as_perf() {
        true => writeln!(out, "perf {}", stand_in::version())?,
        false => writeln!(out, "hwtally {}", env!("CARGO_PKG_VERSION"))?,
    }
    if args.build_options {
        stand_in::write_build_options(&mut out)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
