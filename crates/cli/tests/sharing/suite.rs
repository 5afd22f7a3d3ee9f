//! Real programs, over half of them innocent, built and then judged by `c2c -- PROGRAM`.
//!
//! Each runs until its threads have overlapped for long enough, so a busy machine only slows it.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::Path;
use std::sync::Mutex;

use serde_json::Value;

use crate::common::{Folder, Run, needs, needs_program};

/// The harness's status when the machine was too busy for two threads ever to run at once.
const NEVER_OVERLAPPED: i32 = 77;

/// Each program, and how the names of the data that it shares falsely begin.
const GUILTY: [(&str, [&str; 2]); 14] = [
    ("net_stats.c", ["stats.rx", "stats.tx"]),
    ("per_thread_counts.c", ["counts[0]", "counts[3]"]),
    ("reader_beside_writer.c", ["server.requests", "server.limit"]),
    ("neighbouring_locks.c", ["pools.small_lock", "pools.large_lock"]),
    ("shared_mapping.c", ["scoreboard.parent_jobs", "scoreboard.child_jobs"]),
    ("mild.c", ["progress.parsed", "progress.hashed"]),
    ("interleaved.c", ["cells[", "cells["]),
    ("count_matches.c", ["matches[0]", "matches[1]"]),
    ("per_cpu_arrays.c", ["cache_stats.misses[0]", "cache_stats.misses[1]"]),
    ("ring_queue.cpp", ["Ring.head", "Ring.tail"]),
    ("partial_sums.cpp", ["Partial.sum", "Partial.sum"]),
    ("lock_beside_data.cpp", ["Table.busy", "Table.mask"]),
    ("arc_metrics.rs", ["Metrics.hits", "Metrics.misses"]),
    ("scoped_tallies.rs", ["Tally.words", "Tally.words"]),
];

/// Each program, and the data that it must be found to share truly, if any.
const INNOCENT: [(&str, Option<&str>); 16] = [
    ("padded.c", None),
    ("read_only.c", None),
    ("guarded.c", Some("queue.lock")),
    ("test_and_set.cpp", Some("queue.busy")),
    ("sleeping_turns.c", None),
    ("spinning_turns.c", None),
    ("phases.c", None),
    ("one_cpu.c", None),
    ("forked_copies.c", None),
    ("recycled_buffer.c", None),
    ("rare_neighbour.c", None),
    ("shared_count.cpp", Some("tickets.next")),
    ("histogram.cpp", None),
    ("mailbox.cpp", Some("mailbox")),
    ("cache_padded.rs", None),
    ("mutex_ledger.rs", None),
];

/// Two programs at once would only keep each other's threads apart.
static CPUS: Mutex<()> = Mutex::new(());

struct Workshop(Folder);

impl Workshop {
    fn open() -> Option<Self> {
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let decodable = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
        let can_sample =
            || Folder::new().hwtally("c2c record --source inferred -- true").code == Some(0);
        let ready = needs("two CPUs", cpus > 1)
            && ["cc", "c++", "rustc"].into_iter().all(needs_program)
            && needs("x86-64 or aarch64, and leave to sample", decodable && can_sample());
        let workshop = ready.then(|| Self(Folder::new()))?;
        workshop.compile("cc", "harness.c", "-O2 -c -o harness.o");
        Some(workshop)
    }

    fn compile(&self, compiler: &str, source: &str, flags: &str) {
        let source =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sharing/programs").join(source);
        // With the real home folder, where rustup keeps the compiler.
        let mut command = std::process::Command::new(compiler);
        Run::of(command.current_dir(self.0.path()).arg(source).args(flags.split_whitespace())).ok();
    }

