//! `mem record` and `c2c record`: `record`, with the best source of memory samples that works.

use std::process::ExitCode;

use hwtally_events::Machine;
use hwtally_linux::record::memory::{self, Allowed, Choice, Wish};
use hwtally_linux::record::{RecordError, Recorder};
use hwtally_linux::{AttachPoints, Kernel, Linux, Privilege};

use super::one_step::OneStep;
use super::{Recorded, Selection, Session, session};
use crate::exit::Usage;
use crate::output;

/// perf's.
const DEFAULT_LATENCY: u16 = 30;
const FREQUENCY_HELP: &str = "Take this many samples in each second that the target runs, or 'max' \
    [default: 1999 for inference (401 in a virtual machine), 4000 for hardware; SPE takes only -c, 4096 unless given]";

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(mut_arg("freq", |flag| flag.help(FREQUENCY_HELP)))]
#[command(mut_arg("event", |flag| flag.help("Sample these events, in place of the best source")))]
pub(crate) struct Args {
    /// Sample only loads or only stores, where the hardware can tell them apart
    #[arg(long = "type", value_name = "KIND,...", value_delimiter = ',')]
    kinds: Vec<Kind>,

    /// Leave out loads that take fewer cycles than this, where the hardware can [default: 30]
    #[arg(short, long, value_name = "CYCLES")]
    ldlat: Option<u16>,

    /// Insist on one kind of source, in place of the best that works
    #[arg(long)]
    source: Option<Source>,

    #[command(flatten)]
    pub(crate) record: super::Args,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Source {
    /// PEBS, IBS, SPE or POWER's marked events
    Hardware,
    /// Timer samples with registers
    Inferred,
}

/// The command that a recording is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    Mem,
    C2c,
}

/// `mem record` and `c2c record`.
pub(crate) fn run(mut args: Args, reader: Reader) -> anyhow::Result<ExitCode> {
    args.record.file.resolves = !args.record.wants_raw_samples();
    record(&args, reader)?.announce(if reader == Reader::Mem { "mem report" } else { "c2c report" })
}

/// Records for a report that follows at once.
pub(crate) fn record_to_report(reader: Reader, step: OneStep) -> anyhow::Result<Recorded> {
    let flags = super::Args::to_read_back(step)?;
    let recorded = record(&Args { record: flags, ..Args::default() }, reader)?;
    if recorded.has_warnings {
        output::note("for flags such as -m and -F, use `hwtally mem record` or `c2c record`");
    }
    Ok(recorded)
}

fn record(args: &Args, reader: Reader) -> anyhow::Result<Recorded> {
    let machine = args.record.events_dir.load()?;
    let workload = session::prepare(&args.record)?;
    Session::start(&args.record, workload, |places| args.open(&machine, places, reader))?.finish()
}

impl Args {
    fn open(
        &self,
        machine: &Machine,
        places: &AttachPoints,
        reader: Reader,
    ) -> anyhow::Result<Recorder<Linux>> {
        let record = &self.record;
        if !record.selection.lists.is_empty() {
            let request = record.request(machine, &record.selection, memory::addresses())?;
            return Ok(Recorder::open(&Linux, machine, &request, places)?);
        }
        let request = |Choice { source, events, sampling }| {
            let ignored = self.ignored_filters(source, &events);
            let request = record.request(machine, &Selection::of(events), sampling);
            let mut request = request.map_err(|Usage(message)| RecordError::Invalid(message))?;
            request.notes.extend(ignored);
            // SPE's samples are made from its own packets, which hold no registers.
            let can_copy_stacks = source != memory::Source::Spe;
            Ok(if can_copy_stacks { record.with_whole_stacks(machine, request) } else { request })
        };
        memory::open(&Linux, machine, places, self.wish(machine, reader), request).map_err(
            |error| match error {
                RecordError::Invalid(message) => Usage(message).into(),
                error => error.into(),
            },
        )
    }

    fn ignored_filters(&self, source: memory::Source, events: &[String]) -> Option<String> {
        let has_term = |terms: &[&str]| events.iter().any(|e| terms.iter().any(|t| e.contains(t)));
        let by_latency = has_term(&["ldlat=", "min_latency="]);
        let by_kind = by_latency || has_term(&["mem-loads", "mem-stores", "_filter="]);
        let flags = match (!self.kinds.is_empty() && !by_kind, self.ldlat.is_some() && !by_latency)
        {
            (true, true) => "--type and --ldlat have",
            (true, false) => "--type has",
            (false, true) => "--ldlat has",
            (false, false) => return None,
        };
        Some(format!("{flags} no effect on {source} here"))
    }

    fn wish(&self, machine: &Machine, reader: Reader) -> (Allowed, Wish) {
        let allowed = match self.source {
            None if reader == Reader::C2c => Allowed::AnyWithSnoops,
            None => Allowed::Any,
            Some(Source::Hardware) => Allowed::Hardware,
            Some(Source::Inferred) => Allowed::Inference,
        };
        let wants = |kind| self.kinds.is_empty() || self.kinds.contains(&kind);
        let physical = self.record.contents.phys_data
            || machine.paranoid.is_some_and(|level| level <= Privilege::PhysicalAddresses.level())
            || Linux.circumstances().privileged;
        let latency = self.ldlat.unwrap_or(DEFAULT_LATENCY);
        (allowed, Wish { loads: wants(Kind::Load), stores: wants(Kind::Store), latency, physical })
    }
}
