//! Top-down formulas: from the metrics register, or else from ordinary events.

use crate::cpu::family::{CorePmu, TopdownFormulas, scaled};
use crate::cpu::identity::IntelCore::{self, *};

/// The level 1 events as sysfs names them, on P-cores and E-cores alike.
const IN_SYSFS: [&str; 4] =
    [r"topdown\-fe\-bound", r"topdown\-bad\-spec", r"topdown\-be\-bound", r"topdown\-retiring"];

pub(super) fn formulas(at: CorePmu, core: IntelCore) -> Option<TopdownFormulas> {
    Some(match core {
        SunnyCove => split_by_events(metrics_register(), 5, "slots", SKYLAKE_MEMORY),
        _ if core.has_slots() || at.pmu.event("slots").is_some() => metrics_register(),
        Haswell => without_slots_counter(None),
        Skylake => without_slots_counter(SKYLAKE_MEMORY),
        Tremont => atom(at, "all", Some(4)),
        Gracemont => atom(at, "all", Some(5)),
        Crestmont => atom(at, "all_p", Some(6)),
        Skymont => atom(at, "all_p", Some(8)),
        ArcticWolf => atom(at, "all_p", None),
        // The four events cover every slot, so their sum stands in for the core's width.
        _ if at.pmu.event("topdown-be-bound").is_some() => {
            TopdownFormulas::of_slots(IN_SYSFS, &IN_SYSFS.join(" + "))
        }
        _ => return None,
    })
}

fn metrics_register() -> TopdownFormulas {
    // `slots` comes first, because it must lead the group.
    let share = |event: &str| format!("1 / slots * {event}");
    let [frontend_bound, bad_speculation, backend_bound, retiring] = IN_SYSFS.map(share);
    TopdownFormulas {
        frontend_bound,
        bad_speculation,
        backend_bound,
        retiring,
        fetch_latency: Some(share(r"topdown\-fetch\-lat")),
        branch_mispredicts: Some(share(r"topdown\-br\-mispredict")),
        memory_bound: Some(share(r"topdown\-mem\-bound")),
        heavy_operations: Some(share(r"topdown\-heavy\-ops")),
        ..TopdownFormulas::default()
    }
}

/// The cycles stalled on loads or stores, and all cycles in which at most one port worked.
const SKYLAKE_MEMORY: Option<[&str; 2]> = Some([
    "cycle_activity.stalls_mem_any + exe_activity.bound_on_stores",
    "cycle_activity.stalls_total + exe_activity.1_ports_util + exe_activity.bound_on_stores",
]);

/// Level 2 before Golden Cove, whose metrics register is the first to have it.
fn split_by_events(
    top: TopdownFormulas,
    width: u8,
    slots: &str,
    memory: Option<[&str; 2]>,
) -> TopdownFormulas {
    let empty_cycles = "idq_uops_not_delivered.cycles_0_uops_deliv.core";
    let mispredicts = "br_misp_retired.all_branches";
    let flushes = format!("{mispredicts} + machine_clears.count");
    TopdownFormulas {
        fetch_latency: Some(format!("{width} * {empty_cycles} / ({slots})")),
        branch_mispredicts: scaled(&top.bad_speculation, mispredicts, &flushes),
        memory_bound: match memory {
            Some([part, whole]) => scaled(&top.backend_bound, part, whole),
            None => {
                Some("(cycle_activity.stalls_ldm_pending + resource_stalls.sb) / cycles".into())
            }
        },
        heavy_operations: scaled(&top.retiring, "idq.ms_uops", "uops_issued.any"),
        ..top
    }
}

/// With SMT, a thread owns half of the cycles in which both run.
fn without_slots_counter(memory: Option<[&str; 2]>) -> TopdownFormulas {
    let alone = "cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk";
    let slots = format!("4 * cycles * ((1 + {alone}) / 2 if #smt_on else 1)");
    let recovery =
        "4 * (int_misc.recovery_cycles_any / 2 if #smt_on else int_misc.recovery_cycles)";
    let (starved, retired) = ("idq_uops_not_delivered.core", "uops_retired.retire_slots");
    let wasted = format!("uops_issued.any - {retired} + {recovery}");
    let stalled = format!("{slots} - {starved} - uops_issued.any - {recovery}");
    let top = TopdownFormulas::of_slots([starved, &wasted, &stalled, retired], &slots);
    split_by_events(top, 4, &slots, memory)
}

/// Atoms count slots with ordinary events, but have none that parts memory from execution.
fn atom(at: CorePmu, suffix: &str, width: Option<u8>) -> TopdownFormulas {
    let parts = ["fe_bound", "bad_speculation", "be_bound", "retiring"];
    let parts = parts.map(|part| format!("topdown_{part}.{suffix}"));
    let slots = width.map_or_else(|| parts.join(" + "), |width| format!("{width} * cycles"));
    let share = |event| at.has_event(event).then(|| format!("{event} / ({slots})"));
    TopdownFormulas {
        fetch_latency: share("topdown_fe_bound.frontend_latency"),
        branch_mispredicts: share("topdown_bad_speculation.mispredict"),
        ..TopdownFormulas::of_slots(parts.each_ref().map(String::as_str), &slots)
    }
}
