//! The top-down tree, from planted counts.

use std::fs;
use std::path::Path;

use hwtally_events::{Coverage, Machine};

use crate::{changed, encoding, model, replace_in};

/// The rounded percentage of each node, in the tree's order.
#[track_caller]
fn shares(machine: &Machine, level: u8, counts: &[(&str, u32)]) -> Vec<Option<u32>> {
    let share = |metric: hwtally_events::Metric| {
        assert_eq!(metric.missing, None, "{}", metric.name);
        let count = |index: usize| {
            let name = &metric.events[index];
            let planted = counts.iter().find(|(own, _)| own == name);
            Some(planted.unwrap_or_else(|| panic!("{name} is not planted")).1.into())
        };
        metric.evaluate(count).map(|share| share.round() as u32)
    };
    machine.topdown(level, Coverage::Threads).into_iter().map(share).collect()
}

fn list_in_sysfs(folder: &Path, events: &[(&str, u32)]) {
    let home = folder.join("devices/armv8_pmuv3_0/events");
    fs::create_dir_all(&home).unwrap();
    for (name, code) in events {
        fs::write(home.join(name), format!("event={code:#06x}\n")).unwrap();
    }
}

const ALWAYS_LISTED: [(&str, u32); 5] = [
    ("cpu_cycles", 0x11),
    ("stall_frontend", 0x23),
    ("stall_backend", 0x24),
    ("op_retired", 0x3a),
    ("op_spec", 0x3b),
];
const STALL_SLOTS: [(&str, u32); 3] =
    [("stall_slot_backend", 0x3d), ("stall_slot_frontend", 0x3e), ("stall_slot", 0x3f)];

/// 10, 20, 30 and 40% of 1,000 slots, with `excess` added to the stalls.
fn arm_counts(width: u32, excess: u32) -> Vec<(&'static str, u32)> {
    vec![
        ("cpu_cycles", 1000 / width),
        ("stall_slot", 400 + excess),
        ("stall_slot_frontend", 100 + excess),
        ("stall_slot_backend", 300),
        ("op_spec", 600),
        ("op_retired", 400),
    ]
}

const PLANTED: [Option<u32>; 4] = [Some(10), Some(20), Some(30), Some(40)];

#[test]
fn each_cpu_has_the_nodes_that_its_events_allow() {
    let all = "haswell broadwellx skylake cascadelakex icelake icelakex tigerlake sapphirerapids \
               graniterapids";
    let arm = "neoverse-v1 neoverse-n2 neoverse-v2 neoverse-n3 neoverse-v3 cobalt-100";
    for (models, nodes) in [
        (all, 12),
        (arm, 8),
        ("zen4 zen5 zen6", 13),
        ("alderlaken sierraforest clearwaterforest", 8),
        ("elkhartlake ampereone ampereonex", 6),
        ("alderlake meteorlake lunarlake arrowlake pantherlake", 12 + 8),
        ("arrowlake-h", 12 + 8 + 8),
        ("novalake", 12 + 4),
        ("power10 zen2 cortex-a55 goldmont", 0),
    ] {
        for name in models.split_whitespace() {
            let tree = model(name).topdown(2, Coverage::Threads);
            let (usable, missing): (Vec<_>, Vec<_>) =
                tree.iter().partition(|metric| metric.missing.is_none());
            let missing: Vec<_> = missing.iter().map(|metric| &metric.missing).collect();
            assert_eq!(usable.len(), nodes, "{name}: {missing:?}");
            for (index, metric) in tree.iter().enumerate() {
                let parent = metric.node.unwrap().parent;
                let earlier = tree[..index].iter().rfind(|other| other.node.unwrap().level == 1);
                assert!(parent.is_none() || parent == earlier.map(|other| other.name.as_str()));
            }
        }
    }
    assert_eq!(model("zen4").metrics(&["TopdownL2"]).unwrap().len(), 8);
}

#[test]
fn skylakes_planted_shares_are_recovered() {
    let counts = [
        ("cycles", 250),
        ("idq_uops_not_delivered.core", 100),
        ("idq_uops_not_delivered.cycles_0_uops_deliv.core", 15),
        ("uops_issued.any", 560),
        ("uops_retired.retire_slots", 400),
        ("int_misc.recovery_cycles", 10),
        ("br_misp_retired.all_branches", 3),
        ("machine_clears.count", 1),
        ("cycle_activity.stalls_mem_any", 35),
        ("cycle_activity.stalls_total", 45),
        ("exe_activity.bound_on_stores", 5),
        ("exe_activity.1_ports_util", 10),
        ("idq.ms_uops", 56),
    ];
    let expected = [10, 6, 4, 20, 15, 5, 30, 20, 10, 40, 4, 36].map(Some);
    assert_eq!(shares(&model("skylake"), 2, &counts), expected);
}

