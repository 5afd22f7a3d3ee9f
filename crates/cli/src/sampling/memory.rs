//! `mem record` and `c2c record`: `record`, with the best source of memory samples that works.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use hwtally_events::Machine;
use hwtally_format::MEMORY_SOURCE_NOTE;
use hwtally_format::attr::SampleType;
use hwtally_linux::record::memory::{self, Choice, Wish};
use hwtally_linux::record::{Recorder, Request};
use hwtally_linux::{AttachPoints, Kernel, Linux, Privilege};

use super::{Recorded, Selection, Session, session};
use crate::output;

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

    fn open(&self, machine: &Machine, places: &AttachPoints) -> anyhow::Result<Recorder> {
        let attempt = |choice, why: &str| -> anyhow::Result<Recorder> {
            let request = self.request(machine, choice, why)?;
            let recorder = Recorder::open(machine, &request, places)?;
            request.notes.iter().filter(|_| !self.record.file.quiet).for_each(output::note);
            Ok(recorder)
        };
        if !self.record.selection.lists.is_empty() {
            let request =
                self.record.request(machine, &self.record.selection, memory::addresses())?;
            return Ok(Recorder::open(machine, &request, places)?);
        }
        let why_not = match self.hardware(machine) {
            _ if self.source == Some(Source::Inferred) => {
                return attempt(memory::inference(machine), "");
            }
            None if machine.guest => "this virtual machine exposes no PEBS, IBS or SPE".to_owned(),
            None => "this machine has no PEBS, IBS, SPE or marked events".to_owned(),
            Some(choice) => {
                let source = choice.source;
                match attempt(choice, "") {
                    Ok(recorder) => return Ok(recorder),
                    Err(error) => {
                        format!("{source} is there, but hwtally {error}").replace('\n', "; ")
                    }
                }
            }
        };
        if self.source == Some(Source::Hardware) {
            bail!("{why_not}\nwithout --source, addresses are inferred from timer samples");
        }
        attempt(memory::inference(machine), &format!(" ({why_not})"))
    }

    /// With physical addresses where they are allowed: only they name a cache line for certain.
    fn hardware(&self, machine: &Machine) -> Option<Choice> {
        let wants = |kind| self.kinds.is_empty() || self.kinds.contains(&kind);
        let allowed =
            machine.paranoid.is_some_and(|level| level <= Privilege::PhysicalAddresses.level());
        let physical =
            self.record.contents.phys_data || allowed || Linux.circumstances().privileged;
        let latency = self.ldlat.unwrap_or(DEFAULT_LATENCY);
        let wish = Wish { loads: wants(Kind::Load), stores: wants(Kind::Store), latency, physical };
        let mut choice = memory::hardware(machine, wish)?;
        choice.sampling.fields.set(SampleType::PHYS_ADDR, physical);
        Some(choice)
    }

    fn request(&self, machine: &Machine, choice: Choice, why: &str) -> anyhow::Result<Request> {
        let Choice { source, events, sampling } = choice;
        let mut request = self.record.request(machine, &Selection::of(events), sampling)?;
        request.notes.push(format!("{MEMORY_SOURCE_NOTE}{source}{why}"));
        if source == memory::Source::Inference && (self.ldlat.is_some() || !self.kinds.is_empty()) {
            request.notes.push("--type and --ldlat have no effect on inference".to_owned());
        }
        Ok(request)
    }
}
