//! Opens each event on each CPU and thread, and the tracking event for mappings and names.

use std::ffi::CStr;

use hwtally_events::{Arch, Event, Machine};
use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, SampleType};
use hwtally_format::write::Group;

use super::adaptive::ladder::{Ladder, Rates};
use super::fallback::{can_use_cpu_clock, use_cpu_clock, with_user_modifier};
use super::groups::{EventGroup, PlannedGroups, plan_groups, pmu_of};
use super::samplers::{Instance, Sampler, Samplers};
use super::sampling::{Role, is_spe};
use super::{CallGraph, Rate, RecordError, Request};
use crate::diagnosis::dummy;
use crate::{
    AttachPoint, AttachPoints, Fallbacks, Kernel, Refusal, Subject, attr_of, limits, open,
};

/// The name of an event that only tracks.
pub(super) const TRACKER: &str = "dummy:u";
const IBS_SWFILT: u64 = 1;

pub(super) fn open_all<K: Kernel>(
    kernel: &K,
    machine: &Machine,
    request: &Request,
    places: &AttachPoints,
) -> Result<Samplers<K>, RecordError> {
    let PlannedGroups { groups, notes } =
        plan_groups(kernel, machine, &request.groups, !places.follows_threads())?;
    let mut opener = Opener::new(kernel, machine, request, places, &groups);
    opener.opened.notes = notes;
    let points = |group: &EventGroup| opener.places_of(&group.members).len();
    let dummies = usize::from(opener.needs_dummy) * places.subjects.len() * machine.online.len();
    let events = dummies + groups.iter().map(|g| g.members.len() * points(g)).sum::<usize>();
    let rates = opener.ladder_rates(&groups);
    let rungs = rates.as_ref().map_or(0, |rates| (rates.len() - 1) * points(&groups[0]));
    let open_files = limits::reserve_open_files(events + rungs) - rungs as u64;
    // Binaries are held open with up to a quarter of the descriptors.
    let has_room = (open_files + rungs as u64).saturating_mul(2) <= limits::most_open_files();
    opener.rates = rates.filter(|_| has_room);
    let mut result = opener.open_groups(&groups);
    if let Err(RecordError::Refused { refusal: Refusal::OpenFiles { needed, .. }, .. }) =
        &mut result
    {
        *needed = Some(open_files);
    }
    result.map(|()| opener.opened)
}

/// An event to be opened. The fallbacks taken at its first attach point hold for the others.
struct Candidate<'a, K: Kernel> {
    sampler: Sampler<K>,
    fallbacks: Fallbacks,
    filter: Option<&'a CStr>,
}

struct Opener<'a, K: Kernel> {
    kernel: &'a K,
    machine: &'a Machine,
    request: &'a Request,
    places: &'a AttachPoints,
    /// The first event may be off where or when something is mapped, so a dummy event tracks.
    needs_dummy: bool,
    several_events: bool,
    has_spe: bool,
    /// Linux 5.12 brought build ids in `MMAP2` records, and the weight struct.
    since_5_12: bool,
    counts_lost: bool,
    max_sample_rate: Option<u64>,
    /// Those at which the first event is opened, if it gets a ladder.
    rates: Option<Rates>,
    opened: Samplers<K>,
}

impl<'a, K: Kernel> Opener<'a, K> {
    fn new(
        kernel: &'a K,
        machine: &'a Machine,
        request: &'a Request,
        places: &'a AttachPoints,
        groups: &[EventGroup],
    ) -> Self {
        let accepts = |flags, read_format| {
            let attr =
                Attr { read_format, flags: dummy().flags | AttrFlags::DISABLED | flags, ..dummy() };
            kernel.open(&attr, &AttachPoint::THIS_THREAD, None).is_ok()
        };
        let counts_lost = accepts(AttrFlags::BUILD_ID, ReadFormat::LOST);
        let members: Vec<_> = groups.iter().flat_map(|group| &group.members).collect();
        let has_spe = members.iter().any(|(event, _)| is_spe(event));
        let first_can_track = members.first().is_some_and(|(event, role)| {
            *role == Role::Samples
                && event.terms.inherit.or(event.terms.time).is_none()
                && !event.modifiers.pinned
                && own_cpus(machine, event).is_none_or(|cpus| cpus == machine.online)
        });
        let needs_dummy = !first_can_track
            || has_spe
            || !places.follows_threads()
            || !request.samples_throughout();
        Self {
            kernel,
            machine,
            request,
            places,
            needs_dummy,
            several_events: members.len() > 1
                || needs_dummy
                || request.sampling.is_adaptive
                || request.sampling.fields.contains(SampleType::IDENTIFIER),
            has_spe,
            since_5_12: counts_lost || accepts(AttrFlags::BUILD_ID, ReadFormat::empty()),
            counts_lost,
            max_sample_rate: kernel.circumstances().max_sample_rate,
            rates: None,
            opened: Samplers {
                all: vec![],
                groups: vec![],
                notes: vec![],
                tracker: 0,
                ladder: None,
            },
        }
    }

