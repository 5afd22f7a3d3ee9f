//! Reports on a recording whose every sample is chosen here.

use std::collections::BTreeMap;

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::data_source::DataSource;
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use serde_json::{Value, json};

use crate::common::{self, Folder};

const USER: u64 = -512i64 as u64;
const MAIN: u64 = 0x1000;
const WALK: u64 = 0x1100;
const LEAF: u64 = 0x1200;
const ODD: u64 = 0x1300;
const L1_LOAD: DataSource = DataSource(0x2_0510_0142);
const RAM_LOAD: DataSource = DataSource(0x1a_0510_1042);

pub(super) fn attr() -> Attr {
    use SampleType as S;
    let sample_type = S::IP
        | S::TID
        | S::TIME
        | S::ADDR
        | S::CPU
        | S::PERIOD
        | S::CALLCHAIN
        | S::WEIGHT
        | S::DATA_SRC;
    Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() }
}

pub(super) fn description() -> Description {
    Description::new("x86_64", vec![Event::new("cycles", attr(), 1)])
}

/// `rounds` times over: 6 samples in main → walk → walk → leaf, 3 in main → walk, and 1 of another
/// thread in main → a function with a hostile name. Names come from a JIT map.
pub(super) fn records(folder: &Folder, rounds: u64) -> Records {
    std::fs::create_dir_all(folder.join("tmp")).unwrap();
    let map = "1000 100 main\n1100 100 walk\n1200 100 leaf\n1300 100 =odd,\x1b[2J\n";
    std::fs::write(folder.join("tmp/perf-10.map"), map).unwrap();
    let mut records = Records::new(&attr(), 1);
    records.task(10, 10).time(1).exec("app").mmap2(&Mapping::code("//anon", 0x1000..0x2000, 0));
    records
        .mmap2(&Mapping::data("[heap]", 0x8000..0x9000, 0))
        .task(10, 11)
        .fork(10, 10)
        .comm("worker");
    for n in 0..rounds * 10 {
        let (tid, stack, data_source, weight): (_, &[u64], _, _) = match n % 10 {
            0..6 => (10, &[USER, LEAF, WALK + 8, WALK + 8, MAIN + 8], L1_LOAD, 5),
            6..9 => (10, &[USER, WALK, MAIN + 8], RAM_LOAD, 100 * (n % 10 - 5)),
            _ => (11, &[USER, ODD, MAIN + 8], L1_LOAD, 10),
        };
        let (misc, address) = (misc::USER | misc::EXACT_IP, 0x8000 + 8 * (n % 64));
        let sample = SampleFields {
            misc,
            ip: stack[1],
            callchain: stack,
            period: 100,
            data_source,
            weight,
            address,
            ..Default::default()
        };
        records.task(10, tid).cpu(tid - 10).time(1_000_000_000 + n * 1000).sample(&sample);
    }
    records
}

pub(super) fn planted(rounds: u64) -> Folder {
    let folder = Folder::new();
    let file = description().to_file(records(&folder, rounds).as_bytes()).unwrap();
    std::fs::write(folder.join("perf.data"), file).unwrap();
    folder
}

/// `field` of each row of the first event, by the row's `key`.
pub(super) fn column(report: &Value, key: &str, field: &str) -> BTreeMap<String, u64> {
    let mut column = BTreeMap::new();
    for row in report["events"][0]["rows"].as_array().unwrap() {
        let name = row[key].as_str().map_or_else(|| row[key].to_string(), str::to_owned);
        *column.entry(name).or_default() += row[field].as_u64().unwrap();
    }
    column
}

fn report(folder: &Folder, flags: &str) -> Value {
    folder.hwtally(&format!("report --symfs . --format json {flags}")).ok().json()
}

#[test]
fn a_recursive_function_counts_once_among_children() {
    let report = report(&planted(10), "--sort sym");
    let odd = "=odd,\x1b[2J";
    assert_eq!(
        json!(column(&report, "symbol", "samples")),
        json!({"main": 0, "walk": 30, "leaf": 60, odd: 10})
    );
    assert_eq!(
        json!(column(&report, "symbol", "children_samples")),
        json!({"main": 100, "walk": 90, "leaf": 60, odd: 10})
    );
}

#[test]
fn rows_follow_the_keys_and_the_filters() {
    let folder = planted(10);
    let samples = |key: &str, flags: &str| {
        json!(column(&report(&folder, &format!("--no-children -s {key} {flags}")), key, "samples"))
    };
    assert_eq!(samples("pid", ""), json!({"10": 100}));
    assert_eq!(samples("tid", ""), json!({"10": 90, "11": 10}));
    assert_eq!(samples("cpu", ""), json!({"0": 90, "1": 10}));
    assert_eq!(samples("comm", "--comms worker"), json!({"worker": 10}));
    assert_eq!(samples("comm", "--symbols leaf,walk"), json!({"app": 90}));
    assert_eq!(samples("comm", "--dsos libc.so.6"), json!({}));
    assert_eq!(samples("symbol", "--percent-limit 25"), json!({"leaf": 60, "walk": 30}));
    assert_eq!(samples("symbol", "--time 1.000005,1.000007"), json!({"leaf": 1, "walk": 2}));
    assert_eq!(samples("srcline", ""), json!({"null": 100}));
    folder.hwtally("report --sort colour").exits(2).says("'colour'");
    folder.hwtally("report --time 2,1").exits(2).says("--time");
    folder.hwtally("report --branch-history").exits(2).says("--branch-history");
}

