//! `waits` and the weights of time: on planted switch records, and on a program that times itself.

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::off_cpu::{Blocked, Fact, Futex, Subject, WaitEvent};
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::write::{Description, Event, Records, SampleFields};
use serde_json::Value;

use crate::common::{Folder, Run, needs_program};

const MS: u64 = 1_000_000;
const PID: u32 = 70;
const LOCK: Futex = Futex { address: 0x5000, is_shared: false };

/// A recording, with times in milliseconds.
struct Planted {
    events: Vec<Event>,
    records: Records,
}

impl Planted {
    fn new() -> Self {
        let sample_type = SampleType::IDENTIFIER
            | SampleType::IP
            | SampleType::TID
            | SampleType::TIME
            | SampleType::PERIOD
            | SampleType::RAW;
        let event = |name, attr, id| {
            Event::new(name, Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..attr }, id)
        };
        let timer = Attr { kind: kind::SOFTWARE, ..Attr::default() };
        let events =
            vec![event("cpu-clock", timer, 1), event("off-cpu", WaitEvent::Blocked.attr(), 2)];
        Self { records: Records::new(&events[0].attr, 1), events }
    }

    fn at(&mut self, event: usize, tid: u32, ms: u64) -> &mut Records {
        let Event { attr, ids, .. } = &self.events[event];
        self.records.event(attr, ids[0]).task(PID, tid).time((1000 + ms) * MS)
    }

    fn fact(&mut self, tid: u32, ms: u64, period: u64, fact: Fact) {
        let raw = &fact.to_bytes();
        self.at(1, tid, ms).sample(&SampleFields { ip: 0x1000, period, raw, ..Default::default() });
    }

    fn runs(&mut self, tid: u32, from: u64, to: u64) {
        for ms in from..to {
            self.at(0, tid, ms).sample(&SampleFields {
                ip: 0x2000,
                period: MS,
                ..Default::default()
            });
        }
    }

    fn blocks(&mut self, tid: u32, from: u64, to: u64, seen: Option<Blocked>) {
        self.at(0, tid, from).other(RecordKind::SWITCH, misc::SWITCH_OUT, &[]);
        self.at(0, tid, to).other(RecordKind::SWITCH, 0, &[]);
        if let Some(blocked) = seen {
            self.fact(tid, to, (to - from) * MS, Fact::Blocked(blocked));
        }
    }

    fn folder(mut self, end: u64) -> Folder {
        self.fact(u32::MAX, 0, 1, Fact::Start);
        self.fact(u32::MAX, end, 1, Fact::End);
        let folder = Folder::new();
        let bytes = Description::new("x86_64", self.events).to_file(self.records.as_bytes());
        std::fs::write(folder.join("perf.data"), bytes.unwrap()).unwrap();
        folder
    }
}

fn sleep() -> Option<Blocked> {
    Some(Blocked::new("nanosleep", Subject::TIME))
}

/// Each wait's reason, milliseconds, estimated milliseconds, and whether it is idle.
fn rows(report: &Value) -> Vec<(&str, u64, u64, bool)> {
    let ms = |ns: &Value| ns.as_u64().unwrap() / MS;
    let waits = report["waits"].as_array().unwrap().iter();
    waits
        .map(|it| {
            (
                it["reason"].as_str().unwrap(),
                ms(&it["ns"]),
                ms(&it["estimated_ns"]),
                it["idle"] == true,
            )
        })
        .collect()
}

fn total_ms(folder: &Folder, flags: &str) -> u64 {
    let folded = folder.hwtally(&format!("report --format folded {flags}")).ok().stdout;
    folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>()
        / MS
}

#[test]
fn a_missed_wait_is_estimated_only_from_one_of_like_length() {
    let mut planted = Planted::new();
    planted.blocks(71, 10, 20, sleep());
    planted.blocks(71, 30, 32, Some(Blocked::new("fsync", Subject::FILE)));
    planted.blocks(71, 40, 49, None);
    planted.blocks(71, 50, 51, None);
    planted.blocks(71, 60, 160, None);
    planted.runs(71, 160, 200);
    let folder = planted.folder(200);
    let report = folder.hwtally("waits --format json").ok().json();
    assert_eq!(rows(&report), [("sleep", 19, 9, false), ("disk", 3, 1, false)]);
    assert_eq!(report["unplaced_ns"], 100 * MS);
    assert_eq!(report["threads"][0]["blocked_ns"], 122 * MS);
    assert_eq!(report["threads"][0]["running_ns"], 78 * MS);
    folder.hwtally("waits").ok().prints("Not placed: 100 ms");
    folder
        .hwtally("report --weight blocked")
        .ok()
        .says("100 ms of blocked time could not be placed");
    assert_eq!(
        ["", "--weight blocked", "--weight wall"].map(|it| total_ms(&folder, it)),
        [40, 22, 62]
    );
}

