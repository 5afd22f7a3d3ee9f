use hwtally_pmuv3::fields::{Pmcr, Pmmir, Pmuserenr};
use hwtally_pmuv3::model::CoreModel;
use hwtally_pmuv3::{
    Comparison, Error, Event, Features, Identity, Index, Levels, Pmu, Register, Registers, Request,
    Slot, Threshold, Version,
};
use proptest::prelude::*;

const AARCH64: Features = Features::all().difference(Features::AARCH32);
const BRANCHES: Request = Request::new(Event::BR_RETIRED);

fn core(version: Version) -> CoreModel {
    CoreModel::new(Identity::new(version, AARCH64), 6)
}

fn any_identity() -> impl Strategy<Value = Identity> {
    use Version::{V3, V3p1, V3p4, V3p5, V3p7, V3p9};
    let versions = prop::sample::select(&[V3, V3p1, V3p4, V3p5, V3p7, V3p9]);
    (versions, 0..=Features::all().bits(), any::<bool>()).prop_map(|(version, features, extra)| {
        let mut identity = Identity::new(version, Features::from_bits_truncate(features));
        let aarch32 = identity.features.contains(Features::AARCH32);
        identity.instruction_counter = extra && version == V3p9 && !aarch32;
        identity
    })
}

fn any_event() -> impl Strategy<Value = Event> {
    prop::sample::select(&[Event::CPU_CYCLES, Event::INST_RETIRED, Event::BR_RETIRED])
}

#[test]
fn what_the_core_would_miscount_is_refused_and_takes_no_counter() {
    let only_branches =
        CoreModel::new(Identity::new(Version::V3, Features::empty()), 2).with_pmceid(0, 1 << 1);
    let mut pmu = Pmu::new(&only_branches).unwrap();
    let threshold = Threshold { comparison: Comparison::Equal, value: 0, count_cycles: true };
    for (request, error) in [
        (Event::CNT_CYCLES.into(), Error::EventTooWide(Event::CNT_CYCLES)),
        (Event::L1D_CACHE.into(), Error::EventNotImplemented(Event::L1D_CACHE)),
        (BRANCHES.long(), Error::EventNotImplemented(Event::CHAIN)),
        (BRANCHES.at(Levels::EL2), Error::NoSuchLevel),
        (BRANCHES.when(threshold), Error::ThresholdTooWide { value: 0, bits: 0 }),
    ] {
        assert_eq!(pmu.add(request), Err(error));
    }
    let counters = [Event::BR_RETIRED, Event(0xe1), Event::CPU_CYCLES].map(|event| pmu.add(event));
    assert_eq!(counters.map(|counter| counter.unwrap().slot().number()), [0, 1, 31]);
    assert_eq!(pmu.add(BRANCHES), Err(Error::NoFreeCounter));
    assert_eq!(pmu.set_freeze_on_overflow(true), Err(Error::Needs("PMUv3p7")));
    assert!(pmu.let_user_read(&[]).is_err() && pmu.set_user_access(Pmuserenr::UEN).is_err());
    assert_eq!(only_branches.undefined_access(), None);
}

#[test]
fn a_threshold_must_fit_the_width_that_pmmir_gives() {
    let core = core(Version::V3p8).with_pmmir(Pmmir::new().with_thwidth(4));
    let mut pmu = Pmu::new(&core).unwrap();
    let below = |value| {
        BRANCHES.when(Threshold { comparison: Comparison::Below, value, count_cycles: false })
    };
    assert_eq!(pmu.add(below(16)), Err(Error::ThresholdTooWide { value: 16, bits: 4 }));
    assert!(pmu.add(below(15)).is_ok());
    assert_eq!((&core).read(Register::Pmevtyper(Index::new(0).unwrap())) >> 32, 0xc000_000f);
}

