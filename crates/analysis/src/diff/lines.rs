//! Finds where a function's source lines went in another build.
//!
//! The old source is seldom at hand, so lines are matched by the amount of code that each made.
//! The samples have no say in it, or the match would hide changes in their cost.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use hwtally_symbols::ElfAddress;

use super::key::{FunctionKey, Naming};
use crate::frames::{Frame, Function};
use crate::symbols::Symbols;

/// Only this much of a function is looked at.
const MOST_BYTES: u64 = 256 << 10;
/// Lines of larger functions are taken to have moved as one.
const MOST_PAIRS: usize = 4_000_000;
/// What a match gains from having moved as far as the one before it.
const SAME_SHIFT: f32 = 0.75;

/// For each function and file, the bytes of code of each line.
pub(super) type LineSizes = BTreeMap<(FunctionKey, String), BTreeMap<u32, u32>>;

/// Those of the functions of `frames`.
pub(super) fn sizes<'f>(
    symbols: &Symbols,
    frames: impl IntoIterator<Item = &'f Frame>,
) -> LineSizes {
    let (mut sizes, mut seen) = (LineSizes::new(), HashSet::new());
    for frame in frames {
        let Function::Symbol(symbol) = frame.function else { continue };
        if frame.line.is_none() || !seen.insert(symbol) {
            continue;
        }
        let Some((elf, code)) = symbols.code_of(symbol) else { continue };
        let mut bytes = HashMap::<_, u32>::new();
        let addresses = (code.start.0..code.end.0).take(MOST_BYTES as usize);
        for line in addresses.filter_map(|address| elf.source_line(ElfAddress(address))) {
            *bytes.entry((line.file, line.line)).or_default() += 1;
        }
        let function = Naming::Portable.function(symbols, frame);
        for ((path, line), bytes) in bytes.into_iter().filter(|((_, line), _)| *line != 0) {
            let file = path.rsplit('/').next().unwrap_or(path).to_owned();
            *sizes.entry((function.clone(), file)).or_default().entry(line).or_default() += bytes;
        }
    }
    sizes
}

/// The new number of each old line that has one. The lines keep their order, and the match has
/// the most pairs of like size that moved together.
pub(super) fn align(old: &BTreeMap<u32, u32>, new: &BTreeMap<u32, u32>) -> HashMap<u32, u32> {
    let [old, new] = [old, new].map(|sizes| Vec::from_iter(sizes.iter().map(|(l, s)| (*l, *s))));
    let shift = |i: usize, j: usize| i64::from(new[j].0) - i64::from(old[i].0);
    if old.len() * new.len() > MOST_PAIRS {
        let moved = |line: u32| u32::try_from(i64::from(line) + shift(0, 0)).ok();
        return old.iter().filter_map(|(line, _)| Some((*line, moved(*line)?))).collect();
    }
    // For the first `i` and `j` lines: the best score, and the last pair of that match.
    let mut best = vec![vec![(0.0f32, None::<(u32, u32)>); new.len() + 1]; old.len() + 1];
    for i in 0..old.len() {
        for j in 0..new.len() {
            let (score, last) = best[i][j];
            let (one, other) = (old[i].1 as f32, new[j].1 as f32);
            let likeness = one.min(other) / one.max(other) + f32::from(one == other) / 2.0;
            let earlier = last.map_or(0, |(i, j)| shift(i as usize, j as usize));
            let gain = likeness + if earlier == shift(i, j) { SAME_SHIFT } else { 0.0 };
            let choices =
                [(score + gain, Some((i as u32, j as u32))), best[i][j + 1], best[i + 1][j]];
            best[i + 1][j + 1] =
                choices.into_iter().fold(choices[0], |a, b| if b.0 >= a.0 { b } else { a });
        }
    }
    let pairs = std::iter::successors(best[old.len()][new.len()].1, |(i, j)| {
        best[*i as usize][*j as usize].1
    });
    pairs.map(|(i, j)| (old[i as usize].0, new[j as usize].0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(old: &[(u32, u32)], new: &[(u32, u32)]) -> Vec<Option<u32>> {
        let [before, after] = [old, new].map(|sizes| BTreeMap::from_iter(sizes.iter().copied()));
        let lines = align(&before, &after);
        old.iter().map(|(line, _)| lines.get(line).copied()).collect()
    }

    #[test]
    fn lines_are_followed_through_insertions_edits_and_deletions() {
        let old = [(10, 4), (11, 20), (12, 9), (14, 31), (15, 2)];
        let inserted = [(20, 4), (21, 20), (22, 13), (23, 9), (25, 31), (26, 2)];
        assert_eq!(moved(&old, &inserted), [20, 21, 23, 25, 26].map(Some));
        let edited = [(10, 4), (11, 55), (12, 9), (14, 12), (15, 2)];
        assert_eq!(moved(&old, &edited), [10, 11, 12, 14, 15].map(Some));
        let deleted = [(10, 4), (11, 9), (13, 31), (14, 2)];
        assert_eq!(moved(&old, &deleted), [Some(10), None, Some(11), Some(13), Some(14)]);
    }
}