    /// Only a timer gets a ladder: each rung of a hardware event would take a counter. Its samples
    /// must have the recorder's clock, by which the switches are timed.
    fn ladder_rates(&self, groups: &[EventGroup]) -> Option<Rates> {
        let (sampling, [(event, _)]) = (&self.request.sampling, &groups.first()?.members[..])
        else {
            return None;
        };
        let is_suitable = sampling.is_adaptive
            && sampling.clock == Some(libc::CLOCK_MONOTONIC)
            && attr_of(event).is_ok_and(|attr| attr.is_clock())
            && event.terms.period.or(event.terms.freq).is_none()
            && self.request.samples_throughout()
            && self.places.follows_threads();
        let Some(Rate::Frequency(usual)) = sampling.rate.filter(|_| is_suitable) else {
            return None;
        };
        Rates::around(
            usual.min(self.max_sample_rate.unwrap_or(usual)),
            self.max_sample_rate,
            sampling.first_samples,
        )
    }

    /// Opens the rungs above the first sampler. `event` is its attr as it would be with no ladder.
    fn open_upper_rungs(&mut self, group: &EventGroup, event: &Attr) -> Result<(), RecordError> {
        let Some(rates) = self.rates.take() else { return Ok(()) };
        let (slow, first) = (&self.opened.all[0], self.opened.all.len());
        let Attr { sample_period, sample_stack_user, .. } = *event;
        let (name, attr) =
            (slow.name.clone(), Attr { sample_period, sample_stack_user, ..slow.attr });
        for level in 1..rates.len() {
            let mut sampler = Sampler::new(name.clone(), rates.attr(level, &attr));
            sampler.is_standby = rates.is_standby(level);
            let fallbacks = Fallbacks { more_files: true, ..Fallbacks::default() };
            let rung = Candidate { sampler, fallbacks, filter: None };
            self.open_at(vec![rung], &self.places_of(&group.members))?;
        }
        self.opened.ladder = Some(Ladder { rates, attr, upper: first..self.opened.all.len() });
        Ok(())
    }

    fn note(&mut self, note: String) {
        if !self.opened.notes.contains(&note) {
            self.opened.notes.push(note);
        }
    }

    fn open_groups(&mut self, groups: &[EventGroup]) -> Result<(), RecordError> {
        for group in groups {
            match self.open_group(group.name.as_ref(), &group.members) {
                Err(RecordError::Refused { refusal: Refusal::GroupTooLarge, .. })
                    if group.is_weak() =>
                {
                    for (event, _) in group.members.iter().filter(|m| m.1 != Role::Auxiliary) {
                        self.open_group(None, &[(event.clone(), Role::Samples)])?;
                    }
                }
                result => result?,
            }
        }
        if self.opened.all.is_empty() {
            return Err(RecordError::NoCpu);
        }
        if self.needs_dummy {
            self.open_tracker()?;
        }
        let (event, role) = &groups[0].members[0];
        if self.rates.is_some() {
            let attr = self.candidate(event, *role, true)?.sampler.attr;
            self.open_upper_rungs(&groups[0], &attr)?;
        }
        Ok(())
    }

