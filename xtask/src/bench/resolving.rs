//! What recording costs a program, and how fast a large program's memory reports are.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::timing::{Cost, Runner};
use super::verdict;

/// Turns of each side. They alternate, so that a slow spell of the machine falls on both.
const TURNS: usize = 9;
const COMPILES: usize = 3;
const RUN: [&str; 6] = ["run", "-o", "run.txt", "--recording", "run.data", "--"];
const MOST_MEGABYTES: u64 = 400;

/// Arithmetic and loads that hit the cache, in each of `argv[1]` threads. It prints the nanoseconds
/// that they took to the file `elapsed`.
const THREADS: &str = r#"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static void *work(void *seed) {
    unsigned long x = (unsigned long)seed, table[512] = {0};
    for (long i = 0; i < 600000000; i++) x = x * 6364136223846793005 + table[i & 511]++;
    return (void *)x;
}
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
int main(int count, char **words) {
    pthread_t threads[2];
    long start = now();
    for (long i = 0; i < atoi(words[1]); i++) pthread_create(&threads[i], 0, work, (void *)i);
    for (long i = 0; i < atoi(words[1]); i++) pthread_join(threads[i], 0);
    fprintf(fopen("elapsed", "w"), "%ld", now() - start);
}"#;

/// 2,000 threads that spin until six seconds have passed. With an argument they all start at once.
const CROWD: &str = r#"
#include <pthread.h>
#include <time.h>
static pthread_barrier_t all;
static time_t end;
static void *work(void *waits) {
    unsigned long x = 1;
    if (waits) pthread_barrier_wait(&all);
    while (time(0) < end)
        for (long i = 0; i < 100000; i++) { x = x * 6364136223846793005 + 1; __asm__ volatile("" : "+r"(x)); }
    return (void *)x;
}
int main(int count, char **words) {
    static pthread_t threads[2000];
    end = time(0) + 6;
    pthread_barrier_init(&all, 0, 2000);
    for (int i = 0; i < 2000; i++) pthread_create(&threads[i], 0, work, words[1]);
    for (int i = 0; i < 2000; i++) pthread_join(threads[i], 0);
}"#;

pub(super) fn measure(hwtally: &Path, runner: &Runner, root: &Path) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(&runner.folder);
    for (name, source) in [("threads", THREADS), ("crowd", CROWD)] {
        shell.write_file(format!("{name}.c"), source)?;
        cmd!(shell, "cc -O2 -g -pthread {name}.c -o {name}").quiet().run()?;
    }
    let generator = root.join("../shared/cases/causes/many-generics");
    shell.write_file("big.rs", cmd!(shell, "sh {generator}").read()?)?;
    let rustc = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?).join("bin/rustc");
    let rustc = rustc.to_string_lossy();
    let compile = [&*rustc, "-O", "--crate-type", "lib", "big.rs"];

    slow_down(hwtally, runner)?;
    println!("\n| 2,000 threads under `run` | Samples | Lost | Target |\n|---|---|---|---|");
    for (name, flag) in [("Started in turn", None), ("Started at once", Some("together"))] {
        runner.once(
            hwtally,
            &Vec::from_iter(RUN.into_iter().chain(["./crowd"]).chain(flag)),
            Stdio::null(),
        )?;
        let stats = cmd!(shell, "{hwtally} report -q --stats --format json -i run.data").read()?;
        let stats = &serde_json::from_str::<serde_json::Value>(&stats)?["stats"];
        let [kept, lost] = [&stats["records"]["SAMPLE"], &stats["lost_records"]];
        let (kept, lost) = kept.as_f64().zip(lost.as_f64()).context("`--stats` has no counts")?;
        let percent = 100.0 * lost / (kept + lost);
        println!("| {name} | {kept} | {percent:.1}% | 1%{} |", verdict(percent < 1.0));
    }

    let (mut alone, mut whole) = (Duration::MAX, Duration::MAX);
    for _ in 0..COMPILES {
        alone = alone.min(runner.once(compile[0].as_ref(), &compile[1..], Stdio::null())?.wall);
        whole =
            whole.min(runner.once(hwtally, &[&RUN, &compile[..]].concat(), Stdio::null())?.wall);
    }
    let ratio = whole.div_duration_f64(alone);
    println!(
        "\nrustc takes {alone:.2?} alone, and {whole:.2?} until the result of `run`: {ratio:.2}×. The target is 1.2×{}.",
        verdict(ratio <= 1.2)
    );
    compare_reports(hwtally, runner, &compile)
}

/// By the program's own timing, and the quickest turn of each.
fn slow_down(hwtally: &Path, runner: &Runner) -> Result<()> {
    println!("\n| Slowdown | Alone | `run` | `c2c` | `mem` | Target |\n|---|---|---|---|---|---|");
    for (name, threads) in [("One thread", "1"), ("Two threads", "2")] {
        let mut quickest = [f64::MAX; 4];
        for _ in 0..TURNS {
            for (quickest, command) in quickest.iter_mut().zip(["", "run", "c2c", "mem"]) {
                let line = [&[command], &RUN[1..], &["./threads", threads]].concat();
                match command {
                    "" => runner.once(&runner.folder.join("threads"), &[threads], Stdio::null())?,
                    _ => runner.once(hwtally, &line, Stdio::null())?,
                };
                *quickest = quickest.min(runner.output("elapsed")?.parse()?);
            }
        }
        let [alone, recorded @ ..] = quickest;
        let percents = recorded.map(|time| 100.0 * (time / alone - 1.0));
        let cells = percents.map(|it| format!("{it:.1}%{}", verdict(it < 5.0))).join(" | ");
        println!("| {name} | {:.2} s | {cells} | 5% |", alone / 1e9);
    }
    Ok(())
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
