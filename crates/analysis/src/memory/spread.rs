//! What a sample of an access's addresses says of all of them.

use super::observed::Touch;

/// With fewer addresses than this, nothing is said.
const FEWEST: usize = 4;
/// With fewer moves than this, they are not said to be in order.
const FEWEST_MOVES: usize = 12;
/// Dropping the widest tenth of exponentially distributed gaps leaves this share of their sum.
const LEFT_BY_TRIMMING: f64 = 0.67;
/// Two random points of a range are, at the median, 0.29 of it apart.
const RANGE_TO_JUMP: f64 = 3.4;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spread {
    /// The bytes that the addresses range over, in the whole run.
    pub(crate) footprint: u64,
    /// The same around one moment, in one thread. It is far less where data is worked on in blocks.
    pub(crate) working_set: u64,
    /// The address mostly moves one way from each sample to the next.
    pub(crate) is_ordered: bool,
    /// How fast it moves, in bytes a nanosecond.
    pub(crate) speed: f64,
}

impl Spread {
    /// For the process with most of `touches`, which must be in order.
    pub(crate) fn of(touches: &[Touch], line: u64) -> Option<Self> {
        let touches = touches.chunk_by(|a, b| a.space == b.space).max_by_key(|same| same.len())?;
        let samples = touches.chunk_by(|a, b| (a.tid, a.moment) == (b.tid, b.moment));
        let samples: Vec<&Touch> = samples.map(|one| &one[0]).collect();
        (samples.len() >= FEWEST).then_some(())?;
        let footprint = footprint(samples.iter().map(|touch| touch.address / line).collect());
        let footprint = footprint.saturating_mul(line);
        let moves = samples.windows(2).filter(|pair| pair[0].tid == pair[1].tid).map(|pair| {
            let bytes = pair[1].address.wrapping_sub(pair[0].address) as i64 as f64;
            (bytes, (pair[1].moment - pair[0].moment) as f64)
        });
        let moves: Vec<(f64, f64)> = moves.collect();
        let forwards = moves.iter().filter(|(bytes, _)| *bytes > 0.0).count();
        let backwards = moves.iter().filter(|(bytes, _)| *bytes < 0.0).count();
        let jump = median(moves.iter().map(|(bytes, _)| bytes.abs()));
        Some(Self {
            footprint,
            working_set: jump.map_or(footprint, |it| footprint.min((RANGE_TO_JUMP * it) as u64)),
            is_ordered: moves.len() >= FEWEST_MOVES
                && 4 * forwards.max(backwards) >= 3 * moves.len(),
            speed: median(moves.iter().map(|(bytes, time)| bytes.abs() / time)).unwrap_or(0.0),
        })
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// How many lines there are, of which `lines` are a sample.
///
/// Where lines come up again, Chao's estimator says how many were missed. Where they hardly do,
/// the gaps between them say how far they range; the widest are those between separate regions.
fn footprint(mut lines: Vec<u64>) -> u64 {
    lines.sort_unstable();
    let seen = |times: usize| lines.chunk_by(u64::eq).filter(|same| same.len() == times).count();
    let (once, twice) = (seen(1), seen(2));
    let are_rare = 8 * twice < once && 4 * once > lines.len();
    lines.dedup();
    if !are_rare {
        let missed = once * once.saturating_sub(1) / (2 * (twice + 1));
        return (lines.len() + missed) as u64;
    }
    let mut gaps: Vec<u64> = lines.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    let span: u64 = gaps.iter().sum();
    let trimmed: u64 = gaps[..gaps.len() - gaps.len().div_ceil(10)].iter().sum();
    let estimate = (trimmed as f64 / LEFT_BY_TRIMMING) as u64;
    // One region, if it is nearly as large as the estimate, is better known by its ends.
    let whole = span + span / gaps.len().max(1) as u64 * 2;
    (if estimate >= span / 2 { whole } else { estimate }).max(lines.len() as u64)
}

#[cfg(test)]
mod tests {
    use hwtally_recording::timeline::SpaceId;

    use super::*;

    const MIB: u64 = 1 << 20;

    /// Of 1,000 samples, 0.5 ms apart. `address` gets a sample's number and a random one.
    fn spread(address: impl Fn(u64, u64) -> u64) -> Spread {
        let mut state = 1u64;
        let touches = (0..1000).map(|at| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (address, moment) = (address(at, state >> 24), at * 500_000);
            Touch { space: SpaceId::KERNEL, tid: 1, moment, address, writes: false, stride: None }
        });
        Spread::of(&touches.collect::<Vec<_>>(), 64).unwrap()
    }

    #[track_caller]
    fn is_near(estimate: u64, truth: u64) {
        assert!(estimate.abs_diff(truth) < truth / 4, "{estimate} for {truth}");
    }

    #[test]
    fn footprints_are_found_at_every_scale() {
        for size in [1 << 10, 32 << 10, MIB, 64 * MIB, 8192 * MIB] {
            let found = spread(|_, random| random % size);
            is_near(found.footprint, size);
            assert!(!found.is_ordered);
        }
    }

    #[test]
    fn the_space_between_regions_and_strays_is_not_counted() {
        is_near(spread(|at, random| (at % 3) << 40 | (random % (16 * MIB))).footprint, 48 * MIB);
        is_near(spread(|_, random| random % 500 * MIB).footprint, 500 * 64);
        let with_strays = spread(|at, random| if at % 250 == 0 { random } else { random % 4096 });
        is_near(with_strays.footprint, 4096);
    }

    #[test]
    fn a_sweep_has_a_speed_and_work_in_blocks_a_small_working_set() {
        let sweep = spread(|at, _| at * 2_500_000 % (256 * MIB));
        assert!(sweep.is_ordered && sweep.speed == 5.0);
        let blocks = spread(|at, random| at / 10 * MIB + random % (MIB / 4));
        assert!(blocks.footprint > 16 * MIB && blocks.working_set < MIB / 2, "{blocks:?}");
    }
}
