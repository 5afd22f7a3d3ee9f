//! Merges a line's accesses into the rows of a table.

use std::collections::BTreeMap;

use hwtally_analysis::sharing::{Access, Counts};
use itertools::Itertools;

/// Accesses that a table does not tell apart.
#[derive(Clone)]
pub struct Merged<'a> {
    /// The one with the most samples, which stands for the rest.
    pub busiest: &'a Access,
    /// All of them.
    pub accesses: Vec<&'a Access>,
    /// Their sum.
    pub counts: Counts,
}

impl<'a> Merged<'a> {
    pub(super) fn alone(access: &'a Access) -> Self {
        Self { busiest: access, accesses: vec![access], counts: access.counts }
    }

    /// The distinct values that its accesses have, in order.
    pub fn all(&self, values: impl Fn(&Access) -> &[u32]) -> Vec<u32> {
        let values = self.accesses.iter().flat_map(|access| values(access));
        values.copied().sorted_unstable().dedup().collect()
    }
}

/// One row for each key, in the order of the keys.
pub fn merge<'a, Key: Ord>(
    accesses: &'a [Access],
    key: impl Fn(&'a Access) -> Key,
) -> Vec<Merged<'a>> {
    let mut rows = BTreeMap::new();
    for access in accesses {
        let new = || Merged { busiest: access, accesses: Vec::new(), counts: Counts::default() };
        let row = rows.entry(key(access)).or_insert_with(new);
        row.accesses.push(access);
        row.counts.add(&access.counts);
        if access.counts.samples > row.busiest.counts.samples {
            row.busiest = access;
        }
    }
    rows.into_values().collect()
}
