//! How places are gathered into rows: all together, or by CPU, core, die, socket or thread.

use std::collections::HashMap;
use std::fmt;

use hwtally_events::Machine;
use hwtally_linux::target::thread_name;
use hwtally_linux::{AttachPoint, AttachPoints, Subject};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Split {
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
pub(super) enum Unit {
    Cpu { cpu: u32 },
    Core { socket: u32, die: u32, core: u32 },
    Die { socket: u32, die: u32 },
    Socket { socket: u32 },
    Thread { tid: u32, comm: String },
}

/// perf's labels.
impl fmt::Display for Unit {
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

/// What a row sums over. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(super) struct Spot {
    #[serde(flatten)]
    pub(super) unit: Option<Unit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cgroup: Option<String>,
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.unit.iter().map(Unit::to_string).chain(self.cgroup.clone());
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}

/// Finds the spot of a place.
pub(super) struct Spots<'a> {
    machine: &'a Machine,
    split: Split,
    /// Taken early, because a thread's name goes with it.
    names: HashMap<u32, String>,
    target: AttachPoints,
}

impl<'a> Spots<'a> {
    pub(super) fn new(machine: &'a Machine, split: Split) -> Self {
        let target = AttachPoints { subjects: Vec::new(), cpus: None, awaits_exec: false };
        Self { machine, split, names: HashMap::new(), target }
    }

    pub(super) fn learn(&mut self, places: &AttachPoints) {
        self.target = places.clone();
        for subject in places.subjects.iter().filter(|_| self.split == Split::Thread) {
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

    pub(super) fn of(&self, place: &AttachPoint) -> Spot {
        let cgroup = match &place.subject {
            Subject::Cgroup(cgroup) => Some(cgroup.name().to_owned()),
            _ => None,
        };
        Spot { unit: self.unit(place), cgroup }
    }

    fn unit(&self, place: &AttachPoint) -> Option<Unit> {
        let seat = || self.machine.topology().iter().find(|seat| Some(seat.cpu) == place.cpu);
        match (self.split, &place.subject) {
            (Split::Cpu, _) => place.cpu.map(|cpu| Unit::Cpu { cpu }),
            (Split::Core, _) => {
                seat().map(|at| Unit::Core { socket: at.package, die: at.die, core: at.core })
            }
            (Split::Die, _) => seat().map(|at| Unit::Die { socket: at.package, die: at.die }),
            (Split::Socket, _) => seat().map(|at| Unit::Socket { socket: at.package }),
            (Split::Thread, &Subject::Thread { tid, .. }) => {
                Some(Unit::Thread { tid, comm: self.names.get(&tid).cloned().unwrap_or_default() })
            }
            (Split::None | Split::Thread, _) => None,
        }
    }
}
