//! What the resolver may ask of the running processes.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hwtally_analysis::symbols::{LiveTarget, Pinned};
use hwtally_linux::record::PinnedFiles;
use hwtally_recording::timeline::MappedObject;

pub(crate) struct Processes(pub(crate) PinnedFiles);

impl LiveTarget for Processes {
    fn pinned(&self, object: &MappedObject) -> Option<Pinned> {
        let file = self.0.find(object.build_id, Path::new(&object.path), object.inode)?;
        Some(Pinned { id: file.id.as_bytes().into(), path: file.descriptor_path() })
    }

    fn read(&self, pid: u32, address: u64, bytes: &mut [u8]) -> bool {
        let memory = File::open(format!("/proc/{pid}/mem"));
        memory.and_then(|memory| memory.read_exact_at(bytes, address)).is_ok()
    }
}