#[test]
fn zens_planted_shares_are_recovered_and_a_child_never_exceeds_its_parent() {
    let counts = [
        ("cycles", 125),
        ("de_no_dispatch_per_slot.no_ops_from_frontend", 100),
        ("cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=8/", 20),
        ("de_no_dispatch_per_slot.backend_stalls", 300),
        ("de_no_dispatch_per_slot.smt_contention", 100),
        ("de_src_op_disp.all", 500),
        ("ex_ret_ops", 300),
        ("ex_ret_ucode_ops", 20),
        ("ex_ret_brn_misp", 0),
        ("bp_redirects.resync", 7),
        ("ex_no_retire.load_not_complete", 9),
        ("ex_no_retire.not_complete", 10),
    ];
    let expected = [10, 10, 0, 20, 0, 20, 30, 27, 3, 30, 2, 28, 10].map(Some);
    assert_eq!(shares(&model("zen5"), 2, &counts), expected);
}

#[test]
fn neoverses_planted_shares_are_recovered() {
    let more = [("stall_frontend", 7), ("stall_backend", 30), ("stall_backend_membound", 24)];
    let counts = [arm_counts(10, 0), more.into()].concat();
    assert_eq!(shares(&model("neoverse-v3"), 2, &counts), [10, 7, 3, 20, 30, 24, 6, 40].map(Some));
}

#[test]
fn errata_of_the_stall_events_are_worked_around() {
    let (fixed, _folder) = changed("neoverse-n2", |folder| {
        replace_in(folder.join("cpuinfo"), "revision\t: 0", "revision\t: 3");
    });
    assert_eq!(shares(&fixed, 1, &arm_counts(5, 0)), PLANTED);
    for (name, width, excess) in
        [("neoverse-n2", 5, 200), ("cobalt-100", 5, 200), ("ampereone", 4, 77)]
    {
        assert_eq!(shares(&model(name), 1, &arm_counts(width, excess)), PLANTED, "{name}");
    }
    let ampere = model("ampereone");
    let caveat = ampere.placement(&encoding(&ampere, "stalled-cycles-frontend")).unwrap().caveat;
    assert!(caveat.unwrap().contains("AC03_CPU_29"));
}

#[test]
fn a_kvm_guest_uses_the_width_that_is_on_record() {
    for lists_stall_slots in [true, false] {
        let (guest, _folder) = changed("neoverse-v1", |folder| {
            fs::write(folder.join("devices/armv8_pmuv3_0/caps/slots"), "0x00000000\n").unwrap();
            list_in_sysfs(folder, &ALWAYS_LISTED);
            list_in_sysfs(folder, if lists_stall_slots { &STALL_SLOTS } else { &[] });
        });
        assert_eq!(shares(&guest, 1, &arm_counts(8, 0)), PLANTED);
        if !lists_stall_slots {
            let filtered = STALL_SLOTS.map(|(name, _)| (name, 0));
            assert_eq!(shares(&guest, 1, &[&filtered, &arm_counts(8, 0)[..]].concat()), [None; 4]);
        }
    }
}

#[test]
fn an_unknown_arm_core_gets_only_what_sysfs_vouches_for() {
    let unknown = |slots: &str| {
        changed("neoverse-v3", |folder| {
            replace_in(folder.join("cpuinfo"), "0xd84", "0xfff");
            fs::write(folder.join("devices/armv8_pmuv3_0/caps/slots"), slots).unwrap();
            list_in_sysfs(folder, &[&ALWAYS_LISTED[..], &STALL_SLOTS].concat());
        })
    };
    let (machine, _folder) = unknown("0x00000014");
    assert_eq!(shares(&machine, 1, &arm_counts(20, 0)), PLANTED);
    assert!(machine.metrics(&["memory_bound"]).unwrap()[0].missing.is_some());
    let optional = machine.placement(&encoding(&machine, "stall_backend_membound")).unwrap();
    assert!(optional.caveat.is_some() && !optional.counters_known);

    let (guest, _folder) = unknown("0x00000000");
    assert!(guest.topdown(2, Coverage::Threads).iter().all(|metric| metric.missing.is_some()));
}

#[test]
fn an_unknown_e_core_needs_no_width() {
    let (machine, _folder) = changed("sierraforest", |folder| {
        replace_in(folder.join("cpuinfo"), "family\t: 6", "family\t: 99");
        for (name, code) in
            [("fe-bound", 0x71), ("bad-spec", 0x73), ("be-bound", 0x74), ("retiring", 0x72)]
        {
            let path = folder.join(format!("devices/cpu/events/topdown-{name}"));
            fs::write(path, format!("event={code:#x}")).unwrap();
        }
    });
    let counts = [
        ("topdown-fe-bound", 7),
        ("topdown-bad-spec", 14),
        ("topdown-be-bound", 21),
        ("topdown-retiring", 28),
    ];
    assert_eq!(shares(&machine, 1, &counts), PLANTED);
}
