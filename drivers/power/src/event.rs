//! An event to count: its code and the options that reach the registers.

use crate::{Code, Generation};

/// An event to count. Make one with [`Event::new`], then set the fields that differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Event {
    /// What to count.
    pub code: Code,
    /// From POWER10 on, the threshold as a plain number: Linux's `config1`. Unused before.
    pub threshold: u64,
    /// Do not count in problem state.
    pub exclude_user: bool,
    /// Do not count in the kernel, whether that runs in privileged or in hypervisor state.
    pub exclude_kernel: bool,
    /// Do not count in a hypervisor above the kernel. Means nothing if the kernel is the hypervisor.
    pub exclude_hv: bool,
    /// Do not count while the run latch is clear.
    pub exclude_idle: bool,
    /// Keep a history of these branches.
    pub branches: Option<BranchFilter>,
    /// The kernel takes samples of it, which rules out event-based branches.
    pub sampled: bool,
    /// Its group owns the PMU (Linux's `pinned` and `exclusive`). Event-based branches need that
    /// of the group's first event.
    pub owns_pmu: bool,
}

impl Event {
    /// Counts `code` in every state.
    pub fn new(code: Code) -> Self {
        Self { code, ..Self::default() }
    }
}

impl From<Code> for Event {
    fn from(code: Code) -> Self {
        Self::new(code)
    }
}

/// Which branches enter the Branch History Rolling Buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BranchFilter {
    /// Every taken branch.
    Any = 0,
    /// Calls.
    Calls = 1,
    /// Indirect calls, from POWER10 on.
    IndirectCalls = 2,
    /// Conditional branches, from POWER10 on.
    Conditional = 3,
}

impl BranchFilter {
    pub(crate) fn exists_on(self, generation: Generation) -> bool {
        matches!(self, Self::Any | Self::Calls) || generation >= Generation::Power10
    }
}
