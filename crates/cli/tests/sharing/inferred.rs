//! Timer samples of simulated threads, in tiny x86-64 and aarch64 binaries.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields, Topology};
use serde_json::{Value, json};

use crate::common::Folder;
use crate::{cannot_tell, is_clear};

pub(crate) const PERIOD: u64 = 500_000;
pub(crate) const BASE: u64 = 0x5500_0000;
pub(crate) const CODE: u64 = 0x100;
pub(crate) const LINE: u64 = 0x7000_1000;

/// A function that adds to the word that its first argument points to.
pub(crate) struct Machine {
    name: &'static str,
    elf_machine: u16,
    code: &'static [u8],
    /// Just after the addition, and after an instruction that accesses nothing.
    waiting_at: u64,
    elsewhere_at: u64,
    /// Just after a load that overwrites its own address.
    chasing_at: u64,
    argument: usize,
    program_counter: usize,
}

/// lock inc qword [rdi]; ret; inc rax; ret; mov rdi, [rdi]; ret; mov rax, [rdi]; ret;
/// a loop of mov eax, [rdi] and test eax, eax; ret; mov [rdi], rax; ret
pub(crate) const X86: Machine = Machine {
    name: "x86_64",
    elf_machine: 62,
    code: &[
        0xf0, 0x48, 0xff, 0x07, 0xc3, 0x48, 0xff, 0xc0, 0xc3, 0x48, 0x8b, 0x3f, 0xc3, 0x48, 0x8b,
        0x07, 0xc3, 0x8b, 0x07, 0x85, 0xc0, 0x74, 0xfa, 0xc3, 0x48, 0x89, 0x07, 0xc3,
    ],
    waiting_at: 4,
    elsewhere_at: 8,
    chasing_at: 12,
    argument: 5,
    program_counter: 8,
};

/// ldadd x1, x1, [x0]; ret; add x1, x1, 1; ret; ldr x0, [x0]; ret
const ARM: Machine = Machine {
    name: "aarch64",
    elf_machine: 183,
    code: &[
        0x01, 0x00, 0x21, 0xf8, 0xc0, 0x03, 0x5f, 0xd6, 0x21, 0x04, 0x00, 0x91, 0xc0, 0x03, 0x5f,
        0xd6, 0x00, 0x00, 0x40, 0xf9, 0xc0, 0x03, 0x5f, 0xd6,
    ],
    waiting_at: 4,
    elsewhere_at: 12,
    chasing_at: 20,
    argument: 0,
    program_counter: 32,
};

/// Little-endian fields of these sizes.
fn fields<const N: usize>(sizes: [usize; N], values: [u64; N]) -> Vec<u8> {
    let fields = sizes.into_iter().zip(values);
    fields.flat_map(|(size, value)| value.to_le_bytes().into_iter().take(size)).collect()
}

/// A shared object with one segment and one function, `bump`.
fn elf(machine: &Machine) -> Vec<u8> {
    let (symbols, names, sections, end) = (0x140, 0x170, 0x180, 0x280);
    let (code_size, elf_machine) = (machine.code.len() as u64, machine.elf_machine.into());
    let identity = fields([8, 8, 2, 2, 4], [0x01_0102_464c_457f, 0, 3, elf_machine, 1]);
    let tables = fields([8, 8, 8, 4, 2, 2, 2, 2, 2, 2], [0, 64, sections, 0, 64, 56, 1, 64, 4, 3]);
    let segment = fields([4, 4, 8, 8, 8, 8, 8, 8], [1, 5, 0, 0, 0, end, end, 0x1000]);
    let section = |kind, flags, at, size, link, entry| {
        fields([4, 4, 8, 8, 8, 8, 4, 4, 8, 8], [0, kind, flags, at, at, size, link, 1, 1, entry])
    };
    let parts = [
        (0, [identity, tables, segment].concat()),
        (CODE, machine.code.to_vec()),
        (symbols + 24, fields([4, 2, 2, 8, 8], [1, 0x12, 1, CODE, code_size])),
        (names, b"\0bump\0".to_vec()),
        (sections + 64, section(1, 6, CODE, code_size, 0, 0)),
        (sections + 128, section(2, 0, symbols, 48, 3, 24)),
        (sections + 192, section(3, 0, names, 6, 0, 0)),
    ];
    parts.into_iter().fold(Vec::new(), |mut file, (offset, bytes)| {
        file.resize(offset as usize, 0);
        file.extend(bytes);
        file
    })
}

/// What a thread is doing at one tick of its timer.
#[derive(Clone, Copy)]
pub(crate) enum Doing {
    Sleeping,
    Computing,
    Adding(u64),
    /// At an offset in the code, with an argument.
    At(u64, u64),
    ChasingPointers,
    InGeneratedCode,
}

