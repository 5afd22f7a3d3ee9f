//! No recording is lost or mistaken for another, and none gives the names of another build.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

mod common;

use std::fs;

use common::{BINARY, Folder, needs, needs_program};

const HOT: &str = r"
volatile long sink;
__attribute__((noinline)) void NAME(void) { for (long i = 0; i < 30000000; i++) sink += i; }
int main(void) { NAME(); return 0; }";

/// A scratch folder, if this user may sample at all.
fn folder() -> Option<Folder> {
    let folder = Folder::new();
    let works = folder.hwtally("record -o /dev/null true").code == Some(0);
    needs("perf_event_open", works).then_some(folder)
}

/// With two builds that have no build id and differ only in a function's name.
fn with_builds() -> Option<Folder> {
    let folder = folder().filter(|_| needs_program("cc"))?;
    fs::write(folder.join("app.c"), HOT).unwrap();
    for name in ["hot", "innocent"] {
        let flags = format!("-O1 -Wl,--build-id=none -DNAME={name} app.c -o {name}.build");
        folder.run("cc", &flags).ok();
    }
    folder.run("cp", "hot.build app").ok();
    Some(folder)
}

fn contents(folder: &Folder) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
    // The folder is also the home, and so has the cache.
    let entries = entries.filter(|entry| entry.file_name() != ".cache");
    let read =
        |e: fs::DirEntry| (e.file_name().into_string().unwrap(), fs::read(e.path()).unwrap());
    let mut files: Vec<_> = entries.map(read).collect();
    files.sort();
    files
}

#[test]
fn a_command_that_does_not_start_changes_no_file() {
    let Some(folder) = folder() else { return };
    fs::write(folder.join("perf.data"), "last").unwrap();
    fs::write(folder.join("perf.data.old"), "before that").unwrap();
    let before = contents(&folder);
    for command in ["record", "record -o new", "run", "mem", "c2c", "mem record", "c2c record"] {
        folder.hwtally(&format!("{command} -- ./absent")).exits(1).says("cannot run");
        assert_eq!(contents(&folder), before, "{command}");
    }
    for flags in ["--recording x -o x", "--recording x -o ./x", "-o perf.data", "-o perf.data.old"]
    {
        for command in ["run", "c2c"] {
            folder.hwtally(&format!("{command} {flags} -- true")).exits(2).says("different files");
            assert_eq!(contents(&folder), before, "{command} {flags}");
        }
    }
}

#[test]
fn the_demo_leaves_the_user_s_recording_alone() {
    let Some(folder) = folder() else { return };
    fs::write(folder.join("perf.data"), "mine").unwrap();
    folder.hwtally("demo").ok().prints("report --sort srcline -i hwtally-demo.data");
    folder.hwtally("demo --fixed").ok();
    assert_eq!(fs::read(folder.join("perf.data")).unwrap(), b"mine");
}

#[test]
fn a_recording_that_the_program_removes_is_written_again() {
    let Some(folder) = with_builds() else { return };
    for command in ["run", "mem", "c2c", "record"] {
        let run = folder.hwtally(&format!("{command} -- sh -c './app; rm -f perf.data*'"));
        assert!(!run.stderr.contains("perf.data; make one"), "{run:?}");
        folder.hwtally("report --sort sym").ok().prints("hot");
        if command == "run" {
            run.ok().prints("hot");
        }
    }
}

#[test]
fn a_run_reads_and_names_its_own_recording_when_others_take_its_place() {
    let Some(folder) = with_builds() else { return };
    let other = format!("{BINARY} record -q true");
    for (others, kept) in [(1, "perf.data.old"), (2, "perf.data.1")] {
        let script = format!("./app; {}", vec![other.as_str(); others].join("; "));
        let result = folder.hwtally(&format!("run --format json -- sh -c '{script}'")).ok().json();
        assert!(result["functions"].to_string().contains("\"hot\""), "{result}");
        assert_eq!(result["recording"], kept);
        folder.hwtally(&format!("report --sort sym -i {kept}")).ok().prints("hot");
    }
}

#[test]
fn a_binary_without_a_build_id_is_known_by_its_content() {
    let Some(folder) = with_builds().filter(|_| needs_program("perf")) else { return };
    for flags in ["", "-d"] {
        folder.hwtally(&format!("record -e cpu-clock:u {flags} ./app")).ok();
        folder.run("perf", "report --stdio --sort sym").ok().prints("hot");
        folder.run("cp", "innocent.build app").ok();
        // A recording that is copied later has a later time than the rebuild.
        folder.run("cp", "perf.data copy.data").ok();
        let report = folder.hwtally("report --sort sym -i copy.data").ok();
        assert!(!report.stdout.contains("innocent"), "{report:?}");
        folder.run("cp", "--remove-destination hot.build app").ok();
        folder.hwtally("report --sort sym").ok().prints("hot");
    }
}

#[test]
fn two_builds_at_one_path_are_told_apart() {
    let Some(folder) = with_builds() else { return };
    // The first build keeps its inode, so that the second cannot be given the same number.
    let script = "./app; mv app first; cp innocent.build app; ./app; rm app; ln first app";
    folder.hwtally(&format!("record -e cpu-clock:u sh -c '{script}; exec true'")).ok();
    let lines = folder.hwtally("script -F comm,pid,ip,sym").ok().stdout;
    let pid = |line: &str| line.split_whitespace().nth(1).map(str::to_owned);
    let second = lines.lines().rfind(|line| line.trim_start().starts_with("app ")).and_then(pid);
    let is_misnamed = |line: &str| pid(line) == second && line.ends_with(" hot");
    assert!(second.is_some() && !lines.lines().any(is_misnamed), "{lines}");
}
