//! Runs the target under the counters: once, in intervals, repeatedly, or once for each group.

use std::collections::VecDeque;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use hwtally_events::Machine;
use hwtally_linux::counting::{self, Counts, EventCounts, Reason, Schedule, Session, Snapshot};
use hwtally_linux::process::{ChildOutput, End, Workload, interruption};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Linux, Target};

use super::aggregation::AggregationMode;
use super::aggregator::{Aggregator, Run};
use super::checks;
use super::options::Options;
use super::report::Report;
use super::request::Request;
use crate::{Error, UsageError, breakpoints, describe_exit};

/// How long a program that we have asked to end may take over it.
const GRACE: Duration = Duration::from_secs(2);

/// Receives what cannot wait until the end.
pub trait Observer {
    /// How an event was opened, or why it was not.
    fn opened(&mut self, event: &str, how: &str);
    /// Something that may affect the result.
    fn warn(&mut self, warning: String);
    /// The interval that ended at `time`.
    fn interval(&mut self, time: Duration, report: Report) -> io::Result<()>;
}

/// Counts a target. Closing tracepoints is slow, so write the results before dropping it.
pub struct Runner<'a> {
    aggregator: Aggregator<'a>,
    target: &'a Target,
    options: &'a Options,
    child_output: ChildOutput,
    /// How often the program has been started.
    started: usize,
    /// The latest pass's counters.
    session: Option<Session<Linux>>,
}

/// A finished measurement.
pub struct Outcome {
    /// The mean of the runs that count.
    pub report: Report,
    /// That of the last run, unless we ended it.
    pub status: Option<ExitStatus>,
    /// How many runs of the program it took to count every event once.
    pub passes: usize,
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

impl<'a> Runner<'a> {
    /// Resolves the events and metrics. Nothing runs yet.
    pub fn new(
        machine: &'a Machine,
        target: &'a Target,
        options: &'a Options,
        child_output: ChildOutput,
    ) -> Result<Self, Error> {
        match (options.aggregation, &target.scope) {
            (AggregationMode::Thread, Scope::Command) => Err(UsageError::PerThreadOfCommand),
            (AggregationMode::None | AggregationMode::Thread, _) | (_, Scope::Cpus { .. }) => {
                Ok(())
            }
            _ => Err(UsageError::PerCpuOfThreads),
        }?;
        let aggregator = Aggregator::new(machine, options, &target.scope)?;
        Ok(Self { aggregator, target, options, child_output, started: 0, session: None })
    }

