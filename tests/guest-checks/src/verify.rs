//! `doctor --verify`, as an ordinary user.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::command::{json, list, shell};
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[("doctor --verify", verify)];

const NOBODY: u32 = 65534;

fn verify() -> Result<String> {
    // Debian's kernel starts at 3, which forbids an ordinary user everything.
    shell("echo 2 > /proc/sys/kernel/perf_event_paranoid")?;
    if IS_ARM {
        shell("echo 1 > /proc/sys/kernel/perf_user_access")?;
    }
    let output = Command::new("hwtally")
        .args(["doctor", "--verify", "--format", "json"])
        .uid(NOBODY)
        .gid(NOBODY)
        .output()?;
    std::fs::write("/out/verify.json", &output.stdout)?;
    let report = json("cat /out/verify.json")?;
    let results = list(&report["verify"]["results"]);
    ensure!(output.status.success(), "it ended with {}: {}", output.status, report["verify"]);
    // QEMU has these, so none may be skipped.
    let mut found = Vec::new();
    for result in results {
        let has_event = result["hardware"] == false
            || result["event"] == "cycles"
            || result["event"] == "instructions";
        if has_event && (IS_ARM || result["method"] != "user-read") {
            ensure!(result["status"] == "ok", "{result}");
            let count = &result["count"];
            found.push(format!(
                "{} {} of {}",
                result["method"], count["measured"], count["expected"]
            ));
        }
    }
    ensure!(found.len() >= 8, "too few checks: {results:?}");
    Ok(found.join(", "))
}
