//! Whether a cost changed by more than noise could explain.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::costs::Amount;

/// With one degree of freedom, Student's interval would hide even a doubling.
const LEAST_FREEDOM: f64 = 2.0;

/// Where the later cost stands against the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It rose.
    Higher,
    /// It fell.
    Lower,
    /// Noise could explain the difference.
    WithinNoise,
}

impl Verdict {
    /// Its name in documents.
    pub fn key(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
            Self::WithinNoise => "within-noise",
        }
    }
}

/// One cost, compared.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The mean over the earlier recordings.
    pub before: f64,
    /// The mean over the later ones.
    pub after: f64,
    /// The samples behind each, in all of its recordings.
    pub samples: [u64; 2],
    /// The largest change in this direction that noise could explain.
    pub noise: f64,
}

impl Change {
    /// After less before.
    pub fn difference(&self) -> f64 {
        self.after - self.before
    }

    /// The same in percent of before, unless that is 0.
    pub fn percent(&self) -> Option<f64> {
        (self.before > 0.0).then(|| 100.0 * self.difference() / self.before)
    }

    /// What can be claimed.
    pub fn verdict(&self) -> Verdict {
        match self.difference() {
            rise if rise > self.noise => Verdict::Higher,
            fall if -fall > self.noise => Verdict::Lower,
            _ => Verdict::WithinNoise,
        }
    }

    /// Whether it is beyond the noise.
    pub fn is_real(&self) -> bool {
        self.verdict() != Verdict::WithinNoise
    }

    /// Whether it rose beyond the noise, and by more than `limit` percent.
    pub fn exceeds(&self, limit: f64) -> bool {
        self.verdict() == Verdict::Higher && self.percent().is_none_or(|rise| rise > limit)
    }
}

/// One side's values of one cost.
pub(super) struct Side {
    runs: f64,
    pub(super) mean: f64,
    pub(super) samples: u64,
    /// The variance of the mean that the samples give.
    sampling: f64,
    /// That variance for each unit of the true mean. It holds even where there are no samples.
    grain: f64,
}

impl Side {
    /// `wholes` are the recordings' totals.
    fn of(amounts: &[Amount], wholes: &[Amount]) -> Self {
        let runs = amounts.len() as f64;
        let costs = amounts.iter().map(|amount| amount.totals.cost as f64);
        let mean = costs.sum::<f64>() / runs;
        // What a sample here costs, counting one of the recording's usual cost among them.
        let grain = |(amount, whole): (&Amount, &Amount)| {
            let usual = (whole.variance / (whole.totals.cost as f64).max(1.0)).max(1.0);
            (amount.variance + usual * usual) / (amount.totals.cost as f64 + usual)
        };
        Self {
            runs,
            mean,
            samples: amounts.iter().map(|amount| amount.totals.samples).sum(),
            sampling: amounts.iter().map(|amount| amount.variance).sum::<f64>() / (runs * runs),
            grain: amounts.iter().zip(wholes).map(grain).sum::<f64>() / (runs * runs),
        }
    }
}

/// The recordings of one event.
pub(super) struct Trial<'a> {
    /// Each recording's total, the earlier side first.
    pub(super) wholes: &'a [Amount],
    /// How many are of the earlier side.
    pub(super) earlier: usize,
}

/// What is known of a row besides its samples.
pub(super) struct Allowance {
    /// The chance of a false claim that it may take.
    pub(super) risk: f64,
    /// The least that it is taken to vary between runs: a part of itself, and an amount besides.
    pub(super) spread: (f64, f64),
    /// By what part the machine's speed alone has raised costs.
    pub(super) drift: f64,
    /// How slow the machine was in each recording, as a factor, if other rows tell.
    pub(super) slowness: Option<Vec<f64>>,
}

