//! Scores the verdicts and names on the tests' programs, over half of which padding would not help.
//!
//! Each runs until its threads have overlapped for long enough, so it needs two CPUs that are
//! mostly idle. The tests judge stored recordings of the same programs.

use anyhow::Result;
use serde_json::Value;
use xshell::cmd;

use super::Trial;

const FOLDER: &str = "crates/cli/tests/sharing/programs";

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

pub(super) fn score(trial: &Trial) -> Result<()> {
    let (shell, programs) = (&trial.shell, trial.root.join(FOLDER));
    let wants = |folder, source| trial.wants(&format!("{FOLDER}/{folder}/{source}"));
    let guilty = Vec::from_iter(GUILTY.into_iter().filter(|it| wants("guilty", it.0)));
    let innocent = Vec::from_iter(INNOCENT.into_iter().filter(|it| wants("innocent", it.0)));
    if guilty.is_empty() && innocent.is_empty() {
        return Ok(());
    }
    cmd!(shell, "cc -O2 -c {programs}/harness.c -o harness.o").quiet().run()?;
    println!("\n| Sharing | Found and named | Cleared | Cannot tell | Accused wrongly |");
    println!("|---|---|---|---|---|");
    let mut wrong = Vec::new();
    for level in ["0", "2"] {
        let judge = |folder, source| report(trial, &format!("{folder}/{source}"), level);
        let (mut found, mut cleared, mut undecided, mut accused) = (0, 0, 0, 0);
        for (source, expected) in &guilty {
            let report = judge("guilty", source)?;
            match expected.iter().all(|name| has(&report, &["false-sharing", "mixed"], name)) {
                true => found += 1,
                false => wrong.push(format!("{source} at -O{level}: {}", report["conclusion"])),
            }
        }
        for (source, truly_shared) in &innocent {
            let report = judge("innocent", source)?;
            match report["conclusion"].as_str() {
                Some("no-false-sharing") => cleared += 1,
                Some("cannot-tell") => undecided += 1,
                _ => {
                    accused += 1;
                    wrong.push(format!("{source} at -O{level}: accused"));
                }
            }
            if let Some(name) = truly_shared.filter(|name| !has(&report, &["true-sharing"], name)) {
                wrong.push(format!("{source} at -O{level}: no true sharing of {name}"));
            }
        }
        let (guilty, innocent) = (guilty.len(), innocent.len());
        println!(
            "| -O{level} | {found} of {guilty} | {cleared} of {innocent} | {undecided} | {accused} |"
        );
    }
    wrong.iter().for_each(|line| println!("- {line}"));
    Ok(())
}

/// Builds and records one program.
fn report(trial: &Trial, name: &str, level: &str) -> Result<Value> {
    let (shell, source) = (&trial.shell, trial.root.join(FOLDER).join(name));
    let build = match source.extension().and_then(|extension| extension.to_str()) {
        Some("rs") => cmd!(
            shell,
            "rustc --edition 2024 -Copt-level={level} -Clink-arg=harness.o -Clink-arg=-lc"
        ),
        Some("cpp") => cmd!(shell, "c++ -std=c++17 -O{level} -pthread harness.o"),
        _ => cmd!(shell, "cc -O{level} -pthread harness.o"),
    };
    let program = format!("./{}-O{level}", name.replace(['/', '.'], "-"));
    build.arg(source).args(["-g", "-o", &program]).quiet().run()?;
    trial.report(std::slice::from_ref(&program), &format!("{program}.data"))
}

/// Whether a line with one of `verdicts` has data whose name starts with `name`.
fn has(report: &Value, verdicts: &[&str], name: &str) -> bool {
    let lines = report["lines"].as_array().into_iter().flatten();
    let lines = lines.filter(|line| verdicts.iter().any(|verdict| line["verdict"] == *verdict));
    let mut accesses = lines.flat_map(|line| line["accesses"].as_array().into_iter().flatten());
    accesses.any(|access| access["data"].as_str().is_some_and(|data| data.starts_with(name)))
}
