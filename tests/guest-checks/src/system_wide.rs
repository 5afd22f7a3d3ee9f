//! `-a`, `-C` and `-G` on two CPUs. The workload always runs on CPU 1, in the cgroup `busy`.

use anyhow::{Result, ensure};

use crate::command::{json, list, shell, stat, value, values};
use crate::{Check, stand_in};

pub(crate) const CHECKS: &[Check] = &[
    ("two CPUs and two cgroups", prepare),
    ("stat -a", stat_everywhere),
    ("stat -a -A", stat_each_cpu),
    ("stat -C", || stat_tells_apart("-C 1 -e page-faults", "-C 0 -e page-faults")),
    ("stat -G", || stat_tells_apart("-a -e page-faults -G busy", "-a -e page-faults -G idle")),
    ("record -a", record_everywhere),
    ("record -C", || record_tells_apart("-C 1", "-C 0")),
    ("record -G", || record_tells_apart("-a -G busy", "-a -G idle")),
    ("top -a", top_everywhere),
    ("as perf: FlameGraph and aperf", stand_in::flame_graphs),
    ("as perf: rustc-perf", stand_in::two_events),
    ("as perf: gProfiler", stand_in::rotation),
    ("as perf: topdown-tool", stand_in::controlled_counts),
    ("as perf: stat record and report", stand_in::stored_counts),
];

/// What programs/faults.c takes. Starting it takes some more.
const FAULTS: u64 = 3000;

fn placed(program: &str) -> String {
    format!("sh -c 'echo $$ > /sys/fs/cgroup/busy/cgroup.procs && exec taskset -c 1 {program}'")
}

fn saw_workload(faults: u64) -> bool {
    (FAULTS..FAULTS + 1000).contains(&faults)
}

fn prepare() -> Result<String> {
    shell("mkdir /sys/fs/cgroup/busy /sys/fs/cgroup/idle")?;
    let online = shell("cat /sys/devices/system/cpu/online")?;
    ensure!(online.trim() == "0-1", "the CPUs online are {online}");
    Ok("made".into())
}

fn stat_everywhere() -> Result<String> {
    let counts = values(&stat("-a -e page-faults,cycles,instructions", &placed("faults"))?)?;
    let found = format!("page faults, cycles and instructions are {counts:?}");
    let &[faults, cycles, instructions] = counts.as_slice() else { anyhow::bail!(found) };
    ensure!(saw_workload(faults) && cycles.min(instructions) > 100 * FAULTS, found);
    Ok(found)
}

fn stat_each_cpu() -> Result<String> {
    let rows = stat("-a -A -e page-faults", &placed("faults"))?;
    let on = |cpu: u32| rows.iter().filter(|row| row["cpu"] == cpu).map(value).sum::<Result<u64>>();
    let (first, second) = (on(0)?, on(1)?);
    let found = format!("{first} page faults on CPU 0 and {second} on CPU 1");
    ensure!(rows.len() == 2 && first < 1000 && saw_workload(second), found);
    Ok(found)
}

fn stat_tells_apart(with: &str, without: &str) -> Result<String> {
    let faults =
        |flags| -> Result<u64> { Ok(values(&stat(flags, &placed("faults"))?)?.iter().sum()) };
    let (inside, outside) = (faults(with)?, faults(without)?);
    let found = format!("{inside} page faults where the workload ran and {outside} elsewhere");
    ensure!(saw_workload(inside) && outside < 1000, found);
    Ok(found)
}

/// The samples that fell in programs/split.c's loop.
fn samples_in_spin(flags: &str) -> Result<u64> {
    shell(&format!(
        "hwtally record -o all.data -e cycles -c 500009 {flags} -- {}",
        placed("split")
    ))?;
    let report = json("hwtally report -i all.data --sort comm,symbol --format json")?;
    let rows = list(&report["events"][0]["rows"]).iter();
    let rows = rows.filter(|row| row["comm"] == "split" && row["symbol"] == "spin");
    Ok(rows.filter_map(|row| row["samples"].as_u64()).sum())
}

fn record_everywhere() -> Result<String> {
    let samples = samples_in_spin("-a")?;
    ensure!(samples > 100, "only {samples} samples are in the workload");
    Ok(format!("{samples} samples in the workload"))
}

/// The delay is longer than the run, so one table is printed, at the end.
fn top_everywhere() -> Result<String> {
    let flags = "-a --stdio -d 3600 -e cycles -c 500009 -n --sort comm,symbol";
    let table = shell(&format!("hwtally top {flags} -- {}", placed("split")))?;
    let row = table.lines().find(|line| line.contains(" split ") && line.contains("[.] spin"));
    let samples = row.and_then(|row| row.split_whitespace().nth(1)?.parse().ok()).unwrap_or(0u64);
    ensure!(samples > 100, "only {samples} samples are in the workload:\n{table}");
    Ok(format!("{samples} samples in the workload"))
}

fn record_tells_apart(with: &str, without: &str) -> Result<String> {
    let (inside, outside) = (samples_in_spin(with)?, samples_in_spin(without)?);
    let found = format!("{inside} of the workload's samples where it ran and {outside} elsewhere");
    ensure!(inside > 100 && outside == 0, found);
    Ok(found)
}
