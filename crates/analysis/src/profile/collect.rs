//! Folds samples into each worker's integer tables, then gives all workers one numbering.

use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_recording::ByThread;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{MappedObject, ObjectId, Task};

use super::sort_key::{IN_CONTEXT, KeySet, PER_SAMPLE};
use super::{Context, Key, Profile, Query, SortKey, StackNode, TableOptions, Totals};
use crate::frames::{Detail, Frame, FrameId, Frames, Function};
use crate::inference::Inference;
use crate::stack::{StackQuality, StackWalker};
use crate::symbols::Symbols;
use crate::{IndexMap, IndexSet};

impl<'a> Profile<'a> {
    /// Reads the recording of `symbols`.
    pub fn collect(symbols: &'a Symbols<'a>, query: &Query) -> Self {
        Self::read(symbols, query, true)
    }

    /// As [`Self::collect`], for tables of `options` alone. Code is not looked up unless it needs that.
    pub fn collect_for(symbols: &'a Symbols<'a>, query: &Query, options: &TableOptions) -> Self {
        let filters_code = !options.filter.dsos.is_empty() || !options.filter.symbols.is_empty();
        Self::read(
            symbols,
            query,
            query.stacks || filters_code || KeySet::of(&options.keys).reads(SampleType::IP),
        )
    }

    fn read(symbols: &'a Symbols<'a>, query: &Query, reads_code: bool) -> Self {
        let reads_address = KeySet::of(&query.keys).reads(SampleType::ADDR);
        // Where addresses cannot be inferred either, they are simply unknown.
        let inference = reads_address.then(|| Inference::if_needed(symbols).ok()?).flatten();
        let start = || Worker { reads_code, ..Worker::new(symbols, query, inference.as_ref()) };
        let workers = symbols.recording().fold(
            start,
            #[inline(always)]
            |worker, sample| worker.add(sample),
        );
        let frames = sorted(workers.iter().flat_map(|worker| worker.frames.iter().cloned()));
        let contexts = sorted(workers.iter().flat_map(|worker| worker.contexts.iter().copied()));
        let mut profile = Self {
            symbols,
            names: frames.iter().map(|_| Default::default()).collect(),
            object_names: symbols
                .recording()
                .timeline()
                .objects()
                .map(MappedObject::name)
                .collect(),
            frames,
            contexts,
            stacks: Vec::new(),
            entries: vec![Vec::new(); symbols.recording().events().len()],
            quality: StackQuality::default(),
        };
        workers.into_iter().for_each(|worker| profile.absorb(worker));
        profile
    }

    fn absorb(&mut self, mut worker: Worker) {
        (0..SLOTS).for_each(|slot| worker.empty_slot(slot));
        let frames = renumbering(worker.frames.iter(), &self.frames);
        let frame = |id: FrameId| FrameId(frames[id.0 as usize]);
        let contexts = renumbering(worker.contexts.iter(), &self.contexts);
        let first_node = self.stacks.len() as u32;
        let node = |index: u32| if index == 0 { 0 } else { first_node + index };
        let nodes = worker.stacks.nodes.into_iter();
        self.stacks
            .extend(nodes.map(|at| StackNode { parent: node(at.parent), frame: frame(at.frame) }));
        for (all, entries) in self.entries.iter_mut().zip(worker.entries) {
            let renumbered = entries.into_iter().map(|(key, totals)| {
                let (context, stack) = (contexts[key.context as usize], node(key.stack));
                (
                    Key { context, stack, frame: frame(key.frame), data: frame(key.data), ..key },
                    totals,
                )
            });
            let mut renumbered: Vec<_> = renumbered.collect();
            renumbered.shrink_to_fit();
            all.push(renumbered);
        }
        self.quality.add(worker.walker.quality);
    }
}

fn sorted<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

fn renumbering<'a, T: Ord + 'a>(own: impl Iterator<Item = &'a T>, all: &[T]) -> Vec<u32> {
    own.map(|value| all.partition_point(|other| other < value) as u32).collect()
}

/// Stacks as a prefix tree.
struct StackTree {
    nodes: IndexSet<StackNode>,
    /// The last stack's frames and nodes, outermost first. The next usually starts the same way.
    last: Vec<(FrameId, u32)>,
}

