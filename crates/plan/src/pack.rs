//! Puts bundles of items in the fewest bins, knowing only whether a set of items fits in one.
//!
//! An item that two bundles share takes room once in a bin that holds both. The problem contains
//! graph colouring, so only small cases are solved exactly.

use itertools::Itertools;

/// Up to this many bundles, the answer is the best possible.
const EXACT_UP_TO: usize = 12;
/// The most times that larger cases are repacked in another order.
const ROUNDS: usize = 12;
/// Repacking stops once this many sets have been tried.
const TRIALS: usize = 15_000;
/// Only the latest bins are tried, which keeps a huge request from taking quadratic time.
const OPEN_BINS: usize = 256;

/// Item numbers, ascending.
pub(crate) type Set = Vec<usize>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Bin {
    /// Indices of its bundles.
    pub(crate) bundles: Vec<usize>,
    /// The union of their items.
    pub(crate) items: Set,
}

impl Bin {
    pub(crate) fn of(bundles: &[Set], chosen: Vec<usize>) -> Self {
        let items = chosen.iter().flat_map(|&bundle| &bundles[bundle]).copied();
        Self { items: items.sorted_unstable().dedup().collect(), bundles: chosen }
    }
}

/// Packs `bundles`, each of which must fit alone. Those hardest to place should come first.
pub(crate) fn pack(bundles: &[Set], fits: impl Fn(&[usize]) -> bool) -> Vec<Bin> {
    let mut packer = Packer { bundles, fits, trials: 0 };
    let (leading, contained): (Vec<usize>, Vec<usize>) =
        (0..bundles.len()).partition(|&bundle| !is_contained(bundles, bundle));
    let mut bins = packer.first_fit(&leading);
    // First fit opens a second bin only if one cannot hold everything.
    if bins.len() > 2 {
        bins = match leading.len() {
            ..=EXACT_UP_TO => packer.fewest(&leading, bins),
            _ => packer.repack(bins),
        };
    }
    for bundle in contained {
        if let Some(bin) = bins.iter_mut().find(|bin| is_subset(&bundles[bundle], &bin.items)) {
            bin.bundles.push(bundle);
        }
    }
    bins
}

/// Whether a larger bundle, or an equal and earlier one, has all of this one's items.
fn is_contained(bundles: &[Set], bundle: usize) -> bool {
    let own = &bundles[bundle];
    let mut others = bundles.iter().enumerate();
    others
        .any(|(index, other)| (other.len() > own.len() || index < bundle) && is_subset(own, other))
}

fn is_subset(small: &[usize], large: &[usize]) -> bool {
    small.iter().all(|item| large.contains(item))
}

struct Packer<'a, F> {
    bundles: &'a [Set],
    fits: F,
    trials: usize,
}

impl<F: Fn(&[usize]) -> bool> Packer<'_, F> {
    /// Puts each bundle in the first bin that has room, those that share most with it first.
    fn first_fit(&mut self, order: &[usize]) -> Vec<Bin> {
        let mut bins: Vec<Bin> = Vec::new();
        let mut union = Set::new();
        for &bundle in order {
            let items = &self.bundles[bundle];
            let mut candidates: Vec<usize> =
                (bins.len().saturating_sub(OPEN_BINS)..bins.len()).collect();
            if items.len() > 1 {
                let new_to = |bin: &Bin| items.iter().filter(|i| !bin.items.contains(i)).count();
                candidates.sort_by_cached_key(|&bin| new_to(&bins[bin]));
            }
            let chosen = candidates.into_iter().find(|&bin| {
                union.clone_from(&bins[bin].items);
                union.extend(items);
                union.sort_unstable();
                union.dedup();
                self.trials += 1;
                (self.fits)(&union)
            });
            match chosen {
                Some(bin) => {
                    bins[bin].items.clone_from(&union);
                    bins[bin].bundles.push(bundle);
                }
                None => bins.push(Bin { bundles: vec![bundle], items: items.clone() }),
            }
        }
        bins
    }

    /// Culberson's iterated greedy: taking the bundles bin by bin, in any order of the bins, needs
    /// no more bins than before, and often fewer.
    fn repack(&mut self, mut best: Vec<Bin>) -> Vec<Bin> {
        for round in 0..ROUNDS {
            if self.trials > TRIALS {
                break;
            }
            let mut bins: Vec<&Bin> = best.iter().collect();
            match round % 3 {
                0 => bins.reverse(),
                1 => bins.sort_by_key(|bin| std::cmp::Reverse(bin.items.len())),
                _ => bins.rotate_left(best.len() / 2),
            }
            let order: Vec<usize> = bins.iter().flat_map(|bin| &bin.bundles).copied().collect();
            let repacked = self.first_fit(&order);
            if repacked.len() <= best.len() {
                best = repacked;
            }
        }
        best
    }

    /// The best packing, by dynamic programming over subsets of `chosen`; `known` if that is as good.
    fn fewest(&self, chosen: &[usize], known: Vec<Bin>) -> Vec<Bin> {
        let bin_of = |subset: usize| {
            let members = (0..chosen.len()).filter(|bit| subset >> bit & 1 == 1);
            Bin::of(self.bundles, members.map(|bit| chosen[bit]).collect())
        };
        let all = (1 << chosen.len()) - 1;
        let mut fitting = vec![true; all + 1];
        // For each subset: how few bins it needs, and the bin that holds its lowest bundle.
        let mut best = vec![(0, 0); all + 1];
        for subset in 1..=all {
            let rest = subset & (subset - 1);
            let lowest = subset ^ rest;
            fitting[subset] = rest == 0 || (fitting[rest] && (self.fits)(&bin_of(subset).items));
            best[subset] = (best[rest].0 + 1, lowest);
            let mut others = rest;
            while others != 0 {
                if fitting[others | lowest] && best[rest ^ others].0 + 1 < best[subset].0 {
                    best[subset] = (best[rest ^ others].0 + 1, others | lowest);
                }
                others = (others - 1) & rest;
            }
        }
        if best[all].0 >= known.len() {
            return known;
        }
        let left = std::iter::successors(Some(all), |&left| Some(left ^ best[left].1));
        left.take_while(|&left| left != 0).map(|left| bin_of(best[left].1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn singles(count: usize) -> Vec<Set> {
        (0..count).map(|item| vec![item]).collect()
    }

    /// A crown graph: each even item clashes with every odd one but its successor. First fit needs
    /// a bin for each such pair, where two would do.
    fn crown(items: &[usize]) -> bool {
        items.iter().all(|a| items.iter().all(|b| a % 2 == b % 2 || a / 2 == b / 2))
    }

    #[test]
    fn a_small_case_is_solved_exactly() {
        assert_eq!(pack(&singles(12), crown).len(), 2);
    }

    #[test]
    fn repacking_improves_on_first_fit() {
        let weight = |item: &usize| if *item < 10 { 3 } else { 7 };
        let fits = |items: &[usize]| items.iter().map(weight).sum::<u32>() <= 10;
        assert_eq!(pack(&singles(20), fits).len(), 10);
    }

    #[test]
    fn a_shared_item_takes_room_once() {
        let bundles = [vec![0, 1], vec![0, 2], vec![0], vec![3, 4], vec![0, 1]];
        let bins = pack(&bundles, |items| items.len() <= 3);
        let contents: Vec<_> = bins.iter().map(|bin| (&bin.items[..], &bin.bundles[..])).collect();
        assert_eq!(contents, [(&[0, 1, 2][..], &[0, 1, 2, 4][..]), (&[3, 4], &[3])]);
    }
}
