//! perf's further tables and lines, on recordings whose every record is chosen here.

use hwtally_format::attr::{Attr, BranchSampleType, SampleType};
use hwtally_format::feature::Feature;
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::stat::{Config, Count, StatRecord};
use hwtally_format::write::{
    Cache, Description, Event, Group, Mapping, Node, Records, SampleFields, Topology,
};

use super::consumers::Linked;
use super::planted::{self, planted};
use crate::common::{Folder, needs_program};

/// The lines that are not comments, each with single spaces.
fn rows(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[track_caller]
fn report(folder: &Folder, flags: &str) -> Vec<String> {
    rows(&folder.hwtally(&format!("report --stdio --symfs . {flags}")).ok().stdout)
}

fn folder_with(description: &Description, records: &Records) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.join("tmp")).unwrap();
    let map = "1000 100 main\n1100 100 _ZN3app4walkEv\n1200 100 leaf\n";
    std::fs::write(folder.join("tmp/perf-10.map"), map).unwrap();
    std::fs::write(folder.join("perf.data"), description.to_file(records.as_bytes()).unwrap())
        .unwrap();
    folder
}

fn started(attr: &Attr) -> Records {
    let mut records = Records::new(attr, 1);
    records.task(10, 10).time(1000).exec("app").mmap2(&Mapping::code("//anon", 0x1000..0x2000, 0));
    records
}

fn attr(fields: SampleType) -> Attr {
    let usual = SampleType::IDENTIFIER
        | SampleType::IP
        | SampleType::TID
        | SampleType::TIME
        | SampleType::PERIOD;
    Attr { sample_type: usual | fields, ..planted::attr() }
}

/// A group of two. Cycles are 4 in leaf, 2 in walk, 1 in code with no name and 1 in the kernel, a
/// tenth of a second apart. Instructions are 1 in walk and 3 in main.
fn grouped() -> Folder {
    let (cycles, instructions) =
        (attr(SampleType::empty()), Attr { config: 1, ..attr(SampleType::empty()) });
    let events = vec![Event::new("cycles", cycles, 1), Event::new("instructions", instructions, 2)];
    let groups = vec![Group { name: None, members: 0..2 }];
    let mut records = started(&cycles);
    let addresses = [0x1200, 0x1200, 0x1200, 0x1208, 0x1100, 0x1100, 0x1f00, 1 << 63];
    for (tenth, ip) in (10..).zip(addresses) {
        let misc = if ip >> 63 == 1 { misc::KERNEL } else { misc::USER };
        records.time(tenth * 100_000_000).sample(&SampleFields { ip, misc, ..Default::default() });
    }
    for ip in [0x1100, 0x1000, 0x1000, 0x1000] {
        records.event(&instructions, 2).sample(&SampleFields { ip, ..Default::default() });
    }
    folder_with(&Description { groups, ..Description::new("x86_64", events) }, &records)
}

#[test]
fn a_hierarchy_sums_each_level() {
    let text = planted(1).hwtally("report --symfs . -H -n -g none -s comm,sym -c app").ok().stdout;
    let expected = "\
#    Overhead       Samples  Command / Symbol
# .........................  ................
#
    90.00%             9     app
       60.00%             6     [.] leaf
       30.00%             3     [.] walk
";
    assert!(text.contains(expected), "{text}");
}

#[test]
fn fields_choose_the_columns_and_the_order() {
    let folder = planted(1);
    assert_eq!(report(&folder, "-g none -c app -F sym,sample"), ["[.] leaf 6", "[.] walk 3"]);
    assert_eq!(report(&folder, "-g none -F period,comm"), ["900 app", "100 worker"]);
    assert_eq!(
        report(&folder, "-g none -F overhead_children,overhead,sym")[0],
        "100.00% 0.00% [.] main"
    );
    assert_eq!(report(&folder, "-g none --no-children -s comm -F +sample")[0], "90.00% 9 app");
    assert_eq!(report(&grouped(), "-F overhead_sys,overhead_us,comm")[0], "12.50% 87.50% app");
    folder.hwtally("report -F latency").exits(2).says("overhead_sys");
}

