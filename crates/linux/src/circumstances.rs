//! The settings and surroundings that decide what a process may open.

use std::fs::read_to_string;
use std::path::Path;

use rustix::thread::{CapabilitySet, capabilities};

use crate::target::online_cpus;

/// What a refusal is judged against. A setting that cannot be read is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Circumstances {
    /// `kernel.perf_event_paranoid`.
    pub paranoid: Option<i32>,
    /// `kernel.perf_event_max_sample_rate`.
    pub max_sample_rate: Option<u64>,
    /// The process has CAP_PERFMON or CAP_SYS_ADMIN where it counts: in the first user namespace.
    pub privileged: bool,
    /// A seccomp filter is in force.
    pub seccomp: bool,
    /// The kernel is locked down for confidentiality.
    pub lockdown: bool,
    /// This is a virtual machine.
    pub guest: bool,
    /// The CPUs that are online.
    pub online: Option<Vec<u32>>,
}

impl Circumstances {
    pub(crate) fn of_this_process() -> Self {
        let text = |path| read_to_string(path).unwrap_or_default();
        let seccomp = |line: &str| line.split_whitespace().eq(["Seccomp:", "2"]);
        Self {
            paranoid: setting("perf_event_paranoid"),
            max_sample_rate: setting("perf_event_max_sample_rate"),
            privileged: is_privileged(),
            seccomp: text("/proc/self/status").lines().any(seccomp),
            lockdown: text("/sys/kernel/security/lockdown").contains("[confidentiality]"),
            guest: is_guest(),
            online: online_cpus().ok(),
        }
    }
}

/// A number from /proc/sys/kernel.
pub(crate) fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    read_to_string(Path::new("/proc/sys/kernel").join(name)).ok()?.trim().parse().ok()
}

fn is_privileged() -> bool {
    let enough = CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN;
    let whole_range = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
    capabilities(None).is_ok_and(|sets| sets.effective.intersects(enough))
        && read_to_string("/proc/self/uid_map").map_or(true, whole_range)
}

#[cfg(target_arch = "x86_64")]
fn is_guest() -> bool {
    const HYPERVISOR: u32 = 1 << 31;
    std::arch::x86_64::__cpuid(1).ecx & HYPERVISOR != 0
}

#[cfg(not(target_arch = "x86_64"))]
fn is_guest() -> bool {
    const SIGNS: [&str; 5] = ["dummy-virt", "qemu", "kvm", "virtual machine", "vmware"];
    let descriptions = [
        "/proc/device-tree/compatible",
        "/sys/class/dmi/id/sys_vendor",
        "/sys/class/dmi/id/product_name",
    ];
    let mut texts = descriptions.into_iter().filter_map(|path| read_to_string(path).ok());
    Path::new("/proc/device-tree/hypervisor").exists()
        || texts.any(|text| SIGNS.iter().any(|sign| text.to_lowercase().contains(sign)))
}
