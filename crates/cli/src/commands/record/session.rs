//! Runs the target under a recorder.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, anyhow};
use hwtally_linux::Places;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::record::{Destination, Recorder, Recording};

use super::{Args, summary};
use crate::exit::{self, Usage};
use crate::output::{self, number};

/// A recording that has begun, of a command that is still held before its exec.
pub(crate) struct Session {
    workload: Workload,
    recording: Recording,
    destination: Destination,
    path: PathBuf,
    events: Vec<String>,
    quiet: bool,
}

/// A finished recording.
pub(crate) struct Recorded {
    /// `-` for standard output.
    pub(crate) path: PathBuf,
    pub(crate) end: End,
    pub(crate) samples: u64,
    summary: String,
    quiet: bool,
}

impl Session {
    /// Prepares the target of `args`, has `open` attach to it, and creates the file.
    pub(super) fn start(
        args: &Args,
        open: impl FnOnce(&Places) -> anyhow::Result<Recorder>,
    ) -> anyhow::Result<Self> {
        let path = args.path().to_owned();
        if is_stdout(&path) && io::stdout().is_terminal() {
            return Err(
                Usage("a recording is binary: pipe it, or name a file with -o".into()).into()
            );
        }
        let output = if is_stdout(&path) { ChildOutput::ToStderr } else { ChildOutput::Inherit };
        let workload = Workload::prepare(&args.target.target()?, output)?;
        let recorder = open(workload.places())?;
        let (events, notes) = (recorder.event_names(), recorder.notes().to_vec());
        let destination =
            if is_stdout(&path) { Destination::stdout() } else { Destination::create(&path) };
        let destination =
            destination.with_context(|| format!("cannot create {}", path.display()))?;
        let recording = match recorder.start(&destination) {
            Ok(recording) => recording,
            Err(error) => {
                destination.abandon();
                return Err(anyhow!("cannot write to {}: {error}", name(&path)));
            }
        };
        let quiet = args.file.quiet;
        if !quiet {
            notes.iter().for_each(output::note);
            if workload.child_pid().is_none() {
                output::note("recording; press Ctrl-C to stop");
            }
        }
        Ok(Self { workload, recording, destination, path, events, quiet })
    }

    /// Where the target is, for counting it as well.
    pub(crate) fn places(&self) -> &Places {
        self.workload.places()
    }

    /// Lets the command go, and records until the end.
    pub(crate) fn finish(self) -> anyhow::Result<Recorded> {
        let Self { mut workload, recording, destination, path, events, quiet } = self;
        if let Err(error) = workload.release() {
            destination.abandon();
            return Err(error.into());
        }
        let outcome = recording.follow(&mut workload)?;
        if !quiet {
            summary::warnings(&outcome).iter().for_each(output::warn);
        }
        let summary = summary::contents(&outcome, &events, &name(&path));
        let samples = outcome.tally.samples;
        // As text, since a closed pipe is here a failure and not a reader that has seen enough.
        let end = outcome.end.map_err(|error| {
            let kept =
                if is_stdout(&path) { "" } else { "; what was written until then can be read" };
            let after = number::si(outcome.elapsed.as_secs_f64(), "s");
            anyhow!(
                "cannot write to {}: {error}\nrecording stopped after {after}{kept}",
                name(&path)
            )
        })?;
        Ok(Recorded { path, end, samples, summary, quiet })
    }
}

impl Recorded {
    /// The command's status, if there was one.
    pub(crate) fn status(&self) -> Option<ExitStatus> {
        self.end.status()
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        self.status().map_or(ExitCode::SUCCESS, exit::of_program)
    }

    /// Says what was written, and that `hwtally READER` explains it.
    pub(crate) fn announce(&self, reader: &str) {
        match &self.path {
            _ if self.quiet => {}
            path if is_stdout(path) => output::note(&self.summary),
            _ => output::note(format!("{}; next: {}", self.summary, self.command_to_read(reader))),
        }
    }

    /// `hwtally READER`, with `-i` if that needs it.
    pub(crate) fn command_to_read(&self, reader: &str) -> String {
        if self.path == Args::default().path() {
            return format!("hwtally {reader}");
        }
        let path = self.path.to_string_lossy();
        format!("hwtally {reader} -i {}", shlex::try_quote(&path).unwrap_or_default())
    }
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdout(path) { "standard output".to_owned() } else { path.display().to_string() }
}
