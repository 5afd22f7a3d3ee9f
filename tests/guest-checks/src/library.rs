//! `hwtally-measure`, reading Arm's counters from user space.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use hwtally_measure::Counters;

use crate::Check;

pub(crate) const CHECKS: &[Check] = &[
    ("the library counts a region through read()", || region(false)),
    ("the library counts a region from user space", || region(true)),
    ("a read from user space is cheaper than read()", cost),
];

const TURNS: u64 = 1_000_000;
const READS: u64 = 1000;

/// The library is left to find out whether the kernel allows reads from user space.
fn open(events: &str, in_user_space: bool) -> Result<Counters> {
    std::fs::write("/proc/sys/kernel/perf_user_access", u8::from(in_user_space).to_string())?;
    let counters = Counters::new(events)?;
    let found = counters.reads_in_user_space();
    ensure!(found == in_user_space, "perf_user_access is {in_user_space}, yet it says {found}");
    Ok(counters)
}

/// Runs two instructions `turns` times.
#[cfg(target_arch = "aarch64")]
#[expect(unsafe_code, reason = "only assembly has a known length")]
fn spin(turns: u64) {
    // SAFETY: it touches one register and the flags.
    unsafe { std::arch::asm!("2: subs {0}, {0}, 1", "b.ne 2b", inout(reg) turns => _) };
}

#[cfg(not(target_arch = "aarch64"))]
fn spin(_: u64) {
    unreachable!("only Arm has perf_user_access");
}

/// The least of several runs, since a read that a timer tick interrupts is made again.
#[inline(never)]
fn instructions(counters: &mut Counters, turns: u64) -> Result<u64> {
    let runs = (0..5).map(|_| counters.measure(|| spin(turns)).1.value("instructions:u"));
    runs.min().flatten().context("instructions were not counted")
}

fn region(in_user_space: bool) -> Result<String> {
    let mut counters = open("instructions:u,cycles:u", in_user_space)?;
    let overhead = instructions(&mut counters, 1)?;
    let added = instructions(&mut counters, TURNS + 1)?.checked_sub(overhead);
    ensure!(added == Some(2 * TURNS), "{TURNS} turns of two instructions added {added:?}");
    Ok(format!("exactly {}, beside {overhead} for an empty one", 2 * TURNS))
}

fn cost() -> Result<String> {
    let per_read = |in_user_space| -> Result<u64> {
        let mut counters = open("instructions", in_user_space)?;
        counters.start();
        for _ in 1..READS {
            black_box(counters.read());
        }
        Ok(counters.read().value("instructions").context("instructions were not counted")? / READS)
    };
    let (direct, system_call) = (per_read(true)?, per_read(false)?);
    let found = format!("{direct} instructions against {system_call}, the kernel's included");
    ensure!(direct > 0 && 2 * direct < system_call, "{found}");
    Ok(found)
}