#[test]
fn a_chained_pair_is_programmed_as_linux_does_it() {
    let core = core(Version::V3p1);
    let _counter = Pmu::new(&core).unwrap().add(BRANCHES.at(Levels::EL0).long()).unwrap();
    let types: Vec<_> =
        Index::first(2).map(|index| (&core).read(Register::Pmevtyper(index))).collect();
    assert_eq!(types, [0x8000_0021, 0x0800_001e]);
}

#[test]
fn a_count_that_overflowed_is_unknown_and_the_next_is_whole() {
    let core = core(Version::V3p1);
    let mut pmu = Pmu::new(&core).unwrap();
    let (short, long) = (pmu.add(BRANCHES).unwrap(), pmu.add(BRANCHES.long()).unwrap());
    let mut measure =
        |times| pmu.measure([&short, &long], || core.happen(Event::BR_RETIRED, times)).counts;
    assert_eq!(measure(1 << 32), [None, Some(1 << 32)]);
    assert_eq!(measure(7), [Some(7), Some(7)]);
}

#[test]
fn software_increment_reaches_only_its_own_running_counter() {
    let core = core(Version::V3p1);
    let mut pmu = Pmu::new(&core).unwrap();
    let [first, second, other] =
        [Event::SW_INCR, Event::SW_INCR, Event::BR_RETIRED].map(|event| pmu.add(event).unwrap());
    pmu.increment(&second).unwrap();
    pmu.start(&[&first, &second]);
    pmu.increment(&second).unwrap();
    assert_eq!([pmu.read(&first), pmu.read(&second)], [0, 1]);
    assert_eq!(pmu.increment(&other), Err(Error::NotSoftwareIncrement));
}

#[test]
fn freezing_holds_every_count_until_the_overflow_is_taken() {
    let core = core(Version::V3p7);
    let mut pmu = Pmu::new(&core).unwrap();
    let (sampled, other) = (pmu.add(BRANCHES).unwrap(), pmu.add(BRANCHES).unwrap());
    pmu.set_freeze_on_overflow(true).unwrap();
    pmu.overflow_after(&sampled, 100).unwrap();
    pmu.start(&[&sampled, &other]);
    core.happen(Event::BR_RETIRED, 250);
    assert_eq!([pmu.read(&sampled), pmu.read(&other)], [0, 100]);
    assert!(pmu.take_overflows().contains(&sampled));
    core.happen(Event::BR_RETIRED, 5);
    assert_eq!(pmu.read(&other), 105);
}

#[test]
fn values_that_a_counter_cannot_hold_are_refused() {
    let core = core(Version::V3p1);
    let mut pmu = Pmu::new(&core).unwrap();
    let counter = pmu.add(BRANCHES).unwrap();
    let refused = |value| Err(Error::OutOfRange { value, bits: 32 });
    assert_eq!(pmu.write(&counter, 1 << 32), refused(1 << 32));
    assert_eq!(pmu.overflow_after(&counter, 0), refused(0));
    assert_eq!(pmu.overflow_after(&counter, (1 << 32) + 1), refused((1 << 32) + 1));
    assert_eq!(pmu.overflow_after(&counter, 1 << 32), Ok(()));
    assert_eq!(counter.elapsed(0xffff_fffe, 3), 5);
}

#[test]
fn taking_over_keeps_the_firmwares_policy_and_clears_the_divider() {
    let core = core(Version::V3p1);
    (&core).write(Register::Pmcr, Pmcr::new().with_dp(true).with_d(true).into());
    let mut pmu = Pmu::new(&core).unwrap();
    pmu.take_over();
    let running = Pmcr::new().with_e(true).with_lc(true).with_n(6);
    assert_eq!(pmu.control(), running.with_dp(true));
    pmu.set_hide_prohibited_cycles(false).unwrap();
    assert_eq!(pmu.control(), running);
}

