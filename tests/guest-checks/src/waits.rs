//! `waits`, on programs/waits.c, which times its own waits.

use anyhow::{Context, Result, ensure};

use crate::IS_ARM;
use crate::command::{json, list, shell};

const REASONS: [(&str, &str); 4] =
    [("nap", "sleep"), ("await_reply", "pipe"), ("enter", "lock"), ("await_event", "poll")];

/// An emulator takes a good part of a millisecond over a system call, so the waits are long.
pub(crate) fn against_own_timing() -> Result<String> {
    if !IS_ARM {
        return Ok(
            "not tried, as POWER's stacks cannot be followed without the link register".into()
        );
    }
    let mut worst = 0.0_f64;
    for program in ["waits", "waits-frameless"] {
        let flags = "--format json --recording /tmp/waits.data";
        let report = json(&format!("hwtally waits {flags} -- {program} 100000 8 2> /tmp/timing"))?;
        let timing = shell("cat /tmp/timing")?;
        for (function, reason) in REASONS {
            let own =
                timing.lines().find_map(|line| line.strip_prefix(function)?.trim().parse().ok());
            let own: f64 = own.with_context(|| format!("{program} printed:\n{timing}"))?;
            let waits = list(&report["waits"]).iter();
            let waits =
                waits.filter(|wait| wait["function"] == function && wait["reason"] == reason);
            let found: f64 = waits.filter_map(|wait| wait["ns"].as_f64()).sum();
            worst = worst.max((found / own - 1.0).abs());
            ensure!(
                worst <= 0.05,
                "{function} in {program} waited {own} ns, not {found}: {report}"
            );
        }
    }
    Ok(format!("at most {:.1}% off", 100.0 * worst))
}
