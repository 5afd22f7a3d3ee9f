//! Looks up each location once, and keeps its frames as small integers.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet, HashTable};
use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId, SpaceId};
use hwtally_symbols::{ElfAddress, FileOffset, SymbolKind};

use super::unwind::{EntryKind, StackEntry};
use crate::IndexSet;
use crate::frames::{Detail, Frame, FrameId, Function, Inlines, Line};
use crate::symbols::{SymbolRef, Symbols};

/// The address cache is cleared at this size, so that it stays in the processor's cache.
const MOST_RECENT: usize = 1 << 14;

/// The frame at an address that is not mapped again after `since`.
#[derive(Clone, Copy)]
struct Recent {
    address: u64,
    since: u64,
    space: SpaceId,
    mode: CpuMode,
    frame: FrameId,
}

#[inline(always)]
fn address_hash(space: SpaceId, address: u64) -> u64 {
    let product = u128::from(address ^ u64::from(space.0) << 40) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// One worker's frames.
pub(super) struct FrameCache<'a> {
    symbols: &'a Symbols<'a>,
    detail: Detail,
    frames: IndexSet<Frame>,
    texts: HashSet<Arc<str>>,
    recent: HashTable<Recent>,
    sampled: HashMap<(Location, CpuMode), FrameId>,
    on_stacks: HashMap<(Location, CpuMode, EntryKind), Range<u32>>,
    expansions: Vec<FrameId>,
}

