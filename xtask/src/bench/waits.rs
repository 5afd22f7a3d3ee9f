//! How near `waits` comes to a program's own timing, and what `run` costs one that switches often.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const FUNCTIONS: [&str; 4] = ["nap", "await_reply", "enter", "await_event"];
const TRIES: usize = 5;

/// The figure after `name` in what the program wrote.
fn figure(timing: &str, name: &str) -> Result<f64> {
    let figure = timing.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    figure.with_context(|| format!("there is no {name} in:\n{timing}"))
}

pub(super) fn measure(hwtally: &Path, root: &Path) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(root.join("target/bench"));
    let source = root.join("tests/guest-checks/programs/waits.c");
    println!("\n| Waits of | Built with | Largest error (target 5%) |\n|---|---|---|");
    for flag in ["-fno-omit-frame-pointer", "-fomit-frame-pointer"] {
        cmd!(shell, "cc -O2 -g -pthread {flag} {source} -o waits").quiet().run()?;
        for (microseconds, rounds) in [("1000", "250"), ("10000", "25")] {
            let waits =
                cmd!(shell, "{hwtally} waits --format json -- ./waits {microseconds} {rounds}");
            let output = waits.output()?;
            let error = largest_error(&String::from_utf8(output.stderr)?, &output.stdout)?;
            println!("| {microseconds} µs | {flag} | {:.1}% |", 100.0 * error);
        }
    }
    println!("\n| Switches a second | Cost of `run` (target 5%) | Backs off |\n|---|---|---|");
    // A round is two switches, so it should take 200 µs.
    let trial = cmd!(shell, "taskset -c 0 ./waits switch 100000 2500").read_stderr()?;
    let loops = 100_000.0 * 200e3 * 2500.0 / figure(&trial, "elapsed")?;
    for (loops, rounds) in [(loops as u64, 10_000), (0, 100_000)] {
        cost(&shell, hwtally, &loops.to_string(), rounds)?;
    }
    Ok(())
}

fn largest_error(timing: &str, report: &[u8]) -> Result<f64> {
    let report: serde_json::Value = serde_json::from_slice(report)?;
    let waits = report["waits"].as_array().context("the report has no waits")?;
    FUNCTIONS.into_iter().try_fold(0.0, |largest, function| {
        let here = waits.iter().filter(|wait| wait["function"] == function);
        let found: f64 = here.filter_map(|wait| wait["ns"].as_f64()).sum();
        Ok((found / figure(timing, function)? - 1.0).abs().max(largest))
    })
}

/// On one CPU, where a switch costs least and so recording it shows most.
fn cost(shell: &Shell, hwtally: &Path, loops: &str, rounds: u32) -> Result<()> {
    let program = ["taskset", "-c", "0", "./waits", "switch", loops, &rounds.to_string()];
    let (mut alone, mut recorded, mut backs_off) = (f64::MAX, f64::MAX, false);
    for _ in 0..TRIES {
        alone = alone.min(figure(&cmd!(shell, "env {program...}").read_stderr()?, "elapsed")?);
        let timing = cmd!(shell, "{hwtally} run -o run.txt -- {program...}").read_stderr()?;
        recorded = recorded.min(figure(&timing, "elapsed")?);
        backs_off |= timing.contains("switched threads over");
    }
    let (rate, cost) = (2e9 * f64::from(rounds) / alone, 100.0 * (recorded / alone - 1.0));
    println!("| {rate:.0} | {cost:.1}% | {} |", if backs_off { "yes" } else { "no" });
    Ok(())
}
