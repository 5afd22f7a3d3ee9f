//! The running time of each site that no rule has claimed yet.

use std::collections::BTreeMap;

use super::elapsed::Charge;
use super::sites::Site;

/// A site's time.
#[derive(Clone, Debug, Default)]
pub(super) struct Entry {
    pub(super) site: Site,
    pub(super) charge: Charge,
    /// The timer's samples there.
    pub(super) samples: u64,
    /// Those of them that short-lived threads took.
    pub(super) in_short_threads: u64,
    /// The timer's samples and those of page faults.
    pub(super) ticks: u64,
    /// Those of them that short-lived processes took.
    pub(super) in_short_processes: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) entries: Vec<Entry>,
    /// The running time that is at no site.
    pub(super) unsampled: Charge,
    /// The CPU time of short-lived processes that no sample placed.
    pub(super) unplaced_in_processes: f64,
}

impl Ledger {
    fn total(&self, chosen: impl Fn(&Site) -> bool) -> Charge {
        total(self.entries.iter().filter(|entry| chosen(&entry.site)))
    }

    pub(super) fn cpu_ns(&self, chosen: impl Fn(&Site) -> bool) -> u64 {
        self.total(chosen).cpu as u64
    }

    pub(super) fn elapsed(&self, chosen: impl Fn(&Site) -> bool) -> f64 {
        self.total(chosen).elapsed
    }

    /// Takes up to `most_cpu` nanoseconds of CPU time evenly from the chosen sites.
    pub(super) fn claim(
        &mut self,
        most_cpu: f64,
        mut chosen: impl FnMut(&Site) -> bool,
    ) -> Vec<Entry> {
        self.claim_entries(most_cpu, |entry| chosen(&entry.site))
    }

    /// The same, choosing by an entry's counts too.
    pub(super) fn claim_entries(
        &mut self,
        most_cpu: f64,
        mut chosen: impl FnMut(&Entry) -> bool,
    ) -> Vec<Entry> {
        let entries = self.entries.iter_mut().filter(|it| it.charge.cpu > 0.0 && chosen(it));
        let entries: Vec<&mut Entry> = entries.collect();
        let part = most_cpu / total(entries.iter().map(|entry| &**entry)).cpu;
        let claim = |entry: &mut Entry| {
            let charge = entry.charge.take(entry.charge.cpu * part);
            Entry { charge, ..entry.clone() }
        };
        entries.into_iter().map(claim).collect()
    }
}

pub(super) fn total<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Charge {
    let mut sum = Charge::default();
    entries.into_iter().for_each(|entry| sum += entry.charge);
    sum
}

/// Groups `items` by their keys, in the keys' order.
pub(super) fn grouped<K: Ord, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> BTreeMap<K, Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

/// The key whose weights have the largest sum, and that sum.
pub(super) fn heaviest<K: Ord>(items: impl IntoIterator<Item = (K, f64)>) -> Option<(K, f64)> {
    let mut sums: BTreeMap<K, f64> = BTreeMap::new();
    items.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    sums.into_iter().max_by(|one, other| one.1.total_cmp(&other.1))
}
