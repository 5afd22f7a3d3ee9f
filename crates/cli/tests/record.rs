//! `record` on the running kernel: what it writes, and how it ends when things go wrong.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

mod common;

mod record {
    mod attaching;
    mod run;
}

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use common::{BINARY, Folder, Run, is_root, needs, needs_program};
use hwtally_events::Machine;
use hwtally_format::attr::{Attr, SampleType, kind};
use hwtally_format::feature::Feature;
use hwtally_format::spe;
use hwtally_format::write::{AuxBuffer, Description, Event, Records};
use hwtally_linux::{AttachPoint, Fallbacks, Linux};
use rustix::process::{Pid, Signal, kill_process};

/// A few hundredths of a second of work, for any shell.
const SPIN: &str = "sh -c 'i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done'";
const SPIN_FOR_EVER: &str = "sh -c 'echo $$; while :; do :; done'";

/// Whether sharing can be inferred from this machine's instructions.
const DECODES: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// Writes to `hits` a given number of times in each of two threads, the second of which outlives
/// the first. With a further argument it says so and waits for its input to close before it starts.
const PROGRAM: &str = r"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
volatile long hits, sink;
static long rounds;
static pthread_t first;
__attribute__((noinline)) void inner(void) { for (int i = 0; i < 50000; i++) sink += i; hits = 1; }
__attribute__((noinline)) void outer(void) { for (long i = 0; i < rounds; i++) inner(); sink++; }
void *second(void *unused) { pthread_join(first, 0); outer(); exit(0); }
int main(int count, char **words) {
    pthread_t thread;
    rounds = atol(words[1]);
    first = pthread_self();
    pthread_create(&thread, 0, second, 0);
    if (count > 2) { putchar(10); fflush(stdout); getchar(); }
    outer();
    pthread_exit(0);
}";

/// A scratch folder, if this user may sample at all.
fn folder() -> Option<Folder> {
    let clock = Attr { kind: kind::SOFTWARE, ..Attr::default() };
    needs("perf_event_open", opens(&clock)).then(Folder::new)
}

fn opens(attr: &Attr) -> bool {
    hwtally_linux::open(&Linux, attr, Fallbacks::ALL, &AttachPoint::THIS_THREAD, None).is_ok()
}

fn paranoid() -> i32 {
    Machine::live().unwrap().paranoid.unwrap()
}

/// A scratch folder, if any user may sample.
fn folder_for_all() -> Option<Folder> {
    folder().filter(|_| needs("perf_event_paranoid of 2 at most", paranoid() <= 2))
}

/// A scratch folder with [`PROGRAM`] in it as `app`.
fn with_program(flags: &str) -> Option<Folder> {
    let folder = folder().filter(|_| needs_program("cc"))?;
    fs::write(folder.join("app.c"), PROGRAM).unwrap();
    folder.run("cc", &format!("{flags} -pthread app.c -o app")).ok();
    Some(folder)
}

/// The number that stands before `noun` in a message.
#[track_caller]
fn number_before(noun: &str, message: &str) -> u64 {
    let (before, _) = message.split_once(noun).unwrap_or_else(|| panic!("{noun:?}: {message}"));
    before.split_whitespace().last().unwrap().replace(',', "").parse().unwrap()
}

fn written(run: &Run) -> u64 {
    number_before(" sample", run.stderr.split_once("wrote").unwrap().1)
}

fn samples(folder: &Folder) -> u64 {
    let report = folder.hwtally("report --sort comm --format json").ok().json();
    report["events"].as_array().unwrap().iter().map(|e| e["samples"].as_u64().unwrap()).sum()
}

fn perf_script(folder: &Folder, flags: &str) -> Vec<String> {
    let printed = folder.run("perf", &format!("script {flags}")).ok().stdout;
    printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn spawn(folder: &Folder, program: &str, line: &str) -> Child {
    let mut command = folder.command(program);
    command.args(shlex::split(line).unwrap());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn first_line(stream: &mut impl Read) -> String {
    let mut line = String::new();
    BufReader::with_capacity(1, stream).read_line(&mut line).unwrap();
    line.trim().to_owned()
}

fn finish(child: Child) -> Run {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|b| String::from_utf8_lossy(&b).into());
    Run { code: output.status.code(), stdout, stderr }
}

fn signal(pid: &str, signal: Signal) {
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), signal).unwrap();
}

