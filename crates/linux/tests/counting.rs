//! Counting on a simulated kernel, where every event has a known rate: `rN` happens N + 1 times a
//! microsecond, cycles once and instructions twice.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::attr::{Attr, AttrFlags, kind};
use hwtally_linux::counting::{Counts, Options, Reason, Schedule, Session, Status};
use hwtally_linux::simulation::{CorePmu, Running, Simulated};
use hwtally_linux::target::Cgroup;
use hwtally_linux::{AttachPoint, AttachPoints, Fallbacks, Privilege, Refusal, Subject, open};

const CHILD: u32 = 7;
const NINE: &str = "r10,r11,r12,r13,r14,r15,r16,r17,r18";

struct Rig {
    kernel: Simulated,
    machine: Machine,
    places: AttachPoints,
}

impl Rig {
    fn new(pmu: CorePmu) -> Self {
        let mut machine = Machine::from_model("zen3").unwrap();
        machine.nmi_watchdog = Some(false);
        Self {
            kernel: Simulated::new(4).with_pmu(pmu),
            machine,
            places: AttachPoints::of_child(CHILD),
        }
    }

    /// Returns a big and a small CPU with it.
    fn hybrid(counters: usize) -> (Self, [u32; 2]) {
        let machine = Machine::from_model("alderlake").unwrap();
        let pmus = ["cpu_core", "cpu_atom"].map(|name| machine.pmu(name).unwrap());
        let mut kernel = Simulated::new(machine.online.len() as u32);
        for pmu in pmus {
            let cpus = pmu.cpus().map(<[u32]>::to_vec);
            kernel = kernel.with_pmu(CorePmu { kind: pmu.kind, cpus, ..CorePmu::new(counters) });
        }
        let cpus = pmus.map(|pmu| pmu.cpus().unwrap()[0]);
        (Self { kernel, machine, places: AttachPoints::of_child(CHILD) }, cpus)
    }

    fn written(&self, list: &str) -> Schedule {
        Schedule::as_written(&self.machine.resolve(&[list]).unwrap())
    }

    fn planned(&self, list: &str) -> Schedule {
        let groups = self.machine.resolve(&[list]).unwrap();
        Schedule::planned(&self.kernel, &self.machine, &groups, &self.places)
    }

    /// Runs the child for some milliseconds on each of some CPUs.
    fn count(&self, schedule: &Schedule, stays: &[(u64, u32)]) -> Counts {
        let options = Options::default();
        let session =
            Session::open(self.kernel.clone(), &self.machine, schedule, &self.places, &options);
        let start = session.start();
        self.kernel.exec(CHILD);
        for &(millis, cpu) in stays {
            self.kernel
                .run(Duration::from_millis(millis), &[Running { tid: CHILD, cpu, cgroup: "web" }]);
        }
        session.between(&start, &session.stop(None))
    }

    fn rerun(&self, schedule: &Schedule) -> (Counts, usize) {
        let (mut waiting, mut results) = (schedule.runs(), Vec::new());
        while !waiting.is_empty() {
            let run = waiting.remove(0);
            let counts = self.count(&run, &[(10, 0)]);
            waiting.extend(run.further_runs(&counts));
            results.push(counts);
        }
        let (runs, mut whole) = (results.len(), results.remove(0));
        results.into_iter().for_each(|later| whole.complete_with(later));
        (whole, runs)
    }
}

#[track_caller]
fn assert_nine(counts: &Counts, millis: u64, status: Status) {
    for (event, rate) in (0..9).zip(0x11..) {
        let reading = counts.reading(event);
        assert_eq!(
            (reading.value, reading.status),
            (Some(rate * millis * 1000), status),
            "{event}"
        );
    }
}

fn attr(kind: u32, config: u64) -> Attr {
    Attr { kind, config, ..Attr::default() }
}

#[test]
fn more_events_than_counters_are_packed_and_scaled() {
    let rig = Rig::new(CorePmu::new(6));
    let schedule = rig.planned(NINE);
    assert_eq!(schedule.groups.len(), 2);
    assert_nine(&rig.count(&schedule, &[(20, 0)]), 20, Status::Scaled);
}

#[test]
fn the_watchdogs_counter_is_planned_around_and_named() {
    let mut rig = Rig::new(CorePmu { taken: 1, ..CorePmu::new(6) });
    rig.machine.nmi_watchdog = Some(true);
    let schedule = rig.planned(NINE);
    assert!(schedule.notes[0].contains("5 of the 6") && schedule.notes[0].contains("NMI watchdog"));
    assert_nine(&rig.count(&schedule, &[(20, 0)]), 20, Status::Scaled);
}

#[test]
fn a_small_virtual_machine_is_found_out_by_trying() {
    let mut rig = Rig::new(CorePmu::new(2));
    rig.machine.guest = true;
    let schedule = rig.planned(NINE);
    assert!(schedule.notes[0].contains("2 of the 6") && schedule.notes[0].contains("virtual"));
    assert_eq!(schedule.groups.len(), 5);
    assert_nine(&rig.count(&schedule, &[(20, 0)]), 20, Status::Scaled);
}

