//! `annotate`, and blame in `report`: against perf, and on samples that are placed here.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use hwtally_format::record::misc;
use hwtally_format::write::{Mapping, Records, SampleFields};
use serde_json::{Value, json};

use super::planted::{attr, description};
use crate::common::{BINARY, Folder, needs, needs_program};

const SOURCE: &str = "long slot(long h, long n) {
    long i = h % n; // \x1b[2J</pre><script>alert(1)</script>
    return i + 1;
}
";
/// What a compiler might make of it. `MD5` is for the source's checksum.
const ASSEMBLY: &str = r#"
.file 0 "." "a.c" MD5; .file 1 "a.c" MD5
.globl slot; .type slot, @function
slot: .loc 1 2; div %rsi
.loc 1 3; lea 1(%rdx), %rax; ret
.size slot, . - slot
"#;
/// With these flags, the linker puts the code at this address, which is also its offset.
const LINK: &str = "-shared -nostdlib -Wl,--section-start=.text=0x1000 -o a.so a.s";
const BASE: u64 = 0x10_0000;

fn save(folder: &Folder, mappings: &[Mapping], ip: u64, misc: u16) {
    let mut records = Records::new(&attr(), 1);
    records.task(10, 10).time(1).exec("app");
    mappings.iter().for_each(|mapping| _ = records.mmap2(mapping));
    let callchain = [-512_i64 as u64, ip];
    for time in 2..12 {
        let sample =
            SampleFields { misc, ip, period: 100, callchain: &callchain, ..Default::default() };
        records.time(time).sample(&sample);
    }
    let file = description().to_file(records.as_bytes()).unwrap();
    std::fs::write(folder.join("perf.data"), file).unwrap();
}

/// Ten samples on the instruction after the division.
fn planted(misc: u16, has_checksum: bool) -> Option<Folder> {
    (needs("an x86-64 host", cfg!(target_arch = "x86_64")) && needs_program("gcc")).then_some(())?;
    let folder = Folder::new();
    std::fs::write(folder.join("a.c"), SOURCE).unwrap();
    let md5 = format!("md5 0x{}", &folder.run("md5sum", "a.c").ok().stdout[..32]);
    let assembly = ASSEMBLY.replace("MD5", if has_checksum { &md5 } else { "" });
    std::fs::write(folder.join("a.s"), assembly).unwrap();
    folder.run("gcc", LINK).ok();
    let library = folder.join("a.so");
    let mapping = Mapping::code(library.to_str().unwrap(), BASE..BASE + 0x2000, 0);
    save(&folder, &[mapping], BASE + 0x1003, misc::USER | misc);
    Some(folder)
}

fn annotated(folder: &Folder, flags: &str) -> Value {
    folder.hwtally(&format!("annotate --symfs / --format json {flags}")).ok().json()
}

fn columns(document: &Value, keys: &[&str]) -> Value {
    let rows = document["functions"][0]["instructions"].as_array().unwrap().iter();
    rows.map(|row| Value::from_iter(keys.iter().map(|key| row[key].clone()))).collect()
}

#[test]
fn people_get_blame_and_scripts_the_raw_counts() {
    let Some(folder) = planted(0, false) else { return };
    let expected = json!([
        ["0x1000", "div %rsi", "a.c:2", 0, 10],
        ["0x1003", "lea 0x1(%rdx),%rax", "a.c:3", 10, 0],
        ["0x1007", "ret", "a.c:3", 0, 0],
    ]);
    assert_eq!(
        columns(&annotated(&folder, "slot"), &["address", "text", "srcline", "samples", "blamed"]),
        expected
    );
    let run = |line: &str| folder.hwtally(&format!("{line} --symfs /")).ok();
    run("annotate").prints("100.0% of slot is blamed on a.c:2 (div)");
    run("annotate -M intel").prints("div    rsi");
    run("annotate --stdio").prints("  100.00 :   1003:   lea ");
    run("report --sort srcline")
        .prints("100.0% of cycles is blamed on a.c:2")
        .prints("Blamed  Landed");
    for layout in ["--stdio", "--format json", "--format csv"] {
        assert!(
            !run(&format!("report --sort srcline {layout}"))
                .prints("a.c:3")
                .stdout
                .contains("a.c:2")
        );
    }
    folder.hwtally("annotate --symfs / slo").exits(1).says("did you mean slot?");
}

#[test]
fn precise_samples_are_never_moved() {
    let Some(folder) = planted(misc::EXACT_IP, false) else { return };
    let document = annotated(&folder, "");
    assert_eq!(columns(&document, &["samples", "blamed"]), json!([[0, 0], [10, 10], [0, 0]]));
    assert_eq!(document["functions"][0]["blame"], "precise");
    let report = folder.hwtally("report --symfs / --sort srcline").ok().prints("a.c:3");
    assert!(!report.stdout.contains("a.c:2"));
}

