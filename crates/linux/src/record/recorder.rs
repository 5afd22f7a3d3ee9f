//! A recording from its start to its end.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use hwtally_events::Machine;
use hwtally_format::attr::{AttrFlags, SampleType, kind};
use hwtally_format::record::misc;
use hwtally_format::spe;
use hwtally_format::write::{Description, Event, Records, Writer, native_records};

use super::binaries::{Binaries, BuildIds};
use super::cpu_watch::CpuWatch;
use super::rings::Rings;
use super::samplers::{Sampler, Samplers};
use super::tally::Inspector;
use super::{Destination, RecordError, Request, Tally, existing, host, opener};
use crate::process::{End, Workload};
use crate::target::thread_name;
use crate::{AttachPoints, Subject};

/// The longest that a record waits in a ring, and so the most that SIGKILL can cost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(200);
/// Records are written once this many bytes wait, so that they are still in the cache.
const FLUSH_SIZE: usize = 1 << 20;

/// Events that are open, and not yet running.
pub struct Recorder {
    samplers: Samplers,
    rings: Rings,
    description: Description,
    places: AttachPoints,
    delay: Duration,
    build_ids: Option<BuildIds>,
}

impl Recorder {
    /// Opens the events of `request` at `places`.
    pub fn open(
        machine: &Machine,
        request: &Request,
        places: &AttachPoints,
    ) -> Result<Self, RecordError> {
        let samplers = opener::open_all(machine, request, places)?;
        let rings = Rings::map(request, &samplers.all)?;
        let description = describe(machine, request, &samplers);
        let Request { delay, build_ids, .. } = *request;
        Ok(Self { samplers, rings, description, places: places.clone(), delay, build_ids })
    }

    /// How what was opened differs from what was asked for. The file gets these too.
    pub fn notes(&self) -> &[String] {
        &self.samplers.notes
    }

    /// The names of the events that take samples.
    pub fn event_names(&self) -> Vec<String> {
        self.samplers.sampling().map(|sampler| sampler.name.clone()).collect()
    }

    /// Writes the header and starts the events, unless they wait for an exec or a delay.
    pub fn start(self, destination: &Destination) -> io::Result<Recording> {
        let begin = if destination.is_pipe() { Writer::pipe } else { Writer::file };
        let writer = destination.file().and_then(|file| begin(file, &self.description));
        let mut recording = Recording {
            output: Output {
                writer: writer?,
                inspector: Inspector::new(&self.description.events),
                binaries: self.build_ids.map(Binaries::new),
            },
            samplers: self.samplers,
            rings: self.rings,
            delay: self.delay,
            kernel_is_hidden: false,
            cpus: CpuWatch::new(),
        };
        // Whatever is mapped after this has its own record, so nothing falls between the two.
        recording.samplers.tracker().switch_on_unless_waiting();
        recording.describe_the_start(&self.places, self.build_ids)?;
        if self.delay.is_zero() {
            recording.samplers.all.iter().for_each(Sampler::switch_on_unless_waiting);
        }
        Ok(recording)
    }
}

