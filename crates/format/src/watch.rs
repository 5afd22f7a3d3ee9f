//! What watchpoints saw on one cache line. `docs/formats.md` specifies the record.
//!
//! These are not samples: watchpoints are aimed, so their hits say nothing about where time goes.

use crate::bytes::Cursor;
use crate::record::{HEADER_SIZE, RecordKind};

/// The type of the `EVENT_UPDATE` record, whose last byte is the version. perf passes over it, and
/// so does a reader of another version.
pub const WATCH_UPDATE: u64 = u64::from_le_bytes(*b"hwtwtch1");
/// The bytes that are watched: the aligned block of this size round the suspect access.
pub const WATCHED_BYTES: u64 = 64;
/// A watchpoint stops after this many hits by one thread.
pub const HITS_EACH: usize = 4;
/// A record with more hits than this is not read.
pub const MOST_HITS: usize = 2000;

const ONLY_WRITES: u32 = 1 << 24;

/// Some bytes of the block that one watchpoint can cover: 1, 2, 4 or 8, and aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Piece {
    /// From the start of the block.
    pub offset: u8,
    /// In bytes.
    pub size: u8,
}

/// One access that a watchpoint caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    /// On the clock of the samples.
    pub time: u64,
    /// The next instruction on x86, and the accessing one on Arm.
    pub ip: u64,
    /// The thread.
    pub tid: u32,
    /// Its CPU.
    pub cpu: u32,
    /// Hits of one burst were watched for at the same time.
    pub burst: u8,
    /// What was watched.
    pub piece: Piece,
    /// The watchpoint was for writes. The others catch reads and writes alike.
    pub only_writes: bool,
}

/// A few bursts of watchpoints, which together covered one block in a process's busy threads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The process.
    pub pid: u32,
    /// The thread that timer samples had shown waiting for the block.
    pub tid: u32,
    /// The block's address.
    pub address: u64,
    /// The bytes that it waited for, which every burst watched.
    pub suspect: Piece,
    /// Empty if no other thread used the block.
    pub hits: Vec<Hit>,
}

impl Piece {
    fn packed(self) -> u32 {
        u32::from(self.offset) | u32::from(self.size) << 8
    }

    fn unpack(word: u32) -> Option<Self> {
        let [offset, size, ..] = word.to_le_bytes();
        let fits = matches!(size, 1 | 2 | 4 | 8) && u64::from(offset) < WATCHED_BYTES;
        (fits && offset % size == 0).then_some(Self { offset, size })
    }
}

impl Watch {
    /// Appends its record, in this machine's byte order. `id` is that of any event.
    pub fn write(&self, id: u64, out: &mut Vec<u8>) {
        let hits = &self.hits[..self.hits.len().min(MOST_HITS)];
        let size = (HEADER_SIZE + 40 + 32 * hits.len()) as u16;
        out.extend(RecordKind::EVENT_UPDATE.0.to_ne_bytes());
        out.extend([0, size].into_iter().flat_map(u16::to_ne_bytes));
        out.extend([WATCH_UPDATE, id, self.address].into_iter().flat_map(u64::to_ne_bytes));
        let about = [self.pid, self.tid, self.suspect.packed(), hits.len() as u32];
        out.extend(about.into_iter().flat_map(u32::to_ne_bytes));
        for hit in hits {
            let kind = if hit.only_writes { ONLY_WRITES } else { 0 };
            let what = hit.piece.packed() | u32::from(hit.burst) << 16 | kind;
            out.extend([hit.time, hit.ip].into_iter().flat_map(u64::to_ne_bytes));
            out.extend([hit.tid, hit.cpu, what, 0].into_iter().flat_map(u32::to_ne_bytes));
        }
    }

    /// From a record's body, after the type and the id. Nothing if it makes no sense.
    pub fn read(mut body: Cursor) -> Option<Self> {
        let address = body.u64().filter(|address| address % WATCHED_BYTES == 0)?;
        let (pid, tid, suspect) = (body.u32()?, body.u32()?, Piece::unpack(body.u32()?)?);
        let count = body.u32().filter(|count| *count as usize <= MOST_HITS)?;
        let hit = |_| {
            let (time, ip, tid, cpu) = (body.u64()?, body.u64()?, body.u32()?, body.u32()?);
            let (what, _reserved) = (body.u32()?, body.u32()?);
            let (burst, only_writes) = ((what >> 16) as u8, what & ONLY_WRITES != 0);
            Some(Hit { time, ip, tid, cpu, burst, piece: Piece::unpack(what)?, only_writes })
        };
        Some(Self { pid, tid, address, suspect, hits: (0..count).map(hit).collect::<Option<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::ByteOrder;

    /// Worked out from the specification, for a little-endian machine.
    #[rustfmt::skip]
    const VERSION_1: [u8; 80] = [
        78, 0, 0, 0, 0, 0, 80, 0, b'h', b'w', b't', b'w', b't', b'c', b'h', b'1',
        9, 0, 0, 0, 0, 0, 0, 0, 0x40, 0x10, 0, 0, 0, 0, 0, 0,
        70, 0, 0, 0, 71, 0, 0, 0, 8, 4, 0, 0, 1, 0, 0, 0,
        5, 0, 0, 0, 0, 0, 0, 0, 0, 0x20, 0, 0, 0, 0, 0, 0,
        72, 0, 0, 0, 3, 0, 0, 0, 16, 8, 2, 1, 0, 0, 0, 0,
    ];

    #[test]
    fn the_bytes_are_those_of_the_specification() {
        let (suspect, piece) = (Piece { offset: 8, size: 4 }, Piece { offset: 16, size: 8 });
        let hit = Hit { time: 5, ip: 0x2000, tid: 72, cpu: 3, burst: 2, piece, only_writes: true };
        let watch = Watch { pid: 70, tid: 71, address: 0x1040, suspect, hits: vec![hit] };
        let read = |bytes: &[u8]| Watch::read(Cursor::new(&bytes[24..], ByteOrder::Little));
        assert_eq!(read(&VERSION_1).as_ref(), Some(&watch));
        assert_eq!(read(&VERSION_1[..79]), None);
        if cfg!(target_endian = "little") {
            let mut bytes = Vec::new();
            watch.write(9, &mut bytes);
            assert_eq!(bytes, VERSION_1);
        }
    }
}
