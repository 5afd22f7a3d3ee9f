//! The blind spots of inference.

use hashbrown::{HashMap, HashSet};

use super::access::LineAccess;
use super::interleaving::Outcome;
use super::pairs::LineResult;
use super::pools::AMPLE;
use super::reader::FirstPass;
use super::schedule::{Schedule, concurrent_samples};
use crate::inference::NoAddress;
use crate::sharing::BlindSpot;
use crate::sharing::coverage::Threads;
use crate::sharing::line::Contended;

/// With fewer samples of threads that ran at once, sharing of 5% is missed.
const ENOUGH_CONCURRENT: u64 = 400;
/// The share of all samples that makes an instruction hot.
const HOT: f64 = 0.01;

// The shares of all samples from which each cause is a blind spot.
const UNREADABLE: f64 = 0.05;
const CHASING: f64 = 0.1;
const THIN: f64 = 0.1;
/// All code has some samples after a branch, or after a load that overwrites its address.
const COMMON_CAUSES: f64 = 0.5;
/// Time in the kernel hides nothing of the program's own data, unless it is all that was sampled.
const WITHOUT_REGISTERS: f64 = 0.9;

pub(super) fn overlap(
    threads: &Threads,
    schedules: &HashMap<u32, Schedule>,
    contended: &[Contended],
) -> Option<BlindSpot> {
    let groups = threads.groups().into_values();
    let samples =
        groups.map(|tids| concurrent_samples(tids.iter().flat_map(|tid| schedules.get(tid))));
    let samples: u64 = samples.sum();
    // A short run that shows false sharing, with the threads mostly at once, shows its cost too.
    let is_measured = contended.iter().any(|line| line.verdict.blames_layout())
        && samples * 2 >= schedules.values().map(Schedule::samples).sum();
    (samples < ENOUGH_CONCURRENT && !is_measured).then_some(BlindSpot::LittleOverlap { samples })
}

/// Counts the busy lines that could not be tested, and the falsely shared ones whose cost leaves
/// out most of their samples.
pub(super) fn line_overlap(
    results: &[LineResult],
    accesses: &[Vec<LineAccess>],
    contended: &[Contended],
) -> Option<BlindSpot> {
    let untested = results.iter().filter(|line| line.lacks_overlap);
    let untested = untested.filter(|line| line.outcome != Some(Outcome::Contended)).count();
    let understated = contended.iter().filter(|line| {
        let blamed = accesses[line.number].iter().filter(|it| it.inferred.blamed && !it.polls);
        line.verdict.blames_layout()
            && !line.is_thin
            && line.counts().waits.samples * 2 < blamed.count() as u64
    });
    let lines = (untested + understated.count()) as u64;
    (lines > 0).then_some(BlindSpot::LinesWithLittleOverlap { lines })
}

pub(super) fn addresses(first: &FirstPass) -> Vec<BlindSpot> {
    let share = |part: &u64| *part as f64 / first.totals.samples as f64;
    let of = |cause| {
        let harmless = if cause == NoAddress::NoCode { first.in_unreadable_vdso } else { 0 };
        first.unaddressed.get(&cause).map_or(0.0, |samples| share(&(samples - harmless)))
    };
    // Contention gathers samples at a few instructions.
    let chasing: u64 = first.overwritten.values().filter(|part| share(part) >= HOT).sum();
    let common = of(NoAddress::UnknownPath) + of(NoAddress::Overwritten) >= COMMON_CAUSES;
    let causes = [
        (NoAddress::NoCode, of(NoAddress::NoCode) >= UNREADABLE),
        (NoAddress::Overwritten, common || share(&chasing) >= CHASING),
        (NoAddress::UnknownPath, common),
        (NoAddress::NoRegisters, of(NoAddress::NoRegisters) >= WITHOUT_REGISTERS),
    ];
    let causes = causes.into_iter().filter(|(cause, hides)| *hides && of(*cause) >= HOT);
    causes.map(|(cause, _)| BlindSpot::NoAddress { cause, share: of(cause) }).collect()
}

/// Counts the samples that follow another thread's on a line with too few samples to test, where
/// one of the two threads writes it.
pub(super) fn thin_lines(
    samples: u64,
    results: &[LineResult],
    accesses: &[Vec<LineAccess>],
) -> Option<BlindSpot> {
    let lines = results.iter().zip(accesses);
    let thin = lines.filter(|(line, accesses)| {
        accesses.len() < AMPLE && line.outcome <= Some(Outcome::TooRare) && !line.lacks_overlap
    });
    let changes = thin.map(|(_, accesses)| {
        let blamed = accesses.iter().filter(|access| access.inferred.blamed);
        let mut by_time: Vec<(u64, u32)> =
            blamed.map(|access| (access.moment, access.tid())).collect();
        by_time.sort_unstable();
        let writers: HashSet<u32> =
            accesses.iter().filter(|access| access.writes()).map(LineAccess::tid).collect();
        let moves =
            |one, other| one != other && (writers.contains(&one) || writers.contains(&other));
        by_time.windows(2).filter(|pair| moves(pair[0].1, pair[1].1)).count()
    });
    let share = changes.sum::<usize>() as f64 / samples as f64;
    (share >= THIN).then_some(BlindSpot::Unjudged { share })
}

/// A store that waits for its line holds up the stores behind it, and the thread stalls at those.
pub(super) fn buffered_stores(
    first: &FirstPass,
    accesses: &[Vec<LineAccess>],
    contended: &[Contended],
) -> Option<BlindSpot> {
    let avoidable = || contended.iter().filter(|line| line.verdict.blames_layout());
    let stores = avoidable().flat_map(|line| &accesses[line.number]);
    let stores = stores.filter(|access| access.writes() && !access.inferred.atomic);
    let stores: HashMap<(u32, u64), u64> =
        stores.map(|access| ((access.tid(), access.moment), access.period)).collect();
    let threads: HashSet<u32> = stores.keys().map(|(tid, _)| *tid).collect();
    let storing: u64 = threads.iter().filter_map(|tid| first.storing.get(tid)).sum();
    let unseen: u64 = avoidable().map(|line| line.unseen).sum();
    let elsewhere = storing.saturating_sub(stores.values().sum::<u64>() + unseen);
    (elsewhere > avoidable().map(|line| line.cost + line.unseen).sum())
        .then(|| BlindSpot::BufferedStores { share: elsewhere as f64 / first.time as f64 })
}
