//! One address space through time: which mapping covered an address at a given moment.

use std::ops::Range;

/// A mapping's index. Later mappings have greater ones.
pub(super) type MappingIndex = u32;

/// When a mapping was made, and which it is.
type Arrival = (u64, MappingIndex);

/// Every mapping's ends cut the addresses into slices, which are the leaves of a segment tree.
/// A heap that is mapped anew each time it grows then costs n log n, not n squared.
#[derive(Debug, Default)]
pub(super) struct History {
    bounds: Vec<u64>,
    /// For each slice, its last mapping, which is the answer for nearly every sample.
    last: Vec<Option<Arrival>>,
    /// The mappings that cover the whole of each tree node, by node and then by arrival.
    covers: Vec<(u32, Arrival)>,
}

impl History {
    /// `mappings` must come in order of arrival.
    pub(super) fn new(mappings: &[(Range<u64>, Arrival)]) -> Self {
        let mut bounds: Vec<u64> = mappings.iter().flat_map(|(at, _)| [at.start, at.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let leaves = bounds.len();
        let mut covers = Vec::new();
        let mut last = vec![None; 2 * leaves];
        for (addresses, arrival) in mappings {
            let leaf = |address| leaves + bounds.partition_point(|bound| *bound < address);
            let (mut low, mut high) = (leaf(addresses.start), leaf(addresses.end));
            while low < high {
                let ends = [(low % 2 == 1).then_some(low), (high % 2 == 1).then_some(high - 1)];
                for node in ends.into_iter().flatten() {
                    covers.push((node as u32, *arrival));
                    last[node] = Some(*arrival);
                }
                (low, high) = (low.div_ceil(2), high / 2);
            }
        }
        covers.sort_unstable();
        for node in 2..last.len() {
            last[node] = last[node].max(last[node / 2]);
        }
        Self { last: last.split_off(leaves), bounds, covers }
    }

    #[inline]
    fn slice_of(&self, address: u64) -> Option<usize> {
        self.bounds.partition_point(|bound| *bound <= address).checked_sub(1)
    }

    #[inline]
    pub(super) fn at(&self, moment: u64, address: u64) -> Option<MappingIndex> {
        let slice = self.slice_of(address)?;
        let (arrived, mapping) = self.last[slice]?;
        if arrived <= moment { Some(mapping) } else { self.earlier(moment, slice) }
    }

    /// The mappings that cover some address at `moment`. Some come more than once.
    pub(super) fn all_at(&self, moment: u64) -> impl Iterator<Item = MappingIndex> {
        self.bounds.iter().filter_map(move |address| self.at(moment, *address))
    }

    /// The moment from which the answer for `address` stays the same.
    pub(super) fn settled(&self, address: u64) -> u64 {
        self.slice_of(address).and_then(|slice| self.last[slice]).map_or(0, |(arrived, _)| arrived)
    }

    /// The addresses around `address` that end up in one mapping, and that mapping.
    pub(super) fn last_around(&self, address: u64) -> Option<(Range<u64>, MappingIndex)> {
        let slice = self.slice_of(address)?;
        let (_, mapping) = self.last[slice]?;
        Some((self.bounds[slice]..*self.bounds.get(slice + 1)?, mapping))
    }

    fn earlier(&self, moment: u64, slice: usize) -> Option<MappingIndex> {
        let leaf = (self.bounds.len() + slice) as u32;
        let path = std::iter::successors(Some(leaf), |node| (*node > 1).then_some(node / 2));
        let latest = path.filter_map(|node| {
            let limit = (node, (moment, MappingIndex::MAX));
            let before = &self.covers[..self.covers.partition_point(|cover| *cover <= limit)];
            before.last().filter(|(owner, _)| *owner == node).map(|(_, arrival)| *arrival)
        });
        latest.max().map(|(_, mapping)| mapping)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_answer_is_the_latest_mapping_over_the_address(
            ranges in prop::collection::vec((0..40u64, 0..15u64), 0..20),
        ) {
            let mappings: Vec<_> = (0..).zip(ranges)
                .map(|(index, (start, size))| (start..start + size, (u64::from(index / 2), index)))
                .collect();
            let history = History::new(&mappings);
            for (moment, address) in (0..11).flat_map(|m| (0..56).map(move |a| (m, a))) {
                let latest = mappings.iter().rfind(|(at, (t, _))| *t <= moment && at.contains(&address));
                prop_assert_eq!(history.at(moment, address), latest.map(|(_, (_, index))| *index));
            }
            for (addresses, mapping) in (0..56).filter_map(|address| history.last_around(address)) {
                prop_assert!(addresses.into_iter().all(|at| history.at(u64::MAX, at) == Some(mapping)));
            }
        }
    }
}
