//! Dumps as they really arrive: cut, damaged, repeated and mixed with others.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::collections::BTreeMap;
use std::path::Path;

use hwtally_buffer::header::{self, ANCHOR, Header};
use hwtally_buffer::record::{self, Record};
use hwtally_buffer::text::{Line, PREFIX};
use hwtally_buffer::{Buffer, Event, Level, Sample, Setup, Source, Storage};
use hwtally_import::{Dump, Error, Images, Imported, Warning};

const LOG: &str = include_str!("fixtures/console-1.log");
const ELF: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/firmware.elf");
const CYCLES: Event = Event { source: Source::PMUV3, code: 0x11 };

fn import(bytes: impl AsRef<[u8]>) -> Result<Imported, Error> {
    thread_local!(static IMAGES: Images = Images::open(Path::new(ELF)).unwrap());
    let mut dump = Dump::default();
    dump.add(Path::new("dump"), bytes.as_ref())?;
    IMAGES.with(|images| hwtally_import::import(&dump, images))
}

fn samples(imported: &Imported) -> usize {
    imported.summary.samples.iter().map(|event| event.samples as usize).sum()
}

/// The stored buffer as a debugger would have dumped it.
fn memory() -> Vec<u8> {
    let lines = LOG.split(PREFIX).filter_map(|text| Line::parse(text.as_bytes()));
    let by_offset: BTreeMap<_, _> = lines.map(|line| (line.offset, line)).collect();
    by_offset.values().flat_map(|line| line.data().to_vec()).collect()
}

/// Each stored sample, with where its record lies in the memory.
fn stored_samples() -> Vec<(Sample, std::ops::Range<usize>)> {
    let memory = memory();
    let (mut start, mut found) = (header::SIZE, Vec::new());
    while let Some((bytes, _)) = record::split(&memory[start..]) {
        if let Record::Sample(sample, _) = Record::parse(bytes).unwrap() {
            found.push((sample, start..start + bytes.len()));
        }
        start += bytes.len();
    }
    found
}

#[test]
fn the_stored_dump_imports_whole_in_every_form() {
    let expected = import(LOG).unwrap();
    assert_eq!(expected.warnings, []);
    // It ran two million instructions twice: as a region, and sampled, with its handler's entries.
    let summary = &expected.summary;
    let (sampled, region) = (&summary.samples[0], &summary.regions[0]);
    assert_eq!((sampled.samples, sampled.period, region.total), (504, 2_083_032, Some(2_000_274)));
    assert_eq!(samples(&expected), stored_samples().len());

    let noisy: String =
        LOG.lines().map(|line| format!("\x1b[0m[ 1.5] {line}\rhwtally: hello\r")).collect();
    let in_ram = [b"..hwtallyB in a string".as_slice(), &memory(), &[0xff; 99]].concat();
    let twice = [LOG.as_bytes(), &memory()].concat();
    let (crlf, upper) =
        (LOG.replace('\n', "\r\n"), LOG.to_uppercase().replace("HWTALLY", "hwtally"));
    for form in [noisy.into(), in_ram, twice, format!("\u{feff}{crlf}").into(), upper.into()] {
        let found = import(form).unwrap();
        assert_eq!((&found.summary, found.warnings), (summary, vec![]));
    }
}

#[test]
fn a_cut_dump_yields_exactly_its_whole_samples() {
    let (memory, stored) = (memory(), stored_samples());
    for length in (300..memory.len()).step_by(997) {
        let found = import(&memory[..length]).unwrap();
        assert_eq!(samples(&found), stored.iter().filter(|(_, at)| at.end <= length).count());
        assert!(matches!(found.warnings[..], [Warning::Damaged { core: 0, .. }]));
    }
    assert!(matches!(import(&memory[..50]), Err(Error::NoHeader(_))));
    assert!(matches!(import(&memory[..100]), Err(Error::NoWholeRecord)));
}

