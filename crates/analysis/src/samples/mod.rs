//! Samples one by one, in time order and with names, and what pages and other tools make of them.
//!
//! A [`Profile`](crate::profile::Profile) forgets when each sample was taken. [`Samples::each`]
//! keeps every sample apart instead, and holds only the distinct places in memory.

mod activity;
mod flame;
mod sites;
mod stacks;
mod worker;

use std::sync::Arc;

pub use activity::{Activity, Lane};
pub use flame::{Flame, FunctionCost, Node, Part};
use hwtally_format::attr::kind;
use hwtally_format::data_source::DataSource;
use hwtally_format::sample::Weight;
use hwtally_recording::timeline::{ObjectId, Task};
pub use sites::{Site, SiteId, Sites};
pub use stacks::{Stack, Stacks};
use worker::Worker;

use crate::filter::{Filter, Window};
use crate::frames::Inlines;
use crate::inference::Inference;
use crate::profile::Totals;
use crate::stack::StackQuality;
use crate::symbols::Symbols;

/// Which samples to visit, and how to weigh them. The fields mean what they do in a report.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The part of the recording.
    pub window: Window,
    /// The threads, and the sampled functions.
    pub filter: Filter,
    /// Whether stacks show inlined functions.
    pub inlines: Inlines,
    /// Whether a sample costs its latency rather than its period, as in `mem report`. Data
    /// addresses are then inferred if none were recorded.
    pub by_latency: bool,
}

/// How much to look up about each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    /// Functions.
    Functions,
    /// Source lines too.
    Lines,
    /// The variables behind data addresses too.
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
    /// Its thread.
    pub task: Task,
    /// Its CPU.
    pub cpu: Option<u32>,
    /// The instruction's address.
    pub ip: Option<u64>,
    /// The symbol that it is charged to, which is never an inlined function.
    pub site: SiteId,
    /// Its memory access.
    pub access: Access,
}

/// What a sample says of memory.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The virtual address.
    pub address: Option<u64>,
    /// Whether that was worked out from a timer sample's registers.
    pub is_inferred: bool,
    /// The physical address.
    pub physical_address: Option<u64>,
    /// The variable, under [`Lookup::Data`].
    pub variable: Option<Arc<str>>,
    /// What is mapped there, under [`Lookup::Data`].
    pub object: Option<ObjectId>,
    /// Where it was served from.
    pub source: Option<DataSource>,
    /// Its latencies, which are 0 where unknown.
    pub weight: Weight,
}

/// The chosen samples of a recording.
pub struct Samples<'a> {
    /// The recording and its names.
    pub symbols: &'a Symbols<'a>,
    /// Which samples.
    pub choice: Choice,
    /// How many the last pass visited.
    pub visited: u64,
    /// How many it found inside the window, but the filter hid.
    pub hidden: u64,
    /// How well it could follow their stacks.
    pub quality: StackQuality,
}

impl<'a> Samples<'a> {
    /// Reads nothing yet.
    pub fn new(symbols: &'a Symbols<'a>, choice: Choice) -> Self {
        Self { symbols, choice, visited: 0, hidden: 0, quality: StackQuality::default() }
    }

    /// Gives `visit` each sample and its stack, which runs from the inside out and is never empty.
    /// Sites are numbered as they first appear, so nothing depends on the number of workers.
    pub fn each<Error: Send>(
        &mut self,
        lookup: Lookup,
        mut visit: impl FnMut(&ResolvedSample, &[SiteId], &Sites) -> Result<(), Error> + Send,
    ) -> Result<Sites, Error> {
        let (symbols, choice) = (self.symbols, &self.choice);
        let infers = choice.by_latency && lookup == Lookup::Data;
        let inference = infers.then(|| Inference::if_needed(symbols).ok()?).flatten();
        let (mut sites, mut visited) = (Sites::default(), 0);
        let workers = symbols.recording().in_order(
            || Worker::new(symbols, choice, lookup, inference.as_ref()),
            Worker::add,
            |worker| {
                worker.hand_over(&mut sites, |row, stack, sites| {
                    visited += 1;
                    visit(row, stack, sites)
                })
            },
        )?;
        (self.visited, self.hidden, self.quality) = (visited, 0, StackQuality::default());
        for worker in workers {
            self.hidden += worker.hidden;
            self.quality.add(worker.walker.quality);
        }
        Ok(sites)
    }

    /// Whether an event's period is in nanoseconds of CPU time.
    pub fn is_clock(&self, event: usize) -> bool {
        const TASK_CLOCK: u64 = 1;
        let attr = &self.symbols.recording().events()[event].attr;
        attr.kind == kind::SOFTWARE && attr.config <= TASK_CLOCK
    }

    /// A sample's time in nanoseconds since 1970, if the recording relates the two clocks.
    pub fn wall_time(symbols: &Symbols, time: u64) -> Option<i64> {
        let (wall, clock) = symbols.recording().header().features.wall_clock?;
        (i128::from(wall) + i128::from(time) - i128::from(clock)).try_into().ok()
    }
}
