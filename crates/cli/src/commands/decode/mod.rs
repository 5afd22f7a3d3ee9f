//! `hwtally decode`: a raw value, field by field.

mod amu;
mod arm;
mod data_source;
mod ddr;
mod decoded;
mod event;
mod mdcr;
mod power;
mod render;

use std::io::Write;
use std::process::ExitCode;

use hwtally_amu::Group;

use crate::arguments::parse_hex;
use crate::exit::Usage;
use crate::machine::Choice;
use crate::output::format::{Destination, Document};
use crate::output::{self, Output};
use decoded::Decoded;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// What the values are
    #[arg(value_enum, ignore_case = true)]
    kind: Kind,

    /// Values in hexadecimal, with or without 0x. An event may also be written as for -e
    #[arg(required = true, value_name = "VALUE")]
    values: Vec<String>,

    /// With sier: the MMCRA read with it, which holds the latency
    #[arg(long, value_name = "VALUE", value_parser = parse_hex)]
    mmcra: Option<u64>,

    #[command(flatten)]
    destination: Destination<Document>,

    #[command(flatten)]
    machine: Choice,
}

const EXAMPLES: &str = "Examples:
  hwtally decode event 0x35340401e0 --cpu power10
  hwtally decode mmcr1 0x1e00f6f0 --cpu power9
  hwtally decode pmevtyper 0xf8000008
  hwtally decode mdcr-el3 0x800018080
  hwtally decode pmcfg3 0x2003f0 --cpu imx95
  hwtally decode data-src 0x10268100142";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// An event code of this CPU, or of the one that --cpu or --machine names
    Event,
    /// A sampled memory access's source: perf's data_src
    #[value(alias = "data_src", alias = "data-source")]
    DataSrc,
    /// POWER: freezing and alerts
    Mmcr0,
    /// POWER: what PMC1 to PMC4 count
    Mmcr1,
    /// POWER: the states in which each counter is frozen
    Mmcr2,
    /// POWER10: the reload sources that each counter matches
    Mmcr3,
    /// POWER: sampling, thresholds and branch history
    Mmcra,
    /// POWER: what happened to the sampled instruction
    Sier,
    /// POWER10: the sampled instruction's pipeline latencies
    Sier2,
    /// Arm: the PMU's control register
    #[value(alias = "pmcr_el0")]
    Pmcr,
    /// Arm: what an event counter counts, and where
    #[value(alias = "pmevtyper_el0")]
    Pmevtyper,
    /// Arm: where the cycle counter counts
    #[value(alias = "pmccfiltr_el0")]
    Pmccfiltr,
    /// Arm: which counters are EL2's, and what may count there
    #[value(alias = "mdcr_el2")]
    MdcrEl2,
    /// Arm: what may count in Secure state and at EL3
    #[value(alias = "mdcr_el3")]
    MdcrEl3,
    /// AMU: the control register
    #[value(alias = "amcr_el0")]
    Amcr,
    /// AMU: the number and width of the counters
    #[value(alias = "amcfgr_el0")]
    Amcfgr,
    /// AMU: the size of each group
    #[value(alias = "amcgcr_el0")]
    Amcgcr,
    /// AMU: which counters of group 1 exist, and have offsets
    #[value(alias = "amcg1idr_el0")]
    Amcg1idr,
    /// AMU: which counters of group 0 are enabled
    #[value(aliases = ["amcntenset0_el0", "amcntenclr0", "amcntenclr0_el0"])]
    Amcntenset0,
    /// AMU: which counters of group 1 are enabled
    #[value(aliases = ["amcntenset1_el0", "amcntenclr1", "amcntenclr1_el0"])]
    Amcntenset1,
    /// AMU: what a counter counts
    #[value(alias = "amevtyper_el0")]
    Amevtyper,
    /// AMU: EL0's access
    #[value(alias = "amuserenr_el0")]
    Amuserenr,
    /// i.MX9 DDR: freezing and the interrupt
    Pmgc0,
    /// i.MX9 DDR: what a counter counts
    Pmlca,
    /// i.MX9 DDR: which AXI filters are enabled
    Pmcfg1,
    /// i.MX91 and i.MX93 DDR: the AXI ID to count
    Pmcfg2,
    /// i.MX94 and i.MX95 DDR: one counter's AXI filter, as also in PMCFG4 to PMCFG6
    #[value(aliases = ["pmcfg4", "pmcfg5", "pmcfg6"])]
    Pmcfg3,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.mmcra.is_some() && args.kind != Kind::Sier {
        return Err(
            Usage("--mmcra goes with `decode sier`; try `decode mmcra VALUE`".into()).into()
        );
    }
    let machine = args.machine.load()?;
    let mut all: Vec<Decoded> = Vec::new();
    for text in &args.values {
        let value = || parse_hex(text).map_err(Usage);
        let power = || power::Decoder::for_machine(&machine);
        let ddr = || ddr::Decoder::for_machine(&machine);
        all.push(match args.kind {
            Kind::Event => {
                all.extend(event::decode(&machine, text)?);
                continue;
            }
            Kind::DataSrc => data_source::decode(value()?),
            Kind::Mmcr0 => power()?.mmcr0(value()?),
            Kind::Mmcr1 => power()?.mmcr1(value()?),
            Kind::Mmcr2 => power()?.mmcr2(value()?),
            Kind::Mmcr3 => power()?.mmcr3(value()?)?,
            Kind::Mmcra => power()?.mmcra(value()?),
            Kind::Sier => power()?.sier(value()?, args.mmcra),
            Kind::Sier2 => power()?.sier2(value()?)?,
            Kind::Pmcr => arm::pmcr(value()?),
            Kind::Pmevtyper => arm::pmevtyper(&machine, value()?),
            Kind::Pmccfiltr => arm::pmccfiltr(value()?),
            Kind::MdcrEl2 => mdcr::el2(value()?),
            Kind::MdcrEl3 => mdcr::el3(value()?),
            Kind::Amcr => amu::amcr(value()?),
            Kind::Amcfgr => amu::amcfgr(value()?),
            Kind::Amcgcr => amu::amcgcr(value()?),
            Kind::Amcg1idr => amu::amcg1idr(value()?),
            Kind::Amcntenset0 => amu::amcnten(Group::Architected, value()?),
            Kind::Amcntenset1 => amu::amcnten(Group::Auxiliary, value()?),
            Kind::Amevtyper => amu::amevtyper(&machine, value()?),
            Kind::Amuserenr => amu::amuserenr(value()?),
            Kind::Pmgc0 => ddr::pmgc0(value()?),
            Kind::Pmlca => ddr()?.pmlca(value()?),
            Kind::Pmcfg1 => ddr()?.pmcfg1(value()?),
            Kind::Pmcfg2 => ddr()?.pmcfg2(value()?)?,
            Kind::Pmcfg3 => ddr()?.pmcfg3(value()?)?,
        });
    }

    let warnings: Vec<String> = all.iter().filter_map(Decoded::unknown_bits_warning).collect();
    let mut out = Output::create(args.destination.output.as_deref())?;
    match args.destination.format {
        Document::Json => render::json(&mut out, &all, &warnings)?,
        Document::Text => {
            render::text(&mut out, &all)?;
            out.flush()?;
            warnings.iter().for_each(output::warn);
        }
    }
    Ok(ExitCode::SUCCESS)
}
