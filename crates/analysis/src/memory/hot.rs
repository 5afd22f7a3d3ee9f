//! The accesses that most time is spent on: their code, data, pattern and footprint.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use hwtally_recording::timeline::{Location, ObjectId, SpaceId};
use hwtally_symbols::instruction::{Motion, Movement, Outline};
use hwtally_symbols::{ElfAddress, demangle};

use super::caches::Caches;
use super::observed::{Charge, Observed, Touch};
use super::pattern::{Evidence, Pattern, Stall};
use super::spread::Spread;
use crate::decoded::FunctionCache;
use crate::filter::{Filter, Window};
use crate::frames::Line;
use crate::inference::{DataNames, Inference};
use crate::own_code::Owner;
use crate::summed;
use crate::symbols::Symbols;

/// Code with a smaller percentage than this is not decoded.
const LEAST_LANDING: f64 = 0.05;
/// A function of more bytes than this takes long to decode, and must have enough samples to be listed.
const LARGE_FUNCTION: u64 = 2048;
/// An access with a smaller percentage than this, or with fewer samples, is not listed.
const LEAST_PERCENT: f64 = 1.0;
const FEWEST_SAMPLES: u64 = 3;
/// One place dominates a loop with this percentage of its samples, and at least this many.
const DOMINATING_PERCENT: u64 = 85;
const FEWEST_DOMINATING: u64 = 20;

/// One access in the source. The copies that unrolling or inlining made of it count as one.
#[derive(Clone, Debug)]
pub struct HotAccess {
    /// The instruction that makes it; the costliest, if there are copies.
    pub instruction: Location,
    /// Where the samples that are charged to it landed.
    pub sampled: Vec<Location>,
    /// The innermost function there that is the program's own, if any is.
    pub function: Option<String>,
    /// That function's line.
    pub line: Option<Line>,
    /// What it accesses: `Node.next`, `table[]`.
    pub data: Option<String>,
    /// The other fields of a chain's node whose samples are charged to its link. They only
    /// happened to be read first: the link's load would wait as long without them.
    pub beside: Vec<String>,
    /// One of its addresses, by which to follow up data with no name.
    pub address: Option<u64>,
    /// Whether it stores.
    pub writes: bool,
    /// How its address moves.
    pub pattern: Pattern,
    /// How many bytes of each stride its loop uses, if it has a constant stride.
    pub used: Option<u64>,
    /// Roughly how many bytes its addresses range over.
    pub footprint: Option<u64>,
    /// Most of its lines are written by one thread and used by another. What that costs is for
    /// [`sharing`](crate::sharing) to say, and is no part of `stall`.
    pub is_shared: bool,
    /// The samples that are charged to it.
    pub samples: u64,
    /// Their share of all periods, or of all latency where the hardware gives that.
    pub percent: f64,
    /// Why the processor probably waits for it. Without this it is only part of a busy loop or,
    /// if there is no footprint, nothing is known.
    pub stall: Option<Stall>,
}

/// The accesses with at least 1% of the samples, costliest first. Without an `inference`, they are
/// those that the hardware sampled.
pub fn hot_accesses<'a>(
    symbols: &'a Symbols<'a>,
    inference: Option<&'a Inference<'a>>,
    window: &Window,
    filter: &Filter,
) -> Vec<HotAccess> {
    let observed = Observed::collect(symbols, inference, window, filter);
    Finder::new(symbols, &observed, inference.is_some()).accesses()
}

/// What makes instructions copies of one access. Without a line, each instruction is its own.
type Identity = (Option<String>, Result<Line, Location>, Option<String>, bool);

/// The samples that are charged to one instruction.
#[derive(Default)]
pub(crate) struct Charged {
    pub(crate) charge: Charge,
    pub(crate) sampled: Vec<Location>,
    /// The accesses to the same node whose samples it took over.
    pub(crate) beside: Vec<Location>,
}

pub(crate) struct Finder<'a, 'o> {
    symbols: &'a Symbols<'a>,
    observed: &'o Observed,
    is_inferred: bool,
    caches: Caches,
    shared_lines: HashSet<(SpaceId, u64)>,
    functions: FunctionCache<'a>,
    names: DataNames<'a>,
}

impl<'a, 'o> Finder<'a, 'o> {
    pub(crate) fn new(symbols: &'a Symbols<'a>, observed: &'o Observed, is_inferred: bool) -> Self {
        let (functions, names) = (FunctionCache::new(symbols), DataNames::new(symbols));
        let caches = Caches::of(symbols.recording());
        let shared_lines = observed.shared_lines(caches.line);
        Self { symbols, observed, is_inferred, caches, shared_lines, functions, names }
    }

