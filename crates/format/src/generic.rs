//! The events that have the same name and number on every machine.

use crate::attr::kind;

/// An event's names, the usual one first, and its description.
pub type Row = (&'static [&'static str], &'static str);

/// `PERF_COUNT_HW_*`, from 0.
pub const HARDWARE: [Row; 10] = [
    (&["cycles", "cpu-cycles"], "Clock cycles while the core runs"),
    (&["instructions"], "Instructions retired"),
    (&["cache-references"], "Cache accesses; which level depends on the CPU"),
    (&["cache-misses"], "Cache misses; which level depends on the CPU"),
    (&["branches", "branch-instructions"], "Branch instructions retired"),
    (&["branch-misses"], "Branches that were mispredicted"),
    (&["bus-cycles"], "Cycles of the bus or crystal clock"),
    (&["stalled-cycles-frontend", "idle-cycles-frontend"], "Cycles with no instruction to issue"),
    (&["stalled-cycles-backend", "idle-cycles-backend"], "Cycles spent waiting for data or a unit"),
    (&["ref-cycles"], "Cycles at a constant rate, whatever the core's frequency"),
];

/// `PERF_COUNT_SW_*`, from 0.
pub const SOFTWARE: [Row; 12] = [
    (&["cpu-clock"], "Time by each CPU's clock"),
    (&["task-clock"], "Time that the task spent on a CPU"),
    (&["page-faults", "faults"], "Page faults"),
    (&["context-switches", "cs"], "Context switches"),
    (&["cpu-migrations", "migrations"], "Moves of a task to another CPU"),
    (&["minor-faults"], "Page faults that were met from memory"),
    (&["major-faults"], "Page faults that waited for storage"),
    (&["alignment-faults"], "Unaligned accesses that the kernel fixed up"),
    (&["emulation-faults"], "Instructions that the kernel emulated"),
    (&["dummy"], "Counts nothing; carries mmap and task records"),
    (&["bpf-output"], "Samples written by BPF programs"),
    (&["cgroup-switches"], "Context switches to a task of another cgroup"),
];

/// `PERF_COUNT_HW_CACHE_*`, from 0, each with a mask of the operations that it can have.
pub const CACHES: [(Row, u8); 7] = [
    ((&["L1-dcache", "l1-d", "l1d", "L1-data"], "Level 1 data cache"), 0b111),
    ((&["L1-icache", "l1-i", "l1i", "L1-instruction"], "Level 1 instruction cache"), 0b101),
    ((&["LLC", "L2"], "Last-level cache"), 0b111),
    ((&["dTLB", "d-tlb", "Data-TLB"], "Data TLB"), 0b111),
    ((&["iTLB", "i-tlb", "Instruction-TLB"], "Instruction TLB"), 0b001),
    ((&["branch", "bpu", "btb", "bpc"], "Branch predictor"), 0b001),
    ((&["node"], "NUMA node memory"), 0b111),
];

/// `PERF_COUNT_HW_CACHE_OP_*`, from 0. Each has its singular first and its plural second.
pub const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];

/// `PERF_COUNT_HW_CACHE_RESULT_*`, from 0.
pub const RESULTS: [&[&str]; 2] = [&["refs", "Reference", "ops", "access"], &["misses", "miss"]];

/// The usual name of the hardware, software or cache event with this type and config.
pub fn name(kind: u32, config: u64) -> Option<String> {
    // The upper half names a core type's PMU.
    let config = config as u32 as usize;
    match kind {
        kind::HARDWARE => Some(HARDWARE.get(config)?.0[0].to_owned()),
        kind::SOFTWARE => Some(SOFTWARE.get(config)?.0[0].to_owned()),
        kind::HW_CACHE => {
            let ((names, _), _) = CACHES.get(config & 0xff)?;
            let (cache, operation) = (names[0], OPERATIONS.get(config >> 8 & 0xff)?);
            match config >> 16 {
                0 => Some(format!("{cache}-{}", operation[1])),
                1 => Some(format!("{cache}-{}-misses", operation[0])),
                _ => None,
            }
        }
        _ => None,
    }
}
