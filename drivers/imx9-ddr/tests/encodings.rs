//! Names, assignment and perf configs, against Linux's sysfs and a model of its driver.

#![allow(clippy::unwrap_used, reason = "these helpers are part of the tests")]

use std::collections::BTreeMap;
use std::path::Path;

use hwtally_imx9_ddr::model::{KernelDriver, Refusal, Signal};
use hwtally_imx9_ddr::{
    AxiFilter, Config, Conflict, Counter, Encoding, Error, Event, FilterStyle, Group, Master,
    Request, Soc,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GPU: AxiFilter = AxiFilter::new(0x020, 0x3f0);
const NPU: AxiFilter = AxiFilter::new(0x010, 0x3f0);

fn named(soc: Soc, name: &str) -> Request {
    Event::named(soc, name).unwrap().into()
}

fn raw(config: u64) -> Config {
    Config { config, ..Config::default() }
}

fn counter(number: u8) -> Counter {
    Counter::new(number).unwrap()
}

#[test]
fn the_events_are_those_that_linux_lists() {
    let machines = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/machines");
    if !machines.exists() {
        assert!(std::env::var_os("CI").is_none(), "CI must provide ../shared");
        return eprintln!("skipped: needs ../shared");
    }
    for machine in ["imx93", "imx93-early-driver", "imx95"] {
        let pmu = machines.join(machine).join("devices/imx9_ddr0");
        let read = |path: &Path| std::fs::read_to_string(pmu.join(path)).unwrap();
        let soc = Soc::from_identifier(&read("identifier".as_ref())).unwrap();
        let encoding = Encoding::from_event_format(&read("format/event".as_ref())).unwrap();
        assert_eq!(encoding == Encoding::Early, machine.ends_with("early-driver"));

        let files = pmu.join("events").read_dir().unwrap().map(Result::unwrap);
        let listed: BTreeMap<_, _> = files
            .map(|file| (file.file_name().into_string().unwrap(), read(&file.path())))
            .collect();
        let ours = Event::all(soc).map(|(name, event)| {
            let counter = event.counter().filter(|_| encoding == Encoding::Extended);
            let value = u16::from_be_bytes([counter.map_or(0, Counter::number), event.code()]);
            (name.to_owned(), format!("event={value:#04x}\n"))
        });
        assert_eq!(ours.collect::<BTreeMap<_, _>>(), listed);
    }
}

#[test]
fn the_device_tree_names_the_soc_before_its_fallback() {
    assert_eq!(Soc::from_compatible("fsl,imx95-ddr-pmu\0fsl,imx93-ddr-pmu\0"), Some(Soc::Imx95));
    assert_eq!(Soc::from_compatible("fsl,imx93-11x11-evk\0fsl,imx93\0"), Some(Soc::Imx93));
    assert_eq!(Soc::from_compatible("fsl,imx8mp\0"), None);
}

#[test]
fn both_encodings_are_written_and_read() {
    let request = named(Soc::Imx93, "EDDRTQ_PM_RD_TRANS_FILT");
    let group = Group::solve(Soc::Imx93, &[request]).unwrap();
    for (encoding, config) in [(Encoding::Early, 0x249), (Encoding::Extended, 0x20049)] {
        assert_eq!(group.openings(encoding).next().unwrap().config, raw(config));
        assert_eq!(Request::from_config(Soc::Imx93, raw(config)), Ok(request));
    }
    let early_alias = Request::from_named_config(Soc::Imx93, "eddrtq_pm_rd_trans_filt", raw(0x49));
    assert_eq!(early_alias, Ok(request));
}

#[test]
fn configs_that_would_miscount_are_refused() {
    let decode = |config, config1, config2| {
        Request::from_config(Soc::Imx95, Config { config, config1, config2 }).unwrap_err()
    };
    assert_eq!(decode(0x49, 0, 0), Error::NeedsCounter(73));
    assert_eq!(decode(0xb0049, 0, 0), Error::NoSuchCounter(11));
    assert_eq!(decode(0xff0f, 0, 0), Error::NoSuchCounter(255));
    assert_eq!(decode(0x30249, 0, 0), Error::TwoCounters(2, 3));
    assert_eq!(decode(0x10080, 0, 0), Error::CodeTooLarge(128));
    assert_eq!(decode(0x200, 0, 0), Error::WrongCounter(counter(2)));
    assert_eq!(decode(1 << 24, 0, 0), Error::UnknownBits(1 << 24));
    assert_eq!(decode(0x20049, 0x400, 0x3ff), Error::FilterTooWide { bits: 10 });
    assert_eq!(decode(0x20049, 0, 1 << 32), Error::FilterTooWide { bits: 10 });
    assert_eq!(decode(0x0f, 0x20, 0x3f0), Error::NotFilterable);
}

#[test]
fn a_refusal_names_the_events_that_clash() {
    let soc = Soc::Imx93;
    let (reads, beats) =
        (named(soc, "eddrtq_pm_rd_trans_filt"), named(soc, "eddrtq_pm_rd_beat_filt"));
    let cycles = Event::CYCLES.into();
    let refusal = |requests: &[Request]| Group::solve(soc, requests).unwrap_err();
    assert_eq!(
        refusal(&[cycles, reads.with_filter(GPU), beats]),
        Conflict::Filter { first: 1, second: 2 }
    );
    assert_eq!(
        refusal(&[reads, cycles, named(soc, "ddrc_ld_wiq_3")]),
        Conflict::Counter { first: 0, second: 2, counter: counter(2) }
    );
    assert_eq!(refusal(&[named(soc, "ddrc_pm_0"); 11]), Conflict::Full { index: 10 });
    let same_transfers = AxiFilter::new(0x02f, 0x3f0);
    assert!(
        Group::solve(soc, &[reads.with_filter(GPU), beats.with_filter(same_transfers)]).is_ok()
    );
}

#[test]
fn a_masters_filters_cover_its_parts_and_do_not_overlap() {
    let masters =
        Soc::ALL.iter().flat_map(|soc| Master::all(*soc).iter().map(|master| (*soc, master)));
    for (soc, master) in masters {
        let passing = |master: Master, id| master.filters().iter().filter(|f| f.passes(id)).count();
        assert!((0..0x400).all(|id| passing(*master, id) <= 1), "{master:?}");
        if let Some(whole) = master.part_of() {
            let whole = Master::named(soc, whole).unwrap();
            assert_eq!(passing(whole, master.filters()[0].id()), 1, "{master:?}");
        }
    }
}

#[test]
fn the_imx94_numbers_its_masters_differently() {
    let passing =
        |soc| Master::all(soc).iter().filter(|master| master.filters().iter().any(|f| f.passes(4)));
    assert!(passing(Soc::Imx94).map(|master| master.name()).eq(["m7-1"]));
    assert!(passing(Soc::Imx95).map(|master| master.name()).eq(["a55", "a55-4"]));
}

/// The IDs of the planted transfers, and how many of each kind each has.
const TRANSFERS: [(u32, u64); 3] = [(0x010, 1 << 16), (0x021, 1 << 20), (0x300, 1 << 24)];

fn filtered_signal(soc: Soc, event: Event, id: u32) -> (Signal, u64) {
    match event.name(soc).unwrap() {
        "eddrtq_pm_rd_trans_filt" => (Signal::ReadTransaction { id }, 3),
        "eddrtq_pm_wr_trans_filt" => (Signal::WriteTransaction { id }, 5),
        "eddrtq_pm_wr_beat_filt" => (Signal::WriteBeat { id }, 7),
        _ => (Signal::ReadBeat { id }, 11),
    }
}

/// Makes every event occur a different number of times.
fn plant(soc: Soc, kernel: &mut KernelDriver) {
    let mut done = Vec::new();
    for (_, event) in Event::all(soc) {
        if !event.is_filterable(soc) {
            kernel.signal(Signal::Event(event), truth(soc, event.into()));
            continue;
        }
        for (id, times) in TRANSFERS {
            let (signal, weight) = filtered_signal(soc, event, id);
            if !done.contains(&signal) {
                kernel.signal(signal, times * weight);
                done.push(signal);
            }
        }
    }
}

fn truth(soc: Soc, request: Request) -> u64 {
    let (event, filter) = (request.event(), request.filter());
    if !event.is_filterable(soc) {
        return 1 + Event::all(soc).position(|(_, known)| known == event).unwrap() as u64;
    }
    let passed = TRANSFERS.iter().filter(|(id, _)| id & filter.mask() == filter.id());
    passed.map(|(_, times)| times * filtered_signal(soc, event, 0).1).sum()
}

/// What the kernel counts for `configs`, opened in that order.
fn count(soc: Soc, encoding: Encoding, configs: &[Config]) -> Result<Vec<u64>, Refusal> {
    let mut kernel = KernelDriver::new(soc, encoding);
    let counters: Vec<_> =
        configs.iter().map(|config| kernel.add(*config)).collect::<Result<_, _>>()?;
    plant(soc, &mut kernel);
    Ok(counters.into_iter().map(|counter| kernel.take(counter)).collect())
}

#[test]
fn the_modelled_driver_has_each_trap() {
    use Encoding::{Early, Extended};
    let gpu = |config| Config { config, config1: 0x20, config2: 0x3f0 };
    let gpu_beats = 11 << 20;
    assert_eq!(count(Soc::Imx93, Extended, &[gpu(0x40049)]), Ok(vec![gpu_beats]));
    assert_eq!(count(Soc::Imx93, Extended, &[gpu(0x449)]), Ok(vec![0]), "old-style counter");
    assert_eq!(count(Soc::Imx93, Extended, &[raw(0x0f), raw(0x10040)]), Err(Refusal::Busy));
    assert_eq!(count(Soc::Imx93, Early, &[raw(0xb0f)]), Err(Refusal::OutOfBounds(11)));
    assert_eq!(count(Soc::Imx93, Early, &[raw(0x10f), raw(0x110)]), Ok(vec![6, 0]), "overwritten");
    assert!(count(Soc::Imx93, Extended, &[gpu(0x40049), raw(0)]).unwrap()[0] > gpu_beats);
    assert_eq!(count(Soc::Imx95, Extended, &[gpu(0x50049), raw(0x30040)]).unwrap()[0], 0);
}

fn socs() -> impl Strategy<Value = Soc> {
    prop::sample::select(Soc::ALL)
}

fn encodings() -> impl Strategy<Value = Encoding> {
    prop::sample::select(&[Encoding::Early, Encoding::Extended])
}

/// Valid requests, rich in the ones that clash.
fn requests(soc: Soc, most: usize) -> impl Strategy<Value = Vec<Request>> {
    let those = move |keep: fn(Event, Soc) -> bool| {
        let events = Event::all(soc).map(|(_, event)| event).filter(|event| keep(*event, soc));
        prop::sample::select(events.map(Request::new).collect::<Vec<_>>())
    };
    let filters = prop::sample::select(&[AxiFilter::ALL, GPU, GPU, NPU]);
    let one = prop_oneof![
        1 => Just(Event::CYCLES.into()),
        2 => those(|_, _| true),
        4 => those(|event, _| event.counter().is_none()),
        3 => (those(Event::is_filterable), filters).prop_map(|(one, filter)| one.with_filter(filter)),
    ];
    prop::collection::vec(one, 1..=most)
}

/// The group of as many of `requests` as fit, with its configs and true counts in opening order.
fn opened(soc: Soc, encoding: Encoding, requests: &[Request]) -> (Group, Vec<Config>, Vec<u64>) {
    let mut group = Group::new(soc);
    let kept: Vec<_> = requests.iter().filter(|request| group.add(**request).is_ok()).collect();
    let openings = group.openings(encoding).map(|one| (one.config, truth(soc, *kept[one.index])));
    let (configs, truths): (Vec<_>, Vec<_>) = openings.unzip();
    assert_eq!(configs.len(), kept.len());
    (group, configs, truths)
}

fn fits_by_search(requests: &[Request], taken: u16) -> bool {
    let Some((request, rest)) = requests.split_first() else { return true };
    let choices = request.event().counter().map_or(1..=10, |own| own.number()..=own.number());
    choices.into_iter().any(|n| taken >> n & 1 == 0 && fits_by_search(rest, taken | 1 << n))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_set_fits_exactly_when_a_search_finds_counters(
        (soc, requests) in socs().prop_flat_map(|soc| (Just(soc), requests(soc, 6))),
    ) {
        let filtered = requests.iter().filter(|request| request.event().is_filterable(soc));
        let filters: Vec<_> = filtered.map(|request| request.filter()).collect();
        let filters_agree = soc.filter_style() == FilterStyle::PerCounter
            || filters.windows(2).all(|pair| pair[0] == pair[1]);
        let fits = filters_agree && fits_by_search(&requests, 0);
        prop_assert_eq!(Group::solve(soc, &requests).is_ok(), fits);
    }

    #[test]
    fn every_group_counts_truly_through_the_kernel(
        (soc, requests) in socs().prop_flat_map(|soc| (Just(soc), requests(soc, 16))),
        encoding in encodings(),
    ) {
        let (_, configs, truths) = opened(soc, encoding, &requests);
        prop_assert_eq!(count(soc, encoding, &configs), Ok(truths));
    }

    #[test]
    fn groups_that_may_share_do_not_spoil_each_other(
        (soc, a, b) in socs().prop_flat_map(|soc| (Just(soc), requests(soc, 3), requests(soc, 3))),
        encoding in encodings(),
    ) {
        let (a, a_configs, a_truths) = opened(soc, encoding, &a);
        let (b, b_configs, b_truths) = opened(soc, encoding, &b);
        if a.can_share_with(&b, encoding) {
            // The kernel adds the second group event by event, and backs out if one is refused.
            let mut kernel = KernelDriver::new(soc, encoding);
            let first: Vec<_> = a_configs.iter().map(|config| kernel.add(*config).unwrap()).collect();
            let mut second: Vec<_> = b_configs.iter().map_while(|c| kernel.add(*c).ok()).collect();
            if second.len() < b_configs.len() {
                second.drain(..).for_each(|counter| kernel.remove(counter));
            }
            plant(soc, &mut kernel);
            for (counter, truth) in first.iter().zip(a_truths).chain(second.iter().zip(b_truths)) {
                prop_assert_eq!(kernel.take(*counter), truth);
            }
        }
    }

    #[test]
    fn any_config_is_decoded_or_refused(soc in socs(), config in 0..1u64 << 20, id: u64, mask: u8) {
        let config = Config { config, config1: id >> (id % 64), config2: mask.into() };
        if let Ok(request) = Request::from_config(soc, config) {
            prop_assert!(Group::solve(soc, &[request]).is_ok());
        }
    }
}
