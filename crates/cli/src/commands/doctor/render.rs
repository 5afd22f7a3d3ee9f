//! The diagnosis as text.

use std::io::{self, Write};

use hwtally_counting::verify;
use hwtally_events::{CpuId, Machine, Origin, Pmu};

use crate::output::number::{counted, grouped};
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

pub(super) fn write_verification(
    out: &mut Output,
    machine: &Machine,
    report: &verify::Report,
) -> io::Result<()> {
    let bold = out.style(style::HEADING);
    writeln!(out, "{bold}{}{bold:#}\n", report.finding)?;
    write_machine(out, machine)?;
    writeln!(out)?;
    let names = ["through", "event"].map(Column::Text).into_iter();
    let numbers = ["expected", "measured", "accepted"].map(Column::Number);
    let mut table = Table::new(names.chain(numbers).chain([Column::Text("")])).indent(2);
    let mut reasons: Vec<&String> = Vec::new();
    for result in &report.results {
        let event = result
            .pmu
            .iter()
            .fold(result.event.to_owned(), |event, pmu| format!("{event} [{pmu}]"));
        let numbers = result.count.map_or_else(Default::default, |count| {
            let range = format!("{} … {}", grouped(count.low), grouped(count.high));
            [grouped(count.expected), grouped(count.measured), range]
        });
        let verdict = match (&result.reason, result.status) {
            (Some(reason), _) => {
                reasons.extend((!reasons.contains(&reason)).then_some(reason));
                let number = 1 + reasons.iter().take_while(|known| **known != reason).count();
                Cell::styled(format!("skipped [{number}]"), style::DIM)
            }
            (None, verify::Status::Ok) => Cell::styled("ok", style::GOOD),
            (None, _) => Cell::styled("mismatch", style::BAD),
        };
        let cells = [result.method.label().to_owned(), event].into_iter().chain(numbers);
        table.row(cells.map(Cell::from).chain([verdict]));
    }
    table.write(out)?;
    for (reason, number) in reasons.iter().zip(1..) {
        let gap = if number == 1 { "\n" } else { "" };
        writeln!(out, "{gap}  {bold}[{number}]{bold:#} {}", printable(reason))?;
    }
    if report.results.iter().any(|result| result.status == verify::Status::Mismatch) {
        writeln!(out, "\nFor a bug report: hwtally doctor --verify --format json")?;
    }
    Ok(())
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
