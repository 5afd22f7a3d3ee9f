//! Several recordings' costs, added up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::costs::{Costs, EventCosts, Measure, RowCost, are_alike, by_event};
use super::key::RowKey;
use crate::profile::{Flame, Part, Totals};

/// One event, over every recording that has it.
#[derive(Clone, Debug)]
pub struct EventSum {
    /// Its name in the first of them.
    pub name: String,
    /// What its costs are of.
    pub measure: Measure,
    /// How many recordings have it.
    pub recordings: usize,
    /// All its samples.
    pub total: Totals,
    /// Those that the filter lets through.
    pub shown: Totals,
    /// Whether rows have the cost of their callees.
    pub has_children: bool,
    /// Costliest first.
    pub rows: Vec<SummedRow>,
    /// Its stacks, if they were asked for.
    pub flame: Option<Flame>,
}

impl EventSum {
    /// What shares are of: all its samples or, if they are `relative`, those that are shown.
    pub fn whole(&self, relative: bool) -> Totals {
        if relative { self.shown } else { self.total }
    }

    /// The rows that have at least `percent` of `whole`.
    pub fn rows_above(&self, whole: Totals, percent: f64) -> &[SummedRow] {
        let has_enough =
            |row: &SummedRow| row.cost.with_children.totals.percent_of(whole) >= percent;
        &self.rows[..self.rows.partition_point(has_enough)]
    }

    /// Whether the two count the same thing, though perhaps at other privilege levels.
    pub fn is_like(&self, other: &Self) -> bool {
        are_alike((&self.name, self.measure), (&other.name, other.measure))
    }
}

/// The rows of several recordings that have one key.
#[derive(Clone, Debug)]
pub struct SummedRow {
    /// The key.
    pub key: RowKey,
    /// Their sum.
    pub cost: RowCost,
    /// How many recordings have it.
    pub recordings: u64,
}

/// Each event of `recordings`.
pub fn sum(recordings: &[Costs]) -> Vec<EventSum> {
    let events = by_event(&Vec::from_iter(recordings));
    events.into_iter().map(|all| event(&Vec::from_iter(all.into_iter().flatten()))).collect()
}

fn event(all: &[&EventCosts]) -> EventSum {
    let mut rows = BTreeMap::<&RowKey, (RowCost, u64)>::new();
    for (key, cost) in all.iter().flat_map(|event| &event.rows) {
        let (sum, recordings) = rows.entry(key).or_default();
        *sum += *cost;
        *recordings += 1;
    }
    let row =
        |(key, (cost, recordings)): (&RowKey, _)| SummedRow { key: key.clone(), cost, recordings };
    let mut rows = Vec::from_iter(rows.into_iter().map(row));
    rows.sort_by_key(|row| (Reverse(row.cost.with_children.totals.cost), row.cost.own.totals.cost));
    let flames = Option::<Vec<_>>::from_iter(all.iter().map(|it| Some((0, it.flame.as_ref()?))));
    EventSum {
        name: all[0].name.clone(),
        measure: all[0].measure,
        recordings: all.len(),
        total: all.iter().map(|event| event.total).sum(),
        shown: all.iter().map(|event| event.shown.totals).sum(),
        has_children: all.iter().any(|event| event.has_children),
        rows,
        flame: flames.map(|flames| Flame::merged(flames, Part::clone)),
    }
}
