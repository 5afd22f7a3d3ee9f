//! The folders and servers in which files are sought.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::found::Found;
use crate::build_id::BuildId;
use crate::cache::{self, Artifact, Cache};
use crate::debuginfod::{self, Debuginfod};

/// Where to look for binaries and their symbols.
#[derive(Clone, Debug)]
pub struct Search {
    /// A copy of the recorded machine's root. Recorded paths and `debug_dirs` lie beneath it.
    pub symfs: Option<PathBuf>,
    /// Folders laid out like a [`Cache`].
    pub caches: Vec<PathBuf>,
    /// perf's build-id cache.
    pub build_id_cache: Option<PathBuf>,
    /// Folders of separate debug files, laid out like `/usr/lib/debug`.
    pub debug_dirs: Vec<PathBuf>,
    /// The servers to ask for what is not on this machine.
    pub debuginfod: Option<Arc<Debuginfod>>,
    /// The recorded kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
}

impl Default for Search {
    /// The usual places: the caches of hwtally, debuginfod and perf, and `/usr/lib/debug`.
    fn default() -> Self {
        let own = Cache::of_user().map(|cache| cache.folder().to_owned());
        let perf = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
        Self {
            caches: own.into_iter().chain(debuginfod::client_caches()).collect(),
            build_id_cache: perf.or_else(|| Some(cache::home()?.join(".debug"))),
            debug_dirs: vec!["/usr/lib/debug".into()],
            ..Self::recorded_paths_only()
        }
    }
}

impl Search {
    /// No caches, debug folders or servers.
    pub fn recorded_paths_only() -> Self {
        Self {
            symfs: None,
            caches: Vec::new(),
            build_id_cache: None,
            debug_dirs: Vec::new(),
            debuginfod: None,
            vmlinux: None,
            kallsyms: None,
        }
    }

    /// Where a path of the recorded machine is on this one.
    pub(crate) fn rooted(&self, path: &Path) -> PathBuf {
        match &self.symfs {
            Some(root) => beneath(root, path),
            None => path.to_owned(),
        }
    }

    /// The same, and then the path itself. It is for files that an id or a checksum identifies.
    pub(super) fn rooted_or_own(&self, path: &Path) -> Vec<PathBuf> {
        self.symfs.iter().map(|root| beneath(root, path)).chain([path.to_owned()]).collect()
    }

    pub(crate) fn in_caches(&self, id: &BuildId, artifact: Artifact) -> Vec<PathBuf> {
        let in_cache = |cache: &PathBuf| {
            Vec::from_iter(id.spellings().map(|id| cache.join(id).join(artifact.file_name())))
        };
        self.caches.iter().flat_map(in_cache).collect()
    }

    /// Where perf's cache would keep the file `name` of a build. Old caches hold the binary itself
    /// in place of the folder, which an empty name stands for.
    pub(crate) fn in_perf_cache(&self, id: &BuildId, name: &str) -> Vec<PathBuf> {
        let in_symfs = self.symfs.as_ref().map(|root| root.join(".debug"));
        let suffix = if name.is_empty() { String::new() } else { format!("/{name}") };
        let caches = self.build_id_cache.iter().chain(&in_symfs);
        caches.flat_map(|cache| by_id(cache, id, &suffix)).collect()
    }

    pub(super) fn debug_roots(&self) -> impl Iterator<Item = PathBuf> {
        self.debug_dirs.iter().flat_map(|folder| self.rooted_or_own(folder))
    }

    pub(super) fn debug_files_by_id(&self, id: &BuildId) -> Vec<PathBuf> {
        let installed = self.debug_roots().flat_map(|root| by_id(&root, id, ".debug"));
        let cached = [self.in_caches(id, Artifact::DebugInfo), self.in_perf_cache(id, "debug")];
        installed.chain(cached.concat()).collect()
    }

    pub(crate) fn download(&self, id: &BuildId, artifact: Artifact) -> Option<Found> {
        let (path, bytes) = self.debuginfod.as_ref()?.fetch(id, artifact)?;
        Found::checked(path, bytes, Some(id)).ok()
    }
}

pub(super) fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn by_id(root: &Path, id: &BuildId, suffix: &str) -> Vec<PathBuf> {
    let path = |hex: String| {
        let (first, rest) = hex.split_at_checked(2)?;
        Some(root.join(format!(".build-id/{first}/{rest}{suffix}")))
    };
    id.spellings().filter_map(path).collect()
}
