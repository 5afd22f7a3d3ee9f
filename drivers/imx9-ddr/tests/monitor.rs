//! The register half: raw words in plain memory, and behaviour against the model.

#![allow(clippy::unwrap_used, reason = "these helpers are part of the tests")]

use std::time::Duration;

use hwtally_imx9_ddr::model::{Model, Signal};
use hwtally_imx9_ddr::{
    AxiFilter, Counter, Direction, Event, Group, Mmio, Monitor, Overflow, Register, RegisterBlock,
    Registers, Request, Soc, Traffic, UniqueMmioPointer,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use safe_mmio::fields::ReadPureWrite;

const CYCLE: Signal = Signal::Event(Event::CYCLES);
const BEAT: Signal = Signal::ReadBeat { id: 1 };

fn named(soc: Soc, name: &str) -> Request {
    Event::named(soc, name).unwrap().into()
}

/// The non-zero words of the block after starting `requests`, by offset, less idle PMLCAs.
fn words_after_start(soc: Soc, requests: &[Request], overflow: Overflow) -> Vec<(usize, u32)> {
    let mut block: RegisterBlock = std::array::from_fn(|_| ReadPureWrite(0));
    let registers = Mmio::new(UniqueMmioPointer::from(&mut block));
    Monitor::new(registers, Group::solve(soc, requests).unwrap(), overflow).start();
    let words = block.iter().enumerate().map(|(index, word)| (4 * index, word.0));
    words.filter(|&(offset, word)| word != 0 && !(offset >= 0x50 && word == 1 << 31)).collect()
}

/// A running i.MX95 monitor of cycles, read beats and write beats.
fn running(overflow: Overflow) -> Monitor<Model> {
    let mut monitor = Monitor::new(Model::new(Soc::Imx95), Group::bandwidth(Soc::Imx95), overflow);
    monitor.start();
    monitor
}

#[test]
fn the_shared_filter_is_written_where_the_hardware_has_it() {
    let filter = AxiFilter::new(0x2_1234, 0x3_ffff);
    let beats = named(Soc::Imx93, "eddrtq_pm_rd_beat_filt").with_filter(filter);
    assert_eq!(
        words_after_start(
            Soc::Imx93,
            &[beats, named(Soc::Imx93, "ddrc_pm_0")],
            Overflow::Interrupt
        ),
        [
            (0, 0x2003_ffff),
            (4, 0x2_1234),
            (0x40, 0x6000_0000),
            (0x60, 0x040f_0000),
            (0x90, 0x0449_0000)
        ]
    );
}

#[test]
fn per_counter_filters_are_written_where_the_hardware_has_them() {
    let writes =
        named(Soc::Imx95, "eddrtq_pm_wr_beat_filt").with_filter(AxiFilter::new(0x20, 0x3f0));
    let reads = named(Soc::Imx95, "eddrtq_pm_rd_beat_filt0").with_filter(AxiFilter::new(9, 0xf));
    assert_eq!(
        words_after_start(Soc::Imx95, &[writes, reads], Overflow::Poll),
        [(0, 0xc000_0000), (8, 0x20_03f0), (0x14, 0x9_000f), (0x70, 0x49_0000), (0xa0, 0x49_0000)]
    );
    assert_eq!(Register::Pmc(Counter::new(10).unwrap()).offset(), 0xf8);
    assert_eq!(Register::Pmc0Upper.offset(), 0x5c);
}

#[test]
fn bandwidth_follows_each_socs_formula() {
    let soc = Soc::Imx93;
    let mut monitor = Monitor::new(Model::new(soc), Group::bandwidth(soc), Overflow::Poll);
    monitor.start();
    let signal = |n| Signal::Event(named(soc, &format!("ddrc_pm_{n}")).event());
    for (n, times) in
        [(0, 100), (2, 1), (3, 20), (4, 2), (5, 300), (6, 4), (7, 4000), (8, 8), (9, 50_000)]
    {
        monitor.registers_mut().signal(signal(n), times);
    }
    assert_eq!(monitor.read().traffic(), Some(Traffic { read: 1600, written: 32 * 54_305 }));
    monitor.registers_mut().signal(signal(2), 60_000);
    assert_eq!(monitor.read().traffic(), None, "a negative sum is no answer");

    let mut monitor = running(Overflow::Poll);
    monitor.registers_mut().signal(BEAT, 300_000_000);
    monitor.registers_mut().signal(Signal::WriteBeat { id: 0x3ff }, 100_000_000);
    let (traffic, second) = (monitor.read().traffic().unwrap(), Duration::from_secs(1));
    assert_eq!(traffic.bytes_per_second(Direction::Read, second), Some(9.6e9));
    assert_eq!(traffic.utilisation(Soc::Imx95.evaluation_board(), second), Some(0.5));
    assert_eq!(traffic.utilisation(Soc::Imx95.evaluation_board(), Duration::ZERO), None);
}

#[test]
fn stopping_freezes_and_clearing_zeroes() {
    let mut monitor = running(Overflow::Interrupt);
    monitor.registers_mut().signal(BEAT, 5);
    monitor.registers_mut().signal(CYCLE, 1 << 33);
    monitor.stop();
    monitor.registers_mut().signal(BEAT, 100);
    assert!(!monitor.handle_interrupt(), "a stray interrupt must not restart the counters");
    monitor.start();
    monitor.registers_mut().signal(BEAT, 2);
    let before = monitor.read();
    assert_eq!(Vec::from_iter(before.iter()), [1 << 33, 7, 0]);
    monitor.clear();
    monitor.registers_mut().signal(BEAT, 3);
    assert_eq!(Vec::from_iter(monitor.read().iter()), [0, 3, 0]);
    assert_eq!(monitor.read().since(&before), None);
}

#[test]
fn an_overflow_freezes_every_counter_for_only_a_few_accesses() {
    let mut monitor = running(Overflow::Interrupt);
    assert_eq!(monitor.registers_mut().signal(BEAT, (1 << 31) + 9), 9);
    assert!(monitor.registers_mut().interrupt_pending());
    assert_eq!(monitor.registers_mut().signal(CYCLE, 4), 4);

    struct Tally<'a>(&'a mut Model, usize);
    impl Registers for Tally<'_> {
        fn read(&mut self, register: Register) -> u32 {
            self.1 += 1;
            self.0.read(register)
        }
        fn write(&mut self, register: Register, value: u32) {
            self.1 += 1;
            self.0.write(register, value);
        }
    }
    let mut model = monitor.release();
    let mut monitor =
        Monitor::new(Tally(&mut model, 0), Group::bandwidth(Soc::Imx95), Overflow::Interrupt);
    monitor.start();
    monitor.registers_mut().0.signal(BEAT, 1 << 31);
    monitor.registers_mut().1 = 0;
    assert!(monitor.handle_interrupt());
    // PMGC0 is read and written, both counters are read, and only one is zeroed.
    assert_eq!(monitor.registers_mut().1, 5);
    assert!(!monitor.registers_mut().0.interrupt_pending());
    assert_eq!(monitor.read().get(1), Some(1 << 31));
}

