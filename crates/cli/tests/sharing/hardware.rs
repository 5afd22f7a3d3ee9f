//! Samples that say where each access was served from.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeSet;

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::data_source::DataSource;
use hwtally_format::feature::Feature;
use hwtally_format::write::{Backing, Description, Event, Mapping, Records, SampleFields};
use serde_json::{Value, json};

use crate::common::{Folder, needs_program, shared};
use crate::{cannot_tell, is_clear};

const LINE: u64 = 0x7000_1000;

/// `perf_mem_data_src` from its operation, level flags, snoop flags and level number.
const fn source(operation: u64, level: u64, snoop: u64, number: u64) -> u64 {
    operation | level << 5 | snoop << 19 | number << 33
}

const STORE: u64 = source(4, 0x0a, 1, 1);
const L1_HIT: u64 = source(2, 0x0a, 2, 1);
const HITM: u64 = source(2, 0x42, 0x10, 3);
const REMOTE_HITM: u64 = source(2, 0x02, 0x10, 11) | 1 << 37;
const LOCKED_HITM: u64 = HITM | 2 << 24;
/// Before Zen 4, a hit in another core of the node is marked both L3 and remote cache.
const AMD_HITM: u64 = source(2, 0x442, 0x10, 0);
const ARM_PEER: u64 = source(2, 0x22, 0, 2) | 1 << 39;
/// POWER10's "another core, same node" sets the remote bit, with one hop.
const POWER_HITM: u64 = source(2, 0x22, 0x10, 2) | 1 << 37 | 1 << 43;

struct Planted {
    architecture: &'static str,
    attr: Attr,
    records: Records,
    time: u64,
    physical_address: u64,
    latency: u64,
    cpu_id: Option<&'static str>,
}

impl Planted {
    fn new(architecture: &'static str) -> Self {
        let task = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CPU;
        let memory =
            SampleType::ADDR | SampleType::DATA_SRC | SampleType::WEIGHT | SampleType::PHYS_ADDR;
        let attr =
            Attr { sample_type: task | memory, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() };
        let records = Records::new(&attr, 1);
        Self {
            architecture,
            attr,
            records,
            time: 1000,
            physical_address: 0,
            latency: 100,
            cpu_id: None,
        }
    }

    /// The process of thread 71 is 70.
    fn samples(&mut self, tid: u32, address: u64, source: u64, count: usize) -> &mut Self {
        for _ in 0..count {
            self.time += 1;
            let fields = SampleFields {
                ip: 0x40_0000 + u64::from(source == STORE),
                address,
                physical_address: self.physical_address,
                weight: if source == STORE { 0 } else { self.latency },
                data_source: DataSource(source),
                ..SampleFields::default()
            };
            self.records.task(tid / 10 * 10, tid).cpu(tid % 8).time(self.time).sample(&fields);
        }
        self
    }

    /// Twenty transfers and ten stores.
    fn updates(&mut self, tid: u32, address: u64, transfer: u64) -> &mut Self {
        self.samples(tid, address, transfer, 20).samples(tid, address, STORE, 10)
    }

    fn save(&self) -> Folder {
        let mut description =
            Description::new(self.architecture, vec![Event::new("mem", self.attr, 1)]);
        self.cpu_id.iter().for_each(|id| description.features.text(Feature::CPUID, id));
        let folder = Folder::new();
        std::fs::write(
            folder.join("perf.data"),
            description.to_file(self.records.as_bytes()).unwrap(),
        )
        .unwrap();
        folder
    }

    fn report(&self) -> Value {
        self.save().hwtally("c2c report --format json").ok().json()
    }
}

