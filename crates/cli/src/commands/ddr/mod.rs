//! `hwtally ddr`: the bandwidth of the memory controller.

mod controller;
mod imx9;
mod meter;
mod render;
mod series;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use hwtally_events::Machine;
use hwtally_linux::{Kernel, Linux};

use self::controller::{Controller, Masters};
use self::meter::TrafficMeter;
use self::series::{Peak, Report};
use crate::exit::Usage;
use crate::output::Output;
use crate::watch::printer::Printer;
use crate::watch::{self, Clock};

const DEVICE_TREE_COMPATIBLE: &str = "/sys/firmware/devicetree/base/compatible";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Split the traffic by bus master, such as GPU, NPU and display (i.MX95)
    #[arg(long)]
    by_master: bool,

    /// Show only these masters, which gives each more time; parts such as a55-0 work too
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    master: Vec<String>,

    /// The memory's data rate in MT/s, such as 6400 for LPDDR5-6400
    #[arg(long, value_name = "MT/S", value_parser = clap::value_parser!(u32).range(100..=100_000))]
    data_rate: Option<u32>,

    /// The memory bus's width in bits, over all channels
    #[arg(long, value_name = "BITS", value_parser = clap::value_parser!(u16).range(8..))]
    bus_width: Option<u16>,

    #[command(flatten)]
    watch: watch::Args,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let machine = Machine::live()?;
    let compatible = std::fs::read_to_string(DEVICE_TREE_COMPATIBLE).unwrap_or_default();
    let measurement = Measurement::open(&args, Linux, &machine, &compatible)?;
    let (out, mut clock) = (args.watch.output()?, args.watch.clock()?);
    measurement.run(&args.watch, &mut clock, out)?;
    clock.finish()
}

/// Open counters, and the report that they will fill.
struct Measurement<K: Kernel> {
    meter: TrafficMeter<K>,
    report: Report,
}

impl<K: Kernel> Measurement<K> {
    /// `compatible` is that property of the device tree's root, if there is one.
    fn open(args: &Args, kernel: K, machine: &Machine, compatible: &str) -> anyhow::Result<Self> {
        let masters = match (&args.master[..], args.by_master) {
            ([], false) => Masters::None,
            ([], true) => Masters::All,
            (names, _) => Masters::Named(names),
        };
        let controller = Controller::find(machine, compatible, masters)?;
        let peak = Peak::choose(args.data_rate, args.bus_width, controller.evaluation_board)?;
        let shortest = controller.shortest_interval();
        if args.watch.pace().interval < shortest {
            let (turns, ms) = (controller.turns.len(), shortest.as_millis());
            let advice = format!("use -I {ms} or more, or choose fewer with --master");
            return Err(Usage(format!(
                "these masters need {turns} turns in each interval; {advice}"
            ))
            .into());
        }
        let report = Report::new(&controller, peak);
        Ok(Self { meter: TrafficMeter::open(kernel, machine, controller, peak)?, report })
    }

    fn run(
        mut self,
        args: &watch::Args,
        clock: &mut impl Clock,
        out: Output,
    ) -> anyhow::Result<()> {
        let mut printer = Printer::new::<Report>(out, args.format)?;
        let report = &mut self.report;
        let span = watch::watch(&mut self.meter, clock, args.pace(), |interval| {
            if args.shows_intervals() {
                printer.interval(report, &interval)?;
            }
            report.intervals.extend(printer.needs_series().then_some(interval));
            Ok(())
        })?;
        report.total = self.meter.total(span);
        let warnings = [self.meter.warnings(), report.warnings()].concat();
        Ok(printer.finish(report, &warnings)?)
    }
}
