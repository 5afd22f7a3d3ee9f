//! The children that an attached process already had. Events are inherited only by later ones.

use std::collections::{BTreeMap, BTreeSet};

use super::synthesize::all_processes;
use crate::target::{task_ticks, thread_status};

/// Descendants that are not sampled, and the CPU time that each had used at the start.
#[derive(Default)]
pub(super) struct UnsampledChildren {
    targets: BTreeSet<u32>,
    ticks: BTreeMap<u32, Option<u64>>,
}

impl UnsampledChildren {
    pub(super) fn of(targets: BTreeSet<u32>) -> Self {
        let others = all_processes().into_iter().filter(|pid| *pid != std::process::id());
        let with_parent = |pid| Some((pid, thread_status(pid, "PPid:")?.parse::<u32>().ok()?));
        let others: Vec<_> = others.filter_map(with_parent).collect();
        let (mut parents, mut used) = (Vec::from_iter(targets.iter().copied()), BTreeMap::new());
        while let Some(parent) = parents.pop() {
            for &(pid, _) in others.iter().filter(|(_, of)| *of == parent) {
                if !targets.contains(&pid) && used.insert(pid, ticks(pid)).is_none() {
                    parents.push(pid);
                }
            }
        }
        Self { targets, ticks: used }
    }

    /// Names those that have run since.
    pub(super) fn warning(&self) -> Option<String> {
        let busy: Vec<_> = self.ticks.keys().filter(|pid| ticks(**pid) > self.ticks[pid]).collect();
        let all = self.targets.iter().chain(busy.iter().copied()).map(u32::to_string);
        (!busy.is_empty()).then(|| {
            format!(
                "child processes that were already running did work that was not sampled; \
                 record them too, with -p {}",
                all.collect::<Vec<_>>().join(",")
            )
        })
    }
}

fn ticks(pid: u32) -> Option<u64> {
    task_ticks(&pid.to_string(), true).map(|(user, system)| user + system)
}
