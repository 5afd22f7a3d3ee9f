//! Properties of the encodings, the solver and the driver, which runs against the model.

use hwtally_power::model::{Model, State};
use hwtally_power::register::{mmcr0, mmcr1, mmcr2, mmcr3, mmcra, sier, sier2};
use hwtally_power::{
    BranchFilter, Code, CodeField, Core, Event, Fault, Field, Generation, Group, Overflow, Pmc,
    Pmu, Refusal, Registers, Sample, Spr, Threshold,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const GENERATIONS: &[Generation] =
    &[Generation::Power8, Generation::Power9, Generation::Power10, Generation::Power11];
const MISSES: Code = Code(0x400f0);

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() }
}

/// Mostly codes that are valid and often compete, and now and then any bits at all.
fn code() -> impl Strategy<Value = Code> {
    let common = &[0x2, 0x1e, 0x200f2, 0x200f4, 0x400fa, 0x500fa, 0x600f4, 0x3e054, 0x400f0][..];
    let built = (0..5u64, select(&[0, 2, 6, 0xc][..]), 0..3u64, 0..2u64).prop_map(
        |(pmc, unit, event, cache)| cache << 20 | pmc << 16 | unit << 12 | (0x80 + event),
    );
    prop_oneof![8 => select(common), 8 => built, 1 => any::<u64>()].prop_map(Code)
}

fn pmu(generation: Generation, events: &[Event]) -> Pmu<Model> {
    Pmu::new(Model::new(generation), &Core::new(generation).solve(events).expect("it fits"))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_valid_code_is_rebuilt_from_its_fields(generation in select(GENERATIONS), bits: u64) {
        let mut rebuilt = Code(0);
        for &field in CodeField::ALL {
            if let Some(value) = Code(bits).get(generation, field) {
                rebuilt = rebuilt.with(generation, field, value).unwrap();
            }
        }
        let permitted = match generation {
            Generation::Power8 => 0xf003_ffff_ffff_f9ff,
            Generation::Power9 => 0xf00f_ffff_ffff_fdff,
            _ => u64::MAX,
        };
        prop_assert_eq!(rebuilt, Code(bits & permitted));
    }

    #[test]
    fn a_threshold_is_rounded_down_by_little(generation in select(GENERATIONS), value in 0..261_120u64) {
        let threshold = Threshold::at_most(generation, value);
        prop_assert!(threshold.value() <= value && value - threshold.value() <= value / 32);
        prop_assert_eq!(Threshold::from_bits(generation, threshold.bits()), threshold);
    }

    #[test]
    fn each_event_gets_its_own_counter_and_one_of_its_codes(
        generation in select(GENERATIONS),
        per_task: bool,
        codes in prop::collection::vec(code(), 0..8),
    ) {
        let core = Core::new(generation).per_task(per_task);
        let mut group = Group::new(core);
        let kept: Vec<_> = codes.iter().filter_map(|&code| group.add(code.into()).ok()).collect();
        let solution = group.solve().unwrap();
        prop_assert_eq!(solution.placements().len(), kept.len());
        for (index, place) in solution.placements().iter().enumerate() {
            prop_assert!(core.candidates(kept[index]).contains(&place.code));
            match place.code.counter() {
                Some(named) => prop_assert_eq!(place.counter, named),
                None => prop_assert!(place.counter.is_programmable()),
            }
            prop_assert!(solution.placements()[..index].iter().all(|o| o.counter != place.counter));
        }
    }

    #[test]
    fn a_load_or_store_has_a_source(generation in select(GENERATIONS), bits: [u64; 3]) {
        let sample = Sample::new(generation, bits[0], bits[1], bits[2]);
        prop_assert!(sample.weight().latency <= 255 << 14);
        if matches!(sier::TYPE.get(bits[0]), 1 | 2) {
            prop_assert_ne!(sample.data_source() >> 5, 0);
        }
    }

    #[test]
    fn polling_loses_nothing_across_wraps(
        generation in select(GENERATIONS),
        bursts in prop::collection::vec((any::<u32>(), any::<u32>()), 1..20),
    ) {
        let mut pmu = pmu(generation, &[Code::RUN_CYCLES.into(), MISSES.into()]);
        pmu.start(Overflow::Poll);
        let (mut cycles, mut misses) = (0, 0);
        for (more_cycles, more_misses) in bursts {
            pmu.registers_mut().occur(State::User, Code::RUN_CYCLES, more_cycles.into());
            pmu.registers_mut().occur(State::User, MISSES, more_misses.into());
            cycles += u64::from(more_cycles);
            misses += u64::from(more_misses);
            let counts = pmu.read();
            prop_assert_eq!((counts[Pmc::Pmc6], counts[Pmc::Pmc4]), (cycles, misses));
        }
        prop_assert!(!pmu.alert_pending());
    }

    #[test]
    fn alerts_carry_any_count(generation in select(GENERATIONS), total in 0..1u64 << 37) {
        let mut pmu = pmu(generation, &[Code::CYCLES.into(), MISSES.into()]);
        pmu.start(Overflow::Interrupt);
        let (mut left, mut alerts) = (total, 0);
        while left > 0 {
            left -= pmu.registers_mut().occur(State::Kernel, MISSES, left);
            alerts += u64::from(pmu.handle_alert());
        }
        let counts = pmu.stop();
        prop_assert_eq!((counts[Pmc::Pmc4], counts[Pmc::Pmc1], alerts), (total, 0, total >> 31));
    }

    #[test]
    fn a_counter_may_wrap_between_two_accesses(step in 1..1u64 << 30, reads in 1..40u64) {
        let mut pmu = pmu(Generation::Power10, &[MISSES.into(), Code::RUN_CYCLES.into()]);
        pmu.registers_mut().set_cycles_per_access(step);
        pmu.start(Overflow::Poll);
        for done in 1..=reads {
            prop_assert_eq!(pmu.read()[Pmc::Pmc6], 2 * step * done);
        }
    }

    #[test]
    fn excluded_states_are_not_counted(hypervisor: bool, excluded: [bool; 3]) {
        let mut event = Event::new(MISSES);
        [event.exclude_user, event.exclude_kernel, event.exclude_hv] = excluded;
        let solution = Core::new(Generation::Power9).hypervisor(hypervisor).solve(&[event]).unwrap();
        let mut pmu = Pmu::new(Model::new(Generation::Power9), &solution);
        pmu.start(Overflow::Poll);
        let model = pmu.registers_mut();
        model.occur(State::User, MISSES, 1);
        model.occur(if hypervisor { State::Hypervisor } else { State::Kernel }, MISSES, 2);
        model.occur(State::Hypervisor, MISSES, if hypervisor { 0 } else { 4 });
        let seen = [!excluded[0], !excluded[1], !excluded[2] && !hypervisor];
        let expected: u64 = seen.iter().zip([1, 2, 4]).map(|(&seen, n)| u64::from(seen) * n).sum();
        prop_assert_eq!(pmu.stop()[Pmc::Pmc4], expected);
    }
}

