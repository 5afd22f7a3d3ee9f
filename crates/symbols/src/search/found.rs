//! Opening one file, and checking that it is the right build.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::build_id::BuildId;
use crate::bytes::{Bytes, open_regular};
use crate::elf::Elf;
use crate::jitdump;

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
    /// What caches file it under: its build id, or the content hash that it was found by.
    pub(crate) id: Option<BuildId>,
    /// Only its path and the layout of its code say that it is the file that ran.
    pub(crate) is_presumed: bool,
}

impl Found {
    /// Opens exactly `path`, which must be the build `expected` if that is known.
    pub(crate) fn at(path: PathBuf, expected: Option<&BuildId>) -> Result<Self, OpenError> {
        let file = open(&path)?;
        Self::read(path, &file, expected)
    }

    pub(super) fn read(
        path: PathBuf,
        file: &File,
        expected: Option<&BuildId>,
    ) -> Result<Self, OpenError> {
        match Bytes::map(file) {
            Ok(bytes) => Self::checked(path, bytes, expected),
            Err(cause) => Err(OpenError::Unreadable { path, cause }),
        }
    }

    pub(crate) fn checked(
        path: PathBuf,
        bytes: Bytes,
        expected: Option<&BuildId>,
    ) -> Result<Self, OpenError> {
        let Some(elf) = jitdump::as_binary(&bytes).or_else(|| Elf::parse(bytes).ok()) else {
            return Err(OpenError::NotElf { path });
        };
        let own = elf.build_id.clone();
        match expected {
            None => Ok(Self { path, elf, id: own, is_presumed: false }),
            Some(id) if own.as_ref().is_some_and(|own| own.matches(id)) => {
                Ok(Self { path, elf, id: own, is_presumed: false })
            }
            Some(id) if id.is_content_hash() => match BuildId::of_mapped(&elf.bytes) == *id {
                true => Ok(Self { path, elf, id: Some(id.clone()), is_presumed: false }),
                false => Err(OpenError::Changed { path }),
            },
            Some(id) => Err(OpenError::Mismatch { path, recorded: id.clone(), found: own }),
        }
    }
}

pub(super) fn open(path: &Path) -> Result<File, OpenError> {
    open_regular(path).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => OpenError::NotFound { path: path.to_owned() },
        _ => OpenError::Unreadable { path: path.to_owned(), cause },
    })
}
