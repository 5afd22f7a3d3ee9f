//! The HTML page, used as a reader would use it.

use hwtally_format::attr::SampleType;
use hwtally_format::write::SampleFields;
use hwtally_view::bytes::{ByteMap, Extent, Lane, Use};
use hwtally_view::plots::{Plots, Point};
use hwtally_view::{About, Block, View};
use serde_json::json;

use super::chromium::Chromium;
use super::planted::{INPUT, L1_LOAD, L1_STORE, LINE, PID, Planted};
use crate::common::{Folder, needs_program};

const SHOWN_FUNCTION: &str = r#"=</script><img src=x onerror=alert(1)><!--"';\u{1b}[2J 7"#;
const SHOWN_THREAD: &str = r"a;b\n</script>";
pub(super) const ROWS: &str = "#function-table tbody tr";

pub(super) fn open(folder: &Folder, command: &str) -> Option<Chromium> {
    folder.hwtally(&command.replace("PAGE", "--format html -o page.html")).ok();
    needs_program("chromium").then(|| Chromium::open(&folder.join("page.html")))
}

/// The same in a browser that is open already.
pub(super) fn visit(page: &mut Chromium, folder: &Folder, command: &str) {
    folder.hwtally(&command.replace("PAGE", "--format html -o page.html")).ok();
    page.visit(&folder.join("page.html"));
}

fn write_page(folder: &Folder, view: View) {
    let file = std::fs::File::create(folder.join("built.html")).unwrap();
    hwtally_export::page::write(&[view], &About::default(), file).unwrap();
}

/// The matches that are cut short, or that it takes scrolling sideways to see.
pub(super) fn out_of_view(page: &mut Chromium, selector: &str) -> Vec<String> {
    let found = page.evaluate(&format!(
        "[document.body, ...document.querySelectorAll({})].filter(at => at.checkVisibility())
            .filter(at => at.getBoundingClientRect().right > innerWidth || at.scrollWidth > at.clientWidth + 1)
            .map(at => at.outerHTML.slice(0, 200))",
        json!(selector)
    ));
    serde_json::from_value(found).unwrap()
}

/// The labels of the flame graph's boxes, by row and from the left.
pub(super) fn boxes(page: &mut Chromium) -> Vec<String> {
    let labels = page.evaluate(
        "[...document.querySelectorAll('.box')]
            .sort((a, b) => a.offsetTop - b.offsetTop || a.offsetLeft - b.offsetLeft)
            .map(box => box.textContent)",
    );
    serde_json::from_value(labels).unwrap()
}

#[test]
fn a_profile_can_be_zoomed_searched_and_sorted() {
    let mut planted = Planted::program();
    planted.event("cache-misses");
    planted.run(PID, &["main", "parse"], 3, 7);
    let folder = planted.save("<b>host</b>");
    let Some(mut page) = open(&folder, &format!("report {INPUT} PAGE")) else { return };

    assert_eq!(page.texts(".facts dd")[0], "<b>host</b>");
    assert_eq!(page.texts("#lanes button"), ["app 70", &format!("{SHOWN_THREAD} 71")]);
    assert_eq!(page.texts("#lanes .number"), ["85.00%", "15.00%"]);
    let expected = [
        "50.00% 70.00% 25 parse",
        "30.00% 30.00% 50 lex",
        "15.00% 15.00% 15 walk",
        &format!("5.00% 5.00% 10 {SHOWN_FUNCTION}"),
        "0.00% 85.00% 0 main",
        "0.00% 15.00% 0 serve",
    ];
    assert_eq!(page.texts(ROWS), expected.map(|row| format!("{row} [JIT] tid 70")));
    assert_eq!(page.evaluate("document.images.length"), 0);

    let everything = boxes(&mut page);
    page.click(".box", "parse");
    assert_eq!(boxes(&mut page), ["all", "app", "main", "parse", "lex"]);
    assert_eq!(page.evaluate("document.querySelector('.box:last-child').style.width"), "28.5714%");
    page.click("#reset", "");
    assert_eq!(boxes(&mut page), everything);

    page.click(&format!("{ROWS} button"), "lex");
    page.click("#callers", "");
    assert_eq!(boxes(&mut page), ["lex", "parse", "serve", "main", SHOWN_THREAD, "app"]);
    page.click("#reset", "");
    page.click("#callers", "");
    assert_eq!(boxes(&mut page)[..5], ["all", "parse", "lex", "walk", SHOWN_FUNCTION]);
    page.click("#callees", "");
    page.click("#lanes button", "71");
    assert_eq!(boxes(&mut page), ["all", SHOWN_THREAD, "serve", "lex", SHOWN_FUNCTION]);

    page.click("#reset", "");
    page.click(".box", "parse");
    for key in ["Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"] {
        page.press(key);
    }
    assert_eq!(boxes(&mut page), ["all", "app", "main", "walk", "walk", "walk"]);
    assert!(page.texts("#tip")[0].contains("15.00% of all · 15 samples"));

    page.press("Escape");
    page.click("th button", "Total");
    assert!(page.texts(ROWS)[0].contains("main"));
    page.click("th button", "Total");
    assert!(page.texts(ROWS)[0].contains(SHOWN_FUNCTION));
    for key in ["/", "W", "a"] {
        page.press(key);
    }
    assert_eq!(page.texts("#matched"), ["15.00% of all matches"]);
    assert_eq!((page.texts(".match").len(), page.texts(ROWS).len()), (3, 1));

    page.click("#events button", "cache-misses");
    assert_eq!(boxes(&mut page), ["all", "app", "main", "parse"]);
    assert_eq!(page.texts("#matched"), ["no match"]);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.evaluate(background);
    let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] });
    page.call("Emulation.setEmulatedMedia", features);
    assert_ne!(page.evaluate(background), light);
    page.click("#theme", "");
    assert_eq!(page.evaluate(background), light);

    assert_eq!(page.complaints().len(), 0, "{:?}", page.complaints());
    page.evaluate("setTimeout(() => null.fault)");
    assert_eq!(page.complaints().len(), 1, "errors would go unseen");
}

