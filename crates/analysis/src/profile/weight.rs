//! What a sample costs, and sums of that.

use hwtally_recording::Sample;

/// What a sample costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weight {
    /// The events that it stands for. For a timer, they are nanoseconds of CPU time.
    #[default]
    Period,
    /// The cycles that its memory access took, or 1 if it does not say.
    Latency,
}

/// What some samples add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// How many there are.
    pub samples: u64,
    /// The events that they stand for.
    pub period: u64,
    /// The sum of their [`Weight`]s, which rows are ranked by.
    pub cost: u64,
}

impl Totals {
    /// One sample's.
    #[inline(always)]
    pub(crate) fn of(sample: &Sample, weight: Weight) -> Self {
        let cost = match weight {
            Weight::Period => sample.period,
            Weight::Latency => sample.weight().unwrap_or_default().access.max(1),
        };
        Self { samples: 1, period: sample.period, cost }
    }

    /// Its cost as a percentage of `whole`'s.
    pub fn percent_of(self, whole: Self) -> f64 {
        if whole.cost == 0 { 0.0 } else { 100.0 * self.cost as f64 / whole.cost as f64 }
    }
}

impl std::ops::AddAssign for Totals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.period = self.period.saturating_add(other.period);
        self.cost = self.cost.saturating_add(other.cost);
    }
}

impl std::ops::SubAssign for Totals {
    fn sub_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_sub(other.samples);
        self.period = self.period.saturating_sub(other.period);
        self.cost = self.cost.saturating_sub(other.cost);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, totals| {
            sum += totals;
            sum
        })
    }
}
