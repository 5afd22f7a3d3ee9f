//! Compares the threads that use each line, pair by pair.

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::access::LineAccess;
use super::exclusion::ClosePairs;
use super::interleaving::{
    FEWEST_SAMPLES, Interleaving, LEAST_PRESENCE, Outcome, OverlapTotals, ThreadUse,
};
use super::schedule::{Overlap, PERIOD, Schedule};
use crate::sharing::Verdict;
use crate::sharing::footprint::{LineEvidence, bytes_of};
use crate::sharing::line::Contender;

/// Each thread is compared with this many others on a line: those that start there next after it.
const MOST_PARTNERS: usize = 32;
/// The test is reliable if the overlap is long enough for this many samples of each on the line.
const ENOUGH_ON_LINE: f64 = 32.0;

/// The result for one line.
#[derive(Default)]
pub(super) struct LineResult {
    /// The greatest outcome of any pair of its threads, if some pair was tested.
    pub(super) outcome: Option<Outcome>,
    pub(super) verdict: Verdict,
    pub(super) rivals: Option<[Contender; 2]>,
    /// Two threads that follow each other on different bytes, in a line with no verdict of its own.
    pub(super) apart: Option<[Contender; 2]>,
    /// Two threads use it often, but ran at once too briefly for the test.
    pub(super) lacks_overlap: bool,
    /// The verdict is that of its pool.
    pub(super) is_pooled: bool,
    /// Watchpoints saw the same.
    pub(super) is_confirmed: bool,
    /// The pairs of threads that contend for it.
    contenders: Vec<[u32; 2]>,
    /// Those that do too, if other evidence shows that it is contended.
    pub(super) partners: Vec<[u32; 2]>,
}

/// One pair of threads on one line.
struct PairOnLine {
    line: usize,
    tids: [u32; 2],
    interleaving: Interleaving,
    outcome: Outcome,
    lacks_overlap: bool,
}

/// What two threads have in common, over all lines.
struct Together {
    overlap: Overlap,
    totals: OverlapTotals,
    /// Counted when the two first seem to contend.
    close: OnceLock<ClosePairs>,
}