#[test]
fn a_search_counts_functions_and_not_what_bears_their_program_s_name() {
    // The thread is `app`, and code with no symbol is `[app]`.
    let mut planted = Planted::new(SampleType::empty());
    planted.run(PID, &["main", "append"], 60, 1);
    planted.run(PID, &["main", "walk"], 40, 1);
    planted.run_unnamed(100);
    let folder = planted.save("one");
    let Some(mut page) = open(&folder, &format!("report {INPUT} PAGE")) else { return };
    "/app".chars().for_each(|key| page.press(&key.to_string()));
    assert_eq!(page.texts("#matched"), ["30.00% of all matches"]);
    assert_eq!(page.texts(".match"), ["append"]);
    page.evaluate("search.value = '[app'; search.oninput()");
    assert_eq!(page.texts("#matched"), ["50.00% of all matches"]);
    page.had_no_complaints();
}

#[test]
fn a_page_of_some_samples_says_which() {
    let folder = Planted::sharing().save("one");
    let page = |flags| folder.hwtally(&format!("{flags} {INPUT} --format html")).ok().stdout;
    assert!(!page("report".to_owned()).contains("A slice"));
    let filters =
        ["time 10%-50%", "cpu 1", "comms app", "pid 70", "tid 71", "dsos x", "symbols send"];
    for (filter, command) in filters.into_iter().zip(["report", "mem report"].iter().cycle()) {
        let sentence = format!("only the samples that <code>--{filter}</code> selects");
        assert!(page(format!("{command} --{filter}")).contains(&sentence), "{filter}");
    }
}

#[test]
fn samples_with_no_latencies_are_not_said_to_have_any() {
    let mut planted = Planted::new(SampleType::ADDR | SampleType::WEIGHT);
    planted.run(PID, &["main"], 10, 1);
    for (planted, finding) in [
        (planted, "100.0% of the samples of cycles are in main"),
        (Planted::sharing(), "50.0% of the latency of cycles is in "),
    ] {
        let report = planted.save("one").hwtally(&format!("mem report {INPUT} --sort symbol")).ok();
        assert!(report.stdout.starts_with(finding), "{}", report.stdout);
    }
}

#[test]
fn a_huge_profile_is_pruned_to_size_and_says_so() {
    let mut planted = Planted::new(SampleType::empty());
    planted.run(PID, &["main", "hot"], 1, 8000);
    for number in 0..8000 {
        let names = ["outer", "inner"].map(|name| format!("{name}{number}<{}>", "T, ".repeat(130)));
        planted.run(PID, &["main", &names[0], &names[1]], 1, 1);
    }
    let folder = planted.save("one");
    let page = open(&folder, &format!("report {INPUT} PAGE"));
    assert!(folder.join("page.html").metadata().unwrap().len() < 5_000_000);
    let Some(mut page) = page else { return };
    assert!(page.texts("#flame-pruned")[0].contains("costliest of 16,003 boxes"));
    assert!(page.texts("#function-table .note")[0].contains("costliest of 16,002 functions"));
    assert!(page.texts(ROWS)[0].starts_with("50.00% 50.00% 1 hot"));
    page.click("#callers", "");
    assert!(!boxes(&mut page)[..3].contains(&"main".to_owned()), "pruned calls became main's own");
    page.had_no_complaints();
}

