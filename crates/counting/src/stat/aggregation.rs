//! How counters are added up into rows: all together, or by CPU, core, die, socket or thread.

use std::collections::HashMap;
use std::fmt;

use hwtally_events::{CpuPlace, Machine};
use hwtally_linux::target::thread_name;
use hwtally_linux::{AttachPoint, AttachPoints, Subject};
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
            Self::Thread { tid, comm } => write!(f, "{comm}-{tid}"),
        }
    }
}

/// The row (CPU, core, die, socket or thread, and cgroup) that a counter is added to.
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

/// Maps each counter to its [`AggregationId`].
pub(super) struct Aggregation<'a> {
    machine: &'a Machine,
    mode: AggregationMode,
    /// Read at the start, since a thread that has ended has no name.
    names: HashMap<u32, String>,
    target: AttachPoints,
}

impl<'a> Aggregation<'a> {
    pub(super) fn new(machine: &'a Machine, mode: AggregationMode) -> Self {
        let target = AttachPoints { subjects: Vec::new(), cpus: None, awaits_exec: false };
        Self { machine, mode, names: HashMap::new(), target }
    }

    pub(super) fn set_target(&mut self, places: &AttachPoints) {
        self.target = places.clone();
        for subject in places.subjects.iter().filter(|_| self.mode == AggregationMode::Thread) {
            if let Subject::Thread { tid, .. } = *subject {
                self.names.extend(thread_name(tid).map(|name| (tid, name)));
            }
        }
    }

    /// The target's places, or those of one of its subjects.
    pub(super) fn target(&self, subject: Option<usize>) -> Vec<AttachPoint> {
        let mut places = self.target.each();
        places
            .retain(|place| subject.is_none_or(|only| place.subject == self.target.subjects[only]));
        places
    }

    pub(super) fn id(&self, place: &AttachPoint) -> AggregationId {
        let cgroup = match &place.subject {
            Subject::Cgroup(cgroup) => Some(cgroup.name().to_owned()),
            _ => None,
        };
        AggregationId { location: self.location(place), cgroup }
    }

    fn location(&self, place: &AttachPoint) -> Option<Location> {
        if let (AggregationMode::Thread, &Subject::Thread { tid, .. }) = (self.mode, &place.subject)
        {
            let comm = self.names.get(&tid).cloned().unwrap_or_default();
            return Some(Location::Thread { tid, comm });
        }
        let cpu = place.cpu.filter(|_| self.mode != AggregationMode::None)?;
        let &CpuPlace { package: socket, die, core, .. } =
            self.machine.topology().iter().find(|at| at.cpu == cpu)?;
        match self.mode {
            AggregationMode::Cpu => Some(Location::Cpu { cpu }),
            AggregationMode::Core => Some(Location::Core { socket, die, core }),
            AggregationMode::Die => Some(Location::Die { socket, die }),
            AggregationMode::Socket => Some(Location::Socket { socket }),
            AggregationMode::None | AggregationMode::Thread => None,
        }
    }
}
