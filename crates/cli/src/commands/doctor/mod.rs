//! `hwtally doctor`: what a machine can measure, what blocks the rest, and the remedy.

mod render;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use hwtally_counting::{doctor, verify};
use hwtally_linux::Linux;
use hwtally_linux::process::interruption;

use crate::machine::Choice;
use crate::output::format::{Destination, Document};
use crate::output::{self, Output, json};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check the counters against loops whose counts are known; exit with 1 on a mismatch
    #[arg(long, conflicts_with_all = ["cpu", "machine"])]
    verify: bool,

    /// Also write the machine's description to this new folder, for --machine elsewhere
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,

    #[command(flatten)]
    destination: Destination<Document>,

    #[command(flatten)]
    machine: Choice,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut machine = args.machine.load()?;
    let checks = doctor::examine(&Linux, &mut machine);
    if let Some(folder) = &args.save {
        machine.save(folder)?;
    }
    let mut out = Output::create(args.destination.output.as_deref())?;
    let verified = args.verify.then(|| verify::run(&Linux, &machine));
    match (args.destination.format, &verified) {
        (Document::Json, _) => {
            let mut document = doctor::document(&machine, &checks);
            if let Some(report) = &verified {
                document["verify"] = serde_json::json!(report);
            }
            json::write(&mut out, &document, &[])?;
        }
        (Document::Text, None) => render::write_text(&mut out, &machine, &checks)?,
        (Document::Text, Some(report)) => render::write_verification(&mut out, &machine, report)?,
    }
    out.flush()?;
    if let Some(folder) = args.save.as_ref().map(|folder| folder.display()) {
        output::note(format!("saved; `list`, `plan` and `doctor` take it as --machine {folder}"));
    }
    let failed = ExitCode::from(u8::from(verified.is_some_and(|report| !report.passed)));
    Ok(interruption().map_or(failed, |signal| ExitCode::from(128 + signal as u8)))
}
