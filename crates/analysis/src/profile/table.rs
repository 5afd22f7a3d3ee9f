//! Groups a profile's entries by sort keys, and puts the rows in a total order.

use std::cmp::Reverse;
use std::hash::Hash;

use hashbrown::HashMap;
use hwtally_recording::timeline::Task;
use rayon::slice::ParallelSliceMut;

use super::calls::CallTree;
use super::sort_key::KeySet;
use super::value::{context_value, frame_value};
use super::{Key, Profile, SortKey, Totals, Value};
use crate::filter::Filter;
use crate::frames::FrameId;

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
    pub(super) calls: Option<CallTree>,
    /// By context, then by column.
    pub(super) context_values: Vec<Vec<Value<'p>>>,
}

/// Maps each context and frame to the first that the keys cannot tell it from, or to `None` if the
/// filter hides it.
pub(super) struct Groups {
    contexts: Vec<Option<u32>>,
    frames: Vec<Option<u32>>,
    keeps_data: bool,
}

fn first_alike<T, Likeness: Hash + Eq>(
    values: impl Iterator<Item = T>,
    mut likeness: impl FnMut(T) -> Option<Likeness>,
) -> Vec<Option<u32>> {
    let mut first = HashMap::new();
    (0..)
        .zip(values)
        .map(|(id, value)| Some(*first.entry(likeness(value)?).or_insert(id)))
        .collect()
}

impl Groups {
    fn new(profile: &Profile, options: &TableOptions, context_values: &[Vec<Value>]) -> Self {
        let (symbols, keys) = (profile.symbols, KeySet::of(&options.keys));
        let timeline = symbols.recording().timeline();
        let contexts =
            first_alike(profile.contexts.iter().zip(context_values), |(context, values)| {
                options.filter.allows_task(timeline, context.task).then_some(values)
            });
        let objects = first_alike(profile.object_names.iter(), Some);
        let frames = first_alike(profile.frames.iter(), |frame| {
            let by_function = keys.has_any(&[SortKey::Symbol, SortKey::Instruction]);
            let place = [SortKey::Srcline, SortKey::Srcfile]
                .map(|key| keys.has(key).then(|| frame_value(frame, key)));
            // Code with no line is better told apart by its function than lumped together.
            let by_function = by_function || (keys.has(SortKey::Srcline) && frame.line.is_none());
            options.filter.allows_frame(symbols, frame).then(|| {
                (
                    (by_function || keys.has(SortKey::Dso))
                        .then(|| objects[frame.object.0 as usize]),
                    by_function.then(|| frame.function.clone()),
                    keys.has(SortKey::Instruction).then_some(frame.offset),
                    place,
                )
            })
        });
        Self {
            contexts,
            frames,
            keeps_data: keys.has_any(&[SortKey::DataSymbol, SortKey::DataDso]),
        }
    }

    /// `key` without its code, if its thread is shown.
    pub(super) fn root(&self, key: &Key) -> Option<Key> {
        let context = self.contexts[key.context as usize]?;
        let data = if self.keeps_data { key.data } else { FrameId(0) };
        Some(Key { context, frame: FrameId(0), stack: 0, data, ..*key })
    }

    pub(super) fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// The frame that stands for `frame` in rows, if it is shown.
    pub(super) fn site(&self, frame: FrameId) -> Option<FrameId> {
        self.frames[frame.0 as usize].map(FrameId)
    }
}

impl Profile<'_> {
    /// The table of one event.
    pub fn table(&self, event: usize, options: &TableOptions) -> ProfileTable<'_> {
        let timeline = self.symbols.recording().timeline();
        let values = |context| {
            options.keys.iter().map(|key| context_value(timeline, context, *key)).collect()
        };
        let context_values: Vec<Vec<Value>> = self.contexts.iter().map(values).collect();
        let grouping = Groups::new(self, options, &context_values);
        let mut rows = Vec::with_capacity(self.entries[event].iter().map(Vec::len).sum());
        let (mut total, mut shown, mut has_stacks) = (Totals::default(), Totals::default(), false);
        for &(key, own) in self.entries_of(event) {
            total += own;
            has_stacks |= key.stack != 0;
            if let Some((root, frame)) = grouping.root(&key).zip(grouping.site(key.frame)) {
                shown += own;
                rows.push(ProfileRow {
                    own,
                    with_children: Totals::default(),
                    key: Key { frame, ..root },
                });
            }
        }
        let calls = has_stacks.then(|| CallTree::new(self, event, grouping));
        let options = TableOptions { children: options.children && has_stacks, ..options.clone() };
        if let Some(calls) = calls.as_ref().filter(|_| options.children) {
            let callers = calls.inclusive_tallies();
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

    /// One of a row's frames. Only what the keys look at is the same for all.
    pub fn frame(&self, row: &ProfileRow) -> FrameId {
        row.key.frame
    }

    /// One of a row's threads. Only what the keys look at is the same for all.
    pub fn task(&self, row: &ProfileRow) -> Task {
        self.profile.contexts[row.key.context as usize].task
    }
}
