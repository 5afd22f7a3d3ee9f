//! The top-down tree: the same nodes on every CPU, each a share of all issue slots.

use super::definition::{Metric, TopdownNode};
use crate::cpu::TopdownFormulas;

/// The deepest level of the built-in top-down tree.
pub const TOPDOWN_LEVELS: u8 = 2;

/// A node's name, its description, and what a large share of it means.
type Wording = [&'static str; 3];

const FRONTEND: [Wording; 3] = [
    [
        "frontend_bound",
        "Share of issue slots left empty for want of instructions",
        "the core waits for instructions",
    ],
    [
        "fetch_latency",
        "Share of issue slots in cycles in which fetch delivered nothing",
        "fetch stalls on instruction cache or TLB misses, or after a branch: the hot code is large or scattered",
    ],
    [
        "fetch_bandwidth",
        "Share of issue slots left empty in cycles in which fetch delivered too little",
        "decoding falls behind, as with many taken branches or long instructions",
    ],
];
const BAD_SPECULATION: [Wording; 3] = [
    [
        "bad_speculation",
        "Share of issue slots spent on work that was thrown away",
        "the core does work that it then throws away",
    ],
    [
        "branch_mispredicts",
        "Share of issue slots lost to mispredicted branches",
        "branches are hard to predict",
    ],
    [
        "machine_clears",
        "Share of issue slots lost to other pipeline flushes",
        "the pipeline is flushed, as by memory-ordering conflicts between threads or self-modifying code",
    ],
];
const BACKEND: [Wording; 3] = [
    [
        "backend_bound",
        "Share of issue slots stalled on memory or execution units",
        "the core waits for data or for an execution unit",
    ],
    [
        "memory_bound",
        "Share of issue slots stalled on loads and stores",
        "the core waits for caches or memory",
    ],
    [
        "core_bound",
        "Share of issue slots stalled on execution",
        "the core waits for its own results: chains of dependent instructions, divisions or busy units",
    ],
];
/// For cores whose memory stall event misses the waits for nearer caches.
const BACKEND_BY_DISTANT_MEMORY: [Wording; 3] = [
    BACKEND[0],
    [
        "memory_bound",
        "Share of issue slots stalled on loads that missed the core's own caches",
        "the core waits for a shared cache or memory",
    ],
    [
        "core_bound",
        "Share of issue slots stalled on execution or on the core's own caches",
        "the core waits for its own results, or for its own caches and TLBs, which this CPU does not tell apart",
    ],
];
const RETIRING: [Wording; 3] = [
    [
        "retiring",
        "Share of issue slots that did useful work",
        "the core is busy with useful work, so only fewer instructions would be faster",
    ],
    [
        "heavy_operations",
        "Share of issue slots that retired microcoded or other complex instructions",
        "complex instructions take many slots each, as string operations and gathers do",
    ],
    [
        "light_operations",
        "Share of issue slots that retired simple instructions",
        "simple instructions fill the core; vectors or a better algorithm would need fewer",
    ],
];
const SMT_CONTENTION: Wording = [
    "smt_contention",
    "Share of issue slots given to the core's other thread",
    "the other hardware thread of the core takes the slots",
];

/// The nodes, each before its children. With no `formulas` all are there, and all are missing.
pub(super) fn definitions(formulas: Option<TopdownFormulas>, pmu: Option<&str>) -> Vec<Metric> {
    let node = |[name, description, meaning]: Wording, parent: Option<&'static str>, formula| {
        let groups: &[&str] =
            if parent.is_some() { &["TopdownL2"] } else { &["TopdownL1", "Topdown"] };
        Metric {
            name: name.to_owned(),
            description: description.to_owned(),
            groups: groups.iter().map(|group| (*group).to_owned()).collect(),
            formula,
            scale: 100.0,
            unit: "%".to_owned(),
            pmu: pmu.map(str::to_owned),
            node: Some(TopdownNode { level: 1 + u8::from(parent.is_some()), parent, meaning }),
            ..Metric::default()
        }
    };
    let own = formulas.unwrap_or_default();
    let backend = if own.sees_only_distant_memory { BACKEND_BY_DISTANT_MEMORY } else { BACKEND };
    let branches = [
        (FRONTEND, own.frontend_bound, own.fetch_latency),
        (BAD_SPECULATION, own.bad_speculation, own.branch_mispredicts),
        (backend, own.backend_bound, own.memory_bound),
        (RETIRING, own.retiring, own.heavy_operations),
    ];
    let has_level_2 = branches.iter().any(|(.., part)| part.is_some());
    let mut nodes = Vec::new();
    for ([parent, first, second], whole, part) in branches {
        // The two are counted by different events, so the part can come out above the whole.
        let children =
            part.map(|part| [format!("min({whole}, {part})"), format!("max(0, {whole} - {part})")]);
        nodes.push(node(parent, None, whole));
        if let Some([part, rest]) = children.or_else(|| (!has_level_2).then(Default::default)) {
            nodes.extend([node(first, Some(parent[0]), part), node(second, Some(parent[0]), rest)]);
        }
    }
    nodes.extend(own.smt_contention.map(|formula| node(SMT_CONTENTION, None, formula)));
    nodes
}
