//! The command lines of tools that call perf for a whole machine, run through a link of that name.

use anyhow::{Context, Result, ensure};

use crate::command::shell;

/// What programs/faults.c takes. Starting it takes some more.
const FAULTS: u64 = 3000;

fn perf(line: &str) -> Result<String> {
    shell(&format!("ln -sf \"$(command -v hwtally)\" ./perf && {line}"))
}

fn samples_in_spin(script: &str) -> usize {
    let in_spin = |sample: &&str| sample.starts_with("split ") && sample.contains(" spin+0x");
    script.split("\n\n").filter(in_spin).count()
}

/// FlameGraph's README, and aperf. They sleep, where this waits for the workload.
pub(crate) fn flame_graphs() -> Result<String> {
    let plain = perf(
        "./perf record -F 99 -a -g -- sh -c 'split; split' >&2 && ./perf script -i perf.data",
    )?;
    let injected = perf(
        "./perf record -a -q -g -k 1 -F 99 -e cpu-clock:pppH -o a.data -- sh -c 'split; split' >&2 \
         && ./perf inject -j -i a.data -o a.jit && ./perf script -f -i a.jit",
    )?;
    let counts = [plain, injected].map(|script| samples_in_spin(&script));
    ensure!(counts.iter().all(|count| *count > 0), "the samples in the workload are {counts:?}");
    Ok(format!("{counts:?} samples in the workload"))
}

/// rustc-perf, which samples two hardware events.
pub(crate) fn two_events() -> Result<String> {
    let script = perf(
        "./perf record --call-graph=dwarf --output=r.data --freq=299 \
         --event=cycles:u,instructions:u split >&2 && ./perf script -F event -i r.data",
    )?;
    let counts = ["cycles:u:", "instructions:u:"].map(|event| script.matches(event).count());
    ensure!(counts.iter().all(|count| *count > 0), "the events' samples are {counts:?}");
    Ok(format!("{counts:?} samples"))
}

/// gProfiler asks for a part with SIGUSR2.
pub(crate) fn rotation() -> Result<String> {
    let script = perf(
        "{ ./perf record -F 99 -g -o g.data --switch-output=3600s,signal --switch-max-files=1 -m 129 -a & } \
         && until [ -e g.data ]; do sleep 0.1; done; split >&2; split >&2; kill -USR2 $!; \
         until mv g.data.[0-9]* part.data 2>/dev/null; do sleep 0.1; done; kill -INT $!; wait; \
         ./perf script -F +pid -i part.data",
    )?;
    let count = samples_in_spin(&script);
    ensure!(count > 0, "no sample of the workload is in the part");
    Ok(format!("{count} samples in the workload"))
}

/// Arm's topdown-tool. The workload runs three times, and only the second is to be counted.
pub(crate) fn controlled_counts() -> Result<String> {
    let text = perf(
        "rm -f ctl ack && mkfifo ctl ack && exec 7<>ctl 8<>ack \
         && { ./perf stat -x ';' -o counts --per-core -C 1 -e 'page-faults,{cycles,instructions}' \
              --delay -1 --control fd:7,8 & } \
         && for command in ping enable disable; do \
              echo $command >&7; dd bs=5 count=1 <&8 >/dev/null 2>&1; taskset -c 1 faults >&2; \
            done; kill -INT $!; wait; cat counts",
    )?;
    let faults = count_of(&text, "page-faults")?;
    ensure!((FAULTS..FAULTS + 1000).contains(&faults) && count_of(&text, "cycles")? > FAULTS, text);
    Ok(format!("{faults} page faults in one run of three"))
}

/// What `stat record` prints for each node, and `stat report` for each core.
pub(crate) fn stored_counts() -> Result<String> {
    let live = perf("./perf stat record '-x;' -a --per-node -e page-faults -o s.data faults 2>&1")?;
    let stored = perf("./perf stat report '-x;' --per-core -i s.data 2>&1")?;
    let (by_node, by_core) = (count_of(&live, "page-faults")?, count_of(&stored, "page-faults")?);
    ensure!(live.contains("N0;2;") && by_node >= FAULTS && by_node == by_core, "{live}{stored}");
    Ok(format!("{by_node} page faults, by node and by core"))
}

/// The sum over the rows, each of which has a place and a number of CPUs before its count.
fn count_of(text: &str, event: &str) -> Result<u64> {
    let rows = text.lines().map(|line| line.split(';').collect::<Vec<_>>());
    let own = rows.filter(|row| row.get(4) == Some(&event));
    own.map(|row| row[2].parse::<u64>().with_context(|| text.to_owned())).sum()
}
