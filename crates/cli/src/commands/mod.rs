//! The commands. Each module has its flags as `Args` and its work as `run`.

mod annotate;
mod archive;
mod buildid_list;
mod c2c;
mod compare;
mod ddr;
mod decode;
mod demo;
mod diff;
mod doctor;
mod evlist;
#[cfg(feature = "export")]
mod fleet;
mod freq;
mod generate;
mod import;
mod inject;
mod list;
mod mem;
mod plan;
mod record;
mod report;
mod run;
mod script;
mod stat;
mod top;
mod version;
mod waits;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
// Building every command's flags would be much of the time of a quick `stat`.
#[command(defer = true)]
pub(crate) enum Command {
    /// Count, sample and explain a program, with no flags needed
    Run(Box<run::Args>),
    /// Do what `run` does for a small built-in workload
    Demo(Box<demo::Args>),
    /// Count events
    Stat(Box<stat::Args>),
    /// Compare the counts of two commands, with confidence intervals
    Compare(Box<compare::Args>),
    /// Measure DDR bandwidth
    Ddr(Box<ddr::Args>),
    /// Measure each CPU's delivered frequency
    Freq(Box<freq::Args>),
    /// Sample into perf.data
    Record(Box<record::Args>),
    /// Record continuously on many hosts, and query them together
    #[cfg(feature = "export")]
    Fleet(Box<fleet::Args>),
    /// Turn a firmware's sample buffer into a recording
    Import(Box<import::Args>),
    /// Show where a recording's samples fall
    Report(Box<report::Args>),
    /// Show a function's source and instructions, with their samples
    Annotate(Box<annotate::Args>),
    /// Show what changed between recordings, beyond the noise
    Diff(Box<diff::Args>),
    /// Show the profile of a running program or system, live
    Top(Box<top::Args>),
    /// Print a recording's samples, one by one
    Script(Box<script::Args>),
    /// Copy a recording, for tools that expect perf's step for generated code
    Inject(Box<inject::Args>),
    /// List a recording's events
    Evlist(Box<evlist::Args>),
    /// Bundle a recording with the files that name its code, to read it on any machine
    Archive(Box<archive::Args>),
    /// List the build ids in a recording
    BuildidList(Box<buildid_list::Args>),
    /// Record and explain memory accesses
    Mem(Box<mem::Args>),
    /// Find cache lines that threads contend for
    C2c(Box<c2c::Args>),
    /// Show where threads were blocked, on what, and by whom
    Waits(Box<waits::Args>),
    /// List events and metrics
    List(Box<list::Args>),
    /// Show how events fit the counters, or why they do not
    Plan(Box<plan::Args>),
    /// Explain a raw event code or register value
    Decode(Box<decode::Args>),
    /// Say what this machine can measure, and what blocks the rest
    Doctor(Box<doctor::Args>),
    /// Write shell completions or manual pages
    Generate(Box<generate::Args>),
    /// Print the version
    Version(Box<version::Args>),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(*args),
            Self::Demo(args) => demo::run(*args),
            Self::Stat(args) => stat::run(*args),
            Self::Compare(args) => compare::run(*args),
            Self::Ddr(args) => ddr::run(*args),
            Self::Freq(args) => freq::run(*args),
            Self::Record(args) => record::run(*args),
            #[cfg(feature = "export")]
            Self::Fleet(args) => fleet::run(*args),
            Self::Import(args) => import::run(*args),
            Self::Report(args) => report::run(*args),
            Self::Annotate(args) => annotate::run(*args),
            Self::Diff(args) => diff::run(*args),
            Self::Top(args) => top::run(*args),
            Self::Script(args) => script::run(*args),
            Self::Inject(args) => inject::run(*args),
            Self::Evlist(args) => evlist::run(*args),
            Self::Archive(args) => archive::run(*args),
            Self::BuildidList(args) => buildid_list::run(*args),
            Self::Mem(args) => mem::run(*args),
            Self::C2c(args) => c2c::run(*args),
            Self::Waits(args) => waits::run(*args),
            Self::List(args) => list::run(*args),
            Self::Plan(args) => plan::run(*args),
            Self::Decode(args) => decode::run(*args),
            Self::Doctor(args) => doctor::run(*args),
            Self::Generate(args) => generate::run(*args),
            Self::Version(args) => version::run(*args),
        }
    }
}
