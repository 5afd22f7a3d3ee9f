//! The findings of `run` and `report`, on programs with a planted cause, as an ordinary user.
//!
//! On a loaded machine the lack of a CPU may rightly come first, so these tests look past it.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

mod common;

use std::path::Path;

use common::{Folder, Run, needs_program};
use serde_json::Value;

fn run(program: &str) -> Option<(Folder, Value)> {
    needs_program("cc").then_some(())?;
    let folder = Folder::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/causes").join(program);
    Run::of(folder.command("cc").args(["-O2", "-g", "-pthread", "-o", "app"]).arg(source)).ok();
    let line = ["run", "-N", "--format", "json", "./app"];
    let result = Run::of(folder.unprivileged().args(line)).ok().json();
    Some((folder, result))
}

/// The first finding's kind and function, if it is not the lack of a CPU.
#[track_caller]
fn assert_cause(result: &Value, kind: &str, function: &str) -> Value {
    let findings = result["findings"].as_array().unwrap();
    let first = findings.iter().find(|it| it["kind"] != "cpu-starved").unwrap_or(&findings[0]);
    assert!(first["kind"] == kind || first["kind"] == "cpu-starved", "{findings:#?}");
    assert_eq!(first["function"], function, "{findings:#?}");
    first.clone()
}

#[test]
fn a_lock_that_is_held_across_a_sleep_leads_in_run_and_in_every_report() {
    let Some((folder, result)) = run("log_under_mutex.c") else { return };
    let lock = assert_cause(&result, "lock", "append");
    assert!(lock["data"].as_str().unwrap().starts_with("journal.lock"), "{lock}");
    assert_eq!(lock["next"], "hwtally waits");

    let report = folder.hwtally("report --format json").ok().json();
    assert_cause(&report, "lock", "append");
    let time = &report["time"];
    let parts = time["elapsed_parts"].as_object().unwrap().values();
    let sum: f64 = parts.map(|part| part.as_f64().unwrap()).sum();
    assert!((sum / time["elapsed_ns"].as_f64().unwrap() - 1.0).abs() < 0.05, "{time}");

    folder
        .hwtally("report -i perf.data")
        .ok()
        .prints("Lock: ")
        .prints("hwtally waits -i perf.data");
    folder.hwtally("report --format html").ok().prints("holds it while it sleeps");
    for line in ["report --stdio", "report --comms app"] {
        assert!(!folder.hwtally(line).ok().stdout.contains("Lock: "), "{line}");
    }
}

#[test]
fn a_library_s_time_belongs_to_its_caller() {
    let Some((_folder, result)) = run("strlen_in_loop.c") else { return };
    assert_cause(&result, "compute", "count_vowels");
}

#[test]
fn idle_threads_are_no_finding() {
    let Some((_folder, result)) = run("idle_pool.c") else { return };
    assert_cause(&result, "compute", "render");
    let kinds = result["findings"].as_array().unwrap().iter().map(|it| &it["kind"]);
    assert!(kinds.into_iter().all(|kind| kind != "wait" && kind != "lock"), "{result:#}");
}

#[test]
fn time_in_the_kernel_is_found_without_samples_of_it() {
    let Some((_folder, result)) = run("stat_each_time.c") else { return };
    assert_cause(&result, "kernel", "read_config");
}

#[test]
fn short_lived_processes_belong_to_the_code_that_starts_them() {
    let Some((_folder, result)) = run("shell_each_time.c") else { return };
    let mut findings = result["findings"].as_array().unwrap().iter();
    let kernel = findings.find(|it| it["kind"] == "kernel").unwrap();
    assert_eq!(kernel["function"], "prepare_folder", "{result:#}");
    assert!(kernel["summary"].as_str().unwrap().contains("short-lived processes"), "{kernel}");
}

#[test]
fn a_loop_that_only_polls_memory_is_a_wait() {
    let Some((_folder, result)) = run("busy_wait.c") else { return };
    let mut findings = result["findings"].as_array().unwrap().iter();
    let spinning =
        findings.find(|it| it["function"] == "await_item" && it["kind"] != "cpu-starved");
    assert_eq!(spinning.unwrap()["kind"], "wait", "{result:#}");
}
