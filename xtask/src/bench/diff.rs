//! Scores `diff`'s verdicts on real runs: of one program, and of it with a tenth more work in one
//! function. The tests judge seeded samples, which have none of a real machine's noise.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use xshell::{Shell, cmd};

/// Of each kind. Neighbouring runs make a trial, so a run is in several.
const RUNS: usize = 20;
const RUNS_A_SIDE: [usize; 3] = [1, 3, 5];

pub(super) fn score(hwtally: &Path, root: &Path) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(shell.create_dir(root.join("target/bench/diff"))?);
    cmd!(shell, "cc -O2 -g {root}/xtask/src/bench/diff.c -o program").quiet().run()?;
    for run in 0..RUNS {
        for (kind, percent) in [("before", "100"), ("same", "100"), ("more", "110")] {
            let file = format!("{kind}-{run}.data");
            let flags = ["-q", "-e", "cpu-clock", "-F", "9973", "-o", &file];
            cmd!(shell, "{hwtally} record {flags...} -- ./program {percent}").quiet().run()?;
        }
    }
    println!(
        "\n| Diff: runs a side | Identical runs called different | A planted 10% found |\n|---|---|---|"
    );
    for runs in RUNS_A_SIDE {
        let (trials, mut different, mut found) = (RUNS + 1 - runs, 0, 0);
        for first in 0..trials {
            let side = |kind| (first..first + runs).map(move |run| format!("{kind}-{run}.data"));
            let diff = |kind| {
                let (before, after) = (side("before"), side(kind));
                let command = cmd!(
                    shell,
                    "{hwtally} diff -q --format json --before {before...} --after {after...}"
                );
                anyhow::Ok(serde_json::from_str::<Value>(&command.read()?)?)
            };
            different += usize::from(diff("same")?["different"] == true);
            let is_planted = |row: &Value| row["symbol"] == "parse" && row["verdict"] == "higher";
            found += usize::from(
                diff("more")?["rows"].as_array().is_some_and(|rows| rows.iter().any(is_planted)),
            );
        }
        println!("| {runs} | {different} of {trials} | {found} of {trials} |");
    }
    Ok(())
}
