//! Checks this machine's counters, and our ways of reading them, against counts that are known.

mod counting;
mod report;
mod sampling;
mod workloads;

use std::os::fd::OwnedFd;
use std::path::Path;

use hwtally_events::{Machine, Pmu};
use hwtally_linux::process::{Workload, interruption};
use hwtally_linux::record::RingKernel;
use hwtally_linux::record::memory::Allowed;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use self::counting::{BRANCH_MISSES, BRANCHES, CACHE_MISSES, FAULTS, INSTRUCTIONS, Known};
use self::report::Skip;
pub use self::report::{Comparison, Count, Method, Report, Status};
pub use self::workloads::Kind;

/// Noise passes and a fault stays, so a count is wrong only if it is wrong this many times.
const ATTEMPTS: u32 = 4;

/// One check, before it is made.
#[derive(Clone, Copy)]
enum Check {
    Stat(Known),
    /// With its leader.
    Group(&'static str, Known),
    Multiplexing,
    UserRead,
    SampledCycles,
    SampledFaults,
    Memory(Allowed),
}

const SOFTWARE: [Check; 4] = [
    Check::Stat(FAULTS),
    Check::Group("task-clock", FAULTS),
    Check::SampledFaults,
    Check::Memory(Allowed::Inference),
];
const HARDWARE: [Check; 10] = [
    Check::Stat(INSTRUCTIONS),
    Check::Stat(BRANCHES),
    Check::Stat(BRANCH_MISSES),
    Check::Stat(CACHE_MISSES),
    Check::Group("cycles", INSTRUCTIONS),
    Check::Group("instructions", BRANCHES),
    Check::Multiplexing,
    Check::UserRead,
    Check::SampledCycles,
    Check::Memory(Allowed::Hardware),
];

/// Makes every check on the calling thread, and those of hardware once on each core type.
pub fn run(
    kernel: &impl RingKernel<Event = OwnedFd, Workload = Workload>,
    machine: &Machine,
) -> Report {
    let mut results = Vec::new();
    let mut check_all =
        |checks: &[Check], pmu: Option<&Pmu>, hardware, pinned: Result<(), &str>| {
            for check in checks {
                let attempt = || match (pinned, interruption()) {
                    (Err(why), _) => Err(why.into()),
                    (_, Some(_)) => Err("interrupted".into()),
                    _ => check.measure(kernel, machine, pmu),
                };
                let pmu = pmu.filter(|_| machine.is_hybrid()).map(|pmu| pmu.name.clone());
                results.push(check.judge(attempt, pmu, hardware));
            }
        };
    check_all(&SOFTWARE, None, false, Ok(()));
    match sched_getaffinity(None) {
        Ok(allowed) if machine.is_hybrid() => {
            for pmu in machine.core_pmus() {
                let pinned = pin(pmu.cpus().unwrap_or_default(), &allowed);
                check_all(
                    &HARDWARE,
                    Some(pmu),
                    true,
                    pinned.or(Err("we may not run on this core type")),
                );
            }
            let _ = sched_setaffinity(None, &allowed);
        }
        _ => check_all(&HARDWARE, machine.core_pmus().next(), true, Ok(())),
    }
    Report::of(results)
}

fn pin(cpus: &[u32], allowed: &CpuSet) -> rustix::io::Result<()> {
    let mut set = CpuSet::new();
    let cpus = cpus.iter().map(|cpu| *cpu as usize);
    cpus.filter(|cpu| *cpu < CpuSet::MAX_CPU && allowed.is_set(*cpu)).for_each(|cpu| set.set(cpu));
    sched_setaffinity(None, &set)
}

impl Check {
    fn measure(
        self,
        kernel: &impl RingKernel<Event = OwnedFd, Workload = Workload>,
        machine: &Machine,
        pmu: Option<&Pmu>,
    ) -> Result<Count, Skip> {
        match self {
            Self::Stat(known) => counting::stat(kernel, machine, known, None),
            Self::Group(leader, known) => counting::stat(kernel, machine, known, Some(leader)),
            Self::Multiplexing => counting::multiplexed(kernel, machine, pmu),
            Self::UserRead => counting::user_read(kernel, machine, pmu),
            Self::SampledCycles => sampling::cycles(kernel, machine),
            Self::SampledFaults => sampling::faults(kernel, machine),
            Self::Memory(source) => sampling::memory(kernel, machine, source),
        }
    }

    fn judge(
        self,
        attempt: impl Fn() -> Result<Count, Skip>,
        pmu: Option<String>,
        hardware: bool,
    ) -> Comparison {
        let (method, event, workload) = match self {
            Self::Stat(known) => (Method::Stat, known.event, known.workload),
            Self::Group(_, known) => (Method::Group, known.event, known.workload),
            Self::Multiplexing => (Method::Multiplexing, INSTRUCTIONS.event, Kind::Loop),
            Self::UserRead => (Method::UserRead, INSTRUCTIONS.event, Kind::Loop),
            Self::SampledCycles => (Method::Sampling, "cycles", Kind::Loop),
            Self::SampledFaults => (Method::Sampling, FAULTS.event, FAULTS.workload),
            Self::Memory(Allowed::Inference) => {
                (Method::MemorySource, "cpu-clock", Kind::RandomLoads)
            }
            Self::Memory(_) => (Method::MemorySource, "loads", Kind::RandomLoads),
        };
        let (mut outcome, mut attempts) = (attempt(), 1);
        while attempts < ATTEMPTS && outcome.as_ref().is_ok_and(|count| !count.agrees()) {
            (outcome, attempts) = (attempt(), attempts + 1);
        }
        let is_beyond_qemu = hardware && !matches!(event, "cycles" | "instructions");
        let (status, count, reason) = match outcome {
            Ok(count) if count.agrees() => (Status::Ok, Some(count), None),
            Ok(count) if count.measured == 0 && is_beyond_qemu && is_emulated_power() => {
                let reason = "QEMU's emulated POWER PMU counts only cycles and instructions";
                (Status::Skipped, None, Some(reason.to_owned()))
            }
            Ok(count) => (Status::Mismatch, Some(count), None),
            Err(Skip(reason)) => (Status::Skipped, None, Some(reason)),
        };
        Comparison { method, event, workload, hardware, pmu, status, count, attempts, reason }
    }
}

/// Linux offers a real POWER's events there, and the others stay at 0. Under KVM, whose counters
/// are the hardware's, QEMU adds a `hypervisor` node.
fn is_emulated_power() -> bool {
    let tree = Path::new("/proc/device-tree");
    let model = std::fs::read_to_string(tree.join("model")).unwrap_or_default();
    model.contains("emulated by qemu") && !tree.join("hypervisor").exists()
}
