//! The diagnosis as text.

use std::io::{self, Write};

use hwtally_events::{CpuId, Machine, Origin, Pmu};

use crate::output::number::counted;
use crate::output::table::{Cell, Column, Table};
use crate::output::text::printable;
use crate::output::{Output, style};
use hwtally_counting::doctor::{self, Check, Obstacle, Status};

pub(super) fn write_text(out: &mut Output, machine: &Machine, checks: &[Check]) -> io::Result<()> {
    let obstacles = distinct_obstacles(checks);
    let bold = out.style(style::HEADING);
    writeln!(out, "{bold}{}{bold:#}\n", printable(&doctor::finding(machine, checks)))?;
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
