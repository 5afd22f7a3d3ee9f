//! The writer against perf and against a disk that fills, and the SPE decoder against perf's.

#![cfg(feature = "file")]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::process::Command;

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::data_source::{Level, Snoop};
use hwtally_format::feature::Feature;
use hwtally_format::record::{CpuMode, RecordKind, misc};
use hwtally_format::sample::Layout;
use hwtally_format::spe::{self, MemorySample, Stamp, TimeConversion};
use hwtally_format::write::{
    AuxBuffer, Description, Event, Mapping, Records, SampleFields, Sink, Writer, native_records,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ID: u64 = 9;

fn has_perf() -> bool {
    let present = Command::new("perf").arg("--version").output().is_ok_and(|o| o.status.success());
    if !present {
        assert!(std::env::var_os("CI").is_none(), "CI must provide perf");
        eprintln!("skipped: needs perf");
    }
    present
}

/// The lines of `perf script`, with single spaces.
fn script(recording: &[u8], flags: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("perf.data"), recording).unwrap();
    let mut perf = Command::new("perf");
    perf.current_dir(&folder).env("HOME", folder.path()).args(["script", "-i", "perf.data"]);
    let output = perf.args(flags.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    String::from_utf8_lossy(&output.stdout).lines().map(words).collect()
}

fn attr() -> Attr {
    let identity = SampleType::TID | SampleType::TIME | SampleType::CPU | SampleType::IDENTIFIER;
    Attr {
        kind: kind::SOFTWARE,
        sample_period: 1,
        sample_type: identity | SampleType::IP | SampleType::ADDR,
        flags: AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    }
}

fn description() -> Description {
    let mut description = Description::new("x86_64", vec![Event::new("ticks", attr(), ID)]);
    description.notes.push("a note that perf must pass over".to_owned());
    description
}

/// Samples whose addresses do not compress, and what perf should print for each.
fn samples(count: u64) -> (Records, Vec<String>) {
    let mut records = Records::new(&attr(), ID);
    records.task(70, 70).time(1).exec("app").mmap2(&Mapping::code("/app", 0x1000..0x2000, 0));
    let plant = |index: u64| {
        let (ip, address) = (0x1000 + index % 0x1000, index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        records.time(2 + index).sample(&SampleFields { ip, address, ..SampleFields::default() });
        format!("app 70 ticks: {address:x} {ip:x}")
    };
    let lines = (0..count).map(plant).collect();
    (records, lines)
}

const FIELDS: &str = "-F comm,tid,event,addr,ip";

#[test]
fn perf_reads_every_form_alike() {
    if !has_perf() {
        return;
    }
    let (records, expected) = samples(12_000);
    for compression in [None, Some(1)] {
        let description = Description { compression, ..description() };
        let file = description.to_file(records.as_bytes()).unwrap();
        let pipe = description.to_pipe(records.as_bytes()).unwrap();
        assert_eq!(file.len() < records.as_bytes().len() / 2, compression.is_some());
        assert!(script(&file, FIELDS) == expected, "file, {compression:?}");
        assert!(script(&pipe, FIELDS) == expected, "pipe, {compression:?}");
    }
}

#[test]
fn each_frame_decodes_alone_and_a_record_too_random_for_one_stays_plain() {
    let (mut records, _) = samples(12_000);
    let mut state = 1u64;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    });
    records.event(&Attr::default(), 0);
    records.other(RecordKind::SAMPLE, misc::USER, &noise.take(65_520).collect::<Vec<_>>());
    let pipe = Description { compression: Some(1), ..description() }.to_pipe(records.as_bytes());
    let pipe = pipe.unwrap();
    let mut plain = Records::new(&Attr::default(), 0);
    for outer in native_records(&pipe[16..]) {
        if outer.kind == RecordKind::COMPRESSED {
            for inner in native_records(&zstd::bulk::decompress(outer.body, 1 << 20).unwrap()) {
                plain.other(inner.kind, inner.misc, inner.body);
            }
        } else if outer.kind < RecordKind::ATTR {
            plain.other(outer.kind, outer.misc, outer.body);
        }
    }
    assert!(plain.as_bytes() == records.as_bytes());
}