#[test]
fn source_stays_text() {
    let Some(folder) = planted(0, false) else { return };
    let mut lines = vec![("annotate", "[2J"), ("annotate --stdio", "[2J")];
    if cfg!(feature = "export") {
        lines.extend(
            ["annotate --format html", "report --format html"]
                .map(|line| (line, "&lt;script&gt;alert")),
        );
    }
    for (line, shown) in lines {
        let output = folder.hwtally(&format!("{line} --symfs /")).ok().prints(shown).stdout;
        assert!(!output.contains('\x1b'), "{line}");
        assert!(!line.contains("html") || !output.contains("<script>alert"), "{line}");
    }
    assert!(!folder.hwtally("annotate --symfs / --no-source").ok().stdout.contains("h % n"));
    if cfg!(feature = "export") {
        let page = |flag| folder.hwtally(&format!("report --symfs / --format html {flag}")).ok();
        assert!(page("").stdout.contains("h % n") && !page("--no-source").stdout.contains("h % n"));
    }
}

#[test]
fn a_source_that_has_changed_is_noticed() {
    let state =
        |folder: &Folder| annotated(folder, "")["functions"][0]["files"][0]["state"].clone();
    let touch = |folder: &Folder| {
        let file = std::fs::File::options().write(true).open(folder.join("a.c")).unwrap();
        file.set_modified(SystemTime::now() + Duration::from_secs(60)).unwrap();
    };
    let Some(folder) = planted(0, false) else { return };
    assert_eq!(state(&folder), "older");
    touch(&folder);
    folder.hwtally("annotate --symfs /").ok().prints("h % n").says("a.c is newer than the binary");

    let Some(folder) = planted(0, true) else { return };
    touch(&folder);
    assert_eq!(state(&folder), "verified");
    std::fs::write(folder.join("a.c"), format!("// a new line\n{SOURCE}")).unwrap();
    let changed = folder.hwtally("annotate --symfs /").ok().says("a.c has changed since the build");
    assert!(!changed.stdout.contains("long slot"));
    assert!(annotated(&folder, "")["warnings"][0].as_str().unwrap().contains("has changed"));
}

#[test]
fn generated_code_has_the_addresses_that_it_ran_at() {
    // div %rsi; jmp back to it
    let (start, code) = (BASE + 0x40, [0x48, 0xf7, 0xf6, 0xeb, 0xfb]);
    let header = [0x4a69_5444, 1, 40, 62, 0, 10, 0, 0, 0, 0].map(u32::to_le_bytes).concat();
    let fields = [1, 0, start, start, code.len() as u64, 0].map(u64::to_le_bytes).concat();
    let load = [&fields[..], b"JS:*spin a.js:1:9\0", &code].concat();
    let kind_and_size = [0, 8 + load.len() as u32].map(u32::to_le_bytes).concat();
    let folder = Folder::new();
    let dump = folder.join("jit-10.dump");
    std::fs::write(&dump, [header, kind_and_size, load].concat()).unwrap();
    let mappings = [
        Mapping::code(dump.to_str().unwrap(), 0x1000..0x2000, 0),
        Mapping::code("//anon", BASE..BASE + 0x1000, 0),
    ];
    save(&folder, &mappings, start + 3, misc::USER);
    let expected = json!([["0x100040", "div %rsi", 0, 10], ["0x100043", "jmp 100040", 10, 0]]);
    assert_eq!(
        columns(&annotated(&folder, "spin"), &["address", "text", "samples", "blamed"]),
        expected
    );
}

#[test]
fn firmware_is_annotated_from_a_bundle_alone() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    for name in ["firmware.elf", "console-1.log"] {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../import/tests/fixtures");
        std::fs::copy(fixtures.join(name), folder.join(name)).unwrap();
    }
    folder.hwtally("import --elf firmware.elf console-1.log").ok();
    folder.hwtally(&format!("archive -o {}", elsewhere.join("bundle").display())).ok();
    drop(folder);
    elsewhere.hwtally("annotate -i bundle planted_hot").ok().prints("┌→     subs   x0, x0, #0x1");
}

#[test]
fn raw_counts_agree_with_perf() {
    const PROGRAM: &str = "volatile unsigned long sink = 3;
        int main(void) { for (long i = 1; i < 20000000; i++) sink += i % 3 ? sink / i : i * i; }";
    if !needs_program("perf") || !needs_program("gcc") {
        return;
    }
    let folder = Folder::new();
    std::fs::write(folder.join("program.c"), PROGRAM).unwrap();
    folder.run("gcc", "-g -o program program.c").ok();
    folder.hwtally("record -q -N -e cpu-clock:u ./program").ok();
    let [ours, theirs] = [BINARY, "perf"].map(|tool| {
        let listing = folder.run(tool, "annotate -i perf.data --stdio -n -s main").ok().stdout;
        let rows = listing.lines().filter_map(|line| {
            let mut fields = line.split(':').map(str::trim);
            let samples: u64 = fields.next()?.parse().ok()?;
            Some((format!("0x{}", fields.next()?), samples))
        });
        rows.collect::<BTreeMap<_, _>>()
    });
    assert!(theirs.values().sum::<u64>() > 0);
    assert_eq!(ours, theirs);
    let document = folder.hwtally("annotate main --format json").ok().json();
    assert_eq!(columns(&document, &["address", "samples"]), json!(Vec::from_iter(theirs)));
}
