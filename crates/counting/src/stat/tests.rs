//! Rows for machines and targets that only a simulated kernel can supply here.

use std::time::Duration;

use hwtally_events::{CpuPlace, Machine, NamedEvent, Pmu};
use hwtally_linux::AttachPoints;

use hwtally_linux::process::{End, Exit, Usage};
use hwtally_linux::simulation::{CorePmu, GoldenCove, Running, Simulated};

use serde_json::{Value, json};

use super::{AggregationMode, Attached, Options, Report, Topdown};

const CHILD: u32 = 7;

fn events(list: &str) -> Options {
    Options { events: vec![(list.to_owned(), None)], ..Options::default() }
}

/// Runs the child for some milliseconds on each of some CPUs. Every CPU counts a cycle and two
/// instructions a microsecond.
fn count(
    machine: &Machine,
    options: &Options,
    places: &AttachPoints,
    stays: &[(u64, u32)],
) -> Report {
    let mut kernel = Simulated::new(machine.online.len() as u32);
    for pmu in machine.pmus.iter().filter(|pmu| pmu.core.is_some() || pmu.cpumask().is_some()) {
        let cpus = pmu.cpus().map(<[u32]>::to_vec);
        kernel = kernel.with_pmu(CorePmu { kind: pmu.kind, cpus, ..CorePmu::new(6) });
    }
    let counters = Attached::open(kernel.clone(), machine, options, places).unwrap();
    kernel.exec(CHILD);
    for &(millis, cpu) in stays {
        kernel.run(Duration::from_millis(millis), &[Running { tid: CHILD, cpu, cgroup: "web" }]);
    }
    counters.finish(None)
}

/// Two sockets, each with one core of two threads.
fn two_sockets() -> (Machine, AttachPoints) {
    let mut machine = Machine::from_model("zen3").unwrap();
    machine.set_topology(
        (0..4).map(|cpu| CpuPlace { cpu, package: cpu / 2, die: 0, core: 0 }).collect(),
    );
    (machine, AttachPoints::of_cpus((0..4).collect()))
}

