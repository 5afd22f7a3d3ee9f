//! The scheduler's own accounting of CPU time and context switches, which need no permission.

use std::fs;

use crate::process::Usage;
use crate::target::task_ticks;
use crate::{AttachPoints, Subject};

/// Running totals. What is not known at this moment is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CpuTime {
    pub(super) user_ns: Option<u64>,
    pub(super) system_ns: Option<u64>,
    pub(super) switches: Option<u64>,
}

impl CpuTime {
    /// Those of a command at its exec.
    pub(super) const ZERO: Self = Self { user_ns: Some(0), system_ns: Some(0), switches: Some(0) };

    pub(super) fn of_exit(usage: &Usage) -> Self {
        Self {
            user_ns: usage.user.as_nanos().try_into().ok(),
            system_ns: usage.system.as_nanos().try_into().ok(),
            switches: Some(usage.context_switches),
        }
    }

    /// CPU time so far, as fine as a clock tick. `is_command` says that the subject is our child.
    pub(super) fn read(places: &AttachPoints, is_command: bool) -> Self {
        let ticks = places.subjects.iter().map(|subject| match subject {
            Subject::Thread { pid, .. } if is_command => task_ticks(&format!("{pid}"), true),
            Subject::Thread { pid, tid } => task_ticks(&format!("{pid}/task/{tid}"), false),
            Subject::Everything => cpu_ticks(&fs::read_to_string("/proc/stat").ok()?, places),
            Subject::Cgroup(_) => None,
        });
        let sum = ticks.reduce(|sum, next| Some((sum?.0 + next?.0, sum?.1 + next?.1))).flatten();
        let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second();
        Self {
            user_ns: sum.map(|(user, _)| user * tick_ns),
            system_ns: sum.map(|(_, system)| system * tick_ns),
            switches: None,
        }
    }
}

fn cpu_ticks(stat: &str, places: &AttachPoints) -> Option<(u64, u64)> {
    let cpus = places.cpus.as_ref()?;
    let of_line = |line: &str| {
        let mut fields = line.strip_prefix("cpu")?.split(' ');
        cpus.contains(&fields.next()?.parse().ok()?).then_some(())?;
        let mut next = || fields.next()?.parse::<u64>().ok();
        let (user, nice, system) = (next()?, next()?, next()?);
        Some((user + nice, system))
    };
    stat.lines().filter_map(of_line).reduce(|sum, next| (sum.0 + next.0, sum.1 + next.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_cpus_are_summed() {
        let stat = "cpu  1 9 9 9\ncpu0 10 1 5 70\ncpu1 20 2 6 70\ncpu2 40 4 7 70\nintr 1 2 3 4\n";
        assert_eq!(cpu_ticks(stat, &AttachPoints::of_cpus(vec![1, 2])), Some((66, 13)));
    }
}
