//! Where a report goes, and in which layout.

use std::io::{self, Write};

use std::time::Duration;

use hwtally_counting::stat::{Note, Observer, Outcome, Report};
use hwtally_linux::Target;
use hwtally_linux::target::Scope;
use hwtally_view::plots::Plots;

use super::flags::{Args, Format};
use super::{document, page, perf};
use crate::counts;
use crate::output::{Output, note, warn};

enum Layout {
    Text(counts::Layout),
    Perf(perf::Layout),
    /// The intervals so far, each with the time of its end.
    Json(Vec<(Duration, Report)>),
    Html(Plots),
    Csv {
        has_header: bool,
    },
}

pub(super) struct Printer {
    out: Output,
    layout: Layout,
    /// Scripts read perf's layouts from standard error, where another line would break them.
    may_use_stderr: bool,
    /// What was measured, in words.
    subject: String,
    /// The totals are wanted: there are no intervals, or `--summary` was given.
    with_totals: bool,
    has_intervals: bool,
    warnings: Vec<String>,
    /// The notes of the intervals so far, which are not repeated.
    reported: Vec<Note>,
    verbose: bool,
}

impl Printer {
    /// Opens the destination, so that a bad path is found before a long run.
    pub(super) fn new(args: &Args, target: &Target) -> anyhow::Result<Self> {
        let flags = &args.output;
        let layout = match (flags.format, &flags.field_separator) {
            (Some(Format::Json), _) => Layout::Json(Vec::new()),
            (Some(Format::Html), _) => Layout::Html(page::begin(args)?),
            (Some(Format::Csv), _) => Layout::Csv { has_header: false },
            (None, Some(separator)) => Layout::Perf(perf::Layout::columns(separator, args)),
            (None, None) if flags.json_output => Layout::Perf(perf::Layout::json(args)),
            (None, None) => Layout::Text(counts::Layout::new(!flags.no_big_num)),
        };
        let is_stderr =
            flags.log_fd.map_or(flags.output.is_none() && flags.format.is_none(), |fd| fd == 2);
        let mut out = match (flags.log_fd, &flags.output) {
            _ if is_stderr => Output::stderr(),
            (Some(fd @ (0 | 3..)), _) => Output::to_file(format!("/dev/fd/{fd}").as_ref(), true)?,
            (None, Some(path)) if !flags.is_stdout() => Output::to_file(path, flags.append)?,
            _ => Output::stdout(),
        };
        if let Layout::Perf(layout) = &layout
            && flags.output.is_some()
            && !flags.is_stdout()
        {
            layout.begin_file(&mut out)?;
        }
        let printer = Self {
            out,
            may_use_stderr: !(is_stderr && matches!(layout, Layout::Perf(_))),
            layout,
            subject: subject(target),
            with_totals: args.when.interval.is_none() || args.when.summary,
            has_intervals: args.when.interval.is_some(),
            warnings: Vec::new(),
            reported: Vec::new(),
            verbose: flags.verbose > 0,
        };
        let when = &args.when;
        let is_endless = target.command.is_empty() && when.timeout.or(when.interval).is_none();
        if is_endless && Output::stderr().width().is_some() && printer.may_use_stderr {
            note(format!("counting {}; press Ctrl-C for the result", printer.subject));
        }
        Ok(printer)
    }

    pub(super) fn finish(&mut self, outcome: &Outcome) -> io::Result<()> {
        let report = &outcome.report;
        let notes = self.new_notes(report);
        match &mut self.layout {
            Layout::Json(intervals) => {
                let intervals = self.has_intervals.then_some(&intervals[..]);
                let mut warnings = self.warnings.clone();
                warnings.extend(report.notes().iter().map(Note::to_string));
                document::json(&mut self.out, &self.subject, outcome, intervals, &warnings)?;
            }
            Layout::Html(plots) => {
                let notes = self.reported.iter().map(Note::to_string);
                let warnings: Vec<_> = self.warnings.iter().cloned().chain(notes).collect();
                page::finish(std::mem::take(plots), &self.subject, outcome)
                    .write(&mut self.out, &warnings)?;
            }
            Layout::Text(layout) if self.with_totals => {
                layout.totals(&mut self.out, &self.subject, outcome)?
            }
            Layout::Text(_) => counts::write_notes(&mut self.out, &notes)?,
            _ if !self.with_totals => {}
            Layout::Perf(layout) => {
                let time = if self.has_intervals { perf::Time::Summary } else { perf::Time::None };
                layout.write(&mut self.out, time, report)?;
            }
            Layout::Csv { has_header } => document::csv(&mut self.out, has_header, None, report)?,
        }
        self.out.flush()?;
        self.warn_of(&notes);
        Ok(())
    }

    fn new_notes(&mut self, report: &Report) -> Vec<Note> {
        let mut notes = report.notes();
        notes.retain(|note| self.reported.iter().all(|reported| reported.reason != note.reason));
        self.reported.extend(notes.iter().cloned());
        notes
    }

    /// perf's layouts have no room for reasons.
    fn warn_of(&self, notes: &[Note]) {
        if matches!(self.layout, Layout::Perf(_)) && self.may_use_stderr {
            notes.iter().for_each(warn);
        }
    }
}

impl Observer for Printer {
    fn opened(&mut self, event: &str, how: &str) {
        if self.verbose {
            note(format!("{event}: {how}"));
        }
    }

    fn warn(&mut self, warning: String) {
        if self.may_use_stderr {
            warn(&warning);
        } else if let Layout::Perf(layout) = &self.layout {
            // A failure to write will show again when the counts are written.
            let _ = layout.comment(&mut self.out, &warning);
        }
        self.warnings.push(warning);
    }

    fn interval(&mut self, time: Duration, report: Report) -> io::Result<()> {
        let notes = self.new_notes(&report);
        match &mut self.layout {
            Layout::Text(layout) => layout.interval(&mut self.out, time, &report, &notes)?,
            Layout::Perf(layout) => {
                layout.write(&mut self.out, perf::Time::Interval(time), &report)?
            }
            Layout::Json(intervals) => intervals.push((time, report)),
            Layout::Html(plots) => page::add(plots, time, &report),
            Layout::Csv { has_header } => {
                document::csv(&mut self.out, has_header, Some(time), &report)?
            }
        }
        self.warn_of(&notes);
        self.out.flush()
    }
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
            format!("CPU {}", hwtally_view::number::ranges(cpus))
        }
        Scope::Cpus { cpus: None, .. } => "the whole system".to_owned(),
    }
}
