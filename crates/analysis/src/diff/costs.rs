//! One recording's costs by name. They outlive the recording, so that many can be read in turn.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::ObjectId;

use super::key::{CodeName, FunctionKey, Naming, RowKey};
use super::lines::{self, LineSizes};
use crate::frames::FrameId;
use crate::profile::{
    Flame, Part, Profile, ProfileTable, Query, SortKey, Split, TableOptions, Totals, Weight,
};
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
}

/// What a cost is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Events.
    Events,
    /// Cycles of latency.
    Latency,
}

impl Measure {
    /// The name of its unit.
    pub fn unit(self) -> &'static str {
        match self {
            Self::CpuTime => "ns",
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
}

impl AddAssign for RowCost {
    fn add_assign(&mut self, other: Self) {
        self.own += other.own;
        self.with_children += other.with_children;
        self.mode = self.mode.or(other.mode);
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
    /// The same samples by function, under [`Naming::Portable`].
    pub(super) functions: BTreeMap<FunctionKey, RowCost>,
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
        self.measure != Measure::Events || stem(&self.name).contains("cycles")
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
    /// Each event that was sampled, even if it got no samples.
    pub events: Vec<EventCosts>,
    /// How to get the names and the stacks that it lacks.
    pub warnings: Vec<String>,
    /// For each object with samples, what tells its build from others.
    pub(super) builds: BTreeMap<String, Option<String>>,
    /// The threads' names.
    pub(super) comms: Vec<String>,
    pub(super) lines: LineSizes,
}

impl Request {
    /// The keys that rows are read with. A line is found in another build through its function.
    fn keys(&self) -> Vec<SortKey> {
        let mut keys = self.options.keys.clone();
        let follows_lines = self.naming == Naming::Portable && keys.contains(&SortKey::Srcline);
        keys.extend(follows_lines.then_some(SortKey::Symbol));
        keys
    }
}

impl Costs {
    /// Reads the recording of `symbols`.
    pub fn read(name: &str, symbols: &Symbols, request: &Request) -> Self {
        let (recording, keys) = (symbols.recording(), request.keys());
        let query = Query {
            keys: keys.clone(),
            stacks: request.options.children || request.flames,
            branches: request.query.branches
                || keys.iter().any(|key| key.field() == SampleType::BRANCH_STACK),
            split: Split::Magnitude,
            ..request.query.clone()
        };
        let profile = match request.flames {
            true => Profile::collect_any_stacks(symbols, &query),
            false => Profile::collect(symbols, &query),
        };
        let length = query.window.span(recording).map(|span| span.end() - span.start());
        let mut costs = Self { name: name.to_owned(), length, ..Self::default() };
        let is_sampled = |event: &usize| {
            recording.statistics().samples[*event] > 0
                || (*event == 0 && recording.sampled_events().next().is_none())
        };
        for event in (0..recording.events().len()).filter(is_sampled) {
            let table = profile
                .table(event, &TableOptions { keys: keys.clone(), ..request.options.clone() });
            let mut read = event_costs(&table, request);
            if request.naming == Naming::Portable {
                read.functions = costs.functions(&profile, event, request);
                costs.lines.extend(lines::sizes(&table));
            }
            costs.events.push(read);
        }
        costs.comms.sort();
        costs.comms.dedup();
        costs.warnings = profile.stack_quality().warnings();
        costs.warnings.extend(profile.naming_advice());
        costs
    }

    /// It also notes the builds and the threads that it meets.
    fn functions(
        &mut self,
        profile: &Profile,
        event: usize,
        request: &Request,
    ) -> BTreeMap<FunctionKey, RowCost> {
        let (keys, filter) = (vec![SortKey::Comm, SortKey::Symbol], request.options.filter.clone());
        let table = profile.table(event, &TableOptions { keys, filter, ..request.options });
        let timeline = profile.symbols().recording().timeline();
        let mut functions = BTreeMap::<_, RowCost>::new();
        for row in &table.rows {
            let (id, own) = (table.frame(row), Amount::of_alike(row.own));
            let (function, frame) = (Naming::Portable.function(profile, id), profile.frame(id));
            if let Some(object) = function.object.clone() {
                self.builds.entry(object).or_insert_with(|| build(profile, frame.object));
            }
            self.comms.push(timeline.comm(table.task(row)).into());
            let cost = RowCost { own, with_children: own, mode: Some(frame.mode) };
            *functions.entry(function).or_default() += cost;
        }
        functions
    }
}

fn build(profile: &Profile, object: ObjectId) -> Option<String> {
    let symbols = profile.symbols();
    let recorded = symbols.recording().timeline().object(object).build_id;
    let found = || Some(symbols.elf(object)?.build_id()?.to_string());
    recorded.map(|id| id.to_string()).or_else(found)
}

fn event_costs(table: &ProfileTable, request: &Request) -> EventCosts {
    let (profile, naming) = (table.profile, request.naming);
    let attr = profile.symbols().recording().events()[table.event].attr;
    let is_code =
        |key: &SortKey| matches!(key.base(), SortKey::Dso | SortKey::Symbol | SortKey::Instruction);
    let has_mode = table.options.keys.iter().any(is_code);
    let (mut rows, mut shown) = (BTreeMap::<_, RowCost>::new(), Amount::default());
    for row in &table.rows {
        let [own, with_children] = [row.own, table.rank(row)].map(Amount::of_alike);
        shown += own;
        let cost = RowCost { own, with_children, mode: has_mode.then(|| table.mode(row)) };
        *rows.entry(naming.row(table, row)).or_default() += cost;
    }
    let flame = || match naming {
        Naming::Exact => Flame::new(profile, table.event, 1),
        Naming::Portable => Flame::of_parts(profile, table.event, 1, portable_parts(profile)),
    };
    EventCosts {
        name: table.event_name().to_owned(),
        measure: match request.query.weight {
            Weight::Latency => Measure::Latency,
            _ if attr.is_clock() => Measure::CpuTime,
            _ => Measure::Events,
        },
        total: table.total,
        shown,
        has_children: table.options.children,
        rows,
        flame: request.flames.then(flame),
        attr,
        functions: BTreeMap::new(),
    }
}

/// A stripped function's label is only its offset, until its binary's final name is known.
fn portable_parts(profile: &Profile) -> impl Iterator<Item = Part> {
    (0..).zip(profile.named_frames()).map(|(id, frame)| {
        let FunctionKey { object, name } = Naming::Portable.function(profile, FrameId(id));
        let (label, named) = match name {
            CodeName::Symbol(name) | CodeName::Inlined(name) => (name, true),
            CodeName::Stripped(offset) => (offset, false),
            CodeName::Address(_) | CodeName::Unnamed => (String::new(), false),
        };
        Part::Code {
            label,
            object,
            kernel: frame.is_kernel(),
            inlined: frame.frame.is_inlined(),
            named,
        }
    })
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
