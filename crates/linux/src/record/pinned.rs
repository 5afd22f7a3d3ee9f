//! Binaries that are held open, so that they can be read whatever becomes of their paths.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hwtally_format::build_id::BuildId;

/// A binary that is held open.
#[derive(Debug)]
pub struct PinnedFile {
    /// Its identity.
    pub id: BuildId,
    /// Its name in the first mapping of it.
    pub path: PathBuf,
    /// The file.
    pub file: File,
}

/// A handle on all of them, which another thread may read while the recorder adds to it.
#[derive(Clone, Debug, Default)]
pub struct PinnedFiles(Arc<Mutex<Files>>);

#[derive(Debug, Default)]
struct Files {
    identified: HashMap<BuildId, Arc<PinnedFile>>,
    /// Those that were pinned before their hash was known.
    early: Vec<(PathBuf, Arc<File>)>,
}

impl PinnedFiles {
    fn lock(&self) -> MutexGuard<'_, Files> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_room_for(&self, id: &BuildId, most: usize) -> bool {
        let files = self.lock();
        files.identified.len() + files.early.len() < most && !files.identified.contains_key(id)
    }

    pub(super) fn insert(&self, pinned: PinnedFile) {
        self.lock().identified.insert(pinned.id, Arc::new(pinned));
    }

    pub(super) fn insert_early(&self, path: &Path, file: Arc<File>, most: usize) {
        let mut files = self.lock();
        if files.identified.len() + files.early.len() < most {
            files.early.push((path.to_owned(), file));
        }
    }

    /// Those that have been identified so far.
    pub fn all(&self) -> Vec<Arc<PinnedFile>> {
        self.lock().identified.values().cloned().collect()
    }

    /// A path that leads, from this process, to the file with this id or, for a mapping that has
    /// none, with this path and inode.
    pub fn find(&self, id: Option<BuildId>, path: &Path, inode: Option<u64>) -> Option<PathBuf> {
        let descriptor = |file: &File| format!("/proc/self/fd/{}", file.as_raw_fd()).into();
        if let Some(id) = id {
            return self.lock().identified.get(&id).map(|pinned| descriptor(&pinned.file));
        }
        let early = self.lock().early.clone();
        let identified = self.all();
        let early = early.iter().map(|(path, file)| (path, &**file));
        let mut files = early.chain(identified.iter().map(|it| (&it.path, &it.file)));
        // overlayfs puts its layer's number in the high bits.
        let inode = inode? as u32;
        let has_inode = |file: &File| file.metadata().is_ok_and(|it| it.ino() as u32 == inode);
        files.find(|(own, file)| *own == path && has_inode(file)).map(|(_, file)| descriptor(file))
    }
}
