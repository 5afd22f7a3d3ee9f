//! Whole records that no batch has had yet.

use std::io::{self, BufWriter, Write};
use std::mem;

use tempfile::SpooledTempFile;

use crate::storage::Storage;

pub(super) enum Backlog {
    /// For records that must never reach a disk.
    Memory(Vec<u8>),
    Spooled(BufWriter<SpooledTempFile>),
}

impl Backlog {
    pub(super) fn spooled() -> Self {
        Self::Spooled(BufWriter::with_capacity(64 << 10, Storage::spool()))
    }

    pub(super) fn push(&mut self, record: &[u8]) -> io::Result<()> {
        match self {
            Self::Memory(bytes) => bytes.write_all(record),
            Self::Spooled(spool) => spool.write_all(record),
        }
    }

    /// Takes all the records. The room of `spare` is used again, since the kernel would have to
    /// clear the pages of a new buffer.
    pub(super) fn take(&mut self, spare: Option<Storage>) -> io::Result<Storage> {
        let empty = match (&*self, spare) {
            (Self::Spooled(_), _) => Self::spooled(),
            (Self::Memory(_), Some(Storage::Owned(mut bytes))) => {
                bytes.clear();
                Self::Memory(bytes)
            }
            (Self::Memory(_), _) => Self::Memory(Vec::new()),
        };
        match mem::replace(self, empty) {
            Self::Memory(bytes) => Ok(Storage::Owned(bytes)),
            Self::Spooled(spool) => Storage::from_spool(spool.into_inner()?),
        }
    }
}
