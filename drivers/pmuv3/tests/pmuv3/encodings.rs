use hwtally_pmuv3::fields::{MdcrEl2, MdcrEl3, Pmcr, Pmevtyper, Pmmir};
use hwtally_pmuv3::linux::{self, Config1};
use hwtally_pmuv3::{
    Allocator, Comparison, CounterMask, Error, Event, EventSpace, Features, Filter, Identity,
    ImplementedEvents, Index, Levels, Pair, Request, Slot, Threshold, Version,
};
use proptest::prelude::*;

#[test]
fn names_and_numbers_lead_to_each_other() {
    for (event, name) in Event::named() {
        assert_eq!((event.name(), Event::from_name(name)), (Some(name), Some(event)));
        assert!(matches!(event.space(), EventSpace::Common | EventSpace::Recommended), "{name}");
    }
    assert!((0..0x40).all(|number| Event(number).name().is_some()));
    assert_eq!(
        [Event::INST_SPEC.0, Event::BUS_ACCESS_RD.0, Event::CNT_CYCLES.0],
        [0x1b, 0x60, 0x4004]
    );
    assert_eq!(Event::from_name("bus_access_st"), Some(Event(0x61)));
    assert_eq!(Event(0xc0bf).space(), EventSpace::Reserved);
    assert_eq!(Event(0xc0c0).space(), EventSpace::ImplementationDefined);
}

#[test]
fn each_half_of_pmceid_covers_its_own_events() {
    let events = ImplementedEvents::from_pmceid(1 << 8 | 1 << 36, 1 << 3 | 1 << 63);
    assert!(events.iter().eq([0x08, 0x23, 0x4004, 0x403f].map(Event)));
    assert_eq!(events.has(Event(0x04)), Some(false));
    assert_eq!(events.has(Event(0x48)), None);
}

#[test]
fn fields_lie_where_the_manual_puts_them() {
    let control = Pmcr::new();
    assert_eq!(control.with_dp(true).with_lc(true).with_lp(true).into_bits(), 0xe0);
    assert_eq!(control.with_fzo(true).with_n(31).with_fzs(true).into_bits(), 0x1_0000_fa00);
    let event_type = Pmevtyper::new().with_mt(true).with_filter(Filter::all());
    assert_eq!(event_type.into_bits(), 0xff70_0000);
    assert_eq!(event_type.with_filter(Filter::empty()).into_bits(), 1 << 25);
    let optional = Pmevtyper::new().with_tlc(3).with_vs(1).with_sync(true).with_te(true);
    assert_eq!(optional.into_bits(), 3 << 54 | 1 << 56 | 1 << 58 | 1 << 60);
    let machine = Pmmir::from_bits(0x00c6_0208);
    assert_eq!(
        [machine.slots(), machine.bus_slots(), machine.bus_width(), machine.thwidth()],
        [8, 2, 6, 12]
    );
    let el2 = MdcrEl2::new().with_tpm(true).with_hpmd(true).with_hccd(true).with_hlp(true);
    assert_eq!(el2.into_bits(), 1 << 6 | 1 << 17 | 1 << 23 | 1 << 26);
    let el3 = MdcrEl3::new().with_tpm(true).with_spme(true).with_sccd(true).with_mccd(true);
    assert_eq!(el3.into_bits(), 1 << 6 | 1 << 17 | 1 << 23 | 1 << 34);
    let el3 = MdcrEl3::new().with_enpm2(true).with_epmad(true).with_mtpme(true).with_mpmx(true);
    assert_eq!(el3.into_bits(), 1 << 7 | 1 << 21 | 1 << 28 | 1 << 35);
    assert_eq!(Pmevtyper::new().with_t(true).into_bits(), 1 << 23);
}

