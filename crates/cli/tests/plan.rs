//! `plan` and `decode`, as a user runs them. None of this needs the hardware that it describes.

mod common;

use std::collections::BTreeSet;
use std::path::Path;

use common::{Run, hwtally, needs, shared};
use rayon::prelude::*;
use serde_json::{Value, json};

/// Runs a command line in which no argument has a space.
fn run(line: &str) -> Run {
    hwtally(line.split_whitespace())
}

fn plan(line: &str) -> Value {
    run(&format!("plan --format json {line}")).ok().json()
}

fn refusal(line: &str) -> Value {
    let document = run(&format!("plan --format json {line}")).exits(1).json();
    assert_eq!(document["ok"], false);
    assert_eq!(document["reason"], document["refusals"][0]["reason"]);
    document["refusals"][0].clone()
}

/// One key of every event, group by group.
fn column(plan: &Value, key: &str) -> Value {
    let of_group =
        |group: &Value| items(&group["events"]).map(|event| event[key].clone()).collect::<Value>();
    items(&plan["groups"]).map(of_group).collect()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().expect("an array").iter()
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

/// An event of the vectors as `-e` takes it. No string excludes all three privilege levels.
fn event_string(event: &Value, owns_pmu: bool) -> Option<String> {
    let levels = [("exclude_user", 'u'), ("exclude_kernel", 'k'), ("exclude_hv", 'h')];
    let counted = levels.iter().filter(|(key, _)| event[key] != true).map(|(_, letter)| letter);
    let counted = Some(counted.collect::<String>()).filter(|letters| !letters.is_empty())?;
    Some(format!(
        "cpu/config={},config1={}{}/{counted}{}{}",
        text(&event["code"]),
        text(&event["config1"]),
        if event["branch_stack"] == true { ",branch_type=any" } else { "" },
        if event["exclude_idle"] == true { "I" } else { "" },
        if owns_pmu { "De" } else { "" },
    ))
}

fn command_line(row: &Value) -> Option<String> {
    let events =
        items(&row["events"]).enumerate().map(|(index, event)| event_string(event, index == 0));
    Some(format!(
        "plan --format json --cpu {} -e {{{}}} {} {} {}",
        text(&row["cpu"]),
        events.collect::<Option<Vec<_>>>()?.join(","),
        if row["hv_mode"] == true { "--hv" } else { "" },
        if row["per_task"] == true { "" } else { "-a" },
        row.get("pvr").map(|pvr| format!("--pvr {}", text(pvr))).unwrap_or_default(),
    ))
}

#[test]
fn braces_get_the_power_kernels_answer() {
    let Some(path) = shared("vectors/power-mmcr.jsonl") else { return };
    // Each row is a process, so all of them are left to CI.
    let stride = if std::env::var_os("CI").is_some() { 1 } else { 41 };
    let vectors = std::fs::read_to_string(path).unwrap();
    let rows =
        vectors.lines().step_by(stride).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let rows = Vec::from_iter(rows.filter_map(|row| Some((command_line(&row)?, row))));
    rows.par_iter().for_each(|(command, row)| {
        let expected = row.get("sequential").unwrap_or(row);
        let ours = run(command).exits(if expected["ok"] == true { 0 } else { 1 }).json();
        assert_eq!(ours["ok"], expected["ok"], "{command}");
        if expected["ok"] == true {
            assert_eq!(column(&ours, "config"), json!([expected["codes"]]), "{command}");
            assert_eq!(column(&ours, "counter"), json!([expected["pmc"]]), "{command}");
            for name in ["mmcr0", "mmcr1", "mmcr2", "mmcr3", "mmcra"] {
                assert_eq!(ours["groups"][0]["registers"][name], expected[name], "{command}");
            }
        }
    });
    let checked = rows.len();
    eprintln!("{checked} rows checked");
    assert!(checked * stride > 6000, "only {checked} rows could be expressed");
}

#[test]
fn a_refusal_names_the_smallest_clash_and_a_split_that_works() {
    let refused = refusal("--cpu power10 -e {r1001e,r200f2,cs,r10002}");
    assert_eq!(refused["reason"], "r1001e and r10002 both need PMC1");
    assert_eq!(refused["resource"], "PMC1");
    assert_eq!(refused["split"], json!([["r1001e", "r200f2", "cs"], ["r10002"]]));
    plan("--cpu power10 -e {r1001e,r200f2,cs},{r10002}");
    run("plan --cpu power10 -e {r1001e,r10002}").exits(1).says("drop the braces");
}

#[test]
fn a_weak_group_is_split_with_a_warning() {
    let planned = plan("--cpu power10 -e {r100fc,cs,r1002c}:W");
    assert_eq!(column(&planned, "config"), json!([["0x100fc"], ["0x3"], ["0x1002c"]]));
    assert!(text(&planned["warnings"][0]).ends_with("both need PMC1"));
}

#[test]
fn power9_gets_its_l2_events_in_the_right_order_and_company() {
    let refused = refusal("--cpu power9 -e {r26080,r46080}");
    assert_eq!(refused["split"], json!([["r46080", "r26080"]]));
    // Needing an alternative for the first event makes the kernel forget its own rule.
    let accepted = plan("--cpu power9 -a -e {r200f2,r600f4,r270aa}");
    assert_eq!(accepted["groups"][0]["registers"]["mmcr0"], "0x4000");
    assert!(text(&accepted["warnings"][0]).ends_with("put r470aa first"));
    let planned = plan("--cpu power9 -e r26082");
    assert_eq!(column(&planned, "name"), json!([["r26082", "r46082"]]));
    assert_eq!(column(&planned, "position"), json!([[1, 0]]));
}

#[test]
fn a_setting_that_the_kernel_does_not_check_is_still_kept_apart() {
    // The second has a threshold start but no thresh_sel, so Linux ORs it into the first's.
    let events = "r35340401e0,r80000100fc";
    let loose = plan(&format!("--cpu power10 -e {events}"));
    assert_eq!((column(&loose, "counter"), &loose["turns"]), (json!([[4], [1]]), &json!(2)));
    let braced = plan(&format!("--cpu power10 -e {{{events}}}"));
    assert!(text(&braced["warnings"][0]).ends_with("alters the second's thresh_start"));
}

#[test]
fn errata_apply_only_to_their_revision() {
    plan("--cpu power9 -e r4003c");
    plan("--cpu power9 --pvr 0x004e1203 -e r4003c");
    run("plan --cpu power9 --pvr 0x004e1202 -e r4003c").exits(1).says("DD2.2");
    run("plan --cpu power10 --pvr 0x004e1202 -e r4003c").exits(2).says("does not belong");
}

#[test]
fn arm_has_a_cycle_counter_and_chains_long_events() {
    let long = "armv8_pmuv3/event=8,long/";
    let planned = plan(&format!("--cpu neoverse-n1 -e {{cycles,r3,{long},r4}}"));
    assert_eq!(column(&planned, "counter"), json!([[31, 0, 2, 1]]));
    assert_eq!(planned["groups"][0]["registers"]["pmevtyper3"], "0x800001e");
    let four = [long; 4].join(",");
    assert_eq!(refusal(&format!("--cpu neoverse-n1 -e {{{four}}}"))["resource"], "event counters");
    plan(&format!("--cpu neoverse-v2 -e {{{four}}}"));
}

#[test]
fn the_watchdog_and_a_small_guest_take_counters_away() {
    let six = "r1,r2,r4,r5,r6,r7";
    assert_eq!(plan(&format!("--cpu zen4 -e {six}"))["groups"][0]["share"], 1.0);
    run(&format!("plan --cpu zen4 --nmi-watchdog -e {{{six}}}")).exits(1).says("nmi_watchdog=0");
    let small = plan(&format!("--cpu zen4 --counters 2 -e {six}"));
    assert_eq!(column(&small, "counter"), json!([[0, 1], [0, 1], [0, 1]]));
    assert_eq!(small["groups"][0]["share"], 1.0 / 3.0);
    let intel = plan("--cpu skylake --nmi-watchdog -e cycles,instructions");
    assert_eq!(column(&intel, "counter_name"), json!([["counter 0", "fixed counter 0"]]));
}

#[test]
fn loose_events_leave_room_for_a_pinned_one() {
    let planned = plan("--cpu zen4 --counters 3 -e r1:D,r2,r4,r5");
    let shares: Vec<_> = items(&planned["groups"]).map(|group| &group["share"]).collect();
    assert_eq!(shares, [1.0, 0.5, 0.5]);
}

#[test]
fn each_core_type_gets_its_own_group() {
    let planned = plan("--cpu alderlake -e cycles,branches");
    let pmus: Vec<_> = items(&planned["groups"]).map(|group| &group["pmu"]).collect();
    assert_eq!(pmus, ["cpu_atom", "cpu_core"]);
}

#[test]
fn imx9_filters_never_meet_on_either_driver() {
    let events = "imx9_ddr0/eddrtq_pm_rd_trans_filt,axi_id=1,axi_mask=3/,\
                  imx9_ddr0/eddrtq_pm_rd_beat_filt,axi_id=2,axi_mask=3/";
    let planned = plan(&format!("--cpu imx93 -e {events}"));
    assert_eq!(column(&planned, "config"), json!([["0x20049", "0x0"], ["0x40049", "0x0"]]));
    assert_eq!(planned["turns"], 1);
    assert_eq!(refusal(&format!("--cpu imx93 -e {{{events}}}"))["resource"], "the AXI filter");
    let old_style = plan("--cpu imx93 -e imx9_ddr0/counter=2,event=73/");
    assert_eq!(old_style["groups"][0]["events"][0]["open"]["config"], "0x20049");

    let Some(early) = shared("machines/imx93-early-driver") else { return };
    let args = ["plan", "--format", "json", "-e", events, "--machine", early.to_str().unwrap()];
    let planned = hwtally(args).ok().json();
    assert_eq!(column(&planned, "config"), json!([["0x249"], ["0x449"]]));
    assert_eq!(planned["turns"], 2);
}

#[test]
fn the_text_leads_with_the_verdict() {
    let printed = run("plan --cpu power10 -e r100fe,r100f0,cs").ok();
    assert!(printed.stdout.starts_with("2 events in 1 group, counting all the time.\n"));
    printed.prints("in place of 0x100f0").prints("Need no counter: cs");
    run("plan --cpu power10").exits(2);
    run(&format!("plan --cpu power10 -e {}", ["r2"; 10_001].join(","))).exits(2).says("10000");
    run("plan --cpu power10 -e cylces").exits(2).says("cycles");
}

fn decode(line: &str) -> Value {
    run(&format!("decode --format json {line}")).ok().json()["values"][0].clone()
}

/// The fields that are not zero, as `name=value`.
fn set_fields(decoded: &Value) -> String {
    let set = items(&decoded["fields"]).filter(|field| field["value"] != "0x0");
    let set = set.map(|field| format!("{}={}", text(&field["name"]), text(&field["value"])));
    set.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_event_code_is_read_by_its_cpus_layout() {
    assert_eq!(
        set_fields(&decode("event 0xc0c040 --cpu power9")),
        "cache_sel=0xc unit=0xc pmcxsel=0x40"
    );
    assert_eq!(
        set_fields(&decode("event C0_C040 --cpu power10")),
        "sdar_mode=0x3 unit=0xc pmcxsel=0x40"
    );
    assert_eq!(decode("event r70000 --cpu power10")["findings"]["invalid"], "there is no PMC7");
    assert_eq!(set_fields(&decode("event 0x1000003c7 --cpu zen4")), "event=0x1c7 umask=0x3");
    assert_eq!(decode("event 8 --cpu cortex-a53")["findings"]["name"], "INST_RETIRED");
}

#[test]
fn power_registers_are_explained() {
    assert_eq!(
        set_fields(&decode("mmcr0 0xc310 --cpu power10")),
        "PMC1CE=0x1 PMCjCE=0x1 PMCCEXT=0x1 C56RUN=0x1 FC56=0x1"
    );
    assert_eq!(decode("mmcr0 0xc310 --cpu power9")["unknown_bits"], "0x300");
    assert!(
        text(&decode("mmcr1 0x1e0000 --cpu power9")["findings"]["pmc2"]).starts_with("0x2001e")
    );
    assert_eq!(
        decode("mmcr2 0x20000000000000 --cpu power9")["findings"]["pmc2"],
        "frozen in problem state"
    );
    assert_eq!(decode("mmcra 0x3f400000000000 --cpu power10")["findings"]["threshold"], "1000");
    let sample = decode("sier 0x8004 --mmcra 0x2000051 --cpu power8");
    assert_eq!(
        sample["findings"],
        json!({"access": "a load served by L2", "data_src": "0x400200442", "weight": "64"})
    );
    run("decode mmcr3 1 --cpu power9").exits(2).says("came with POWER10");
    run("decode mmcr1 1 --cpu zen4").exits(2).says("--cpu power8");
}

#[test]
fn arm_filters_are_shown_as_levels() {
    let findings = decode("pmevtyper 0xd0000011")["findings"].clone();
    assert_eq!(findings["event"], "CPU_CYCLES");
    assert_eq!([&findings["non-secure"], &findings["secure"]], ["counts at EL0", "does not count"]);
    assert_eq!(decode("pmccfiltr 0xc6000011")["unknown_bits"], "0x11");
    assert_eq!(set_fields(&decode("PMCR 0x41023041")), "IMP=0x41 IDCODE=0x2 N=0x6 LC=0x1 E=0x1");
    run("decode pmcr 0x1g").exits(2).says("not a hexadecimal number");
}

#[test]
fn a_data_source_covers_every_bit_that_the_kernel_defines() {
    let decoded = decode("data-src 0x605080082");
    assert_eq!(decoded["findings"]["access"], "a load served beyond L3");
    assert_eq!(decode("data-src ffffffffffffffff")["unknown_bits"], "0xffffc00000000000");
}

#[test]
fn intel_top_down_events_get_the_slots_as_their_leader() {
    let planned = plan("--cpu icelake -e topdown-retiring,branches,topdown-fe-bound");
    assert_eq!(column(&planned, "counter"), json!([[48, 0, 50, 35]]));
    assert_eq!(column(&planned, "position"), json!([[1, 2, 3, 0]]));
    let braced = plan("--cpu icelake -e {topdown-retiring,slots}");
    assert_eq!(column(&braced, "position"), json!([[1, 0]]));
}

#[test]
fn braces_that_would_share_a_slots_filter_or_counter_0_get_a_split_that_works() {
    let refused = refusal("--cpu icelake -e {topdown-retiring:u,topdown-retiring:k}");
    let split = json!([["slots:u", "topdown-retiring:u"], ["slots:k", "topdown-retiring:k"]]);
    assert_eq!(refused["split"], split);
    assert!(text(&refused["reason"]).ends_with("all follow its one slots counter"));
    plan("--cpu icelake -e {slots:u,topdown-retiring:u},{slots:k,topdown-retiring:k}");
    let refused = refusal("--cpu sapphirerapids -e {cycles:ppp,mem-stores:pp}");
    assert_eq!(refused["resource"], "counter 0");
    run("plan --cpu sapphirerapids -e mem-loads:ppp").exits(1).says("use `pp`");
}

#[test]
fn intel_events_compete_for_particular_counters_and_registers() {
    let loads = ["l1_hit", "l2_hit", "l3_hit", "l1_miss", "l2_miss"];
    let loads = loads.map(|name| format!("mem_load_retired.{name}")).join(",");
    assert_eq!(
        refusal(&format!("--cpu icelake -e {{branches,{loads}}}"))["resource"],
        "counters 0-3"
    );

    let offcore = |values: [u8; 3]| {
        values.map(|n| format!("cpu/event=0xb7,umask=1,offcore_rsp={n}/")).join(",")
    };
    assert_eq!(
        refusal(&format!("--cpu skylake -e {{{}}}", offcore([1, 2, 4])))["resource"],
        "MSR 0x1a6"
    );
    let shared = plan(&format!("--cpu skylake -e {{{}}}", offcore([1, 2, 1])));
    assert_eq!(shared["groups"][0]["registers"], json!({"msr_1a6": "0x1", "msr_1a7": "0x2"}));

    let loner = "frontend_retired.l1i_miss,branches,instructions";
    assert_eq!(
        column(&plan(&format!("--cpu skylake -e {loner}")), "counter"),
        json!([[0, 32], [0]])
    );
    assert!(
        text(&plan(&format!("--cpu skylake -e {{{loner}}}"))["warnings"][0]).contains("on its own")
    );
}

#[test]
fn an_amd_flop_event_takes_two_counters() {
    let flops = "fp_ret_sse_avx_ops.all";
    let planned = plan(&format!("--cpu zen3 -e {{cycles,{flops},instructions}}"));
    assert_eq!(
        column(&planned, "counter_name"),
        json!([["counter 2", "counters 0+1", "counter 3"]])
    );
    refusal(&format!("--cpu zen3 -e {{{flops},{flops},{flops},cycles}}"));
}

#[test]
fn a_metric_reads_events_that_are_counted_anyway() {
    for events in ["PM_CYC,PM_INST_CMPL", "{cycles,instructions}"] {
        let planned = plan(&format!("--cpu power10 -e {events} -M ipc"));
        assert_eq!(column(&planned, "metrics"), json!([[["ipc"], ["ipc"]]]));
    }
}

#[test]
fn every_power_metric_of_linux_gets_a_plan_or_a_reason() {
    let source = std::env::var_os("HWTALLY_LINUX_SOURCE");
    if !needs("HWTALLY_LINUX_SOURCE", source.is_some()) {
        return;
    }
    for cpu in ["power9", "power10"] {
        let folder = Path::new(source.as_ref().unwrap())
            .join("tools/perf/pmu-events/arch/powerpc")
            .join(cpu);
        let mut names = BTreeSet::new();
        for entry in std::fs::read_dir(&folder).unwrap() {
            let entries: Value =
                serde_json::from_slice(&std::fs::read(entry.unwrap().path()).unwrap()).unwrap();
            names.extend(
                items(&entries).filter_map(|entry| Some(entry["MetricName"].as_str()?.to_owned())),
            );
        }
        let list = names.iter().cloned().collect::<Vec<_>>().join(",");
        let folder = folder.to_str().unwrap();
        let planned = hwtally([
            "plan",
            "--format",
            "json",
            "--cpu",
            cpu,
            "--events-dir",
            folder,
            "-M",
            &list,
        ])
        .json();
        let metric = |name: &str| items(&planned["metrics"]).find(|metric| metric["name"] == name);
        for name in &names {
            let has_reason =
                || items(&planned["refusals"]).any(|one| text(&one["reason"]).starts_with(name));
            assert!(
                metric(name).is_some_and(|metric| metric["ok"] == true) || has_reason(),
                "{name}"
            );
        }
        let ipc = metric(if cpu == "power9" { "ipc" } else { "IPC" }).unwrap();
        assert_eq!(items(&ipc["groups"]).count(), 1);
    }
}
