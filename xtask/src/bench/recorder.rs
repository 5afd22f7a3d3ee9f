//! What the recorders themselves cost, attached to a busy process so that its time is not theirs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use super::inputs::busy_interpreter;
use super::timing::{Cost, Runner};
use super::verdict;

pub(super) fn compare(hwtally: &Path, perf: &[String], runner: &Runner) -> Result<()> {
    println!(
        "\n| Recorder, 10 kHz with -g for 3 s | Its CPU time | Samples | Lost |\n|---|---|---|---|"
    );
    for (name, recorder, first_words) in
        [("perf", Path::new(&perf[0]), &perf[1..]), ("hwtally", hwtally, &[])]
    {
        let cost = beside_a_busy_process(|pid| {
            let line =
                format!("record -q -e cpu-clock -F 10000 -g -o recorded.data -p {pid} -- sleep 3");
            let words = first_words.iter().map(String::as_str).chain(line.split(' '));
            runner.once(recorder, &words.collect::<Vec<_>>(), Stdio::null())
        })?;
        runner.median(
            hwtally,
            &["report", "--stats", "--format", "json", "-i", "recorded.data"],
            "stats",
        )?;
        let document: serde_json::Value = serde_json::from_str(&runner.output("stats")?)?;
        let stats = &document["stats"];
        let milliseconds = cost.cpu.as_secs_f64() * 1e3;
        println!(
            "| {name} | {milliseconds:.0} ms | {} | {} |",
            stats["records"]["SAMPLE"], stats["lost_records"]
        );
    }
    Ok(())
}

/// Both print the profile every second, for four seconds. Their input stays open, as a terminal's does.
pub(super) fn compare_top(hwtally: &Path, perf: &[String], runner: &Runner) -> Result<()> {
    const SCRIPT: &str = r#"sleep 4.5 | timeout -s INT 4 "$@"; [ $? = 124 ]"#;
    let cpu_time = |program: &[String]| {
        beside_a_busy_process(|pid| {
            let line = format!("top --stdio -e cpu-clock -F 10000 -d 1 -p {pid}");
            let words = ["-c", SCRIPT, "sh"].into_iter().chain(program.iter().map(String::as_str));
            runner.once(
                Path::new("sh"),
                &Vec::from_iter(words.chain(line.split(' '))),
                Stdio::null(),
            )
        })
        .map(|cost| cost.cpu)
    };
    let (theirs, ours) = (cpu_time(perf)?, cpu_time(&[hwtally.display().to_string()])?);
    let ratio = theirs.div_duration_f64(ours);
    println!(
        "\n`top` at 10 kHz for 4 s takes {ours:.0?} of CPU time, and perf's {theirs:.0?}: {ratio:.1}×. The target is 10×{}.",
        verdict(ratio >= 10.0)
    );
    Ok(())
}

fn beside_a_busy_process(measure: impl FnOnce(u32) -> Result<Cost>) -> Result<Cost> {
    let [python, arguments @ ..] = busy_interpreter("30");
    let mut target = Command::new(python).args(arguments).spawn()?;
    // Launchers such as pyenv's take a while to become the interpreter.
    std::thread::sleep(Duration::from_secs(1));
    let cost = measure(target.id());
    target.kill()?;
    target.wait()?;
    cost
}
