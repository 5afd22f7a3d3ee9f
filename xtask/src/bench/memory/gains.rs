//! Sets each verdict beside what the fix really gains.
//!
//! The gain is measured just before and after the recordings, since two virtual CPUs are sometimes
//! the two threads of one core, and sharing then costs little.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::Trial;
use super::programs::{Program, build_all};
use crate::bench::verdict;

/// A fix that makes a program this much faster must be found.
const WORTH_FINDING: f64 = 1.1;
const TARGET: f64 = 0.95;

struct Outcome {
    /// How many times faster the fixed program is: the lesser of two measurements.
    gain: f64,
    /// Without the fix, and with it.
    reports: [Value; 2],
}

pub(super) fn score(trial: &Trial) -> Result<()> {
    let programs = build_all(trial)?;
    if programs.is_empty() {
        return Ok(());
    }
    println!("\n| Program | Gain | Verdict | Cost shown | Findings | Evidence | With its fix |");
    println!("|---|---|---|---|---|---|---|");
    let (mut gaining, mut found, mut needless, mut accused) = (0, 0, 0, 0);
    for program in &programs {
        let outcome = measure(trial, program)?;
        print_row(program, &outcome);
        let [plain, fixed] =
            outcome.reports.map(|it| u32::from(it["conclusion"] == "false-sharing"));
        if outcome.gain >= WORTH_FINDING {
            (gaining, found) = (gaining + 1, found + plain);
        } else {
            needless += plain;
        }
        accused += fixed;
    }
    let (all, met) = (programs.len() as u32, f64::from(found) >= TARGET * f64::from(gaining));
    println!(
        "\nFound {found} of the {gaining} that gain 10% or more; the target is 95%{}.",
        verdict(met)
    );
    println!(
        "Accused {accused} of {all} fixed twins; the target is none{}.",
        verdict(accused == 0)
    );
    println!("Reported {needless} of the {} that gain less.", all - gaining);
    Ok(())
}

fn measure(trial: &Trial, program: &Program) -> Result<Outcome> {
    let time = |command: &[String]| -> Result<Duration> {
        let start = Instant::now();
        trial.shell.cmd(&command[0]).args(&command[1..]).quiet().run()?;
        Ok(start.elapsed())
    };
    let [plain, fixed] = &program.commands;
    let gain = || anyhow::Ok(time(plain)?.div_duration_f64(time(fixed)?));
    let before = gain()?;
    let report = |command, suffix| trial.report(command, &format!("{}{suffix}.data", program.name));
    let reports = [report(plain, "")?, report(fixed, "-padded")?];
    Ok(Outcome { gain: before.min(gain()?), reports })
}

fn print_row(program: &Program, Outcome { gain, reports: [plain, fixed] }: &Outcome) {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let findings = plain["findings"].as_array().into_iter().flatten();
    let findings = Vec::from_iter(findings.filter(|finding| finding["verdict"] != "true-sharing"));
    let evidence = findings.first().and_then(|finding| finding["evidence"].as_array());
    println!(
        "| {} | {gain:.2}× | {} | {:.0}% | {} | {} | {} |",
        program.name,
        word(&plain["conclusion"]),
        plain["false_sharing_percent"].as_f64().unwrap_or(f64::NAN),
        findings.len(),
        Vec::from_iter(evidence.into_iter().flatten().map(word)).join(", "),
        word(&fixed["conclusion"]),
    );
}
