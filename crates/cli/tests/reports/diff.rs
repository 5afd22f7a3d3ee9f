//! `diff`, and `report` on several recordings, with planted samples in real builds.

use std::collections::BTreeMap;

use hwtally_format::record::misc;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use serde_json::Value;

use super::planted;
use crate::common::{Folder, needs, needs_program};

const BEFORE: &str = "int parse(int n) {
        n = n * 3 + n / 7;
        return n + 1;
    }
    int lex(int n) { return n * 3; }
    int main(int n) { return parse(n) + lex(n); }";
/// It has a new function, another order, a new line, and `parse` in two parts as an optimiser names them.
const AFTER: &str = r#"int added(int n) { return n * n - 7; }
    int lex(int n) { return n * 3; }
    int parse(int) __asm__("parse.constprop.0"), rare(int) __asm__("parse.constprop.0.cold");
    int parse(int n) {
        if (n == 9) return 0;
        n = n * 3 + n / 7;
        return n + 1;
    }
    int rare(int n) { return n + 2; }
    int main(int n) { return parse(n) + lex(n); }"#;
const BASE: u64 = 0x40_0000;

/// Builds `source` as `name`. Gives each function's address, and that of each line as `:LINE`.
fn build(folder: &Folder, name: &str, source: &str) -> BTreeMap<String, u64> {
    std::fs::write(folder.join(format!("{name}.c")), source).unwrap();
    let flags = format!("-g -O0 -nostdlib -static -no-pie -Wl,-e,main,-Ttext-segment={BASE:#x}");
    folder.run("cc", &format!("{flags} {name}.c -o {name}")).ok();
    let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).ok();
    let (symbols, lines) =
        (folder.run("nm", name).ok(), folder.run("readelf", &format!("-wL {name}")).ok());
    let mut places = BTreeMap::new();
    for line in symbols.stdout.lines().chain(lines.stdout.lines()) {
        let place = match Vec::from_iter(line.split_whitespace())[..] {
            [file, number, address, ..] if file.ends_with(".c") => {
                Some(format!(":{number}")).zip(hex(address))
            }
            [address, "T", function] => Some(function.to_owned()).zip(hex(address)),
            _ => None,
        };
        place.into_iter().for_each(|(name, address)| _ = places.entry(name).or_insert(address));
    }
    places
}

/// Writes `file`, with the given number of samples of `period` at each place of the program `name`.
fn record(
    folder: &Folder,
    file: &str,
    (name, places): (&str, &BTreeMap<String, u64>),
    period: u64,
    counts: &[(&str, usize)],
) {
    // Precise samples stay on the lines where they are planted.
    let mut attr = planted::attr();
    attr.set_precise_ip(2);
    let mut records = Records::new(&attr, 1);
    let path = folder.join(name).display().to_string();
    records.task(10, 10).time(1).exec(name).mmap2(&Mapping::code(&path, BASE..2 * BASE, 0)).time(2);
    for (place, count) in counts {
        let sample =
            SampleFields { ip: places[*place], period, misc: misc::USER, ..Default::default() };
        (0..*count).for_each(|_| _ = records.sample(&sample));
    }
    let description = Description::new(std::env::consts::ARCH, vec![Event::new("cycles", attr, 1)]);
    std::fs::write(folder.join(file), description.to_file(records.as_bytes()).unwrap()).unwrap();
}

fn rows(document: &Value, key: &str) -> Vec<String> {
    let rows = document["rows"].as_array().unwrap().iter();
    let words = rows
        .map(|row| format!("{} {} {} {}", row[key], row["before"], row["after"], row["verdict"]));
    words.map(|row| row.replace('"', "")).collect()
}

/// old.data and new.data, of two builds with two names, at two rates.
fn rebuilt() -> Option<Folder> {
    needs_program("cc").then_some(())?;
    let folder = Folder::new();
    let (old, new) = (build(&folder, "app-1", BEFORE), build(&folder, "app-2", AFTER));
    record(
        &folder,
        "old.data",
        ("app-1", &old),
        10,
        &[(":2", 600), (":3", 300), ("lex", 500), ("main", 3)],
    );
    let counts =
        [(":6", 200), (":7", 590), ("parse.constprop.0.cold", 10), ("lex", 1020), ("added", 100)];
    record(&folder, "new.data", ("app-2", &new), 5, &counts);
    for (file, lex) in
        [("a1", 500), ("a2", 800), ("a3", 650), ("b1", 900), ("b2", 600), ("b3", 750)]
    {
        let parse = if file.starts_with('a') { 300 } else { 600 } + lex / 100;
        record(&folder, file, ("app-1", &old), 10, &[("parse", parse), ("lex", lex)]);
    }
    Some(folder)
}

