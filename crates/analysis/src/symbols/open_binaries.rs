//! Keeps binaries open from one batch of a stream to the next.

use std::mem;
use std::sync::OnceLock;

use hwtally_recording::Timeline;
use hwtally_recording::timeline::{Location, MappedObject, ObjectId, ObjectKind};
use hwtally_symbols::{ElfAddress, KernelError, KernelSymbols};

use super::{Origin, Source, SymbolRef, Symbols};

/// This many binaries stay open though nothing maps them, since programs are often run again.
const MOST_UNUSED: usize = 64;

/// What a source was read from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    /// A binary. A stream may give its build id only after it has been opened.
    Binary { has_id: bool },
    /// A perf map or a jitdump, which grows while its process runs. `None` if it is not to be seen.
    Generated { size: Option<u64> },
}

impl Version {
    fn of(object: &MappedObject) -> Self {
        let metadata = match object.kind {
            ObjectKind::Jit(pid) => std::fs::metadata(format!("/tmp/perf-{pid}.map")),
            _ if object.is_generated() => std::fs::metadata(&object.path),
            _ => return Self::Binary { has_id: object.build_id.is_some() },
        };
        Self::Generated { size: metadata.ok().map(|metadata| metadata.len()) }
    }
}

/// What the [`Symbols`] of a stream's earlier batches have opened.
#[derive(Default)]
pub struct OpenBinaries {
    sources: Vec<OnceLock<Source>>,
    versions: Vec<Option<Version>>,
    kernel: OnceLock<Result<KernelSymbols, KernelError>>,
}

impl OpenBinaries {
    /// Lends them to `symbols`, which must be new and of the stream's current batch, for `work`.
    pub fn lend<T>(&mut self, mut symbols: Symbols, work: impl FnOnce(&Symbols) -> T) -> T {
        self.close_outdated(symbols.recording.timeline());
        symbols.sources = mem::take(&mut self.sources);
        symbols.kernel = mem::take(&mut self.kernel);
        let result = work(&symbols);
        (self.sources, self.kernel) = (symbols.sources, symbols.kernel);
        result
    }

    fn close_outdated(&mut self, timeline: &Timeline) {
        self.sources.resize_with(timeline.objects().len(), OnceLock::new);
        self.versions.resize(self.sources.len(), None);
        let all = (0..).map(ObjectId).zip(self.sources.iter_mut().zip(&mut self.versions));
        for (id, (source, version)) in all.filter(|(id, _)| is_mapped(timeline, *id)) {
            let current = Version::of(timeline.object(id));
            let has_changed = version.replace(current) != Some(current);
            if has_changed || current == (Version::Generated { size: None }) {
                source.take();
            }
        }
    }

    /// Closes those that are no longer mapped, if there are many. Each whose symbols are still
    /// referred to must be `is_needed`.
    pub fn close_unused(&mut self, timeline: &Timeline, is_needed: impl Fn(ObjectId) -> bool) {
        let is_open =
            |source: &OnceLock<_>| matches!(source.get(), Some(Source::Elf(_) | Source::Jit(_)));
        let all = (0..).map(ObjectId).zip(&mut self.sources);
        let unused = all
            .filter(|(id, source)| is_open(source) && !is_mapped(timeline, *id) && !is_needed(*id));
        let unused = Vec::from_iter(unused);
        if unused.len() > MOST_UNUSED {
            unused.into_iter().for_each(|(_, source)| _ = source.take());
        }
    }
}

fn is_mapped(timeline: &Timeline, object: ObjectId) -> bool {
    timeline.mappings_of(object).next().is_some()
}

impl Symbols<'_> {
    /// Where a symbol of generated code starts. Unlike the reference, that outlasts the batch.
    pub(crate) fn generated_start(&self, symbol: SymbolRef) -> Option<u64> {
        let Origin::Table(id) = symbol.origin else { return None };
        self.recording.timeline().object(symbol.object).is_generated().then_some(())?;
        match self.elf(symbol.object) {
            Some(jitdump) => Some(jitdump.symbols().extent(id).0.start.0),
            None => Some(self.runtime_table(symbol.object)?.extent(id).0.start.0),
        }
    }

    /// The reverse of [`Self::generated_start`].
    pub(crate) fn generated_at(&self, object: ObjectId, start: u64) -> Option<SymbolRef> {
        let found = match self.elf(object) {
            Some(_) => self.elf_symbol(object, ElfAddress(start)),
            None => self.named_symbol_at(Location { object, offset: start }),
        };
        found.filter(|(_, offset)| *offset == 0).map(|(symbol, _)| symbol)
    }
}
