//! Folds a source's observations into intervals, and those into a total.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hwtally_events::format_cpu_list;

use super::series::{CpuFrequency, CpuSummary, Gap, Interval};
use super::source::{Kind, Observation, Source};
use crate::watch::{Meter, Span};

pub(super) struct FrequencyMeter {
    kind: Kind,
    source: Box<dyn Source>,
    cpus: Vec<Cpu>,
    /// The CPUs that have lost an interval to each fault.
    faults: BTreeMap<Gap, BTreeSet<u32>>,
}

#[derive(Default)]
struct Cpu {
    number: u32,
    recent: Mean,
    overall: Mean,
    lowest: Option<f64>,
    highest: Option<f64>,
}

/// Weighted sums, from which the means follow.
#[derive(Clone, Copy, Default)]
struct Mean {
    weighted_hertz: f64,
    weight: f64,
    awake_seconds: f64,
    /// The time for which `awake_seconds` is known.
    seconds: f64,
    worst_gap: Option<Gap>,
}

impl Mean {
    fn of(observation: Observation, length: Duration) -> Self {
        let (hertz, weight) = observation.clock.unwrap_or_default();
        let seconds = observation.awake.map_or(0.0, |_| length.as_secs_f64());
        Self {
            weighted_hertz: hertz * weight,
            weight,
            awake_seconds: observation.awake.unwrap_or(0.0) * seconds,
            seconds,
            worst_gap: observation.clock.err(),
        }
    }

    fn add(&mut self, other: Self) {
        self.weighted_hertz += other.weighted_hertz;
        self.weight += other.weight;
        self.awake_seconds += other.awake_seconds;
        self.seconds += other.seconds;
        self.worst_gap = self.worst_gap.max(other.worst_gap);
    }

    fn frequency(&self, cpu: u32) -> CpuFrequency {
        let hertz = (self.weight > 0.0).then(|| (self.weighted_hertz / self.weight).round());
        let awake = (self.seconds > 0.0).then(|| self.awake_seconds / self.seconds);
        CpuFrequency { cpu, hertz, awake, reason: self.worst_gap.filter(|_| hertz.is_none()) }
    }
}

impl FrequencyMeter {
    pub(super) fn new(kind: Kind, source: Box<dyn Source>, cpus: Vec<u32>) -> Self {
        let cpus = cpus.into_iter().map(|number| Cpu { number, ..Cpu::default() }).collect();
        Self { kind, source, cpus, faults: BTreeMap::new() }
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn total(&self, span: Span) -> Interval<CpuSummary> {
        let summary = |cpu: &Cpu| CpuSummary {
            mean: cpu.overall.frequency(cpu.number),
            lowest_hertz: cpu.lowest,
            highest_hertz: cpu.highest,
        };
        Interval { span, cpus: self.cpus.iter().map(summary).collect() }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let fault = |(gap, cpus): (&Gap, &BTreeSet<u32>)| {
            let what = if *gap == Gap::Reset { "were reset" } else { "could not be read" };
            let cpus = format_cpu_list(&Vec::from_iter(cpus.iter().copied()));
            format!("the counters of CPU {cpus} {what} in some intervals, which are left out")
        };
        self.kind
            .caveat()
            .map(str::to_owned)
            .into_iter()
            .chain(self.faults.iter().map(fault))
            .collect()
    }
}

impl Meter for FrequencyMeter {
    type Interval = Interval;

    fn steps(&self, interval: Duration) -> u32 {
        self.source.longest_step().map_or(1, |step| interval.div_duration_f64(step).ceil() as u32)
    }

    fn start(&mut self) {
        self.source.start();
    }

    fn step(&mut self, length: Duration) {
        for (cpu, observation) in self.cpus.iter_mut().zip(self.source.observe(length)) {
            cpu.recent.add(Mean::of(observation, length));
        }
    }

    fn close_interval(&mut self, span: Span) -> Interval {
        let close = |cpu: &mut Cpu| {
            let mut recent = std::mem::take(&mut cpu.recent);
            if let Some(fault) = recent.worst_gap.filter(|gap| gap.is_fault()) {
                self.faults.entry(fault).or_default().insert(cpu.number);
                recent = Mean { worst_gap: Some(fault), ..Mean::default() };
            }
            cpu.overall.add(recent);
            let frequency = recent.frequency(cpu.number);
            cpu.lowest = cpu.lowest.into_iter().chain(frequency.hertz).reduce(f64::min);
            cpu.highest = cpu.highest.into_iter().chain(frequency.hertz).reduce(f64::max);
            frequency
        };
        Interval { span, cpus: self.cpus.iter_mut().map(close).collect() }
    }
}