pub(crate) struct Simulation {
    machine: &'static Machine,
    attr: Attr,
    pub(crate) records: Records,
    random: fastrand::Rng,
    /// Its one event has one id, and so was opened on one of them.
    cpus_online: Option<u32>,
}

impl Simulation {
    pub(crate) fn new(machine: &'static Machine) -> Self {
        let task = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CPU;
        let attr = Attr {
            kind: kind::SOFTWARE,
            sample_period: PERIOD,
            sample_type: task | SampleType::REGS_USER,
            sample_regs_user: (2 << machine.program_counter) - 1,
            flags: AttrFlags::SAMPLE_ID_ALL | AttrFlags::INHERIT,
            ..Attr::default()
        };
        let mut records = Records::new(&attr, 1);
        records.task(70, 70).exec("app").mmap2(&Mapping::code("/app", BASE..BASE + 0x1000, 0));
        Self { machine, attr, records, random: fastrand::Rng::with_seed(7), cpus_online: None }
    }

    /// Samples a thread at each of `ticks`. `doing` gets the tick and a random percentile.
    pub(crate) fn thread(
        &mut self,
        (tid, cpu): (u32, u32),
        ticks: std::ops::Range<u64>,
        doing: impl Fn(u64, u64) -> Doing,
    ) -> &mut Self {
        let phase = self.random.u64(1..PERIOD);
        for tick in ticks {
            let (offset, argument) = match doing(tick, self.random.u64(0..100)) {
                Doing::Sleeping => continue,
                Doing::Computing => (self.machine.elsewhere_at, 0),
                Doing::ChasingPointers => (self.machine.chasing_at, LINE),
                Doing::InGeneratedCode => (0x10_0000, LINE),
                Doing::At(offset, address) => (offset, address),
                Doing::Adding(address) => (self.machine.waiting_at, address),
            };
            let (ip, mut registers) = (BASE + CODE + offset, [0; 33]);
            (registers[self.machine.argument], registers[self.machine.program_counter]) =
                (argument, ip);
            let time = tick * PERIOD + phase + self.random.u64(0..PERIOD / 20);
            let fields = SampleFields { ip, registers: &registers, ..SampleFields::default() };
            self.records.task(70, tid).cpu(cpu).time(time).sample(&fields);
        }
        self
    }

    /// Two threads on two CPUs, for a second. `doing` also gets which of them it is.
    pub(crate) fn pair(&mut self, doing: impl Fn(u64, u64, u64) -> Doing) -> &mut Self {
        self.thread((71, 0), 0..2000, |tick, chance| doing(0, tick, chance));
        self.thread((72, 1), 0..2000, |tick, chance| doing(1, tick, chance))
    }

    pub(crate) fn save(&self) -> Folder {
        let mut description =
            Description::new(self.machine.name, vec![Event::new("cpu-clock", self.attr, 1)]);
        if let Some(cpus) = self.cpus_online {
            let places = (0..cpus).map(|core| Some((core, 0))).collect();
            description.features.topology(&Topology { places, ..Topology::default() });
        }
        let folder = Folder::new();
        std::fs::write(
            folder.join("perf.data"),
            description.to_file(self.records.as_bytes()).unwrap(),
        )
        .unwrap();
        std::fs::write(folder.join("app"), elf(self.machine)).unwrap();
        folder
    }

    pub(crate) fn report(&self) -> Value {
        self.save().hwtally("c2c report --symfs . --format json").ok().json()
    }

    #[track_caller]
    pub(crate) fn has_no_lines_but(&self, reason: &str) {
        let report = self.report();
        assert_eq!(
            json!([report["lines"], report["inference"][reason]]),
            json!([[], 1]),
            "{report}"
        );
    }
}

pub(crate) fn own_word_if(adding: bool, side: u64) -> Doing {
    if adding { Doing::Adding(LINE + 8 * side) } else { Doing::Computing }
}

#[test]
fn both_architectures_are_read_on_any_host_and_nothing_is_passed_off_as_measured() {
    for machine in [&X86, &ARM] {
        let mut simulation = Simulation::new(machine);
        let report = simulation.pair(|side, tick, _| own_word_if(tick % 4 != side, side)).report();
        let (line, access) = (&report["lines"][0], &report["lines"][0]["accesses"][1]);
        assert_eq!(
            json!([report["source"], line["verdict"]]),
            json!(["inferred", "false-sharing"])
        );
        assert_eq!(report["inference"]["samples_with_address"], 3000);
        let seen = ["offset", "size", "tid", "symbol", "stores"].map(|key| &access[key]);
        assert_eq!(json!(seen), json!([8, 8, 72, "bump", 1500]));
        for figures in [&report["totals"], line, access] {
            let measured =
                ["local_hitm", "remote_hitm", "mean_wait_cycles"].map(|key| &figures[key]);
            assert_eq!(measured, [&Value::Null; 3]);
        }
        let text = simulation
            .save()
            .hwtally("c2c report --symfs . --stdio")
            .ok()
            .prints("Inferred from")
            .stdout;
        assert!(!text.to_lowercase().contains("hitm") && !text.contains("Cycles"), "{text}");
    }
}

