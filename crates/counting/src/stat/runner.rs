//! Runs the target under the counters: once, in intervals, repeatedly, or once for each group.

use std::collections::VecDeque;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use hwtally_events::Machine;
use hwtally_linux::control::{self, Control};
use hwtally_linux::counting::{self, Counts, EventCounts, Reason, Schedule, Session, Snapshot};
use hwtally_linux::process::{End, Workload, interruption};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Linux, Target};

use super::aggregator::{Aggregator, Run};
use super::checks;
use super::file::CountsWriter;
use super::options::Options;
use super::report::Report;
use super::request::Request;
use super::window::Window;
use crate::watch::{terminate, wait};
use crate::{Error, breakpoints, describe_exit};

/// Receives what cannot wait until the end.
pub trait Observer {
    /// How an event was opened, or why it was not.
    fn opened(&mut self, event: &str, how: &str);
    /// An event's name, which the controller asked for with `evlist`.
    fn listed(&mut self, event: &str);
    /// Something that may affect the result.
    fn warn(&mut self, warning: String);
    /// The interval that ended at `time`.
    fn interval(&mut self, time: Duration, report: Report) -> io::Result<()>;
}

struct Runner<'a> {
    aggregator: Aggregator<'a>,
    target: &'a Target,
    options: &'a Options,
    observer: &'a mut dyn Observer,
    /// How often the program has been started.
    started: usize,
    /// The parts of a `--rerun` that are still to come. `None` until the first has been planned.
    waiting: Option<VecDeque<Schedule>>,
    /// The latest pass's counters.
    session: Option<Session<Linux>>,
    control: Option<Control>,
    file: Option<CountsWriter>,
}

/// A finished measurement.
pub struct Outcome {
    /// The mean of the runs that count.
    pub report: Report,
    /// That of the last run, unless we ended it.
    pub status: Option<ExitStatus>,
    /// How many runs of the program it took to count every event once.
    pub passes: usize,
    /// Closing tracepoints is slow, so they stay open until the results have been written.
    _session: Option<Session<Linux>>,
}

impl Outcome {
    pub(super) fn of_stored(report: Report) -> Self {
        Self { report, status: None, passes: 1, _session: None }
    }
}

/// Why a wait ended.
enum Wake {
    Ended(End),
    Deadline,
    /// The controller said `stop`.
    Stopped,
}

