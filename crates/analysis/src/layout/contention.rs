//! The fields of a type that are on lines which `c2c` finds to be falsely shared.

use std::collections::{BTreeMap, BTreeSet};

use super::usage::Usage;
use crate::memory::observed::Observed;
use crate::sharing::{self, Line, Options};
use crate::symbols::Symbols;

/// An array that threads share has many lines, which are all alike.
const MOST_LINES: usize = 200;

/// What the layout must keep apart.
pub(super) enum Contention {
    /// Sets of fields that have different writers, in their present order.
    Fields(Vec<Vec<usize>>),
    /// Neighbouring objects.
    Objects,
    /// The elements of one field.
    Elements(usize),
}

/// Costliest first.
pub(super) fn falsely_shared(symbols: &Symbols, observed: &Observed, types: &[Usage]) -> Vec<Line> {
    let threads: BTreeSet<u32> = observed.threads.values().flatten().copied().collect();
    let options = Options {
        most_lines: MOST_LINES,
        source_lines: false,
        stacks: false,
        ..Options::default()
    };
    // A recording that cannot show sharing still shows locality.
    let found =
        (threads.len() > 1 && !types.is_empty()).then(|| sharing::analyse(symbols, options).ok());
    let mut lines = found.flatten().map(|sharing| sharing.lines).unwrap_or_default();
    lines.retain(|line| line.verdict.blames_layout() && !line.in_libc);
    lines
}

pub(super) fn of(usage: &Usage, lines: &[Line]) -> Option<Contention> {
    let objects = BTreeSet::from_iter(usage.objects.iter().copied());
    let locate = |line: &Line, access: &sharing::Access| {
        let address = line.address.wrapping_add(access.offset.into());
        let object = *objects
            .range(..=address)
            .next_back()
            .filter(|it| address - **it < usage.record.size)?;
        Some((object, usage.record.field_at(address - object)?))
    };
    let ((object, field), other) = lines.iter().find_map(|line| {
        let [one, other] = line.rivals?.map(|at| locate(line, &line.accesses[at]));
        one.zip(other)
    })?;
    if other.0 != object {
        return Some(Contention::Objects);
    } else if other.1 == field {
        return Some(Contention::Elements(field));
    }
    // Another object of the type may have other threads, so the writers are those of this one.
    let mut writers: BTreeMap<usize, BTreeSet<u32>> = BTreeMap::new();
    for (line, access) in
        lines.iter().flat_map(|line| line.accesses.iter().map(move |it| (line, it)))
    {
        if let Some((_, field)) = locate(line, access).filter(|(within, _)| *within == object) {
            writers.entry(field).or_default().extend(access.writes.then_some(access.tid));
        }
    }
    for (index, used) in usage.uses.iter().enumerate() {
        if !used.readers.is_empty() || !used.writers.is_empty() {
            writers.entry(index).or_insert_with(|| used.writers.clone());
        }
    }
    // The rivals are kept apart even if the same threads write both, as with two locks.
    let are_alike = writers.get(&field) == writers.get(&other.1);
    let mut sets: BTreeMap<(&BTreeSet<u32>, bool), Vec<usize>> = BTreeMap::new();
    for (index, threads) in &writers {
        sets.entry((threads, are_alike && *index >= field.max(other.1))).or_default().push(*index);
    }
    let mut sets = Vec::from_iter(sets.into_values());
    sets.sort_unstable();
    Some(Contention::Fields(sets))
}
