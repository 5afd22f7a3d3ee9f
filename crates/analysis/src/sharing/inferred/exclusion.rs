//! Finds turns that are no longer than the sampling period.
//!
//! Two threads' samples are sometimes taken within microseconds of each other. Threads that contend
//! are then both on the line as often as chance predicts, and threads that take turns hardly ever.
//! A thread runs alone while the other's timer interrupts it, which changes where its own sample
//! falls. So pairs are counted apart by whose sample came first.

use super::access::LineAccess;
use super::interleaving::Coincidences;
use super::schedule::Schedule;

/// The gaps between two samples that are tried, in nanoseconds. Each shows turns that are some five
/// times as long.
const GAPS: [u64; 2] = [64_000, 256_000];

/// For each gap, the pairs of samples in which each of two threads came first.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ClosePairs([[u64; 2]; GAPS.len()]);

impl ClosePairs {
    pub(super) fn of(threads: [&Schedule; 2]) -> Self {
        Self(GAPS.map(|gap| {
            [0, 1].map(|first| {
                let (own, other) = (threads[first], threads[1 - first]);
                own.times().filter(|time| other.next_within(*time, gap).is_some()).count() as u64
            })
        }))
    }

    /// Whether the threads are on a line one at a time. `accesses` are each one's, by time.
    pub(super) fn show_turns(&self, threads: [&Schedule; 2], accesses: [&[LineAccess]; 2]) -> bool {
        let times = accesses.map(|own| {
            Vec::from_iter(own.chunk_by(|a, b| a.moment == b.moment).map(|it| it[0].moment))
        });
        self.are_exclusive(threads, [&times[0], &times[1]])
    }

    fn are_exclusive(&self, threads: [&Schedule; 2], on_line: [&[u64]; 2]) -> bool {
        GAPS.into_iter().zip(self.0).any(|(gap, pairs)| {
            let mut both = Coincidences::default();
            for (first, second) in [(0, 1), (1, 0)] {
                let next = |time: &u64| threads[second].next_within(*time, gap);
                let follows = |time: &&u64| threads[first].has_sample_before(**time, gap);
                let partners = Vec::from_iter(on_line[first].iter().filter_map(next));
                let seconds = on_line[second].iter().filter(follows).count();
                both.expected +=
                    partners.len() as f64 * seconds as f64 / pairs[first].max(1) as f64;
                let is_on_line = |time: &&u64| on_line[second].binary_search(time).is_ok();
                both.observed += partners.iter().filter(is_on_line).count() as u64;
            }
            both.rule_out_chance()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::schedule::Tick;
    use super::*;

    const PERIOD: u64 = 333_444;

    /// Each thread's timer is late by up to `jitter`. `is_on_line` gets a thread, a time, the time
    /// since the other thread's sample, and a random percentage.
    fn has_turns(
        seed: u64,
        jitter: u64,
        is_on_line: impl Fn(usize, u64, u64, u64) -> bool,
    ) -> bool {
        let mut state = seed;
        let mut random = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        let (mut ticks, mut on_line) = ([vec![], vec![]], [vec![], vec![]]);
        for round in 0..300 {
            let times = [(); 2].map(|()| round * PERIOD + random(jitter));
            for (side, time) in times.into_iter().enumerate() {
                ticks[side].push(Tick { time, cpu: side as u32, period: PERIOD, spins: false });
                let since = time.wrapping_sub(times[1 - side]);
                on_line[side].extend(is_on_line(side, time, since, random(100)).then_some(time));
            }
        }
        let threads = ticks.map(Schedule::new);
        let threads = threads.each_ref();
        ClosePairs::of(threads).are_exclusive(threads, [&on_line[0], &on_line[1]])
    }

    #[test]
    fn turns_of_about_one_period_are_found() {
        for (seed, turn) in (0..20).zip((300_000..).step_by(23_000)) {
            assert!(has_turns(seed, 100_000, |side, time, _, _| time / turn % 2 == side as u64));
        }
    }

    #[test]
    fn threads_that_contend_are_not_taken_to_take_turns() {
        for seed in 0..200 {
            let shares = [10 + seed % 80, 90 - seed % 70];
            assert!(!has_turns(seed, 100_000, |side, _, _, chance| chance < shares[side]));
            // The second sample finds its thread with no rival, and so seldom waiting.
            let while_interrupted = |since| if since < 35_000 { 5 } else { 85 };
            assert!(!has_turns(seed, 40_000, |_, _, since, it| it < while_interrupted(since)));
        }
    }
}
