//! One event's value over one or more runs, in the event's own unit.

use hwtally_linux::counting::{Reading, Reason, Status};

/// An event's value, with its spread over the runs.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the times and the reason are a `Reading`'s")]
pub struct Stats {
    /// The mean over the runs.
    pub value: Option<f64>,
    /// The same in events rather than in the unit, which is what formulas take.
    pub count: Option<f64>,
    /// The same, when it is a whole number that no rounding has touched.
    pub exact: Option<u64>,
    pub spread: Option<Spread>,
    /// The mean of what the kernel reported, before any scaling.
    pub raw: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
    /// That of the worst run.
    pub status: Status,
    pub reason: Option<Reason>,
}

/// How much several runs differ.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The sample's standard deviation.
    pub deviation: f64,
    /// The standard error of the mean, as a percentage of it: what perf prints.
    pub percent: f64,
}

impl Stats {
    /// `scaled` is false for the counts as they were read.
    pub(super) fn of(runs: &[Reading], scale: f64, scaled: bool) -> Self {
        let count =
            |run: &Reading| run.value.map(|value| if scaled { value } else { run.raw.value });
        let counts: Option<Vec<u64>> = runs.iter().map(count).collect();
        let values: Vec<_> = counts.iter().flatten().map(|count| in_unit(*count, scale)).collect();
        let alike = |counts: &Vec<u64>| counts.windows(2).all(|pair| pair[0] == pair[1]);
        let all = Reading::sum(runs.iter().cloned());
        let each = |sum: u64| sum / runs.len().max(1) as u64;
        Self {
            value: mean(&values),
            count: mean(&counts.iter().flatten().map(|count| *count as f64).collect::<Vec<_>>()),
            exact: counts.filter(|counts| scale == 1.0 && alike(counts)).and_then(|mut c| c.pop()),
            spread: Spread::of(&values),
            raw: each(all.raw.value),
            enabled_ns: each(all.raw.enabled_ns),
            running_ns: each(all.raw.running_ns),
            status: all.status,
            reason: all.reason,
        }
    }

    /// The percentage of the time for which it had a counter.
    pub fn percent_running(&self) -> f64 {
        match self.enabled_ns {
            0 => 100.0,
            enabled => 100.0 * self.running_ns as f64 / enabled as f64,
        }
    }

    /// Whether the kernel's share had to be left out.
    pub fn is_user_only(&self) -> bool {
        matches!(self.reason, Some(Reason::UserOnly(_)))
    }
}

/// Dividing by 1e6 gives 0.704752 where multiplying by 1e-6 gives 0.7047519999999999.
fn in_unit(count: u64, scale: f64) -> f64 {
    let divisor = scale.recip().round();
    if divisor.recip() == scale { count as f64 / divisor } else { count as f64 * scale }
}

pub(super) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

impl Spread {
    /// `None` for a single value.
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let (mean, count) = (mean(values).filter(|_| values.len() > 1)?, values.len() as f64);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let deviation = (squares / (count - 1.0)).sqrt();
        let percent = if mean == 0.0 { 0.0 } else { 100.0 * deviation / count.sqrt() / mean };
        Some(Self { deviation, percent })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_is_that_of_a_sample() {
        let spread = Spread::of(&[90.0, 100.0, 110.0]).unwrap();
        assert_eq!(spread.deviation, 10.0);
        assert!((spread.percent - 5.7735).abs() < 1e-4);
        assert!(Spread::of(&[1.0]).is_none());
    }
}