#[test]
fn a_group_that_opens_but_never_runs_has_no_value() {
    let rig = Rig::new(CorePmu { taken: 1, ..CorePmu::new(2) });
    let reading = rig.count(&rig.written("{r1,r2}"), &[(5, 0)]).reading(0);
    assert_eq!((reading.value, reading.reason), (None, Some(Reason::NeverScheduled)));

    let reason = rig.count(&rig.planned("{r1,r2}"), &[(5, 0)]).reading(0).reason.unwrap();
    assert!(matches!(reason, Reason::Unplannable { remedy: Some(_), .. }), "{reason:?}");
}

#[test]
fn the_member_too_many_is_named_unless_the_group_is_weak() {
    let rig = Rig::new(CorePmu::new(2));
    let counts = rig.count(&rig.written("{r1,r2,r3}"), &[(4, 0)]);
    assert_eq!(counts.reading(1).value, Some(12_000));
    assert_eq!(counts.reading(2).reason, Some(Reason::Refused(Refusal::GroupTooLarge)));

    let counts = rig.count(&rig.written("{r1,r2,r3}:W"), &[(4, 0)]);
    assert_eq!((counts.reading(2).value, counts.reading(2).status), (Some(16_000), Status::Scaled));
}

#[test]
fn a_pinned_event_without_a_counter_has_no_value() {
    let rig = Rig::new(CorePmu::new(1));
    let counts = rig.count(&rig.written("r1:D,r2:D"), &[(4, 0)]);
    assert_eq!(counts.reading(0).value, Some(8000));
    assert_eq!(counts.reading(1).reason, Some(Reason::Evicted));
}

#[test]
fn reruns_scale_nothing_even_where_the_plan_could_not_foresee_it() {
    let rig = Rig::new(CorePmu::new(4));
    let (counts, runs) = rig.rerun(&rig.planned(NINE));
    assert_eq!(runs, 3);
    assert_nine(&counts, 10, Status::Counted);
    assert_nine(&rig.rerun(&rig.written(NINE)).0, 10, Status::Counted);
}

#[test]
fn time_on_another_core_type_is_not_taken_for_multiplexing() {
    let (rig, [big, small]) = Rig::hybrid(6);
    let counts = rig.count(&rig.planned("instructions"), &[(499, big), (1, small)]);
    let mut parts = [0, 1].map(|event| counts.reading(event).value);
    parts.sort();
    assert_eq!(parts, [Some(2000), Some(998_000)]);
    let total = counts.total([0, 1]);
    assert_eq!((total.value, total.status), (Some(1_000_000), Status::Counted));

    let counts = rig.count(&rig.planned("cpu_atom/r1/"), &[(5, big)]);
    assert_eq!((counts.reading(0).value, counts.reading(0).status), (Some(0), Status::Counted));
}

#[test]
fn multiplexing_on_one_core_type_is_scaled_to_the_time_spent_there() {
    let (rig, [big, small]) = Rig::hybrid(1);
    let counts = rig.count(&rig.written("cpu_core/r1/,cpu_core/r2/"), &[(10, big), (30, small)]);
    assert_eq!((counts.reading(1).value, counts.reading(1).status), (Some(30_000), Status::Scaled));
}

#[test]
fn whole_cpus_get_only_their_own_core_types_events() {
    let (mut rig, [big, _]) = Rig::hybrid(6);
    rig.places = AttachPoints::of_cpus(vec![big]);
    let counts = rig.count(&rig.planned("cycles"), &[(3, big)]);
    assert_eq!(counts.total([0, 1]).value, Some(3000));
    assert!((0..2).any(|event| counts.reading(event).reason == Some(Reason::NoCpu)));
}

#[test]
fn a_cgroup_counts_only_while_it_runs() {
    let mut rig = Rig::new(CorePmu::new(6));
    let cgroup = |name| Subject::Cgroup(Cgroup::at(name, &std::env::temp_dir()).unwrap());
    rig.places = AttachPoints {
        subjects: vec![cgroup("web"), cgroup("db")],
        ..AttachPoints::of_cpus(vec![0, 1])
    };
    let mut schedule = rig.written("cycles,cycles");
    (schedule.groups[0].subject, schedule.groups[1].subject) = (Some(0), Some(1));
    let counts = rig.count(&schedule, &[(3, 0), (2, 1), (4, 2)]);
    assert_eq!([0, 1].map(|event| counts.reading(event).value), [Some(5000), Some(0)]);
}

