//! Turns a sample into its instruction, its stack and its memory access.
//!
//! Every analysis and export does so through a [`Resolver`], so they cannot disagree. A resolver
//! takes samples one at a time and in any order, and never reads a recording's records itself.

mod access;
mod branch;
mod frame_cache;
mod live;
mod quality;
mod skid;
mod store;
mod unwind;

use std::num::NonZeroUsize;

pub use access::{Access, Data};
pub use branch::locate_branch_end;
use frame_cache::FrameCache;
use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};
pub use live::{LiveResolver, write_unresolved};
pub use quality::StackQuality;
pub(crate) use skid::{Blame, has_skid, is_late};
pub(crate) use store::{StackId, StackInterner, StackStore};
use unwind::StackWalker;
pub use unwind::{EntryKind, MAX_DEPTH, StackEntry};

use crate::frames::{Detail, Frame, FrameId, Function};
use crate::inference::{Inference, NoAddress};
use crate::symbols::Symbols;

/// One worker's caches. It allocates only for a place that it has not seen before.
pub struct Resolver<'a> {
    symbols: &'a Symbols<'a>,
    inference: Option<&'a Inference<'a>>,
    frames: FrameCache<'a>,
    walker: StackWalker<'a>,
    stack: Vec<FrameId>,
    blame: Option<Blame<'a>>,
}

impl<'a> Resolver<'a> {
    /// With an `inference`, accesses are inferred from registers rather than read from samples.
    pub fn new(
        symbols: &'a Symbols<'a>,
        detail: Detail,
        inference: Option<&'a Inference<'a>>,
    ) -> Self {
        let (frames, walker) = (FrameCache::new(symbols, detail), StackWalker::new(symbols));
        Self { symbols, inference, frames, walker, stack: Vec::new(), blame: None }
    }

    /// Makes [`Self::sampled`] and [`Self::stack`] start at the instruction that a sample waited
    /// for, rather than at the one where it landed. That changes lines and inlined functions, and
    /// never the symbol. Precise samples stay where they are.
    pub fn blaming(self) -> Self {
        Self { blame: Some(Blame::new(self.symbols)), ..self }
    }

    /// Whether it has met a sample with skid while [blaming](Self::blaming).
    pub(crate) fn has_blamed(&self) -> bool {
        self.blame.as_ref().is_some_and(Blame::is_used)
    }

    /// The instruction that a sample is charged to: see [`Self::blaming`].
    pub fn location(&mut self, sample: &Sample) -> Location {
        let landed = self.symbols.at_moment(self.symbols.recording().locate(sample), sample.moment);
        match &mut self.blame {
            Some(blame) if is_late(self.symbols, sample) => blame.of(landed),
            _ => landed,
        }
    }

    /// The frame that an id stands for.
    #[inline]
    pub fn frame(&self, id: FrameId) -> &Frame {
        self.frames.get(id)
    }

    /// Every frame so far, in the order of their ids, which are dense from 0.
    pub fn frames(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.frames.iter()
    }

    pub(crate) fn intern(&mut self, frame: Frame) -> FrameId {
        self.frames.intern(frame)
    }

    /// The symbol that a sample is charged to, with the sampled instruction's own line. It is
    /// never an inlined function.
    #[inline(always)]
    pub fn sampled(&mut self, sample: &Sample) -> FrameId {
        if self.blame.is_some() { self.blamed(sample) } else { self.frames.of_sample(sample) }
    }

    #[inline(never)]
    fn blamed(&mut self, sample: &Sample) -> FrameId {
        let location = self.location(sample);
        self.frames.sampled(location, sample.mode())
    }

    /// The addresses on a sample's stack, innermost first. There are none if its event has no stacks.
    pub fn addresses(&mut self, sample: &Sample) -> &[StackEntry] {
        self.walker.walk(sample)
    }

    /// The frames at one of [`Self::addresses`]: any inlined ones, innermost first, then the symbol.
    /// A caller that is in data gets one frame with no name.
    #[inline]
    pub fn frames_at(&mut self, entry: &StackEntry, frames: &mut Vec<FrameId>) {
        self.frames.on_stack(entry).clone_into(frames);
        if frames.is_empty() {
            let StackEntry { location: Location { object, .. }, mode, .. } = *entry;
            let function = Function::Unnamed(0);
            frames.push(self.intern(Frame { object, function, line: None, offset: 0, mode }));
        }
    }

