//! `import`, and `decode` of the registers that firmware sets, as a user runs them.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

use std::fs;
use std::path::Path;

use common::{Folder, hwtally, needs_program};
use serde_json::{Value, json};

const IMPORT: &str = "import --elf firmware.elf console-1.log";

fn folder() -> Folder {
    let (folder, fixtures) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../import/tests/fixtures"));
    for name in ["firmware.elf", "console-1.log"] {
        fs::copy(fixtures.join(name), folder.join(name)).unwrap();
    }
    folder
}

fn shares(folder: &Folder) -> Vec<(String, f64)> {
    let report = folder.hwtally("report --no-children --sort sym --format json").ok().json();
    let rows = report["events"][0]["rows"].as_array().unwrap().iter().take(2);
    rows.map(|row| {
        (row["symbol"].as_str().unwrap().into(), row["percent"].as_f64().unwrap().round())
    })
    .collect()
}

#[test]
fn the_planted_split_is_reported_even_after_the_next_build() {
    let folder = folder();
    folder.hwtally(IMPORT).ok().prints("into perf.data").prints("planted").prints("9,600");
    let planted = [("planted_hot".to_owned(), 75.0), ("planted_warm".to_owned(), 25.0)];
    assert_eq!(shares(&folder), planted);
    folder
        .hwtally("report --format folded")
        .ok()
        .prints("EL3;main;run_checks;planted_work;planted_hot ");
    folder.hwtally("script").ok().prints("reading:ddr/read_bytes/");
    folder.hwtally("mem report").exits(1).says("cannot say how memory was used");

    if needs_program("perf") {
        let report =
            folder.run("perf", "report --stdio --no-children --sort sym -g none").ok().stdout;
        let hot = report.lines().find(|line| line.contains("planted_hot")).unwrap();
        assert_eq!(hot.trim().split('%').next().unwrap().parse::<f64>().unwrap().round(), 75.0);
    }
    fs::remove_file(folder.join("firmware.elf")).unwrap();
    assert_eq!(shares(&folder), planted);
}

#[test]
fn no_earlier_file_is_lost() {
    let folder = folder();
    let contents = |name| fs::read_to_string(folder.join(name)).unwrap();
    for (name, text) in [("perf.data", "newer"), ("perf.data.old", "older"), ("empty.log", "")] {
        fs::write(folder.join(name), text).unwrap();
    }
    folder
        .hwtally("import --elf firmware.elf empty.log")
        .exits(1)
        .says("empty.log holds no sample buffer");
    folder
        .hwtally("import --elf empty.log console-1.log")
        .exits(1)
        .says("the file that the linker wrote");
    folder.hwtally(&format!("{IMPORT} -o console-1.log")).exits(2).says("would replace the input");
    folder.hwtally(&format!("{IMPORT} --level el9=firmware.elf")).exits(2).says("S-EL1");
    assert_eq!([contents("perf.data"), contents("perf.data.old")], ["newer", "older"]);

    let summary = folder.hwtally(&format!("{IMPORT} --format json")).ok().json();
    assert_eq!((&summary["recording"], &summary["cores"]), (&json!("perf.data"), &json!([0])));
    assert_eq!(contents("perf.data.old"), "newer");
}

#[test]
fn reports_repeat_what_the_import_warned_of() {
    let folder = folder();
    let log = fs::read(folder.join("console-1.log")).unwrap();
    fs::write(folder.join("console-1.log"), &log[..log.len() / 2]).unwrap();
    folder.hwtally(IMPORT).ok().says("cut short");
    folder.hwtally("report --stdio").ok().says("cut short").prints("planted_hot");
}

#[test]
fn firmwares_registers_are_decoded() {
    let decode = |line: &str| hwtally(format!("decode --format json {line}").split(' '));
    let finding = |line: &str, label: &str| -> Value {
        let decoded = &decode(line).ok().json()["values"][0];
        assert_eq!(decoded["unknown_bits"], "0x0", "{line}");
        decoded["findings"][label].clone()
    };
    for (line, label, expected) in [
        ("MDCR_EL3 0x800018080", "secure_events", "permitted"),
        ("mdcr-el3 0x800018080", "events_at_el3", "prohibited"),
        ("mdcr-el3 0x20000", "events_at_el3", "permitted"),
        ("mdcr-el3 0x400000000", "cycles_at_el3", "prohibited"),
        ("mdcr-el2 0xe84", "kept_for_el2", "any event counters from 4 up, enabled"),
        ("pmccfiltr 0xc6800000", "el3", "counts"),
        ("amcfgr 0x11003f06", "counters", "7, of 64 bits"),
        ("amcg1idr 0x80009", "counters", "0, 3"),
        ("amcg1idr 0x80009", "with_offsets", "3"),
        ("amcntenset0 0xa", "counter_3", "STALL_BACKEND_MEM"),
        ("amevtyper 0x4004", "event", "CNT_CYCLES"),
        ("pmgc0 0x80000000", "counters", "all frozen"),
        ("pmlca 0x040f0000 --cpu imx93", "event", "ddrc_pm_0"),
        ("pmlca 0x490000 --cpu imx95", "on_counter_2", "eddrtq_pm_wr_beat_filt"),
        ("pmcfg5 0x4000f --cpu imx95", "counts", "a55-4"),
        ("pmcfg5 0x4000f --cpu imx94", "counts", "m7-1"),
    ] {
        assert_eq!(finding(line, label), expected, "{line}");
    }
    decode("pmcfg2 1 --cpu imx95").exits(2).says("PMCFG3 to PMCFG6");
    decode("pmlca 1 --cpu zen4").exits(2).says("--cpu imx91");
}