#[test]
fn rows_are_joined_across_builds_and_judged_by_their_cost() {
    let Some(folder) = rebuilt() else { return };
    let diff = |flags: &str| folder.hwtally(&format!("diff --symfs / {flags}"));
    let document = diff("old.data new.data --format json").ok().json();
    let expected = [
        "parse 9000 4000 lower",
        "added 0 500 higher",
        "lex 5000 5100 within-noise",
        "main 30 0 within-noise",
    ];
    assert_eq!(rows(&document, "symbol"), expected);
    assert_eq!(
        (&document["rows"][0]["dso"], &document["events"][0]["verdict"]),
        (&"app-2".into(), &"lower".into())
    );
    let by_line = diff("old.data new.data --sort srcline --format json").ok().json();
    let expected =
        ["app-2.c:6 6000 1000 lower", "app-2.c:1 0 500 higher", "app-2.c:2 5000 5100 within-noise"];
    assert_eq!(rows(&by_line, "srcline")[..3], expected);
    assert_eq!(by_line["rows"][0]["line_before"], 2);
    assert!(rows(&by_line, "srcline").contains(&"app-2.c:7 3000 2950 within-noise".to_owned()));
    assert_eq!(
        rows(&diff("old.data new.data -s comm --format json").ok().json(), "comm"),
        ["app-2 14030 9600 lower"]
    );
    diff("old.data new.data")
        .ok()
        .prints("`parse` takes fewer cycles")
        .prints("cannot show run-to-run noise");
    diff("old.data new.data --format csv")
        .ok()
        .prints("cycles,events,app-2,parse,9000,4000,-5000,");

    // Only the spread of several runs shows that `lex` varies by itself.
    assert_eq!(rows(&diff("a1 b1 --format json").ok().json(), "symbol")[0], "lex 5000 9000 higher");
    let several = diff("--before a1 a2 a3 --after b1 b2 b3 --format json").ok().json();
    let verdicts = [0, 1].map(|nth| {
        format!("{} {}", several["rows"][nth]["symbol"], several["rows"][nth]["verdict"])
    });
    assert_eq!(verdicts, [r#""parse" "higher""#, r#""lex" "within-noise""#]);
    diff("a1 a2 b1").exits(2).says("--before and --after");

    folder.hwtally("archive -i old.data --symfs / -o old.bundle").ok();
    diff("new.data old.bundle --fail-on-regression=100")
        .exits(3)
        .says("parse, 4,000 → 9,000 (+125%)");
    diff("old.bundle new.data --symbols lex --fail-on-regression").ok();
    diff("a1 b1 --fail-on-regression=200").ok();
    diff("old.data new.data --symbols absent --fail-on-regression").exits(1).says("cannot tell");
}

#[test]
fn several_recordings_add_up() {
    let Some(folder) = rebuilt() else { return };
    let report = |flags: &str| folder.hwtally(&format!("report --symfs / {flags}"));
    let event =
        &report("-i a1 -i a2 -i new.data -s symbol,dso --format json").ok().json()["events"][0];
    assert_eq!((&event["samples"], &event["period"]), (&3833.into(), &28_730.into()));
    let top =
        ["symbol", "dso", "period", "recordings"].map(|key| event["rows"][0][key].to_string());
    assert_eq!(top.join(" "), r#""lex" "app-1" 13000 2"#);
    std::fs::create_dir_all(folder.join("fleet/host")).unwrap();
    for file in ["a1", "a2", "app-1.c"] {
        std::fs::copy(folder.join(file), folder.join("fleet/host").join(file)).unwrap();
    }
    report("-i fleet").ok().prints("68% of cycles is in lex").prints("in 2 recordings");
    report("-i fleet --stdio -q --no-children -s sym").ok().prints("67.96%  [.] lex");
    assert_eq!(
        report("-i fleet --format folded").ok().stdout,
        "app-1;lex 13000\napp-1;parse 6130\n"
    );
    report("-i fleet --format pprof").exits(2).says("is of one recording");
    folder.hwtally("script -i a1 -i a2").exits(2).says("reads one recording");
}

#[test]
fn perfs_layout_is_perfs() {
    let Some(folder) = rebuilt().filter(|_| needs_program("perf")) else { return };
    let words = |text: String| {
        let lines = text.lines().filter(|line| !line.starts_with("# ."));
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")))
    };
    for flags in ["-c delta", "-c ratio -p", "-c wdiff:1,2", "-s sym -c delta -q", "-S lex"] {
        let line = format!("diff --symfs / {flags} a1 b2");
        let ours = words(folder.hwtally(&format!("{line} --stdio")).ok().stdout);
        assert_eq!(ours, words(folder.run("perf", &line).ok().stdout), "{flags}");
    }
}

#[test]
fn a_longer_wait_is_found_in_the_function_that_waits() {
    if !needs_program("cc") {
        return;
    }
    let folder = Folder::new();
    let source = "#include <unistd.h>
        void flush_log(int words) { usleep(words > 1 ? 900000 : 100000); }
        int main(int words) { flush_log(words); return 0; }";
    std::fs::write(folder.join("app.c"), source).unwrap();
    folder.run("cc", "-g app.c -o app").ok();
    if !needs("perf events", folder.hwtally("waits --recording a.data -- ./app").code == Some(0)) {
        return;
    }
    folder.hwtally("waits --recording b.data -- ./app longer").ok();
    let top = &folder.hwtally("diff a.data b.data --format json").ok().json()["rows"][0];
    let found = ["symbol", "event", "reason", "verdict"].map(|key| top[key].as_str());
    assert_eq!(found, ["flush_log", "blocked", "sleep", "higher"].map(Some), "{top}");
}
