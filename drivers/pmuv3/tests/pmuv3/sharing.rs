//! An owner's counters, interrupt and controls survive a second user of the PMU.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use hwtally_pmuv3::fields::{Pmcr, Pmuserenr};
use hwtally_pmuv3::model::CoreModel;
use hwtally_pmuv3::{
    Capabilities, CounterMask, Error, Event, Features, Identity, Index, Pmu, Register, Registers,
    Request, Version,
};

const OWNERS_PERIOD: u64 = 1000;
const OWNERS_COUNTER: Index = Index::new(4).unwrap();
const OWNERS_COUNTERS: u64 = 1 << 31 | 1 << 4;

/// An owner that knows nothing of this driver. It counts cycles, samples branches with a 32-bit
/// overflow, and lets EL0 read.
fn owned_core(control: Pmcr) -> CoreModel {
    let core = CoreModel::new(Identity::new(Version::V3p7, Features::EL2), 6);
    for (register, value) in [
        (Register::Pmcntenclr, u64::MAX),
        (Register::Pmintenclr, u64::MAX),
        (Register::Pmovsclr, u64::MAX),
        (Register::Pmccfiltr, 0),
        (Register::Pmccntr, 0),
        (Register::Pmevtyper(OWNERS_COUNTER), Event::BR_RETIRED.0.into()),
        (Register::Pmevcntr(OWNERS_COUNTER), (1 << 32) - OWNERS_PERIOD),
        (Register::Pmintenset, 1 << 4),
        (Register::Pmcntenset, OWNERS_COUNTERS),
        (Register::Pmuserenr, Pmuserenr::CR.bits()),
        (Register::Pmcr, control.into()),
    ] {
        (&core).write(register, value);
    }
    core
}

fn running() -> Pmcr {
    Pmcr::new().with_e(true).with_lc(true)
}

#[track_caller]
fn assert_owner_survived(mut core: &CoreModel, cycles_so_far: u64) {
    assert_eq!(core.read(Register::Pmcr), running().with_n(6).into_bits());
    assert_eq!(core.read(Register::Pmuserenr), Pmuserenr::CR.bits());
    assert_eq!(core.read(Register::Pmcntenset), OWNERS_COUNTERS);
    core.happen(Event::CPU_CYCLES, 5);
    assert_eq!(core.read(Register::Pmccntr), cycles_so_far + 5);
    core.happen(Event::BR_RETIRED, OWNERS_PERIOD - 1);
    assert!(!core.interrupt());
    core.happen(Event::BR_RETIRED, 1);
    assert!(core.interrupt());
}

fn constructors() -> [fn(&CoreModel) -> Pmu<&CoreModel>; 3] {
    [
        |core| Pmu::new(core).unwrap(),
        |core| Pmu::with_counters(core, CounterMask(0b11)).unwrap(),
        |mut core| {
            let mut capabilities = Capabilities::discover(&mut core).unwrap();
            capabilities.event_counters = 2;
            Pmu::with_capabilities(core, capabilities)
        },
    ]
}

#[test]
fn a_second_user_counts_beside_the_owner() {
    for construct in constructors() {
        let core = owned_core(running());
        let mut pmu = construct(&core);
        // The owner left LP clear, so 64 bits take a chained pair.
        let cycles = pmu.add(Request::new(Event::CPU_CYCLES).long()).unwrap();
        assert_eq!(cycles.slot().mask(), CounterMask(0b11));
        let measured = pmu.measure([&cycles], || core.happen(Event::CPU_CYCLES, 5 << 32));
        assert_eq!(measured.counts, [Some(5 << 32)]);

        assert_eq!(pmu.set_user_access(Pmuserenr::empty()), Err(Error::NotOwner));
        assert_eq!(pmu.set_freeze_on_overflow(true), Err(Error::NotOwner));
        assert_eq!(pmu.reset_cycle_counter(), Err(Error::NotOwner));
        let context = pmu.save();
        pmu.restore(&context);
        while pmu.add(Event::INST_RETIRED).is_ok() {}
        pmu.release();
        assert_owner_survived(&core, 5 << 32);
    }
}

