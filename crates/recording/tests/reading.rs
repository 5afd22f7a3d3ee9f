//! Recordings that are built here, record by record, so that the right answers are known.

#![allow(clippy::unwrap_used, reason = "a helper of tests")]

use std::io::Write;
use std::num::NonZeroUsize;

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, SampleType};
use hwtally_format::record::RecordKind;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use hwtally_recording::{Flaw, Options, Recording, Sample};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ID: u64 = 7;

fn attr(more: SampleType) -> Attr {
    let usual = SampleType::IDENTIFIER
        | SampleType::IP
        | SampleType::TID
        | SampleType::TIME
        | SampleType::PERIOD;
    Attr { sample_type: usual | more, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() }
}

fn description(attr: Attr) -> Description {
    Description::new("x86_64", vec![Event::new("cycles", attr, ID)])
}

fn open(bytes: Vec<u8>, threads: usize) -> Option<Recording> {
    let options = Options { threads: NonZeroUsize::new(threads).unwrap(), ..Options::default() };
    Recording::from_bytes(bytes, options).ok()
}

fn in_order<T: Send>(recording: &Recording, read: impl Fn(&Sample) -> T + Sync) -> Vec<T> {
    let mut all = Vec::new();
    let emit = |batch: &mut Vec<T>| {
        all.append(batch);
        Ok::<_, ()>(())
    };
    recording.in_order(Vec::new, |batch, sample| batch.push(read(sample)), emit).unwrap();
    all
}

fn at(ip: u64) -> SampleFields<'static> {
    SampleFields { ip, ..SampleFields::default() }
}

#[test]
fn each_sample_sees_the_process_as_it_was_at_its_own_time() {
    let attr = attr(SampleType::empty());
    let code = |path| Mapping::code(path, 0x1000..0x2000, 0);
    let mut records = Records::new(&attr, ID);
    // The samples come first and backwards: file order must not matter.
    for (time, pid) in [(95, 3), (85, 2), (75, 2), (55, 2), (45, 1), (35, 2), (15, 1)] {
        records.task(pid, pid).time(time).sample(&at(0x1010));
    }
    records.task(1, 1).time(10).exec("shell").mmap2(&code("/first.so"));
    records.task(2, 2).time(20).fork(1, 1);
    records.task(1, 1).time(30).mmap2(&code("/second.so"));
    records.task(2, 2).time(50).exec("child").time(60).mmap2(&code("/child"));
    records.task(2, 2).time(78).exit(1, 1).time(80).fork(1, 1);
    records.task(3, 3).time(90).found(1, 1);
    let recording = open(description(attr).to_file(records.as_bytes()).unwrap(), 1).unwrap();
    let timeline = recording.timeline();
    let seen = in_order(&recording, |sample| {
        format!(
            "{} {}",
            timeline.comm(sample.task),
            timeline.object(recording.locate(sample).object).path
        )
    });
    let expected = [
        "shell /first.so",
        "shell /first.so",  // Forked before its parent replaced the library.
        "shell /second.so", // dlopen at the same address.
        "child [unknown]",  // exec drops the old mappings.
        "child /child",
        "shell /second.so", // The pid is used again.
        "shell [unknown]",  // It was found running, and inherits nothing.
    ];
    assert_eq!(seen, expected);
}

#[test]
fn a_group_read_gives_each_member_its_increase_across_chunks() {
    let attr = Attr { read_format: ReadFormat::GROUP | ReadFormat::ID, ..attr(SampleType::READ) };
    let mut records = Records::new(&attr, ID);
    for n in 1..=40_000 {
        records
            .time(n)
            .sample(&SampleFields { readings: &[2, 10 * n, ID, 3 * (n / 2), 8], ..at(1) });
    }
    let events = vec![Event::new("cycles", attr, ID), Event::new("misses", attr, 8)];
    let recording =
        open(Description::new("x86_64", events).to_file(records.as_bytes()).unwrap(), 3).unwrap();
    let periods = in_order(&recording, |sample| (sample.event, sample.period));
    assert!(periods.iter().all(|found| [(0, 10), (1, 3)].contains(found)));
    assert_eq!(recording.statistics().samples, [40_000, 20_000]);
    assert_eq!(periods.len(), 60_000);
}