    /// The report on one program; nothing if the machine is too busy to run it.
    fn judge(&self, source: &str, level: u8, debug_info: bool) -> Option<Value> {
        let (compiler, flags) = match source.rsplit('.').next() {
            Some("rs") => (
                "rustc",
                format!("--edition 2024 -Copt-level={level} -Clink-arg=harness.o -Clink-arg=-lc"),
            ),
            Some("cpp") => ("c++", format!("-std=c++17 -O{level} harness.o -pthread")),
            _ => ("cc", format!("-O{level} harness.o -pthread")),
        };
        let symbols = match (debug_info, compiler) {
            (true, _) => "-g",
            (false, "rustc") => "-Cstrip=symbols",
            (false, _) => "-s",
        };
        self.compile(compiler, source, &format!("{flags} {symbols} -o program"));
        let alone = CPUS.lock();
        let recorded = self.0.hwtally("c2c record --source inferred -- ./program");
        drop(alone);
        needs("two CPUs that are sometimes free at once", recorded.code != Some(NEVER_OVERLAPPED))
            .then(|| {
                recorded.ok();
                self.0.hwtally("c2c report --format json").ok().json()
            })
    }
}

/// The accesses to the lines that have one of `verdicts`.
fn accesses<'a>(report: &'a Value, verdicts: &[&str]) -> Vec<&'a Value> {
    let lines = report["lines"].as_array().unwrap().iter();
    let lines = lines.filter(|line| verdicts.contains(&line["verdict"].as_str().unwrap()));
    lines.flat_map(|line| line["accesses"].as_array().unwrap()).collect()
}

fn accused(report: &Value) -> Vec<&Value> {
    accesses(report, &["false-sharing", "mixed"])
}

fn names(accesses: &[&Value], name: &str) -> bool {
    accesses.iter().any(|access| access["data"].as_str().is_some_and(|data| data.starts_with(name)))
}

fn finds_the_guilty(level: u8) {
    let Some(workshop) = Workshop::open() else { return };
    let missed = GUILTY.into_iter().filter(|(source, data)| {
        let report = workshop.judge(&format!("guilty/{source}"), level, true);
        report.is_some_and(|report| !data.iter().all(|name| names(&accused(&report), name)))
    });
    // Sampling is chance, and compilers differ in what they describe: nine in ten must be named.
    let missed: Vec<_> = missed.collect();
    assert!(missed.len() * 10 <= GUILTY.len(), "missed at -O{level}: {missed:?}");
}

fn clears_the_innocent(level: u8) {
    let Some(workshop) = Workshop::open() else { return };
    for (source, truly_shared) in INNOCENT {
        let Some(report) = workshop.judge(&format!("innocent/{source}"), level, true) else {
            return;
        };
        assert!(accused(&report).is_empty(), "{source} was accused: {report}");
        let shared = accesses(&report, &["true-sharing"]);
        assert!(truly_shared.is_none_or(|name| names(&shared, name)), "{source}: {report}");
    }
}

#[test]
fn the_guilty_are_named_when_optimised() {
    finds_the_guilty(2);
}

#[test]
fn the_guilty_are_named_when_unoptimised() {
    finds_the_guilty(0);
}

#[test]
fn the_innocent_are_cleared_when_optimised() {
    clears_the_innocent(2);
}

#[test]
fn the_innocent_are_cleared_when_unoptimised() {
    clears_the_innocent(0);
}

#[test]
fn a_stripped_program_is_found_guilty_by_offsets() {
    let Some(workshop) = Workshop::open() else { return };
    let Some(report) = workshop.judge("guilty/net_stats.c", 1, false) else { return };
    for offset in [0, 8] {
        let found = accused(&report).into_iter().find(|access| access["offset"] == offset);
        assert!(
            found.is_some_and(|access| access["data"].is_null() && access["symbol"].is_null()),
            "{report}"
        );
    }
}

#[test]
fn one_step_gives_the_sentence_and_the_status() {
    let Some(workshop) = Workshop::open() else { return };
    workshop.compile("cc", "guilty/net_stats.c", "-O2 -g harness.o -pthread -o program");
    let _alone = CPUS.lock();
    let run = workshop.0.hwtally("c2c --fail-on-sharing -- ./program");
    if needs("two CPUs that are sometimes free at once", run.code != Some(NEVER_OVERLAPPED)) {
        let run = run.exits(3).prints("False sharing: `stats.rx` (thread");
        run.prints("transmit at net_stats.c:").prints("Put them on separate lines.");
    }
    workshop.0.hwtally("c2c --fail-on-sharing -- sh -c 'exit 9'").exits(9);
}
