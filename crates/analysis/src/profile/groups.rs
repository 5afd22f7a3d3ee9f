//! Which contexts and frames a table's keys cannot tell apart.

use std::hash::Hash;

use hashbrown::HashMap;

use super::sort_key::KeySet;
use super::{Key, Profile, SortKey};
use crate::filter::Filter;
use crate::frames::FrameId;
use crate::resolve::StackId;

/// Maps each context and frame to the first that the keys cannot tell it from, or to `None` if the
/// filter hides it.
pub(super) struct Groups {
    contexts: Vec<Option<u32>>,
    frames: Vec<Option<u32>>,
    /// The same for the sources of branches, if a key is about them.
    sources: Option<Vec<Option<u32>>>,
    keeps_data: bool,
}

fn first_equal<T, Compared: Hash + Eq>(
    values: impl Iterator<Item = T>,
    mut compared: impl FnMut(T) -> Option<Compared>,
) -> Vec<Option<u32>> {
    let mut first = HashMap::new();
    (0..)
        .zip(values)
        .map(|(id, value)| Some(*first.entry(compared(value)?).or_insert(id)))
        .collect()
}

/// Groups the frames as `keys`, which are about one end of a branch or about sampled code, see them.
fn frame_groups(profile: &Profile, keys: &[SortKey], filter: &Filter) -> Vec<Option<u32>> {
    let (keys, objects) = (KeySet::of(keys), first_equal(profile.object_names.iter(), Some));
    first_equal(profile.frames.iter(), |frame| {
        let by_function = keys.has_any(&[SortKey::Symbol, SortKey::Instruction]);
        let place = frame
            .line
            .as_ref()
            .filter(|_| keys.has_any(&[SortKey::Srcline, SortKey::Srcfile]))
            .map(|line| (line.file(), keys.has(SortKey::Srcline).then_some(line.number)));
        // Code with no line is better told apart by its function than lumped together.
        let by_function = by_function || (keys.has(SortKey::Srcline) && frame.line.is_none());
        filter.allows_frame(profile.symbols, frame).then(|| {
            (
                (by_function || keys.has(SortKey::Dso)).then(|| objects[frame.object.0 as usize]),
                by_function.then(|| frame.function.clone()),
                keys.has(SortKey::Instruction).then_some(frame.offset),
                place,
            )
        })
    })
}

impl Groups {
    pub(super) fn new(
        profile: &Profile,
        keys: &[SortKey],
        filter: &Filter,
        context_values: &[impl Hash + Eq],
    ) -> Self {
        let timeline = profile.symbols.recording().timeline();
        let contexts =
            first_equal(profile.contexts.iter().zip(context_values), |(context, values)| {
                let is_hidden = filter.with_parent && context.parent.is_none();
                (filter.allows_task(timeline, context.task) && !is_hidden)
                    .then_some((values, context.class))
            });
        let (of_source, others): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| key.is_branch_source());
        let of_any_code = Filter { named_only: filter.named_only, ..Filter::default() };
        Self {
            contexts,
            frames: frame_groups(profile, &others, filter),
            sources: (!of_source.is_empty())
                .then(|| frame_groups(profile, &of_source, &of_any_code)),
            keeps_data: KeySet::of(keys).has_any(&[SortKey::DataSymbol, SortKey::DataDso]),
        }
    }

    /// `key` without its code, if its thread is shown.
    pub(super) fn root(&self, key: &Key) -> Option<Key> {
        let context = self.contexts[key.context as usize]?;
        let data = match &self.sources {
            Some(sources) => FrameId(sources[key.data.0 as usize]?),
            None if self.keeps_data => key.data,
            None => FrameId(0),
        };
        Some(Key { context, frame: FrameId(0), stack: StackId::EMPTY, data, ..*key })
    }

    pub(super) fn frame_count(&self) -> usize {
        self.frames.len()
    }

    /// The frame that stands for `frame` in rows, if it is shown.
    pub(super) fn of_frame(&self, frame: FrameId) -> Option<FrameId> {
        self.frames[frame.0 as usize].map(FrameId)
    }
}
