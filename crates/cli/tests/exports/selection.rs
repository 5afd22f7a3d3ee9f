//! One selection drives every section of the page, and the page's address keeps it.

use hwtally_format::attr::SampleType;

use super::chromium::{Chromium, SHIFT};
use super::page::{ROWS, boxes, open, out_of_view, visit};
use super::planted::{INPUT, PID, Planted};

/// Three threads of one name, over 200 samples that each cost 1. The first half of the time is in
/// `load`; in the second, thread 73 parses, 74 sorts and 75 does both.
fn phases() -> Planted {
    let mut planted = Planted::new(SampleType::empty());
    (73..=75).for_each(|tid| planted.thread(tid, "worker"));
    planted.run(PID, &["main", "load", "lex"], 100, 1);
    planted.run(73, &["serve", "parse", "lex"], 30, 1);
    planted.run(73, &["serve", "parse"], 10, 1);
    planted.run(74, &["serve", "sort"], 40, 1);
    planted.run(75, &["serve", "parse"], 5, 1);
    planted.run(75, &["serve", "sort"], 15, 1);
    planted
}

/// Each row's self share and function.
fn rows(page: &mut Chromium) -> Vec<String> {
    let cells = |row: String| Vec::from_iter(row.split(' ').map(str::to_owned));
    let rows = page.texts(ROWS).into_iter().map(cells).filter(|cells| cells[0] != "0.00%");
    rows.map(|cells| format!("{} {}", cells[0], cells[3])).collect()
}

fn everything_shown(page: &mut Chromium) -> Vec<Vec<String>> {
    let parts = [
        "#selection",
        "#lanes > :not(svg)",
        "#matched",
        ROWS,
        "[aria-pressed=true]",
        "[aria-sort]",
    ];
    let mut shown = Vec::from(parts.map(|part| page.texts(part)));
    shown.push(boxes(page));
    shown
}

#[test]
fn time_threads_zoom_and_search_narrow_every_section() {
    let folder = phases().save("one");
    let Some(page) = &mut open(&folder, &format!("report {INPUT} PAGE")) else { return };
    assert_eq!(page.texts("#selected"), ["All of cycles: 200 samples, 200 events"]);

    page.drag("#timeline", 0.5025, 0.9975);
    assert_eq!(page.texts("#selected"), ["50.00% of cycles: 100 samples, 100 events"]);
    assert_eq!(page.texts("#chips button"), ["99.5 ms to 199.0 ms"]);
    assert_eq!(rows(page), ["55.00% sort", "30.00% lex", "15.00% parse"]);
    assert_eq!(boxes(page), ["all", "worker", "serve", "sort", "parse", "lex"]);
    assert_eq!(page.texts("#lanes .number"), ["0.00%", "20.00%", "20.00%", "10.00%"]);

    page.click("#lanes button", "75");
    assert_eq!(rows(page), ["75.00% sort", "25.00% parse"]);
    page.click_holding("#lanes button", "73", SHIFT);
    assert_eq!(rows(page), ["50.00% lex", "25.00% parse", "25.00% sort"]);

    page.click(".box", "parse");
    assert_eq!(rows(page), ["66.67% lex", "33.33% parse"]);
    assert_eq!(page.texts("#lanes .number"), ["-", "20.00%", "-", "2.50%"]);
    "/lex".chars().for_each(|key| page.press(&key.to_string()));
    assert_eq!(page.texts("#matched"), ["66.67% of the selection matches (15.00% of all)"]);
    page.click("#callers", "");
    assert_eq!(boxes(page)[..5], ["all", "lex", "parse", "parse", "serve"]);
    assert_eq!(page.texts("#selected"), ["22.50% of cycles: 45 samples, 45 events"]);
    let chips =
        ["99.5 ms to 199.0 ms", "worker 2 threads", "under worker → serve → parse", "search: lex"];
    assert_eq!(page.texts("#chips button"), chips);

    page.click("th button", "Function");
    page.click("nav a", "Functions");
    let shown = everything_shown(page);
    page.reload();
    assert_eq!(everything_shown(page), shown);

    page.click("#callees", "");
    assert_eq!(page.texts(".box.above"), ["serve", "worker", "all"]);
    page.click("#chips button", "search");
    page.click("#chips button", "under");
    page.click("#chips button", "threads");
    assert_eq!(page.texts("#selected"), ["50.00% of cycles: 100 samples, 100 events"]);
    page.click("#timeline", "");
    assert!(page.texts("#selected")[0].starts_with("All"));

    // 200 samples make 8 bars.
    for key in ["Home", "ArrowRight", "Shift+ArrowRight"] {
        page.press(key);
    }
    assert_eq!(page.texts("#selected"), ["25.00% of cycles: 50 samples, 50 events"]);
    assert!(page.texts("#tip")[0].contains("app 70 25 events"), "{:?}", page.texts("#tip"));
    page.press("Escape");
    assert_eq!(page.texts("#chips button").len(), 0);

    page.evaluate("location.hash = 'event=9&time=7-3&threads=99&zoom=callees.x.length&sort=9-up'");
    page.reload();
    assert!(page.texts("#selected")[0].starts_with("All"));

    page.resize(480);
    assert_eq!(out_of_view(page, "td, #lanes button, #timeline, #selection"), [""; 0]);
    assert_eq!(page.complaints(), [serde_json::Value::Null; 0]);
}

#[test]
fn the_first_screen_has_the_finding_and_a_diff_has_its_colours() {
    let mut planted = phases();
    (80..100).for_each(|tid| planted.thread(tid, "pool"));
    (80..100).for_each(|tid| planted.run(tid, &["spin"], 1, 1));
    planted.run_unnamed(280);
    let folder = planted.save("one");
    let Some(page) = &mut open(&folder, &format!("report {INPUT} PAGE")) else { return };
    assert_eq!(page.texts(".lead .strong"), ["56% of cycles is in [app], which has no symbols"]);
    assert!(page.texts(".warnings p")[0].contains("no symbols for /app"));
    for width in [480, 1280] {
        page.resize(width);
        assert_eq!(
            page.evaluate(
                "document.querySelector('.lead .strong').getBoundingClientRect().bottom < 400"
            ),
            true
        );
    }
    assert_eq!(page.texts("#lanes button"), ["app 70", "worker 3 threads", "pool 20 threads"]);
    page.click("#every-thread", "");
    page.click("#lanes button", "99");
    assert_eq!(rows(page), ["100.00% spin"]);

    let program = |[parse, lex, sort]: [u32; 3]| {
        let mut planted = Planted::new(SampleType::empty());
        for (function, samples) in [("parse", parse), ("lex", lex), ("sort", sort)] {
            planted.run(PID, &["main", function], samples, 1);
        }
        planted.save("one")
    };
    let (before, after) = (program([200, 300, 100]), program([400, 310, 0]));
    std::fs::copy(after.join("perf.data"), before.join("after.data")).unwrap();
    visit(page, &before, "diff perf.data after.data --symfs . PAGE");
    assert!(page.texts(".lead .strong")[0].starts_with("parse takes more cycles: 200 → 400"));
    assert_eq!(
        (page.texts(".box.higher"), page.texts(".box.lower")),
        (vec!["parse".to_owned()], vec![])
    );
    page.click("#before", "");
    assert_eq!(page.texts(".box.lower"), ["sort"]);
    page.click(".box", "parse");
    assert_eq!(page.texts("#selected"), ["33.33% of cycles: 200 events → 400 events"]);
    assert_eq!(page.complaints(), [serde_json::Value::Null; 0]);
}
