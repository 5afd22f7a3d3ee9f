//! `hwtally decode`: a raw value, field by field.

mod arm;
mod data_source;
mod decoded;
mod event;
mod power;
mod render;

use std::io::Write;
use std::process::ExitCode;

use super::plan::{Destination, parse_hex};
use crate::exit::Usage;
use crate::machine::Choice;
use crate::output::format::Document;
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
    destination: Destination,

    #[command(flatten)]
    machine: Choice,
}

const EXAMPLES: &str = "Examples:
  hwtally decode event 0x35340401e0 --cpu power10
  hwtally decode mmcr1 0x1e00f6f0 --cpu power9
  hwtally decode pmevtyper 0xf8000008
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
        });
    }

    let warnings: Vec<String> = all.iter().filter_map(Decoded::stray_bits_warning).collect();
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
