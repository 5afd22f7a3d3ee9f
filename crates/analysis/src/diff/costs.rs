//! One recording's costs by name. They outlive the recording, so that many can be read in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use hwtally_format::attr::{Attr, AttrFlags};
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::ObjectId;

use super::bursts::Course;
use super::key::{CodeName, FunctionKey, Naming, RowKey};
use super::lines::LineSizes;
use crate::profile::{Flame, Part, Query, SortKey, TableOptions, Totals};
use crate::symbols::Symbols;

/// What to read from each recording.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The samples.
    pub query: Query,
    /// The rows.
    pub options: TableOptions,
    /// What makes two rows one.
    pub naming: Naming,
    /// Whether to keep each event's flame graph.
    pub flames: bool,
    /// Whether other recordings will show the noise, so that it need not be judged from this one.
    pub has_repeats: bool,
}

/// What a cost is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Nanoseconds for which threads were blocked.
    BlockedTime,
    /// Events.
    Events,
    /// Cycles of latency.
    Latency,
}

impl Measure {
    /// The name of its unit.
    pub fn unit(self) -> &'static str {
        match self {
            Self::CpuTime | Self::BlockedTime => "ns",
            Self::Events => "events",
            Self::Latency => "cycles",
        }
    }
}

/// Some samples, and how uncertain their cost is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// Their sum.
    pub totals: Totals,
    /// What sampling adds to the variance of their cost.
    pub variance: f64,
}

impl Amount {
    /// For samples of about one cost. Each stands for that much, and is taken by chance, so the
    /// variance is the sum of the squares of their costs.
    pub(super) fn of_alike(totals: Totals) -> Self {
        Self { totals, variance: (totals.cost as f64).powi(2) / totals.samples.max(1) as f64 }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.totals += other.totals;
        self.variance += other.variance;
    }
}

/// What a row cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowCost {
    /// The samples taken right here.
    pub own: Amount,
    /// Those taken here or in its callees, if the options ask for children; else its own.
    pub with_children: Amount,
    /// The privilege level of its code, if the keys tell.
    pub mode: Option<CpuMode>,
    /// What its waits have in common, if it is of waits.
    pub wait: Option<WaitKind>,
}

/// What holds for all of some waits.
#[derive(Clone, Copy, Debug)]
pub struct WaitKind {
    /// They did not slow the program.
    pub is_idle: bool,
    /// Only time had to pass.
    pub is_sleep: bool,
}

impl WaitKind {
    pub(super) fn of_both(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| Self {
            is_idle: one.is_idle && other.is_idle,
            is_sleep: one.is_sleep && other.is_sleep,
        })
    }
}

impl AddAssign for RowCost {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.with_children += other.with_children;
        self.mode = self.mode.or(other.mode);
        self.wait = WaitKind::of_both(self.wait, other.wait);
    }
}

/// One event's costs.
#[derive(Clone, Debug)]
pub struct EventCosts {
    /// The event.
    pub name: String,
    /// What its costs are of.
    pub measure: Measure,
    /// All its samples in the window.
    pub total: Totals,
    /// Those that the filter lets through.
    pub shown: Amount,
    /// Whether rows have the cost of their callees.
    pub has_children: bool,
    /// The rows.
    pub rows: BTreeMap<RowKey, RowCost>,
    /// Its stacks, if they were asked for.
    pub flame: Option<Flame>,
    pub(super) attr: Attr,
    /// The amount by which any row is taken to vary between runs.
    pub(super) least_spread: f64,
    /// The same samples by function, under [`Naming::Portable`].
    pub(super) functions: BTreeMap<FunctionKey, RowCost>,
    /// The same over time, if the machine's speed bears on them.
    pub(super) courses: BTreeMap<FunctionKey, Course>,
}

impl EventCosts {
    pub(super) fn has_kernel(&self) -> bool {
        !self.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)
    }

    fn is_like(&self, other: &Self) -> bool {
        are_alike((&self.name, self.measure), (&other.name, other.measure))
    }

    /// Whether a machine that runs more slowly gives more of it.
    pub(super) fn follows_speed(&self) -> bool {
        matches!(self.measure, Measure::CpuTime | Measure::Latency)
            || stem(&self.name).contains("cycles")
    }
}

