//! What `run` and `demo` show: the counts, the hottest functions and a verdict on sharing.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use hwtally_analysis::profile::{
    CountedTime, CpuTime, Profile, Query, SortKey, TableOptions, Value,
};
use hwtally_analysis::sharing;
use hwtally_counting::stat::{self, Attached};
use hwtally_linux::process::TreeClock;
use hwtally_linux::{Kernel, Linux};
use hwtally_view::style;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::text::printable;
use hwtally_view::{Block, Text, View};

use crate::counts;
use crate::documents;
use crate::input::Opened;
use crate::output::format::Document;
use crate::output::{self, Output, json};
use crate::sampling::one_step::{self, OneStep};
use crate::sampling::{Recorded, overview};

const MOST_FUNCTIONS: usize = 8;
const RULE_WIDTH: usize = 80;

/// The flags of both commands.
#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    sampling: overview::Args,

    /// Write for people, or one JSON document; with JSON the program's output goes to standard error
    #[arg(long, default_value = "text")]
    format: Document,

    /// Write the result to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A command to try next, and what it would show.
pub(crate) type Suggestion = (String, &'static str);

/// What to run, and what to say around its result.
pub(crate) struct Program {
    pub(crate) command: Vec<OsString>,
    pub(crate) name: String,
    /// A timer, which leaves every counter free for counting.
    pub(crate) event: &'static str,
    pub(crate) flags: one_step::Flags,
    pub(crate) suggestions: Vec<Suggestion>,
}

pub(crate) fn explain(options: &Options, mut program: Program) -> anyhow::Result<ExitCode> {
    let machine = hwtally_events::Machine::live()?;
    let mut out = Output::create(options.output.as_deref())?;
    let is_attached = !program.flags.pid.is_empty();
    let step = OneStep {
        flags: std::mem::take(&mut program.flags),
        command: program.command.clone(),
        result: options.output.as_deref(),
        is_document: options.format == Document::Json,
    };
    let events = stat::Options { topdown: stat::Topdown::WhereAvailable, ..Default::default() };
    let mut counting = None;
    let session = options.sampling.start(&machine, program.event, step, |places| {
        counting = None;
        counting = Some(Attached::open(Linux, &machine, &events, places)?);
        Ok(())
    })?;
    counting.iter_mut().for_each(Attached::restart);
    let mut clock = is_attached.then(|| TreeClock::start(session.places()));
    let mut counts = None;
    let recorded = session.finish_calling(|end| {
        // Beside -p, the command's own CPU time is not the target's.
        counts = counting.take().map(|counting| counting.finish(end.filter(|_| !is_attached)));
        if let Some((counts, clock)) = counts.as_mut().zip(clock.take()) {
            let split = task_clock(counts).and_then(|ns| clock.split(Duration::from_nanos(ns)));
            (counts.user, counts.system) =
                split.map(|(user, system)| (user.as_secs_f64(), system.as_secs_f64())).unzip();
        }
    })?;
    let counts = counts.context("the program's end was not seen")?;

    let opened = recorded.input()?.open()?;
    let symbols = opened.symbols();
    let sharing = sharing::analyse(&symbols, Default::default());
    let profile = &Profile::collect(&symbols, &Query { stacks: true, ..Query::default() });
    let time = CpuTime::of(profile, counted_time(&counts));
    let findings = Findings {
        program,
        is_attached,
        recorded,
        counts,
        opened: &opened,
        profile,
        time,
        sharing,
    };
    opened.finish_progress();
    match options.format {
        Document::Json => findings.write_json(&mut out)?,
        Document::Text => findings.write(&mut out)?,
    }
    Ok(findings.recorded.exit_code())
}

fn task_clock(counts: &stat::Report) -> Option<u64> {
    let row = counts.rows.iter().find(|row| row.name == "task-clock")?;
    row.stats.count.map(|ns| ns as u64)
}

fn counted_time(counts: &stat::Report) -> CountedTime {
    let [user, kernel] = [counts.user, counts.system].map(|time| time.map(nanoseconds));
    CountedTime { task_clock: task_clock(counts), user, kernel }
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

struct Findings<'a> {
    program: Program,
    is_attached: bool,
    recorded: Recorded,
    counts: stat::Report,
    opened: &'a Opened,
    profile: &'a Profile<'a>,
    time: CpuTime,
    sharing: Result<sharing::Sharing, hwtally_analysis::inference::Error>,
}

impl Findings<'_> {
    /// Ask last: a binary's faults show only once it has been asked for names.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.opened.warnings(self.profile.symbols());
        warnings.extend(self.sharing.iter().flat_map(hwtally_view::sharing::doubts));
        warnings
    }

    fn unsampled_advice(&self) -> Vec<String> {
        hwtally_view::profile::unsampled_advice(&self.time, Linux.circumstances().max_sample_rate)
    }

    fn write(&self, out: &mut Output) -> anyhow::Result<()> {
        heading(out, "Counts")?;
        let bold = out.style(style::HEADING);
        let name = printable(&self.program.name);
        writeln!(out, "{bold}{name}: {}{bold:#}", counts::finding(&self.counts))?;
        let bad = out.style(style::BAD);
        if let Some(failure) = self.recorded.status().and_then(failure) {
            let subject = if self.is_attached { "The command beside it" } else { "It" };
            writeln!(out, "{bad}{subject} {failure}{bad:#}")?;
        }
        if self.recorded.why_partial.is_some() {
            writeln!(out, "{bad}The result is partial: not all samples could be written.{bad:#}")?;
        }
        writeln!(out)?;
        counts::write(&self.counts, out)?;

        heading(out, "Hottest functions")?;
        let mut warnings = Vec::new();
        let (profile, time) = (self.profile, &self.time);
        match hwtally_view::profile::hottest_functions(profile, time, MOST_FUNCTIONS) {
            Some(view) => hwtally_view::print(out, &view)?,
            None => writeln!(
                out,
                "No samples: the program used too little CPU time. Give it more work, or raise -F."
            )?,
        }
        let advice = self.unsampled_advice().into_iter();
        let lead = advice.flat_map(|advice| [Block::Gap, Text::new(advice + ".").into()]).collect();
        hwtally_view::print(out, &View { lead, ..View::default() })?;
        if time.sampled > 0 {
            if let Some(view) =
                hwtally_view::profile::python_functions(profile, time, MOST_FUNCTIONS)
            {
                heading(out, "Hottest Python functions")?;
                view.write(out)?;
            }
            warnings = [profile.stack_quality().warnings(), profile.naming_advice()].concat();
            heading(out, "Cache-line sharing")?;
            match &self.sharing {
                Ok(sharing) => hwtally_view::print(out, &hwtally_view::sharing::verdicts(sharing))?,
                Err(why) => writeln!(out, "No verdict: {why}")?,
            }
            heading(out, "Next")?;
            self.write_suggestions(out)?;
        }
        out.flush()?;
        self.warnings().iter().chain(&warnings).for_each(output::warn);
        Ok(())
    }

    fn write_suggestions(&self, out: &mut Output) -> io::Result<()> {
        let read = |reader, shows| Some((self.recorded.command_to_read(reader)?, shows));
        let on_the_file = [
            read("report --sort srcline", "the hottest lines of source"),
            read("c2c report", "the evidence for that verdict").filter(|_| self.sharing.is_ok()),
        ];
        let mut table = Table::new([Column::Text(""), Column::Text("")]).indent(2);
        for (command, shows) in on_the_file.iter().flatten().chain(&self.program.suggestions) {
            table.row([Cell::styled(command, style::NAME), Cell::styled(shows, style::DIM)]);
        }
        table.write(out)
    }

    fn write_json(&self, out: &mut Output) -> io::Result<()> {
        let status = self.recorded.status();
        let (profile, time, counted) = (self.profile, &self.time, counted_time(&self.counts));
        let is_counted = counted.task_clock.or(counted.user).is_some();
        let times = [
            ("elapsed_ns", Some(nanoseconds(self.counts.elapsed))),
            ("cpu_ns", is_counted.then(|| time.total())),
            ("user_ns", counted.user),
            ("kernel_ns", counted.kernel),
            ("unsampled_ns", is_counted.then(|| time.total() - time.sampled)),
        ];
        let times = times.into_iter().filter_map(|(key, ns)| Some((key.to_owned(), ns?.into())));
        let unsampled = time.unsampled.iter().map(|(cause, ns)| {
            serde_json::json!({"cause": cause.key(), "ns": ns, "cpu_percent": time.percent(*ns)})
        });
        let body = serde_json::json!({
            "exit_status": status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?))),
            "recording": self.recorded.path().map(|path| path.to_string_lossy().into_owned()),
            "counts": self.counts,
            "partial": self.recorded.why_partial.is_some(),
            "time": serde_json::Map::from_iter(times),
            "unsampled": Vec::from_iter(unsampled),
            "functions": functions(profile, time),
            "python_functions": python_functions(profile),
            "sharing": self.sharing.as_ref().ok().map(documents::sharing::Document::new),
        });
        let mut warnings = self.warnings();
        warnings.extend(profile.naming_advice());
        warnings.extend(self.unsampled_advice());
        warnings
            .extend(self.sharing.as_ref().err().map(|why| format!("no verdict on sharing: {why}")));
        warnings.iter().for_each(output::warn);
        // Standard error has had this one.
        warnings.extend(self.recorded.why_partial.clone());
        json::write(out, &body, &warnings)
    }
}

