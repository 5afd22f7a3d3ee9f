//! Decodes the instructions around samples: all at once for a file, or batch by batch while recording.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use hashbrown::HashMap;
use hwtally_recording::timeline::Location;
use hwtally_symbols::instruction::{Address, Base, Function, Outline, Site};
use hwtally_symbols::{ElfAddress, Object};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::generated::GeneratedCode;
use crate::decoded::{FunctionKey, PerFunction};
use crate::symbols::Symbols;

/// A function with one in this many of the samples is decoded whole, and others near each sample.
const HOT: u64 = 400;
/// Early in a recording, every function has that share.
const FEWEST_HOT_SAMPLES: u64 = 3;
/// Decoding this much of a function costs about as much as the time that one sample stands for.
const BYTES_PER_SAMPLE: u64 = 64;
/// The cache starts afresh at either of these. A site takes about a kilobyte.
const MOST_SITES: usize = 50_000;
const MOST_FUNCTION_BYTES: usize = 64 << 20;

pub(super) struct DecodedSite {
    pub(super) site: Site,
    pub(super) pc: ElfAddress,
    /// The number of each access's pointer.
    pub(super) pointers: SmallVec<[u32; 8]>,
    /// What names need besides the addresses. A raw sample has all its registers instead.
    pub(super) subscripts: Vec<Address>,
    /// What the loop adds to the blamed access's address, if that is in a register.
    pub(super) stride: Option<Address>,
    is_whole: bool,
}

/// Code that was decoded together, within which a [`Base`] has one meaning.
struct Scope {
    function: Function,
    pointers: HashMap<Base, u32>,
    is_whole: bool,
}

impl Scope {
    fn whole(outline: &Outline) -> Self {
        Self { function: outline.decode(), pointers: HashMap::new(), is_whole: true }
    }

    fn near(outline: &Outline, pc: ElfAddress) -> Self {
        Self { function: outline.decode_near(pc), pointers: HashMap::new(), is_whole: false }
    }

    /// `numbered` counts the pointers of all scopes.
    fn site(&mut self, pc: ElfAddress, numbered: &AtomicU32) -> DecodedSite {
        let (site, next) = (self.function.site(pc), || numbered.fetch_add(1, Ordering::Relaxed));
        let bases = site.accesses.iter().map(|access| access.base);
        let pointers = bases.map(|base| *self.pointers.entry(base).or_insert_with(next)).collect();
        let stride = self.is_whole.then(|| self.function.stride(pc, &site)).flatten();
        DecodedSite { site, pc, pointers, stride, subscripts: Vec::new(), is_whole: self.is_whole }
    }
}

/// A sampled instruction.
struct Placed<'a> {
    function: FunctionKey,
    pc: ElfAddress,
    location: Location,
    elf: &'a Object,
    samples: u64,
    function_size: u64,
}

impl Placed<'_> {
    /// Whether its function, which has `samples` of `all`, is worth decoding whole.
    fn is_hot(&self, samples: u64, all: u64) -> bool {
        samples * HOT >= all && samples >= self.function_size / BYTES_PER_SAMPLE
    }
}

/// Those of `sampled` that are in a known function, in order of function.
fn place<'a>(symbols: &'a Symbols, sampled: &HashMap<Location, u64>) -> Vec<Placed<'a>> {
    let placed = sampled.iter().filter_map(|(&location, &samples)| {
        let (elf, pc) = symbols.elf_address(location)?;
        let Range { start, end } = elf.function_range(pc)?;
        let (function, function_size) = ((location.object, start), end.0.saturating_sub(start.0));
        Some(Placed { function, pc, location, elf, samples, function_size })
    });
    let mut placed = Vec::from_iter(placed);
    placed.sort_unstable_by_key(|it| (it.function, it.pc));
    placed
}

