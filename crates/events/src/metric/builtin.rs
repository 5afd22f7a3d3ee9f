//! Our own metrics, which have the same names on every CPU.

use super::Definition;
use crate::{Design, IntelCore, Machine};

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

const TOPDOWN: [[&str; 2]; 5] = [
    ["frontend_bound", "Share of issue slots left empty for want of instructions"],
    ["bad_speculation", "Share of issue slots spent on work that was thrown away"],
    ["backend_bound", "Share of issue slots stalled on memory or execution units"],
    ["retiring", "Share of issue slots that did useful work"],
    ["smt_contention", "Share of issue slots given to the core's other thread"],
];

/// POWER's `LLC-loads` counts the loads that hit, so the misses must be added to it.
const POWER_LLC_MISS_RATE: &str = r"100 * LLC\-load\-misses / (LLC\-loads + LLC\-load\-misses)";

/// On a hybrid CPU, each core type has its own of every metric that depends on the core.
pub(super) fn definitions(machine: &Machine) -> Vec<Definition> {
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
        let shares = design_of(pmu).and_then(topdown).unwrap_or_else(|| vec![String::new(); 4]);
        all.extend(TOPDOWN.into_iter().zip(shares).map(|([name, description], formula)| {
            let row = [name, "TopdownL1;Topdown", "%", "", description];
            Definition { formula, scale: Some(100.0), ..definition(row, pmu) }
        }));
    }
    all.extend(SOFTWARE.map(|row| definition(row, None)));
    all
}

fn definition([name, groups, unit, formula, description]: Row, pmu: Option<&str>) -> Definition {
    Definition {
        name: name.to_owned(),
        description: description.to_owned(),
        groups: groups.split(';').map(str::to_owned).collect(),
        formula: formula.to_owned(),
        unit: unit.to_owned(),
        pmu: pmu.map(str::to_owned),
        ..Definition::default()
    }
}

/// The formulas of [`TOPDOWN`], each a fraction of all issue slots.
fn topdown(design: Design) -> Option<Vec<String>> {
    use IntelCore::{Crestmont, Gracemont, Skylake, Skymont, Tremont};
    Some(match design {
        // `slots` comes first, because it must lead the group.
        Design::Intel(core) if core.has_slots() => {
            ["fe\\-bound", "bad\\-spec", "be\\-bound", "retiring"]
                .map(|part| format!(r"1 / slots * topdown\-{part}"))
                .into()
        }
        Design::Intel(Skylake) => skylake(),
        Design::Intel(Tremont) => atom(4, "all"),
        Design::Intel(Gracemont) => atom(5, "all"),
        Design::Intel(Crestmont) => atom(6, "all_p"),
        Design::Intel(Skymont) => atom(8, "all_p"),
        Design::Zen(4) => zen(6),
        Design::Zen(5) => zen(8),
        Design::Arm => arm(),
        _ => return None,
    })
}

fn shares<const N: usize>(parts: [&str; N], slots: &str) -> Vec<String> {
    parts.map(|part| format!("({part}) / ({slots})")).into()
}

/// Skylake has no slots counter. With SMT, a thread owns half of the cycles that both run.
fn skylake() -> Vec<String> {
    let alone = "cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk";
    let slots = format!("4 * cycles * ((1 + {alone}) / 2 if #smt_on else 1)");
    let recovery =
        "4 * (int_misc.recovery_cycles_any / 2 if #smt_on else int_misc.recovery_cycles)";
    let (starved, retired) = ("idq_uops_not_delivered.core", "uops_retired.retire_slots");
    let wasted = format!("uops_issued.any - {retired} + {recovery}");
    let stalled = format!("{slots} - {starved} - uops_issued.any - {recovery}");
    shares([starved, &wasted, &stalled, retired], &slots)
}

fn atom(width: u8, suffix: &str) -> Vec<String> {
    let parts = ["fe_bound", "bad_speculation", "be_bound", "retiring"];
    parts.map(|part| format!("topdown_{part}.{suffix} / ({width} * cycles)")).into()
}

fn zen(width: u8) -> Vec<String> {
    let parts = [
        "de_no_dispatch_per_slot.no_ops_from_frontend",
        "de_src_op_disp.all - ex_ret_ops",
        "de_no_dispatch_per_slot.backend_stalls",
        "ex_ret_ops",
        "de_no_dispatch_per_slot.smt_contention",
    ];
    shares(parts, &format!("{width} * cycles"))
}

fn arm() -> Vec<String> {
    // Neoverse N2 before r0p3 counts one front-end stall too many in each cycle.
    let excess =
        "(cpu_cycles if strcmp_cpuid_str(0x410fd490) ^ strcmp_cpuid_str(0x410fd493) else 0)";
    let issued = format!("(#slots * cpu_cycles - stall_slot + {excess})");
    let starved = format!("stall_slot_frontend - {excess}");
    let wasted = format!("{issued} * (1 - op_retired / op_spec)");
    let retired = format!("{issued} * op_retired / op_spec");
    shares([&starved, &wasted, "stall_slot_backend", &retired], "#slots * cpu_cycles")
}
