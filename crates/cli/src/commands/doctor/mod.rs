//! `hwtally doctor`: what a machine can measure, what blocks the rest, and the remedy.

mod render;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use hwtally_counting::doctor;
use hwtally_linux::Linux;

use crate::machine::Choice;
use crate::output::format::Document;
use crate::output::{self, Output, json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also write the machine's description to this new folder, for --machine elsewhere
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,

    /// Write for people, or one JSON document
    #[arg(long, default_value = "text")]
    format: Document,

    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    machine: Choice,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut machine = args.machine.load()?;
    let checks = doctor::examine(&Linux, &mut machine);
    if let Some(folder) = &args.save {
        machine.save(folder)?;
    }
    let mut out = Output::create(args.output.as_deref())?;
    match args.format {
        Document::Json => json::write(&mut out, &doctor::document(&machine, &checks), &[])?,
        Document::Text => render::write_text(&mut out, &machine, &checks)?,
    }
    out.flush()?;
    if let Some(folder) = args.save.as_ref().map(|folder| folder.display()) {
        output::note(format!("saved; `list`, `plan` and `doctor` take it as --machine {folder}"));
    }
    Ok(ExitCode::SUCCESS)
}
