//! The tools that record, and that read `perf script`.

use regex_lite::Regex;
use rustix::process::Signal;

use super::{Linked, wait_until};
use crate::common::{Folder, needs_program};

/// Folds `script`'s output by the rules of stackcollapse-perf.pl and inferno: each sample's
/// command, then its functions from the outside in.
#[track_caller]
fn folded(script: &str) -> Vec<String> {
    let header = Regex::new(r"^(\S.*?)\s+(\d+)/*(\d+)*\s+.*\d+\.\d+:.*\S+: *$").unwrap();
    let frame = Regex::new(r"^\s+\w+ (.+?)(\+0x[\da-f]+)? \((.*)\)$").unwrap();
    let fold = |sample: &str| {
        let (first, rest) = sample.split_once('\n').unwrap_or((sample, ""));
        let command = &header.captures(first).unwrap_or_else(|| panic!("{first:?}"))[1];
        let frames = rest.lines().rev().filter(|line| line.starts_with('\t'));
        let name = |line| frame.captures(line).unwrap_or_else(|| panic!("{line:?}"))[1].to_owned();
        format!("{command};{}", Vec::from_iter(frames.map(name)).join(";"))
    };
    script.split_terminator("\n\n").map(fold).collect()
}

#[track_caller]
fn assert_mostly_hot(script: &str) {
    let stacks = folded(script);
    let hot =
        stacks.iter().filter(|stack| stack.starts_with("app;") && stack.contains(";main;hot"));
    assert!(2 * hot.count() > stacks.len(), "{stacks:#?}");
}

/// For the tools that parse the file themselves, perf stands in as the independent reader.
#[track_caller]
fn assert_perf_finds_hot(linked: &Linked, file: &str) {
    linked.sh(&format!("perf report -i {file} --sort sym")).prints("[.] hot");
    if needs_program("perf") {
        linked.0.run("perf", &format!("script -G -F ip,sym -i {file}")).ok().prints(" hot\n");
    }
}

#[test]
fn cargo_flamegraph_and_inferno_fold_the_stacks() {
    let Some(linked) = Linked::with_app() else { return };
    for flags in [
        "-F 997 --call-graph dwarf,64000 -g -o perf.data",
        "-F 997 --call-graph dwarf,64000 -g -z=3 -o perf.data",
        "--call-graph dwarf",
    ] {
        linked.sh(&format!("perf record {flags} ./app"));
        assert_mostly_hot(&linked.sh("perf script --force -i perf.data").stdout);
    }
    assert_mostly_hot(&linked.sh("perf script --force --no-inline -i perf.data").stdout);
}

#[test]
fn stackcollapse_reads_its_choices_of_fields() {
    let Some(linked) = Linked::with_app() else { return };
    linked.sh("perf record -g --sample-cpu ./app");
    assert_mostly_hot(&linked.sh("perf script").stdout);
    assert_mostly_hot(
        &linked.sh("perf script -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace").stdout,
    );
    let lines = linked.sh("perf script -F+srcline").stdout;
    assert!(
        Regex::new(r" hot\+0x\w+ \(.*/app\)\n  app.c:3\n").unwrap().is_match(&lines),
        "{lines}"
    );
}

#[test]
fn a_running_process_is_recorded_for_a_time_or_until_interrupted() {
    let Some(linked) = Linked::with_app() else { return };
    let app = linked.spawn_app();
    let pid = app.0.id();
    // FlameGraph's README has `sleep`; here the command ends once the program has had a CPU.
    let recorder = linked.spawn(&format!(
        "record -F 99 -p {pid} -g -- sh -c 'touch go; while [ -e go ]; do sleep 0.02; done'"
    ));
    wait_until("the command runs", || linked.0.join("go").exists());
    app.works_for(200);
    linked.sh("rm go");
    assert!({ recorder }.0.wait().unwrap().success());
    assert_mostly_hot(&linked.sh("perf script").stdout);

    // Node's manual.
    let recorder = linked.spawn(&format!("record -F 99 -p {pid} -g -o node.data"));
    wait_until("there are samples", || {
        app.works_for(50);
        folded(&linked.try_sh("perf script -i node.data").stdout).len() > 10
    });
    recorder.interrupt();
    assert_mostly_hot(&linked.sh("perf script -i node.data").stdout);
}

#[test]
fn the_tools_with_their_own_parsers_get_a_file_that_perf_reads() {
    let Some(linked) = Linked::with_app() else { return };
    for (flags, file) in [
        // hotspot.
        ("-o h.data --call-graph dwarf,8192 --sample-cpu --mmap-pages 256K", "h.data"),
        ("-o h.data --call-graph dwarf --aio", "h.data"),
        ("-o h.data -z --compression-level=3", "h.data"),
        // rustc-perf, LNT and pprof's converter.
        ("--call-graph=dwarf --output=perf --freq=299 --event=cycles:u,instructions:u", "perf"),
        ("-e cpu-clock,page-faults -o l.data --", "l.data"),
        ("", "perf.data"),
    ] {
        let run = linked.try_sh(&format!("perf record {flags} ./app"));
        // `instructions` has no stand-in on a machine without a PMU; the guests run that line.
        if !(flags.contains("instructions")
            && run.stderr.contains("no core PMU")
            && run.code == Some(1))
        {
            run.ok();
            assert_perf_finds_hot(&linked, file);
        }
    }
}

