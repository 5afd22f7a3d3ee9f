//! Runs the target under the counters: once, in intervals, repeatedly, or once for each group.

use std::collections::VecDeque;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use hwtally_linux::counting::{Counts, EventCounts, Options, Reason, Schedule, Session, Snapshot};
use hwtally_linux::process::{ChildOutput, End, Workload, interruption};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Linux, Target};

use super::flags::When;
use super::render::Report;
use super::request::Request;
use super::tally::{Run, View};
use super::{breakpoints, opening};

/// How long a program that we have asked to end may take over it.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Runner<'a> {
    pub(super) view: View<'a>,
    pub(super) target: &'a Target,
    pub(super) when: &'a When,
    pub(super) report: &'a mut Report,
    pub(super) child_output: ChildOutput,
    pub(super) no_inherit: bool,
    /// How often the program has been started.
    pub(super) started: usize,
    /// The latest pass's counters. Closing tracepoints is slow, so the results are written first.
    pub(super) spent: Option<Session<Linux>>,
}

/// The runs that count, and the status of the last that was made, unless we ended it.
pub(super) struct Outcome {
    pub(super) runs: Vec<Run>,
    pub(super) status: Option<ExitStatus>,
}

struct Pass {
    run: Run,
    status: Option<ExitStatus>,
}

impl Pass {
    fn went_well(&self) -> bool {
        self.status.is_none_or(|status| status.success()) && interruption().is_none()
    }
}

/// The parts of a `--rerun` that are still to come. `None` until the first has been planned.
type Waiting = Option<VecDeque<Schedule>>;

