//! Samples are stored as call chains and accesses, which say what their registers and stacks did.

use std::fs::{self, File};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use hwtally_format::read::Header;
use hwtally_format::record::RecordKind;
use hwtally_format::resolved::StackEnd;
use hwtally_format::write::{Description, Event, Writer, native_records};
use hwtally_linux::record::{PerfDataSink, PinnedFiles, RecordSink, Statistics};
use hwtally_live::{ResolvingSink, stored_description};
use hwtally_recording::{Options, Recording};

use crate::common::{Folder, Run, needs_program};
use crate::{DECODES, hwtally};

const SECRET: &[u8; 8] = b"hunter2!";

fn folder() -> Option<Folder> {
    let folder = crate::empty_folder().filter(|_| DECODES)?;
    fs::write(folder.join("app.c"), include_str!("resolved.c")).unwrap();
    folder.run("cc", "-O2 -g -fomit-frame-pointer -pthread app.c -o app -ldl").ok();
    Some(folder)
}

fn record(folder: &Folder, line: &str) -> Run {
    Run::of(&mut hwtally(folder, line)).ok()
}

/// Each sample's functions, innermost first, from the output of `script -F ip,sym`.
fn stacks(script: &str) -> Vec<Vec<&str>> {
    let stack = |text| {
        let own = str::lines(text).filter(|line| !line.contains("(inlined)"));
        own.filter_map(|line| line.split_whitespace().nth(1)).collect::<Vec<_>>()
    };
    script.split("\n\n").map(stack).filter(|stack| stack.first() == Some(&"spin")).collect()
}

/// How many samples there are, and how many of them reach their thread's first function.
fn whole_stacks(folder: &Folder) -> (usize, usize) {
    let recording = Recording::open(&folder.join("perf.data"), Options::default()).unwrap();
    let ends = recording.fold(Vec::new, |ends, sample| ends.push(sample.stack_end())).concat();
    (ends.len(), ends.iter().filter(|end| **end == Some(StackEnd::Complete)).count())
}

#[test]
fn stacks_are_whole_without_flags_or_frame_pointers_and_perf_reads_them() {
    let Some(folder) = folder() else { return };
    record(&folder, "run ./app deep");
    let script = folder.hwtally("script -F ip,sym").ok().stdout;
    let ours = stacks(&script);
    let depth = |stack: &Vec<&str>| stack.iter().filter(|name| **name == "descend").count();
    let (deep, other): (Vec<_>, Vec<_>) = ours.iter().partition(|stack| depth(stack) > 0);
    assert!(deep.len() > 50 && other.len() > 20, "{script}");
    assert!(deep.iter().all(|it| depth(it) == 51 && it.last() == Some(&"_start")), "{script}");
    let (samples, whole) = whole_stacks(&folder);
    assert!(whole >= ours.len() && whole * 10 > samples * 9, "{whole} of {samples}");
    if needs_program("perf") {
        let theirs = folder.run("perf", "script -f -F ip,sym --no-inline").ok();
        assert!(!theirs.stderr.contains("order"), "{}", theirs.stderr);
        assert_eq!(stacks(&theirs.stdout).iter().filter(|it| depth(it) == 51).count(), deep.len());
    }
}

#[test]
fn a_shallow_sample_takes_under_250_bytes() {
    let Some(folder) = folder() else { return };
    record(&folder, "c2c record ./app shallow");
    let size = fs::metadata(folder.join("perf.data")).unwrap().len() as usize;
    assert!(size < 250 * whole_stacks(&folder).0, "{size} bytes");
}

/// Whether the recording has the secret as it is, or as one of the format's numbers.
fn holds_secret(folder: &Folder) -> bool {
    let file = fs::read(folder.join("perf.data")).unwrap();
    let word = u64::from_le_bytes(*SECRET);
    // The middle of a LEB128 number, which adding a small offset leaves as it is.
    let spelt = |number: u64| Vec::from_iter((3..7).map(|at| (number >> (7 * at)) as u8 | 0x80));
    let forms = [SECRET[2..].to_vec(), spelt(word << 1)];
    forms.iter().any(|form| file.windows(form.len()).any(|bytes| bytes == form))
}

