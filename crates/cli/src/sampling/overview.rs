//! The recording that `run` and `demo` make: enough for the hottest functions and for sharing.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::ensure;
use hwtally_events::Machine;
use hwtally_linux::Linux;
use hwtally_linux::record::{Recorder, memory};

use super::flags::Stacks;
use super::{Selection, Session, session, values};
use crate::exit::Usage;

#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct Args {
    /// Take this many samples in each second that a thread runs [default: 1999]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = values::frequency)]
    freq: Option<u64>,

    #[command(flatten)]
    stacks: Stacks,

    /// Keep the samples in this file [default: perf.data]
    #[arg(long, value_name = "FILE")]
    recording: Option<PathBuf>,
}

impl Args {
    pub(crate) fn has_stacks(&self) -> bool {
        self.stacks.method().is_some()
    }

    /// Starts to record `command`, which is held. What there is to tell is left in the file.
    pub(crate) fn start(
        &self,
        machine: &Machine,
        event: &str,
        command: Vec<OsString>,
        keep_off_stdout: bool,
    ) -> anyhow::Result<Session> {
        let mut args = super::Args::default();
        (args.freq, args.contents.stacks, args.target.command) = (self.freq, self.stacks, command);
        (args.file.output, args.file.quiet) = (self.recording.clone(), true);
        let can_be_read = args
            .path()
            .metadata()
            .map_or(!session::is_stdout(args.path()), |found| found.is_file());
        ensure!(
            can_be_read,
            Usage("--recording must name an ordinary file, as it is read again".into())
        );
        let selection = Selection::of(vec![event.to_owned()]);
        let request = args.request(machine, &selection, memory::inference(machine).sampling)?;
        let workload = session::prepare(&args, keep_off_stdout)?;
        let recorder = Recorder::open(&Linux, machine, &request, workload.places())?;
        Session::start(&args, workload, recorder)
    }
}
