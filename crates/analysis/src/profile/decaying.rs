//! The profiles of a stream's batches, summed so that older samples count for less.

use hashbrown::{HashMap, HashSet};
use hwtally_recording::timeline::ObjectId;

use super::collect::{no_frame, renumbering, sorted};
use super::{Context, Key, Profile, Totals};
use crate::IndexSet;
use crate::frames::{Frame, FrameId, Function};
use crate::resolve::{StackInterner, StackQuality};
use crate::symbols::Symbols;

/// What is left of a sample's cost after each interval, as in perf.
const DECAY: f64 = 7.0 / 8.0;
/// Samples are dropped after this many intervals, when 1.4% of their cost is left. Dropping by
/// cost instead would short-change a function whose samples are spread over many stacks.
const INTERVALS: u64 = 32;
/// Costs are whole numbers, and a period may be 1.
const COST_SCALE: f64 = 1024.0;

/// A frame that keeps its meaning when a runtime's list of names is read again.
#[derive(Clone, PartialEq, Eq, Hash)]
struct LastingFrame {
    frame: Frame,
    /// Whether its function is the start of a symbol of generated code, in place of that symbol.
    is_generated: bool,
}

impl LastingFrame {
    fn new(symbols: &Symbols, frame: &Frame) -> Self {
        let start = match frame.function {
            Function::Symbol(symbol) => symbols.generated_start(symbol),
            _ => None,
        };
        let function = start.map_or_else(|| frame.function.clone(), Function::Unnamed);
        Self { frame: Frame { function, ..frame.clone() }, is_generated: start.is_some() }
    }

    fn current(&self, symbols: &Symbols) -> Frame {
        match self.frame.function {
            Function::Unnamed(start)
                if self.is_generated
                    && let Some(symbol) = symbols.generated_at(self.frame.object, start) =>
            {
                Frame { function: Function::Symbol(symbol), ..self.frame.clone() }
            }
            _ => self.frame.clone(),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    event: usize,
    context: Context,
    /// The sampled frame, and then the stack from the innermost frame out.
    frames: Box<[FrameId]>,
}

/// A profile of the recent past, by thread, CPU and code. Its size does not depend on its age.
#[derive(Default)]
pub struct DecayingProfile {
    frames: IndexSet<LastingFrame>,
    /// Each entry's samples in each interval in which it had any.
    entries: HashMap<Entry, Vec<(u64, Totals)>>,
    /// The number of the interval that is being added to, and is not shown yet.
    interval: u64,
    quality: StackQuality,
}

impl DecayingProfile {
    /// Adds a batch to the current interval.
    pub fn add(&mut self, batch: &Profile) {
        let lasting = batch.frames.iter().map(|frame| LastingFrame::new(batch.symbols, frame));
        let ids = Vec::from_iter(lasting.map(|at| FrameId(self.frames.insert_full(at).0 as u32)));
        for event in batch.events() {
            for (key, totals) in batch.entries_of(event) {
                let stack = batch.stacks.walk(key.stack).map(|(_, frame)| frame);
                let frames = std::iter::once(key.frame).chain(stack);
                let frames = frames.map(|frame| ids[frame.0 as usize]).collect();
                let context = batch.contexts[key.context as usize];
                let sums = self.entries.entry(Entry { event, context, frames }).or_default();
                match sums.last_mut() {
                    Some((interval, sum)) if *interval == self.interval => *sum += *totals,
                    _ => sums.push((self.interval, *totals)),
                }
            }
        }
        self.quality.add(batch.quality);
    }

    /// Shows the current interval, and ages those before it or, with `zeroes`, drops them.
    pub fn end_interval(&mut self, zeroes: bool) {
        self.interval += 1;
        let oldest = self.interval.saturating_sub(if zeroes { 1 } else { INTERVALS });
        let all = std::mem::take(&mut self.frames);
        let kept = self.entries.drain().filter_map(|(mut entry, mut sums)| {
            sums.retain(|(interval, _)| *interval >= oldest);
            (!sums.is_empty()).then_some(())?;
            for id in &mut entry.frames {
                *id = FrameId(self.frames.insert_full(all[id.0 as usize].clone()).0 as u32);
            }
            Some((entry, sums))
        });
        self.entries = kept.collect();
    }

    /// The ended intervals as one profile. Only costs decay: samples and periods are plain sums.
    pub fn profile<'a>(&self, symbols: &'a Symbols<'a>) -> Profile<'a> {
        let current = Vec::from_iter(self.frames.iter().map(|frame| frame.current(symbols)));
        let frames = sorted(current.iter().cloned().chain([no_frame()]));
        let ids = renumbering(current.iter(), &frames);
        let contexts = sorted(self.entries.keys().map(|entry| entry.context));
        let mut profile = Profile::without_entries(symbols, frames, contexts);
        let (mut stacks, mut entries) = (StackInterner::new(), Vec::new());
        for (entry, sums) in &self.entries {
            let ended = sums.iter().filter(|(interval, _)| *interval < self.interval);
            let totals: Totals = ended.map(|(interval, sum)| self.decayed(*interval, *sum)).sum();
            let frames = Vec::from_iter(entry.frames.iter().map(|id| FrameId(ids[id.0 as usize])));
            let context = profile.contexts.partition_point(|other| *other < entry.context) as u32;
            let stack = stacks.intern(&frames[1..]);
            let key = Key { context, frame: frames[0], stack, ..Key::default() };
            entries.extend((totals.samples > 0).then_some((entry.event, key, totals)));
        }
        let stored = profile.stacks.append(stacks, |frame| frame);
        profile.entries.iter_mut().for_each(|workers| workers.push(Vec::new()));
        for (event, key, totals) in entries {
            profile.entries[event][0].push((Key { stack: stored(key.stack), ..key }, totals));
        }
        profile.quality = self.quality;
        profile
    }

    fn decayed(&self, interval: u64, totals: Totals) -> Totals {
        let weight = COST_SCALE * DECAY.powi((self.interval - 1 - interval) as i32);
        Totals { cost: (totals.cost as f64 * weight).round() as u64, ..totals }
    }

    /// The processes and threads that it still refers to.
    pub fn threads(&self) -> HashSet<u32> {
        self.entries.keys().flat_map(|at| [at.context.task.pid, at.context.task.tid]).collect()
    }

    /// The objects that it still refers to.
    pub fn objects(&self) -> HashSet<ObjectId> {
        self.frames.iter().map(|at| at.frame.object).collect()
    }
}
