//! Estimates the cost of an array's lines on which only one thread happened to be sampled.

use std::ops::RangeInclusive;

use hashbrown::{HashMap, HashSet};
use hwtally_recording::timeline::{Location, SpaceId};

use super::access::LineAccess;
use super::reader::Reader;
use crate::IndexMap;
use crate::sharing::line::Contended;

/// With fewer thin lines than this, a pool's extent says nothing of an array's.
const FEWEST_LINES: usize = 8;

/// A falsely shared pool with many thin lines.
struct Array {
    /// The index of its costliest line.
    chief: usize,
    space: SpaceId,
    /// By number: the address, divided by the size of a line.
    extent: RangeInclusive<u64>,
    seen: HashSet<u64>,
    instructions: HashSet<Location>,
    /// The part of the waits at the seen lines in which another of its threads was running.
    contended: f64,
}

/// A sample that waited within an array: the line's number, the time, the thread and the period.
type Wait = (u64, u64, u32, u64);

impl Array {
    fn of(
        members: &[usize],
        lines: &[Contended],
        accesses: &[Vec<LineAccess>],
        line_size: u64,
    ) -> Option<Self> {
        (members.iter().filter(|at| lines[**at].is_thin).count() >= FEWEST_LINES).then_some(())?;
        let chief = *members.iter().max_by_key(|at| (lines[**at].cost, !**at))?;
        let space = accesses[lines[chief].number].first()?.space;
        let waits = members.iter().flat_map(|at| &accesses[lines[*at].number]);
        let waits = waits.filter(|access| access.inferred.blamed && access.space == space);
        let seen: HashSet<u64> = waits.clone().map(|it| it.inferred.address / line_size).collect();
        let cost: u64 = members.iter().map(|at| lines[*at].cost).sum();
        let all: u64 = waits.clone().map(|access| access.period).sum();
        Some(Self {
            chief,
            space,
            extent: *seen.iter().min()?..=*seen.iter().max()?,
            instructions: waits.map(|access| access.inferred.instruction).collect(),
            contended: (cost as f64 / all as f64).min(1.0),
            seen,
        })
    }

    /// If threads share all of it, a line's next sample is another thread's at least half the time.
    /// A lower rate means that a part has one user, and that part costs nothing.
    fn unseen_cost(&self, mut waits: Vec<Wait>) -> u64 {
        waits.sort_unstable();
        let repeats = waits.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        let handovers = repeats.clone().filter(|pair| pair[0].2 != pair[1].2).count();
        let shared = (2.0 * handovers as f64 / repeats.count().max(1) as f64).min(1.0);
        let unseen = waits.iter().filter(|(line, ..)| !self.seen.contains(line));
        (unseen.map(|(.., period)| period).sum::<u64>() as f64 * shared * self.contended) as u64
    }
}

/// Charges each such array's unseen lines to its costliest one. These are the lines between its
/// first and last that the same instructions wait for.
pub(super) fn estimate(reader: &Reader, lines: &mut [Contended], accesses: &[Vec<LineAccess>]) {
    let mut pools: IndexMap<usize, Vec<usize>> = IndexMap::default();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.verdict.blames_layout()) {
        line.pool.into_iter().for_each(|pool| pools.entry(pool).or_default().push(at));
    }
    let arrays = pools.values().filter_map(|it| Array::of(it, lines, accesses, reader.line_size));
    let mut arrays: Vec<Array> = arrays.collect();
    if arrays.is_empty() {
        return;
    }
    // A line with a verdict has its own cost, whichever pool it is in.
    let judged = lines.iter().filter_map(|line| accesses[line.number].first());
    let judged: Vec<(SpaceId, u64)> =
        judged.map(|any| (any.space, any.inferred.address / reader.line_size)).collect();
    for array in &mut arrays {
        array.seen.extend(judged.iter().filter(|it| it.0 == array.space).map(|it| it.1));
    }
    let workers = reader.recording.fold(HashMap::<usize, Vec<Wait>>::new, |waits, sample| {
        reader.accesses(sample, |_, _, access| {
            let line = access.address / reader.line_size;
            let holds = |array: &Array| {
                access.blamed
                    && array.space == sample.space
                    && array.extent.contains(&line)
                    && array.instructions.contains(&access.instruction)
            };
            if let Some(array) = arrays.iter().position(holds) {
                let wait = (line, sample.moment, sample.task.tid, reader.period(sample));
                waits.entry(array).or_default().push(wait);
            }
        });
    });
    for (index, array) in arrays.iter().enumerate() {
        let waits = workers.iter().filter_map(|waits| waits.get(&index)).flatten();
        lines[array.chief].unseen = array.unseen_cost(waits.copied().collect());
    }
}
