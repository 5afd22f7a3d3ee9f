//! The events of a recording, once they are open.

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat};
use hwtally_format::write::Group;

use super::adaptive::ladder::Ladder;
use crate::Kernel;

/// An event, open at one attach point.
pub(super) struct Instance<K: Kernel> {
    pub(super) event: K::Event,
    pub(super) id: u64,
    pub(super) cpu: u32,
    pub(super) tid: Option<u32>,
}

/// An event, open at all its attach points.
pub(super) struct Sampler<K: Kernel> {
    pub(super) name: String,
    pub(super) attr: Attr,
    pub(super) instances: Vec<Instance<K>>,
    pub(super) writes_aux: bool,
    /// A rung of the ladder that is off until it is needed.
    pub(super) is_standby: bool,
}

impl<K: Kernel> Sampler<K> {
    /// Not open anywhere yet.
    pub(super) fn new(name: String, attr: Attr) -> Self {
        Self { name, attr, instances: vec![], writes_aux: false, is_standby: false }
    }

    // These fail only for an event whose thread or CPU is gone, which has no more samples.
    pub(super) fn enable(&self, kernel: &K) {
        self.instances.iter().for_each(|instance| _ = kernel.enable(&instance.event));
    }

    pub(super) fn disable(&self, kernel: &K) {
        self.instances.iter().for_each(|instance| _ = kernel.disable(&instance.event));
    }

    /// False if a group leader, an exec or the ladder enables it.
    pub(super) fn needs_enabling(&self) -> bool {
        let flags = self.attr.flags & (AttrFlags::DISABLED | AttrFlags::ENABLE_ON_EXEC);
        flags == AttrFlags::DISABLED && !self.is_standby
    }
}

/// All the events of a recording.
pub(super) struct Samplers<K: Kernel> {
    pub(super) all: Vec<Sampler<K>>,
    pub(super) groups: Vec<Group>,
    pub(super) notes: Vec<String>,
    /// The index in `all` of the tracking event, which reports mappings, names and forks.
    pub(super) tracker: usize,
    pub(super) ladder: Option<Ladder>,
}

impl<K: Kernel> Samplers<K> {
    pub(super) fn tracker(&self) -> &Sampler<K> {
        &self.all[self.tracker]
    }

    /// Those that readers are told of: all but the ladder's upper rungs.
    pub(super) fn described(&self) -> &[Sampler<K>] {
        &self.all[..self.ladder.as_ref().map_or(self.all.len(), |ladder| ladder.upper.start)]
    }

    pub(super) fn sampling(&self) -> impl Iterator<Item = &Sampler<K>> {
        self.all.iter().filter(|sampler| sampler.attr.sample_period > 0)
    }

    /// The records that found their ring full, as the kernel has counted them since Linux 6.0.
    pub(super) fn lost(&self, kernel: &K) -> u64 {
        let counted = self.all.iter().filter(|s| s.attr.read_format.contains(ReadFormat::LOST));
        let read = |instance: &Instance<K>| {
            let mut value_id_lost = [0; 3];
            kernel.read(&instance.event, &mut value_id_lost).map_or(0, |_| value_id_lost[2])
        };
        counted.flat_map(|sampler| &sampler.instances).map(read).sum()
    }
}
