//! What a recording says about a mapped file, and whether a file here can be that one.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::architecture::Architecture;
use crate::elf::Segment;

const PAGE_SIZE: u64 = 4096;
/// Most builds of a smaller program fill the same pages.
const SMALLEST_DISTINCTIVE_CODE: u64 = 64 << 10;

/// Where and when a recording was made. What is not known is not checked.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordedHost<'a> {
    /// Its instruction set.
    pub architecture: Option<Architecture>,
    /// Its kernel, as `uname -r` prints it.
    pub release: Option<&'a str>,
    /// The user who owns the recording.
    pub owner: Option<u32>,
    /// A time by which the recording had ended.
    pub ended: Option<SystemTime>,
}

/// A file that was mapped.
#[derive(Clone, Copy, Debug)]
pub struct RecordedFile<'a> {
    /// Its name in the mapping.
    pub path: &'a Path,
    /// Its build id, or the hash that [`identity`](crate::identity) gave in place of one.
    pub build_id: Option<&'a [u8]>,
    /// Its inode number.
    pub inode: Option<u64>,
    /// The inode's generation, which tells apart the files that have had that number.
    pub generation: Option<u32>,
    /// The file offset and the length of its executable mapping.
    pub code: Option<(u64, u64)>,
}

impl<'a> RecordedFile<'a> {
    /// A file of which only the path is known.
    pub fn at(path: &'a Path) -> Self {
        Self { path, build_id: None, inode: None, generation: None, code: None }
    }

    /// Whether one of `segments` is code that fills exactly the pages that were mapped.
    pub(crate) fn has_layout_of(&self, segments: &[Segment]) -> bool {
        let pages = |start: u64, length: u64| {
            (start / PAGE_SIZE, start.saturating_add(length).div_ceil(PAGE_SIZE))
        };
        let code = self.code.filter(|(_, length)| *length >= SMALLEST_DISTINCTIVE_CODE);
        code.is_some_and(|(offset, length)| {
            let mut executable = segments.iter().filter(|segment| segment.executable);
            executable.any(|it| pages(it.offset.0, it.file_size) == pages(offset, length))
        })
    }

    /// Whether `file` is the inode that was mapped, and has not been written since. This is all
    /// the evidence there is when the recording has no id.
    pub(crate) fn is_unchanged(&self, file: &File, host: &RecordedHost<'_>) -> bool {
        let Ok(metadata) = file.metadata() else { return false };
        // Devices are not compared, because btrfs and overlayfs give stat another one than they
        // give mmap. overlayfs also puts its layer's number in the inode's high bits.
        let same_inode = match self.inode {
            Some(inode) => inode as u32 == metadata.ino() as u32,
            None => !host.has_other_kernel(),
        };
        let same_generation = self.generation.is_none_or(|recorded| {
            generation(file).is_none_or(|found| found == 0 || found == recorded)
        });
        let changed = u64::try_from(metadata.ctime()).ok().and_then(|seconds| {
            let since_epoch = Duration::new(seconds, metadata.ctime_nsec() as u32);
            SystemTime::UNIX_EPOCH.checked_add(since_epoch)
        });
        let changed_since = changed.zip(host.ended).is_some_and(|(changed, ended)| changed > ended);
        same_inode && same_generation && !changed_since
    }
}

impl RecordedHost<'_> {
    pub(crate) fn has_other_kernel(&self) -> bool {
        let running = rustix::system::uname();
        self.release.is_some_and(|release| running.release().to_bytes() != release.as_bytes())
    }

    pub(crate) fn can_run(&self, code: Architecture) -> bool {
        use Architecture::{Aarch64, Arm, X86, X86_64};
        self.architecture.is_none_or(|machine| {
            code == machine || matches!((code, machine), (X86, X86_64) | (Arm, Aarch64))
        })
    }
}

/// The inode's generation, on the file systems that tell it.
#[expect(unsafe_code, reason = "a system call")]
pub fn generation(file: &File) -> Option<u32> {
    use std::ffi::c_long;

    use rustix::ioctl::{Opcode, Updater, ioctl, opcode};
    const FS_IOC_GETVERSION: Opcode = opcode::read::<c_long>(b'v', 1);
    // The request is declared with a long, but file systems store an int.
    let mut answer = [0u32; 2];
    // SAFETY: this request writes at most a long, which `answer` has room for.
    unsafe { ioctl(file, Updater::<FS_IOC_GETVERSION, _>::new(&mut answer)) }.ok()?;
    Some(answer[0])
}