impl StackTree {
    fn insert(&mut self, innermost_first: &[FrameId]) -> u32 {
        let frames = innermost_first.iter().rev();
        let shared = self.last.iter().zip(frames.clone()).take_while(|(a, b)| a.0 == **b).count();
        self.last.truncate(shared);
        let mut parent = self.last.last().map_or(0, |(_, node)| *node);
        for &frame in frames.skip(shared) {
            parent = self.nodes.insert_full(StackNode { parent, frame }).0 as u32;
            self.last.push((frame, parent));
        }
        parent
    }
}

const SLOTS: usize = 1 << 14;

/// Samples with no stack and no data add up here, with no hashing, until another key needs the
/// place. One thread's functions get neighbouring slots, and so do not displace each other.
#[derive(Clone, Copy, Default)]
struct Slot {
    event: u32,
    context: u32,
    frame: FrameId,
    totals: Totals,
}

struct Worker<'a, 'q> {
    symbols: &'a Symbols<'a>,
    query: &'q Query,
    inference: Option<&'q Inference<'a>>,
    keys: KeySet,
    reads_code: bool,
    reads_source: bool,
    reads_address: bool,
    reads_access: bool,
    frames: Frames<'a>,
    walker: StackWalker<'a>,
    contexts: IndexSet<Context>,
    /// Whether the keys read nothing else of it, so that it can be known by its thread.
    context_is_task: bool,
    known_contexts: ByThread<(Task, u32)>,
    stacks: StackTree,
    stack: Vec<FrameId>,
    slots: Vec<Slot>,
    entries: Vec<IndexMap<Key, Totals>>,
}

impl<'a, 'q> Worker<'a, 'q> {
    fn new(
        symbols: &'a Symbols<'a>,
        query: &'q Query,
        inference: Option<&'q Inference<'a>>,
    ) -> Self {
        let keys = KeySet::of(&query.keys);
        let detail = Detail {
            lines: keys.has_any(&[SortKey::Srcline, SortKey::Srcfile]),
            offsets: keys.has(SortKey::Instruction),
            inlines: query.inlines,
        };
        let mut frames = Frames::new(symbols, detail);
        // Frame 0 is what keys and the empty stack hold where they have none.
        frames.intern(data_frame(ObjectId::UNKNOWN, CpuMode::Unknown));
        let empty_stack = StackNode { parent: 0, frame: FrameId(0) };
        Self {
            symbols,
            query,
            inference,
            keys,
            reads_code: true,
            reads_source: keys.reads(SampleType::DATA_SRC),
            reads_address: keys.reads(SampleType::ADDR),
            reads_access: keys.reads(PER_SAMPLE),
            frames,
            walker: StackWalker::new(symbols),
            contexts: IndexSet::default(),
            context_is_task: !keys.reads(IN_CONTEXT),
            known_contexts: ByThread::default(),
            stacks: StackTree { nodes: IndexSet::from_iter([empty_stack]), last: Vec::new() },
            stack: Vec::new(),
            slots: vec![Slot::default(); SLOTS],
            entries: vec![IndexMap::default(); symbols.recording().events().len()],
        }
    }

    #[inline(always)]
    fn add(&mut self, sample: &Sample) {
        if !self.query.window.holds(sample) {
            return;
        }
        let frame = if self.reads_code { self.frames.of_sample(sample) } else { FrameId(0) };
        let context = match *self.known_contexts.slot(sample.task.tid) {
            Some((task, context)) if task == sample.task => context,
            _ => self.context(sample),
        };
        let has_stack = self.query.stacks && sample.callchain().is_some();
        let latency = || sample.weight().unwrap_or_default().access.max(1);
        let cost = if self.query.by_latency { latency() } else { sample.period };
        let totals = Totals { samples: 1, period: sample.period, cost };
        if has_stack || self.reads_access {
            return self.add_in_full(
                sample,
                Key { context, frame, ..Key::default() },
                has_stack,
                totals,
            );
        }
        let index = (frame.0 as usize + 997 * context as usize + 499 * sample.event) % SLOTS;
        let (event, slot) = (sample.event as u32, &self.slots[index]);
        if (slot.event, slot.context, slot.frame) != (event, context, frame) {
            self.empty_slot(index);
            self.slots[index] = Slot { event, context, frame, totals: Totals::default() };
        }
        self.slots[index].totals += totals;
    }

