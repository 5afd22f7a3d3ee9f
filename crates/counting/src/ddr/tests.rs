//! `ddr` on a simulated kernel whose PMU is the i.MX9 model
//! under a model of Linux's driver, traps included.

use std::path::Path;
use std::time::Duration;

use hwtally_events::{Machine, NamedEvent};
use hwtally_format::attr::{Attr, AttrFlags};
use hwtally_imx9_ddr::model::{KernelDriver, Refusal, Signal};
use hwtally_imx9_ddr::{Config, Counter, Encoding, Event, Soc};
use hwtally_linux::counting::{self, Schedule, Session};
use hwtally_linux::simulation::{CorePmu, Pmu, Simulated};
use hwtally_linux::{AttachPoint, AttachPoints, Errno, Subject};
use serde_json::Value;

use super::{Masters, Options, TrafficMeter};
use crate::watch::scripted;

/// AXI ID, then beats of 32 bytes read and written in each microsecond.
const TRAFFIC: [(u32, u64, u64); 6] = [
    (0x000, 10, 4),   // A55 core 0
    (0x005, 5, 1),    // A55 core 5
    (0x010, 20, 10),  // NPU
    (0x020, 100, 30), // GPU
    (0x290, 0, 5),    // camera
    (0x2f0, 15, 0),   // display
];
const READ: f64 = 150.0 * 32e6;
const WRITTEN: f64 = 50.0 * 32e6;

struct DdrPmu {
    soc: Soc,
    encoding: Encoding,
    driver: KernelDriver,
    scheduled: Vec<(Config, Counter)>,
    now: Duration,
    /// Whether there is traffic at this time.
    is_busy: fn(Duration) -> bool,
}

fn config(attr: &Attr) -> Config {
    Config { config: attr.config, config1: attr.config1, config2: attr.config2 }
}

impl DdrPmu {
    fn plant(&mut self, microseconds: u64) {
        let mut reference = |number: u8, times: u64| {
            let event = Event::named(self.soc, &format!("ddrc_pm_{number}")).unwrap();
            self.driver.signal(Signal::Event(event), times * microseconds);
        };
        // On the i.MX95 these events are no measure of traffic, so there they give a wrong answer.
        let skew = if self.soc == Soc::Imx93 { 1 } else { 3 };
        for (number, times) in
            [(0, 300), (2, 1), (3, 6), (4, 2), (5, 12), (6, 3), (7, 18), (8, 4), (9, 24)]
        {
            reference(number, times * skew);
        }
        for (id, reads, writes) in TRAFFIC {
            self.driver.signal(Signal::ReadBeat { id }, reads * microseconds);
            self.driver.signal(Signal::WriteBeat { id }, writes * microseconds);
        }
    }
}

impl Pmu for DdrPmu {
    fn claims(&self, attr: &Attr) -> bool {
        attr.kind == 10
    }

    /// As in Linux, whether the group fits is not checked here.
    fn accepts(&self, attr: &Attr, place: &AttachPoint, _: &[Attr]) -> Result<(), Errno> {
        let excludes =
            AttrFlags::EXCLUDE_USER | AttrFlags::EXCLUDE_KERNEL | AttrFlags::EXCLUDE_GUEST;
        let refused = place.subject != Subject::Everything || attr.flags.intersects(excludes);
        if refused { Err(Errno::INVAL) } else { Ok(()) }
    }

    fn fits(&self, _: u32, events: &[Attr]) -> bool {
        let mut driver = KernelDriver::new(self.soc, self.encoding);
        events.iter().all(|attr| match driver.add(config(attr)) {
            Ok(_) => true,
            Err(Refusal::Busy) => false,
            Err(refusal) => panic!("{refusal}"),
        })
    }