    pub(crate) fn accesses(&mut self) -> Vec<HotAccess> {
        let mut copies: BTreeMap<Identity, Vec<(Location, Charged)>> = BTreeMap::new();
        for (instruction, charged) in self.charge() {
            copies.entry(self.identify(instruction)).or_default().push((instruction, charged));
        }
        let described =
            copies.into_iter().filter_map(|(same, copies)| self.describe(same, &copies));
        let mut accesses: Vec<HotAccess> = described.collect();
        accesses.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        accesses
    }

    pub(crate) fn charge(&mut self) -> BTreeMap<Location, Charged> {
        let mut charged: BTreeMap<Location, Charged> = BTreeMap::new();
        let landings = self.observed.landings.iter();
        let by_function =
            summed(landings.map(|((at, _), charge)| (function_of(self.symbols, *at), *charge)));
        for &((sampled, blamed), charge) in &self.observed.landings {
            let function = function_of(self.symbols, sampled);
            let is_large = function.is_some_and(|(.., bytes)| bytes > LARGE_FUNCTION);
            let is_hot = self.observed.percent(&charge) >= LEAST_LANDING
                && (!is_large || self.observed.percent(&by_function[&function]) >= LEAST_PERCENT);
            let Some(awaited) = is_hot.then(|| blamed.or_else(|| self.awaited(sampled))).flatten()
            else {
                continue;
            };
            let link = self.link(awaited).filter(|link| *link != awaited);
            let entry = charged.entry(link.unwrap_or(awaited)).or_default();
            entry.charge += charge;
            entry.sampled.push(sampled);
            entry.beside.extend(link.map(|_| awaited));
        }
        charged
    }

    /// The access that samples with no address waited for.
    fn awaited(&mut self, sampled: Location) -> Option<Location> {
        let (function, elf, pc) = self.is_inferred.then(|| self.functions.at(sampled))??;
        let blamed = Outline::containing(elf, pc)?.blamed(pc);
        function.access_at(blamed).filter(|_| blamed != pc).map(|_| moved(sampled, pc, blamed))
    }

    fn movement(&mut self, instruction: Location) -> Option<Movement> {
        let (function, _, pc) = self.functions.at(instruction)?;
        function.movement(pc, self.caches.line)
    }

    /// The load that leads on from the node that `instruction` accesses.
    fn link(&mut self, instruction: Location) -> Option<Location> {
        let Motion::Chain { link } = self.movement(instruction)?.motion else { return None };
        Some(moved(instruction, self.symbols.elf_address(instruction)?.1, link?))
    }

    fn identify(&mut self, instruction: Location) -> Identity {
        let (function, line) = own_place(self.symbols, instruction);
        let decoded = self.functions.at(instruction).and_then(|(code, _, pc)| code.access_at(pc));
        let seen = || self.observed.touches_of(instruction).iter().any(|touch| touch.writes);
        let writes = decoded.map_or_else(seen, |(_, direction)| direction.writes());
        let data = self.data(instruction);
        // Two accesses on one line, with no names, cannot be told to be the same.
        (function, line.filter(|_| data.is_some()).ok_or(instruction), data, writes)
    }

    /// The variable that nearly all its addresses are in, or else what the code says.
    fn data(&mut self, instruction: Location) -> Option<String> {
        const ASKED: usize = 8;
        let touches = self.observed.touches_of(instruction);
        let names = touches.iter().step_by(touches.len().div_ceil(ASKED).max(1)).map(|touch| {
            let place = self.symbols.data_at(touch.space, touch.moment, touch.address);
            place.symbol.map(|(symbol, offset)| self.symbols.data_name(symbol, offset))
        });
        let agreed =
            |names: &[String]| names.first().filter(|it| names.iter().all(|n| n == *it)).cloned();
        let names: Vec<String> = names.collect::<Option<_>>().unwrap_or_default();
        let arrays = Vec::from_iter(names.iter().map(|name| over_elements(name)));
        let global = agreed(&names).filter(|_| names.len() > 1).or_else(|| agreed(&arrays));
        global.or_else(|| Some(self.names.member(instruction, &[], None)?.path))
    }

    /// Whether one place after the access has nearly all the samples of the loop around it.
    fn dominates(&mut self, instruction: Location, sampled: &[Location]) -> bool {
        let Some((function, _, pc)) = self.functions.at(instruction) else { return false };
        let code = function.loop_at(pc).unwrap_or_default();
        let in_loop = |at: Location| {
            let address = ElfAddress(pc.0.wrapping_add(at.offset.wrapping_sub(instruction.offset)));
            at.object == instruction.object && code.iter().any(|block| block.contains(&address))
        };
        let landings = self.observed.landings.iter().filter(|((at, _), _)| in_loop(*at));
        let samples = summed(landings.map(|((at, _), charge)| (*at, charge.samples)));
        let most = sampled.iter().filter_map(|at| samples.get(at)).max().copied().unwrap_or(0);
        most >= FEWEST_DOMINATING
            && 100 * most >= DOMINATING_PERCENT * samples.values().sum::<u64>()
    }