/// Waits until the recording in progress has samples.
fn await_samples(folder: &Folder) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while folder.hwtally("script -F ip").stdout.is_empty() {
        assert!(Instant::now() < deadline, "no samples were flushed");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The samples of `inner` in each thread, as perf names them.
fn inner_by_thread(folder: &Folder) -> Vec<usize> {
    let mut lines = perf_script(folder, "-G -F tid,ip,sym");
    lines.retain(|line| line.ends_with(" inner"));
    let tid = |line: &String| line.split(' ').next().map(str::to_owned);
    lines.chunk_by(|a, b| tid(a) == tid(b)).map(<[String]>::len).collect()
}

#[test]
fn every_form_holds_the_samples_that_were_announced_for_both_readers() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    for flags in ["", "-z", "-gz3", "-e cpu-clock,page-faults -m 8", "-B -c 100000 -k mono"] {
        let count = written(&folder.hwtally(&format!("record {flags} {SPIN}")).ok());
        assert!(count > 0);
        assert_eq!(samples(&folder), count, "{flags}");
        assert_eq!(perf_script(&folder, "-F time").len() as u64, count, "{flags}");
    }
    let piped =
        format!("-c \"{BINARY} record -z -o - sh -c 'echo noise; ls -R /usr/bin' >perf.data\"");
    let count = written(&folder.run("sh", &piped).ok().says("noise"));
    assert_eq!((samples(&folder), perf_script(&folder, "-F time").len() as u64), (count, count));
}

#[test]
fn a_clock_that_stands_in_for_cycles_is_named_on_stderr_and_in_the_file() {
    let Some(folder) = folder() else { return };
    let run = folder.hwtally(&format!("record -e cycles {SPIN}")).ok();
    let report = folder.hwtally("report --format json").ok().json();
    let stood_in = report["events"][0]["name"].as_str().unwrap().starts_with("cpu-clock");
    assert_eq!(run.stderr.contains("in place of cycles"), stood_in);
    // It is said once. Reports name the event.
    assert!(!report["warnings"].to_string().contains("in place of cycles"));
}

#[test]
fn the_file_is_private_and_the_previous_one_is_kept() {
    let Some(folder) = folder() else { return };
    fs::write(folder.join("perf.data"), "earlier").unwrap();
    folder.hwtally("record ./absent").exits(1).says("cannot run './absent'");
    folder.hwtally("record -e cylces true").exits(2).says("cycles");
    assert_eq!(fs::read(folder.join("perf.data")).unwrap(), b"earlier");

    folder.hwtally("record sh -c 'exit 7'").exits(7);
    assert_eq!(fs::read(folder.join("perf.data.old")).unwrap(), b"earlier");
    assert_eq!(fs::metadata(folder.join("perf.data")).unwrap().permissions().mode() & 0o777, 0o600);
    folder.hwtally("record sh -c 'kill -SEGV $$'").exits(139);
    assert_eq!(folder.hwtally("record -q -N -o /dev/null true").ok().stderr, "");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let Some(folder) = folder() else { return };
    folder.hwtally("record --kcore true").exits(2).says("--kcore");
    folder.hwtally("record -e cpu-clock/overwrite/ true").exits(1).says("'overwrite'");
    folder.hwtally("record -e duration_time true").exits(1).says("duration_time");
    folder.hwtally("record --call-graph lbr true").exits(2).says("dwarf");
    folder.hwtally("record --user-regs=zz true").exits(2).says("'zz'");
    folder.hwtally("record --filter 'x > 1' true").exits(2).says("must follow");
    folder.hwtally("record -e cpu-clock --filter 'x > 1' true").exits(1).says("filter");
    folder.hwtally("record -o absent/perf.data true").exits(1).says("cannot create absent/");
    assert!(!folder.join("perf.data").exists());
}