    fn count(&mut self, cpu: u32, events: &[Attr], time: Duration) -> Vec<u64> {
        if cpu != 0 {
            return Vec::new();
        }
        if !self.scheduled.iter().map(|(config, _)| *config).eq(events.iter().map(config)) {
            self.scheduled.drain(..).for_each(|(_, counter)| self.driver.remove(counter));
            let added = events.iter().map(config).map(|one| (one, self.driver.add(one).unwrap()));
            self.scheduled = added.collect();
        }
        self.driver.signal(Signal::Event(Event::CYCLES), time.as_micros() as u64);
        if (self.is_busy)(self.now) {
            self.plant(time.as_micros() as u64);
        }
        self.now += time;
        self.scheduled.iter().map(|(_, counter)| self.driver.take(*counter)).collect()
    }
}

struct Board {
    machine: Machine,
    kernel: Simulated,
}

impl Board {
    fn saved(name: &str) -> Option<Self> {
        Self::saved_with(name, |_| true)
    }

    fn saved_with(name: &str, is_busy: fn(Duration) -> bool) -> Option<Self> {
        let folder =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/machines").join(name);
        if !folder.exists() {
            assert!(std::env::var_os("CI").is_none(), "CI must provide ../shared");
            eprintln!("skipped: needs ../shared");
            return None;
        }
        let soc = if name == "imx95" { Soc::Imx95 } else { Soc::Imx93 };
        let encoding = if name.contains("early") { Encoding::Early } else { Encoding::Extended };
        let (driver, now) = (KernelDriver::new(soc, encoding), Duration::ZERO);
        let pmu = DdrPmu { soc, encoding, driver, scheduled: Vec::new(), now, is_busy };
        let machine = Machine::from_folder(&folder).unwrap();
        Some(Self { machine, kernel: Simulated::new(1).with_pmu(pmu) })
    }

    /// A machine with these PMUs, on which an event with code n happens n + 1 times a microsecond.
    fn with_pmus(pmus: Vec<hwtally_events::Pmu>) -> Self {
        let mut machine = Machine::from_model("imx95").unwrap();
        let kernel = pmus.iter().fold(Simulated::new(2), |kernel, pmu| {
            kernel.with_pmu(CorePmu { kind: pmu.kind, ..CorePmu::new(4) })
        });
        (machine.pmus, machine.online) = (pmus, vec![0, 1]);
        Self { machine, kernel }
    }

    fn meter(&self, options: Options, interval_ms: u64) -> Result<TrafficMeter<Simulated>, String> {
        let interval = Duration::from_millis(interval_ms);
        TrafficMeter::open(self.kernel.clone(), &self.machine, options, interval)
            .map_err(|error| error.to_string())
    }

    fn json(&self, options: Options, interval_ms: u64, end_ms: u64) -> Value {
        let meter = self.meter(options, interval_ms).unwrap();
        scripted(meter, [interval_ms, end_ms], |_, time| self.kernel.run(time, &[]))
    }

    fn error(&self, options: Options) -> String {
        self.meter(options, 20).err().unwrap()
    }
}

const TOTAL: Options =
    Options { masters: Masters::None, data_rate: None, bus_width: None, compatible: "" };
const BY_MASTER: Options = Options { masters: Masters::All, ..TOTAL };

#[track_caller]
fn assert_rates(traffic: &Value, expected: [f64; 2], tolerance: f64) {
    for (direction, expected) in ["read", "write"].into_iter().zip(expected) {
        let found = traffic[direction]["bytes_per_second"].as_f64().unwrap();
        assert!(
            (found - expected).abs() <= expected * tolerance,
            "{expected} expected in {traffic}"
        );
    }
}

#[test]
fn the_planted_traffic_is_recovered_on_each_board() {
    for (name, peak) in [("imx93", 7.466e9), ("imx93-early-driver", 7.466e9), ("imx95", 25.6e9)] {
        let Some(board) = Board::saved(name) else { return };
        let report = board.json(TOTAL, 100, 250);
        let intervals = report["intervals"].as_array().unwrap();
        assert_eq!(Vec::from_iter(intervals.iter().map(|one| &one["end_s"])), [0.1, 0.2, 0.25]);
        intervals.iter().for_each(|interval| assert_rates(interval, [READ, WRITTEN], 1e-9));
        let total = &report["total"];
        assert_eq!(total["read"]["bytes"], 1_200_000_000, "{name}");
        assert_eq!(total["write"]["bytes"], 400_000_000, "{name}");
        assert_eq!(total["write"]["status"], "counted");
        assert!((total["utilisation"].as_f64().unwrap() - 6.4e9 / peak).abs() < 1e-9);
        assert_eq!(report["peak"]["assumed"], true);
        assert!(report["warnings"][0].as_str().unwrap().contains("evaluation board"));
    }
}

