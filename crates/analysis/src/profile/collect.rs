//! Folds samples into each worker's integer tables, then gives all workers one numbering.

use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_recording::ByThread;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, MappedObject, ObjectId, Task};

use super::parent::ParentFinder;
use super::sort_key::{IN_CONTEXT, KeySet, PER_SAMPLE};
use super::{BranchFlags, Context, Key, Profile, Query, SortKey, Split, TableOptions, Totals};
use crate::filter::SampleFilter;
use crate::frames::{Detail, Frame, FrameId, Function};
use crate::inference::Inference;
use crate::resolve::{Data, Resolver, StackId, StackInterner};
use crate::symbols::Symbols;
use crate::{IndexMap, IndexSet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// No binary is opened.
    NoCode,
    /// Sampled functions, and the stacks of events that were recorded with call graphs.
    Code,
    /// Also what can be unwound from the few bytes of stack that inference records.
    AnyStacks,
}

impl<'a> Profile<'a> {
    /// Reads the recording of `symbols`.
    pub fn collect(symbols: &'a Symbols<'a>, query: &Query) -> Self {
        Self::read(symbols, query, Reading::Code)
    }

    /// As [`Self::collect`], with a stack for every sample, however little of one it has.
    pub(crate) fn collect_any_stacks(symbols: &'a Symbols<'a>, query: &Query) -> Self {
        Self::read(symbols, query, Reading::AnyStacks)
    }

    /// As [`Self::collect`], for tables of `options` alone. Code is not looked up unless it needs that.
    pub fn collect_for(symbols: &'a Symbols<'a>, query: &Query, options: &TableOptions) -> Self {
        let filters_code = options.filter.judges_code();
        let shows_code = query.stacks || KeySet::of(&options.keys).reads(SampleType::IP);
        Self::read(
            symbols,
            query,
            if filters_code || shows_code { Reading::Code } else { Reading::NoCode },
        )
    }

    fn read(symbols: &'a Symbols<'a>, query: &Query, reading: Reading) -> Self {
        let reads_address = KeySet::of(&query.keys).reads(SampleType::ADDR);
        // Where addresses cannot be inferred either, they are simply unknown.
        let inference = reads_address.then(|| Inference::if_needed(symbols).ok()?).flatten();
        if reading != Reading::NoCode && symbols.recording().is_read_in_parallel() {
            load_common_symbols(symbols, query);
        }
        let start = || Worker::new(symbols, query, reading, inference.as_ref());
        let workers = symbols.recording().fold(
            start,
            #[inline(always)]
            |worker, sample| worker.add(sample),
        );
        let frames = sorted(workers.iter().flat_map(|worker| worker.resolver.frames().cloned()));
        let contexts = sorted(workers.iter().flat_map(|worker| worker.contexts.iter().copied()));
        let mut profile = Self::without_entries(symbols, frames, contexts);
        if let Split::Time(slices) = &query.split {
            profile.slices = Some(slices.clone());
        }
        let has_blamed = workers.iter().any(|worker| worker.resolver.has_blamed());
        workers.into_iter().for_each(|worker| profile.absorb(worker));
        profile.landed = query
            .for_landed()
            .filter(|_| has_blamed)
            .map(|raw| Self::read(symbols, &raw, reading).into());
        profile
    }

    /// `frames` and `contexts` must be sorted.
    pub(super) fn without_entries(
        symbols: &'a Symbols<'a>,
        frames: Vec<Frame>,
        contexts: Vec<Context>,
    ) -> Self {
        let recording = symbols.recording();
        Self {
            symbols,
            names: frames.iter().map(|_| Default::default()).collect(),
            object_names: recording.timeline().objects().map(MappedObject::name).collect(),
            frames,
            contexts,
            named_frames: Default::default(),
            stacks: Default::default(),
            filtered_out: 0,
            landed: None,
            slices: None,
            entries: vec![Vec::new(); recording.events().len()],
            quality: Default::default(),
        }
    }

    fn absorb(&mut self, mut worker: Worker) {
        (0..SLOTS).for_each(|slot| worker.flush_slot(slot));
        let frames = renumbering(worker.resolver.frames(), &self.frames);
        let frame = |id: FrameId| FrameId(frames[id.0 as usize]);
        let contexts = renumbering(worker.contexts.iter(), &self.contexts);
        let stack = self.stacks.append(worker.stacks, frame);
        for (all, entries) in self.entries.iter_mut().zip(worker.entries) {
            let renumbered = entries.into_iter().map(|(key, totals)| {
                let (context, stack) = (contexts[key.context as usize], stack(key.stack));
                (
                    Key { context, stack, frame: frame(key.frame), data: frame(key.data), ..key },
                    totals,
                )
            });
            let mut renumbered: Vec<_> = renumbered.collect();
            renumbered.shrink_to_fit();
            all.push(renumbered);
        }
        self.quality.add(worker.resolver.quality());
        self.filtered_out += worker.filtered_out;
    }
}

