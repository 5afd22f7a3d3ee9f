//! Names an event from its attr, for recordings that store no names.

use crate::attr::{Attr, AttrFlags, kind};

const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 12] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
];
const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_EVENTS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

pub(super) fn from_attr(attr: &Attr) -> String {
    let name = generic(attr).unwrap_or_else(|| match attr.kind {
        kind::RAW => format!("raw {:#x}", attr.config),
        kind::TRACEPOINT => format!("tracepoint {}", attr.config),
        kind::BREAKPOINT => format!("mem:{:#x}", attr.config1),
        kind => format!("type {kind} config {:#x}", attr.config),
    });
    let modifiers = modifiers(attr);
    if modifiers.is_empty() { name } else { format!("{name}:{modifiers}") }
}

fn generic(attr: &Attr) -> Option<String> {
    // The upper half names a core type's PMU.
    let config = attr.config as u32 as usize;
    match attr.kind {
        kind::HARDWARE => HARDWARE.get(config).map(|name| (*name).to_owned()),
        kind::SOFTWARE => SOFTWARE.get(config).map(|name| (*name).to_owned()),
        kind::HW_CACHE => {
            let event = CACHE_EVENTS.get(config >> 8 & 0xff)?.get(config >> 16)?;
            Some(format!("{}-{event}", CACHES.get(config & 0xff)?))
        }
        _ => None,
    }
}

fn modifiers(attr: &Attr) -> String {
    let levels = [
        (AttrFlags::EXCLUDE_KERNEL, 'k'),
        (AttrFlags::EXCLUDE_USER, 'u'),
        (AttrFlags::EXCLUDE_HV, 'h'),
    ];
    let counted = levels.iter().filter(|(excluded, _)| !attr.flags.contains(*excluded));
    let mut letters: String = counted.map(|(_, letter)| letter).collect();
    if letters.len() == levels.len() {
        letters.clear();
    }
    letters + &"p".repeat(attr.precise_ip().into())
}
