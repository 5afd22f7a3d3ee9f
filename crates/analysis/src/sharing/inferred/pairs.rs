//! Compares the threads that use each line, pair by pair.

use std::cmp::Reverse;
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};
use hwtally_recording::timeline::Location;
use rayon::prelude::*;

use super::LineAccess;
use super::interleaving::{
    FEWEST_SAMPLES, Interleaving, LEAST_PRESENCE, Outcome, OverlapTotals, ThreadUse,
};
use super::schedule::{Overlap, Schedule};
use crate::IndexMap;
use crate::sharing::Verdict;
use crate::sharing::footprint::{LineEvidence, bytes_of};

/// Each thread is compared with this many others on a line: those that start there next after it.
const MOST_PARTNERS: usize = 32;
/// The test is reliable if the overlap is long enough for this many samples of each on the line.
const ENOUGH_ON_LINE: f64 = 32.0;

/// The result for one line.
#[derive(Default)]
pub(super) struct LineResult {
    /// The greatest outcome of any pair of its threads, if some pair was tested.
    pub(super) outcome: Option<Outcome>,
    pub(super) evidence: LineEvidence,
    /// Two threads use it often, but ran at once too briefly for the test.
    pub(super) lacks_overlap: bool,
    /// For each thread, those that it contends with.
    contenders: HashMap<u32, Vec<u32>>,
}

/// One pair of threads on one line.
struct PairOnLine {
    line: usize,
    /// The one that uses the lower bytes comes first.
    tids: [u32; 2],
    /// The lowest of each one's instructions.
    code: [Location; 2],
    interleaving: Interleaving,
    outcome: Outcome,
    lacks_overlap: bool,
}

pub(super) struct Pairs<'a> {
    threads: &'a HashMap<u32, Schedule>,
    period: u64,
    line_size: u64,
    /// By the two threads, in order.
    pairs: HashMap<[u32; 2], (Overlap, OverlapTotals)>,
}

fn ordered([one, other]: [u32; 2]) -> [u32; 2] {
    [one.min(other), one.max(other)]
}

/// The pairs of threads on a line of which one writes. `accesses` are by thread, then by time.
fn pairs_on(accesses: &[LineAccess]) -> Vec<[&[LineAccess]; 2]> {
    let threads = accesses.chunk_by(|one, other| one.tid() == other.tid());
    let writes = |own: &[LineAccess]| own.iter().any(|access| access.writes());
    let mut threads: Vec<(&[LineAccess], bool)> = threads.map(|own| (own, writes(own))).collect();
    threads.sort_by_key(|(own, _)| own[0].moment);
    let mut pairs = Vec::new();
    for (index, &(own, writes)) in threads.iter().enumerate() {
        let later = threads[index + 1..].iter().filter(|(_, other_writes)| writes || *other_writes);
        pairs.extend(later.take(MOST_PARTNERS).map(|(other, _)| [own, other]));
    }
    pairs
}

impl<'a> Pairs<'a> {
    pub(super) fn new(
        lines: &[Vec<LineAccess>],
        threads: &'a HashMap<u32, Schedule>,
        period: u64,
        line_size: u64,
    ) -> Self {
        let pairs = lines.iter().flat_map(|accesses| pairs_on(accesses));
        let pairs: HashSet<[u32; 2]> =
            pairs.map(|pair| ordered(pair.map(|own| own[0].tid()))).collect();
        let pairs = pairs.into_iter().filter_map(|tids| {
            let both = [threads.get(&tids[0])?, threads.get(&tids[1])?];
            let overlap = both[0].overlap_with(both[1]);
            let totals = OverlapTotals {
                periods: overlap.length as f64 / period as f64,
                spins: both.map(|thread| thread.spins_within(&overlap)),
                samples: both[0].samples() + both[1].samples(),
            };
            Some((tids, (overlap, totals)))
        });
        Self { pairs: pairs.collect(), threads, period, line_size }
    }

    fn totals(&self, tids: [u32; 2]) -> OverlapTotals {
        let mut totals =
            self.pairs.get(&ordered(tids)).map_or_else(OverlapTotals::default, |pair| pair.1);
        if tids != ordered(tids) {
            totals.spins.reverse();
        }
        totals
    }