#[test]
fn sharing_of_a_few_percent_is_found_every_time() {
    for seed in 0..10 {
        let mut simulation = Simulation::new(&X86);
        simulation.random.seed(seed);
        let report = simulation.pair(|side, _, chance| own_word_if(chance < 3, side)).report();
        assert_eq!(report["lines"][0]["verdict"], "false-sharing", "seed {seed}");
    }
}

#[test]
fn one_word_is_true_sharing() {
    let report = Simulation::new(&X86).pair(|_, _, chance| own_word_if(chance < 50, 0)).report();
    assert_eq!(report["lines"][0]["verdict"], "true-sharing");
}

#[test]
fn turns_that_are_short_or_light_are_not_contention() {
    for (turn, percent) in [(2, 100), (2, 30), (4, 18), (5, 100), (8, 11), (50, 20), (400, 8)] {
        let in_turn =
            |side, tick, chance| own_word_if(tick / turn % 2 == side && chance < percent, side);
        Simulation::new(&X86).pair(in_turn).has_no_lines_but("lines_used_in_turns");
    }
}

#[test]
fn threads_that_never_run_at_once_do_not_contend() {
    let alternate = |side, tick: u64, _| match tick % 2 == side {
        true => own_word_if(true, side),
        false => Doing::Sleeping,
    };
    let mut in_turns = Simulation::new(&X86);
    in_turns.pair(alternate).has_no_lines_but("lines_never_used_at_once");

    let mut one_cpu = Simulation::new(&X86);
    one_cpu.thread((71, 0), 0..500, |_, _| own_word_if(true, 0));
    one_cpu.thread((72, 0), 501..1000, |_, _| own_word_if(true, 1));
    one_cpu.has_no_lines_but("lines_never_used_at_once");
    for simulation in [in_turns, one_cpu] {
        cannot_tell(&simulation.save(), "little-overlap", "never ran at the same time");
    }
}

#[test]
fn a_neighbour_that_is_seldom_touched_is_not_blamed() {
    let busy_and_rare =
        |side, tick: u64, _| own_word_if(side == 0 || tick.is_multiple_of(200), side);
    Simulation::new(&X86).pair(busy_and_rare).has_no_lines_but("lines_seldom_touched");
}

#[test]
fn short_lived_threads_add_up() {
    let mut simulation = Simulation::new(&X86);
    for (round, side) in (0..30).flat_map(|round| [(round, 0), (round, 1)]) {
        let start = u64::from(round) * 10;
        simulation.thread((100 + 2 * round + side, side), start..start + 8, |_, _| {
            own_word_if(true, side.into())
        });
    }
    assert_eq!(simulation.report()["lines"][0]["verdict"], "false-sharing");
}

#[test]
fn an_array_is_falsely_shared_only_if_its_elements_have_owners() {
    let verdicts = |element: fn(u64, u64) -> u64| {
        let visit = |side, tick: u64, chance| {
            Doing::Adding(LINE + 8 * element(side, tick * 7919 + chance * 104_729))
        };
        let report = Simulation::new(&X86).pair(visit).report();
        let lines = report["lines"].as_array().unwrap().iter();
        lines
            .filter(|line| line["verdict"] != "true-sharing")
            .map(|line| line["verdict"].clone())
            .collect::<Vec<_>>()
    };
    let interleaved = verdicts(|side, random| random % 1024 * 2 + side);
    assert!(
        interleaved.len() > 200 && interleaved.iter().all(|verdict| verdict == "false-sharing")
    );
    assert_eq!(verdicts(|_, random| random % 2048), [] as [Value; 0]);
    assert_eq!(verdicts(|side, random| random % 1024 + side * 1024), [] as [Value; 0]);
}

#[test]
fn inference_without_the_binaries_is_an_error() {
    let folder = Simulation::new(&X86).pair(|side, _, _| own_word_if(true, side)).save();
    std::fs::remove_file(folder.join("app")).unwrap();
    folder.hwtally("c2c report --symfs .").exits(1).says("binaries are missing");
}

fn own_line(side: u64) -> Doing {
    Doing::Adding(LINE + 64 * side)
}

#[test]
fn threads_that_ran_at_once_on_their_own_lines_are_clear() {
    is_clear(&Simulation::new(&X86).pair(|side, _, _| own_line(side)).save());
}

