//! Rows for machines and targets that only a simulated kernel can supply here.

use std::time::Duration;

use clap::Parser;
use hwtally_events::{Coverage, CpuPlace, Machine, NamedEvent, Pmu};
use hwtally_linux::AttachPoints;
use hwtally_linux::counting::{Options, Session};
use hwtally_linux::simulation::{CorePmu, Running, Simulated};
use hwtally_linux::target::Scope;
use serde_json::{Value, json};

use super::request::Request;
use super::spots::Spots;
use super::tally::{Run, Tally, View};

const CHILD: u32 = 7;

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: super::Args,
}

/// Runs the child for some milliseconds on each of some CPUs. Every CPU counts a cycle and two
/// instructions a microsecond.
pub(super) fn tally(
    machine: &Machine,
    line: &str,
    places: &AttachPoints,
    stays: &[(u64, u32)],
) -> (super::Args, Tally) {
    let args = Line::parse_from(["stat"].into_iter().chain(line.split(' '))).args;
    let mut kernel = Simulated::new(machine.online.len() as u32);
    for pmu in machine.pmus.iter().filter(|pmu| pmu.core.is_some() || pmu.cpumask().is_some()) {
        let cpus = pmu.cpus().map(<[u32]>::to_vec);
        kernel = kernel.with_pmu(CorePmu { kind: pmu.kind, cpus, ..CorePmu::new(6) });
    }
    let request = Request::of(machine, &args.what, &Scope::Command, Coverage::Threads).unwrap();
    let schedule = request.schedule(&kernel, machine, places);
    let session = Session::open(kernel.clone(), machine, &schedule, places, &Options::default());
    let start = session.start();
    kernel.exec(CHILD);
    for &(millis, cpu) in stays {
        kernel.run(Duration::from_millis(millis), &[Running { tid: CHILD, cpu, cgroup: "web" }]);
    }
    let run = Run { counts: session.between(&start, &session.stop(None)), usage: None };
    let mut spots = Spots::new(machine, args.rows.split());
    spots.learn(places);
    let tally = View { machine, request: &request, rows: &args.rows, spots, all_threads: false }
        .tally(&[run]);
    (args, tally)
}

/// Two sockets, each with one core of two threads.
pub(super) fn two_sockets() -> (Machine, AttachPoints) {
    let mut machine = Machine::from_model("zen3").unwrap();
    machine.set_topology(
        (0..4).map(|cpu| CpuPlace { cpu, package: cpu / 2, die: 0, core: 0 }).collect(),
    );
    (machine, AttachPoints::of_cpus((0..4).collect()))
}

fn column(tally: &Tally, list: &str, key: &str) -> Value {
    json!(tally)[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_hybrid_cpu_has_one_total_and_a_row_for_each_core_type() {
    let machine = Machine::from_model("alderlake").unwrap();
    let [big, small] =
        ["cpu_core", "cpu_atom"].map(|name| machine.pmu(name).unwrap().cpus().unwrap()[0]);
    let stays = [(499, big), (1, small)];
    let (_, tally) =
        tally(&machine, "-e cycles,instructions", &AttachPoints::of_child(CHILD), &stays);
    let events = json!(tally)["events"].clone();
    let row =
        |name: &str| events.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    for (name, value) in
        [("cycles", 500_000), ("cpu_core/cycles/", 499_000), ("cpu_atom/cycles/", 1000)]
    {
        assert_eq!((&row(name)["value"], &row(name)["status"]), (&json!(value), &json!("counted")));
    }
    assert_eq!(column(&tally, "metrics", "value"), json!([2.0, 2.0, 2.0]));
    assert!(tally.finding().ends_with("2.00 instructions per cycle"));
}

#[test]
fn rows_and_metrics_are_split_by_socket() {
    let (machine, places) = two_sockets();
    let (_, tally) = tally(&machine, "--per-socket -e cycles -M ipc", &places, &[(3, 0)]);
    assert_eq!(column(&tally, "events", "socket"), json!([0, 0, 1, 1]));
    assert_eq!(column(&tally, "events", "value"), json!([6000, 12000, 6000, 12000]));
    assert_eq!(column(&tally, "metrics", "value"), json!([2.0, 2.0]));
}

#[test]
fn scaling_is_marked_and_can_be_turned_off() {
    let (machine, _) = two_sockets();
    let events = "-e {r0,r1,r2,r3},{r4,r5,r6,r7}";
    for (flags, value) in [(events.to_owned(), 10_000), (format!("--no-scale {events}"), 5000)] {
        let (_, tally) = tally(&machine, &flags, &AttachPoints::of_child(CHILD), &[(10, 0)]);
        assert_eq!(column(&tally, "events", "value")[0], value);
        assert_eq!(column(&tally, "events", "status")[0], "scaled");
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
    let (_, merged) = tally(&machine, "-e imc/reads/", &places, &[(1, 0)]);
    assert_eq!(column(&merged, "events", "value"), json!([4000.0]));
    assert_eq!(column(&merged, "events", "unit"), json!(["MiB"]));
    let (_, apart) = tally(&machine, "--no-merge -e imc/reads/", &places, &[(1, 0)]);
    assert_eq!(column(&apart, "events", "pmu"), json!(["imc_0", "imc_1"]));
}

#[test]
fn a_whole_cpus_clock_is_not_called_busy_time() {
    let (machine, places) = two_sockets();
    let (_, tally) = tally(&machine, "-e cpu-clock", &places, &[(3, 0)]);
    assert_eq!(column(&tally, "metrics", "name"), json!(["cpus_measured"]));
    assert_eq!(tally.finding(), "3.00 ms elapsed");
}
