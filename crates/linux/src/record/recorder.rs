//! A recording from its start to its end.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::attr::{AttrFlags, SampleType, kind};
use hwtally_format::spe;
use hwtally_format::write::{Description, Event, Records};

use super::children::UnsampledChildren;
use super::hotplug::Hotplug;
use super::rings::Rings;
use super::samplers::{Sampler, Samplers};
use super::statistics::Inspector;
use super::{RecordError, RecordSink, Request, RingKernel, Statistics, host, opener, synthesize};
use crate::process::End;
use crate::target::{all_processes, thread_name};
use crate::{AttachPoints, Kernel, Subject};

/// The longest that a record waits in a ring, and so the most that SIGKILL can cost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(200);
/// The rings are read this soon at first, and then less and less often. Most files are mapped at
/// the start, and those of a container can be opened only while it runs.
const FIRST_INTERVAL: Duration = Duration::from_millis(5);
const HOTPLUG_INTERVAL: Duration = Duration::from_millis(100);

/// Open events and their rings.
pub struct Recorder<K: RingKernel> {
    kernel: K,
    samplers: Samplers<K>,
    rings: Rings<K>,
    description: Description,
    places: AttachPoints,
    delay: Duration,
    inspector: Inspector,
    hotplug: Hotplug,
    children: UnsampledChildren,
    has_descendants: bool,
    /// The private words of the `AUXTRACE_INFO` record.
    spe_info: Option<Vec<u64>>,
    kernel_is_hidden: bool,
}

/// How a recording ended.
#[derive(Debug)]
pub struct Outcome {
    /// What ended it. After the sink has failed, the target may still be running.
    pub end: io::Result<End>,
    /// What was read from the rings.
    pub statistics: Statistics,
    /// The time from the start to the end.
    pub elapsed: Duration,
    /// What the recording lacks besides lost samples. The sink was given these too.
    pub warnings: Vec<String>,
}

impl<K: RingKernel> Recorder<K> {
    /// Opens the events of `request` at `places`, disabled.
    pub fn open(
        kernel: &K,
        machine: &Machine,
        request: &Request,
        places: &AttachPoints,
    ) -> Result<Self, RecordError> {
        let samplers = opener::open_all(kernel, machine, request, places)?;
        let description = describe(machine, request, &samplers);
        Ok(Self {
            kernel: kernel.clone(),
            rings: Rings::map(kernel, request, &samplers.all)?,
            inspector: Inspector::new(&description.events),
            spe_info: spe_info(machine, &samplers),
            children: UnsampledChildren::default(),
            has_descendants: false,
            samplers,
            description,
            places: places.clone(),
            delay: request.delay,
            hotplug: Hotplug::new(kernel),
            kernel_is_hidden: false,
        })
    }

    /// The events as they were opened, the machine, and notes on how they differ from the request.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Adds a note to the description.
    pub fn note(&mut self, note: String) {
        self.description.notes.push(note);
    }

    /// Says that the events were opened on all the descendants that may be measured, so that any
    /// that have started since have inherited them.
    pub fn assume_descendants(&mut self) {
        self.has_descendants = true;
    }

    /// Gives `sink` records for what is already running, and enables the events, unless they wait
    /// for an exec or a delay.
    pub fn start(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        // Whatever is mapped after this has its own record, so nothing falls between the two.
        if self.samplers.tracker().needs_enabling() {
            self.samplers.tracker().enable(&self.kernel);
        }
        if self.places.follows_threads() && !self.places.awaits_exec {
            self.children = UnsampledChildren::of(processes(&self.places));
            if self.has_descendants {
                // The newest may have started before the tracker did, and so need describing.
                self.places = AttachPoints::of_processes(self.children.adopt_allowed());
            }
        }
        let records = self.synthesize();
        sink.records(self.inspector.inspect(records.as_bytes()))?;
        sink.end_round()?;
        if self.delay.is_zero() {
            self.enable(Sampler::needs_enabling);
        }
        Ok(())
    }

    fn enable(&self, wanted: fn(&Sampler<K>) -> bool) {
        self.samplers.all.iter().filter(|s| wanted(s)).for_each(|s| s.enable(&self.kernel));
    }

    /// No records yet, to be stamped as the kernel would for the tracking event.
    fn new_records(&self) -> Records {
        let tracker = self.samplers.tracker();
        Records::new(&tracker.attr, tracker.instances.first().map_or(0, |instance| instance.id))
    }

