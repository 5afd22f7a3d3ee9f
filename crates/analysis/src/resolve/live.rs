//! Resolves samples while they are recorded, so that their registers and stacks need not be kept.

use std::num::NonZeroUsize;

use hwtally_format::attr::Attr;
use hwtally_format::read::Header;
use hwtally_format::record::CpuMode;
use hwtally_format::resolved::StackEnd;
use hwtally_format::sample::{Context, Resolution, USER_CONTEXT, context};
use hwtally_recording::timeline::ObjectId;
use hwtally_recording::{OpenError, Options, Sample, Stream};
use hwtally_symbols::{Search, Unwinder};

use super::unwind::{EntryKind, StackEntry, StackWalker};
use crate::inference::{CodeBlock, LiveInference};
use crate::symbols::{FindPinned, OpenBinaries, Symbols};

/// Takes raw records, and gives back their samples as [`Attr::once_resolved`] describes them.
///
/// Open binaries, unwinding rules and decoded code last from batch to batch, within bounds.
pub struct LiveResolver {
    stream: Stream,
    binaries: OpenBinaries,
    find_pinned: Box<FindPinned>,
    search: Search,
    unwinder: Option<Unwinder>,
    inference: LiveInference,
    /// For each event, whether its accesses are stored.
    has_accesses: Vec<bool>,
}

impl LiveResolver {
    /// For the records that follow `header`. Its only samples must be those that copy the stack.
    pub fn new(header: Header, find_pinned: Box<FindPinned>) -> Self {
        let marks = header.events.iter().map(|it| it.attr.once_resolved()?.resolved());
        let has_accesses = marks.map(|mark| mark.is_some_and(|it| it.has_accesses)).collect();
        let options = Options { threads: NonZeroUsize::MIN, ..Options::default() };
        Self {
            stream: Stream::in_memory(header, options),
            binaries: OpenBinaries::default(),
            find_pinned,
            search: Search::default(),
            unwinder: None,
            inference: LiveInference::default(),
            has_accesses,
        }
    }

    /// Takes what one reading of every ring gave.
    pub fn add_round(&mut self, records: &[u8]) -> Result<(), OpenError> {
        self.stream.feed(records)?;
        self.stream.end_round();
        Ok(())
    }

    /// Takes a copy of generated code, which replaces any earlier one.
    pub fn add_code(&mut self, block: CodeBlock) {
        self.inference.add_code(block);
    }

    /// Says that there are no more rounds.
    pub fn finish(&mut self) -> Result<(), OpenError> {
        self.stream.finish()
    }

    /// Appends, in order of time, the samples that no later record can affect. Those of every round
    /// but the last are among them.
    pub fn resolve(&mut self, out: &mut Vec<u8>) -> Result<(), OpenError> {
        if !self.stream.advance()? {
            return Ok(());
        }
        let Self { stream, binaries, unwinder, inference, has_accesses, .. } = self;
        let recording = stream.recording();
        let symbols = Symbols::new(recording, self.search.clone()).while_live(&*self.find_pinned);
        binaries.lend(symbols, |symbols| {
            inference.prepare(symbols, |sample| has_accesses[sample.event]);
            let mut walker = StackWalker::resuming(symbols, unwinder.take());
            let (mut callchain, mut bytes) = (Vec::new(), Vec::new());
            recording.for_each_in_order(|sample| {
                let end = walker.walk_to_end(sample);
                let end = write_callchain(sample, walker.entries(), end, &mut callchain);
                bytes.clear();
                if has_accesses[sample.event] {
                    inference.write(recording, sample, &mut bytes);
                }
                let accesses = has_accesses[sample.event].then_some(&bytes[..]);
                sample.write_resolved(Resolution { callchain: &callchain, end, accesses }, out);
            });
            *unwinder = walker.into_unwinder();
        });
        stream.prune(|_| false);
        binaries.close_unused(stream.recording().timeline(), |_| false);
        Ok(())
    }
}

/// Keeps the kernel's part of a call chain as it is, and of the user's only what is in code. A walk
/// that goes astray takes any word of the stack for a return address.
fn write_callchain(
    sample: &Sample,
    entries: &[StackEntry],
    end: StackEnd,
    callchain: &mut Vec<u64>,
) -> StackEnd {
    kernel_part(sample, callchain);
    let user = entries.iter().skip_while(|entry| entry.mode != CpuMode::User);
    for (index, entry) in user.enumerate() {
        if index == 0 {
            callchain.push(USER_CONTEXT);
        } else if entry.in_data || entry.location.object == ObjectId::UNKNOWN {
            return match end {
                StackEnd::FramePointers | StackEnd::BrokenFramePointers => end,
                _ => StackEnd::NoUnwindInfo,
            };
        }
        callchain.push(entry.address.wrapping_sub((entry.kind == EntryKind::Return).into()));
    }
    end
}

fn kernel_part(sample: &hwtally_format::sample::Sample, callchain: &mut Vec<u64>) {
    let is_kernel = |word: &u64| {
        !matches!(context(*word), Some(Context::Enters(CpuMode::User) | Context::Deferred))
    };
    callchain.clear();
    callchain.extend(sample.callchain().unwrap_or_default().iter().take_while(is_kernel));
}

/// Appends a sample with no callers and no accesses, for when there is no time to resolve it.
pub fn write_unresolved(sample: &hwtally_format::sample::Sample, out: &mut Vec<u8>) {
    let mut callchain = Vec::new();
    kernel_part(sample, &mut callchain);
    if let Some(ip) = sample.ip().filter(|_| sample.mode() == CpuMode::User) {
        callchain.extend([USER_CONTEXT, ip]);
    }
    let mark = sample.attr().once_resolved().as_ref().and_then(Attr::resolved);
    // Zeros say that the sample had no registers.
    let accesses = mark.filter(|mark| mark.has_accesses).map(|_| &[0; 4][..]);
    let end = StackEnd::Skipped;
    sample.write_resolved(Resolution { callchain: &callchain, end, accesses }, out);
}
