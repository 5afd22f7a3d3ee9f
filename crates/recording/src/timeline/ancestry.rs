//! Shortcuts through long chains of forks, so that a lookup does not visit every ancestor.
//!
//! As in a Fenwick tree, a process whose depth is a multiple of 2^k may hold what it inherited from
//! the last 2^k generations. It does so only if that many generations follow it, so that the many
//! children of one parent do not each copy its mappings.

use std::cmp::Reverse;

use super::{Space, Timeline};

/// Chains that are shorter than this are quicker to walk.
const SHORTEST_SPAN: u32 = 16;

impl Timeline {
    pub(super) fn add_shortcuts(&mut self) {
        let is_deep = |id: &usize| self.spaces[*id].depth >= SHORTEST_SPAN;
        let mut deep: Vec<usize> = (0..self.spaces.len()).filter(is_deep).collect();
        deep.sort_unstable_by_key(|id| Reverse(self.spaces[*id].depth));
        let mut heights = vec![0; if deep.is_empty() { 0 } else { self.spaces.len() }];
        for id in deep {
            let Space { depth, forked_from, shortcut, .. } = &self.spaces[id];
            if let Some((parent, _)) = forked_from {
                heights[parent.0 as usize] = heights[parent.0 as usize].max(heights[id] + 1);
            }
            let span = 1 << depth.trailing_zeros();
            if shortcut.is_none() && (SHORTEST_SPAN..=heights[id]).contains(&span) {
                self.spaces[id].shortcut = Some(self.inherited(id, span).into());
            }
        }
    }

    /// What a space has from the ancestors that are fewer than `span` forks away, as one space. It is
    /// forked from the next, which may have a shortcut of its own.
    fn inherited(&self, id: usize, span: u32) -> Space {
        let mut merged = Space { forked_from: self.spaces[id].forked_from, ..Space::default() };
        for _ in 1..span {
            let Some((ancestor, fork)) = merged.forked_from else { break };
            let ancestor = &self.spaces[ancestor.0 as usize];
            let is_inherited = |index: &&u32| self.mappings[**index as usize].moment <= fork;
            merged.mappings.extend(ancestor.mappings.iter().filter(is_inherited));
            merged.code.extend(ancestor.code.iter().filter(is_inherited));
            merged.forked_from = ancestor.forked_from;
        }
        merged.mappings.sort_unstable();
        merged.code.sort_unstable();
        merged.index(&self.mappings);
        merged
    }
}

#[cfg(test)]
mod tests {
    use hwtally_format::read::{Features, Mmap, SideBand};
    use hwtally_format::record::CpuMode;

    use super::*;

    fn page(pid: u32, start: u64) -> SideBand {
        SideBand::Mmap(Mmap {
            pid,
            tid: pid,
            mode: CpuMode::User,
            start,
            length: 1,
            offset: pid.into(),
            path: "/lib".into(),
            executable: true,
            shared: None,
            inode: None,
            generation: None,
            build_id: None,
        })
    }

    #[test]
    fn the_end_of_a_long_chain_finds_each_ancestors_mappings_in_few_steps() {
        const LAST: u32 = 3000;
        // Each process maps one of 700 addresses, forks, and only then maps another.
        let records = (1..=LAST).flat_map(|pid| {
            let (child, synthesised) = (pid + 1, false);
            let fork = SideBand::Fork {
                pid: child,
                tid: child,
                parent_pid: pid,
                parent_tid: pid,
                synthesised,
            };
            [page(pid, u64::from(pid % 700)), fork, page(pid, u64::from((pid + 350) % 700))]
        });
        let mut timeline = Timeline::new();
        timeline.extend((1..).zip(records).collect(), &Features::default());
        let space = timeline.thread_at(LAST + 1, LAST + 1, u64::MAX).space;
        for pid in LAST - 699..=LAST {
            let address = u64::from(pid % 700);
            assert_eq!(timeline.mapping(space, u64::MAX, address).unwrap().offset, pid.into());
            assert_eq!(timeline.code_below(space, u64::MAX, address).unwrap().offset, pid.into());
        }
        assert!(timeline.lineage(space, u64::MAX).count() < 200);
    }
}
