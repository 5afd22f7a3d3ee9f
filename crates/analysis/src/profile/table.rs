//! Groups a profile's entries by sort keys, and puts the rows in a total order.

use std::cmp::Reverse;

use hashbrown::HashMap;
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::Task;
use rayon::slice::ParallelSliceMut;

use super::call_graph::{self, Branch, Calls, Direction};
use super::groups::Groups;
use super::value::context_value;
use super::{Context, Key, Profile, SortKey, Totals, Value};
use crate::filter::Filter;
use crate::frames::FrameId;
use crate::inference::DataNames;
use crate::resolve::StackId;

/// Below this, starting threads costs more than they save.
const PARALLEL_SORT: usize = 100_000;

/// How to look at a profile.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// What tells rows apart. They must have been in the profile's query.
    pub keys: Vec<SortKey>,
    /// Whether callers get rows too, and rows are ranked with their callees' cost.
    pub children: bool,
    /// What to show.
    pub filter: Filter,
}

/// The samples that agree in every key.
#[derive(Clone, Copy, Debug)]
pub struct ProfileRow {
    /// Those taken right here.
    pub own: Totals,
    /// Those taken here or in anything called from here, if the options ask for children.
    pub with_children: Totals,
    pub(super) key: Key,
}

/// What the tables of one profile with the same options know a row by, whatever their event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowId(Key);

impl ProfileRow {
    /// What the same row of another event's table has too.
    #[inline]
    pub fn id(&self) -> RowId {
        RowId(self.key)
    }

    /// The row as it would be for an event with no samples there.
    pub fn emptied(&self) -> Self {
        Self { own: Totals::default(), with_children: Totals::default(), key: self.key }
    }
}

/// A row's own samples by privilege level. Those of guests and hypervisors are in neither.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByMode {
    /// In the kernel.
    pub kernel: Totals,
    /// In user space.
    pub user: Totals,
}

/// One event's rows, costliest first.
pub struct ProfileTable<'p> {
    /// The profile that it is of.
    pub profile: &'p Profile<'p>,
    /// The event's index.
    pub event: usize,
    /// How it was made. `children` is off if the event has no stacks.
    pub options: TableOptions,
    /// The rows.
    pub rows: Vec<ProfileRow>,
    /// The event's samples in the window, which shares are taken of.
    pub total: Totals,
    /// Those that the filter lets through.
    pub shown: Totals,
    calls: Option<Calls>,
    /// By context, then by column.
    pub(super) context_values: Vec<Vec<Value<'p>>>,
}

impl Profile<'_> {
    /// The table of one event.
    pub fn table(&self, event: usize, options: &TableOptions) -> ProfileTable<'_> {
        let (mut names, mut types) = (DataNames::new(self.symbols), HashMap::new());
        let values = |context: &Context| {
            let of_access = |at| types.entry(at).or_insert_with(|| names.data_type(at)).clone();
            let data_type = context.accessed_at.and_then(of_access);
            let value =
                |key: &SortKey| context_value(self.symbols, context, data_type.as_ref(), *key);
            options.keys.iter().map(value).collect()
        };
        let context_values: Vec<Vec<Value>> = self.contexts.iter().map(values).collect();
        let groups = Groups::new(self, &options.keys, &options.filter, &context_values);
        let mut rows = Vec::with_capacity(self.entries[event].iter().map(Vec::len).sum());
        let (mut total, mut shown, mut has_stacks) = (Totals::default(), Totals::default(), false);
        for &(key, own) in self.entries_of(event) {
            total += own;
            has_stacks |= key.stack != StackId::EMPTY;
            if let Some((root, frame)) = groups.root(&key).zip(groups.of_frame(key.frame)) {
                shown += own;
                rows.push(ProfileRow {
                    own,
                    with_children: Totals::default(),
                    key: Key { frame, ..root },
                });
            }
        }
        let calls = has_stacks.then(|| Calls::new(self, event, groups));
        let options = TableOptions { children: options.children && has_stacks, ..options.clone() };
        if let Some(calls) = calls.as_ref().filter(|_| options.children) {
            let callers = calls.with_children();
            rows.extend(callers.map(|(key, with_children)| ProfileRow {
                own: Totals::default(),
                with_children,
                key,
            }));
        }

        sort_by_key(&mut rows, |row| row.key);
        rows.dedup_by(|row, kept| {
            if row.key == kept.key {
                kept.own += row.own;
                kept.with_children += row.with_children;
            }
            row.key == kept.key
        });
        // Of a caller and a callee that cost the same, the caller has less of its own.
        match options.children {
            true => sort_by_key(&mut rows, |row| {
                (Reverse(row.with_children.cost), row.own.cost, row.key)
            }),
            false => sort_by_key(&mut rows, |row| (Reverse(row.own.cost), row.key)),
        }
        ProfileTable { profile: self, event, options, rows, total, shown, calls, context_values }
    }
}

