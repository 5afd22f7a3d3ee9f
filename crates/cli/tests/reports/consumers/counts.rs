//! The tools that read `perf stat`.

use super::Linked;
use crate::common::{Folder, needs_program};

fn columns<'a>(text: &'a str, separator: &str) -> Vec<Vec<&'a str>> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split(separator).collect()).collect()
}

/// An ordinary user's events are narrowed to user space, and marked so.
fn plain(event: &str) -> &str {
    event.trim_end_matches(":u")
}

fn is_count(text: &str) -> bool {
    text.parse::<f64>().is_ok() || ["<not supported>", "<not counted>"].contains(&text)
}

#[test]
fn the_probes_of_toplev_and_jmh_succeed() {
    let linked = Linked::new(Folder::new());
    for line in [
        "--log-fd 3 true 3>/dev/null",
        "--percore-show-thread true",
        "-e duration_time true",
        "--log-fd 2 --delay 1 echo 1",
        "--log-fd 2 --field-separator , --interval-print 100 echo 1",
    ] {
        linked.sh(&format!("perf stat {line}"));
    }
    let cycles = linked.sh("perf stat --log-fd 2 --field-separator , --event cycles echo 1").stderr;
    let [line] = &columns(&cycles, ",")[..] else { return };
    assert!(is_count(line[0]) && plain(line[2]) == "cycles", "{cycles}");
}

#[test]
fn toplev_imports_what_it_recorded() {
    let linked = Linked::new(Folder::new());
    let events = "-e '{task-clock,faults},{faults,minor-faults},duration_time'";
    for flags in ["", "-I 20"] {
        let live =
            linked.sh(&format!("perf stat record '-x;' {flags} {events} -o s.data sleep 0.05"));
        let stored = linked.sh("perf stat report '-x;' -i s.data");
        assert_eq!(stored.stderr, live.stderr);
        assert!(columns(&live.stderr, ";").len() >= 5);
    }
    linked.try_sh("perf stat report --per-socket -i s.data").exits(2).says("record with -a");
    linked.try_sh("perf record -q true && perf stat report").exits(1).says("holds no counts");
}

#[test]
fn perf_and_hwtally_read_each_others_counts() {
    if !needs_program("perf") {
        return;
    }
    let folder = Folder::new();
    for recorder in ["perf", crate::common::BINARY] {
        folder.run(recorder, "stat record -o perf.data -e task-clock,faults true").ok();
        let [theirs, ours] = ["perf", crate::common::BINARY].map(|reader| {
            let text = folder.run(reader, "stat -x, report -i perf.data").ok().stderr;
            let cells = |line: &Vec<&str>| line[..3].join(",").replace(' ', "");
            Vec::from_iter(columns(&text, ",").iter().filter(|line| line.len() > 4).map(cells))
        });
        assert_eq!((ours.len(), &ours), (2, &theirs));
    }
}

#[test]
fn jmh_and_lnt_read_the_table() {
    let Some(linked) = Linked::with_app() else { return };
    let run = linked.sh("perf stat --log-fd 2 --delay 1 --detailed --detailed --detailed ./app");
    let (_, table) = run.stderr.split_once("Performance counter stats for './app':").unwrap();
    let names = table.lines().filter_map(|line| line.split('#').next()?.split_whitespace().last());
    let names: Vec<_> = names.map(plain).collect();
    assert!(
        ["task-clock", "page-faults", "elapsed"].iter().all(|name| names.contains(name)),
        "{table}"
    );

    let awk = r#"awk '$3 == "task-clock" { print $1 / 1000 } $2 == "seconds" && $4 { print $1 }'"#;
    let times = linked.sh(&format!("perf stat -o stats ./app && {awk} stats")).stdout;
    let times: Vec<f64> = times.lines().map(|time| time.parse().unwrap()).collect();
    assert!(matches!(times[..], [cpu, elapsed] if cpu > 0.05 && elapsed > 0.05), "{times:?}");
}

#[test]
fn jmh_perfnorm_reads_time_count_and_event_of_each_interval() {
    let Some(linked) = Linked::with_app() else { return };
    let line = "perf stat --log-fd 2 --field-separator , --event task-clock,faults -I 100 ./app";
    let text = linked.sh(line).stderr;
    let lines = columns(&text, ",");
    assert!(lines.iter().all(|line| line[0].trim().parse::<f64>().is_ok() && is_count(line[1])));
    let clocks = lines.iter().filter(|line| line[3] == "task-clock");
    assert!(clocks.map(|line| line[1].parse::<f64>().unwrap()).sum::<f64>() > 50.0, "{text}");
}

#[test]
fn rustc_perf_reads_count_name_and_share() {
    let linked = Linked::new(Folder::new());
    let software = ["task-clock", "cpu-clock", "faults", "context-switches"];
    let events =
        format!("instructions:u,cycles:u,{},branch-misses,cache-misses", software.join(","));
    let text = linked.sh(&format!("perf stat '-x;' -e {events} --log-fd 1 true")).stdout;
    let lines = columns(&text, ";");
    assert!(lines.len() >= 8 && lines.iter().all(|line| is_count(line[0])), "{text}");
    for event in software {
        let line = lines.iter().find(|line| plain(line[2]) == event).unwrap();
        assert!(line[0].parse::<f64>().is_ok() && line[4] == "100.00", "{text}");
    }
}

/// Arm's topdown-tool. The program works before, between and after the two spans that count.
#[test]
fn only_the_time_between_enable_and_disable_is_counted() {
    let Some(linked) = Linked::with_app() else { return };
    let (app, mut controller) = (linked.spawn_app(), linked.controller());
    let flags = format!("-x ';' -o counts -p {} -e '{{task-clock,cpu-clock}}'", app.0.id());
    let line = format!("exec bin/perf stat {flags} --delay -1 --control fd:7,8 7<>ctl 8<>ack");
    let stat = super::Running(linked.0.command("sh").args(["-c", &line]).spawn().unwrap());
    controller.send("ping");
    let mut most = 0.0;
    for _ in 0..2 {
        app.works_for(150);
        let before = app.cpu_time();
        controller.send("enable");
        app.works_for(60);
        controller.send("disable");
        // /proc rounds to ticks.
        most += (app.cpu_time() - before).as_secs_f64() * 1e3 + 40.0;
    }
    app.works_for(150);
    stat.interrupt();
    let text = std::fs::read_to_string(linked.0.join("counts")).unwrap();
    let counted: f64 = columns(&text, ";")[0][0].parse().unwrap();
    // A hypervisor's stolen time is in the clock, but not in /proc's figure.
    assert!((60.0..1.5 * most).contains(&counted), "{counted} ms of at most {most}");
}

#[test]
fn what_was_never_enabled_is_not_counted() {
    let linked = Linked::new(Folder::new());
    let mut controller = linked.controller();
    let mut stat =
        linked.spawn("stat -x, -o counts -e faults -D -1 --control fifo:ctl,ack sleep 50");
    controller.send("stop");
    assert!(stat.0.wait().unwrap().success());
    linked.sh("cat counts").prints("<not counted>,,faults");
    linked.try_sh("perf stat -D -1 true").exits(2).says("--control");
}
