//! Frequency from perf events: APERF and MPERF, or plain cycles.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use hwtally_events::Arch;
use hwtally_linux::counting::{Options, Raw, Reason, Schedule, Session, Snapshot};
use hwtally_linux::{AttachPoints, Kernel};

use super::report::Gap;
use super::source::{CpuTimes, Host, Observation, Source, Unavailable, cpu_times, require};

/// Below these, the rounding of idle time, or cycles spent polling while idle, would swamp the rest.
const LEAST_BUSY_SHARE: f64 = 0.5;
const LEAST_BUSY_SECONDS: f64 = 0.08;

/// `N` events, open on each CPU.
struct PerCpu<K: Kernel, const N: usize> {
    session: Session<K>,
    cpus: Vec<u32>,
    /// Which of the `N` each open event is. On a hybrid CPU each has an instance per core type.
    origins: Vec<usize>,
    last: Option<Snapshot>,
}

impl<K: Kernel, const N: usize> PerCpu<K, N> {
    fn open(kernel: K, host: &Host, list: &str) -> Result<Self, Unavailable> {
        let groups = host.machine.resolve(&[list])?;
        let origins: Vec<_> =
            groups.iter().flat_map(|group| &group.events).map(|e| e.origin).collect();
        let (schedule, places) =
            (Schedule::as_written(&groups), AttachPoints::of_cpus(host.cpus.to_vec()));
        let session = Session::open(kernel, host.machine, &schedule, &places, &Options::default());
        let mut absences = (0..origins.len()).filter_map(|event| session.absence(event));
        if let Some(reason) = absences.find(|reason| **reason != Reason::NoCpu) {
            return Err(Unavailable::Uncountable(reason.clone()));
        }
        Ok(Self { session, cpus: host.cpus.to_vec(), origins, last: None })
    }

    fn start(&mut self) {
        self.last = Some(self.session.start());
    }

    /// Each CPU's counts since the last call, if all its events ran.
    fn read(&mut self) -> Vec<Option<[Raw; N]>> {
        let now = self.session.snapshot();
        let counts = self.session.between(self.last.as_ref().unwrap_or(&now), &now);
        self.last = Some(now);
        let mut by_cpu: HashMap<_, [Raw; N]> = HashMap::new();
        for (event, origin) in counts.events.iter().zip(&self.origins) {
            for part in &event.parts {
                by_cpu.entry(part.place.cpu).or_insert([Raw::default(); N])[*origin] = part.raw;
            }
        }
        let all_ran = |raws: &[Raw; N]| raws.iter().all(|raw| raw.running_ns > 0);
        self.cpus.iter().map(|cpu| by_cpu.remove(&Some(*cpu)).filter(all_ran)).collect()
    }
}

/// While a CPU is awake, APERF counts its cycles and MPERF counts at the rate of the TSC.
pub(super) struct Aperf<K: Kernel>(PerCpu<K, 3>);

impl<K: Kernel> Aperf<K> {
    pub(super) fn open(kernel: K, host: &Host) -> Result<Self, Unavailable> {
        let msr = host.machine.pmu("msr");
        let has = |name| msr.is_some_and(|pmu| pmu.event(name).is_some());
        require(
            has("aperf") && has("mperf"),
            "the kernel lists no msr/aperf/ and msr/mperf/ events",
        )?;
        PerCpu::open(kernel, host, "{msr/aperf/,msr/mperf/,msr/tsc/}").map(Self)
    }
}

impl<K: Kernel> Source for Aperf<K> {
    fn start(&mut self) {
        self.0.start();
    }

    fn observe(&mut self, _: Duration) -> Vec<Observation> {
        let observe = |raws: Option<[Raw; 3]>| {
            let Some(raws @ [.., Raw { value: 1.., running_ns, .. }]) = raws else {
                return Gap::Unreadable.into();
            };
            // Registers that restart, as across a suspend, show as an impossibly large advance.
            if raws.iter().any(|raw| raw.value.cast_signed() < 0) {
                return Gap::Reset.into();
            }
            let [aperf, mperf, tsc] = raws.map(|raw| raw.value as f64);
            let tsc_hertz = tsc / running_ns as f64 * 1e9;
            let woke = aperf > 0.0 && mperf > 0.0;
            let clock = woke.then(|| (tsc_hertz * aperf / mperf, mperf)).ok_or(Gap::Idle);
            Observation { clock, awake: Some((mperf / tsc).min(1.0)) }
        };
        self.0.read().into_iter().map(observe).collect()
    }
}

/// The cycle counter stops while a CPU sleeps, and /proc/stat says for how long that was.
pub(super) struct Cycles<K: Kernel> {
    cycles: PerCpu<K, 1>,
    root: PathBuf,
    times: HashMap<u32, CpuTimes>,
}

impl<K: Kernel> Cycles<K> {
    pub(super) fn open(kernel: K, host: &Host) -> Result<Self, Unavailable> {
        // An idle POWER thread spins for a while before it sleeps. `G` and `H` take in guests too.
        let event = if host.machine.arch == Arch::Power { "cycles:GHI" } else { "cycles:GH" };
        let cycles = PerCpu::open(kernel, host, event)?;
        let times = cpu_times(host.root);
        require(!times.is_empty(), "/proc/stat has no idle times")?;
        Ok(Self { cycles, root: host.root.to_owned(), times })
    }
}

impl<K: Kernel> Source for Cycles<K> {
    fn start(&mut self) {
        self.cycles.start();
        self.times = cpu_times(&self.root);
    }

    fn observe(&mut self, _: Duration) -> Vec<Observation> {
        let (counts, times) = (self.cycles.read(), cpu_times(&self.root));
        let observe = |(cpu, raws): (&u32, Option<[Raw; 1]>)| {
            let [raw] = raws?;
            let (cycles, seconds) = (raw.estimate()? as f64, raw.enabled_ns as f64 / 1e9);
            let busy = (seconds - (times.get(cpu)?.asleep - self.times.get(cpu)?.asleep))
                .clamp(0.0, seconds);
            let clock = if cycles == 0.0 {
                Err(Gap::Idle)
            } else if busy < LEAST_BUSY_SECONDS.max(LEAST_BUSY_SHARE * seconds) {
                Err(Gap::TooBrief)
            } else {
                Ok((cycles / busy, busy))
            };
            Some(Observation { clock, awake: Some(busy / seconds) })
        };
        let each = self.cycles.cpus.iter().zip(counts).map(observe);
        let observations = each.map(|seen| seen.unwrap_or(Gap::Unreadable.into())).collect();
        self.times = times;
        observations
    }
}
