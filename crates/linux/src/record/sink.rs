//! Where a recorder's records go.

use std::io;

use hwtally_format::attr::AttrFlags;
use hwtally_format::build_id::BuildId;
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Sink, Writer, native_records};

use super::binaries::{Binaries, BuildIds, Discovery, with_build_id};
use super::{PinnedFiles, Statistics, synthesize};

/// Records are written once this many bytes wait, so that they are still in the cache.
const FLUSH_SIZE: usize = 1 << 20;
/// perf skips a build id that has no privilege level.
const HIDDEN_FROM_PERF: u16 = 0;

/// Takes the records that [`Recorder::description`](super::Recorder::description) describes. The
/// rings are not read while a call lasts, and an error ends the recording.
pub trait RecordSink {
    /// Whole records in this machine's byte order. They come ring by ring, not in order of time.
    fn records(&mut self, records: &[u8]) -> io::Result<()>;

    /// Every ring has been read once more. This comes at least five times a second.
    fn end_round(&mut self) -> io::Result<()>;

    /// There are no more records. `warnings` are for whoever reads them.
    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()>;

    /// Whether samples come faster than it can deal with, so that fewer should be taken.
    fn is_behind(&self) -> bool {
        false
    }

    /// How many bytes it has kept of the records so far, if that is not all of them.
    fn stored_bytes(&self) -> Option<u64> {
        None
    }

    /// What the recorder is to do after a round. Only the first sink of a chain is asked.
    fn next_step(&mut self) -> Step {
        Step::Continue
    }
}

impl<S: RecordSink + ?Sized> RecordSink for Box<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        (**self).records(records)
    }

    fn end_round(&mut self) -> io::Result<()> {
        (**self).end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        (**self).finish(statistics, warnings)
    }

    fn is_behind(&self) -> bool {
        (**self).is_behind()
    }

    fn stored_bytes(&self) -> Option<u64> {
        (**self).stored_bytes()
    }

    fn next_step(&mut self) -> Step {
        (**self).next_step()
    }
}

/// A sink's wish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Go on.
    Continue,
    /// Finish the sink, and go on with it as with a new one: the records that follow make a
    /// recording of their own.
    Switch,
    /// End the recording, and the command.
    Stop,
}

/// Writes the records as perf.data, with the build ids of the binaries that they map.
pub struct PerfDataSink<S> {
    writer: Writer<S>,
    binaries: Option<Binaries>,
    round_has_records: bool,
    last_round_had_records: bool,
    size: u64,
}

impl<S: Sink> PerfDataSink<S> {
    /// `writer` has just been started with `description`.
    pub fn new(mut writer: Writer<S>, description: &Description, ids: Option<BuildIds>) -> Self {
        let mut attrs = description.events.iter().map(|event| &event.attr);
        if attrs.any(|attr| !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL))
            && let Some(id) = ids.and_then(|source| (source.of_kernel)())
        {
            writer.build_id(synthesize::KERNEL.as_bytes(), id, misc::KERNEL);
        }
        if let Some(id) = ids.and_then(|source| (source.of_vdso)()) {
            // perf would look for a vdso with an id only in its cache, where nothing has put it.
            writer.build_id(b"[vdso]", id, HIDDEN_FROM_PERF);
        }
        Self {
            writer,
            binaries: ids.map(Binaries::new),
            round_has_records: false,
            last_round_had_records: false,
            size: 0,
        }
    }

    /// From now on, holds each binary open that is mapped, using up to a quarter of the descriptors.
    pub fn pin_files(&mut self) -> PinnedFiles {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
        self.binaries.as_mut().map_or_else(PinnedFiles::default, |binaries| {
            binaries.max_pinned = limit.map_or(usize::MAX, |limit| limit as usize / 4);
            binaries.pinned.clone()
        })
    }

    /// Notes the hash of a file that is no binary, such as a perf map.
    pub fn content_hash(&mut self, path: &[u8], hash: &[u8]) {
        if let Some(id) = BuildId::new(hash) {
            self.writer.build_id(path, id, HIDDEN_FROM_PERF);
        }
    }

    fn write_hashes(&mut self, waits: bool) {
        for (path, identity) in self.binaries.iter_mut().flat_map(|it| it.take_hashes(waits)) {
            self.writer.build_id(&path, identity.id, HIDDEN_FROM_PERF);
        }
    }

    /// The size of the finished recording, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl<S: Sink> RecordSink for PerfDataSink<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        let (mut written, mut end) = (0, 0);
        for record in native_records(records) {
            let start = end;
            end += record.size();
            match self.binaries.as_mut().and_then(|binaries| binaries.discover(&record)) {
                Some(Discovery::NewPath(path, identity)) => {
                    let mode = if identity.is_content_hash { HIDDEN_FROM_PERF } else { misc::USER };
                    self.writer.build_id(path, identity.id, mode);
                }
                Some(Discovery::OtherBuild(id)) => {
                    self.writer.records(&records[written..start]);
                    self.writer.records(&with_build_id(&records[start..end], id));
                    written = end;
                }
                None => {}
            }
        }
        self.round_has_records |= !records.is_empty();
        self.writer.records(&records[written..]);
        if self.writer.pending() < FLUSH_SIZE { Ok(()) } else { self.writer.flush() }
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.write_hashes(false);
        // A reader releases a round's records only at the next marker, so one follows an idle round.
        let has_records = std::mem::take(&mut self.round_has_records);
        if std::mem::replace(&mut self.last_round_had_records, has_records) || has_records {
            self.writer.finish_round();
        }
        self.writer.flush()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        self.write_hashes(true);
        if let Some((first, last)) = statistics.times {
            self.writer.sample_times(first, last);
        }
        warnings.iter().for_each(|warning| self.writer.note(warning));
        self.size = self.writer.finish()?;
        Ok(())
    }
}
