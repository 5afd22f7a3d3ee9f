//! Finding the right build of a binary, and the debug files that belong to it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::build_id::BuildId;
use crate::bytes::{Bytes, open_regular, string_at};
use crate::elf::Elf;
use crate::recorded::{RecordedFile, RecordedHost};
use crate::vdso;

/// Where to look for binaries and their symbols.
#[derive(Clone, Debug)]
pub struct Search {
    /// A copy of the recorded machine's root. Recorded paths and `debug_dirs` lie beneath it.
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache.
    pub build_id_cache: Option<PathBuf>,
    /// Folders of separate debug files, laid out like `/usr/lib/debug`.
    pub debug_dirs: Vec<PathBuf>,
    /// The recorded kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
}

impl Default for Search {
    /// The usual places: `$PERF_BUILDID_DIR` or `~/.debug`, and `/usr/lib/debug`.
    fn default() -> Self {
        let cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
        // Asking the user database would load shared libraries, which a static binary must not.
        let home = std::env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Self {
            symfs: None,
            build_id_cache: cache.or_else(|| Some(home?.join(".debug"))),
            debug_dirs: vec!["/usr/lib/debug".into()],
            vmlinux: None,
            kallsyms: None,
        }
    }
}

/// Why a binary cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// There is no such file.
    #[error("{path} is not on this machine; give a copy of the recorded one's files with --symfs")]
    NotFound {
        /// Where it was expected.
        path: PathBuf,
    },
    /// The file is there but cannot be read.
    #[error("cannot read {path}: {cause}")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is something else, or is damaged.
    #[error("{path} is not a valid ELF file")]
    NotElf {
        /// The file.
        path: PathBuf,
    },
    /// The file is another build than the one that ran.
    #[error(
        "{path} has changed since the recording (build id {recorded} then, {} now), so its \
         symbols are not used; record again, or give the original with --symfs",
        found.as_ref().map_or("none".into(), BuildId::to_string)
    )]
    Mismatch {
        /// The file.
        path: PathBuf,
        /// The id in the recording.
        recorded: BuildId,
        /// The file's id.
        found: Option<BuildId>,
    },
    /// The file has no build id to compare, and is not as it was when it ran.
    #[error(
        "{path} has changed since the recording, so its symbols are not used; record again, or \
         give the original with --symfs"
    )]
    Changed {
        /// The file.
        path: PathBuf,
    },
}

/// An ELF file and where it came from.
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) elf: Elf,
}

impl Found {
    /// Opens exactly `path`, which must be the build `expected` if that is known.
    pub(crate) fn at(path: PathBuf, expected: Option<&BuildId>) -> Result<Self, OpenError> {
        let file = open(&path)?;
        Self::read(path, &file, expected)
    }

    fn read(path: PathBuf, file: &File, expected: Option<&BuildId>) -> Result<Self, OpenError> {
        match Bytes::map(file) {
            Ok(bytes) => Self::checked(path, bytes, expected),
            Err(cause) => Err(OpenError::Unreadable { path, cause }),
        }
    }

    fn checked(path: PathBuf, bytes: Bytes, expected: Option<&BuildId>) -> Result<Self, OpenError> {
        let Ok(elf) = Elf::parse(bytes) else { return Err(OpenError::NotElf { path }) };
        match expected {
            None => Ok(Self { path, elf }),
            Some(id) if elf.build_id.as_ref().is_some_and(|own| own.matches(id)) => {
                Ok(Self { path, elf })
            }
            Some(id) if id.is_content_hash() => match BuildId::of_content(&elf.bytes) == *id {
                true => Ok(Self { path, elf }),
                false => Err(OpenError::Changed { path }),
            },
            Some(id) => {
                Err(OpenError::Mismatch { path, recorded: id.clone(), found: elf.build_id })
            }
        }
    }
}

fn open(path: &Path) -> Result<File, OpenError> {
    open_regular(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => OpenError::NotFound { path: path.to_owned() },
        _ => OpenError::Unreadable { path: path.to_owned(), cause },
    })
}

