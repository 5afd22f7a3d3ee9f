//! Watches a meter interval by interval, for as long as a command runs or until told to stop.
//! `ddr` and `freq` both work this way.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hwtally_linux::Target;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::target::Scope;
use serde::Serialize;

use crate::Error;

/// A stretch of the measurement, in seconds from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Span {
    /// Its start.
    pub start_s: f64,
    /// Its end.
    pub end_s: f64,
}

impl Span {
    /// Its length.
    pub fn seconds(self) -> f64 {
        self.end_s - self.start_s
    }
}

/// The passing of time, and the end of the measurement.
pub trait Clock {
    /// Sets the time to zero and lets the command go.
    fn begin(&mut self) -> Result<(), Error>;
    /// The time since then.
    fn now(&self) -> Duration;
    /// Returns `false` as soon as the measurement is over.
    fn sleep_until(&mut self, time: Duration) -> Result<bool, Error>;
}

/// Something that is read in steps, and reported on by the interval.
pub trait Meter {
    /// What one interval showed.
    type Interval;
    /// What the whole measurement showed.
    type Report;

    /// How many steps an interval of this length needs.
    fn steps(&self, interval: Duration) -> u32;
    /// Starts the first step.
    fn start(&mut self);
    /// Takes in the step that has just ended, and starts the next.
    fn step(&mut self, length: Duration);
    /// Sums up the steps since the last call.
    fn close_interval(&mut self, span: Span) -> Self::Interval;
    /// Sums up every step so far, with the warnings that go with that.
    fn report(&self, span: Span, intervals: Vec<Self::Interval>) -> (Self::Report, Vec<String>);
}

/// Gives each interval, up to `count` of them, to `report`, and returns the span of them all.
pub fn watch<M: Meter>(
    meter: &mut M,
    clock: &mut impl Clock,
    interval: Duration,
    count: Option<u64>,
    mut report: impl FnMut(M::Interval) -> io::Result<()>,
) -> Result<Span, Error> {
    let steps = meter.steps(interval).max(1);
    meter.start();
    clock.begin()?;
    let (mut due, mut now) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..count.unwrap_or(u64::MAX) {
        let start = now;
        // After a stall, such as Ctrl-Z, catching up would give a burst of empty intervals.
        if start > due + interval / 2 {
            due = start;
        }
        let mut going = true;
        for step in 1..=steps {
            going = clock.sleep_until(due + interval * step / steps)?;
            let before = std::mem::replace(&mut now, clock.now());
            meter.step(now - before);
            if !going {
                break;
            }
        }
        due += interval;
        report(
            meter.close_interval(Span { start_s: start.as_secs_f64(), end_s: now.as_secs_f64() }),
        )
        .map_err(Error::Output)?;
        if !going {
            break;
        }
    }
    Ok(Span { start_s: 0.0, end_s: now.as_secs_f64() })
}

/// Real time, which is over when the command ends, or at Ctrl-C.
pub struct RealClock {
    workload: Workload,
    began: Instant,
    end: Option<End>,
}

impl RealClock {
    /// Holds the command, if there is one, ready to run.
    pub fn prepare(command: Vec<OsString>, output: ChildOutput) -> Result<Self, Error> {
        let scope = Scope::Cpus { cpus: None, cgroups: Vec::new() };
        let workload = Workload::prepare(&Target { scope, command }, output)?;
        Ok(Self { workload, began: Instant::now(), end: None })
    }

    /// Ends a command that has outlived its intervals. One that ended by itself gives the status.
    pub fn finish(mut self) -> Result<Option<ExitStatus>, Error> {
        if self.end.is_none() {
            terminate(&mut self.workload)?;
        }
        Ok(self.end.and_then(|end| end.status()))
    }
}

impl Clock for RealClock {
    fn begin(&mut self) -> Result<(), Error> {
        self.began = Instant::now();
        Ok(self.workload.release()?)
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn sleep_until(&mut self, time: Duration) -> Result<bool, Error> {
        self.end = wait(&mut self.workload, Some(self.began + time))?;
        Ok(self.end.is_none())
    }
}

/// The end, or `None` once the deadline has passed.
pub(crate) fn wait(
    workload: &mut Workload,
    deadline: Option<Instant>,
) -> Result<Option<End>, Error> {
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let end = workload.poll(left, &[])?;
        if end.is_some() || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(end);
        }
    }
}

/// Asks the command, if there is one, to end. Gives `false` if it has not after two seconds.
pub(crate) fn terminate(workload: &mut Workload) -> Result<bool, Error> {
    workload.terminate();
    let deadline = Instant::now() + Duration::from_secs(2);
    Ok(workload.child_pid().is_none() || wait(workload, Some(deadline))?.is_some())
}

/// Watches a meter until `end_ms`, and gives its report and warnings as JSON. `pass` makes each
/// stretch of time happen: it gets the time reached and the length of the stretch.
#[cfg(test)]
pub(crate) fn scripted(
    mut meter: impl Meter<Report: Serialize>,
    [interval_ms, end_ms]: [u64; 2],
    pass: impl FnMut(Duration, Duration),
) -> serde_json::Value {
    struct Scripted<F>(Duration, Duration, F);
    impl<F: FnMut(Duration, Duration)> Clock for Scripted<F> {
        fn begin(&mut self) -> Result<(), Error> {
            Ok(())
        }

        fn now(&self) -> Duration {
            self.0
        }

        fn sleep_until(&mut self, time: Duration) -> Result<bool, Error> {
            let Self(now, end, pass) = self;
            let before = std::mem::replace(now, time.min(*end));
            pass(*now, *now - before);
            Ok(now < end)
        }
    }
    let mut clock = Scripted(Duration::ZERO, Duration::from_millis(end_ms), pass);
    let mut intervals = Vec::new();
    let span = watch(&mut meter, &mut clock, Duration::from_millis(interval_ms), None, |one| {
        intervals.push(one);
        Ok(())
    });
    let (report, warnings) = meter.report(span.unwrap(), intervals);
    let mut json = serde_json::json!(report);
    json["warnings"] = warnings.into();
    json
}
