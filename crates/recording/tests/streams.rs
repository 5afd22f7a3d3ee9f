//! A recording that is read in batches gives what the same one gives when it is read whole.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::io::Cursor;

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, SampleType};
use hwtally_format::build_id::BuildId;
use hwtally_format::read::Header;
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields, Writer};
use hwtally_recording::{Options, Recording, Stream};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ID: u64 = 7;
const SECOND: u64 = 1_000_000_000;

fn attr() -> Attr {
    use SampleType as S;
    let sample_type = S::IDENTIFIER | S::IP | S::TID | S::TIME | S::PERIOD;
    Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() }
}

fn description(attr: Attr) -> Description {
    Description::new("x86_64", vec![Event::new("cycles", attr, ID)])
}

fn at(ip: u64) -> SampleFields<'static> {
    SampleFields { misc: misc::USER, ip, ..SampleFields::default() }
}

fn end_round(records: &mut Records) {
    records.other(RecordKind::FINISHED_ROUND, 0, &[]);
}

fn samples(recording: &Recording) -> Vec<String> {
    let (timeline, mut all) = (recording.timeline(), Vec::new());
    let describe = |lines: &mut Vec<String>, sample: &hwtally_recording::Sample| {
        let (location, comm) = (recording.locate(sample), timeline.comm(sample.task));
        let (path, offset) = (&timeline.object(location.object).path, location.offset);
        lines.push(format!("{} {} {comm} {path}+{offset:#x}", sample.moment, sample.period));
    };
    let emit = |lines: &mut Vec<String>| {
        all.append(lines);
        Ok::<_, ()>(())
    };
    recording.in_order(Vec::new, describe, emit).unwrap();
    all
}

fn start(pipe: &[u8]) -> Stream {
    Stream::new(Header::parse(&pipe[..16]).unwrap(), Options::default())
}

/// Feeds `pipe` in pieces of `size`, checks it against the whole, and returns the stream.
fn same_as_whole(pipe: &[u8], size: usize, mut each: impl FnMut(&Recording)) -> Stream {
    let (mut stream, mut seen) = (start(pipe), Vec::new());
    for piece in pipe[16..].chunks(size).map(Some).chain([None]) {
        match piece {
            Some(piece) => stream.feed(piece).unwrap(),
            None => stream.finish().unwrap(),
        }
        if stream.advance().unwrap() {
            seen.extend(samples(stream.recording()));
            each(stream.recording());
            stream.prune(|_| false);
        }
    }
    let whole = Recording::from_bytes(pipe.to_vec(), Options::default()).unwrap();
    let expected = samples(&whole);
    assert_eq!(seen.iter().zip(&expected).find(|(seen, expected)| seen != expected), None);
    assert_eq!(seen.len(), expected.len());
    assert_eq!(stream.recording().flaws(), whole.flaws());
    stream
}

#[test]
fn a_sample_waits_until_nothing_earlier_can_come() {
    let pipe = description(attr()).to_pipe(&[]).unwrap();
    let mut stream = start(&pipe);
    stream.feed(&pipe[16..]).unwrap();
    assert_eq!(stream.suits_batches(), None);
    let mut round = |times: &[u64], maps_at: Option<u64>| {
        let mut records = Records::new(&attr(), ID);
        times.iter().for_each(|time| _ = records.task(1, 1).time(*time).sample(&at(0x1010)));
        if let Some(time) = maps_at {
            records.time(time).exec("app").mmap2(&Mapping::code("/app", 0x1000..0x2000, 0));
        }
        stream.feed(records.as_bytes()).unwrap();
        assert!(!stream.advance().unwrap());
        stream.end_round();
        assert!(stream.advance().unwrap());
        samples(stream.recording())
    };
    assert_eq!(round(&[20], None), [""; 0]);
    assert_eq!(round(&[30, 15], Some(10)), ["15 1 app /app+0x10", "20 1 app /app+0x10"]);
    assert_eq!(round(&[], None), ["30 1 app /app+0x10"]);
    assert_eq!(stream.suits_batches(), Some(true));
}

