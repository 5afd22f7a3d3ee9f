//! The file that `-o` names replaces an earlier one only when there is a result, and never a recording.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod common;

use std::fs;

use common::Folder;

const RECORDING: &[u8] = include_bytes!("snapshots/inputs/fp.data");

#[test]
fn a_command_that_fails_leaves_the_earlier_file_and_makes_no_new_one() {
    let commands = [
        "stat -o out ./absent",
        "stat -x, -o out ./absent",
        "stat -I 10 -j -o out ./absent",
        "stat --format html -I 10 -o out ./absent",
        "run -o out ./absent",
        "compare -o out ./absent true",
        "report -o out -i absent",
        "c2c report -o out -i absent",
        "plan -o out --cpu zen4 -e absent",
    ];
    for command in commands {
        let folder = Folder::new();
        assert_ne!(folder.hwtally(command).code, Some(0), "{command}");
        assert!(!folder.join("out").exists(), "{command}");
        fs::write(folder.join("out"), "yesterday's result").unwrap();
        folder.hwtally(command);
        assert_eq!(fs::read(folder.join("out")).unwrap(), b"yesterday's result", "{command}");
    }
}

#[test]
fn no_result_replaces_a_recording() {
    let commands = [
        "stat -o kept true",
        "stat --append -x, -o kept true",
        "run -o kept true",
        "compare -o kept true true",
        "report -i kept -o kept",
        "list -o kept",
        "doctor -o kept",
    ];
    let folder = Folder::new();
    fs::write(folder.join("kept"), RECORDING).unwrap();
    for command in commands {
        folder.hwtally(command).exits(2).says("would overwrite the recording");
        assert_eq!(fs::read(folder.join("kept")).unwrap(), RECORDING, "{command}");
    }
    folder.hwtally("stat -o made cp kept made").exits(1).says("it is a recording");
    assert_eq!(fs::read(folder.join("made")).unwrap(), RECORDING);
}

#[test]
fn the_result_is_written_even_if_the_program_reads_or_removes_the_file() {
    let folder = Folder::new();
    fs::write(folder.join("out"), "yesterday's result").unwrap();
    folder.hwtally("stat -e page-faults -o out sh -c 'cat out; rm out'").ok().prints("yesterday's");
    assert!(fs::read_to_string(folder.join("out")).unwrap().contains("page-faults"));
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_the_program_runs() {
    let folder = Folder::new();
    folder.hwtally("stat -o absent/out touch ran").exits(1).says("absent/out");
    assert!(!folder.join("ran").exists());
}
