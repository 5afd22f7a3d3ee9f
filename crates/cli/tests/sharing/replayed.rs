//! Stored recordings of compiled programs, with their binaries. `replays/record.sh` makes them.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::Path;

use serde_json::Value;

use crate::common::{Folder, needs_program};
use crate::{cannot_tell, data};

const ACCUSED: &[&str] = &["false-sharing", "mixed"];

fn replay(name: &str) -> Folder {
    let replays = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sharing/replays");
    let folder = Folder::new();
    std::fs::create_dir_all(folder.join("tmp/replays")).unwrap();
    std::fs::copy(replays.join(name), folder.join("tmp/replays").join(name)).unwrap();
    std::fs::copy(replays.join(format!("{name}.data")), folder.join("perf.data")).unwrap();
    folder
}

fn report(folder: &Folder) -> Value {
    folder.hwtally("c2c report --symfs . --format json").ok().json()
}

#[test]
fn falsely_shared_data_is_found_and_named() {
    for (name, expected) in [
        ("net_stats-O2", ["stats.rx", "stats.tx"]),
        ("per_thread_counts-O0", ["counts[0]", "counts[3]"]),
        ("reader_beside_writer-O0", ["server.requests", "server.limit"]),
        ("reader_beside_writer-O2", ["server.requests", "server.limit"]),
        ("shared_mapping-O2", ["scoreboard.parent_jobs", "scoreboard.child_jobs"]),
        ("interleaved-O2", ["cells[", "cells["]),
        ("count_matches-O2", ["matches[0]", "matches[1]"]),
        ("mild-O2", ["progress.parsed", "progress.hashed"]),
        ("lock_beside_data-O2", ["Table.busy", "Table.mask"]),
    ] {
        let report = report(&replay(name));
        let found = data(&report, ACCUSED);
        for start in expected {
            assert!(found.iter().any(|data| data.starts_with(start)), "{name}: {found:?}");
        }
    }
}

#[test]
fn programs_that_padding_would_not_help_are_cleared() {
    for (name, truly_shared) in [
        ("padded-O2", None),
        ("read_only-O0", None),
        ("spinning_turns-O2", None),
        ("phases-O2", None),
        ("forked_copies-O2", None),
        ("rare_neighbour-O2", None),
        ("test_and_set-O2", Some("queue.busy")),
    ] {
        let report = report(&replay(name));
        assert_eq!(report["conclusion"], "no-false-sharing", "{name}: {}", report["blind_spots"]);
        let found = data(&report, &["true-sharing"]);
        assert!(truly_shared.is_none_or(|data| found.contains(&data)), "{name}: {found:?}");
    }
}

#[test]
fn the_sentence_names_the_fields_the_code_and_the_remedy() {
    let run = replay("net_stats-O2").hwtally("c2c report --symfs . --fail-on-sharing").exits(3);
    let run = run.prints("False sharing: `stats.rx` (thread").prints("transmit at net_stats.c:");
    run.prints("Put them on separate lines.").prints("in /tmp/replays/net_stats-O2");
}

#[test]
fn a_stripped_program_is_judged_by_offsets() {
    if !cfg!(target_arch = "x86_64") || !needs_program("strip") {
        return;
    }
    let folder = replay("net_stats-O2");
    folder.run("strip", "tmp/replays/net_stats-O2").ok();
    let line = &report(&folder)["lines"][0];
    assert_eq!(line["verdict"], "false-sharing");
    for offset in [0, 8] {
        let access = line["accesses"].as_array().unwrap().iter().find(|at| at["offset"] == offset);
        let is_by_address =
            |at: &serde_json::Value| at["symbol"].as_str().unwrap().starts_with("net_stats-O2+0x");
        assert!(access.is_some_and(|at| at["data"].is_null() && is_by_address(at)), "{line}");
    }
}

#[test]
fn an_unfinished_recording_clears_nothing() {
    let folder = replay("padded-O2");
    let bytes = std::fs::read(folder.join("perf.data")).unwrap();
    // The data section's size, which is 0 until the recorder has finished.
    let unfinished = [&bytes[..48], &[0; 8], &bytes[56..]].concat();
    std::fs::write(folder.join("perf.data"), unfinished).unwrap();
    cannot_tell(&folder, "incomplete-recording", "part of the recording is missing");
}
