//! Where a recording's samples fall.
//!
//! [`Profile::collect`] reads the recording once. [`Profile::table`] then groups, filters and sorts
//! what it found, as often as a browser likes, and gives call graphs for the rows.

mod call_graph;
mod call_tree;
mod cells;
mod collect;
mod cpu_time;
mod decaying;
mod flame;
mod groups;
mod landed;
mod lanes;
mod names;
mod parent;
mod sort_key;
mod split;
mod table;
mod value;
mod weight;

use std::hash::{Hash, Hasher};
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::OnceLock;

pub use call_graph::{Branch, Direction};
pub use cpu_time::{CountedTime, CpuTime, Unsampled};
pub use decaying::DecayingProfile;
pub use flame::{Cell, Flame, FlameBox, FunctionCost, Part};
use hashbrown::HashMap;
use hwtally_format::data_source::DataSource;
use hwtally_recording::timeline::{Location, ObjectId, Task};
pub(crate) use landed::splits_symbols;
pub use lanes::Lane;
pub use parent::ParentPattern;
pub use sort_key::SortKey;
pub use split::{Slices, Split};
pub use table::{ByMode, ProfileRow, ProfileTable, RowId, TableOptions};
pub use value::Value;
pub use weight::{Totals, Weight};

use crate::filter::{Filter, Window};
use rayon::prelude::*;

use crate::frames::{Frame, FrameId, Function, Inlines, NamedFrame};
use crate::resolve::{StackId, StackQuality, StackStore};
use crate::symbols::{SymbolRef, Symbols};

/// What to read from the recording.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The keys that tables will be sorted by. Threads, objects and symbols are always there.
    pub keys: Vec<SortKey>,
    /// Whether to follow the stacks of events that have them.
    pub stacks: bool,
    /// Whether stacks show inlined functions.
    pub inlines: Inlines,
    /// Whether lines and instructions are those that samples are blamed on, not those they landed on.
    pub blame: bool,
    /// What a sample costs.
    pub weight: Weight,
    /// What keeps samples apart, besides the keys.
    pub split: Split,
    /// The part of the recording.
    pub window: Window,
    /// The samples to read. Unlike a table's filter, it leaves the others out of the totals.
    pub sample_filter: Filter,
    /// Stacks keep at most this many functions, from the inside, with those inlined in them.
    pub max_stack: Option<NonZeroUsize>,
    /// Each branch of a sample's branch stack counts once, in place of the sample.
    pub branches: bool,
    /// What [`SortKey::Parent`] looks for, if not the default.
    pub parent: Option<ParentPattern>,
    /// The nanoseconds in each row of [`SortKey::Time`], if not [`Self::USUAL_TIME_QUANTUM`].
    pub time_quantum: Option<NonZeroU64>,
}

impl Query {
    /// A tenth of a second, as in perf.
    pub const USUAL_TIME_QUANTUM: u64 = 100_000_000;

    /// The start of the row of [`SortKey::Time`] that `time` is in.
    fn quantised(&self, time: u64) -> u64 {
        time - time % self.time_quantum.map_or(Self::USUAL_TIME_QUANTUM, NonZeroU64::get)
    }
}

/// What the CPU said of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct BranchFlags {
    mispredicted: Option<bool>,
    aborted: bool,
    in_transaction: bool,
}

/// The fields of a sample that take few distinct values. Those that no key reads are `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Context {
    task: Task,
    /// Under the query's [`Split`].
    class: u8,
    cpu: Option<u32>,
    source: Option<DataSource>,
    data_page_size: Option<u64>,
    code_page_size: Option<u64>,
    time: Option<u64>,
    parent: Option<SymbolRef>,
    branch: Option<BranchFlags>,
    /// The instruction that made the access, which says what type the data has.
    accessed_at: Option<Location>,
}

/// Everything that tells samples apart, as integers. What no key reads is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    context: u32,
    frame: FrameId,
    stack: StackId,
    /// The data's object, symbol and offset, or the source of a branch.
    data: FrameId,
    address: u64,
    physical_address: u64,
    /// Of the access, or of the block of instructions that a branch ends.
    latency: u32,
    instruction_latency: u16,
    stage_cycles: u16,
}

/// It is hashed for every sample, so in two words rather than field by field.
impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let code = u64::from(self.frame.0) << 32 | u64::from(self.stack.0);
        let rest = self.address.rotate_left(40)
            ^ self.physical_address.rotate_left(20)
            ^ u64::from(self.data.0) << 32;
        let latencies = self.latency
            ^ u32::from(self.instruction_latency) << 16
            ^ u32::from(self.stage_cycles) << 8;
        state.write_u64(code ^ u64::from(latencies) << 44);
        state.write_u64(rest ^ u64::from(self.context));
    }
}