    /// Makes every run.
    pub fn run(&mut self, observer: &mut dyn Observer) -> Result<Outcome, Error> {
        let wanted = self.options.repeat.unwrap_or(1) as usize;
        let mut runs = Vec::new();
        loop {
            let before = self.started;
            let pass = self.whole_run(observer)?;
            let (went_well, status) = (pass.went_well(), pass.status);
            if !went_well && (wanted != 1 || self.options.rerun) {
                observer.warn(self.stopped_early(wanted, runs.len(), status));
            }
            if went_well || runs.is_empty() {
                runs.push(pass.run);
            }
            if !went_well || runs.len() == wanted {
                let report = self.aggregator.report(&runs);
                return Ok(Outcome { report, status, passes: self.started - before });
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
            Some(status) => format!("failed: it {}", describe_exit(status)),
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
    fn whole_run(&mut self, observer: &mut dyn Observer) -> Result<Pass, Error> {
        let mut waiting = None;
        let mut whole = self.pass(&mut waiting, observer)?;
        while whole.went_well() && waiting.as_ref().is_some_and(|parts| !parts.is_empty()) {
            let pass = self.pass(&mut waiting, observer)?;
            if pass.went_well() {
                whole.run.counts.complete_with(pass.run.counts);
            }
            whole.status = pass.status;
        }

        Ok(whole)
    }

    fn pass(&mut self, waiting: &mut Waiting, observer: &mut dyn Observer) -> Result<Pass, Error> {
        self.session = None;
        shell("--pre", self.options.pre.as_deref())?;
        let mut workload = Workload::prepare(self.target, self.child_output)?;
        let places = if self.aggregator.all_threads {
            AttachPoints::of_all_threads()?
        } else {
            workload.places().clone()
        };
        let (schedule, session, start) = self.launch(&mut workload, &places, waiting, observer)?;
        let places = if self.aggregator.all_threads { &places } else { workload.places() };
        self.aggregator.aggregation.set_target(places);
        self.started += 1;
        let pass = self.follow(&mut workload, &session, start, observer)?;
        if let Some(waiting) = waiting {
            waiting.extend(schedule.further_runs(&pass.run.counts));
        }
        self.session = Some(session);
        shell("--post", self.options.post.as_deref())?;
        Ok(pass)
    }

    /// Opens the counters and lets the program go. They are started, unless `-D` says to wait.
    fn launch(
        &self,
        workload: &mut Workload,
        places: &AttachPoints,
        waiting: &mut Waiting,
        observer: &mut dyn Observer,
    ) -> Result<Launched, Error> {
        let request = &self.aggregator.request;
        if !breakpoints::has_symbols(request.events()) {
            let attach_to = (!self.aggregator.all_threads).then_some(&mut *workload);
            let launched = self.open(request, places, attach_to, false, waiting, observer)?;
            workload.release()?;
            return Ok(launched);
        }
        let mut open_in = |pid, attach_to: Option<&mut Workload>| {
            let mut located = request.clone();
            breakpoints::locate_all(located.events_mut(), pid)?;
            self.open(&located, places, attach_to, true, waiting, observer)
        };
        if places.awaits_exec {
            return workload.release_paused(|pid| open_in(pid, None));
        }
        let launched = open_in(breakpoints::one_process(places)?, Some(workload))?;
        workload.release()?;
        Ok(launched)
    }

    fn open(
        &self,
        request: &Request,
        places: &AttachPoints,
        attach_to: Option<&mut Workload>,
        after_exec: bool,
        waiting: &mut Waiting,
        observer: &mut dyn Observer,
    ) -> Result<Launched, Error> {
        let machine = self.aggregator.machine;
        let mut schedule = match waiting.as_mut().and_then(VecDeque::pop_front) {
            Some(part) => part,
            None => request.schedule(&Linux, machine, places),
        };
        if self.options.rerun && waiting.is_none() {
            let parts = waiting.insert(schedule.runs().into());
            if parts.len() > 1 {
                checks::one_core_type(machine)?;
            }
            schedule = parts.pop_front().unwrap_or(schedule);
        }
        request.set_addresses(&mut schedule);
        let delayed = !self.options.delay.is_zero();
        let options = counting::Options {
            no_inherit: self.options.no_inherit,
            manual_start: delayed || after_exec,
        };
        let open = |places: &_| Session::open(Linux, machine, &schedule, places, &options);
        let session = match attach_to {
            Some(workload) => {
                let session = workload.attach(|places| Ok::<_, Error>(open(places)))?;
                workload.attach_warning().into_iter().for_each(|warning| observer.warn(warning));
                session
            }
            None => open(places),
        };
        if self.started == 0 {
            for (index, event) in request.events().into_iter().enumerate() {
                let how = session.attr(index).map(checks::describe);
                let how = how.or(session.absence(index).map(Reason::to_string));
                observer.opened(&event.name, how.as_deref().unwrap_or("timed by hwtally"));
            }
            checks::countable(request, &session)?;
            let warnings =
                schedule.notes.iter().cloned().chain(checks::broken_groups(request, &session));
            warnings.for_each(|warning| observer.warn(warning));
        }
        let start = (!delayed).then(|| session.start());
        Ok((schedule, session, start))
    }

    fn follow(
        &self,
        workload: &mut Workload,
        session: &Session<Linux>,
        start: Option<Snapshot>,
        observer: &mut dyn Observer,
    ) -> Result<Pass, Error> {
        let start = match start {
            Some(start) => start,
            None => match wait(workload, Some(Instant::now() + self.options.delay))? {
                Some(end) => return Ok(self.never_started(&end)),
                None => session.start(),
            },
        };
        let mut report = |from: &Snapshot, to: &Snapshot| {
            let report =
                self.aggregator.report(&[Run { counts: session.between(from, to), usage: None }]);
            observer.interval(to.at.saturating_sub(start.at), report).map_err(Error::Output)
        };
        let (end, last) = self.intervals(workload, session, &start, &mut report)?;
        let stop = session.stop(end.as_ref());
        if let Some(last) = last {
            report(&last, &stop)?;
        }
        if end.is_none() && workload.child_pid().is_some() {
            workload.terminate();
            if wait(workload, Some(Instant::now() + GRACE))?.is_none() {
                observer.warn("the program is still running: it has not obeyed SIGTERM".to_owned());
            }
        }
        let usage = end.and_then(|end| end.usage()).filter(|_| self.describes_command());
        let run = Run { counts: session.between(&start, &stop), usage };
        Ok(Pass { run, status: end.and_then(|end| end.status()) })
    }

    /// Whether the command's own rusage covers what was counted.
    fn describes_command(&self) -> bool {
        self.target.scope == Scope::Command && self.options.delay.is_zero()
    }

    /// Reports intervals until the end, or until a limit that the options set. Also returns the
    /// start of an interval that is still open.
    fn intervals(
        &self,
        workload: &mut Workload,
        session: &Session<Linux>,
        start: &Snapshot,
        mut report: impl FnMut(&Snapshot, &Snapshot) -> Result<(), Error>,
    ) -> Result<(Option<End>, Option<Snapshot>), Error> {
        let began = Instant::now();
        let limit = self.options.timeout.map(|timeout| began + timeout);
        let Some(length) = self.options.interval else {
            return Ok((wait(workload, limit)?, None));
        };
        let (mut last, mut due, mut printed) = (start.clone(), began + length, 0u64);
        loop {
            let end = wait(workload, Some(limit.map_or(due, |limit| limit.min(due))))?;
            if end.is_some() || limit.is_some_and(|limit| limit <= due) {
                return Ok((end, Some(last)));
            }
            let now = session.snapshot();
            report(&last, &now)?;
            (last, printed) = (now, printed + 1);
            if self.options.interval_count.map(u64::from) == Some(printed) {
                return Ok((None, None));
            }
            // After a stall, keep to the grid instead of catching up in a burst.
            let missed = due.elapsed().as_nanos() / length.as_nanos();
            due += length.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
        }
    }

    fn never_started(&self, end: &End) -> Pass {
        let absent = EventCounts { parts: Vec::new(), reason: Some(Reason::NeverStarted) };
        let events = vec![absent; self.aggregator.request.events().len()];
        let counts = Counts { elapsed: Duration::ZERO, events };
        Pass { run: Run { counts, usage: None }, status: end.status() }
    }
}

type Launched = (Schedule, Session<Linux>, Option<Snapshot>);

/// The end, or `None` once the deadline has passed.
fn wait(workload: &mut Workload, deadline: Option<Instant>) -> Result<Option<End>, Error> {
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let end = workload.poll(left, &[])?;
        if end.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(end);
        }
    }
}

fn shell(flag: &'static str, line: Option<&str>) -> Result<(), Error> {
    let Some(line) = line else { return Ok(()) };
    let status = Command::new("sh").args(["-c", line]).stdout(std::io::stderr()).status();
    let status = status.map_err(|source| Error::NoShell { flag, source })?;
    if status.success() { Ok(()) } else { Err(Error::HookFailed { flag, status }) }
}
