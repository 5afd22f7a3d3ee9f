//! Scores the first finding of `run` on programs with one planted cause each.
//!
//! Each program's twin lacks the cause, and its gain in time shows that the cause is the true one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use xshell::{Shell, cmd};

/// A twin that gains less proves nothing on this machine, and its program is not scored.
const LEAST_GAIN: f64 = 1.15;
const TARGET_PERCENT: usize = 90;

/// `only` chooses the programs by parts of their names; with none, all are run.
pub(super) fn score(hwtally: &Path, root: &Path, only: &[String]) -> Result<()> {
    let shell = Shell::new()?;
    let folder = shell.create_dir(root.join("target/bench/causes"))?;
    shell.change_dir(&folder);

    println!("\n| Program | Twin's gain | Cause | First finding | |\n|---|---|---|---|---|");
    let (mut right, mut scored) = (0, 0);
    for source in shell.read_dir(root.join("tests/causes"))? {
        let name = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let text = shell.read_file(&source)?;
        let cause = text.lines().find_map(|line| line.strip_prefix("// Cause: "));
        let is_wanted = only.is_empty() || only.iter().any(|part| name.contains(part));
        let Some(cause) = cause.filter(|_| is_wanted) else { continue };
        let command = &build(&shell, &source, &folder)?;
        let gain = seconds(&shell, command, None)? / seconds(&shell, command, Some("fixed"))?;
        let run = cmd!(shell, "{hwtally} run -N --format json -- {command...}");
        let result: Value = serde_json::from_str(&run.ignore_stderr().read()?)?;
        let first = &result["findings"][0];
        let verdict = match (gain >= LEAST_GAIN, matches(first, cause)) {
            (false, _) => "not scored",
            (true, true) => "right",
            (true, false) => "WRONG",
        };
        scored += usize::from(gain >= LEAST_GAIN);
        right += usize::from(verdict == "right");
        println!("| {name} | {gain:.1}× | {cause} | {} | {verdict} |", describe(first));
    }
    let missed = super::verdict(100 * right >= TARGET_PERCENT * scored);
    println!(
        "\nThe first finding is right for {right} of {scored}; the target is {TARGET_PERCENT}%{missed}."
    );
    Ok(())
}

/// Returns the command that runs `source`.
fn build(shell: &Shell, source: &Path, folder: &Path) -> Result<Vec<OsString>> {
    let stem = source.file_stem().context("a program has no name")?;
    let program: PathBuf = folder.join(stem);
    let mut command = vec![program.clone().into()];
    let build = match source.extension().and_then(|extension| extension.to_str()) {
        Some("c") => cmd!(shell, "cc -O2 -g -pthread {source} -o {program}"),
        Some("cpp") => cmd!(shell, "c++ -O2 -g -pthread {source} -o {program}"),
        Some("rs") => cmd!(shell, "rustc --edition 2024 -O -g {source} -o {program}"),
        Some("go") => cmd!(shell, "go build -o {program} {source}"),
        Some("java") => {
            command = vec!["java".into(), stem.into()];
            cmd!(shell, "javac -d . {source}")
        }
        Some("js") => {
            command.insert(0, "node".into());
            cmd!(shell, "cp {source} {program}")
        }
        _ => bail!("no compiler is known for {}", source.display()),
    };
    build.quiet().run()?;
    Ok(command)
}

fn seconds(shell: &Shell, command: &[OsString], argument: Option<&str>) -> Result<f64> {
    let start = Instant::now();
    cmd!(shell, "env {command...} {argument...}").quiet().ignore_stdout().run()?;
    Ok(start.elapsed().as_secs_f64())
}

/// `cause` is a kind, a function and perhaps data. Names may have a path or a signature around them.
fn matches(finding: &Value, cause: &str) -> bool {
    let mut fields = ["kind", "function", "data"].into_iter().zip(cause.split(' '));
    fields.all(|(key, wanted)| finding[key].as_str().is_some_and(|found| found.contains(wanted)))
}

fn describe(finding: &Value) -> String {
    let words = ["kind", "function", "data"].map(|key| finding[key].as_str().unwrap_or("-"));
    match finding["percent"].as_f64() {
        Some(percent) => format!("{percent:.0}% {}", words.join(" ")),
        None => "none".to_owned(),
    }
}