#[test]
fn an_uncore_pmu_is_read_once_and_owns_up_to_seeing_everything() {
    let mut rig = Rig::new(CorePmu { kind: 20, ..CorePmu::new(4) });
    let uncore = hwtally_events::Pmu::new("ddr", 20).with_formats(&[("event", "config:0-7")]);
    rig.machine.pmus.push(uncore.with_cpumask(vec![2]));
    let reading = rig.count(&rig.planned("ddr/event=4/"), &[(2, 0)]).reading(0);
    assert_eq!((reading.value, reading.reason), (Some(10_000), Some(Reason::WholeSystem)));

    rig.places = AttachPoints::of_cpus(rig.machine.online.clone());
    let reading = rig.count(&rig.planned("ddr/event=4/"), &[(2, 0)]).reading(0);
    assert_eq!((reading.value, reading.reason), (Some(10_000), None));
}

#[test]
fn an_ordinary_user_gets_user_space_and_no_false_zeros() {
    let mut rig = Rig::new(CorePmu::new(6));
    rig.kernel = rig.kernel.with_circumstances(|now| now.privileged = false);
    let counts = rig.count(&rig.planned("cycles,cpu-migrations,task-clock,cycles:k"), &[(2, 0)]);
    let paranoid = Refusal::Paranoid { level: 2, needs: Privilege::Kernel };
    assert_eq!(counts.reading(0).reason, Some(Reason::UserOnly(paranoid.clone())));
    assert_eq!(counts.reading(1).value, None);
    assert_eq!(counts.reading(2).reason, None);
    assert_eq!(counts.reading(3).reason, Some(Reason::Refused(paranoid)));
}

#[test]
fn causes_of_refusal_are_told_apart() {
    let cycles = attr(kind::HARDWARE, 0);
    let why = |kernel: &Simulated, attr: &Attr, place: &AttachPoint| {
        open(kernel, attr, Fallbacks { less_precise: false, ..Fallbacks::ALL }, place, None).err()
    };
    let (me, cpu) = (AttachPoint::THIS_THREAD, |cpu| AttachPoint {
        subject: Subject::Everything,
        cpu: Some(cpu),
    });
    let rate = |attr: &Attr| (attr.config == 0).then_some(1);
    let with_pmu = || Simulated::new(2).with_pmu(CorePmu { rate, ..CorePmu::new(2) });
    let user = |level| {
        with_pmu().with_circumstances(|now| (now.privileged, now.paranoid) = (false, Some(level)))
    };

    let guest =
        Simulated::new(1).with_circumstances(|now| (now.guest, now.privileged) = (true, false));
    assert_eq!(why(&guest, &cycles, &me), Some(Refusal::NoCorePmu { guest: true }));
    assert_eq!(why(&with_pmu(), &attr(kind::HARDWARE, 3), &me), Some(Refusal::Unsupported));
    assert_eq!(why(&with_pmu(), &cycles, &cpu(2)), Some(Refusal::CpuOffline { cpu: 2 }));
    let container = user(4).with_circumstances(|now| now.seccomp = true);
    assert_eq!(why(&container, &cycles, &me), Some(Refusal::Seccomp));
    let paranoid = |level, needs| Some(Refusal::Paranoid { level, needs });
    assert_eq!(why(&user(4), &cycles, &me), paranoid(4, Privilege::AnyEvent));
    assert_eq!(why(&user(2), &cycles, &cpu(0)), paranoid(2, Privilege::WholeCpus));
    let mut precise = cycles;
    precise.set_precise_ip(2);
    assert_eq!(why(&with_pmu(), &precise, &me), Some(Refusal::NotPrecise { level: 2 }));
}

#[test]
fn the_best_precise_level_is_found_without_giving_up_anything_else() {
    let kernel = Simulated::new(1).with_pmu(CorePmu { precise: 1, ..CorePmu::new(2) });
    let mut wanted = Attr { flags: AttrFlags::EXCLUDE_GUEST, ..attr(kind::HARDWARE, 0) };
    wanted.set_precise_ip(3);
    let opened = open(&kernel, &wanted, Fallbacks::ALL, &AttachPoint::THIS_THREAD, None).unwrap();
    wanted.set_precise_ip(1);
    assert_eq!(opened.attr, wanted);
}

#[test]
fn a_packages_event_is_read_once_and_a_level_is_not_differenced() {
    let mut rig = Rig::new(CorePmu::new(6));
    let seat = |cpu| hwtally_events::CpuPlace { cpu, package: cpu / 2, die: 0, core: cpu };
    rig.machine.set_topology((0..4).map(seat).collect());
    let mut schedule = rig.written("cycles,cycles");
    (schedule.events[0].event.per_package, schedule.events[1].event.snapshot) = (true, true);
    let places = AttachPoints::of_cpus((0..4).collect());
    let session =
        Session::open(rig.kernel.clone(), &rig.machine, &schedule, &places, &Options::default());
    session.start();
    let [first, second] = [3, 1].map(|millis| {
        rig.kernel.run(Duration::from_millis(millis), &[]);
        session.snapshot()
    });
    let counts = session.between(&first, &second);
    assert_eq!([0, 1].map(|event| counts.reading(event).value), [Some(2000), Some(16_000)]);
}