fn column(report: &Report, list: &str, key: &str) -> Value {
    json!(report)[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_hybrid_cpu_has_one_total_and_a_row_for_each_core_type() {
    let machine = Machine::from_model("alderlake").unwrap();
    let [big, small] =
        ["cpu_core", "cpu_atom"].map(|name| machine.pmu(name).unwrap().cpus().unwrap()[0]);
    let stays = [(499, big), (1, small)];
    let report =
        count(&machine, &events("cycles,instructions"), &AttachPoints::of_child(CHILD), &stays);
    let rows = json!(report)["events"].clone();
    let row = |name: &str| rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    for (name, value) in
        [("cycles", 500_000), ("cpu_core/cycles/", 499_000), ("cpu_atom/cycles/", 1000)]
    {
        assert_eq!((&row(name)["value"], &row(name)["status"]), (&json!(value), &json!("counted")));
    }
    assert_eq!(column(&report, "metrics", "value"), json!([2.0, 2.0, 2.0]));
    assert_eq!(report.ratio("ipc"), Some(2.0));
}

#[test]
fn rows_and_metrics_are_split_by_socket() {
    let (machine, places) = two_sockets();
    let options = Options {
        aggregation: AggregationMode::Socket,
        metrics: vec!["ipc".into()],
        ..events("cycles")
    };
    let report = count(&machine, &options, &places, &[(3, 0)]);
    assert_eq!(column(&report, "events", "socket"), json!([0, 0, 1, 1]));
    assert_eq!(column(&report, "events", "value"), json!([6000, 12000, 6000, 12000]));
    assert_eq!(column(&report, "metrics", "value"), json!([2.0, 2.0]));
}

#[test]
fn scaling_is_marked_and_can_be_turned_off() {
    let (machine, _) = two_sockets();
    for (no_scale, value) in [(false, 10_000), (true, 5000)] {
        let options = Options { no_scale, ..events("{r0,r1,r2,r3},{r4,r5,r6,r7}") };
        let report = count(&machine, &options, &AttachPoints::of_child(CHILD), &[(10, 0)]);
        assert_eq!(column(&report, "events", "value")[0], value);
        assert_eq!(column(&report, "events", "status")[0], "scaled");
    }
}

#[test]
fn uncore_instances_are_merged_in_their_unit_unless_told_otherwise() {
    let (mut machine, places) = two_sockets();
    for instance in 0..2 {
        let mut reads = NamedEvent::new("reads", "event=1");
        (reads.scale, reads.unit) = (Some(0.5), "MiB".into());
        let pmu = Pmu::new(&format!("imc_{instance}"), 20 + instance).with_cpumask(vec![0, 2]);
        machine.pmus.push(pmu.with_formats(&[("event", "config:0-7")]).with_events(vec![reads]));
    }
    let merged = count(&machine, &events("imc/reads/"), &places, &[(1, 0)]);
    assert_eq!(column(&merged, "events", "value"), json!([4000.0]));
    assert_eq!(column(&merged, "events", "unit"), json!(["MiB"]));
    let apart =
        count(&machine, &Options { no_merge: true, ..events("imc/reads/") }, &places, &[(1, 0)]);
    assert_eq!(column(&apart, "events", "pmu"), json!(["imc_0", "imc_1"]));
}

#[test]
fn a_whole_cpus_clock_is_not_called_busy_time() {
    let (machine, places) = two_sockets();
    let report = count(&machine, &events("cpu-clock"), &places, &[(3, 0)]);
    assert_eq!(column(&report, "metrics", "name"), json!(["cpus_measured"]));
    assert_eq!(report.ratio("cpus_utilized"), None);
}

#[test]
fn cpu_time_that_the_counters_did_not_see_is_reported() {
    let (machine, _) = two_sockets();
    let notes = |user_ms| {
        let (kernel, child) = (Simulated::new(1), AttachPoints::of_child(CHILD));
        let counters = Attached::open(kernel.clone(), &machine, &events("task-clock"), &child);
        kernel.exec(CHILD);
        kernel.run(Duration::from_millis(100), &[Running { tid: CHILD, ..Running::default() }]);
        let usage = Usage { user: Duration::from_millis(user_ms), ..Usage::default() };
        counters
            .unwrap()
            .finish(Some(&End::Exited(Exit { status: Default::default(), usage })))
            .notes()
    };
    assert!(notes(105).is_empty());
    assert!(notes(300)[0].reason.contains("children are missing"));
}

fn on_golden_cove(options: &Options) -> Report {
    let machine = Machine::from_model("sapphirerapids").unwrap();
    let kernel = Simulated::new(1).with_pmu(GoldenCove::new(8));
    let counters =
        Attached::open(kernel.clone(), &machine, options, &AttachPoints::of_child(CHILD));
    kernel.exec(CHILD);
    kernel.run(Duration::from_millis(12), &[Running { tid: CHILD, ..Running::default() }]);
    counters.unwrap().finish(None)
}

fn dominant(report: &Report) -> Vec<(&str, f64)> {
    let marked = report.metrics.iter().filter(|metric| metric.is_dominant);
    marked.map(|metric| (metric.name.as_str(), metric.value.unwrap().round())).collect()
}

#[test]
fn the_top_down_tree_marks_its_dominant_branch_down_to_the_level_asked_for() {
    let level =
        |level| on_golden_cove(&Options { topdown: Topdown::Level(level), ..Options::default() });
    assert_eq!((level(1).metrics.len(), dominant(&level(1))), (4, vec![("retiring", 40.0)]));
    assert_eq!(dominant(&level(2)), [("retiring", 40.0), ("light_operations", 35.0)]);
    let last = json!(level(2))["metrics"][11].clone();
    assert_eq!(
        [&last["level"], &last["parent"], &last["dominant"]],
        [&json!(2), &json!("retiring"), &json!(true)]
    );

    let group =
        on_golden_cove(&Options { metrics: vec!["TopdownL2".into()], ..Options::default() });
    assert_eq!((group.metrics.len(), dominant(&group)), (12, dominant(&level(2))));
    let part =
        Options { metrics: vec!["frontend_bound,backend_bound".into()], ..Options::default() };
    assert_eq!(dominant(&on_golden_cove(&part)), []);
}

#[test]
fn an_overview_has_the_tree_only_where_the_pmu_gives_it() {
    let options = Options { topdown: Topdown::WhereAvailable, ..Options::default() };
    let report = on_golden_cove(&options);
    assert_eq!((report.rows.len(), report.metrics.len(), dominant(&report).len()), (8, 12, 2));
    let report = count(&two_sockets().0, &options, &AttachPoints::of_child(CHILD), &[(3, 0)]);
    assert_eq!((report.rows.len(), report.metrics.len(), report.notes().len()), (8, 0, 0));
}
