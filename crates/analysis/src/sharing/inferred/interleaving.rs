//! Decides from their timing whether two threads that use a line contend for it.
//!
//! Threads that contend use the line independently: a sample of one on the line is *enclosed* by
//! samples of the other, within a window before and after, about as often as chance predicts.
//! Threads that take turns have almost no enclosed samples. The test uses the smallest window with
//! a large enough expected count. A window longer than the turns cannot show them, so a
//! significant shortfall in a smaller window also means turns.

use super::schedule::PERIOD;
use crate::sharing::footprint::{Bytes, Footprint, PairEvidence};

/// The windows, in sampling periods.
const WINDOWS: [u64; 6] = [1, 2, 4, 8, 16, 32];
/// A window is used if chance predicts this many enclosed samples in it.
const ENOUGH_EXPECTED: f64 = 16.0;
/// Failing that, the window with the largest expected count, if it is at least this.
const LEAST_EXPECTED: f64 = 6.0;
/// The least ratio of observed to expected enclosed samples that means contention.
const LEAST_OBSERVED: f64 = 0.4;
/// In a smaller window, the standard deviations that make a shortfall significant.
const CLEAR_DEVIATIONS: f64 = 2.0;
/// Samples on the line that each thread needs.
pub(super) const FEWEST_SAMPLES: u64 = 8;
/// The part of their time together that each must spend at the line.
pub(super) const LEAST_PRESENCE: f64 = 0.01;
/// A plain store does not hold its thread up, so it is sampled far less often than it is made.
pub(super) const LEAST_PRESENCE_OF_STORES: f64 = 0.0025;
/// The part of the two threads' whole run that must be spent contending.
const LEAST_SHARE: f64 = 0.002;
/// Threads that each spin elsewhere for this part of their time may be waiting for their turns.
const SPINNING: f64 = 0.25;

/// What one thread did on a line while the other was running.
#[derive(Clone, Debug, Default)]
pub(super) struct ThreadUse {
    pub(super) footprint: Footprint,
    /// The bytes that it uses as one does a lock or its data: it spins, swaps or plainly stores.
    pub(super) lock_like: Bytes,
    /// The bytes that it uses atomically.
    pub(super) lock_free: Bytes,
    pub(super) samples: u64,
    /// Those with an atomic write.
    pub(super) atomics: u64,
    /// Those with a store that is not atomic.
    pub(super) plain_stores: u64,
    /// Those in a loop that spins.
    pub(super) spins: u64,
}

impl ThreadUse {
    /// Adds the counts of `other`, but not its bytes.
    pub(super) fn add_counts(&mut self, other: &Self) {
        self.samples += other.samples;
        self.atomics += other.atomics;
        self.plain_stores += other.plain_stores;
        self.spins += other.spins;
    }
}

/// Totals for a pair of threads, over all lines.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OverlapTotals {
    /// How long they ran at once, in sampling periods.
    pub(super) periods: f64,
    /// Each one's samples in loops that spin, in that time.
    pub(super) spins: [u64; 2],
    /// All the samples of both.
    pub(super) samples: u64,
}

impl OverlapTotals {
    pub(super) fn add(&mut self, other: &Self) {
        self.periods += other.periods;
        self.spins = [0, 1].map(|side| self.spins[side] + other.spins[side]);
        self.samples += other.samples;
    }
}

/// How often one thread was sampled on the line around another's samples there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Coincidences {
    /// If the two use the line independently.
    pub(super) expected: f64,
    pub(super) observed: u64,
}

impl Coincidences {
    /// Whether there are too few of them for threads that contend.
    pub(super) fn rule_out_chance(&self) -> bool {
        self.expected >= ENOUGH_EXPECTED && self.falls_short()
    }

    fn falls_short(&self) -> bool {
        (self.observed as f64) < LEAST_OBSERVED * self.expected
    }

    fn falls_clearly_short(&self) -> bool {
        self.falls_short()
            && self.expected - self.observed as f64 > CLEAR_DEVIATIONS * self.expected.sqrt()
    }
}

/// Two threads on a line.
#[derive(Clone, Debug, Default)]
pub(super) struct Interleaving {
    pub(super) sides: [ThreadUse; 2],
    enclosed: [Coincidences; WINDOWS.len()],
}

/// In order of increasing evidence of contention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    NeverConcurrent,
    TooRare,
    InTurns,
    Contended,
}

impl Interleaving {
    /// `times` are each side's samples on the line, in order, as times within the overlap.
    pub(super) fn new(sides: [ThreadUse; 2], times: [&[u64]; 2], periods: f64) -> Self {
        let mut enclosed = [Coincidences::default(); WINDOWS.len()];
        for (own, other) in [(times[0], times[1]), (times[1], times[0])] {
            let absent = 1.0 - (other.len() as f64 / periods).min(1.0);
            let gaps: Vec<u64> = own.iter().filter_map(|time| wider_gap(other, *time)).collect();
            // In a window that is long beside the time together, the edges would spoil the count.
            let usable = WINDOWS.into_iter().filter(|window| (*window * 6) as f64 <= periods);
            for (window, count) in usable.zip(&mut enclosed) {
                let reach = PERIOD * window + PERIOD / 10;
                count.expected += own.len() as f64 * (1.0 - absent.powi(window as i32)).powi(2);
                count.observed += gaps.iter().filter(|gap| **gap <= reach).count() as u64;
            }
        }
        Self { sides, enclosed }
    }

