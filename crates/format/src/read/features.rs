//! The optional sections that describe the machine and the command.

use std::ops::RangeInclusive;

use crate::build_id::BuildId;
use crate::bytes::{self, Cursor};
use crate::feature::Feature;
use crate::record::{CpuMode, Record, misc};

/// What the recorder noted. A section that is missing or damaged leaves its field empty.
#[derive(Clone, Debug, Default)]
pub struct Features {
    /// Every section that is present, understood or not.
    pub present: Vec<Feature>,
    /// `uname -n`.
    pub hostname: Option<String>,
    /// `uname -r`.
    pub os_release: Option<String>,
    /// The recorder's version.
    pub version: Option<String>,
    /// `uname -m`.
    pub architecture: Option<String>,
    /// CPUs that could be brought online.
    pub cpus_available: Option<u32>,
    /// CPUs that were.
    pub cpus_online: Option<u32>,
    /// The CPU's marketing name.
    pub cpu_description: Option<String>,
    /// The CPU's vendor and model numbers.
    pub cpu_id: Option<String>,
    /// Memory, in KiB.
    pub total_memory: Option<u64>,
    /// The recorder's arguments.
    pub command_line: Vec<String>,
    /// The binaries that were running.
    pub build_ids: Vec<ObjectBuildId>,
    /// NUMA nodes.
    pub nodes: Vec<NumaNode>,
    /// Ranges of physical addresses, each with its node, in order.
    pub node_memory: Vec<(RangeInclusive<u64>, u32)>,
    /// Each PMU's type number and name.
    pub pmus: Vec<(u32, String)>,
    /// Events that were opened as groups.
    pub groups: Vec<Group>,
    /// The first-level data cache's line, in bytes.
    pub cache_line_size: Option<u32>,
    /// The level and the bytes of each cache that holds data, as often as it is listed.
    pub data_caches: Vec<(u32, u64)>,
    /// Each cache's level and list of CPUs.
    pub caches: Vec<(u32, String)>,
    /// Each possible CPU's socket, die and core; `None` if it was offline.
    pub cpu_places: Vec<Option<[u32; 3]>>,
    /// The zstd level, if the records are compressed.
    pub compression_level: Option<u32>,
    /// One instant in nanoseconds since 1970, and on the samples' clock.
    pub wall_clock: Option<(u64, u64)>,
    /// Each core type's PMU and list of CPUs.
    pub core_types: Vec<(String, String)>,
}

/// The build id of one binary.
#[derive(Clone, Debug)]
pub struct ObjectBuildId {
    /// Its path, or a name such as `[kernel.kallsyms]`.
    pub path: String,
    /// Its id.
    pub id: BuildId,
    /// Whether it is user, kernel or guest code.
    pub mode: CpuMode,
}

/// A NUMA node.
#[derive(Clone, Debug)]
pub struct NumaNode {
    /// Its number.
    pub id: u32,
    /// Its CPUs.
    pub cpus: Vec<RangeInclusive<u32>>,
}

/// Consecutive events that were opened as one group.
#[derive(Clone, Debug)]
pub struct Group {
    /// The index of the first.
    pub leader: u32,
    /// How many there are, with the leader.
    pub members: u32,
}