#[test]
fn the_id_registers_give_the_version_and_levels() {
    let version = |field: u64| Identity::from_aarch64(field << 8, 0, 0).map(|core| core.version);
    assert_eq!([0, 0xf].map(version), [None, None]);
    assert_eq!([1, 6, 10].map(version), [Version::V3, Version::V3p5, Version::V3p9].map(Some));

    let core = Identity::from_aarch64(0x900, 1 << 36, 1 << 52 | 1 << 36 | 0x1111).unwrap();
    assert!(core.instruction_counter && core.has_long_counters());
    assert_eq!(core.features.levels(), Levels::all());

    // A Cortex-A15's ID_DFR0 says PMUv2; a Cortex-A53's says PMUv3.
    assert_eq!(Identity::from_aarch32(0x0201_0555, 0x1_1011), None);
    let a53 = Identity::from_aarch32(0x0301_0066, 0x1_1011).unwrap();
    assert_eq!(a53, Identity::new(Version::V3, Features::AARCH32 | Features::EL2 | Features::EL3));
    assert!(!Identity::from_aarch32(0x0600_0000, 0).unwrap().has_long_counters());
}

#[test]
fn linux_thresholds_reach_the_upper_half_of_the_event_type() {
    let request = linux::request(0x3f, Config1::from_bits(5 << 5 | 2 << 3 | 1 << 2));
    let threshold = Threshold { comparison: Comparison::AtLeast, value: 5, count_cycles: true };
    assert_eq!(request, Request::new(Event::STALL_SLOT).when(threshold));
    assert_eq!(request.event_type(Features::EL2).unwrap().into_bits(), 0xa000_0005_0800_003f);

    let too_wide = request.when(Threshold { value: 4096, ..threshold });
    assert_eq!(
        too_wide.event_type(Features::EL2),
        Err(Error::ThresholdTooWide { value: 4096, bits: 12 })
    );
}

#[test]
fn dedicated_counters_are_preferred_unless_they_cannot_do_the_job() {
    let first = Ok(Slot::Event(Index::new(0).unwrap()));
    let mut counters = Allocator::new(6).with_instruction_counter(true);
    let cycles = Request::new(Event::CPU_CYCLES);
    assert_eq!(counters.choose(&cycles.on_all_threads()), first);
    assert_eq!(counters.allocate(&cycles.long()), Ok(Slot::Cycles));
    assert_eq!(counters.allocate(&Event::INST_RETIRED.into()), Ok(Slot::Instructions));
    assert_eq!(counters.allocate(&cycles), first);
    assert_eq!(counters.allocate(&Event::CHAIN.into()), Err(Error::ChainAlone));
}

#[test]
fn a_pair_never_takes_the_cycle_counter_as_its_upper_half() {
    let mut counters = Allocator::new(31);
    let long = Request::new(Event::BR_RETIRED).long();
    assert_eq!(std::iter::from_fn(|| counters.allocate(&long).ok()).count(), 15);
    assert_eq!(counters.allocate(&long), Err(Error::NoFreePair));
    assert_eq!(counters.free(), CounterMask(0b11 << 30));
    assert_eq!(Index::new(30).and_then(Pair::new), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_counter_is_given_twice_or_lost(
        event_counters in 0..=40u8,
        steps in prop::collection::vec((0..0x14u16, any::<bool>(), any::<Option<usize>>()), 0..60),
    ) {
        let fresh = Allocator::new(event_counters);
        let mut counters = fresh.clone();
        let mut held: Vec<Slot> = Vec::new();
        for (event, long, release) in steps {
            let request = Request::new(Event(event));
            if let Ok(slot) = counters.allocate(&if long { request.long() } else { request }) {
                prop_assert!(fresh.free().contains(slot.mask()));
                prop_assert!(held.iter().all(|other| (other.mask() & slot.mask()).is_empty()));
                held.push(slot);
            }
            if let Some(choice) = release.filter(|_| !held.is_empty()) {
                counters.release(held.swap_remove(choice % held.len()));
            }
        }
        held.into_iter().for_each(|slot| counters.release(slot));
        prop_assert_eq!(counters, fresh);
    }
}
