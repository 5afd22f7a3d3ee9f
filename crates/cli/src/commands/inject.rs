//! `hwtally inject`, for the tools that run it between `record` and `script`.
//!
//! perf has to rewrite a recording before it can name generated code or find binaries by build id.
//! hwtally's reports read jitdumps as they are, and work out the ids, so a copy is all they need.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use hwtally_linux::record::Destination;
use hwtally_recording::timeline::ObjectId;

use crate::input::{Input, Opened};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check that the jitdumps which name the generated code can be read
    #[arg(short, long, required = true)]
    jit: bool,

    /// Write the recording to this file, or with `-` to standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let opened = args.input.open()?;
    let [bytes] = opened.recording.stored_files().collect::<Vec<_>>()[..] else {
        bail!("{} is a folder of several files; give it to reports as it is", opened.name);
    };
    check_jitdumps(&opened).iter().for_each(output::warn);
    let write = || {
        let mut destination = Destination::create(&args.output)?;
        destination.file()?.write_all(bytes).map(|()| destination.commit())
    };
    write().with_context(|| format!("cannot write to {}", args.output.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// Opens each jitdump that a process announced, and returns the warnings.
fn check_jitdumps(opened: &Opened) -> Vec<String> {
    let (symbols, timeline) = (opened.symbols(), opened.recording.timeline());
    let objects = (0..timeline.objects().len() as u32).map(ObjectId);
    let jitdumps = objects.flat_map(|object| timeline.jitdumps_of(object));
    let readable = jitdumps.filter(|jitdump| symbols.elf(*jitdump).is_some()).count();
    let mut warnings = opened.warnings(&symbols);
    if readable > 0 && !opened.recording.has_monotonic_times() {
        warnings.push("code that was replaced will have no name; record with -k mono".to_owned());
    }
    warnings
}