#[test]
fn a_carry_between_the_halves_does_not_tear_the_cycle_count() {
    for short_of_carry in 0..6 {
        let mut monitor = running(Overflow::Poll);
        let start = (3 << 32) - short_of_carry;
        monitor.registers_mut().signal(CYCLE, start);
        monitor.registers_mut().set_background(CYCLE, 1);
        let cycles = monitor.read().get(0).unwrap();
        assert!((start..start + 8).contains(&cycles), "{cycles:#x} from {start:#x}");
    }
}

#[test]
fn reading_loses_nothing_that_happens_meanwhile() {
    let mut monitor = running(Overflow::Poll);
    monitor.registers_mut().set_background(BEAT, 1000);
    let first = monitor.read();
    let step = monitor.read().since(&first).unwrap().get(1).unwrap();
    // Three accesses for the cycle counter, and one each for the other two.
    assert_eq!(step, 5000);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn polling_survives_any_number_of_wraps(bursts in prop::collection::vec(any::<u32>(), 1..30)) {
        let mut monitor = running(Overflow::Poll);
        let mut total = 0;
        for burst in bursts {
            prop_assert_eq!(monitor.registers_mut().signal(BEAT, burst.into()), 0);
            total += u64::from(burst);
            prop_assert_eq!(monitor.read().get(1), Some(total));
        }
    }

    #[test]
    fn with_interrupts_only_the_freeze_is_lost(
        steps in prop::collection::vec((0..3usize, 0..1u64 << 32, 0..4u8), 1..40),
    ) {
        let mut monitor = running(Overflow::Interrupt);
        let mut totals = [0; 3];
        for (which, times, then) in steps {
            let signal = [CYCLE, BEAT, Signal::WriteBeat { id: 2 }][which];
            totals[which] += times - monitor.registers_mut().signal(signal, times);
            match then {
                0 => prop_assert_eq!(Vec::from_iter(monitor.read().iter()), totals),
                1 => {
                    monitor.stop();
                    monitor.start();
                }
                _ => {
                    let pending = monitor.registers_mut().interrupt_pending();
                    prop_assert_eq!(monitor.handle_interrupt(), pending);
                    prop_assert_eq!(monitor.registers_mut().signal(signal, 1), 0);
                    totals[which] += 1;
                }
            }
        }
        prop_assert_eq!(Vec::from_iter(monitor.read().iter()), totals);
    }
}
