//! Counts a controller's turns one after another, and adds them up.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_imx9_ddr::Direction;
use hwtally_linux::counting::{self, Reason, Schedule, Session, Snapshot};
use hwtally_linux::{AttachPoints, Kernel};

use super::controller::{Controller, Masters, Term, Turn};
use super::discovery;
use super::report::{Flow, Interval, MasterTraffic, Peak, Report};
use crate::watch::{Meter, Span};
use crate::{Error, UsageError};

/// Turns are about this long, so that each master is seen several times a second.
const LONGEST_TURN: Duration = Duration::from_millis(10);

/// What to measure.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Whose traffic to show beside the total.
    pub masters: Masters<'a>,
    /// In MT/s, for the peak.
    pub data_rate: Option<u32>,
    /// In bits over all channels, for the peak.
    pub bus_width: Option<u16>,
    /// That property of the device tree's root, if there is one.
    pub compatible: &'a str,
}

/// The memory controller's counters, open.
pub struct TrafficMeter<K: Kernel> {
    controller: Controller,
    peak: Option<Peak>,
    /// One for each turn.
    sessions: Vec<Session<K>>,
    /// The turn that is counting, and where it counts from.
    current: Option<(usize, Snapshot)>,
    /// The turns still to come in this round.
    round: Vec<usize>,
    rounds: u64,
    /// For each term, in this interval and in all.
    recent: Vec<TermCount>,
    overall: Vec<TermCount>,
    warnings: BTreeSet<String>,
    clock_ran: bool,
}

/// A term's count, scaled up for any time that the kernel gave to others.
#[derive(Clone, Copy, Default)]
struct TermCount {
    count: f64,
    /// A step went by without any count.
    has_gap: bool,
    /// The time that `count` stands for.
    seconds: f64,
    /// The time for which it was really counted.
    counted_seconds: f64,
}

impl<K: Kernel> TrafficMeter<K> {
    /// Finds the controller. Each `interval` must be long enough for every turn.
    pub fn open(
        kernel: K,
        machine: &Machine,
        options: Options,
        interval: Duration,
    ) -> Result<Self, Error> {
        let controller = discovery::find(machine, options.compatible, options.masters)?;
        let peak = Peak::choose(options.data_rate, options.bus_width, controller.evaluation_board)?;
        if interval < controller.shortest_interval() {
            let (turns, least_ms) =
                (controller.turns.len(), controller.shortest_interval().as_millis());
            return Err(UsageError::IntervalTooShort { turns, least_ms }.into());
        }
        let sessions = controller.turns.iter().map(|turn| open_turn(kernel.clone(), machine, turn));
        let sums = vec![TermCount::default(); controller.terms.len()];
        Ok(Self {
            sessions: sessions.collect::<Result<_, _>>()?,
            controller,
            peak,
            current: None,
            round: Vec::new(),
            rounds: 0,
            recent: sums.clone(),
            overall: sums,
            warnings: BTreeSet::new(),
            clock_ran: false,
        })
    }

    /// Each round has a new order. In a fixed one, a master that works once a frame could keep
    /// meeting its turn, or keep missing it.
    fn start_next_turn(&mut self) {
        if self.round.is_empty() {
            self.round.extend(0..self.sessions.len());
            self.rounds += 1;
            let hasher = BuildHasherDefault::<DefaultHasher>::new();
            self.round.sort_by_cached_key(|turn| hasher.hash_one((self.rounds, turn)));
        }
        self.current = self.round.pop().map(|turn| (turn, self.sessions[turn].start()));
    }

    fn accumulate(&mut self, turn: usize, from: &Snapshot, to: &Snapshot) {
        let counts = self.sessions[turn].between(from, to);
        for (index, (_, term)) in self.controller.turns[turn].events.iter().enumerate() {
            let reading = counts.reading(index);
            let Some(term) = *term else {
                self.clock_ran |= reading.value > Some(0);
                continue;
            };
            match &reading.reason {
                Some(Reason::Multiplexed | Reason::NeverScheduled) => self.warnings.insert(
                    "another program had the DDR counters for some or all of the time".to_owned(),
                ),
                Some(reason) => self.warnings.insert(format!("a DDR event: {reason}")),
                None => false,
            };
            // With one PMU for each socket, the kernel's times are summed over the sockets.
            let seconds =
                reading.raw.enabled_ns as f64 / 1e9 / counts.events[index].parts.len() as f64;
            for sum in [&mut self.recent[term], &mut self.overall[term]] {
                sum.has_gap |= reading.value.is_none();
                if let Some(count) = reading.value {
                    sum.count += count as f64;
                    sum.seconds += seconds;
                    sum.counted_seconds += seconds * reading.share();
                }
            }
        }
    }