    fn describe(&mut self, same: Identity, copies: &[(Location, Charged)]) -> Option<HotAccess> {
        let mut charge = Charge::default();
        copies.iter().for_each(|(_, charged)| charge += charged.charge);
        let percent = self.observed.percent(&charge);
        (percent >= LEAST_PERCENT && charge.samples >= FEWEST_SAMPLES).then_some(())?;
        let &(instruction, _) = copies.iter().max_by_key(|(_, charged)| charged.charge.samples)?;
        let others = || copies.iter().flat_map(|(_, charged)| &charged.beside);
        let all = copies.iter().map(|(copy, _)| copy).chain(others());
        let mut touches: Vec<Touch> =
            all.flat_map(|it| self.observed.touches_of(*it)).copied().collect();
        touches.sort_unstable();
        let (function, _, data, writes) = same;
        let mut beside: Vec<String> = others().filter_map(|other| self.data(*other)).collect();
        beside.retain(|name| Some(name) != data.as_ref());
        beside.sort_unstable();
        beside.dedup();
        let sampled = Vec::from_iter(copies.iter().flat_map(|(_, it)| it.sampled.iter().copied()));
        let movement = self.movement(instruction);
        let spread = Spread::of(&touches, self.caches.line);
        let dominates = spread.is_none() && self.dominates(instruction, &sampled);
        let stride = usual_stride(&touches);
        let evidence =
            Evidence { caches: &self.caches, movement, spread, stride, charge, dominates };
        // That would be no more than the table of functions has.
        (data.is_some() || evidence.pattern() != Pattern::Unknown).then_some(())?;
        let line = |touch: &Touch| (touch.space, touch.address / self.caches.line);
        let shared = touches.iter().filter(|touch| self.shared_lines.contains(&line(touch)));
        Some(HotAccess {
            instruction,
            sampled,
            function,
            line: own_place(self.symbols, instruction).1,
            data,
            beside,
            address: touches.get(touches.len() / 2).map(|touch| touch.address),
            writes,
            pattern: evidence.pattern(),
            used: movement.and_then(|movement| match movement.motion {
                Motion::Steps { used, .. } => Some(used),
                _ => None,
            }),
            footprint: spread.map(|spread| spread.footprint),
            is_shared: 2 * shared.count() > touches.len(),
            samples: charge.samples,
            percent,
            stall: evidence.stall(),
        })
    }
}

/// The binary, the start and the size of the function at `code`.
fn function_of(symbols: &Symbols, code: Location) -> Option<(ObjectId, ElfAddress, u64)> {
    let (elf, pc) = symbols.elf_address(code)?;
    let range = elf.function_range(pc)?;
    Some((code.object, range.start, range.end.0.saturating_sub(range.start.0)))
}

/// The stride that more than half of those with one have.
fn usual_stride(touches: &[Touch]) -> Option<u64> {
    let counts = summed(touches.iter().filter_map(|touch| Some((touch.stride?, 1usize))));
    let all: usize = counts.values().sum();
    counts.into_iter().find(|(_, count)| 2 * count > all).map(|(stride, _)| stride)
}

/// The location of `to`, given that of `from` in the same function.
pub(crate) fn moved(location: Location, from: ElfAddress, to: ElfAddress) -> Location {
    Location { offset: location.offset.wrapping_add(to.0.wrapping_sub(from.0)), ..location }
}

/// The innermost function and line at `code` that are the program's own; else the outermost.
pub(crate) fn own_place(symbols: &Symbols, code: Location) -> (Option<String>, Option<Line>) {
    let object = symbols.recording().timeline().object(code.object);
    let frames = symbols.elf_address(code).map(|(elf, pc)| elf.frames_at(pc)).unwrap_or_default();
    let symbol = symbols.symbol_at(code).map(|(symbol, _)| symbols.name(symbol));
    let outermost = frames.len().saturating_sub(1);
    let places = frames.iter().enumerate().map(|(depth, frame)| {
        let inlined = frame.function.as_ref().filter(|_| depth < outermost || symbol.is_none());
        let name = inlined.map(|name| demangle(name).into_owned()).or_else(|| symbol.clone());
        let source = frame.source.filter(|source| source.line > 0);
        (name, source.map(|source| Line { path: source.file.into(), number: source.line }))
    });
    let places: Vec<_> = places.collect();
    let own = places.iter().find(|(name, line)| {
        let source = line.as_ref().map(|line| &*line.path);
        Owner::of(object, name.as_deref(), source) == Owner::Program
    });
    own.or(places.last()).cloned().unwrap_or((symbol, None))
}

/// `slots[3].count` as `slots[].count`, and `table+0x40` as `table`.
pub(super) fn over_elements(name: &str) -> String {
    let name = name.rsplit_once("+0x").map_or(name, |(variable, _)| variable);
    let parts = name.split('[').enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.trim_start_matches(|c: char| c.is_ascii_digit()),
    });
    parts.collect::<Vec<_>>().join("[")
}