fn verdicts(report: &Value) -> Vec<&str> {
    report["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| line["verdict"].as_str().unwrap())
        .collect()
}

fn falsely_shared() -> Planted {
    let mut planted = Planted::new("x86_64");
    planted.updates(71, LINE, HITM).updates(72, LINE + 8, REMOTE_HITM);
    planted.samples(71, LINE + 0x1000, L1_HIT, 360);
    planted
}

#[test]
fn counts_are_exact_down_to_each_access() {
    let report = falsely_shared().report();
    assert_eq!(report["source"], "hardware");
    let figures =
        |of: &Value| json!([of["loads"], of["stores"], of["local_hitm"], of["remote_hitm"]]);
    assert_eq!(figures(&report["totals"]), json!([400, 20, 20, 20]));
    assert_eq!(verdicts(&report), ["false-sharing"]);
    let line = &report["lines"][0];
    assert_eq!((&line["address"], &line["percent"]), (&json!("0x70001000"), &json!(10.0)));
    assert_eq!(figures(line), json!([40, 20, 20, 20]));
    let access = &line["accesses"][2];
    assert_eq!(json!([access["offset"], access["tid"], access["data"]]), json!([8, 72, null]));
    assert_eq!(figures(access), json!([20, 0, 0, 20]));
}

#[test]
fn each_verdict_has_its_evidence() {
    let mut planted = Planted::new("x86_64");
    planted.samples(71, LINE, LOCKED_HITM, 50).samples(72, LINE, LOCKED_HITM, 50);
    for tid in [71, 72] {
        let own = LINE + 64 + u64::from(tid - 70) * 8;
        planted.updates(tid, own, HITM).samples(tid, LINE + 64, LOCKED_HITM, 20);
    }
    // No writer was seen; only one thread was; too little was.
    planted.samples(71, LINE + 128, HITM, 15).samples(72, LINE + 136, HITM, 15);
    planted.updates(71, LINE + 192, HITM);
    planted.samples(71, LINE + 256, HITM, 2).samples(72, LINE + 264, STORE, 2);
    assert_eq!(
        verdicts(&planted.report()),
        ["true-sharing", "mixed", "unknown", "unknown", "unknown"]
    );
}

#[test]
fn lines_are_ranked_by_cost_unless_a_count_is_asked_for() {
    let mut planted = Planted::new("x86_64");
    planted.samples(71, LINE, HITM, 30).latency = 400;
    let folder = planted.samples(71, LINE + 64, REMOTE_HITM, 10).save();
    let worst = |flags| folder.hwtally(flags).ok().json()["lines"][0]["address"].clone();
    assert_eq!(worst("c2c report --format json"), "0x70001040");
    assert_eq!(worst("c2c report --format json -d tot"), "0x70001000");
}

#[test]
fn every_vendors_transfer_counts_once() {
    for (architecture, transfer, class) in [
        ("x86_64", AMD_HITM, "local_hitm"),
        ("aarch64", ARM_PEER, "local_peer"),
        ("ppc64le", POWER_HITM, "local_hitm"),
    ] {
        let report = Planted::new(architecture)
            .updates(71, LINE, transfer)
            .updates(72, LINE + 8, transfer)
            .report();
        assert_eq!(verdicts(&report), ["false-sharing"], "{architecture}");
        assert_eq!(json!([report["totals"][class], report["totals"]["waits"]]), json!([40, 40]));
    }
}

#[test]
fn a_line_is_as_long_as_the_recorded_machines() {
    let far_apart = |architecture| {
        Planted::new(architecture).updates(71, LINE, HITM).updates(72, LINE + 120, HITM).save()
    };
    let report = |folder: &Folder, flag| {
        folder.hwtally(&format!("c2c report --format json {flag}")).ok().json()
    };
    assert_eq!(verdicts(&report(&far_apart("ppc64le"), "")), ["false-sharing"]);
    assert_eq!(verdicts(&report(&far_apart("x86_64"), "")), ["unknown", "unknown"]);
    assert_eq!(verdicts(&report(&far_apart("x86_64"), "--double-cl")), ["false-sharing"]);
}

#[test]
fn a_virtual_address_alone_does_not_name_a_line() {
    let private =
        Planted::new("x86_64").updates(71, LINE, HITM).updates(81, LINE + 8, HITM).report();
    assert_eq!(verdicts(&private), ["unknown", "unknown"]);

    let mut one_page = Planted::new("x86_64");
    one_page.physical_address = 0x9000;
    one_page.updates(71, LINE, HITM).samples(81, LINE + 0x5008, STORE, 20);
    assert_eq!(verdicts(&one_page.report()), ["false-sharing"]);

    let mut one_file = Planted::new("x86_64");
    for (pid, start, offset) in [(70, LINE - 0x1000, 0), (80, LINE + 0x5000, 0x1000)] {
        let backing = Backing::Inode { major: 0, minor: 1, inode: 9 };
        let mapping = Mapping::data("/dev/shm/board", start..start + 0x2000, offset);
        one_file.records.task(pid, pid).exec("app").mmap2(&Mapping {
            backing,
            shared: true,
            ..mapping
        });
    }
    one_file.updates(71, LINE, HITM).samples(81, LINE + 0x5008, STORE, 20);
    assert_eq!(verdicts(&one_file.report()), ["false-sharing"]);
}

#[test]
fn thinly_spread_transfers_still_show_the_worst_lines() {
    let mut planted = Planted::new("x86_64");
    for line in 0..5000 {
        planted.samples(71, LINE + 64 * line, HITM, if line == 7 { 2 } else { 1 });
    }
    let folder = planted.save();
    for flags in ["c2c report", "c2c report --stdio"] {
        folder.hwtally(flags).ok().prints("0x700011c0").prints("spread thinly");
    }
    assert_eq!(verdicts(&planted.report()).len(), 5000);
}

#[test]
fn only_false_sharing_that_costs_enough_fails_a_check() {
    let folder = falsely_shared().save();
    folder.hwtally("c2c report").ok().prints("False sharing: offset 0 (thread 71");
    folder.hwtally("c2c report --fail-on-sharing").exits(3).says("10%");
    folder.hwtally("c2c report --fail-on-sharing=9.5 --format json").exits(3).json();
    folder.hwtally("c2c report --fail-on-sharing=10.5").ok();
    folder.hwtally("c2c report --fail-on-sharing=200").exits(2);
    let truly = Planted::new("x86_64").updates(71, LINE, HITM).updates(72, LINE, HITM).save();
    truly.hwtally("c2c report --fail-on-sharing").ok().prints("True sharing");
}

#[test]
fn a_recording_without_addresses_is_an_error() {
    let mut zeroes = Planted::new("x86_64");
    zeroes.samples(71, 0, DataSource::NOT_AVAILABLE.0, 10);
    let mut plain = Planted::new("x86_64");
    plain.attr.sample_type = SampleType::IP | SampleType::TID;
    plain.records = Records::new(&plain.attr, 1);
    plain.samples(71, 0, 0, 10);
    for planted in [zeroes, plain] {
        planted
            .save()
            .hwtally("c2c report")
            .exits(1)
            .says("neither data addresses")
            .says("c2c record");
    }
}

#[test]
fn names_from_the_recording_stay_text() {
    let mut planted = Planted::new("x86_64");
    planted.records.task(70, 71).comm("=\x1b[2Jevil");
    let folder = planted.updates(71, LINE, HITM).updates(72, LINE + 8, HITM).save();
    for flags in ["", "--stdio -c tid", "--format csv"] {
        let printed = folder.hwtally(&format!("c2c report {flags}")).ok().prints("evil").stdout;
        assert!(!printed.contains('\x1b') && !printed.contains(",="), "{printed}");
    }
}

#[test]
fn a_line_that_perf_splits_is_one_row_with_any_number_of_threads() {
    let Some(path) = shared("recordings/c2c-coffeelake-callchain-hitm-6-8.data") else { return };
    let report = |threads| {
        let line =
            format!("c2c report -i {} --symfs . --format json --threads {threads}", path.display());
        Folder::new().hwtally(&line).ok().json()
    };
    let alone = report(1);
    let line =
        alone["lines"].as_array().unwrap().iter().find(|line| line["address"] == "0x61c72f4ad380");
    assert_eq!(line.unwrap()["local_hitm"], 62);
    assert_eq!(alone, report(3));
}

#[test]
fn the_table_of_lines_has_perfs_figures() {
    let Some(path) = shared("recordings/mem-rocketlake-low-hitm-weight-5-11.data") else { return };
    if !needs_program("perf") {
        return;
    }
    let (folder, line) = (Folder::new(), format!("c2c report -f --stdio -i {}", path.display()));
    let [ours, perfs] = [folder.hwtally(&line), folder.run("perf", &format!("{line} --no-source"))]
        .map(|run| {
            let text = run.ok().stdout;
            let rows = text
                .lines()
                .map(|row| row.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
            let rows = rows.filter(|row| row.len() > 20 && row[1].starts_with("0x"));
            // Lines that tie may come in any order, and perf counts physical addresses otherwise.
            rows.map(|row| [&row[1..3], &row[4..]].concat()).collect::<BTreeSet<_>>()
        });
    assert_eq!((ours.len(), &ours), (36, &perfs));
}

/// Two threads that each make 200 accesses with this source to one line, at the same time.
fn concurrent(architecture: &'static str, source: u64) -> Planted {
    let mut planted = Planted::new(architecture);
    planted.samples(71, LINE, source, 200).samples(72, LINE + 8, source, 200);
    planted
}

#[test]
fn hardware_that_would_report_transfers_and_reports_none_is_clear() {
    is_clear(&concurrent("x86_64", L1_HIT).save());
    let fixed = shared("recordings/c2c-coffeelake-false-sharing-fixed-6-8.data");
    let Some(path) = fixed else { return };
    Folder::new().hwtally(&format!("c2c report --fail-on-sharing -i {}", path.display())).ok();
}

#[test]
fn ibs_on_zen_3_cannot_tell() {
    // What Linux reports for a hit in L3 or in a neighbour's cache, with no snoop result.
    let mut planted = concurrent("x86_64", 0x816_2908_8842);
    planted.cpu_id = Some("AuthenticAMD,25,1,1");
    cannot_tell(&planted.save(), "ibs-without-hitm", "does not report");
    planted.cpu_id = Some("AuthenticAMD,25,17,1");
    is_clear(&planted.save());
}

#[test]
fn spe_sources_that_cannot_be_decoded_cannot_tell() {
    // Only the architected events: a refill of L1, or an access to the last level.
    for level in [0x0c, 0x42] {
        let planted = concurrent("aarch64", source(2, level, 1, 0));
        cannot_tell(&planted.save(), "unknown-data-sources", "do not say");
    }
    is_clear(&concurrent("aarch64", source(2, 0x22, 2, 2)).save());
}

#[test]
fn filters_that_leave_out_transfers_cannot_tell() {
    cannot_tell(&concurrent("x86_64", STORE).save(), "no-loads", "no load was sampled");
    let (mut slow, from_ram) = (Planted::new("x86_64"), source(2, 0x82, 8, 13));
    slow.latency = 300;
    slow.samples(71, LINE, from_ram, 200).samples(72, LINE + 8, from_ram, 200);
    cannot_tell(&slow.save(), "latency-filter", "300 cycles");
}

#[test]
fn hardware_samples_need_threads_that_ran_at_once() {
    let mut few = Planted::new("x86_64");
    few.samples(71, LINE, L1_HIT, 7);
    is_clear(&few.save());
    few.samples(72, LINE + 8, L1_HIT, 7);
    cannot_tell(&few.save(), "little-overlap", "only 14 samples");

    let mut one_cpu = Planted::new("x86_64");
    one_cpu.samples(71, LINE, L1_HIT, 200).samples(79, LINE + 8, L1_HIT, 200);
    cannot_tell(&one_cpu.save(), "little-overlap", "never ran at the same time");

    let mut no_cpus = Planted::new("x86_64");
    no_cpus.attr.sample_type -= SampleType::CPU;
    no_cpus.records = Records::new(&no_cpus.attr, 1);
    no_cpus.samples(71, LINE, L1_HIT, 200).samples(72, LINE + 8, L1_HIT, 200);
    cannot_tell(&no_cpus.save(), "no-times", "time and CPU");
}

#[test]
fn transfers_without_a_verdict_cannot_tell() {
    let mut unwritten = concurrent("x86_64", HITM);
    cannot_tell(&unwritten.save(), "unjudged-lines", "too few samples");
    unwritten.samples(71, 0, HITM, 500);
    cannot_tell(&unwritten.save(), "transfers-without-address", "no data address");
}

#[test]
fn the_memory_summary_leaves_out_the_samples_of_other_events() {
    let memory = Planted::new("x86_64").attr;
    let memory = Attr { sample_type: memory.sample_type | SampleType::IDENTIFIER, ..memory };
    let cycles = Attr { sample_type: memory.sample_type - SampleType::ADDR, ..memory };
    let mut records = Records::new(&memory, 1);
    let load =
        SampleFields { address: LINE, data_source: DataSource(L1_HIT), ..SampleFields::default() };
    records.task(70, 70).sample(&load).event(&cycles, 2).sample(&SampleFields::default());
    let events = vec![Event::new("mem", memory, 1), Event::new("cycles", cycles, 2)];
    let file = Description::new("x86_64", events).to_file(records.as_bytes()).unwrap();
    let folder = Folder::new();
    std::fs::write(folder.join("perf.data"), file).unwrap();
    folder.hwtally("mem report").ok().prints("100% of the samples are on");
}
