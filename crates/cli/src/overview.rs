//! What `run` and `demo` show: the counts, the hottest functions and a verdict on sharing.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::Context;
use hwtally_analysis::profile::{Profile, Query, SortKey, TableOptions, Value};
use hwtally_analysis::{Symbols, sharing};
use hwtally_counting::stat::{self, Attached};
use hwtally_linux::Linux;

use crate::counts;
use crate::documents;
use crate::input::Opened;
use crate::output::format::Document;
use crate::output::table::{Cell, Column, Table};
use crate::output::text::printable;
use crate::output::{self, Output, json, style};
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
    /// In place of perf.data.
    pub(crate) default_recording: Option<&'static str>,
    pub(crate) suggestions: Vec<Suggestion>,
}

impl Options {
    pub(crate) fn has_stacks(&self) -> bool {
        self.sampling.has_stacks()
    }

    /// Whether standard output is for a script to read.
    fn owns_stdout(&self) -> bool {
        self.format == Document::Json
            && self.output.as_deref().is_none_or(|path| path == Path::new("-"))
    }
}

pub(crate) fn explain(options: &Options, program: Program) -> anyhow::Result<ExitCode> {
    let machine = hwtally_events::Machine::live()?;
    let mut out = Output::create(options.output.as_deref())?;
    let session = options.sampling.start(
        &machine,
        program.event,
        program.command.clone(),
        program.default_recording,
        options.output.as_deref(),
        options.owns_stdout(),
    )?;
    let counting = Attached::open(Linux, &machine, &stat::Options::default(), session.places())?;
    let mut counts = None;
    let recorded = session.finish_calling(|end| counts = Some(counting.finish(Some(end))))?;
    let counts = counts.context("the program's end was not seen")?;

    let opened = recorded.input()?.open()?;
    let symbols = opened.symbols();
    let sharing = sharing::analyse(&symbols, Default::default());
    let findings =
        Findings { program, recorded, counts, opened: &opened, symbols: &symbols, sharing };
    opened.finish_progress();
    match options.format {
        Document::Json => findings.write_json(&mut out)?,
        Document::Text => findings.write(&mut out)?,
    }
    Ok(findings.recorded.exit_code())
}

struct Findings<'a> {
    program: Program,
    recorded: Recorded,
    counts: stat::Report,
    opened: &'a Opened,
    symbols: &'a Symbols<'a>,
    sharing: Result<sharing::Sharing, hwtally_analysis::inference::Error>,
}

impl Findings<'_> {
    /// Ask last: a binary's faults show only once it has been asked for names.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.opened.warnings(self.symbols);
        warnings.extend(self.sharing.iter().flat_map(hwtally_view::sharing::doubts));
        warnings
    }

    fn write(&self, out: &mut Output) -> anyhow::Result<()> {
        heading(out, "Counts")?;
        let bold = out.style(style::HEADING);
        let name = printable(&self.program.name);
        writeln!(out, "{bold}{name}: {}{bold:#}", counts::finding(&self.counts))?;
        if let Some(failure) = self.recorded.status().and_then(failure) {
            let bad = out.style(style::BAD);
            writeln!(out, "{bad}{failure}{bad:#}")?;
        }
        writeln!(out)?;
        counts::write(&self.counts, out)?;

        heading(out, "Hottest functions")?;
        let mut warnings = Vec::new();
        if self.recorded.samples == 0 {
            writeln!(
                out,
                "No samples: the program used too little CPU time. Give it more work, or raise -F."
            )?;
        } else {
            let profile =
                Profile::collect(self.symbols, &Query { stacks: true, ..Query::default() });
            hwtally_view::print(
                out,
                &hwtally_view::profile::hottest_functions(&profile, MOST_FUNCTIONS),
            )?;
            if let Some(view) = hwtally_view::profile::python_functions(&profile, MOST_FUNCTIONS) {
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
        let profile = Profile::collect(self.symbols, &Query { stacks: true, ..Query::default() });
        let body = serde_json::json!({
            "exit_status": status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?))),
            "recording": self.recorded.path().map(|path| path.to_string_lossy().into_owned()),
            "counts": self.counts,
            "functions": functions(&profile),
            "python_functions": python_functions(&profile),
            "sharing": self.sharing.as_ref().ok().map(documents::sharing::Document::new),
        });
        let mut warnings = self.warnings();
        warnings.extend(profile.naming_advice());
        warnings
            .extend(self.sharing.as_ref().err().map(|why| format!("no verdict on sharing: {why}")));
        warnings.iter().for_each(output::warn);
        json::write(out, &body, &warnings)
    }
}

fn failure(status: ExitStatus) -> Option<String> {
    match status.code() {
        Some(0) => None,
        Some(code) => Some(format!("It exited with status {code}.")),
        None => Some(format!("It was ended by {}.", status.to_string().replace(':', ""))),
    }
}

fn heading(out: &mut Output, title: &str) -> io::Result<()> {
    let dim = out.style(style::DIM);
    let rule = "─"
        .repeat(out.width().unwrap_or(usize::MAX).min(RULE_WIDTH).saturating_sub(title.len() + 4));
    writeln!(out, "\n{dim}──{dim:#} {title} {dim}{rule}{dim:#}")
}

/// Every function that has samples, hottest first.
fn functions(profile: &Profile) -> Vec<serde_json::Value> {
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
            serde_json::json!({"symbol": symbol, "dso": dso, "samples": row.own.samples, "percent": percent})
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