#[test]
fn stdio_draws_perfs_graphs() {
    let folder = planted(10);
    let graph =
        |flags| folder.hwtally(&format!("report --symfs . --stdio -q -s sym {flags}")).ok().stdout;
    let callees = [
        "    90.00%    30.00%  [.] walk",
        "            |          ",
        "            |--60.00%--walk",
        "            |          walk",
        "            |          leaf",
        "            |          ",
        "             --30.00%--main",
        "                       walk",
    ];
    assert!(graph("").contains(&callees.join("\n")), "{}", graph(""));
    assert!(
        graph("--no-children")
            .contains("---leaf\n               walk\n               walk\n               main\n")
    );
    assert!(graph("--no-children -g folded,0,caller,count").contains("\n60 main;walk;walk;leaf\n"));
    assert!(graph("--no-children -g none -n -t ,").starts_with("60.00%,60,[.] leaf\n"));
}

#[test]
fn names_stay_text() {
    let folder = planted(1);
    for command in ["report", "report --stdio", "report --format csv", "script", "mem report"] {
        let run = folder.hwtally(&format!("{command} --symfs .")).ok().prints(r"=odd,\u{1b}[2J");
        assert!(!run.stdout.contains('\x1b'), "{command}");
    }
    folder.hwtally("report --symfs . --format csv").prints("\"'=odd,");
}

#[test]
fn mem_report_gives_levels_with_percentiles() {
    let folder = planted(10);
    let summary = &folder.hwtally("mem report --symfs . --format json").ok().json()["summary"];
    let ram = json!({"access": "load", "level": "local RAM", "samples": 30, "hitm": 0, "latency": 6000, "p50": 200, "p90": 300, "p99": 300});
    assert_eq!(summary["levels"][1], ram);
    assert_eq!(
        (&summary["functions"][0]["name"], &summary["data"][0]["object"]),
        (&json!("walk"), &json!("[heap]"))
    );
    folder
        .hwtally("mem report --symfs .")
        .ok()
        .prints("94% of the latency is in loads from local RAM");
    let by_line = folder.hwtally("mem report --sort dcacheline --format json").ok().json();
    assert_eq!(column(&by_line, "dcacheline", "samples")["0x8040"], 16);
    for key in ["dcacheline", "symbol_daddr"] {
        folder
            .hwtally(&format!("mem report --stdio --sort {key}"))
            .ok()
            .prints("[.] 0x00000000000080");
    }
}

#[test]
fn every_form_and_number_of_threads_gives_the_same_bytes() {
    let folder = Folder::new();
    let records = records(&folder, 3000);
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.join(name), bytes).unwrap();
    for (name, compression) in [("plain", None), ("zstd", Some(1))] {
        let description = Description { compression, ..description() };
        write(name, &description.to_file(records.as_bytes()).unwrap());
        write(&format!("{name}-pipe"), &description.to_pipe(records.as_bytes()).unwrap());
    }
    std::fs::create_dir(folder.join("folder")).unwrap();
    let first = self::records(&folder, 1);
    write("folder/data", &description().to_file(first.as_bytes()).unwrap());
    write("folder/data.0", &records.as_bytes()[first.as_bytes().len()..]);
    for command in ["report --stdio", "script", "mem report --stdio"] {
        let run = |rest: &str| {
            folder
                .run("sh", &format!("-c '{} {command} --symfs . {rest}'", common::BINARY))
                .ok()
                .stdout
        };
        let expected = run("-i plain --threads 1");
        for rest in ["-i plain --threads 5", "-i zstd", "-i - < plain-pipe", "-i folder"] {
            assert!(run(rest) == expected, "{command} {rest}");
        }
        let piped = format!("-c 'cat zstd-pipe | {} {command} --symfs .'", common::BINARY);
        assert!(folder.run("sh", &piped).ok().stdout == expected, "{command} from a pipe");
    }
}

#[test]
fn a_remote_cache_is_not_remote_dram() {
    let Some(path) = common::shared("recordings/mem-haswell-ep-numa-remote-hitm-3-10.data") else {
        return;
    };
    let line = format!("mem report --format json --percent-limit 100 -i {}", path.display());
    let report = Folder::new().hwtally(&line).ok().json();
    let loads = report["summary"]["levels"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|level| level["access"] == "load");
    let loads: BTreeMap<_, _> =
        loads.map(|at| (at["level"].as_str().unwrap(), at["samples"].as_u64().unwrap())).collect();
    assert_eq!((loads["remote cache"], loads["remote RAM"]), (4583, 27));
    assert_eq!(loads.values().sum::<u64>(), 10_663);
}
