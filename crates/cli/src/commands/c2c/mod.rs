//! `hwtally c2c`: which cache lines threads contend for, and whether the layout is to blame.

mod flags;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{anyhow, bail, ensure};
pub(crate) use flags::Args;
use flags::{Flags, Step};
use hwtally_analysis::inference::Error;
use hwtally_analysis::sharing::{self, Conclusion, Sharing, Source};
use hwtally_view::number::{counted, percent};
use hwtally_view::sharing::{doubts, view, why_cannot_tell};

use crate::destination::{Destination, about};
use crate::documents::sharing::{Document, write_csv};
use crate::exit;
use crate::input::{Input, Opened};
use crate::output::{self, Output, json};
use crate::perf::c2c::{lines, totals};
use crate::perf::stand_in::is_called_as_perf;
use crate::sampling::memory;
use crate::sampling::one_step::OneStep;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let condition = |held| if held { exit::CONDITION_HELD.into() } else { ExitCode::SUCCESS };
    match args.step {
        Some(Step::Record(args)) => memory::run(*args, memory::Reader::C2c),
        Some(Step::Report(args)) => {
            let destination = args.flags.destination(Some(args.tui))?;
            report(&args.flags, destination, &args.input).map(condition)
        }
        None => {
            let destination = args.flags.destination(None)?;
            let step = OneStep {
                flags: args.one_step,
                command: args.command,
                result: args.flags.output.as_deref(),
                is_document: args.flags.format.is_some(),
            };
            let recorded = memory::record_to_report(memory::Reader::C2c, step)?;
            let reported = report(&args.flags, destination, &recorded.input()?);
            // The program's own failure is the greater news.
            if recorded.status().is_some_and(|status| !status.success()) {
                reported.inspect_err(|error| output::warn(format_args!("{error:#}"))).ok();
                return Ok(recorded.exit_code());
            }
            reported.map(condition)
        }
    }
}

/// Returns whether `--fail-on-sharing` holds.
fn report(flags: &Flags, destination: Destination, input: &Input) -> anyhow::Result<bool> {
    let opened = input.open()?;
    let symbols = destination.symbols(&opened);
    let found = sharing::analyse(&symbols, flags.options(destination));
    let mut warnings = opened.warnings(&symbols);
    warnings.extend(found.iter().flat_map(doubts));
    // The other destinations lead with it.
    if let Ok(sharing) = &found
        && matches!(destination, Destination::Json | Destination::Csv | Destination::Perf)
        && sharing.conclusion(0.0) == Conclusion::CannotTell
    {
        warnings.push(format!(
            "cannot tell whether there is false sharing: {}",
            why_cannot_tell(sharing)
        ));
    }
    let warn = || warnings.iter().for_each(output::warn);
    let sharing = found.map_err(|error| refusal(&opened.name, &error));
    // Tools that call perf show its totals to a person, who is better served by our report.
    let wants_totals = flags.stats && !is_called_as_perf();
    let sharing = sharing.and_then(|sharing| {
        ensure!(
            sharing.source == Source::Hardware || (flags.display.is_none() && !wants_totals),
            "--display and --stats count transfers between caches, which only hardware can sample; \
             {} has timer samples, so leave them out",
            opened.name
        );
        Ok(sharing)
    });
    let sharing = sharing.inspect_err(|_| warn())?;
    let destination = match destination {
        Destination::Browser if sharing.lines.is_empty() => Destination::Text,
        Destination::Browser => {
            let ended = write(flags, destination, &opened, &sharing, &warnings);
            warn();
            return ended.map(|()| false);
        }
        other => other,
    };
    warn();
    let written = write(flags, destination, &opened, &sharing, &warnings);
    let held = flags.fail_on_sharing.map_or(Ok(false), |limit| exceeds(&sharing, limit))?;
    // A reader that stops early must not turn a failed check into a passed one.
    let is_closed = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    match written {
        Err(error) if !(held && error.downcast_ref().is_some_and(is_closed)) => Err(error),
        _ => Ok(held),
    }
}

fn write(
    flags: &Flags,
    destination: Destination,
    opened: &Opened,
    sharing: &Sharing,
    warnings: &[String],
) -> anyhow::Result<()> {
    let out = &mut Output::create(flags.output.as_deref())?;
    match destination {
        Destination::Json => json::write(out, &Document::new(sharing), warnings)?,
        Destination::Csv => write_csv(out, sharing)?,
        Destination::Perf if sharing.source == Source::Hardware => {
            totals::write(out, sharing, &flags.layout())?;
            if !flags.stats {
                lines::write(out, sharing, &flags.layout())?;
            }
        }
        _ => {
            let view = view(sharing, destination.medium(), flags.show_all);
            destination.show(view, about(opened, warnings.to_vec()), out)?;
        }
    }
    Ok(out.flush()?)
}

/// Whether false sharing costs `limit` percent. It is an error if the recording cannot tell.
fn exceeds(sharing: &Sharing, limit: f64) -> anyhow::Result<bool> {
    match sharing.conclusion(limit / 100.0) {
        Conclusion::NoFalseSharing => Ok(false),
        Conclusion::CannotTell => {
            bail!("--fail-on-sharing cannot tell: {}", why_cannot_tell(sharing))
        }
        Conclusion::FalseSharing => {
            let avoidable = sharing.avoidable();
            let (lines, cost) = (counted(avoidable.lines, "line"), percent(avoidable.share));
            output::note(format_args!("--fail-on-sharing: false sharing on {lines} costs {cost}"));
            Ok(true)
        }
    }
}

fn refusal(name: &str, error: &Error) -> anyhow::Error {
    let remedy = match error {
        Error::NoSamples => "record processes that are busy: a second of work is plenty",
        Error::NoAddresses | Error::Lacks(_) => "record with `hwtally c2c record -- COMMAND`",
        Error::Architecture => "record with `hwtally c2c record --source hardware -- COMMAND`",
        Error::NoBinaries => "give a copy of the recorded machine's files with --symfs DIR",
        Error::NewerFormat(_) => "install a later release",
    };
    anyhow!("{name} cannot show whether cache lines are shared: {error}; {remedy}")
}