/// All workers need the same few symbol tables first, and would wait while one of them read each.
fn load_common_symbols(symbols: &Symbols, query: &Query) {
    let (recording, mut common) = (symbols.recording(), IndexMap::default());
    let mut filter = SampleFilter::new(symbols, &query.window, &query.sample_filter);
    recording.preview(|sample| {
        if !sample.is_about_waits() && filter.allows(sample) {
            let location = recording.locate(sample);
            common.insert(location.object, location);
        }
    });
    recording.for_each_job(&Vec::from_iter(common.into_values()), |at| _ = symbols.symbol_at(*at));
}

pub(super) fn sorted<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

pub(super) fn renumbering<'a, T: Ord + 'a>(
    own: impl Iterator<Item = &'a T>,
    all: &[T],
) -> Vec<u32> {
    own.map(|value| all.partition_point(|other| other < value) as u32).collect()
}

const TYPE_KEYS: &[SortKey] = &[SortKey::Type, SortKey::TypeOffset];
const SLOTS: usize = 1 << 14;

/// A direct-mapped cache in front of the hash table, for samples with no stack and no data.
/// One thread's functions get neighbouring slots, and so do not displace each other.
#[derive(Clone, Copy, Default)]
struct Slot {
    event: u32,
    context: u32,
    frame: FrameId,
    totals: Totals,
}

struct Worker<'a> {
    symbols: &'a Symbols<'a>,
    query: &'a Query,
    filter: SampleFilter<'a>,
    filtered_out: u64,
    keys: KeySet,
    reading: Reading,
    reads_source: bool,
    reads_address: bool,
    inference: Option<&'a Inference<'a>>,
    reads_access: bool,
    resolver: Resolver<'a>,
    contexts: IndexSet<Context>,
    /// Whether the keys read nothing of a context but its thread, so that it can be cached by thread.
    context_is_task: bool,
    known_contexts: ByThread<(Task, u32)>,
    parents: Option<ParentFinder<'a>>,
    stacks: StackInterner,
    slots: Vec<Slot>,
    entries: Vec<IndexMap<Key, Totals>>,
}

impl<'a> Worker<'a> {
    fn new(
        symbols: &'a Symbols<'a>,
        query: &'a Query,
        reading: Reading,
        inference: Option<&'a Inference<'a>>,
    ) -> Self {
        let keys = KeySet::of(&query.keys);
        let detail = Detail {
            lines: keys.has_any(&[SortKey::Srcline, SortKey::Srcfile]),
            offsets: keys.has(SortKey::Instruction),
            inlines: query.inlines,
        };
        let mut resolver = Resolver::new(symbols, detail, inference);
        if query.blame {
            resolver = resolver.blaming();
        }
        resolver.intern(no_frame());
        Self {
            symbols,
            query,
            filter: SampleFilter::new(symbols, &query.window, &query.sample_filter),
            filtered_out: 0,
            keys,
            reading,
            reads_source: keys.reads(SampleType::DATA_SRC),
            reads_address: keys.reads(SampleType::ADDR),
            inference,
            reads_access: keys.reads(PER_SAMPLE),
            resolver,
            contexts: IndexSet::default(),
            context_is_task: !keys.reads(IN_CONTEXT)
                && !keys.has_any(TYPE_KEYS)
                && query.split.is_none(),
            known_contexts: ByThread::default(),
            parents: keys
                .has(SortKey::Parent)
                .then(|| ParentFinder::new(symbols, query.parent.clone().unwrap_or_default())),
            stacks: StackInterner::new(),
            slots: vec![Slot::default(); SLOTS],
            entries: vec![IndexMap::default(); symbols.recording().events().len()],
        }
    }

