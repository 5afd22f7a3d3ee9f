//! How many of a core PMU's general counters are really free, found by trying.

use std::hint::black_box;

use hwtally_events::{Arch, Design, Machine, Pmu};
use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, kind};

use crate::diagnosis::USER_ONLY;
use crate::{AttachPoint, Kernel};

/// No core has more.
const MOST: usize = 32;
const INSTRUCTIONS: u64 = 1;
const BRANCHES: u64 = 4;
const ARM_INST_RETIRED: u64 = 8;

/// The general counters that a group can have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FreeCounters {
    /// How many.
    pub count: u8,
    /// Who has the rest, if the CPU has more.
    pub shortfall: Option<String>,
}

/// Tries ever smaller groups on the calling thread until one really counts.
///
/// `None` if trying cannot tell, or need not because `wanted` is a single event. POWER's
/// counters are not alike, so a number would say nothing.
pub fn free_counters(
    kernel: &impl Kernel,
    machine: &Machine,
    pmu: &Pmu,
    wanted: usize,
) -> Option<FreeCounters> {
    // An event that every model has, and that no fixed counter takes.
    let event = match machine.arch {
        _ if wanted < 2 => return None,
        Arch::X86 => BRANCHES,
        Arch::Arm => INSTRUCTIONS,
        _ => return None,
    };
    let config = if machine.is_hybrid() { u64::from(pmu.kind) << 32 | event } else { event };
    // Before Linux 6.6, a generic event cannot name an Arm core type.
    let (kind, config) = match pmu.core?.design {
        Design::Arm => (pmu.kind, ARM_INST_RETIRED),
        _ => (kind::HARDWARE, config),
    };
    let attr = Attr { kind, config, flags: USER_ONLY, ..Attr::default() };
    let designed = pmu.core.as_ref()?.counters.map(|counters| usize::from(counters.general));
    let accepted = open_pinned(kernel, &attr, MOST).len();
    // On a hybrid CPU this thread may be on another core type, where nothing would count.
    let free = match accepted {
        0 => return None,
        _ if machine.is_hybrid() => Some(accepted).filter(|_| designed != Some(accepted))?,
        _ => (1..=accepted).rev().find(|size| all_count(kernel, &attr, *size))?,
    };
    let shortfall = shortfall(machine, &pmu.name, designed.unwrap_or(accepted), accepted, free);
    Some(FreeCounters { count: free as u8, shortfall })
}

/// As many copies of `attr` as the kernel takes in one group, up to `size`.
fn open_pinned<K: Kernel>(kernel: &K, attr: &Attr, size: usize) -> Vec<K::Event> {
    // Arm's driver leaves a disabled leader out of its check, unless that waits for an exec.
    let flags = attr.flags | AttrFlags::DISABLED | AttrFlags::ENABLE_ON_EXEC | AttrFlags::PINNED;
    let leader = Attr { flags, read_format: ReadFormat::GROUP, ..*attr };
    let mut events = Vec::new();
    while events.len() < size {
        let attr = if events.is_empty() { &leader } else { attr };
        let Ok(event) = kernel.open(attr, &AttachPoint::THIS_THREAD, events.first()) else { break };
        events.push(event);
    }
    events
}

/// A pinned group that does not fit reads as empty. Some hypervisors offer more counters than
/// they connect, and those stay at 0 while their neighbours count.
fn all_count(kernel: &impl Kernel, attr: &Attr, size: usize) -> bool {
    let events = open_pinned(kernel, attr, size);
    let Some(leader) = events.first().filter(|leader| kernel.enable(leader).is_ok()) else {
        return false;
    };
    (0..100).for_each(|turn| _ = black_box(turn));
    let mut words = [0; 1 + MOST];
    let fits = kernel.read(leader, &mut words) == Ok(1 + size);
    let moved = words[1..=size].iter().filter(|count| **count > 0).count();
    fits && (moved == size || moved == 0)
}

fn shortfall(
    machine: &Machine,
    pmu: &str,
    designed: usize,
    accepted: usize,
    free: usize,
) -> Option<String> {
    let who = if free >= designed.max(accepted) {
        return None;
    } else if free + 1 == accepted && machine.nmi_watchdog == Some(true) {
        "the NMI watchdog holds one (`sysctl kernel.nmi_watchdog=0` frees it)"
    } else if free < accepted && machine.guest {
        "pinned events or the hypervisor hold the rest"
    } else if free < accepted {
        "pinned events of another program hold the rest"
    } else if machine.guest {
        "this virtual machine exposes no more"
    } else {
        "the kernel offers no more"
    };
    Some(format!(
        "only {free} of the {} general counters of {pmu} are free: {who}",
        designed.max(accepted)
    ))
}