#[test]
fn the_owners_overflow_is_not_taken() {
    for construct in constructors() {
        let core = owned_core(running());
        let mut pmu = construct(&core);
        let sampler = pmu.add_sampler(Event::INST_RETIRED, 10).unwrap();
        core.happen(Event::BR_RETIRED, OWNERS_PERIOD);
        assert!(pmu.take_overflows().mask().is_empty());
        assert!(!sampler.on_overflow(&mut &core, |_| {}));
        assert!(core.interrupt());
    }
}

#[test]
fn saving_a_partition_leaves_the_owner_counting() {
    let core = owned_core(running());
    let mut pmu = Pmu::with_counters(&core, CounterMask(0b11)).unwrap();
    let cycles = pmu.add(Event::CPU_CYCLES).unwrap();
    pmu.start(&[&cycles]);
    let context = pmu.save();
    core.happen(Event::CPU_CYCLES, 100);
    pmu.restore(&context);
    core.happen(Event::CPU_CYCLES, 7);
    assert_eq!(pmu.read(&cycles), 7);
    pmu.release();
    assert_owner_survived(&core, 107);
}

#[test]
fn a_world_switch_keeps_both_worlds_counts_apart() {
    let core = owned_core(running());
    let mut pmu = Pmu::new(&core).unwrap();
    let mut normal_world = pmu.save();
    let counters = [Event::CPU_CYCLES, Event::BR_RETIRED].map(|event| pmu.add(event).unwrap());
    assert_eq!(counters.each_ref().map(|counter| counter.bits()), [64, 64]);
    pmu.start(&counters.each_ref());
    for _ in 0..3 {
        core.happen(Event::CPU_CYCLES, 10);
        core.happen(Event::BR_RETIRED, OWNERS_PERIOD);
        let secure_world = pmu.save();
        pmu.restore(&normal_world);
        core.happen(Event::CPU_CYCLES, 1000);
        normal_world = pmu.save();
        pmu.restore(&secure_world);
    }
    assert_eq!(counters.each_ref().map(|counter| pmu.read(counter)), [30, 3 * OWNERS_PERIOD]);
    pmu.restore(&normal_world);
    assert_owner_survived(&core, 3000);
}

#[test]
fn an_owners_setting_that_would_spoil_a_count_is_refused_or_avoided() {
    for control in [running().with_e(false), running().with_fzo(true)] {
        let core = owned_core(control);
        let mut pmu = Pmu::with_counters(&core, CounterMask(0b11)).unwrap();
        assert!(matches!(pmu.add(Event::INST_RETIRED), Err(Error::OwnerSetting(_))));
        assert_eq!(pmu.control(), control.with_n(6));
    }

    let core = owned_core(running().with_lc(false).with_d(true));
    (&core).write(Register::Pmcntenclr, 1 << 31);
    let mut pmu = Pmu::new(&core).unwrap();
    let cycles = pmu.add(Event::CPU_CYCLES).unwrap();
    let mut measure = |times| pmu.measure([&cycles], || core.happen(Event::CPU_CYCLES, times));
    assert_eq!([measure(640).counts, measure(1 << 32).counts], [[Some(640)], [None]]);
}

#[test]
fn taking_over_frees_what_an_earlier_stage_left_running() {
    let core = owned_core(running());
    let mut pmu = Pmu::new(&core).unwrap();
    pmu.take_over();
    assert_eq!(std::iter::from_fn(|| pmu.add(Event::CPU_CYCLES).ok()).count(), 7);
    assert_eq!((&core).read(Register::Pmuserenr), 0);
    assert!(!Pmcr::from_bits(pmu.release().read(Register::Pmcr)).e());
}
