//! Internal to hwtally: the checks that `cargo xtask guests` runs inside Linux guests.
//!
//! Each compares the static binary with a truth that does not come from hwtally: a planted answer
//! in one of the programs in `programs/`, or what the kernel itself accepts and programs.

mod command;
mod counting;
mod groups;
mod library;
mod machine;
mod sampling;
mod stacks;
mod stand_in;
mod system_wide;
mod verify;
mod waits;

use anyhow::{Context, Result};

/// A check returns what it measured.
type Check = (&'static str, fn() -> Result<String>);

const SUITES: [(&str, &[Check]); 8] = [
    ("counting", counting::CHECKS),
    ("sampling", sampling::CHECKS),
    ("stacks", stacks::CHECKS),
    ("library", library::CHECKS),
    ("groups", groups::CHECKS),
    ("machine", machine::CHECKS),
    ("verify", verify::CHECKS),
    ("system-wide", system_wide::CHECKS),
];

/// QEMU's POWER counters ignore the privilege filters, so only Arm's counts can be exact.
const IS_ARM: bool = cfg!(target_arch = "aarch64");

fn main() -> Result<()> {
    // The checks change the kernel's settings. Taking the orders from its command line keeps
    // them from running anywhere but in a guest that was booted for them.
    let boot_line = std::fs::read_to_string("/proc/cmdline")?;
    let wanted = boot_line.split_whitespace().find_map(|word| word.strip_prefix("hwtally_checks="));
    for name in wanted.context("this runs only under `cargo xtask guests`")?.split(',') {
        let suite = SUITES.iter().find(|suite| suite.0 == name);
        for (title, check) in suite.with_context(|| format!("there is no suite {name}"))?.1 {
            match check() {
                Ok(figures) => println!("@ok {title}: {figures}"),
                Err(error) => {
                    println!("@FAILED {title}: {}", format!("{error:#}").replace('\n', "\\n"))
                }
            }
        }
    }
    Ok(())
}
