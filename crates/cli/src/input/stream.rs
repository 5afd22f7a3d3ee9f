//! Reads a piped recording in batches, as it comes.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::Context;
use hwtally_format::read::Header;
use hwtally_recording::{OpenError, Options, Recording, Stream};
use hwtally_symbols::Search;

const PIPE_HEADER_SIZE: u64 = 16;
const READ_SIZE: usize = 64 << 10;
/// This many reads may wait while a batch is worked on. After that the recorder has to wait.
const READS_AHEAD: usize = 1024;
/// Each batch starts with empty caches, so one gathers what comes in this long, up to a size.
const BATCH_TIME: Duration = Duration::from_millis(100);
const BATCH_SIZE: usize = 8 << 20;

/// A recording that is still being piped in.
pub(crate) struct Piped {
    pub(crate) stream: Stream,
    pub(crate) search: Search,
    /// What to call it in messages.
    pub(crate) name: String,
    /// `None` after the end.
    reads: Option<Receiver<io::Result<Vec<u8>>>>,
}

/// What the start of a pipe turns out to be.
pub(super) enum Start {
    Batches(Box<Stream>),
    /// It had to be read to its end.
    Whole(Box<Recording>),
}

impl Start {
    pub(super) fn read(pipe: &mut File, options: Options) -> Result<Self, OpenError> {
        let mut start = Vec::new();
        pipe.take(PIPE_HEADER_SIZE).read_to_end(&mut start)?;
        if let Some(header) = Header::parse(&start).ok().filter(|header| header.is_pipe) {
            let mut stream = Stream::new(header, Options { progress: <_>::default(), ..options });
            while stream.suits_batches().is_none()
                && let Some(bytes) = read_some(pipe)?
            {
                stream.feed(&bytes)?;
                start.extend(bytes);
            }
            if stream.suits_batches() == Some(true) {
                return Ok(Self::Batches(stream.into()));
            }
        }
        Ok(Self::Whole(Recording::from_reader(start.chain(pipe), options)?.into()))
    }
}

/// `None` at the end.
fn read_some(pipe: &mut File) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = vec![0; READ_SIZE];
    loop {
        match pipe.read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            read => {
                bytes.truncate(read?);
                return Ok(Some(bytes).filter(|bytes| !bytes.is_empty()));
            }
        }
    }
}

impl Piped {
    /// `stream` has had all that was read from `pipe` so far.
    pub(super) fn new(
        stream: Stream,
        mut pipe: File,
        search: Search,
        name: String,
    ) -> io::Result<Self> {
        let (sender, reads) = mpsc::sync_channel(READS_AHEAD);
        std::thread::Builder::new().spawn(move || {
            while let Some(read) = read_some(&mut pipe).transpose()
                && sender.send(read).is_ok()
            {}
        })?;
        Ok(Self { stream, search, name, reads: Some(reads) })
    }

    /// Waits for the next batch. Returns false after the last.
    pub(crate) fn advance(&mut self) -> anyhow::Result<bool> {
        self.try_advance().with_context(|| format!("cannot read {}", self.name))
    }

    fn try_advance(&mut self) -> Result<bool, OpenError> {
        while !self.stream.advance()? {
            let Some(reads) = &self.reads else { return Ok(false) };
            let Ok(first) = reads.recv() else {
                self.reads = None;
                self.stream.finish()?;
                continue;
            };
            let (deadline, mut size, mut next) = (Instant::now() + BATCH_TIME, 0, Some(first));
            while let Some(bytes) = next.transpose()? {
                self.stream.feed(&bytes)?;
                size += bytes.len();
                let left = deadline.checked_duration_since(Instant::now());
                next = left
                    .filter(|_| size < BATCH_SIZE)
                    .and_then(|left| reads.recv_timeout(left).ok());
            }
        }
        Ok(true)
    }
}
