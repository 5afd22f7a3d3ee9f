//! Holds a recording's bytes so that they can be read twice and at random, in little memory.

#![expect(unsafe_code, reason = "memory maps")]

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::ops::{Deref, Range};

use hwtally_format::read::{Header, ReadError};
use memmap2::{Mmap, UncheckedAdvice};
use tempfile::{SpooledData, SpooledTempFile};

/// Piped or decompressed data beyond this goes to an unnamed temporary file.
const MOST_IN_MEMORY: usize = 16 << 20;

#[derive(Debug)]
pub(crate) enum Storage {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Storage {
    pub(crate) fn map(file: &File) -> io::Result<Self> {
        // SAFETY: the bytes are only ever parsed as untrusted input, with bounds checks, so a
        // change under us gives wrong records at worst. A file that shrinks raises SIGBUS, which
        // the command turns into a message.
        Ok(Self::Mapped(unsafe { Mmap::map(file) }?))
    }

    pub(crate) fn spool() -> SpooledTempFile {
        SpooledTempFile::new(MOST_IN_MEMORY)
    }

    pub(crate) fn from_spool(spool: SpooledTempFile) -> io::Result<Self> {
        match spool.into_inner() {
            SpooledData::InMemory(bytes) => Ok(Self::Owned(bytes.into_inner())),
            SpooledData::OnDisk(file) => Self::map(&file),
        }
    }

    /// Reads to the end of a stream, unless its start shows that it is no recording.
    pub(crate) fn drain<Error>(mut stream: impl Read) -> Result<Self, Error>
    where
        Error: From<io::Error> + From<ReadError>,
    {
        let mut start = Vec::new();
        stream.by_ref().take(16).read_to_end(&mut start)?;
        if Header::byte_order(&start).is_err() {
            return Ok(Self::Owned(start));
        }
        let mut spool = Self::spool();
        // `io::copy` would not say which side failed.
        let mut stream = io::BufReader::with_capacity(1 << 20, start.chain(stream));
        loop {
            let length = match stream.fill_buf() {
                Ok([]) => return Ok(Self::from_spool(spool).map_err(ReadError::Store)?),
                Ok(bytes) => {
                    spool.write_all(bytes).map(|()| bytes.len()).map_err(ReadError::Store)?
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                Err(error) => return Err(error.into()),
            };
            stream.consume(length);
        }
    }

    /// Keeps only `ranges`, which are in order. In memory, those at the start are not moved.
    pub(crate) fn retain(self, ranges: &[Range<usize>]) -> io::Result<Self> {
        let Self::Owned(mut bytes) = self else {
            let mut kept = io::BufWriter::new(Self::spool());
            ranges.iter().try_for_each(|range| kept.write_all(&self[range.clone()]))?;
            return Self::from_spool(kept.into_inner()?);
        };
        let mut end = 0;
        for range in ranges {
            if range.start != end {
                bytes.copy_within(range.clone(), end);
            }
            end += range.len();
        }
        bytes.truncate(end);
        Ok(Self::Owned(bytes))
    }

    /// Drops pages that have been read, so that memory does not grow with the file.
    pub(crate) fn release(&self, range: Range<usize>) {
        if let Self::Mapped(map) = self {
            // SAFETY: the map is shared and read-only, so dropped pages come back with the same
            // contents. The advice is a hint, and its failure changes nothing.
            let _ = unsafe {
                map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
            };
        }
    }
}

impl Deref for Storage {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Owned(bytes) => bytes,
        }
    }
}