#[test]
fn an_ordinary_user_gets_stacks_within_the_limit_on_locked_memory() {
    let Some(folder) = folder_for_all().filter(|_| needs_program("prlimit")) else { return };
    let unprivileged = folder.unprivileged();
    let limited = |flags: &str| {
        let mut command = folder.command("prlimit");
        if is_root() {
            std::os::unix::process::CommandExt::uid(&mut command, 65533);
        }
        command.arg("--memlock=0").arg(unprivileged.get_program());
        Run::of(command.args(shlex::split(&format!("record {flags} {SPIN}")).unwrap()))
    };
    for flags in ["-g", "--call-graph dwarf"] {
        assert!(written(&limited(flags).ok()) > 0);
    }
    if paranoid() >= 0 {
        let refused = limited("-m 1G").exits(1).stderr;
        assert!(number_before(" bytes of locked memory", &refused) > 1 << 30);
        assert!(number_before(" are allowed", &refused) < 1 << 30);
    }
}

#[test]
fn a_killed_recorder_leaves_a_file_that_both_readers_take() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    let mut recorder =
        spawn(&folder, BINARY, &format!("record -e cpu-clock/name=tick/u {SPIN_FOR_EVER}"));
    let shell = first_line(recorder.stdout.as_mut().unwrap());
    await_samples(&folder);
    recorder.kill().unwrap();
    signal(&shell, Signal::KILL);
    finish(recorder);
    let events = perf_script(&folder, "-F event");
    assert!(!events.is_empty() && events.iter().all(|event| event == "tick:"), "{events:?}");
    assert_eq!(samples(&folder), events.len() as u64);
    folder.hwtally("report").ok().says("unfinished");
}

#[test]
fn a_full_disk_ends_the_recording_and_keeps_what_fitted() {
    let Some(folder) = folder().filter(|_| needs_program("prlimit")) else { return };
    let line = format!("--fsize=200000 {BINARY} record --call-graph dwarf {SPIN_FOR_EVER}");
    folder.run("prlimit", &line).exits(1).says("cannot write to perf.data").says("can be read");
    assert!(samples(&folder) > 0);
    folder.hwtally("report").ok().says("unfinished");
    folder.hwtally("record -o /dev/full true").exits(1).says("No space left");
}

#[test]
fn a_closed_pipe_ends_the_recording_with_a_message() {
    let Some(folder) = folder() else { return };
    let mut recorder = spawn(&folder, BINARY, &format!("record -o - {SPIN_FOR_EVER}"));
    let mut magic = [0; 8];
    recorder.stdout.take().unwrap().read_exact(&mut magic).unwrap();
    assert_eq!(&magic, b"PERFILE2");
    finish(recorder).exits(1).says("cannot write to standard output");
}

#[test]
fn the_limit_on_open_files_that_is_advised_is_enough() {
    let Some(folder) = folder().filter(|_| needs_program("prlimit")) else { return };
    for command in ["record", "stat"] {
        let events = ["page-faults"; 41].join(",");
        let limited = |limit: u64| {
            folder.run("prlimit", &format!("--nofile={limit} {BINARY} {command} -e {events} true"))
        };
        let needed = number_before(" are needed", &limited(24).stderr);
        assert!(!limited(needed).ok().stderr.contains("open files"));
    }
}

#[test]
fn the_flags_and_rates_that_messages_name_are_real() {
    let Some(folder) = folder() else { return };
    folder.hwtally("run -m 64 -F 99 true").ok();
    folder.hwtally("c2c record --source inferred true").ok();
    let opened = folder.hwtally("evlist -F").ok().stdout;
    let rate = if opened.contains("=401") { "401" } else { "1999" };
    folder.hwtally("evlist -F").ok().prints(&format!("sample_freq={rate}"));
    folder.hwtally("c2c record --help").ok().prints(rate);
}

