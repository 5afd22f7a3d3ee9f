//! Recording on the simulated kernel, with the rules that real PMUs' drivers have.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as it does")]

mod common;

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use hwtally_events::{CpuId, Machine, Pmu, Vendor};
use hwtally_format::attr::{Attr, AttrFlags, BranchSampleType, SampleType, kind};
use hwtally_format::record::RecordKind;
use hwtally_format::sample::Layout;
use hwtally_format::write::{Description, native_records};
use hwtally_linux::record::memory::{self, Allowed, Choice, Wish};
use hwtally_linux::record::{RecordError, RecordSink, Recorder, Request, Sampling, Statistics};
use hwtally_linux::simulation::{self, CorePmu, Running, Simulated, SimulatedWorkload};
use hwtally_linux::{AttachPoint, AttachPoints, Errno};

/// Above any real pid.
const CHILD: u32 = 1 << 23;
const BOTH: Wish = Wish { loads: true, stores: true, latency: 30, physical: false };

/// A driver's check of an event, given the earlier members of its group.
type Rule = fn(&Attr, &[Attr]) -> Result<(), Errno>;

struct Driver(CorePmu, Rule);

impl simulation::Pmu for Driver {
    fn claims(&self, attr: &Attr) -> bool {
        self.0.claims(attr)
    }

    fn accepts(&self, attr: &Attr, place: &AttachPoint, group: &[Attr]) -> Result<(), Errno> {
        self.0.accepts(attr, place, group).and((self.1)(attr, group))
    }

    fn fits(&self, cpu: u32, events: &[Attr]) -> bool {
        self.0.fits(cpu, events)
    }

    fn count(&mut self, cpu: u32, events: &[Attr], time: Duration) -> Vec<u64> {
        self.0.count(cpu, events, time)
    }
}

fn refuse_if(condition: bool, errno: Errno) -> Result<(), Errno> {
    if condition { Err(errno) } else { Ok(()) }
}

/// Golden Cove.
fn intel(attr: &Attr, group: &[Attr]) -> Result<(), Errno> {
    let (code, samples) = (attr.config & 0xffff, attr.sample_period > 0);
    let has_counting_slots =
        group.first().is_some_and(|a| (a.config, a.sample_period) == (0x400, 0));
    let lacks_aux = group.iter().all(|member| member.config != 0x8203);
    let wants_source = attr.sample_type.contains(SampleType::DATA_SRC);
    refuse_if(attr.precise_ip() > 0 && !samples, Errno::INVAL)?;
    refuse_if(code & 0xf8ff == 0x8000 && (samples || !has_counting_slots), Errno::INVAL)?;
    refuse_if(code == 0x01cd && wants_source && lacks_aux, Errno::NODATA)
}

/// From Linux 6.14 on.
fn ibs(attr: &Attr, _: &[Attr]) -> Result<(), Errno> {
    let swfilt = attr.config2 & 1 != 0;
    refuse_if(attr.flags.contains(AttrFlags::EXCLUDE_GUEST), Errno::INVAL)?;
    refuse_if(attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) && !swfilt, Errno::INVAL)
}

/// A kernel on which `rule` drives each PMU of `machine` that is a core's or can sample memory.
fn kernel(machine: &Machine, rule: Rule) -> Simulated {
    let samples = |pmu: &&Pmu| pmu.core.is_some() || pmu.kind >= 100;
    machine.pmus.iter().filter(samples).fold(
        Simulated::new(machine.online.len() as u32),
        |k, pmu| {
            let cpus = pmu.cpus().map(<[u32]>::to_vec);
            k.with_pmu(Driver(
                CorePmu { kind: pmu.kind, cpus, precise: 3, ..CorePmu::new(8) },
                rule,
            ))
        },
    )
}

fn model(name: &str) -> Machine {
    Machine::from_model(name).unwrap()
}

fn request(machine: &Machine, events: &[impl AsRef<str>], sampling: Sampling) -> Request {
    Request { groups: machine.resolve(events).unwrap(), sampling, ..Request::default() }
}

fn open(
    kernel: &Simulated,
    machine: &Machine,
    events: &str,
    sampling: Sampling,
) -> Result<Recorder<Simulated>, RecordError> {
    let request = request(machine, &[events], sampling);
    Recorder::open(kernel, machine, &request, &AttachPoints::of_child(CHILD))
}

