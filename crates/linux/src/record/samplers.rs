//! The events of a recording, once they are open.

use std::os::fd::OwnedFd;

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat};
use hwtally_format::write::Group;

use crate::{Kernel, Linux};

/// An event, open at one place.
pub(super) struct Instance {
    pub(super) event: OwnedFd,
    pub(super) id: u64,
    pub(super) cpu: u32,
    pub(super) tid: Option<u32>,
}

/// An event, open at all its places.
pub(super) struct Sampler {
    pub(super) name: String,
    pub(super) attr: Attr,
    pub(super) instances: Vec<Instance>,
    pub(super) writes_aux: bool,
}

impl Sampler {
    // These fail only for an event whose thread or CPU is gone, and which has nothing to give.
    pub(super) fn switch_on(&self) {
        self.instances.iter().for_each(|instance| _ = Linux.enable(&instance.event));
    }

    pub(super) fn switch_off(&self) {
        self.instances.iter().for_each(|instance| _ = Linux.disable(&instance.event));
    }

    pub(super) fn switch_on_unless_waiting(&self) {
        if self.attr.flags & (AttrFlags::DISABLED | AttrFlags::ENABLE_ON_EXEC)
            == AttrFlags::DISABLED
        {
            self.switch_on();
        }
    }
}

/// All the events of a recording.
#[derive(Default)]
pub(super) struct Samplers {
    pub(super) all: Vec<Sampler>,
    pub(super) groups: Vec<Group>,
    pub(super) notes: Vec<String>,
    /// The place in `all` of the event that reports mappings, names and forks.
    pub(super) tracker: usize,
}

impl Samplers {
    pub(super) fn tracker(&self) -> &Sampler {
        &self.all[self.tracker]
    }

    pub(super) fn sampling(&self) -> impl Iterator<Item = &Sampler> {
        self.all.iter().filter(|sampler| sampler.attr.sample_period > 0)
    }

    /// The records that found their ring full, as the kernel has counted them since Linux 6.0.
    pub(super) fn lost(&self) -> u64 {
        let counted = self.all.iter().filter(|s| s.attr.read_format.contains(ReadFormat::LOST));
        let read = |instance: &Instance| {
            let mut value_id_lost = [0; 3];
            Linux.read(&instance.event, &mut value_id_lost).map_or(0, |_| value_id_lost[2])
        };
        counted.flat_map(|sampler| &sampler.instances).map(read).sum()
    }
}
