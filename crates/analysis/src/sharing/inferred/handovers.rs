//! Whether threads that follow each other on a line use the same bytes of it.
//!
//! Footprints need many samples on one line, and bytes that keep their owner. This needs neither.
//! It compares how often a sample meets the bytes of another thread's sample before it with how
//! often it meets those of its own thread's. The counts add up over lines and over threads.

use std::ops::Range;

use hashbrown::HashMap;

use super::access::LineAccess;
use crate::sharing::Verdict;
use crate::sharing::footprint::{Bytes, NEGLIGIBLE, STRAYS, bytes_of};
use crate::sharing::line::Contender;

/// With this many meetings expected, seeing none has a chance of 0.03%.
const FEWEST_EXPECTED: f64 = 8.0;
/// A thread that has not left its data meets its own bytes for no deeper reason. It is taken to
/// have left after this many periods, or once another thread was seen there.
const DWELLING: u64 = 16;

/// One sample on a line.
struct Visit {
    moment: u64,
    period: u64,
    contender: Contender,
    touched: Bytes,
    written: Bytes,
    /// Its part of the line's accesses.
    accesses: Range<usize>,
}

/// Pairs of samples, and how many of them were on the same bytes.
#[derive(Clone, Copy, Debug, Default)]
struct Meetings {
    pairs: u64,
    met: u64,
}

impl Meetings {
    fn add(&mut self, pairs: u64, met: u64) {
        *self = Self { pairs: self.pairs + pairs, met: self.met + met };
    }
}

/// The successive samples of one line, or the sum for several.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Handovers {
    samples: u64,
    /// From one thread to another, with a write by either.
    between_threads: Meetings,
    /// Those with a write by both.
    between_writers: u64,
    within_threads: Meetings,
    /// A thread's samples on different lines, which meet if they are at the same offsets.
    across_lines: Meetings,
}

/// One line's handovers.
#[derive(Default)]
pub(super) struct LineHandovers {
    pub(super) counts: Handovers,
    /// The indices of the accesses that are in a handover, in order.
    pub(super) accesses: Vec<usize>,
    /// From the commonest handover between different bytes, and between the same bytes.
    rivals: [Option<[Contender; 2]>; 2],
    /// Each thread's bytes in its last sample.
    last_bytes: Vec<(u32, Bytes)>,
}

/// In order of time. Polling says that a thread waits, not which bytes it works on.
fn visits(accesses: &[LineAccess], line_size: u64) -> Vec<Visit> {
    let samples = accesses.chunk_by(|a, b| (a.tid(), a.moment) == (b.tid(), b.moment));
    let mut end = 0;
    let visits = samples.filter_map(|sample| {
        end += sample.len();
        let chief = sample.iter().max_by_key(|it| (it.inferred.blamed, it.writes()))?;
        let bytes = |only_writes: bool| {
            let wanted = sample.iter().filter(|access| !only_writes || access.writes());
            wanted.fold(0, |bytes, access| bytes | bytes_of(line_size, access.extent()))
        };
        (!chief.polls).then(|| Visit {
            moment: chief.moment,
            period: chief.period,
            contender: Contender { tid: chief.tid(), offset: chief.offset },
            touched: bytes(false),
            written: bytes(true),
            accesses: end - sample.len()..end,
        })
    });
    let mut visits: Vec<Visit> = visits.collect();
    visits.sort_by_key(|visit| visit.moment);
    visits
}

