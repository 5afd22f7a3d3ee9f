//! Runs two commands against each other: how often, and in what order.

use std::hash::BuildHasher;
use std::time::Duration;

use hwtally_linux::counting::Reading;

/// Without `--runs`, a trial aims to take about this long, within the limits below.
const BUDGET: Duration = Duration::from_secs(5);
const FEWEST_PAIRS: u32 = 10;
const MOST_PAIRS: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    A,
    B,
}

/// Which run this is, for telling the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    WarmUp,
    /// The pair's number, from 1, and the number of pairs.
    Measured(u32, u32),
}

/// One run of one command.
pub(super) struct Run {
    /// What the run cost the trial, setting up included.
    pub(super) took: Duration,
    /// One for each event.
    pub(super) readings: Vec<Reading>,
}

pub(super) struct Design {
    pub(super) warm_ups: u32,
    /// `None` to choose by how long the warm-up took.
    pub(super) pairs: Option<u32>,
}

impl Design {
    /// The runs of A and B in each pair. `run` returns `None` to end the trial early.
    ///
    /// The number of pairs is settled before any is measured: to stop once a difference shows would
    /// find one in noise too. Each command goes first in half of the pairs, and `random` says which.
    pub(super) fn run<E>(
        &self,
        random: &impl BuildHasher,
        mut run: impl FnMut(Side, Stage) -> Result<Option<Run>, E>,
    ) -> Result<Vec<[Run; 2]>, E> {
        let mut pair = |first: Side, stage| {
            let second = if first == Side::A { Side::B } else { Side::A };
            let Some(one) = run(first, stage)? else { return Ok(None) };
            let Some(other) = run(second, stage)? else { return Ok(None) };
            Ok(Some(if first == Side::A { [one, other] } else { [other, one] }))
        };
        let mut cost = None;
        for _ in 0..self.warm_ups {
            let Some([a, b]) = pair(Side::A, Stage::WarmUp)? else { return Ok(Vec::new()) };
            cost = Some(a.took + b.took);
        }
        let count = self.pairs.unwrap_or(cost.map_or(FEWEST_PAIRS, affordable));
        let mut order: Vec<u32> = (0..count).collect();
        order.sort_by_cached_key(|position| random.hash_one(position));
        let mut pairs = Vec::new();
        for (position, number) in order.into_iter().zip(1..) {
            let first = if position % 2 == 0 { Side::A } else { Side::B };
            let Some(runs) = pair(first, Stage::Measured(number, count))? else { break };
            pairs.push(runs);
        }
        Ok(pairs)
    }
}

/// An even number, so that the order is balanced.
fn affordable(cost: Duration) -> u32 {
    (BUDGET.div_duration_f64(cost) as u32).clamp(FEWEST_PAIRS, MOST_PAIRS) & !1
}