    /// A sample's frames, innermost first, up to any return address that is in data. The first that
    /// is not inlined is in the function of `sampled`, which must be the sample's [`Self::sampled`].
    pub fn stack(&mut self, sample: &Sample, sampled: FrameId) -> &[FrameId] {
        self.stack.clear();
        let mut blamed = self.blame.is_some().then(|| self.location(sample));
        for entry in self.walker.walk(sample) {
            let blamed = blamed.take().filter(|_| Some(entry.address) == sample.ip());
            let entry = StackEntry { location: blamed.unwrap_or(entry.location), ..*entry };
            match self.frames.on_stack(&entry) {
                [] => break,
                frames => self.stack.extend_from_slice(frames),
            }
        }
        if self.stack.first() != Some(&sampled) {
            self.start_stack_at(sampled, sample.is_exact());
        }
        &self.stack
    }

    /// The first `most` functions of [`Self::stack`], with those that are inlined in them.
    pub fn innermost(
        &mut self,
        sample: &Sample,
        sampled: FrameId,
        most: NonZeroUsize,
    ) -> &[FrameId] {
        let length = self.stack(sample, sampled).len();
        let mut ends =
            (1..=length).filter(|end| !self.frames.get(self.stack[end - 1]).is_inlined());
        &self.stack[..ends.nth(most.get() - 1).unwrap_or(length)]
    }

    /// As [`Self::sampled`], for one end of a branch in a sample's branch stack.
    pub(crate) fn branch_end(&mut self, sample: &Sample, address: u64) -> FrameId {
        let (location, mode) = locate_branch_end(self.symbols, sample, address);
        self.frames.sampled(location, mode)
    }

    /// A kernel sample's stack may be the user's part alone. A precise sample's is taken a few
    /// instructions later: after a return it lacks the sampled function, and after a call or an
    /// entry to the kernel it has frames on top that did not call that function.
    fn start_stack_at(&mut self, sampled: FrameId, is_precise: bool) {
        let (frames, wanted) = (&self.frames, self.frames.get(sampled));
        let is_sampled =
            |at: &Frame| (at.object, &at.function) == (wanted.object, &wanted.function);
        let in_kernel = |id: &&FrameId| frames.get(**id).mode == CpuMode::Kernel;
        let kernel_frames = self.stack.iter().take_while(in_kernel).count();
        let start = if is_precise && wanted.mode == CpuMode::User { kernel_frames } else { 0 };
        let mut symbols = (start..self.stack.len())
            .map(|index| (index, frames.get(self.stack[index])))
            .filter(|(_, frame)| !frame.is_inlined());
        match (symbols.next(), symbols.next()) {
            (Some((_, first)), _) if is_sampled(first) => drop(self.stack.drain(..start)),
            (Some((callee, _)), Some((_, second))) if is_precise && is_sampled(second) => {
                self.stack.drain(..=callee);
            }
            _ => drop(self.stack.splice(..start, [sampled])),
        }
    }

    /// An address within each call that led to a sample, innermost first, as far as they are mapped.
    pub fn calls(&mut self, sample: &Sample) -> impl Iterator<Item = Location> {
        let callers = self.walker.walk(sample).iter().skip(1);
        let calls =
            callers.take_while(|entry| !self.frames.on_stack(entry).is_empty()).map(|entry| {
                let back = u64::from(entry.kind == EntryKind::Return);
                Location { offset: entry.location.offset.saturating_sub(back), ..entry.location }
            });
        calls.take_while(|call| call.object != ObjectId::UNKNOWN)
    }

    /// The memory access that a sample is charged to, or why there is none.
    #[inline]
    pub fn access(&self, sample: &Sample) -> Result<Access, NoAddress> {
        match self.inference {
            Some(inference) => Access::inferred(self.symbols, inference, sample),
            None => Access::recorded(sample),
        }
    }

    /// How complete the stacks have been so far.
    pub fn quality(&self) -> StackQuality {
        self.walker.quality
    }
}
