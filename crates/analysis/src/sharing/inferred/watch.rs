//! What one watch of a line says about the thread that it was aimed at.
//!
//! A trap takes far longer than an access, so hits cannot show how often a busy line is used: only
//! that a thread comes back to some bytes about as soon as the suspect does to its own.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hwtally_format::watch::{HITS_EACH, Hit, Piece, Watch};

use crate::sharing::Verdict;

/// A use is frequent if its hits are at most this many times further apart than the suspect's.
const FREQUENT: f64 = 1.5;
/// It is frequent anyway if they are this many nanoseconds apart: transfers at that rate take about
/// 2% of a thread's time. One access that hits two watchpoints shows twice within less.
const CLOSE: u64 = 4000;
/// The watcher arms one thread after another, and may have to give a CPU back to one of them. Hits
/// within this many nanoseconds of each other are at the same time.
const AT_ONCE: u64 = 200_000;

/// One thread's hits on one watchpoint, if they reached the limit.
struct Run<'a> {
    first: &'a Hit,
    span: RangeInclusive<u64>,
    /// The mean time from one of the thread's traps to the next, within the span.
    gap: f64,
}

fn watchpoint(hit: &Hit) -> (Piece, bool) {
    (hit.piece, hit.only_writes)
}

/// `hits` are one thread's in one burst, in order.
fn runs<'a>(hits: &[&'a Hit]) -> Vec<Run<'a>> {
    let is_same_trap = |one: &&Hit, next: &&Hit| {
        one.ip == next.ip && watchpoint(one) != watchpoint(next) && next.time - one.time < CLOSE
    };
    let mut by_watchpoint: BTreeMap<_, Vec<(usize, &Hit)>> = BTreeMap::new();
    for (trap, same) in hits.chunk_by(is_same_trap).enumerate() {
        same.iter()
            .for_each(|hit| by_watchpoint.entry(watchpoint(hit)).or_default().push((trap, hit)));
    }
    let complete = by_watchpoint.into_values().filter(|own| own.len() >= HITS_EACH);
    let run = |own: Vec<(usize, &'a Hit)>| {
        let ((first_trap, first), (last_trap, last)) = (own[0], own[own.len() - 1]);
        let gap = (last.time - first.time) as f64 / (last_trap - first_trap).max(1) as f64;
        Run { first, span: first.time..=last.time, gap }
    };
    complete.map(run).collect()
}

/// Bytes of the watched block, a bit each.
#[derive(Clone, Copy, Default)]
struct Bytes {
    touched: u64,
    written: u64,
}

fn bits(piece: Piece) -> u64 {
    ((1 << piece.size) - 1) << piece.offset
}

impl Bytes {
    fn add(&mut self, hit: &Hit) {
        self.touched |= bits(hit.piece);
        self.written |= if hit.only_writes { bits(hit.piece) } else { 0 };
    }

    fn contested(self, other: Self) -> u64 {
        self.written & other.touched | other.written & self.touched
    }
}

#[derive(Default)]
struct ThreadBytes {
    /// Used frequently, while the suspect was at the line on another CPU.
    frequent: Bytes,
    /// Used at all regularly.
    regular: Bytes,
}

/// What a watch found.
#[derive(Default)]
pub(super) struct Sighting {
    /// Nothing if no other thread got in the suspect's way. `Unknown` if it is not clear how.
    pub(super) verdict: Option<Verdict>,
    /// The other thread's access that shows the verdict best.
    pub(super) rival: Option<Hit>,
    /// A hit for each frequent use by another thread.
    pub(super) uses: Vec<Hit>,
}

impl Sighting {
    pub(super) fn of(watch: &Watch) -> Self {
        let (mut threads, mut uses) = (BTreeMap::<u32, ThreadBytes>::new(), Vec::new());
        let mut hits: Vec<&Hit> = watch.hits.iter().collect();
        hits.sort_by_key(|hit| (hit.burst, hit.tid, hit.time));
        for burst in hits.chunk_by(|one, other| one.burst == other.burst) {
            let by_thread = burst.chunk_by(|one, other| one.tid == other.tid);
            let runs: Vec<Run> = by_thread.flat_map(runs).collect();
            let suspects = (watch.tid, (watch.suspect, false));
            let suspect =
                runs.iter().find(|run| (run.first.tid, watchpoint(run.first)) == suspects);
            for run in &runs {
                let thread = threads.entry(run.first.tid).or_default();
                thread.regular.add(run.first);
                if suspect.is_some_and(|suspect| run.keeps_up_with(suspect)) {
                    thread.frequent.add(run.first);
                    uses.extend((run.first.tid != watch.tid).then_some(*run.first));
                }
            }
        }
        let suspect = threads.remove(&watch.tid).unwrap_or_default();
        let verdicts = threads.iter().filter_map(|(tid, other)| {
            Some((between(&suspect, bits(watch.suspect), other)?, *tid))
        });
        // Bytes that the suspect shares with any thread keep the line moving, whoever else is there.
        let Some((verdict, tid)) = verdicts.max() else { return Self::default() };
        let shows = |hit: &&Hit| (hit.piece == watch.suspect) != (verdict == Verdict::FalseSharing);
        let own = uses.iter().filter(|hit| hit.tid == tid);
        let rival = own.max_by_key(|hit| (shows(hit), hit.only_writes)).copied();
        Self { verdict: Some(verdict), rival, uses }
    }
}

impl Run<'_> {
    fn keeps_up_with(&self, suspect: &Self) -> bool {
        let (own, its) = (&self.span, &suspect.span);
        let at_once = self.first.cpu != suspect.first.cpu
            && *own.start() <= its.end().saturating_add(AT_ONCE)
            && *its.start() <= own.end().saturating_add(AT_ONCE);
        (at_once || self.first.tid == suspect.first.tid)
            && self.gap <= (FREQUENT * suspect.gap).max(CLOSE as f64)
    }
}

/// Why the suspect waits for its bytes `awaited`, as far as `other` has a part in that.
fn between(suspect: &ThreadBytes, awaited: u64, other: &ThreadBytes) -> Option<Verdict> {
    let (ours, theirs) = (suspect.frequent, other.frequent);
    let disturbs = theirs.written != 0 || ours.written != 0 && theirs.touched != 0;
    let each_writes_its_own = ours.written & !other.regular.written != 0
        && theirs.written & !suspect.regular.written != 0;
    disturbs.then_some(match ours.contested(theirs) & awaited != 0 {
        true if each_writes_its_own => Verdict::Mixed,
        true => Verdict::TrueSharing,
        false if suspect.regular.contested(other.regular) != 0 => Verdict::Unknown,
        false => Verdict::FalseSharing,
    })
}
