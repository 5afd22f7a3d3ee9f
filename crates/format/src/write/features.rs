//! The optional sections that describe the machine.

use std::collections::BTreeMap;

use super::TracingData;
use super::put::Put;
use crate::feature::Feature;

/// Which CPUs belong together. Each set is a list such as `0-3,8`.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    /// The CPUs of each package.
    pub packages: Vec<String>,
    /// The hardware threads of each core.
    pub cores: Vec<String>,
    /// Each possible CPU's core and package numbers; `None` if it is offline.
    pub places: Vec<Option<(u32, u32)>>,
    /// The CPUs of each die; empty if dies are not known.
    pub dies: Vec<String>,
    /// Each possible CPU's die number.
    pub die_numbers: Vec<u32>,
}

/// A NUMA node.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its number.
    pub number: u32,
    /// Its memory, in KiB.
    pub total: u64,
    /// How much of that was free.
    pub free: u64,
    /// Its CPUs, as a list.
    pub cpus: String,
}

/// One cache, as sysfs describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the files in sysfs")]
pub struct Cache {
    pub level: u32,
    pub line_size: u32,
    pub sets: u32,
    pub ways: u32,
    pub kind: String,
    pub size: String,
    pub cpus: String,
}

/// Encoded sections, by number. Setting one again replaces it.
#[derive(Clone, Debug, Default)]
pub struct Features(pub(super) BTreeMap<Feature, Vec<u8>>);

impl Features {
    pub(super) fn section(&mut self, feature: Feature) -> &mut Vec<u8> {
        let section = self.0.entry(feature).or_default();
        section.clear();
        section
    }

    /// `HOSTNAME`, `OSRELEASE`, `VERSION`, `ARCH`, `CPUDESC` or `CPUID`.
    pub fn text(&mut self, feature: Feature, text: &str) {
        self.section(feature).string(text);
    }

    /// `BRANCH_STACK`, which says all by being there.
    pub fn branch_stack(&mut self) {
        self.section(Feature::BRANCH_STACK);
    }

    /// `STAT`, which says that the file holds counts.
    pub fn counts(&mut self) {
        self.section(Feature::STAT);
    }

    /// The recorder's arguments.
    pub fn command_line(&mut self, words: &[String]) {
        self.section(Feature::CMDLINE).strings(words);
    }

    /// The machine's memory, in KiB.
    pub fn total_memory(&mut self, kibibytes: u64) {
        self.section(Feature::TOTAL_MEM).u64(kibibytes);
    }

    /// The number of CPUs, and their places.
    pub fn topology(&mut self, topology: &Topology) {
        let online = topology.places.iter().flatten().count();
        self.section(Feature::NRCPUS).count(topology.places.len()).count(online);
        let out = self.section(Feature::CPU_TOPOLOGY);
        out.strings(&topology.packages).strings(&topology.cores);
        for place in &topology.places {
            let (core, package) = place.unwrap_or((u32::MAX, u32::MAX));
            out.u32(core).u32(package);
        }
        if !topology.dies.is_empty() {
            topology.die_numbers.iter().copied().fold(out.strings(&topology.dies), Put::u32);
        }
    }

    /// The NUMA nodes.
    pub fn nodes(&mut self, nodes: &[Node]) {
        let out = self.section(Feature::NUMA_TOPOLOGY).count(nodes.len());
        for node in nodes {
            out.u32(node.number).u64(node.total).u64(node.free).string(&node.cpus);
        }
    }

    /// Which blocks of physical memory, each of `block_size` bytes, each node has.
    pub fn memory_blocks(&mut self, block_size: u64, nodes: &[(u32, Vec<u32>)]) {
        let version = 1;
        let out = self.section(Feature::MEM_TOPOLOGY);
        out.words([version, block_size, nodes.len() as u64]);
        for (node, blocks) in nodes {
            let bits = blocks.iter().max().map_or(0, |last| u64::from(*last) + 1);
            let mut bitmap = vec![0; bits.div_ceil(64) as usize];
            blocks.iter().for_each(|block| bitmap[*block as usize / 64] |= 1 << (block % 64));
            out.words([u64::from(*node), bits, bits]).words(bitmap);
        }
    }

    /// The caches.
    pub fn caches(&mut self, caches: &[Cache]) {
        let version = 1;
        let out = self.section(Feature::CACHE).u32(version).count(caches.len());
        for cache in caches {
            out.u32(cache.level).u32(cache.line_size).u32(cache.sets).u32(cache.ways);
            out.string(&cache.kind).string(&cache.size).string(&cache.cpus);
        }
    }

    /// Each PMU's type and name.
    pub fn pmus(&mut self, pmus: &[(u32, &str)]) {
        let out = self.section(Feature::PMU_MAPPINGS).count(pmus.len());
        for (kind, name) in pmus {
            out.u32(*kind).string(name);
        }
    }

    /// Each core PMU's name and list of CPUs, on a CPU with several kinds of core.
    pub fn hybrid(&mut self, pmus: &[(&str, String)]) {
        let out = self.section(Feature::HYBRID_TOPOLOGY).count(pmus.len());
        for (name, cpus) in pmus {
            out.string(name).string(cpus);
        }
    }

    /// The clock of the samples' times, and what it and the wall clock read at one moment.
    pub fn clock(&mut self, id: i32, resolution_ns: u64, wall_ns: u64, clock_ns: u64) {
        let version = 1;
        self.section(Feature::CLOCKID).u64(resolution_ns);
        self.section(Feature::CLOCK_DATA).u32(version).u32(id as u32).words([wall_ns, clock_ns]);
    }

    /// The formats of the tracepoints.
    pub fn tracing_data(&mut self, data: &TracingData) {
        *self.section(Feature::TRACING_DATA) = data.encode();
    }
}
