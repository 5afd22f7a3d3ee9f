//! The driver against the behavioural model.

#![allow(clippy::unwrap_used, reason = "these helpers are part of the tests")]

use std::time::Duration;

use hwtally_amu::model::{Core, Fault, Model, Work};
use hwtally_amu::traps::{self, Controls, El2, El3};
use hwtally_amu::{
    Amu, Counter, CounterSet, Erratum, Error, ExecutionState, Group, Privilege, Register,
    Registers, Snapshot, Version,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const WORK: Work = Work { ticks: 1000, cycles: 2500, instructions: 5000, stalls: 500 };
/// Group 1 has counters 0, 2 and 9; 2 has an offset and 9 is programmable.
const GAPPED: Core =
    Core { group1: 0x205, group1_offsets: 0x4, group1_programmable: 0x200, ..Core::V1P1 };

fn auxiliary(number: u8) -> Counter {
    Counter::new(Group::Auxiliary, number).unwrap()
}

/// An AMU at EL3 with every counter enabled.
fn running(core: Core) -> Amu<Model> {
    let mut amu = Amu::detect(Model::new(core, Privilege::El3)).unwrap();
    let counters = amu.counters();
    amu.control().unwrap().enable(counters).unwrap();
    amu
}

fn offsets_on() -> Controls {
    Controls {
        el2: Some(El2 { hcr: 1 << 51, ..El2::default() }),
        el3: Some(El3 { scr: 1 << 35, cptr: 0 }),
    }
}

#[test]
fn detection_reads_the_right_field_in_each_state() {
    for state in [ExecutionState::Aarch64, ExecutionState::Aarch32] {
        for version in [None, Some(Version::V1), Some(Version::V1p1)] {
            let found =
                Amu::detect(Model::new(Core { state, version, ..Core::V1 }, Privilege::El1));
            assert_eq!(found.map(|amu| amu.version()), version.ok_or(Error::Absent));
        }
    }
    assert_eq!(Version::from_pfr0(ExecutionState::Aarch64, 3 << 44), Some(Version::V1p1));
}

#[test]
fn group_1_comes_from_discovery_or_from_the_platform() {
    let group1 = |amu: Amu<Model>| amu.counters().mask(Group::Auxiliary);
    let model = |core| Model::new(core, Privilege::El3);
    let aarch32 = Core { state: ExecutionState::Aarch32, ..GAPPED };
    assert_eq!(Amu::detect(model(Core { group1: 0xffff, ..Core::V1 })).map(group1), Ok(0xffff));
    assert_eq!(Amu::detect(model(GAPPED)).map(group1), Ok(0x205));
    assert_eq!(Amu::with_group1(model(GAPPED), 0x201).map(group1), Ok(0x201));
    assert_eq!(
        Amu::with_group1(model(GAPPED), 3).map(group1),
        Err(Error::NoSuchCounter(auxiliary(1)))
    );
    assert_eq!(Amu::detect(model(aarch32)).map(group1), Ok(0));
    assert_eq!(Amu::with_group1(model(aarch32), 0x205).map(group1), Ok(0x205));
    let counters = running(GAPPED).counters();
    assert_eq!((counters.len(), counters.extent(Group::Auxiliary)), (7, 10));
}

#[test]
fn an_interval_gives_the_planted_quantities() {
    let mut amu = running(Core { cntfrq: 25_000_000, ..Core::V1 });
    let before = amu.snapshot();
    let work = Work {
        ticks: 10_000_000,
        cycles: 720_000_000,
        instructions: 900_000_000,
        stalls: 72_000_000,
    };
    amu.registers_mut().run(work);
    amu.registers_mut().sleep(40_000_000);
    let interval = amu.snapshot().since(&before).unwrap();
    assert_eq!(interval.frequency_hz(), Some(1_800_000_000));
    assert_eq!(interval.elapsed(), Some(Duration::from_secs(2)));
    assert_eq!(interval.time_awake(), Some(Duration::from_millis(400)));
    assert_eq!(interval.awake().unwrap().times(100), Some(20));
    assert_eq!(interval.instructions_per_cycle().map(f64::from), Some(1.25));
    assert_eq!(interval.memory_stalls().unwrap().times(1000), Some(100));
}

#[test]
fn what_cannot_be_known_is_not_zero() {
    let mut amu = running(Core::V1);
    amu.control().unwrap().disable(Counter::INSTRUCTIONS).unwrap();
    let before = amu.snapshot();
    amu.registers_mut().sleep(1000);
    let asleep = amu.snapshot().since(&before).unwrap();
    assert_eq!((asleep.frequency_hz(), asleep.awake().map(f64::from)), (None, Some(0.0)));
    amu.registers_mut().run(WORK);
    assert!(amu.snapshot().since(&before).unwrap().instructions_per_cycle().is_none());

    let unset = |n| Snapshot::new([(Counter::CYCLES, n), (Counter::CONSTANT_CYCLES, n)], n, 0);
    let interval = unset(9).since(&unset(1)).unwrap();
    assert_eq!((interval.frequency_hz(), interval.elapsed()), (None, None));
}

#[test]
fn a_reset_spoils_the_interval() {
    let mut amu = running(Core::V1);
    amu.registers_mut().run(WORK);
    let before = amu.snapshot();
    amu.registers_mut().reset();
    assert_eq!(amu.snapshot().since(&before), Err(Error::Reset(Counter::CYCLES)));
}

#[test]
fn errata_match_by_part_and_revision_and_withhold_their_counter() {
    let numbers = |midr| Erratum::affecting(midr).map(|e| e.number).collect::<Vec<_>>();
    assert_eq!(numbers(0x411f_d461), [2457168]);
    assert_eq!(numbers(0x411f_d462), []);
    assert_eq!(numbers(0x410f_d811), [2738461, 4689339]);
    assert_eq!(numbers(0x410f_d812), [4689339]);
    assert_eq!(numbers(0x510f_d811), []);

    let mut amu = running(Core { midr: 0x410f_d460, ..Core::V1 });
    let before = amu.snapshot();
    amu.registers_mut().run(WORK);
    let interval = amu.snapshot().since(&before).unwrap();
    assert_eq!(interval.frequency_hz(), None);
    assert_eq!(interval.instructions_per_cycle().map(f64::from), Some(2.0));
}

#[test]
fn only_a_programmable_event_can_change() {
    let mut amu = running(GAPPED);
    let mut control = amu.control().unwrap();
    assert_eq!(control.set_event(auxiliary(9), 0x4009), Ok(()));
    assert_eq!(control.set_event(auxiliary(0), 0x4009), Err(Error::FixedEvent(auxiliary(0))));
    assert_eq!(control.set_event(Counter::CYCLES, 8), Err(Error::FixedEvent(Counter::CYCLES)));
    amu.registers_mut().signal(0x4009, 7);
    assert_eq!((amu.read(auxiliary(9)), amu.read(auxiliary(0))), (Ok(7), Ok(0)));
}

#[test]
fn a_guest_sees_its_own_counts_but_the_real_constant_counter() {
    let mut amu = running(GAPPED);
    amu.registers_mut().set_controls(offsets_on());
    amu.registers_mut().run(WORK);
    amu.registers_mut().enter(Privilege::El2);
    let mut offsets = amu.offsets().unwrap();
    offsets.set_guest_count(Counter::CYCLES, 9000).unwrap();
    assert_eq!(offsets.guest_count(Counter::CYCLES), Ok(9000));
    for counter in [Counter::CONSTANT_CYCLES, auxiliary(0)] {
        assert_eq!(offsets.set(counter, 1), Err(Error::NoOffset(counter)));
    }
    assert_eq!(amu.read(Counter::CYCLES), Ok(2500));
    amu.registers_mut().enter(Privilege::El1);
    amu.registers_mut().run(WORK);
    assert_eq!(amu.read(Counter::CYCLES), Ok(11_500));
    assert_eq!(amu.read(Counter::CONSTANT_CYCLES), Ok(2000));
}

#[test]
fn a_hidden_counter_is_unknown_rather_than_zero() {
    let mut amu = running(GAPPED);
    amu.control().unwrap().set_group1_hidden(true).unwrap();
    amu.registers_mut().signal(0x300, 5);
    assert_eq!(amu.read(auxiliary(0)), Ok(5));
    amu.registers_mut().enter(Privilege::El1);
    assert_eq!(amu.read(auxiliary(0)), Err(Error::Hidden(auxiliary(0))));
    assert_eq!(amu.snapshot().get(auxiliary(0)), None);
}

#[test]
fn traps_are_taken_in_the_architected_order() {
    let cycles = Register::Amevcntr(Counter::CYCLES);
    let controls = |hcr, cptr, hafgrtr, cptr3| Controls {
        el2: Some(El2 { hcr, cptr, hafgrtr }),
        el3: Some(El3 { scr: 0, cptr: cptr3 }),
    };
    let tam = 1 << 30;
    assert_eq!(controls(0, tam, 0, tam).read_trap(Privilege::El0, cycles, false), Some(1));
    assert_eq!(controls(1 << 27, 0, 0, 0).read_trap(Privilege::El0, cycles, false), Some(2));
    assert_eq!(controls(0, tam, 0, tam).read_trap(Privilege::El0, cycles, true), Some(2));
    assert_eq!(controls(0, 0, 0b10, tam).read_trap(Privilege::El1, cycles, false), Some(2));
    assert_eq!(controls(0, 0, 0b100, 0).read_trap(Privilege::El1, cycles, false), None);
    assert_eq!(controls(0, tam, 0, tam).read_trap(Privilege::El2, cycles, false), Some(3));
    assert_eq!(controls(0, tam, 0, tam).read_trap(Privilege::El3, cycles, false), None);
    let offset = Register::Amevcntvoff(Counter::CYCLES);
    assert_eq!(controls(0, 0, 0, 0).read_trap(Privilege::El2, offset, false), Some(3));
    assert_eq!(traps::hafgrtr_bit(Register::Amevtyper(auxiliary(15))), Some(1 << 49));

    let host = El2 { hcr: 1 << 51 | 1 << 34 | 1 << 27, ..El2::default() };
    assert!(offsets_on().offsets_apply(Privilege::El0));
    assert!(!Controls { el2: Some(host), ..offsets_on() }.offsets_apply(Privilege::El0));
    assert!(!Controls { el3: Some(El3::default()), ..offsets_on() }.offsets_apply(Privilege::El1));
}

#[test]
fn the_model_notices_what_the_driver_must_avoid() {
    let fault = |privilege, accesses: &[(Register, u64)]| {
        let mut model = Model::new(GAPPED, privilege);
        accesses.iter().for_each(|&(register, value)| model.write(register, value));
        model.fault()
    };
    let (count, gap) = (Register::Amevcntr(Counter::CYCLES), Register::Amevcntr(auxiliary(1)));
    let group = Group::Architected;
    let unsynchronised =
        [(Register::Amcntenset(group), 1), (Register::Amcntenclr(group), 1), (count, 0)];
    assert_eq!(fault(Privilege::El3, &unsynchronised), Some(Fault::Unpredictable(count)));
    assert_eq!(fault(Privilege::El3, &[(gap, 0)]), Some(Fault::Undefined(gap)));
    assert_eq!(fault(Privilege::El2, &[(count, 0)]), Some(Fault::Undefined(count)));
}

#[test]
fn encodings_are_distinct() {
    for register in Register::all() {
        assert_eq!(Register::from_a64(register.a64().unwrap()), Some(register));
    }
}

fn cores() -> impl Strategy<Value = Core> {
    any::<(bool, bool, bool, [u16; 3])>().prop_map(
        |(v1p1, aarch32, bare, [mask, offsets, chosen])| {
            let contiguous = ((1u32 << (mask % 17)) - 1) as u16;
            Core {
                state: if aarch32 { ExecutionState::Aarch32 } else { ExecutionState::Aarch64 },
                group1: if bare {
                    0
                } else if v1p1 {
                    mask
                } else {
                    contiguous
                },
                group1_offsets: offsets,
                group1_programmable: chosen,
                ..if v1p1 { Core::V1P1 } else { Core::V1 }
            }
        },
    )
}

fn counters() -> impl Strategy<Value = Counter> {
    prop::sample::select(Vec::from_iter((CounterSet::GROUP0 | CounterSet::GROUP1).iter()))
}

fn steps() -> impl Strategy<Value = Vec<(u8, Counter, u64)>> {
    prop::collection::vec((0..11u8, counters(), any::<u64>()), 0..40)
}

/// Tries one operation. It may be refused, but it must not fault.
fn attempt(amu: &mut Amu<Model>, (operation, counter, value): (u8, Counter, u64)) {
    let flag = value & 1 == 1;
    let _ = match operation {
        0 => amu.read(counter).map(drop),
        1 => amu.event(counter).map(drop),
        2 => amu.set_user_access(flag),
        3 => amu.offsets().and_then(|mut offsets| offsets.set_guest_count(counter, value)),
        4 => amu.control().and_then(|mut control| control.enable(counter)),
        5 => amu.control().and_then(|mut control| control.disable(counter)),
        6 => amu.control().and_then(|mut control| control.set_count(counter, value)),
        7 => amu.control().and_then(|mut control| control.set_event(counter, value as u16)),
        8 => amu.control().and_then(|mut control| control.set_group1_hidden(flag)),
        9 => amu.control().and_then(|mut control| control.set_halt_on_debug(flag)),
        _ => amu.control().map(|mut control| {
            let context = control.save();
            control.restore(&context);
        }),
    };
    amu.snapshot();
}

/// Every register's value, read behind the driver's back.
fn dump(amu: &mut Amu<Model>) -> Vec<u64> {
    let mut copy = amu.registers_mut().clone();
    Register::all().map(|register| copy.read(register)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_call_makes_the_core_fault(core in cores(), steps in steps(), level in 0..6usize) {
        use Privilege::*;
        let mut amu = Amu::with_group1(Model::new(core, El3), core.group1).unwrap();
        amu.set_user_access(true).unwrap();
        amu.registers_mut().enter([El0, El1, HighestEl1, El2, HighestEl2, El3][level]);
        steps.into_iter().for_each(|step| attempt(&mut amu, step));
        prop_assert_eq!(amu.release().fault(), None);
    }

    #[test]
    fn every_register_survives_a_power_down(core in cores(), steps in steps(), reset: bool) {
        let mut amu = Amu::with_group1(Model::new(core, Privilege::El3), core.group1).unwrap();
        steps.into_iter().for_each(|step| attempt(&mut amu, step));
        let before = dump(&mut amu);
        let context = amu.control().unwrap().save();
        prop_assert_eq!(amu.enabled(), CounterSet::EMPTY);
        if reset {
            amu.registers_mut().reset();
        }
        // Boot code may have started the counters before the resume path gets to them.
        amu.control().unwrap().enable(CounterSet::GROUP0).unwrap();
        amu.registers_mut().run(WORK);
        amu.control().unwrap().restore(&context);
        prop_assert_eq!(dump(&mut amu), before);
        prop_assert_eq!(amu.release().fault(), None);
    }

    #[test]
    fn a_wrap_does_not_change_the_answer(short_of_wrap in 0..3000u64) {
        let mut amu = running(Core::V1);
        for counter in CounterSet::GROUP0.iter() {
            amu.control().unwrap().set_count(counter, u64::MAX - short_of_wrap).unwrap();
        }
        let before = amu.snapshot();
        amu.registers_mut().run(WORK);
        let interval = amu.snapshot().since(&before).unwrap();
        prop_assert_eq!(interval.frequency_hz(), Some(2_500_000_000));
        prop_assert_eq!(interval.get(Counter::INSTRUCTIONS), Some(5000));
    }
}
