//! Builds, guests, benchmarks, event tables and packages.

mod bare_metal;
mod bench;
mod emulator;
mod event_tables;
mod toolchains;

use clap::Parser;

/// Development tasks for hwtally.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the drivers on QEMU's Arm and POWER machines, with no operating system.
    BareMetal(bare_metal::Args),
    /// Time hwtally, beside perf where it is installed.
    Bench(bench::Args),
    /// Rebuild the built-in event tables from a kernel source tree.
    EventTables(event_tables::Args),
    /// Fetch the compilers, emulators and guest systems now, rather than on first use.
    Fetch,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::BareMetal(args) => bare_metal::run(args),
        Task::Bench(args) => bench::run(args),
        Task::EventTables(args) => event_tables::run(args),
        Task::Fetch => toolchains::fetch(),
    }
}