#[test]
fn a_stopped_group_counts_nothing_and_resumes() {
    let mut pmu = pmu(Generation::Power10, &[MISSES.into()]);
    pmu.registers_mut().occur(State::User, MISSES, 1);
    pmu.start(Overflow::Poll);
    pmu.registers_mut().occur(State::User, MISSES, 3 << 30);
    pmu.stop();
    pmu.registers_mut().occur(State::User, MISSES, 1);
    pmu.start(Overflow::Interrupt);
    pmu.registers_mut().occur(State::User, MISSES, 5);
    assert!(!pmu.alert_pending());
    assert_eq!(pmu.stop()[Pmc::Pmc4], (3 << 30) + 5);
    assert_eq!(pmu.measure(|| 7), (7, Default::default()));
}

#[test]
fn the_run_latch_gates_pmc6_before_power10() {
    for (generation, expected) in [(Generation::Power9, 0), (Generation::Power10, 9)] {
        let mut pmu = pmu(generation, &[Code::RUN_CYCLES.into()]);
        pmu.set_run_latch(false);
        pmu.start(Overflow::Poll);
        pmu.registers_mut().occur(State::Kernel, Code::RUN_CYCLES, 9);
        assert_eq!(pmu.stop()[Pmc::Pmc6], expected);
    }
}

#[test]
fn the_branch_filter_and_the_sample_go_through_mmcra() {
    let mut event = Event::new(MISSES);
    event.branches = Some(BranchFilter::Conditional);
    assert_eq!(Core::new(Generation::Power9).validate(&event), Err(Fault::BranchFilter));
    let mut pmu = pmu(Generation::Power10, &[event]);
    assert_eq!(pmu.registers_mut().read(Spr::Mmcra), 0x800_c000_0000);
    pmu.registers_mut().write(Spr::Sier, 0x8004);
    pmu.registers_mut().write(Spr::Sier2, 9 << 26);
    assert_eq!(pmu.sample(), Sample::new(Generation::Power10, 0x8004, 9 << 26, 0x800_c000_0000));
}

#[test]
fn a_refusal_names_the_clash_that_no_alternative_resolves() {
    let refusal = |codes: &[u64]| {
        let events: Vec<_> = codes.iter().map(|&code| Event::new(Code(code))).collect();
        Core::new(Generation::Power9).solve(&events).unwrap_err()
    };
    assert_eq!(
        refusal(&[0x200f4, 0x20002, 0x1001e, 0x10002]),
        Refusal::SameCounter { events: [2, 3], counter: Pmc::Pmc1 }
    );
    assert_eq!(
        refusal(&[0x1e, 0x1c040, 0x22c040]),
        Refusal::SharedField { events: [0, 2], field: CodeField::CacheSel }
    );
    assert_eq!(refusal(&[0x46080, 0x26080, 0x200f4]), Refusal::NoAlternatives { events: [0, 1] });
    assert_eq!(refusal(&[0x1e; 5]), Refusal::NoFreeCounter { event: 4 });
}

#[test]
fn codes_are_read_back_from_mmcr1() {
    for &generation in GENERATIONS {
        let codes = [Code(0x1c840), Code(0x400f0)];
        let mmcr1 = Core::new(generation).solve(&codes.map(Event::new)).unwrap().controls().mmcr1;
        let selected = Pmc::ALL.map(|counter| Code::selected_by(generation, mmcr1, counter));
        assert_eq!(selected, [Some(codes[0]), None, None, Some(codes[1]), None, None]);
    }
}

#[test]
fn no_two_fields_of_a_register_overlap() {
    for &generation in GENERATIONS {
        let registers: [Vec<Field>; 8] = [
            mmcr0::fields(generation).collect(),
            mmcr1::fields(generation).collect(),
            mmcr2::fields(generation).collect(),
            mmcr3::fields(generation).collect(),
            mmcra::fields(generation).collect(),
            sier::fields(generation).collect(),
            sier2::fields(generation).collect(),
            CodeField::ALL.iter().filter_map(|field| field.layout(generation)).collect(),
        ];
        for fields in registers {
            let mut used = 0;
            for field in fields {
                assert_eq!(used & field.mask(), 0, "{} on {generation}", field.name());
                used |= field.mask();
            }
        }
    }
}
