//! A recording that is cut into files, each of which can be read alone.

mod latest;
mod rotation;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use hwtally_events::Machine;
use hwtally_format::write::Description;
use hwtally_linux::Linux;
use hwtally_linux::process::End;
use hwtally_linux::record::{
    Destination, RecordSink, Recorder, Request, Statistics, Step, refresh_wall_clock,
};
use latest::Latest;
pub(crate) use rotation::{Flags, record};

use super::pipeline::Pipeline;
use super::{Args, session, summary};
use crate::output;

/// Says when a part ends, and takes the finished ones.
pub(crate) trait Rotation {
    /// Where to write the next part.
    fn begin(&mut self) -> io::Result<PathBuf>;

    /// What to do, now that the part has `size` bytes.
    fn next_step(&mut self, size: u64) -> Step;

    fn end(&mut self, part: Part) -> io::Result<()>;
}

/// A finished file.
pub(crate) struct Part<'a> {
    pub(crate) path: &'a Path,
    pub(crate) size: u64,
    pub(crate) samples: u64,
}

/// Records until the end. With `keeps`, a part holds only that many bytes of its latest samples.
pub(super) fn run(
    args: &Args,
    machine: &Machine,
    request: &Request,
    keeps: Option<usize>,
    rotation: &mut impl Rotation,
) -> anyhow::Result<End> {
    let mut workload = session::prepare(args)?;
    let mut recorder =
        workload.attach(|places| Recorder::open(&Linux, machine, request, places))?;
    workload.attach_warning().into_iter().for_each(|warning| recorder.note(warning));
    if args.file.is_one_step {
        recorder.assume_descendants();
    }
    args.steering.apply(&mut recorder)?;
    let description = recorder.description().clone();
    let path = rotation.begin()?;
    let first = Open::new(args, &description, keeps, path.clone())
        .with_context(|| format!("cannot create {}", path.display()))?;
    if !args.file.quiet {
        description.notes.iter().for_each(output::note);
        first.pipeline.privacy_note.into_iter().for_each(output::note);
    }
    let mut parts = Parts { args, description, keeps, rotation, open: Some(first), path };
    recorder.start(&mut parts).map_err(|error| parts.failure(&error))?;
    workload.release()?;
    parts.open.iter_mut().for_each(|open| open.destination.commit());
    recorder.run(&mut workload, &mut parts, |_| {})?.end.map_err(|error| parts.failure(&error))
}

/// The part that is being written.
struct Open {
    destination: Destination,
    pipeline: Pipeline,
    latest: Option<Latest>,
}

impl Open {
    fn new(
        args: &Args,
        description: &Description,
        keeps: Option<usize>,
        path: PathBuf,
    ) -> io::Result<Self> {
        let destination = Destination::create(&path)?;
        let pipeline = Pipeline::new(args, description, None, &destination)?;
        Ok(Self { destination, pipeline, latest: keeps.map(Latest::new) })
    }
}

struct Parts<'a, R> {
    args: &'a Args,
    description: Description,
    keeps: Option<usize>,
    rotation: &'a mut R,
    open: Option<Open>,
    path: PathBuf,
}

impl<R: Rotation> Parts<'_, R> {
    fn open(&mut self) -> io::Result<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                self.path = self.rotation.begin()?;
                refresh_wall_clock(&mut self.description);
                let mut open =
                    Open::new(self.args, &self.description, self.keeps, self.path.clone())?;
                open.destination.commit();
                open
            }
        };
        Ok(self.open.insert(open))
    }

    /// As text, since a closed pipe is here a failure and not a reader that has seen enough.
    fn failure(&self, error: &io::Error) -> anyhow::Error {
        anyhow!("cannot write to {}: {error}; the recording has stopped", self.path.display())
    }
}

impl<R: Rotation> RecordSink for Parts<'_, R> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        let Open { pipeline, latest, .. } = self.open()?;
        match latest {
            Some(latest) => pipeline.sink.records(&latest.hold_samples(records)),
            None => pipeline.sink.records(records),
        }
    }

    fn end_round(&mut self) -> io::Result<()> {
        let open = self.open()?;
        // The end of a round would promise that no earlier samples follow.
        if open.latest.is_some() { Ok(()) } else { open.pipeline.sink.end_round() }
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        let Some(Open { mut destination, pipeline, latest }) = self.open.take() else {
            return Ok(());
        };
        let (Pipeline { mut sink, file, .. }, mut stored) = (pipeline, statistics.clone());
        if let Some(latest) = latest {
            let samples;
            (samples, stored.samples) = latest.into_samples();
            stored.times = None;
            sink.records(&samples)?;
        }
        sink.finish(&stored, warnings)?;
        drop(sink);
        destination.restore()?;
        let written =
            destination.file().ok().filter(|it| it.metadata().is_ok_and(|it| it.is_file()));
        let mut warnings = summary::warnings_of(statistics, warnings);
        warnings.extend(file.keep_binaries(written));
        warnings.iter().filter(|_| !self.args.file.quiet).for_each(output::warn);
        let path = destination.location().unwrap_or(self.path.clone());
        self.rotation.end(Part { path: &path, size: file.size(), samples: stored.samples })
    }

    fn next_step(&mut self) -> Step {
        let size = self.open.as_ref().map_or(0, |open| open.destination.size());
        self.rotation.next_step(size)
    }
}