    fn open_group(
        &mut self,
        name: Option<&String>,
        members: &[(Event, Role)],
    ) -> Result<(), RecordError> {
        let mut candidates = Vec::new();
        for (event, role) in members {
            candidates.push(self.candidate(event, *role, candidates.is_empty())?);
        }
        let first = self.opened.all.len();
        if first == 0 && !self.needs_dummy {
            self.make_tracker(&mut candidates[0].sampler.attr);
        }
        if let (0, Some(rates)) = (first, &self.rates) {
            candidates[0].sampler.attr = rates.attr(0, &candidates[0].sampler.attr);
        }
        let places = self.places_of(members);
        if places.is_empty() {
            // A kind of core that -C leaves out.
            return Ok(());
        }
        self.open_at(candidates, &places)?;
        if members.len() > 1 {
            let members = first..first + members.len();
            self.opened.groups.push(Group { name: name.cloned(), members });
        }
        Ok(())
    }

    fn candidate(
        &mut self,
        event: &Event,
        role: Role,
        leads: bool,
    ) -> Result<Candidate<'a, K>, RecordError> {
        let unsuitable = |reason| RecordError::Unsuitable { event: event.name.clone(), reason };
        let attr = attr_of(event).map_err(|why| unsuitable(why.to_string()))?;
        let sampling = &self.request.sampling;
        let mut attr = sampling.attr(event, attr, role, self.machine.arch).map_err(unsuitable)?;
        self.complete(&mut attr);
        if pmu_of(self.machine, event).is_some_and(|pmu| pmu.format("swfilt").is_some()) {
            // Without it, IBS refuses to leave out the kernel, as an ordinary user must.
            attr.config2 |= IBS_SWFILT;
        }
        attr.flags.set(AttrFlags::DISABLED, leads);
        let at_exec = leads && self.places.awaits_exec && self.request.starts_at_once();
        attr.flags.set(AttrFlags::ENABLE_ON_EXEC, at_exec);
        if attr.flags.contains(AttrFlags::FREQ)
            && let Some(most) = self.max_sample_rate.filter(|most| *most < attr.sample_period)
        {
            self.note(format!(
                "sampling at {most} Hz, which is all that perf_event_max_sample_rate allows"
            ));
            attr.sample_period = most;
        }
        if matches!(role, Role::SamplesAndReads { .. }) && self.places.follows_threads() {
            self.note("with :S, threads and processes that start later are not sampled".to_owned());
        }
        let filter = self.request.filters.iter().find(|(origin, _)| *origin == event.origin);
        Ok(Candidate {
            sampler: Sampler {
                writes_aux: is_spe(event),
                ..Sampler::new(event.name.clone(), attr)
            },
            fallbacks: Fallbacks::of(event),
            filter: filter.filter(|_| role != Role::Auxiliary).map(|(_, text)| text.as_c_str()),
        })
    }

    /// Adds what depends on the kernel and on the other events.
    fn complete(&self, attr: &mut Attr) {
        attr.sample_type.set(SampleType::IDENTIFIER, self.several_events);
        if attr.read_format.is_empty() {
            attr.read_format = ReadFormat::ID;
            attr.read_format.set(ReadFormat::LOST, self.counts_lost);
        }
        if self.has_spe || !self.places.follows_threads() {
            attr.sample_type |= SampleType::CPU;
        }
        let has_weights = self.since_5_12 && matches!(self.machine.arch, Arch::X86 | Arch::Power);
        if has_weights && attr.sample_type.contains(SampleType::WEIGHT) {
            attr.sample_type ^= SampleType::WEIGHT | SampleType::WEIGHT_STRUCT;
        }
    }

    fn make_tracker(&self, attr: &mut Attr) {
        let sampling = &self.request.sampling;
        attr.flags |= AttrFlags::MMAP | AttrFlags::MMAP2 | AttrFlags::TASK;
        attr.flags |= AttrFlags::COMM | AttrFlags::COMM_EXEC;
        attr.flags.set(AttrFlags::CONTEXT_SWITCH, sampling.switches || self.has_spe);
        // perf's unwinder finds a binary's base by its first mapping, which is not code.
        let mut events = self.request.groups.iter().flat_map(|group| &group.events);
        let unwinds =
            events.any(|e| matches!(sampling.call_graph_of(e), Ok(CallGraph::Dwarf { .. })));
        let data = sampling.data_mappings || unwinds || self.has_spe;
        attr.flags.set(AttrFlags::MMAP_DATA, data);
        // A build id takes the place of the inode, by which shared memory is recognised.
        let by_id = self.since_5_12 && self.request.build_ids && !data;
        attr.flags.set(AttrFlags::BUILD_ID, by_id);
    }

    /// It watches every CPU: a process may map a file on one and be sampled on another.
    fn open_tracker(&mut self) -> Result<(), RecordError> {
        let mut attr = dummy();
        attr.flags |= AttrFlags::DISABLED;
        self.request.sampling.set_common(&mut attr);
        self.complete(&mut attr);
        self.make_tracker(&mut attr);
        attr.flags.set(AttrFlags::ENABLE_ON_EXEC, self.places.awaits_exec);
        let mut places = AttachPoints::of_cpus(self.machine.online.clone());
        if self.places.follows_threads() {
            places.subjects.clone_from(&self.places.subjects);
        }
        let sampler = Sampler::new(TRACKER.to_owned(), attr);
        self.opened.tracker = self.opened.all.len();
        self.open_at(
            vec![Candidate { sampler, fallbacks: Fallbacks::ALL, filter: None }],
            &places.each(),
        )
    }

    /// Even an event that follows a thread is opened on each CPU: the kernel would not let its
    /// inherited copies share a ring otherwise.
    fn places_of(&self, members: &[(Event, Role)]) -> Vec<AttachPoint> {
        let mut cpus = self.places.cpus.clone().unwrap_or_else(|| self.machine.online.clone());
        for own in members.iter().filter_map(|(event, _)| own_cpus(self.machine, event)) {
            cpus.retain(|cpu| own.contains(cpu));
        }
        let subjects = match &self.places.subjects[..] {
            cgroups @ [_, _, ..] if !self.places.follows_threads() => {
                vec![cgroups.get(members[0].0.origin).cloned().unwrap_or(Subject::Everything)]
            }
            subjects => subjects.to_vec(),
        };
        AttachPoints { subjects, cpus: Some(cpus), awaits_exec: false }.each()
    }

    fn open_at(
        &mut self,
        mut group: Vec<Candidate<K>>,
        places: &[AttachPoint],
    ) -> Result<(), RecordError> {
        'places: for place in places {
            let mut instances: Vec<Instance<K>> = Vec::new();
            for candidate in &mut group {
                match self.open_one(candidate, place, instances.first().map(|first| &first.event)) {
                    Ok(instance) => instances.push(instance),
                    Err(Refusal::NoSuchThread { .. }) => continue 'places,
                    Err(refusal) => {
                        let event = candidate.sampler.name.clone();
                        return Err(RecordError::Refused { event, refusal });
                    }
                }
            }
            for (candidate, instance) in group.iter_mut().zip(instances) {
                candidate.sampler.instances.push(instance);
            }
        }
        if group[0].sampler.instances.is_empty() {
            return Err(RecordError::TargetGone);
        }
        self.opened.all.extend(group.into_iter().map(|candidate| candidate.sampler));
        Ok(())
    }

    fn open_one(
        &mut self,
        candidate: &mut Candidate<K>,
        place: &AttachPoint,
        leader: Option<&K::Event>,
    ) -> Result<Instance<K>, Refusal> {
        let Candidate { sampler, fallbacks, filter } = candidate;
        let opened = match open(self.kernel, &sampler.attr, *fallbacks, place, leader) {
            Err(refusal) if can_use_cpu_clock(sampler, &refusal) => {
                self.note(use_cpu_clock(sampler, &refusal));
                open(self.kernel, &sampler.attr, *fallbacks, place, leader)
            }
            result => result,
        }?;
        *fallbacks = Fallbacks { more_files: true, ..Fallbacks::default() };
        sampler.attr = opened.attr;
        if let Some(refusal) = opened.user_only {
            sampler.name = with_user_modifier(&sampler.name);
            self.note(format!("only user code is sampled: {refusal}"));
        }
        if let Some(filter) = filter {
            self.kernel.set_filter(&opened.event, filter).or(Err(Refusal::BadFilter))?;
        }
        Ok(Instance {
            id: self.kernel.id(&opened.event).map_err(Refusal::Other)?,
            event: opened.event,
            cpu: place.cpu.unwrap_or_default(),
            tid: if let Subject::Thread { tid, .. } = place.subject { Some(tid) } else { None },
        })
    }
}

/// The CPUs that the event's PMU serves, if that is not simply all of them.
fn own_cpus<'m>(machine: &'m Machine, event: &Event) -> Option<&'m [u32]> {
    let pmu = pmu_of(machine, event)?;
    pmu.cpus().or(pmu.cpumask())
}