/// Samples whose addresses are 1, 2, 3…, and where each ends.
fn numbered(count: u64) -> (Description, Records, Vec<usize>) {
    let attr = attr(SampleType::CALLCHAIN);
    let mut records = Records::new(&attr, ID);
    let ends = (1..=count).map(|n| {
        let callchain = vec![n; n as usize % 4];
        records.time(n).sample(&SampleFields { callchain: &callchain, ..at(n) }).as_bytes().len()
    });
    let ends = ends.collect();
    (description(attr), records, ends)
}

fn find(haystack: &[u8], needle: &[u8]) -> usize {
    haystack.windows(needle.len()).position(|window| window == needle).unwrap()
}

#[test]
fn a_file_cut_at_any_byte_yields_exactly_its_whole_records() {
    let (description, records, ends) = numbered(12);
    let bytes = records.as_bytes();
    for (whole, is_pipe) in
        [(description.to_file(bytes).unwrap(), false), (description.to_pipe(bytes).unwrap(), true)]
    {
        let start = find(&whole, bytes);
        for length in 0..whole.len() {
            let expected = ends.iter().filter(|end| start + **end <= length).count() as u64;
            let Some(recording) = open(whole[..length].to_vec(), 1) else {
                assert!(length < start, "refused at {length}");
                continue;
            };
            assert_eq!(
                in_order(&recording, |sample| sample.ip().unwrap()),
                Vec::from_iter(1..=expected)
            );
            // A pipe that is cut between two records is a shorter pipe.
            let mid_sample = length > start && expected < 12 && !ends.contains(&(length - start));
            assert!(recording.flaws().len() <= 1);
            assert!(
                recording.flaws().len() == 1 || (is_pipe && !mid_sample),
                "no warning at {length}"
            );
        }
    }
}

#[test]
fn damage_in_the_middle_costs_only_the_records_that_it_touches() {
    let (description, records, ends) = numbered(30);
    let whole = description.to_file(records.as_bytes()).unwrap();
    let tenth = find(&whole, records.as_bytes()) + ends[8];
    let two_records = ((ends[10] - ends[8]) as u16).to_le_bytes();
    let damages: [(usize, &[u8]); 4] =
        [(0, &[0; 8]), (6, &[0xff, 0x7f]), (6, &two_records), (48, &[0xff; 8])];
    for (offset, garbage) in damages {
        let mut bytes = whole.clone();
        bytes[tenth + offset..][..garbage.len()].copy_from_slice(garbage);
        let recording = open(bytes, 2).unwrap();
        assert_eq!(
            in_order(&recording, |sample| sample.ip().unwrap()),
            Vec::from_iter((1..=30).filter(|n| *n != 10))
        );
        assert!(matches!(recording.flaws(), [Flaw::Damaged(_)]));
    }
}

#[test]
fn a_newer_producers_records_and_longer_attr_are_read_past() {
    let (description, mut records, _) = numbered(1);
    records
        .other(RecordKind(99), 0, &[1; 24])
        .other(RecordKind(40), 0, &[])
        .time(2)
        .sample(&SampleFields { ip: 2, ..at(0) });
    let mut pipe = description.to_pipe(records.as_bytes()).unwrap();
    let (record_size, attr_size) = (16 + 6, 16 + 8 + 4);
    let attr_end = 24 + usize::from(pipe[attr_size]);
    pipe.splice(attr_end..attr_end, [0; 96].into_iter().chain([0xee; 8]));
    pipe[record_size] += 104;
    pipe[attr_size] += 104;
    let recording = open(pipe, 1).unwrap();
    assert_eq!(recording.events()[0].ids, [ID]);
    assert_eq!(in_order(&recording, |sample| sample.ip().unwrap()), [1, 2]);
    assert_eq!(recording.flaws(), []);
}

