//! Notices CPUs that go offline or come online, which the kernel does not report in the rings.

use std::collections::BTreeSet;

use hwtally_format::text::ranges;

use super::RingKernel;

pub(super) struct Hotplug {
    at_start: BTreeSet<u32>,
    changed: BTreeSet<u32>,
}

impl Hotplug {
    pub(super) fn new(kernel: &impl RingKernel) -> Self {
        let at_start = kernel.online_cpus().into_iter().flatten().collect();
        Self { at_start, changed: BTreeSet::new() }
    }

    pub(super) fn check(&mut self, kernel: &impl RingKernel) {
        if let Some(now) = kernel.online_cpus() {
            self.changed.extend(self.at_start.symmetric_difference(&BTreeSet::from_iter(now)));
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        let cpus = ranges(&Vec::from_iter(self.changed.iter().copied()));
        let effect = "what ran there afterwards may be missing";
        (!cpus.is_empty())
            .then(|| format!("CPU {cpus} went offline or came online meanwhile; {effect}"))
    }
}
