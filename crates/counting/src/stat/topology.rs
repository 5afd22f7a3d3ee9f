//! Which core, die, socket, cache and NUMA node each CPU belongs to.

use std::collections::HashMap;

use hwtally_events::{CpuPlace, Machine, parse_cpu_list};
use hwtally_format::read::Features;
use hwtally_linux::record::host;

use super::location::{AggregationMode, Location};
use crate::UsageError;

#[derive(Default)]
pub(super) struct Topology {
    places: Vec<CpuPlace>,
    /// Each node's number and CPUs.
    nodes: Vec<(u32, Vec<u32>)>,
    /// Each cache's level and CPUs.
    caches: Vec<(u32, Vec<u32>)>,
}

fn cpus(list: &str) -> Vec<u32> {
    parse_cpu_list(list).unwrap_or_default()
}

impl Topology {
    /// As much as `mode` needs: reading the rest would slow every start.
    pub(super) fn of_machine(machine: &Machine, mode: AggregationMode) -> Self {
        let mut topology = Self::default();
        match mode {
            AggregationMode::None | AggregationMode::Thread => return topology,
            AggregationMode::Node => {
                let nodes = host::nodes(machine).into_iter();
                topology.nodes = nodes.map(|node| (node.number, cpus(&node.cpus))).collect();
            }
            AggregationMode::Cache(_) => {
                let caches = host::caches(machine).into_iter();
                topology.caches = caches.map(|cache| (cache.level, cpus(&cache.cpus))).collect();
            }
            _ => {}
        }
        Self { places: machine.topology().to_vec(), ..topology }
    }

    pub(super) fn of_recording(features: &Features) -> Self {
        let places = (0..).zip(&features.cpu_places).filter_map(|(cpu, place)| {
            place.map(|[package, die, core]| CpuPlace { cpu, package, die, core })
        });
        let places: Vec<_> = places.collect();
        let nodes = features.nodes.iter().map(|node| {
            let is_own = |cpu: &u32| node.cpus.iter().any(|range| range.contains(cpu));
            (node.id, places.iter().map(|place| place.cpu).filter(is_own).collect())
        });
        let caches = features.caches.iter().map(|(level, list)| (*level, cpus(list)));
        Self { nodes: nodes.collect(), caches: caches.collect(), places }
    }

    /// The row of each CPU under `mode`.
    pub(super) fn locations(
        &self,
        mode: AggregationMode,
    ) -> Result<HashMap<u32, Location>, UsageError> {
        let deepest = self.caches.iter().map(|(level, _)| *level).max();
        let level = match mode {
            AggregationMode::Cache(level) => level
                .or(deepest)
                .filter(|level| self.caches.iter().any(|cache| cache.0 == *level))
                .ok_or(UsageError::NoSuchCache { deepest })?,
            _ => 0,
        };
        // As in perf, a cache is known by its first CPU.
        let caches = self.caches.iter().filter(|cache| cache.0 == level);
        let caches = by_cpu(caches.filter_map(|(_, cpus)| Some((*cpus.iter().min()?, cpus))));
        let nodes = by_cpu(self.nodes.iter().map(|(node, cpus)| (*node, cpus)));
        let location = |&CpuPlace { cpu, package: socket, die, core }| match mode {
            AggregationMode::Cpu => Some(Location::Cpu { cpu }),
            AggregationMode::Core => Some(Location::Core { socket, die, core }),
            AggregationMode::Die => Some(Location::Die { socket, die }),
            AggregationMode::Socket => Some(Location::Socket { socket }),
            AggregationMode::Node => Some(Location::Node { node: *nodes.get(&cpu)? }),
            AggregationMode::Cache(_) => {
                Some(Location::Cache { socket, die, cache_level: level, cache: *caches.get(&cpu)? })
            }
            AggregationMode::None | AggregationMode::Thread => None,
        };
        Ok(self.places.iter().filter_map(|place| Some((place.cpu, location(place)?))).collect())
    }
}

fn by_cpu<'a>(sets: impl Iterator<Item = (u32, &'a Vec<u32>)>) -> HashMap<u32, u32> {
    sets.flat_map(|(id, cpus)| cpus.iter().map(move |cpu| (*cpu, id))).collect()
}
