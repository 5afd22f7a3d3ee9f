//! Whole stacks with no flags: how much of the stack to copy, and whether the copies are kept.

use hwtally_events::Machine;
use hwtally_format::attr::SampleType;
use hwtally_format::write::Description;
use hwtally_linux::lockable_bytes;
use hwtally_linux::record::{CallGraph, Request, Sampling, all_registers};

use super::Args;

/// The kernel reserves the whole size for each sample, and a ring should have room for this many.
const SAMPLES_IN_A_RING: u64 = 32;
const SMALLEST_COPY: u64 = 8 << 10;
/// A record has at most 64 KB, and the kernel shortens a copy to fit.
const LARGEST_COPY: u64 = 65528;

impl Args {
    /// Whether the flags ask for registers or stacks as `perf record` stores them.
    pub(super) fn wants_raw_samples(&self) -> bool {
        let contents = &self.contents;
        matches!(contents.stacks.call_graph, Some(CallGraph::Dwarf { .. }))
            || contents.user_regs.is_some()
            || contents.intr_regs.is_some()
    }

    /// Whether any of these events' samples are to be resolved.
    pub(super) fn resolves(&self, raw: &Description) -> bool {
        let unwinds_waits = self.contents.off_cpu && !self.wants_raw_samples();
        (self.file.resolves || unwinds_waits)
            && raw.events.iter().any(|event| event.attr.once_resolved().is_some())
    }

    /// Makes the samples of `request` hold what whole stacks need, if they are to be resolved and
    /// no `--call-graph` says otherwise.
    pub(super) fn with_whole_stacks(&self, machine: &Machine, mut request: Request) -> Request {
        let has_registers = all_registers(machine.arch) != 0;
        if self.file.resolves && has_registers && self.contents.stacks.call_graph.is_none() {
            let call_graph = CallGraph::Dwarf { bytes: copy_size(machine, request.ring_size) };
            request.sampling = Sampling { call_graph, ..request.sampling };
        }
        request
    }
}

fn copy_size(machine: &Machine, ring_size: Option<usize>) -> u32 {
    let allowed = || Some(lockable_bytes()? / machine.online.len().max(1) as u64);
    let ring = ring_size.map(|size| size as u64).or_else(allowed).unwrap_or(u64::MAX);
    let share: u64 = 1 << (ring / SAMPLES_IN_A_RING).max(SMALLEST_COPY).ilog2();
    share.min(LARGEST_COPY) as u32
}

/// What to tell whoever is about to make a file that `description` describes, if that is sensitive.
pub(super) fn privacy_note(description: &Description) -> Option<&'static str> {
    let mut attrs = description.events.iter().map(|event| event.attr);
    attrs.any(|attr| attr.sample_type.contains(SampleType::STACK_USER)).then_some(
        "this file will hold the contents of stacks, which may include passwords and keys; \
         `hwtally run` records whole stacks without them",
    )
}
