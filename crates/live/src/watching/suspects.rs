//! Chooses the lines to watch from the latest samples.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use hwtally_format::watch::{Piece, WATCHED_BYTES};

/// Suspects are chosen once this many samples have come.
const BATCH: usize = 100;
/// Further samples of a batch are ignored, which bounds the work on the recorder's thread.
const LARGEST_BATCH: usize = 4000;
const MOST_SUSPECTS: usize = 32;
/// A wait counts this many times at a line on which another thread was sampled too.
const COMPANY: u32 = 16;
const MOST_REMEMBERED: usize = 1 << 16;
/// Each costs system calls in every burst.
const MOST_THREADS: usize = 8;

/// A thread, and a line that it waited for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Suspect {
    pub(super) pid: u32,
    pub(super) tid: u32,
    /// The start of the line.
    pub(super) address: u64,
    pub(super) piece: Piece,
    /// The busiest other threads of the process. Never empty.
    pub(super) others: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Recent {
    samples: usize,
    /// The samples of each thread, by process.
    threads: HashMap<u32, HashMap<u32, u32>>,
    /// By process, thread and line: the samples that waited there, and the latest one's bytes.
    waits: HashMap<(u32, u32, u64), (u32, Piece)>,
    /// From earlier batches too, by process and line: its only thread, or nothing for several.
    users: HashMap<(u32, u64), Option<u32>>,
}

/// The largest piece at the start of an access that holds no other bytes.
fn piece_at(address: u64, size: u16) -> Piece {
    let aligned = address.trailing_zeros().min(size.max(1).ilog2()).min(3);
    Piece { offset: (address % WATCHED_BYTES) as u8, size: 1 << aligned }
}

impl Recent {
    /// `blamed` is the address and size of the access that the sample waited for.
    pub(super) fn add(&mut self, pid: u32, tid: u32, blamed: Option<(u64, u16)>) {
        if self.samples == LARGEST_BATCH {
            return;
        }
        self.samples += 1;
        *self.threads.entry(pid).or_default().entry(tid).or_default() += 1;
        if let Some((address, size)) = blamed {
            let (line, piece) = (address - address % WATCHED_BYTES, piece_at(address, size));
            let waits = self.waits.entry((pid, tid, line)).or_insert((0, piece));
            let user = self.users.entry((pid, line)).or_insert(Some(tid));
            *user = user.filter(|user| *user == tid);
            *waits = (waits.0 + if user.is_some() { 1 } else { COMPANY }, piece);
        }
    }

    /// The lines with the most waits, first, once a batch is complete and has any.
    pub(super) fn take_suspects(&mut self) -> Option<Arc<[Suspect]>> {
        (self.samples >= BATCH).then_some(())?;
        let Self { threads, waits, users, .. } = std::mem::take(self);
        if users.len() < MOST_REMEMBERED {
            self.users = users;
        }
        let has_company = |pid: &u32| threads[pid].len() > 1;
        let mut waits: Vec<_> = waits.into_iter().filter(|(at, _)| has_company(&at.0)).collect();
        waits.sort_unstable_by_key(|(_, (samples, _))| Reverse(*samples));
        let suspect = |&((pid, tid, address), (_, piece)): &((u32, u32, u64), (u32, Piece))| {
            let others = threads[&pid].iter().filter(|(other, _)| **other != tid);
            let mut others: Vec<_> = others.collect();
            others.sort_unstable_by_key(|(_, samples)| Reverse(**samples));
            let others = others.iter().take(MOST_THREADS - 1).map(|(other, _)| **other).collect();
            Suspect { pid, tid, address, piece, others }
        };
        (!waits.is_empty()).then(|| waits.iter().take(MOST_SUSPECTS).map(suspect).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_line_of_a_process_with_two_threads_comes_first() {
        let mut recent = Recent::default();
        for sample in 0..50 {
            recent.add(1, 1, Some((0x1000, 8)));
            recent.add(2, 2, Some((if sample < 40 { 0x2014 } else { 0x3000 }, 16)));
            recent.add(2, 3, None);
        }
        let suspects = recent.take_suspects().unwrap();
        let piece = Piece { offset: 0x14, size: 4 };
        assert_eq!(
            suspects[0],
            Suspect { pid: 2, tid: 2, address: 0x2000, piece, others: vec![3] }
        );
        assert_eq!((suspects.len(), recent.take_suspects()), (2, None));
    }
}
