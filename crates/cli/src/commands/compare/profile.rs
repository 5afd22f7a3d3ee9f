//! `compare --profile`: records more runs of both commands, and says which functions differ.
//!
//! The runs that were counted are not these, so sampling never disturbs the counts.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use hwtally_analysis::diff::{Diff, Request};
use hwtally_analysis::profile::{SortKey, TableOptions};
use hwtally_counting::compare::{Change, Options, Outcome};
use hwtally_linux::process::interruption;
use hwtally_view::{Medium, style};
use indicatif::ProgressBar;

use crate::input::{Input, Several};
use crate::output::Output;

const KEYS: [SortKey; 2] = [SortKey::Dso, SortKey::Symbol];
const TIMES: [&str; 6] =
    ["task-clock", "cpu-clock", "cycles", "user_time", "system_time", "duration_time"];
const FEWEST_RUNS: usize = 6;
const MOST_RUNS: usize = 16;
/// What a run aims for. The rate stays between these two, as a higher one slows the command.
const SAMPLES_PER_RUN: f64 = 2000.0;
const LEAST_HZ: f64 = 1999.0;
const MOST_HZ: f64 = 9973.0;

/// `None` if they do not differ or if recording fails, which becomes a warning.
pub(super) fn explain(options: &Options, outcome: &mut Outcome) -> Option<Diff> {
    let (recorder, runs) = (recorder(outcome)?, outcome.runs.clamp(FEWEST_RUNS, MOST_RUNS));
    let progress = ProgressBar::new(runs as u64);
    let diff = record_and_diff(options, &recorder, &progress, &mut outcome.warnings);
    progress.finish_and_clear();
    diff.map_err(|error| outcome.warnings.push(format!("--profile: {error:#}"))).ok()
}

/// The command line that records what differs, up to the flag that names the file.
fn recorder(outcome: &Outcome) -> Option<Vec<String>> {
    let changes = outcome.events.iter().filter_map(|row| Some((row, row.change.as_ref()?)));
    let mut differing = changes.clone().filter(|(_, change)| change.verdict.differs());
    let is_time = |name: &str| TIMES.iter().any(|time| name.split(':').next() == Some(time));
    let seconds = |name: &str, of: fn(&Change) -> f64| {
        let (row, change) =
            changes.clone().find(|(row, _)| row.name.split(':').next() == Some(name))?;
        Some(of(change) / if row.unit == "msec" { 1e3 } else { 1e9 })
    };
    let rise = |name| seconds(name, |it| it.difference.value);
    // Threads wait where the elapsed time changed by far more than their CPU time.
    if differing.clone().any(|(row, _)| row.name == "duration_time")
        && rise("duration_time")
            .zip(rise("task-clock"))
            .is_some_and(|(elapsed, cpu)| cpu / elapsed < 0.5)
    {
        return Some(["waits", "-N", "--recording"].map(String::from).into());
    }
    let (event, flag, amount) = if differing.clone().any(|(row, _)| is_time(&row.name)) {
        let length =
            seconds("task-clock", |it| it.a.mean).or(seconds("duration_time", |it| it.a.mean));
        (
            "cpu-clock",
            "-F",
            length.map_or(LEAST_HZ, |it| (SAMPLES_PER_RUN / it).clamp(LEAST_HZ, MOST_HZ)),
        )
    } else {
        let (row, change) = differing.next()?;
        (row.name.as_str(), "-c", (change.a.mean.max(change.b.mean) / SAMPLES_PER_RUN).max(1.0))
    };
    Some(
        ["record", "-q", "-N", "-e", event, flag, &(amount as u64).to_string(), "-o"]
            .map(String::from)
            .into(),
    )
}

fn record_and_diff(
    options: &Options,
    recorder: &[String],
    progress: &ProgressBar,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Diff> {
    let (folder, commands) = (
        tempfile::tempdir().context("cannot make a folder for the recordings")?,
        options.command_lines()?,
    );
    let options_of_table = TableOptions { keys: KEYS.into(), ..TableOptions::default() };
    let request = Request { options: options_of_table, ..Request::default() };
    let (input, mut sides) = (Input::default(), [Vec::new(), Vec::new()]);
    let mut several = Several::new(&input, warnings);
    for pair in 0..progress.length().unwrap_or(0) as usize {
        // Each goes first in half of the pairs.
        for side in [pair % 2, 1 - pair % 2] {
            let name = format!("{}{}", ["A", "B"][side], pair + 1);
            let path = folder.path().join(&name);
            record(recorder, &path, &commands[side], options.ignore_failure)?;
            let costs = several.read(std::slice::from_ref(&path), |_| Ok(request.clone()))?;
            sides[side].extend(costs);
            sides[side][pair].name = name;
            std::fs::remove_file(path)?;
        }
        progress.inc(1);
    }
    let diff = Diff::new(&sides[0], &sides[1], &KEYS)?;
    let prefix = format!("{}/", folder.path().display());
    warnings.iter_mut().for_each(|warning| *warning = warning.replace(&prefix, "recording "));
    warnings.extend(diff.warnings.iter().cloned());
    Ok(diff)
}

/// In a process of its own, whose streams the command can inherit.
fn record(
    recorder: &[String],
    path: &Path,
    command: &[OsString],
    ignore_failure: bool,
) -> anyhow::Result<()> {
    let mut hwtally = Command::new(std::env::current_exe()?);
    hwtally.args(recorder).arg(path).arg("--").args(command);
    let status =
        hwtally.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    ensure!(interruption().is_none(), "interrupted");
    ensure!(
        path.exists() && (status.success() || ignore_failure),
        "a recorded run ended with {status}; to see why, run `hwtally {} FILE -- COMMAND`",
        recorder.join(" ")
    );
    Ok(())
}

pub(super) fn print(out: &mut Output, outcome: &Outcome, diff: Option<&Diff>) -> io::Result<()> {
    let dim = out.style(style::DIM);
    match diff {
        Some(diff) => {
            writeln!(out, "\n{dim}By function, with A as before and B as after:{dim:#}")?;
            hwtally_view::print(out, &hwtally_view::diff::view(diff, Medium::Print, None))?;
        }
        None if outcome.different => {}
        None => writeln!(out, "{dim}There is no difference for --profile to explain.{dim:#}")?,
    }
    out.flush()
}
