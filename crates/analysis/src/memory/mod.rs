//! A memory recording at a glance: the levels that served it, and the code and data that cost most.

mod caches;
mod collect;
pub(crate) mod hot;
mod latencies;
pub(crate) mod observed;
mod pattern;
mod spread;

pub use caches::Caches;
pub use hot::{HotAccess, hot_accesses};
use hwtally_format::data_source::Level;
pub use latencies::Latencies;
pub use pattern::{Pattern, Stall};

use crate::inference::Addresses;

/// What an access did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// It read.
    Load,
    /// It wrote, and perhaps read too.
    Store,
    /// The sample does not say.
    Other,
}

/// Some accesses, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// All of them.
    pub samples: u64,
    /// Timer samples that gave no address. They are among `samples`, and only functions have any.
    pub unaddressed: u64,
    /// Those that read.
    pub loads: u64,
    /// Those that wrote.
    pub stores: u64,
    /// Those that have a latency.
    pub timed: u64,
    /// The sum of their latencies, in cycles.
    pub latency: u64,
    /// The lowest of their addresses, by which to follow up data with no name.
    pub address: Option<u64>,
}

impl Cost {
    /// The mean latency of those that have one.
    pub fn mean_latency(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.latency as f64 / self.timed as f64)
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.unaddressed += other.unaddressed;
        self.loads += other.loads;
        self.stores += other.stores;
        self.timed += other.timed;
        self.latency = self.latency.saturating_add(other.latency);
        self.address = self.address.into_iter().chain(other.address).min();
    }
}

/// The accesses of one kind that one level served.
#[derive(Clone, Debug)]
pub struct LevelCost {
    /// Loads or stores.
    pub kind: Kind,
    /// The level.
    pub level: Level,
    /// Their totals.
    pub cost: Cost,
    /// Those that took a modified line from another core.
    pub hitm: u64,
    /// The latencies of those that have one.
    pub latencies: Latencies,
}

/// A function or a piece of data, and the accesses that it accounts for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    /// The function; or the variable or `Type.member`, with `[]` where many elements are summed.
    pub name: Option<String>,
    /// The binary, or the kind of memory, such as `[heap]`.
    pub object: Option<String>,
    /// For code with no name, its offset in the binary.
    pub offset: Option<u64>,
    /// Its totals.
    pub cost: Cost,
}

/// The result.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where the addresses come from.
    pub addresses: Addresses,
    /// The samples that were looked at, whether or not an access was found behind them.
    pub samples: u64,
    /// All accesses.
    pub total: Cost,
    /// Loads first, nearest level first. Empty if no sample names a level.
    pub levels: Vec<LevelCost>,
    /// Those of the recorded machine.
    pub caches: Caches,
    /// Costliest first.
    pub accesses: Vec<HotAccess>,
    /// Costliest first.
    pub functions: Vec<Named>,
    /// Costliest first.
    pub data: Vec<Named>,
}

impl Summary {
    /// Whether costs are latencies. If not, they are numbers of samples.
    pub fn has_latencies(&self) -> bool {
        self.total.timed > 0
    }

    /// `cost` as a percentage of all latency, or else of all samples.
    pub fn percent(&self, cost: &Cost) -> f64 {
        let (part, whole) = match self.has_latencies() {
            true => (cost.latency, self.total.latency),
            false => (cost.samples, self.samples),
        };
        100.0 * part as f64 / whole.max(1) as f64
    }
}