#[test]
fn a_group_has_one_table_on_request_or_under_perfs_name() {
    let linked = Linked::new(grouped());
    let expected = ["50.00% 0.00% 4 0 [.] leaf", "25.00% 25.00% 2 1 [.] app::walk"];
    let together = report(&linked.0, "--group -n -s sym");
    assert_eq!(together[..2], expected);
    assert_eq!(together[4], "0.00% 75.00% 0 3 [.] main");
    let run = linked.sh("perf report --symfs . -n -s sym");
    assert_eq!(
        rows(&run.prints("# Samples: 12  of events 'anon group { cycles, instructions }'").stdout),
        together
    );
    assert_eq!(
        rows(&linked.sh("perf report --symfs . -s sym --no-group").stdout)[0],
        "50.00% [.] leaf"
    );
}

#[test]
fn rows_are_told_apart_by_parent_time_and_offset() {
    let folder = planted(1);
    let by_parent = |flags: &str| report(&folder, &format!("-g none --no-children {flags}"));
    assert_eq!(
        by_parent("-s parent -p '^(walk|leaf)$'"),
        ["60.00% leaf", "30.00% walk", "10.00% [other]"]
    );
    assert_eq!(by_parent("-s comm -p walk -x"), ["90.00% app walk"]);
    let folder = grouped();
    let by_time = report(&folder, "-F time,sample --time-quantum 0.5s");
    assert_eq!(by_time[..2], ["1.000000 5", "1.500000 3"]);
    assert_eq!(
        report(&folder, "-s symoff -S leaf"),
        ["37.50% [.] leaf+0x0", "12.50% [.] leaf+0x8"]
    );
}

#[test]
fn names_and_stacks_can_be_cut_down() {
    let named = report(&grouped(), "-U --no-demangle -s sym");
    assert_eq!(named[..2], ["66.67% [.] leaf", "33.33% [.] _ZN3app4walkEv"]);
    let stacks =
        planted(1).hwtally("report --symfs . -c app --max-stack 2 --format folded").ok().stdout;
    assert_eq!(rows(&stacks), ["app;main;walk 300", "app;walk;leaf 600"]);
}

/// Two samples, each with main → leaf twice in 5 cycles, and once, mispredicted, leaf → main in 9.
fn branches() -> Folder {
    let attr = Attr { branch_sample_type: BranchSampleType::ANY, ..attr(SampleType::BRANCH_STACK) };
    let (call, back) = ([0x1010, 0x1200, 5 << 4 | 2], [0x1220, 0x1015, 9 << 4 | 1]);
    let sample = SampleFields {
        ip: 0x1200,
        period: 500,
        branches: &[call, back, call],
        ..Default::default()
    };
    let mut description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
    description.features.branch_stack();
    folder_with(&description, started(&attr).time(2000).sample(&sample).sample(&sample))
}

#[test]
fn each_branch_counts_once() {
    let linked = Linked::new(branches());
    let keys = "-n -s symbol_from,addr_to,mispredict,cycles";
    let expected = ["66.67% 4 [.] main [.] leaf+0x0 N 5", "33.33% 2 [.] leaf [.] main+0x15 Y 9"];
    assert_eq!(report(&linked.0, keys), expected);
    assert_eq!(report(&linked.0, "-s sym"), ["100.00% [.] leaf"]);
    let by_default = linked.sh("perf report --symfs .").prints("# Samples: 2 ").stdout;
    assert_eq!(rows(&by_default), report(&linked.0, "-b"));
    let json = linked.0.hwtally("report --symfs . -b --format json").ok().json();
    assert_eq!(json["events"][0]["rows"][1]["symbol_from"], "leaf");
    planted(1).hwtally("report -b").exits(1).says("record with -b");
    // BOLT and AutoFDO.
    let script = linked.sh("perf script -F pid,brstack -f -i perf.data").stdout;
    assert!(
        rows(&script)[0].starts_with("10 0x1010/0x1200/P/-/-/5//- 0x1220/0x1015/M/-/-/9//- "),
        "{script}"
    );
}

