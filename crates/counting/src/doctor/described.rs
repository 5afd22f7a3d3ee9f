//! What can be said of a machine from its description alone.

use hwtally_events::{Machine, Origin, Pmu};
use hwtally_linux::record::memory::{self, Choice, Wish};

use super::check::{Ability, Cause, Check, Obstacle, Status};

pub(super) fn checks(machine: &Machine) -> Vec<Check> {
    let checks = [
        Check::of(Ability::HardwareEvents, counters(machine)),
        Check::of(Ability::Topdown, topdown(machine)),
        Check::of(Ability::Uncore, uncore(machine).map(|families| names(&families))),
        Check::of(Ability::MemorySampling, memory_source(machine).map(|choice| choice.source)),
    ];
    let untried = |check: Check| match check.status {
        Status::Works => Check { status: Status::Present, ..check },
        _ => check,
    };
    checks.into_iter().map(untried).collect()
}

fn core_pmu(machine: &Machine) -> Result<(), Obstacle> {
    match machine.no_core_pmu() {
        // A folder may hold only the PMUs that its author cared about.
        Some(_) if machine.origin != Origin::Live && !machine.guest => Err(Obstacle {
            cause: Cause::NoPmu,
            ..Obstacle::unsupported("the description has no core PMU")
        }),
        missing => missing.map_or(Ok(()), |missing| Err(missing.into())),
    }
}

pub(super) fn counters(machine: &Machine) -> Result<String, Obstacle> {
    core_pmu(machine)?;
    let describe = |pmu: &Pmu| match pmu.core.and_then(|core| core.counters) {
        Some(all) => {
            format!("{} has {} general and {} fixed counters", pmu.name, all.general, all.fixed)
        }
        None => format!("{} does not say how many counters it has", pmu.name),
    };
    Ok(machine.core_pmus().map(describe).collect::<Vec<_>>().join("; "))
}

pub(super) fn topdown(machine: &Machine) -> Result<&'static str, Obstacle> {
    core_pmu(machine)?;
    let metrics = machine.metrics(&["TopdownL1"]).map_err(Obstacle::unsupported)?;
    let missing = metrics.into_iter().find_map(|metric| metric.missing);
    missing.map_or(Ok("stat -M TopdownL1"), |reason| Err(Obstacle::unsupported(reason)))
}

/// The first PMU of each family that counts for a socket or a chip, with the family's name.
pub(super) fn uncore(machine: &Machine) -> Result<Vec<(&str, &Pmu)>, Obstacle> {
    let firsts =
        machine.pmu_families().into_iter().filter_map(|(name, pmus)| Some((name, *pmus.first()?)));
    let counts = |pmu: &Pmu| pmu.cpumask().is_some() && !machine.named_events(pmu).is_empty();
    let families: Vec<_> = firsts.filter(|(_, pmu)| pmu.core.is_none() && counts(pmu)).collect();
    if families.is_empty() {
        return Err(Obstacle::unsupported(
            "this machine shows no PMU for memory controllers, shared caches or energy",
        ));
    }
    Ok(families)
}

pub(super) fn names(families: &[(&str, &Pmu)]) -> String {
    families.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

pub(super) fn memory_source(machine: &Machine) -> Result<Choice, Obstacle> {
    let wish = Wish { loads: true, stores: false, latency: 30, physical: false };
    memory::hardware(machine, wish).ok_or_else(|| {
        let lacking =
            || Obstacle::unsupported("this machine shows no PEBS, IBS, SPE or marked events");
        core_pmu(machine).err().unwrap_or_else(lacking)
    })
}
