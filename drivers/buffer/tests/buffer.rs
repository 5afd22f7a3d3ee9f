//! What is written is read back, and what is not kept is counted.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]
#![expect(unsafe_code, reason = "stacks are given by address")]

use hwtally_buffer::header::{self, Header};
use hwtally_buffer::record::{self, MOST_CALLERS, Record};
use hwtally_buffer::text::{Line, PREFIX};
use hwtally_buffer::{
    Access, Buffer, Event, Interrupted, Level, Sample, Setup, Source, Stack, Storage, checksum,
};
use hwtally_imx9_ddr::{self as ddr, Soc};
use hwtally_pmuv3::model::CoreModel;
use hwtally_pmuv3::{Features, Identity, Version};
use hwtally_power::{Code, Generation, Overflow, Pmc, Registers, Spr, State};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SETUP: Setup =
    Setup { core: 3, level: Level::EL1, clock_hz: 1000, time: 7, fingerprint: b"123456789" };
const SAMPLE: Sample = Sample {
    time: 300,
    event: Event { source: Source::PMUV3, code: 0x11 },
    period: 1,
    level: Level::EL3,
    pc: 0x4000,
    exact: false,
    access: None,
    link: None,
};

fn ready<const BYTES: usize>(storage: &Storage<BYTES>) -> Buffer<'_> {
    storage.buffer().init(&SETUP);
    storage.buffer()
}

/// The buffer's bytes, by way of its text.
fn bytes(buffer: Buffer) -> Vec<u8> {
    let mut bytes = Vec::new();
    buffer.print(|text| {
        let line = Line::parse(text.strip_prefix(PREFIX).unwrap().as_bytes()).unwrap();
        if line.offset as usize == bytes.len() {
            bytes.extend(line.data());
        }
    });
    bytes
}

fn samples(buffer: Buffer) -> Vec<(Sample, Vec<u64>)> {
    let bytes = bytes(buffer);
    let mut rest = &bytes[header::SIZE..];
    let mut samples = Vec::new();
    while let Some((first, others)) = record::split(rest) {
        if let Record::Sample(sample, callers) = Record::parse(first).unwrap() {
            samples.push((sample, callers.collect()));
        }
        rest = others;
    }
    assert_eq!(rest, []);
    samples
}

#[test]
fn the_bytes_are_those_that_the_format_states() {
    let storage = Storage::<64>::new();
    let buffer = ready(&storage);
    buffer.sample(&Sample { link: Some(0x4004), ..SAMPLE }, [0x4100]);
    buffer.region(5, "hi", [(SAMPLE.event, Some(128)), (SAMPLE.event, None)]);
    let bytes = bytes(buffer);
    assert_eq!(bytes[..16], *b"hwtallyB\x01\0\0\0\xfe\xff\xff\xff");
    let sample = [1, 13, 0, 0xac, 2, 1, 0x11, 1, 3, 0x80, 0x80, 1, 4, 4, 0x80, 2];
    let region = [2, 12, 0, 5, 2, b'h', b'i', 1, 0x11, 1, 0x80, 1, 1, 0x11, 0];
    assert_eq!(bytes[header::SIZE..], [&sample[..], &region].concat());
    let header = Header::parse(&bytes).unwrap();
    assert_eq!((header.capacity, header.used, header.core, header.start), (64, 31, 3, 7));
    assert_eq!(header.fingerprint.unwrap().checksum, 0xcbf4_3926);
    assert_eq!(checksum(b"123456789"), 0xcbf4_3926);
}

#[test]
fn what_does_not_fit_is_counted_and_a_drain_makes_room() {
    let storage = Storage::<30>::new();
    assert!(!storage.buffer().sample(&SAMPLE, []));
    let buffer = ready(&storage);
    assert_eq!([(); 4].map(|()| buffer.sample(&SAMPLE, [])), [true, true, false, false]);
    assert_eq!((buffer.dropped(), buffer.free(), samples(buffer).len()), (2, 4, 2));
    buffer.drain(|_| {});
    assert!(buffer.sample(&SAMPLE, []));
    let header = Header::parse(&bytes(buffer)).unwrap();
    assert_eq!((header.drains, header.dropped_full, samples(buffer).len()), (1, 2, 1));
}

#[test]
fn an_interrupt_during_a_write_is_dropped_and_spoils_nothing() {
    let storage = Storage::<200>::new();
    let buffer = ready(&storage);
    let interrupted_thrice = (1..=3).inspect(|_| assert!(!buffer.sample(&SAMPLE, [])));
    assert!(buffer.sample(&SAMPLE, interrupted_thrice));
    assert_eq!(samples(buffer), [(SAMPLE, vec![1, 2, 3])]);
    assert_eq!(Header::parse(&bytes(buffer)).unwrap().dropped_busy, 3);
}

/// Lays out words from the stack's base address, and gives the bounds of the first `inside`.
fn stack<const N: usize>(
    words: &mut [usize; N],
    inside: usize,
    fill: fn(usize) -> [usize; N],
) -> (Stack, usize) {
    let base = words.as_mut_ptr().expose_provenance();
    // SAFETY: the pointer is to the array.
    unsafe { std::ptr::with_exposed_provenance_mut::<[usize; N]>(base).write(fill(base)) };
    // SAFETY: the callers keep the array for as long as they use the bounds.
    (unsafe { Stack::new(base..base + inside * WORD) }, base)
}

const WORD: usize = size_of::<usize>();

