//! Describes this machine for the recording's header.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hwtally_events::{CpuId, Machine, Pmu, Vendor};
use hwtally_format::feature::Feature;
use hwtally_format::text::ranges;
use hwtally_format::write::{Cache, Features, Node, Topology, TracingData};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use crate::target::parse_cpus;

const SYSTEM: &str = "/sys/devices/system";

/// The sections that every recording gets.
pub fn features(machine: &Machine) -> Features {
    let mut features = Features::default();
    let names = rustix::system::uname();
    features.text(Feature::HOSTNAME, &names.nodename().to_string_lossy());
    features.text(Feature::OSRELEASE, &names.release().to_string_lossy());
    features.text(Feature::ARCH, &names.machine().to_string_lossy());
    features.text(Feature::VERSION, concat!("hwtally ", env!("CARGO_PKG_VERSION")));
    features.text(Feature::CPUDESC, &machine.cpu_name);
    if let Some(id) = cpu_id(&machine.cpu) {
        features.text(Feature::CPUID, &id);
    }
    let memory = rustix::system::sysinfo();
    features
        .total_memory((u128::from(memory.totalram) * u128::from(memory.mem_unit) / 1024) as u64);
    let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    features.command_line(&arguments.collect::<Vec<_>>());
    features.topology(&topology(machine));
    features.nodes(&nodes(machine));
    features.caches(&caches(machine));
    let pmus: Vec<_> = machine.pmus.iter().map(|pmu| (pmu.kind, pmu.name.as_str())).collect();
    features.pmus(&pmus);
    if machine.is_hybrid() {
        let cpus = |pmu: &Pmu| ranges(pmu.cpus().unwrap_or_default());
        let kinds = machine.core_pmus().map(|pmu| (pmu.name.as_str(), cpus(pmu)));
        features.hybrid(&kinds.collect::<Vec<_>>());
    }
    features
}

/// Each online Arm CPU, with its MIDR.
pub(super) fn midrs(machine: &Machine) -> Vec<(u32, u32)> {
    let with_midr = |cpu: &u32| match machine.id_of(*cpu) {
        CpuId::Arm { midr } => Some((*cpu, midr)),
        _ => None,
    };
    machine.online.iter().filter_map(with_midr).collect()
}

/// In perf's spelling.
fn cpu_id(cpu: &CpuId) -> Option<String> {
    match cpu {
        CpuId::X86 { vendor, family, model, stepping } => {
            let vendor = match vendor {
                Vendor::Intel => "GenuineIntel",
                Vendor::Amd => "AuthenticAMD",
                Vendor::Other => return None,
            };
            Some(format!("{vendor},{family},{model},{stepping}"))
        }
        CpuId::Arm { midr } => Some(format!("{midr:#018x}")),
        CpuId::Power { pvr } => Some(format!("{},{}", pvr >> 16, pvr & 0xffff)),
        CpuId::Unknown => None,
    }
}

fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The entries of `folder` that are named `prefix` and a number, by that number.
fn numbered(folder: impl AsRef<Path>, prefix: &str) -> BTreeMap<u32, PathBuf> {
    let number =
        |entry: &fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((number(&entry)?, entry.path()))).collect()
}

fn topology(machine: &Machine) -> Topology {
    let present = text(format!("{SYSTEM}/cpu/present")).and_then(|list| parse_cpus(&list).ok());
    let last = present.iter().flatten().chain(&machine.online).max();
    let mut places = vec![None; last.map_or(0, |last| *last as usize + 1)];
    let (mut packages, mut cores) = (BTreeMap::new(), BTreeMap::new());
    let (mut dies, mut die_numbers) = (BTreeMap::new(), vec![0; places.len()]);
    for place in machine.topology() {
        if let Some(slot) = places.get_mut(place.cpu as usize) {
            *slot = Some((place.core, place.package));
            die_numbers[place.cpu as usize] = place.die;
        }
        dies.entry((place.package, place.die)).or_insert_with(Vec::new).push(place.cpu);
        packages.entry(place.package).or_insert_with(Vec::new).push(place.cpu);
        let core = (place.package, place.die, place.core);
        cores.entry(core).or_insert_with(Vec::new).push(place.cpu);
    }
    Topology {
        packages: packages.values().map(|cpus| ranges(cpus)).collect(),
        cores: cores.values().map(|cpus| ranges(cpus)).collect(),
        places,
        dies: dies.values().map(|cpus| ranges(cpus)).collect(),
        die_numbers,
    }
}

