//! Folds a source's observations into intervals, and those into a total.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::text::ranges;
use hwtally_linux::Kernel;
use hwtally_linux::target::TargetError;

use super::counters::{Aperf, Cycles};
use super::cppc::Cppc;
use super::report::{CpuFrequency, CpuSummary, Gap, Interval, Report, SourceKind};
use super::source::{Host, Observation, Source, Unavailable};
use super::tick_average::TickAverage;
use crate::Error;
use crate::watch::{Meter, Span};

/// A source of frequencies, open.
pub struct FrequencyMeter {
    kind: SourceKind,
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
    /// Opens the first source that works, or the `wanted` one. `root` is where `sys` and `proc` are.
    pub fn open<K: Kernel + 'static>(
        kernel: K,
        machine: &Machine,
        root: &Path,
        cpus: &[u32],
        wanted: Option<SourceKind>,
    ) -> Result<Self, Error> {
        if let Some(&cpu) = cpus.iter().find(|cpu| !machine.online.contains(cpu)) {
            return Err(TargetError::CpuOffline { cpu, online: ranges(&machine.online) }.into());
        }
        let host = &Host { machine, root, cpus };
        let open = |kind| -> Result<Box<dyn Source>, Unavailable> {
            Ok(match kind {
                SourceKind::Aperf => Box::new(Aperf::open(kernel.clone(), host)?),
                SourceKind::Cppc => Box::new(Cppc::open(host)?),
                SourceKind::TickAverage => Box::new(TickAverage::open(host)?),
                SourceKind::Cycles => Box::new(Cycles::open(kernel.clone(), host)?),
            })
        };
        let cpus = cpus.iter().map(|&number| Cpu { number, ..Cpu::default() }).collect();
        let mut causes = Vec::new();
        for kind in
            SourceKind::ALL.into_iter().filter(|kind| wanted.is_none_or(|only| only == *kind))
        {
            match open(kind) {
                Ok(source) => return Ok(Self { kind, source, cpus, faults: BTreeMap::new() }),
                Err(cause) => causes.push(format!("{}: {cause}", <&str>::from(kind))),
            }
        }
        let next_step = match wanted {
            Some(_) => "leave out --source to try the others",
            None if machine.guest => "this is a virtual machine, so measure on its host",
            None => "`hwtally doctor` says what this machine can count",
        };
        Err(Error::NoFrequencySource { causes, next_step })
    }

    fn total(&self, span: Span) -> Interval<CpuSummary> {
        let summary = |cpu: &Cpu| CpuSummary {
            mean: cpu.overall.frequency(cpu.number),
            lowest_hertz: cpu.lowest,
            highest_hertz: cpu.highest,
        };
        Interval { span, cpus: self.cpus.iter().map(summary).collect() }
    }

    fn warnings(&self) -> Vec<String> {
        let fault = |(gap, cpus): (&Gap, &BTreeSet<u32>)| {
            let (what, advice) = match gap {
                Gap::Reset => ("were reset", ""),
                Gap::OutOfRange => (
                    "gave a frequency that it does not have",
                    "; the firmware's scale may be wrong, so try --source cycles",
                ),
                _ => ("could not be read", ""),
            };
            let cpus = ranges(&Vec::from_iter(cpus.iter().copied()));
            format!(
                "the counters of CPU {cpus} {what} in some intervals, which are left out{advice}"
            )
        };
        let caveat = self.kind.caveat().map(str::to_owned);
        caveat.into_iter().chain(self.faults.iter().map(fault)).collect()
    }
}

impl Meter for FrequencyMeter {
    type Interval = Interval;
    type Report = Report;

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
        let close = |(index, cpu): (usize, &mut Cpu)| {
            let mut recent = std::mem::take(&mut cpu.recent);
            if recent
                .frequency(cpu.number)
                .hertz
                .is_some_and(|hertz| !self.source.plausible(index).contains(&hertz))
            {
                recent.worst_gap = Some(Gap::OutOfRange);
            }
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
        Interval { span, cpus: self.cpus.iter_mut().enumerate().map(close).collect() }
    }

    fn report(&self, span: Span, intervals: Vec<Interval>) -> (Report, Vec<String>) {
        (Report { source: self.kind, intervals, total: self.total(span) }, self.warnings())
    }
}
