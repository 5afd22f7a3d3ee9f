//! Picks out the samples of threads that spin.

use hashbrown::HashMap;
use hwtally_recording::Sample;

use super::reasons::is_spinning_function;
use crate::frames::{Detail, FrameId};
use crate::inference::Inference;
use crate::resolve::Resolver;
use crate::symbols::Symbols;

/// One worker's test of samples.
pub(super) struct SpinTest<'a> {
    symbols: &'a Symbols<'a>,
    inference: Option<&'a Inference<'a>>,
    resolver: Resolver<'a>,
    by_function: HashMap<FrameId, bool>,
}

impl<'a> SpinTest<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>, inference: Option<&'a Inference<'a>>) -> Self {
        let resolver = Resolver::new(symbols, Detail::default(), None);
        Self { symbols, inference, resolver, by_function: HashMap::new() }
    }

    /// Whether `sample` is in a lock's slow path, or in a loop that waits for memory to change.
    pub(super) fn spins(&mut self, sample: &Sample) -> bool {
        let id = self.resolver.sampled(sample);
        let name = || self.resolver.frame(id).name(self.symbols).unwrap_or_default();
        *self.by_function.entry(id).or_insert_with(|| is_spinning_function(&name()))
            || self.inference.is_some_and(|inference| inference.spins(sample))
    }
}