    #[inline(always)]
    fn add(&mut self, sample: &Sample) {
        if !self.filter.allows(sample) {
            self.filtered_out += u64::from(self.query.window.holds(sample));
            return;
        }
        if self.query.branches {
            return self.add_branches(sample);
        }
        let frame = if self.reading != Reading::NoCode {
            self.resolver.sampled(sample)
        } else {
            FrameId(0)
        };
        let context = match *self.known_contexts.slot(sample.task.tid) {
            Some((task, context)) if task == sample.task => context,
            _ => self.context(sample),
        };
        let has_stack = self.query.stacks
            && (sample.callchain().is_some() || self.reading == Reading::AnyStacks);
        let totals = Totals::of(sample, self.query.weight);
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
            self.flush_slot(index);
            self.slots[index] = Slot { event, context, frame, totals: Totals::default() };
        }
        self.slots[index].totals += totals;
    }

    #[inline(never)]
    fn add_in_full(&mut self, sample: &Sample, key: Key, has_stack: bool, totals: Totals) {
        let stack = match has_stack {
            true => self.stacks.intern(match self.query.max_stack {
                None => self.resolver.stack(sample, key.frame),
                Some(most) => self.resolver.innermost(sample, key.frame, most),
            }),
            false => StackId::EMPTY,
        };
        let key = self.with_access(Key { stack, ..key }, sample);
        *self.entries[sample.event].entry(key).or_default() += totals;
    }

    #[inline(never)]
    fn add_branches(&mut self, sample: &Sample) {
        let of_sample = self.context(sample) as usize;
        let has_flags =
            self.keys.has_any(&[SortKey::Mispredicted, SortKey::Aborted, SortKey::InTransaction]);
        for branch in sample.branches().into_iter().flatten() {
            let flags = has_flags.then_some(BranchFlags {
                mispredicted: (branch.mispredicted || branch.predicted)
                    .then_some(branch.mispredicted),
                aborted: branch.aborted,
                in_transaction: branch.in_transaction,
            });
            let context = Context { branch: flags, ..self.contexts[of_sample] };
            let key = Key {
                context: self.contexts.insert_full(context).0 as u32,
                frame: self.resolver.branch_end(sample, branch.to),
                data: self.resolver.branch_end(sample, branch.from),
                latency: if self.keys.has(SortKey::BranchCycles) {
                    branch.cycles.into()
                } else {
                    0
                },
                ..Key::default()
            };
            *self.entries[sample.event].entry(key).or_default() +=
                Totals { samples: 1, period: 1, cost: 1 };
        }
    }

    #[inline(never)]
    fn flush_slot(&mut self, index: usize) {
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
            class: self.query.split.class(sample, self.query.weight),
            cpu: sample.cpu().filter(|_| wanted(SortKey::Cpu)),
            source: sample.data_source().filter(|_| self.reads_source),
            data_page_size: sample.data_page_size().filter(|_| wanted(SortKey::DataPageSize)),
            code_page_size: sample.code_page_size().filter(|_| wanted(SortKey::CodePageSize)),
            time: sample
                .time()
                .filter(|_| wanted(SortKey::Time))
                .map(|at| self.query.quantised(at)),
            parent: self.parents.as_mut().and_then(|parents| parents.parent_of(sample)),
            branch: None,
            accessed_at: self.keys.has_any(TYPE_KEYS).then(|| self.accessed_at(sample)).flatten(),
        };
        let index = self.contexts.insert_full(context).0 as u32;
        *self.known_contexts.slot(sample.task.tid) =
            self.context_is_task.then_some((sample.task, index));
        index
    }

    /// A type needs no address, so an access that overwrote its own has one too.
    fn accessed_at(&self, sample: &Sample) -> Option<Location> {
        let recorded = || {
            let (instruction, is_exact) =
                self.resolver.access(sample).ok()?.instruction(self.symbols, sample);
            is_exact.then_some(instruction)
        };
        self.inference.map_or_else(recorded, |inference| inference.blamed_instruction(sample))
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

    fn add_data(&mut self, key: &mut Key, sample: &Sample) {
        let Ok(access) = self.resolver.access(sample) else { return };
        let Some(address) = access.address else { return };
        let (data, by_symbol) =
            (access.data(self.symbols, sample), self.keys.has(SortKey::DataSymbol));
        let mut frame = data_frame(data.object(), sample.mode());
        if let Data::Global(symbol, offset) = data
            && by_symbol
        {
            (frame.function, frame.offset) = (Function::Symbol(symbol), offset);
        }
        key.data = self.resolver.intern(frame);
        if self.keys.has(SortKey::DataAddress) || (by_symbol && !matches!(data, Data::Global(..))) {
            key.address = address;
        } else if self.keys.has(SortKey::CacheLine) {
            key.address = address & !(self.symbols.recording().cache_line_size() - 1);
        }
    }
}

/// Frame 0, which stands for no frame in keys and in the empty stack.
pub(super) fn no_frame() -> Frame {
    data_frame(ObjectId::UNKNOWN, CpuMode::Unknown)
}

/// Data with no symbol. Its address is in the key, as there are far too many to number.
fn data_frame(object: ObjectId, mode: CpuMode) -> Frame {
    Frame { object, function: Function::Unnamed(0), line: None, offset: 0, mode }
}
