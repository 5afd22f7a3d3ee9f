//! What newer perf and Linux write, built record by record and read back through `script`.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

use std::process::Command;

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::write::{Description, Event, Records, SampleFields};
use hwtally_recording::{Options, Recording};

const ID: u64 = 7;
const KERNEL: u64 = -128i64 as u64;
const USER: u64 = -512i64 as u64;
const DEFERRED: u64 = -640i64 as u64;

fn attr(config: u64, more: SampleType) -> Attr {
    let usual = SampleType::IDENTIFIER | SampleType::IP | SampleType::TID | SampleType::TIME;
    let (sample_type, flags) = (usual | SampleType::PERIOD | more, AttrFlags::SAMPLE_ID_ALL);
    Attr { kind: kind::SOFTWARE, config, sample_type, flags, ..Attr::default() }
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn file(architecture: &str, name: &str, attr: Attr, records: &Records) -> Vec<u8> {
    let description = Description::new(architecture, vec![Event::new(name, attr, ID)]);
    description.to_file(records.as_bytes()).unwrap()
}

/// The words that `script` prints, and its warnings.
fn script(recording: &[u8], fields: &str) -> (String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, recording).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hwtally"));
    let output = command.args(["script", "-F", fields, "-i"]).arg(file.path()).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{errors}");
    (out.split_whitespace().collect::<Vec<_>>().join(" "), errors)
}

#[test]
fn off_cpu_samples_belong_to_the_blocked_thread() {
    let attr = attr(10, SampleType::RAW);
    let mut records = Records::new(&attr, ID);
    // One from BPF, written while another task ran in the kernel, and two of perf's totals.
    for (time, payload) in [
        (5, &[70 << 32 | 71, 600_000_000, 3, USER, 0x1010, 0x2020, 1][..]),
        (u64::MAX << 32, &[72 << 32 | 70, 4000, 2, USER, 0x3030, 1]),
        (u64::MAX << 32 | 1, &[73 << 32 | 70, 90, 1, USER, 1]),
    ] {
        let (ip, raw) = (0xffff_ffff_8100_0000, &bytes(payload));
        let outer = SampleFields { ip, raw, misc: misc::KERNEL, ..SampleFields::default() };
        records.task(9, 9).time(time).sample(&outer);
    }
    let recording = file("x86_64", "offcpu-time", attr, &records);
    let (printed, _) = script(&recording, "pid,tid,period,ip");
    assert_eq!(printed, "70/71 600000000 1010 2020 70/72 4000 3030 70/73 90");

    let other_program = file("x86_64", "bpf-output", attr, &records);
    assert!(script(&other_program, "pid,tid,period").0.starts_with("9/9 1 "));
}

#[test]
fn deferred_user_stacks_are_joined_by_their_cookies() {
    let attr = attr(0, SampleType::CALLCHAIN);
    let mut records = Records::new(&attr, ID);
    let ip = 0xffff_ffff_8100_0000;
    for (time, cookie) in [(1, 0xa), (2, 0xb), (3, 0xa), (4, 0xc)] {
        let callchain = &[KERNEL, ip, DEFERRED, cookie];
        let sample = SampleFields { ip, callchain, misc: misc::KERNEL, ..SampleFields::default() };
        records.task(70, 70).time(time).sample(&sample);
    }
    for stack in [&[0xb, 1, 0x3030][..], &[0xa, 2, 0x1010, 0x2020]] {
        records.time(5).other(RecordKind::CALLCHAIN_DEFERRED, misc::USER, &bytes(stack));
    }
    let (printed, warnings) = script(&file("x86_64", "cpu-clock", attr, &records), "ip");
    let printed = printed.replace("ffffffff81000000", "kernel");
    assert_eq!(printed, "kernel 1010 2020 kernel 3030 kernel 1010 2020 kernel");
    assert!(!warnings.contains("defer"), "{warnings}");
}

#[test]
fn fields_that_an_unknown_one_may_have_moved_are_not_read() {
    let attr = attr(0, SampleType::WEIGHT | SampleType::from_bits_retain(1 << 40));
    let mut records = Records::new(&attr, ID);
    // The new field, 999, comes before the weight.
    let body = bytes(&[ID, 0x1010, 70 << 32 | 70, 5, 8, 999, 30]);
    let header = bytes(&[9 | 2 << 32 | (8 + body.len() as u64) << 48]);
    records.task(70, 70).exec("app");
    let description = Description::new("x86_64", vec![Event::new("cpu-clock", attr, ID)]);
    let file = description.to_file(&[records.as_bytes(), &header, &body].concat()).unwrap();
    let (printed, warnings) = script(&file, "tid,period,ip");
    assert_eq!(printed, "70 8 1010");
    assert!(warnings.contains("sample_type 0x10000000000"), "{warnings}");

    let recording = Recording::from_bytes(file, Options::default()).unwrap();
    assert!(!recording.has_fields(SampleType::WEIGHT));
    let weights = recording.fold(Vec::new, |all, sample| all.push(sample.weight()));
    assert_eq!(weights.concat(), [None]);
}

#[test]
fn powers_marked_events_are_exact() {
    for (architecture, config, is_exact) in
        [("ppc64le", 0x35_3404_01e0, true), ("ppc64le", 0x600f4, false), ("x86_64", 0x1c0, false)]
    {
        let attr = Attr { kind: kind::RAW, ..attr(config, SampleType::ADDR) };
        let mut records = Records::new(&attr, ID);
        records.sample(&SampleFields::default());
        let file = file(architecture, "raw", attr, &records);
        let recording = Recording::from_bytes(file, Options::default()).unwrap();
        let found = recording.fold(Vec::new, |all, sample| all.push(sample.is_exact()));
        assert_eq!(found.concat(), [is_exact], "{config:#x} on {architecture}");
    }
}
