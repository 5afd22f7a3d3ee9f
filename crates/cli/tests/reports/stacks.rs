//! A stack holds only calls that happened, and a warning says when callers are missing.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use hwtally_format::attr::{Attr, SampleType};
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};

use super::planted;
use crate::common::{BINARY, Folder, Run, needs_program};

const KERNEL: u64 = -128i64 as u64;
pub(super) const USER: u64 = -512i64 as u64;
/// Addresses within the functions of [`planted::records`], and in its heap.
const MAIN: u64 = 0x1008;
const WALK: u64 = 0x1108;
const LEAF: u64 = 0x1208;
const HEAP: u64 = 0x8010;
/// Places in the snapshots' program, as `nm` and `objdump` give them.
const APP: Range<u64> = 0x40_0000..0x40_1000;
const APP_HASH: u64 = 0x40_0154;
const APP_WALK: u64 = 0x40_017f;
const APP_MAIN: u64 = 0x40_01d2;

/// A folder with the snapshots' program, and a recording of `samples`.
pub(super) fn recording(machine: &str, attr: Attr, samples: &[SampleFields]) -> Folder {
    let folder = Folder::new();
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots/inputs");
    std::fs::copy(inputs.join("app"), folder.join("app")).unwrap();
    let mut records: Records = planted::records(&folder, 0);
    records.event(&attr, 1).task(10, 10).time(2).mmap2(&Mapping::code("/app", APP, 0)).time(3);
    samples.iter().for_each(|sample| _ = records.sample(sample));
    let description = Description::new(machine, vec![Event::new("cycles", attr, 1)]);
    std::fs::write(folder.join("perf.data"), description.to_file(records.as_bytes()).unwrap())
        .unwrap();
    folder
}

pub(super) fn sample(callchain: &[u64]) -> SampleFields<'_> {
    SampleFields { ip: callchain[1], callchain, ..SampleFields::default() }
}

fn folded(folder: &Folder) -> Run {
    folder.hwtally("report --symfs . --format folded").ok()
}

/// The one stack of a recording, on which a report and an export must agree.
#[track_caller]
fn only_stack(folder: &Folder, flags: &str) -> String {
    let exported = folder.hwtally(&format!("report --symfs . --format folded {flags}")).ok().stdout;
    let stack = exported.strip_prefix("app;").unwrap().strip_suffix(" 1\n").unwrap();
    for keys in ["sym", "sym,srcline", "symbol_iaddr"] {
        let graph = "--stdio --no-children -g folded,0,caller,count";
        let report = folder.hwtally(&format!("report --symfs . {graph} -s {keys} {flags}")).ok();
        let frames =
            report.stdout.lines().find_map(|line| line.strip_prefix("1 ")).unwrap().split(';');
        let functions = Vec::from_iter(frames.filter_map(|frame| frame.split(' ').next()));
        assert_eq!(functions.join(";"), stack, "by {keys}");
    }
    stack.to_owned()
}

#[test]
fn a_stack_ends_at_the_inlined_function_that_was_sampled() {
    let callchain = [USER, APP_HASH + 0xf, APP_MAIN + 8];
    let folder = recording("x86_64", planted::attr(), &[sample(&callchain)]);
    assert_eq!(only_stack(&folder, "--inline"), "main;hash;mix");
    let report =
        folder.hwtally("report --symfs . --inline -s sym,srcline --format json").ok().json();
    let rows = report["events"][0]["rows"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["samples"] == 1).count(), 1);
    assert!(rows.iter().all(|row| row["children_samples"] == 1), "{rows:#?}");
}

#[test]
fn a_call_that_ends_its_function_is_not_from_the_next_one() {
    let callchain = [USER, LEAF, APP_WALK, APP_MAIN + 8];
    let folder = recording("x86_64", planted::attr(), &[sample(&callchain)]);
    assert_eq!(only_stack(&folder, ""), "main;hash;leaf");
}

#[test]
fn a_precise_sample_is_not_called_by_what_ran_after_it() {
    let stack = |ip, callchain: &[u64]| {
        let sample = SampleFields { misc: misc::USER | misc::EXACT_IP, ip, ..sample(callchain) };
        only_stack(&recording("x86_64", planted::attr(), &[sample]), "")
    };
    assert_eq!(stack(WALK, &[USER, WALK + 4, MAIN]), "main;walk");
    assert_eq!(stack(WALK, &[USER, LEAF, WALK + 4, MAIN]), "main;walk");
    assert_eq!(stack(WALK, &[KERNEL, 0xffff_ffff_8100_0000, USER, WALK + 4, MAIN]), "main;walk");
    assert_eq!(stack(LEAF, &[USER, WALK, MAIN]), "main;walk;leaf");
}