fn open_memory(kernel: &Simulated, machine: &Machine, wanted: (Allowed, Wish)) -> Description {
    let request = |choice: Choice| Ok(request(machine, &choice.events, choice.sampling));
    let recorder = memory::open(kernel, machine, &AttachPoints::of_child(CHILD), wanted, request);
    recorder.unwrap().description().clone()
}

impl RecordSink for Collected {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        self.0.extend_from_slice(records);
        Ok(())
    }

    fn end_round(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &Statistics, _: &[String]) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Collected(Vec<u8>);

/// Runs the child on `cpu` for 100 ms. Gives the samples that the sink got, by their event's name.
fn run(kernel: &Simulated, mut recorder: Recorder<Simulated>, cpu: u32) -> Vec<(String, u64)> {
    let (events, mut sink) = (recorder.description().events.clone(), Collected::default());
    recorder.start(&mut sink).unwrap();
    kernel.exec(CHILD);
    let threads = vec![Running { tid: CHILD, cpu, cgroup: "" }];
    let mut workload = SimulatedWorkload { threads, time: Duration::from_millis(100) };
    let outcome = recorder.run(&mut workload, &mut sink, |_| {}).unwrap();
    let mut counts = BTreeMap::new();
    for record in native_records(&sink.0).filter(|record| record.kind == RecordKind::SAMPLE) {
        let id = record.order.u64(record.body, 0).unwrap();
        let event = events.iter().find(|event| events.len() == 1 || event.ids.contains(&id));
        let event = event.unwrap();
        assert!(Layout::new(&event.attr).parse(&record).is_some());
        *counts.entry(event.name.clone()).or_insert(0) += 1;
    }
    assert_eq!(outcome.statistics.samples, counts.values().sum::<u64>());
    counts.into_iter().collect()
}

/// What 100 ms give at the default rate.
fn all_of(event: &str) -> [(String, u64); 1] {
    [(event.to_owned(), 400)]
}

#[test]
fn a_small_ring_is_drained_when_it_is_half_full() {
    let machine = model("skylake");
    let kernel = kernel(&machine, intel);
    let request = request(&machine, &["cycles"], Sampling::default());
    let request = Request { ring_size: Some(4096), ..request };
    let recorder = Recorder::open(&kernel, &machine, &request, &AttachPoints::of_child(CHILD));
    assert_eq!(run(&kernel, recorder.unwrap(), 1), all_of("cycles"));
}

/// `record -e cycles:u -j any,u`, as AutoFDO and BOLT ask for it.
#[test]
fn branches_are_sampled_where_the_pmu_has_a_branch_stack() {
    let machine = model("skylake");
    let branches = BranchSampleType::ANY | BranchSampleType::USER;
    let sampling = || Sampling { branches, ..Sampling::default() };
    let with_lbr = kernel(&machine, intel);
    let recorder = open(&with_lbr, &machine, "cycles:u", sampling()).unwrap();
    let attr = recorder.description().events[0].attr;
    assert!(attr.sample_type.contains(SampleType::BRANCH_STACK));
    assert!(attr.branch_sample_type.contains(branches));
    assert_eq!(run(&with_lbr, recorder, 0), all_of("cycles:u"));
    let without: Rule = |attr, _| refuse_if(!attr.branch_sample_type.is_empty(), Errno::OPNOTSUPP);
    assert!(open(&kernel(&machine, without), &machine, "cycles:u", sampling()).is_err());
}

#[test]
fn a_delay_leaves_out_exactly_the_start() {
    let machine = model("skylake");
    let kernel = kernel(&machine, intel);
    let request = request(&machine, &["cycles"], Sampling::default());
    let request = Request { delay: Duration::from_millis(75), ..request };
    let recorder = Recorder::open(&kernel, &machine, &request, &AttachPoints::of_child(CHILD));
    assert_eq!(run(&kernel, recorder.unwrap(), 0), [("cycles".to_owned(), 100)]);
}

#[test]
fn in_a_top_down_group_the_first_ordinary_event_samples() {
    let machine = model("sapphirerapids");
    for events in ["{slots,cycles,topdown-retiring}:S", "{topdown-retiring,cycles}:S"] {
        let kernel = kernel(&machine, intel);
        let recorder = open(&kernel, &machine, events, Sampling::default()).unwrap();
        let samples = run(&kernel, recorder, 0);
        assert!(matches!(&samples[..], [(name, 400)] if name.starts_with("cycles")), "{samples:?}");
    }
    let kernel = kernel(&machine, intel);
    let refused = open(&kernel, &machine, "topdown-retiring", Sampling::default());
    let advice = refused.err().unwrap().to_string();
    open(&kernel, &machine, advice.split('\'').nth(2).unwrap(), Sampling::default()).unwrap();
}