impl LineHandovers {
    /// `accesses` are by thread, then by time.
    pub(super) fn of(accesses: &[LineAccess], line_size: u64) -> Self {
        let visits = visits(accesses, line_size);
        let mut found = Self::default();
        found.counts.samples = visits.len() as u64;
        let mut latest: HashMap<u32, usize> = HashMap::new();
        let mut rivals: HashMap<(bool, [Contender; 2]), u64> = HashMap::new();
        for (index, visit) in visits.iter().enumerate() {
            if let Some(own) = latest.insert(visit.contender.tid, index) {
                let away = visit.moment - visits[own].moment;
                if own + 1 < index || away >= visit.period.saturating_mul(DWELLING) {
                    let met = visit.touched & visits[own].touched != 0;
                    found.counts.within_threads.add(1, met.into());
                }
            }
            let Some(before) = visits[..index].last() else { continue };
            if before.contender.tid != visit.contender.tid && before.written | visit.written != 0 {
                let met = before.written & visit.touched | visit.written & before.touched != 0;
                found.counts.between_threads.add(1, met.into());
                found.counts.between_writers += u64::from(before.written.min(visit.written) != 0);
                found.accesses.extend(before.accesses.clone().chain(visit.accesses.clone()));
                *rivals.entry((met, [before.contender, visit.contender])).or_default() += 1;
            }
        }
        found.last_bytes.extend(latest.iter().map(|(tid, last)| (*tid, visits[*last].touched)));
        found.accesses.sort_unstable();
        found.accesses.dedup();
        found.rivals = [false, true].map(|met| {
            let of_kind = rivals.iter().filter(|((own, _), _)| *own == met);
            of_kind.max_by_key(|((_, pair), count)| (**count, *pair)).map(|((_, pair), _)| *pair)
        });
        found
    }

    /// The two threads that show `verdict` best. Nothing if the line's own samples speak against it.
    pub(super) fn rivals(&self, verdict: Verdict) -> Option<[Contender; 2]> {
        let Meetings { pairs, met } = self.counts.between_threads;
        match verdict.blames_layout() {
            true => self.rivals[0].filter(|_| 2 * met <= pairs),
            false => self.rivals[1].or(self.rivals[0]),
        }
    }
}

impl Handovers {
    pub(super) fn sum<'a>(lines: impl Iterator<Item = &'a LineHandovers>) -> Self {
        let (mut sum, mut last_bytes) = (Self::default(), HashMap::new());
        for line in lines {
            let Self { samples, between_threads, between_writers, within_threads, .. } =
                line.counts;
            sum.samples += samples;
            sum.between_threads.add(between_threads.pairs, between_threads.met);
            sum.between_writers += between_writers;
            sum.within_threads.add(within_threads.pairs, within_threads.met);
            for &(tid, bytes) in &line.last_bytes {
                if let Some(before) = last_bytes.insert(tid, bytes) {
                    sum.across_lines.add(1, (before & bytes != 0).into());
                }
            }
        }
        sum
    }

    pub(super) fn count(&self) -> u64 {
        self.between_threads.pairs
    }

    /// Whether there are more of them than stray samples would make.
    pub(super) fn are_common(&self) -> bool {
        self.count() > 0 && self.count() * STRAYS >= self.samples
    }

    /// The meetings between threads, as a part of what threads that use the bytes alike would have.
    fn meeting_ratio(&self) -> Option<f64> {
        // A thread meets its own bytes on one line at least as often as its own offsets on two. But
        // a message's writer and reader also keep to their offsets, where each of them stalls.
        let across = self.are_between_writers().then_some(self.across_lines);
        [self.within_threads].into_iter().chain(across).find_map(|own| {
            let expected = self.count() as f64 * own.met as f64 / own.pairs.max(1) as f64;
            let is_enough = expected.min(own.met as f64) >= FEWEST_EXPECTED;
            is_enough.then(|| self.between_threads.met as f64 / expected)
        })
    }

    fn are_between_writers(&self) -> bool {
        2 * self.between_writers >= self.count()
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self.meeting_ratio() {
            Some(ratio) if ratio * NEGLIGIBLE as f64 <= 1.0 => Verdict::FalseSharing,
            Some(ratio) if ratio >= 0.5 => Verdict::TrueSharing,
            _ => Verdict::Unknown,
        }
    }

    /// Whether the threads write different bytes at any one time, though all of them in the end:
    /// tasks with their own data, which move from thread to thread.
    pub(super) fn show_moving_owners(&self) -> bool {
        self.are_between_writers()
            && self.meeting_ratio().is_some_and(|ratio| ratio * STRAYS as f64 <= 1.0)
    }
}
