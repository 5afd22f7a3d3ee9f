//! What a machine can measure, what blocks the rest, and the remedy.

mod check;
mod described;
mod limits;
mod probe;

pub use check::{Check, Obstacle, Status};
use hwtally_events::{Arch, CpuId, Machine, Origin, Pmu};
use hwtally_linux::Kernel;
use serde_json::{Value, json};

/// Probes a live machine, and adds what that shows to its description. Any other is judged by its
/// description alone.
pub fn examine(kernel: &impl Kernel, machine: &mut Machine) -> Vec<Check> {
    if machine.origin != Origin::Live {
        return described::checks(machine);
    }
    machine.guest |= kernel.circumstances().guest;
    probe::size_unknown_cores(kernel, machine);
    probe::checks(kernel, machine).into_iter().chain(limits::checks(machine)).collect()
}

/// The one sentence to take away. The first two checks are of software and hardware events.
pub fn finding(machine: &Machine, checks: &[Check]) -> String {
    if machine.origin != Origin::Live {
        return "This is what the machine's description says. Nothing was tried.".to_owned();
    }
    let failure = |check: &Check| {
        let fails = matches!(check.status, Status::Blocked | Status::Absent);
        check.obstacle.as_ref().filter(|_| fails).map(|obstacle| obstacle.reason.clone())
    };
    let blocked = checks.iter().filter(|check| check.status == Status::Blocked).count();
    match (checks.first().and_then(failure), checks.get(1).and_then(failure), blocked) {
        (Some(reason), ..) => format!("Nothing can be measured: {reason}."),
        (_, Some(reason), _) => {
            format!("Software events work, but hardware events do not: {reason}.")
        }
        (_, _, 0) => "Hardware events work, and nothing is blocked.".to_owned(),
        _ => "Hardware events work, but some of what this machine has is blocked.".to_owned(),
    }
}

/// The machine and its checks, as JSON.
pub fn document(machine: &Machine, checks: &[Check]) -> Value {
    let pmu = |pmu: &Pmu| {
        json!({
            "name": pmu.name,
            "type": pmu.kind,
            "core": pmu.core.is_some(),
            "counters": pmu.core.and_then(|core| core.counters),
            "cpus": pmu.cpus().or(pmu.cpumask()),
            "identifier": pmu.identifier(),
        })
    };
    let check = |check: &Check| {
        let obstacle = check.obstacle.as_ref();
        json!({
            "name": check.ability,
            "status": check.status,
            "detail": check.detail,
            "cause": obstacle.map(|obstacle| obstacle.cause),
            "reason": obstacle.map(|obstacle| &obstacle.reason),
            "remedy": obstacle.and_then(|obstacle| obstacle.remedy.as_ref()),
        })
    };
    let arch = match machine.arch {
        Arch::X86 => Some("x86"),
        Arch::Arm => Some("arm"),
        Arch::Power => Some("power"),
        Arch::Other => None,
    };
    json!({
        "finding": finding(machine, checks),
        "machine": {
            "arch": arch,
            "cpu_name": machine.cpu_name,
            "cpu_id": (machine.cpu != CpuId::Unknown).then(|| machine.cpu.to_string()),
            "online": machine.online,
            "guest": machine.guest,
            "paranoid": machine.paranoid,
            "nmi_watchdog": machine.nmi_watchdog,
            "pmus": machine.pmus.iter().map(pmu).collect::<Value>(),
        },
        "checks": checks.iter().map(check).collect::<Value>(),
    })
}