#[test]
fn hotspot_starts_a_recording_through_fifos() {
    let Some(linked) = Linked::with_app() else { return };
    let (app, mut controller) = (linked.spawn_app(), linked.controller());
    let recorder = linked
        .spawn(&format!("record -o h.data --control fifo:ctl,ack --pid {} -D -1", app.0.id()));
    controller.send("enable");
    app.works_for(100);
    recorder.interrupt();
    assert_perf_finds_hot(&linked, "h.data");
}

#[test]
fn jmh_perfasm_reads_time_event_address_symbol_and_binary() {
    let Some(linked) = Linked::with_app() else { return };
    linked.sh("perf record -q --event cycles -o - echo 1 > /dev/null");
    linked.sh("perf record --freq 1000 --event cycles --output j.data ./app");
    let script = linked.sh("perf script --fields time,event,ip,sym,dso --input j.data").stdout;
    let line = Regex::new(r"^ *\d+\.\d+: +\S+: +[\da-f]+ (.+) \((.+)\)$").unwrap();
    let symbols: Vec<_> =
        script.lines().map(|text| line.captures(text).unwrap()[1].to_owned()).collect();
    assert!(2 * symbols.iter().filter(|symbol| *symbol == "hot").count() > symbols.len());
}

#[test]
fn jmh_perfc2c_gets_a_report() {
    let Some(linked) = Linked::with_app() else { return };
    linked.sh("perf c2c record echo 1");
    linked.sh("perf c2c record -o c.data -- --delay 1 ./app");
    let report = linked.sh("perf c2c report --stats -i c.data").stdout;
    assert!(
        report.contains("Trace Event Information") || report.contains("timer samples"),
        "{report}"
    );
}

#[test]
fn gprofiler_reads_each_part_that_it_asks_for() {
    let Some(linked) = Linked::with_app() else { return };
    let app = linked.spawn_app();
    let pid = app.0.id();
    let rotation = "-o g.data --switch-output=3600s,signal --switch-max-files=1 -m 129";
    let recorder = linked
        .spawn(&format!("record -F 11 -g {rotation} --call-graph dwarf,8192 --pid {pid} -k 1"));
    wait_until("it records", || linked.0.join("g.data").exists());
    app.works_for(600);
    recorder.signal(Signal::USR2);
    wait_until("there is a part", || linked.try_sh("mv g.data.[0-9]* a.data").code == Some(0));
    // aperf spells the same steps in short.
    for (inject, script) in
        [("--jit -o g.jit -i a.data", "-F +pid -i g.jit"), ("-j -i a.data -o a.jit", "-f -i a.jit")]
    {
        assert_mostly_hot(
            &linked.sh(&format!("perf inject {inject} && perf script {script}")).stdout,
        );
    }
    linked.sh("perf script -F +pid -i a.data").prints(&format!(" {pid}/{pid} "));
}

#[test]
fn inject_keeps_the_names_of_generated_code() {
    if !needs_program("node") {
        return;
    }
    let linked = Linked::new(Folder::new());
    let program = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) }
        while (process.cpuUsage().user < 400000) fib(25)";
    linked.sh(&format!(
        "perf record -q -k 1 -F 499 -e cpu-clock:pppH -o a.data -- node --perf-prof -e '{program}'"
    ));
    linked.sh("perf inject -j -i a.data -o a.jit && perf script -f -i a.jit").prints("fib");
}

#[test]
fn bolt_finds_its_binary_its_processes_and_their_samples() {
    let Some(linked) = Linked::with_app() else { return };
    linked.sh("perf record -e cycles:u -o cpu.data sh -c './app; true'");
    let script = |flags: &str| linked.sh(&format!("perf script {flags} -f -i cpu.data")).stdout;
    let find = |pattern: &str, text: &str| -> Vec<u64> {
        let found = Regex::new(pattern).unwrap().captures(text).unwrap_or_else(|| panic!("{text}"));
        let number = |text: &str| {
            text.strip_prefix("0x").map_or(text.parse(), |hex| u64::from_str_radix(hex, 16))
        };
        found.iter().skip(1).map(|part| number(part.unwrap().as_str()).unwrap()).collect()
    };
    let mapping =
        r"\d: PERF_RECORD_MMAP2 (\d+)/\d+: \[(0x\w+)\((0x\w+)\) @ \w+ .*\]: r-xp /.*/app\n";
    let [pid, start, size] = find(mapping, &script("--show-mmap-events --no-itrace"))[..] else {
        panic!()
    };
    let tasks = script("--show-task-events --no-itrace");
    assert_eq!(find(r"PERF_RECORD_COMM exec: app:(\d+)/", &tasks), [pid]);
    assert_eq!(find(r"PERF_RECORD_FORK\((\d+):\d+\):\(\d+:\d+\)", &tasks), [pid]);
    let samples = script("-F pid,event,ip");
    let in_app = |line: &&str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [own, event, ip] if event.ends_with(':') => {
            own == pid.to_string()
                && (start..start + size).contains(&u64::from_str_radix(ip, 16).unwrap())
        }
        _ => panic!("{line}"),
    };
    assert!(2 * samples.lines().filter(in_app).count() > samples.lines().count());
    let id = linked.sh("readelf -n app | awk '/Build ID/ { printf \"%s\", $3 }'").stdout;
    linked.sh("perf buildid-list -f -i cpu.data").prints(&format!("{id} /"));
    let refusal = "event do not have ADDR attribute set. Cannot print 'addr' field.";
    linked.try_sh("perf script -F pid,event,addr,ip -f -i cpu.data").exits(1).says(refusal);
}
