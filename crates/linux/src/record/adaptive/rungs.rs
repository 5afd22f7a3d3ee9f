//! Switches between a ladder's rungs.
//!
//! Enabling or disabling an event visits every thread's copy, with an interrupt for each. That is
//! too slow where thousands of threads leave the recorder no CPU time. So the two lowest rungs run
//! all the time, and the usual one is muted by taking its ring away, which all copies share.

use super::super::RingKernel;
use super::super::samplers::{Sampler, Samplers};
use super::ladder::USUAL;
use crate::Kernel;

/// The rungs above the slow one, each with its level.
pub(super) fn upper_rungs<K: Kernel>(
    samplers: &Samplers<K>,
) -> impl Iterator<Item = (usize, &Sampler<K>)> {
    (USUAL..).zip(samplers.ladder.iter().flat_map(|ladder| &samplers.all[ladder.upper.clone()]))
}

// These calls fail only for an event whose thread or CPU is gone, which has no more samples.

/// Takes the rings away from all rungs but the slow one.
pub(super) fn mute<K: RingKernel>(kernel: &K, samplers: &Samplers<K>) {
    for instance in upper_rungs(samplers).flat_map(|(_, rung)| &rung.instances) {
        let _ = kernel.remove_output(&instance.event);
    }
}

/// Gives them back. For an event that has its ring, this would take a grace period of RCU.
pub(super) fn unmute<K: RingKernel>(kernel: &K, samplers: &Samplers<K>) {
    let owners = &samplers.all[0].instances;
    for instance in upper_rungs(samplers).flat_map(|(_, rung)| &rung.instances) {
        if let Some(owner) = owners.iter().find(|owner| owner.cpu == instance.cpu) {
            let _ = kernel.set_output(&instance.event, &owner.event);
        }
    }
}

pub(super) fn enable_fast_rung<K: Kernel>(kernel: &K, samplers: &Samplers<K>, level: usize) {
    let fast = upper_rungs(samplers).filter(|(other, _)| *other > USUAL && *other == level);
    fast.for_each(|(_, rung)| rung.enable(kernel));
}

pub(super) fn disable_other_fast_rungs<K: Kernel>(
    kernel: &K,
    samplers: &Samplers<K>,
    level: usize,
) {
    let others = upper_rungs(samplers).filter(|(other, _)| *other > USUAL && *other != level);
    others.for_each(|(_, rung)| rung.disable(kernel));
}
