//! Finds the dominant branch of each top-down tree.

use super::report::MetricRow;

/// How many siblings there are at each level.
const SIBLINGS: [usize; 2] = [4, 2];

/// Puts each tree's rows together, and marks its largest category and the larger part of that.
/// There is a tree for each core type and [`AggregationId`](super::AggregationId).
pub(super) fn mark_dominant(rows: &mut [MetricRow]) {
    let runs = rows.chunk_by_mut(|a, b| a.node.is_some() == b.node.is_some());
    for nodes in runs.filter(|run| run[0].node.is_some()) {
        nodes.sort_by_key(|row| (row.id.clone(), row.pmu.clone()));
        nodes.chunk_by_mut(|a, b| (&a.id, &a.pmu) == (&b.id, &b.pmu)).for_each(mark_tree);
    }
}

fn mark_tree(tree: &mut [MetricRow]) {
    let mut parent: Option<String> = None;
    for expected in SIBLINGS {
        let is_child =
            |row: &MetricRow| row.node.is_some_and(|node| node.parent == parent.as_deref());
        let known =
            tree.iter_mut().filter(|row| is_child(row)).filter_map(|row| Some((row.value?, row)));
        let known: Vec<_> = known.collect();
        // A sibling that is left out or unknown might be the largest.
        let is_whole = known.len() == expected;
        let largest = known.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, row)) = largest.filter(|_| is_whole) else { return };
        row.is_dominant = true;
        parent = Some(row.name.clone());
    }
}