#[test]
fn every_master_gets_its_own_traffic() {
    let Some(board) = Board::saved("imx95") else { return };
    let report =
        board.json(Options { data_rate: Some(4000), bus_width: Some(32), ..BY_MASTER }, 340, 340);
    assert_rates(&report["total"], [READ, WRITTEN], 1e-9);
    let masters = report["total"]["masters"].as_array().unwrap();
    assert_eq!(masters.len(), 23);
    for master in masters {
        let beats = match master["name"].as_str().unwrap() {
            "a55" => [15.0, 5.0],
            "npu" => [20.0, 10.0],
            "gpu" => [100.0, 30.0],
            "camera" => [0.0, 5.0],
            "display" => [15.0, 0.0],
            _ => [0.0, 0.0],
        };
        assert_rates(master, beats.map(|beats| beats * 32e6), 1e-9);
        assert_eq!(master["write"]["status"], "scaled");
    }
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1);
    assert!(report["warnings"][0].as_str().unwrap().contains("34 turns"));
}

#[test]
fn a_master_whose_turn_never_came_is_unknown() {
    let Some(board) = Board::saved("imx95") else { return };
    let report = board.json(BY_MASTER, 1000, 30);
    let writes = report["total"]["masters"].as_array().unwrap().iter().map(|one| &one["write"]);
    let unknown = writes.filter(|flow| flow["bytes"].is_null() && flow["status"] == "not-counted");
    assert!(unknown.count() >= 19);
}

#[test]
fn traffic_that_keeps_step_with_the_turns_does_not_fool_them() {
    let Some(board) = Board::saved_with("imx95", |now| now.as_millis() % 20 < 10) else { return };
    let gpu = &board.json(
        Options { masters: Masters::Named(&["GPU".into(), "gpu".into()]), ..TOTAL },
        1000,
        4000,
    )["total"]["masters"][0];
    assert_rates(gpu, [50.0 * 32e6, 15.0 * 32e6], 0.2);
}

#[test]
fn sharing_the_counters_with_another_program_is_said_and_scaled_for() {
    let Some(board) = Board::saved("imx95") else { return };
    let theirs = Schedule::as_written(&board.machine.resolve(&["imx9_ddr0/cycles/"]).unwrap());
    let places = AttachPoints::of_cpus(vec![0]);
    let other = Session::open(
        board.kernel.clone(),
        &board.machine,
        &theirs,
        &places,
        &counting::Options::default(),
    );
    other.start();
    let report = board.json(TOTAL, 1000, 100);
    assert_rates(&report["total"], [READ, WRITTEN], 1e-9);
    assert_eq!(report["total"]["read"]["coverage"], 0.5);
    assert!(report["warnings"][0].as_str().unwrap().contains("another program"));
}

#[test]
fn what_cannot_be_measured_is_refused_with_its_cause() {
    let (Some(imx93), Some(imx95)) = (Board::saved("imx93"), Board::saved("imx95")) else { return };
    assert!(imx93.error(BY_MASTER).contains("only the masters of"));
    let misspelt = Options { masters: Masters::Named(&["gpus".into()]), ..TOTAL };
    assert!(imx95.error(misspelt).contains("no master 'gpus'"));
    assert!(imx95.error(BY_MASTER).contains("-I 68 or more"));
    let old_kernel = Options { compatible: "fsl,imx95-19x19-evk\0fsl,imx95\0", ..TOTAL };
    assert!(imx93.error(old_kernel).contains("drives its DDR monitor as an i.MX93's"));
    let kernel = imx95.kernel.clone().with_circumstances(|user| user.privileged = false);
    assert!(Board { kernel, ..imx95 }.error(TOTAL).contains("perf_event_paranoid"));
    assert!(Board::with_pmus(Vec::new()).error(TOTAL).contains("no memory-controller PMU"));
}

