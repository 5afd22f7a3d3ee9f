//! Counts a controller's turns one after another, and adds them up.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::{bail, ensure};
use hwtally_events::Machine;
use hwtally_imx9_ddr::Direction;
use hwtally_linux::counting::{Options, Reason, Schedule, Session, Snapshot};
use hwtally_linux::{AttachPoints, Kernel};

use super::controller::{Controller, Term, Turn};
use super::series::{Flow, Interval, MasterTraffic, Peak};
use crate::watch::{Meter, Span};

/// Turns are about this long, so that each master is seen several times a second.
const LONGEST_TURN: Duration = Duration::from_millis(10);

pub(super) struct TrafficMeter<K: Kernel> {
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
    recent: Vec<Tally>,
    overall: Vec<Tally>,
    troubles: BTreeSet<String>,
}

/// A term's count, scaled up for any time that the kernel gave to others.
#[derive(Clone, Copy, Default)]
struct Tally {
    count: f64,
    /// A step went by without any count.
    has_gap: bool,
    /// The time that `count` stands for.
    seconds: f64,
    /// The time for which it was really counted.
    counted_seconds: f64,
}

impl<K: Kernel> TrafficMeter<K> {
    pub(super) fn open(
        kernel: K,
        machine: &Machine,
        controller: Controller,
        peak: Option<Peak>,
    ) -> anyhow::Result<Self> {
        let sessions = controller.turns.iter().map(|turn| open_turn(kernel.clone(), machine, turn));
        let tallies = vec![Tally::default(); controller.terms.len()];
        Ok(Self {
            sessions: sessions.collect::<anyhow::Result<_>>()?,
            controller,
            peak,
            current: None,
            round: Vec::new(),
            rounds: 0,
            recent: tallies.clone(),
            overall: tallies,
            troubles: BTreeSet::new(),
        })
    }

    pub(super) fn total(&self, span: Span) -> Interval {
        self.summarise(&self.overall, span)
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.troubles.iter().cloned().collect()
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

    fn take_in(&mut self, turn: usize, from: &Snapshot, to: &Snapshot) {
        let counts = self.sessions[turn].between(from, to);
        for (index, (_, term)) in self.controller.turns[turn].events.iter().enumerate() {
            let (Some(term), reading) = (*term, counts.reading(index)) else { continue };
            match &reading.reason {
                Some(Reason::Multiplexed | Reason::NeverScheduled) => self.troubles.insert(
                    "another program had the DDR counters for some or all of the time".to_owned(),
                ),
                Some(reason) => self.troubles.insert(format!("a DDR event: {reason}")),
                None => false,
            };
            // With one PMU for each socket, the kernel's times are summed over the sockets.
            let seconds =
                reading.raw.enabled_ns as f64 / 1e9 / counts.events[index].parts.len() as f64;
            for tally in [&mut self.recent[term], &mut self.overall[term]] {
                tally.has_gap |= reading.value.is_none();
                if let Some(count) = reading.value {
                    tally.count += count as f64;
                    tally.seconds += seconds;
                    tally.counted_seconds += seconds * reading.share();
                }
            }
        }
    }

    fn summarise(&self, tallies: &[Tally], span: Span) -> Interval {
        let flow = |master, direction| {
            let terms = self.controller.terms.iter().zip(tallies);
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

    fn flow<'a>(&self, terms: impl Iterator<Item = (&'a Term, &'a Tally)>, span: Span) -> Flow {
        let (mut bytes, mut rate, mut coverage) = (0.0, 0.0, 1.0_f64);
        for (term, tally) in terms {
            if tally.seconds == 0.0 {
                return Flow::default();
            }
            // Counters that never stop have the exact bytes, even if their clock is not quite ours.
            let missed = tally.has_gap || self.sessions.len() > 1;
            let due = if missed { span.seconds() } else { tally.seconds };
            bytes += term.bytes * tally.count * (due / tally.seconds);
            rate += term.bytes * tally.count / tally.seconds;
            coverage = coverage.min(tally.counted_seconds / due);
        }
        Flow::new(bytes, rate, coverage)
    }
}

impl<K: Kernel> Meter for TrafficMeter<K> {
    type Interval = Interval;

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
            self.take_in(turn, &from, &to);
            self.current = Some((turn, to));
        } else {
            let to = self.sessions[turn].stop(None);
            self.start_next_turn();
            self.take_in(turn, &from, &to);
        }
    }

    fn close_interval(&mut self, span: Span) -> Interval {
        let interval = self.summarise(&self.recent, span);
        self.recent.fill(Tally::default());
        interval
    }
}

fn open_turn<K: Kernel>(kernel: K, machine: &Machine, turn: &Turn) -> anyhow::Result<Session<K>> {
    let events: Vec<&str> = turn.events.iter().map(|(event, _)| event.as_str()).collect();
    let list = if turn.grouped { format!("{{{}}}", events.join(",")) } else { events.join(",") };
    let schedule = Schedule::as_written(&machine.resolve(&[list])?);
    ensure!(schedule.answers.len() == events.len(), "{} names more than one PMU", events[0]);
    let places = AttachPoints::of_cpus(machine.online.clone());
    let session = Session::open(kernel, machine, &schedule, &places, &Options::default());
    if let Some(reason) = (0..events.len()).find_map(|event| session.absence(event)) {
        let remedy = reason.remedy().map(|remedy| format!("\n{remedy}")).unwrap_or_default();
        bail!("cannot count the memory controller's events: {reason}{remedy}");
    }
    Ok(session)
}
