//! Real programs, recorded by either tool and reported by both.

use std::collections::BTreeMap;

use super::planted::column;
use crate::common::{self, BINARY, Folder, needs_program};

const C: &str = r#"
#define KEEP __attribute__((noinline))
volatile long sink;
char pages[8 << 20];
static inline __attribute__((always_inline)) void step(long n) { for (long i = 0; i < n; i++) sink += i; }
KEEP void spin(long n) { step(n); sink++; }
KEEP void heavy(void) { spin(30000000); sink++; }
KEEP void light(int depth) { if (depth) light(depth - 1); else spin(10000000); sink++; }
int main(void) {
    for (long i = 0; i < (long)sizeof pages; i += 4096) ((volatile char *)pages)[i] = 1;
    heavy();
    light(2);
    return 0;
}
"#;

const CPP: &str = r#"
volatile long sink;
namespace app {
template <int N> struct Stage {
    __attribute__((noinline)) void spin(long n) const { for (long i = 0; i < n; i++) sink = sink + i; }
    __attribute__((noinline)) void operator()(long n) const { spin(N * n); sink = 0; }
};
}
int main() { app::Stage<3>()(10000000); app::Stage<1>()(10000000); }
"#;

const RUST: &str = r#"
#[inline(never)] fn spin(n: u64) { for i in 0..n { std::hint::black_box(i); } }
#[inline(never)] fn heavy() { spin(std::hint::black_box(90_000_000)); std::hint::black_box(0); }
fn main() { heavy(); spin(std::hint::black_box(30_000_000)); }
"#;

fn compile(compiler: &str, flags: &str) -> Option<Folder> {
    (needs_program("perf") && needs_program(compiler)).then_some(())?;
    let (name, source) = match compiler {
        "gcc" => ("program.c", C),
        "g++" => ("program.cc", CPP),
        _ => ("program.rs", RUST),
    };
    let folder = Folder::new();
    std::fs::write(folder.join(name), source).unwrap();
    // rustup finds its toolchains through the real home.
    common::Run::of(
        std::process::Command::new(compiler)
            .current_dir(folder.path())
            .args([name, "-g", "-o", "program"])
            .args(flags.split(' ')),
    )
    .ok();
    Some(folder)
}

/// How often each stack occurs in `script`'s output, as the names of its frames in the program.
fn stacks(script: &str) -> BTreeMap<Vec<&str>, usize> {
    let mut stacks = BTreeMap::new();
    for sample in script.split("\n\n").filter(|sample| !sample.trim().is_empty()) {
        let frames = sample
            .lines()
            .filter_map(|line| line.trim().split_once(' ')?.1.strip_suffix("/program)"));
        let names = frames.filter_map(|frame| Some(frame.rsplit_once(" (")?.0));
        // perf 6.1 leaves the names in Rust's standard library mangled.
        let own = names.filter(|name| {
            !name.contains("std") && !name.starts_with("_R") && !name.contains("core")
        });
        *stacks.entry(own.collect()).or_default() += 1;
    }
    stacks
}

fn assert_agreement(folder: &Folder, recorder: &str, call_graph: &str, hottest: &str) {
    folder.run(recorder, &format!("record -q -N -o perf.data -e cpu-clock:u -F 999 --call-graph {call_graph} ./program")).ok();
    let symbols = |tool| {
        let report = folder
            .run(tool, "report --stdio --no-children -g none -n -s dso,sym -t '|'")
            .ok()
            .stdout;
        let rows = report.lines().map(|row| row.split('|').map(str::trim).collect::<Vec<_>>());
        let own =
            rows.filter(|row| row.len() == 4 && row[2] == "program" && row[3].contains("spin"));
        own.map(|row| (row[3].to_owned(), row[1].to_owned())).collect::<BTreeMap<_, _>>()
    };
    let ours = symbols(BINARY);
    assert!(ours.contains_key(&format!("[.] {hottest}")), "{ours:?}");
    assert_eq!(ours, symbols("perf"), "{recorder}, {call_graph}");
    let [ours, theirs] = [BINARY, "perf"]
        .map(|tool| folder.run(tool, "script --no-inline -F ip,sym,dso").ok().stdout);
    assert!(stacks(&ours).keys().any(|stack| stack.len() > 1), "{ours}");
    assert_eq!(stacks(&ours), stacks(&theirs), "{recorder}, {call_graph}");
}