#[test]
fn mem_loads_gets_the_leader_that_it_needs() {
    let machine = model("sapphirerapids");
    for events in ["cpu/mem-loads/pp", "{cpu/mem-loads-aux/,cpu/mem-loads/}:pp"] {
        let kernel = kernel(&machine, intel);
        let recorder = open(&kernel, &machine, events, memory::addresses()).unwrap();
        assert_eq!(recorder.description().groups[0].members.len(), 2);
        let samples = run(&kernel, recorder, 0);
        let only_loads =
            matches!(&samples[..], [(name, 400)] if name.starts_with("cpu/mem-loads/"));
        assert!(only_loads, "{samples:?}");
    }
}

#[test]
fn a_timer_does_not_stand_in_for_cycles_with_branches() {
    let sampling = Sampling { branches: BranchSampleType::ANY, ..Sampling::default() };
    let refused = open(&Simulated::new(4), &model("skylake"), "cycles", sampling);
    assert!(refused.err().unwrap().to_string().starts_with("cannot sample cycles"));
}

#[test]
fn the_default_event_samples_both_kinds_of_arm_core_before_linux_6_6() {
    let (machine, _folder) = common::big_little();
    for (cpu, pmu_name) in [(0, "armv8_cortex_a55"), (2, "armv8_cortex_a76")] {
        let kernel = machine.core_pmus().fold(Simulated::new(4), |kernel, pmu| {
            let (kind, cpus) = (pmu.kind, pmu.cpus().map(<[u32]>::to_vec));
            kernel.with_pmu(CorePmu { kind, cpus, has_extended_type: false, ..CorePmu::new(4) })
        });
        let recorder = open(&kernel, &machine, "cycles:P", Sampling::default()).unwrap();
        let samples = run(&kernel, recorder, cpu);
        assert!(matches!(&samples[..], [(name, 400)] if name.starts_with(pmu_name)), "{samples:?}");
    }
}

#[test]
fn a_core_type_with_no_cpus_is_not_sampled() {
    for (empty, cpu) in [("cpu_atom", 0), ("cpu_core", 2)] {
        let (machine, _folder) = common::alder_lake_without(empty);
        let kernel = kernel(&machine, intel);
        let memory = open_memory(&kernel, &machine, (Allowed::Hardware, BOTH));
        assert!(memory.events.iter().all(|event| !event.name.contains(empty)));
        let recorder = open(&kernel, &machine, "cycles:P", Sampling::default()).unwrap();
        let samples = run(&kernel, recorder, cpu);
        assert!(matches!(&samples[..], [(name, 400)] if name.contains("cycles")), "{samples:?}");
    }
}

fn zen(model_number: u32) -> Machine {
    let mut zen = model("zen4");
    zen.cpu = CpuId::X86 { vendor: Vendor::Amd, family: 0x19, model: model_number, stepping: 1 };
    zen.pmus.retain(|pmu| !pmu.name.starts_with("ibs"));
    zen.pmus.push(Pmu::new("ibs_op", 100).with_formats(&[("swfilt", "config2:0")]));
    zen
}

#[test]
fn zen_3_gives_levels_by_ibs_and_sharing_by_inference() {
    let source = |model, allowed| {
        let machine = zen(model);
        open_memory(&kernel(&machine, ibs), &machine, (allowed, BOTH)).events[0].attr.kind
    };
    let (milan, vermeer, genoa) = (0x01, 0x21, 0x11);
    assert_eq!(source(milan, Allowed::AnyWithSnoops), kind::SOFTWARE);
    assert_eq!(source(vermeer, Allowed::AnyWithSnoops), kind::SOFTWARE);
    assert_eq!(source(milan, Allowed::Any), 100);
    assert_eq!(source(genoa, Allowed::AnyWithSnoops), 100);
}

#[test]
fn an_ordinary_user_can_name_ibs_without_its_filter() {
    let machine = zen(0x11);
    let kernel = kernel(&machine, ibs).with_circumstances(|c| c.privileged = false);
    let recorder = open(&kernel, &machine, "ibs_op//", Sampling::default()).unwrap();
    assert_eq!(run(&kernel, recorder, 0), all_of("ibs_op//u"));
}

