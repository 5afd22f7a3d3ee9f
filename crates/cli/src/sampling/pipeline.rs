//! The sinks between a recorder and its file.
//!
//! Each stage is a [`RecordSink`] that wraps the next, and may add an event to the description of
//! the records that it passes on.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hwtally_archive::KeepingSink;
use hwtally_format::build_id::BuildId;
use hwtally_format::write::Description;
use hwtally_linux::record::{
    BuildIds, Destination, Identity, PerfDataSink, QueuedSink, RecordSink, Statistics,
};
use hwtally_linux::waits::{WaitWatcher, WaitsSink};
use hwtally_live::{ResolvingSink, WatchingSink, stored_description};
use hwtally_symbols::Cache;

use super::{Args, stacks};

const BUILD_IDS: BuildIds = BuildIds {
    of_file: |file| {
        let id = hwtally_symbols::identity(file)?;
        Some(Identity { id: BuildId::new(&id)?, is_content_hash: id.is_content_hash() })
    },
    needs_hashing: hwtally_symbols::lacks_build_id,
    generation: hwtally_symbols::generation,
    of_kernel: || BuildId::new(&hwtally_symbols::kernel_build_id()?),
    of_vdso: || BuildId::new(&hwtally_symbols::vdso_build_id()?),
};

pub(super) struct Pipeline {
    /// The first stage, which the recorder feeds.
    pub(super) sink: Box<dyn RecordSink + Send>,
    pub(super) file: FileSink,
    pub(super) privacy_note: Option<&'static str>,
    resolves: bool,
}

impl Pipeline {
    /// Starts the file, for the records that `recorded` describes.
    pub(super) fn new(
        args: &Args,
        recorded: &Description,
        watcher: Option<WaitWatcher>,
        destination: &Destination,
    ) -> io::Result<Self> {
        // What each stage passes on, from the first to the last.
        let mut raw = recorded.clone();
        raw.events.extend(watcher.iter().flat_map(|watcher| watcher.events().to_vec()));
        let resolves = args.resolves(&raw);
        let stored = if resolves { stored_description(&raw) } else { raw.clone() };

        let ids = (!args.file.no_buildid).then_some(BUILD_IDS);
        let mut writer = PerfDataSink::new(destination.writer(&stored)?, &stored, ids);
        let pinned = resolves.then(|| writer.pin_files());
        let cache = Cache::of_user().filter(|_| ids.is_some() && !args.file.no_buildid_cache);
        let keeping = KeepingSink::new(writer, cache, args.file.runtimes.runtimes.clone());
        let file = FileSink(Arc::new(Mutex::new(keeping)));

        // The stages, from the last to the first.
        let mut sink: Box<dyn RecordSink + Send> = Box::new(file.clone());
        if let Some(pinned) = pinned {
            if !args.file.is_passive {
                sink = Box::new(WatchingSink::new(sink, &stored)?);
            }
            sink = Box::new(ResolvingSink::new(sink, &raw, pinned)?);
        }
        if let Some(watcher) = watcher {
            sink = Box::new(WaitsSink::new(watcher, sink));
        }
        Ok(Self { sink, file, privacy_note: stacks::privacy_note(&stored), resolves })
    }

    /// Gives the stages a thread of their own, if they do more than write.
    pub(super) fn queued(self) -> io::Result<Self> {
        match self.resolves {
            true => Ok(Self { sink: Box::new(QueuedSink::new(self.sink)?), ..self }),
            false => Ok(self),
        }
    }
}

/// The last stage, which still has work to do when the recording has ended.
#[derive(Clone)]
pub(super) struct FileSink(Arc<Mutex<KeepingSink<File>>>);

impl FileSink {
    fn lock(&self) -> MutexGuard<'_, KeepingSink<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The size of the finished recording, in bytes.
    pub(super) fn size(&self) -> u64 {
        self.lock().size()
    }

    /// As [`KeepingSink::keep_binaries`].
    pub(super) fn keep_binaries(&self, recording: Option<File>) -> Option<String> {
        self.lock().keep_binaries(recording)
    }
}

impl RecordSink for FileSink {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        self.lock().records(records)
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.lock().end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        self.lock().finish(statistics, warnings)
    }
}
