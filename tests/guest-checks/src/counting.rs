//! `stat`, on a program whose length is known.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::command::{json, list, stat, values};
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[
    ("stat with no flags", defaults),
    ("stat counts a loop", counts_a_loop),
    ("more events than counters are planned", too_many_are_planned),
    ("more events than counters are scaled", too_many_are_scaled),
    ("--rerun counts them all", rerun),
];

/// The length of programs/loop.S. QEMU takes one cycle for each instruction.
const LOOP: u64 = 200_000_005;
const TOO_MANY: usize = 14;

fn error_percent(count: u64) -> f64 {
    100.0 * count.abs_diff(LOOP) as f64 / LOOP as f64
}

/// Requires every event to have `status` and to be within `limit` percent of the loop's length.
fn all_within(events: &[Value], expected: usize, status: &str, limit: f64) -> Result<String> {
    let counts = values(events)?;
    let worst = counts.iter().copied().map(error_percent).fold(0.0, f64::max);
    let statuses: Vec<_> = events.iter().map(|event| event["status"].as_str()).collect();
    ensure!(statuses == vec![Some(status); expected], "expected {expected} {status}: {statuses:?}");
    ensure!(worst <= limit, "{counts:?} are not all within {limit}% of {LOOP}");
    Ok(match worst {
        0.0 => format!("{expected} events, each exactly {LOOP}"),
        _ => format!("{expected} events, at worst {worst:.2}% from {LOOP}"),
    })
}

/// On POWER, the counts include the kernel's work whatever the filter says.
const UNSCALED_LIMIT: f64 = if IS_ARM { 0.0 } else { 2.0 };

/// QEMU counts only these two events, so they are repeated.
fn too_many() -> String {
    ["instructions:u,cycles:u"; TOO_MANY / 2].join(",")
}

fn defaults() -> Result<String> {
    let mut events = stat("", "loop")?;
    events.retain(|event| event["name"] == "cycles" || event["name"] == "instructions");
    let counts = values(&events)?;
    let close = counts.iter().all(|count| error_percent(*count) <= 5.0);
    ensure!(counts.len() == 2 && close, "cycles and instructions are {counts:?}, not about {LOOP}");
    Ok(format!("{counts:?}, with the kernel's share"))
}

fn counts_a_loop() -> Result<String> {
    all_within(&stat("-e cycles:u,instructions:u", "loop")?, 2, "counted", UNSCALED_LIMIT)
}

fn too_many_are_planned() -> Result<String> {
    let plan = json(&format!("hwtally plan --format json -e {}", too_many()))?;
    let sizes: Vec<_> =
        list(&plan["groups"]).iter().map(|group| list(&group["events"]).len()).collect();
    ensure!(sizes.len() > 1 && sizes.iter().sum::<usize>() == TOO_MANY, "{plan}");
    Ok(format!("groups of {sizes:?}"))
}

fn too_many_are_scaled() -> Result<String> {
    all_within(&stat(&format!("-e {}", too_many()), "loop")?, TOO_MANY, "scaled", 5.0)
}

fn rerun() -> Result<String> {
    let events = stat(&format!("--rerun -e {}", too_many()), "loop")?;
    all_within(&events, TOO_MANY, "counted", UNSCALED_LIMIT)
}
