//! What each source of a CPU's frequency provides.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hwtally_events::{EventError, Machine};
use hwtally_linux::counting::Reason;

use super::report::Gap;

/// Why a source does not work on this machine.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unavailable {
    #[error("{0}")]
    Lacking(String),
    #[error(transparent)]
    Event(#[from] EventError),
    #[error("{0}{remedy}", remedy = .0.remedy().filter(|_| !.0.is_lack_of_support()).map(|r| format!("; {r}")).unwrap_or_default())]
    Uncountable(Reason),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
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

    /// The means that can be believed of the CPU with this index, in hertz.
    fn plausible(&self, _: usize) -> RangeInclusive<f64> {
        0.0..=f64::INFINITY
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

/// A CPU's times in /proc/stat, in seconds.
#[derive(Clone, Copy)]
pub(super) struct CpuTimes {
    pub(super) busy: f64,
    /// Idle, waiting for I/O, or taken by a hypervisor.
    pub(super) asleep: f64,
}

/// For each online CPU. `root` is where `proc` is.
pub(super) fn cpu_times(root: &Path) -> HashMap<u32, CpuTimes> {
    let tick = (rustix::param::clock_ticks_per_second() as f64).recip();
    let of_line = |line: &str| {
        let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        let times: Vec<f64> =
            times.split_whitespace().map_while(|time| time.parse().ok()).collect();
        let [user, nice, system, idle, iowait, _, _, steal, ..] = times[..] else { return None };
        let (busy, asleep) = ((user + nice + system) * tick, (idle + iowait + steal) * tick);
        Some((cpu.parse().ok()?, CpuTimes { busy, asleep }))
    };
    let stat = std::fs::read_to_string(root.join("proc/stat")).unwrap_or_default();
    stat.lines().filter_map(of_line).collect()
}

/// Reads a sysfs file. `parse` gets it without its line end.
pub(super) fn read<T>(path: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<T, Unavailable> {
    let text = std::fs::read_to_string(path);
    let value = text.and_then(|text| parse(text.trim()).ok_or(io::ErrorKind::InvalidData.into()));
    value.map_err(|cause| Unavailable::Unreadable { path: path.to_owned(), cause })
}

pub(super) fn read_number(path: &Path) -> Result<u64, Unavailable> {
    read(path, |text| text.parse().ok())
}

/// Fails with the message unless `holds`.
pub(super) fn require(holds: bool, lacking: impl ToString) -> Result<(), Unavailable> {
    if holds { Ok(()) } else { Err(Unavailable::Lacking(lacking.to_string())) }
}
