//! `hwtally stat` on the running kernel, against planted counts and against perf.

mod common;

use std::process::{Child, Command, Stdio};

use common::{BINARY, Folder, Run, is_root, needs, needs_program};
use serde_json::Value;

/// No kernel has it, so it stands for a hardware event in a machine without a PMU.
const LACKING: &str = "software/config=999/";
const FIVE_SLEEPS: &str = "sh -c 'for i in 1 2 3 4 5; do sleep 0.01; done'";

/// Writes `a` to `f` 10 to 60 times each, and calls `step` 25 times.
const WRITER: &str = "
volatile long a, b, c, d, e, f;
__attribute__((noinline)) void step(void) { __asm__ volatile(\"\"); }
int main(void) {
    for (int i = 0; i < 60; i++) {
        if (i < 10) a = i; if (i < 20) b = i; if (i < 30) c = i;
        if (i < 40) d = i; if (i < 50) e = i; f = i;
        if (i < 25) step();
    }
}";

fn folder() -> Option<Folder> {
    let folder = Folder::new();
    needs("perf events", folder.hwtally("stat -x, -e task-clock true").stderr.contains("CPUs"))
        .then_some(folder)
}

fn stat(folder: &Folder, line: &str) -> Value {
    folder.hwtally(&format!("stat --format json {line}")).ok().json()
}

fn unprivileged(folder: &Folder, line: &str) -> Run {
    Run::of(folder.unprivileged().args(shlex::split(line).into_iter().flatten()))
}

fn values(document: &Value) -> Vec<Option<u64>> {
    document["events"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|event| event["value"].as_u64())
        .collect()
}

fn says(value: &Value, text: &str) -> bool {
    value.to_string().contains(text)
}

fn with_writer(flags: &str) -> Option<Folder> {
    let folder = folder().filter(|_| needs_program("cc"))?;
    needs("breakpoints on code", cfg!(target_arch = "x86_64")).then_some(())?;
    std::fs::write(folder.join("writer.c"), WRITER).ok()?;
    folder.run("cc", &format!("-O1 {flags} -o writer writer.c")).ok();
    Some(folder)
}

fn paranoid_is_2() -> bool {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    needs("perf_event_paranoid=2", level.is_ok_and(|level| level.trim() == "2"))
}

/// A process of ours that has gone to sleep for good.
struct Sleeper(Child);

impl Sleeper {
    fn new() -> Self {
        let child = Command::new("cat").stdin(Stdio::piped()).spawn().expect("cat");
        let is_asleep = || {
            std::fs::read_to_string(format!("/proc/{}/stat", child.id()))
                .is_ok_and(|s| s.contains(") S "))
        };
        while !is_asleep() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        Self(child)
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn a_lacking_event_has_a_marker_and_a_cause_and_the_others_still_count() {
    let Some(folder) = folder() else { return };
    let line = format!("-e {LACKING},cycles,task-clock true");
    folder.hwtally(&format!("stat {line}")).ok().says("<not supported>").says("no such event");
    for document in [
        stat(&folder, &line),
        unprivileged(&folder, &format!("stat --format json {line}")).ok().json(),
    ] {
        let [lacking, cycles, clock] = [0, 1, 2].map(|index| &document["events"][index]);
        assert!(lacking["value"].is_null() && lacking["status"] == "not-supported");
        assert!(
            cycles["value"].is_u64()
                || says(&cycles["reason"], "PMU") && cycles["remedy"].is_string()
        );
        assert!(clock["value"].as_f64() > Some(0.0) || clock["pmu"].is_string());
    }
}

#[test]
fn a_typo_gets_a_suggestion_and_runs_nothing() {
    let folder = Folder::new();
    folder.hwtally("stat -e cylces touch ran").exits(2).says("did you mean 'cycles'");
    assert!(!folder.join("ran").exists());
}

#[test]
fn a_metric_has_a_value_or_the_true_cause() {
    let Some(folder) = folder() else { return };
    let metric = &stat(&folder, "-M ipc true")["metrics"][0];
    assert_eq!(metric["name"], "ipc");
    assert!(metric["value"].is_f64() || says(&metric["reason"], "PMU"), "{metric}");
}

#[test]
fn a_groups_member_at_fault_is_named_with_a_split() {
    let Some(folder) = folder() else { return };
    let document = stat(&folder, &format!("-e {{task-clock,{LACKING},page-faults}} true"));
    assert!(matches!(values(&document)[1..], [None, Some(1..)]), "{document}");
    assert!(says(&document["warnings"], &format!("{{task-clock,page-faults}},{LACKING}")));
}

#[test]
fn an_ordinary_user_sees_true_context_switches_and_no_false_migrations() {
    let Some(folder) = folder().filter(|_| paranoid_is_2()) else { return };
    let line =
        format!("stat --format json -e context-switches,cpu-migrations,page-faults {FIVE_SLEEPS}");
    let document = unprivileged(&folder, &line).ok().json();
    assert!(matches!(values(&document)[..], [Some(10..), None, Some(1..)]), "{document}");
    assert!(says(&document["events"][1]["reason"], "perf_event_paranoid is 2"));
    assert_eq!(document["events"][2]["user_only"], true);
}

#[test]
fn permissions_and_limits_are_told_apart() {
    let Some(folder) = folder().filter(|_| paranoid_is_2()) else { return };
    unprivileged(&folder, "stat -e page-faults:k true").exits(1).says("perf_event_paranoid=1");
    if is_root() {
        let sleeper = Sleeper::new();
        let run = unprivileged(&folder, &format!("stat -p {} true", sleeper.0.id()));
        assert!(!run.exits(1).says("another user").stderr.contains("paranoid"));
    }
    let many: Vec<_> =
        (1..40).map(|period| format!("software/config=2,period={period}000/")).collect();
    let under = |limit| {
        let line = format!(
            "-c 'ulimit {limit} 24; exec \"$0\" \"$@\"' {BINARY} stat --format json -e {} sh -c 'ulimit -n'",
            many.join(",")
        );
        folder.run("sh", &line).ok().says("24\n").json()
    };
    assert!(values(&under("-Sn")).iter().all(Option::is_some));
    assert!(says(&under("-n")["events"][38]["reason"], "24 open files"));
}

#[test]
fn a_program_whose_exec_drops_the_counters_is_not_counted_as_zero() {
    let Some(folder) = folder() else { return };
    folder.run("install", "-m 111 /bin/true unreadable").ok();
    let document =
        unprivileged(&folder, "stat --format json -e page-faults ./unreadable").ok().json();
    assert!(values(&document) == [None] && says(&document["warnings"], "setuid"), "{document}");
}

#[test]
fn clocks_own_up_to_not_being_filtered() {
    let Some(folder) = folder() else { return };
    folder.hwtally("stat -e task-clock:u true").ok().says("does not filter this event");
}

#[test]
fn an_idle_task_counts_zero_in_each_interval() {
    let Some(folder) = folder() else { return };
    let sleeper = Sleeper::new();
    let pid = sleeper.0.id();
    let document =
        stat(&folder, &format!("-I 10 --interval-count 3 -e page-faults --per-thread -p {pid}"));
    let intervals = document["intervals"].as_array().unwrap();
    assert_eq!(intervals.iter().map(values).collect::<Vec<_>>(), [[Some(0)]; 3]);
    assert!(intervals[0]["events"][0]["tid"] == pid && intervals[0]["events"][0]["comm"] == "cat");
}

#[test]
fn the_programs_status_is_ours() {
    let Some(folder) = folder() else { return };
    folder.hwtally("stat sh -c 'exit 7'").exits(7).says("task-clock");
    folder.hwtally("stat sh -c 'kill -SEGV $$'").exits(139).says("SIGSEGV");
    folder.hwtally("stat no-such-program").exits(1).says("cannot run 'no-such-program'");
    folder.hwtally("stat -p 4194305").exits(1).says("no process 4194305");
    folder.hwtally("stat --timeout 20 sleep 100").ok().says("task-clock");
}

#[test]
fn a_script_with_no_interpreter_line_gets_all_of_a_long_argument_list() {
    let Some(folder) = folder() else { return };
    folder.run("sh", "-c 'echo echo \\$# > count; chmod +x count'").ok();
    let arguments = " x".repeat(100_000);
    folder.hwtally(&format!("stat ./count{arguments}")).ok().prints("100000\n");
}

#[test]
fn the_program_starts_with_the_signals_and_descriptors_that_it_would_have_alone() {
    let Some(folder) = folder() else { return };
    let report = "sh -c 'grep -e SigBlk -e SigIgn /proc/self/status; ls /proc/self/fd'";
    let signals = "--default-signal --ignore-signal=HUP,QUIT --block-signal=USR1";
    let alone = folder.run("env", &format!("{signals} {report}")).ok().stdout;
    assert_eq!(folder.run("env", &format!("{signals} {BINARY} stat {report}")).ok().stdout, alone);
}

#[test]
fn a_failed_run_stops_the_repeats_and_is_left_out() {
    let Some(folder) = folder() else { return };
    let line = "stat --format json -r 5 sh -c 'echo >> runs; test $(wc -l < runs) != 3'";
    let document = folder.hwtally(line).exits(1).says("run 3 of 5 failed").json();
    assert_eq!(document["runs"], 2);
    assert_eq!(std::fs::read(folder.join("runs")).unwrap().len(), 3);
}

#[test]
fn a_signal_to_us_reaches_the_program_and_the_counts_are_still_written() {
    let Some(folder) = folder() else { return };
    folder.hwtally("stat sh -c 'kill -INT $PPID; exec sleep 100'").exits(130).says("task-clock");
}

#[test]
fn a_signal_ends_a_background_job_that_began_by_ignoring_it() {
    let Some(folder) = folder() else { return };
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let program = format!("sh -c 'kill -{signal} $PPID; exec sleep 20'");
        let line = format!("--ignore-signal={signal} {BINARY} stat {program}");
        folder.run("env", &line).exits(status).says("task-clock");
    }
}

#[test]
fn a_program_that_ends_within_the_delay_is_not_counted_as_zero() {
    let Some(folder) = folder() else { return };
    let event = &stat(&folder, "-D 100000 -e page-faults true")["events"][0];
    assert!(event["value"].is_null() && says(&event["reason"], "ended before"));
}

#[test]
fn breakpoints_take_symbols_wherever_the_program_is_loaded() {
    for flags in ["-fPIE -pie", "-no-pie"] {
        let Some(folder) = with_writer(flags) else { return };
        let line = "stat --format json -e mem:b:w:u,mem:step:x,mem:step -r 2 ./writer";
        for run in [folder.hwtally(line), unprivileged(&folder, line)] {
            assert_eq!(values(&run.ok().json()), [Some(20), Some(25), Some(25)]);
        }
        folder.hwtally("stat -e mem:nothing ./writer").exits(1).says("no symbol 'nothing'");
    }
}

#[test]
fn rerun_counts_more_breakpoints_than_there_are_registers() {
    let Some(folder) = with_writer("") else { return };
    let events = "-e mem:a:w:u,mem:b:w:u,mem:c:w:u,mem:d:w:u,mem:e:w:u,mem:f:w:u ./writer";
    let document = stat(&folder, events);
    assert!(says(&document["events"][5]["reason"], "breakpoint register"), "{document}");
    let document = stat(&folder, &format!("--rerun {events}"));
    assert_eq!(values(&document), [10, 20, 30, 40, 50, 60].map(Some));
    assert_eq!(document["passes"], 2);
}

#[test]
fn tracepoints_count_exactly_with_filters_and_children() {
    let Some(folder) = folder() else { return };
    let mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing";
    let in_namespace = |line: &str| {
        Run::of(folder.command("unshare").args(["-m", "sh", "-c", &format!("{mount}; {line}")]))
    };
    if !needs(
        "tracefs",
        is_root() && in_namespace("ls /sys/kernel/tracing/events/syscalls").code == Some(0),
    ) {
        return;
    }
    let dd = "dd if=/dev/zero of=/dev/null status=none";
    let event = "-e syscalls:sys_enter_write";
    let stat = |flags| {
        let program = format!("sh -c '{dd} bs=1 count=100; {dd} bs=2 count=30; true'");
        let line = format!(
            "{BINARY} stat --format json {flags} {event} {event} --filter 'count == 2' {program}"
        );
        values(&in_namespace(&line).ok().json())
    };
    assert_eq!(stat(""), [Some(130), Some(30)]);
    assert_eq!(stat("--no-inherit"), [Some(0), Some(0)]);
}

#[test]
fn documents_stay_whole_whatever_the_program_prints_or_the_locale_is() {
    let Some(folder) = folder() else { return };
    let event = "software/config=2,period=1000/";
    let mut command = folder.command(BINARY);
    command.env("LC_ALL", "de_DE.UTF-8").args([
        "stat",
        "--format=csv",
        "-e",
        event,
        "-e",
        "task-clock",
        "echo",
        "hi",
    ]);
    let run = Run::of(&mut command).ok().says("hi");
    let rows: Vec<_> =
        csv::Reader::from_reader(run.stdout.as_bytes()).records().map(Result::unwrap).collect();
    assert!(run.stdout.starts_with("name,value,unit,status,") && &rows[0][0] == event);
    assert!(rows[1][1].parse::<f64>().unwrap() > 0.0);
}

#[test]
fn the_columns_and_keys_are_perfs() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    let sleeper = Sleeper::new();
    let per_thread = format!("--per-thread -p {} true", sleeper.0.id());
    let events = format!("-e task-clock,page-faults,{LACKING}");
    // perf prints no interval at all if the command has ended before it starts to wait.
    for flags in ["true", "-r 2 true", "-I 100000 sleep 1", &per_thread] {
        let both = |layout| {
            let line = format!("stat {layout} {events} {flags}");
            [folder.hwtally(&line), folder.run("perf", &line)].map(|run| run.ok().stderr)
        };
        let [ours, perfs] = both("-x';'").map(|text| text.lines().map(shape).collect::<Vec<_>>());
        assert_eq!(
            ours.iter().map(Vec::len).collect::<Vec<_>>(),
            perfs.iter().map(Vec::len).collect::<Vec<_>>()
        );
        if flags != per_thread {
            assert_eq!(ours, perfs, "{flags}");
        }
        let keys = |line: &str| {
            line.split("\" : ").map(|part| part.rsplit('"').next().unwrap().to_owned()).collect()
        };
        let [ours, perfs] = both("-j");
        ours.lines().for_each(|line| _ = serde_json::from_str::<Value>(line).unwrap());
        let [ours, perfs] =
            [ours, perfs].map(|text| text.lines().map(keys).collect::<Vec<Vec<_>>>());
        assert_eq!(ours, perfs, "{flags}");
    }
}

/// A line's columns, with each number reduced to how many decimals it has.
fn shape(line: &str) -> Vec<String> {
    let column = |text: &str| match text.trim().trim_end_matches('%') {
        number if number.parse::<f64>().is_ok() => {
            format!("{:?}", number.split_once('.').map(|(_, decimals)| decimals.len()))
        }
        rate if rate.ends_with("/sec") => "/sec".to_owned(),
        other => other.to_owned(),
    };
    line.split(';').map(column).collect()
}

#[test]
fn flags_that_make_no_sense_together_are_wrong_usage() {
    let folder = Folder::new();
    for (line, complaint) in [
        ("-A true", "add -a or -C"),
        ("--per-thread true", "needs -p"),
        ("--filter x -e cs true", "must follow"),
        ("-e cs --filter x true", "is for tracepoints"),
        ("-e cs/call-graph=fp/ true", "is for sampling"),
        ("-G a,b,c -e cs,faults true", "--for-each-cgroup"),
        ("-C 3-1 true", "not a list of CPUs"),
        ("--bpf-counters true", "--bpf-counters"),
    ] {
        folder.hwtally(&format!("stat {line}")).exits(2).says(complaint);
    }
}
