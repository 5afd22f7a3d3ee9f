//! The children that an attached process already had. Events are inherited only by later ones.

use std::collections::{BTreeMap, BTreeSet};

use crate::process::tree::{descendants, may_measure};
use crate::target::task_ticks;

/// Descendants that are not sampled, and the CPU time that each had used at the start.
#[derive(Default)]
pub(super) struct UnsampledChildren {
    targets: BTreeSet<u32>,
    ticks: BTreeMap<u32, Option<u64>>,
}

impl UnsampledChildren {
    pub(super) fn of(targets: BTreeSet<u32>) -> Self {
        let ticks = descendants(&targets).into_iter().map(|pid| (pid, ticks(pid))).collect();
        Self { targets, ticks }
    }

    /// Takes those that may be measured for targets, and returns all the targets.
    pub(super) fn adopt_allowed(&mut self) -> BTreeSet<u32> {
        self.targets.extend(self.ticks.keys().filter(|pid| may_measure(**pid)));
        self.ticks.retain(|pid, _| !self.targets.contains(pid));
        self.targets.clone()
    }

    /// Names those that have run since.
    pub(super) fn warning(&self) -> Option<String> {
        let busy = self.ticks.keys().copied().filter(|pid| ticks(*pid) > self.ticks[pid]);
        let (allowed, forbidden): (Vec<u32>, Vec<u32>) = busy.partition(|pid| may_measure(*pid));
        let list = |pids: &[u32]| Vec::from_iter(pids.iter().map(u32::to_string)).join(",");
        let mut remedies = Vec::new();
        if !allowed.is_empty() {
            let all = Vec::from_iter(self.targets.iter().copied().chain(allowed));
            remedies.push(format!("record them too, with -p {}", list(&all)));
        }
        if !forbidden.is_empty() {
            remedies
                .push(format!("this user may not measure {}, so run as root", list(&forbidden)));
        }
        let fault = "child processes that were already running did work that was not sampled";
        (!remedies.is_empty()).then(|| format!("{fault}; {}", remedies.join("; ")))
    }
}

fn ticks(pid: u32) -> Option<u64> {
    task_ticks(&pid.to_string(), true).map(|(user, system)| user + system)
}