    /// Judges every line.
    pub(super) fn judge(&self, lines: &[Vec<LineAccess>]) -> Vec<LineResult> {
        let on_lines = lines.par_iter().enumerate().flat_map_iter(|(line, accesses)| {
            pairs_on(accesses).into_iter().filter_map(move |pair| self.compare(line, pair))
        });
        let mut on_lines: Vec<PairOnLine> = on_lines.collect();
        let mut results: Vec<LineResult> = lines.iter().map(|_| LineResult::default()).collect();
        let contending = on_lines.iter().filter(|pair| pair.outcome == Outcome::Contended);
        let comparisons = contending.clone().count();
        for pair in contending {
            results[pair.line].evidence.add(pair.tids, pair.interleaving.evidence(comparisons));
        }
        // Short-lived threads that take the same places in a line, one pair after another.
        let places = |pair: &PairOnLine| {
            (pair.line, pair.interleaving.sides.each_ref().map(|side| side.footprint.touched()))
        };
        self.pool(&mut on_lines, &mut results, places, |_| true);
        // Two threads that share out the elements of an array, over many lines. Only a pattern that
        // repeats from line to line shows here, so one that does not is no sign of true sharing.
        let code = |pair: &PairOnLine| (pair.tids, pair.code);
        self.pool(&mut on_lines, &mut results, code, |verdict| verdict == Verdict::FalseSharing);
        for pair in on_lines {
            results[pair.line].note(&pair);
        }
        results
    }

    fn compare(&self, line: usize, mut pair: [&[LineAccess]; 2]) -> Option<PairOnLine> {
        pair.sort_by_key(|own| (own.iter().map(|access| access.offset).min(), own[0].tid()));
        let tids = pair.map(|own| own[0].tid());
        let (overlap, _) = self.pairs.get(&ordered(tids))?;
        let totals = self.totals(tids);
        let [(one, one_times), (other, other_times)] =
            pair.map(|own| self.thread_use(own, overlap));
        let concurrent = one.samples > 0 && other.samples > 0;
        let busy = pair.iter().all(|own| own.len() as u64 >= FEWEST_SAMPLES);
        let times = [&one_times[..], &other_times[..]];
        let interleaving = Interleaving::new([one, other], times, self.period, totals.periods);
        let outcome = (concurrent || busy).then(|| interleaving.outcome(&totals))?;
        let code = pair.map(|own| {
            own.iter().map(|access| access.inferred.instruction).min().unwrap_or_default()
        });
        let lacks_overlap = outcome <= Outcome::TooRare
            && self
                .presence(pair)
                .is_some_and(|presence| presence * totals.periods < ENOUGH_ON_LINE);
        Some(PairOnLine { line, tids, code, interleaving, outcome, lacks_overlap })
    }

    /// Over the span in which both use the line, at once or not: the lesser of the two threads'
    /// shares of time on it and the greater of their shares writing it. `None` if that is rare.
    fn presence(&self, pair: [&[LineAccess]; 2]) -> Option<f64> {
        let [one, other] = pair;
        let span =
            one[0].moment.max(other[0].moment)..=one.last()?.moment.min(other.last()?.moment);
        let share = |own: &[LineAccess], only_writes: bool| {
            let samples = own.chunk_by(|one, other| one.moment == other.moment).filter(|sample| {
                span.contains(&sample[0].moment)
                    && (!only_writes || sample.iter().any(LineAccess::writes))
            });
            let samples = samples.count();
            let all =
                self.threads.get(&own[0].tid()).map_or(0, |thread| thread.samples_during(&span));
            if samples as u64 >= FEWEST_SAMPLES { samples as f64 / all as f64 } else { 0.0 }
        };
        let writing = share(one, true).max(share(other, true));
        Some(writing.min(share(one, false)).min(share(other, false)))
            .filter(|least| *least >= LEAST_PRESENCE)
    }