#[test]
fn exited_processes_and_replaced_mappings_are_forgotten() {
    let mut records = Records::new(&attr(), ID);
    let code = |path| Mapping::code(path, 0x1000..0x2000, 0);
    records.task(1, 1).time(1).exec("shell").mmap2(&code("/inherited"));
    // Neither a process that outlives its main thread nor its mappings may be forgotten.
    records.task(2, 2).time(2).fork(1, 1).task(2, 3).fork(2, 2).task(2, 2).exit(1, 1);
    for nth in 1..6000 {
        let (pid, time) = (100 + nth, u64::from(nth) * SECOND / 10);
        records.task(1, 1).time(time).mmap2(&code("/plugin")).sample(&at(0x1010));
        records.task(pid, pid).time(time + 1).fork(1, 1).sample(&at(0x1020));
        records.time(time + 2).exec("job").mmap2(&code("/job")).sample(&at(0x1030));
        records.time(time + 3).exit(1, 1);
        end_round(&mut records);
    }
    records.task(2, 3).time(601 * SECOND).sample(&at(0x1040));
    let (mut most_mappings, mut highest_space, mut last) = (0, 0, None);
    same_as_whole(&description(attr()).to_pipe(records.as_bytes()).unwrap(), 8192, |recording| {
        let timeline = recording.timeline();
        let ids = (0..timeline.objects().len() as u32).map(hwtally_recording::timeline::ObjectId);
        let mappings = Vec::from_iter(ids.flat_map(|id| timeline.mappings_of(id)));
        most_mappings = most_mappings.max(mappings.len());
        highest_space = mappings.iter().map(|at| at.space.0).fold(highest_space, u32::max);
        last = samples(recording).pop();
    });
    assert_eq!(last.unwrap(), "601000000000 1 shell /inherited+0x40");
    assert!(most_mappings < 1000 && highest_space < 1000, "{most_mappings} {highest_space}");
}

#[test]
fn a_counter_s_total_carries_over_batches() {
    let sample_type = attr().sample_type | SampleType::READ;
    let attr = Attr { sample_type, read_format: ReadFormat::GROUP | ReadFormat::ID, ..attr() };
    let mut records = Records::new(&attr, ID);
    for n in 1..=50 {
        records.time(n).sample(&SampleFields { readings: &[1, 10 * n, ID], ..at(1) });
        end_round(&mut records);
    }
    same_as_whole(&description(attr).to_pipe(records.as_bytes()).unwrap(), 100, |_| {});
}

#[test]
fn a_build_id_may_come_after_its_mapping() {
    let (mut records, id) = (Records::new(&attr(), ID), BuildId::new(&[9; 20]).unwrap());
    records.task(1, 1).time(1).exec("app").mmap2(&Mapping::code("/app", 0x1000..0x2000, 0));
    (0..20).for_each(|_| end_round(&mut records));
    let mut writer = Writer::pipe(Cursor::new(Vec::new()), &description(attr())).unwrap();
    writer.records(records.as_bytes());
    writer.build_id(b"/app", id, misc::USER);
    writer.finish().unwrap();
    let stream = same_as_whole(writer.into_inner().get_ref(), 16, |_| {});
    let mut objects = stream.recording().timeline().objects();
    assert_eq!(objects.find(|object| object.path == "/app").unwrap().build_id, Some(id));
}

#[test]
fn damage_and_a_cut_end_are_stepped_over_as_in_a_file() {
    let mut records = Records::new(&attr(), ID);
    for time in 1..30_000 {
        records.time(time).sample(&at(time));
        if time % 100 == 0 {
            end_round(&mut records);
        }
    }
    let mut pipe = description(attr()).to_pipe(records.as_bytes()).unwrap();
    pipe.truncate(pipe.len() - 5);
    assert_eq!(same_as_whole(&pipe, 5000, |_| {}).recording().flaws().len(), 1);
    pipe[50_000..50_200].fill(0);
    assert_eq!(same_as_whole(&pipe, 5000, |_| {}).recording().flaws().len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    /// Two rings are drained in turn, while processes fork, exec, map and exit.
    #[test]
    fn any_history_gives_the_same_samples(
        steps in prop::collection::vec((0..10u8, 0..12usize, 0..6u64, 0..2usize), 6000),
        size in 100..20_000usize,
        is_compressed: bool,
    ) {
        let new = || Records::new(&attr(), ID);
        let (mut rings, mut all, mut running) = ([new(), new()], Vec::new(), vec![1]);
        rings[0].task(1, 1).time(1).exec("init");
        for (nth, (action, who, page, ring)) in (2u32..).zip(steps) {
            let (who, start) = (who % running.len(), page << 12);
            let (pid, name) = (running[who], format!("/{nth}"));
            let records = rings[ring].task(pid, pid).time(u64::from(nth) * SECOND / 20);
            match action {
                0 => {
                    records.task(nth, nth).fork(pid, pid);
                    running.push(nth);
                }
                1 if who > 0 => _ = records.exit(1, running.remove(who)),
                2 if page == 0 => _ = records.exec(&name),
                3..6 => _ = records.mmap2(&Mapping::code(&name, start..start + 0x1800, 0)),
                _ => _ = records.sample(&at(start + 0x10)),
            }
            if nth % 20 == 0 || nth % 20 == 5 {
                let ring = &mut rings[usize::from(nth % 20 == 5)];
                if nth % 20 == 5 {
                    end_round(ring);
                }
                all.extend(std::mem::replace(ring, new()).as_bytes());
            }
        }
        let description = Description { compression: is_compressed.then_some(1), ..description(attr()) };
        let mut writer = Writer::pipe(Cursor::new(Vec::new()), &description).unwrap();
        for piece in all.chunks(3000) {
            writer.records(piece);
            writer.flush().unwrap();
        }
        same_as_whole(writer.into_inner().get_ref(), size, |_| {});
    }
}