#[test]
fn counts_and_stacks_agree_whoever_recorded() {
    let programs = [
        ("gcc", "-O1 -fno-omit-frame-pointer -fPIE -pie", "fp", "spin"),
        ("gcc", "-O2 -fno-pie -no-pie", "dwarf", "spin"),
        ("g++", "-O0 -fno-pie -no-pie", "fp", "app::Stage<3>::spin"),
        (
            "g++",
            "-O2 -fno-ipa-sra -fno-ipa-cp -fno-ipa-icf -fPIE -pie",
            "dwarf",
            "app::Stage<3>::spin",
        ),
        ("rustc", "-O -Cforce-frame-pointers=yes -Crelocation-model=static", "fp", "program::spin"),
        ("rustc", "-O", "dwarf", "program::spin"),
    ];
    for (compiler, flags, call_graph, hottest) in programs {
        let Some(folder) = compile(compiler, flags) else { continue };
        for recorder in ["perf", BINARY] {
            assert_agreement(&folder, recorder, call_graph, hottest);
        }
    }
}

#[test]
fn unwound_stacks_show_inlined_functions_and_lines() {
    let Some(folder) = compile("gcc", "-O2") else { return };
    folder
        .hwtally("record -q -N -o perf.data -e cpu-clock:u -F 999 --call-graph dwarf ./program")
        .ok();
    folder
        .hwtally("script -F ip,sym,srcline")
        .ok()
        .prints(" step (inlined)\n  program.c:5\n")
        .prints(" heavy\n  program.c:7\n");
    let lines = folder.hwtally("report --no-children --sort srcline --format json").ok().json();
    assert_eq!(lines["events"][0]["rows"][0]["srcline"], "program.c:5");
}

#[test]
fn a_threads_folder_from_perf_is_read() {
    let Some(folder) = compile("gcc", "-O1") else { return };
    folder.run("perf", "record -q -N -o perf.data --threads -z -e cpu-clock:u ./program").ok();
    let [ours, theirs] =
        [BINARY, "perf"].map(|tool| folder.run(tool, "script --ns -F time,ip").ok().stdout);
    assert!(ours.lines().count() > 10 && ours == theirs);
}

#[test]
fn a_rebuilt_binary_gives_no_names_and_a_warning_with_both_ids() {
    let Some(folder) = compile("gcc", "-O1 -Wl,--build-id=0x1111111111111111") else { return };
    folder.run("perf", "record -q -N -o perf.data -e cpu-clock:u ./program").ok();
    folder.run("gcc", "program.c -O1 -Wl,--build-id=0x2222222222222222 -o program").ok();
    let run = folder
        .hwtally("report")
        .ok()
        .says("/program")
        .says("1111111111111111")
        .says("2222222222222222");
    assert!(!run.stdout.contains("spin"));
}

#[test]
fn data_in_a_large_bss_is_named() {
    let Some(folder) = compile("gcc", "-O1") else { return };
    folder.hwtally("record -q -N -o perf.data -e page-faults:u -c 1 -d ./program").ok();
    let report = folder.hwtally("mem report --sort symbol_daddr --format json").ok().json();
    let rows = column(&report, "symbol_daddr", "samples");
    // Where the kernel gives .bss huge pages, there are only a few faults.
    assert!(rows.keys().filter(|name| name.starts_with("pages+")).count() >= 4, "{rows:?}");
    folder.hwtally("mem report --percent-limit 0").ok().prints("pages[");
}

#[test]
fn code_without_frame_pointers_gets_advice() {
    let Some(folder) = compile("gcc", "-O2 -fomit-frame-pointer") else { return };
    if cfg!(target_arch = "x86_64") {
        folder.hwtally("record -q -N -o perf.data -e cpu-clock:u -g ./program").ok();
        folder.hwtally("report").ok().says("--call-graph dwarf");
    }
}

#[test]
fn tracepoints_print_as_in_perf() {
    for name in ["ppc64le-tracepoints-4-13", "tracepoint-probe-4-9"] {
        let Some(path) =
            common::shared(&format!("recordings/{name}.data")).filter(|_| needs_program("perf"))
        else {
            return;
        };
        let line = format!("script -f -F time,event,trace -i {}", path.display());
        let [ours, theirs] =
            [BINARY, "perf"].map(|tool| Folder::new().run(tool, &line).ok().stdout);
        assert_eq!(ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs), None);
        assert_eq!(ours.lines().count(), theirs.lines().count());
    }
}