fn sort_by_key<Order: Ord>(rows: &mut [ProfileRow], order: impl Fn(&ProfileRow) -> Order + Sync) {
    if rows.len() < PARALLEL_SORT {
        rows.sort_unstable_by_key(order);
    } else {
        rows.par_sort_unstable_by_key(order);
    }
}

impl ProfileTable<'_> {
    /// The event's name.
    pub fn event_name(&self) -> &str {
        &self.profile.symbols.recording().events()[self.event].name
    }

    /// What a row is ranked by.
    pub fn rank(&self, row: &ProfileRow) -> Totals {
        if self.options.children { row.with_children } else { row.own }
    }

    /// The rows that have at least `percent` of the total.
    pub fn rows_above(&self, percent: f64) -> &[ProfileRow] {
        let count =
            self.rows.partition_point(|row| self.rank(row).percent_of(self.total) >= percent);
        &self.rows[..count]
    }

    /// Each row's own samples by privilege level.
    pub fn by_mode(&self) -> HashMap<RowId, ByMode> {
        let (profile, TableOptions { keys, filter, .. }) = (self.profile, &self.options);
        let groups = Groups::new(profile, keys, filter, &self.context_values);
        let mut rows = HashMap::<_, ByMode>::new();
        for (key, totals) in profile.entries_of(self.event) {
            let Some((root, frame)) = groups.root(key).zip(groups.of_frame(key.frame)) else {
                continue;
            };
            let row = rows.entry(RowId(Key { frame, ..root })).or_default();
            match profile.frame(key.frame).mode {
                CpuMode::Kernel => row.kernel += *totals,
                CpuMode::User => row.user += *totals,
                _ => {}
            }
        }
        rows
    }

    /// One of a row's frames. Only what the keys look at is the same for all.
    pub fn frame(&self, row: &ProfileRow) -> FrameId {
        row.key.frame
    }

    /// One of a row's threads. Only what the keys look at is the same for all.
    pub fn task(&self, row: &ProfileRow) -> Task {
        self.profile.contexts[row.key.context as usize].task
    }

    /// A row's slice of time, or 0 if the profile is not split by time.
    pub(crate) fn slice(&self, row: &ProfileRow) -> usize {
        self.profile.slice(self.profile.contexts[row.key.context as usize]).into()
    }
}

/// Every graph leaves out the branches that have less than `percent` of the table's total.
impl ProfileTable<'_> {
    /// Whether the event has stacks. If not, every graph of a row is empty.
    pub fn has_stacks(&self) -> bool {
        self.calls.is_some()
    }

    fn least(&self, percent: f64) -> u64 {
        (self.total.cost as f64 * percent / 100.0).ceil() as u64
    }

    /// The callers or the callees of a row, starting from its own frames, over every sample that
    /// has it on its stack.
    pub fn graph(&self, row: &ProfileRow, direction: Direction, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        calls.graph(&row.key, direction, self.least(percent))
    }

    /// The whole stacks of a row's own samples: from the sampled frame out to its callers, or from
    /// the outermost frame in through its callees.
    pub fn own_stacks(&self, row: &ProfileRow, direction: Direction, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        calls.own_stacks([&row.key], direction, self.least(percent))
    }

    /// What perf shows under a row that has children: how its own samples were reached, and where
    /// its other samples went from it.
    pub fn own_stacks_and_callees(&self, row: &ProfileRow, percent: f64) -> Vec<Branch> {
        let Some(calls) = &self.calls else { return Vec::new() };
        calls.own_stacks_and_callees(&row.key, self.least(percent))
    }

    /// The shown samples' stacks from the outside in, as a flame graph draws them. Without stacks,
    /// each is one frame deep.
    pub fn flame(&self, percent: f64) -> Vec<Branch> {
        let (rows, least) = (self.rows.iter(), self.least(percent));
        match &self.calls {
            Some(calls) => calls.own_stacks(rows.map(|row| &row.key), Direction::Callees, least),
            None => call_graph::flat(rows.map(|row| (row.key.frame, row.own)), least),
        }
    }
}
