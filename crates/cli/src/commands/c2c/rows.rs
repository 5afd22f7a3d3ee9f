//! Merges a line's accesses into the rows of a table.

use std::collections::{BTreeMap, BTreeSet};

use hwtally_analysis::sharing::{Access, Counts};

/// Accesses that a table does not tell apart.
pub(super) struct Row<'a> {
    /// The one with the most samples, which speaks for the rest.
    pub(super) busiest: &'a Access,
    pub(super) accesses: Vec<&'a Access>,
    pub(super) counts: Counts,
}

impl Row<'_> {
    /// The distinct values that its accesses have, in order.
    pub(super) fn all(&self, values: impl Fn(&Access) -> &[u32]) -> Vec<u32> {
        let values = self.accesses.iter().flat_map(|access| values(access));
        values.copied().collect::<BTreeSet<u32>>().into_iter().collect()
    }
}

/// In the order of their keys.
pub(super) fn merge<'a, Key: Ord>(
    accesses: &'a [Access],
    key: impl Fn(&'a Access) -> Key,
) -> Vec<Row<'a>> {
    let mut rows = BTreeMap::new();
    for access in accesses {
        let new = || Row { busiest: access, accesses: Vec::new(), counts: Counts::default() };
        let row = rows.entry(key(access)).or_insert_with(new);
        row.accesses.push(access);
        row.counts.add(&access.counts);
        if access.counts.samples > row.busiest.counts.samples {
            row.busiest = access;
        }
    }
    rows.into_values().collect()
}

/// Numbers in order, as `0-3,8`.
pub(super) fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|one, next| one.checked_add(1) == Some(*next));
    let runs = runs.map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => (run[0] as i32).to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
