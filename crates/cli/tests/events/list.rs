//! `hwtally list`.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Folder, shared};

fn names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn words_search_names_and_descriptions_and_wildcards_fit_whole_names() {
    let folder = Folder::new();
    let list = |words: &str| {
        folder.hwtally(&format!("list --cpu neoverse-n1 --format json {words}")).ok().json()
    };
    assert_eq!(names(&list("'TABLE WALKS'")["events"]), ["dtlb_walk", "itlb_walk"]);
    assert_eq!(names(&list("'?tlb_w*'")["events"]), ["dtlb_walk", "itlb_walk"]);
    assert_eq!(names(&list("sw migrations")["events"]), ["cpu-migrations"]);
    assert_eq!(names(&list("metric Branch")["metrics"]), ["branch_miss_rate", "branch_mpki"]);
    assert_eq!(
        list("metricgroup itlb")["groups"],
        json!([{"name": "TLB", "metrics": ["itlb_mpki"]}])
    );
}

#[test]
fn perfs_layouts_go_with_the_default_format_and_no_other() {
    let folder = Folder::new();
    folder.hwtally("list --format text --raw-dump migrations").ok().prints("cpu-migrations");
    folder.hwtally("list --format csv --raw-dump").exits(2).says("--raw-dump has a layout");
}

#[test]
fn details_give_the_encoding_and_the_counters() {
    let folder = Folder::new();
    folder
        .hwtally("list --cpu icelake --details mem_load_retired.l3_miss")
        .ok()
        .prints("cpu/event=0xd1,umask=0x20/")
        .prints("type=4 config=0x20d1; counters 0-3\n");
    folder.hwtally("list --cpu power10 --details hw cycles").ok().prints("the CPU's event 0x600f4");
}

#[test]
fn what_does_not_work_is_left_out_with_its_reason_unless_asked_for() {
    let folder = Folder::new();
    let run = folder
        .hwtally("list --cpu zen4 cache")
        .ok()
        .prints("dTLB-loads")
        .says("does not implement");
    assert!(!run.stdout.contains("LLC-loads"));
    let all = folder.hwtally("list --cpu zen4 --all --format json LLC-loads").ok().json();
    assert_eq!(all["events"][0]["available"], false);
}

#[test]
fn a_search_that_finds_nothing_says_why() {
    let folder = Folder::new();
    folder.hwtally("list --cpu zen4 cylces").ok().says("did you mean 'cycles'");
    folder.hwtally("list --cpu zen4 pm_run_cyc").ok().says("belongs to power");
    folder.hwtally("list --cpu zen4 --unit imc").exits(2).says("it has cpu");
    folder.hwtally("list --cpu skylaek").exits(2).says("did you mean 'skylake'");
}

#[test]
fn every_listed_name_is_one_that_dash_e_takes() {
    let folder = Folder::new();
    for model in ["alderlake", "imx95", "power10"] {
        let machine = hwtally_events::Machine::from_model(model).unwrap();
        let list = folder.hwtally(&format!("list --cpu {model} --format json")).ok().json();
        assert!(names(&list["events"]).len() > 150);
        for name in names(&list["events"]) {
            let groups = machine.resolve(&[name]).unwrap();
            let mut events = groups.iter().flat_map(|group| &group.events);
            assert!(events.any(|event| machine.obstacle(event).is_none()), "{name} on {model}");
        }
    }
}

#[test]
fn an_emulated_core_lists_only_the_common_events_that_it_implements() {
    let Some(machine) = shared("machines/qemu-arm64-n1") else { return };
    let line = format!(
        "list --machine {} --raw-dump hw 'l1d_cache' cycles instructions",
        machine.display()
    );
    let expected = "cpu-cycles cycles idle-cycles-backend idle-cycles-frontend instructions \
                    stalled-cycles-backend stalled-cycles-frontend\n";
    assert_eq!(Folder::new().hwtally(&line).ok().stdout, expected);
}

#[test]
fn text_from_a_vendors_file_stays_text() {
    let folder = Folder::new();
    let file =
        json!([{"EventName": "mine", "EventCode": "0x12", "BriefDescription": "=1+1 \u{1b}[2J"}]);
    fs::write(folder.join("mine.json"), file.to_string()).unwrap();
    let list =
        |form: &str| folder.hwtally(&format!("list --cpu zen4 --events-dir . mine {form}")).ok();
    assert!(!list("").prints("=1+1").stdout.contains('\u{1b}'));
    list("--format csv").prints("mine,pmu,cpu,'=1+1");
    assert_eq!(list("-j").json()[0]["Encoding"], "cpu/event=0x12/");
}
