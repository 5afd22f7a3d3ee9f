//! A recording from its start to its end.

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::attr::AttrFlags;
use hwtally_format::record::RecordKind;
use hwtally_format::spe;
use hwtally_format::write::{Description, Records, native_records};

use super::adaptive::Adapter;
use super::children::UnsampledChildren;
use super::description::{describe, spe_info};
use super::hotplug::Hotplug;
use super::rings::Rings;
use super::samplers::{Sampler, Samplers};
use super::statistics::Inspector;
use super::{RecordError, RecordSink, Request, RingKernel, Statistics, Step, opener, synthesize};
use crate::control::{Command, Control};
use crate::process::End;
use crate::target::{all_processes, thread_name};
use crate::{AttachPoints, Subject};

/// The longest that a record waits in a ring, and so the most that SIGKILL can cost.
const FLUSH_INTERVAL: Duration = Duration::from_millis(200);
/// The rings are read this soon at first, and then less and less often. Most files are mapped at
/// the start, and those of a container can be opened only while it runs.
const FIRST_INTERVAL: Duration = Duration::from_millis(5);
const HOTPLUG_INTERVAL: Duration = Duration::from_millis(100);

/// Tells the user what a command has done.
type Announce = fn(&str);

/// Open events and their rings.
pub struct Recorder<K: RingKernel> {
    kernel: K,
    samplers: Samplers<K>,
    rings: Rings<K>,
    description: Description,
    places: AttachPoints,
    /// How long after the start sampling is enabled, unless it is enabled then or by a command.
    delay: Option<Duration>,
    is_enabled: bool,
    control: Option<(Control, Announce)>,
    is_stopping: bool,
    adapter: Option<Adapter>,
    /// The losses that earlier parts have reported.
    lost_earlier: u64,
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
        let mut inspector = Inspector::new(&description.events);
        inspector.new_processes =
            (request.has_parts && places.follows_threads()).then(BTreeSet::new);
        let adapt = || Adapter::new(kernel, &samplers, places.subjects.len());
        Ok(Self {
            adapter: request.sampling.is_adaptive.then(adapt),
            kernel: kernel.clone(),
            rings: Rings::map(kernel, request, &samplers.all)?,
            inspector,
            spe_info: spe_info(machine, &samplers),
            children: UnsampledChildren::default(),
            has_descendants: false,
            samplers,
            description,
            places: places.clone(),
            delay: Some(request.delay).filter(|delay| !delay.is_zero()),
            is_enabled: request.starts_at_once(),
            control: None,
            is_stopping: false,
            lost_earlier: 0,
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

    /// Takes commands from `control`, and gives `announce` a line on each.
    pub fn obey(&mut self, control: Control, announce: fn(&str)) {
        if let Some(fd) = control.fd() {
            // What cannot be watched, such as a file, is still read after each round.
            let _ = self.kernel.watch(&self.rings.poller, fd);
        }
        self.control = Some((control, announce));
    }

    /// Says that the events were opened on all the descendants that may be measured, so that any
    /// that have started since have inherited them.
    pub fn assume_descendants(&mut self) {
        self.has_descendants = true;
    }

    /// Gives `sink` records for what is already running, and enables the events, unless they wait
    /// for an exec or a delay.
    pub fn start(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        // Once the target runs, this thread may not get another turn until a ring has overflowed.
        self.kernel.hasten();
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
        let records = self.synthesize(processes(&self.places));
        sink.records(self.inspector.inspect(records.as_bytes()))?;
        sink.end_round()?;
        if self.is_enabled {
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

    fn synthesize(&mut self, pids: BTreeSet<u32>) -> Records {
        let mut records = self.new_records();
        self.rings.describe(&self.samplers.all, &mut records);
        if let Some(words) = &self.spe_info {
            records.aux_info(spe::AUX_KIND, words);
        }
        if self.samplers.sampling().any(|s| !s.attr.flags.contains(AttrFlags::EXCLUDE_KERNEL)) {
            self.kernel_is_hidden = !synthesize::describe_kernel(&mut records);
        }
        let data = self.samplers.tracker().attr.flags.contains(AttrFlags::MMAP_DATA);
        for pid in pids {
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
        self.places.awaits_exec = false;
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
        let mut enable_at = self.delay.map(|delay| started + delay);
        let mut hotplug_checked = started;
        loop {
            let until_enabled = enable_at.map(|at| at.saturating_sub(self.kernel.now()));
            let interval =
                ((self.kernel.now() - started) / 4).clamp(FIRST_INTERVAL, FLUSH_INTERVAL);
            let sooner = [until_enabled, self.adapter.as_ref().and_then(Adapter::interval)];
            let timeout = sooner.into_iter().flatten().fold(interval, Duration::min);
            if let Some(end) = self.kernel.poll(&self.rings.poller, workload, timeout)? {
                return Ok(Ok(end));
            }
            let now = self.kernel.now();
            if enable_at.take_if(|at| *at <= now).is_some() {
                self.set_enabled(None, true);
            }
            self.take_commands(workload);
            if let Err(error) = self.round(workload, sink) {
                return Ok(Err(error));
            }
            if self.is_enabled {
                // SPE stops when its ring is full, and does not restart by itself.
                self.enable(|sampler| sampler.writes_aux);
            }
            if now - hotplug_checked >= HOTPLUG_INTERVAL {
                self.hotplug.check(&self.kernel);
                hotplug_checked = now;
            }
        }
    }

    fn round(&mut self, workload: &mut K::Workload, sink: &mut impl RecordSink) -> io::Result<()> {
        self.drain(sink, |_| {})?;
        match sink.next_step() {
            Step::Continue => {}
            Step::Switch => self.switch_part(sink)?,
            Step::Stop => self.stop(workload),
        }
        Ok(())
    }

    fn stop(&mut self, workload: &mut K::Workload) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            self.set_enabled(None, false);
            self.kernel.stop(workload);
        }
    }

    /// Switches the sampling events, or those called `name`. False if there are none.
    fn set_enabled(&mut self, name: Option<&str>, is_on: bool) -> bool {
        let is_meant = |sampler: &&Sampler<K>| match name {
            // The kernel's fallback may have added a modifier to the name.
            Some(name) => {
                sampler.name == name || sampler.name.rsplit_once(':').unzip().0 == Some(name)
            }
            None => sampler.name != opener::TRACKER && !sampler.is_standby,
        };
        let meant = Vec::from_iter(self.samplers.all.iter().filter(is_meant));
        for sampler in &meant {
            if is_on { sampler.enable(&self.kernel) } else { sampler.disable(&self.kernel) }
        }
        if name.is_none() || meant.iter().any(|sampler| sampler.writes_aux) {
            self.is_enabled = is_on;
        }
        !meant.is_empty()
    }

    /// The lines are perf's, since scripts wait for them.
    fn take_commands(&mut self, workload: &mut K::Workload) {
        /// A controller that never pauses must not keep the rings from being read.
        const MOST_IN_A_ROUND: usize = 256;
        let Some((mut control, announce)) = self.control.take() else { return };
        for _ in 0..MOST_IN_A_ROUND {
            let Some(command) = control.next_command() else { break };
            match &command {
                Command::Enable(name) | Command::Disable(name) => {
                    let is_on = matches!(command, Command::Enable(_));
                    let state = if is_on { "enabled" } else { "disabled" };
                    announce(&match (name, self.set_enabled(name.as_deref(), is_on)) {
                        (None, _) => format!("Events {state}"),
                        (Some(name), true) => format!("Event {name} {state}"),
                        (Some(name), false) => format!("failed: can't find '{name}' event"),
                    });
                }
                Command::Stop => self.stop(workload),
                Command::Evlist => self.description.events.iter().for_each(|it| announce(&it.name)),
                Command::Ping => {}
                Command::Unknown(line) => {
                    announce(&format!("'{line}' is not enable, disable, stop, ping or evlist"));
                    continue;
                }
            }
            control.acknowledge();
        }
        self.control = Some((control, announce));
    }

    /// Finishes the sink, and begins the next part with what is running.
    fn switch_part(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        let mut pids = processes(&self.places);
        if let Some(started) = &mut self.inspector.new_processes {
            started.retain(|pid| thread_name(*pid).is_some());
            pids.extend(&*started);
        }
        let mut opening = self.synthesize(pids).as_bytes().to_vec();
        // Reading /proc takes time. What starts or is mapped meanwhile belongs in both parts.
        self.drain(sink, |mut bytes| {
            for record in native_records(bytes) {
                let whole;
                (whole, bytes) = bytes.split_at(record.size());
                if let RecordKind::FORK | RecordKind::COMM | RecordKind::MMAP2 = record.kind {
                    opening.extend_from_slice(whole);
                }
            }
        })?;
        let (warnings, statistics) = (self.warnings(), self.inspector.take_statistics());
        self.lost_earlier += statistics.lost;
        sink.finish(&statistics, &warnings)?;
        sink.records(self.inspector.inspect(&opening))?;
        sink.end_round()
    }

    fn drain(&mut self, sink: &mut impl RecordSink, mut also: impl FnMut(&[u8])) -> io::Result<()> {
        let kept = self
            .adapter
            .as_mut()
            .map(|it| it.round(&self.kernel, &self.samplers, &mut self.rings, sink));
        let mut pass = |records: &[u8]| {
            also(records);
            sink.records(self.inspector.inspect(records))
        };
        match kept {
            Some(records) => pass(records)?,
            None => self.rings.drain(pass)?,
        }
        let mut aux = self.new_records();
        self.rings.drain_aux(&mut aux);
        sink.records(self.inspector.inspect(aux.as_bytes()))?;
        sink.end_round()
    }

    fn drain_last(&mut self, sink: &mut impl RecordSink) -> io::Result<()> {
        self.drain(sink, |_| {})?;
        // The kernel reports a loss only ahead of the next record that fits, if there is one.
        let Statistics { times, lost, .. } = self.inspector.statistics;
        let unreported = self.samplers.lost(&self.kernel).saturating_sub(self.lost_earlier + lost);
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