    /// The register to blame, if the controller's clock runs and no traffic has ever been counted.
    fn disabled_by(&self) -> Option<usize> {
        let is_silent = self.clock_ran && self.overall.iter().all(|sum| sum.count == 0.0);
        self.controller.debug19.filter(|_| is_silent)
    }

    fn summarise(&self, sums: &[TermCount], span: Span) -> Interval {
        let flow = |master, direction| {
            let terms = self.controller.terms.iter().zip(sums);
            let own =
                terms.filter(|(term, _)| term.master == master && term.direction == direction);
            self.flow(own, span)
        };
        let masters =
            self.controller.masters.iter().enumerate().map(|(index, name)| MasterTraffic {
                name,
                read: flow(Some(index), Direction::Read),
                write: flow(Some(index), Direction::Write),
            });
        let (read, write) = (flow(None, Direction::Read), flow(None, Direction::Write));
        Interval::new(span, read, write, self.peak, masters.collect())
    }

    fn flow<'a>(&self, terms: impl Iterator<Item = (&'a Term, &'a TermCount)>, span: Span) -> Flow {
        let (mut bytes, mut rate, mut coverage) = (0.0, 0.0, 1.0_f64);
        for (term, sum) in terms {
            if sum.seconds == 0.0 || self.disabled_by().is_some() {
                return Flow::default();
            }
            // Counters that never stop have the exact bytes, even if their clock is not quite ours.
            let missed = sum.has_gap || self.sessions.len() > 1;
            let due = if missed { span.seconds() } else { sum.seconds };
            bytes += term.bytes * sum.count * (due / sum.seconds);
            rate += term.bytes * sum.count / sum.seconds;
            coverage = coverage.min(sum.counted_seconds / due);
        }
        Flow::new(bytes, rate, coverage)
    }
}

impl<K: Kernel> Meter for TrafficMeter<K> {
    type Interval = Interval;
    type Report = Report;

    /// A whole number of rounds.
    fn steps(&self, interval: Duration) -> u32 {
        match self.sessions.len() as u32 {
            1 => 1,
            turns => turns * interval.div_duration_f64(LONGEST_TURN * turns).ceil() as u32,
        }
    }

    fn start(&mut self) {
        self.start_next_turn();
    }

    fn step(&mut self, _: Duration) {
        let Some((turn, from)) = self.current.take() else { return };
        if let [only] = &self.sessions[..] {
            let to = only.snapshot();
            self.accumulate(turn, &from, &to);
            self.current = Some((turn, to));
        } else {
            let to = self.sessions[turn].stop(None);
            self.start_next_turn();
            self.accumulate(turn, &from, &to);
        }
    }

    fn close_interval(&mut self, span: Span) -> Interval {
        let interval = self.summarise(&self.recent, span);
        self.recent.fill(TermCount::default());
        interval
    }

    fn report(&self, span: Span, intervals: Vec<Interval>) -> (Report, Vec<String>) {
        let report = Report {
            controller: self.controller.name.clone(),
            pmus: self.controller.pmus.clone(),
            peak: self.peak,
            turns: self.controller.turns.len(),
            intervals,
            total: self.summarise(&self.overall, span),
        };
        let disabled = self.disabled_by().map(|address| {
            format!(
                "the controller's clock runs, but its bandwidth events stay at 0, so the traffic is \
                 unknown; the boot loader must set bit 21 of DEBUG19, at {address:#x}"
            )
        });
        let warnings = disabled.into_iter().chain(self.warnings.iter().cloned());
        let warnings = warnings.chain(report.warnings()).collect();
        (report, warnings)
    }
}

fn open_turn<K: Kernel>(kernel: K, machine: &Machine, turn: &Turn) -> Result<Session<K>, Error> {
    let events: Vec<&str> = turn.events.iter().map(|(event, _)| event.as_str()).collect();
    let list = if turn.grouped { format!("{{{}}}", events.join(",")) } else { events.join(",") };
    let places = AttachPoints::of_cpus(machine.online.clone());
    let schedule = Schedule::planned(&kernel, machine, &machine.resolve(&[list])?, &places);
    if schedule.requested.len() != events.len() {
        return Err(Error::AmbiguousPmu(events[0].to_owned()));
    }
    let session = Session::open(kernel, machine, &schedule, &places, &counting::Options::default());
    if let Some(reason) = (0..events.len()).find_map(|event| session.absence(event)) {
        let what = "the memory controller's events".to_owned();
        return Err(Error::Uncountable { what, reason: reason.clone() });
    }
    Ok(session)
}
