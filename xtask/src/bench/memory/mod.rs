//! Scores `c2c`'s verdicts on live programs. It needs two CPUs that are mostly idle.

mod gains;
mod known;
mod layouts;
mod programs;

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use xshell::{Shell, cmd};

/// What to score, and with what.
struct Trial<'a> {
    /// In the folder for builds and recordings.
    shell: Shell,
    hwtally: &'a Path,
    root: &'a Path,
    filter: &'a [String],
}

/// Scores the programs whose paths contain one of `filter`, or all if that is empty.
pub(super) fn score(hwtally: &Path, root: &Path, filter: &[String]) -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(shell.create_dir(root.join("target/bench/memory"))?);
    let trial = Trial { shell, hwtally, root, filter };
    gains::score(&trial)?;
    known::score(&trial)?;
    layouts::score(&trial)
}

impl Trial<'_> {
    fn wants(&self, path: &str) -> bool {
        self.filter.is_empty() || self.filter.iter().any(|part| path.contains(part))
    }

    /// Records `command` in the file `recording`, and gives the report.
    fn report(&self, command: &[String], recording: &str) -> Result<Value> {
        let hwtally = self.hwtally;
        let c2c = cmd!(self.shell, "{hwtally} c2c -N --format json --recording {recording} --");
        Ok(serde_json::from_str(&c2c.args(command).ignore_stderr().read()?)?)
    }
}
