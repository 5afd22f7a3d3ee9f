//! What `run` and `demo` show: the findings, the counts and the hottest functions.

mod document;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use hwtally_analysis::findings::{self, Bottleneck, Counted, Findings};
use hwtally_analysis::profile::{CountedTime, CpuTime, Profile, Query};
use hwtally_analysis::{sharing, waits};
use hwtally_counting::stat::{self, Attached};
use hwtally_linux::process::TreeClock;
use hwtally_linux::{Kernel, Linux};
use hwtally_recording::side_by_side;

use crate::input::Opened;
use crate::output::Output;
use crate::output::format::Document;
use crate::sampling::one_step::{self, OneStep};
use crate::sampling::{Recorded, overview};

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
    let counted =
        Counted { kernel_ns: counted_time(&counts).kernel, bottleneck: bottleneck(&counts) };
    // A small recording gives each of these one worker, and most of their time opens binaries.
    let ((findings, sharing), profile) = side_by_side(
        || {
            let sharing = sharing::analyse(&symbols, Default::default());
            let explain =
                |waits| findings::analyse(&symbols, &waits, sharing.as_ref().ok(), &counted);
            (waits::analyse(&symbols).ok().and_then(explain), sharing)
        },
        || Profile::collect(&symbols, &Query { stacks: true, ..Query::default() }),
    );
    let (profile, time) = (&profile, CpuTime::of(&profile, counted_time(&counts)));
    let overview = Overview {
        findings,
        wants_paths: options.sampling.asks_for_stacks(),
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
        Document::Json => document::write(&overview, &mut out)?,
        Document::Text => text::write(&overview, &mut out)?,
    }
    Ok(overview.recorded.exit_code())
}

fn task_clock(counts: &stat::Report) -> Option<u64> {
    let row = counts.rows.iter().find(|row| row.name == "task-clock")?;
    row.stats.count.map(|ns| ns as u64)
}

fn counted_time(counts: &stat::Report) -> CountedTime {
    let [user, kernel] = [counts.user, counts.system].map(|time| time.map(nanoseconds));
    CountedTime { task_clock: task_clock(counts), user, kernel }
}

/// The deepest dominant node of the top-down tree. A hybrid CPU has a tree for each type of core,
/// and then none speaks for the whole run.
fn bottleneck(counts: &stat::Report) -> Option<Bottleneck> {
    let dominant = || counts.metrics.iter().filter(|row| row.is_dominant);
    let row = dominant().next_back().filter(|last| dominant().all(|row| row.pmu == last.pmu))?;
    Some(Bottleneck { name: row.name.clone(), percent: row.value?, meaning: row.node?.meaning })
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

struct Overview<'a> {
    /// `None` if the kernel would not record switches.
    findings: Option<Findings>,
    program: Program,
    is_attached: bool,
    /// A flag asked for call graphs.
    wants_paths: bool,
    recorded: Recorded,
    counts: stat::Report,
    opened: &'a Opened,
    profile: &'a Profile<'a>,
    time: CpuTime,
    sharing: Result<sharing::Sharing, hwtally_analysis::inference::Error>,
}

impl Overview<'_> {
    /// Ask last: a binary's faults show only once it has been asked for names.
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.opened.warnings(self.profile.symbols());
        warnings.extend(self.sharing.iter().flat_map(hwtally_view::sharing::doubts));
        warnings
    }

    fn unsampled_advice(&self) -> Vec<String> {
        hwtally_view::profile::unsampled_advice(&self.time, Linux.circumstances().max_sample_rate)
    }
}
