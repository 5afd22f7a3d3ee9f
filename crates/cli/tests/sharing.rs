//! `c2c`: on recordings with planted answers, on other people's recordings, and on real programs.
//!
//! No verdict here depends on the machine's load. `cargo xtask bench memory` scores live ones.

mod common;
#[path = "sharing/evidence.rs"]
mod evidence;
#[path = "sharing/hardware.rs"]
mod hardware;
#[path = "sharing/inferred.rs"]
mod inferred;
#[path = "sharing/live.rs"]
mod live;
#[path = "sharing/replayed.rs"]
mod replayed;

use common::Folder;
use serde_json::Value;

/// Asserts that every format says that it cannot tell, and why, and that the check does not pass.
#[track_caller]
fn cannot_tell(folder: &Folder, kind: &str, why: &str) {
    let report = |flags: &str| folder.hwtally(&format!("c2c report --symfs . {flags}"));
    let json = report("--format json").ok().json();
    let spots = json["blind_spots"].as_array().into_iter().flatten();
    assert!(spots.into_iter().any(|spot| spot["kind"] == kind), "no {kind} in {json}");
    assert_eq!(json["conclusion"], "cannot-tell");
    for flags in ["", "--format html"] {
        let printed = report(flags).ok().prints("Cannot tell").prints(why).stdout;
        assert!(!printed.contains("No contended"), "{printed}");
    }
    report("--format csv").ok().says(why);
    report("--fail-on-sharing").exits(1).says("cannot tell");
}

#[track_caller]
fn is_clear(folder: &Folder) {
    let report = |flags: &str| folder.hwtally(&format!("c2c report --symfs . {flags}")).ok();
    report("--fail-on-sharing").prints("No contended cache lines.");
    assert_eq!(report("--format json").json()["conclusion"], "no-false-sharing");
}

/// The names of the data on the lines that have one of `verdicts`.
fn data<'a>(report: &'a Value, verdicts: &[&str]) -> Vec<&'a str> {
    let lines = report["lines"].as_array().into_iter().flatten();
    let lines = lines.filter(|line| verdicts.iter().any(|verdict| line["verdict"] == *verdict));
    let accesses = lines.flat_map(|line| line["accesses"].as_array().into_iter().flatten());
    accesses.map(|access| access["data"].as_str().unwrap_or("")).collect()
}
