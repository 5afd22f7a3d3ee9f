//! What one read of a blocked thread gives.

use hwtally_format::off_cpu::{Blocked, Futex};

/// The most of a stack that is read.
pub(super) const STACK_BYTES: usize = 24 << 10;

/// A blocked thread.
pub(super) struct Reading {
    pub(super) blocked: Blocked,
    pub(super) sp: u64,
    pub(super) pc: u64,
    pub(super) stack: Vec<u8>,
    /// The lock that it waits for, and the address of the word that names the owner.
    pub(super) owner: Option<(Futex, u64)>,
}
