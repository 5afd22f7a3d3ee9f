//! The running system, from sysfs and procfs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::str::FromStr;

use super::cpuinfo::CpuInfo;
use super::{CpuPlace, Machine, MachineError, Origin, folder, processor};
use crate::pmu::attribute;
use crate::{Arch, parse_cpu_list};

const DEVICES: &str = "/sys/bus/event_source/devices";

const HOST: Arch = if cfg!(any(target_arch = "x86_64", target_arch = "x86")) {
    Arch::X86
} else if cfg!(any(target_arch = "aarch64", target_arch = "arm")) {
    Arch::Arm
} else if cfg!(target_arch = "powerpc64") {
    Arch::Power
} else {
    Arch::Other
};

impl Machine {
    /// Reads the running system. Without sysfs, as in some sandboxes, it has no named PMUs.
    pub fn live() -> Result<Self, MachineError> {
        let devices = Path::new(DEVICES);
        let pmus = if devices.exists() { folder::read_pmus(devices)?.0 } else { Vec::new() };
        let mut machine =
            folder::assemble(Origin::Live, &CpuInfo::parse(&cpuinfo(HOST == Arch::X86)), pmus);
        // On a hybrid CPU, CPUID would answer for whichever core we happen to be on.
        let only_core = machine.pmus.iter_mut().find(|pmu| pmu.name == "cpu");
        if let Some(core) = only_core.and_then(|pmu| pmu.core.as_mut()) {
            core.counters = processor::counters(core).or(core.counters);
        }
        Ok(Self {
            arch: HOST,
            online: online(),
            nmi_watchdog: nmi_watchdog(),
            paranoid: value("/proc/sys/kernel/perf_event_paranoid"),
            ..machine
        })
    }
}

/// Whether the watchdog holds a counter. On Arm that takes pseudo-NMIs: without them the setting
/// stands for a detector in which the CPUs watch each other.
fn nmi_watchdog() -> Option<bool> {
    let is_on = value::<u8>("/proc/sys/kernel/nmi_watchdog")? != 0;
    if is_on && HOST == Arch::Arm {
        return attribute(Path::new("/proc/cmdline")).map(|line| asks_for_pseudo_nmis(&line));
    }
    Some(is_on)
}

fn asks_for_pseudo_nmis(command_line: &str) -> bool {
    let words = command_line.split_whitespace();
    let last = words.filter_map(|word| word.strip_prefix("irqchip.gicv3_pseudo_nmi=")).next_back();
    last.is_some_and(|value| {
        value.starts_with(['1', 'y', 'Y', 't', 'T']) || value.eq_ignore_ascii_case("on")
    })
}

/// The text of `/proc/cpuinfo`. On x86 the first CPU stands for all, and the rest is long.
fn cpuinfo(first_only: bool) -> String {
    let lines =
        File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let lines = lines.map_while(Result::ok).take_while(|line| !(first_only && line.is_empty()));
    lines.collect::<Vec<_>>().join("\n")
}

fn online() -> Vec<u32> {
    let listed = attribute(Path::new("/sys/devices/system/cpu/online"));
    listed.and_then(|list| parse_cpu_list(&list)).unwrap_or_else(|| {
        CpuInfo::parse(&cpuinfo(false)).cpus.iter().map(|(cpu, _)| *cpu).collect()
    })
}

pub(super) fn topology(online: &[u32]) -> Vec<CpuPlace> {
    let first_sibling = |cpu| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        parse_cpu_list(&attribute(Path::new(&path))?)?.first().copied()
    };
    with_distinct_cores(online.iter().map(|cpu| place_of(*cpu)).collect(), first_sibling)
}

/// A device tree numbers cores from 0 in each cluster. Where an id stands for several cores, every
/// core takes the number of its first CPU instead.
fn with_distinct_cores(
    mut places: Vec<CpuPlace>,
    first_sibling: impl Fn(u32) -> Option<u32>,
) -> Vec<CpuPlace> {
    let firsts: Option<Vec<_>> = places.iter().map(|place| first_sibling(place.cpu)).collect();
    let (firsts, mut cores) = (firsts.unwrap_or_default(), HashMap::new());
    let is_reused = |(at, first): (&CpuPlace, &u32)| {
        *cores.entry((at.package, at.die, at.core)).or_insert(*first) != *first
    };
    if places.iter().zip(&firsts).any(is_reused) {
        places.iter_mut().zip(firsts).for_each(|(place, first)| place.core = first);
    }
    places
}

fn place_of(cpu: u32) -> CpuPlace {
    // The kernel writes -1 where the firmware does not say, which does not parse.
    let id = |name| value(&format!("/sys/devices/system/cpu/cpu{cpu}/topology/{name}"));
    CpuPlace {
        cpu,
        package: id("physical_package_id").unwrap_or(0),
        die: id("die_id").unwrap_or(0),
        core: id("core_id").unwrap_or(cpu),
    }
}

fn value<T: FromStr>(path: &str) -> Option<T> {
    attribute(Path::new(path))?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_of_different_clusters_stay_apart_and_threads_of_one_core_do_not() {
        let cores = |first_sibling: fn(u32) -> Option<u32>| {
            let places =
                (0..4).map(|cpu| CpuPlace { cpu, package: 0, die: 0, core: 8 * (cpu % 2) });
            Vec::from_iter(
                with_distinct_cores(places.collect(), first_sibling).iter().map(|at| at.core),
            )
        };
        assert_eq!(cores(Some), [0, 1, 2, 3]);
        assert_eq!(cores(|cpu| Some(cpu % 2)), [0, 8, 0, 8]);
    }

    #[test]
    fn pseudo_nmis_are_off_unless_the_last_setting_turns_them_on() {
        assert!(!asks_for_pseudo_nmis("console=ttyAMA0 quiet"));
        assert!(asks_for_pseudo_nmis("quiet irqchip.gicv3_pseudo_nmi=1"));
        assert!(!asks_for_pseudo_nmis("irqchip.gicv3_pseudo_nmi=on irqchip.gicv3_pseudo_nmi=off"));
    }
}