    #[inline(never)]
    fn add_in_full(&mut self, sample: &Sample, key: Key, has_stack: bool, totals: Totals) {
        let stack = if has_stack { self.stack(sample, key.frame) } else { 0 };
        let key = self.with_access(Key { stack, ..key }, sample);
        *self.entries[sample.event].entry(key).or_default() += totals;
    }

    #[inline(never)]
    fn empty_slot(&mut self, index: usize) {
        let Slot { event, context, frame, totals } = self.slots[index];
        if totals.samples > 0 {
            let key = Key { context, frame, ..Key::default() };
            *self.entries[event as usize].entry(key).or_default() += totals;
        }
    }

    #[inline(never)]
    fn context(&mut self, sample: &Sample) -> u32 {
        let wanted = |key| self.keys.has(key);
        let context = Context {
            task: sample.task,
            cpu: sample.cpu().filter(|_| wanted(SortKey::Cpu)),
            source: sample.data_source().filter(|_| self.reads_source),
            data_page_size: sample.data_page_size().filter(|_| wanted(SortKey::DataPageSize)),
            code_page_size: sample.code_page_size().filter(|_| wanted(SortKey::CodePageSize)),
        };
        let index = self.contexts.insert_full(context).0 as u32;
        *self.known_contexts.slot(sample.task.tid) =
            self.context_is_task.then_some((sample.task, index));
        index
    }

    fn with_access(&mut self, mut key: Key, sample: &Sample) -> Key {
        if self.reads_address {
            self.add_data(&mut key, sample);
        }
        let weight = sample.weight().unwrap_or_default();
        if self.keys.has_any(&[SortKey::Latency, SortKey::TotalLatency]) {
            key.latency = weight.access.try_into().unwrap_or(u32::MAX);
        }
        if self.keys.has_any(&[SortKey::InstructionLatency, SortKey::TotalInstructionLatency]) {
            key.instruction_latency = weight.instruction;
        }
        if self.keys.has_any(&[SortKey::StageCycles, SortKey::TotalStageCycles]) {
            key.stage_cycles = weight.stage;
        }
        if self.keys.has(SortKey::PhysicalAddress) {
            key.physical_address = sample.physical_address().unwrap_or(0);
        }
        key
    }

    fn stack(&mut self, sample: &Sample, sampled: FrameId) -> u32 {
        self.stack.clear();
        let mut has_sampled = false;
        for (depth, entry) in self.walker.walk(sample).iter().enumerate() {
            let frames = self.frames.on_stack(entry);
            has_sampled |= depth == 0 && frames.contains(&sampled);
            self.stack.extend_from_slice(frames);
        }
        // A precise sample's stack is taken a little later, and a kernel sample's may be the
        // user's part alone.
        if !has_sampled {
            self.stack.insert(0, sampled);
        }
        self.stacks.insert(&self.stack)
    }

    fn add_data(&mut self, key: &mut Key, sample: &Sample) {
        let inferred = || Some(self.inference?.blamed(sample).ok()?.address);
        let Some(address) = sample.address().filter(|address| *address != 0).or_else(inferred)
        else {
            return;
        };
        let place = self.symbols.data_at(sample.space, sample.moment, address);
        let mut frame = data_frame(place.object(), sample.mode());
        let by_symbol = self.keys.has(SortKey::DataSymbol);
        let symbol = place.symbol.filter(|_| by_symbol);
        if let Some((symbol, offset)) = symbol {
            (frame.function, frame.offset) = (Function::Symbol(symbol), offset);
        }
        key.data = self.frames.intern(frame);
        if self.keys.has(SortKey::DataAddress) || (by_symbol && symbol.is_none()) {
            key.address = address;
        } else if self.keys.has(SortKey::CacheLine) {
            key.address = address & !(self.symbols.recording().cache_line_size() - 1);
        }
    }
}

/// Data with no symbol. Its address is in the key, as there are far too many to number.
fn data_frame(object: ObjectId, mode: CpuMode) -> Frame {
    Frame { object, function: Function::Unnamed(0), line: None, offset: 0, mode }
}