#[test]
fn a_frame_walk_stays_within_its_bounds_and_never_loops() {
    let walk = |inside, start: usize, fill: fn(usize) -> [usize; 6]| {
        let (storage, mut words) = (Storage::<200>::new(), [0; 6]);
        let (stack, base) = stack(&mut words, inside, fill);
        let core = CoreModel::new(Identity::new(Version::V3p1, Features::EL3), 2);
        let mut pmu = hwtally_pmuv3::Pmu::new(&core).unwrap();
        let sampler = pmu.add_sampler(hwtally_pmuv3::Event::CPU_CYCLES, 1).unwrap();
        pmu.start(&[sampler.counter()]);
        core.happen(hwtally_pmuv3::Event::CPU_CYCLES, 1);
        let at = Interrupted::new(300, 0x4000, Level::EL3).with_stack(
            stack,
            base.wrapping_add(start),
            9,
        );
        assert!(ready(&storage).on_pmuv3_overflow(&sampler, &mut &core, &at));
        let (sample, callers) = samples(storage.buffer()).remove(0);
        assert_eq!(sample, Sample { link: Some(9), ..SAMPLE });
        callers
    };
    let whole = |base| [base + 2 * WORD, 10, base + 4 * WORD, 20, 0, 30];
    assert_eq!(walk(6, 0, whole), [10, 20, 30]);
    assert_eq!(walk(5, 0, whole), [10, 20]);
    assert_eq!(walk(6, 1, whole), []);
    assert_eq!(walk(6, 0usize.wrapping_sub(WORD), whole), []);
    assert_eq!(walk(6, 0, |base| [base + 2 * WORD, 10, base, 20, 0, 0]), [10, 20]);
    assert_eq!(walk(6, 0, |_| [usize::MAX - WORD + 1, 10, 0, 0, 0, 0]), [10]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_marked_load_on_power_has_its_addresses_source_and_callers() {
    let solution = hwtally_power::Core::new(Generation::Power10).solve(&[Code(0x101e0).into()]);
    let model = hwtally_power::model::Model::new(Generation::Power10);
    let mut pmu = hwtally_power::Pmu::new(model, &solution.unwrap());
    pmu.set_period(Pmc::Pmc1, Some(50)).unwrap();
    pmu.start(Overflow::Interrupt);
    let model = pmu.registers_mut();
    model.occur(State::Kernel, Code(0x101e0), 50);
    let (valid_load_from_l2, latency_of_64) = (0x60_8004, 0x0200_0001);
    model.write(Spr::Sier, valid_load_from_l2);
    model.write(Spr::Sier2, 9 << 26);
    model.write(Spr::Mmcra, latency_of_64);
    model.write(Spr::Siar, 0x1000);
    model.write(Spr::Sdar, 0x8000);

    let (storage, mut words) = (Storage::<200>::new(), [0; 9]);
    let (stack, base) = stack(&mut words, 9, |base| [base + 24, 0, 1, base + 48, 0, 20, 0, 0, 30]);
    let at = Interrupted::new(5, 0x1010, Level::from_srr1(0x8000)).with_stack(stack, base, 10);
    assert!(ready(&storage).on_power_alert(&mut pmu, &at));
    let expected = Sample {
        time: 5,
        event: Code(0x101e0).into(),
        period: 50,
        level: Level::PRIVILEGED,
        pc: 0x1000,
        exact: true,
        access: Some(Access { address: 0x8000, source: 0x4_0020_0442, weight: 9 << 32 | 64 }),
        link: Some(10),
    };
    assert_eq!(samples(storage.buffer()), [(expected, vec![20, 30])]);
}

#[test]
fn levels_and_events_have_their_names() {
    let from_el3 = [(0xd, 0), (0x5, 1), (0x5, 0), (0x9, 1 << 62 | 1), (0x10, 0), (0x1d3, 1)];
    let names = from_el3.map(|(spsr, scr)| Level::from_spsr_el3(spsr, scr).to_string());
    assert_eq!(names, ["EL3", "EL1", "S-EL1", "R-EL2", "S-EL0", "EL1"]);
    assert_eq!(
        [1 << 60, 1 << 60 | 1 << 14].map(Level::from_srr1),
        [Level::HYPERVISOR, Level::PROBLEM]
    );

    let beats = ddr::Event::named(Soc::Imx95, "eddrtq_pm_rd_beat_filt0").unwrap();
    let gpu = ddr::Request::new(beats).with_filter(ddr::AxiFilter::new(0x20, 0x3f0));
    let events = [
        Event::ddr(Soc::Imx95, gpu),
        Event::ddr(Soc::Imx93, ddr::Event::CYCLES.into()),
        hwtally_amu::Counter::new(hwtally_amu::Group::Auxiliary, 2).unwrap().into(),
        hwtally_pmuv3::Event(0xe1).into(),
    ];
    let gpu = "ddr/eddrtq_pm_rd_beat_filt0,axi_id=0x20,axi_mask=0x3f0/";
    assert_eq!(
        events.map(|it| it.to_string()),
        [gpu, "ddr/cycles/", "amu/group1_counter2/", "re1"]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_sample_is_read_back(
        [time, code, period, pc] in any::<[u64; 4]>(),
        (source, level, exact) in any::<(u8, u8, bool)>(),
        (access, link) in any::<(Option<[u64; 3]>, Option<u64>)>(),
        mut callers in prop::collection::vec(any::<u64>(), 0..140),
    ) {
        let access = access.map(|[address, source, weight]| Access { address, source, weight });
        let event = Event { source: Source(source), code };
        let sample = Sample { time, event, period, level: Level(level), pc, exact, access, link };
        let storage = Storage::<2000>::new();
        prop_assert!(ready(&storage).sample(&sample, callers.clone()));
        callers.truncate(MOST_CALLERS);
        prop_assert_eq!(samples(storage.buffer()), [(sample, callers)]);
    }
}
