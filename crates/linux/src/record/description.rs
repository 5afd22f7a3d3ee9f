//! What readers are told of the events and the machine.

use std::collections::BTreeSet;

use hwtally_events::Machine;
use hwtally_format::attr::{AttrFlags, SampleType, kind};
use hwtally_format::spe;
use hwtally_format::write::{Description, Event};

use super::samplers::{Sampler, Samplers};
use super::{Request, host};
use crate::Kernel;

pub(super) fn describe<K: Kernel>(
    machine: &Machine,
    request: &Request,
    samplers: &Samplers<K>,
) -> Description {
    let event = |sampler: &Sampler<K>| Event {
        name: sampler.name.clone(),
        attr: sampler.attr,
        ids: sampler.instances.iter().map(|instance| instance.id).collect(),
    };
    let mut events: Vec<Event> = samplers.described().iter().map(event).collect();
    if let Some(ladder) = &samplers.ladder {
        events[0].attr = ladder.attr;
        events[0]
            .ids
            .extend(samplers.all[ladder.upper.clone()].iter().flat_map(|it| event(it).ids));
    }
    let any_has = |field| events.iter().any(|event| event.attr.sample_type.contains(field));
    let mut features = host::features(machine);
    if any_has(SampleType::PHYS_ADDR) {
        host::add_memory_blocks(&mut features);
    }
    if any_has(SampleType::BRANCH_STACK) {
        features.branch_stack();
    }
    if let Some(clock) = request.sampling.clock {
        host::add_clock(&mut features, clock);
    }
    let mut notes = [&request.notes[..], &samplers.notes].concat();
    let tracepoints = events.iter().filter(|event| event.attr.kind == kind::TRACEPOINT);
    let (ids, names): (BTreeSet<_>, Vec<_>) =
        tracepoints.map(|event| (event.attr.config, event.name.as_str())).unzip();
    if !ids.is_empty() {
        match machine.tracefs().ok().and_then(|tracefs| host::tracing_data(tracefs, &ids, &names)) {
            Some(data) => features.tracing_data(&data),
            None => notes.push("tracefs could not be read, so tracepoints have no formats".into()),
        }
    }
    let groups = samplers.groups.clone();
    Description { events, groups, features, notes, compression: request.compression }
}

/// Relates the samples' clock to the wall clock anew, which may have been set since.
pub fn refresh_wall_clock(description: &mut Description) {
    let mut attrs = description.events.iter().map(|event| event.attr);
    if let Some(attr) = attrs.find(|attr| attr.flags.contains(AttrFlags::USE_CLOCKID)) {
        host::add_clock(&mut description.features, attr.clockid);
    }
}

/// Names each CPU's design, which decides what its data sources mean.
pub(super) fn spe_info<K: Kernel>(machine: &Machine, samplers: &Samplers<K>) -> Option<Vec<u64>> {
    let sampler = samplers.all.iter().find(|sampler| sampler.writes_aux)?;
    let midrs = host::midrs(machine);
    Some(spe::aux_info(sampler.attr.kind, midrs.first().map_or(0, |(_, midr)| *midr), &midrs))
}
