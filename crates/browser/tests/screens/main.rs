//! Keys in, screens out, on recordings with planted answers.

#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod planted;

use hwtally_analysis::memory::Summary;
use hwtally_analysis::profile::SortKey::{Comm, Dso, Level, Symbol};
use hwtally_analysis::profile::Weight;
use hwtally_analysis::sharing;
use hwtally_browser::Browser;
use hwtally_format::write::Mapping;
use hwtally_view::profile::{Profiles, Settings, browsed};
use hwtally_view::{About, Medium, memory};
use planted::{Planted, about, after, draw, press, sample, settings, shows, stack};
use ratatui::style::{Color, Modifier};

const LEAF: &str = "▸ 50.00% 50.00% 50 leaf [JIT] tid 10 app";
const WALK: &str = "▸ 30.00% 70.00% 30 walk [JIT] tid 10 app";
const LIBRARY: &str = "▸ 15.00% 15.00% 15 0x10 libz.so worker";

fn browse(settings: Settings, check: impl FnOnce(&mut Browser)) {
    let planted = Planted::calls();
    let symbols = planted.symbols();
    check(&mut Browser::new(browsed(&Profiles::new(&symbols, &settings)), about(), true));
}

fn usual() -> Settings {
    settings(&[Comm, Dso, Symbol])
}

fn browse_memory(check: impl FnOnce(&mut Browser)) {
    let planted = Planted::accesses();
    let (symbols, mut settings) = (planted.symbols(), settings(&[Level, Symbol]));
    (settings.query.weight, settings.options.children) = (Weight::Latency, false);
    let summary = Summary::collect(&symbols, &Default::default(), &Default::default()).unwrap();
    let profiles = Profiles::new(&symbols, &settings);
    check(&mut Browser::new(memory::view(&summary, &profiles, Medium::Screen), about(), true));
}

fn browse_sharing(check: impl FnOnce(&mut Browser)) {
    let found = sharing::analyse(&Planted::accesses().symbols(), Default::default()).unwrap();
    check(&mut Browser::new(
        hwtally_view::sharing::view(&found, Medium::Screen, false),
        about(),
        true,
    ));
}