fn failure(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("exited with status {code}.")),
        None => Some(format!("was ended by {}.", status.to_string().replace(':', ""))),
    }
}

fn heading(out: &mut Output, title: &str) -> io::Result<()> {
    let dim = out.style(style::DIM);
    let rule = "─"
        .repeat(out.width().unwrap_or(usize::MAX).min(RULE_WIDTH).saturating_sub(title.len() + 4));
    writeln!(out, "\n{dim}──{dim:#} {title} {dim}{rule}{dim:#}")
}

/// Every function that has samples, hottest first.
fn functions(profile: &Profile, time: &CpuTime) -> Vec<serde_json::Value> {
    let view =
        TableOptions { keys: vec![SortKey::Symbol, SortKey::Dso], ..TableOptions::default() };
    let mut functions = Vec::new();
    for table in profile.events().map(|event| profile.table(event, &view)) {
        functions.extend(table.rows.iter().map(|row| {
            let [symbol, dso] = [0, 1].map(|column| match table.value(row, column) {
                Value::Text(text) => Some(text.to_string()),
                _ => None,
            });
            let percent = row.own.percent_of(table.total);
            serde_json::json!({
                "symbol": symbol,
                "dso": dso,
                "samples": row.own.samples,
                "percent": percent,
                "cpu_percent": time.percent(row.own.period),
            })
        }));
    }
    functions
}

fn python_functions(profile: &Profile) -> Vec<serde_json::Value> {
    let of_event = |event| {
        profile.python_functions(event).into_iter().map(move |(name, totals)| {
            let percent = totals.percent_of(profile.total(event));
            serde_json::json!({"symbol": name, "samples": totals.samples, "percent": percent})
        })
    };
    profile.events().flat_map(of_event).collect()
}
