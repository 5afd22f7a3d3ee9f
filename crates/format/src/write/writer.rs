//! Collects records and hands them to a file or a pipe.

use std::fs::File;
use std::io::{self, Cursor, Seek, Write};

use super::compress::Packer;
use super::description::put_update;
use super::file::Layout;
use super::put::Put;
use super::{Description, Features, NOTE_UPDATE, pipe};
use crate::build_id::BuildId;
use crate::feature::Feature;
use crate::record::{RecordKind, misc};

/// The process number that stands for the host, as opposed to a guest, in a build id record.
const HOST: u32 = u32::MAX;

/// Where a recording goes. The pipe form only writes.
pub trait Sink: Write + Seek {
    /// Drops whatever lies beyond `length`.
    fn cut(&mut self, length: u64) -> io::Result<()>;
}

impl Sink for File {
    fn cut(&mut self, length: u64) -> io::Result<()> {
        // A device such as /dev/null has no length to set.
        if self.metadata()?.len() > length { self.set_len(length) } else { Ok(()) }
    }
}

impl Sink for Cursor<Vec<u8>> {
    fn cut(&mut self, length: u64) -> io::Result<()> {
        self.get_mut().truncate(length as usize);
        Ok(())
    }
}

/// A recording that is being written. Records are held until [`Self::flush`].
pub struct Writer<S> {
    sink: S,
    /// `None` in the pipe form.
    layout: Option<Layout>,
    packer: Option<Packer>,
    pending: Vec<u8>,
    packed: Vec<u8>,
    late: Features,
    first_id: u64,
    size: u64,
}

impl<S: Sink> Writer<S> {
    /// Starts the file form, in an empty `sink`.
    pub fn file(mut sink: S, description: &Description) -> io::Result<Self> {
        let layout = Layout::start(&mut sink, description)?;
        Self::new(sink, Some(layout), description)
    }

    /// Starts the pipe form.
    pub fn pipe(mut sink: S, description: &Description) -> io::Result<Self> {
        let preamble = pipe::preamble(description).ok_or_else(|| {
            io::Error::other("a pipe has no room for so many threads and CPUs: record to a file")
        })?;
        sink.write_all(&preamble)?;
        Ok(Self { size: preamble.len() as u64, ..Self::new(sink, None, description)? })
    }

    fn new(sink: S, layout: Option<Layout>, description: &Description) -> io::Result<Self> {
        let packer = description.compression.map(Packer::new).transpose()?;
        let mut pending = Vec::new();
        description.put_updates(&mut pending);
        Ok(Self {
            sink,
            layout,
            packer,
            pending,
            packed: vec![],
            late: Features::default(),
            first_id: description.first_id(),
            size: 0,
        })
    }

    /// Adds whole records.
    pub fn records(&mut self, records: &[u8]) {
        self.pending.bytes(records);
    }

    /// The number of bytes that wait for [`Self::flush`].
    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Says that every ring has been read once more, which lets perf sort what came before.
    pub fn finish_round(&mut self) {
        self.pending.record(RecordKind::FINISHED_ROUND, 0, |_| {});
    }

    /// Gives the build id of the binary at `path`; `mode` is as in a header's [`misc`].
    ///
    /// It goes among the records, where a pipe or an unfinished file has it, and in the section.
    pub fn build_id(&mut self, path: &[u8], id: BuildId, mode: u16) {
        let mut field = [0; 24];
        field[..id.as_bytes().len()].copy_from_slice(id.as_bytes());
        field[BuildId::LONGEST] = id.as_bytes().len() as u8;
        for out in [&mut self.pending, self.late.0.entry(Feature::BUILD_ID).or_default()] {
            out.record(RecordKind::BUILD_ID, mode | misc::BUILD_ID_SIZE, |out| {
                out.u32(HOST).bytes(&field).terminated(path, 1);
            });
        }
    }

    /// Adds to what whoever reads the recording is told.
    pub fn note(&mut self, text: &str) {
        put_update(&mut self.pending, NOTE_UPDATE, self.first_id, text);
    }

    /// Gives the times of the first and the last sample. A pipe has no place for them.
    pub fn sample_times(&mut self, first: u64, last: u64) {
        self.late.section(Feature::SAMPLE_TIME).words([first, last]);
    }

    /// Writes the records. After an error a file holds those that fitted, and is still whole.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        if let Some(packer) = &mut self.packer {
            self.packed.clear();
            packer.pack(&self.pending, &mut self.packed)?;
            std::mem::swap(&mut self.pending, &mut self.packed);
        }
        let result = match &mut self.layout {
            Some(layout) => layout.append(&mut self.sink, &self.pending),
            None => self.sink.write_all(&self.pending),
        };
        self.size += self.pending.len() as u64;
        self.pending.clear();
        result
    }

    /// Flushes, marks a file as finished, and returns the recording's size in bytes.
    pub fn finish(&mut self) -> io::Result<u64> {
        self.flush()?;
        let Some(layout) = &self.layout else { return Ok(self.size) };
        layout.unseal(&mut self.sink)?;
        let length = layout.seal(&mut self.sink, Some(&self.late)).inspect_err(|_| {
            // The shorter table has had room before, and the first error is the one to report.
            let _ = layout.seal(&mut self.sink, None);
        })?;
        self.sink.cut(length)?;
        Ok(length)
    }

    /// Gives the sink back.
    pub fn into_inner(self) -> S {
        self.sink
    }
}

impl Description {
    /// A finished recording of `records`, in the file form.
    pub fn to_file(&self, records: &[u8]) -> io::Result<Vec<u8>> {
        complete(Writer::file(Cursor::default(), self)?, records)
    }

    /// A finished recording of `records`, in the pipe form.
    pub fn to_pipe(&self, records: &[u8]) -> io::Result<Vec<u8>> {
        complete(Writer::pipe(Cursor::default(), self)?, records)
    }
}

fn complete(mut writer: Writer<Cursor<Vec<u8>>>, records: &[u8]) -> io::Result<Vec<u8>> {
    writer.records(records);
    writer.finish()?;
    Ok(writer.into_inner().into_inner())
}