/// `sampled` has the number of samples at each instruction.
pub(super) fn decode_all(
    symbols: &Symbols,
    sampled: &HashMap<Location, u64>,
) -> HashMap<Location, DecodedSite> {
    let (all, numbered) = (sampled.values().sum::<u64>(), &AtomicU32::new(0));
    let placed = place(symbols, sampled);
    let by_function = placed.par_chunk_by(|one, other| one.function == other.function);
    let sites = by_function.flat_map_iter(|same| {
        let outline = Outline::containing(same[0].elf, same[0].pc);
        let samples: u64 = same.iter().map(|it| it.samples).sum();
        let mut whole = outline.as_ref().filter(|_| same[0].is_hot(samples, all)).map(Scope::whole);
        same.iter().filter_map(move |&Placed { pc, location, .. }| {
            let site = match &mut whole {
                Some(whole) => whole.site(pc, numbered),
                None => Scope::near(outline.as_ref()?, pc).site(pc, numbered),
            };
            Some((location, site))
        })
    });
    sites.collect::<Vec<_>>().into_iter().collect()
}

/// The sites of a recording that is still being made. Its memory is bounded.
#[derive(Default)]
pub(super) struct SiteCache {
    sites: HashMap<Location, DecodedSite>,
    hot: HashMap<FunctionKey, Scope>,
    pub(super) generated: GeneratedCode,
    /// For each site in generated code, a hash of the bytes that it was decoded from.
    versions: HashMap<Location, u64>,
    hot_bytes: usize,
    /// A large program's samples keep falling on new instructions of the same large functions.
    outlines: PerFunction<Outline<'static>>,
    samples: HashMap<FunctionKey, u64>,
    all_samples: u64,
    numbered: AtomicU32,
}

impl SiteCache {
    pub(super) fn get(&self, location: Location) -> Option<&DecodedSite> {
        self.sites.get(&location)
    }

    /// Decodes those of a batch's instructions that are new, or whose function has become hot.
    pub(super) fn extend(&mut self, symbols: &Symbols, sampled: &HashMap<Location, u64>) {
        if self.hot_bytes > MOST_FUNCTION_BYTES || self.sites.len() > MOST_SITES {
            (self.sites, self.hot, self.versions, self.samples) = Default::default();
            (self.hot_bytes, self.all_samples) = (0, 0);
        }
        self.all_samples += sampled.values().sum::<u64>();
        for same in place(symbols, sampled).chunk_by(|one, other| one.function == other.function) {
            self.extend_function(same);
        }
        for &location in sampled.keys() {
            self.extend_generated(symbols, location);
        }
    }

    fn extend_generated(&mut self, symbols: &Symbols, location: Location) -> Option<()> {
        let (start, code) = self.generated.around(symbols.recording().timeline(), location)?;
        let version = self.versions.hasher().hash_one(code);
        if self.versions.insert(location, version) != Some(version) {
            self.sites.remove(&location);
            let (set, pc) = (symbols.recording().architecture()?, ElfAddress(location.offset));
            let outline = Outline::of_generated(set, start, code, pc.0)?;
            self.sites.insert(location, Scope::near(&outline, pc).site(pc, &self.numbered));
        }
        Some(())
    }

    fn extend_function(&mut self, same: &[Placed]) {
        let Placed { function, elf, pc, .. } = same[0];
        let owned = |outline: Outline| (outline.memory_size(), outline.into_owned());
        let samples = self.samples.entry(function).or_default();
        *samples += same.iter().map(|it| it.samples).sum::<u64>();
        let is_hot = *samples >= FEWEST_HOT_SAMPLES && same[0].is_hot(*samples, self.all_samples);
        if is_hot
            && !self.hot.contains_key(&function)
            && let Some(outline) = self.outlines.at((function.0, elf), pc, owned)
        {
            let whole = Scope::whole(outline);
            self.hot_bytes += whole.function.memory_size();
            self.hot.insert(function, whole);
        }
        let mut whole = self.hot.get_mut(&function);
        for &Placed { pc, location, .. } in same {
            if self.sites.get(&location).is_some_and(|it| it.is_whole == whole.is_some()) {
                continue;
            }
            let decoded = match &mut whole {
                Some(whole) => {
                    let decoded = whole.site(pc, &self.numbered);
                    let subscripts = whole.function.subscripts(pc, &decoded.site);
                    DecodedSite { subscripts, ..decoded }
                }
                None => match self.outlines.at((function.0, elf), pc, owned) {
                    Some(outline) => Scope::near(outline, pc).site(pc, &self.numbered),
                    None => return,
                },
            };
            self.sites.insert(location, decoded);
        }
    }
}
