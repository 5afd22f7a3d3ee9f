//! Applies the declaration that `mem layout` prints for each program, and times it with `compare`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use xshell::cmd;

use super::Trial;
use crate::bench::verdict;

const FOLDER: &str = "xtask/programs/layout";
/// Each program has its type between these lines.
const MARKS: [&str; 2] = ["// layout: begin\n", "// layout: end\n"];
const TARGET: usize = 5;

pub(super) fn score(trial: &Trial) -> Result<()> {
    let mut sources = trial.shell.read_dir(trial.root.join(FOLDER))?;
    sources.retain(|source| trial.wants(&format!("{FOLDER}/{}", name(source))));
    if sources.is_empty() {
        return Ok(());
    }
    println!(
        "\n| Program | Type | Goal | Lines | Time with the layout | Verdict | Proposed again |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut faster = 0;
    for source in &sources {
        faster += usize::from(apply(trial, source).context(name(source))?);
    }
    let (all, met) = (sources.len(), verdict(faster >= TARGET));
    println!("\nThe layout as printed made {faster} of {all} faster; the target is {TARGET}{met}.");
    Ok(())
}

fn name(source: &Path) -> String {
    source.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns whether the program became faster.
fn apply(trial: &Trial, source: &Path) -> Result<bool> {
    let (shell, hwtally, name) = (&trial.shell, trial.hwtally, name(source));
    let text = shell.read_file(source)?;
    let before = build(trial, &format!("before_{name}"), &text)?;
    let layout = first_type(trial, &before)?;
    let (proposal, word) = (&layout["proposal"], |it: &Value| it.as_str().unwrap_or("").to_owned());
    let Some(declaration) = proposal["declaration"].as_str() else {
        println!("| {name} | {} | none: {} |", word(&layout["name"]), word(&layout["no_proposal"]));
        return Ok(false);
    };
    let [start, end] = MARKS.map(|mark| text.find(mark).context("a mark is missing"));
    let after = build(
        trial,
        &format!("after_{name}"),
        &[&text[..start?], declaration, &text[end?..]].concat(),
    )?;
    let output = |program: &str| cmd!(shell, "{program}").read();
    ensure!(output(&before)? == output(&after)?, "the layout changed what it prints");
    let compared =
        cmd!(shell, "{hwtally} compare -r 20 -e duration_time --format json {before} {after}");
    let compared: Value = serde_json::from_str(&compared.ignore_stderr().read()?)?;
    let time = &compared["events"][0];
    println!(
        "| {name} | {} | {} | {} to {} | {:+.0}% | {} | {} |",
        word(&layout["name"]),
        word(&proposal["goal"]),
        proposal["lines_before"],
        proposal["lines_after"],
        time["percent"]["value"].as_f64().context("`compare` gave no time")?,
        word(&time["verdict"]),
        if first_type(trial, &after)?["proposal"].is_null() { "no" } else { "yes" },
    );
    Ok(time["verdict"] == "lower")
}

fn first_type(trial: &Trial, program: &str) -> Result<Value> {
    let hwtally = trial.hwtally;
    let layout = cmd!(
        trial.shell,
        "{hwtally} mem layout -N --format json --recording layout.data -- {program}"
    );
    Ok(serde_json::from_str::<Value>(&layout.ignore_stderr().read()?)?["types"][0].take())
}

/// Writes `text` to the file `source`, and returns the program that is built from it.
fn build(trial: &Trial, source: &str, text: &str) -> Result<String> {
    let shell = &trial.shell;
    shell.write_file(source, text)?;
    let (stem, language) = source.rsplit_once('.').context("it has no extension")?;
    let compiler = match language {
        "c" => cmd!(shell, "cc -O2 -g -pthread"),
        "cpp" => cmd!(shell, "c++ -std=c++17 -O2 -g -pthread"),
        "rs" => cmd!(shell, "rustc --edition 2024 -O -g"),
        "go" => cmd!(shell, "go build"),
        _ => bail!("its language is not known"),
    };
    compiler.args(["-o", stem, source]).quiet().run()?;
    Ok(format!("./{stem}"))
}
