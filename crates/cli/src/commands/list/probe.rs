//! Whether events work, found by opening them where the machine is this one.

use std::collections::HashMap;

use hwtally_events::{Encoding, Listed, Machine, Metric, Origin};
use hwtally_format::attr::{Attr, AttrFlags, kind};
use hwtally_linux::{AttachPoint, Fallbacks, Kernel, Refusal, Subject, open};

pub(super) struct Probe<'a, K> {
    kernel: &'a K,
    machine: &'a Machine,
    /// By type. A PMU that opens one of its own events is taken to open the thousands of others.
    working: HashMap<u32, Option<Refusal>>,
}

impl<'a, K: Kernel> Probe<'a, K> {
    pub(super) fn new(kernel: &'a K, machine: &'a Machine) -> Self {
        Self { kernel, machine, working: HashMap::new() }
    }

    /// Why `event` does not work.
    pub(super) fn event(&mut self, event: &Listed) -> Option<String> {
        let known = event.obstacle.as_ref().map(ToString::to_string);
        known.or_else(|| Some(self.refusal(event.encoding.as_ref()?)?.to_string()))
    }

    /// Why `metric` does not work.
    pub(super) fn metric(&mut self, metric: &Metric) -> Option<String> {
        if metric.missing.is_some() || self.machine.origin != Origin::Live {
            return metric.missing.clone();
        }
        let groups = self.machine.resolve(&metric.events).ok()?;
        let mut encodings =
            groups.iter().flat_map(|group| &group.events).filter_map(|event| event.encoding());
        encodings.find_map(|encoding| self.refusal(encoding)).map(|refusal| refusal.to_string())
    }

    fn refusal(&mut self, encoding: &Encoding) -> Option<Refusal> {
        if self.machine.origin != Origin::Live {
            return None;
        }
        if let Some(verdict) = self.working.get(&encoding.kind) {
            return verdict.clone();
        }
        let pmu = encoding.pmu.as_ref().and_then(|name| self.machine.pmu(name));
        let place = match pmu.and_then(|pmu| pmu.cpumask()?.first()) {
            Some(cpu) => AttachPoint { subject: Subject::Everything, cpu: Some(*cpu) },
            None => AttachPoint::THIS_THREAD,
        };
        let Encoding { kind, config, config1, config2, config3, native_config, .. } = *encoding;
        let flags = AttrFlags::DISABLED;
        let attr = Attr { kind, config, config1, config2, config3, flags, ..Attr::default() };
        let fallbacks = Fallbacks { native_config, ..Fallbacks::ALL };
        let refusal = open(self.kernel, &attr, fallbacks, &place, None).err();
        if matches!(kind, kind::HARDWARE | kind::HW_CACHE | kind::SOFTWARE) {
            return refusal;
        }
        // A PMU's own event may merely need a group leader, a period or a parameter.
        let refusal = refusal.filter(|refusal| !refusal.is_lack_of_support());
        self.working.insert(kind, refusal.clone());
        refusal
    }
}
