//! Finds the build id of each binary as it is first mapped, so that the end needs no second pass.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hwtally_format::build_id::BuildId;
use hwtally_format::record::{Record, RecordKind, misc};

/// Where an `MMAP2` record's body has the file's identity, and then its path.
const IDENTITY: usize = 32;
const PATH: usize = 64;

/// How to read build ids. ELF is another crate's business.
#[derive(Clone, Copy, Debug)]
pub struct BuildIds {
    /// That of the file at a path.
    pub of_file: fn(&Path) -> Option<BuildId>,
    /// That of the running kernel.
    pub of_kernel: fn() -> Option<BuildId>,
    /// That of its vdso.
    pub of_vdso: fn() -> Option<BuildId>,
}

pub(super) fn maps_code(record: &Record) -> bool {
    record.kind == RecordKind::MMAP2 && record.misc & misc::MMAP_DATA == 0
}

pub(super) struct Binaries {
    source: BuildIds,
    /// The paths whose ids have been given. A later binary of the same name can only be told apart
    /// by the id in its own record.
    settled: HashSet<Vec<u8>>,
}

impl Binaries {
    pub(super) fn new(source: BuildIds) -> Self {
        Self { source, settled: HashSet::new() }
    }

    /// The path and the id of the binary that `record` maps, if it is a new one.
    pub(super) fn discover<'a>(&mut self, record: &Record<'a>) -> Option<(&'a [u8], BuildId)> {
        let path = record.body.get(PATH..).filter(|_| maps_code(record))?;
        let path = path.split(|byte| *byte == 0).next()?;
        if !path.starts_with(b"/") || path.starts_with(b"//") || self.settled.contains(path) {
            return None;
        }
        let identity = &record.body[IDENTITY..];
        let id = if record.misc & misc::MMAP_BUILD_ID != 0 {
            BuildId::new(identity[4..].get(..identity[0].into())?)
        } else {
            let (pid, inode) = (record.cursor().u32()?, record.order.u64(identity, 8)?);
            self.read(pid, OsStr::from_bytes(path), inode)
        }?;
        self.settled.insert(path.to_owned());
        Some((path, id))
    }

    /// The process may be in a container, or gone. The inode shows whether a file is the one.
    fn read(&self, pid: u32, path: &OsStr, inode: u64) -> Option<BuildId> {
        let mut its_view = std::ffi::OsString::from(format!("/proc/{pid}/root"));
        its_view.push(path);
        let candidates = [Path::new(path), Path::new(&its_view)];
        let is_mapped = |path: &&Path| path.metadata().is_ok_and(|found| found.ino() == inode);
        candidates.into_iter().find(is_mapped).and_then(self.source.of_file)
    }
}
