//! The diagnosis, for people and as JSON.

use std::io::{self, Write};

use hwtally_events::{Arch, CpuId, Machine, Origin, Pmu};
use serde_json::{Value, json};

use super::check::{Check, Obstacle, Status};
use crate::output::number::counted;
use crate::output::table::{Cell, Column, Table};
use crate::output::text::printable;
use crate::output::{Output, json, style};

pub(super) fn write_text(out: &mut Output, machine: &Machine, checks: &[Check]) -> io::Result<()> {
    let obstacles = distinct_obstacles(checks);
    let bold = out.style(style::HEADING);
    writeln!(out, "{bold}{}{bold:#}\n", printable(&finding(machine, checks)))?;
    write_machine(out, machine)?;
    writeln!(out)?;
    let mut table = Table::new([Column::Text(""); 3]).indent(2);
    for check in checks {
        let (word, colour) = match check.status {
            Status::Works => ("works", style::GOOD),
            Status::Present => ("present", style::GOOD),
            Status::Limited => ("limited", style::WARNING),
            Status::Blocked => ("blocked", style::BAD),
            Status::Absent => ("absent", style::DIM),
        };
        let number = obstacles.iter().position(|known| Some(*known) == check.obstacle.as_ref());
        let reference = number.map(|index| format!("[{}] ", index + 1)).unwrap_or_default();
        let detail = format!("{reference}{}", check.detail);
        table.row([
            Cell::from(check.ability.label()),
            Cell::styled(word, colour),
            Cell::from(detail.trim_end()),
        ]);
    }
    table.write(out)?;
    for (index, obstacle) in obstacles.iter().enumerate() {
        let gap = if index == 0 { "\n" } else { "" };
        writeln!(out, "{gap}  {bold}[{}]{bold:#} {}", index + 1, printable(&obstacle.reason))?;
        if let Some(remedy) = &obstacle.remedy {
            writeln!(out, "      remedy: {remedy}")?;
        }
    }
    Ok(())
}

/// One cause often stands in the way of several things. It is told once.
fn distinct_obstacles(checks: &[Check]) -> Vec<&Obstacle> {
    let mut distinct = Vec::new();
    for obstacle in checks.iter().filter_map(|check| check.obstacle.as_ref()) {
        if !distinct.contains(&obstacle) {
            distinct.push(obstacle);
        }
    }
    distinct
}

/// The one sentence to take away. The first two checks are of software and hardware events.
fn finding(machine: &Machine, checks: &[Check]) -> String {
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

fn write_machine(out: &mut Output, machine: &Machine) -> io::Result<()> {
    let id = (machine.cpu != CpuId::Unknown).then(|| machine.cpu.to_string());
    let cpus = (!matches!(machine.origin, Origin::Model(_)))
        .then(|| counted(machine.online.len() as u64, "CPU"));
    let guest = machine.guest.then(|| "under a hypervisor".to_owned());
    let cpu: Vec<_> =
        [Some(machine.cpu_name.clone()), id, cpus, guest].into_iter().flatten().collect();
    let family = |(name, pmus): (&str, Vec<&Pmu>)| match pmus.len() {
        1 => name.to_owned(),
        boxes => format!("{name} ({boxes})"),
    };
    let pmus: Vec<_> = machine.pmu_families().into_iter().map(family).collect();
    let paranoid = machine.paranoid.map(|level| format!("perf_event_paranoid is {level}"));
    let watchdog = machine
        .nmi_watchdog
        .map(|on| format!("the NMI watchdog is {}", if on { "on" } else { "off" }));
    let settings: Vec<_> = [paranoid, watchdog].into_iter().flatten().collect();
    let dim = out.style(style::DIM);
    for (label, parts) in [("CPU", cpu), ("PMUs", pmus), ("settings", settings)] {
        if !parts.is_empty() {
            writeln!(out, "  {dim}{label:8}{dim:#}  {}", printable(&parts.join(", ")))?;
        }
    }
    Ok(())
}

pub(super) fn write_json(out: &mut Output, machine: &Machine, checks: &[Check]) -> io::Result<()> {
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
    let document = json!({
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
    });
    json::write(out, &document, &[])
}
