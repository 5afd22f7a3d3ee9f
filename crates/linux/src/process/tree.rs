//! Running processes with their descendants, such as a server and its workers.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::diagnosis::dummy;
use crate::target::{all_processes, task_ticks, thread_status};
use crate::{AttachPoint, AttachPoints, Errno, Kernel, Linux, Subject};

/// The children of `roots`, their children and so on. This process and its own are left out.
pub(crate) fn descendants(roots: &BTreeSet<u32>) -> BTreeSet<u32> {
    let is_other = |pid: &u32| *pid != std::process::id() && !roots.contains(pid);
    let with_parent = |pid| Some((thread_status(pid, "PPid:")?.parse::<u32>().ok()?, pid));
    let others = all_processes().into_iter().filter(is_other);
    let by_parent: BTreeSet<_> = others.filter_map(with_parent).collect();
    let (mut parents, mut found) = (Vec::from_iter(roots.iter().copied()), BTreeSet::new());
    while let Some(parent) = parents.pop() {
        let children = by_parent.range((parent, 0)..=(parent, u32::MAX)).map(|(_, child)| *child);
        parents.extend(children.filter(|child| found.insert(*child)));
    }
    found
}

/// False for another user's process, and for one that has changed its credentials.
pub(crate) fn may_measure(pid: u32) -> bool {
    let point = AttachPoint { subject: Subject::Thread { pid, tid: pid }, cpu: None };
    !matches!(Linux.open(&dummy(), &point, None), Err(Errno::ACCESS | Errno::PERM))
}

/// The processes that run as `uid` and may be measured, apart from this one.
pub fn processes_of_user(uid: u32) -> BTreeSet<u32> {
    let owner = |pid| thread_status(pid, "Uid:")?.split_whitespace().nth(1)?.parse().ok();
    let is_wanted =
        |pid: &u32| *pid != std::process::id() && owner(*pid) == Some(uid) && may_measure(*pid);
    all_processes().into_iter().filter(is_wanted).collect()
}

/// `roots`, and those of their descendants that this user may measure.
pub(super) fn with_descendants(mut roots: BTreeSet<u32>) -> BTreeSet<u32> {
    roots.extend(descendants(&roots).into_iter().filter(|pid| may_measure(*pid)));
    roots
}

/// Splits the CPU time of running processes and their descendants between user code and the kernel.
#[derive(Debug)]
pub struct TreeClock {
    processes: BTreeSet<u32>,
    ticks: (u64, u64),
}

impl TreeClock {
    /// Starts now.
    pub fn start(places: &AttachPoints) -> Self {
        let processes = with_descendants(places.processes());
        Self { ticks: ticks(&processes), processes }
    }

    /// The user and system time since the start, if they add up to about `counted`. They do not
    /// once a process has ended without another of these waiting for it, since /proc then forgets it.
    pub fn split(self, counted: Duration) -> Option<(Duration, Duration)> {
        let tick = Duration::from_secs(1) / rustix::param::clock_ticks_per_second() as u32;
        let since = |now: u64, then| tick.checked_mul(now.checked_sub(then)?.try_into().ok()?);
        let now = ticks(&with_descendants(self.processes));
        let (user, system) = (since(now.0, self.ticks.0)?, since(now.1, self.ticks.1)?);
        (counted.abs_diff(user + system) <= counted / 4 + 2 * tick).then_some((user, system))
    }
}

/// A child's time moves to its parent when that waits for it, so the sum outlives the child.
fn ticks(processes: &BTreeSet<u32>) -> (u64, u64) {
    let each = processes.iter().filter_map(|pid| task_ticks(&pid.to_string(), true));
    each.fold((0, 0), |sum, (user, system)| (sum.0 + user, sum.1 + system))
}
