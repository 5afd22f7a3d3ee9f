//! Frequency from samples of `cpuinfo_avg_freq`, which Linux has from 6.15 on.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::report::Gap;
use super::source::{Host, Observation, Source, Unavailable, read_number, require};

const SAMPLING: Duration = Duration::from_millis(20);

pub(super) struct TickAverage(Vec<PathBuf>);

impl TickAverage {
    pub(super) fn open(host: &Host) -> Result<Self, Unavailable> {
        let file = |&cpu: &u32| {
            let path = host.of_cpu(cpu, "cpufreq/cpuinfo_avg_freq");
            require(
                path.exists(),
                format!("CPU {cpu} has no cpufreq/cpuinfo_avg_freq (new in Linux 6.15)"),
            )?;
            match read_number(&path) {
                Err(error) if !means_idle(&error) => Err(error),
                _ => Ok(path),
            }
        };
        host.cpus.iter().map(file).collect::<Result<_, _>>().map(Self)
    }
}

/// The kernel answers EAGAIN when every CPU that shares the clock is idle.
fn means_idle(error: &Unavailable) -> bool {
    matches!(error, Unavailable::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::WouldBlock)
}

impl Source for TickAverage {
    fn longest_step(&self) -> Option<Duration> {
        Some(SAMPLING)
    }

    fn start(&mut self) {}

    fn observe(&mut self, _: Duration) -> Vec<Observation> {
        let sample = |path: &PathBuf| match read_number(path) {
            Ok(0) => Gap::Idle.into(),
            Ok(kilohertz) => Observation { clock: Ok((kilohertz as f64 * 1e3, 1.0)), awake: None },
            Err(error) if means_idle(&error) => Gap::Idle.into(),
            Err(_) => Gap::Unreadable.into(),
        };
        self.0.iter().map(sample).collect()
    }
}