#[test]
fn a_secret_on_the_stack_or_in_a_register_is_not_stored() {
    let Some(folder) = folder() else { return };
    fs::write(folder.join("input"), SECRET).unwrap();
    let record = |line| {
        let input = File::open(folder.join("input")).unwrap();
        Run::of(hwtally(&folder, &format!("{line} -- ./app secret")).stdin(input)).ok().stderr
    };
    for line in ["run", "run --call-graph fp", "mem", "c2c", "c2c record -g"] {
        let stderr = record(line);
        assert!(whole_stacks(&folder).0 > 20 && !holds_secret(&folder), "{line}");
        assert!(!stderr.contains("contents of stacks"), "{line}: {stderr}");
    }
    assert_eq!(record("record --call-graph dwarf").matches("contents of stacks").count(), 1);
    assert!(holds_secret(&folder));
}

/// Puts a raw recording through the resolver, in rounds as it was recorded.
fn resolve(raw: &[u8], file: File) {
    let header = Header::parse(raw).unwrap();
    let event = |it: &hwtally_format::read::Event| Event {
        name: it.name.clone(),
        attr: it.attr,
        ids: it.ids.clone(),
    };
    let events = header.events.iter().map(event).collect();
    let description = Description::new(std::env::consts::ARCH, events);
    let stored = stored_description(&description);
    let writer = Writer::file(file, &stored).unwrap();
    let next = PerfDataSink::new(writer, &stored, None);
    let mut sink = ResolvingSink::new(next, &description, PinnedFiles::default()).unwrap();
    let mut rest = &raw[header.data];
    for record in native_records(rest) {
        let (bytes, after) = rest.split_at(record.size());
        rest = after;
        match record.kind {
            RecordKind::FINISHED_ROUND => sink.end_round().unwrap(),
            _ => sink.records(bytes).unwrap(),
        }
    }
    sink.finish(&Statistics::default(), &[]).unwrap();
}

#[test]
fn raw_and_resolved_samples_give_the_same_stacks_and_addresses() {
    let Some(folder) = folder() else { return };
    record(&folder, "mem record --source inferred --call-graph dwarf -o raw ./app deep");
    resolve(&fs::read(folder.join("raw")).unwrap(), File::create(folder.join("resolved")).unwrap());
    for (line, expected) in [
        ("script -F tid,time,ip,sym", "descend"),
        ("mem report --symbols spin --no-children -g none --sort sym,addr", "spin (0x"),
    ] {
        let read = |file| folder.hwtally(&format!("{line} -i {file}")).ok().prints(expected).stdout;
        assert_eq!(read("raw"), read("resolved"), "{line}");
    }
}

#[test]
fn processes_that_exec_exit_or_unmap_keep_their_own_stacks() {
    let Some(folder) = folder() else { return };
    record(&folder, "run ./app churn");
    let script = folder.hwtally("script -F ip,sym").ok().stdout;
    let after_exec = stacks(&script);
    assert!(after_exec.len() > 20 && script.contains(" churn\n"), "{script}");
    assert!(after_exec.iter().all(|stack| stack[..3] == ["spin", "work", "main"]), "{script}");
}

#[test]
fn a_binary_that_is_deleted_is_still_unwound() {
    let Some(folder) = folder() else { return };
    record(&folder, "run -N ./app deleted");
    let (samples, whole) = whole_stacks(&folder);
    assert!(samples > 50 && whole * 10 > samples * 9, "{whole} of {samples}");
}

/// Starts a recorder, and returns once its unfinished file gives `text` to the command `reader`.
fn record_until(folder: &Folder, line: &str, reader: &str, text: &str) -> Child {
    let mut command = hwtally(folder, line);
    let recorder = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while !folder.hwtally(reader).stdout.contains(text) {
        assert!(start.elapsed() < Duration::from_secs(60), "{:?}", folder.hwtally(reader));
        std::thread::sleep(Duration::from_millis(200));
    }
    recorder
}

#[test]
fn generated_code_gives_addresses() {
    let Some(folder) = folder() else { return };
    let (line, name) = ("mem record --source inferred ./app generate", "counted_by_generated_code");
    let mut recorder = record_until(&folder, line, "mem report --sort symbol_daddr", name);
    assert!(recorder.wait().unwrap().success());
}

#[test]
fn a_killed_recorder_leaves_its_resolved_samples() {
    let Some(folder) = folder() else { return };
    let mut recorder = record_until(&folder, "run ./app wait", "script -F ip,sym", "spin");
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    let script = folder.hwtally("script -F ip,sym").ok().stdout;
    assert_eq!(stacks(&script)[0][..3], ["spin", "work", "main"]);
}