impl Features {
    /// Reads one section's body; `None` if it is damaged.
    pub(super) fn read(&mut self, feature: Feature, mut body: Cursor) -> Option<()> {
        match feature {
            Feature::HOSTNAME => self.hostname = Some(body.sized_text()?),
            Feature::OSRELEASE => self.os_release = Some(body.sized_text()?),
            Feature::VERSION => self.version = Some(body.sized_text()?),
            Feature::ARCH => self.architecture = Some(body.sized_text()?),
            Feature::CPUDESC => self.cpu_description = Some(body.sized_text()?),
            Feature::CPUID => self.cpu_id = Some(body.sized_text()?),
            Feature::TOTAL_MEM => self.total_memory = Some(body.u64()?),
            Feature::CMDLINE => self.command_line = body.list(Cursor::sized_text)?,
            Feature::NRCPUS => (self.cpus_available, self.cpus_online) = (body.u32(), body.u32()),
            Feature::NUMA_TOPOLOGY => self.nodes = body.list(numa_node)?,
            Feature::MEM_TOPOLOGY => self.node_memory = node_memory(&mut body)?,
            Feature::GROUP_DESC => self.groups = body.list(group)?,
            Feature::PMU_MAPPINGS => {
                self.pmus = body.list(|pmu| Some((pmu.u32()?, pmu.sized_text()?)))?;
            }
            Feature::HYBRID_TOPOLOGY => {
                self.core_types = body.list(|pmu| Some((pmu.sized_text()?, pmu.sized_text()?)))?;
            }
            Feature::CACHE => self.read_caches(&mut body)?,
            // Old recorders wrote only a part of this section, and samples do not need it.
            Feature::CPU_TOPOLOGY => {
                let places = self.cpus_available.and_then(|count| cpu_places(&mut body, count));
                self.cpu_places = places.unwrap_or_default();
            }
            Feature::COMPRESSED => {
                let (_version, _algorithm) = (body.u32()?, body.u32()?);
                self.compression_level = Some(body.u32()?);
            }
            Feature::CLOCK_DATA => {
                let (_version, _clock) = (body.u32()?, body.u32()?);
                self.wall_clock = Some((body.u64()?, body.u64()?));
            }
            Feature::BUILD_ID => {
                while !body.rest().is_empty() {
                    let record = Record::parse(body.rest(), body.order())?;
                    self.build_ids.extend(build_id(&record));
                    body.take(record.size())?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn read_caches(&mut self, body: &mut Cursor) -> Option<()> {
        let _version = body.u32()?;
        let caches = body.list(|it| {
            let (level, line, _sets, _ways) = (it.u32()?, it.u32()?, it.u32()?, it.u32()?);
            let (kind, size, cpus) = (it.sized_text()?, it.sized_text()?, it.sized_text()?);
            self.caches.push((level, cpus));
            let kibibytes = size.strip_suffix('K').and_then(|size| size.parse::<u32>().ok());
            Some((kind != "Instruction").then_some((level, line, kibibytes)))
        })?;
        for (level, line, kibibytes) in caches.into_iter().flatten() {
            if level == 1 && line.is_power_of_two() {
                self.cache_line_size.get_or_insert(line);
            }
            self.data_caches.extend(kibibytes.map(|size| (level, u64::from(size) << 10)));
        }
        Some(())
    }
}

/// A `BUILD_ID` record, which is also an entry of the section.
pub(super) fn build_id(record: &Record) -> Option<ObjectBuildId> {
    let mut body = record.cursor();
    let (_pid, id) = (body.u32()?, body.take(24)?);
    let stated = record.misc & misc::BUILD_ID_SIZE != 0;
    let length = if stated { id[BuildId::LONGEST].into() } else { BuildId::LONGEST };
    let path = bytes::text(body.rest()).into_owned();
    Some(ObjectBuildId { path, id: BuildId::new(id.get(..length)?)?, mode: record.mode() })
}

fn group(body: &mut Cursor) -> Option<Group> {
    let _name = body.sized_text()?;
    Some(Group { leader: body.u32()?, members: body.u32()? })
}

fn numa_node(body: &mut Cursor) -> Option<NumaNode> {
    let (id, _total, _free, list) = (body.u32()?, body.u64()?, body.u64()?, body.sized_text()?);
    let cpus = list.trim().split_terminator(',').map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    Some(NumaNode { id, cpus: cpus.collect::<Option<_>>()? })
}

fn node_memory(body: &mut Cursor) -> Option<Vec<(RangeInclusive<u64>, u32)>> {
    let (_version, block_size) = (body.u64()?, body.u64()?);
    let mut ranges: Vec<(RangeInclusive<u64>, u32)> = Vec::new();
    for _ in 0..body.u64()? {
        let (node, _size, blocks) = (body.u64()? as u32, body.u64()?, body.u64()?);
        let bitmap = body.words(blocks.div_ceil(64))?;
        let owned = |block: &u64| bitmap.get(*block as usize / 64).unwrap_or(0) >> (block % 64) & 1;
        for block in (0..blocks).filter(|block| owned(block) == 1) {
            let start = block.checked_mul(block_size)?;
            let last = start.checked_add(block_size.checked_sub(1)?)?;
            match ranges.last_mut() {
                Some((range, owner)) if *owner == node && range.end().wrapping_add(1) == start => {
                    *range = *range.start()..=last;
                }
                _ => ranges.push((start..=last, node)),
            }
        }
    }
    ranges.sort_by_key(|(range, _)| *range.start());
    Some(ranges)
}

fn cpu_places(body: &mut Cursor, count: u32) -> Option<Vec<Option<[u32; 3]>>> {
    let (_sockets, _cores) = (body.list(Cursor::sized_text)?, body.list(Cursor::sized_text)?);
    let ids: Vec<_> = (0..count).map(|_| body.u32().zip(body.u32())).collect::<Option<_>>()?;
    let has_dies = body.list(Cursor::sized_text).is_some_and(|dies| !dies.is_empty());
    // The kernel writes -1 where the firmware does not say.
    let known = |id: u32| if id == u32::MAX { 0 } else { id };
    let place = |(core, socket)| {
        let die = has_dies.then(|| body.u32()).flatten().unwrap_or(0);
        (core != u32::MAX).then_some([known(socket), known(die), core])
    };
    Some(ids.into_iter().map(place).collect())
}
