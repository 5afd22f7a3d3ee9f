//! Noise between runs, as far as it shows within them.
//!
//! A busy neighbour slows some code for a while and then stops. So where a function runs throughout
//! two recordings, and its cost takes a different course in each, another run could differ by as much.

/// A run is cut into so many equal times.
pub(super) const SLICES: usize = 12;
/// A function runs throughout if each slice is within this factor of the mean. Phases of the
/// program are not, and a change in their length is no noise.
const THROUGHOUT: f64 = 2.0;
/// Sampling alone gives neighbouring slices this correlation in about one trial of twenty.
const LEAST_CORRELATION: f64 = 0.35;

/// A function's cost in each slice of a run.
pub(super) type Course = [u64; SLICES];

/// By what part a function's cost varies in bursts, given its courses in each side's recordings.
pub(super) fn spread(before: &[Course], after: &[Course]) -> Option<f64> {
    let (before, after) = (shape(before)?, shape(after)?);
    let differences =
        Vec::from_iter(before.iter().zip(after).map(|(before, after)| after - before));
    let variance = differences.iter().map(|it| it * it).sum::<f64>() / SLICES as f64;
    // Sampling noise is independent from slice to slice, so it adds nothing to this.
    let products = differences.windows(2).map(|pair| pair[0] * pair[1]);
    let covariance = products.sum::<f64>() / SLICES as f64;
    (covariance > LEAST_CORRELATION * variance).then(|| covariance.sqrt())
}

/// Each slice's cost over the mean of all, if the function runs throughout.
fn shape(courses: &[Course]) -> Option<[f64; SLICES]> {
    let costs: [f64; SLICES] =
        std::array::from_fn(|slice| courses.iter().map(|it| it[slice] as f64).sum());
    let mean = costs.iter().sum::<f64>() / SLICES as f64;
    let shape = costs.map(|cost| cost / mean);
    shape.iter().all(|it| (THROUGHOUT.recip()..THROUGHOUT).contains(it)).then_some(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_noise_and_sampling_or_a_phase_is_not() {
        let steady = [74, 77, 75, 79, 77, 77, 79, 84, 79, 77, 72, 80];
        let burst = [99, 111, 102, 106, 103, 104, 86, 73, 76, 78, 78, 75];
        assert!(spread(&[steady], &[burst]).is_some_and(|part| (0.1..0.2).contains(&part)));
        assert_eq!(spread(&[burst], &[burst.map(|cost| 2 * cost)]), None);
        let jittery = [90, 70, 85, 81, 66, 88, 73, 71, 92, 69, 83, 77];
        assert_eq!(spread(&[steady], &[jittery]), None);
        let phase = |slices| std::array::from_fn(|slice| if slice < slices { 100 } else { 0 });
        assert_eq!(spread(&[phase(4)], &[phase(7)]), None);
    }
}
