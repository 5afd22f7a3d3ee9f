//! The ways to learn a CPU's frequency, and the choice among them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::ValueEnum;
use hwtally_events::Machine;
use hwtally_linux::Kernel;
use serde::Serialize;

use super::counters::{Aperf, Cycles};
use super::cppc::Cppc;
use super::series::Gap;
use super::tick_average::TickAverage;

/// The sources, best first.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// The APERF and MPERF registers of x86
    Aperf,
    /// ACPI CPPC's feedback counters, which on Arm are usually the AMU's
    Cppc,
    /// Samples of cpufreq's cpuinfo_avg_freq, which on Arm comes from the AMU
    TickAverage,
    /// The cycle counter, over the time not spent idle
    Cycles,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aperf => "aperf",
            Self::Cppc => "cppc",
            Self::TickAverage => "tick-average",
            Self::Cycles => "cycles",
        }
    }

    /// Completes "measured from …".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Aperf => "APERF and MPERF",
            Self::Cppc => "ACPI CPPC's feedback counters",
            Self::TickAverage => "samples of cpuinfo_avg_freq",
            Self::Cycles => "cycles and idle time",
        }
    }

    /// How far to trust it, unless fully.
    pub(super) fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Aperf | Self::Cppc => None,
            Self::TickAverage => Some(
                "these are estimates: each sample covers one scheduler tick, and an idle CPU may \
                 show the frequency of a busy one that shares its clock",
            ),
            Self::Cycles => Some(
                "these are estimates: idle time is known only to 10 ms, so a CPU gets a frequency \
                 only for intervals in which it was mostly busy",
            ),
        }
    }
}

/// What one CPU did in one step.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    /// The mean frequency, and its weight in a longer mean: anything proportional to time awake.
    pub(super) clock: Result<(f64, f64), Gap>,
    /// The share of the step spent awake, if that is known.
    pub(super) awake: Option<f64>,
}

impl From<Gap> for Observation {
    fn from(gap: Gap) -> Self {
        Self { clock: Err(gap), awake: None }
    }
}

pub(super) trait Source {
    /// How long it may go unread, if not for ever.
    fn longest_step(&self) -> Option<Duration> {
        None
    }

    fn start(&mut self);

    /// Each CPU, over the `length` of time since the last call or the start.
    fn observe(&mut self, length: Duration) -> Vec<Observation>;
}

/// The machine, and the CPUs of it to measure.
pub(super) struct Host<'a> {
    pub(super) machine: &'a Machine,
    pub(super) root: &'a Path,
    pub(super) cpus: &'a [u32],
}

impl Host<'_> {
    /// A path in a CPU's sysfs folder.
    pub(super) fn of_cpu(&self, cpu: u32, name: &str) -> PathBuf {
        self.root.join(format!("sys/devices/system/cpu/cpu{cpu}/{name}"))
    }
}

pub(super) fn read_number(path: &Path) -> anyhow::Result<u64> {
    let read = || anyhow::Ok(std::fs::read_to_string(path)?.trim().parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The first source that works, or what is wrong with each.
pub(super) fn find<K: Kernel + 'static>(
    kernel: &K,
    host: &Host,
    wanted: Option<Kind>,
) -> anyhow::Result<(Kind, Box<dyn Source>)> {
    let open = |kind| -> anyhow::Result<Box<dyn Source>> {
        Ok(match kind {
            Kind::Aperf => Box::new(Aperf::open(kernel.clone(), host)?),
            Kind::Cppc => Box::new(Cppc::open(host)?),
            Kind::TickAverage => Box::new(TickAverage::open(host)?),
            Kind::Cycles => Box::new(Cycles::open(kernel.clone(), host)?),
        })
    };
    let mut causes = String::new();
    for &kind in wanted.as_ref().map_or(Kind::value_variants(), std::slice::from_ref) {
        match open(kind) {
            Ok(source) => return Ok((kind, source)),
            Err(cause) => causes += &format!("\n  {}: {cause:#}", kind.name()),
        }
    }
    let next_step = match wanted {
        Some(_) => "leave out --source to try the others",
        None if host.machine.guest => "this is a virtual machine, so measure on its host",
        None => "`hwtally doctor` says what this machine can count",
    };
    bail!("cannot measure the CPUs' frequency{causes}\n{next_step}")
}