#[test]
fn a_stack_ends_before_a_return_address_that_is_in_data() {
    let callchain = [USER, LEAF, WALK, HEAP, MAIN];
    let folder = recording("x86_64", planted::attr(), &[sample(&callchain)]);
    assert_eq!(only_stack(&folder, ""), "walk;leaf");
    let script = folder.hwtally("script --symfs . -F ip,sym").ok().stdout;
    let recorded = ["1208", "leaf", "1108", "walk", "8010", "[unknown]", "1008", "main"];
    assert_eq!(Vec::from_iter(script.split_whitespace()), recorded);
    // On POWER that place is a stale slot of the stack, and real callers follow.
    let folder = recording("ppc64le", planted::attr(), &[sample(&callchain)]);
    assert_eq!(only_stack(&folder, ""), "main;walk;leaf");
}

/// Compiles a program that loads at [`APP`], and returns the folder and its symbols' addresses.
fn compile(source: &str, flags: &str) -> Option<(Folder, BTreeMap<String, u64>)> {
    needs_program("gcc").then_some(())?;
    let folder = Folder::new();
    std::fs::write(folder.join("app.c"), source).unwrap();
    let layout = "-Wl,--build-id,-e,main,-z,noseparate-code,-Ttext-segment=0x400000";
    folder.run("gcc", &format!("{flags} -nostdlib -static {layout} -o app app.c")).ok();
    let listed = folder.run("nm", "--portability app").ok().stdout;
    let symbols = listed.lines().filter_map(|line| {
        let words = Vec::from_iter(line.split(' '));
        Some((words[0].to_owned(), u64::from_str_radix(words.get(2)?, 16).ok()?))
    });
    Some((folder, symbols.collect()))
}

#[test]
fn a_constant_beside_the_code_is_no_caller() {
    let source = "const long table[8] = {1}; int main(int n) { return table[n]; }";
    let Some((built, symbols)) = compile(source, "-O0") else { return };
    let callchain = [USER, LEAF, WALK, symbols["table"] + 8, MAIN];
    let folder = recording(std::env::consts::ARCH, planted::attr(), &[sample(&callchain)]);
    std::fs::copy(built.join("app"), folder.join("app")).unwrap();
    assert_eq!(only_stack(&folder, ""), "walk;leaf");
    assert!(!folder.hwtally("script --symfs .").ok().stdout.contains("table"));
}

#[test]
fn stacks_that_reach_the_depth_limit_get_a_warning() {
    let warnings = |limit: u16, depth: usize| {
        let callchain = [&[USER, LEAF], &vec![WALK; depth - 1][..]].concat();
        let mut samples = vec![sample(&[USER, WALK, MAIN]); 95];
        samples.extend(vec![sample(&callchain); 5]);
        let attr = Attr { sample_max_stack: limit, ..planted::attr() };
        folded(&recording("x86_64", attr, &samples))
    };
    assert_eq!(warnings(0, 126).stderr, "");
    warnings(0, 127)
        .says("5% of the user stacks were cut at the limit of 127")
        .says("perf_event_max_stack");
    warnings(8, 8).says("the limit of 8 frames").says("--call-graph fp,127");
}

#[test]
fn a_larger_copy_of_the_stack_is_advised_only_where_it_would_hold_more() {
    // At this instruction of `walk`, the frame is found from RBP, which is far beyond any copy.
    let (rbp, rsp, rip) = (6, 7, 8);
    let mut registers = [0; 9];
    (registers[rbp], registers[rsp], registers[rip]) = (0x7f00_0000, 0x7000_0000, APP_WALK + 0x13);
    let warnings = |asked: u32, copied: usize| {
        let mut attr = planted::attr();
        attr.sample_type |= SampleType::REGS_USER | SampleType::STACK_USER;
        (attr.sample_regs_user, attr.sample_stack_user) = (0x1ff, asked);
        let stack = vec![0; copied];
        let sample = SampleFields {
            ip: registers[rip],
            registers: &registers,
            stack: &stack,
            ..Default::default()
        };
        folded(&recording("x86_64", attr, &vec![sample; 4]))
            .says("100% of the user stacks are deeper")
    };
    warnings(512, 512).says("dwarf,65528");
    for (asked, copied) in [(65528, 65000), (512, 64)] {
        assert!(
            !warnings(asked, copied).says("record with --call-graph fp").stderr.contains("dwarf")
        );
    }
}

#[test]
fn a_temporary_folder_that_cannot_take_the_records_is_named() {
    let folder = Folder::new();
    let (callchain, mut records) = ([WALK; 8000], planted::records(&folder, 0));
    (0..300).for_each(|_| _ = records.sample(&sample(&callchain)));
    for compression in [None, Some(1)] {
        let description = Description { compression, ..planted::description() };
        std::fs::write(folder.join("pipe"), description.to_pipe(records.as_bytes()).unwrap())
            .unwrap();
        let line = format!("-c 'cat pipe | TMPDIR=missing-folder {BINARY} report -i -'");
        folder.run("sh", &line).exits(1).says("in missing-folder; set TMPDIR");
    }
}
