//! The perf maps and jitdumps of recorded processes: finding them, and clearing them away.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashMap;
use hwtally_format::read::Mmap;
use hwtally_recording::timeline::{jitdump_pid, may_hold_generated_code};
use hwtally_symbols::{Artifact, LiveProcess, Runtime};
use rustix::fs::OFlags;

use crate::pinned_folder::{PinnedFolder, PinnedFolders};

/// A file that a process may write.
pub(crate) struct RuntimeFile {
    pub(crate) pid: u32,
    /// What the recording calls it.
    pub(crate) recorded_path: String,
    pub(crate) artifact: Artifact,
    folder: PinnedFolder,
    name: String,
    writer: LiveProcess,
    /// For a file that was mapped, the inode that it has to be.
    inode: Option<u64>,
}

impl RuntimeFile {
    /// Opens it, if it is there and the process can have written it.
    pub(crate) fn open(&self) -> Option<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
        let path = self.folder.path().join(&self.name);
        let is_its_own = |found: fs::Metadata| {
            // overlayfs puts its layer's number in the high bits.
            let same_inode = self.inode.is_none_or(|inode| inode as u32 == found.ino() as u32);
            found.is_file() && same_inode && self.writer.can_have_written(&found)
        };
        path.symlink_metadata().is_ok_and(is_its_own).then_some(())?;
        let file = File::options().read(true).custom_flags(flags.bits() as i32).open(path).ok()?;
        file.metadata().is_ok_and(is_its_own).then_some(file)
    }

    /// Removes it, and the logs that V8 writes beside a jitdump. What cannot be removed stays.
    pub(crate) fn remove(&self) {
        let _ = fs::remove_file(self.folder.path().join(&self.name));
        let Some(suffix) = jitdump_pid(&self.name).map(|pid| format!("-{pid}-v8.log")) else {
            return;
        };
        for entry in self.folder.path().read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_log = name.starts_with("isolate-") && name.ends_with(&suffix);
            if is_log && entry.metadata().is_ok_and(|found| self.writer.can_have_written(&found)) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// What the records have shown of the processes that generate code.
pub(crate) struct Generators {
    began: SystemTime,
    files: HashMap<(u32, Artifact), RuntimeFile>,
    runtimes: HashMap<u32, Runtime>,
    parents: HashMap<u32, u32>,
}

impl Generators {
    pub(crate) fn new() -> Self {
        let (files, runtimes, parents) = Default::default();
        Self { began: SystemTime::now(), files, runtimes, parents }
    }

    pub(crate) fn note_fork(&mut self, pid: u32, parent: u32) {
        self.parents.insert(pid, parent);
    }

    pub(crate) fn note_code(&mut self, mmap: &Mmap, folders: &mut PinnedFolders) {
        let (pid, path) = (mmap.pid, Path::new(&mmap.path));
        self.runtimes.extend(Runtime::of_binary(path).map(|runtime| (pid, runtime)));
        let artifact = match jitdump_pid(&mmap.path) {
            Some(_) => Artifact::Executable,
            None if may_hold_generated_code(&mmap.path) => Artifact::PerfMap,
            None => return,
        };
        if self.files.contains_key(&(pid, artifact)) {
            return;
        }
        // A process that has ended already is taken to have been like this one.
        let live = LiveProcess::read(pid).filter(|live| live.root.exists());
        let owner = rustix::process::geteuid().as_raw();
        let writer = live.unwrap_or(LiveProcess {
            owner,
            started: self.began,
            inner_pid: pid,
            root: "/".into(),
        });
        let (own_path, recorded_path) = match artifact {
            Artifact::PerfMap => (writer.perf_map(), format!("/tmp/perf-{pid}.map")),
            _ => (writer.root.join(mmap.path.trim_start_matches('/')), mmap.path.clone()),
        };
        let folder = own_path.parent().and_then(|parent| folders.pin(parent));
        let name = own_path.file_name().map(|name| name.to_string_lossy().into_owned());
        let inode = mmap.inode.map(|(_, inode)| inode).filter(|_| artifact != Artifact::PerfMap);
        if let Some((folder, name)) = folder.zip(name) {
            let file = RuntimeFile { pid, recorded_path, artifact, folder, name, writer, inode };
            self.files.insert((pid, artifact), file);
        }
    }

    /// The files, apart from any that share a name: the recording can give a name only one id.
    pub(crate) fn files(&self) -> impl Iterator<Item = &RuntimeFile> {
        let mut uses = HashMap::<&str, usize>::new();
        self.files.values().for_each(|file| *uses.entry(&file.recorded_path).or_default() += 1);
        self.files.values().filter(move |file| uses[&*file.recorded_path] == 1)
    }

    /// The runtime that a process is, or was forked from.
    pub(crate) fn runtime_of(&self, pid: u32) -> Option<Runtime> {
        let parent = || self.runtimes.get(self.parents.get(&pid)?);
        self.runtimes.get(&pid).or_else(parent).copied()
    }
}

/// A process that has ended has no root, even before it has been waited for.
pub(crate) fn has_ended(pid: u32) -> bool {
    let root = PathBuf::from(format!("/proc/{pid}/root"));
    root.try_exists().is_ok_and(|exists| !exists)
}
