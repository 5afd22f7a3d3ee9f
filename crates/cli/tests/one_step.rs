//! `run`, `mem` and `c2c` on running programs, on time that cannot be sampled, and on a full disk.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

mod common;
mod one_step {
    mod resolved;
    mod waits;
}

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use common::{BINARY, Folder, Run, is_root, needs, needs_program};
use hwtally_events::Machine;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// Whether addresses can be inferred from this machine's instructions.
const DECODES: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
const NOBODY: u32 = 65534;

/// Each function works for an amount of CPU time, so that a loaded machine changes nothing.
const PROGRAM: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <fcntl.h>
static long cpu(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}
volatile long sink;
#define SPIN(us) for (long end = cpu() + us; cpu() < end;) for (int i = 0; i < 20000; i++) sink += i
#define JOB(name, us) __attribute__((noinline)) void *name(void *a) { SPIN(us); return a; }
JOB(child_job, 100000) JOB(grandchild_job, 101000) JOB(later_job, 102000)
JOB(short_job, 300) JOB(long_job, 50000)
static void await(char *fifo) { close(open(fifo, O_RDONLY)); }
static void start(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }

/* A child and a grandchild wait for a FIFO each. The server starts another child after them. */
static void serve(int is_secret) {
    if (!fork()) {
        start();
        if (is_secret) prctl(PR_SET_DUMPABLE, 0);
        if (!fork()) { start(); puts("ready"); fflush(stdout); await("1"); grandchild_job(0); _exit(0); }
        wait(0); child_job(0);
        await("2"); pause();
    }
    await("3");
    if (!fork()) { later_job(0); _exit(0); }
    wait(0); await("4"); getchar();
}

int main(int count, char **words) {
    static char zeros[1 << 20];
    pthread_t thread;
    if (!strcmp(words[1], "serve")) serve(count > 2);
    if (!strcmp(words[1], "kernel"))
        for (int zero = open("/dev/zero", O_RDONLY); cpu() < 200000;) sink += read(zero, zeros, sizeof zeros);
    if (!strcmp(words[1], "short")) {
        for (int i = 0; i < 500; i++) pthread_create(&thread, 0, short_job, 0), pthread_join(thread, 0);
        long_job(0);
    }
    if (count > 2 && !strcmp(words[1], "long")) while (access(words[2], F_OK)) long_job(0);
    if (!strcmp(words[1], "long")) { for (int i = 0; i < 8; i++) long_job(0); puts("finished"); return 5; }
}"#;

/// Makes the server do all its work, and ends when that is done.
const LOAD: [&str; 4] = ["--", "sh", "-c", "for fifo in 1 2 3 4; do : > $fifo; done; echo loaded"];

/// A scratch folder, if there is a C compiler and ordinary users may sample only user code.
fn empty_folder() -> Option<Folder> {
    let is_usual = Machine::live().unwrap().paranoid == Some(2);
    (needs("perf_event_paranoid of 2", is_usual) && needs_program("cc")).then(Folder::new)
}

/// One with [`PROGRAM`] in it as `app`.
fn folder() -> Option<Folder> {
    let folder = empty_folder()?;
    fs::write(folder.join("app.c"), PROGRAM).unwrap();
    folder.run("cc", "-O1 -g -pthread app.c -o app").ok();
    folder.run("mkfifo", "-m 666 1 2 3 4").ok();
    Some(folder)
}

fn hwtally(folder: &Folder, line: &str) -> Command {
    let mut command = folder.unprivileged();
    command.args(line.split(' '));
    command
}

/// `app serve`, as the user that hwtally is run as.
struct Server(Child);

impl Server {
    fn start(folder: &Folder, args: &[&str]) -> Self {
        let mut command = folder.command(folder.join("app"));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.arg("serve").args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = Self(command.spawn().unwrap());
        server.0.stdout.as_mut().unwrap().read_exact(&mut [0; 6]).unwrap();
        server
    }

