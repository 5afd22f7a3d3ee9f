//! The output of every command and format, pinned. `SNAPSHOTS=overwrite` accepts a change.

#![cfg(feature = "export")]
#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod common;
#[allow(dead_code, reason = "the exports' tests use the rest")]
#[path = "exports/planted.rs"]
mod planted;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use common::{Folder, needs_program};
use planted::Planted;
use regex_lite::Regex;

fn snapshots() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots")
}

/// Runs each of `lines` with `flags` added, and compares all that they print with `NAME.txt`.
#[track_caller]
fn pin(name: &str, folder: &Folder, flags: &str, lines: &[&str], mask: fn(&str) -> String) {
    let mut transcript = String::new();
    for line in lines {
        let run = folder.hwtally(&format!("{line} {flags}"));
        writeln!(transcript, "$ hwtally {line}\n{}", mask(&run.stdout)).unwrap();
        for message in mask(&run.stderr).lines() {
            writeln!(transcript, "stderr: {message}").unwrap();
        }
        if run.code != Some(0) {
            writeln!(transcript, "status: {:?}", run.code).unwrap();
        }
    }
    let expected = snapbox::Data::read_from(&snapshots().join(format!("{name}.txt")), None);
    snapbox::assert_data_eq!(transcript, expected.raw());
}

fn replace(text: &str, pattern: &str, with: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text, with).into_owned()
}

/// Text as it is; a binary format as its checksum; a page as its words and data.
fn stable(text: &str) -> String {
    let text = text.replace(env!("CARGO_PKG_VERSION"), "VERSION");
    if text.contains('\0') {
        let mut checksum = flate2::Crc::new();
        checksum.update(text.as_bytes());
        format!("binary, with the checksum {:08x}\n", checksum.sum())
    } else if text.starts_with("<!DOCTYPE html>") {
        let code = r#"(?s)<style>.*?</style>|<script( type="module")?>.*?</script>"#;
        let rows = replace(&replace(&text, code, ""), r"</(tr|p|h\d|li|title|div|script)>", "\n");
        replace(&replace(&rows, "(<[^>]*>)+", " "), r"\s*\n\s*", "\n")
    } else {
        text
    }
}

/// A live measurement without its figures.
fn layout(text: &str) -> String {
    replace(text, r"\d+(\.\d+)?", "#")
}

/// The keys of a JSON document, two levels deep.
fn keys(text: &str) -> String {
    let Ok(serde_json::Value::Object(document)) = serde_json::from_str(text) else {
        return String::new();
    };
    let mut keys = String::new();
    for (key, value) in &document {
        let inner = value.get(0).unwrap_or(value).as_object();
        let inner: Vec<_> = inner.iter().flat_map(|object| object.keys().cloned()).collect();
        writeln!(keys, "{key}: {}", inner.join(" ")).unwrap();
    }
    keys
}

/// One of the recordings of `inputs/app.c` as perf.data, beside the program.
fn recorded(name: &str) -> Folder {
    let folder = Folder::new();
    for (from, to) in [("app", "app"), (name, "perf.data")] {
        std::fs::copy(snapshots().join("inputs").join(from), folder.join(to)).unwrap();
    }
    folder
}

const REPORTS: &[&str] = &[
    "report",
    "report -g",
    "report --no-children --sort symbol,srcline -g caller",
    "report --sort tid,cpu,dso --time 50%-100%",
    "report --stdio",
    "report --stdio --no-children -n --show-total-period -g fractal,callee",
    "report --stdio --no-children --inline -g folded,count --sort srcfile,symbol",
    "report -t , -g none",
    "report --format json",
    "report --format csv",
    "report --format folded",
    "report --format pprof",
    "report --format firefox",
    "report --format parquet",
    "report --format html",
    "report --header-only",
    "report --stats",
    "script --time 0%-4%",
    "script --time 0%-4% -F comm,pid,tid,ip,sym,symoff,dso,srcline",
];

