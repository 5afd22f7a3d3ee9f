//! The samples that an export is of: summed into a profile, or one by one in time order.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use hwtally_format::data_source::DataSource;
use hwtally_format::sample::Weight as Latencies;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{ObjectId, Task};

use crate::IndexSet;
use crate::filter::SampleFilter;
use crate::frames::{Detail, FrameId, NamedFrame};
use crate::inference::Inference;
use crate::profile::{Profile, Query, Slices, SortKey, Split, Totals, Weight};
use crate::resolve::{Access, Data, Resolver, StackQuality};
use crate::symbols::{SymbolRef, Symbols};

/// A walk through a large array has a name for every element, so the cache of them is bounded.
const MOST_VARIABLES: usize = 1 << 16;

/// How much to look up about each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// Functions.
    Functions,
    /// Source lines too.
    Lines,
    /// The variables behind data addresses too. Under [`Weight::Latency`], addresses are inferred
    /// if none were recorded.
    Data,
}

/// One sample.
#[derive(Clone, Debug)]
pub struct ResolvedSample {
    /// The index of its event.
    pub event: usize,
    /// What it counts for.
    pub totals: Totals,
    /// Nanoseconds on the recording's clock.
    pub time: Option<u64>,
    /// For how many nanoseconds its thread had been blocked, if it ends a wait.
    pub blocked_ns: Option<u64>,
    /// Its thread.
    pub task: Task,
    /// Its CPU.
    pub cpu: Option<u32>,
    /// The instruction's address.
    pub ip: Option<u64>,
    /// The symbol that it is charged to, which is never an inlined function.
    pub frame: FrameId,
    /// Its memory access.
    pub access: Access,
    /// The physical address of that.
    pub physical_address: Option<u64>,
    /// The variable, under [`Lookup::Data`].
    pub variable: Option<Arc<str>>,
    /// What is mapped there, under [`Lookup::Data`].
    pub data_object: Option<ObjectId>,
    /// Where it was served from.
    pub source: Option<DataSource>,
    /// Its latencies, which are 0 where unknown.
    pub latencies: Latencies,
}

/// The chosen samples of a recording.
pub struct Samples<'a> {
    /// The recording and its names.
    pub symbols: &'a Symbols<'a>,
    /// Which samples, and what they cost. Its keys are ignored, and stacks are always followed.
    pub query: Query,
    /// How many the last pass visited.
    pub visited: u64,
    /// How many it found inside the window, but the filter hid.
    pub hidden: u64,
    /// How well it could follow their stacks.
    pub quality: StackQuality,
}

impl<'a> Samples<'a> {
    /// Reads nothing yet.
    pub fn new(symbols: &'a Symbols<'a>, query: Query) -> Self {
        Self { symbols, query, visited: 0, hidden: 0, quality: StackQuality::default() }
    }

