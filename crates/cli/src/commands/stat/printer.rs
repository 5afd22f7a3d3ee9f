//! Where a report goes, and in which layout.

use std::io::{self, Write};

use std::time::Duration;

use anyhow::ensure;
use hwtally_counting::stat::{Note, Observer, Outcome, Report};
use hwtally_view::plots::Plots;

use super::flags::{Destination, Format};
use super::perf::{Form, Style};
use super::subject::Subject;
use super::{document, page, perf};
use crate::counts;
use crate::exit::Usage;
use crate::output::{Output, note, warn};
use crate::perf::stand_in::is_called_as_perf;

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
    pub(super) fn new(flags: &Destination, subject: Subject) -> anyhow::Result<Self> {
        let layout = layout(flags, &subject)?;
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
        let is_parsed = matches!(&layout, Layout::Perf(layout) if !layout.is_table());
        Ok(Self {
            out,
            may_use_stderr: !(is_stderr && is_parsed),
            layout,
            subject: subject.name,
            with_totals: subject.has_totals,
            has_intervals: subject.has_intervals,
            warnings: Vec::new(),
            reported: Vec::new(),
            verbose: flags.verbose > 0,
        })
    }

    /// Tells a person how to end a measurement that would go on for ever.
    pub(super) fn announce_endless(&self) {
        if Output::stderr().width().is_some() && self.may_use_stderr {
            note(format!("counting {}; press Ctrl-C for the result", self.subject));
        }
    }

    pub(super) fn finish(&mut self, outcome: &Outcome) -> io::Result<()> {
        let report = &outcome.report;
        let notes = self.new_notes(report);
        // Readers of perf's table take all that follows its title.
        self.warn_of(&notes);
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
        self.out.flush()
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

    fn listed(&mut self, event: &str) {
        note(event);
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

fn layout(flags: &Destination, subject: &Subject) -> anyhow::Result<Layout> {
    let wants_perfs = flags.stdio || flags.metric_only || flags.table || is_called_as_perf();
    let form = match (flags.format, flags.field_separator.as_deref()) {
        (Some(Format::Json), _) => return Ok(Layout::Json(Vec::new())),
        (Some(Format::Html), _) => return Ok(Layout::Html(page::begin(subject.has_intervals)?)),
        (Some(Format::Csv), _) => return Ok(Layout::Csv { has_header: false }),
        (None, Some("\\t")) => Form::Columns("\t".to_owned()),
        (None, Some(separator)) => Form::Columns(separator.to_owned()),
        (None, None) if flags.json_output => Form::Json,
        (None, None) if wants_perfs => Form::Table,
        (None, None) => return Ok(Layout::Text(counts::Layout::new(!flags.no_big_num))),
    };
    ensure!(
        !flags.table || subject.has_runs,
        Usage("--table lists the runs of -r; add -r N".into())
    );
    Ok(Layout::Perf(perf::Layout::new(Style {
        form,
        subject: subject.perf_name.clone(),
        mode: subject.mode,
        has_variance: subject.has_runs,
        has_cgroups: subject.has_cgroups,
        metrics_only: flags.metric_only,
        lists_runs: flags.table,
        groups_digits: !flags.no_big_num && locale_has_commas(),
    })))
}

/// perf groups digits as the locale says, and its readers parse them that way. Plain digits are
/// right in every locale, so only English ones get commas.
fn locale_has_commas() -> bool {
    let mut names = ["LC_ALL", "LC_NUMERIC", "LANG"].into_iter().filter_map(std::env::var_os);
    let locale = names.find(|name| !name.is_empty()).unwrap_or_default();
    ["en_US", "en_GB", "en_AU", "en_CA"]
        .iter()
        .any(|name| locale.as_encoded_bytes().starts_with(name.as_bytes()))
}