#[test]
fn a_lost_or_garbled_line_costs_only_the_samples_in_it() {
    let (lines, stored): (Vec<_>, _) = (LOG.lines().collect(), stored_samples());
    let last = lines.len();
    for lost in [0..40, 17..18, 100..103, last - 50..last] {
        let mut bytes = Vec::new();
        let mut log = String::new();
        for (index, text) in lines.iter().enumerate() {
            let (before, after) = text.split_once(PREFIX).unwrap();
            if lost.contains(&index) {
                let line = Line::parse(after.as_bytes()).unwrap();
                bytes.push(line.offset as usize..line.offset as usize + line.data().len());
                let wrong_digit = if after.as_bytes()[20] == b'0' { '1' } else { '0' };
                log += &format!("{before}{PREFIX}{}{wrong_digit}{}\n", &after[..20], &after[21..]);
            } else {
                log += &format!("{text}\n");
            }
        }
        let survives = |at: &std::ops::Range<usize>| {
            bytes.iter().all(|it| it.end <= at.start || at.end <= it.start)
        };
        let found = import(log).unwrap();
        assert_eq!(
            samples(&found),
            stored.iter().filter(|(_, at)| survives(at)).count(),
            "{lost:?}"
        );
        assert!(matches!(found.warnings[..], [Warning::Damaged { .. }]));
    }
}

#[test]
fn what_is_not_this_builds_buffer_is_refused() {
    let changed = |offset: usize, bytes: &[u8]| {
        let mut memory = memory();
        memory[offset..][..bytes.len()].copy_from_slice(bytes);
        memory
    };
    let other_build = changed(92, b"????");
    assert!(matches!(import(&other_build), Err(Error::OtherBuild(_))));
    assert_eq!(
        import([memory(), other_build].concat()).unwrap().warnings,
        [Warning::OtherImages(1)]
    );
    let version_2 = changed(8, &[2, 0, 0, 0, 0xfd, 0xff, 0xff, 0xff]);
    assert!(matches!(import(version_2), Err(Error::Version { version: 2, .. })));
    assert!(matches!(import(changed(40, &[0, 1, 0, 0x80])), Err(Error::CoreNumber(_))));
    assert!(matches!(import(changed(20, &[0; 4])), Err(Error::Empty)));
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(LOG.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert!(matches!(import(utf16), Err(Error::Utf16(_))));
    assert!(matches!(import("U-Boot 2025.01\n"), Err(Error::NoBuffer(_))));
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let (start, stored) = (&memory()[..260], stored_samples());
    for (offset, value) in
        (0..start.len()).flat_map(|offset| [0, 0x7f, 0xff].map(|it| (offset, it)))
    {
        let mut damaged = start.to_vec();
        damaged[offset] = value;
        if let Ok(found) = import(damaged) {
            assert!(
                samples(&found)
                    <= stored.iter().filter(|(_, at)| at.end <= start.len()).count() + 1
            );
        }
    }
}

/// A buffer that this process writes, as if it were the stored image at another address.
struct Board<'a> {
    buffer: Buffer<'a>,
    sample: Sample,
}

impl<'a> Board<'a> {
    fn boot(storage: &'a Storage<400>, core: u32, time: u64) -> Self {
        let buffer = storage.buffer();
        buffer.init(&Setup { core, level: Level::EL3, clock_hz: 1000, time, fingerprint: &[] });
        let moved =
            (ANCHOR.as_ptr().addr() as u64).wrapping_sub(Header::parse(&memory()).unwrap().anchor);
        let (stored, _) = stored_samples()[0];
        Self { buffer, sample: Sample { pc: stored.pc.wrapping_add(moved), link: None, ..stored } }
    }

    fn sample(&self, times: usize, period: u64) -> &Self {
        (0..times).for_each(|_| _ = self.buffer.sample(&Sample { period, ..self.sample }, []));
        self
    }

    fn print(&self) -> String {
        let mut log = String::new();
        self.buffer.print(|line| log += &format!("{line}\n"));
        log
    }

    fn drain(&self) -> String {
        let log = self.print();
        self.buffer.drain(|_| {});
        log
    }
}

