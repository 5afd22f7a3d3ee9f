//! Runs the target under a recorder.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, anyhow, bail};
use hwtally_counting::breakpoints;
use hwtally_linux::process::{ChildOutput, End, Workload};
use hwtally_linux::record::{Destination, Recorder};
use hwtally_linux::{AttachPoints, Linux};
use hwtally_view::number;

use super::pipeline::Pipeline;
use super::{Args, summary, waits};
use crate::exit::{self, Usage};
use crate::input::{Input, command_to_read};
use crate::output;

/// A recording that has begun. A command is still held before its exec, unless it had to be loaded.
pub(crate) struct Session {
    workload: Workload,
    started: Started,
}

struct Started {
    recorder: Recorder<Linux>,
    pipeline: Pipeline,
    destination: Destination,
    path: PathBuf,
    quiet: bool,
    is_one_step: bool,
    /// Disk space that is given back when the recording ends, in case that has filled the disk.
    reserved: Option<File>,
}

/// A finished recording.
pub(crate) struct Recorded {
    destination: Destination,
    status: Option<ExitStatus>,
    /// Why the recording ends early, if it does.
    pub(crate) why_partial: Option<String>,
    pub(crate) has_warnings: bool,
    summary: String,
    quiet: bool,
}

impl Started {
    /// Creates the file and starts `recorder`.
    fn new(args: &Args, (mut recorder, watcher): waits::Opened) -> anyhow::Result<Self> {
        let (path, quiet) = (args.path().to_owned(), args.file.quiet);
        args.steering.apply(&mut recorder)?;
        let destination = Destination::create(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        let pipeline = Pipeline::new(args, recorder.description(), watcher, &destination)
            .and_then(|mut pipeline| recorder.start(&mut pipeline.sink).map(|()| pipeline))
            .and_then(Pipeline::queued)
            .map_err(|error| anyhow!("cannot write to {}: {error}", name(&path)))?;
        if !quiet {
            recorder.description().notes.iter().for_each(output::note);
            pipeline.privacy_note.into_iter().for_each(output::note);
        }
        let is_one_step = args.file.is_one_step;
        if args.target.command.is_empty() && (is_one_step || !quiet) {
            output::note("recording; press Ctrl-C to stop");
        }
        let reserved = is_one_step.then(|| destination.reserve_room()).flatten();
        Ok(Self { recorder, pipeline, destination, path, quiet, is_one_step, reserved })
    }
}

/// Forks the command, if there is one, and holds it.
pub(super) fn prepare(args: &Args) -> anyhow::Result<Workload> {
    args.steering.check()?;
    let is_piped = is_stdout(args.path());
    if is_piped && io::stdout().is_terminal() {
        bail!(Usage("a recording is binary: pipe it, or name a file with -o".into()));
    }
    let output = if is_piped || args.file.owns_stdout {
        ChildOutput::ToStderr
    } else {
        ChildOutput::Inherit
    };
    let runtimes = &args.file.runtimes;
    runtimes.note().into_iter().for_each(output::note);
    let mut workload =
        args.prepare_target(|it| Workload::prepare_with(it, &runtimes.variables, output))?;
    if args.file.is_one_step {
        workload.include_descendants();
    }
    Ok(workload)
}

impl Session {
    pub(super) fn start(
        args: &Args,
        mut workload: Workload,
        mut open: impl FnMut(&AttachPoints) -> anyhow::Result<Recorder<Linux>>,
    ) -> anyhow::Result<Self> {
        let (mut recorder, watcher) =
            workload.attach(|places| args.open_with_waits(places, &mut open))?;
        workload.attach_warning().into_iter().for_each(|warning| recorder.note(warning));
        if args.file.is_one_step {
            recorder.assume_descendants();
        }
        Ok(Self { workload, started: Started::new(args, (recorder, watcher))? })
    }

    /// For events that can be opened only once the program is loaded. `open` gets its pid.
    pub(super) fn start_loaded(
        args: &Args,
        mut workload: Workload,
        mut open: impl FnMut(u32, &AttachPoints) -> anyhow::Result<Recorder<Linux>>,
    ) -> anyhow::Result<Self> {
        let pid = breakpoints::one_process(workload.places())?;
        if !workload.places().awaits_exec {
            return Self::start(args, workload, |places| open(pid, places));
        }
        let places = AttachPoints { awaits_exec: false, ..workload.places().clone() };
        let started = workload.release_paused(|pid| {
            Started::new(args, args.open_with_waits(&places, |places| open(pid, places))?)
        })?;
        Ok(Self { workload, started })
    }

