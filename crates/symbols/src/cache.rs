//! hwtally's own copies of the files that recordings need, so that they outlive a rebuild or a
//! container.
//!
//! The layout is that of debuginfod's client cache, `ID/executable` and `ID/debuginfo`, with more
//! kinds of file beside them.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::identity::identity;

const DEFAULT_LIMIT: u64 = 2 << 30;

/// The kinds of file that are kept under an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Artifact {
    /// A program, a library, the vdso or a jitdump.
    Executable,
    /// A separate debug file, or one that `dwz` made.
    DebugInfo,
    /// A binary's package of split DWARF.
    Dwp,
    /// One unit of split DWARF, under that unit's own id.
    Dwo,
    /// A kernel's symbols.
    Kallsyms,
    /// A perf map, under the hash of its content.
    PerfMap,
}

impl Artifact {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Executable, Self::DebugInfo, Self::Dwp, Self::Dwo, Self::Kallsyms, Self::PerfMap];

    /// The name of such a file in its id's folder.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Executable => "executable",
            Self::DebugInfo => "debuginfo",
            Self::Dwp => "dwp",
            Self::Dwo => "dwo",
            Self::Kallsyms => "kallsyms",
            Self::PerfMap => "perf-map",
        }
    }
}

/// A file that names are read from, as a cache or a bundle holds it.
pub struct KeptFile {
    /// The id that it is filed under.
    pub id: BuildId,
    /// Its kind.
    pub artifact: Artifact,
    bytes: Bytes,
}

impl KeptFile {
    pub(crate) fn new(id: &BuildId, artifact: Artifact, bytes: &Bytes) -> Self {
        Self { id: id.as_recorded(), artifact, bytes: bytes.clone() }
    }

    /// All of it.
    pub fn content(&self) -> &[u8] {
        &self.bytes
    }
}

