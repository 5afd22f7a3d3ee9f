//! `fleet`: the files that it keeps, and what DuckDB answers from them.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::planted::{INPUT, PID, Planted};
use crate::common::{BINARY, Folder, Run, needs, needs_program};

/// It also ends when the folder goes, since one outlives its recorder.
const SPIN: [&str; 4] = ["--", "sh", "-c", "while [ -d fleet ] && ! [ -e stop ]; do :; done"];

fn duckdb(folder: &Folder, script: &str) -> Value {
    Run::of(folder.command("duckdb").args(["-json", "-c", script])).ok().json()
}

/// These columns of the answer, as text.
fn answer(folder: &Folder, line: &str, columns: &str) -> Vec<String> {
    let rows = duckdb(folder, &folder.hwtally(&format!("fleet sql {line}")).ok().stdout);
    let text = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    let cells = |row: &Value| Vec::from_iter(columns.split(' ').map(|it| text(&row[it]))).join(" ");
    rows.as_array().unwrap().iter().map(cells).collect()
}

fn files(folder: &Folder, pattern: &str) -> Vec<PathBuf> {
    // A file may go while it is being listed, so the status says nothing.
    let found = folder.run("find", &format!("fleet -name '{pattern}'")).stdout;
    found.lines().map(|line| folder.join(line)).collect()
}

#[test]
fn the_queries_find_what_was_planted_in_files_of_both_formats() {
    if !needs_program("duckdb") {
        return;
    }
    let folder = Folder::new();
    let fleet = folder.join("it's");
    let add = |planted: &Planted, flags: &str| {
        let line = format!("fleet add {INPUT} -o \"{}\" {flags}", fleet.display());
        planted.save("007").hwtally(&line).ok();
    };
    let (old, mut new) = (Planted::program(), Planted::program());
    new.run(PID, &["main", "walk"], 100, 100);
    // A recording that is added again is still there once.
    add(&old, "--label build=0");
    add(&old, "--label build=0 --label role=web --label build=1");
    add(&new, "--host a/b=c --label build=2");
    let functions =
        |flags| answer(&folder, &format!("functions \"it's\" {flags}"), "symbol cost hosts");
    assert_eq!(functions("--limit 2"), ["walk 13000 2", "parse 10000 2"]);
    assert_eq!(functions("--limit 1 --where \"host = 'a/b=c'\""), ["walk 11500 1"]);
    assert_eq!(functions("--limit 1 --where \"host = '007'\""), ["parse 5000 1"]);

    let regression = |after: &str| {
        let line =
            format!("regression \"it's\" --before \"labels['build'] = '1'\" --after \"{after}\"");
        answer(&folder, &line, "symbol before_cost after_cost verdict")
    };
    let changes = regression("labels['build'] = '2'");
    assert_eq!(changes[..2], ["walk 1500 11500 higher", "parse 5000 5000 lower"]);
    assert!(changes[3].ends_with("500 500 within-noise"), "{changes:?}");
    assert!(regression("date = '2024-01-02'").iter().all(|row| row.ends_with("unknown")));

    // One file of the first format, alone and then among the others.
    let first = folder.join("first.parquet");
    old.save("db")
        .hwtally(&format!("report {INPUT} --format parquet -o '{}'", first.display()))
        .ok();
    fs::create_dir(folder.join("alone")).unwrap();
    fs::copy(&first, folder.join("alone/first.parquet")).unwrap();
    let flags = "--limit 1 --where \"labels['build'] IS NULL AND date = '2024-01-01'\"";
    assert_eq!(answer(&folder, &format!("functions alone {flags}"), "symbol cost"), ["parse 5000"]);
    fs::rename(&first, fleet.join("first.parquet")).unwrap();
    assert_eq!(functions("--limit 1"), ["parse 15000 3"]);
    let flame = answer(&folder, "flame \"it's\"", "line");
    assert!(flame.contains(&"cycles;app;main;parse;lex 6000".to_owned()), "{flame:?}");
}

fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "{what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_restart_takes_over_the_part_of_a_killed_recorder_and_keeps_to_the_cap() {
    let folder = Folder::new();
    let works = folder.hwtally("record -o /dev/null true").code == Some(0);
    if !needs("perf_event_open", works) || !needs_program("duckdb") {
        return;
    }
    let start = |flags: &str| {
        let mut command = folder.command(BINARY);
        command.args("fleet record -N -o fleet --host h -F 499".split(' ')).args(flags.split(' '));
        command.args(SPIN).spawn().unwrap()
    };
    let mut first = start("--every 1000d --label build=1");
    let has_samples = |part: &PathBuf| {
        !folder.hwtally(&format!("script -F ip -i '{}'", part.display())).stdout.is_empty()
    };
    wait_until("no samples came", || files(&folder, "*.open").iter().any(has_samples));
    folder.hwtally("fleet record -o fleet --host h true").exits(1).says("another recorder");
    assert!(files(&folder, "*.parquet").is_empty());
    first.kill().unwrap();
    first.wait().unwrap();

    let old = ["host=h/part-1.parquet", "host=h/mine.parquet", "host=other/part-1.parquet"];
    let old = old.map(|name| folder.join("fleet/date=2001-01-01").join(name));
    for path in &old {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::create(path).unwrap().set_len(200 << 20).unwrap();
    }
    let mut second = start("--every 1s --label build=2 --max-disk 100M");
    wait_until("no parts came", || files(&folder, "part-2*.parquet").len() >= 3);
    fs::write(folder.join("stop"), "").unwrap();
    assert!(second.wait().unwrap().success());
    assert_eq!(old.map(|path| path.exists()), [false, true, true]);
    assert_eq!(fs::read_dir(folder.join("fleet/.spool/host=h")).unwrap().count(), 0);

    // Each part names its own code, and no sample is in two.
    let query = "SELECT list_sort(list(DISTINCT labels['build'])) AS builds,
                        count(*) = count(DISTINCT (clock_ns, cpu)) AS are_distinct,
                        count(*) FILTER (comm = 'sh' AND dso IS NOT NULL) > 0.9 * count(*) AS are_named
                 FROM 'fleet/*/host=h/part-*.parquet'";
    let expected = json!([{ "builds": ["1", "2"], "are_distinct": true, "are_named": true }]);
    assert_eq!(duckdb(&folder, query), expected);
}
