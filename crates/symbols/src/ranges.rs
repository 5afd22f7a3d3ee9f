//! Values looked up by address ranges that may overlap.

use std::ops::Range;

struct Item<T> {
    range: Range<u64>,
    /// The furthest end of this range and all before it, which bounds the search backwards.
    reach: u64,
    value: T,
}

pub(crate) struct RangeMap<T>(Vec<Item<T>>);

impl<T> RangeMap<T> {
    /// The values whose ranges hold `address`, the one that starts nearest first.
    pub(crate) fn at(&self, address: u64) -> impl Iterator<Item = &T> {
        let before = &self.0[..self.0.partition_point(|item| item.range.start <= address)];
        let near = before.iter().rev().take_while(move |item| item.reach > address);
        near.filter(move |item| item.range.end > address).map(|item| &item.value)
    }
}

impl<T> FromIterator<(Range<u64>, T)> for RangeMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(ranges: I) -> Self {
        let mut items: Vec<_> =
            ranges.into_iter().map(|(range, value)| Item { range, reach: 0, value }).collect();
        // Of equal ranges, the first one given is to be found first.
        items.reverse();
        items.sort_by_key(|item| item.range.start);
        let mut reach = 0;
        for item in &mut items {
            reach = item.range.end.max(reach);
            item.reach = reach;
        }
        Self(items)
    }
}
