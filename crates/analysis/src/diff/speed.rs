//! How fast the machine was in each recording. A slower one raises the cost of every function,
//! and a change to the program seldom does.

use super::costs::Amount;
use super::key::FunctionKey;
use super::statistics::{Trial, sampling_variance};

/// A function with fewer samples in a recording says little of the machine's speed.
const FEWEST_SAMPLES: u64 = 100;
const MOST_WITNESSES: usize = 32;
/// A function that changed by a larger factor is not taken to show the machine's speed.
const LARGEST_DRIFT: f64 = 1.3;
/// A busy sibling thread or a shared cache slows some code this many times more than most.
const SENSITIVITY: f64 = 3.0;
/// No larger change than this is put down to the machine.
const LARGEST_EFFECT: f64 = 0.4;

struct Witness<'k> {
    function: &'k FunctionKey,
    cost: f64,
    /// As a part of the cost, as is its standard error.
    rise: f64,
    error: f64,
    /// Its cost in each recording, over the mean of all.
    slowness: Vec<f64>,
}

/// The functions that have enough samples to tell.
pub(super) struct Witnesses<'k>(Vec<Witness<'k>>);

impl<'k> Witnesses<'k> {
    pub(super) fn of(
        trial: &Trial,
        functions: impl Iterator<Item = (&'k FunctionKey, &'k [Amount])>,
    ) -> Self {
        let sampled = functions
            .filter(|(_, amounts)| amounts.iter().all(|it| it.totals.samples >= FEWEST_SAMPLES));
        let sampled = Vec::from_iter(sampled);
        let witnesses = sampled.iter().filter_map(|&(function, amounts)| {
            let [before, after] = trial.sides(amounts);
            let (ratio, mean) = (after.mean / before.mean, (after.mean + before.mean) / 2.0);
            (LARGEST_DRIFT.recip()..LARGEST_DRIFT).contains(&ratio).then(|| Witness {
                function,
                cost: before.mean,
                rise: ratio - 1.0,
                error: sampling_variance(&before, &after).sqrt() / before.mean,
                slowness: amounts.iter().map(|amount| amount.totals.cost as f64 / mean).collect(),
            })
        });
        let mut witnesses = Vec::from_iter(witnesses);
        // If most changed by too much for the machine, the few that fell just short prove nothing.
        if 2 * witnesses.len() < sampled.len() {
            witnesses.clear();
        }
        witnesses.sort_by(|one, other| other.cost.total_cmp(&one.cost));
        witnesses.truncate(MOST_WITNESSES);
        Self(witnesses)
    }

    /// All but `suspect` or, with none, all but the function that changed most.
    fn others(&self, suspect: Option<&FunctionKey>) -> Vec<&Witness<'k>> {
        let change = |it: &Witness| (it.rise * it.cost).abs();
        let largest = || self.0.iter().max_by(|one, other| change(one).total_cmp(&change(other)));
        let suspect = suspect.or_else(|| Some(largest()?.function));
        self.0.iter().filter(|it| Some(it.function) != suspect).collect()
    }

    /// The median rise of the other functions, less its standard error.
    pub(super) fn drift(&self, suspect: Option<&FunctionKey>) -> f64 {
        self.rise(suspect, 1.0)
    }

    /// The most that the machine may have done to `suspect`, given what it did to the others.
    pub(super) fn effect(&self, suspect: Option<&FunctionKey>) -> f64 {
        let (drift, amplified) = (self.drift(suspect), SENSITIVITY * self.rise(suspect, 2.0));
        if amplified.abs() > drift.abs() {
            amplified.clamp(-LARGEST_EFFECT, LARGEST_EFFECT)
        } else {
            drift
        }
    }

    /// Their median rise, less some standard errors.
    fn rise(&self, suspect: Option<&FunctionKey>, errors: f64) -> f64 {
        let others = self.others(suspect);
        let Some(rise) = median(others.iter().map(|it| it.rise)) else { return 0.0 };
        let count = others.len() as f64;
        let error = errors * others.iter().map(|it| it.error).sum::<f64>() / count / count.sqrt();
        rise - rise.clamp(-error, error)
    }

    /// The other functions' median cost in each recording, as a factor. With only one other, a
    /// fall in that could not be told from a rise in the suspect.
    pub(super) fn slowness(&self, suspect: &FunctionKey) -> Option<Vec<f64>> {
        let others = Some(self.others(Some(suspect))).filter(|others| others.len() > 1)?;
        let recordings = 0..others[0].slowness.len();
        recordings.map(|nth| median(others.iter().map(|it| it.slowness[nth]))).collect()
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
