//! What the planner is told of each event.

use hwtally_events::{Missing, Placement};

use crate::{encoding, events, model};

fn placement(cpu: &str, event: &str) -> Placement {
    let machine = model(cpu);
    machine.placement(&encoding(&machine, event)).unwrap()
}

#[test]
fn generic_events_have_each_cpus_own_code() {
    for (cpu, event, code) in [
        ("skylake", "cycles", 0x3c),
        ("skylake", "L1-dcache-load-misses", 0x151),
        ("sapphirerapids", "L1-dcache-load-misses", 0xe124),
        ("alderlake", "cpu_atom/iTLB-load-misses/", 0x481),
        ("zen1", "stalled-cycles-frontend", 0x287),
        ("zen4", "stalled-cycles-frontend", 0xa9),
        ("power9", "cycles", 0x1e),
        ("power10", "instructions", 0x500fa),
        ("power10", "dTLB-load-misses", 0x300fc),
        ("neoverse-n1", "branches", 0x21),
        ("cortex-a53", "branches", 0x0c),
    ] {
        assert_eq!(placement(cpu, event).config, code, "{event} on {cpu}");
    }
    for (cpu, event) in
        [("zen4", "LLC-loads"), ("power10", "ref-cycles"), ("icelake", "iTLB-loads")]
    {
        let machine = model(cpu);
        let obstacle = machine.obstacle(&events(&machine, event)[0]);
        assert_eq!(obstacle, Some(Missing::NotImplemented("cpu".into())), "{event} on {cpu}");
    }
}

/// The masks are those of the constraint tables in Linux's driver.
#[test]
fn intel_events_go_on_the_counters_that_the_kernel_allows() {
    for (cpu, event, general, fixed) in [
        ("skylake", "instructions", 0xf, 0b1),
        ("skylake", "inst_retired.prec_dist", 0b10, 0),
        ("skylake", "ref-cycles", 0, 0b100),
        ("icelake", "cycles", 0xff, 0b10),
        ("icelake", "cpu/event=0x3c,cmask=1/", 0xff, 0),
        ("icelake", "slots", 0, 0b1000),
        ("icelake", "L1-dcache-loads", 0xf, 0),
        ("icelake", "r77d1", 0xf, 0),
        ("icelake", "cycle_activity.stalls_total", 0xff, 0),
        ("icelake", "cycle_activity.stalls_l2_miss", 0xf, 0),
        ("sapphirerapids", "topdown.bad_spec_slots", 0b1, 0),
        ("sapphirerapids", "mem-stores", 0b1, 0),
        ("alderlake", "cpu_atom/branches/", 0x3f, 0),
        ("arrowlake", "cpu_core/branches/", 0x3ff, 0),
        ("arrowlake-h", "cpu_lowpower/branches/", 0xff, 0),
        ("pantherlake", "slots", 0, 0b1000),
        ("haswell", "l1d_pend_miss.pending", 0b100, 0),
    ] {
        let found = placement(cpu, event);
        assert_eq!((found.general, found.fixed), (general, fixed), "{event} on {cpu}");
    }
}

#[test]
fn shared_registers_solitary_events_metrics_and_pairs_are_marked() {
    let offcore = placement("sapphirerapids", "LLC-loads");
    assert_eq!((offcore.extra_registers, offcore.config1), (vec![0x1a6, 0x1a7], 0x10001));
    assert!(placement("skylake", "frontend_retired.dsb_miss").taken_alone);
    assert!(!placement("sapphirerapids", "mem-loads").taken_alone);
    assert!(placement("icelake", "topdown-retiring").needs_slots);
    let flops = placement("zen3", "fp_ret_sse_avx_ops.all");
    assert_eq!((flops.paired, flops.general), (true, 0b01_0101));
}

#[test]
fn precise_events_go_on_the_counters_that_have_their_level() {
    for (cpu, event, level, general, fixed) in [
        ("skylake", "cycles", 2, 0xf, 0),
        ("skylake", "cycles", 3, 0b10, 0),
        ("icelake", "branches", 3, 0xff, 0),
        ("icelake", "instructions", 3, 0, 0b1),
        ("sapphirerapids", "cycles", 2, 0xff, 0b10),
        ("sapphirerapids", "cycles", 3, 0b1, 0),
        ("sapphirerapids", "mem-loads", 3, 0, 0),
        ("goldmontplus", "instructions", 3, 0b1, 0),
        ("alderlaken", "instructions", 3, 0b1, 0b1),
        ("sierraforest", "branches", 3, 0b11, 0),
    ] {
        let machine = model(cpu);
        let found = machine.precise_placement(&encoding(&machine, event), level).unwrap();
        assert_eq!((found.general, found.fixed), (general, fixed), "{event} on {cpu}");
    }
}
