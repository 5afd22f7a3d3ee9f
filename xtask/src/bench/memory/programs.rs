//! Builds each program in `xtask/programs/memory` twice: as it is, and with its fix.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use xshell::cmd;

use super::Trial;

const FOLDER: &str = "xtask/programs/memory";

pub(super) struct Program {
    /// That of its source file.
    pub(super) name: String,
    /// The commands that run it without its fix, and with it.
    pub(super) commands: [Vec<String>; 2],
}

/// Those that the trial wants, by name. Nothing is built that is up to date.
pub(super) fn build_all(trial: &Trial) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for source in trial.shell.read_dir(trial.root.join(FOLDER))? {
        let name = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if !name.ends_with(".h") && trial.wants(&format!("{FOLDER}/{name}")) {
            let commands = build(trial, &source, &name);
            programs
                .push(Program { commands: commands.context(format!("building {name}"))?, name });
        }
    }
    Ok(programs)
}

fn build(trial: &Trial, source: &Path, name: &str) -> Result<[Vec<String>; 2]> {
    let shell = &trial.shell;
    let (stem, language) = name.rsplit_once('.').context("it has no extension")?;
    let changed = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let edited = changed(source).max(changed(&source.with_file_name("common.h")));
    let is_stale = |built: &str| changed(&shell.current_dir().join(built)) < edited;
    let (plain, padded) = (format!("./{stem}"), format!("./{stem}-padded"));
    let by_argument =
        |command: Vec<String>| [command.clone(), [command, vec!["padded".into()]].concat()];
    let (compiler, fix) = match language {
        "c" => ("cc -O2 -g -pthread -fopenmp", "-DPADDED"),
        "cpp" => ("c++ -std=c++17 -O2 -g -pthread", "-DPADDED"),
        "rs" => ("rustc --edition 2024 -O -g", "--cfg=padded"),
        "go" => {
            let strip = stem.starts_with("stripped").then_some("-ldflags=-s -w");
            if is_stale(&plain) {
                cmd!(shell, "go build {strip...} -o {plain} {source}").quiet().run()?;
            }
            return Ok(by_argument(vec![plain]));
        }
        "java" => {
            if is_stale(&format!("{stem}.class")) {
                cmd!(shell, "javac -d . {source}").quiet().run()?;
            }
            return Ok(by_argument(["java", "-cp", ".", stem].map(String::from).into()));
        }
        _ => bail!("its language is not known"),
    };
    let (compiler, flags) = compiler.split_once(' ').unwrap_or_default();
    for (output, fix) in [(&plain, None), (&padded, Some(fix))] {
        if is_stale(output) {
            let flags = flags.split(' ');
            cmd!(shell, "{compiler} {flags...} {fix...} {source} -o {output}").quiet().run()?;
        }
    }
    Ok([vec![plain], vec![padded]])
}