/// The fields that a sample can have in any mixture.
const OPTIONAL: SampleType =
    SampleType::all().intersection(SampleType::from_bits_retain((1 << 24) - 1));

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn what_is_written_is_read_back(
        bits in any::<u64>(),
        words in prop::array::uniform6(any::<u64>()),
        callchain in prop::collection::vec(any::<u64>(), 0..9),
        stack in prop::collection::vec(any::<u64>(), 0..9),
        (is_pipe, compression) in (any::<bool>(), prop::option::of(1..4)),
    ) {
        let fields = SampleType::from_bits_retain(bits) & OPTIONAL;
        let attr = Attr { sample_regs_user: 0b1010, sample_regs_intr: 1, sample_stack_user: 128, ..attr(fields) };
        let [ip, address, weight, physical_address, cgroup, code_page_size] = words;
        let stack: Vec<u8> = stack.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut records = Records::new(&attr, ID);
        records.task(5, 6).cpu(3).time(9).sample(&SampleFields {
            ip, address, weight, physical_address, cgroup, code_page_size, callchain: &callchain,
            stack: &stack, registers: &words, readings: &[1], branches: &[[1, 2, 0]], raw: &[1, 2, 3, 4],
            ..SampleFields::default()
        });
        let description = Description { compression, ..description(attr) };
        let bytes = if is_pipe { description.to_pipe(records.as_bytes()) } else { description.to_file(records.as_bytes()) };
        let recording = open(bytes.unwrap(), 1).unwrap();
        let has = |field| fields.contains(field);
        let checked = in_order(&recording, |sample| {
            assert_eq!((sample.ip(), sample.task.tid, sample.moment), (Some(ip), 6, 9));
            assert_eq!(sample.address(), has(SampleType::ADDR).then_some(address));
            assert_eq!(sample.cpu(), has(SampleType::CPU).then_some(3));
            assert_eq!(sample.weight().map(|w| w.access), has(SampleType::WEIGHT).then_some(weight));
            assert_eq!(sample.physical_address(), has(SampleType::PHYS_ADDR).then_some(physical_address));
            assert_eq!(sample.cgroup(), has(SampleType::CGROUP).then_some(cgroup));
            assert_eq!(sample.code_page_size(), has(SampleType::CODE_PAGE_SIZE).then_some(code_page_size));
            assert_eq!(sample.callchain().map(|c| c.iter().collect()), has(SampleType::CALLCHAIN).then(|| callchain.clone()));
            assert_eq!(sample.user_stack(), has(SampleType::STACK_USER).then_some(&stack[..]));
            assert_eq!(sample.user_registers().and_then(|r| r.get(3)), has(SampleType::REGS_USER).then_some(words[3]));
        });
        prop_assert_eq!((checked.len(), recording.flaws()), (1, &[][..]));
    }
}

#[test]
fn samples_come_out_by_time_however_the_rings_overlap() {
    let attr = attr(SampleType::empty());
    let mut records = Records::new(&attr, ID);
    // One ring's whole life after another's, as a `--threads` recording has them.
    for time in (0..3).flat_map(|ring| (ring..150_000).step_by(3)) {
        records.time(time).sample(&at(time));
    }
    let recording = open(description(attr).to_file(records.as_bytes()).unwrap(), 4).unwrap();
    assert!(in_order(&recording, |sample| sample.moment).into_iter().eq(0..150_000));
}

#[test]
fn an_open_descriptor_is_read_whole_from_any_position_and_without_a_name() {
    let (description, records, _) = numbered(10);
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&description.to_file(records.as_bytes()).unwrap()).unwrap();
    let recording = Recording::from_file(file, Options::default()).unwrap();
    assert_eq!(in_order(&recording, |sample| sample.ip().unwrap()), Vec::from_iter(1..=10));
}
