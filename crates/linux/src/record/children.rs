//! The children that an attached process already had. Events are inherited only by later ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::synthesize::all_processes;

/// Descendants that are not sampled, and the CPU time that each had used at the start.
#[derive(Default)]
pub(super) struct UnsampledChildren {
    targets: BTreeSet<u32>,
    ticks: BTreeMap<u32, u64>,
}

impl UnsampledChildren {
    pub(super) fn of(targets: BTreeSet<u32>) -> Self {
        let others = all_processes().into_iter().filter(|pid| *pid != std::process::id());
        let others: Vec<_> = others.filter_map(|pid| Some((pid, parent_and_ticks(pid)?))).collect();
        let (mut parents, mut ticks) = (Vec::from_iter(targets.iter().copied()), BTreeMap::new());
        while let Some(parent) = parents.pop() {
            for &(pid, (_, used)) in others.iter().filter(|(_, (of, _))| *of == parent) {
                if !targets.contains(&pid) && ticks.insert(pid, used).is_none() {
                    parents.push(pid);
                }
            }
        }
        Self { targets, ticks }
    }

    /// Names those that have run since.
    pub(super) fn warning(&self) -> Option<String> {
        let has_run = |pid: &&u32| parent_and_ticks(**pid).is_some_and(|p| p.1 > self.ticks[pid]);
        let busy: Vec<_> = self.ticks.keys().filter(has_run).collect();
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

/// `ppid`, and the sum of `utime`, `stime`, `cutime` and `cstime`, from proc_pid_stat(5).
fn parent_and_ticks(pid: u32) -> Option<(u32, u64)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let parent = fields.nth(1)?.parse().ok()?;
    Some((parent, fields.skip(9).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()))
}
