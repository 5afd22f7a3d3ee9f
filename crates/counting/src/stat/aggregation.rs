//! How counters are added up into rows: all together, by a part of the machine, or by thread.

use std::collections::HashMap;

use hwtally_events::Machine;
use hwtally_linux::target::thread_name;
use hwtally_linux::{AttachPoint, AttachPoints, Subject};

use super::location::{AggregationId, AggregationMode, Location};
use super::topology::Topology;
use crate::UsageError;

/// Maps each counter to its [`AggregationId`].
pub(super) struct Aggregation {
    mode: AggregationMode,
    /// By CPU.
    locations: HashMap<u32, Location>,
    /// Each CPU's core, if there is a row for each CPU.
    cores: HashMap<u32, Location>,
    /// Read at the start, since a thread that has ended has no name.
    names: HashMap<u32, String>,
    target: AttachPoints,
}

impl Aggregation {
    pub(super) fn new(machine: &Machine, mode: AggregationMode) -> Result<Self, UsageError> {
        let topology = Topology::of_machine(machine, mode);
        let cores = match mode {
            AggregationMode::Cpu => topology.locations(AggregationMode::Core)?,
            _ => HashMap::new(),
        };
        let target = AttachPoints { subjects: Vec::new(), cpus: None, awaits_exec: false };
        Ok(Self {
            mode,
            locations: topology.locations(mode)?,
            cores,
            names: HashMap::new(),
            target,
        })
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
        self.locations.get(&place.cpu?).cloned()
    }

    /// The rows that a counter of a `percore` event is added to. With a row for each CPU, that is
    /// its core's or, under `shows_threads`, that of each of the core's CPUs in the target.
    pub(super) fn percore_ids(
        &self,
        place: &AttachPoint,
        shows_threads: bool,
    ) -> Vec<AggregationId> {
        let own = self.id(place);
        let Some(core) = place.cpu.and_then(|cpu| self.cores.get(&cpu)) else { return vec![own] };
        let at = |location| AggregationId { location: Some(location), ..own.clone() };
        if !shows_threads {
            return vec![at(core.clone())];
        }
        let cpus =
            self.target.cpus.iter().flatten().filter(|cpu| self.cores.get(*cpu) == Some(core));
        cpus.map(|&cpu| at(Location::Cpu { cpu })).collect()
    }
}
