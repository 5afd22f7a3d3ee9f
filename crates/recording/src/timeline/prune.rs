//! Drops what no later sample can refer to, so that a stream's timeline does not grow.

use super::{Changes, Space, SpaceId, Timeline};

impl Timeline {
    /// Keeps the answers for every moment from `horizon` on, except for the `exited` processes.
    /// Returns how many threads and mappings are left.
    pub(crate) fn prune(
        &mut self,
        horizon: u64,
        exited: &[u32],
        is_needed: impl Fn(u32) -> bool,
    ) -> usize {
        self.threads.retain(|tid, names| {
            let has_exited = names.0.last().is_some_and(|(at, name)| *name == 0 && *at < horizon);
            if !has_exited {
                names.drop_before(horizon);
            }
            !has_exited || is_needed(*tid)
        });
        exited.iter().for_each(|pid| _ = self.processes.remove(pid));
        self.processes.values_mut().for_each(|spaces| spaces.drop_before(horizon));

        let mut is_kept = vec![false; self.mappings.len()];
        self.free_spaces.clear();
        for (id, mut moments) in (0..).map(SpaceId).zip(self.moments_in_use(horizon)) {
            let space = &mut self.spaces[id.0 as usize];
            if moments.is_empty() {
                self.free_spaces.push(id);
                self.program_text.remove(&id);
                *space = Space::default();
                continue;
            }
            // Moments with no mapping between them see the same.
            let made = |index: &u32| self.mappings[*index as usize].moment;
            moments.sort_unstable();
            moments.dedup_by_key(|moment| space.mappings.partition_point(|at| made(at) <= *moment));
            let visible = moments.iter().flat_map(|moment| space.history.all_at(*moment));
            let recent = space.mappings.iter().copied().filter(|index| made(index) > horizon);
            visible.chain(recent).for_each(|index| is_kept[index as usize] = true);
            (space.mappings, space.code, space.history, space.shortcut) = Default::default();
        }
        let mut is_kept = is_kept.into_iter();
        self.mappings.retain(|_| is_kept.next() == Some(true));
        self.by_object.clear();
        self.index_mappings(0);
        self.threads.len() + self.mappings.len()
    }

    /// For each space, the moments at which it can still be looked at: the horizon, and the forks
    /// of the children that inherit from it. A space with none is not in use.
    fn moments_in_use(&mut self, horizon: u64) -> Vec<Vec<u64>> {
        let mut wanted = vec![(SpaceId::KERNEL, horizon), (SpaceId::UNKNOWN, horizon)];
        for &(since, id) in self.processes.values().flat_map(|spaces| &spaces.0) {
            // Only a sample inside exec looks at the program before.
            let replaced = self.spaces[id.0 as usize].replaced.filter(|_| since >= horizon);
            wanted.extend([Some(id), replaced].into_iter().flatten().map(|id| (id, horizon)));
        }
        let mut moments = vec![Vec::new(); self.spaces.len()];
        while let Some((id, moment)) = wanted.pop() {
            if moments[id.0 as usize].is_empty() {
                wanted.extend(self.spaces[id.0 as usize].forked_from);
            }
            moments[id.0 as usize].push(moment.min(horizon));
        }
        for space in &mut self.spaces {
            space.replaced.take_if(|id| moments[id.0 as usize].is_empty());
        }
        moments
    }
}

impl<T> Changes<T> {
    fn drop_before(&mut self, horizon: u64) {
        let past = self.0.partition_point(|(from, _)| *from <= horizon);
        self.0.drain(..past.saturating_sub(1));
    }
}
