//! Recordings whose every total is known, with names that try to be more than text.

use std::fmt::Write;

use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::data_source::DataSource;
use hwtally_format::feature::Feature;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};

use crate::common::Folder;

pub(crate) const ODD_FUNCTION: &str = "=</script><img src=x onerror=alert(1)><!--\"';\x1b[2J 7";
pub(crate) const ODD_THREAD: &str = "a;b\n</script>";
/// The arguments that read what [`Planted::save`] wrote.
pub(crate) const INPUT: &str = "-i perf.data --symfs .";
pub(crate) const PID: u32 = 70;
pub(crate) const LINE: u64 = 0x7000_0040;

const CODE: u64 = 0x10_0000;
const FUNCTION_SIZE: u64 = 0x40;
const USER_CONTEXT: u64 = -512i64 as u64;
pub(crate) const L1_LOAD: DataSource = DataSource(0x02 | 0x0a << 5);
const HITM_LOAD: DataSource = DataSource(0x02 | 0x42 << 5 | 0x10 << 19);
pub(crate) const L1_STORE: DataSource = DataSource(0x04 | 0x0a << 5);

/// A process whose functions are named by a JIT map. It takes a sample each millisecond from 1 s.
pub(crate) struct Planted {
    attr: Attr,
    records: Records,
    events: Vec<Event>,
    functions: Vec<String>,
    numbers: hashbrown::HashMap<String, u64>,
    time: u64,
}

impl Planted {
    pub(crate) fn new(fields: SampleType) -> Self {
        let sample_type = SampleType::IDENTIFIER
            | SampleType::IP
            | SampleType::TID
            | SampleType::TIME
            | SampleType::CPU
            | SampleType::PERIOD
            | SampleType::CALLCHAIN;
        let flags = AttrFlags::SAMPLE_ID_ALL;
        let attr = Attr { sample_type: sample_type | fields, flags, ..Attr::default() };
        let mut records = Records::new(&attr, 1);
        records.task(PID, PID).exec("app").mmap2(&Mapping::code("//anon", CODE..CODE << 8, 0));
        records.mmap2(&Mapping::data("[heap]", LINE & !0xfff..LINE + 0x1000, 0));
        records.task(PID, PID + 1).fork(PID, PID).comm(ODD_THREAD);
        let (functions, numbers) = Default::default();
        let events = vec![Event::new("cycles", attr, 1)];
        Self { attr, records, events, functions, numbers, time: 1_000_000_000 }
    }

    /// 100 samples and 10,000 cycles: parse has 5,000, lex 3,000, walk 1,500 and the odd one 500.
    pub(crate) fn program() -> Self {
        let mut planted = Self::new(SampleType::empty());
        planted.run(PID, &["main", "parse"], 25, 200);
        planted.run(PID, &["main", "parse", "lex"], 40, 50);
        planted.run(PID, &["main", "walk", "walk", "walk"], 15, 100);
        planted.run(PID + 1, &["serve", "lex"], 10, 100);
        planted.run(PID + 1, &["serve", ODD_FUNCTION], 10, 50);
        planted
    }

    /// Two threads that each write their own word of one line: 40 loads of 200 cycles from the
    /// other's cache, 40 stores, and 40 loads of 5 cycles from the next line.
    pub(crate) fn sharing() -> Self {
        let mut planted = Self::new(SampleType::ADDR | SampleType::WEIGHT | SampleType::DATA_SRC);
        for turn in 0..40 {
            let (tid, function) = [(PID, "send"), (PID + 1, ODD_FUNCTION)][turn % 2];
            let word = LINE + 8 * (turn as u64 % 2);
            for (address, data_source, weight) in
                [(word, HITM_LOAD, 200), (word, L1_STORE, 0), (LINE + 64, L1_LOAD, 5)]
            {
                let fields = SampleFields { address, data_source, weight, ..Default::default() };
                planted.sample(tid, &["main", function], fields);
            }
        }
        planted
    }

    /// Starts a thread.
    pub(crate) fn thread(&mut self, tid: u32, name: &str) {
        self.records.task(PID, tid).fork(PID, PID).comm(name);
    }

    /// Later samples are of this event.
    pub(crate) fn event(&mut self, name: &str) {
        let id = self.events.len() as u64 + 1;
        let attr = Attr { config: id, ..self.attr };
        self.events.push(Event::new(name, attr, id));
        self.records.event(&attr, id);
    }

    /// `stack` runs from the outside in.
    pub(crate) fn run(&mut self, tid: u32, stack: &[&str], samples: u32, period: u64) {
        for _ in 0..samples {
            self.sample(tid, stack, SampleFields { period, ..SampleFields::default() });
        }
    }

    /// Samples of one cycle each in the program's binary, which is not to be found.
    pub(crate) fn run_unnamed(&mut self, samples: u32) {
        let (ip, misc) = (CODE << 9, hwtally_format::record::misc::USER);
        self.records.task(PID, PID).time(self.time).mmap2(&Mapping::code("/app", ip..2 * ip, 0));
        let fields = SampleFields { ip, misc, period: 1, ..SampleFields::default() };
        for _ in 0..samples {
            self.time += 1_000_000;
            self.records.time(self.time).sample(&fields);
        }
    }

    pub(crate) fn sample(&mut self, tid: u32, stack: &[&str], fields: SampleFields) {
        let mut callchain = vec![USER_CONTEXT];
        for name in stack.iter().rev() {
            let number = *self.numbers.entry_ref(*name).or_insert_with(|| {
                self.functions.push((*name).to_owned());
                self.functions.len() as u64 - 1
            });
            callchain.push(CODE + number * FUNCTION_SIZE + 8);
        }
        self.records.task(PID, tid).cpu(tid - PID).time(self.time);
        self.records.sample(&SampleFields { ip: callchain[1], callchain: &callchain, ..fields });
        self.time += 1_000_000;
    }

    /// Its clock's 1 s is 2024-01-01 00:00:00 UTC.
    pub(crate) fn save(&self, host: &str) -> Folder {
        let folder = Folder::new();
        let mut description = Description::new("x86_64", self.events.clone());
        description.features.text(Feature::HOSTNAME, host);
        description.features.clock(1, 1, 1_704_067_200_000_000_000, 1_000_000_000);
        let recording = description.to_file(self.records.as_bytes()).unwrap();
        std::fs::write(folder.join("perf.data"), recording).unwrap();
        let mut map = String::new();
        for (number, name) in (0..).zip(&self.functions) {
            writeln!(map, "{:x} {FUNCTION_SIZE:x} {name}", CODE + number * FUNCTION_SIZE).unwrap();
        }
        std::fs::create_dir(folder.join("tmp")).unwrap();
        std::fs::write(folder.join(format!("tmp/perf-{PID}.map")), map).unwrap();
        folder
    }
}