    fn thread_use(&self, accesses: &[LineAccess], overlap: &Overlap) -> (ThreadUse, Vec<u64>) {
        let (mut side, mut times) = (ThreadUse::default(), Vec::new());
        for sample in accesses.chunk_by(|one, other| one.moment == other.moment) {
            let Some(time) = overlap.clock(sample[0].moment) else { continue };
            times.push(time);
            side.samples += 1;
            side.spins += u64::from(sample[0].spins);
            let writes = |atomic| {
                sample.iter().any(|access| access.writes() && access.inferred.atomic == atomic)
            };
            side.atomics += u64::from(writes(true));
            side.plain_stores += u64::from(writes(false));
            // One sample is one piece of evidence, though it may show a load and a store.
            for field in sample.chunk_by(|one, other| one.extent() == other.extent()) {
                let writes = field.iter().any(|access| access.writes());
                side.footprint.add(self.line_size, field[0].extent(), 1, writes);
            }
            for access @ LineAccess { inferred, spins, .. } in sample {
                let bytes = bytes_of(self.line_size, access.extent());
                if *spins || inferred.swaps || (inferred.direction.writes() && !inferred.atomic) {
                    side.lock_like |= bytes;
                }
                if inferred.atomic {
                    side.lock_free |= bytes;
                }
            }
        }
        (side, times)
    }

    /// Pools pairs that have the same key and too few samples to test alone, and tests each pool.
    fn pool<Key: Hash + Eq>(
        &self,
        on_lines: &mut [PairOnLine],
        results: &mut [LineResult],
        key: impl Fn(&PairOnLine) -> Key,
        accept: impl Fn(Verdict) -> bool,
    ) {
        let mut pools: IndexMap<Key, Vec<&mut PairOnLine>> = IndexMap::default();
        for pair in on_lines.iter_mut().filter(|pair| pair.outcome <= Outcome::TooRare) {
            pools.entry(key(pair)).or_default().push(pair);
        }
        for mut members in pools.into_values().filter(|members| members.len() > 1) {
            let (interleaving, totals) = self.sum(&members);
            let mut evidence = LineEvidence::default();
            evidence.add(members[0].tids, interleaving.evidence(1));
            if interleaving.outcome(&totals) != Outcome::Contended || !accept(evidence.verdict().0)
            {
                continue;
            }
            members.retain(|member| member.interleaving.sides.iter().all(|side| side.samples > 0));
            members.sort_by_key(|member| (member.line, Reverse(member.interleaving.samples())));
            for same in members.chunk_by_mut(|one, other| one.line == other.line) {
                results[same[0].line].evidence.add(same[0].tids, interleaving.evidence(1));
                same.iter_mut().for_each(|member| member.outcome = Outcome::Contended);
            }
        }
    }

    fn sum(&self, members: &[&mut PairOnLine]) -> (Interleaving, OverlapTotals) {
        let (mut interleaving, mut totals) = (Interleaving::default(), OverlapTotals::default());
        let mut pairs = HashSet::new();
        for member in members {
            interleaving.absorb(&member.interleaving);
            if pairs.insert(member.tids) {
                totals.add(&self.totals(member.tids));
            }
        }
        let tids: HashSet<u32> = pairs.into_iter().flatten().collect();
        totals.samples =
            tids.iter().filter_map(|tid| self.threads.get(tid)).map(Schedule::samples).sum();
        (interleaving, totals)
    }

    /// Whether another thread that uses the line was running at the time of the access.
    pub(super) fn was_contended(&self, result: &LineResult, access: &LineAccess) -> bool {
        result.contenders.get(&access.tid()).into_iter().flatten().any(|other| {
            let pair = self.pairs.get(&ordered([access.tid(), *other]));
            pair.is_some_and(|(overlap, _)| overlap.clock(access.moment).is_some())
        })
    }
}

impl LineResult {
    fn note(&mut self, pair: &PairOnLine) {
        self.outcome = self.outcome.max(Some(pair.outcome));
        self.lacks_overlap |= pair.lacks_overlap;
        if pair.outcome == Outcome::Contended {
            let [one, other] = pair.tids;
            self.contenders.entry(one).or_default().push(other);
            self.contenders.entry(other).or_default().push(one);
        }
    }
}