impl Search {
    /// Where a path of the recorded machine is on this one.
    pub(crate) fn rooted(&self, path: &Path) -> PathBuf {
        match &self.symfs {
            Some(root) => beneath(root, path),
            None => path.to_owned(),
        }
    }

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
        self.binary_with_id(file.path, &id)
    }

    /// The build `id`, at its recorded `path` or wherever else it is.
    pub(crate) fn binary_with_id(&self, path: &Path, id: &BuildId) -> Result<Found, OpenError> {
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
            let cached = ["elf", "vdso", ""].into_iter().flat_map(|name| self.in_cache(id, name));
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
        // Files beneath a symfs are copies, which the user vouches for.
        if self.symfs.is_some() || recorded.is_unchanged(&file, host) {
            Ok(found)
        } else if host.has_other_kernel() {
            Err(OpenError::NotFound { path: found.path })
        } else {
            Err(OpenError::Changed { path: found.path })
        }
    }

    /// Where the build-id cache would keep the file `name` of a build. Old caches hold the
    /// binary itself in place of the folder, which an empty name stands for.
    pub(crate) fn in_cache(&self, id: &BuildId, name: &str) -> Vec<PathBuf> {
        let in_symfs = self.symfs.as_ref().map(|root| root.join(".debug"));
        let suffix = if name.is_empty() { String::new() } else { format!("/{name}") };
        let caches = self.build_id_cache.iter().chain(&in_symfs);
        caches.flat_map(|cache| by_id(cache, id, &suffix)).collect()
    }

    /// Debug folders under the symfs, then this machine's own: what is found in them is checked.
    fn debug_roots(&self) -> impl Iterator<Item = PathBuf> {
        let own = self.debug_dirs.iter().filter(|_| self.symfs.is_some()).cloned();
        self.debug_dirs.iter().map(|folder| self.rooted(folder)).chain(own)
    }

    fn debug_files_by_id(&self, id: &BuildId) -> Vec<PathBuf> {
        let installed = self.debug_roots().flat_map(|root| by_id(&root, id, ".debug"));
        installed.chain(self.in_cache(id, "debug")).collect()
    }

    /// The separate file with the symbols and DWARF of `binary`, recorded as `recorded_path`.
    pub(crate) fn debug_file(&self, binary: &Found, recorded_path: &Path) -> Option<Found> {
        let link = DebugLink::of(&binary.elf);
        let linked = link.iter().flat_map(|link| self.linked_paths(link.name, recorded_path));
        let Some(id) = &binary.elf.build_id else {
            let checksum = link.as_ref()?.checksum;
            let mut files = linked.filter_map(|path| Found::at(path, None).ok());
            return files.find(|file| crc32fast::hash(&file.elf.bytes) == checksum);
        };
        let mirrored = self.debug_roots().flat_map(|root| {
            let path = beneath(&root, recorded_path);
            [path.with_added_extension("debug"), path]
        });
        // The cache may hold the binary as it was before it was stripped.
        let paths = self.debug_files_by_id(id).into_iter().chain(linked).chain(mirrored);
        let files =
            paths.chain(self.in_cache(id, "elf")).filter_map(|path| Found::at(path, Some(id)).ok());
        files.min_by_key(|file| (!file.elf.has_dwarf(), !file.elf.has_symtab()))
    }

    fn linked_paths(&self, name: &Path, binary: &Path) -> Vec<PathBuf> {
        let folder = binary.parent().unwrap_or(binary);
        let beside = [folder.join(name), folder.join(".debug").join(name)];
        let installed = self.debug_roots().map(|root| beneath(&root, folder).join(name));
        beside.iter().map(|path| self.rooted(path)).chain(installed).collect()
    }

    /// The file into which `dwz` moved the DWARF that `debug` has in common with others.
    pub(crate) fn supplementary_file(&self, debug: &Found) -> Option<Found> {
        let link = debug.elf.raw_section(".gnu_debugaltlink")?;
        let name = string_at(link, 0);
        let id = BuildId::recorded(link.get(name.len() + 1..))?;
        let name = path_from_bytes(name);
        let named = match name.is_absolute() {
            true => Some(self.rooted(name)),
            false => debug.path.canonicalize().ok().map(|path| path.with_file_name(name)),
        };
        let mut paths = named.into_iter().chain(self.debug_files_by_id(&id));
        paths.find_map(|path| Found::at(path, Some(&id)).ok())
    }
}

fn own_vdso(id: Option<&BuildId>) -> Result<Found, OpenError> {
    let image = vdso::image().ok_or_else(|| OpenError::NotFound { path: vdso::NAME.into() })?;
    Found::checked(vdso::NAME.into(), image, id)
}

/// The `.gnu_debuglink` section: a file name, padding, and the CRC-32 of that file.
struct DebugLink<'a> {
    name: &'a Path,
    checksum: u32,
}

impl<'a> DebugLink<'a> {
    fn of(elf: &'a Elf) -> Option<Self> {
        let section = elf.raw_section(".gnu_debuglink")?;
        let checksum = object::Endian::read_u32(elf.endian, *section.last_chunk()?);
        Some(Self { name: path_from_bytes(string_at(section, 0)), checksum })
    }
}

fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

fn by_id(root: &Path, id: &BuildId, suffix: &str) -> Vec<PathBuf> {
    let path = |hex: String| {
        let (first, rest) = hex.split_at_checked(2)?;
        Some(root.join(format!(".build-id/{first}/{rest}{suffix}")))
    };
    id.spellings().filter_map(path).collect()
}
