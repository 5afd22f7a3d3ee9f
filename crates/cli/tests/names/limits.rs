//! Counts and sizes that are far too large, in each stored format, with little memory to spare.

use std::fs;
use std::path::Path;

use hwtally_buffer::text::{Line, PREFIX};
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};

use super::workloads::with_stripped_go;
use crate::common::{BINARY, Folder, Run};

fn in_little_memory(folder: &Folder, line: &str) -> Run {
    let script = format!("ulimit -v 1000000; exec $0 {line}");
    Run::of(
        folder
            .command("sh")
            .args(["-c", &script, BINARY])
            .env("MALLOC_ARENA_MAX", "1")
            .env("RAYON_NUM_THREADS", "2"),
    )
}

/// `file` itself, and then a copy for each of `words` 32-bit words from `start` on, with that word at its largest.
fn with_huge_words(file: &[u8], start: usize, words: usize) -> impl Iterator<Item = Vec<u8>> {
    let changed = (start..).step_by(4).take(words).map(|at| {
        let mut copy = file.to_vec();
        copy[at..at + 4].copy_from_slice(&i32::MAX.to_le_bytes());
        copy
    });
    std::iter::once(file.to_vec()).chain(changed)
}

fn timer() -> Attr {
    let sample_type = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CPU;
    let flags = AttrFlags::SAMPLE_ID_ALL;
    Attr { kind: kind::SOFTWARE, sample_period: 500_000, sample_type, flags, ..Attr::default() }
}

fn save(folder: &Folder, attr: Attr, records: &Records) {
    let description = Description::new("x86_64", vec![Event::new("cpu-clock", attr, 1)]);
    fs::write(folder.join("perf.data"), description.to_file(records.as_bytes()).unwrap()).unwrap();
}

/// Reports on a sample at `offset` in each of `binaries`. The first is intact, and has `function` there.
fn assert_reported(binaries: impl Iterator<Item = Vec<u8>>, offset: u64, function: &str) {
    let (folder, mut records, mut count) = (Folder::new(), Records::new(&timer(), 1), 0);
    for binary in binaries {
        count += 1;
        let (name, start) = (format!("/binary-{count}"), count << 32);
        fs::write(folder.join(&name[1..]), binary).unwrap();
        records.task(1, 1).time(count).mmap2(&Mapping::code(&name, start..start + (1 << 30), 0));
        let misc = hwtally_format::record::misc::USER;
        records.sample(&SampleFields { misc, ip: start + offset, ..SampleFields::default() });
    }
    save(&folder, timer(), &records);
    let line = "report --threads 1 --symfs . --sort sym,srcline --format json";
    let report = in_little_memory(&folder, line).ok().prints(function).json();
    assert_eq!(report["events"][0]["samples"], count);
}

#[test]
fn a_jitdump() {
    let short = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let long = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let header = [short(&[0x4a69_5444, 1, 40, 62, 0, 1]), long(&[0, 0])].concat();
    let lines = [short(&[2, 52]), long(&[0, 0x1000, 1, 0x1000, 7]), b"a.c\0".to_vec()].concat();
    let code = [b"jitted\0\0".as_slice(), &[0x90; 15]].concat();
    let load = [short(&[0, 79]), long(&[1, 0, 0x1000, 0x1000, 16, 0]), code].concat();
    let dump = [header, lines, load].concat();
    assert_reported(with_huge_words(&dump, 0, dump.len() / 4), dump.len() as u64 - 8, "jitted");
}

#[test]
fn the_function_table_of_go() {
    let Some(folder) = with_stripped_go("package main\nfunc main() {}") else { return };
    let sections = folder.run("objdump", "-h app").ok().stdout;
    let offset = |name| {
        let mut words = sections.split_whitespace().skip_while(|word| *word != name);
        usize::from_str_radix(words.nth(4).unwrap(), 16).unwrap()
    };
    let binary = fs::read(folder.join("app")).unwrap();
    let copies = with_huge_words(&binary, offset(".gopclntab"), 18);
    assert_reported(copies, offset(".text") as u64 + 4, ".go:");
}

#[test]
fn resolved_samples() {
    let copied = SampleType::REGS_USER | SampleType::STACK_USER;
    let raw =
        Attr { sample_type: timer().sample_type | copied, sample_regs_user: 0xff_0fff, ..timer() };
    let (folder, attr) = (Folder::new(), raw.once_resolved().unwrap());
    let (mut records, mut random) = (Records::new(&attr, 1), fastrand::Rng::with_seed(1));
    for time in 0..2000 {
        let raw = [(); 60].map(|()| *random.choice(&[0, 1, 2, 0x7f, 0x80, 0xff, 0xff]).unwrap());
        records.task(1, 1 + time % 2).time(time.into());
        records.sample(&SampleFields { raw: &raw, ..SampleFields::default() });
    }
    save(&folder, attr, &records);
    for command in ["mem", "c2c"] {
        in_little_memory(&folder, &format!("{command} report --threads 1")).ok().prints("2,000");
    }
}

#[test]
fn a_bundle() {
    let folder = Folder::new();
    let members = "echo 1 > hwtally-bundle; mkdir recording; truncate -s 4G recording/data
        tar -c hwtally-bundle recording/data | head -c 1536 > headers";
    Run::of(folder.command("sh").args(["-c", members])).ok();
    // A zstd frame: the headers as they are, and then blocks that each repeat one byte 128 Ki times.
    let (frame, headers) =
        ([0x28, 0xb5, 0x2f, 0xfd, 0, 0x58, 0, 0x30, 0], fs::read(folder.join("headers")).unwrap());
    let bomb = [&frame[..], &headers, &[2, 0, 0x10, 0].repeat(1 << 15)].concat();
    fs::write(folder.join("bundle"), bomb).unwrap();
    in_little_memory(&folder, "report -i bundle").exits(1).says("2000 times its size");
}

#[test]
fn a_firmware_dump() {
    let (folder, fixtures) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../import/tests/fixtures"));
    fs::copy(fixtures.join("firmware.elf"), folder.join("firmware.elf")).unwrap();
    let log = fs::read_to_string(fixtures.join("console-1.log")).unwrap();
    let lines = log.split(PREFIX).filter_map(|text| Line::parse(text.as_bytes()));
    let memory = Vec::from_iter(lines.take(20).flat_map(|line| line.data().to_vec()));
    for (nth, dump) in with_huge_words(&memory, 0, 32).enumerate() {
        fs::write(folder.join("dump"), dump).unwrap();
        let run = in_little_memory(&folder, "import --elf firmware.elf dump");
        assert!(run.code == Some(0) || nth > 0 && run.code == Some(1), "word {nth}: {run:?}");
    }
    fs::File::create(folder.join("dump")).unwrap().set_len(2 << 30).unwrap();
    in_little_memory(&folder, "import --elf firmware.elf dump").exits(1).says("1 GiB");
}