impl Trial<'_> {
    pub(super) fn sides(&self, amounts: &[Amount]) -> [Side; 2] {
        let (amounts, wholes) =
            (amounts.split_at(self.earlier), self.wholes.split_at(self.earlier));
        [Side::of(amounts.0, wholes.0), Side::of(amounts.1, wholes.1)]
    }

    /// Whether both sides show their own noise between runs.
    pub(super) fn has_repeats(&self) -> bool {
        self.earlier.min(self.wholes.len() - self.earlier) > 1
    }

    /// `amounts` has one for each recording.
    pub(super) fn judge(&self, amounts: &[Amount], allowance: &Allowance) -> Change {
        let [before, after] = self.sides(amounts);
        let (difference, tail) = (after.mean - before.mean, (allowance.risk / 2.0).max(1e-12));
        let (part, besides) = allowance.spread;
        let unseen = (part * before.mean.min(after.mean)).powi(2) + besides * besides;
        let variance = sampling_variance(&before, &after)
            + unseen * (before.runs.recip() + after.runs.recip()) / 2.0;
        let drift = (allowance.drift * difference.signum()).max(0.0) * before.mean;
        let by_samples = -Normal::standard().inverse_cdf(tail) * variance.sqrt() + drift;

        let costs = Vec::from_iter(amounts.iter().map(|amount| amount.totals.cost as f64));
        let by_runs = match &allowance.slowness {
            None => self.student(&costs, tail).1,
            // A second test, with half of the risk, takes the machine's speed out of the spread.
            // What that speed added to the difference is noise too.
            Some(slowness) => {
                let steadied =
                    Vec::from_iter(costs.iter().zip(slowness).map(|(cost, by)| cost / by));
                let (rest, margin) = self.student(&steadied, tail / 2.0);
                let added = ((difference - rest) * difference.signum()).max(0.0);
                self.student(&costs, tail / 2.0).1.min(margin + added)
            }
        };
        let (samples, noise) = ([before.samples, after.samples], by_samples.max(by_runs));
        Change { before: before.mean, after: after.mean, samples, noise }
    }

    /// The difference of the sides' means, and its margin by the spread of the runs; 0 with one a side.
    fn student(&self, costs: &[f64], tail: f64) -> (f64, f64) {
        let [before, after] = <[_; 2]>::from(costs.split_at(self.earlier)).map(Runs::of);
        let margin = between_runs(&before, &after).and_then(|(error, freedom)| {
            let student = StudentsT::new(0.0, 1.0, freedom.max(LEAST_FREEDOM)).ok()?;
            Some(-student.inverse_cdf(tail) * error)
        });
        (after.mean - before.mean, margin.unwrap_or(0.0))
    }
}

/// One side's costs, without regard to their samples.
struct Runs {
    runs: f64,
    mean: f64,
    /// Their variance.
    spread: Option<f64>,
}

impl Runs {
    fn of(costs: &[f64]) -> Self {
        let runs = costs.len() as f64;
        let mean = costs.iter().sum::<f64>() / runs;
        let squares = costs.iter().map(|cost| (cost - mean).powi(2));
        Self { runs, mean, spread: (runs > 1.0).then(|| squares.sum::<f64>() / (runs - 1.0)) }
    }
}

/// The larger of what the samples give, and of what they would if nothing had changed. The second
/// keeps a coarsely sampled side with no samples from passing as an exact 0.
pub(super) fn sampling_variance(before: &Side, after: &Side) -> f64 {
    let pooled = before.mean * after.grain + after.mean * before.grain;
    pooled.max(before.sampling + after.sampling)
}

/// The standard error of the difference by the spread of the runs, and its degrees of freedom.
fn between_runs(before: &Runs, after: &Runs) -> Option<(f64, f64)> {
    let (one, other) = (before.spread.or(after.spread)?, after.spread.or(before.spread)?);
    let (one, other) = (one / before.runs, other / after.runs);
    // Welch's correction is needed only where the sides differ in size.
    let freedom = match before.runs == after.runs || before.runs.min(after.runs) < 2.0 {
        true => before.runs + after.runs - 2.0,
        false => {
            (one + other).powi(2)
                / (one * one / (before.runs - 1.0) + other * other / (after.runs - 1.0))
        }
    };
    Some(((one + other).sqrt(), freedom))
}