#[test]
fn intel_channels_and_sockets_are_summed_once() {
    let imc = |name: &str, kind, events: [&str; 2]| {
        let scaled = |name, terms| {
            let mut event = NamedEvent::new(name, terms);
            (event.scale, event.unit) = (Some(6.103515625e-5), "MiB".into());
            event
        };
        hwtally_events::Pmu::new(name, kind)
            .with_cpumask(vec![0, 1])
            .with_formats(&[("event", "config:0-7")])
            .with_events(vec![scaled(events[0], "event=9"), scaled(events[1], "event=4")])
    };
    let cas = ["cas_count_read", "cas_count_write"];
    let board = Board::with_pmus(vec![
        imc("uncore_imc_0", 20, cas),
        imc("uncore_imc_1", 21, cas),
        imc("uncore_imc_free_running_0", 22, ["read", "write"]),
    ]);
    let report = board.json(TOTAL, 1000, 50);
    assert_rates(&report["total"], [4.0 * 640e6, 4.0 * 320e6], 1e-9);
    assert_eq!((&report["peak"], &report["total"]["utilisation"]), (&Value::Null, &Value::Null));
    let half = Options { data_rate: Some(4800), ..TOTAL };
    assert!(board.error(half).contains("both --data-rate and --bus-width"));
}

#[test]
fn granite_rapids_is_measured_with_our_tables_where_sysfs_names_no_events() {
    let Some(Board { machine, .. }) = Board::saved("written-graniterapids-imc") else { return };
    let rate = |attr: &Attr| {
        [(0xcf05, 7), (0xcf06, 3), (0xf005, 4), (0xf006, 1)]
            .into_iter()
            .find(|(code, _)| *code == attr.config)
            .map(|(_, rate)| rate)
    };
    let kernel = Simulated::new(2).with_pmu(CorePmu { kind: 20, rate, ..CorePmu::new(4) });
    assert_rates(&Board { machine, kernel }.json(TOTAL, 50, 50)["total"], [640e6, 320e6], 1e-9);
}

#[test]
fn an_imx93_whose_bandwidth_events_are_disabled_does_not_report_zero() {
    let Some(board) = Board::saved_with("imx93", |_| false) else { return };
    let report = board.json(TOTAL, 50, 100);
    assert!(
        report["total"]["read"]["bytes"].is_null()
            && report["intervals"][0]["write"]["bytes"].is_null()
    );
    assert!(report["warnings"][0].as_str().unwrap().contains("bit 21 of DEBUG19, at 0x4e300f48"));

    let board = Board::saved_with("imx93", |now| now.as_millis() < 50).unwrap();
    assert_eq!(board.json(TOTAL, 50, 100)["intervals"][1]["read"]["bytes"], 0, "it is only idle");
}

#[test]
fn an_imx8_is_measured_only_if_its_bytes_per_count_are_known() {
    let board = |identifier| {
        let names = ["read-cycles", "write-cycles", "axid-read", "axid-write"].into_iter();
        let events =
            names.zip(1..).map(|(name, code)| NamedEvent::new(name, &format!("event={code}")));
        let pmu = hwtally_events::Pmu::new("imx8_ddr0", 20)
            .with_cpumask(vec![0])
            .with_identifier(identifier)
            .with_formats(&[("event", "config:0-7"), ("axi_mask", "config1:16-31")]);
        Board::with_pmus(vec![pmu.with_events(events.collect())])
    };
    assert_rates(&board("i.MX8MM").json(TOTAL, 1000, 10)["total"], [32e6, 48e6], 1e-9);
    assert_rates(&board("i.MX8MP").json(TOTAL, 1000, 10)["total"], [4e6, 5e6], 1e-9);
    assert!(board("i.MX8DXL").error(TOTAL).contains("not known"));
}
