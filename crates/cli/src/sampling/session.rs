//! Runs the target under a recorder.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, anyhow, bail};
use hwtally_counting::breakpoints;
use hwtally_format::build_id::BuildId;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::record::{BuildIds, Destination, PerfDataSink, Recorder};
use hwtally_linux::{AttachPoints, Linux};

use super::{Args, summary};
use crate::exit::{self, Usage};
use crate::output::{self, number};

const BUILD_IDS: BuildIds = BuildIds {
    of_file: |path| BuildId::new(&hwtally_symbols::build_id(path)?),
    of_kernel: || BuildId::new(&hwtally_symbols::kernel_build_id()?),
    of_vdso: || BuildId::new(&hwtally_symbols::vdso_build_id()?),
};

/// A recording that has begun. A command is still held before its exec, unless it had to be loaded.
pub(crate) struct Session {
    workload: Workload,
    started: Started,
}

struct Started {
    recorder: Recorder<Linux>,
    sink: PerfDataSink<File>,
    destination: Destination,
    path: PathBuf,
    quiet: bool,
}

/// A finished recording.
pub(crate) struct Recorded {
    /// `-` for standard output.
    pub(crate) path: PathBuf,
    end: End,
    pub(crate) samples: u64,
    summary: String,
    quiet: bool,
}

impl Started {
    /// Creates the file and starts `recorder`.
    fn new(args: &Args, mut recorder: Recorder<Linux>) -> anyhow::Result<Self> {
        let (path, quiet) = (args.path().to_owned(), args.file.quiet);
        let destination =
            if is_stdout(&path) { Destination::stdout() } else { Destination::create(&path) };
        let destination =
            destination.with_context(|| format!("cannot create {}", path.display()))?;
        let ids = (!args.file.no_buildid).then_some(BUILD_IDS);
        let sink = destination.writer(recorder.description()).and_then(|writer| {
            let mut sink = PerfDataSink::new(writer, recorder.description(), ids);
            recorder.start(&mut sink).map(|()| sink)
        });
        let sink = match sink {
            Ok(sink) => sink,
            Err(error) => {
                destination.abandon();
                bail!("cannot write to {}: {error}", name(&path));
            }
        };
        if !quiet {
            recorder.description().notes.iter().for_each(output::note);
            if args.target.command.is_empty() {
                output::note("recording; press Ctrl-C to stop");
            }
        }
        Ok(Self { recorder, sink, destination, path, quiet })
    }
}

/// Forks the command, if there is one, and holds it.
pub(super) fn prepare(args: &Args, keep_off_stdout: bool) -> anyhow::Result<Workload> {
    let is_piped = is_stdout(args.path());
    if is_piped && io::stdout().is_terminal() {
        bail!(Usage("a recording is binary: pipe it, or name a file with -o".into()));
    }
    let output =
        if is_piped || keep_off_stdout { ChildOutput::ToStderr } else { ChildOutput::Inherit };
    Ok(Workload::prepare(&args.target.target()?, output)?)
}

impl Session {
    pub(super) fn start(
        args: &Args,
        workload: Workload,
        recorder: Recorder<Linux>,
    ) -> anyhow::Result<Self> {
        Ok(Self { workload, started: Started::new(args, recorder)? })
    }

    /// For events that can be opened only once the program is loaded. `open` gets its pid.
    pub(super) fn start_loaded(
        args: &Args,
        mut workload: Workload,
        open: impl FnOnce(u32, &AttachPoints) -> anyhow::Result<Recorder<Linux>>,
    ) -> anyhow::Result<Self> {
        let pid = breakpoints::one_process(workload.places())?;
        let places = AttachPoints { awaits_exec: false, ..workload.places().clone() };
        let begin = |pid| Started::new(args, open(pid, &places)?);
        let started = if workload.places().awaits_exec {
            workload.release_paused(begin)?
        } else {
            begin(pid)?
        };
        Ok(Self { workload, started })
    }

    /// Where the target is, for counting it as well.
    pub(crate) fn places(&self) -> &AttachPoints {
        self.workload.places()
    }

    /// Lets the command go, and records until the end.
    pub(super) fn finish(self) -> anyhow::Result<Recorded> {
        self.finish_calling(|_| {})
    }

    /// The same, calling `at_end` as soon as the target ends: for stopping a clock.
    pub(crate) fn finish_calling(self, at_end: impl FnOnce(&End)) -> anyhow::Result<Recorded> {
        let Self {
            mut workload,
            started: Started { recorder, mut sink, destination, path, quiet },
        } = self;
        if let Err(error) = workload.release() {
            destination.abandon();
            return Err(error.into());
        }
        let events = recorder.description().events.clone();
        let outcome = recorder.run(&mut workload, &mut sink, at_end)?;
        if !quiet {
            summary::warnings(&outcome).iter().for_each(output::warn);
        }
        let summary = summary::contents(&outcome, &events, &name(&path), sink.size());
        let samples = outcome.statistics.samples;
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

pub(super) fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdout(path) { "standard output".to_owned() } else { path.display().to_string() }
}