/// Counts `target`, making every run that `options` ask for.
pub fn run(
    machine: &Machine,
    target: &Target,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Outcome, Error> {
    let control = options.control.as_ref().map(Control::open).transpose()?;
    let aggregator = Aggregator::new(machine, options, &target.scope)?;
    let file = options.record_to.as_deref().map(CountsWriter::create).transpose()?;
    let (started, waiting, session) = (0, None, None);
    let mut runner =
        Runner { aggregator, target, options, observer, started, waiting, session, control, file };
    let (wanted, mut runs) = (options.repeat.unwrap_or(1) as usize, Vec::new());
    loop {
        let before = runner.started;
        let run = runner.whole_run()?;
        let (went_well, status) = (went_well(&run), run.status);
        if !went_well && (wanted != 1 || options.rerun) {
            runner.observer.warn(runner.stopped_early(wanted, runs.len(), status));
        }
        if went_well || runs.is_empty() {
            runs.push(run);
        }
        if !went_well || runs.len() == wanted {
            let (report, passes) = (runner.aggregator.report(&runs), runner.started - before);
            runner.file.iter_mut().try_for_each(CountsWriter::finish)?;
            return Ok(Outcome { report, status, passes, _session: runner.session });
        }
    }
}

fn went_well(run: &Run) -> bool {
    run.status.is_none_or(|status| status.success()) && interruption().is_none()
}

impl Runner<'_> {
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
    fn whole_run(&mut self) -> Result<Run, Error> {
        self.waiting = None;
        let mut whole = self.pass()?;
        while went_well(&whole) && self.waiting.as_ref().is_some_and(|parts| !parts.is_empty()) {
            let pass = self.pass()?;
            whole.status = pass.status;
            if went_well(&pass) {
                whole.counts.complete_with(pass.counts);
            }
        }
        Ok(whole)
    }

    fn pass(&mut self) -> Result<Run, Error> {
        self.session = None;
        shell("--pre", self.options.pre.as_deref())?;
        let mut workload = Workload::prepare(self.target, self.options.child_output)?;
        let (schedule, session, start) = self.launch(&mut workload)?;
        self.started += 1;
        let run = self.follow(&mut workload, &session, start)?;
        if let Some(waiting) = &mut self.waiting {
            waiting.extend(schedule.further_runs(&run.counts));
        }
        self.session = Some(session);
        shell("--post", self.options.post.as_deref())?;
        Ok(run)
    }

    /// Opens the counters and lets the program go. They are started, unless `-D` says to wait.
    fn launch(&mut self, workload: &mut Workload) -> Result<Launched, Error> {
        let all_threads = self.aggregator.all_threads;
        let places =
            if all_threads { AttachPoints::of_all_threads()? } else { workload.places().clone() };
        let mut request = self.aggregator.request.clone();
        if breakpoints::has_symbols(request.events()) {
            if places.awaits_exec {
                return workload.release_paused(|pid| {
                    breakpoints::locate_all(request.events_mut(), pid)?;
                    self.open(&request, &places, None, true)
                });
            }
            breakpoints::locate_all(request.events_mut(), breakpoints::one_process(&places)?)?;
        }
        let launched = self.open(&request, &places, (!all_threads).then_some(workload), false)?;
        workload.release()?;
        Ok(launched)
    }

    fn open(
        &mut self,
        request: &Request,
        places: &AttachPoints,
        attach_to: Option<&mut Workload>,
        after_exec: bool,
    ) -> Result<Launched, Error> {
        let Self { waiting, observer, .. } = self;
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
        let delayed = !self.options.delay.is_zero() || self.options.starts_disabled;
        let options = counting::Options {
            no_inherit: self.options.no_inherit,
            manual_start: delayed || after_exec,
        };
        let mut open = |places: &_| {
            self.aggregator.aggregation.set_target(places);
            Session::open(Linux, machine, &schedule, places, &options)
        };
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
            if let Some(file) = &mut self.file {
                file.begin(machine, (request, self.options), &session, places)?;
            }
        }
        let start = (!delayed).then(|| session.start());
        Ok((schedule, session, start))
    }

    fn follow(
        &mut self,
        workload: &mut Workload,
        session: &Session<Linux>,
        start: Option<Snapshot>,
    ) -> Result<Run, Error> {
        let start = match start {
            Some(start) => start,
            None if self.options.starts_disabled => session.snapshot(),
            None => match wait(workload, Some(Instant::now() + self.options.delay))? {
                Some(end) => return self.never_started(&end),
                None => session.start(),
            },
        };
        let mut window = Window::new(session, start, self.options.starts_disabled);
        let (end, stop) = self.count(workload, &mut window)?;
        if end.is_none() && !terminate(workload)? {
            self.observer
                .warn("the program is still running: it has not obeyed SIGTERM".to_owned());
        }
        let counts = window.total(&stop);
        if self.options.interval.is_none() {
            self.store(&counts, counts.elapsed, true)?;
        }
        // Otherwise the command's rusage does not cover what was counted.
        let is_whole_command = self.target.scope == Scope::Command
            && self.options.delay.is_zero()
            && window.is_unbroken();
        let usage = end.and_then(|end| end.usage()).filter(|_| is_whole_command);
        Ok(Run { counts, usage, status: end.and_then(|end| end.status()) })
    }

    fn never_started(&mut self, end: &End) -> Result<Run, Error> {
        let absent = EventCounts::absent(Reason::NeverStarted);
        let events = vec![absent; self.aggregator.request.events().len()];
        let counts = Counts { elapsed: Duration::ZERO, events };
        self.store(&counts, Duration::ZERO, true)?;
        Ok(Run { status: end.status(), ..counts.into() })
    }

    fn store(&mut self, counts: &Counts, time: Duration, is_final: bool) -> Result<(), Error> {
        self.file.iter_mut().try_for_each(|file| file.round(counts, time, is_final))
    }

    /// Reports each interval. Returns the target's end, unless it was not waited for, and the last
    /// reading.
    fn count(
        &mut self,
        workload: &mut Workload,
        window: &mut Window<Linux>,
    ) -> Result<(Option<End>, Snapshot), Error> {
        let began = Instant::now();
        let limit = self.options.timeout.map(|timeout| began + timeout);
        let mut due = self.options.interval.map(|length| began + length);
        let mut left = self.options.interval_count;
        loop {
            let wake = self.wait(workload, window, due.into_iter().chain(limit).min())?;
            left = left.map(|count| count.saturating_sub(1));
            let is_over = !matches!(wake, Wake::Deadline)
                || left == Some(0)
                || limit.is_some_and(|limit| due.is_none_or(|due| limit <= due));
            let end = if let Wake::Ended(end) = wake { Some(end) } else { None };
            let now = window.read(is_over, end.as_ref());
            if let Some((length, due)) = self.options.interval.zip(due.as_mut()) {
                let (time, counts) = (window.time(&now), window.close_interval(&now));
                self.store(&counts, time, false)?;
                let report = self.aggregator.report(&[counts.into()]);
                self.observer.interval(time, report).map_err(Error::Output)?;
                // After a stall, keep to the grid instead of catching up in a burst.
                let missed = due.elapsed().as_nanos() / length.as_nanos();
                *due += length.saturating_mul(u32::try_from(missed + 1).unwrap_or(u32::MAX));
            }
            if is_over {
                return Ok((end, now));
            }
        }
    }

    /// Waits, and meanwhile does what the controller asks.
    fn wait(
        &mut self,
        workload: &mut Workload,
        window: &mut Window<Linux>,
        deadline: Option<Instant>,
    ) -> Result<Wake, Error> {
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let commands = self.control.as_ref().and_then(Control::fd);
            if let Some(end) = workload.poll(left, commands.as_slice())? {
                return Ok(Wake::Ended(end));
            } else if self.obey(window) {
                return Ok(Wake::Stopped);
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(Wake::Deadline);
            }
        }
    }

    /// Carries out a command if one waits, and says whether it was `stop`.
    fn obey(&mut self, window: &mut Window<Linux>) -> bool {
        use control::Command::*;
        let Some(control) = &mut self.control else { return false };
        let Some(command) = control.next_command() else { return false };
        match &command {
            Enable(None) => window.enable(),
            Disable(None) => window.disable(),
            Stop | Ping => {}
            Evlist => {
                let names = self.aggregator.request.events().into_iter().map(|event| &event.name);
                names.for_each(|name| self.observer.listed(name));
            }
            Enable(Some(name)) | Disable(Some(name)) => {
                let all = "`stat` enables and disables all events together";
                self.observer.warn(format!("--control: {all}, so leave out '{name}'"));
                return false;
            }
            Unknown(line) => {
                let known = "enable, disable, stop, ping or evlist";
                self.observer.warn(format!("--control: '{line}' is not {known}"));
                return false;
            }
        }
        control.acknowledge();
        command == Stop
    }
}

type Launched = (Schedule, Session<Linux>, Option<Snapshot>);

fn shell(flag: &'static str, line: Option<&str>) -> Result<(), Error> {
    let Some(line) = line else { return Ok(()) };
    let status = Command::new("sh").args(["-c", line]).stdout(std::io::stderr()).status();
    let status = status.map_err(|source| Error::NoShell { flag, source })?;
    if status.success() { Ok(()) } else { Err(Error::HookFailed { flag, status }) }
}