/// The whole screen after each string of keys. `SNAPSHOTS=overwrite` accepts a change.
fn pin(name: &str, browser: &mut Browser, steps: &[&str]) {
    let mut transcript = String::new();
    for (keys, width) in steps.iter().map(|keys| (*keys, 100)).chain([("", 50)]) {
        keys.chars().for_each(|key| press(browser, key));
        transcript += &format!("=== {keys:?}\n");
        for cells in draw(browser, width, 24).content.chunks(width.into()) {
            let line: String = cells.iter().map(|cell| cell.symbol()).collect();
            transcript.extend((!line.trim().is_empty()).then(|| format!("{}\n", line.trim_end())));
        }
    }
    let path = format!("{}/tests/screens/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    snapbox::assert_data_eq!(transcript, snapbox::Data::read_from(path.as_ref(), None).raw());
}

#[test]
fn every_screen_is_pinned() {
    browse(usual(), |browser| pin("profile", browser, &["", "e", "s", "j\n", "?", "?d"]));
    browse_memory(|browser| pin("memory", browser, &["", "\t", "\n", "\x1b\t", "T", "\x1b0"]));
    browse_sharing(|browser| pin("sharing", browser, &["", "\n", "je"]));
}

#[test]
fn rows_are_sorted_by_any_column() {
    browse(usual(), |browser| {
        shows(browser, "", &["Self↓ Total Samples Function Object Command", LEAF, WALK, LIBRARY]);
        shows(browser, ">", &["Command", "▸ - 80.00% - main [JIT] tid 10 app", WALK, LEAF]);
        shows(browser, ">>", &["Function↑ Object Command", LIBRARY, LEAF]);
        shows(browser, "R", &[LEAF, LIBRARY, "─"]);
    });
}

#[test]
fn the_flags_of_report_hold() {
    let ranked =
        Settings { by_children: true, percent_limit: Some(60.0), show_period: true, ..usual() };
    browse(ranked, |browser| {
        let walk = "▸ 30.00% 70.00% 30 3,000 walk [JIT] tid 10 app";
        shows(browser, "", &["▸ - 80.00% - - main [JIT] tid 10 app", walk, "─"]);
        shows(browser, "", &["rows under 60% are left out"]);
    });
    let limited = Settings { graph_limit: Some(45.0), ..usual() };
    browse(limited, |browser| {
        shows(browser, "+", &["Callers: each too small to list", "Callees: none"])
    });
    let mut filtered = Settings { relative: true, ..usual() };
    (filtered.options.children, filtered.options.filter.tids) = (false, vec![11]);
    browse(filtered, |browser| shows(browser, "", &["Command", "▸ 75.00% 15 0x10 libz.so worker"]));
}

#[test]
fn a_search_narrows_as_it_is_typed_and_takes_every_letter() {
    browse(usual(), |browser| {
        shows(browser, "/WAL", &["Command", WALK, "─"]);
        shows(browser, "q", &["Nothing matches."]);
        shows(browser, "\x08\n", &["Command", WALK, "─"]);
        shows(browser, "\x1b", &[LEAF, WALK, LIBRARY]);
        shows(browser, "", &["2/6"]);
        assert!(!browser.is_done());
        press(browser, 'q');
        assert!(browser.is_done());
    });
}

#[test]
fn rows_expand_to_their_callers_and_callees() {
    browse(usual(), |browser| {
        let callers = ["▾ Callers", "40.00% ▾ ← walk", "← main", "10.00% ← main", "Callees: none"];
        shows(browser, "\n", &callers);
        shows(browser, "jj←", &["40.00% ▸ ← walk", "10.00% ← main"]);
        shows(browser, "e", &callers);
        shows(browser, "c", &[LEAF, WALK]);
        shows(
            browser,
            "j+",
            &["▾ Callers", "70.00% ← main", "▾ Callees", "40.00% → leaf", LIBRARY],
        );
        shows(browser, "C", &[LEAF, WALK, LIBRARY]);
    });
}

#[test]
fn zooms_nest_and_come_back_to_where_they_began() {
    browse(usual(), |browser| {
        shows(browser, "jjt", &["100 samples; 20 of them here (20.00%)"]);
        shows(browser, "d", &["perf.data › cycles › command worker › object libz.so 1/1"]);
        shows(browser, "F", &["▸ 100.00% 100.00% 15 0x10 libz.so worker", "─"]);
        shows(browser, "dt", &["perf.data › cycles 3/6"]);
        shows(browser, "sjjj\n", &["▸ 80.00% 80.00% 80 10 app", "▸ 20.00% 20.00% 20 11 worker"]);
        shows(browser, "d", &["These rows are not by object"]);
        shows(browser, "jt", &["Function Object", "▸ 15.00% 15.00% 15 0x10 libz.so"]);
    });
}

#[test]
fn tab_and_digits_switch_the_event() {
    browse(usual(), |browser| {
        shows(browser, "\t", &["cycles [misses]", "4 samples"]);
        shows(browser, "7", &["▸ 100.00% 100.00% 4 walk"]);
        shows(browser, "0", &["[cycles] misses", "100 samples"]);
    });
}

#[test]
fn a_long_table_scrolls_to_its_end() {
    let planted = Planted::of(|records| {
        for offset in 0..3000 {
            records.sample(&sample(&stack(&[0x5000 + offset])));
        }
    });
    let symbols = planted.symbols();
    let settings = settings(&[Symbol]);
    let profiles = Profiles::new(&symbols, &settings);
    let browser = &mut Browser::new(browsed(&profiles), about(), true);
    shows(browser, "⇲", &["1 0xbb6", "▸ 0.03% 0.03% 1 0xbb7", "─"]);
    shows(browser, "", &["3,000/3,000"]);
}

#[test]
fn a_function_opens_to_its_source() {
    const START: u64 = 0x10_0000;
    let folder = tempfile::TempDir::new().unwrap();
    let source = "int idle(void) { return 0; }\n// \x1b[2J\nint spin(int n) { return n * n; }\n";
    std::fs::write(folder.path().join("a.c"), source).unwrap();
    let mut compile = std::process::Command::new("cc");
    compile.args(["-g", "-shared", "-nostdlib", "-o", "a.so", "a.c"]).current_dir(&folder);
    if !compile.status().is_ok_and(|status| status.success()) {
        assert!(std::env::var_os("CI").is_none(), "CI must provide a C compiler");
        return eprintln!("skipped: needs a C compiler");
    }
    // One sample on every byte of the file finds the function wherever the linker put it.
    let library = folder.path().join("a.so");
    let addresses = START..START + library.metadata().unwrap().len();
    let planted = Planted::of(|records| {
        records.mmap2(&Mapping::code(library.to_str().unwrap(), addresses.clone(), 0)).time(20);
        for ip in addresses.chain([0x5010]) {
            records.sample(&sample(&stack(&[ip])));
        }
    });
    let symbols = planted.own_symbols();
    let settings = usual();
    let profiles = Profiles::new(&symbols, &settings);
    let browser = &mut Browser::new(browsed(&profiles), about(), true);
    let table = after(browser, "/spin\n");
    let figures =
        table.lines().find_map(|line| line.strip_prefix("▸ ")?.strip_suffix(" spin a.so app"));
    let hot = format!("{} a.c:3 int spin(int n) {{ return n * n; }}", figures.unwrap());
    shows(browser, "a", &["Address Code", "a.c:3 int spin(int n) { return n * n; }"]);
    assert!(after(browser, "").contains("ret") && !after(browser, "s").contains("n * n"));
    shows(browser, "l", &["a.c:1 int idle(void) { return 0; }", r"a.c:2 // \u{1b}[2J", &hot]);
    shows(browser, "qq\x1b/libz\na", &["There are no instructions to show"]);
}

#[test]
fn memory_opens_on_the_levels_and_leads_to_the_table() {
    browse_memory(|browser| {
        shows(browser, "", &["20.00% L1 load 100 - 20 20 20", "80.00% L3 load 40 40 100 300 300"]);
        shows(browser, "", &["loads from L3", "64-127 20", "128-255 0", "256-511 20"]);
        shows(browser, "\t", &["Object", "60.00% 30 20 10 300 walk [JIT] tid 10"]);
        shows(browser, "\n", &["▸ 59.88% 20 L3 hit", "▸ 0.10% 10 L1 hit", "Esc out"]);
        shows(browser, "\x1b\t", &["100.00% 160 140 20 71 (near 0x8040) [heap]"]);
        shows(browser, "T", &["perf.data › memory › all accesses 1/5"]);
    });
}

#[test]
fn a_cache_line_opens_to_who_touches_it() {
    browse_sharing(|browser| {
        shows(browser, "", &["false-sharing 80.00% 40 2"]);
        let dots = |count| "·".repeat(count);
        let bytes = [format!("10 W{}", dots(63)), format!("11 {}W{}", dots(8), dots(55))];
        shows(browser, "\n", &[&bytes[0], &bytes[1]]);
        shows(
            browser,
            "",
            &["▸ 0 10 app 20 20 10 100 leaf main", "▸ 8 11 worker 20 20 10 300 walk"],
        );
        shows(browser, "e", &["30 ← main"]);
        shows(browser, "q", &["perf.data › cache lines 1/1"]);
    });
}

#[test]
fn warnings_and_keys_are_a_key_away() {
    let planted = Planted::calls();
    let symbols = planted.symbols();
    let settings = usual();
    let profiles = Profiles::new(&symbols, &settings);
    let warnings = vec!["samples were lost".to_owned(), "no \x1b symbols".to_owned()];
    let browser = &mut Browser::new(browsed(&profiles), About { warnings, ..about() }, false);
    shows(browser, "", &["2 warnings (w): samples were lost"]);
    shows(browser, "w", &["samples were lost", r"no \u{1b} symbols"]);
    shows(browser, "w?", &["R Reverse the order"]);
    assert!(after(browser, "?").contains(r"\u{1b}[2J"));
    let cells = draw(browser, 80, 24).content;
    assert!(cells.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    assert!(cells[80..].iter().any(|cell| cell.modifier.contains(Modifier::REVERSED)));
}

#[test]
fn any_keys_at_any_size_draw_only_text() {
    let keys: Vec<char> = "jjjk ⇲\n\n\n←\x1b\x1b\t+ecEC/<>R[]stdFaHT1iw?\x08".chars().collect();
    let mash = |browser: &mut Browser| {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..600 {
            press(browser, keys[random.usize(..keys.len())]);
            let width = random.choice([0, 1, 2, 5, 12, 30, 80]).unwrap();
            let cells =
                draw(browser, width, random.choice([0, 1, 2, 4, 7, 10, 24]).unwrap()).content;
            assert!(cells.iter().all(|cell| !cell.symbol().contains(char::is_control)));
        }
    };
    browse(usual(), mash);
    browse_memory(mash);
    browse_sharing(mash);
}
