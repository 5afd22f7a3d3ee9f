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
pub struct PinnedFiles(Arc<Mutex<HashMap<BuildId, Arc<PinnedFile>>>>);

impl PinnedFiles {
    fn lock(&self) -> MutexGuard<'_, HashMap<BuildId, Arc<PinnedFile>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_room_for(&self, id: &BuildId, most: usize) -> bool {
        let files = self.lock();
        files.len() < most && !files.contains_key(id)
    }

    pub(super) fn insert(&self, pinned: PinnedFile) {
        self.lock().insert(pinned.id, Arc::new(pinned));
    }

    /// Those so far.
    pub fn all(&self) -> Vec<Arc<PinnedFile>> {
        self.lock().values().cloned().collect()
    }

    /// The file with this id or, for a mapping that has none, with this path and inode.
    pub fn find(
        &self,
        id: Option<BuildId>,
        path: &Path,
        inode: Option<u64>,
    ) -> Option<Arc<PinnedFile>> {
        if let Some(id) = id {
            return self.lock().get(&id).cloned();
        }
        // overlayfs puts its layer's number in the high bits.
        let inode = inode? as u32;
        let has_inode = |file: &File| file.metadata().is_ok_and(|it| it.ino() as u32 == inode);
        self.all().into_iter().find(|pinned| pinned.path == path && has_inode(&pinned.file))
    }
}

impl PinnedFile {
    /// A path that leads to it from this process.
    pub fn descriptor_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }
}