/// The NUMA nodes. A kernel without NUMA shows none, and `perf c2c` needs one.
pub fn nodes(machine: &Machine) -> Vec<Node> {
    let node = |number, memory: Option<String>, cpus| {
        let field = |name| {
            let (_, rest) = memory.as_deref()?.split_once(name)?;
            rest.split_whitespace().next()?.parse().ok()
        };
        Node {
            number,
            total: field("MemTotal:").unwrap_or(0),
            free: field("MemFree:").unwrap_or(0),
            cpus,
        }
    };
    let folders = numbered(format!("{SYSTEM}/node"), "node");
    if folders.is_empty() {
        return vec![node(0, text("/proc/meminfo"), ranges(&machine.online))];
    }
    let read = |(number, folder): (u32, PathBuf)| {
        node(number, text(folder.join("meminfo")), text(folder.join("cpulist")).unwrap_or_default())
    };
    folders.into_iter().map(read).collect()
}

/// The first CPU's caches, which give the line size. All CPUs' would take thousands of reads.
/// Each cache, once.
pub fn caches(machine: &Machine) -> Vec<Cache> {
    let first = machine.online.first().unwrap_or(&0);
    let read = |folder: &PathBuf| {
        let text = |name| text(folder.join(name));
        let number = |name| text(name)?.parse().ok();
        Some(Cache {
            level: number("level")?,
            line_size: number("coherency_line_size")?,
            sets: number("number_of_sets").unwrap_or(0),
            ways: number("ways_of_associativity").unwrap_or(0),
            kind: text("type")?,
            size: text("size").unwrap_or_default(),
            cpus: text("shared_cpu_list")?,
        })
    };
    numbered(format!("{SYSTEM}/cpu/cpu{first}/cache"), "index").values().filter_map(read).collect()
}

/// Lets a reader tell which node a physical address is on.
pub(super) fn add_memory_blocks(features: &mut Features) {
    let size = text(format!("{SYSTEM}/memory/block_size_bytes"));
    let Some(size) = size.and_then(|size| u64::from_str_radix(&size, 16).ok()) else { return };
    let blocks = |(node, folder)| (node, numbered(folder, "memory").into_keys().collect());
    let nodes: Vec<_> =
        numbered(format!("{SYSTEM}/node"), "node").into_iter().map(blocks).collect();
    features.memory_blocks(size, &nodes);
}

/// Lets a reader turn times on the clock `id` into times of day.
pub(super) fn add_clock(features: &mut Features, id: i32) {
    let Ok(clock) = ClockId::try_from(id) else { return };
    let nanoseconds = |time: Timespec| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
    let [wall, now] = [ClockId::Realtime, clock].map(clock_gettime).map(nanoseconds);
    features.clock(id, nanoseconds(clock_getres(clock)), wall, now);
}

/// The formats of the tracepoints with these ids. `names` are the likely places to look first.
pub(super) fn tracing_data(
    tracefs: &Path,
    ids: &BTreeSet<u64>,
    names: &[&str],
) -> Option<TracingData> {
    let events = tracefs.join("events");
    let mut data = TracingData {
        page_size: rustix::param::page_size() as u32,
        header_page: fs::read(events.join("header_page")).ok()?,
        header_event: fs::read(events.join("header_event")).ok()?,
        printk_formats: fs::read(tracefs.join("printk_formats")).unwrap_or_default(),
        formats: BTreeMap::new(),
    };
    let likely = names.iter().filter_map(|name| {
        let mut parts = name.split([':', '/']);
        Some(events.join(parts.next()?).join(parts.next()?))
    });
    let within =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
    let mut missing = ids.clone();
    for folder in likely.chain(within(events.clone()).flat_map(within)) {
        if text(folder.join("id"))
            .and_then(|id| id.parse().ok())
            .is_some_and(|id| missing.remove(&id))
        {
            let system = folder.parent()?.file_name()?.to_string_lossy().into_owned();
            data.formats.entry(system).or_default().push(fs::read(folder.join("format")).ok()?);
        }
        if missing.is_empty() {
            return Some(data);
        }
    }
    None
}
