//! `hwtally archive`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use hwtally_archive::bundle;
use hwtally_view::number;

use crate::exit::Usage;
use crate::input::Input;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write the bundle to this file; '-' is standard output
    #[arg(short = 'o', long, value_name = "BUNDLE")]
    output: PathBuf,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A bundle is as private as the recording in it.
    rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    let mut out = Output::create(Some(&args.output))?;
    let advice = "a bundle is binary, and standard output is a terminal; name a file with -o";
    ensure!(out.width().is_none(), Usage(advice.into()));
    let opened = args.input.open()?;
    let symbols = opened.symbols();
    let contents = bundle::write(&symbols, &mut out)?;
    out.flush()?;
    opened.warnings(&symbols).iter().for_each(output::warn);
    output::note(format!(
        "bundled {} with the files that name its code ({}, {}); any report takes the bundle as -i",
        opened.name,
        contents.files,
        number::si(contents.bytes as f64, "B"),
    ));
    Ok(ExitCode::SUCCESS)
}