/// The samples of one event that one thread took with one stack.
#[derive(Clone, Debug)]
pub struct Stack {
    /// The thread.
    pub task: Task,
    /// Innermost first. Without call stacks, the sampled frame alone.
    pub frames: Vec<FrameId>,
    /// Their sum.
    pub totals: Totals,
}

/// A recording's samples, summed by everything that a [`Query`] tells them apart by.
pub struct Profile<'a> {
    symbols: &'a Symbols<'a>,
    /// Sorted, as are the frames, so that their numbers do not depend on which worker met them.
    contexts: Vec<Context>,
    frames: Vec<Frame>,
    names: Vec<OnceLock<Option<String>>>,
    object_names: Vec<String>,
    named_frames: OnceLock<Vec<NamedFrame>>,
    stacks: StackStore,
    /// By event, then by worker.
    entries: Vec<Vec<Vec<(Key, Totals)>>>,
    quality: StackQuality,
    filtered_out: u64,
    /// The same samples where they landed, if these are where they are blamed.
    landed: Option<Box<Profile<'a>>>,
    slices: Option<Slices>,
}

impl<'a> Profile<'a> {
    /// The recording's symbols, and through them the recording.
    pub fn symbols(&self) -> &'a Symbols<'a> {
        self.symbols
    }

    /// The indices of the events that have samples in the window.
    pub fn events(&self) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(|event| self.entries_of(*event).next().is_some())
    }

    fn entries_of(&self, event: usize) -> impl Iterator<Item = &(Key, Totals)> {
        self.entries[event].iter().flatten()
    }

    /// The slice of time that a context is in, or 0 if the profile is not split by time.
    fn slice(&self, context: Context) -> u8 {
        if self.slices.is_some() { context.class } else { 0 }
    }

    /// A frame. Ids are dense, from 0.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    /// Every frame, by id.
    pub(crate) fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The demangled name of a frame's function.
    pub fn name(&self, id: FrameId) -> Option<&str> {
        self.names[id.0 as usize].get_or_init(|| self.frame(id).name(self.symbols)).as_deref()
    }

    /// A frame's name as call graphs show it, or its address if it has none.
    pub fn label(&self, id: FrameId) -> String {
        let name = self.name(id).unwrap_or_default();
        let frame = self.frame(id);
        match frame.function {
            Function::Symbol(_) => name.to_owned(),
            Function::Inlined(_) => format!("{name} (inlined)"),
            Function::Unnamed(_) => {
                frame.address().map_or_else(|| "[unknown]".to_owned(), |at| format!("{at:#x}"))
            }
        }
    }

    /// Every frame with its names, by id.
    pub fn named_frames(&self) -> &[NamedFrame] {
        let name = |frame| NamedFrame::new(self.symbols, frame);
        self.named_frames.get_or_init(|| self.frames.par_iter().map(name).collect())
    }

    /// The sum of an event's samples.
    pub fn total(&self, event: usize) -> Totals {
        self.entries_of(event).map(|(_, totals)| *totals).sum()
    }

    /// How many samples in the window [`Query::sample_filter`] left out.
    pub(crate) fn filtered_out(&self) -> u64 {
        self.filtered_out
    }

    /// An event's distinct stacks, in an order that does not depend on the number of workers.
    pub fn stacks(&self, event: usize) -> Vec<Stack> {
        let mut sums: HashMap<(Task, Vec<FrameId>), Totals> = HashMap::new();
        for (key, totals) in self.entries_of(event) {
            let mut frames = Vec::from_iter(self.stacks.walk(key.stack).map(|(_, frame)| frame));
            frames.extend((key.stack == StackId::EMPTY).then_some(key.frame));
            *sums.entry((self.contexts[key.context as usize].task, frames)).or_default() += *totals;
        }
        let mut stacks: Vec<_> = sums
            .into_iter()
            .map(|((task, frames), totals)| Stack { task, frames, totals })
            .collect();
        stacks.sort_unstable_by(|a, b| (a.task, &a.frames).cmp(&(b.task, &b.frames)));
        stacks
    }

    /// An object's short name.
    pub fn object_name(&self, object: ObjectId) -> &str {
        &self.object_names[object.0 as usize]
    }

    /// How well the stacks could be followed.
    pub fn stack_quality(&self) -> StackQuality {
        self.quality
    }
}
