//! The commands that explain a machine, and the demonstration.

use anyhow::{Result, ensure};

use crate::command::shell;
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[("doctor", doctor), ("list", list), ("demo", demo)];

fn prints(line: &str, wanted: &[&str]) -> Result<String> {
    let text = shell(&format!("{line} 2>&1"))?;
    let lower = text.to_lowercase();
    for word in wanted {
        ensure!(lower.contains(word), "there is no {word:?} in:\n{text}");
    }
    std::fs::write(format!("/out/{}.txt", line.replace(' ', "-")), &text)?;
    Ok(format!("it mentions {}", wanted.join(", ")))
}

fn doctor() -> Result<String> {
    prints("hwtally doctor", &[if IS_ARM { "armv8_pmuv3" } else { "power" }])
}

fn list() -> Result<String> {
    prints(
        "hwtally list",
        &["cycles", "task-clock", if IS_ARM { "inst_retired" } else { "pm_cyc" }],
    )
}

fn demo() -> Result<String> {
    prints("hwtally demo", &["instructions"])
}
