//! Judges together the lines that the same code uses: an array, or the objects of one type.
//!
//! A line may have too few samples to test because there are thousands like it, or because each of
//! its threads lives for a moment.

use hashbrown::HashMap;
use hwtally_recording::timeline::Location;
use rayon::prelude::*;

use super::access::LineAccess;
use super::handovers::{Handovers, LineHandovers};
use super::interleaving::{FEWEST_SAMPLES, Outcome};
use super::pairs::{LineResult, Pairs};
use crate::sharing::Verdict;
use crate::sharing::footprint::NEGLIGIBLE;
use crate::symbols::Symbols;
use crate::{IndexMap, summed};

/// A line with this many accesses has enough for a verdict of its own.
pub(super) const AMPLE: usize = 64;

/// Numbers each line by its pool. Lines are in one pool if a chain of instructions that use them
/// joins them, unless they are in different static variables.
pub(super) fn assign(symbols: &Symbols, lines: &[Vec<LineAccess>]) -> Vec<usize> {
    let mut parents: Vec<usize> = (0..lines.len()).collect();
    let mut first_line = HashMap::new();
    for (line, accesses) in lines.iter().enumerate() {
        let Some(any) = accesses.first() else { continue };
        let place = symbols.data_at(any.space, any.moment, any.inferred.address);
        let variable = place.symbol.map(|(symbol, _)| symbol);
        let uses: HashMap<Location, u64> =
            summed(accesses.iter().map(|access| (access.inferred.instruction, 1)));
        let usual = uses.iter().filter(|(_, uses)| **uses * NEGLIGIBLE >= accesses.len() as u64);
        for (instruction, _) in usual {
            let other = *first_line.entry((variable, *instruction)).or_insert(line);
            let roots = [root(&mut parents, line), root(&mut parents, other)];
            parents[roots[0].max(roots[1])] = roots[0].min(roots[1]);
        }
    }
    (0..lines.len()).map(|line| root(&mut parents, line)).collect()
}

fn root(parents: &mut [usize], mut line: usize) -> usize {
    while parents[line] != line {
        parents[line] = parents[parents[line]];
        line = parents[line];
    }
    line
}

/// Gives each pool's verdict to its lines, unless they have ample evidence of their own.
pub(super) fn judge(
    pairs: &Pairs,
    lines: &[Vec<LineAccess>],
    pools: &[usize],
    results: &mut [LineResult],
) {
    let handovers = lines.par_iter().map(|accesses| LineHandovers::of(accesses, pairs.line_size));
    let handovers: Vec<LineHandovers> = handovers.collect();
    let mut members: IndexMap<usize, Vec<usize>> = IndexMap::default();
    for (line, (result, own)) in results.iter_mut().zip(&handovers).enumerate() {
        if result.is_contended() && lines[line].len() >= AMPLE {
            if !result.verdict.blames_layout() && own.counts.show_moving_owners() {
                result.decide(Verdict::FalseSharing, own.rivals(Verdict::FalseSharing));
            }
        } else if result.outcome != Some(Outcome::InTurns) && own.counts.are_common() {
            result.apart = own.rivals(Verdict::FalseSharing);
            members.entry(pools[line]).or_default().push(line);
        }
    }
    for members in members.into_values() {
        let Some(verdict) = verdict(pairs, lines, &handovers, &members) else { continue };
        for line in members {
            if let Some(rivals) = handovers[line].rivals(verdict) {
                results[line].decide(verdict, Some(rivals));
                results[line].is_pooled = true;
            }
        }
    }
}

fn verdict(
    pairs: &Pairs,
    lines: &[Vec<LineAccess>],
    handovers: &[LineHandovers],
    members: &[usize],
) -> Option<Verdict> {
    let sum = Handovers::sum(members.iter().map(|line| &handovers[*line]));
    let verdict = sum.verdict();
    // Data that passes to another thread once, as between phases, has the same bytes in common too.
    let keep_moving = sum.count() >= 2 * FEWEST_SAMPLES * members.len() as u64;
    (verdict == Verdict::FalseSharing || verdict == Verdict::TrueSharing && keep_moving)
        .then_some(())?;
    // A thread's long stays on one line and another's on the next are no contention.
    let handed = members.iter().flat_map(|&line| {
        handovers[line].accesses.iter().map(move |access| lines[line][*access].clone())
    });
    let mut accesses: Vec<LineAccess> = handed.collect();
    accesses.sort_by_key(|access| (access.tid(), access.moment));
    pairs.contend_as_one_line(accesses).then_some(verdict)
}
