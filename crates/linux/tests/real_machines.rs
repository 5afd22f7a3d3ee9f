//! Counting and recording on simulated kernels that behave as particular machines' do.
//!
//! Unless a PMU says otherwise, an event happens its code's low byte plus one times a microsecond.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod common;

use std::fs;
use std::time::Duration;

use common::{alder_lake_without, big_little, changed};
use hwtally_events::{Coverage, Machine};
use hwtally_format::attr::{Attr, kind};
use hwtally_linux::counting::{Counts, Options, Schedule, Session, Status, free_counters};
use hwtally_linux::record::{self, Recorder};
use hwtally_linux::simulation::{CorePmu, GoldenCove, Running, Simulated};
use hwtally_linux::{AttachPoint, AttachPoints, Fallbacks, attr_of, open};
use hwtally_plan::{Request, plan};
use tempfile::TempDir;

const CHILD: u32 = 7;

/// The same PMUs, in a family that no table has.
fn unheard_of(model: &str) -> (Machine, TempDir) {
    changed(model, |folder| {
        let cpuinfo = fs::read_to_string(folder.join("cpuinfo")).unwrap();
        fs::write(folder.join("cpuinfo"), cpuinfo.replace("family\t: ", "family\t: 9")).unwrap();
    })
}

fn requests(machine: &Machine, list: &str) -> Vec<Request> {
    machine.resolve(&[list]).unwrap().into_iter().map(Request::from).collect()
}

/// Runs the child for 12 ms on each of `cpus`.
fn count(kernel: &Simulated, machine: &Machine, requests: &[Request], cpus: &[u32]) -> Counts {
    let points = AttachPoints::of_child(CHILD);
    let schedule = Schedule::planned(kernel, machine, requests, &points);
    let session = Session::open(kernel.clone(), machine, &schedule, &points, &Options::default());
    let start = session.start();
    kernel.exec(CHILD);
    for &cpu in cpus {
        kernel.run(Duration::from_millis(12), &[Running { tid: CHILD, cpu, cgroup: "" }]);
    }
    session.between(&start, &session.stop(None))
}

#[test]
fn big_little_counts_generic_events_with_or_without_the_extended_type() {
    let (machine, _folder) = big_little();
    let rate = |attr: &Attr| match (attr.kind, attr.config as u32) {
        (kind::HARDWARE, 0) | (8 | 9, 0x11) => Some(3),
        (kind::HARDWARE, 1) | (8 | 9, 0x08) => Some(5),
        _ => None,
    };
    for has_extended_type in [false, true] {
        let kernel = machine.core_pmus().fold(Simulated::new(4), |kernel, pmu| {
            let (kind, cpus) = (pmu.kind, pmu.cpus().map(<[u32]>::to_vec));
            kernel.with_pmu(CorePmu { kind, cpus, has_extended_type, rate, ..CorePmu::new(4) })
        });
        let counts = count(&kernel, &machine, &requests(&machine, "cycles,instructions"), &[0, 2]);
        let totals = [[0, 1], [2, 3]].map(|events| counts.total(events).value);
        assert_eq!(totals, [Some(72_000), Some(120_000)], "{has_extended_type}");
        let big = machine.pmu("armv8_cortex_a76").unwrap();
        assert_eq!(free_counters(&kernel, &machine, big, 2).unwrap().count, 4);

        let groups = machine.resolve(&["cycles:P"]).unwrap();
        let request = record::Request { groups, ..Default::default() };
        let recorder =
            Recorder::open(&kernel, &machine, &request, &AttachPoints::of_child(CHILD)).unwrap();
        let sampled = recorder.description().events.iter().map(|event| event.attr.kind);
        let kinds: Vec<_> = sampled.filter(|own| *own != kind::SOFTWARE).collect();
        assert_eq!(kinds, if has_extended_type { [kind::HARDWARE; 2] } else { [8, 9] });
    }
}

#[test]
fn a_core_type_with_no_cpus_takes_no_part() {
    for (empty, cpus) in [("cpu_atom", [0, 1]), ("cpu_core", [2, 3])] {
        let (machine, _folder) = alder_lake_without(empty);
        let pmus = [("cpu_core", 4), ("cpu_atom", 10)].into_iter();
        let kernel = pmus.fold(Simulated::new(4), |kernel, (name, kind)| {
            let cpus = Some(if name == empty { Vec::new() } else { cpus.to_vec() });
            kernel.with_pmu(CorePmu { kind, cpus, ..CorePmu::new(6) })
        });
        for (event, expected) in [("instructions", 24_000), ("r4", 60_000)] {
            let requests = requests(&machine, event);
            let total = count(&kernel, &machine, &requests, &cpus[..1]).total(0..requests.len());
            assert_eq!((total.value, total.status), (Some(expected), Status::Counted), "{empty}");
        }
    }
}

