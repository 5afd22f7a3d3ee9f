//! Summaries of paired runs, and the intervals that say whether they differ.

#![expect(missing_docs, reason = "docs/comparing.md describes each key")]

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, OrderStatistics, Statistics};

/// A run this many interquartile ranges outside the quartiles is an outlier.
const FAR_OUT: f64 = 3.0;

/// One command's values of one event.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub mean: f64,
    pub stddev: f64,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// They stay in the other figures.
    pub outliers: usize,
    pub values: Vec<f64>,
}

impl Summary {
    /// Needs two values or more.
    fn of(values: Vec<f64>) -> Self {
        let mut data = Data::new(values.clone());
        let (lower, upper) = (data.lower_quartile(), data.upper_quartile());
        let median = OrderStatistics::median(&mut data);
        // With most runs alike, a count that is off by one is no outlier.
        let fence = (FAR_OUT * (upper - lower)).max(0.05 * median.abs());
        let is_outlier = |value: &&f64| !(lower - fence..=upper + fence).contains(value);
        Self {
            mean: Statistics::mean(&values),
            stddev: Statistics::std_dev(&values),
            median,
            min: Statistics::min(&values),
            max: Statistics::max(&values),
            outliers: values.iter().filter(is_outlier).count(),
            values,
        }
    }
}

/// A value and its confidence interval. A bound that the runs do not give is `None`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Estimate {
    fn new(value: f64, bounds: Option<(f64, f64)>) -> Self {
        Self { value, low: bounds.map(|(low, _)| low), high: bounds.map(|(_, high)| high) }
    }
}

/// Where the second command stands against the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Higher,
    Lower,
    /// Every run of both gave the same value.
    Identical,
    WithinNoise,
}

impl Verdict {
    pub fn differs(self) -> bool {
        matches!(self, Self::Higher | Self::Lower)
    }
}

/// One event, compared.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub a: Summary,
    pub b: Summary,
    /// B less A.
    pub difference: Estimate,
    /// The same, in percent of A. `None` if A is always 0.
    pub percent: Option<Estimate>,
    pub verdict: Verdict,
}

impl Change {
    /// `a[i]` and `b[i]` ran side by side, so drift in the machine cancels in their difference.
    /// `step` is the value of one count, and `risk` the chance that the intervals may miss the
    /// truth. Needs two pairs or more.
    pub(super) fn between(a: Vec<f64>, b: Vec<f64>, step: f64, risk: f64) -> Self {
        let differences: Vec<f64> = a.iter().zip(&b).map(|(a, b)| b - a).collect();
        let pairs = Pairs::of(&a, &differences, step, risk);
        let difference = Estimate::new(pairs.difference, pairs.difference_bounds());
        let percent = (pairs.base != 0.0).then(|| {
            let bounds = pairs.ratio_bounds().map(|(low, high)| (100.0 * low, 100.0 * high));
            Estimate::new(100.0 * pairs.difference / pairs.base, bounds)
        });
        let (a, b) = (Summary::of(a), Summary::of(b));
        let verdict = match difference {
            Estimate { low: Some(low), .. } if low > 0.0 => Verdict::Higher,
            Estimate { high: Some(high), .. } if high < 0.0 => Verdict::Lower,
            _ if a.min == b.max && a.max == b.min => Verdict::Identical,
            _ => Verdict::WithinNoise,
        };
        Self { a, b, difference, percent, verdict }
    }
}

/// The moments of the baseline and of the paired differences.
struct Pairs {
    base: f64,
    difference: f64,
    base_variance: f64,
    difference_variance: f64,
    covariance: f64,
    /// t² / n, or `None` if the runs are too few to bound anything.
    t2_over_n: Option<f64>,
}

impl Pairs {
    fn of(base: &[f64], differences: &[f64], step: f64, risk: f64) -> Self {
        let count = base.len() as f64;
        let t = StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|t| t.inverse_cdf(1.0 - risk / 2.0));
        // Differences with no spread make Student's interval a point. But a count that merely flips
        // between two values gives the same difference in every pair with a chance of 2 / 4ⁿ.
        let is_constant = differences.iter().all(|one| (one - differences[0]).abs() <= step / 2.0);
        let may_be_luck = is_constant && 2.0 * 0.25_f64.powf(count) > risk;
        // Counts that differ by only a step or two are too coarse for Student's interval, which
        // comes out narrow. Each of the two is allowed the variance of its rounding, step² / 12.
        let rounding = step * step / 6.0;
        Self {
            base: base.mean(),
            difference: differences.mean(),
            base_variance: base.variance(),
            difference_variance: if is_constant { 0.0 } else { differences.variance() + rounding },
            covariance: if is_constant { 0.0 } else { base.covariance(differences) },
            t2_over_n: t.filter(|_| !may_be_luck).map(|t| t * t / count),
        }
    }

    /// Student's paired interval.
    fn difference_bounds(&self) -> Option<(f64, f64)> {
        let margin = (self.t2_over_n? * self.difference_variance).sqrt();
        Some((self.difference - margin, self.difference + margin))
    }

    /// Fieller's interval for difference / base, which allows for the noise in both. It holds 0
    /// exactly when the other does, and is unbounded if the base itself might be 0.
    fn ratio_bounds(&self) -> Option<(f64, f64)> {
        let Self { base, difference, base_variance, difference_variance, covariance, .. } = *self;
        let t2_over_n = self.t2_over_n?;
        let scale = Some(base * base - t2_over_n * base_variance).filter(|scale| *scale > 0.0)?;
        let centre = difference * base - t2_over_n * covariance;
        let spread = base * base * difference_variance - 2.0 * difference * base * covariance
            + difference * difference * base_variance
            - t2_over_n * (base_variance * difference_variance - covariance * covariance);
        let margin = (t2_over_n * spread).max(0.0).sqrt();
        let (low, high) = ((centre - margin) / scale, (centre + margin) / scale);
        Some((if low > 0.0 || low == high { low } else { self.greatest_fall(t2_over_n) }, high))
    }

    /// A lower bound for difference / base that is 0 or less. Fieller's takes B's mean to be
    /// normal, and so allows it to be negative. This takes the logarithm of B / A to be normal
    /// instead, with the variance that the delta method gives it.
    fn greatest_fall(&self, t2_over_n: f64) -> f64 {
        let other = self.base + self.difference;
        if other <= 0.0 {
            return -1.0;
        }
        let weight = other.recip() - self.base.recip();
        let variance = self.base_variance * weight * weight
            + 2.0 * self.covariance * weight / other
            + self.difference_variance / (other * other);
        let margin = (t2_over_n * variance).max(0.0).sqrt();
        // Student's interval holds 0 or lies below it, and the two must agree.
        (other / self.base * (-margin).exp() - 1.0).min(0.0)
    }
}
