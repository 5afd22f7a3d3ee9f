//! Scores blame on live programs that each have one slow instruction.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

const SOURCE: &str = include_str!("planted.c");

pub(super) fn score(hwtally: &Path, root: &Path) -> Result<()> {
    let (shell, source) = (Shell::new()?, root.join("xtask/src/bench/skid/planted.c"));
    shell.change_dir(shell.create_dir(root.join("target/bench/skid"))?);
    let mut planted = BTreeMap::<&str, Vec<String>>::new();
    for (number, line) in (1..).zip(SOURCE.lines()) {
        if let Some((_, name)) = line.split_once("// SLOW ") {
            planted.entry(name).or_default().push(format!("planted.c:{number}"));
        }
    }
    println!(
        "\n| Skid | The slow line has most blame | It has most samples | Target |\n|---|---|---|---|"
    );
    let mut wrong = Vec::new();
    for level in ["0", "2"] {
        cmd!(shell, "cc -O{level} -g -fno-math-errno {source} -o program -lm").quiet().run()?;
        let (mut blamed, mut landed) = (0, 0);
        for (name, slow) in &planted {
            cmd!(shell, "{hwtally} record -q -N -e cpu-clock:u -- ./program {name}")
                .quiet()
                .run()?;
            let listings = cmd!(shell, "{hwtally} annotate -q --format json").read()?;
            let listings: Value = serde_json::from_str(&listings)?;
            let leader = leading_line(&listings, "blamed")?;
            match slow.contains(&leader) {
                true => blamed += 1,
                false => wrong.push(format!("{name} at -O{level}: {leader} is blamed")),
            }
            landed += usize::from(slow.contains(&leading_line(&listings, "samples")?));
        }
        let (all, verdict) = (planted.len(), super::verdict(10 * blamed >= 9 * planted.len()));
        println!("| -O{level} | {blamed} of {all} | {landed} of {all} | 9 in 10{verdict} |");
    }
    wrong.iter().for_each(|line| println!("- {line}"));
    Ok(())
}

fn leading_line(listings: &Value, count: &str) -> Result<String> {
    let functions = listings["functions"].as_array().into_iter().flatten();
    let lines = functions.flat_map(|function| function["lines"].as_array().into_iter().flatten());
    let leader = lines.max_by_key(|line| line[count].as_u64());
    Ok(leader.and_then(|line| line["srcline"].as_str()).context("no line has samples")?.to_owned())
}
