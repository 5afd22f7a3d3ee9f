//! `hwtally plan`: how events fit the counters, or why they do not.

mod json;
mod text;
mod view;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, bail};
use hwtally_events::{Coverage, CpuId, Machine, Origin};
use hwtally_linux::Linux;
use hwtally_linux::counting::free_counters;
use hwtally_plan::{Binding, Options, Request, power_generation};
use hwtally_power::Pvr;
use itertools::Itertools;

use crate::arguments::parse_hex;
use crate::exit::Usage;
use crate::machine::Choice;
use crate::output::format::{Destination, Document};
use crate::output::{self, Output};
use view::View;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("wanted").required(true).multiple(true), after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Plan these events. Braces, as in '{a,b}', make a group that must stay whole
    #[arg(short, long = "event", value_name = "EVENTS", group = "wanted")]
    events: Vec<String>,

    /// Plan the events of these metrics or groups of metrics
    #[arg(short = 'M', long, value_name = "METRICS", group = "wanted")]
    metrics: Vec<String>,

    /// Plan for counting system-wide rather than per task
    #[arg(short, long)]
    all_cpus: bool,

    /// Take this many general counters to be free, as in a small virtual machine
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=31))]
    counters: Option<u8>,

    /// Take the NMI watchdog to be holding a counter
    #[arg(long)]
    nmi_watchdog: bool,

    /// The kernel runs as the hypervisor: bare-metal POWER, or Arm at EL2
    #[arg(long)]
    hv: bool,

    /// Give a POWER processor's version register, which decides its errata
    #[arg(long, value_name = "0xPVR", value_parser = parse_pvr)]
    pvr: Option<u32>,

    #[command(flatten)]
    destination: Destination<Document>,

    #[command(flatten)]
    machine: Choice,
}

const MOST_EVENTS: usize = 10_000;

const EXAMPLES: &str = "Examples:
  hwtally plan --cpu power10 -e cycles,instructions,cache-misses,branch-misses
  hwtally plan --cpu neoverse-n1 -e '{cycles,armv8_pmuv3/event=8,long/}'
  hwtally plan --cpu zen4 --nmi-watchdog -M ipc";

fn parse_pvr(text: &str) -> Result<u32, String> {
    let pvr = u32::try_from(parse_hex(text)?).ok().filter(|&pvr| Pvr(pvr).generation().is_some());
    pvr.ok_or_else(|| "it is not the PVR of a POWER8 to Power11, such as 0x004e1202".into())
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut machine = args.machine.load()?;
    if args.nmi_watchdog {
        machine.nmi_watchdog = Some(true);
    }
    let options = options(&args, &machine)?;
    let (requests, lacking) = requests(&args, &machine)?;
    let count: usize = requests.iter().map(|request| request.events.len()).sum();
    if count > MOST_EVENTS {
        bail!(Usage(format!("{count} events are too many; at most {MOST_EVENTS} can be planned")));
    }
    let plan = hwtally_plan::plan(&machine, &requests, &options);
    let view = View::new(&machine, &requests, &plan, lacking);

    let mut out = Output::create(args.destination.output.as_deref())?;
    match args.destination.format {
        Document::Json => json::write(&mut out, &view)?,
        Document::Text => {
            text::write(&mut out, &view)?;
            out.flush()?;
            view.warnings.iter().for_each(output::warn);
        }
    }
    if !view.problems.is_empty() {
        let advice = view.problems.iter().map(view::Problem::advice);
        let is_bare = machine.origin == Origin::Live && machine.no_core_pmu().is_some();
        let hint = is_bare.then(|| "--cpu NAME plans for another machine".to_owned());
        bail!("{}", advice.chain(hint).join("\n       "));
    }
    Ok(ExitCode::SUCCESS)
}

fn options(args: &Args, machine: &Machine) -> Result<Options, Usage> {
    if let Some(pvr) = args.pvr {
        let (given, own) = (Pvr(pvr).generation(), machine.core_pmus().find_map(power_generation));
        if given != own {
            let name = &machine.cpu_name;
            return Err(Usage(format!("--pvr {pvr:#010x} does not belong to this CPU, {name}")));
        }
    }
    if args.hv && matches!(machine.cpu, CpuId::X86 { .. }) {
        return Err(Usage("--hv applies to POWER and Arm; choose one with --cpu".into()));
    }
    let free = |pmu| match (args.counters, &machine.origin) {
        (None, Origin::Live) => Some(free_counters(&Linux, machine, pmu, usize::MAX)?.count),
        (given, _) => given,
    };
    let limits = machine.core_pmus().filter_map(|pmu| Some((pmu.name.clone(), free(pmu)?)));
    Ok(Options {
        system_wide: args.all_cpus,
        counters: limits.collect(),
        hypervisor: args.hv.then_some(true),
        pvr: args.pvr,
        ..Options::default()
    })
}

/// What to plan, and a sentence about each event or metric that the machine lacks.
fn requests(args: &Args, machine: &Machine) -> anyhow::Result<(Vec<Request>, Vec<String>)> {
    let groups = machine.resolve(&args.events).map_err(|error| Usage(error.to_string()))?;
    let mut requests: Vec<Request> = groups.into_iter().map(Request::from).collect();
    let mut lacking = Vec::new();
    let coverage = if args.all_cpus { Coverage::WholeCores } else { Coverage::Threads };
    let metrics = machine.metrics_over(&args.metrics, coverage);
    for metric in metrics.map_err(|error| Usage(error.to_string()))? {
        let name = match &metric.pmu {
            Some(pmu) => format!("{} ({pmu})", metric.name),
            None => metric.name,
        };
        if let Some(why) = metric.missing {
            lacking.push(format!("{name} cannot be computed: {why}"));
            continue;
        }
        let groups =
            machine.resolve(&metric.events).with_context(|| format!("in the metric {name}"))?;
        let events = groups.into_iter().flat_map(|group| group.events).collect();
        requests.push(Request::metric(name, events, metric.may_group));
    }
    // Braces and metrics are of no use with a member missing.
    requests.retain(|request| {
        let obstacles = request.events.iter().filter_map(|event| {
            Some(format!("{} cannot be counted: {}", event.name, machine.obstacle(event)?))
        });
        let before = lacking.len();
        lacking.extend(obstacles);
        lacking.len() == before || request.binding == Binding::Weak
    });
    Ok((requests, lacking))
}