#[test]
fn el0_starts_with_no_access_and_can_be_given_single_counters() {
    let core = core(Version::V3p9);
    let mut pmu = Pmu::new(&core).unwrap();
    let [cycles, _hidden, shown] = [Event::CPU_CYCLES; 3].map(|event| pmu.add(event).unwrap());
    assert_eq!((&core).read(Register::Pmuserenr), 0);
    pmu.let_user_read(&[&cycles, &shown]).unwrap();
    assert_eq!((&core).read(Register::Pmuacr), 0x8000_0002);
    assert_eq!((&core).read(Register::Pmuserenr), 0b1_1100);
}

#[test]
fn pmcrs_export_divider_and_resets_can_be_set() {
    let core = core(Version::V3p5);
    let mut pmu = Pmu::new(&core).unwrap();
    pmu.set_export_events(true).unwrap();
    let divided = Request::new(Event::CPU_CYCLES).divided();
    assert!(pmu.add(divided.long()).is_err() && pmu.add(BRANCHES.divided()).is_err());
    let (slow, exact) = (pmu.add(divided).unwrap(), pmu.add(Event::CPU_CYCLES).unwrap());
    assert!(pmu.add(divided).is_err() && pmu.control().x());
    let cycles = || core.happen(Event::CPU_CYCLES, 6400);
    assert_eq!(pmu.measure([&slow, &exact], cycles).counts, [Some(100), Some(6400)]);

    pmu.reset_event_counters().unwrap();
    assert_eq!([pmu.read(&slow), pmu.read(&exact)], [100, 0]);
    pmu.reset_cycle_counter().unwrap();
    assert_eq!(pmu.read(&slow), 0);
    pmu.remove(slow);
    let whole = pmu.add(Event::CPU_CYCLES).unwrap();
    assert_eq!((whole.bits(), pmu.measure([&whole], cycles).counts), (64, [Some(6400)]));
}

#[test]
fn with_smt_cycles_go_on_an_event_counter() {
    let slot = |midr| {
        let core = CoreModel::new(Identity::new(Version::V3p1, AARCH64).with_midr(midr), 6);
        Pmu::new(&core).unwrap().add(Event::CPU_CYCLES).unwrap().slot().number()
    };
    let (neoverse_e1, cortex_a55) = (0x411f_d4a0, 0x412f_d050);
    assert_eq!([neoverse_e1, cortex_a55].map(slot), [0, 31]);
}

