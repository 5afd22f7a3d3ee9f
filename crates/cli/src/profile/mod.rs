//! What `report` and `mem report` share: they differ in one flag, `--mem-mode`.

mod findings;
mod flags;
mod keys;
mod report;
mod several;
mod warnings;

use std::io::Write;
use std::process::ExitCode;

use anyhow::bail;
pub(crate) use flags::Flags;
pub(crate) use report::{report, unusable};

use crate::destination::{Destination, Format};
use crate::documents;
use crate::exit::Usage;
use crate::input::{Opened, recordings_in};
use crate::output::{Output, json};
use crate::perf::header;

pub(crate) fn run(flags: &Flags) -> anyhow::Result<ExitCode> {
    // A mistyped key is refused before a long recording is read.
    flags.keys()?;
    let paths = recordings_in(flags.input.named_paths())?;
    if paths.len() > 1 || paths != flags.input.named_paths() {
        several::report(flags, &paths)?;
    } else if flags.header_only || flags.stats {
        describe(flags, &flags.input.open()?)?;
    } else {
        let destination = flags.destination()?;
        report(flags, destination, &flags.time_weight.apply(flags.input.open()?)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(flags: &Flags, opened: &Opened) -> anyhow::Result<()> {
    let (recording, warnings) = (&opened.recording, opened.warnings(&opened.symbols()));
    flags.warn(&warnings);
    let mut out = Output::create(flags.output.as_deref())?;
    match flags.format {
        Some(Format { destination: Some(Destination::Json), .. }) => {
            let body = serde_json::json!({
                "header": documents::recording::header(recording),
                "stats": documents::recording::statistics(recording),
            });
            json::write(&mut out, &body, &warnings)?;
        }
        Some(_) => bail!(Usage("--stats and --header-only are text or --format json".into())),
        None => {
            if flags.header || flags.header_only {
                header::write_header(&mut out, recording)?;
            }
            if flags.stats {
                header::write_statistics(&mut out, recording)?;
            }
        }
    }
    Ok(out.flush()?)
}
