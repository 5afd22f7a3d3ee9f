//! Builds, guests, benchmarks, event tables and packages.

mod bare_metal;
mod bench;
mod check;
mod cross;
mod dist;
mod emulator;
mod event_tables;
mod guests;
mod spark;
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
    /// Generate drivers/c/include/hwtally.h again.
    CHeader,
    /// Build the drivers' static library for C firmware, into target/c.
    CLibrary(bare_metal::c::LibraryArgs),
    /// Format, lint and test: what a change should pass before it is sent.
    Check,
    /// Lint what is built only for Arm and POWER, the bare-metal images included.
    CrossLint,
    /// Run the libraries' unit tests for Arm and POWER under qemu-user.
    CrossTest(cross::TestArgs),
    /// Build the static binaries, pack them into target/packages and try the packages.
    Dist(dist::Args),
    /// Rebuild the built-in event tables from a kernel source tree.
    EventTables(event_tables::Args),
    /// Fetch the compilers, emulators and guest systems now, and print their folders for PATH.
    Fetch,
    /// Check the static binaries against real kernels, in Arm and POWER guests.
    Guests(guests::Args),
    /// Check the fleet queries on Apache Spark, over 100 simulated hosts.
    Spark(spark::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::BareMetal(args) => bare_metal::run(args),
        Task::Bench(args) => bench::run(args),
        Task::CHeader => bare_metal::c::write_header(),
        Task::CLibrary(args) => bare_metal::c::library(args),
        Task::Check => check::run(),
        Task::CrossLint => cross::lint(),
        Task::CrossTest(args) => cross::test(args),
        Task::Dist(args) => dist::run(args),
        Task::EventTables(args) => event_tables::run(args),
        Task::Fetch => toolchains::fetch(&bare_metal::IMAGES.map(|image| image.target)),
        Task::Guests(args) => guests::run(args),
        Task::Spark(args) => spark::run(args),
    }
}
