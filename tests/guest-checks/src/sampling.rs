//! `record` and `report`, on programs/split.c. The recordings go to /out, with their reports, for
//! the host to repeat.

use anyhow::{Result, ensure};

use crate::command::{json, list, shell};
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[
    ("record -g on cycles finds 75/25", frame_pointers),
    ("DWARF stacks reach main", dwarf),
    ("addresses are inferred from timer samples", inference),
    ("waits are within 5% of the program's own timing", crate::waits::against_own_timing),
    ("the kernel's symbols are saved", save_kernel_symbols),
];

fn frame_pointers() -> Result<String> {
    record("frame-pointers", "-g -e cycles -c 200003 -- split")
}

fn dwarf() -> Result<String> {
    // QEMU's POWER PMU loses every sample that asks for the stack's contents.
    let event = if IS_ARM { "cycles" } else { "cpu-clock" };
    record("dwarf", &format!("--call-graph dwarf,2048 -e {event} -c 500009 -- split-frameless"))
}

/// On programs/neighbours.c. An emulator's CPUs may never run at once, so the verdict is not checked.
fn inference() -> Result<String> {
    if !IS_ARM {
        return Ok("not tried, as POWER's code is not decoded".into());
    }
    shell("hwtally c2c record --source inferred -o /tmp/inferred.data -- neighbours")?;
    let report =
        json("hwtally mem report -i /tmp/inferred.data --sort symbol_daddr --format json")?;
    let samples = |name: &str| {
        let rows = list(&report["events"][0]["rows"]).iter().filter(|row| row["data"] == name);
        rows.filter_map(|row| row["samples"].as_u64()).sum::<u64>()
    };
    let (links, counts) = (samples("node.next"), samples("node.hits"));
    ensure!(links >= 20 && counts >= 20, "too few samples name the two fields: {report}");
    let sharing = json("hwtally c2c report -i /tmp/inferred.data --format json")?;
    let (conclusion, watched) = (&sharing["conclusion"], &sharing["inference"]["lines_watched"]);
    Ok(format!("{links} at node.next and {counts} at node.hits; {conclusion}, {watched} watched"))
}

fn save_kernel_symbols() -> Result<String> {
    let lines = shell("grep -i ' [tw] ' /proc/kallsyms | tee /out/kallsyms | wc -l")?;
    ensure!(lines.trim().parse::<u32>()? > 1000, "/proc/kallsyms names {lines} functions");
    Ok(format!("{} functions", lines.trim()))
}

fn record(name: &str, flags: &str) -> Result<String> {
    let file = format!("/out/{name}");
    shell(&format!("hwtally record -o {file}.data {flags}"))?;
    let report =
        format!("hwtally report -i {file}.data --children --sort dso,symbol --format json");
    let report = json(&format!("{report} > {file}.json && cat {file}.json"))?;
    let event = &report["events"][0];
    let period = |symbol: &str, key: &str| {
        let row = list(&event["rows"]).iter().find(|row| row["symbol"] == symbol);
        row.and_then(|row| row[key].as_f64()).unwrap_or(0.0)
    };
    let in_spin = period("spin", "period");
    let mostly_spin = in_spin > 0.9 * event["period"].as_f64().unwrap_or(f64::INFINITY);
    ensure!(
        mostly_spin && event["samples"].as_u64() > Some(200),
        "too few samples in spin: {event}"
    );

    let [heavy, light, both, main] = ["heavy", "light", "both", "main"]
        .map(|name| 100.0 * period(name, "children_period") / in_spin);
    let found = format!("heavy {heavy:.1}%, light {light:.1}%, both {both:.1}%, main {main:.1}%");
    ensure!((heavy - 75.0).abs() < 3.0 && (light - 25.0).abs() < 3.0, "{found}");
    ensure!(both >= 100.0 && main >= 100.0, "some stacks in spin stop short: {found}");
    Ok(format!("{found} of spin's share of {} samples", event["samples"]))
}
