//! `hwtally doctor`, against the real kernel.

use hwtally_events::Machine;
use serde_json::Value;

use crate::common::{BINARY, Folder, Run, needs, needs_program};

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn an_ordinary_user_is_told_which_setting_blocks_what_and_that_it_is_not_the_pmu() {
    let machine = Machine::live().unwrap();
    let report =
        Run::of(Folder::new().unprivileged().args(["doctor", "--format", "json"])).ok().json();
    let usual =
        machine.paranoid == Some(2) && check(&report, "software-events")["status"] == "works";
    if !needs("perf events at perf_event_paranoid 2", usual) {
        return;
    }
    for (name, level) in [("kernel", "paranoid=1"), ("whole-cpus", "paranoid=0")] {
        assert_eq!(check(&report, name)["cause"], "permission");
        assert!(check(&report, name)["remedy"].as_str().unwrap().contains(level));
    }
    if machine.no_core_pmu().is_some() {
        assert_eq!(check(&report, "hardware-events")["cause"], "no-pmu");
        assert_eq!(check(&report, "sampling")["status"], "limited");
    }
}

#[test]
fn a_low_limit_on_open_files_is_found() {
    if needs_program("prlimit") {
        let report = Folder::new()
            .run("prlimit", &format!("--nofile=20 '{BINARY}' doctor --format json"))
            .ok()
            .json();
        assert_eq!(check(&report, "open-files")["cause"], "resource-limit");
    }
}

#[test]
fn a_saved_machine_reads_back_the_same_and_is_never_overwritten() {
    let folder = Folder::new();
    let live = folder.hwtally("doctor --save here --format json").ok().json();
    let saved = folder.hwtally("doctor --machine here --format json").ok().json();
    assert_eq!(saved["machine"], live["machine"]);
    folder.hwtally("doctor --save here").exits(1).says("not empty");
    folder.hwtally("doctor --machine .").exits(1).says("doctor --save");
}

#[test]
fn a_model_is_described_and_nothing_is_claimed_to_work() {
    let run = Folder::new().hwtally("doctor --cpu neoverse-v2").ok();
    assert!(!run.prints("Nothing was tried").prints("Arm SPE").stdout.contains("works"));
}

#[test]
fn an_ordinary_user_can_verify_the_counters_and_is_told_what_was_not_checked() {
    let run =
        Run::of(Folder::new().unprivileged().args(["doctor", "--verify", "--format", "json"]));
    let report = run.json();
    if !needs("perf events", check(&report, "software-events")["status"] == "works") {
        run.exits(1).prints("Nothing could be checked");
        return;
    }
    run.ok();
    let results = report["verify"]["results"].as_array().unwrap();
    assert!(results.iter().all(|result| result["status"] == "ok" || result["reason"].is_string()));
    assert_eq!(results[0]["count"]["expected"], 500);
    if Machine::live().unwrap().no_core_pmu().is_some() {
        Folder::new()
            .hwtally("doctor --verify")
            .ok()
            .prints("No hardware counter could be checked");
    }
    Folder::new().hwtally("doctor --verify --cpu zen4").exits(2);
}