pub(super) struct Pairs<'a> {
    threads: &'a HashMap<u32, Schedule>,
    pub(super) line_size: u64,
    /// By the two threads, in order.
    pairs: HashMap<[u32; 2], Together>,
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
    /// For the threads that have one of `lines` in common, and the pairs in `further`.
    pub(super) fn new(
        lines: &[Vec<LineAccess>],
        further: impl IntoIterator<Item = [u32; 2]>,
        threads: &'a HashMap<u32, Schedule>,
        line_size: u64,
    ) -> Self {
        let pairs = lines.iter().flat_map(|accesses| pairs_on(accesses));
        let pairs = pairs.map(|pair| pair.map(|own| own[0].tid()));
        let pairs: HashSet<[u32; 2]> = pairs.chain(further).map(ordered).collect();
        let pairs = pairs.into_iter().filter_map(|tids| {
            let both = [threads.get(&tids[0])?, threads.get(&tids[1])?];
            let overlap = both[0].overlap_with(both[1]);
            let totals = OverlapTotals {
                periods: overlap.length as f64 / PERIOD as f64,
                spins: both.map(|thread| thread.spins_within(&overlap)),
                samples: both[0].samples() + both[1].samples(),
            };
            Some((tids, Together { overlap, totals, close: OnceLock::new() }))
        });
        Self { pairs: pairs.collect(), threads, line_size }
    }

    fn totals(&self, tids: [u32; 2]) -> OverlapTotals {
        let mut totals =
            self.pairs.get(&ordered(tids)).map_or_else(OverlapTotals::default, |pair| pair.totals);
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
        let on_lines: Vec<PairOnLine> = on_lines.collect();
        let mut results: Vec<LineResult> = lines.iter().map(|_| LineResult::default()).collect();
        let comparisons = on_lines.iter().filter(|it| it.outcome == Outcome::Contended).count();
        for same in on_lines.chunk_by(|one, other| one.line == other.line) {
            let (result, mut evidence) = (&mut results[same[0].line], LineEvidence::default());
            for pair in same {
                result.note(pair);
                if pair.outcome == Outcome::Contended {
                    evidence.add(pair.tids, pair.interleaving.evidence(comparisons));
                }
            }
            (result.verdict, result.rivals) = evidence.verdict();
        }
        results
    }

    /// Whether threads contend for a line with these accesses, which are by thread and then by time:
    /// some pair of them, or all pairs taken one after another.
    pub(super) fn contend_as_one_line(&self, accesses: Vec<LineAccess>) -> bool {
        let lines = [accesses];
        let pairs = Self::new(&lines, [], self.threads, self.line_size);
        let (mut sides, mut totals) = (<[ThreadUse; 2]>::default(), OverlapTotals::default());
        let (mut times, mut start) = ([Vec::new(), Vec::new()], 0u64);
        let mut tids = HashSet::new();
        for pair in pairs_on(&lines[0]) {
            if pairs.compare(0, pair).is_some_and(|alone| alone.outcome == Outcome::Contended) {
                return true;
            }
            let both = pair.map(|own| own[0].tid());
            let Some(Together { overlap, .. }) = pairs.pairs.get(&ordered(both)) else { continue };
            for (side, accesses) in pair.into_iter().enumerate() {
                let (used, own_times) = pairs.thread_use(accesses, overlap);
                sides[side].add_counts(&used);
                times[side].extend(own_times.into_iter().map(|time| time.saturating_add(start)));
            }
            totals.add(&pairs.totals(both));
            start = start.saturating_add(overlap.length);
            tids.extend(both);
        }
        totals.samples =
            tids.iter().filter_map(|tid| self.threads.get(tid)).map(Schedule::samples).sum();
        let all = Interleaving::new(sides, [&times[0], &times[1]], totals.periods);
        all.outcome(&totals) == Outcome::Contended
    }

    fn compare(&self, line: usize, mut pair: [&[LineAccess]; 2]) -> Option<PairOnLine> {
        pair.sort_by_key(|own| (own.iter().map(|access| access.offset).min(), own[0].tid()));
        let tids = pair.map(|own| own[0].tid());
        let Together { overlap, close, .. } = self.pairs.get(&ordered(tids))?;
        let totals = self.totals(tids);
        let [(one, one_times), (other, other_times)] =
            pair.map(|own| self.thread_use(own, overlap));
        let concurrent = one.samples > 0 && other.samples > 0;
        let busy = pair.iter().all(|own| own.len() as u64 >= FEWEST_SAMPLES);
        let times = [&one_times[..], &other_times[..]];
        let interleaving = Interleaving::new([one, other], times, totals.periods);
        let outcome = match (concurrent || busy).then(|| interleaving.outcome(&totals))? {
            Outcome::Contended if self.take_short_turns(pair, close) => Outcome::InTurns,
            outcome => outcome,
        };
        let lacks_overlap = outcome <= Outcome::TooRare
            && self
                .presence(pair)
                .is_some_and(|presence| presence * totals.periods < ENOUGH_ON_LINE);
        Some(PairOnLine { line, tids, interleaving, outcome, lacks_overlap })
    }

    fn take_short_turns(&self, mut pair: [&[LineAccess]; 2], close: &OnceLock<ClosePairs>) -> bool {
        pair.sort_by_key(|own| own[0].tid());
        let threads = pair.map(|own| &self.threads[&own[0].tid()]);
        close.get_or_init(|| ClosePairs::of(threads)).show_turns(threads, pair)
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

    /// For each access to a line, whether a thread that contends with its own was running then.
    pub(super) fn were_contended(&self, result: &LineResult, accesses: &[LineAccess]) -> Vec<bool> {
        let mut overlaps: HashMap<u32, Vec<&Overlap>> = HashMap::new();
        let distinct: HashSet<[u32; 2]> = result.contenders.iter().copied().map(ordered).collect();
        for (tids, Together { overlap, .. }) in
            distinct.iter().filter_map(|it| self.pairs.get_key_value(it))
        {
            tids.iter().for_each(|tid| overlaps.entry(*tid).or_default().push(overlap));
        }
        let was_contended = |access: &LineAccess| {
            let mut own = overlaps.get(&access.tid()).into_iter().flatten();
            own.any(|overlap| overlap.clock(access.moment).is_some())
        };
        accesses.iter().map(was_contended).collect()
    }
}

impl LineResult {
    pub(super) fn is_contended(&self) -> bool {
        self.outcome == Some(Outcome::Contended)
    }

    /// Takes a verdict from other evidence than the line's own samples.
    pub(super) fn decide(&mut self, verdict: Verdict, rivals: Option<[Contender; 2]>) {
        (self.outcome, self.verdict, self.rivals) = (Some(Outcome::Contended), verdict, rivals);
        self.contenders.append(&mut self.partners);
        self.contenders.extend(rivals.map(|rivals| rivals.map(|rival| rival.tid)));
    }

    fn note(&mut self, pair: &PairOnLine) {
        self.outcome = self.outcome.max(Some(pair.outcome));
        self.lacks_overlap |= pair.lacks_overlap;
        match pair.outcome {
            Outcome::Contended => self.contenders.push(pair.tids),
            Outcome::TooRare | Outcome::NeverConcurrent => self.partners.push(pair.tids),
            Outcome::InTurns => {}
        }
    }
}
