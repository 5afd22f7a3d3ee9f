//! Compares the solver and the sample decoder with the output of Linux 6.12's own code.
//!
//! `fixtures/` holds a few rows of each kind. The full sets are read from beside the checkout.

use std::path::Path;

use hwtally_power::{
    BranchFilter, Code, Core, Event, Generation, Group, Pvr, Refusal, Sample, Solution,
};
use serde_json::{Value, json};

fn rows(path: &str) -> Option<Vec<Value>> {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).ok()?;
    Some(text.lines().map(|line| serde_json::from_str(line).expect("a row is JSON")).collect())
}

fn shared_rows(name: &str) -> Option<Vec<Value>> {
    let rows = rows(&format!("../../../shared/vectors/{name}"));
    if rows.is_none() {
        assert!(std::env::var_os("CI").is_none(), "CI must provide ../shared");
        eprintln!("skipped: needs ../shared");
    }
    rows
}

fn hex(value: &Value) -> u64 {
    let digits = value.as_str().and_then(|text| text.strip_prefix("0x")).expect("a hex string");
    u64::from_str_radix(digits, 16).expect("hex digits")
}

fn generation(row: &Value) -> Generation {
    match row["cpu"].as_str() {
        Some("power8") => Generation::Power8,
        Some("power9") => Generation::Power9,
        Some("power10") => Generation::Power10,
        other => panic!("unknown cpu {other:?}"),
    }
}

fn event(value: &Value) -> Event {
    let mut event = Event::new(Code(hex(&value["code"])));
    event.threshold = hex(&value["config1"]);
    event.exclude_user = value["exclude_user"] == true;
    event.exclude_kernel = value["exclude_kernel"] == true;
    event.exclude_hv = value["exclude_hv"] == true;
    event.exclude_idle = value["exclude_idle"] == true;
    event.branches = (value["branch_stack"] == true).then_some(BranchFilter::Any);
    event.owns_pmu = true;
    event
}

fn describe(solution: &Solution) -> Value {
    let (placements, controls) = (solution.placements(), solution.controls());
    json!({
        "ok": true,
        "codes": placements.iter().map(|place| place.code.to_string()).collect::<Vec<_>>(),
        "pmc": placements.iter().map(|place| place.counter.number()).collect::<Vec<_>>(),
        "mmcr0": format!("{:#x}", controls.mmcr0),
        "mmcr1": format!("{:#x}", controls.mmcr1),
        "mmcr2": format!("{:#x}", controls.mmcr2),
        "mmcr3": format!("{:#x}", controls.mmcr3),
        "mmcra": format!("{:#x}", controls.mmcra),
    })
}

fn at_once(core: Core, events: &[Event]) -> Value {
    match core.solve(events) {
        Ok(solution) => describe(&solution),
        Err(Refusal::Invalid { .. }) => json!({"ok": false, "stage": "event"}),
        Err(_) => json!({"ok": false, "stage": "group"}),
    }
}

fn one_by_one(core: Core, events: &[Event]) -> Value {
    let mut group = Group::new(core);
    match events.iter().position(|&event| group.add(event).is_err()) {
        Some(index) => json!({"ok": false, "index": index}),
        None => describe(&group.solve().expect("a group that opened can be scheduled")),
    }
}

#[track_caller]
fn assert_agrees(ours: &Value, expected: &Value, row: &Value) {
    for (key, value) in ours.as_object().expect("an object") {
        assert_eq!(value, &expected[key], "{key} of {row}");
    }
}

fn check_group(row: &Value) {
    let core = match row.get("pvr") {
        Some(pvr) => Core::from_pvr(Pvr(hex(pvr) as u32)).expect("a POWER9"),
        None => Core::new(generation(row)),
    };
    let core = core.hypervisor(row["hv_mode"] == true).per_task(row["per_task"] == true);
    let events: Vec<_> = row["events"].as_array().expect("events").iter().map(event).collect();
    assert_agrees(&at_once(core, &events), row, row);
    let sequential = one_by_one(core, &events);
    match row.get("sequential") {
        Some(expected) => assert_agrees(&sequential, expected, row),
        None if row["ok"] == true => assert_agrees(&sequential, row, row),
        None => assert_eq!(sequential["ok"], false, "{row}"),
    }
}

fn check_sample(row: &Value) {
    let sample =
        Sample::new(generation(row), hex(&row["sier"]), hex(&row["sier2"]), hex(&row["mmcra"]));
    let weight = sample.weight();
    let (finish, dispatch) = (weight.finish_cycles, weight.dispatch_cycles);
    let ours = json!({
        "data_src": format!("{:#x}", sample.data_source()),
        "weight": weight.latency,
        "weight_struct": [weight.latency, finish.unwrap_or(0), dispatch.unwrap_or(0)],
    });
    assert_agrees(&ours, row, row);
}

#[test]
fn fixtures_match_linux() {
    rows("tests/fixtures/power-mmcr.jsonl").unwrap().iter().for_each(check_group);
    rows("tests/fixtures/power-sier.jsonl").unwrap().iter().for_each(check_sample);
}

#[test]
fn every_group_matches_linux() {
    let Some(rows) = shared_rows("power-mmcr.jsonl") else { return };
    assert_eq!(rows.len(), 6700);
    rows.iter().for_each(check_group);
}

#[test]
fn every_sample_matches_linux() {
    let Some(rows) = shared_rows("power-sier.jsonl") else { return };
    assert_eq!(rows.len(), 1500);
    rows.iter().for_each(check_sample);
}
