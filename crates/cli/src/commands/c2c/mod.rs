//! `hwtally c2c`: which cache lines threads contend for, and whether the layout is to blame.

mod browse;
mod document;
mod flags;
mod people;
mod perf_lines;
mod perf_totals;
mod picture;
mod rows;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
pub(crate) use flags::Args;
use flags::{Format, Step, View};
use hwtally_analysis::Symbols;
use hwtally_analysis::sharing::{self, Error, Options, Sharing, Source, percent};
use serde::{Serialize, Serializer};

use crate::exit;
use crate::input::Input;
use crate::output::number::counted;
use crate::output::{self, Output, json, page};
use crate::sampling::memory;

/// With fewer samples of threads that ran at once, mild sharing is missed.
const ENOUGH_CONCURRENT: u64 = 400;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let condition = |held| if held { exit::CONDITION_HELD.into() } else { ExitCode::SUCCESS };
    match args.step {
        Some(Step::Record(args)) => memory::run(&args, "c2c report"),
        Some(Step::Report(mut args)) => {
            args.view.browses = browse::is_wanted(&args)?;
            report(&args.view, &args.input).map(condition)
        }
        None => {
            let to_stdout = args.recording.as_ref().is_some_and(|path| path.as_os_str() == "-");
            ensure!(!to_stdout, exit::Usage("--recording must be a file, to be read again".into()));
            let paths = args.recording.as_deref().zip(args.view.output.as_deref());
            let is_one_file =
                paths.is_some_and(|(recording, out)| output::is_same_file(recording, out));
            ensure!(!is_one_file, exit::Usage("--recording and -o must be different files".into()));
            let recorded = memory::record(&memory::Args::of_command(args.command, args.recording))?;
            let reported = report(&args.view, &Input::default().with_path(&recorded.path));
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
fn report(view: &View, input: &Input) -> anyhow::Result<bool> {
    if matches!(view.format, Some(Format::Html)) {
        page::require("html")?;
    }
    let opened = input.open()?;
    let symbols = opened.symbols();
    let found = sharing::analyse(&symbols, view.options());
    let mut warnings = opened.warnings(&symbols);
    warnings.extend(found.iter().flat_map(doubts));
    let browsed = match &found {
        Ok(sharing) if view.browses => browse::open(view, &opened, sharing, &warnings),
        _ => Ok(false),
    };
    warnings.iter().for_each(output::warn);
    if browsed? {
        return Ok(false);
    }
    let sharing = found.map_err(|error| refusal(&opened.name, &error))?;
    ensure!(
        sharing.source == Source::Hardware || (view.display.is_none() && !view.stats),
        "--display and --stats count transfers between caches, which only hardware can sample; {} \
         has timer samples, so leave them out",
        opened.name
    );
    let written = present(view, &sharing, &warnings);
    let held = view.fail_on_sharing.is_some_and(|limit| exceeds(&sharing, limit));
    // A reader that stops early must not turn a failed check into a passed one.
    let is_closed = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    match written {
        Err(error) if !(held && error.downcast_ref().is_some_and(is_closed)) => Err(error),
        _ => Ok(held),
    }
}

/// Chooses the front end.
fn present(view: &View, sharing: &Sharing, warnings: &[String]) -> anyhow::Result<()> {
    let out = &mut Output::create(view.output.as_deref())?;
    match view.format {
        Some(Format::Json) => json::write(out, &document::Document::new(sharing), warnings),
        Some(Format::Csv) => document::write_csv(out, sharing),
        Some(Format::Html) => page::sharing(out, sharing, &people::provenance(sharing), warnings),
        None if view.stats => perf_totals::write(out, sharing, view),
        None if view.stdio && sharing.source == Source::Hardware => {
            perf_totals::write(out, sharing, view)?;
            perf_lines::write(out, sharing, view)
        }
        None => people::write(out, sharing, view.show_all),
    }?;
    Ok(out.flush()?)
}

fn exceeds(sharing: &Sharing, limit: f64) -> bool {
    let avoidable = sharing.avoidable();
    let held = avoidable.lines > 0 && avoidable.share * 100.0 >= limit;
    if held {
        let (lines, cost) = (counted(avoidable.lines, "line"), percent(avoidable.share));
        output::note(format_args!("--fail-on-sharing: false sharing on {lines} costs {cost}"));
    }
    held
}

fn refusal(name: &str, error: &Error) -> anyhow::Error {
    let remedy = match error {
        Error::NoSamples => "let the program run for longer: a second of work is plenty",
        Error::NoAddresses | Error::Lacks(_) => "record with `hwtally c2c record -- COMMAND`",
        Error::Architecture => "record with `hwtally c2c record --source hardware -- COMMAND`",
        Error::NoBinaries => "give a copy of the recorded machine's files with --symfs DIR",
    };
    anyhow!("{name} cannot show whether cache lines are shared: {error}; {remedy}")
}

/// Why finding nothing may not mean that there is nothing.
fn doubts(sharing: &Sharing) -> Option<String> {
    let evidence = sharing.evidence.as_ref().filter(|_| sharing.avoidable().lines == 0)?;
    let unreadable = evidence
        .unaddressed
        .iter()
        .find(|(why, _)| *why == hwtally_analysis::inference::NoAddress::NoCode);
    if let Some((_, samples)) =
        unreadable.filter(|(_, samples)| samples * 4 > sharing.totals.samples)
    {
        let share = percent(*samples as f64 / sharing.totals.samples as f64);
        return Some(format!(
            "{share} of the samples are in code that cannot be read, so sharing there would be missed"
        ));
    }
    (evidence.threads > 1 && evidence.concurrent < ENOUGH_CONCURRENT).then(|| {
        format!(
            "threads ran at the same time for only {}, so sharing may have been missed; run for \
             longer, or with more idle CPUs",
            counted(evidence.concurrent, "sample")
        )
    })
}

/// The verdict in a few lines, for commands that say other things too. It serialises as the JSON of
/// `c2c report` does.
pub(crate) struct Summary(Sharing);

impl Summary {
    pub(crate) fn new(symbols: &Symbols) -> Result<Self, Error> {
        sharing::analyse(symbols, Options::default()).map(Self)
    }

    pub(crate) fn write(&self, out: &mut Output) -> io::Result<()> {
        people::write_briefly(out, &self.0)
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        doubts(&self.0).into_iter().collect()
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        document::Document::new(&self.0).serialize(serializer)
    }
}
