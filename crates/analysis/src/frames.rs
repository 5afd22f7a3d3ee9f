//! Turns locations into frames: functions, inlined or not, and source lines. Each worker looks up
//! a location once and keeps the answer as small integers.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet, HashTable};
use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId, SpaceId};
use hwtally_symbols::{ElfAddress, demangle};

use crate::IndexSet;
use crate::stack::{StackEntry, Step};
use crate::symbols::{SymbolRef, Symbols};

/// A frame's number, in the [`Frames`] or the profile that gave it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

/// What is running in a frame.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    /// A symbol.
    Symbol(SymbolRef),
    /// A function that was inlined, by its mangled name.
    Inlined(Arc<str>),
    /// No symbol covers this [`Location::offset`].
    Unnamed(u64),
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    /// The file's path, as it was compiled.
    pub path: Arc<str>,
    /// The line, from 1.
    pub number: u32,
}

impl Line {
    /// The file's name without its folder.
    pub fn file(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}", self.file(), self.number)
    }
}

/// A place in a program, as finely as [`Detail`] asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The binary.
    pub object: ObjectId,
    /// The function.
    pub function: Function,
    /// The source line, if lines were asked for and it is known.
    pub line: Option<Line>,
    /// The offset in the symbol, if offsets were asked for.
    pub offset: u64,
    /// The privilege level.
    pub mode: CpuMode,
}

impl Frame {
    /// The function's demangled name.
    pub fn name(&self, symbols: &Symbols) -> Option<String> {
        match &self.function {
            Function::Symbol(symbol) => Some(symbols.name(*symbol)),
            Function::Inlined(raw) => Some(demangle(raw).into_owned()),
            Function::Unnamed(_) => None,
        }
    }

    /// For a function with no name, the place that stands in for one. A caller's address that
    /// nothing was mapped at is no place.
    pub fn address(&self) -> Option<u64> {
        match self.function {
            Function::Unnamed(0) if self.object == ObjectId::UNKNOWN => None,
            Function::Unnamed(offset) => Some(offset),
            _ => None,
        }
    }

    /// Whether the function has no frame of its own at run time.
    pub fn is_inlined(&self) -> bool {
        matches!(self.function, Function::Inlined(_))
    }
}

/// When to show inlined functions as frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlines {
    /// Never.
    Never,
    /// In stacks that were unwound with DWARF, as perf does.
    #[default]
    WhenUnwound,
    /// In every stack.
    Always,
}

/// How finely to tell frames apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// By source line.
    pub lines: bool,
    /// By instruction.
    pub offsets: bool,
    /// By inlined function.
    pub inlines: Inlines,
}

/// More addresses than this would not stay in the processor's cache, and are forgotten.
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
pub struct Frames<'a> {
    symbols: &'a Symbols<'a>,
    detail: Detail,
    frames: IndexSet<Frame>,
    texts: HashSet<Arc<str>>,
    recent: HashTable<Recent>,
    sampled: HashMap<(Location, CpuMode), FrameId>,
    on_stacks: HashMap<(Location, CpuMode, Step), Range<u32>>,
    expansions: Vec<FrameId>,
}

impl<'a> Frames<'a> {
    /// No frames yet.
    pub fn new(symbols: &'a Symbols<'a>, detail: Detail) -> Self {
        let (frames, texts, recent, sampled, on_stacks, expansions) = Default::default();
        Self { symbols, detail, frames, texts, recent, sampled, on_stacks, expansions }
    }

    /// The frame that an id stands for. Ids are dense, from 0.
    #[inline]
    pub fn get(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    /// Every frame so far, in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.frames.iter()
    }

    /// [`Self::sampled`] for `sample`'s instruction, in one step for an address seen lately.
    #[inline(always)]
    pub fn of_sample(&mut self, sample: &Sample) -> FrameId {
        let (address, mode) = (sample.ip().unwrap_or(0), sample.mode());
        let is_same = |seen: &Recent| (seen.address, seen.space) == (address, sample.space);
        match self.recent.find(address_hash(sample.space, address), is_same) {
            Some(seen) if seen.mode == mode && sample.moment >= seen.since => seen.frame,
            _ => self.remember(sample),
        }
    }

