//! `hwtally freq`: the clock frequency that each CPU really ran at.

mod counters;
mod cppc;
mod meter;
mod render;
mod series;
mod source;
#[cfg(test)]
mod tests;
mod tick_average;

use std::path::Path;
use std::process::ExitCode;

use hwtally_events::Machine;
use hwtally_linux::target::{TargetError, parse_cpus};
use hwtally_linux::{Kernel, Linux};

use self::meter::FrequencyMeter;
use self::series::Report;
use self::source::{Host, Kind};
use crate::exit::Usage;
use crate::output::Output;
use crate::watch::printer::Printer;
use crate::watch::{self, Clock, Span};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show only these CPUs, such as 0,2-5
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<String>,

    /// Use this source, instead of the first that works
    #[arg(long, value_enum)]
    source: Option<Kind>,

    #[command(flatten)]
    watch: watch::Args,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let meter = open(&args, Linux, &Machine::live()?, Path::new("/"))?;
    let (out, mut clock) = (args.watch.output()?, args.watch.clock()?);
    measure(meter, &args.watch, &mut clock, out)?;
    clock.finish()
}

/// `root` is where `sys` and `proc` are.
fn open<K: Kernel + 'static>(
    args: &Args,
    kernel: K,
    machine: &Machine,
    root: &Path,
) -> anyhow::Result<FrequencyMeter> {
    let chosen = args.cpu.as_deref().map(parse_cpus).transpose();
    let chosen = chosen.map_err(|error| Usage(format!("-C: {error}")))?;
    let cpus = chosen.unwrap_or_else(|| machine.online.clone());
    if let Some(&cpu) = cpus.iter().find(|cpu| !machine.online.contains(cpu)) {
        let online = hwtally_events::format_cpu_list(&machine.online);
        return Err(TargetError::CpuOffline { cpu, online }.into());
    }
    let (kind, source) = source::find(&kernel, &Host { machine, root, cpus: &cpus }, args.source)?;
    Ok(FrequencyMeter::new(kind, source, cpus))
}

fn measure(
    mut meter: FrequencyMeter,
    args: &watch::Args,
    clock: &mut impl Clock,
    out: Output,
) -> anyhow::Result<()> {
    let mut printer = Printer::new::<Report>(out, args.format)?;
    let total = meter.total(Span::default());
    let mut report = Report { source: meter.kind(), intervals: Vec::new(), total };
    let span = watch::watch(&mut meter, clock, args.pace(), |interval| {
        if args.shows_intervals() {
            printer.interval(&report, &interval)?;
        }
        report.intervals.extend(printer.needs_series().then_some(interval));
        Ok(())
    })?;
    report.total = meter.total(span);
    Ok(printer.finish(&report, &meter.warnings())?)
}
