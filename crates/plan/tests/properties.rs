//! Every plan is valid, and a small one has as few groups as trying every partition finds.

use std::collections::HashSet;

use hwtally_events::Machine;
use hwtally_imx9_ddr::Soc;
use hwtally_plan::{Counter, Group, Options, Plan, Request, plan};
use hwtally_power::{Code, Core, Generation};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// For each CPU, events that compete in all the ways that its PMU allows.
const POOLS: &[(&str, &str)] = &[
    ("power8", "r1e r2 r200f4 r400fa r10134 r2013c r3e054 r400f0 r2080 r41c040 r61c042 r100f8"),
    ("power9", "r1e r200f4 r400fa r200f2 r16080 r26080 r46080 r26082 r3e054 r400f0 r22c040 rc0a0"),
    ("power10", "r100f0 r100fe r600f4 r2 r100fc r200f2 r300f6 r400f0 rc040 r20c040 r35340401e0"),
    ("neoverse-n1", "cycles r3 r4 armv8_pmuv3/event=8,long/ armv8_pmuv3/event=0x11,long/"),
    ("zen4", "cycles r1 r2 rff03 r0803"),
    (
        "icelake",
        "cycles instructions cpu/event=0xd1,umask=1/ cpu/event=0xc4/ cpu/event=0,umask=0x81/ \
         cpu/event=0xb7,umask=1,offcore_rsp=1/ cpu/event=0xb7,umask=1,offcore_rsp=2/ \
         cpu/event=0xb7,umask=1,offcore_rsp=4/ cpu/event=0xc6,umask=1,frontend=0x11/",
    ),
    (
        "imx95",
        "imx9_ddr0/cycles/ imx9_ddr0/ddrc_pm_0/ imx9_ddr0/ddrc_ld_riq_0/ imx9_ddr0/ddrc_ld_riq_1/ \
         imx9_ddr0/ddrc_qx_row_open_0/ imx9_ddr0/eddrtq_pm_rd_beat_filt0,axi_id=1,axi_mask=15/ \
         imx9_ddr0/eddrtq_pm_rd_beat_filt1,axi_id=2,axi_mask=15/",
    ),
];

#[derive(Debug)]
struct Case {
    cpu: &'static str,
    events: Vec<&'static str>,
    system_wide: bool,
    counters: u8,
}

fn case(events: std::ops::Range<usize>) -> impl Strategy<Value = Case> {
    select(POOLS).prop_flat_map(move |(cpu, pool)| {
        let pool: Vec<&str> = pool.split_whitespace().collect();
        let events = prop::collection::vec(select(pool), events.clone());
        (events, any::<bool>(), 4..7u8).prop_map(move |(events, system_wide, counters)| Case {
            cpu,
            events,
            system_wide,
            counters,
        })
    })
}

struct Bench {
    machine: Machine,
    options: Options,
}

impl Bench {
    fn new(case: &Case) -> Self {
        let machine = Machine::from_model(case.cpu).expect("a known model");
        let counters = machine.core_pmus().map(|pmu| (pmu.name.clone(), case.counters)).collect();
        let options = Options { system_wide: case.system_wide, counters, ..Options::default() };
        Self { machine, options }
    }

    fn requests(&self, lists: &[impl AsRef<str>]) -> Vec<Request> {
        self.machine.resolve(lists).expect("valid events").into_iter().map(Request::from).collect()
    }

    fn plan(&self, requests: &[Request]) -> Plan {
        plan(&self.machine, requests, &self.options)
    }

    /// Whether the group, opened exactly as the plan says, is accepted and lands as the plan says.
    fn check(&self, group: &Group) {
        let mut used = HashSet::new();
        for counter in group.members.iter().map(|member| member.counter.expect("a counter")) {
            assert!(used.insert(counter.number()), "{counter} is used twice in {group:?}");
            assert!(!matches!(counter, Counter::Pair(_)) || used.insert(counter.number() + 1));
        }
        let events = group.members.iter().map(|member| member.event.clone()).collect();
        let binding = hwtally_plan::Binding::Braced;
        let again = self.plan(&[Request { name: None, binding, events }]);
        assert_eq!(again.refusals, []);
        let seats = |group: &Group| -> Vec<_> {
            group.members.iter().map(|member| (member.code, member.counter)).collect()
        };
        assert_eq!(seats(&again.groups[0]), seats(group));
        assert!(group.share.is_some_and(|share| share > 0.0 && share <= 1.0));
    }
}