/// The samples' total period, and the warnings but for the lack of a fingerprint.
fn outcome(log: String) -> (u64, Vec<Warning>) {
    let mut found = import(log).unwrap();
    assert!(found.warnings.contains(&Warning::Unchecked));
    found.warnings.retain(|warning| *warning != Warning::Unchecked);
    (found.summary.samples.iter().map(|event| event.period).sum(), found.warnings)
}

#[test]
fn each_sample_of_the_last_run_counts_once() {
    let (first, second) = (Storage::new(), Storage::new());
    let board = Board::boot(&first, 0, 5);
    let growing = board.sample(2, 1).print() + &board.sample(3, 1).print();
    assert_eq!(outcome(growing.clone()), (5, vec![]));
    let drains = [board.drain(), board.sample(1, 10).drain(), board.sample(1, 100).drain()];
    assert_eq!(outcome(growing.clone() + &drains.concat()), (115, vec![]));
    let missing = Warning::MissingDrains { core: 0, drains: 1 };
    assert_eq!(outcome(drains[0].clone() + &drains[2]), (105, vec![missing]));

    let other_core = Board::boot(&second, 1, 5).sample(5, 2).print();
    let both = drains[0].lines().zip(other_core.lines()).map(|(a, b)| format!("{a}\n{b}\n"));
    assert_eq!(outcome(both.collect()), (15, vec![]));

    // The second of these boots starts at the same tick, and prints the very same header.
    for start in [6, 5] {
        let later = Board::boot(&first, 0, start).sample(5, 3).print();
        let log = [&*other_core, &growing, &later].concat();
        assert_eq!(outcome(log), (15, vec![Warning::SeveralRuns(2)]));
    }
}

#[test]
fn dropped_and_unnamed_samples_are_told() {
    let storage = Storage::new();
    let board = Board::boot(&storage, 2, 0);
    board.buffer.sample(&Sample { level: Level::EL1, period: 0, ..board.sample }, []);
    board.buffer.sample(&Sample { pc: 8, period: 0, ..board.sample }, []);
    let (kept, warnings) = outcome(board.sample(100, 1).print());
    let expected = [
        Warning::Full { core: 2, records: 100 - kept as u32 },
        Warning::NoImage { level: Level::EL1, samples: 1 },
        Warning::OutsideImage { level: Level::EL3, samples: 1 },
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn an_overflowed_region_and_a_reset_counter_are_not_made_up() {
    let storage = Storage::new();
    let board = Board::boot(&storage, 0, 0);
    for counts in [[Some(10), Some(1)], [Some(30), None]] {
        board.buffer.region(0, "verify", counts.map(|count| (CYCLES, count)));
    }
    for (time, total) in [(0, 500), (1000, 600), (2000, 7), (4000, 207)] {
        board.buffer.readings(time, [(Event { source: Source::AMU, code: 0 }, total)]);
    }
    let found = import(board.print()).unwrap();
    let regions = found.summary.regions.iter().map(|it| (&*it.event, it.total, it.min, it.max));
    let known = ("CPU_CYCLES", Some(40), Some(10), Some(30));
    assert!(regions.eq([known, ("CPU_CYCLES#2", None, Some(1), None)]));
    let readings = &found.summary.readings[0];
    assert_eq!(
        (&*readings.event, readings.total, readings.per_second),
        ("amu/cycles/", Some(300), Some(100.0))
    );
    assert_eq!(found.warnings[1..], [Warning::UnknownCounts(1), Warning::Resets(1)]);
}

#[test]
fn ddr_cycles_without_traffic_point_to_debug19() {
    let warnings = |soc: u64, bytes| {
        let storage = Storage::new();
        let board = Board::boot(&storage, 0, 0);
        let cycles = Event { source: Source::DDR, code: soc << 16 };
        for time in [0, 1] {
            board.buffer.readings(time, [(cycles, time), (Event::DDR_READ_BYTES, time * bytes)]);
        }
        outcome(board.print()).1
    };
    assert_eq!(warnings(93, 0), [Warning::NoTraffic(0x4e30_0f48)]);
    assert_eq!([warnings(93, 16), warnings(95, 0)], [[], []]);
}