#[test]
fn a_lock_has_the_holder_that_was_read_and_waiting_for_clients_is_idle() {
    let mut planted = Planted::new();
    planted.blocks(71, 1, 91, sleep());
    planted.blocks(
        72,
        10,
        90,
        Some(Blocked { futex: Some(LOCK), ..Blocked::new("futex", Subject::MUTEX) }),
    );
    planted.fact(72, 50, 1, Fact::Owner(LOCK, 71));
    planted.blocks(73, 1, 99, Some(Blocked::new("recvfrom", Subject::ACCEPTED_SOCKET)));
    planted.blocks(74, 1, 98, Some(Blocked::new("read", Subject::PIPE)));
    planted.runs(75, 0, 100);
    planted.at(0, 75, 0).other(RecordKind::SWITCH, 0, &[]);
    let folder = planted.folder(100);
    let report = folder.hwtally("waits --format json").ok().json();
    // The same recording as the first format of waits stored it. That file never changes.
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reports/stored/file-waits-1.data");
    assert_eq!(
        folder.hwtally(&format!("waits --format json -i '{stored}'")).ok().json()["waits"],
        report["waits"]
    );
    let expected = [
        ("sleep", 90, 0, false),
        ("lock", 80, 0, false),
        ("network", 98, 0, true),
        ("pipe", 97, 0, true),
    ];
    assert_eq!(rows(&report), expected);
    let (lock, holder) = (&report["waits"][1], &report["waits"][1]["holders"][0]);
    assert_eq!(lock["address"], "0x5000");
    assert_eq!(
        (&holder["ns"], &holder["wait"], &holder["inferred"]),
        (&lock["ns"], &0.into(), &false.into())
    );
}

#[test]
fn the_time_before_a_gap_stands_for_it() {
    let mut planted = Planted::new();
    planted.blocks(71, 5, 10, sleep());
    planted.blocks(71, 93, 95, sleep());
    planted.fact(u32::MAX, 200, 1, Fact::Gap(1100 * MS));
    let folder = planted.folder(200);
    assert_eq!(
        rows(&folder.hwtally("waits --format json").ok().json()),
        [("sleep", 27, 20, false)]
    );
    folder.hwtally("waits").ok().prints("recorded for 50% of the time");
}

#[test]
fn latency_divides_by_the_threads_that_ran_at_once() {
    let mut planted = Planted::new();
    planted.runs(71, 0, 100);
    planted.at(0, 71, 0).other(RecordKind::SWITCH, 0, &[]);
    planted.runs(72, 0, 60);
    planted.blocks(72, 60, 100, None);
    let folder = planted.folder(100);
    assert_eq!(["", "--latency"].map(|flags| total_ms(&folder, flags)), [160, 100]);
    folder.hwtally("report --weight blocked").exits(1).says("no stacks of blocked threads");
}

/// A loaded machine preempts the program within its own timing, so the margin is wide.
/// `cargo xtask bench waits` measures the error.
#[test]
fn an_ordinary_user_sees_each_wait_with_its_reason_lock_and_holder() {
    if !needs_program("cc") {
        return;
    }
    let folder = Folder::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/guest-checks/programs/waits.c");
    for flag in ["-fno-omit-frame-pointer", "-fomit-frame-pointer"] {
        Run::of(folder.command("cc").args(["-O2", "-g", "-pthread", flag, source, "-o", "waits"]))
            .ok();
        let run = Run::of(
            folder.unprivileged().args("waits --format json -- ./waits 60000 5".split(' ')),
        )
        .ok();
        let report = run.json();
        let waits = report["waits"].as_array().unwrap();
        for (function, reason) in
            [("nap", "sleep"), ("await_reply", "pipe"), ("enter", "lock"), ("await_event", "poll")]
        {
            let own = run
                .stderr
                .lines()
                .find_map(|line| line.strip_prefix(function)?.trim().parse().ok());
            let here =
                waits.iter().filter(|it| it["function"] == function && it["reason"] == reason);
            let (own, found): (f64, f64) =
                (own.unwrap(), here.filter_map(|it| it["ns"].as_f64()).sum());
            assert!((0.5..1.5).contains(&(found / own)), "{function} {flag}: {own} ns in {report}");
        }
        let lock = waits.iter().find(|wait| wait["reason"] == "lock").unwrap();
        assert_eq!(lock["holders"][0]["function"], "hold", "{lock}");
        assert!(lock["data"] == "Pool.guard" || !crate::DECODES, "{lock}");
    }
}
