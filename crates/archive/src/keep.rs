//! Copies the files that a recording needs to the cache.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use hwtally_format::read::SideBand;
use hwtally_format::record::RecordKind;
use hwtally_format::write::{Sink, native_records};
use hwtally_linux::record::{PerfDataSink, PinnedFiles, RecordSink, Statistics};
use hwtally_recording::{Options, Recording};
use hwtally_symbols::{Artifact, BuildId, Cache, CacheError, Object, Runtime, Search};

use crate::generated::{self, Generators, RuntimeFile};
use crate::pinned_folder::{PinnedFolder, PinnedFolders};
use crate::sampled::sampled_objects;

/// Writes perf.data, and holds on to the files that its records name.
///
/// Perf maps and jitdumps go to the cache as the recording ends, since it has to hold their
/// hashes. Binaries go in [`keep_binaries`](Self::keep_binaries).
pub struct KeepingSink<S> {
    sink: PerfDataSink<S>,
    cache: Option<Cache>,
    pinned: PinnedFiles,
    /// The runtimes whose files are written only because we asked for them.
    enabled: Vec<Runtime>,
    folders: PinnedFolders,
    /// For each path, the root of the first process that mapped it. Its debug files are there.
    roots: HashMap<String, Option<PinnedFolder>>,
    generators: Generators,
    failures: Vec<(String, CacheError)>,
}

impl<S: Sink> KeepingSink<S> {
    /// With no `cache`, nothing is kept or removed.
    pub fn new(mut sink: PerfDataSink<S>, cache: Option<Cache>, enabled: Vec<Runtime>) -> Self {
        let pinned = if cache.is_some() { sink.pin_files() } else { PinnedFiles::default() };
        let (folders, roots, failures) = Default::default();
        Self {
            sink,
            cache,
            pinned,
            enabled,
            folders,
            roots,
            generators: Generators::new(),
            failures,
        }
    }

    /// The size of the finished recording, in bytes.
    pub fn size(&self) -> u64 {
        self.sink.size()
    }

    fn observe(&mut self, records: &[u8]) {
        let wanted = [RecordKind::MMAP2, RecordKind::FORK];
        for record in native_records(records).filter(|record| wanted.contains(&record.kind)) {
            match SideBand::parse(&record) {
                Some(SideBand::Mmap(mmap)) if mmap.executable => {
                    self.generators.note_code(&mmap, &mut self.folders);
                    let root = format!("/proc/{}/root", mmap.pid);
                    self.roots.entry(mmap.path).or_insert_with(|| self.folders.pin(root.as_ref()));
                }
                Some(SideBand::Fork { pid, parent_pid, .. }) if pid != parent_pid => {
                    self.generators.note_fork(pid, parent_pid);
                }
                _ => {}
            }
        }
    }

    fn keep_generated(&mut self, cache: &Cache) {
        for file in self.generators.files() {
            let Some(opened) = file.open() else { continue };
            match cache.keep_by_content(&opened, file.artifact) {
                Ok(id) => self.sink.content_hash(file.recorded_path.as_bytes(), &id),
                Err(error) => {
                    self.failures.push((file.recorded_path.clone(), error));
                    continue;
                }
            }
            if self.is_ours(file) && generated::has_ended(file.pid) {
                file.remove();
            }
        }
    }

    fn is_ours(&self, file: &RuntimeFile) -> bool {
        self.generators.runtime_of(file.pid).is_some_and(|runtime| self.enabled.contains(&runtime))
    }

    /// Keeps the sampled binaries that the cache lacks, with their debug files. If the `recording`
    /// cannot be read again, every mapped binary counts as sampled. Returns a warning on failure.
    pub fn keep_binaries(&mut self, recording: Option<File>) -> Option<String> {
        let cache = self.cache.take()?;
        let mut new = self.pinned.all();
        new.retain(|pinned| {
            let size = pinned.file.metadata().map_or(0, |found| found.len());
            !cache.has(&pinned.id.as_bytes().into(), Artifact::Executable, size)
        });
        let recording = recording.filter(|_| !new.is_empty());
        if let Some(Ok(recording)) =
            recording.map(|it| Recording::from_file(it, Options::default()))
        {
            let id_of = |object| recording.timeline().object(object).build_id;
            let sampled: HashSet<_> = sampled_objects(&recording).into_iter().map(id_of).collect();
            new.retain(|pinned| sampled.contains(&Some(pinned.id)));
        }
        for pinned in new {
            let path = pinned.path.to_string_lossy().into_owned();
            let root = self.roots.get(&path).and_then(Option::as_ref).map(PinnedFolder::path);
            let id = pinned.id.as_bytes().into();
            let kept = cache.keep(&pinned.file, &id);
            let kept = kept.and_then(|_| keep_debug_files(&cache, root, &pinned.path, &id));
            self.failures.extend(kept.err().map(|error| (path, error)));
        }
        let ((path, error), others) = self.failures.split_first()?;
        let others =
            if others.is_empty() { String::new() } else { format!(" or {} more", others.len()) };
        Some(format!(
            "no copy was kept of {path}{others}, so the recording's names depend on the original \
             (-N keeps none): {error}"
        ))
    }
}

fn keep_debug_files(
    cache: &Cache,
    root: Option<PathBuf>,
    path: &Path,
    id: &BuildId,
) -> Result<(), CacheError> {
    let search = Search {
        symfs: root,
        caches: vec![cache.folder().to_owned()],
        build_id_cache: None,
        ..Search::default()
    };
    let files = Object::open(&search, path, Some(id)).map(|it| it.files()).unwrap_or_default();
    let mut debug_files = files.iter().filter(|file| file.artifact != Artifact::Executable);
    debug_files.try_for_each(|it| cache.keep_bytes(it.content(), &it.id, it.artifact).map(drop))
}

impl<S: Sink> RecordSink for KeepingSink<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        if self.cache.is_some() {
            self.observe(records);
        }
        self.sink.records(records)
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.sink.end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        if let Some(cache) = self.cache.clone() {
            self.keep_generated(&cache);
        }
        self.sink.finish(statistics, warnings)
    }
}
