//! The share of time that each group gets from the kernel's round robin.

/// How a group competes for the PMU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GroupFlags {
    pub(crate) pinned: bool,
    pub(crate) exclusive: bool,
    pub(crate) turn: usize,
}

/// Plays one full rotation. `coexist` says whether some groups can be on the counters at once.
///
/// At each tick the kernel adds the pinned groups, then the others in order until one does not fit,
/// and then moves the first of those to the end. Turns are taken to be equally long.
pub(crate) fn shares(groups: &[GroupFlags], coexist: impl Fn(&[usize]) -> bool) -> Vec<f64> {
    let admit = |running: &mut Vec<usize>, group: usize| {
        running.push(group);
        let fits = running.len() == 1
            || (running.iter().all(|&other| !groups[other].exclusive) && coexist(running));
        running.truncate(running.len() - usize::from(!fits));
        fits
    };
    let turns = groups.iter().map(|group| group.turn + 1).max().unwrap_or(1);
    let mut shares = vec![0.0; groups.len()];
    for turn in 0..turns {
        let (pinned, mut flexible): (Vec<usize>, Vec<usize>) = (0..groups.len())
            .filter(|&group| groups[group].turn == turn)
            .partition(|&group| groups[group].pinned);
        let mut resident = Vec::new();
        for group in pinned {
            if admit(&mut resident, group) {
                shares[group] = 1.0 / turns as f64;
            }
        }
        let mut ticks = vec![0u32; groups.len()];
        for _ in 0..flexible.len() {
            let mut running = resident.clone();
            for &group in flexible.iter().take_while(|&&group| admit(&mut running, group)) {
                ticks[group] += 1;
            }
            flexible.rotate_left(1);
        }
        for &group in &flexible {
            shares[group] = f64::from(ticks[group]) / (flexible.len() * turns) as f64;
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLEXIBLE: GroupFlags = GroupFlags { pinned: false, exclusive: false, turn: 0 };

    fn on_four_counters(groups: &[GroupFlags], sizes: &[u32]) -> Vec<f64> {
        shares(groups, |running| running.iter().map(|&group| sizes[group]).sum::<u32>() <= 4)
    }

    #[test]
    fn small_groups_run_beside_their_neighbours() {
        assert_eq!(on_four_counters(&[FLEXIBLE; 2], &[2, 2]), [1.0, 1.0]);
        assert_eq!(on_four_counters(&[FLEXIBLE; 4], &[4, 2, 2, 4]), [0.25, 0.25, 0.5, 0.25]);
    }

    #[test]
    fn pinned_and_exclusive_groups_crowd_out_others() {
        let pinned = GroupFlags { pinned: true, ..FLEXIBLE };
        assert_eq!(on_four_counters(&[FLEXIBLE, pinned, FLEXIBLE], &[4, 1, 3]), [0.0, 1.0, 0.5]);
        let exclusive = GroupFlags { exclusive: true, ..FLEXIBLE };
        assert_eq!(on_four_counters(&[exclusive, FLEXIBLE], &[1, 1]), [0.5, 0.5]);
    }
}