#[test]
fn top_down_events_with_different_filters_get_a_slots_each() {
    let machine = Machine::from_model("sapphirerapids").unwrap();
    let kernel = Simulated::new(4).with_pmu(GoldenCove::new(8));
    let requests = requests(&machine, "cycles,topdown-retiring:u,topdown-retiring:k");
    let counts = count(&kernel, &machine, &requests, &[0]);
    let retiring = |slots: u64| Some(slots * 12_000 * GoldenCove::SHARES[0] / 100);
    assert_eq!([1, 2].map(|event| counts.reading(event).value), [retiring(300), retiring(100)]);
}

#[test]
fn the_planner_refuses_the_precise_groups_that_the_kernel_does() {
    let machine = Machine::from_model("sapphirerapids").unwrap();
    let kernel = Simulated::new(4).with_pmu(GoldenCove::new(8));
    let options = hwtally_plan::Options { sampling: true, ..Default::default() };
    for (list, fits) in [
        ("{cycles:ppp,branches:ppp}", false),
        ("{cycles:ppp,branches:pp}", true),
        ("{cycles:P,branches:P}", true),
    ] {
        let requests = requests(&machine, list);
        let mut opened = Vec::new();
        for event in &requests[0].events {
            let (attr, point) = (attr_of(event).unwrap(), AttachPoint::THIS_THREAD);
            let next = open(&kernel, &attr, Fallbacks::of(event), &point, opened.first());
            opened.extend(next.ok().map(|next| next.event));
        }
        let is_planned = plan(&machine, &requests, &options).refusals.is_empty();
        assert_eq!((is_planned, opened.len() == 2), (fits, fits), "{list}");
    }
    for list in ["cycles:ppp,branches:ppp", "cycles:P,branches:P"] {
        let options = hwtally_plan::Options { separate: true, ..options.clone() };
        let groups = plan(&machine, &requests(&machine, list), &options).groups;
        assert_eq!(groups.iter().map(|group| group.share).collect::<Vec<_>>(), [Some(0.5); 2]);
    }
}

#[test]
fn an_unknown_intel_core_has_the_counters_that_probing_finds() {
    let (machine, _folder) = unheard_of("sapphirerapids");
    let kernel = Simulated::new(4).with_pmu(GoldenCove::new(12));
    let twelve: Vec<_> = (0x10..0x1c).map(|code| format!("r{code:x}")).collect();
    let requests = requests(&machine, &format!("{{{}}}", twelve.join(",")));
    let last = count(&kernel, &machine, &requests, &[0]).reading(11);
    assert_eq!((last.value, last.status), (Some(0x1c * 12_000), Status::Counted));

    // Unprobed, the group is neither refused nor promised.
    let unprobed = plan(&machine, &requests, &Default::default());
    assert_eq!((unprobed.refusals.len(), unprobed.groups[0].share), (0, None));
}

#[test]
fn an_unknown_intel_core_has_both_levels_of_top_down() {
    let (machine, _folder) = unheard_of("sapphirerapids");
    let kernel = Simulated::new(4).with_pmu(GoldenCove::new(8));
    let shares = machine.topdown(2, Coverage::Threads).into_iter().map(|metric| {
        let groups = machine.resolve(&metric.events).unwrap();
        let events = groups.into_iter().flat_map(|group| group.events).collect();
        let counts = count(&kernel, &machine, &[Request::metric("", events, true)], &[0]);
        metric.evaluate(|event| Some(counts.reading(event).value? as f64)).unwrap().round() as u32
    });
    assert_eq!(shares.collect::<Vec<_>>(), [20, 15, 5, 10, 8, 2, 30, 21, 9, 40, 5, 35]);

    let alone = count(&kernel, &machine, &requests(&machine, "topdown-retiring"), &[0]);
    assert_eq!(alone.reading(0).value, Some(400 * 12_000 * 40 / 100));
}

#[test]
fn an_unknown_amd_core_is_packed_by_probing_and_has_no_top_down() {
    let (machine, _folder) = unheard_of("zen5");
    let kernel = Simulated::new(4).with_pmu(CorePmu::new(8));
    let requests = requests(&machine, "{r1,r2,r3,r4,r5,r6,r7,cycles}");
    assert_eq!(count(&kernel, &machine, &requests, &[0]).reading(6).value, Some(8 * 12_000));
    let missing = machine.topdown(1, Coverage::Threads).remove(0).missing.unwrap();
    assert!(missing.contains("does not know this CPU"), "{missing}");
}