/// Whether two events count the same thing, though perhaps at other privilege levels.
pub(super) fn are_alike(one: (&str, Measure), other: (&str, Measure)) -> bool {
    one.1 == other.1 && (one.1 == Measure::CpuTime || stem(one.0) == stem(other.0))
}

/// An event's name without its modifiers. A tracepoint's colon has none after it.
fn stem(name: &str) -> &str {
    let are_modifiers = |text: &str| text.chars().all(|letter| "ukhIGHpPSDWe".contains(letter));
    name.rsplit_once([':', '/'])
        .filter(|(_, end)| are_modifiers(end))
        .map_or(name, |(stem, _)| stem)
}

/// One recording's costs.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    /// What to call the recording.
    pub name: String,
    /// The nanoseconds from its first sample to its last, if they have times.
    pub length: Option<u64>,
    /// Each event that has samples, or else the first; then its waits, if it has any.
    pub events: Vec<EventCosts>,
    /// How to get the names and the stacks that it lacks.
    pub warnings: Vec<String>,
    /// For each object with samples, what tells its build from others.
    pub(super) builds: BTreeMap<String, Option<String>>,
    /// The threads' names.
    pub(super) comms: BTreeSet<String>,
    pub(super) lines: LineSizes,
}

impl Request {
    /// The keys that rows are read with. A line is found in another build through its function,
    /// and the kernel's part of any row through its binary.
    pub(super) fn keys(&self) -> Vec<SortKey> {
        let mut keys = self.options.keys.clone();
        if self.naming == Naming::Portable && keys.contains(&SortKey::Srcline) {
            keys.push(SortKey::Symbol);
        } else if self.naming == Naming::Portable && !self.options.children {
            keys.push(SortKey::Dso);
        }
        keys
    }
}

impl Costs {
    /// Notes the build that a function is in, and a thread that ran it.
    pub(super) fn note(
        &mut self,
        symbols: &Symbols,
        function: &FunctionKey,
        object: ObjectId,
        comm: String,
    ) {
        let recorded = symbols.recording().timeline().object(object).build_id;
        let found = || Some(symbols.elf(object)?.build_id()?.to_string());
        if let Some(name) = function.object.clone() {
            self.builds
                .entry(name)
                .or_insert_with(|| recorded.map(|id| id.to_string()).or_else(found));
        }
        self.comms.insert(comm);
    }
}

/// A stripped function's label is only its offset, until its binary's final name is known.
pub(super) fn portable_part(FunctionKey { object, name }: FunctionKey, kernel: bool) -> Part {
    let inlined = matches!(name, CodeName::Inlined(_));
    let (label, named) = match name {
        CodeName::Symbol(name) | CodeName::Inlined(name) => (name, true),
        CodeName::Stripped(offset) => (offset, false),
        CodeName::Address(_) | CodeName::Unnamed => (String::new(), false),
    };
    Part::Code { label, object, kernel, inlined, named }
}

/// For each distinct event, its costs in every recording that has it. Events of one name are the
/// same; failing that, those that differ only in their modifiers.
pub(super) fn by_event<'c>(recordings: &[&'c Costs]) -> Vec<Vec<Option<&'c EventCosts>>> {
    let mut events: Vec<Vec<Option<&EventCosts>>> = Vec::new();
    for (nth, costs) in recordings.iter().enumerate() {
        let mut left = Vec::from_iter(&costs.events);
        let same_name = |one: &EventCosts, other: &EventCosts| one.name == other.name;
        for matches in [same_name, EventCosts::is_like] {
            left.retain(|event| {
                let fits = |known: &&mut Vec<Option<&EventCosts>>| {
                    known[nth].is_none() && known.iter().flatten().any(|it| matches(it, event))
                };
                events.iter_mut().find(fits).map(|known| known[nth] = Some(event)).is_none()
            });
        }
        for event in left {
            let mut known = vec![None; recordings.len()];
            known[nth] = Some(event);
            events.push(known);
        }
    }
    events
}