impl Runner<'_> {
    pub(super) fn repeat(&mut self) -> anyhow::Result<Outcome> {
        let wanted = self.when.repeat.unwrap_or(1) as usize;
        let mut runs = Vec::new();
        loop {
            let pass = self.whole_run()?;
            let (went_well, status) = (pass.went_well(), pass.status);
            if !went_well && (wanted != 1 || self.when.rerun) {
                self.report.warn(self.stopped_early(wanted, runs.len(), status));
            }
            if went_well || runs.is_empty() {
                runs.push(pass.run);
            }
            if !went_well || runs.len() == wanted {
                return Ok(Outcome { runs, status });
            }
        }
    }

    fn stopped_early(&self, wanted: usize, good: usize, status: Option<ExitStatus>) -> String {
        let run = match wanted {
            0 => format!("run {}", good + 1),
            1 => format!("run {}", self.started),
            _ => format!("run {} of {wanted}", good + 1),
        };
        let fate = match status.filter(|_| interruption().is_none()) {
            Some(status) => format!("failed: it {}", super::render::fate(status)),
            None => "was interrupted".to_owned(),
        };
        let shown = match good {
            0 => "the counts include that run".to_owned(),
            1 => "the counts are those of the run before it".to_owned(),
            _ => format!("the counts are the mean of the {good} runs before it"),
        };
        format!("{run} {fate}; {shown}")
    }

    /// One value for every event, which under `--rerun` may take several passes.
    fn whole_run(&mut self) -> anyhow::Result<Pass> {
        let (mut waiting, before) = (None, self.started);
        let mut whole = self.pass(&mut waiting)?;
        while whole.went_well() && waiting.as_ref().is_some_and(|parts| !parts.is_empty()) {
            let pass = self.pass(&mut waiting)?;
            if pass.went_well() {
                whole.run.counts.complete_with(pass.run.counts);
            }
            whole.status = pass.status;
        }
        self.report.passes = self.started - before;
        Ok(whole)
    }

    fn pass(&mut self, waiting: &mut Waiting) -> anyhow::Result<Pass> {
        self.spent = None;
        shell("--pre", self.when.pre.as_deref())?;
        let mut workload = Workload::prepare(self.target, self.child_output)?;
        let places = if self.view.all_threads {
            AttachPoints::of_all_threads()?
        } else {
            workload.places().clone()
        };
        self.view.spots.learn(&places);
        let (schedule, session, start) = self.launch(&mut workload, &places, waiting)?;
        self.started += 1;
        let pass = self.follow(&mut workload, &session, start)?;
        if let Some(waiting) = waiting {
            waiting.extend(schedule.further_runs(&pass.run.counts));
        }
        self.spent = Some(session);
        shell("--post", self.when.post.as_deref())?;
        Ok(pass)
    }

    /// Opens the counters and lets the program go. They are started, unless `-D` says to wait.
    fn launch(
        &mut self,
        workload: &mut Workload,
        places: &AttachPoints,
        waiting: &mut Waiting,
    ) -> anyhow::Result<Launched> {
        let request = self.view.request;
        if !breakpoints::has_symbols(request.events()) {
            let launched = self.open(request, places, false, waiting)?;
            workload.release()?;
            return Ok(launched);
        }
        let mut open_in = |pid| {
            let mut located = request.clone();
            breakpoints::locate_all(located.events_mut(), pid)?;
            self.open(&located, places, true, waiting)
        };
        if places.awaits_exec {
            return workload.release_paused(open_in);
        }
        let launched = open_in(breakpoints::one_process(places)?)?;
        workload.release()?;
        Ok(launched)
    }

    fn open(
        &mut self,
        request: &Request,
        places: &AttachPoints,
        after_exec: bool,
        waiting: &mut Waiting,
    ) -> anyhow::Result<Launched> {
        let machine = self.view.machine;
        let mut schedule = match waiting.as_mut().and_then(VecDeque::pop_front) {
            Some(part) => part,
            None => request.schedule(&Linux, machine, places),
        };
        if self.when.rerun && waiting.is_none() {
            let parts = waiting.insert(schedule.runs().into());
            if parts.len() > 1 {
                opening::check_one_core_type(machine)?;
            }
            schedule = parts.pop_front().unwrap_or(schedule);
        }
        request.set_addresses(&mut schedule);
        let delayed = self.when.delay.is_some_and(|delay| delay > 0);
        let options = Options { no_inherit: self.no_inherit, manual_start: delayed || after_exec };
        let session = Session::open(Linux, machine, &schedule, places, &options);
        if self.started == 0 {
            opening::check(request, &schedule, &session, self.report)?;
        }
        let start = (!delayed).then(|| session.start());
        Ok((schedule, session, start))
    }

    fn follow(
        &mut self,
        workload: &mut Workload,
        session: &Session<Linux>,
        start: Option<Snapshot>,
    ) -> anyhow::Result<Pass> {
        let start = match start {
            Some(start) => start,
            None => {
                match wait(workload, self.when.delay.map(|delay| Instant::now() + millis(delay)))? {
                    Some(end) => return Ok(self.never_started(&end)),
                    None => session.start(),
                }
            }
        };
        let (end, last) = self.intervals(workload, session, &start)?;
        let stop = session.stop(end.as_ref());
        if let Some(last) = last {
            self.interval(session, &start, &last, &stop)?;
        }
        if end.is_none() && workload.child_pid().is_some() {
            workload.terminate();
            if wait(workload, Some(Instant::now() + GRACE))?.is_none() {
                self.report
                    .warn("the program is still running: it has not obeyed SIGTERM".to_owned());
            }
        }
        let usage = end.and_then(|end| end.usage()).filter(|_| self.describes_command());
        let run = Run { counts: session.between(&start, &stop), usage };
        Ok(Pass { run, status: end.and_then(|end| end.status()) })
    }

    /// Whether the command's own accounts cover what was counted.
    fn describes_command(&self) -> bool {
        self.target.scope == Scope::Command && self.when.delay.unwrap_or(0) == 0
    }

    /// Reports intervals until the end, or until a limit that the flags set. Also returns the
    /// start of an interval that is still open.
    fn intervals(
        &mut self,
        workload: &mut Workload,
        session: &Session<Linux>,
        start: &Snapshot,
    ) -> anyhow::Result<(Option<End>, Option<Snapshot>)> {
        let began = Instant::now();
        let limit = self.when.timeout.map(|timeout| began + millis(timeout));
        let Some(length) = self.when.interval.map(millis) else {
            return Ok((wait(workload, limit)?, None));
        };
        let (mut last, mut due, mut printed) = (start.clone(), began + length, 0u64);
        loop {
            let end = wait(workload, Some(limit.map_or(due, |limit| limit.min(due))))?;
            if end.is_some() || limit.is_some_and(|limit| limit <= due) {
                return Ok((end, Some(last)));
            }
            let now = session.snapshot();
            self.interval(session, start, &last, &now)?;
            (last, printed) = (now, printed + 1);
            if self.when.interval_count.map(u64::from) == Some(printed) {
                return Ok((None, None));
            }
            // After a stall, keep to the grid instead of catching up in a burst.
            let missed = due.elapsed().as_nanos() / length.as_nanos();
            due += length.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
        }
    }

    fn interval(
        &mut self,
        session: &Session<Linux>,
        start: &Snapshot,
        from: &Snapshot,
        to: &Snapshot,
    ) -> anyhow::Result<()> {
        let tally = self.view.tally(&[Run { counts: session.between(from, to), usage: None }]);
        Ok(self.report.interval(to.at.saturating_sub(start.at), tally)?)
    }

    fn never_started(&self, end: &End) -> Pass {
        let absent = EventCounts { parts: Vec::new(), reason: Some(Reason::NeverStarted) };
        let events = vec![absent; self.view.request.events().len()];
        let counts = Counts { elapsed: Duration::ZERO, events };
        Pass { run: Run { counts, usage: None }, status: end.status() }
    }
}

type Launched = (Schedule, Session<Linux>, Option<Snapshot>);

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// The end, or `None` once the deadline has passed.
fn wait(workload: &mut Workload, deadline: Option<Instant>) -> anyhow::Result<Option<End>> {
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let end = workload.poll(left, &[])?;
        if end.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(end);
        }
    }
}

fn shell(flag: &str, line: Option<&str>) -> anyhow::Result<()> {
    let Some(line) = line else { return Ok(()) };
    let status = Command::new("sh").args(["-c", line]).stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run the shell for {flag}"))?;
    if !status.success() {
        bail!("the {flag} command {}", super::render::fate(status));
    }
    Ok(())
}
