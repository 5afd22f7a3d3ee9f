//! Chooses how to sample memory accesses.

use std::fmt;

use hwtally_events::{CpuId, Design, Machine, Pmu};
use hwtally_format::attr::SampleType;
use hwtally_format::data_source::ibs_reports_hitm;
use hwtally_format::{MEMORY_SOURCE_NOTE, spe::decodes_sources};

use super::sampling::SPE_PMU;
use super::{Rate, RecordError, Recorder, Request, RingKernel, Sampling, all_registers, host};
use crate::AttachPoints;

/// Prime, so that it does not keep step with the program's own timers.
const INFERENCE_HZ: u64 = 1999;
/// A timer's interrupt goes through the hypervisor, and can then take 35 µs.
const GUEST_INFERENCE_HZ: u64 = 401;
/// Enough to rule out false sharing.
const FIRST_SAMPLES: u64 = 480;
/// Enough for pointers that the function has spilled, and for the caller of a library's lock.
const INFERENCE_STACK: u32 = 512;

/// Where samples of memory accesses come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Intel's precise event-based sampling.
    Pebs,
    /// AMD's instruction-based sampling.
    Ibs,
    /// Arm's Statistical Profiling Extension.
    Spe,
    /// POWER's marked instructions.
    PowerMarked,
    /// A timer and the registers, from which the report works out addresses.
    Inference,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pebs => "Intel PEBS",
            Self::Ibs => "AMD IBS",
            Self::Spe => "Arm SPE",
            Self::PowerMarked => "POWER marked events",
            Self::Inference => "inference from timer samples and registers",
        })
    }
}

/// Which accesses are of interest. A source that cannot filter gives more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wish {
    /// Loads.
    pub loads: bool,
    /// Stores.
    pub stores: bool,
    /// Leave out loads that took fewer cycles than this.
    pub latency: u16,
    /// Ask for physical addresses, which takes privilege. Only they name a cache line for certain.
    pub physical: bool,
}

/// A source, and how to record from it.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The source.
    pub source: Source,
    /// Arguments for `-e`.
    pub events: Vec<String>,
    /// What the samples must hold, and for inference their rate.
    pub sampling: Sampling,
}

/// The sources that may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    /// Hardware if it works, and else inference.
    Any,
    /// The same, if the hardware shows when another core held the line, as `c2c` needs.
    AnyWithSnoops,
    /// PEBS, IBS, SPE or marked events.
    Hardware,
    /// Timer samples.
    Inference,
}

/// Opens the best source that works, with a note that names it. `request` adds the caller's
/// settings to a choice.
pub fn open<K: RingKernel>(
    kernel: &K,
    machine: &Machine,
    places: &AttachPoints,
    (allowed, wish): (Allowed, Wish),
    request: impl Fn(Choice) -> Result<Request, RecordError>,
) -> Result<Recorder<K>, RecordError> {
    let attempt = |choice: Choice, why: &str| {
        let note = format!("{MEMORY_SOURCE_NOTE}{}{why}", choice.source);
        let mut request = request(choice)?;
        request.notes.insert(0, note);
        Recorder::open(kernel, machine, &request, places)
    };
    if allowed == Allowed::Inference {
        return attempt(inference(machine), "");
    }
    let why_not = match hardware(machine, wish) {
        None if machine.guest => "this virtual machine exposes no PEBS, IBS or SPE".to_owned(),
        None => "this machine has no PEBS, IBS, SPE or marked events".to_owned(),
        Some(Choice { source, .. })
            if allowed == Allowed::AnyWithSnoops && !reports_snoops(machine, source) =>
        {
            format!("on this CPU, {source} does not show when another core held a cache line")
        }
        Some(choice) => {
            let source = choice.source;
            let mut opened = attempt(choice, "");
            // Older kernels give SPE's physical addresses only to CAP_PERFMON, at any paranoia.
            if opened.is_err()
                && wish.physical
                && let Some(choice) = hardware(machine, Wish { physical: false, ..wish })
            {
                opened = attempt(choice, " (without physical addresses, which the kernel refuses)");
            }
            match opened {
                Ok(recorder) => return Ok(recorder),
                Err(error) => format!("{source} is there, but hwtally {error}").replace('\n', "; "),
            }
        }
    };
    if allowed == Allowed::Hardware {
        return Err(RecordError::NoMemorySource(why_not));
    }
    attempt(inference(machine), &format!(" ({why_not})"))
}

fn reports_snoops(machine: &Machine, source: Source) -> bool {
    match (source, machine.cpu) {
        (Source::Ibs, CpuId::X86 { family, model, .. }) => ibs_reports_hitm(family, model),
        (Source::Spe, _) => host::midrs(machine).iter().any(|(_, midr)| decodes_sources(*midr)),
        _ => true,
    }
}