    /// Runs `line` on a new server while that works.
    fn measured(folder: &Folder, args: &[&str], line: &str) -> Run {
        let mut server = Self::start(folder, args);
        let run = Run::of(hwtally(folder, &format!("{line} -p {}", server.0.id())).args(LOAD));
        assert!(server.0.try_wait().unwrap().is_none(), "the server must run on");
        run
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The number under `key` in the first row that has the string `name`, else 0.
fn figure(rows: &Value, name: &str, key: &str) -> f64 {
    let is_named = |row: &&Value| row.as_object().unwrap().values().any(|value| value == name);
    rows.as_array().unwrap().iter().find(is_named).map_or(0.0, |row| row[key].as_f64().unwrap())
}

/// The shares of the functions and of the unsampled time must make up the whole.
fn assert_accounted_for(result: &Value) {
    let rows = ["functions", "unsampled"].map(|key| result[key].as_array().unwrap());
    let sum: f64 = rows.into_iter().flatten().map(|row| row["cpu_percent"].as_f64().unwrap()).sum();
    assert!((sum - 100.0).abs() < 0.01, "{sum}: {result}");
}

#[test]
fn run_attaches_to_children_and_grandchildren_old_and_new() {
    let Some(folder) = folder() else { return };
    let result = Server::measured(&folder, &[], "run --format json").ok().says("loaded").json();
    for job in ["child_job", "grandchild_job", "later_job"] {
        assert!(figure(&result["functions"], job, "cpu_percent") > 15.0, "{job}: {result}");
    }
    // The server's time, and not the command's.
    assert!(result["time"]["user_ns"].as_f64().unwrap() > 200e6, "{result}");
    assert!(figure(&result["counts"]["events"], "task-clock", "raw") > 290e6, "{result}");
    assert!(!result["warnings"].to_string().contains("child processes"), "{result}");
    assert_accounted_for(&result);
}

#[test]
fn mem_and_c2c_attach_likewise_and_take_the_same_flags() {
    let Some(folder) = folder().filter(|_| DECODES) else { return };
    for command in ["mem", "c2c"] {
        let line = format!("{command} --format json --recording {command}.data");
        assert_eq!(Server::measured(&folder, &[], &line).ok().says("loaded").json()["schema"], 1);
        let report = folder.hwtally(&format!("report -i {command}.data")).ok();
        report.prints(" child_job").prints("grandchild_job").prints("later_job");

        let line = format!("{command} --format json -o result --recording other -- ./app long");
        Run::of(&mut hwtally(&folder, &line)).exits(5).prints("finished");
        serde_json::from_slice::<Value>(&fs::read(folder.join("result")).unwrap()).unwrap();
        assert!(!folder.join("perf.data").exists());
    }
}

#[test]
fn record_leaves_existing_children_out_as_perf_does() {
    let Some(folder) = folder() else { return };
    Server::measured(&folder, &[], "record").ok().says("record them too");
    assert!(!folder.hwtally("report").ok().prints("later_job").stdout.contains("child_job"));
}

#[test]
fn a_child_that_may_not_be_measured_is_named_and_the_rest_are_sampled() {
    let Some(folder) = folder() else { return };
    Server::measured(&folder, &["secret"], "run").ok().prints("later_job").says("run as root");
}

#[test]
fn ctrl_c_ends_the_measurement_and_not_the_server() {
    let Some(folder) = folder() else { return };
    let mut server = Server::start(&folder, &[]);
    let mut command = hwtally(&folder, &format!("run -o result -p {}", server.0.id()));
    let mut run = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Ctrl-C")));
    Run::of(folder.command(LOAD[1]).args(&LOAD[2..])).ok();
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    lines.for_each(drop);
    assert!(run.wait().unwrap().success());
    assert!(fs::read_to_string(folder.join("result")).unwrap().contains("grandchild_job"));
    assert!(server.0.try_wait().unwrap().is_none());
}

#[test]
fn a_missing_target_is_refused() {
    let folder = Folder::new();
    for command in ["run", "mem", "c2c"] {
        folder.hwtally(&format!("{command} -p 999999999")).exits(1).says("no process 999999999");
        folder.hwtally(&format!("{command} --format json")).exits(2);
    }
}

#[test]
fn kernel_time_that_cannot_be_sampled_is_the_hottest_row() {
    let Some(folder) = folder() else { return };
    let result = Run::of(&mut hwtally(&folder, "run --format json ./app kernel")).ok().json();
    assert!(figure(&result["unsampled"], "kernel", "ns") > 160e6, "{result}");
    assert!(result["time"]["unsampled_ns"].as_f64().unwrap() > 160e6, "{result}");
    assert_accounted_for(&result);
    for flags in ["", " -F 10"] {
        let run = Run::of(&mut hwtally(&folder, &format!("run{flags} ./app kernel"))).ok();
        run.prints("of the CPU time is in the kernel").prints("[kernel]");
    }
}

#[test]
fn short_threads_are_sampled_or_at_a_fixed_rate_shown() {
    let Some(folder) = folder() else { return };
    let run = |flags| Run::of(&mut hwtally(&folder, &format!("run {flags} ./app short"))).ok();
    let result = run("-F 1999 --format json").json();
    assert!(figure(&result["functions"], "long_job", "cpu_percent") < 30.0, "{result}");
    assert!(figure(&result["unsampled"], "short-threads", "cpu_percent") > 25.0, "{result}");
    assert_accounted_for(&result);

    // The truth is three to one.
    let result = run("--format json").json();
    let [short, long] =
        ["short_job", "long_job"].map(|f| figure(&result["functions"], f, "percent"));
    assert!(short > long / 2.0, "{result}");
    assert_accounted_for(&result);
}

/// Runs `line`, whose file can no longer grow once it has samples. The program then works on.
fn fill_the_disk_under(folder: &Folder, line: &str) -> Run {
    folder.run("rm", "-f full perf.data").ok();
    let mut command = folder.command("prlimit");
    command
        .args(["--fsize=1000000000", BINARY])
        .args(line.split(' '))
        .args(["--", "./app", "long", "full"]);
    let recorder = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_samples = |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        folder.hwtally("script -F ip,sym").stdout.contains("long_job")
    };
    let is_ready = (0..600).any(has_samples);
    let size = fs::metadata(folder.join("perf.data")).map_or(0, |it| it.len());
    folder.run("prlimit", &format!("--pid {} --fsize={size}", recorder.id()));
    fs::write(folder.join("full"), "").unwrap();
    let run = Run::from(recorder.wait_with_output().unwrap());
    assert!(is_ready, "{run:?}");
    run
}

#[test]
fn a_full_disk_lets_the_program_finish_and_gives_a_partial_result() {
    let Some(folder) = folder().filter(|_| DECODES && needs_program("prlimit")) else { return };
    let limited = |line: &str| {
        let run = fill_the_disk_under(&folder, line);
        run.exits(5).says("the result is partial")
    };
    limited("run").prints("finished").prints("partial").prints("long_job").prints("[not recorded]");
    limited("mem").prints("finished").prints("long_job");
    let result = limited("run --format json").says("finished").json();
    assert_eq!(result["partial"], true);
    assert_eq!(result["sharing"]["conclusion"], "cannot-tell");
    assert!(figure(&result["unsampled"], "not-recorded", "ns") > 200e6, "{result}");
    assert_accounted_for(&result);
    assert_eq!(limited("c2c --format json").says("finished").json()["conclusion"], "cannot-tell");
    folder.hwtally("c2c report --fail-on-sharing").exits(1).says("cannot tell");

    // With nothing to wait for, it ends by itself.
    let mut shell = folder.command("sh").args(["-c", "while :; do :; done"]).spawn().unwrap();
    let run = folder.run("prlimit", &format!("--fsize=40000 {BINARY} run -p {}", shell.id()));
    let has_survived = shell.try_wait().unwrap().is_none();
    shell.kill().unwrap();
    shell.wait().unwrap();
    run.ok().prints("partial");
    assert!(has_survived);
}
