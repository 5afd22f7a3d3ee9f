//! Our own metrics, which have the same names on every CPU.

use super::{Metric, topdown};
use crate::{Design, Machine};

/// A name, groups, a unit, a formula and a description.
type Row = [&'static str; 5];

/// These need no core PMU.
const SOFTWARE: [Row; 3] = [
    [
        "cpus_utilized",
        "Summary;System",
        "CPUs",
        r"task\-clock / 1e9 / duration_time",
        "CPU time over elapsed time",
    ],
    [
        "context_switch_rate",
        "System",
        "per second",
        r"context\-switches / duration_time",
        "Context switches over elapsed time",
    ],
    [
        "page_fault_rate",
        "System",
        "per second",
        r"page\-faults / duration_time",
        "Page faults over elapsed time",
    ],
];

/// These use generic events, which the kernel maps to each CPU's own.
const GENERIC: [Row; 13] = [
    ["ipc", "Summary;Pipeline", "", "instructions / cycles", "Instructions per cycle"],
    ["cpi", "Pipeline", "", "cycles / instructions", "Cycles per instruction"],
    [
        "branch_miss_rate",
        "Summary;Branch",
        "%",
        r"100 * branch\-misses / branches",
        "Share of branches that were mispredicted",
    ],
    [
        "branch_mpki",
        "Branch",
        "per 1000 instructions",
        r"1000 * branch\-misses / instructions",
        "Mispredicted branches",
    ],
    [
        "cache_miss_rate",
        "Summary;Cache",
        "%",
        r"100 * cache\-misses / cache\-references",
        "Share of cache accesses that missed, at the level that the kernel picks",
    ],
    [
        "l1d_miss_rate",
        "Cache",
        "%",
        r"100 * L1\-dcache\-load\-misses / L1\-dcache\-loads",
        "Level 1 data cache misses, as a share of loads",
    ],
    [
        "l1d_mpki",
        "Cache",
        "per 1000 instructions",
        r"1000 * L1\-dcache\-load\-misses / instructions",
        "Level 1 data cache misses",
    ],
    [
        "l1i_mpki",
        "Cache",
        "per 1000 instructions",
        r"1000 * L1\-icache\-load\-misses / instructions",
        "Level 1 instruction cache misses",
    ],
    [
        "llc_miss_rate",
        "Cache",
        "%",
        r"100 * LLC\-load\-misses / LLC\-loads",
        "Share of the loads reaching the last-level cache that missed it",
    ],
    [
        "llc_mpki",
        "Cache",
        "per 1000 instructions",
        r"1000 * LLC\-load\-misses / instructions",
        "Loads that missed the last-level cache",
    ],
    // Not over dTLB-loads, which POWER lacks and which on AMD counts only first-level misses.
    [
        "dtlb_miss_rate",
        "TLB",
        "%",
        r"100 * dTLB\-load\-misses / L1\-dcache\-loads",
        "Data TLB misses, as a share of loads",
    ],
    [
        "dtlb_mpki",
        "TLB",
        "per 1000 instructions",
        r"1000 * dTLB\-load\-misses / instructions",
        "Data TLB misses",
    ],
    [
        "itlb_mpki",
        "TLB",
        "per 1000 instructions",
        r"1000 * iTLB\-load\-misses / instructions",
        "Instruction TLB misses",
    ],
];

/// POWER's `LLC-loads` counts the loads that hit, so the misses must be added to it.
const POWER_LLC_MISS_RATE: &str = r"100 * LLC\-load\-misses / (LLC\-loads + LLC\-load\-misses)";

/// On a hybrid CPU, each core type has its own of every metric that depends on the core.
pub(super) fn definitions(machine: &Machine) -> Vec<Metric> {
    let design_of = |pmu: Option<&str>| Some(machine.core_pmu_for(pmu)?.core?.design);
    let core_types: Vec<_> = match machine.is_hybrid() {
        true => machine.core_pmus().map(|pmu| Some(pmu.name.as_str())).collect(),
        false => vec![None],
    };
    let mut all = Vec::new();
    for mut row in GENERIC {
        if row[0] == "llc_miss_rate" && matches!(design_of(None), Some(Design::Power(_))) {
            row[3] = POWER_LLC_MISS_RATE;
        }
        all.extend(core_types.iter().map(|pmu| definition(row, *pmu)));
        all.extend(machine.is_hybrid().then(|| definition(row, None)));
    }
    for pmu in core_types {
        let family = machine.core_pmu_for(pmu).and_then(|pmu| machine.family_of(pmu));
        all.extend(topdown::definitions(family.and_then(|(family, at)| family.topdown(at)), pmu));
    }
    all.extend(SOFTWARE.map(|row| definition(row, None)));
    all
}

fn definition([name, groups, unit, formula, description]: Row, pmu: Option<&str>) -> Metric {
    Metric {
        name: name.to_owned(),
        description: description.to_owned(),
        groups: groups.split(';').map(str::to_owned).collect(),
        formula: formula.to_owned(),
        scale: 1.0,
        unit: unit.to_owned(),
        pmu: pmu.map(str::to_owned),
        ..Metric::default()
    }
}
