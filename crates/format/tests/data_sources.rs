//! Data sources against the answers of Linux 6.12's perf.

use std::collections::BTreeMap;
use std::path::Path;

use hwtally_format::data_source::{DataSource, Level};

#[test]
fn every_reference_value_is_spelled_and_counted_as_perf_does() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/vectors");
    let Ok(rows) = std::fs::read_to_string(path.join("mem-data-src.jsonl")) else {
        assert!(std::env::var_os("CI").is_none(), "CI must provide ../shared");
        return eprintln!("skipped: needs ../shared");
    };
    assert_eq!(rows.lines().count(), 2000);
    for line in rows.lines() {
        let row: serde_json::Value = serde_json::from_str(line).unwrap();
        let raw = u64::from_str_radix(&row["data_src"].as_str().unwrap()[2..], 16).unwrap();
        let source = DataSource(raw);
        let raised: BTreeMap<_, _> = source.c2c_counters().named().filter(|c| c.1 > 0).collect();
        let ours = serde_json::json!({
            "data_src": row["data_src"], "origin": row["origin"], "c2c": raised,
            "op": source.operation_text(), "lvl": source.level_text(), "snoop": source.snoop_text(),
            "tlb": source.tlb_text(), "lock": source.lock_text(), "blk": source.blocked_text(),
        });
        assert_eq!(ours, row);
    }
}

#[test]
fn each_load_falls_in_one_level() {
    let load_hit = |flags: u64, number: u64, remote: u64, hops: u64| {
        DataSource(2 | (2 | flags) << 5 | number << 33 | remote << 37 | hops << 43).level()
    };
    assert_eq!(load_hit(0, 3, 1, 0), Level::RemoteCache, "Haswell's remote L3 is not DRAM");
    assert_eq!(load_hit(0, 13, 1, 0), Level::RemoteRam);
    assert_eq!(load_hit(0, 2, 1, 1), Level::OtherCache, "POWER's neighbouring core");
    assert_eq!(load_hit(0x440, 0, 0, 0), Level::L3, "Zen 2's local hit");
    assert_eq!(DataSource(0x816_2908_8842).level(), Level::L3, "Zen 3's local hit");
    assert_eq!(load_hit(0x400, 11, 1, 1), Level::OtherCache, "Zen 4's neighbouring complex");
    assert_eq!(load_hit(0x800, 11, 1, 2), Level::RemoteCache, "Zen's other node");
    assert_eq!(load_hit(0, 7, 0, 0), Level::L0);
    assert_eq!(load_hit(0, 4, 0, 0), Level::L4);
    assert_eq!(load_hit(0, 9, 0, 0), Level::Cxl);
    assert_eq!(load_hit(0, 14, 0, 0), Level::Pmem);
    assert_eq!(DataSource(0x605080082).level(), Level::MissedL3);
    assert_eq!(DataSource::NOT_AVAILABLE.level(), Level::Unknown);
}
