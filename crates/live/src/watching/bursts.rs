//! Covers one line with watchpoints, a few pieces at a time.
//!
//! Every burst watches the suspect's own bytes too. That shows whether it was at the line in the
//! same moment as another thread, and how often a thread can hit a watchpoint on this machine.

use std::collections::BTreeSet;
use std::time::Duration;

use hwtally_format::watch::{HITS_EACH, Hit, Piece, WATCHED_BYTES, Watch};
use hwtally_linux::Errno;
use hwtally_linux::watchpoints::{Watchpoint, Watchpoints};

use super::suspects::Suspect;

const BURST: Duration = Duration::from_millis(1);
/// A burst that misses the suspect, which may have been preempted, is repeated this often in all.
const MOST_REPEATS: u8 = 3;

/// The rest of the line: the neighbours of `suspect` within its word, then the other words.
fn other_pieces(suspect: Piece) -> Vec<Piece> {
    let sizes = [1, 2, 4].into_iter().filter(|size| *size >= suspect.size);
    let halves = sizes.map(|size| Piece { offset: (suspect.offset & !(size - 1)) ^ size, size });
    let words = (0..WATCHED_BYTES as u8).step_by(8).filter(|word| *word != suspect.offset & !7);
    halves.chain(words.map(|offset| Piece { offset, size: 8 })).collect()
}

pub(super) struct Bursts<'a> {
    suspect: &'a Suspect,
    /// The debug registers that each thread has.
    registers: usize,
    bursts: u8,
    repeats: u8,
    hits: Vec<Hit>,
    /// All hits, kept or not.
    pub(super) traps: u32,
}

impl<'a> Bursts<'a> {
    pub(super) fn new(suspect: &'a Suspect, registers: usize) -> Self {
        Self { suspect, registers, bursts: 0, repeats: 0, hits: Vec::new(), traps: 0 }
    }

    /// Finds who uses each piece and then, if threads have the line in common, who writes it.
    /// Nothing if the suspect has left the line.
    pub(super) fn watch(&mut self) -> Result<Option<Watch>, Errno> {
        let &Suspect { pid, tid, address, piece: suspect, .. } = self.suspect;
        if !self.cover(&other_pieces(suspect), false)? {
            return Ok(None);
        }
        if self.hits.iter().all(|hit| hit.tid == tid) {
            self.hits.clear();
        }
        let used: BTreeSet<Piece> = self.hits.iter().map(|hit| hit.piece).collect();
        let is_whole = self.cover(&Vec::from_iter(used), true)?;
        let hits = std::mem::take(&mut self.hits);
        Ok(is_whole.then_some(Watch { pid, tid, address, suspect, hits }))
    }

    fn cover(&mut self, pieces: &[Piece], only_writes: bool) -> Result<bool, Errno> {
        for some in pieces.chunks(self.registers - 1) {
            while !self.burst(some, only_writes)? {
                self.repeats += 1;
                if self.repeats > MOST_REPEATS {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Keeps the hits, and says so, if the suspect is among them.
    fn burst(&mut self, pieces: &[Piece], only_writes: bool) -> Result<bool, Errno> {
        let &Suspect { pid, tid: suspect, address, piece: own, ref others } = self.suspect;
        let probes = pieces.iter().map(|piece| (*piece, only_writes));
        let watched: Vec<(Piece, bool)> = [(own, false)].into_iter().chain(probes).collect();
        let watchpoints = Vec::from_iter(watched.iter().map(|&(piece, only_writes)| Watchpoint {
            address: address + u64::from(piece.offset),
            size: piece.size,
            only_writes,
        }));
        let mut threads = Vec::new();
        for &tid in [suspect].iter().chain(others) {
            match Watchpoints::open(pid, tid, &watchpoints) {
                Err(Errno::SRCH) if tid != suspect => {}
                opened => threads.push((tid, opened?)),
            }
        }
        threads.retain(|(_, watchpoints)| watchpoints.arm(HITS_EACH as u16).is_ok());
        std::thread::sleep(BURST);
        let (burst, earlier) = (self.bursts, self.hits.len());
        for (tid, watchpoints) in threads {
            self.hits.extend(watchpoints.finish().into_iter().map(|caught| {
                let (piece, only_writes) = watched[caught.watchpoint];
                let (time, ip, cpu) = (caught.time, caught.ip, caught.cpu);
                Hit { time, ip, tid, cpu, burst, piece, only_writes }
            }));
        }
        let new = &self.hits[earlier..];
        (self.bursts, self.traps) = (burst + 1, self.traps + new.len() as u32);
        let waits = |hit: &&Hit| (hit.tid, hit.piece, hit.only_writes) == (suspect, own, false);
        let has_suspect = new.iter().filter(waits).count() >= HITS_EACH;
        if !has_suspect {
            self.hits.truncate(earlier);
        }
        Ok(has_suspect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_cover_each_byte_of_the_line_once() {
        for size in [1, 2, 4, 8] {
            for offset in (0..64).step_by(size.into()) {
                let suspect = Piece { offset, size };
                let pieces = [other_pieces(suspect), vec![suspect]].concat();
                assert!(pieces.iter().all(|piece| piece.offset % piece.size == 0));
                let bytes = pieces.iter().flat_map(|piece| piece.offset..piece.offset + piece.size);
                let mut bytes: Vec<u8> = bytes.collect();
                bytes.sort_unstable();
                assert_eq!(bytes, Vec::from_iter(0..64), "{suspect:?}");
            }
        }
    }
}