fn describe(machine: &Machine, request: &Request, samplers: &Samplers) -> Description {
    let event = |sampler: &Sampler| Event {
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

/// The way to the file.
struct Output {
    writer: Writer<File>,
    inspector: Inspector,
    binaries: Option<Binaries>,
}

impl Output {
    fn put(&mut self, records: &[u8]) -> io::Result<()> {
        for record in native_records(records) {
            self.inspector.inspect(&record);
            if let Some((path, id)) = self.binaries.as_mut().and_then(|b| b.discover(&record)) {
                self.writer.build_id(path, id, misc::USER);
            }
        }
        self.writer.records(records);
        if self.writer.pending() < FLUSH_SIZE { Ok(()) } else { self.writer.flush() }
    }
}

/// A recording under way.
pub struct Recording {
    samplers: Samplers,
    rings: Rings,
    output: Output,
    delay: Duration,
    kernel_is_hidden: bool,
    cpus: CpuWatch,
}

/// How a recording ended.
#[derive(Debug)]
pub struct Outcome {
    /// What ended it. After a failed write, the target may still be running.
    pub end: Result<End, io::Error>,
    /// What was read from the rings.
    pub tally: Tally,
    /// The recording's size in bytes.
    pub size: u64,
    /// The time from the start to the end.
    pub elapsed: Duration,
    /// What else makes it less than it seems. The file has these as notes.
    pub caveats: Vec<String>,
}

impl Recording {
    /// No records yet, to be stamped as the kernel would for the tracking event.
    fn new_records(&self) -> Records {
        let tracker = self.samplers.tracker();
        Records::new(&tracker.attr, tracker.instances.first().map_or(0, |instance| instance.id))
    }

    fn describe_the_start(
        &mut self,
        places: &AttachPoints,
        build_ids: Option<BuildIds>,
    ) -> io::Result<()> {
        let mut records = self.new_records();
        self.rings.describe(&self.samplers.all, &mut records);
        if let Some(sampler) = self.samplers.all.iter().find(|sampler| sampler.writes_aux) {
            let rings_are_per_cpu = 1;
            records.aux_info(spe::AUX_KIND, &[sampler.attr.kind.into(), rings_are_per_cpu]);
        }
        if self.samplers.sampling().any(|s| !s.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)) {
            self.kernel_is_hidden = !existing::describe_kernel(&mut records);
            if let Some(id) = build_ids.and_then(|source| (source.of_kernel)()) {
                self.output.writer.build_id(existing::KERNEL.as_bytes(), id, misc::KERNEL);
            }
        }
        if let Some(id) = build_ids.and_then(|source| (source.of_vdso)()) {
            // perf passes over an entry with no mode. If it took this one, it would look for the
            // vdso in its cache alone, where nothing has put it.
            self.output.writer.build_id(b"[vdso]", id, 0);
        }
        let data = self.samplers.tracker().attr.flags.contains(AttrFlags::MMAP_DATA);
        for pid in processes(places) {
            if places.awaits_exec {
                records.task(pid, pid).comm(thread_name(pid).unwrap_or_default());
            } else {
                existing::describe_process(&mut records, pid, data);
            }
        }
        self.output.put(records.as_bytes())?;
        self.output.writer.flush()
    }

    /// Copies the rings to the file until `workload`, which must have been released, ends.
    ///
    /// `at_end` is called at that moment, before the file is finished.
    pub fn follow(
        mut self,
        workload: &mut Workload,
        at_end: impl FnOnce(&End),
    ) -> Result<Outcome, RecordError> {
        let started = Instant::now();
        let end = self.copy_until_the_end(workload, started)?.inspect(at_end);
        let elapsed = started.elapsed();
        self.samplers.all.iter().for_each(Sampler::switch_off);
        self.cpus.look();
        let finished = end.and_then(|end| Ok((end, self.finish()?)));
        Ok(Outcome {
            size: finished.as_ref().map_or(0, |(_, size)| *size),
            end: finished.map(|(end, _)| end),
            caveats: self.caveats(),
            tally: self.output.inspector.tally,
            elapsed,
        })
    }

    /// The inner error is a write that failed.
    fn copy_until_the_end(
        &mut self,
        workload: &mut Workload,
        started: Instant,
    ) -> Result<io::Result<End>, RecordError> {
        let mut pending_delay = Some(self.delay).filter(|delay| !delay.is_zero());
        loop {
            let until_start = pending_delay.map(|delay| delay.saturating_sub(started.elapsed()));
            let timeout = until_start.map_or(FLUSH_INTERVAL, |wait| wait.min(FLUSH_INTERVAL));
            if let Some(end) = workload.poll(Some(timeout), &[self.rings.alarm()])? {
                return Ok(Ok(end));
            }
            if pending_delay.take_if(|delay| *delay <= started.elapsed()).is_some() {
                self.samplers.all.iter().for_each(Sampler::switch_on);
            }
            if let Err(error) = self.drain() {
                return Ok(Err(error));
            }
            if pending_delay.is_none() {
                // SPE stops when its ring is full, and does not restart by itself.
                self.samplers.all.iter().filter(|s| s.writes_aux).for_each(Sampler::switch_on);
            }
            self.cpus.look_now_and_then();
        }
    }

    fn drain(&mut self) -> io::Result<()> {
        let found = self.rings.drain(|records| self.output.put(records))?;
        let mut aux = self.new_records();
        self.rings.drain_aux(&mut aux);
        self.output.put(aux.as_bytes())?;
        if found {
            self.output.writer.finish_round();
        }
        self.output.writer.flush()
    }

    fn finish(&mut self) -> io::Result<u64> {
        self.drain()?;
        // The kernel reports a loss only ahead of the next record that fits, if there is one.
        let tally = &self.output.inspector.tally;
        let (times, unreported) = (tally.times, self.samplers.lost().saturating_sub(tally.lost));
        if unreported > 0 {
            let mut records = self.new_records();
            self.output.put(records.time(times.map_or(0, |t| t.1)).lost(unreported).as_bytes())?;
        }
        if let Some((first, last)) = times {
            self.output.writer.sample_times(first, last);
        }
        self.caveats().iter().for_each(|caveat| self.output.writer.note(caveat));
        self.output.writer.finish()
    }

    fn caveats(&self) -> Vec<String> {
        let tally = &self.output.inspector.tally;
        let mut caveats = tally.caveats();
        if self.kernel_is_hidden && tally.kernel_samples > 0 {
            let remedy = "record as root, or lower kernel.kptr_restrict";
            caveats
                .push(format!("the kernel's addresses are hidden, so it has no names; {remedy}"));
        }
        caveats.extend(self.cpus.caveat());
        caveats
    }
}

/// The processes that may turn up in samples and that are already there.
fn processes(places: &AttachPoints) -> BTreeSet<u32> {
    let mut pids = BTreeSet::new();
    for subject in &places.subjects {
        match subject {
            Subject::Thread { pid, .. } => pids.insert(*pid),
            Subject::Everything | Subject::Cgroup(_) => return existing::all_processes(),
        };
    }
    pids
}
