//! What the recorders themselves cost, attached to a busy process so that its time is not theirs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use super::inputs::busy_interpreter;
use super::timing::Runner;

pub(super) fn compare(hwtally: &Path, perf: &[String], runner: &Runner) -> Result<()> {
    println!(
        "\n| Recorder, 10 kHz with -g for 3 s | Its CPU time | Samples | Lost |\n|---|---|---|---|"
    );
    for (name, recorder, first_words) in
        [("perf", Path::new(&perf[0]), &perf[1..]), ("hwtally", hwtally, &[])]
    {
        let [python, arguments @ ..] = busy_interpreter("30");
        let mut target = Command::new(python).args(arguments).spawn()?;
        // Launchers such as pyenv's take a while to become the interpreter.
        std::thread::sleep(Duration::from_secs(1));
        let line = format!(
            "record -q -e cpu-clock -F 10000 -g -o recorded.data -p {} -- sleep 3",
            target.id()
        );
        let words = first_words.iter().map(String::as_str).chain(line.split(' '));
        let cost = runner.once(recorder, &words.collect::<Vec<_>>(), Stdio::null());
        target.kill()?;
        target.wait()?;
        let cost = cost?;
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
