//! The commands that explain a machine, and the demonstration.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::command::{json, list, shell};
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[("doctor", doctor), ("list", events), ("demo", demo)];

fn named<'a>(rows: &'a Value, name: &str) -> Result<&'a Value> {
    let has_name =
        |row: &&Value| row["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name));
    list(rows).iter().find(has_name).with_context(|| format!("{name} is missing"))
}

fn doctor() -> Result<String> {
    shell("hwtally doctor > /out/doctor.txt")?;
    let report = json("hwtally doctor --format json")?;
    for name in ["hardware-events", "sampling", "whole-cpus", "kernel-symbols"] {
        let check = named(&report["checks"], name)?;
        ensure!(check["status"] == "works", "{check}");
    }
    let (pmu, expected) = match IS_ARM {
        true => ("armv8_pmuv3", json!({"general": 6, "fixed": 1})),
        false => ("cpu", json!({"general": 4, "fixed": 2})),
    };
    let counters = &named(&report["machine"]["pmus"], pmu)?["counters"];
    ensure!(*counters == expected, "{pmu} has {counters}, not {expected}");
    Ok(format!("hardware events work, on {counters}"))
}

fn events() -> Result<String> {
    let events = &json("hwtally list --format json")?["events"];
    let native = if IS_ARM { "inst_retired" } else { "pm_run_inst_cmpl" };
    for name in ["cycles", "task-clock", native] {
        let event = named(events, name)?;
        ensure!(event["available"] == true, "{event}");
    }
    // QEMU's PMCEID leaves this one out.
    ensure!(
        named(events, "l1d_cache_refill").is_err(),
        "an event that cannot be counted is listed"
    );
    Ok(format!("{} events, with {native} among them", list(events).len()))
}

fn demo() -> Result<String> {
    let text =
        shell("hwtally demo > /out/demo.txt 2>&1; status=$?; cat /out/demo.txt; exit $status")?;
    for wanted in ["instructions per cycle", "hwtally_demo::encrypt"] {
        ensure!(text.contains(wanted), "there is no {wanted:?} in:\n{text}");
    }
    Ok("it counts instructions and finds the hot function".into())
}
