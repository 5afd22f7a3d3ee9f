//! How many samples a recording can afford.
//!
//! The allowance halves with each [`STEP`] that is written, so the size grows with the logarithm of
//! the time, and no run is too long.

use std::time::Duration;

use super::filter::Seen;

/// Bytes a second, at first. In samples, that is what half a CPU can unwind.
const FIRST_ALLOWANCE: f64 = 8e6;
const STEP: f64 = 128e6;
/// A smaller sample counts as this many bytes, since the time and memory of a report follow the
/// number of samples.
const LEAST_COST: f64 = 256.0;
/// Samples a second that are kept whatever else fills the file.
const LEAST_RATE: f64 = 20.0;
/// Rates are measured over this long.
const WINDOW: Duration = Duration::from_millis(100);

/// What the samples have cost so far.
#[derive(Clone, Copy)]
pub(super) struct Load {
    /// The size of the recording.
    pub(super) bytes: u64,
    /// The sink cannot work on them as fast as they come.
    pub(super) is_behind: bool,
}

pub(super) struct Budget {
    window_start: Duration,
    offered_in_window: u64,
    kept: u64,
    one_in: u64,
}

impl Budget {
    pub(super) fn new(now: Duration) -> Self {
        Self { window_start: now, offered_in_window: 0, kept: 0, one_in: 1 }
    }

    /// Takes in a round, and says of how many samples one is to be kept from now on.
    pub(super) fn thinning(&mut self, seen: &Seen, now: Duration, load: Load) -> u64 {
        self.offered_in_window += seen.offered;
        self.kept += seen.kept;
        let window = now.saturating_sub(self.window_start);
        if window >= WINDOW {
            let offered = std::mem::take(&mut self.offered_in_window) as f64 / window.as_secs_f64();
            let bearable =
                if load.is_behind { offered / self.one_in as f64 * 0.75 } else { offered };
            let allowed = self.allowed(load.bytes).min(bearable).max(LEAST_RATE);
            let needed = (offered / allowed).ceil() as u64;
            // Falling slowly keeps a program that works in bursts from starting each one afresh.
            self.one_in = needed.max(self.one_in * 7 / 8).max(1);
            self.window_start = now;
        }
        self.one_in
    }

    /// Samples a second.
    fn allowed(&self, written: u64) -> f64 {
        /// The header and the first mappings are not the cost of the first samples.
        const PRIOR: f64 = 10_000.0;
        let spent = (written as f64).max(self.kept as f64 * LEAST_COST);
        let cost = (spent + PRIOR * LEAST_COST) / (self.kept as f64 + PRIOR);
        FIRST_ALLOWANCE * 0.5f64.powf(spent / STEP) / cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The samples that are kept of `rate` a second, and the thinning at the end.
    fn run(seconds: u32, rate: impl Fn(u32) -> u64, size: u64, is_behind: bool) -> (u64, u64) {
        let mut budget = Budget::new(Duration::ZERO);
        let (mut total, mut one_in, mut skipped) = (0, 1, 0);
        for round in 1..=seconds * 10 {
            let offered = rate(round / 10) / 10;
            let kept = (skipped + offered) / one_in;
            (total, skipped) = (total + kept, (skipped + offered) % one_in);
            let seen = Seen { offered, kept, ..Seen::default() };
            let load = Load { bytes: total * size, is_behind };
            one_in = budget.thinning(&seen, WINDOW * round, load);
        }
        (total, one_in)
    }

    #[test]
    fn an_hour_of_64_threads_fits_whatever_a_sample_takes() {
        let in_bursts = |second: u32| if second.is_multiple_of(3) { 128_000 } else { 0 };
        for size in [60, 200, 1200, 9000] {
            for (samples, _) in
                [run(3600, |_| 128_000, size, false), run(3600, in_bursts, size, false)]
            {
                assert!((50_000..4_500_000).contains(&samples), "{samples} of {size} bytes");
                assert!(samples * size < 1_500_000_000, "{samples} of {size} bytes");
            }
        }
    }

    #[test]
    fn a_few_threads_keep_every_sample_for_minutes() {
        assert_eq!(run(120, |_| 4000, 250, false), (480_000, 1));
    }

    #[test]
    fn a_sink_that_falls_behind_gets_fewer() {
        assert!(run(1, |_| 4000, 250, true).1 > 10);
        assert_eq!(run(10, |_| 4000, 250, true).1, 4000 / LEAST_RATE as u64);
    }
}