#[test]
fn a_sampler_accounts_for_every_event_but_its_handlers() {
    for (version, request) in [(Version::V3p1, BRANCHES.long()), (Version::V3p5, BRANCHES)] {
        let core = core(version);
        let mut pmu = Pmu::new(&core).unwrap();
        assert!(pmu.add_sampler(request, 0).is_err());
        let sampler = pmu.add_sampler(request, 1000).unwrap();
        assert_eq!(sampler.counter().slot().number(), 0);
        pmu.start(&[sampler.counter()]);
        let mut periods = Vec::new();
        for _ in 0..10 {
            core.happen(Event::BR_RETIRED, 300);
            let pending = core.interrupt();
            let handled = sampler.on_overflow(&mut &core, |events| {
                periods.push(events);
                core.happen(Event::BR_RETIRED, 5000);
            });
            assert_eq!((handled, core.interrupt()), (pending, false));
        }
        assert_eq!(periods, [1200, 1200]);

        // An interrupt that was already on its way must not restart a stopped counter.
        core.happen(Event::BR_RETIRED, 400);
        pmu.stop(&[sampler.counter()]);
        assert!(sampler.on_overflow(&mut &core, |events| assert_eq!(events, 1000)));
        core.happen(Event::BR_RETIRED, 5000);
        assert!(!core.interrupt());
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_long_counter_totals_its_event_at_its_levels(
        identity in any_identity(),
        event in any_event(),
        wanted in 1..=Levels::all().bits(),
        steps in prop::collection::vec((0..10u16, any_event(), 0..1u64 << 40), 0..30),
    ) {
        // AArch32 cannot tell these two apart.
        let wanted = Levels::from_bits_truncate(wanted) - Levels::SECURE_EL1 - Levels::EL3;
        let wanted = wanted | Levels::NON_SECURE_EL0;
        let core = CoreModel::new(identity, 2);
        let mut pmu = Pmu::new(&core).unwrap();
        let counter = pmu.add(Request::new(event).at(wanted).long()).unwrap();
        let measured = pmu.measure([&counter], || {
            let mut total = 0;
            for (level, happened, times) in steps {
                let level = Levels::from_bits_truncate(1 << level) & identity.features.levels();
                core.enter(level);
                core.happen(happened, times);
                total += if happened == event && wanted.intersects(level) { times } else { 0 };
            }
            total
        });
        prop_assert_eq!(measured.counts, [Some(measured.result)]);
        prop_assert_eq!(core.undefined_access(), None);
    }

    #[test]
    fn a_chained_count_never_tears(upper in 0..1u64 << 31, before_carry in 0..40u64, rate in 1..9u64) {
        let core = core(Version::V3p1);
        let mut pmu = Pmu::new(&core).unwrap();
        let counter = pmu.add(BRANCHES.long()).unwrap();
        prop_assert!(matches!(counter.slot(), Slot::Chained(_)));
        pmu.start(&[&counter]);
        core.happen(Event::BR_RETIRED, u64::from(u32::MAX) - 2 * rate);
        core.happen_between_accesses(Event::BR_RETIRED, rate);

        let mut last = upper << 32 | (u64::from(u32::MAX) - before_carry);
        pmu.write(&counter, last).unwrap();
        for _ in 0..20 {
            let now = pmu.read(&counter);
            prop_assert!(now > last && now - last <= 6 * rate, "{last:#x} then {now:#x}");
            last = now;
        }
        prop_assert_eq!(last >> 32, upper + 1);
    }

    #[test]
    fn the_interrupt_comes_after_exactly_the_period(
        identity in any_identity(),
        event in any_event(),
        long: bool,
        period in 1..1u64 << 36,
    ) {
        let core = CoreModel::new(identity, 2);
        let mut pmu = Pmu::new(&core).unwrap();
        let request = Request::new(event);
        let counter = pmu.add(if long { request.long() } else { request }).unwrap();
        let period = period.min(counter.max());
        pmu.overflow_after(&counter, period).unwrap();
        pmu.set_interrupt(&counter, true);
        pmu.start(&[&counter]);

        core.happen(event, period - 1);
        prop_assert!(!core.interrupt() && !pmu.overflows().contains(&counter));
        core.happen(event, 1);
        prop_assert!(core.interrupt() && pmu.take_overflows().contains(&counter));
        prop_assert!(!core.interrupt());
        prop_assert_eq!(pmu.read(&counter), 0);
    }

    #[test]
    fn a_power_down_between_save_and_restore_changes_nothing(
        identity in any_identity(),
        event_counters in 0..=31u8,
        plan in prop::collection::vec((any_event(), any::<[bool; 3]>(), 1..1000u64), 1..12),
    ) {
        let outcome = |power_down: bool| {
            let core = CoreModel::new(identity, event_counters);
            let mut pmu = Pmu::new(&core).unwrap();
            let mut counters = Vec::new();
            for &(event, [long, running, interrupt], period) in &plan {
                let request = Request::new(event);
                let Ok(counter) = pmu.add(if long { request.long() } else { request }) else { continue };
                pmu.overflow_after(&counter, period).unwrap();
                pmu.set_interrupt(&counter, interrupt);
                if running {
                    pmu.start(&[&counter]);
                }
                counters.push(counter);
            }
            let work = || plan.iter().for_each(|(event, ..)| core.happen(*event, 100));
            work();
            if power_down {
                let context = pmu.save();
                work();
                core.reset();
                pmu.restore(&context);
            }
            work();
            let counts: Vec<u64> = counters.iter().map(|counter| pmu.read(counter)).collect();
            assert_eq!(core.undefined_access(), None);
            (counts, core.interrupt(), pmu.overflows(), pmu.save())
        };
        prop_assert_eq!(outcome(true), outcome(false));
    }
}
