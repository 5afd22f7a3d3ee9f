//! `freq` on a fake sysfs and a simulated kernel.

use std::fs;

use hwtally_events::{CpuId, Machine, NamedEvent};
use hwtally_format::attr::Attr;
use hwtally_linux::simulation::{CorePmu, Simulated};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{FrequencyMeter, SourceKind};
use crate::Error;
use crate::watch::scripted;

struct Computer {
    root: TempDir,
    machine: Machine,
    kernel: Simulated,
}

impl Computer {
    fn new(cpus: u32) -> Self {
        let mut machine = Machine::from_model("neoverse-v2").unwrap();
        machine.online = (0..cpus).collect();
        Self { root: TempDir::new().unwrap(), machine, kernel: Simulated::new(cpus) }
    }

    /// Level 20 is 1 GHz and level 60 is 3 GHz. The reference counter ticks at 100 MHz.
    fn with_cppc(cpus: u32) -> Self {
        let computer = Self::new(cpus);
        let levels = [
            ("reference_perf", 2),
            ("lowest_perf", 20),
            ("nominal_perf", 60),
            ("highest_perf", 70),
        ];
        for cpu in 0..cpus {
            for (name, value) in
                levels.into_iter().chain([("lowest_freq", 1000), ("nominal_freq", 3000)])
            {
                computer.set(cpu, &format!("acpi_cppc/{name}"), value);
            }
        }
        computer
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn set(&self, cpu: u32, name: &str, value: impl std::fmt::Display) {
        self.write(&format!("sys/devices/system/cpu/cpu{cpu}/{name}"), format!("{value}\n"));
    }

    fn feedback(&self, cpu: u32, reference: u64, delivered: u64) {
        self.set(cpu, "acpi_cppc/feedback_ctrs", format!("ref:{reference} del:{delivered}"));
    }

    fn meter(&self, cpus: &[u32], source: Option<SourceKind>) -> Result<FrequencyMeter, Error> {
        FrequencyMeter::open(self.kernel.clone(), &self.machine, self.root.path(), cpus, source)
    }

    /// Measures until `end_ms`. `update` writes the files as they are at each millisecond.
    fn json(&self, interval_ms: u64, end_ms: u64, update: impl Fn(u64)) -> Value {
        update(0);
        scripted(
            self.meter(&self.machine.online, None).unwrap(),
            [interval_ms, end_ms],
            |now, time| {
                self.kernel.run(time, &[]);
                update(now.as_millis() as u64);
            },
        )
    }
}

/// One CPU's frequency in MHz, or its reason, in each interval and then in all.
fn history(report: &Value, cpu: usize) -> Value {
    let intervals = report["intervals"].as_array().unwrap().iter().chain([&report["total"]]);
    let entry =
        |cpu: &Value| cpu["hertz"].as_f64().map_or(cpu["reason"].clone(), |hz| json!(hz / 1e6));
    intervals.map(|interval| entry(&interval["cpus"][cpu])).collect()
}

#[test]
fn cppc_survives_wraps_and_tells_them_from_resets_and_idleness() {
    let computer = Computer::with_cppc(7);
    let report = computer.json(1000, 3000, |ms| {
        let at = |megahertz: u64, ms: u64| (100_000 * ms, megahertz * 1000 * ms);
        let (reference, delivered) = at(2500, ms);
        // Wraps at 64 bits, wraps at 32 bits, and never wakes.
        computer.feedback(0, reference.wrapping_sub(150_000_000), delivered.wrapping_sub(1 << 32));
        computer.feedback(1, (reference + 4_200_000_000) % (1 << 32), (delivered + 7) % (1 << 32));
        computer.feedback(2, 1 << 40, 1 << 41);
        // Reset from large values, and from values that would fit in 32 bits.
        for (cpu, start) in [(3, 1 << 40), (4, 1_000_000)] {
            let ((reference, delivered), start) =
                if ms < 1450 { (at(2000, ms), start) } else { (at(2000, ms - 1450), 0) };
            computer.feedback(cpu, start + reference, start + delivered);
        }
        // Awake for a whole second at 1 GHz, then for a quarter of each at 3 GHz.
        let (slow, fast) = (at(1000, ms.min(1000)), at(3000, ms.saturating_sub(1000) / 4));
        computer.feedback(5, 1 + slow.0 + fast.0, 1 + slow.1 + fast.1);
        computer.feedback(6, 1 + reference, 1 + delivered);
        if ms == 500 {
            computer.set(6, "acpi_cppc/feedback_ctrs", "");
        }
    });
    assert_eq!(report["source"], "cppc");
    assert_eq!(history(&report, 0), json!([2500.0, 2500.0, 2500.0, 2500.0]));
    assert_eq!(history(&report, 1), json!([2500.0, 2500.0, 2500.0, 2500.0]));
    assert_eq!(history(&report, 2), json!(["idle", "idle", "idle", "idle"]));
    assert_eq!(history(&report, 3), json!([2000.0, "reset", 2000.0, 2000.0]));
    assert_eq!(history(&report, 4), json!([2000.0, "reset", 2000.0, 2000.0]));
    assert_eq!(history(&report, 5), json!([1000.0, 3000.0, 3000.0, 1666.666667]));
    assert_eq!(history(&report, 6), json!(["unreadable", 2500.0, 2500.0, 2500.0]));
    assert!(report["warnings"][1].as_str().unwrap().contains("CPU 3-4 were reset"));
}

#[test]
fn levels_become_hertz_by_whatever_the_firmware_gives() {
    let at_level_40 = |lowest_freq: u32, nominal_freq: u32| {
        let computer = Computer::with_cppc(1);
        computer.set(0, "acpi_cppc/lowest_freq", lowest_freq);
        computer.set(0, "acpi_cppc/nominal_freq", nominal_freq);
        computer.write(
            "sys/firmware/dmi/entries/4-0/raw",
            [&[0; 0x14][..], &2800u16.to_le_bytes()].concat(),
        );
        history(&computer.json(1000, 100, |ms| computer.feedback(0, 1 + ms, 1 + 20 * ms)), 0)[0]
            .take()
    };
    assert_eq!(at_level_40(400, 2400), 1400.0);
    assert_eq!(at_level_40(2400, 2400), 1600.0);
    assert_eq!(at_level_40(0, 0), 1600.0);
    assert_eq!(at_level_40(0, 3000), 2000.0);
}

#[test]
fn a_scale_that_is_wrong_by_three_times_gives_no_frequency() {
    let computer = Computer::with_cppc(3);
    for cpu in 0..3 {
        computer.set(cpu, "cpufreq/cpuinfo_min_freq", 1_000_000);
        computer.set(cpu, "cpufreq/cpuinfo_max_freq", 3_000_000);
    }
    // At 2.4 GHz by a wrong reference level, either way, and boosted to 3.5 GHz by a right one.
    let update = |ms| {
        (0..3)
            .zip([72, 8, 35])
            .for_each(|(cpu, rate)| computer.feedback(cpu, 1 + ms, 1 + rate * ms))
    };
    let report = computer.json(100, 100, update);
    let totals = [0, 1, 2].map(|cpu| history(&report, cpu)[1].take());
    assert_eq!(totals, [json!("out-of-range"), json!("out-of-range"), json!(3500.0)]);
    assert!(report["warnings"][0].as_str().unwrap().contains("--source cycles"));

    computer.set(0, "acpi_cppc/nominal_freq", 9000);
    let error = computer.meter(&[0], None).err().unwrap().to_string();
    assert!(error.contains("cppc: the firmware's nominal 9000 MHz is outside"), "{error}");
}

#[test]
fn a_cpu_that_is_powered_down_at_the_start_does_not_rule_out_cppc() {
    let computer = Computer::with_cppc(2);
    let update = |ms| {
        (0..if ms < 100 { 1 } else { 2 })
            .for_each(|cpu| computer.feedback(cpu, 1 + ms, 1 + 20 * ms))
    };
    assert_eq!(history(&computer.json(100, 200, update), 1), json!(["unreadable", 2000.0, 2000.0]));
}

#[test]
fn on_x86_an_idle_cpus_tick_average_is_not_taken_for_a_measurement() {
    let mut computer = Computer::new(1);
    computer.machine = Machine::from_model("zen4").unwrap();
    computer.machine.online = vec![0];
    computer.machine.pmus.retain(|pmu| pmu.name != "msr");
    let update = |ms: u64| {
        computer.set(0, "cpufreq/cpuinfo_avg_freq", if ms <= 40 { 4_000_000 } else { 400_000 });
        computer.write("proc/stat", format!("cpu0 {} 0 0 0 0 0 0 0\n", ms.min(40) / 10));
    };
    update(0);
    assert!(computer.meter(&[0], Some(SourceKind::TickAverage)).is_err());
    let mut machine = computer.machine.clone();
    machine.pmus.push(
        hwtally_events::Pmu::new("msr", 20).with_events(vec![NamedEvent::new("aperf", "event=1")]),
    );
    let meter =
        FrequencyMeter::open(computer.kernel.clone(), &machine, computer.root.path(), &[0], None);
    let report = scripted(meter.unwrap(), [100, 200], |now, _| update(now.as_millis() as u64));
    assert_eq!(history(&report, 0), json!([4000.0, "idle", 4000.0]));
}

#[test]
fn aperf_and_mperf_give_the_frequency_and_the_time_awake() {
    let mut computer = Computer::with_cppc(2);
    let events = ["tsc", "aperf", "mperf"].into_iter().zip(0..);
    let events = events.map(|(name, code)| NamedEvent::new(name, &format!("event={code}")));
    let msr = hwtally_events::Pmu::new("msr", 20).with_formats(&[("event", "config:0-63")]);
    computer.machine.pmus.push(msr.with_events(events.collect()));
    let rate = |attr: &Attr| [2000, 800, 500].get(attr.config as usize).copied();
    computer.kernel = Simulated::new(2).with_pmu(CorePmu { kind: 20, rate, ..CorePmu::new(3) });
    let update = |ms| (0..2).for_each(|cpu| computer.feedback(cpu, 1 + ms, 1 + 20 * ms));
    let report = computer.json(10, 10, update);
    assert_eq!(
        (&report["source"], history(&report, 1)),
        (&json!("aperf"), json!([3200.0, 3200.0]))
    );
    assert_eq!(report["total"]["cpus"][0]["awake"], 0.25);

    computer.kernel.clone().with_circumstances(|user| user.privileged = false);
    assert_eq!(computer.json(10, 10, update)["source"], "cppc");
}

#[test]
fn tick_averages_are_sampled_through_the_interval() {
    let computer = Computer::new(1);
    let kilohertz = |ms| if ms <= 40 { 1_000_000 } else { 2_000_000 };
    let report =
        computer.json(100, 100, |ms| computer.set(0, "cpufreq/cpuinfo_avg_freq", kilohertz(ms)));
    assert_eq!(
        (&report["source"], history(&report, 0)),
        (&json!("tick-average"), json!([1600.0, 1600.0]))
    );
}

#[test]
fn cycles_give_a_frequency_only_for_busy_cpus() {
    let mut computer = Computer::new(3);
    computer.kernel =
        Simulated::new(3).with_pmu(CorePmu { rate: |_| Some(1500), ..CorePmu::new(2) });
    let report = computer.json(200, 200, |ms| {
        let line = |(cpu, idle_percent)| {
            format!("cpu{cpu} 1 0 1 {} 5 0 0 0 0 0\n", ms * idle_percent / 1000)
        };
        let lines = [(0, 0), (1, 25), (2, 90)].map(line).concat();
        computer.write("proc/stat", format!("cpu  3 0 3 9 15 0 0 0 0 0\n{lines}intr 5\n"));
    });
    assert_eq!(report["source"], "cycles");
    let first = |cpu| history(&report, cpu)[0].take();
    assert_eq!([first(0), first(1), first(2)], [json!(1500.0), json!(2000.0), json!("too-brief")]);
    assert!(report["warnings"][0].as_str().unwrap().contains("estimates"));
}

#[test]
fn with_no_source_each_gives_its_cause() {
    let mut computer = Computer::with_cppc(1);
    computer.machine.cpu = CpuId::Arm { midr: 0x410f_d460 };
    let error = |cpu, source| computer.meter(&[cpu], source).err().unwrap().to_string();
    for cause in
        ["aperf: ", "cppc: on this Cortex-A510", "erratum 2457168", "tick-average: ", "cycles: "]
    {
        assert!(error(0, None).contains(cause), "{}", error(0, None));
    }
    assert!(!error(0, Some(SourceKind::Cppc)).contains("cycles: "));
    assert!(error(9, None).contains("CPU 9 is offline"));
}