    #[inline(never)]
    fn remember(&mut self, sample: &Sample) -> FrameId {
        let (address, mode, recording) =
            (sample.ip().unwrap_or(0), sample.mode(), self.symbols.recording());
        let frame = self.sampled(recording.locate(sample), mode);
        let since = recording.timeline().settled(sample.space, mode, address);
        if sample.moment >= since {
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
    #[inline]
    pub fn sampled(&mut self, location: Location, mode: CpuMode) -> FrameId {
        if let Some(id) = self.sampled.get(&(location, mode)) {
            return *id;
        }
        let frame = self.outer_frame(location, mode, false);
        let id = self.intern(frame);
        self.sampled.insert((location, mode), id);
        id
    }

    /// The frames at one address of a stack, innermost first: any inlined ones, then the symbol.
    #[inline]
    pub fn on_stack(&mut self, entry: &StackEntry) -> &[FrameId] {
        // Code without frame pointers leaves endless distinct junk in place of its callers.
        let is_junk = entry.location.object == ObjectId::UNKNOWN && entry.step == Step::Return;
        let entry = &StackEntry {
            location: if is_junk { Location::default() } else { entry.location },
            ..*entry
        };
        let key = (entry.location, entry.mode, entry.step);
        let range = match self.on_stacks.get(&key) {
            Some(range) => range.clone(),
            None => {
                let start = self.expansions.len() as u32;
                self.expand(entry);
                let range = start..self.expansions.len() as u32;
                self.on_stacks.insert(key, range.clone());
                range
            }
        };
        &self.expansions[range.start as usize..range.end as usize]
    }

    pub(crate) fn intern(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    fn text(&mut self, text: &str) -> Arc<str> {
        Arc::clone(self.texts.get_or_insert_with(text, |text| text.into()))
    }

    fn line(&mut self, line: Option<hwtally_symbols::SourceLine>) -> Option<Line> {
        let line = line.filter(|_| self.detail.lines)?;
        Some(Line { path: self.text(line.file), number: line.line })
    }

    /// The call comes before its return address, and may be the last of its line or inlined body.
    /// Signal and thread entry points are "returned" to at their very start, and have no call.
    fn instruction(
        &self,
        location: Location,
        returns: bool,
    ) -> Option<(&'a hwtally_symbols::Object, ElfAddress)> {
        let (elf, address) = self.symbols.elf_address(location)?;
        let after_call = returns && self.symbols.symbol_at(location).is_some_and(|(_, at)| at > 0);
        Some((elf, ElfAddress(address.0 - u64::from(after_call))))
    }

    fn outer_frame(&mut self, location: Location, mode: CpuMode, returns: bool) -> Frame {
        let (function, offset) = match self.symbols.symbol_at(location) {
            Some((symbol, offset)) => (Function::Symbol(symbol), offset),
            None => (Function::Unnamed(location.offset), 0),
        };
        let instruction = self.detail.lines.then(|| self.instruction(location, returns)).flatten();
        let line = self.line(instruction.and_then(|(elf, address)| elf.source_line(address)));
        let offset = if self.detail.offsets { offset } else { 0 };
        Frame { object: location.object, function, line, offset, mode }
    }

    fn expand(&mut self, entry: &StackEntry) {
        let returns = entry.step == Step::Return;
        let mut outer = self.outer_frame(entry.location, entry.mode, returns);
        let wanted = match self.detail.inlines {
            Inlines::Never => false,
            Inlines::WhenUnwound => entry.step == Step::Unwound,
            Inlines::Always => true,
        };
        let instruction = wanted.then(|| self.instruction(entry.location, returns)).flatten();
        let nest = instruction.map(|(elf, address)| elf.frames_at(address)).unwrap_or_default();
        if let Some((holder, inlined)) = nest.split_last() {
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
