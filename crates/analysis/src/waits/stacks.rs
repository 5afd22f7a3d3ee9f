//! Resolves the stacks of chosen samples, into one table of frames.

use hashbrown::HashMap;
use hwtally_recording::Sample;
use hwtally_recording::timeline::Location;

use super::evidence::SampleKey;
use crate::IndexSet;
use crate::frames::{Frame, FrameId, NamedFrame};
use crate::own_code::{self, OwnCode};
use crate::resolve::Resolver;
use crate::symbols::Symbols;

/// A lock is looked for among the arguments of so many calls.
const MOST_CALLS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stack {
    /// Innermost first.
    pub(super) frames: Vec<FrameId>,
    /// The user's instruction, and then an address within each of the calls that led there.
    pub(super) code: Vec<Location>,
}

/// Distinct stacks, numbered in an order that does not depend on the number of workers.
pub(super) struct Stacks<'a> {
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) frames: Vec<NamedFrame>,
    frame_ids: IndexSet<Frame>,
    all: IndexSet<Stack>,
    of_sample: HashMap<SampleKey, usize>,
    own_code: OwnCode<'a>,
}

struct Worker<'a, Chooser> {
    chooser: Chooser,
    resolver: Resolver<'a>,
    stacks: IndexSet<Stack>,
    samples: Vec<(SampleKey, usize)>,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>) -> Self {
        let (frames, frame_ids, all, of_sample) = Default::default();
        Self { symbols, frames, frame_ids, all, of_sample, own_code: OwnCode::new(symbols) }
    }

    /// Resolves the samples that a worker's chooser accepts. Returns their keys, in order.
    pub(super) fn add<Chooser: FnMut(&Sample) -> bool + Send>(
        &mut self,
        chooser: impl Fn() -> Chooser + Sync,
    ) -> Vec<SampleKey> {
        let symbols = self.symbols;
        let start = || Worker {
            chooser: chooser(),
            resolver: Resolver::new(symbols, own_code::DETAIL, None),
            stacks: IndexSet::default(),
            samples: Vec::new(),
        };
        let workers = symbols.recording().fold_with_waits(start, |worker, sample| {
            if (worker.chooser)(sample) {
                let stack = resolve(symbols, &mut worker.resolver, sample);
                worker.samples.push((SampleKey::of(sample), worker.stacks.insert_full(stack).0));
            }
        });
        let mut samples = Vec::new();
        for (index, worker) in workers.iter().enumerate() {
            samples.extend(worker.samples.iter().map(|(key, stack)| (*key, index, *stack)));
        }
        samples.sort_unstable();
        let mut numbers = HashMap::new();
        for &(key, index, stack) in &samples {
            let Worker { resolver, stacks, .. } = &workers[index];
            let intern = || self.intern(resolver, &stacks[stack]);
            let number = *numbers.entry((index, stack)).or_insert_with(intern);
            self.of_sample.insert(key, number);
        }
        samples.into_iter().map(|(key, ..)| key).collect()
    }

    fn intern(&mut self, resolver: &Resolver, stack: &Stack) -> usize {
        let frames = stack.frames.iter().map(|id| {
            let frame = resolver.frame(*id);
            let (index, is_new) = self.frame_ids.insert_full(frame.clone());
            self.frames.extend(is_new.then(|| NamedFrame::new(self.symbols, frame)));
            FrameId(index as u32)
        });
        let frames = frames.collect();
        self.all.insert_full(Stack { frames, code: stack.code.clone() }).0
    }

    /// The number of the stack of a sample that was added.
    pub(super) fn of_sample(&self, key: SampleKey) -> Option<usize> {
        self.of_sample.get(&key).copied()
    }

    pub(super) fn get(&self, number: usize) -> &Stack {
        &self.all[number]
    }

    pub(super) fn frame(&self, id: FrameId) -> &NamedFrame {
        &self.frames[id.0 as usize]
    }

    /// The index in `frames` of the innermost that is the program's own.
    pub(super) fn innermost_own(&mut self, frames: &[FrameId]) -> Option<usize> {
        self.own_code.innermost(frames.iter().map(|id| &self.frames[id.0 as usize].frame))
    }
}

fn resolve(symbols: &Symbols, resolver: &mut Resolver, sample: &Sample) -> Stack {
    let sampled = resolver.sampled(sample);
    let frames = resolver.stack(sample, sampled).to_vec();
    let code = [symbols.recording().locate(sample)].into_iter().chain(resolver.calls(sample));
    let in_program = code.filter(|location| symbols.elf(location.object).is_some());
    Stack { frames, code: in_program.take(MOST_CALLS).collect() }
}
