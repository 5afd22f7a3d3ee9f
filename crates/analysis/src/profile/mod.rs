//! Where a recording's samples fall.
//!
//! [`Profile::collect`] reads the recording once. [`Profile::table`] then groups, filters and sorts
//! what it found, as often as a browser likes, and gives call graphs for the rows.

mod calls;
mod collect;
mod sort_key;
mod table;
mod value;

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

pub use calls::{Branch, Direction};
use hwtally_format::data_source::DataSource;
use hwtally_recording::timeline::{ObjectId, Task};
pub use sort_key::SortKey;
pub use table::{ProfileRow, ProfileTable, TableOptions};
pub use value::Value;

use crate::filter::Window;
use crate::frames::{Frame, FrameId, Function, Inlines};
use crate::stack::StackQuality;
use crate::symbols::Symbols;

/// What to read from the recording.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The keys that tables will be sorted by. Threads, objects and symbols are always there.
    pub keys: Vec<SortKey>,
    /// Whether to follow the stacks of events that have them.
    pub stacks: bool,
    /// Whether stacks show inlined functions.
    pub inlines: Inlines,
    /// Whether a sample costs its latency, as in `mem report`, rather than its period.
    pub by_latency: bool,
    /// The part of the recording.
    pub window: Window,
}

/// What some samples add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// How many there are.
    pub samples: u64,
    /// The events that they stand for.
    pub period: u64,
    /// What rows are ranked by: the period, or the latency with at least 1 for each sample.
    pub cost: u64,
}

impl Totals {
    /// Its cost as a percentage of `whole`'s.
    pub fn percent_of(self, whole: Self) -> f64 {
        if whole.cost == 0 { 0.0 } else { 100.0 * self.cost as f64 / whole.cost as f64 }
    }
}

impl std::ops::AddAssign for Totals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.period = self.period.saturating_add(other.period);
        self.cost = self.cost.saturating_add(other.cost);
    }
}

impl std::ops::SubAssign for Totals {
    fn sub_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_sub(other.samples);
        self.period = self.period.saturating_sub(other.period);
        self.cost = self.cost.saturating_sub(other.cost);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |mut sum, totals| {
            sum += totals;
            sum
        })
    }
}

/// The fields of a sample that take few distinct values. Those that no key reads are `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Context {
    task: Task,
    cpu: Option<u32>,
    source: Option<DataSource>,
    data_page_size: Option<u64>,
    code_page_size: Option<u64>,
}

/// Everything that tells samples apart, as integers. What no key reads is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    context: u32,
    frame: FrameId,
    stack: u32,
    /// The data's object, symbol and offset.
    data: FrameId,
    address: u64,
    physical_address: u64,
    latency: u32,
    instruction_latency: u16,
    stage_cycles: u16,
}

/// It is hashed for every sample, so in two words rather than field by field.
impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let code = u64::from(self.frame.0) << 32 | u64::from(self.stack);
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

/// A frame and its caller's node. Node 0 is the empty stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct StackNode {
    parent: u32,
    frame: FrameId,
}

/// A recording, boiled down to its distinct samples.
pub struct Profile<'a> {
    symbols: &'a Symbols<'a>,
    /// Sorted, as are the frames, so that their numbers do not depend on which worker met them.
    contexts: Vec<Context>,
    frames: Vec<Frame>,
    names: Vec<OnceLock<Option<String>>>,
    object_names: Vec<String>,
    /// Each worker's prefix tree, end to end. Tables merge them.
    stacks: Vec<StackNode>,
    /// By event, then by worker.
    entries: Vec<Vec<Vec<(Key, Totals)>>>,
    quality: StackQuality,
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

    /// A frame. Ids are dense, from 0.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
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

    /// An object's short name.
    pub fn object_name(&self, object: ObjectId) -> &str {
        &self.object_names[object.0 as usize]
    }

    /// How well the stacks could be followed.
    pub fn stack_quality(&self) -> StackQuality {
        self.quality
    }
}