#[test]
fn one_thread_is_clear_whatever_it_runs() {
    let mut simulation = Simulation::new(&X86);
    let mostly_generated =
        |_, chance| if chance < 90 { Doing::InGeneratedCode } else { own_line(0) };
    simulation.thread((70, 0), 0..200, mostly_generated);
    is_clear(&simulation.save());
    // A second thread that never runs changes nothing, unless it may have run unseen.
    simulation.records.task(70, 71).fork(70, 70);
    is_clear(&simulation.save());
    simulation.cpus_online = Some(2);
    cannot_tell(&simulation.save(), "little-overlap", "at the same time");
    simulation.cpus_online = None;
    simulation.attr.flags -= AttrFlags::INHERIT;
    cannot_tell(&simulation.save(), "little-overlap", "at the same time");
}

#[test]
fn threads_too_short_to_be_sampled_are_not_one_thread() {
    let mut simulation = Simulation::new(&X86);
    simulation.thread((70, 0), 0..200, |_, _| Doing::Computing);
    for tid in 100..600 {
        simulation.records.task(70, tid).fork(70, 70);
    }
    cannot_tell(&simulation.save(), "little-overlap", "at the same time");
}

#[test]
fn a_busy_machine_clears_nothing() {
    // The threads take turns of 10 ms, and overlap in one turn in 50.
    let busy = |side, tick: u64, chance| match tick / 20 % 2 == side || tick % 1000 < 20 {
        true => own_word_if(chance < 5, side),
        false => Doing::Sleeping,
    };
    cannot_tell(&Simulation::new(&X86).pair(busy).save(), "little-overlap", "at the same time");
}

#[test]
fn a_cost_that_leaves_out_most_of_the_run_passes_no_limit() {
    let seldom_at_once = |side, tick: u64, _| match tick < 300 || tick / 20 % 2 == side {
        true => own_word_if(true, side),
        false => Doing::Sleeping,
    };
    let folder = Simulation::new(&X86).pair(seldom_at_once).save();
    folder.hwtally("c2c report --symfs . --fail-on-sharing=20").exits(3);
    folder.hwtally("c2c report --symfs . --fail-on-sharing=50").exits(1).says("seldom ran");
}

#[test]
fn the_overlap_of_other_threads_clears_nothing() {
    let mut simulation = Simulation::new(&X86);
    for side in 0..2 {
        simulation.thread((71 + side as u32, 0), 0..2000, |tick, _| match tick / 6 % 2 == side {
            true => own_word_if(true, side),
            false => Doing::Sleeping,
        });
    }
    simulation.thread((73, 1), 0..2000, |_, _| Doing::Computing);
    cannot_tell(&simulation.save(), "lines-with-little-overlap", "seldom ran at the same time");
}

#[test]
fn samples_without_addresses_clear_nothing() {
    for machine in [&X86, &ARM] {
        for (hidden, kind, why) in [
            (Doing::InGeneratedCode, "no-code", "in code that cannot be read"),
            (Doing::ChasingPointers, "overwritten", "overwrote its own address"),
        ] {
            let doing = |side, _, chance| if chance < 20 { hidden } else { own_line(side) };
            let folder = Simulation::new(machine).pair(doing).save();
            cannot_tell(&folder, kind, why);
            folder.hwtally("c2c report --symfs . --fail-on-sharing=15").exits(1);
            folder.hwtally("c2c report --symfs . --fail-on-sharing=25").ok();
        }
    }
}

#[test]
fn many_shared_lines_with_a_few_samples_each_clear_nothing() {
    let anywhere =
        |_, tick: u64, chance| Doing::Adding(LINE + 8 * ((tick * 7919 + chance * 104_729) % 8192));
    cannot_tell(&Simulation::new(&X86).pair(anywhere).save(), "unjudged-lines", "too few samples");
}

#[test]
fn lost_samples_clear_nothing() {
    let mut simulation = Simulation::new(&X86);
    simulation.pair(|side, _, _| own_line(side)).records.lost(4000);
    cannot_tell(&simulation.save(), "lost-samples", "50% of the samples were lost");
}

#[test]
fn the_memory_summary_keeps_the_samples_that_gave_no_address() {
    let mut simulation = Simulation::new(&X86);
    let chasing =
        |tick: u64, _| if tick.is_multiple_of(20) { own_line(0) } else { Doing::ChasingPointers };
    let folder = simulation.thread((70, 0), 0..200, chasing).save();
    let summary = &folder.hwtally("mem report --symfs . --format json").ok().json()["summary"];
    let figures =
        ["name", "samples", "stores", "without_address"].map(|key| &summary["functions"][0][key]);
    assert_eq!(json!([summary["accesses"], figures]), json!([10, ["bump", 200, 10, 190]]));
    let run = folder.hwtally("mem report --symfs .").ok().prints("100.0%");
    run.prints("95% of the samples gave no data address, most often in bump");
}
