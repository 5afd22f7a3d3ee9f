//! Shared, immutable bytes: a mapped file, a part of one, or a buffer.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};
use rustix::fs::{Mode, OFlags};

/// Bytes as gimli reads them.
pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;

enum Storage {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

#[derive(Clone)]
pub(crate) struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    #[expect(unsafe_code, reason = "maps a file")]
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the map is read-only and is only ever parsed as untrusted bytes. Linkers and
        // package managers replace a binary rather than write into it, which leaves a map intact.
        let map = unsafe { Mmap::map(file)? };
        Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) })
    }

    /// The `size` bytes at `offset`, if they are all there.
    pub(crate) fn part(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(usize::try_from(offset).ok()?)?;
        let end = start.checked_add(usize::try_from(size).ok()?)?;
        (end <= self.range.end).then(|| Self { storage: self.storage.clone(), range: start..end })
    }

    /// Gives `each` one part after another, and drops the pages of a file behind it.
    #[expect(unsafe_code, reason = "advice on a map")]
    pub(crate) fn read_once(&self, mut each: impl FnMut(&[u8])) {
        const PART: usize = 8 << 20;
        for (start, part) in (self.range.start..).step_by(PART).zip(self.chunks(PART)) {
            each(part);
            if let Storage::Mapped(map) = &*self.storage {
                // SAFETY: the map is shared and read-only, so dropped pages come back as they were.
                let _ = unsafe {
                    map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, part.len())
                };
            }
        }
    }

    /// All from `offset` on.
    pub(crate) fn after(&self, offset: u64) -> Option<Self> {
        self.part(offset, (self.len() as u64).checked_sub(offset)?)
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Self {
        Self { range: 0..buffer.len(), storage: Arc::new(Storage::Owned(buffer)) }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(map) => &map[self.range.clone()],
            Storage::Owned(buffer) => &buffer[self.range.clone()],
        }
    }
}

/// Opens a path that a recording named. Opening a FIFO blocks and opening a device can act on
/// it, so the type is checked first, and again in case the path changed in between.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let require_regular = |metadata: std::fs::Metadata| match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a regular file")),
    };
    require_regular(path.metadata()?)?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    require_regular(file.metadata()?)?;
    Ok(file)
}

/// The NUL-terminated string at `offset`, or nothing if that is out of bounds.
pub(crate) fn string_at(bytes: &[u8], offset: usize) -> &[u8] {
    let rest = bytes.get(offset..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

pub(crate) fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
