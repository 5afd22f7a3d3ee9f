//! Where a group is opened, given the CPUs that its PMU covers.

use hwtally_events::{Event, Machine};

use super::Reason;
use crate::{AttachPoint, AttachPoints, Subject};

/// The places of one group.
pub(super) struct Layout {
    pub(super) places: Vec<AttachPoint>,
    /// The group follows threads, but counts only while they are on these CPUs.
    pub(super) core_type: Option<Vec<u32>>,
    /// The PMU sees more than the target.
    pub(super) whole_system: bool,
}

impl Layout {
    pub(super) fn of(
        machine: &Machine,
        events: &[&Event],
        target: &AttachPoints,
    ) -> Result<Self, Reason> {
        let mut layout = Self { places: target.each(), core_type: None, whole_system: false };
        for event in events {
            let name = event.encoding().and_then(|encoding| encoding.pmu.as_deref());
            let Some(pmu) = name.and_then(|name| machine.pmu(name)) else { continue };
            match (&pmu.core, pmu.cpus(), pmu.cpumask()) {
                (None, _, Some(readers)) => return Ok(Self::uncore(machine, readers, target)),
                (_, Some(cpus), _) if machine.online.iter().any(|cpu| !cpus.contains(cpu)) => {
                    layout.places.retain(|place| place.cpu.is_none_or(|cpu| cpus.contains(&cpu)));
                    layout.core_type = target.cpus.is_none().then(|| cpus.to_vec());
                }
                _ => {}
            }
        }
        if layout.places.is_empty() { Err(Reason::NoCpu) } else { Ok(layout) }
    }

    /// Such a PMU is read through one CPU for each of its instances, whatever the target is.
    fn uncore(machine: &Machine, readers: &[u32], target: &AttachPoints) -> Self {
        let chosen = |cpu: &u32| target.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu));
        let mut cpus: Vec<u32> = readers.iter().copied().filter(chosen).collect();
        if cpus.is_empty() {
            cpus = readers.to_vec();
        }
        let sees_the_same =
            target.subjects == [Subject::Everything] && machine.online.iter().all(chosen);
        Self {
            places: AttachPoints::of_cpus(cpus).each(),
            core_type: None,
            whole_system: !sees_the_same,
        }
    }
}

/// Whether `cpu` is the first of its package among `places`.
pub(super) fn is_first_of_package(machine: &Machine, cpu: u32, places: &[AttachPoint]) -> bool {
    let package = |cpu| {
        machine.topology().iter().find(|place| place.cpu == cpu).map(|at| (at.package, at.die))
    };
    let own = package(cpu);
    places.iter().filter_map(|place| place.cpu).find(|other| package(*other) == own) == Some(cpu)
}
