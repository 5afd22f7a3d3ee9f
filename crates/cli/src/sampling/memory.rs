//! `mem record` and `c2c record`: `record`, with the best source of memory samples that works.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use hwtally_events::Machine;
use hwtally_linux::record::memory::{self, Allowed, Choice, Wish};
use hwtally_linux::record::{RecordError, Recorder};
use hwtally_linux::{AttachPoints, Kernel, Linux, Privilege};

use super::{Recorded, Selection, Session, session};
use crate::exit::Usage;

/// perf's.
const DEFAULT_LATENCY: u16 = 30;

#[derive(clap::Args, Default)]
#[group(skip)]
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

/// Records, and suggests `hwtally READER` (`mem report` or `c2c report`).
pub(crate) fn run(args: &Args, reader: &str) -> anyhow::Result<ExitCode> {
    let recorded = record(args)?;
    recorded.announce(reader);
    Ok(recorded.exit_code())
}

/// Records without announcing the file, for a caller that goes on to read it.
pub(crate) fn record(args: &Args) -> anyhow::Result<Recorded> {
    let machine = args.record.events_dir.load()?;
    let workload = session::prepare(&args.record, false)?;
    let recorder = args.open(&machine, workload.places())?;
    Session::start(&args.record, workload, recorder)?.finish()
}

impl Args {
    /// No flags but `-o`.
    pub(crate) fn of_command(command: Vec<OsString>, output: Option<PathBuf>) -> Self {
        let mut args = Self::default();
        args.record.target.command = command;
        args.record.file.output = output;
        args
    }

    fn open(&self, machine: &Machine, places: &AttachPoints) -> anyhow::Result<Recorder<Linux>> {
        let record = &self.record;
        if !record.selection.lists.is_empty() {
            let request = record.request(machine, &record.selection, memory::addresses())?;
            return Ok(Recorder::open(&Linux, machine, &request, places)?);
        }
        let request = |Choice { source, events, sampling }| {
            let request = record.request(machine, &Selection::of(events), sampling);
            let mut request = request.map_err(|Usage(message)| RecordError::Invalid(message))?;
            let filters = self.ldlat.is_some() || !self.kinds.is_empty();
            if filters && source == memory::Source::Inference {
                request.notes.push("--type and --ldlat have no effect on inference".to_owned());
            }
            Ok(request)
        };
        memory::open(&Linux, machine, places, self.wish(machine), request).map_err(|error| {
            match error {
                RecordError::Invalid(message) => Usage(message).into(),
                error => error.into(),
            }
        })
    }

    fn wish(&self, machine: &Machine) -> (Allowed, Wish) {
        let allowed = match self.source {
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