impl<'a> FrameCache<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>, detail: Detail) -> Self {
        let (frames, texts, recent, sampled, on_stacks, expansions) = Default::default();
        Self { symbols, detail, frames, texts, recent, sampled, on_stacks, expansions }
    }

    #[inline]
    pub(super) fn get(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.frames.iter()
    }

    /// [`Self::sampled`] for `sample`'s instruction, in one step for an address seen lately.
    #[inline(always)]
    pub(super) fn of_sample(&mut self, sample: &Sample) -> FrameId {
        let (address, mode) = (sample.ip().unwrap_or(0), sample.mode());
        let is_same = |seen: &Recent| (seen.address, seen.space) == (address, sample.space);
        match self.recent.find(address_hash(sample.space, address), is_same) {
            Some(seen) if seen.mode == mode && sample.moment >= seen.since => seen.frame,
            _ => self.look_up(sample),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, sample: &Sample) -> FrameId {
        let (address, mode, recording) =
            (sample.ip().unwrap_or(0), sample.mode(), self.symbols.recording());
        let location = recording.locate(sample);
        let frame = self.sampled(self.symbols.at_moment(location, sample.moment), mode);
        let since = recording.timeline().settled(sample.space, mode, address);
        if sample.moment >= since && !self.symbols.has_jitdump(location.object) {
            if self.recent.len() == MOST_RECENT {
                self.recent.clear();
            }
            let new = Recent { address, since, space: sample.space, mode, frame };
            let hash = |seen: &Recent| address_hash(seen.space, seen.address);
            let is_same = |seen: &Recent| (seen.address, seen.space) == (address, new.space);
            self.recent.entry(hash(&new), is_same, hash).insert(new);
        }
        frame
    }

    /// The symbol that a sampled instruction is in, with the instruction's own line.
    pub(super) fn sampled(&mut self, location: Location, mode: CpuMode) -> FrameId {
        if let Some(id) = self.sampled.get(&(location, mode)) {
            return *id;
        }
        let frame = self.outer_frame(location, mode, false);
        let id = self.intern(frame);
        self.sampled.insert((location, mode), id);
        id
    }

    /// The frames at one address of a stack, innermost first: any inlined ones, then the symbol.
    /// There are none for a caller that is in data, and the stack ends before it.
    #[inline]
    pub(super) fn on_stack(&mut self, entry: &StackEntry) -> &[FrameId] {
        if entry.in_data {
            return &[];
        }
        // Code without frame pointers gives arbitrary values as callers. They all share one frame.
        let is_junk = entry.location.object == ObjectId::UNKNOWN && entry.kind == EntryKind::Return;
        let mut entry = *entry;
        if is_junk {
            entry.location = Location::default();
        }
        let key = (entry.location, entry.mode, entry.kind);
        let range = match self.on_stacks.get(&key) {
            Some(range) => range.clone(),
            None => {
                let start = self.expansions.len() as u32;
                self.expand(&entry);
                let range = start..self.expansions.len() as u32;
                self.on_stacks.insert(key, range.clone());
                range
            }
        };
        &self.expansions[range.start as usize..range.end as usize]
    }

    pub(super) fn intern(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    fn text(&mut self, text: &str) -> Arc<str> {
        Arc::clone(self.texts.get_or_insert_with(text, |text| text.into()))
    }

    fn line(&mut self, line: Option<hwtally_symbols::SourceLine>) -> Option<Line> {
        let line = line.filter(|_| self.detail.lines)?;
        Some(Line { path: self.text(line.file), number: line.line })
    }

    /// The symbol over an address, and the offset in it. A call that never returns may be its
    /// function's last instruction, and its return address is then just past the function.
    fn symbol(&self, location: Location, mode: CpuMode, returns: bool) -> Option<(SymbolRef, u64)> {
        let found = self.symbols.symbol_at(location);
        // Without sizes, as in kallsyms and JIT maps, an entry point cannot be told from that.
        let has_sizes = || mode == CpuMode::User && self.symbols.elf(location.object).is_some();
        if !returns || found.is_some_and(|(_, offset)| offset > 0) || !has_sizes() {
            return found;
        }
        let call = Location { offset: location.offset.wrapping_sub(1), ..location };
        let caller = self.symbols.symbol_at(call).filter(|_| !self.is_data(call));
        caller.map(|(symbol, offset)| (symbol, offset + 1)).or(found)
    }

    /// Linkers may put constants in the same mapping as the code.
    fn is_data(&self, location: Location) -> bool {
        let Some(elf) = self.symbols.elf(location.object) else { return false };
        let symbol = elf.elf_address(FileOffset(location.offset)).and_then(|at| elf.symbol_at(at));
        symbol.is_some_and(|id| elf.symbols().extent(id).1 == SymbolKind::Data)
    }

    /// The call comes before its return address, and may be the last of its line or inlined body.
    /// Signal and thread entry points are "returned" to at their very start, and have no call.
    fn instruction(
        &self,
        location: Location,
        mode: CpuMode,
        returns: bool,
    ) -> Option<(&'a hwtally_symbols::Object, ElfAddress)> {
        let (elf, address) = self.symbols.elf_address(location)?;
        let after_call = returns && self.symbol(location, mode, true).is_some_and(|(_, at)| at > 0);
        Some((elf, ElfAddress(address.0.wrapping_sub(after_call.into()))))
    }

    fn outer_frame(&mut self, location: Location, mode: CpuMode, returns: bool) -> Frame {
        let (function, offset) = match self.symbol(location, mode, returns) {
            Some((symbol, offset)) => (Function::Symbol(symbol), offset),
            None => (Function::Unnamed(location.offset), 0),
        };
        let instruction =
            self.detail.lines.then(|| self.instruction(location, mode, returns)).flatten();
        let line = self.line(instruction.and_then(|(elf, address)| elf.source_line(address)));
        let offset = if self.detail.offsets { offset } else { 0 };
        Frame { object: location.object, function, line, offset, mode }
    }

    fn expand(&mut self, entry: &StackEntry) {
        let returns = entry.kind == EntryKind::Return;
        if returns && self.is_data(entry.location) {
            return;
        }
        let mut outer = self.outer_frame(entry.location, entry.mode, returns);
        let wanted = match self.detail.inlines {
            Inlines::Never => false,
            Inlines::WhenUnwound => entry.kind == EntryKind::Unwound,
            Inlines::Always => true,
        };
        let instruction =
            wanted.then(|| self.instruction(entry.location, entry.mode, returns)).flatten();
        let chain = instruction.map(|(elf, address)| elf.frames_at(address)).unwrap_or_default();
        if let Some((holder, inlined)) = chain.split_last() {
            for frame in inlined {
                let Some(name) = &frame.function else { continue };
                let function = Function::Inlined(self.text(name));
                let line = self.line(frame.source);
                let id = self.intern(Frame { function, line, ..outer.clone() });
                self.expansions.push(id);
            }
            outer.line = self.line(holder.source);
        }
        let id = self.intern(outer);
        self.expansions.push(id);
    }
}
