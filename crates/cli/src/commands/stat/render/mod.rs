//! Where a tally goes, and in which layout.

mod document;
mod human;
mod notes;
mod page;
mod perf;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use hwtally_linux::Target;
use hwtally_linux::process::ChildOutput;
use hwtally_linux::target::Scope;
use hwtally_view::plots::Plots;
use notes::Note;

use super::flags::{Args, Destination, Format};
use super::tally::Tally;
use crate::output::{Output, note, warn};

enum Layout {
    Human(human::Layout),
    Perf(perf::Layout),
    /// The intervals so far, each with the time of its end.
    Json(Vec<(Duration, Tally)>),
    Html(Plots),
    Csv {
        has_header: bool,
    },
}

pub(super) struct Report {
    out: Output,
    layout: Layout,
    stream: Stream,
    /// What was measured, in words.
    subject: String,
    /// The totals are wanted: there are no intervals, or `--summary` was given.
    with_totals: bool,
    has_intervals: bool,
    warnings: Vec<String>,
    /// The notes of the intervals so far, which are not repeated.
    told: Vec<Note>,
    pub(super) verbose: bool,
    /// How many runs of the program it took to count every event once.
    pub(super) passes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    Stdout,
    Stderr,
    File,
}

impl Report {
    /// Opens the destination, so that a bad path is found before a long run.
    pub(super) fn new(args: &Args, target: &Target) -> anyhow::Result<Self> {
        let flags = &args.output;
        let layout = match (flags.format, &flags.field_separator) {
            (Some(Format::Json), _) => Layout::Json(Vec::new()),
            (Some(Format::Html), _) => Layout::Html(page::begin(args)?),
            (Some(Format::Csv), _) => Layout::Csv { has_header: false },
            (None, Some(separator)) => Layout::Perf(perf::Layout::columns(separator, args)),
            (None, None) if flags.json_output => Layout::Perf(perf::Layout::json(args)),
            (None, None) => Layout::Human(human::Layout::new(!flags.no_big_num)),
        };
        let (mut out, stream) = destination(flags)?;
        if let (Layout::Perf(layout), Stream::File, None) = (&layout, stream, flags.log_fd) {
            layout.begin_file(&mut out)?;
        }
        let report = Self {
            out,
            layout,
            stream,
            subject: subject(target),
            with_totals: args.when.interval.is_none() || args.when.summary,
            has_intervals: args.when.interval.is_some(),
            warnings: Vec::new(),
            told: Vec::new(),
            verbose: flags.verbose > 0,
            passes: 1,
        };
        let when = &args.when;
        let is_endless = target.command.is_empty() && when.timeout.or(when.interval).is_none();
        if is_endless && Output::stderr().width().is_some() && report.may_use_stderr() {
            note(format!("counting {}; press Ctrl-C for the result", report.subject));
        }
        Ok(report)
    }

    pub(super) fn child_output(&self) -> ChildOutput {
        let is_document =
            matches!(self.layout, Layout::Json(_) | Layout::Html(_) | Layout::Csv { .. });
        if is_document && self.stream == Stream::Stdout {
            ChildOutput::ToStderr
        } else {
            ChildOutput::Inherit
        }
    }

    /// Scripts read perf's layouts from standard error, where another line would break them.
    fn may_use_stderr(&self) -> bool {
        !matches!(self.layout, Layout::Perf(_)) || self.stream != Stream::Stderr
    }

    pub(super) fn warn(&mut self, warning: String) {
        if self.may_use_stderr() {
            warn(&warning);
        } else if let Layout::Perf(layout) = &self.layout {
            // A failure to write will show again when the counts are written.
            let _ = layout.comment(&mut self.out, &warning);
        }
        self.warnings.push(warning);
    }

    pub(super) fn interval(&mut self, time: Duration, tally: Tally) -> io::Result<()> {
        let notes = self.fresh_notes(&tally);
        match &mut self.layout {
            Layout::Human(layout) => layout.interval(&mut self.out, time, &tally, &notes)?,
            Layout::Perf(layout) => {
                layout.write(&mut self.out, perf::Time::Interval(time), &tally)?
            }
            Layout::Json(intervals) => intervals.push((time, tally)),
            Layout::Html(plots) => page::add(plots, time, &tally),
            Layout::Csv { has_header } => {
                document::csv(&mut self.out, has_header, Some(time), &tally)?
            }
        }
        self.tell_aside(&notes);
        self.out.flush()
    }

