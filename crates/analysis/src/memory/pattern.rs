//! An access's pattern, and whether the processor waits for it, from its code and its addresses.

use hwtally_symbols::instruction::{Motion, Movement};

use super::caches::Caches;
use super::observed::Charge;
use super::spread::Spread;

/// Prefetchers follow strides within a page, and need a few accesses to each.
const LONGEST_PREFETCHED: u64 = 1024;
/// A multiple of this uses at most a sixteenth of a cache's sets.
const CONFLICTING: u64 = 1024;
/// A core runs this many instructions in about the time that memory takes to stream it a line.
const MOST_WORK_PER_LINE: f64 = 64.0;
/// In bytes a nanosecond. Any machine's memory keeps up with a slower stream.
const SLOWEST_STREAM: f64 = 2.0;
/// Independent misses overlap, so they stall only once most accesses miss.
const OVERLAPPING: u64 = 4;

/// How an access's address moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pattern {
    /// It stays in one place.
    Fixed,
    /// It goes through memory in order.
    Sequential,
    /// It goes in order for a few elements, each time from a new place.
    ShortRuns,
    /// It skips so many bytes each time, if that is known.
    Stride(Option<u64>),
    /// It goes down a column of rows that are each behind a pointer.
    AcrossRows,
    /// Each address comes from the load before.
    Chain,
    /// It follows no order that the code or the samples show.
    Random,
    /// Neither the code nor the samples say.
    Unknown,
}

impl Pattern {
    /// Its spelling in machine formats.
    pub fn key(self) -> Option<&'static str> {
        Some(match self {
            Self::Fixed => "fixed",
            Self::Sequential => "sequential",
            Self::ShortRuns => "short-runs",
            Self::Stride(_) | Self::AcrossRows => "stride",
            Self::Chain => "chain",
            Self::Random => "random",
            Self::Unknown => return None,
        })
    }
}

/// Why the processor probably waits for an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// It misses the caches, and prefetching cannot foresee its address.
    Latency,
    /// Its stride maps it to few of a cache's sets, so its lines evict each other.
    Conflict,
    /// It streams more than the last level holds, with little work on each line.
    Bandwidth,
}

impl Stall {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::Latency => "latency",
            Self::Conflict => "conflict",
            Self::Bandwidth => "bandwidth",
        }
    }
}

/// What is known of one access.
pub(super) struct Evidence<'a> {
    pub(super) caches: &'a Caches,
    pub(super) movement: Option<Movement>,
    pub(super) spread: Option<Spread>,
    /// The stride that its samples' registers held.
    pub(super) stride: Option<u64>,
    pub(super) charge: Charge,
    /// Nearly all of its loop's samples land just after it.
    pub(super) dominates: bool,
}

impl Evidence<'_> {
    pub(super) fn pattern(&self) -> Pattern {
        let in_order = self.spread.is_some_and(|spread| spread.is_ordered);
        let stays = self.spread.map(|spread| spread.footprint <= 2 * self.caches.line);
        match self.movement.map(|movement| movement.motion) {
            Some(Motion::Steps { .. }) if self.restarts() => Pattern::ShortRuns,
            Some(Motion::Steps { stride, used }) if 2 * used > stride => Pattern::Sequential,
            Some(Motion::Steps { stride, .. }) => Pattern::Stride(Some(stride)),
            Some(Motion::Strides) => match self.stride {
                Some(..=8) => Pattern::Sequential,
                stride => Pattern::Stride(stride),
            },
            Some(Motion::AcrossRows) => Pattern::AcrossRows,
            Some(Motion::Chain { .. }) => Pattern::Chain,
            _ if stays == Some(true) => Pattern::Fixed,
            // An outer loop may move it, which matters only if it then misses.
            Some(Motion::Fixed) if self.working_set() <= self.caches.private() => Pattern::Fixed,
            _ if in_order && self.working_set() > 0 => Pattern::Sequential,
            Some(Motion::Irregular) => Pattern::Random,
            _ if self.spread.is_some() => Pattern::Random,
            _ => Pattern::Unknown,
        }
    }

    /// A loop with much work for each line cannot cross the last level between two samples. If its
    /// addresses do, in no order, it keeps starting somewhere new.
    fn restarts(&self) -> bool {
        let is_small =
            |motion| matches!(motion, Motion::Steps { stride: ..LONGEST_PREFETCHED, .. });
        self.movement.is_some_and(|it| is_small(it.motion))
            && self.work_per_line().is_some_and(|work| work > MOST_WORK_PER_LINE)
            && self.spread.is_some_and(|spread| !spread.is_ordered)
            && self.working_set() > self.caches.last() / 2
    }

    fn work_per_line(&self) -> Option<f64> {
        self.movement?.work_per_line
    }

    fn working_set(&self) -> u64 {
        self.spread.map_or(0, |spread| spread.working_set)
    }

    pub(super) fn stall(&self) -> Option<Stall> {
        let pattern = self.pattern();
        let estimated = self.estimated_stall(pattern);
        match self.charge {
            Charge { levelled: 0, .. } => estimated,
            Charge { levelled, missed, .. } if 2 * missed < levelled => None,
            _ if pattern == Pattern::Sequential => Some(Stall::Bandwidth),
            _ => estimated.or(Some(Stall::Latency)),
        }
    }

    fn estimated_stall(&self, pattern: Pattern) -> Option<Stall> {
        let Some(spread) = self.spread else {
            // A load that hit, and that the next iteration does not need, would not hold the loop up.
            return (pattern == Pattern::Random && self.dominates).then_some(Stall::Latency);
        };
        let private = self.caches.private();
        let misses = |bytes: u64| (spread.working_set > bytes).then_some(Stall::Latency);
        let mostly = (OVERLAPPING * private).min(self.caches.last().max(2 * private));
        match pattern {
            Pattern::Fixed | Pattern::Unknown => None,
            Pattern::Sequential => self.streams(spread, 1.0),
            Pattern::Stride(Some(stride)) if stride.is_multiple_of(CONFLICTING) => {
                misses(private / 2).map(|_| Stall::Conflict)
            }
            Pattern::Stride(Some(stride @ ..LONGEST_PREFETCHED)) => {
                self.streams(spread, (self.caches.line as f64 / stride as f64).min(1.0))
            }
            // Nodes that lie in the order of their links are prefetched like an array.
            Pattern::Chain if spread.is_ordered => self.streams(spread, 1.0),
            Pattern::Chain => misses(private + private / 2),
            Pattern::Stride(_) | Pattern::AcrossRows | Pattern::ShortRuns | Pattern::Random => {
                misses(mostly)
            }
        }
    }

    /// `fetched` is the share of the lines on its way that the access touches.
    fn streams(&self, spread: Spread, fetched: f64) -> Option<Stall> {
        let is_light = match self.work_per_line() {
            Some(work) => work <= MOST_WORK_PER_LINE && spread.speed * fetched >= SLOWEST_STREAM,
            None => spread.speed * fetched >= 2.0 * SLOWEST_STREAM,
        };
        (is_light && spread.footprint > self.caches.last()).then_some(Stall::Bandwidth)
    }
}
