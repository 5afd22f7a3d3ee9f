//! Periods, samples and sharing, against the model.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use hwtally_power::model::Model;
use hwtally_power::{
    Alert, Code, Core, Event, Generation, Overflow, PeriodError, Pmc, Pmu, Registers, Solution,
    Spr, State,
};

const MISSES: Code = Code(0x400f0);
const MARKED: Code = Code(0x101e0);
const SIAR_VALID: u64 = 1 << 22;
const SDAR_VALID: u64 = 1 << 21;
const SIHV: u64 = 1 << 24;
const LOAD_FROM_L2: u64 = 0x8004;

fn solve(codes: &[Code]) -> Solution {
    let events: Vec<_> = codes.iter().copied().map(Event::new).collect();
    Core::new(Generation::Power10).solve(&events).unwrap()
}

fn pmu(codes: &[Code]) -> Pmu<Model> {
    Pmu::new(Model::new(Generation::Power10), &solve(codes))
}

/// Makes the event occur, and takes each alert as a handler would.
fn run(pmu: &mut Pmu<Model>, code: Code, mut times: u64) -> Vec<Alert> {
    let mut alerts = Vec::new();
    while times > 0 {
        times -= pmu.registers_mut().occur(State::Kernel, code, times);
        pmu.take_samples(|alert| alerts.push(*alert));
    }
    alerts
}

#[test]
fn periods_give_the_right_samples_and_leave_the_totals_exact() {
    let mut pmu = pmu(&[MISSES, Code::RUN_CYCLES]);
    pmu.set_period(Pmc::Pmc4, Some(100_000)).unwrap();
    pmu.start(Overflow::Interrupt);
    let mut alerts = Vec::new();
    for _ in 0..40 {
        alerts.extend(run(&mut pmu, MISSES, 25_000));
        // Neither another counter's alert nor a pause restarts the period.
        alerts.extend(run(&mut pmu, Code::RUN_CYCLES, 3 << 30));
        pmu.stop();
        pmu.start(Overflow::Interrupt);
    }
    let seen = alerts.iter().map(|alert| (alert.counter, alert.code, alert.events));
    assert!(seen.eq([(Pmc::Pmc4, MISSES, 100_000); 10]));
    let totals = pmu.stop();
    assert_eq!([totals[Pmc::Pmc4], totals[Pmc::Pmc6]], [1_000_000, 120 << 30]);
}

#[test]
fn events_that_were_only_polled_belong_to_no_sample() {
    let mut pmu = pmu(&[MISSES]);
    pmu.set_period(Pmc::Pmc4, Some(10)).unwrap();
    pmu.start(Overflow::Poll);
    assert_eq!(run(&mut pmu, MISSES, 1000), []);
    pmu.start(Overflow::Interrupt);
    assert!(run(&mut pmu, MISSES, 25).iter().map(|alert| alert.events).eq([10, 10]));
    assert_eq!(pmu.stop()[Pmc::Pmc4], 1025);
}

#[test]
fn a_period_must_fit_a_counter_of_the_group() {
    let mut pmu = pmu(&[MISSES]);
    assert_eq!(pmu.set_period(Pmc::Pmc1, Some(5)), Err(PeriodError::NotInGroup(Pmc::Pmc1)));
    for period in [0, (1 << 31) + 1] {
        assert_eq!(pmu.set_period(Pmc::Pmc4, Some(period)), Err(PeriodError::OutOfRange(period)));
    }
    pmu.set_period(Pmc::Pmc4, Some(1 << 31)).unwrap();
    pmu.start(Overflow::Interrupt);
    assert_eq!(run(&mut pmu, MISSES, 1 << 32).len(), 2);
}

#[test]
fn only_registers_that_describe_the_event_reach_its_sample() {
    let sampled = |group: &[Code], siar, sier| {
        let mut pmu = pmu(group);
        pmu.set_period(pmu.solution().placements()[0].counter, Some(1)).unwrap();
        for (register, value) in [(Spr::Siar, siar), (Spr::Sdar, 0x8000), (Spr::Sier, sier)] {
            pmu.registers_mut().write(register, value);
        }
        pmu.start(Overflow::Interrupt);
        run(&mut pmu, group[0], 1)[0].instruction.map(|it| {
            (it.address, it.state, it.data_address, it.marked.map(|access| access.data_source()))
        })
    };
    let (valid, from_l2) = (SIAR_VALID | SDAR_VALID | LOAD_FROM_L2, Some(0x4_0020_0442));
    let whole = Some((0x100, State::Hypervisor, Some(0x8000), from_l2));
    assert_eq!(sampled(&[MARKED], 0x100, valid | SIHV), whole);
    let without_data = Some((0x100, State::Kernel, None, from_l2));
    assert_eq!(sampled(&[MARKED], 0x100, valid - SDAR_VALID), without_data);
    assert_eq!(sampled(&[MARKED], 0x100, valid - SIAR_VALID), None);
    assert_eq!(sampled(&[MISSES], 0x100, valid), Some((0x100, State::Kernel, None, None)));
    assert_eq!(sampled(&[MISSES], 0, 0), None);
    assert_eq!(sampled(&[MISSES, MARKED], 0x100, valid), None);
}

#[test]
fn the_owners_counts_and_period_survive_a_second_user() {
    let mut owner = pmu(&[MISSES]);
    owner.set_period(Pmc::Pmc4, Some(100)).unwrap();
    owner.start(Overflow::Interrupt);
    assert_eq!(run(&mut owner, MISSES, 60), []);

    let mut guest = Pmu::new(owner.registers_mut(), &solve(&[Code(0x4001e)]));
    guest.set_run_latch(false);
    guest.start(Overflow::Poll);
    guest.registers_mut().occur(State::Kernel, Code(0x4001e), 5000);
    assert_eq!(guest.stop()[Pmc::Pmc4], 5000);
    guest.release();

    assert_eq!(run(&mut owner, MISSES, 39), []);
    assert_eq!(run(&mut owner, MISSES, 1).len(), 1);
    assert_eq!((owner.stop()[Pmc::Pmc4], owner.registers_mut().peek(Spr::Ctrl)), (100, 1));
}
