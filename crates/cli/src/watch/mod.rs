//! Watches a meter interval by interval, for as long as a command runs or until told to stop.
//! `ddr` and `freq` both work this way.

pub(crate) mod printer;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use hwtally_linux::Target;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::target::Scope;
use hwtally_view::plots::Point;
use serde::Serialize;

use crate::exit;
use crate::output::{Output, page};

const DEFAULT_INTERVAL_MS: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Csv,
    Html,
}

#[derive(clap::Args)]
#[group(id = "watch")]
pub(crate) struct Args {
    /// Print every MS milliseconds [default: 1000 without a command]
    #[arg(short = 'I', long, alias = "interval-print", value_name = "MS")]
    #[arg(value_parser = clap::value_parser!(u32).range(10..))]
    interval: Option<u32>,

    /// Stop after this many intervals, and end the command if there is one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    interval_count: Option<u64>,

    /// Write text or a page of plots for people, or JSON or CSV for programs
    #[arg(long, value_enum, default_value = "text")]
    pub(crate) format: Format,

    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Measure the whole system for as long as this runs; without it, until Ctrl-C
    #[arg(value_name = "COMMAND", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub(crate) fn pace(&self) -> Pace {
        let interval = Duration::from_millis(self.interval.unwrap_or(DEFAULT_INTERVAL_MS).into());
        Pace { interval, count: self.interval_count }
    }

    /// Whether text and CSV have a line for each interval, as well as the total.
    pub(crate) fn shows_intervals(&self) -> bool {
        self.interval.is_some() || self.interval_count.is_some() || self.command.is_empty()
    }

    pub(crate) fn output(&self) -> anyhow::Result<Output> {
        if self.format == Format::Html {
            page::require("html")?;
        }
        Output::create(self.output.as_deref())
    }

    /// Holds the command, if there is one, ready to run.
    pub(crate) fn clock(&self) -> anyhow::Result<RealClock> {
        let to_stdout = self.output.as_deref().is_none_or(|path| path == Path::new("-"));
        let keep_clean = to_stdout && self.format != Format::Text;
        let output = if keep_clean { ChildOutput::ToStderr } else { ChildOutput::Inherit };
        let scope = Scope::Cpus { cpus: None, cgroups: Vec::new() };
        let workload = Workload::prepare(&Target { scope, command: self.command.clone() }, output)?;
        Ok(RealClock { workload, began: Instant::now(), end: None })
    }
}

/// How long the intervals are, and how many of them there may be.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    pub(crate) interval: Duration,
    pub(crate) count: Option<u64>,
}

/// A stretch of the measurement, in seconds from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Span {
    pub(crate) start_s: f64,
    pub(crate) end_s: f64,
}

impl Span {
    pub(crate) fn seconds(self) -> f64 {
        self.end_s - self.start_s
    }

    pub(crate) fn point(self, value: Option<f64>) -> Point {
        Point { start: self.start_s, end: self.end_s, value }
    }
}

/// The passing of time, and the end of the measurement.
pub(crate) trait Clock {
    /// Sets the time to zero and lets the command go.
    fn begin(&mut self) -> anyhow::Result<()>;
    fn now(&self) -> Duration;
    /// Returns `false` as soon as the measurement is over.
    fn sleep_until(&mut self, time: Duration) -> anyhow::Result<bool>;
}

/// Something that is read in steps, and reported on by the interval.
pub(crate) trait Meter {
    type Interval;

    /// How many steps an interval of this length needs.
    fn steps(&self, interval: Duration) -> u32;
    fn start(&mut self);
    /// Takes in the step that has just ended, and starts the next.
    fn step(&mut self, length: Duration);
    /// Sums up the steps since the last call.
    fn close_interval(&mut self, span: Span) -> Self::Interval;
}

/// Gives each interval to `report`, and returns the span of them all.
pub(crate) fn watch<M: Meter>(
    meter: &mut M,
    clock: &mut impl Clock,
    pace: Pace,
    mut report: impl FnMut(M::Interval) -> io::Result<()>,
) -> anyhow::Result<Span> {
    let steps = meter.steps(pace.interval).max(1);
    meter.start();
    clock.begin()?;
    let (mut due, mut now) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..pace.count.unwrap_or(u64::MAX) {
        let start = now;
        // After a stall, such as Ctrl-Z, catching up would give a burst of empty intervals.
        if start > due + pace.interval / 2 {
            due = start;
        }
        let mut going = true;
        for step in 1..=steps {
            going = clock.sleep_until(due + pace.interval * step / steps)?;
            let before = std::mem::replace(&mut now, clock.now());
            meter.step(now - before);
            if !going {
                break;
            }
        }
        due += pace.interval;
        report(
            meter.close_interval(Span { start_s: start.as_secs_f64(), end_s: now.as_secs_f64() }),
        )?;
        if !going {
            break;
        }
    }
    Ok(Span { start_s: 0.0, end_s: now.as_secs_f64() })
}

pub(crate) struct RealClock {
    workload: Workload,
    began: Instant,
    end: Option<End>,
}

impl RealClock {
    /// Ends a command that has outlived its intervals. One that ended by itself gives the status.
    pub(crate) fn finish(mut self) -> anyhow::Result<ExitCode> {
        const GRACE: Duration = Duration::from_secs(1);
        let status = self.end.and_then(|end| end.status());
        if self.end.is_none() && self.workload.child_pid().is_some() {
            self.workload.terminate();
            self.sleep_until(self.now() + GRACE)?;
        }
        Ok(status.map_or(ExitCode::SUCCESS, exit::of_program))
    }
}

impl Clock for RealClock {
    fn begin(&mut self) -> anyhow::Result<()> {
        self.began = Instant::now();
        Ok(self.workload.release()?)
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn sleep_until(&mut self, time: Duration) -> anyhow::Result<bool> {
        loop {
            self.end = self.workload.poll(Some(time.saturating_sub(self.now())), &[])?;
            if self.end.is_some() || self.now() >= time {
                return Ok(self.end.is_none());
            }
        }
    }
}

/// A clock that calls a function to make each stretch of time happen.
#[cfg(test)]
pub(crate) struct ScriptedClock<F> {
    now: Duration,
    end: Duration,
    pass: F,
}

#[cfg(test)]
impl<F: FnMut(Duration, Duration)> ScriptedClock<F> {
    /// `pass` gets the time reached and the length of the stretch that led there.
    pub(crate) fn until(end: Duration, pass: F) -> Self {
        Self { now: Duration::ZERO, end, pass }
    }
}

#[cfg(test)]
impl<F: FnMut(Duration, Duration)> Clock for ScriptedClock<F> {
    fn begin(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn sleep_until(&mut self, time: Duration) -> anyhow::Result<bool> {
        let before = std::mem::replace(&mut self.now, time.min(self.end));
        (self.pass)(self.now, self.now - before);
        Ok(self.now < self.end)
    }
}
