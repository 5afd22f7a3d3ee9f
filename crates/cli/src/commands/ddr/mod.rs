//! `hwtally ddr`: the bandwidth of the memory controller.

mod render;

use std::process::ExitCode;

use hwtally_counting::ddr::{Masters, Options, TrafficMeter};
use hwtally_events::Machine;
use hwtally_linux::Linux;

use crate::watch;

const DEVICE_TREE_COMPATIBLE: &str = "/sys/firmware/devicetree/base/compatible";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Split the traffic by bus master, such as GPU, NPU and display (i.MX94, i.MX95)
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
    let compatible = &std::fs::read_to_string(DEVICE_TREE_COMPATIBLE).unwrap_or_default();
    let masters = match (&args.master[..], args.by_master) {
        ([], false) => Masters::None,
        ([], true) => Masters::All,
        (names, _) => Masters::Named(names),
    };
    let options =
        Options { masters, data_rate: args.data_rate, bus_width: args.bus_width, compatible };
    args.watch.run(TrafficMeter::open(Linux, &Machine::live()?, options, args.watch.interval())?)
}
