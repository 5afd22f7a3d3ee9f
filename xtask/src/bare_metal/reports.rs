//! Imports the buffer that an image printed, and checks the reports against what it planted.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

/// At least 300 samples are taken at a fixed period, so each share is this close, in percentage points.
const TOLERANCE: f64 = 1.0;
const PLANTED_INSTRUCTIONS: u64 = 2_000_000;

/// What an image samples, beside the planted split and a region.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    Nothing,
    /// Cycles at Non-secure EL1 and Secure EL0, from EL3.
    LowerLevels,
    /// Loads, whose sample registers it writes itself.
    Loads,
    /// Readings of plain memory that stands in for the DDR monitor.
    DdrReadings,
}

/// Imports an image's `console`, leaves the files in `folder`, and checks the reports.
pub(super) fn check(
    hwtally: &Path,
    elf: &Path,
    console: &[String],
    folder: &Path,
    extra: Extra,
) -> Vec<Result<String>> {
    let import = |word: &str, levels: &[&str]| {
        let lines = console.iter().filter(|line| line.starts_with(word));
        let log: String = lines.map(|line| format!("{line}\n")).collect();
        Import::new(hwtally, elf, &log, &folder.join(word), levels)
    };
    let main = match import("log", &[]) {
        Ok(main) => main,
        Err(error) => return vec![Err(error)],
    };
    let split = main.split("sym", 0, "symbol", ["planted_hot", "planted_warm"]);
    let mut checks = vec![split, main.call_stacks(), main.script(), main.page(), main.region()];
    checks.extend(match extra {
        Extra::Nothing => None,
        Extra::LowerLevels => {
            Some(import("below", &["el1", "s-el0"]).and_then(|it| it.lower_levels()))
        }
        Extra::Loads => Some(main.loads()),
        Extra::DdrReadings => Some(main.readings()),
    });
    checks
}

struct Import<'a> {
    shell: Shell,
    hwtally: &'a Path,
    summary: Value,
}

impl<'a> Import<'a> {
    /// `levels` are the others at which the image ran.
    fn new(
        hwtally: &'a Path,
        elf: &Path,
        log: &str,
        folder: &Path,
        levels: &[&str],
    ) -> Result<Self> {
        let shell = Shell::new()?;
        shell.change_dir(shell.create_dir(folder)?);
        shell.set_var("XDG_CACHE_HOME", folder);
        shell.write_file("console.log", log)?;
        let levels = levels.iter().map(|level| format!("--level={level}={}", elf.display()));
        let import =
            cmd!(shell, "{hwtally} import --elf {elf} console.log --format json {levels...}");
        let summary: Value = serde_json::from_str(&import.quiet().read()?)?;
        ensure!(items(&summary["warnings"]).next().is_none(), "import: {}", summary["warnings"]);
        Ok(Self { shell, hwtally, summary })
    }

    fn run(&self, line: &str) -> Result<String> {
        Ok(self.shell.cmd(self.hwtally).args(line.split(' ')).quiet().read()?)
    }

    /// The shares of the two rows named, in the table of the event at `index`, must be 75 and 25.
    fn split(&self, sort: &str, index: usize, key: &str, names: [&str; 2]) -> Result<String> {
        let line = format!("report --format json --no-children --no-inline --sort {sort}");
        let report: Value = serde_json::from_str(&self.run(&line)?)?;
        let event = &report["events"][index];
        let [more, fewer] = names.map(|name| {
            let rows = items(&event["rows"]).filter(|row| row[key] == name);
            rows.filter_map(|row| row["percent"].as_f64()).sum::<f64>()
        });
        let found = format!(
            "{} {more:.1}%, {} {fewer:.1}% of {} samples",
            names[0], names[1], event["samples"]
        );
        ensure!(
            (more - 75.0).abs() < TOLERANCE && (fewer - 25.0).abs() < TOLERANCE,
            "report: {found}"
        );
        Ok(format!("report: {found}"))
    }

    /// Both planted functions are leaves, so their caller is only in the link register.
    fn call_stacks(&self) -> Result<String> {
        let folded = self.run("report --format folded --no-inline")?;
        let stacks = folded.lines().filter_map(|line| Some(line.rsplit_once(' ')?.0));
        let leaves: Vec<_> =
            stacks.filter(|it| it.contains("planted_hot") || it.contains("planted_warm")).collect();
        let is_right = |stack: &&str| {
            let frames: Vec<_> = stack.rsplit(';').collect();
            matches!(frames[..], [_, "planted_work", outer, _, ..] if !outer.starts_with("planted"))
        };
        ensure!(leaves.len() >= 2 && leaves.iter().all(is_right), "call stacks:\n{folded}");
        Ok(format!("call stacks: {}", leaves[0]))
    }

    fn script(&self) -> Result<String> {
        let lines = self.run("script -F event,ip,sym --hide-call-graph --no-inline")?;
        let hot = lines.lines().filter(|line| line.ends_with(" planted_hot")).count() as f64;
        let share = 100.0 * hot / self.summary["samples"][0]["samples"].as_f64().unwrap_or(0.0);
        ensure!(
            (share - 75.0).abs() < TOLERANCE,
            "script: {share:.1}% of the samples are in planted_hot"
        );
        Ok(format!("script: {hot} samples in planted_hot"))
    }

    fn page(&self) -> Result<String> {
        let page = self.run("report --format html -o -")?;
        ensure!(
            page.contains("planted_hot") && page.contains("planted_warm"),
            "the page lacks the functions"
        );
        Ok("the page names both functions".to_owned())
    }

    fn region(&self) -> Result<String> {
        let region = &self.summary["regions"][0];
        let overhead =
            region["total"].as_u64().and_then(|total| total.checked_sub(PLANTED_INSTRUCTIONS));
        ensure!(
            region["name"] == "planted" && overhead.is_some_and(|it| it < 1000),
            "region: {region}"
        );
        Ok(format!("region: {} instructions", region["total"]))
    }

    fn lower_levels(&self) -> Result<String> {
        let by_level = self.split("comm", 0, "comm", ["EL1", "S-EL0"])?;
        let named = self.run("script -F comm,ip,sym --hide-call-graph")?;
        let mut below = named.lines().filter(|line| !line.contains("EL3") && line.contains("EL"));
        ensure!(below.all(|line| line.ends_with(" spin_below")), "lower levels have wrong names");
        Ok(by_level)
    }

    fn loads(&self) -> Result<String> {
        let by_level = self.split("mem", 1, "mem", ["L2 hit", "L3 hit"])?;
        let summary = self.run("mem report")?;
        let is_named = summary.contains("PLANTED_TABLE") && summary.contains("planted_loads");
        ensure!(is_named, "mem report lacks the planted code or data:\n{summary}");
        Ok(format!("{by_level}; mem report names the code and the data"))
    }

    fn readings(&self) -> Result<String> {
        let bytes = ["ddr/read_bytes/", "ddr/written_bytes/"].map(|name| {
            items(&self.summary["readings"]).find(|it| it["event"] == name)?["total"].as_u64()
        });
        ensure!(bytes == [Some(9600), Some(3200)], "readings: {bytes:?}");
        Ok("readings: 9,600 bytes read and 3,200 written".to_owned())
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