/// Why a file was not kept.
#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    /// It would displace everything else.
    #[error(
        "it is larger than the cache's limit of {} MiB; raise HWTALLY_CACHE_MIB to keep it",
        limit >> 20
    )]
    TooLarge {
        /// The cache's limit in bytes.
        limit: u64,
    },
    /// Files written there would be closed to the folder's owner, or open to them.
    #[error("{path} belongs to another user; set XDG_CACHE_HOME to a folder of your own")]
    OtherOwner {
        /// The cache, or the folder that it would be made in.
        path: PathBuf,
    },
    /// What was copied is not the build that was asked for.
    #[error("it changed while it was being copied")]
    Changed,
    /// The file cannot be read.
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    /// The cache cannot be written.
    #[error("cannot write to {path}: {cause}")]
    Unwritable {
        /// The cache.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// A private folder of files by id. Several processes may use one at once.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

impl Cache {
    /// A cache in `folder`, of at most `limit` bytes. Nothing is created until a file is kept.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// The user's: `hwtally/builds` in `$XDG_CACHE_HOME` or `~/.cache`, with a limit of
    /// `$HWTALLY_CACHE_MIB` or 2 GiB. There is none if that is 0.
    pub fn of_user() -> Option<Self> {
        let mebibytes = std::env::var("HWTALLY_CACHE_MIB").ok().and_then(|it| it.parse().ok());
        let limit = mebibytes.map_or(DEFAULT_LIMIT, |count: u64| count.saturating_mul(1 << 20));
        Some(Self::new(cache_home()?.join("hwtally/builds"), limit)).filter(|_| limit > 0)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Keeps a binary whose [`identity`] is `id`. File systems that can share blocks copy nothing.
    pub fn keep(&self, file: &File, id: &BuildId) -> Result<PathBuf, CacheError> {
        let size = file.metadata().map_err(CacheError::Unreadable)?.len();
        self.add(id, Artifact::Executable, size, |copy| {
            copy_all(file, copy.as_file()).map_err(|cause| self.unwritable(cause))?;
            let is_intact = identity(copy.as_file()).is_some_and(|found| found.matches(id));
            is_intact.then_some(()).ok_or(CacheError::Changed)
        })
    }

    /// Keeps a file that a process may still be adding to, and returns the hash of what was kept.
    pub fn keep_by_content(&self, file: &File, artifact: Artifact) -> Result<BuildId, CacheError> {
        let mut content = Vec::new();
        let read = file.metadata().map_err(CacheError::Unreadable)?.len();
        if read > self.limit {
            return Err(CacheError::TooLarge { limit: self.limit });
        }
        file.take(read).read_to_end(&mut content).map_err(CacheError::Unreadable)?;
        let id = BuildId::of_content(&content);
        self.keep_bytes(&content, &id, artifact).map(|_| id)
    }

    /// Keeps any other file.
    pub fn keep_bytes(
        &self,
        content: &[u8],
        id: &BuildId,
        artifact: Artifact,
    ) -> Result<PathBuf, CacheError> {
        self.add(id, artifact, content.len() as u64, |copy| {
            copy.write_all(content).map_err(|cause| self.unwritable(cause))
        })
    }

    /// Whether it has a file that is at least `size` long; a shorter one was stripped. Asking
    /// counts as a use.
    pub fn has(&self, id: &BuildId, artifact: Artifact, size: u64) -> bool {
        let entry = self.entry(id);
        // The folder's time is that of its last use. Failing to set it only ages the entry.
        let _ = File::open(&entry).and_then(|entry| entry.set_modified(SystemTime::now()));
        entry.join(artifact.file_name()).metadata().is_ok_and(|kept| kept.len() >= size)
    }

    fn entry(&self, id: &BuildId) -> PathBuf {
        self.folder.join(id.as_recorded().to_string())
    }

    fn add(
        &self,
        id: &BuildId,
        artifact: Artifact,
        size: u64,
        write: impl FnOnce(&mut NamedTempFile) -> Result<(), CacheError>,
    ) -> Result<PathBuf, CacheError> {
        let entry = self.entry(id);
        let path = entry.join(artifact.file_name());
        if self.has(id, artifact, size) {
            return Ok(path);
        }
        if size > self.limit {
            return Err(CacheError::TooLarge { limit: self.limit });
        }
        self.check_owner()?;
        self.evict(self.limit - size);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&entry);
        let copy = created.and_then(|()| NamedTempFile::new_in(&entry));
        let mut copy = copy.map_err(|cause| self.unwritable(cause))?;
        write(&mut copy)?;
        copy.persist(&path).map_err(|failure| self.unwritable(failure.error))?;
        Ok(path)
    }

    /// `sudo -E` keeps a user's `HOME`, where root's private folders would lock that user out.
    fn check_owner(&self) -> Result<(), CacheError> {
        let mut existing = self.folder.ancestors().filter_map(|it| Some((it, it.metadata().ok()?)));
        let own = rustix::process::geteuid().as_raw();
        match existing.next() {
            Some((path, found)) if ![0, own].contains(&found.uid()) => {
                Err(CacheError::OtherOwner { path: path.to_owned() })
            }
            _ => Ok(()),
        }
    }

    /// Removes the entries that were used longest ago, until at most `room` bytes are left.
    fn evict(&self, room: u64) {
        let children = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let measure = |entry: fs::DirEntry| {
            let is_id = entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
            let used = entry.metadata().ok().filter(|it| is_id && it.is_dir())?.modified().ok()?;
            let sizes =
                children(&entry.path()).filter_map(|file| Some(file.metadata().ok()?.len()));
            Some((used, sizes.sum::<u64>(), entry.path()))
        };
        let mut entries: Vec<_> = children(&self.folder).filter_map(measure).collect();
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if total <= room {
                break;
            }
            // Another process may have removed it first.
            let _ = fs::remove_dir_all(path);
            total -= size;
        }
    }

    fn unwritable(&self, cause: io::Error) -> CacheError {
        CacheError::Unwritable { path: self.folder.clone(), cause }
    }
}

/// Copies from the start, and leaves the position of `from` alone: other threads may share it.
fn copy_all(from: &File, mut to: &File) -> io::Result<()> {
    const CHUNK: usize = 1 << 20;
    let mut offset = 0;
    // The kernel refuses this between most pairs of file systems, and the loop below takes over.
    while let Ok(1..) = rustix::fs::copy_file_range(from, Some(&mut offset), to, None, 64 * CHUNK) {
    }
    let mut buffer = vec![0; CHUNK];
    while let length @ 1.. = from.read_at(&mut buffer, offset)? {
        to.write_all(&buffer[..length])?;
        offset += length as u64;
    }
    Ok(())
}

/// `$HOME`. Asking the user database would load shared libraries, which a static binary cannot.
pub(crate) fn home() -> Option<PathBuf> {
    absolute_variable("HOME")
}

pub(crate) fn cache_home() -> Option<PathBuf> {
    absolute_variable("XDG_CACHE_HOME").or_else(|| Some(home()?.join(".cache")))
}

fn absolute_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}