#[test]
fn memory_has_a_histogram_for_each_level() {
    let folder = Planted::sharing().save("one");
    let Some(mut page) = open(&folder, &format!("mem report {INPUT} PAGE")) else { return };
    let expected =
        ["2.44% L1 load 40 - 5 5 5", "97.56% L3 load 40 40 200 200 200", "- L1 store 40 - - - -"];
    assert_eq!(page.texts("#levels tbody tr"), expected);
    page.click("#levels tr:nth-child(2) .histogram i", "");
    assert_eq!(page.texts("#tip"), ["40 at 200 to 200 cycles"]);
    assert!(page.texts("#data tbody tr")[0].ends_with("[heap]"));

    page.evaluate("document.querySelector('.histogram').focus()");
    page.press("End");
    assert_eq!(page.texts("#tip"), ["40 at 5 to 5 cycles"]);
    for first in ["97.56%", "-"] {
        page.click("#levels th button", "Share");
        assert!(page.texts("#levels tbody tr")[0].starts_with(first));
    }
    for width in [480, 640, 1280] {
        page.resize(width);
        assert_eq!(out_of_view(&mut page, "td, .histogram"), [""; 0], "at {width}");
    }

    let mut planted = Planted::new(SampleType::ADDR | SampleType::WEIGHT | SampleType::DATA_SRC);
    let access = |data_source, weight| SampleFields {
        address: LINE,
        data_source,
        weight,
        period: 1,
        ..Default::default()
    };
    (0..9).for_each(|_| planted.sample(PID, &["write"], access(L1_STORE, 0)));
    planted.event("mem-loads");
    planted.sample(PID, &["read"], access(L1_LOAD, 5));
    let folder = planted.save("one");
    for (command, cost) in [("mem report", "5 cycles"), ("report", "1 event")] {
        visit(&mut page, &folder, &format!("{command} {INPUT} PAGE"));
        assert_eq!(page.texts("#selected"), [format!("All of mem-loads: 1 sample, {cost}")]);
        assert!(page.texts("td").contains(&format!("(near {LINE:#x})")));
    }
    page.had_no_complaints();
}

#[test]
fn a_cache_line_opens_to_its_bytes() {
    let folder = Planted::sharing().save("one");
    let Some(mut page) = open(&folder, &format!("c2c report {INPUT} PAGE")) else { return };
    assert!(page.texts("summary")[0].contains(&format!("{LINE:#x}")));
    assert_eq!(page.texts("summary .label"), ["false-sharing"]);
    page.click("summary", "");
    assert_eq!(page.texts(".bytes .who").len(), 0);
    page.press("Enter");
    assert_eq!(page.texts(".bytes .who"), ["app 70", &format!("{SHOWN_THREAD} 71")]);
    let written = page.evaluate(
        "[...document.querySelectorAll('.bytes .written')].map(run => {
            const [own, track] = [run, run.previousSibling].map(at => at.getBoundingClientRect());
            return [Math.round(64 * (own.x - track.x) / track.width), getComputedStyle(run).backgroundColor];
        })",
    );
    assert_eq!([&written[0][0], &written[1][0]], [0, 8]);
    assert_ne!(written[0][1], written[1][1]);
    assert!(page.texts("details tbody tr")[1].contains(SHOWN_FUNCTION));
    assert_eq!(page.texts("h1"), ["perf.data · cache lines"]);
    page.evaluate("document.querySelector('.bytes').focus()");
    page.press("End");
    assert!(page.texts("#tip")[0].ends_with("written by 71"));

    let field = |offset, name: &str| Extent {
        offset,
        size: Some(8),
        used: Use::Written,
        name: Some(name.into()),
    };
    let extents = vec![
        field(0, "Ring.first"),
        field(48, "Ring.consumer_position"),
        field(56, "Ring.producer_position"),
    ];
    let map =
        ByteMap { size: 64, lanes: vec![Lane { tid: 70, comm: "app".into(), offset: 0, extents }] };
    write_page(&folder, View { lead: vec![Block::Bytes(map)], ..View::default() });
    for (name, labels) in [("page.html", 0), ("built.html", 3)] {
        page.visit(&folder.join(name));
        for width in [480, 640, 900, 1280] {
            page.resize(width);
            assert_eq!(page.texts(".fields span").len(), labels);
            let parts = "td, .who, .bytes .written, .fields span, summary .name";
            assert_eq!(out_of_view(&mut page, parts), [""; 0], "{name} at {width}");
        }
    }
    page.had_no_complaints();
}

#[test]
fn counts_are_plotted_as_rates() {
    let folder = Folder::new();
    let stat = "stat -e duration_time -I 20 --interval-count 3 PAGE -- sleep 60";
    let Some(mut page) = open(&folder, stat) else { return };
    assert_eq!(page.texts("figcaption"), ["duration_time"]);
    page.click(".area", "");
    page.press("Home");
    assert!(page.texts("#tip")[0].ends_with("total 1 s/s"), "{:?}", page.texts("#tip"));
    page.click(".keys button", "total");
    assert_eq!(page.evaluate("document.querySelectorAll('path.line').length"), 0);

    let mut plots = Plots::default();
    for start in (0..1060).map(|tenth| f64::from(tenth) / 10.0) {
        plots.add("faults", "/s", "total", Point { start, end: start + 0.1, value: Some(1.0) });
    }
    write_page(&folder, View::of_plots(plots.finish()));
    page.visit(&folder.join("built.html"));
    page.click(".area", "");
    page.press("End");
    assert!(page.texts("#tip")[0].starts_with("at 105.95 s"), "{:?}", page.texts("#tip"));
    page.had_no_complaints();
}
