//! `compare`, `ddr` and `freq` as a user runs them. Their arithmetic is tested beside their code,
//! on simulated machines.

mod common;

use std::os::unix::process::CommandExt;

use common::{BINARY, Folder, Run, needs};

/// dd touches each page of its buffer once, so B makes more page faults whatever the load.
const SMALL: &str = "'dd if=/dev/zero of=/dev/null bs=64k count=1'";
const LARGE: &str = "'dd if=/dev/zero of=/dev/null bs=1900k count=1'";

fn can_count(folder: &Folder) -> bool {
    needs("perf events", folder.hwtally("compare -r 2 -e page-faults true true").code == Some(0))
}

#[test]
fn more_work_is_found_and_breaks_a_limit() {
    let folder = Folder::new();
    if !can_count(&folder) {
        return;
    }
    let flags = "compare -r 6 -e duration_time --fail-on-regression page-faults=5";
    let run = folder.hwtally(&format!("{flags} --format json {SMALL} {LARGE}"));
    let report = run.exits(3).says("regression: page-faults +").json();
    assert_eq!((&report["runs"], &report["different"]), (&6.into(), &true.into()));
    let faults = &report["events"][1];
    assert_eq!((&faults["verdict"], &faults["regression"]), (&"higher".into(), &true.into()));
    assert_eq!(faults["b"]["values"].as_array().unwrap().len(), 6);

    folder.hwtally(&format!("{flags} {LARGE} {SMALL}")).ok().prints("B differs: ").prints("lower");
    let csv = folder.hwtally(&format!("{flags} --format csv {LARGE} {SMALL}")).ok();
    assert!(csv.stdout.lines().all(|line| line.split(',').count() >= 16), "{}", csv.stdout);
}

#[test]
fn each_command_runs_as_often_as_asked_and_its_output_is_kept_out() {
    let folder = Folder::new();
    let commands = "'echo a | tee -a log' 'echo b | tee -a log'";
    folder
        .hwtally(&format!("compare -w 2 -r 4 -e duration_time --format json {commands}"))
        .ok()
        .json();
    let log = std::fs::read_to_string(folder.join("log")).unwrap().replace('\n', "");
    let pairs: Vec<_> = log.as_bytes().chunks(2).skip(2).collect();
    let count = |order: &[u8]| pairs.iter().filter(|pair| **pair == order).count();
    assert_eq!((log.len(), count(b"ab"), count(b"ba")), (12, 2, 2), "{log}");
}

#[test]
fn a_failing_run_stops_the_trial_with_its_status() {
    let folder = Folder::new();
    let third_fails = "'echo >> runs; test $(wc -l < runs) -ne 3 || exit 7'";
    let run = folder.hwtally(&format!("compare -r 4 true {third_fails}"));
    assert_eq!(run.exits(7).says("command B failed in run 2 of 4").stdout, "");
    folder
        .hwtally("compare -r 2 --ignore-failure false true")
        .ok()
        .says("A failed in 2 of the runs");
    folder.hwtally("compare --ignore-failure 'kill -9 $$' true").exits(137).says("in the warm-up");
    folder.hwtally("compare no-such-program true").exits(1).says("cannot run 'no-such-program'");
}

#[test]
fn an_interrupted_trial_reports_the_pairs_that_it_has() {
    let folder = Folder::new();
    let interrupts = "echo >> runs; test $(wc -l < runs) -ne 5 || kill -INT $PPID";
    let mut command = folder.command(BINARY);
    command.args(["compare", "-r", "50", "--format", "json", "true", interrupts]).process_group(0);
    assert_eq!(Run::of(&mut command).exits(130).says("interrupted after 3 runs").json()["runs"], 3);
}

#[test]
fn an_event_that_cannot_be_counted_is_unknown_and_never_passes_a_limit() {
    let folder = Folder::new();
    let missing = "software/config=0xffff,name=missing/";
    let flags = format!("compare -r 2 -e duration_time,{missing}");
    let report = folder.hwtally(&format!("{flags} --format json true true")).ok().json();
    assert!(report["events"][1]["reason"].is_string());
    assert_eq!(report["events"][1].get("verdict"), Some(&serde_json::Value::Null));
    let limited = folder.hwtally(&format!("{flags} --fail-on-regression missing=1 true true"));
    limited.exits(1).says("cannot count missing");
}

#[test]
fn wrong_usage_is_refused() {
    let folder = Folder::new();
    for line in [
        "compare true",
        "compare '' true",
        "compare -r 1 true true",
        "compare -e cylces true true",
        "compare --fail-on-regression cycles true true",
        "ddr -I 0",
        "ddr --bus-width 0",
        "freq -C x",
    ] {
        folder.hwtally(line).exits(2);
    }
}

/// Most machines have neither. One that does must give an answer and the command's status.
#[test]
fn ddr_and_freq_measure_or_say_why_not_before_running_the_command() {
    for name in ["ddr", "freq"] {
        let folder = Folder::new();
        let run = folder.hwtally(&format!("{name} --format json -- sh -c 'touch ran; exit 9'"));
        if folder.join("ran").exists() {
            assert!(run.exits(9).json()["total"].is_object());
        } else {
            assert_eq!(run.exits(1).says("error: cannot ").stdout, "");
        }
    }
}

#[test]
fn a_profile_names_the_function_that_explains_a_difference() {
    let folder = Folder::new();
    if !can_count(&folder) || !common::needs_program("cc") {
        return;
    }
    let source = "#include <sys/prctl.h>
        static volatile char pages[600][65536];
        void touch(int count) { while (count--) pages[count][0] = 1; }
        int main(int words) { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); touch(words * 300); return 0; }";
    std::fs::write(folder.join("app.c"), source).unwrap();
    folder.run("cc", "-O0 app.c -o app").ok();
    let line = "compare -r 4 -e page-faults --profile --format json ./app './app more'";
    let top = &folder.hwtally(line).ok().json()["profile"]["rows"][0];
    assert_eq!((&top["symbol"], &top["verdict"]), (&"touch".into(), &"higher".into()), "{top}");
}
