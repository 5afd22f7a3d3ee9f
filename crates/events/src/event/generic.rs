//! The events that have the same name and number on every machine.

use super::Tool;

/// `PERF_TYPE_*`.
pub(crate) mod kind {
    pub(crate) const HARDWARE: u32 = 0;
    pub(crate) const SOFTWARE: u32 = 1;
    pub(crate) const TRACEPOINT: u32 = 2;
    pub(crate) const CACHE: u32 = 3;
    pub(crate) const RAW: u32 = 4;
    pub(crate) const BREAKPOINT: u32 = 5;
}

/// An event's names, the usual one first, and its description.
pub(crate) type Row = (&'static [&'static str], &'static str);

/// `PERF_COUNT_HW_*`, from 0.
pub(crate) const HARDWARE: [Row; 10] = [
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
pub(crate) const SOFTWARE: [Row; 12] = [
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

pub(crate) const TOOLS: [(&str, Tool, &str); 3] = [
    ("duration_time", Tool::Duration, "Elapsed time"),
    ("user_time", Tool::User, "CPU time in user space"),
    ("system_time", Tool::System, "CPU time in the kernel"),
];

/// `PERF_COUNT_HW_CACHE_*`, from 0, each with a mask of the operations that it can have.
const CACHES: [(Row, u8); 7] = [
    ((&["L1-dcache", "l1-d", "l1d", "L1-data"], "Level 1 data cache"), 0b111),
    ((&["L1-icache", "l1-i", "l1i", "L1-instruction"], "Level 1 instruction cache"), 0b101),
    ((&["LLC", "L2"], "Last-level cache"), 0b111),
    ((&["dTLB", "d-tlb", "Data-TLB"], "Data TLB"), 0b111),
    ((&["iTLB", "i-tlb", "Instruction-TLB"], "Instruction TLB"), 0b001),
    ((&["branch", "bpu", "btb", "bpc"], "Branch predictor"), 0b001),
    ((&["node"], "NUMA node memory"), 0b111),
];

/// Each has its singular first and its plural second.
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];

const RESULTS: [&[&str]; 2] = [&["refs", "Reference", "ops", "access"], &["misses", "miss"]];

/// The type and config of a hardware, software or cache event.
pub(crate) fn find(name: &str) -> Option<(u32, u64)> {
    let position = |rows: &[Row]| {
        let named = |(names, _): &Row| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        rows.iter().position(named).map(|index| index as u64)
    };
    let hardware = position(&HARDWARE).map(|config| (kind::HARDWARE, config));
    let software = || position(&SOFTWARE).map(|config| (kind::SOFTWARE, config));
    hardware.or_else(software).or_else(|| Some((kind::CACHE, cache_config(name)?)))
}

pub(crate) fn tool(name: &str) -> Option<Tool> {
    TOOLS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).map(|(_, tool, _)| *tool)
}

/// The config of `r1a8` or `r0x1a8`.
pub(crate) fn raw(name: &str) -> Option<u64> {
    let digits = name.strip_prefix('r')?;
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
}

/// A cache, then an operation and a result in either order. They default to loads and accesses.
fn cache_config(name: &str) -> Option<u64> {
    let mut rest = name;
    let cache = take_part(&mut rest, &CACHES.map(|((names, _), _)| names))?;
    let operation = take_part(&mut rest, &OPERATIONS);
    let result = take_part(&mut rest, &RESULTS).unwrap_or(0);
    let operation = operation.or_else(|| take_part(&mut rest, &OPERATIONS)).unwrap_or(0);
    let valid = rest.is_empty() && !name.ends_with('-') && CACHES[cache].1 >> operation & 1 == 1;
    valid.then_some((cache | operation << 8 | result << 16) as u64)
}

/// Takes one of `choices` and its hyphen off the front of `rest`, and says which it was.
fn take_part(rest: &mut &str, choices: &[&[&str]]) -> Option<usize> {
    let after = |name: &&str| {
        let (head, tail) = rest.split_at_checked(name.len())?;
        let tail = if tail.is_empty() { tail } else { tail.strip_prefix('-')? };
        head.eq_ignore_ascii_case(name).then_some(tail)
    };
    let mut choices = choices.iter().enumerate();
    let (index, tail) =
        choices.find_map(|(at, names)| Some((at, names.iter().find_map(after)?)))?;
    *rest = tail;
    Some(index)
}

/// The usual name, the config and a description of every cache event.
pub(crate) fn cache_events() -> Vec<(String, u64, String)> {
    let mut events = Vec::new();
    for (cache, ((names, what), valid)) in (0u64..).zip(CACHES) {
        for (operation, words) in (0u64..).zip(OPERATIONS).filter(|(at, _)| valid >> at & 1 == 1) {
            let (name, one, many, config) = (names[0], words[0], words[1], cache | operation << 8);
            events.push((format!("{name}-{many}"), config, format!("{what}: {many}")));
            let missed = format!("{what}: {many} that missed");
            events.push((format!("{name}-{one}-misses"), config | 1 << 16, missed));
        }
    }
    events
}

/// The names of a hardware or cache event, the usual one first.
pub(crate) fn names_of(kind: u32, config: u64) -> Vec<String> {
    if kind == kind::HARDWARE {
        let row = usize::try_from(config).ok().and_then(|index| HARDWARE.get(index));
        return row.iter().flat_map(|(names, _)| *names).map(|name| (*name).to_owned()).collect();
    }
    cache_events().into_iter().filter(|event| event.1 == config).map(|event| event.0).collect()
}

/// Every name, for suggestions.
pub(crate) fn names() -> Vec<String> {
    let symbolic = HARDWARE.iter().chain(&SOFTWARE).flat_map(|(names, _)| names.iter().copied());
    let plain = symbolic.chain(TOOLS.map(|(name, ..)| name)).map(str::to_owned);
    plain.chain(cache_events().into_iter().map(|(name, ..)| name)).collect()
}
