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

fn samples(folder: &Folder, file: &str) -> Vec<String> {
    let script = folder.hwtally(&format!("script -F comm,ip,dso -i {file}")).ok().stdout;
    script.lines().map(|line| line.trim().to_owned()).collect()
}

/// Works until it has done a fixed amount.
const BUSY: &str = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done";

fn names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name.starts_with("perf.data")));
    names.sort();
    names
}

#[test]
fn only_what_runs_between_enable_and_disable_is_sampled() {
    let Some(folder) = folder() else { return };
    for name in ["before", "during", "after"] {
        std::os::unix::fs::symlink("/bin/sh", folder.join(name)).unwrap();
    }
    let script = format!(
        "say() {{ echo $1 > ctl; head -c 5 ack >> answers; }}
         ./before -c '{BUSY}'; say enable; ./during -c '{BUSY}'; say disable; ./after -c '{BUSY}'
         say ping; echo stop > ctl; exec sleep 100"
    );
    fs::write(folder.join("script"), script).unwrap();
    folder.run("mkfifo", "ctl ack").ok();
    folder
        .hwtally("record -D -1 --control fifo:ctl,ack sh script")
        .exits(143)
        .says("Events enabled");
    assert_eq!(fs::read(folder.join("answers")).unwrap(), b"ack\n\0".repeat(3));
    let samples = samples(&folder, "perf.data");
    let ran = |name| samples.iter().any(|line| line.starts_with(name));
    assert_eq!(["before", "during", "after"].map(ran), [false, true, false]);
    folder.hwtally("record --control fd:999 true").exits(1).says("descriptor 999 is not open");
}

#[test]
fn each_part_names_its_code_and_only_the_last_are_kept() {
    let Some(folder) = folder() else { return };
    // The work is done by a process that started in the first part and is no child of the command.
    let script = format!(
        "recorder=$PPID
         (sh -c 'for part in 1 2 3; do
             {BUSY}; old=$(echo perf.data.*); kill -USR2 '$recorder'
             while [ \"$(echo perf.data.*)\" = \"$old\" ]; do sleep 0.02; done
          done; {BUSY}; echo > done' &)
         cat done"
    );
    fs::write(folder.join("script"), script).unwrap();
    folder.run("mkfifo", "done").ok();
    folder
        .hwtally("record --all-user --switch-output=1d,signal --switch-max-files=2 sh script")
        .ok();
    let names = names(&folder);
    assert_eq!(
        Vec::from_iter(names.iter().map(String::len)),
        ["perf.data.2026010203040506".len(); 2]
    );
    for name in names {
        let samples = samples(&folder, &name);
        let named = samples.iter().filter(|it| it.starts_with("sh ") && !it.contains("unknown"));
        assert!(named.count() * 2 > samples.len(), "{samples:?}");
    }
}

#[test]
fn a_size_ends_a_part_or_the_recording_or_drops_the_oldest_samples() {
    let Some(folder) = folder() else { return };
    let line = "record -g --switch-output=20K --max-size 100K sh -c 'while :; do :; done'";
    folder.hwtally(line).exits(143).says("size limit");
    assert!(!names(&folder).is_empty());
    std::os::unix::fs::symlink("/bin/sh", folder.join("last")).unwrap();
    let script = format!("{BUSY}; exec ./last -c 'for j in 1 2 3 4; do {BUSY}; done'");
    fs::write(folder.join("script"), script).unwrap();
    let kept = rustix::param::page_size() * hwtally_events::Machine::live().unwrap().online.len();
    folder.hwtally("record --overwrite -m 1 -F 10000 -o latest sh script").ok();
    let samples = samples(&folder, "latest");
    // On a large machine the buffers hold the whole run.
    if kept <= 8192 {
        assert!(samples.iter().all(|line| line.starts_with("last")), "{samples:?}");
    }
    assert!(samples.last().unwrap().starts_with("last"));
}

#[test]
fn a_user_s_processes_are_sampled_and_no_others() {
    use std::os::unix::process::CommandExt;
    // Nothing else on the machine has this uid.
    let uid = 2_000_000_000 + std::process::id();
    let Some(folder) = folder().filter(|_| common::is_root()) else { return };
    folder.hwtally(&format!("record -u {uid} true")).exits(1).says("no process");
    folder.run("mkfifo", "-m 666 go done").ok();
    let script = format!("read x < go; {BUSY}; echo > done");
    let Ok(mut shell) = folder.command("sh").args(["-c", &script]).uid(uid).spawn() else { return };
    folder.hwtally(&format!("record -u {uid} -- sh -c '{BUSY}; echo > go; cat done'")).ok();
    shell.wait().unwrap();
    let pids = folder.hwtally("script -F pid").ok().stdout;
    let pids = std::collections::BTreeSet::from_iter(pids.split_whitespace());
    assert_eq!(Vec::from_iter(pids), [shell.id().to_string()]);
}