    fn synthesize(&mut self) -> Records {
        let mut records = self.new_records();
        self.rings.describe(&self.samplers.all, &mut records);
        if let Some(words) = &self.spe_info {
            records.aux_info(spe::AUX_KIND, words);
        }
        if self.samplers.sampling().any(|s| !s.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)) {
            self.kernel_is_hidden = !synthesize::describe_kernel(&mut records);
        }
        let data = self.samplers.tracker().attr.flags.contains(AttrFlags::MMAP_DATA);
        for pid in processes(&self.places) {
            if self.places.awaits_exec {
                records.task(pid, pid).comm(thread_name(pid).unwrap_or_default());
            } else {
                synthesize::describe_process(&mut records, pid, data);
            }
        }
        records
    }

    /// Copies the rings to `sink` until `workload`, which must have been released, ends.
    ///
    /// `at_end` is called at that moment, before the sink is finished.
    pub fn run(
        mut self,
        workload: &mut K::Workload,
        sink: &mut impl RecordSink,
        at_end: impl FnOnce(&End),
    ) -> Result<Outcome, RecordError> {
        let started = self.kernel.now();
        let end = self.copy_until_the_end(workload, sink, started)?.inspect(at_end);
        let elapsed = self.kernel.now() - started;
        self.samplers.all.iter().for_each(|sampler| sampler.disable(&self.kernel));
        self.hotplug.check(&self.kernel);
        let end = end.and_then(|end| self.drain_last(sink).map(|()| end));
        let (warnings, statistics) = (self.warnings(), self.inspector.statistics);
        let end = end.and_then(|end| sink.finish(&statistics, &warnings).map(|()| end));
        Ok(Outcome { end, statistics, elapsed, warnings })
    }

    /// The inner error is the sink's.
    fn copy_until_the_end(
        &mut self,
        workload: &mut K::Workload,
        sink: &mut impl RecordSink,
        started: Duration,
    ) -> Result<io::Result<End>, RecordError> {
        let mut enable_at = (!self.delay.is_zero()).then_some(started + self.delay);
        let mut hotplug_checked = started;
        loop {
            let until_enabled = enable_at.map(|at| at.saturating_sub(self.kernel.now()));
            let interval =
                ((self.kernel.now() - started) / 4).clamp(FIRST_INTERVAL, FLUSH_INTERVAL);
            let timeout = until_enabled.map_or(interval, |wait| wait.min(interval));
            if let Some(end) = self.kernel.poll(&self.rings.poller, workload, timeout)? {
                return Ok(Ok(end));
            }
            let now = self.kernel.now();
            if enable_at.take_if(|at| *at <= now).is_some() {
                self.enable(|_| true);
            }
            if let Err(error) = self.drain(sink) {
                return Ok(Err(error));
            }
            if enable_at.is_none() {
                // SPE stops when its ring is full, and does not restart by itself.
                self.enable(|sampler| sampler.writes_aux);
            }
            if now - hotplug_checked >= HOTPLUG_INTERVAL {
                self.hotplug.check(&self.kernel);
                hotplug_checked = now;
            }
        }
    }

    fn drain(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        self.rings.drain(|records| sink.records(self.inspector.inspect(records)))?;
        let mut aux = self.new_records();
        self.rings.drain_aux(&mut aux);
        sink.records(self.inspector.inspect(aux.as_bytes()))?;
        sink.end_round()
    }

    fn drain_last(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        self.drain(sink)?;
        // The kernel reports a loss only ahead of the next record that fits, if there is one.
        let Statistics { times, lost, .. } = self.inspector.statistics;
        let unreported = self.samplers.lost(&self.kernel).saturating_sub(lost);
        let mut records = self.new_records();
        if unreported > 0 {
            records.time(times.map_or(0, |(_, last)| last)).lost(unreported);
        }
        sink.records(self.inspector.inspect(records.as_bytes()))
    }

    fn warnings(&self) -> Vec<String> {
        let statistics = &self.inspector.statistics;
        let mut warnings = statistics.warnings();
        if self.kernel_is_hidden && statistics.kernel_samples > 0 {
            let remedy = "record as root, or lower kernel.kptr_restrict";
            warnings
                .push(format!("the kernel's addresses are hidden, so it has no names; {remedy}"));
        }
        warnings.extend(self.hotplug.warning());
        warnings.extend(self.children.warning());
        warnings
    }
}

fn describe<K: Kernel>(
    machine: &Machine,
    request: &Request,
    samplers: &Samplers<K>,
) -> Description {
    let event = |sampler: &Sampler<K>| Event {
        name: sampler.name.clone(),
        attr: sampler.attr,
        ids: sampler.instances.iter().map(|instance| instance.id).collect(),
    };
    let events: Vec<Event> = samplers.all.iter().map(event).collect();
    let any_has = |field| events.iter().any(|event| event.attr.sample_type.contains(field));
    let mut features = host::features(machine);
    if any_has(SampleType::PHYS_ADDR) {
        host::add_memory_blocks(&mut features);
    }
    if any_has(SampleType::BRANCH_STACK) {
        features.branch_stack();
    }
    if let Some(clock) = request.sampling.clock {
        host::add_clock(&mut features, clock);
    }
    let mut notes = [&request.notes[..], &samplers.notes].concat();
    let tracepoints = events.iter().filter(|event| event.attr.kind == kind::TRACEPOINT);
    let (ids, names): (BTreeSet<_>, Vec<_>) =
        tracepoints.map(|event| (event.attr.config, event.name.as_str())).unzip();
    if !ids.is_empty() {
        match machine.tracefs().ok().and_then(|tracefs| host::tracing_data(tracefs, &ids, &names)) {
            Some(data) => features.tracing_data(&data),
            None => notes.push("tracefs could not be read, so tracepoints have no formats".into()),
        }
    }
    let groups = samplers.groups.clone();
    Description { events, groups, features, notes, compression: request.compression }
}

/// Names each CPU's design, which decides what its data sources mean.
fn spe_info<K: Kernel>(machine: &Machine, samplers: &Samplers<K>) -> Option<Vec<u64>> {
    let sampler = samplers.all.iter().find(|sampler| sampler.writes_aux)?;
    let midrs = host::midrs(machine);
    Some(spe::aux_info(sampler.attr.kind, midrs.first().map_or(0, |(_, midr)| *midr), &midrs))
}

/// The processes that may turn up in samples and that are already there.
fn processes(places: &AttachPoints) -> BTreeSet<u32> {
    let mut pids = BTreeSet::new();
    for subject in &places.subjects {
        match subject {
            Subject::Thread { pid, .. } => pids.insert(*pid),
            Subject::Everything | Subject::Cgroup(_) => return all_processes(),
        };
    }
    pids
}
