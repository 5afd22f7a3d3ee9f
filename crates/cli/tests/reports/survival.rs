//! Bad input and bad luck end in a message.

use std::io::Read;
use std::process::Stdio;

use hwtally_format::record::RecordKind;
use hwtally_format::write::{Mapping, Records, SampleFields};

use super::planted::{attr, description, planted};
use crate::common::{BINARY, Folder, Run};

fn shell(folder: &Folder, script: &str) -> Run {
    Run::of(folder.command("sh").args(["-c", script, BINARY]))
}

#[test]
fn what_is_no_recording_is_one_error() {
    let folder = planted(1);
    shell(&folder, "echo hello, this is just text > text; : > empty; head -c 90 perf.data > stub; mkdir folder").ok();
    let cases = [
        ("text", "not a perf.data"),
        ("empty", "empty"),
        ("stub", "cut short"),
        ("folder", "folder"),
        ("absent", "there is no"),
        ("/dev/zero", "not a perf.data"),
    ];
    for command in ["report", "script", "evlist", "mem report"] {
        for (name, cause) in cases {
            let run =
                folder.hwtally(&format!("{command} -i {name}")).exits(1).says(name).says(cause);
            assert_eq!((run.stderr.lines().count(), run.stdout.as_str()), (1, ""));
        }
    }
}

#[test]
fn a_cut_file_gives_its_samples_and_one_warning() {
    let folder = planted(100);
    let run =
        shell(&folder, "head -c 60000 perf.data > cut; $0 report -i cut --symfs . --format json")
            .ok();
    assert_eq!(run.json()["warnings"].as_array().unwrap().len(), 1);
    assert!(run.json()["events"][0]["samples"].as_u64().unwrap() > 400);
    run.says("truncated");
}

#[test]
fn a_binary_that_is_a_fifo_a_device_or_huge_does_not_hang() {
    let folder = Folder::new();
    shell(&folder, "mkfifo fifo; truncate -s 200G huge").ok();
    let paths =
        [folder.join("fifo"), folder.join("huge"), "/dev/random".into(), "/dev/stdin".into()];
    let mut records = Records::new(&attr(), 1);
    for (page, path) in (1..).zip(&paths) {
        records.task(1, 1).mmap2(&Mapping::code(
            path.to_str().unwrap(),
            page << 12..(page + 1) << 12,
            0,
        ));
        records.sample(&SampleFields { ip: page << 12, ..SampleFields::default() });
    }
    std::fs::write(folder.join("perf.data"), description().to_file(records.as_bytes()).unwrap())
        .unwrap();
    let report = shell(&folder, "timeout 60 $0 report -s srcline,sym --format json").ok().json();
    assert_eq!(report["events"][0]["samples"], 4);
}

#[test]
fn a_closed_pipe_is_a_normal_end_and_a_full_disk_is_not() {
    let folder = planted(2000);
    let run = shell(&folder, "{ $0 script --symfs .; echo status $? >&2; } | head -n 1").ok();
    assert_eq!(run.stderr, "status 0\n");
    for command in ["script", "report", "report --format json", "report --format csv", "evlist"] {
        shell(&folder, &format!("$0 {command} > /dev/full")).exits(1).says("No space left");
    }
}

#[test]
fn a_file_that_shrinks_while_it_is_read_is_an_error() {
    let folder = planted(2000);
    let mut command = folder.command(BINARY);
    command
        .args(["script", "--threads", "1"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut script = command.spawn().unwrap();
    // It has far more to print than the pipe holds, so it is still reading.
    script.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    std::fs::write(folder.join("perf.data"), "").unwrap();
    let output = script.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("shrank"));
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let folder = Folder::new();
    // A zstd frame of blocks that each repeat one byte 128 Ki times: 2 GB in all.
    let frame =
        [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x58][..], &[2, 0, 0x10, 9].repeat(16_000), &[0; 2]].concat();
    let mut bomb = Records::new(&attr(), 1);
    bomb.other(RecordKind::COMPRESSED, 0, &frame);
    let mut attrs = Records::new(&attr(), 1);
    (0..20_000).for_each(|_| _ = attrs.other(RecordKind::ATTR, 0, &[0; 64]));
    for (records, cause) in [(bomb, "expands past the limit"), (attrs, "limit of 16384 events")] {
        std::fs::write(
            folder.join("perf.data"),
            description().to_pipe(records.as_bytes()).unwrap(),
        )
        .unwrap();
        shell(&folder, "ulimit -v 500000; $0 report").exits(1).says(cause);
    }
}

#[test]
fn a_report_never_overwrites_a_recording() {
    let folder = planted(1);
    for command in ["report", "report --format folded", "mem report", "evlist"] {
        folder.hwtally(&format!("{command} -o perf.data")).exits(2).says("overwrite");
    }
    folder.hwtally("evlist").ok().prints("cycles");
}