#[test]
fn spe_does_without_physical_addresses_where_they_need_a_capability() {
    let mut machine = model("neoverse-n1");
    machine.pmus.retain(|pmu| !pmu.name.starts_with("arm_spe"));
    machine.pmus.push(Pmu::new("arm_spe_0", 100).with_formats(&[
        ("ts_enable", "config:0"),
        ("pa_enable", "config:1"),
        ("jitter", "config:16"),
        ("load_filter", "config:33"),
        ("store_filter", "config:34"),
        ("min_latency", "config2:0-11"),
    ]));
    let linux_6_1: Rule =
        |attr, _| refuse_if(attr.kind == 100 && attr.config & 2 != 0, Errno::ACCESS);
    let kernel = kernel(&machine, linux_6_1)
        .with_circumstances(|c| (c.privileged, c.paranoid) = (false, Some(1)));
    let wanted = (Allowed::AnyWithSnoops, Wish { physical: true, ..BOTH });
    let Description { events, notes, .. } = open_memory(&kernel, &machine, wanted);
    assert_eq!((events[0].attr.kind, events[0].attr.config & 2), (100, 0));
    assert!(notes[0].contains("Arm SPE (without physical addresses"), "{notes:?}");
}

/// Sums the samples, and says that each takes `size` bytes on disk.
struct Weighed {
    layout: Layout,
    size: u64,
    by_period: BTreeMap<u64, u64>,
    samples: u64,
}

impl RecordSink for Weighed {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        for record in native_records(records).filter(|record| record.kind == RecordKind::SAMPLE) {
            *self.by_period.entry(self.layout.parse(&record).unwrap().period()).or_default() += 1;
            self.samples += 1;
        }
        Ok(())
    }

    fn end_round(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &Statistics, _: &[String]) -> io::Result<()> {
        Ok(())
    }

    fn stored_bytes(&self) -> Option<u64> {
        Some(self.samples * self.size)
    }
}

/// Records `threads` busy threads as `run` does, and checks that the periods add up to the CPU
/// time, in one event and with no loss.
fn adaptively(cpus: u32, threads: u32, time: Duration, size: u64) -> Weighed {
    let mut machine = model("skylake");
    (machine.online, machine.guest) = ((0..cpus).collect(), true);
    let kernel = Simulated::new(cpus).with_tick((time / 1000).min(Duration::from_millis(200)));
    // The simulated kernel has no inheritance, so one thread stands for all.
    let on_cpu = |cpu| Running { tid: CHILD, cpu, cgroup: "" };
    let mut workload = SimulatedWorkload { threads: (0..threads).map(on_cpu).collect(), time };
    let request = Request {
        ring_size: Some(4 << 20),
        ..request(&machine, &["cpu-clock"], memory::inference(&machine).sampling)
    };
    let places = AttachPoints::of_child(CHILD);
    let mut recorder = Recorder::open(&kernel, &machine, &request, &places).unwrap();
    let [event] = &recorder.description().events[..] else { panic!("more than one event") };
    assert_eq!((event.attr.sample_period, event.ids.len() as u32), (401, 4 * cpus));
    let layout = Layout::new(&event.attr);
    let mut sink = Weighed { layout, size, by_period: BTreeMap::new(), samples: 0 };
    recorder.start(&mut sink).unwrap();
    kernel.exec(CHILD);
    assert_eq!(recorder.run(&mut workload, &mut sink, |_| {}).unwrap().statistics.lost, 0);
    let sampled: u64 = sink.by_period.iter().map(|(period, samples)| period * samples).sum();
    let share = sampled as f64 / (time * threads).as_nanos() as f64;
    assert!((0.95..1.01).contains(&share), "{share}");
    sink
}

#[test]
fn a_run_starts_fast_and_goes_on_at_the_usual_rate() {
    let samples = adaptively(2, 1, Duration::from_secs(1), 200).samples;
    assert!((760..930).contains(&samples), "{samples}");
}

#[test]
fn costly_samples_are_thinned_and_still_stand_for_all_the_time() {
    let samples = adaptively(2, 2, Duration::from_secs(5), 200_000).samples;
    assert!(samples < 3000, "{samples}");
}

#[test]
#[ignore = "115 million samples: minutes in a release build"]
fn an_hour_of_64_threads_takes_under_2_gb() {
    let Weighed { samples, size, .. } = adaptively(64, 64, Duration::from_secs(3600), 250);
    println!("{samples} samples, {} MB", samples * size / 1_000_000);
    assert!(samples * size < 2_000_000_000 && samples < 4_500_000);
}
