//! Frequency from samples of `cpuinfo_avg_freq`, which Linux has from 6.15 on.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use hwtally_events::Arch;

use super::report::Gap;
use super::source::{
    CpuTimes, Host, Observation, Source, Unavailable, cpu_times, read_number, require,
};

const SAMPLING: Duration = Duration::from_millis(20);

pub(super) struct TickAverage {
    files: Vec<(u32, PathBuf)>,
    /// On x86, where `proc` is. A CPU that has had no tick for 20 ms shows the frequency that cpufreq
    /// asked for there, so a sample counts only if the CPU has been busy.
    root: Option<PathBuf>,
    times: HashMap<u32, CpuTimes>,
}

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
                _ => Ok((cpu, path)),
            }
        };
        let files = host.cpus.iter().map(file).collect::<Result<_, _>>()?;
        let is_x86 = host.machine.arch == Arch::X86;
        let has_aperf = host.machine.pmu("msr").is_some_and(|msr| msr.event("aperf").is_some());
        require(!is_x86 || has_aperf, "without APERF, cpuinfo_avg_freq is not measured")?;
        Ok(Self { files, root: is_x86.then(|| host.root.to_owned()), times: HashMap::new() })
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

    fn start(&mut self) {
        self.times = self.root.as_deref().map(cpu_times).unwrap_or_default();
    }

    fn observe(&mut self, _: Duration) -> Vec<Observation> {
        let before = std::mem::take(&mut self.times);
        self.start();
        let slept = |cpu: &u32| {
            before.get(cpu).zip(self.times.get(cpu)).is_some_and(|(a, b)| a.busy == b.busy)
        };
        let sample = |(cpu, path): &(u32, PathBuf)| match read_number(path) {
            Ok(_) if slept(cpu) => Gap::Idle.into(),
            Ok(0) => Gap::Idle.into(),
            Ok(kilohertz) => Observation { clock: Ok((kilohertz as f64 * 1e3, 1.0)), awake: None },
            Err(error) if means_idle(&error) => Gap::Idle.into(),
            Err(_) => Gap::Unreadable.into(),
        };
        self.files.iter().map(sample).collect()
    }
}