    pub(super) fn finish(&mut self, tally: &Tally, status: Option<ExitStatus>) -> io::Result<()> {
        let notes = self.fresh_notes(tally);
        let ending = Ending { subject: &self.subject, status, passes: self.passes };
        match &mut self.layout {
            Layout::Json(intervals) => {
                let intervals = self.has_intervals.then_some(&intervals[..]);
                let mut warnings = self.warnings.clone();
                warnings.extend(notes::of(tally).iter().map(Note::to_string));
                document::json(&mut self.out, tally, intervals, &ending, &warnings)?;
            }
            Layout::Html(plots) => {
                let notes = self.told.iter().map(Note::to_string);
                let warnings: Vec<_> = self.warnings.iter().cloned().chain(notes).collect();
                page::finish(std::mem::take(plots), tally, &ending)
                    .write(&mut self.out, &warnings)?;
            }
            Layout::Human(layout) if self.with_totals => {
                layout.totals(&mut self.out, tally, &ending)?
            }
            Layout::Human(_) => human::write_notes(&mut self.out, &notes)?,
            _ if !self.with_totals => {}
            Layout::Perf(layout) => {
                let time = if self.has_intervals { perf::Time::Summary } else { perf::Time::None };
                layout.write(&mut self.out, time, tally)?;
            }
            Layout::Csv { has_header } => document::csv(&mut self.out, has_header, None, tally)?,
        }
        self.out.flush()?;
        self.tell_aside(&notes);
        Ok(())
    }

    fn fresh_notes(&mut self, tally: &Tally) -> Vec<Note> {
        let mut notes = notes::of(tally);
        notes.retain(|note| self.told.iter().all(|told| told.reason != note.reason));
        self.told.extend(notes.iter().cloned());
        notes
    }

    /// perf's layouts have no room for reasons.
    fn tell_aside(&self, notes: &[Note]) {
        if matches!(self.layout, Layout::Perf(_)) && self.may_use_stderr() {
            notes.iter().for_each(warn);
        }
    }
}

/// What the totals say beside the counts.
struct Ending<'a> {
    subject: &'a str,
    status: Option<ExitStatus>,
    passes: usize,
}

fn destination(flags: &Destination) -> anyhow::Result<(Output, Stream)> {
    let (path, append) = match (flags.log_fd, &flags.output) {
        (Some(1), _) => return Ok((Output::stdout(), Stream::Stdout)),
        (None, Some(path)) if path == Path::new("-") => {
            return Ok((Output::stdout(), Stream::Stdout));
        }
        (None, None) if flags.format.is_some() => return Ok((Output::stdout(), Stream::Stdout)),
        (None | Some(2), None) => return Ok((Output::stderr(), Stream::Stderr)),
        (Some(fd), _) => (PathBuf::from(format!("/dev/fd/{fd}")), true),
        (None, Some(path)) => (path.clone(), flags.append),
    };
    Ok((Output::to_file(&path, append)?, Stream::File))
}

fn subject(target: &Target) -> String {
    let list = |ids: &[u32]| ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    match &target.scope {
        Scope::Command => {
            let words: Vec<_> = target.command.iter().map(|word| word.to_string_lossy()).collect();
            shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
        }
        Scope::Processes(pids) => format!("process {}", list(pids)),
        Scope::Threads(tids) => format!("thread {}", list(tids)),
        Scope::Cpus { cgroups, .. } if !cgroups.is_empty() => {
            format!("cgroup {}", cgroups.join(","))
        }
        Scope::Cpus { cpus: Some(cpus), .. } => {
            format!("CPU {}", hwtally_events::format_cpu_list(cpus))
        }
        Scope::Cpus { cpus: None, .. } => "the whole system".to_owned(),
    }
}

/// How a program ended, to follow its name.
pub(super) fn fate(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(signal)) => match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("was killed by {name}"),
            None => format!("was killed by signal {signal}"),
        },
        (None, None) => "ended".to_owned(),
    }
}
