//! Unpacks `COMPRESSED` and `COMPRESSED2` records.
//!
//! perf writes one zstd frame that never ends, cut across records, and the records inside it are
//! cut anywhere too. So the payloads are one stream, and so is what comes out.

use std::io::Write;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::ReadError;
use crate::record::{Record, RecordKind};

pub(super) const FREE_BYTES: u64 = 256 << 20;
/// Copies of a mostly unused 64 KiB stack, the most repetitive real data, shrink about 2,000-fold.
pub(super) const HIGHEST_RATIO: u64 = 4096;

/// Writes what a file's compressed records hold to `W`.
pub struct Inflater<W> {
    decoder: Decoder<'static>,
    buffer: Vec<u8>,
    out: W,
    allowance: u64,
    damaged: bool,
}

impl<W: Write> Inflater<W> {
    /// An inflater that has seen no record yet.
    pub fn new(out: W) -> Result<Self, ReadError> {
        let decoder = Decoder::new().map_err(ReadError::Store)?;
        Ok(Self { decoder, buffer: vec![0; 1 << 20], out, allowance: FREE_BYTES, damaged: false })
    }

    /// Unpacks one compressed record.
    pub fn feed(&mut self, record: &Record) -> Result<(), ReadError> {
        let mut body = record.cursor();
        let packed = match record.kind {
            RecordKind::COMPRESSED2 => body.u64().and_then(|size| body.take(size)),
            _ => Some(record.body),
        };
        self.damaged |= packed.is_none();
        let packed = packed.unwrap_or_default();
        self.allowance += packed.len() as u64 * HIGHEST_RATIO;
        let mut input = InBuffer::around(packed);
        loop {
            let mut output = OutBuffer::around(&mut self.buffer[..]);
            let decoded = self.decoder.run(&mut input, &mut output);
            let unpacked = output.as_slice();
            let left = self.allowance.checked_sub(unpacked.len() as u64);
            self.allowance = left.ok_or(ReadError::ExpandsTooFar)?;
            self.out.write_all(unpacked).map_err(ReadError::Store)?;
            if decoded.is_err() {
                // A later record may begin a frame of its own.
                self.damaged = true;
                return self.decoder.reinit().map_err(ReadError::Store);
            }
            if input.pos() == packed.len() && unpacked.len() < self.buffer.len() {
                return Ok(());
            }
        }
    }

    /// The destination.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// The destination, and whether some data could not be decoded.
    pub fn finish(self) -> (W, bool) {
        (self.out, self.damaged)
    }
}