#[test]
fn a_breakpoint_gives_exactly_the_hits_that_there_were() {
    let watch =
        Attr { kind: kind::BREAKPOINT, bp_type: 2, config1: 4096, config2: 8, ..Attr::default() };
    if !needs("watchpoints", opens(&watch)) {
        return;
    }
    let Some(folder) = with_program("-O1").filter(|_| needs_program("perf")) else { return };
    folder.hwtally("record -e mem:hits/8:w:u ./app 50").ok();
    assert_eq!(inner_by_thread(&folder), [50, 50]);
    folder.hwtally("record -i -e mem:hits/8:w:u ./app 50").ok();
    assert_eq!(inner_by_thread(&folder), [50]);

    // Each CPU counts towards its own next sample, so the remainders are lost.
    let cpus = hwtally_linux::target::online_cpus().unwrap().len() as u64;
    let run = folder.hwtally("record -i -P -c 10 -e mem:hits/8:w:u ./app 200").ok();
    assert!((20u64.saturating_sub(cpus - 1)..=20).contains(&written(&run)), "{run:?}");
    assert!(perf_script(&folder, "-F period").iter().all(|period| period == "10"));
}

#[test]
fn lost_samples_are_counted_even_at_the_very_end() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    let stalled =
        format!("sh -c \"kill -STOP \\$PPID; {}; kill -CONT \\$PPID\"", SPIN.replace('$', "\\$"));
    let run = folder
        .hwtally(&format!("record -e cpu-clock --call-graph dwarf,32768 -m 64K {stalled}"))
        .ok();
    let lost = number_before(" sample", run.stderr.split_once("lost").unwrap().1);
    let events = perf_script(&folder, "--show-lost-events -F time").join("\n");
    let in_file = events.split("PERF_RECORD_LOST lost ").skip(1);
    let in_file = in_file.map(|rest| rest.lines().next().unwrap().parse::<u64>().unwrap());
    assert!(lost > 0 && lost == in_file.sum::<u64>(), "{lost}: {events}");
}

#[test]
fn stacks_that_frame_pointers_cannot_give_are_reported_and_dwarf_gives_them() {
    let has_caller =
        |folder: &Folder| perf_script(folder, "-F ip,sym").iter().any(|l| l.ends_with(" outer"));
    let Some(folder) = with_program("-O0").filter(|_| needs_program("perf")) else { return };
    let run = folder.hwtally("record -e cpu-clock:u -g ./app 200").ok();
    assert!(!run.stderr.contains("frame pointers") && has_caller(&folder), "{run:?}");

    // Other architectures keep a chain of frames whatever the flag says.
    if cfg!(target_arch = "x86_64") {
        let folder = with_program("-O1 -fomit-frame-pointer").unwrap();
        folder.hwtally("record -e cpu-clock:u -g ./app 200").ok().says("--call-graph dwarf");
        let run = folder.hwtally("record -e cpu-clock:u --call-graph dwarf ./app 200").ok();
        assert!(!run.stderr.contains("frame pointers") && has_caller(&folder), "{run:?}");
    }
}

#[test]
fn each_flag_puts_its_field_in_the_samples() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    let flags = "-d -W --sample-cpu --user-regs -I --data-page-size --code-page-size -R";
    folder.hwtally(&format!("record -e page-faults -c 1 {flags} --switch-events sleep 0.01")).ok();
    let fields = "addr,data_src,weight,cpu,uregs,iregs,data_page_size,code_page_size";
    let lines = perf_script(&folder, &format!("--show-switch-events -F {fields}"));
    assert!(lines.iter().any(|line| line.contains("PERF_RECORD_SWITCH OUT")));
    assert!(lines.iter().any(|line| line.matches("ABI:2").count() == 2), "{lines:?}");
}

#[test]
fn a_delay_leaves_out_the_start_but_not_its_mappings() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    assert_eq!(written(&folder.hwtally(&format!("record -D 600000 {SPIN}")).ok()), 0);
    let recorder = spawn(&folder, BINARY, &format!("record -e cpu-clock:u -D 20 {SPIN_FOR_EVER}"));
    await_samples(&folder);
    signal(&recorder.id().to_string(), Signal::TERM);
    finish(recorder).exits(128 + 15);
    assert!(perf_script(&folder, "-F ip,dso").iter().all(|line| !line.contains("[unknown]")));
}

