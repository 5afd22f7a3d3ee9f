//! A folder that stays within reach after the process whose view it was in has ended.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};

/// Descriptors are limited. Beyond this many folders, the files of further containers are not kept.
const MAX_FOLDERS: usize = 128;

#[derive(Clone)]
pub(crate) struct PinnedFolder(Arc<OwnedFd>);

impl PinnedFolder {
    /// A path that leads to it from this process.
    pub(crate) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Holds one descriptor for each folder, however many processes share it.
#[derive(Default)]
pub(crate) struct PinnedFolders(HashMap<(u64, u32, u32, u64), PinnedFolder>);

impl PinnedFolders {
    pub(crate) fn pin(&mut self, path: &Path) -> Option<PinnedFolder> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let folder = rustix::fs::open(path, flags, Mode::empty()).ok()?;
        // The same folder has other mounts beneath it in another namespace.
        let wanted = StatxFlags::INO | StatxFlags::MNT_ID;
        let found = rustix::fs::statx(&folder, "", AtFlags::EMPTY_PATH, wanted).ok()?;
        let key = (found.stx_mnt_id, found.stx_dev_major, found.stx_dev_minor, found.stx_ino);
        if self.0.len() < MAX_FOLDERS {
            self.0.entry(key).or_insert_with(|| PinnedFolder(Arc::new(folder)));
        }
        self.0.get(&key).cloned()
    }
}
