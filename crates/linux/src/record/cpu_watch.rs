//! Notices CPUs that come and go. The kernel ends their events without a word.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hwtally_events::format_cpu_list;

use crate::target::online_cpus;

const INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct CpuWatch {
    at_start: BTreeSet<u32>,
    changed: BTreeSet<u32>,
    last_look: Instant,
}

impl CpuWatch {
    pub(super) fn new() -> Self {
        let at_start = online_cpus().into_iter().flatten().collect();
        Self { at_start, changed: BTreeSet::new(), last_look: Instant::now() }
    }

    pub(super) fn look(&mut self) {
        if let Ok(now) = online_cpus() {
            self.changed.extend(self.at_start.symmetric_difference(&BTreeSet::from_iter(now)));
        }
        self.last_look = Instant::now();
    }

    pub(super) fn look_now_and_then(&mut self) {
        if self.last_look.elapsed() >= INTERVAL {
            self.look();
        }
    }

    pub(super) fn caveat(&self) -> Option<String> {
        let cpus = format_cpu_list(&Vec::from_iter(self.changed.iter().copied()));
        let effect = "what ran there afterwards may be missing";
        (!cpus.is_empty())
            .then(|| format!("CPU {cpus} went offline or came online meanwhile; {effect}"))
    }
}
