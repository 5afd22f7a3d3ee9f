//! Packs records into COMPRESSED records.
//!
//! Each holds one whole zstd frame of whole records. perf reads that as it does its own endless
//! frame, but these can also be decoded in parallel, and a cut loses only the last one.

use std::io;

use zstd::bulk::Compressor;

use super::native_records;
use super::put::{LONGEST_RECORD, Put};
use crate::record::{HEADER_SIZE, RecordKind};

/// The most that goes into one frame. Readers size their buffer by it.
pub(super) const LARGEST_CONTENT: usize = 256 << 10;
const LARGEST_FRAME: usize = LONGEST_RECORD - HEADER_SIZE;

pub(super) struct Packer {
    compressor: Compressor<'static>,
    frame: Vec<u8>,
    /// How much is expected to fit a frame, going by the last one.
    content: usize,
}

impl Packer {
    pub(super) fn new(level: i32) -> io::Result<Self> {
        Ok(Self {
            compressor: Compressor::new(level)?,
            frame: Vec::with_capacity(zstd::zstd_safe::compress_bound(LARGEST_CONTENT)),
            content: LARGEST_CONTENT,
        })
    }

    /// Appends `records` to `out`. The recorder's own kinds stay as they are, as in perf's files.
    pub(super) fn pack(&mut self, mut records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        while let Some(first) = native_records(records).next() {
            let run = kernel_run(records, self.content.max(first.size()));
            let taken = if run > 0 && self.compress(&records[..run], out)? {
                run
            } else if run > first.size() {
                0
            } else {
                out.bytes(&records[..first.size()]);
                first.size()
            };
            records = &records[taken..];
        }
        Ok(())
    }

    /// Returns false if the frame is too long for a record; the next try then takes less.
    fn compress(&mut self, content: &[u8], out: &mut Vec<u8>) -> io::Result<bool> {
        let size = self.compressor.compress_to_buffer(content, &mut self.frame)?;
        let fitting = content.len() as u64 * LARGEST_FRAME as u64 / size as u64;
        self.content = (fitting as usize / 8 * 7).min(LARGEST_CONTENT);
        if size > LARGEST_FRAME {
            return Ok(false);
        }
        // Padding would be taken for the start of another frame.
        let record_size = (HEADER_SIZE + size) as u16;
        out.u32(RecordKind::COMPRESSED.0).bytes(&[0, 0]).bytes(&record_size.to_ne_bytes());
        out.bytes(&self.frame);
        Ok(true)
    }
}

/// The length of the kernel's records at the start of `records`, up to `limit` bytes.
fn kernel_run(records: &[u8], limit: usize) -> usize {
    native_records(&records[..limit.min(records.len())])
        .take_while(|record| record.kind < RecordKind::ATTR)
        .map(|record| record.size())
        .sum()
}
