//! The parts of a machine or of a target that can each have a row.

use std::fmt;

use serde::Serialize;

/// What has a row of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "perf's aggregation modes")]
pub enum AggregationMode {
    #[default]
    None,
    Cpu,
    Core,
    Die,
    Socket,
    Node,
    /// The caches of this level, or of the deepest.
    Cache(Option<u32>),
    Thread,
}

/// The part of the machine or of the target that a row is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "perf's aggregation modes")]
pub enum Location {
    Cpu { cpu: u32 },
    Core { socket: u32, die: u32, core: u32 },
    Die { socket: u32, die: u32 },
    Socket { socket: u32 },
    Node { node: u32 },
    Cache { socket: u32, die: u32, cache_level: u32, cache: u32 },
    Thread { tid: u32, comm: String },
}

/// perf's labels.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu { cpu } => write!(f, "CPU{cpu}"),
            Self::Core { socket, die, core } => write!(f, "S{socket}-D{die}-C{core}"),
            Self::Die { socket, die } => write!(f, "S{socket}-D{die}"),
            Self::Socket { socket } => write!(f, "S{socket}"),
            Self::Node { node } => write!(f, "N{node}"),
            Self::Cache { socket, die, cache_level, cache } => {
                write!(f, "S{socket}-D{die}-L{cache_level}-ID{cache}")
            }
            Self::Thread { tid, comm } => write!(f, "{comm}-{tid}"),
        }
    }
}

/// The row (a location, and a cgroup) that a counter is added to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct AggregationId {
    /// `None` for all of them together.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// `None` if the counter is not restricted to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<String>,
}

impl fmt::Display for AggregationId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.location.iter().map(Location::to_string).chain(self.cgroup.clone());
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}
