//! How the elapsed time divides, and the findings: what any view of a run opens with.

mod advice;
mod summary;

pub use advice::{advice, reader};
use hwtally_analysis::findings::{Division, Findings, Time};
use itertools::Itertools;
pub use summary::{summary, title};

use crate::block::{Block, Text};
use crate::number::{rounded_percent, si};
use crate::style;

/// A smaller percentage of the elapsed time is not mentioned.
const LEAST_PERCENT: f64 = 1.0;

/// The opening blocks. `command` turns a [`reader`] into the command line for this recording.
pub fn lead(findings: &Findings, command: impl Fn(&str) -> Option<String>) -> Vec<Block> {
    let mut blocks =
        vec![Text { style: style::HEADING, ..Text::new(division(&findings.time)) }.into()];
    for finding in &findings.findings {
        let title = format!("{}:", title(&finding.cause));
        blocks.push(Block::Gap);
        blocks.push(Text::labelled(title, style::WARNING, summary(finding, &findings.time)).into());
        blocks.push(Text::new(advice(finding)).indented().into());
        let more = command(&reader(finding)).map(|command| format!("More: {command}"));
        blocks.extend(more.map(|more| Text::styled(more, style::DIM).indented().into()));
    }
    if findings.findings.is_empty() {
        blocks.push(Text::new(why_none(&findings.time)).into());
    }
    blocks
}

fn division(time: &Time) -> String {
    let Division { user, kernel, unsampled, blocked, runnable, idle } = time.division;
    let mut parts = [
        (user, "running its code"),
        (kernel, "in the kernel"),
        (blocked, "blocked"),
        (runnable, "waiting for a CPU"),
        (idle, "idle"),
        (unsampled, "running unsampled"),
    ];
    parts.sort_by_key(|(ns, _)| std::cmp::Reverse(*ns));
    let parts = parts.iter().map(|(ns, words)| (time.percent(*ns), words));
    let parts = parts.filter(|(percent, _)| *percent >= LEAST_PERCENT);
    let parts =
        parts.map(|(percent, words)| format!("{} {words}", rounded_percent(percent))).join(", ");
    let elapsed = si(time.elapsed_ns as f64 / 1e9, "s");
    if parts.is_empty() {
        format!("{elapsed} elapsed")
    } else {
        format!("{elapsed} elapsed: {parts}")
    }
}

fn why_none(time: &Time) -> &'static str {
    /// Less CPU time than this gives too few samples for a finding.
    const SHORT_NS: u64 = 20_000_000;
    let Division { user, kernel, unsampled, blocked, runnable, idle } = time.division;
    match [user + kernel + runnable, unsampled, blocked, idle].iter().position_max() {
        Some(3) => "No finding: it was mostly waiting for work.",
        _ if time.elapsed_ns < SHORT_NS => "No finding: the run was too short to tell.",
        Some(1) => "No finding: too little of its running time has samples.",
        Some(2) => "No finding: its waits are spread over many places, or too short to place.",
        _ => "No finding: no one function, lock or wait has a tenth of the time.",
    }
}
