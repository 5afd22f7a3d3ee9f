//! What the simulated kernel's ring buffers hold.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Rings {
    /// By the event that each was mapped from.
    pub(super) buffers: BTreeMap<usize, Buffer>,
    /// For each event that has a ring: its owner, and the event's overflows so far.
    pub(super) outputs: BTreeMap<usize, (Option<usize>, u64)>,
    /// The workload's, when it last ran.
    pub(super) runnable_threads: u64,
}

pub(super) struct Buffer {
    pub(super) bytes: Vec<u8>,
    pub(super) size: usize,
    /// Not yet reported.
    pub(super) lost: u64,
}