/// The hardware source that `machine` has, if any. The kernel may still refuse it.
pub fn hardware(machine: &Machine, wish: Wish) -> Option<Choice> {
    let on_cores = |events: fn(&Pmu, Wish) -> Vec<String>| {
        machine.core_pmus().flat_map(|pmu| events(pmu, wish)).collect::<Vec<_>>()
    };
    let spe_pmus = machine.pmus.iter().filter(|pmu| pmu.name.starts_with(SPE_PMU));
    let candidates = [
        (Source::Pebs, on_cores(pebs)),
        (Source::Ibs, machine.pmu("ibs_op").map(|pmu| ibs(pmu, wish)).into_iter().collect()),
        (Source::Spe, spe_pmus.map(|pmu| spe(pmu, wish)).collect()),
        (Source::PowerMarked, on_cores(power_marked)),
    ];
    let (source, events) = candidates.into_iter().find(|(_, events)| !events.is_empty())?;
    let mut sampling = addresses();
    sampling.is_adaptive = true;
    sampling.fields.set(SampleType::PHYS_ADDR, wish.physical);
    Some(Choice { source, events, sampling })
}

/// What to keep of an event that knows about memory.
pub fn addresses() -> Sampling {
    let fields = SampleType::ADDR | SampleType::DATA_SRC | SampleType::WEIGHT | SampleType::CPU;
    Sampling { fields, data_mappings: true, ..Sampling::default() }
}

/// What works on any machine, and for any user.
pub fn inference(machine: &Machine) -> Choice {
    let sampling = Sampling {
        rate: Some(Rate::Frequency(if machine.guest { GUEST_INFERENCE_HZ } else { INFERENCE_HZ })),
        is_adaptive: true,
        first_samples: FIRST_SAMPLES,
        fields: SampleType::CPU,
        user_registers: all_registers(machine.arch),
        user_stack: INFERENCE_STACK,
        // The clock that JIT compilers stamp their code with.
        clock: Some(libc::CLOCK_MONOTONIC),
        data_mappings: true,
        ..Sampling::default()
    };
    Choice { source: Source::Inference, events: vec!["cpu-clock:u".to_owned()], sampling }
}

fn design(pmu: &Pmu) -> Design {
    pmu.core.map_or(Design::Unknown, |core| core.design)
}

/// `pp`, where perf has `P`: that would settle for samples without addresses where a hypervisor
/// shows the events and withholds PEBS.
fn pebs(pmu: &Pmu, wish: Wish) -> Vec<String> {
    if !matches!(design(pmu), Design::Intel(_)) || pmu.cap("max_precise") == Some("0") {
        return Vec::new();
    }
    let (name, mut events) = (&pmu.name, Vec::new());
    if wish.loads && pmu.event("mem-loads").is_some() {
        let loads = format!("{name}/mem-loads,ldlat={}/pp", wish.latency);
        events.push(match pmu.event("mem-loads-aux") {
            Some(_) => format!("{{{name}/mem-loads-aux/,{loads}}}"),
            None => loads,
        });
    }
    if wish.stores && pmu.event("mem-stores").is_some() {
        events.push(format!("{name}/mem-stores/pp"));
    }
    events
}

/// Since Linux 6.14, `swfilt` lets the kernel drop its own samples, which IBS cannot leave out.
/// The latency filter, which Zen 5 brought, also drops every store.
fn ibs(pmu: &Pmu, wish: Wish) -> String {
    let filters =
        pmu.format("ldlat").is_some() && !wish.stores && (128..=2048).contains(&wish.latency);
    let swfilt = pmu.format("swfilt").map(|_| "swfilt=1".to_owned());
    let terms = swfilt.into_iter().chain(filters.then(|| format!("ldlat={}", wish.latency)));
    format!("ibs_op/{}/", terms.collect::<Vec<_>>().join(","))
}

fn spe(pmu: &Pmu, wish: Wish) -> String {
    let switches = [
        ("ts_enable", true),
        ("jitter", true),
        ("pa_enable", wish.physical),
        ("load_filter", wish.loads),
        ("store_filter", wish.stores),
    ];
    let on = switches.iter().filter(|(_, on)| *on).map(|(term, _)| format!("{term}=1"));
    let latency = wish.loads.then(|| format!("min_latency={}", wish.latency));
    format!("{}/{}/", pmu.name, on.chain(latency).collect::<Vec<_>>().join(","))
}