    /// Sums the samples by thread and stack.
    pub fn profile(&mut self, lookup: Lookup) -> Profile<'a> {
        let keys = Vec::from_iter((lookup >= Lookup::Lines).then_some(SortKey::Srcline));
        self.collect(Query { keys, ..self.query.clone() })
    }

    /// Sums them by slice of time too, if they have times.
    pub fn profile_over_time(&mut self) -> Profile<'a> {
        let slices = Slices::of(self.symbols.recording(), &self.query.window);
        let split = slices.map_or(Split::None, Split::Time);
        self.collect(Query { keys: Vec::new(), split, ..self.query.clone() })
    }

    fn collect(&mut self, query: Query) -> Profile<'a> {
        let profile = Profile::collect_any_stacks(self.symbols, &Query { stacks: true, ..query });
        self.visited = profile.events().map(|event| profile.total(event).samples).sum();
        (self.hidden, self.quality) = (profile.filtered_out(), profile.stack_quality());
        profile
    }

    /// Gives `visit` each sample, its stack from the inside out, and the frames so far by id.
    /// Frames are numbered as they first appear, so nothing depends on the number of workers.
    pub fn each<Error: Send>(
        &mut self,
        lookup: Lookup,
        mut visit: impl FnMut(&ResolvedSample, &[FrameId], &[NamedFrame]) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (symbols, query, names_data) = (self.symbols, &self.query, lookup == Lookup::Data);
        let infers = names_data && query.weight == Weight::Latency;
        let inference = infers.then(|| Inference::if_needed(symbols).ok()?).flatten();
        let detail =
            Detail { lines: lookup >= Lookup::Lines, offsets: false, inlines: query.inlines };
        let start = || Worker {
            symbols,
            query,
            names_data,
            filter: SampleFilter::new(symbols, &query.window, &query.sample_filter),
            resolver: Resolver::new(symbols, detail, inference.as_ref()),
            variables: HashMap::new(),
            batch: Vec::new(),
            stacks: Vec::new(),
            ids: Vec::new(),
            hidden: 0,
        };
        let (mut frames, mut named, mut visited) = (IndexSet::default(), Vec::new(), 0);
        let workers = symbols.recording().in_order(start, Worker::add, |worker| {
            let Worker { resolver, batch, stacks, ids, .. } = worker;
            for id in ids.len()..resolver.frames().len() {
                let frame = resolver.frame(FrameId(id as u32));
                let (index, is_new) = frames.insert_full(frame.clone());
                named.extend(is_new.then(|| NamedFrame::new(symbols, frame)));
                ids.push(FrameId(index as u32));
            }
            stacks.iter_mut().for_each(|frame| *frame = ids[frame.0 as usize]);
            for (mut sample, stack) in batch.drain(..) {
                sample.frame = ids[sample.frame.0 as usize];
                visit(&sample, &stacks[stack], &named)?;
                visited += 1;
            }
            stacks.clear();
            Ok(())
        })?;
        (self.visited, self.hidden, self.quality) = (visited, 0, StackQuality::default());
        for worker in workers {
            self.hidden += worker.hidden;
            self.quality.add(worker.resolver.quality());
        }
        Ok(())
    }

    /// A sample's time in nanoseconds since 1970, if the recording relates the two clocks.
    pub fn wall_time(symbols: &Symbols, time: u64) -> Option<i64> {
        let (wall, clock) = symbols.recording().header().features.wall_clock?;
        (i128::from(wall) + i128::from(time) - i128::from(clock)).try_into().ok()
    }
}

/// Resolves one batch of samples after another, beside other workers.
struct Worker<'a> {
    symbols: &'a Symbols<'a>,
    query: &'a Query,
    names_data: bool,
    filter: SampleFilter<'a>,
    resolver: Resolver<'a>,
    variables: HashMap<(SymbolRef, u64), Arc<str>>,
    /// Each sample with its part of `stacks`.
    batch: Vec<(ResolvedSample, Range<usize>)>,
    stacks: Vec<FrameId>,
    /// The id that all workers share, for each of the resolver's frames.
    ids: Vec<FrameId>,
    hidden: u64,
}

impl Worker<'_> {
    fn add(&mut self, sample: &Sample) {
        if !self.filter.allows(sample) {
            self.hidden += u64::from(self.query.window.holds(sample));
            return;
        }
        let (frame, start) = (self.resolver.sampled(sample), self.stacks.len());
        self.stacks.extend_from_slice(self.resolver.stack(sample, frame));
        let access = self.resolver.access(sample).unwrap_or_default();
        let data = self.names_data.then(|| access.data(self.symbols, sample));
        let resolved = ResolvedSample {
            event: sample.event,
            totals: Totals::of(sample, self.query.weight),
            time: sample.time(),
            blocked_ns: sample.is_about_waits().then(|| sample.period()),
            task: sample.task,
            cpu: sample.cpu().filter(|cpu| *cpu != u32::MAX),
            ip: sample.ip(),
            frame,
            access,
            physical_address: sample.physical_address().filter(|address| *address != 0),
            variable: data.and_then(|data| self.variable(data)),
            data_object: data.map(Data::object).filter(|object| *object != ObjectId::UNKNOWN),
            source: sample.data_source(),
            latencies: sample.weight().unwrap_or_default(),
        };
        self.batch.push((resolved, start..self.stacks.len()));
    }

    fn variable(&mut self, data: Data) -> Option<Arc<str>> {
        let Data::Global(symbol, offset) = data else { return None };
        if self.variables.len() == MOST_VARIABLES {
            self.variables.clear();
        }
        let name = || self.symbols.data_name(symbol, offset).into();
        Some(Arc::clone(self.variables.entry((symbol, offset)).or_insert_with(name)))
    }
}
