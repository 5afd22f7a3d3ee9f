//! Finding the build of a binary that ran.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::found::{Found, OpenError, open};
use super::places::Search;
use crate::build_id::BuildId;
use crate::bytes::path_from_bytes;
use crate::cache::Artifact;
use crate::recorded::{RecordedFile, RecordedHost};
use crate::vdso;

impl Search {
    /// The binary that was mapped.
    pub(crate) fn binary(
        &self,
        file: &RecordedFile<'_>,
        host: &RecordedHost<'_>,
    ) -> Result<Found, OpenError> {
        let Some(id) = BuildId::recorded(file.build_id) else {
            // What is at the path may plainly be another machine's.
            let found = Some(self.binary_without_id(file, host)?);
            let found = found.filter(|found| host.can_run(found.elf.architecture));
            return found.ok_or_else(|| OpenError::NotFound { path: file.path.to_owned() });
        };
        let local = self.local_binary(file.path, &id);
        if local.as_ref().is_ok_and(|found| !found.elf.lacks_code()) {
            return local;
        }
        match self.download(&id, Artifact::Executable) {
            Some(found) => Ok(found),
            None => local.or_else(|error| self.download(&id, Artifact::DebugInfo).ok_or(error)),
        }
    }

    /// The build `id`, at its recorded `path` or elsewhere on this machine. Failing that, its
    /// debug file.
    pub(crate) fn local_binary(&self, path: &Path, id: &BuildId) -> Result<Found, OpenError> {
        // The kernel marks a file that was unlinked while mapped. What has taken its place will
        // do if the id says that it is the same.
        let unlinked = path.as_os_str().as_bytes().strip_suffix(b" (deleted)");
        let path = unlinked.map_or(path, path_from_bytes);
        let at_path = match path == Path::new(vdso::NAME) {
            true => own_vdso(Some(id)),
            false => Found::at(self.rooted(path), Some(id)),
        };
        at_path.or_else(|error| {
            // A tree gathered by hand often has its files at the top.
            let flat = self.symfs.iter().filter_map(|root| Some(root.join(path.file_name()?)));
            let unrooted = self.symfs.iter().map(|_| path.to_owned());
            let in_perf = ["elf", "vdso", ""].into_iter().flat_map(|it| self.in_perf_cache(id, it));
            let cached = self.in_caches(id, Artifact::Executable).into_iter().chain(in_perf);
            let mut copies = flat.chain(unrooted).chain(cached).chain(self.debug_files_by_id(id));
            copies.find_map(|copy| Found::at(copy, Some(id)).ok()).ok_or(error)
        })
    }

    fn binary_without_id(
        &self,
        recorded: &RecordedFile<'_>,
        host: &RecordedHost<'_>,
    ) -> Result<Found, OpenError> {
        let path = self.rooted(recorded.path);
        if recorded.path == Path::new(vdso::NAME) {
            // Only a recording of this kernel can mean this vdso.
            return match self.symfs.is_some() || host.has_other_kernel() {
                true => Err(OpenError::NotFound { path }),
                false => own_vdso(None),
            };
        }
        let file = open(&path)?;
        let found = Found::read(path, &file, None)?;
        // A runtime goes on adding to its jitdump, and leaves what is there as it was.
        let host = &RecordedHost { ended: host.ended.filter(|_| !found.elf.is_flat), ..*host };
        // Files beneath a symfs are copies, which the user vouches for.
        if self.symfs.is_some() || recorded.is_unchanged(&file, host) {
            Ok(found)
        } else if !host.has_other_kernel() {
            Err(OpenError::Changed { path: found.path })
        } else if recorded.has_layout_of(&found.elf.segments) {
            // Inodes mean nothing on another machine, and perf's pipes have no build ids.
            Ok(Found { is_presumed: true, ..found })
        } else {
            Err(OpenError::NotFound { path: found.path })
        }
    }
}

fn own_vdso(id: Option<&BuildId>) -> Result<Found, OpenError> {
    let image = vdso::image().ok_or_else(|| OpenError::NotFound { path: vdso::NAME.into() })?;
    Found::checked(vdso::NAME.into(), image, id)
}
