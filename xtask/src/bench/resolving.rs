//! What `run` costs a program, and how fast a large program's memory reports are.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::timing::{Cost, Runner};
use super::verdict;

/// Turns of each side. They alternate, so that a slow spell of the machine falls on both.
const TURNS: usize = 5;
const MOST_MEGABYTES: u64 = 400;

/// A second of arithmetic and of loads that hit the cache, in each of `argv[1]` threads.
const THREADS: &str = r"
#include <pthread.h>
#include <stdlib.h>
static void *work(void *seed) {
    unsigned long x = (unsigned long)seed, table[512] = {0};
    for (long i = 0; i < 600000000; i++) x = x * 6364136223846793005 + table[i & 511]++;
    return (void *)x;
}
int main(int count, char **words) {
    pthread_t threads[2];
    for (long i = 0; i < atoi(words[1]); i++) pthread_create(&threads[i], 0, work, (void *)i);
    for (long i = 0; i < atoi(words[1]); i++) pthread_join(threads[i], 0);
}";

pub(super) fn measure(hwtally: &Path, runner: &Runner, root: &Path) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(&runner.folder);
    shell.write_file("threads.c", THREADS)?;
    cmd!(shell, "cc -O2 -g -pthread threads.c -o threads").quiet().run()?;
    let generator = root.join("../shared/cases/causes/many-generics");
    shell.write_file("big.rs", cmd!(shell, "sh {generator}").read()?)?;
    let rustc = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?).join("bin/rustc");
    let rustc = rustc.to_string_lossy();
    let compile = [&*rustc, "-O", "--crate-type", "lib", "big.rs"];

    println!(
        "\n| Under `run` | Alone | Until its end | Slowdown | Until the result | Ratio | Target |\n\
         |---|---|---|---|---|---|---|"
    );
    for (name, threads) in [("One thread", "1"), ("Two threads", "2")] {
        let times = Times::of(hwtally, runner, &["./threads", threads], TURNS)?;
        println!("| {name} {times} 5%{} |", verdict(times.slowdown() < 5.0));
    }
    let times = Times::of(hwtally, runner, &compile, 2)?;
    println!("| rustc {times} 1.2×{} |", verdict(times.ratio() <= 1.2));
    compare_reports(hwtally, runner, &compile)
}

/// The quickest of each.
struct Times {
    alone: Duration,
    /// The program's own elapsed time under `run`.
    measured: Duration,
    /// That of `run` itself.
    whole: Duration,
}

impl Times {
    fn of(hwtally: &Path, runner: &Runner, command: &[&str], turns: usize) -> Result<Self> {
        let mut best = Self { alone: Duration::MAX, measured: Duration::MAX, whole: Duration::MAX };
        let flags = ["run", "--format", "json", "-o", "run.json", "--recording", "run.data", "--"];
        for _ in 0..turns {
            let program = runner.folder.join(command[0]);
            best.alone = best.alone.min(runner.once(&program, &command[1..], Stdio::null())?.wall);
            let run = runner.once(hwtally, &[&flags, command].concat(), Stdio::null())?;
            best.whole = best.whole.min(run.wall);
            let result: serde_json::Value = serde_json::from_str(&runner.output("run.json")?)?;
            let elapsed = serde_json::from_value(result["time"]["elapsed_ns"].clone())?;
            best.measured = best.measured.min(Duration::from_nanos(elapsed));
        }
        Ok(best)
    }

    /// In percent.
    fn slowdown(&self) -> f64 {
        100.0 * (self.measured.div_duration_f64(self.alone) - 1.0)
    }

    fn ratio(&self) -> f64 {
        self.whole.div_duration_f64(self.alone)
    }
}

impl std::fmt::Display for Times {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [alone, measured, whole] =
            [self.alone, self.measured, self.whole].map(|it| it.as_secs_f64());
        let (slowdown, ratio) = (self.slowdown(), self.ratio());
        write!(
            out,
            "| {alone:.2} s | {measured:.2} s | {slowdown:.1}% | {whole:.2} s | {ratio:.2}× |"
        )
    }
}

fn compare_reports(hwtally: &Path, runner: &Runner, compile: &[&str]) -> Result<()> {
    println!(
        "\n| Of rustc | Time | Against `report` | Target | Memory | Target |\n|---|---|---|---|---|---|"
    );
    // The raw one is what the first format held.
    for (form, flags) in [("resolved", ""), ("raw", "--user-regs --call-graph no")] {
        let line = format!("c2c record -q --source inferred -o rustc.data {flags} --");
        let line = Vec::from_iter(line.split_whitespace().chain(compile.iter().copied()));
        runner.once(hwtally, &line, Stdio::null())?;
        let time = |command: &str| -> Result<Cost> {
            let line = Vec::from_iter(command.split(' ').chain(["-i", "rustc.data"]));
            runner.median(hwtally, &line, "ours")
        };
        let report = time("report")?;
        println!("| `report`, {form} | {} | | | {} MB | |", report.time(), report.megabytes);
        for command in ["c2c report", "mem report"] {
            let cost = time(command)?;
            let ratio = cost.wall.div_duration_f64(report.wall);
            println!(
                "| `{command}`, {form} | {} | {ratio:.1}× | 5×{} | {} MB | {MOST_MEGABYTES} MB{} |",
                cost.time(),
                verdict(ratio <= 5.0),
                cost.megabytes,
                verdict(cost.megabytes <= MOST_MEGABYTES),
            );
        }
    }
    Ok(())
}