    /// Where the target is.
    pub(crate) fn places(&self) -> &AttachPoints {
        self.workload.places()
    }

    /// Lets the command go, and records until the end.
    pub(super) fn finish(self) -> anyhow::Result<Recorded> {
        self.finish_calling(|_| {})
    }

    /// The same, calling `at_end` as soon as the measurement ends: for stopping a clock. It gets
    /// no [`End`] if a full disk has cut that short.
    pub(crate) fn finish_calling(
        self,
        mut at_end: impl FnMut(Option<&End>),
    ) -> anyhow::Result<Recorded> {
        let Self { mut workload, started } = self;
        let Started { recorder, pipeline, mut destination, path, quiet, is_one_step, reserved } =
            started;
        let Pipeline { mut sink, file, .. } = pipeline;
        workload.release()?;
        destination.commit();
        let events = recorder.description().events.clone();
        let mut end = None;
        let outcome =
            recorder.run(&mut workload, &mut sink, |seen| at_end(Some(end.insert(*seen))))?;
        drop(sink);
        let after = number::si(outcome.elapsed.as_secs_f64(), "s");
        let why_partial = outcome.end.as_ref().err().filter(|_| is_one_step).map(|error| {
            format!(
                "the result is partial: sampling stopped after {after}, as {} could not be \
                 written: {error}; make room, or name a file on another disk with --recording",
                name(&path)
            )
        });
        let _reserved = reserved.filter(|_| why_partial.is_none());
        if why_partial.is_some() && end.is_none() {
            if workload.child_pid().is_some() {
                output::note("the recording cannot be written any further; the command runs on");
                end = Some(workload.wait()?);
            }
            at_end(end.as_ref());
        }
        let warnings = summary::warnings(&outcome);
        warnings.iter().filter(|_| !quiet).for_each(output::warn);
        let restored = destination.restore();
        let location = destination.location().unwrap_or(path.clone());
        if let Err(error) = restored {
            let name = name(&path);
            output::warn(format!("{name} was removed meanwhile, and cannot be restored: {error}"));
        } else if location != path && !path.is_symlink() {
            let (wanted, found) = (name(&path), name(&location));
            output::warn(format!("the recording could not stay in {wanted}, and is in {found}"));
        }
        let name = name(&location);
        let summary = summary::contents(&outcome, &events, &name, file.size());
        match (&why_partial, outcome.end) {
            (Some(why), _) => output::warn(why),
            // As text, since a closed pipe is here a failure and not a reader that has seen enough.
            (None, Err(error)) => {
                let kept =
                    if is_stdout(&path) { "" } else { "; what was written until then can be read" };
                bail!("cannot write to {name}: {error}\nrecording stopped after {after}{kept}")
            }
            (None, Ok(_)) => {
                let written =
                    destination.file().ok().filter(|it| it.metadata().is_ok_and(|it| it.is_file()));
                file.keep_binaries(written).into_iter().filter(|_| !quiet).for_each(output::warn);
            }
        }
        let (status, has_warnings) = (end.and_then(|end| end.status()), !warnings.is_empty());
        Ok(Recorded { destination, status, why_partial, has_warnings, summary, quiet })
    }
}

impl Recorded {
    /// The command's status, if there was one.
    pub(crate) fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        self.status().map_or(ExitCode::SUCCESS, exit::of_program)
    }

    /// The file that holds the recording now, if one does.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        self.destination.location()
    }

    /// Reads the descriptor that was written, since its path may by now name another's recording.
    pub(crate) fn input(&self) -> io::Result<Input> {
        let name = self.path().map_or("the recording".to_owned(), |path| name(&path));
        Ok(Input::of_file(self.destination.file()?, name))
    }

    /// Ends a command whose result is the file: says what was written, and that `hwtally READER`
    /// explains it.
    pub(crate) fn announce(&self, reader: &str) -> anyhow::Result<ExitCode> {
        let path = self.path().context("the recording is lost; name another file with -o")?;
        match self.command_to_read(reader).filter(|_| !is_stdout(&path)) {
            _ if self.quiet => {}
            Some(command) => output::note(format!("{}; next: {command}", self.summary)),
            None => output::note(&self.summary),
        }
        Ok(self.exit_code())
    }

    /// `hwtally READER`, with `-i` if that needs it.
    pub(crate) fn command_to_read(&self, reader: &str) -> Option<String> {
        let path = self.path()?;
        command_to_read(reader, (path != Args::default().path()).then_some(&path))
    }
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

fn name(path: &Path) -> String {
    if is_stdout(path) { "standard output".to_owned() } else { path.display().to_string() }
}