/// POWER8 has one event for both directions.
fn power_marked(pmu: &Pmu, wish: Wish) -> Vec<String> {
    let wanted = [("mem-loads", wish.loads), ("mem-stores", wish.stores), ("mem_access", true)];
    let usable = |(event, wanted): &&(&str, bool)| {
        *wanted && matches!(design(pmu), Design::Power(_)) && pmu.event(event).is_some()
    };
    wanted.iter().filter(usable).map(|(event, _)| format!("{}/{event}/", pmu.name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: Wish = Wish { loads: true, stores: true, latency: 30, physical: false };

    /// Also checks that the machine's own parser takes what was chosen.
    #[track_caller]
    fn chosen(machine: &Machine, wish: Wish) -> Option<(Source, String)> {
        let choice = hardware(machine, wish)?;
        let groups = machine.resolve(&choice.events).unwrap();
        assert!(groups.iter().flat_map(|group| &group.events).all(|e| e.encoding().is_some()));
        Some((choice.source, choice.events.join(" ")))
    }

    fn model(name: &str) -> Machine {
        Machine::from_model(name).unwrap()
    }

    #[test]
    fn intel_gets_pebs_with_the_extra_leader_only_on_cores_that_need_it() {
        let events = |name| chosen(&model(name), BOTH).filter(|c| c.0 == Source::Pebs).unwrap().1;
        assert_eq!(events("skylake"), "cpu/mem-loads,ldlat=30/pp cpu/mem-stores/pp");
        assert_eq!(
            events("sapphirerapids"),
            "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/pp} cpu/mem-stores/pp"
        );
        let hybrid = events("alderlake");
        assert!(hybrid.contains("{cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=30/pp}"));
        assert!(hybrid.contains("cpu_atom/mem-loads,ldlat=30/pp cpu_atom/mem-stores/pp"));
    }

    #[test]
    fn a_guest_that_is_denied_pebs_has_no_hardware_source() {
        let mut guest = model("skylake");
        let without_pebs = |pmu: Pmu| pmu.with_caps(&[("max_precise", "0")]);
        guest.pmus = guest.pmus.into_iter().map(without_pebs).collect();
        assert_eq!(chosen(&guest, BOTH), None);
    }

    #[test]
    fn amd_gets_ibs_where_the_kernel_shows_it() {
        let mut zen = model("zen4");
        zen.pmus.retain(|pmu| !pmu.name.starts_with("ibs"));
        assert_eq!(chosen(&zen, BOTH), None);
        zen.pmus.push(Pmu::new("ibs_op", 11).with_formats(&[("ldlat", "config1:0-11")]));
        let events = |stores, latency| chosen(&zen, Wish { stores, latency, ..BOTH }).unwrap();
        assert_eq!(events(true, 256), (Source::Ibs, "ibs_op//".to_owned()));
        assert_eq!(events(false, 256).1, "ibs_op/ldlat=256/");
        assert_eq!(events(false, 30).1, "ibs_op//");
    }

    #[test]
    fn arm_gets_spe_with_the_filters_that_were_wished_for() {
        let mut neoverse = model("neoverse-n1");
        neoverse.pmus.retain(|pmu| !pmu.name.starts_with(SPE_PMU));
        assert_eq!(chosen(&neoverse, BOTH), None);
        neoverse.pmus.push(Pmu::new("arm_spe_0", 12).with_formats(&[
            ("ts_enable", "config:0"),
            ("pa_enable", "config:1"),
            ("jitter", "config:16"),
            ("load_filter", "config:33"),
            ("store_filter", "config:34"),
            ("min_latency", "config2:0-11"),
        ]));
        let events = |wish| chosen(&neoverse, wish).filter(|c| c.0 == Source::Spe).unwrap().1;
        assert_eq!(
            events(BOTH),
            "arm_spe_0/ts_enable=1,jitter=1,load_filter=1,store_filter=1,min_latency=30/"
        );
        assert_eq!(
            events(Wish { loads: false, physical: true, ..BOTH }),
            "arm_spe_0/ts_enable=1,jitter=1,pa_enable=1,store_filter=1/"
        );
    }

    #[test]
    fn power_gets_its_marked_events() {
        let marked = |events: &str| Some((Source::PowerMarked, events.to_owned()));
        assert_eq!(chosen(&model("power10"), BOTH), marked("cpu/mem-loads/ cpu/mem-stores/"));
        assert_eq!(
            chosen(&model("power9"), Wish { stores: false, ..BOTH }),
            marked("cpu/mem-loads/")
        );
        assert_eq!(chosen(&model("power8"), BOTH), marked("cpu/mem_access/"));
    }
}