/// The fewest parts into which `left` can be cut so that each is `fitting`.
fn fewest(left: usize, fitting: &[bool]) -> usize {
    let lowest = left & left.wrapping_neg();
    let parts = (1..=left).filter(|&part| part & !left == 0 && part & lowest != 0 && fitting[part]);
    parts.map(|part| 1 + fewest(left ^ part, fitting)).min().unwrap_or(0)
}

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(5);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn every_loose_event_has_a_place_of_its_own_in_a_valid_group(case in case(1..30)) {
        let bench = Bench::new(&case);
        let requests = bench.requests(&case.events);
        let plan = bench.plan(&requests);
        prop_assert_eq!(&plan.refusals, &[]);
        let places: HashSet<_> = (0..requests.len()).filter_map(|n| plan.place(n, 0)).collect();
        prop_assert_eq!(places.len(), requests.len());
        for (number, request) in requests.iter().enumerate() {
            let place = plan.place(number, 0).unwrap();
            let member = &plan.groups[place.group].members[place.member];
            prop_assert_eq!(&member.event.name, &request.events[0].name);
        }
        plan.groups.iter().for_each(|group| bench.check(group));
    }

    #[test]
    fn a_small_plan_has_as_few_groups_as_brute_force_finds(case in case(5..9)) {
        let bench = Bench::new(&case);
        let requests = bench.requests(&case.events);
        let all = (1 << requests.len()) - 1;
        let fits = |subset: usize| {
            let chosen = requests.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1);
            let events = chosen.map(|(_, request)| request.events[0].clone()).collect::<Vec<_>>();
            let loose = Request { events, ..requests[0].clone() };
            bench.plan(&[loose]).groups.len() == 1
        };
        let fitting: Vec<bool> = (0..=all).map(fits).collect();
        prop_assert_eq!(bench.plan(&requests).groups.len(), fewest(all, &fitting));
    }

    #[test]
    fn a_refusal_is_minimal_and_its_split_works(case in case(3..9)) {
        let bench = Bench::new(&case);
        let braces = |names: Vec<&str>| bench.plan(&bench.requests(&[format!("{{{}}}", names.join(","))]));
        for refusal in braces(case.events.clone()).refusals {
            let culprits = |without: Option<usize>| {
                let kept = refusal.events.iter().filter(|&&index| Some(index) != without);
                kept.map(|&index| case.events[index]).collect::<Vec<_>>()
            };
            prop_assert!(!braces(culprits(None)).refusals.is_empty());
            for &dropped in refusal.events.iter().filter(|_| refusal.events.len() > 1) {
                let left = braces(culprits(Some(dropped))).refusals;
                prop_assert!(left.iter().all(|other| other.reason.contains("must come first")));
            }
            prop_assert!(refusal.split.iter().map(Vec::len).sum::<usize>() >= case.events.len());
            for part in &refusal.split {
                prop_assert_eq!(braces(part.iter().map(String::as_str).collect()).refusals, []);
            }
        }
    }

    #[test]
    fn a_metric_stays_whole_unless_it_cannot(case in case(4..20), size in 2..6usize) {
        let bench = Bench::new(&case);
        let metric = |names: &[&str]| {
            let events = bench.requests(names).into_iter().flat_map(|request| request.events);
            Request::metric("m", events.collect(), true)
        };
        let requests: Vec<_> = case.events.chunks(size).map(metric).collect();
        let plan = bench.plan(&requests);
        for (number, request) in requests.iter().enumerate() {
            let places = (0..request.events.len()).map(|index| plan.place(number, index).unwrap());
            let groups: HashSet<_> = places.map(|place| place.group).collect();
            let is_split = plan.splits.iter().any(|split| split.request == number);
            prop_assert_eq!(groups.len() > 1, is_split);
        }
        for group in &plan.groups {
            bench.check(group);
            let asked = group.members.iter().filter(|member| member.added.is_none());
            let names: HashSet<_> = asked.clone().map(|member| &member.event.name).collect();
            prop_assert_eq!(names.len(), asked.count(), "a shared event is counted twice");
        }
    }

    #[test]
    fn the_power_driver_opens_every_group_as_planned(case in case(1..30)) {
        let generation = match case.cpu {
            "power8" => Generation::Power8,
            "power9" => Generation::Power9,
            "power10" => Generation::Power10,
            _ => return Ok(()),
        };
        let bench = Bench::new(&case);
        for group in bench.plan(&bench.requests(&case.events)).groups {
            let mut kernel = hwtally_power::Group::new(Core::new(generation).per_task(!case.system_wide));
            for member in &group.members {
                let code = Code(member.event.encoding().unwrap().config);
                prop_assert_eq!(kernel.add(code.into()), Ok(code));
            }
        }
    }
}

#[test]
fn every_imx9_event_is_opened_on_the_counter_that_gives_it_its_meaning() {
    let case = Case { cpu: "imx93", events: Vec::new(), system_wide: true, counters: 6 };
    let bench = Bench::new(&case);
    let events: Vec<_> = hwtally_imx9_ddr::Event::all(Soc::Imx93).collect();
    let names: Vec<_> = events.iter().map(|(name, _)| format!("imx9_ddr0/{name}/")).collect();
    let plan = bench.plan(&bench.requests(&names));
    // Counters 2, 3 and 4 each have ten events of their own.
    assert_eq!(plan.groups.len(), 10);
    for (number, (name, event)) in events.iter().enumerate() {
        let place = plan.place(number, 0).unwrap();
        let config =
            plan.groups[place.group].members[place.member].event.encoding().unwrap().config;
        assert_eq!(config as u8, event.code(), "{name}");
        assert!(
            event.counter().is_none_or(|own| config >> 16 == u64::from(own.number())),
            "{name}"
        );
    }
}
