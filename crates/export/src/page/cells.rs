//! Keeps down the number of places on the timeline that a flame graph's boxes are spread over.

use hwtally_analysis::profile::{Cell, Totals};

/// The multiples of this, modulo 1, fill the interval evenly.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// Gathers cheap cells into fewer. Each box keeps its sum, and any lane or span of time keeps its
/// expected share.
pub(super) struct Thinning {
    /// Cells are gathered until they cost this much.
    least: u64,
    chance: f64,
}

impl Thinning {
    pub(super) fn new(least: u64) -> Self {
        Self { least, chance: 0.0 }
    }

    /// One box's cells, in order.
    pub(super) fn thin(&mut self, cells: Vec<(Cell, Totals)>) -> Vec<(Cell, Totals)> {
        let (mut kept, cheap): (Vec<_>, Vec<_>) =
            cells.into_iter().partition(|(_, totals)| totals.cost >= self.least);
        let (mut start, mut sum) = (0, Totals::default());
        for (at, (_, totals)) in cheap.iter().enumerate() {
            sum += *totals;
            if sum.cost >= self.least || at + 1 == cheap.len() {
                kept.push((self.choose(&cheap[start..=at], sum.cost), std::mem::take(&mut sum)));
                start = at + 1;
            }
        }
        kept
    }

    /// One of `cells`, each as likely as its part of their `cost`.
    fn choose(&mut self, cells: &[(Cell, Totals)], cost: u64) -> Cell {
        self.chance = (self.chance + GOLDEN_RATIO).fract();
        let mut left = self.chance * cost as f64;
        let chosen = cells.iter().find(|(_, totals)| {
            left -= totals.cost as f64;
            left < 0.0
        });
        chosen.unwrap_or(&cells[0]).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_kept_and_shares_of_time_nearly_so() {
        let cell = |slice| {
            let cost = if slice < 50 { 3 } else { 1 };
            (Cell { lane: 0, slice }, Totals { samples: cost, period: cost, cost })
        };
        let mut thinning = Thinning::new(1000);
        let boxes = (0..500).flat_map(|_| thinning.thin((0..200).map(cell).collect()));
        let thinned = Vec::from_iter(boxes);
        assert_eq!(thinned.len(), 500);
        assert!(thinned.iter().all(|(_, totals)| totals.cost == 300));
        assert!((245..=255).contains(&thinned.iter().filter(|(cell, _)| cell.slice < 50).count()));
    }
}
