//! The diagnosis as text.

use std::io::{self, Write};

use hwtally_counting::verify;
use hwtally_events::{CpuId, Machine, Origin, Pmu};

use crate::output::Output;
use hwtally_counting::doctor::{self, Check, Status};
use hwtally_view::number::{counted, grouped};
use hwtally_view::style;
use hwtally_view::table::{Cell, Column, Table};
use hwtally_view::text::printable;

pub(super) fn write_text(out: &mut Output, machine: &Machine, checks: &[Check]) -> io::Result<()> {
    write_heading(out, &doctor::finding(machine, checks), machine)?;
    let mut notes = Footnotes::default();
    let mut table = Table::new([Column::Text(""); 3]).indent(2);
    for check in checks {
        let (word, colour) = match check.status {
            Status::Works => ("works", style::GOOD),
            Status::Present => ("present", style::GOOD),
            Status::Limited => ("limited", style::WARNING),
            Status::Blocked => ("blocked", style::BAD),
            Status::Absent => ("absent", style::DIM),
        };
        let obstacle = check.obstacle.as_ref();
        let reference = obstacle
            .map(|one| notes.mark(&one.reason, one.remedy.as_deref()) + " ")
            .unwrap_or_default();
        let detail = format!("{reference}{}", check.detail);
        table.row([
            Cell::from(check.ability.label()),
            Cell::styled(word, colour),
            Cell::from(detail.trim_end()),
        ]);
    }
    table.write(out)?;
    notes.write(out)
}

/// Reasons, each with its remedy. One that applies to several rows is given once.
#[derive(Default)]
struct Footnotes<'a>(Vec<(&'a str, Option<&'a str>)>);

impl<'a> Footnotes<'a> {
    fn mark(&mut self, reason: &'a str, remedy: Option<&'a str>) -> String {
        let note = (reason, remedy);
        self.0.extend((!self.0.contains(&note)).then_some(note));
        format!("[{}]", 1 + self.0.iter().take_while(|known| **known != note).count())
    }

    fn write(&self, out: &mut Output) -> io::Result<()> {
        let bold = out.style(style::HEADING);
        for ((reason, remedy), number) in self.0.iter().zip(1..) {
            let gap = if number == 1 { "\n" } else { "" };
            writeln!(out, "{gap}  {bold}[{number}]{bold:#} {}", printable(reason))?;
            remedy.iter().try_for_each(|remedy| writeln!(out, "      remedy: {remedy}"))?;
        }
        Ok(())
    }
}

pub(super) fn write_verification(
    out: &mut Output,
    machine: &Machine,
    report: &verify::Report,
) -> io::Result<()> {
    write_heading(out, &report.finding, machine)?;
    let names = ["through", "event"].map(Column::Text).into_iter();
    let numbers = ["expected", "measured", "accepted"].map(Column::Number);
    let mut table = Table::new(names.chain(numbers).chain([Column::Text("")])).indent(2);
    let mut notes = Footnotes::default();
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
                Cell::styled(format!("skipped {}", notes.mark(reason, None)), style::DIM)
            }
            (None, verify::Status::Ok) => Cell::styled("ok", style::GOOD),
            (None, _) => Cell::styled("mismatch", style::BAD),
        };
        let cells = [result.method.label().to_owned(), event].into_iter().chain(numbers);
        table.row(cells.map(Cell::from).chain([verdict]));
    }
    table.write(out)?;
    notes.write(out)?;
    if report.results.iter().any(|result| result.status == verify::Status::Mismatch) {
        writeln!(out, "\nFor a bug report: hwtally doctor --verify --format json")?;
    }
    Ok(())
}

fn write_heading(out: &mut Output, finding: &str, machine: &Machine) -> io::Result<()> {
    let bold = out.style(style::HEADING);
    writeln!(out, "{bold}{}{bold:#}\n", printable(finding))?;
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
    writeln!(out)
}
