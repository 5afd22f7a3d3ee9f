//! `hwtally freq`: the clock frequency that each CPU really ran at.

mod render;

use std::path::Path;
use std::process::ExitCode;

use hwtally_counting::freq::{FrequencyMeter, SourceKind};
use hwtally_events::Machine;
use hwtally_linux::Linux;
use hwtally_linux::target::parse_cpus;

use crate::exit::Usage;
use crate::watch;

/// In the order of [`SourceKind::ALL`].
#[derive(Clone, Copy, clap::ValueEnum)]
enum Source {
    /// The APERF and MPERF registers of x86
    Aperf,
    /// ACPI CPPC's feedback counters, which on Arm are usually the AMU's
    Cppc,
    /// Samples of cpufreq's cpuinfo_avg_freq, which on Arm comes from the AMU
    TickAverage,
    /// The cycle counter, over the time not spent idle
    Cycles,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show only these CPUs, such as 0,2-5
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<String>,

    /// Use this source, instead of the first that works
    #[arg(long, value_enum)]
    source: Option<Source>,

    #[command(flatten)]
    watch: watch::Args,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let machine = Machine::live()?;
    let cpus = args.cpu.as_deref().map_or(Ok(machine.online.clone()), parse_cpus);
    let cpus = cpus.map_err(|error| Usage(format!("-C: {error}")))?;
    let source = args.source.map(|source| SourceKind::ALL[source as usize]);
    args.watch.run(FrequencyMeter::open(Linux, &machine, Path::new("/"), &cpus, source)?)
}