#[test]
fn other_records_take_their_place_among_the_samples() {
    let attr = attr(SampleType::empty());
    let (mut records, sample) = (started(&attr), SampleFields::default());
    records.time(9000).sample(&sample).time(3000).sample(&sample);
    records.task(11, 11).time(4000).fork(10, 10).time(12_000).exit(10, 10);
    records.task(10, 10).time(5000).other(RecordKind::SWITCH, misc::SWITCH_OUT, &[]);
    records.time(8000).other(RecordKind::SWITCH, 0, &[]);
    let folder =
        folder_with(&Description::new("x86_64", vec![Event::new("cycles", attr, 1)]), &records);
    let line = "script -F comm,tid,time,event --show-mmap-events --show-task-events --show-switch-events --deltatime";
    let expected = [
        "app 10 0.000000: PERF_RECORD_COMM exec: app:10/10",
        "app 10 0.000000: PERF_RECORD_MMAP2 10/10: [0x1000(0x1000) @ 0 00:00 0 0]: r-xp //anon",
        "app 10 0.000002: cycles:",
        "app 11 0.000001: PERF_RECORD_FORK(11:11):(10:10)",
        "app 10 0.000001: PERF_RECORD_SWITCH OUT",
        "app 10 0.000003: PERF_RECORD_SWITCH IN",
        "app 10 0.000001: cycles:",
        "app 11 0.000003: PERF_RECORD_EXIT(11:11):(10:10)",
    ];
    assert_eq!(rows(&folder.hwtally(line).ok().stdout), expected);
}

/// Four CPUs that count 1, 10, 100 and 1,000. Each pair shares a socket and an L3; the last CPU has
/// a node to itself.
fn stored_counts() -> Folder {
    let attr = Attr { sample_type: SampleType::IDENTIFIER, ..Attr::default() };
    let mut description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
    let (features, lists) = (&mut description.features, |lists: &[&str]| {
        Vec::from_iter(lists.iter().map(|it| it.to_string()))
    });
    features.text(Feature::HOSTNAME, "planted");
    features.counts();
    let places = (0..4).map(|cpu| Some((cpu % 2, cpu / 2))).collect();
    let (packages, cores) = (lists(&["0-1", "2-3"]), lists(&["0", "1", "2", "3"]));
    features.topology(&Topology { packages, cores, places, ..Topology::default() });
    features.nodes(&[(0, "0-2"), (1, "3")].map(|(number, cpus)| Node {
        number,
        cpus: cpus.into(),
        ..Node::default()
    }));
    let caches = [(2, "0"), (2, "1"), (2, "2"), (2, "3"), (3, "0-1"), (3, "2-3")];
    features.caches(&caches.map(|(level, cpus)| Cache {
        level,
        cpus: cpus.into(),
        ..Cache::default()
    }));
    let config = Config { aggregation: 1, scale: true, ..Config::default() };
    let start = [
        StatRecord::Threads(vec![(None, String::new())]),
        StatRecord::Cpus(vec![0, 1, 2, 3]),
        StatRecord::Config(config),
    ];
    let count = |cpu| Count {
        id: 1,
        cpu: Some(cpu),
        thread: 0,
        value: 10u64.pow(cpu),
        enabled_ns: 5,
        running_ns: 5,
    };
    let all = start.into_iter().chain((0..4).map(count).map(StatRecord::Count));
    let mut records = Records::new(&attr, 1);
    all.chain([StatRecord::Round { is_final: true, time: 5 }])
        .for_each(|it| it.write(&mut records));
    folder_with(&description, &records)
}

#[test]
fn counts_are_summed_by_node_and_by_cache() {
    let folder = stored_counts();
    let counts = |program: &str, flags: &str| {
        let text =
            folder.run(program, &format!("stat -x, report -i perf.data {flags}")).ok().stderr;
        let lines = text.lines().filter_map(|line| line.split_once(",,cycles"));
        Vec::from_iter(lines.map(|(start, _)| start.to_owned())).join(" ")
    };
    let ours = |flags| counts(crate::common::BINARY, flags);
    assert_eq!(ours(""), "1111");
    assert_eq!(ours("--per-node"), "N0,3,111 N1,1,1000");
    assert_eq!(ours("--per-cache"), "S0-D0-L3-ID0,2,11 S1-D0-L3-ID2,2,1100");
    assert!(ours("--per-cache=L2").ends_with(" S1-D0-L2-ID3,1,1000"));
    folder.hwtally("stat report --per-cache=L4").exits(2).says("the deepest is L3");
    if needs_program("perf") {
        assert_eq!(ours("--per-socket"), counts("perf", "--per-socket"));
    }
}

#[test]
fn the_table_lists_each_run() {
    let text = Folder::new().hwtally("stat -r 3 --table -e faults true").ok().stderr;
    let (_, times) = text.split_once("# Table of individual measurements:\n").unwrap();
    let times: Vec<f64> =
        times.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
    assert!(text.contains(" Performance counter stats for 'true' (3 runs):\n"));
    assert!(
        matches!(times[..], [a, b, c, mean] if ((a + b + c) / 3.0 - mean).abs() < 2e-9),
        "{text}"
    );
}