/// A disk that holds `room` bytes, under a process that is killed after `writes` more writes.
struct Disk {
    file: Cursor<Vec<u8>>,
    room: u64,
    writes: usize,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writes = self.writes.checked_sub(1).ok_or(io::ErrorKind::Other)?;
        match bytes.len().min(self.room.saturating_sub(self.file.position()) as usize) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            fitting => self.file.write(&bytes[..fitting]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Disk {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Sink for &mut Disk {
    fn cut(&mut self, length: u64) -> io::Result<()> {
        self.file.cut(length)
    }
}

#[test]
fn a_full_disk_keeps_nearly_all_that_fits() {
    if !has_perf() {
        return;
    }
    let (records, expected) = samples(1000);
    let mut disk = Disk { file: Cursor::default(), room: 20_000, writes: usize::MAX };
    let mut writer = Writer::file(&mut disk, &description()).unwrap();
    writer.records(records.as_bytes());
    assert_eq!(writer.finish().unwrap_err().kind(), io::ErrorKind::StorageFull);
    let lines = script(disk.file.get_ref(), FIELDS);
    assert!(lines.len() > 19_000 / 56, "{}", lines.len());
    assert_eq!(lines, expected[..lines.len()]);
}

#[test]
fn a_kill_after_any_write_leaves_what_was_flushed_before() {
    if !has_perf() {
        return;
    }
    let (records, expected) = samples(20);
    let (first, second) = records.as_bytes().split_at(records.as_bytes().len() - 10 * 56);
    let mut interrupted = 0;
    for writes in 0.. {
        let mut disk = Disk { file: Cursor::default(), room: u64::MAX, writes };
        let Ok(mut writer) = Writer::file(&mut disk, &description()) else { continue };
        writer.records(first);
        if writer.flush().is_err() {
            continue;
        }
        writer.records(second);
        let finished = writer.finish().is_ok();
        let lines = script(disk.file.get_ref(), FIELDS);
        assert!(lines == expected || (!finished && lines == expected[..10]), "{writes}: {lines:?}");
        if finished {
            break;
        }
        interrupted += 1;
    }
    assert!(interrupted > 3);
}

const SPE_TYPE: u32 = 8;
const CLOCK: TimeConversion =
    TimeConversion { shift: 21, multiplier: 40 << 21, zero: 5, short: None };

/// One SPE record, packet by packet.
fn spe_record(index: u64, events: u32, source: u8, context: Option<u32>) -> Vec<u8> {
    let (non_secure, tag) = (1 << 63, 0x0b << 56);
    let pc = match index % 5 {
        0 => non_secure | 2 << 61 | 0xff_8000_0800_0000,
        _ => non_secure | 0x40_0000,
    } + index * 4;
    let mut bytes = Vec::new();
    let mut packet = |header: &[u8], payload: &[u8]| bytes.extend([header, payload].concat());
    packet(&[0xb0], &pc.to_le_bytes());
    context.into_iter().for_each(|tid| packet(&[0x65], &tid.to_le_bytes()));
    packet(&[0x49], &[u8::from(index.is_multiple_of(3))]);
    packet(&[0x62], &events.to_le_bytes());
    packet(&[0x99], &3u16.to_le_bytes());
    packet(&[0x20, 0x98], &(30 + index as u16).to_le_bytes());
    packet(&[0xb2], &(tag | (0xaaaa_0000_0000 + index * 8)).to_le_bytes());
    packet(&[0xb3], &(non_secure | (0x8_0000_0000 + index * 8)).to_le_bytes());
    packet(&[0x43], &[source]);
    packet(&[0, 0, 0, 0x71], &(1000 + index * 10).to_le_bytes());
    bytes
}

/// Thread 71 runs on CPU 1 until tick 1305, and then thread 72.
fn spe_recording(midr: &str, buffer: &[u8]) -> (Description, Records) {
    let memory = SampleType::PHYS_ADDR | SampleType::DATA_SRC | SampleType::WEIGHT;
    let spe_attr = Attr { kind: SPE_TYPE, sample_type: attr().sample_type | memory, ..attr() };
    let tracker = Attr { config: 9, flags: attr().flags | AttrFlags::CONTEXT_SWITCH, ..attr() };
    let events = vec![Event::new("arm_spe_0//", spe_attr, 1), Event::new("dummy:u", tracker, 2)];
    let mut description = Description::new("aarch64", events);
    description.features.text(Feature::CPUID, midr);
    let mut records = Records::new(&tracker, 2);
    records.time_conversion(&CLOCK).aux_info(spe::AUX_KIND, &[SPE_TYPE.into(), 1]).cpu(1);
    records.time(10).task(70, 70).exec("app").task(70, 71).fork(70, 70).task(70, 72).fork(70, 70);
    for (tid, ticks) in [(71, 900), (72, 1305)] {
        let next = [70, tid].map(u32::to_ne_bytes).concat();
        records.task(70, tid - 1).time(CLOCK.nanoseconds(ticks));
        records.other(RecordKind::SWITCH_CPU_WIDE, misc::SWITCH_OUT, &next);
    }
    records.aux(&AuxBuffer { parts: [buffer, &[]], cpu: Some(1), ..AuxBuffer::default() });
    (description, records)
}

fn decode(midr: &str, records: &Records) -> (Vec<MemorySample>, u64) {
    let mut decoder = spe::Decoder::new(Some(midr));
    let (mut samples, mut damaged) = (Vec::new(), 0);
    for record in native_records(records.as_bytes()) {
        let tail = &record.body[record.body.len().saturating_sub(32)..];
        let half = |offset| record.order.u32(tail, offset);
        let stamp =
            Stamp { task: half(0).zip(half(4)), time: record.order.u64(tail, 8), cpu: half(16) };
        match record.kind {
            RecordKind::AUXTRACE => {
                damaged += decoder.decode(&record, |sample| samples.push(sample))
            }
            kind if spe::Decoder::observes(kind) => decoder.observe(&record, stamp),
            _ => {}
        }
    }
    assert_eq!(decoder.pmu_type(), Some(SPE_TYPE));
    (samples, damaged)
}

const NEOVERSE_N1: &str = "0x00000000410fd0c0";
const KUNPENG_920: &str = "0x00000000480fd010";

#[test]
fn spe_decodes_as_in_perf() {
    if !has_perf() {
        return;
    }
    // perf 6 took a load's level from the last cache, and left a missing snoop result at 0.
    let version = Command::new("perf").arg("--version").output().unwrap().stdout;
    let has_current_sources = !version.starts_with(b"perf version 6.");
    for (midr, context) in [(NEOVERSE_N1, None), (KUNPENG_920, Some(72))] {
        // Every mix of the seven events that matter, and every code that Neoverse has.
        let record = |index: u64| {
            let events = 2 | (index & 0xf) << 2 | (index >> 4) << 8;
            let source = [0, 8, 9, 10, 11, 12, 13, 14][index as usize % 8];
            spe_record(index, events as u32, source, context)
        };
        let buffer: Vec<u8> = (0..128).flat_map(record).collect();
        let (description, records) = spe_recording(midr, &buffer);
        let flags = "--itrace=M --ns -F pid,tid,cpu,time,addr,data_src,weight,ip,phys_addr";
        let lines = script(&description.to_file(records.as_bytes()).unwrap(), flags);
        let (samples, damaged) = decode(midr, &records);
        assert_eq!((samples.len(), lines.len(), damaged), (128, 128, 0));
        for (sample, line) in samples.iter().zip(lines) {
            let MemorySample { ip, data_source, .. } = sample;
            let [pid, tid, cpu] = [sample.pid, sample.tid, sample.cpu].map(Option::unwrap);
            let [time, address, physical] =
                [sample.time, sample.address, sample.physical_address].map(Option::unwrap);
            let mut start = format!("{pid}/{tid} [{cpu:03}] 0.{time:09}: {address:x} ");
            if has_current_sources {
                // Beside "peer", perf also sets "not available".
                let not_available = u64::from(data_source.snoop() == Snoop::PEER) << 19;
                start += &format!("{:x} ", data_source.0 | not_available);
            }
            let end = format!(" {} {ip:x} {physical:x}", sample.latency.unwrap());
            assert!(line.starts_with(&start) && line.ends_with(&end), "{line}\n{start}...{end}");
            assert_eq!(sample.mode == CpuMode::Kernel, ip >> 63 == 1);
        }
    }
}

/// The level and the snoop result of a load on `cpu`, in a recording whose first CPU is an A55.
fn spe_load(info: &[u64], cpu: Option<u32>, events: u32, source: u8) -> (Level, Snoop) {
    let mut records = Records::new(&attr(), ID);
    let buffer = spe_record(1, events, source, None);
    records.aux_info(spe::AUX_KIND, info);
    records.aux(&AuxBuffer { parts: [&buffer, &[]], cpu, ..AuxBuffer::default() });
    let source = decode("0x00000000410fd050", &records).0[0].data_source;
    (source.level(), source.snoop())
}

#[test]
fn each_cpus_spe_sources_are_decoded_by_its_own_id() {
    let (a55, a725, x1, hip12, unheard_of) =
        (0x410f_d050, 0x410f_d870, 0x411f_d440, 0x480f_d060, 0x410f_fff0);
    let info = spe::aux_info(SPE_TYPE, a55, &[(1, a725), (2, x1), (3, hip12), (4, unheard_of)]);
    let missed_l1 = 0b1110;
    for (cpu, source, expected) in [
        (Some(1), 9, (Level::L2, Snoop::PEER)),
        (Some(2), 12, (Level::L3, Snoop::PEER)),
        (Some(3), 1, (Level::L2, Snoop::PEER | Snoop::HIT_MODIFIED)),
        (Some(3), 9, (Level::RemoteRam, Snoop::NONE)),
        (Some(4), 9, (Level::MissedL1, Snoop::NA)),
        (None, 9, (Level::MissedL1, Snoop::NA)),
    ] {
        assert_eq!(spe_load(&info, cpu, missed_l1, source), expected, "{cpu:?}");
    }
    assert!(spe::decodes_sources(a725) && !spe::decodes_sources(unheard_of));
    assert_eq!(spe::aux_info(SPE_TYPE, x1, &[(0, x1)]), [SPE_TYPE.into(), 1], "for older perf");
}

#[test]
fn an_unknown_core_with_the_snoop_events_still_shows_modified_lines() {
    let (l2_hit, modified, snooped) = (0b1110 | 1 << 19, 1 << 21, 1 << 23);
    let mut info = spe::aux_info(SPE_TYPE, 0, &[(0, 0x410f_fff0)]);
    assert_eq!(spe_load(&info, Some(0), l2_hit, 0), (Level::L2, Snoop::NA));
    *info.last_mut().unwrap() = snooped.into();
    assert_eq!(spe_load(&info, Some(0), l2_hit, 0), (Level::L2, Snoop::NONE));
    assert_eq!(spe_load(&info, Some(0), l2_hit | snooped | modified, 0).1, Snoop::HIT_MODIFIED);
}

#[test]
fn damaged_spe_records_are_counted_and_their_neighbours_kept() {
    let whole = |index| spe_record(index, 6, 0, None);
    let buffer = [whole(1), vec![0x07], whole(2), whole(3), whole(4)[..20].to_vec()].concat();
    let (samples, damaged) = decode(NEOVERSE_N1, &spe_recording(NEOVERSE_N1, &buffer).1);
    assert_eq!(samples.iter().map(|sample| sample.ip).collect::<Vec<_>>(), [0x40_0004, 0x40_000c]);
    assert_eq!(damaged, 2);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_sample_with_any_fields_reads_back(
        bits in 0u64..1 << 25,
        words in prop::collection::vec(any::<u64>(), 4..12),
        stack in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let sample_type = SampleType::from_bits_retain(bits);
        let attr = Attr { sample_type, sample_regs_user: 0b101, sample_regs_intr: 0b10, ..attr() };
        let fields = SampleFields {
            ip: words[0],
            code_page_size: words[1],
            readings: &[5],
            callchain: &words,
            raw: &stack,
            branches: &[[words[2], words[3], 0]],
            registers: &words,
            stack: &stack,
            ..SampleFields::default()
        };
        let mut records = Records::new(&attr, ID);
        records.task(70, 71).sample(&fields);
        let layout = Layout::new(&attr);
        let sample = layout.parse(&native_records(records.as_bytes()).next().unwrap()).unwrap();
        let found = [
            (SampleType::IP, sample.ip().map(|ip| ip == words[0])),
            (SampleType::TID, sample.tid().map(|tid| tid == 71)),
            (SampleType::CALLCHAIN, sample.callchain().map(|chain| chain.iter().eq(words.clone()))),
            (SampleType::RAW, sample.raw().map(|raw| raw.starts_with(&stack))),
            (SampleType::BRANCH_STACK, sample.branches().map(|all| all.map(|b| b.to).eq([words[3]]))),
            (SampleType::REGS_USER, sample.user_registers().map(|r| r.get(2) == Some(words[2]))),
            (SampleType::STACK_USER, sample.user_stack().map(|bytes| bytes == stack)),
            (SampleType::CODE_PAGE_SIZE, sample.code_page_size().map(|size| size == words[1])),
        ];
        for (field, is_right) in found {
            prop_assert_eq!(is_right, sample_type.contains(field).then_some(true), "{:?}", field);
        }
    }

    #[test]
    fn spe_recovers_from_any_bytes(noise in prop::collection::vec(any::<u8>(), 0..60)) {
        // The padding outlasts any packet that the noise has begun, and then a record ends.
        let buffer = [noise, vec![0; 9], vec![1], spe_record(1, 6, 0, None)].concat();
        let (samples, _) = decode(NEOVERSE_N1, &spe_recording(NEOVERSE_N1, &buffer).1);
        prop_assert_eq!(samples.last().map(|sample| sample.ip), Some(0x40_0004));
    }
}