    pub(super) fn samples(&self) -> u64 {
        self.sides[0].samples + self.sides[1].samples
    }

    pub(super) fn outcome(&self, totals: &OverlapTotals) -> Outcome {
        let often = |samples: u64, side: &ThreadUse| {
            samples >= FEWEST_SAMPLES
                && (samples as f64 >= LEAST_PRESENCE * totals.periods
                    || side.plain_stores as f64 >= LEAST_PRESENCE_OF_STORES * totals.periods)
        };
        let busy = self.sides.iter().all(|side| often(side.samples, side))
            && self.sides.iter().any(|side| often(side.atomics + side.plain_stores, side));
        let matters = self.samples() as f64 >= LEAST_SHARE * totals.samples as f64;
        let enough = self.enclosed.iter().find(|count| count.expected >= ENOUGH_EXPECTED);
        let fullest = self.enclosed.iter().max_by(|a, b| a.expected.total_cmp(&b.expected));
        let count = enough.or(fullest).filter(|count| count.expected >= LEAST_EXPECTED);
        let mut smaller = self.enclosed.iter().take_while(|count| count.expected < ENOUGH_EXPECTED);
        match count.filter(|_| matters && busy) {
            _ if totals.periods < FEWEST_SAMPLES as f64 => Outcome::NeverConcurrent,
            None => Outcome::TooRare,
            Some(count) if count.falls_short() => Outcome::InTurns,
            Some(_) if smaller.any(Coincidences::falls_clearly_short) => Outcome::InTurns,
            Some(_) if self.may_wait_for_turns(totals) => Outcome::InTurns,
            Some(_) => Outcome::Contended,
        }
    }

    /// Which bytes the two contend for. `comparisons` is the number of pairs tested.
    pub(super) fn evidence(&self, comparisons: usize) -> PairEvidence {
        let footprints = self.sides.each_ref().map(|side| &side.footprint);
        let evidence = PairEvidence::between(footprints, comparisons);
        if self.is_guarded() { evidence.under_lock() } else { evidence }
    }

    /// Whether a lock guards the line, which then moves when the lock does, whatever else it holds.
    fn is_guarded(&self) -> bool {
        let [one, other] = &self.sides;
        let both_write = one.footprint.written() & other.footprint.written();
        let has_lock = (one.lock_like | other.lock_like) & both_write != 0;
        let has_own_atomics =
            |side: &ThreadUse| side.lock_free & side.footprint.written() & !both_write != 0;
        has_lock && !(has_own_atomics(one) && has_own_atomics(other))
    }

    /// Turns that are shorter than the sampling period do not show in the timing. What shows is
    /// that each thread spins elsewhere, and that their times at the line fit side by side.
    fn may_wait_for_turns(&self, totals: &OverlapTotals) -> bool {
        let spins = |side: usize| {
            totals.spins[side].saturating_sub(self.sides[side].spins) as f64
                >= SPINNING * totals.periods
        };
        spins(0) && spins(1) && self.samples() as f64 <= 1.2 * totals.periods
    }
}

/// The longer of the distances from `time` to the nearest of `times` on each side.
fn wider_gap(times: &[u64], time: u64) -> Option<u64> {
    let (before, after) = times.split_at(times.partition_point(|other| *other < time));
    Some((time - before.last()?).max(after.first()? - time))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sharing::Verdict;
    use crate::sharing::footprint::{LineEvidence, bytes_of};

    /// Both threads keep writing one atomic word, and each writes a field of its own beside it.
    fn verdict(word_is_lock: bool, fields_are_atomic: bool) -> Verdict {
        let sides = [(8, 8), (16, 8)].map(|extent| {
            let mut side = ThreadUse::default();
            side.footprint.add(64, (0, 4), 400, true);
            side.footprint.add(64, extent, 50, true);
            let (word, field) = (bytes_of(64, (0, 4)), bytes_of(64, extent));
            side.lock_free = if fields_are_atomic { word | field } else { word };
            side.lock_like = if fields_are_atomic { 0 } else { field };
            side.lock_like |= if word_is_lock { word } else { 0 };
            side
        });
        let mut evidence = LineEvidence::default();
        evidence.add([1, 2], Interleaving { sides, ..Interleaving::default() }.evidence(1));
        evidence.verdict().0
    }

    #[test]
    fn fields_with_one_writer_each_belong_beside_the_lock_that_guards_them() {
        assert_eq!(verdict(true, false), Verdict::TrueSharing);
    }

    #[test]
    fn a_counter_guards_nothing_and_atomics_need_no_guard() {
        assert_eq!(verdict(false, false), Verdict::Mixed);
        assert_eq!(verdict(true, true), Verdict::Mixed);
    }
}
