//! Samples summed by thread and stack.

use std::convert::Infallible;

use hwtally_recording::timeline::Task;

use super::{Lookup, ResolvedSample, Samples, SiteId, Sites};
use crate::profile::Totals;
use crate::{IndexMap, IndexSet};

/// The samples of one event that one thread took with one stack.
#[derive(Clone, Copy, Debug)]
pub struct Stack<'a> {
    /// The index of the event.
    pub event: usize,
    /// The thread.
    pub task: Task,
    /// Innermost first.
    pub sites: &'a [SiteId],
    /// Their sum.
    pub totals: Totals,
}

/// Every distinct stack.
#[derive(Debug)]
pub struct Stacks {
    /// The places on them.
    pub sites: Sites,
    /// The indices of the events that have any, in order.
    pub events: Vec<usize>,
    paths: IndexSet<Box<[SiteId]>>,
    tallies: IndexMap<(usize, Task, usize), Totals>,
}

impl Stacks {
    /// Reads the recording, and shows each sample to `also` on the way.
    pub fn collect(
        samples: &mut Samples,
        lookup: Lookup,
        mut also: impl FnMut(&ResolvedSample) + Send,
    ) -> Self {
        let mut paths = IndexSet::<Box<[SiteId]>>::default();
        let mut tallies = IndexMap::<_, Totals>::default();
        let Ok(sites) = samples.each(lookup, |row, stack, _| {
            let path =
                paths.get_index_of(stack).unwrap_or_else(|| paths.insert_full(stack.into()).0);
            *tallies.entry((row.event, row.task, path)).or_default() += row.totals;
            also(row);
            Ok::<_, Infallible>(())
        });
        let events: IndexSet<usize> = tallies.keys().map(|(event, ..)| *event).collect();
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        Self { sites, events, paths, tallies }
    }

    /// Each, in the order of their first samples.
    pub fn iter(&self) -> impl Iterator<Item = Stack<'_>> {
        self.tallies.iter().map(|(&(event, task, path), &totals)| Stack {
            event,
            task,
            sites: &self.paths[path],
            totals,
        })
    }
}