const MEMORY_REPORTS: &[&str] = &[
    "mem report",
    "mem report --sort symbol,symbol_daddr",
    "mem report --stdio",
    "mem report --format json",
    "mem report --format csv",
    "mem report --format folded",
    "mem report --format parquet",
    "mem report --format html",
    "c2c report",
    "c2c report --fail-on-sharing",
    "c2c report --stdio",
    "c2c report --stats",
    "c2c report --format json",
    "c2c report --format csv",
    "c2c report --format html",
];

#[test]
fn reports_of_frame_pointer_stacks() {
    pin("report-fp", &recorded("fp.data"), "--symfs .", REPORTS, stable);
}

#[test]
fn reports_of_unwound_stacks() {
    pin("report-dwarf", &recorded("dwarf.data"), "--symfs .", REPORTS, stable);
}

#[test]
fn listings() {
    let lines = [
        "annotate",
        "annotate mix -M intel --asm-raw",
        "annotate hash --stdio -l",
        "annotate receive --format json",
        "annotate receive --format csv",
        "annotate receive --format html",
        "annotate nothing",
    ];
    pin("annotate", &recorded("fp.data"), "--symfs .", &lines, stable);
}

#[test]
fn reports_of_generated_code() {
    pin("report-jit", &Planted::program().save("host"), "--symfs .", REPORTS, stable);
}

#[test]
fn memory_reports_from_hardware() {
    let folder = Planted::sharing().save("host");
    pin("memory-hardware", &folder, "--symfs .", MEMORY_REPORTS, stable);
}

#[test]
fn memory_reports_from_inference() {
    pin("memory-inferred", &recorded("inferred.data"), "--symfs .", MEMORY_REPORTS, stable);
}

#[test]
fn event_lists() {
    let lines = ["evlist", "evlist -v", "evlist -F", "evlist --format json"];
    pin("evlist", &recorded("inferred.data"), "", &lines, stable);
}

#[test]
fn described_machines() {
    let lines = [
        "list --cpu neoverse-v2 stall_slot",
        "list --cpu icelake --details mem_load_retired.l3_miss",
        "list --cpu icelake --format json mem_load_retired.l3_miss",
        "list --cpu icelake --format csv mem_load_retired.l3_miss",
        "plan --cpu power10 -e PM_CYC,PM_INST_CMPL,cache-misses",
        "plan --cpu zen4 --nmi-watchdog -M Summary",
        "plan --cpu zen4 --counters 2 -e '{cycles,instructions,branches}'",
        "plan --cpu imx95 -e imx9_ddr0/eddrtq_pm_rd_beat_filt0/,imx9_ddr0/ddrc_pm_0/ --format json",
        "decode event 0x35340401e0 --cpu power10",
        "decode event mem_load_retired.l3_miss 0x10001a3 --cpu skylake",
        "decode mmcr1 0x1e00f6f0 --cpu power9",
        "decode sier 0x8004 --mmcra 0x2000051 --cpu power10",
        "decode data-src 0x10268100142 --format json",
        "decode pmevtyper 0xd0000008",
    ];
    pin("machines", &Folder::new(), "", &lines, stable);
}

#[test]
fn layouts_of_counts() {
    let lines = ["stat -x ';'", "stat -j", "stat --format csv", "stat --format json"];
    pin("stat", &Folder::new(), "-e page-faults:u,minor-faults:u -- true", &lines, layout);
}

/// One function that runs for a third of a second of CPU time, so that any machine gives a finding.
const SPIN: &str = "#include <time.h>
int main(void) { while (clock() < CLOCKS_PER_SEC / 3) for (volatile int i = 0; i < 1000000; i++); }";

#[test]
fn keys_of_live_documents() {
    if !needs_program("cc") {
        return;
    }
    let folder = Folder::new();
    std::fs::write(folder.join("spin.c"), SPIN).unwrap();
    folder.run("cc", "-O1 spin.c -o spin").ok();
    let lines = [
        "run --format json -F 999 -- ./spin",
        "stat --format json -r 2 -e page-faults:u -- true",
        "compare --format json -r 3 -e page-faults:u true true",
        "doctor --format json",
    ];
    pin("keys", &folder, "", &lines, keys);
}