#[test]
fn a_leader_s_samples_carry_the_counts_of_its_group() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    folder.hwtally(&format!("record -e {{cpu-clock,task-clock}}:S {SPIN}")).ok().says("with :S");
    folder.run("perf", "evlist --group").ok().prints("{cpu-clock");
    assert!(perf_script(&folder, "-F event").iter().any(|event| event.starts_with("task-clock")));
}

#[test]
fn tracepoints_are_filtered_and_carry_their_formats() {
    let Some(folder) = folder().filter(|_| needs_program("perf")) else { return };
    if !needs("root and tracefs", is_root() && Machine::live().unwrap().tracefs().is_ok()) {
        return;
    }
    let events =
        "-e sched:sched_process_exit -e sched:sched_process_exec --filter 'filename ~ \"*/env\"'";
    folder.hwtally(&format!("record {events} sh -c '/usr/bin/env true; exit'")).ok();
    let mut lines = perf_script(&folder, "-F event,trace");
    lines.retain(|line| line.contains("_exec"));
    assert!(lines.len() == 1 && lines[0].contains("filename=/usr/bin/env"), "{lines:?}");
    assert_eq!(samples(&folder), 3);
}

#[test]
fn memory_recordings_name_their_source() {
    let Some(folder) = folder() else { return };
    for command in ["mem record", "c2c record -u -- -F 3000"] {
        let run = folder.hwtally(&format!("{command} {SPIN}")).ok();
        let source =
            run.stderr.lines().find_map(|line| line.split_once("memory source: ")).unwrap().1;
        folder.hwtally("report").ok().says(source);
    }
    folder.hwtally(&format!("mem -t load record --source inferred {SPIN}")).ok().says("no effect");
    folder.hwtally("evlist -v").ok().prints("CALLCHAIN");
    folder.hwtally(&format!("mem record --source inferred --user-regs {SPIN}")).ok();
    folder.hwtally("evlist -v").ok().prints("REGS_USER");
}

#[test]
fn an_spe_recording_leads_to_a_verdict() {
    const LINE: u64 = 0xaaaa_0000_1000;
    let (load, store, from_a_peer) = (0, 1, 9);
    let attr = Attr { kind: 8, sample_type: SampleType::IDENTIFIER, ..Attr::default() };
    let mut description = Description::new("aarch64", vec![Event::new("arm_spe_0//", attr, 1)]);
    description.features.text(Feature::CPUID, "0x00000000410fd0c0");
    let mut records = Records::new(&attr, 1);
    records.aux_info(spe::AUX_KIND, &[8, 1]).task(70, 70).exec("app").task(70, 71).fork(70, 70);
    for (cpu, tid) in [(0, 70u32), (1, 71)] {
        let access = |operation: u8| {
            let (pc, address) = (0x40_0000 + u64::from(operation) * 4, LINE + u64::from(cpu) * 8);
            let packets: [&[u8]; 7] = [
                &[0xb0],
                &pc.to_le_bytes(),
                &[0x65],
                &tid.to_le_bytes(),
                &[0x49, operation, 0x98, 90, 0, 0xb2],
                &address.to_le_bytes(),
                &[0x43, from_a_peer, 0x01],
            ];
            packets.concat()
        };
        let buffer = [access(load), access(store)].concat().repeat(50);
        records.aux(&AuxBuffer {
            parts: [&buffer, &[]],
            ring: cpu,
            cpu: Some(cpu),
            ..AuxBuffer::default()
        });
    }
    let folder = Folder::new();
    fs::write(folder.join("perf.data"), description.to_file(records.as_bytes()).unwrap()).unwrap();
    let result = folder.hwtally("c2c report --format json").ok().json();
    assert_eq!(
        (&result["totals"]["loads"], &result["totals"]["stores"]),
        (&100.into(), &100.into())
    );
    assert_eq!(result["lines"][0]["address"], format!("{LINE:#x}"));
    assert_eq!(result["lines"][0]["verdict"], "false-sharing");
}
