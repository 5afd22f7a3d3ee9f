//! The stacks that `run` resolves while it records, with no flags.

use anyhow::{Result, ensure};

use crate::command::shell;
use crate::{Check, IS_ARM};

pub(crate) const CHECKS: &[Check] = &[
    ("run's stacks are whole without frame pointers", || whole("split-frameless")),
    ("run finds a leaf's caller in the link register", || whole("split-leaf")),
    ("run's stacks are whole with signed return addresses", signed),
    ("run stores no secret from the stack", secret),
];

fn signed() -> Result<String> {
    if !IS_ARM {
        return Ok("only Arm signs them".into());
    }
    let signs = std::fs::read_to_string("/proc/cpuinfo")?.contains(" paca");
    let note = if signs { "" } else { "; this CPU does not sign, so only the rules were tried" };
    Ok(whole("split-signed")? + note)
}

/// `program` is a build of programs/split.c.
fn whole(program: &str) -> Result<String> {
    shell(&format!("hwtally run --recording /tmp/stacks.data {program}"))?;
    let script = shell("hwtally script -F ip,sym -i /tmp/stacks.data")?;
    let names =
        |text| Vec::from_iter(str::lines(text).filter_map(|it| it.split_whitespace().nth(1)));
    let stacks = script.split("\n\n").map(names).filter(|stack| stack.first() == Some(&"spin"));
    let (mut heavy, mut light) = (0u32, 0u32);
    for stack in stacks {
        // POWER's `_start` jumps to the C library, and so is not on the stack.
        let reaches_entry = stack.last().is_some_and(|name| name.contains("_start"));
        match stack[..] {
            ["spin", "heavy", "both", "main", ..] if reaches_entry => heavy += 1,
            ["spin", "light", "both", "main", ..] if reaches_entry => light += 1,
            _ => anyhow::bail!("a wrong stack: {stack:?}"),
        }
    }
    ensure!(light > 0 && heavy > light, "{heavy} samples under heavy and {light} under light");
    Ok(format!("all {} samples in spin, {heavy} of them under heavy", heavy + light))
}

fn secret() -> Result<String> {
    let copies = |command: &str| {
        shell(&format!("hwtally {command} /tmp/secret.data -- secret 2retnuh"))?;
        let file = std::fs::read("/tmp/secret.data")?;
        anyhow::Ok(file.windows(7).filter(|bytes| bytes == b"hunter2").count())
    };
    let raw = copies("record -e cpu-clock --call-graph dwarf -o")?;
    ensure!(raw > 0, "even a raw recording lacks the secret");
    // POWER's instructions are not decoded.
    let commands = if IS_ARM { &["run", "mem", "c2c"][..] } else { &["run"] };
    for command in commands {
        let found = copies(&format!("{command} --recording"))?;
        ensure!(found == 0, "`{command}` stored it {found} times");
    }
    Ok(format!("none under {}; {raw} copies in a raw recording", commands.join(", ")))
}
