//! A schedule that is open on a target.

mod pause;
mod span;

use std::collections::VecDeque;
use std::time::Duration;

use hwtally_events::{Event, Machine, Source, Tool};
use hwtally_format::attr::{Attr, AttrFlags};

use super::cpu_time::CpuTime;
use super::layout::{Layout, is_first_of_package};
use super::{EventGroup, Member, OpenGroup, Raw, Reason, Schedule};
use crate::diagnosis::dummy;
use crate::process::End;
use crate::{AttachPoint, AttachPoints, Fallbacks, Kernel, Refusal, Subject, attr_of};

const PAGE_FAULTS: u64 = 2;

/// How to count.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Leave out the threads and processes that the target starts.
    pub no_inherit: bool,
    /// Do not start at a held command's exec, but at [`Session::start`].
    pub manual_start: bool,
}

/// The counters' values at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// When, on the kernel's monotonic clock.
    pub at: Duration,
    groups: Vec<Result<Vec<Raw>, Reason>>,
    cpu_time: CpuTime,
}

/// Open counters. An event that could not be opened is no error: its readings say why.
pub struct Session<K: Kernel> {
    kernel: K,
    places: AttachPoints,
    options: Options,
    groups: Vec<OpenGroup<K>>,
    /// For each core type in use, the group that times each thread's residency on each of its CPUs.
    residency: Vec<(Vec<u32>, usize)>,
    /// The group that counts a command's own page faults. None at all means that the kernel has
    /// detached its counters.
    canary: Option<usize>,
    states: Vec<Result<EventState, Reason>>,
    requested: Vec<Result<usize, Reason>>,
}

enum EventState {
    Tool(Tool),
    Counter(Counter),
}

struct Counter {
    group: usize,
    member: usize,
    /// The group's places to read it at.
    places: Vec<usize>,
    /// The group in [`Session::residency`], for a counter on one core type.
    residency: Option<usize>,
    is_level: bool,
    caveat: Option<Reason>,
}

impl<K: Kernel> Session<K> {
    /// Opens the schedule's groups, stopped.
    pub fn open(
        kernel: K,
        machine: &Machine,
        schedule: &Schedule,
        places: &AttachPoints,
        options: &Options,
    ) -> Self {
        let mut session = Self {
            kernel,
            places: places.clone(),
            options: options.clone(),
            groups: Vec::new(),
            residency: Vec::new(),
            canary: None,
            states: schedule.events.iter().map(|_| Err(Reason::OtherRun)).collect(),
            requested: schedule.requested.clone(),
        };
        if places.awaits_exec {
            // If every event is inherited, the kernel hands the running ones from thread to thread.
            // Otherwise it stops and starts them at each switch, and timers lose their progress.
            let inherited = session.flags_at(&places.each(), None) & AttrFlags::INHERIT;
            let faults = Attr {
                config: PAGE_FAULTS,
                flags: dummy().flags | AttrFlags::ENABLE_ON_EXEC | inherited,
                ..dummy()
            };
            session.canary = session.open_own(faults, &places.each()).ok();
        }
        let mut waiting: VecDeque<EventGroup> = schedule.groups.iter().cloned().collect();
        while let Some(scheduled) = waiting.pop_front() {
            let overflow = session.open_group(machine, schedule, &scheduled);
            if scheduled.may_split && !overflow.is_empty() {
                waiting.push_front(EventGroup { members: overflow, ..scheduled });
            }
        }
        session.state_open_files_needed(machine);
        session
    }

    fn state_open_files_needed(&mut self, machine: &Machine) {
        let refused = self.states.iter_mut().filter_map(|state| match state {
            Err(Reason::Refused(Refusal::OpenFiles { needed, .. })) => Some(needed),
            _ => None,
        });
        let refused: Vec<_> = refused.collect();
        if !refused.is_empty() {
            let cpus = if machine.is_hybrid() { machine.online.len() } else { 0 };
            let residency = cpus * self.places.subjects.len();
            let events = refused.len() * self.places.each().len() + residency;
            let limit = crate::limits::reserve_open_files(events);
            refused.into_iter().for_each(|needed| *needed = Some(limit));
        }
    }

    /// Returns the members that were refused only because the group was full.
    fn open_group(
        &mut self,
        machine: &Machine,
        schedule: &Schedule,
        scheduled: &EventGroup,
    ) -> Vec<usize> {
        let event = |key: usize| &schedule.events[key].event;
        let mut target = self.places.clone();
        if let Some(subject) = scheduled.subject {
            target.subjects = vec![self.places.subjects[subject].clone()];
        }
        let events: Vec<_> = scheduled.members.iter().map(|key| event(*key)).collect();
        let prepared = Layout::of(machine, &events, &target).and_then(|layout| {
            if scheduled.needs_own_run {
                return Err(Reason::NeedsOwnRun);
            }
            let residency =
                layout.core_type.as_ref().map(|cpus| self.open_residency(cpus)).transpose()?;
            Ok((layout, residency))
        });
        let (layout, residency) = match prepared {
            Ok(prepared) => prepared,
            Err(reason) => {
                scheduled.members.iter().for_each(|key| self.states[*key] = Err(reason.clone()));
                return Vec::new();
            }
        };
        let members = self.members(schedule, scheduled, &layout);
        let (group, refused) = OpenGroup::open(&self.kernel, members, &layout.places);
        if let Some(group) = group {
            for (member, opening) in group.members.iter().enumerate() {
                let counter = Counter {
                    group: self.groups.len(),
                    member,
                    residency,
                    ..Counter::new(machine, event(opening.key), opening, &group, &layout)
                };
                self.states[opening.key] = Ok(EventState::Counter(counter));
            }
            self.groups.push(group);
        }
        let mut overflow = Vec::new();
        for (Member { key, .. }, refusal) in refused {
            overflow.extend((refusal == Refusal::GroupTooLarge).then_some(key));
            self.states[key] = Err(Reason::Refused(refusal));
        }
        overflow
    }

    /// The group's members that are the kernel's to count. The others are settled here.
    fn members(
        &mut self,
        schedule: &Schedule,
        scheduled: &EventGroup,
        layout: &Layout,
    ) -> Vec<Member> {
        let mut members = Vec::new();
        for &key in &scheduled.members {
            let (event, filter) =
                (&schedule.events[key].event, schedule.events[key].filter.clone());
            match (&event.source, attr_of(event)) {
                (Source::Tool(tool), _) => self.states[key] = Ok(EventState::Tool(*tool)),
                (_, Err(why)) => self.states[key] = Err(Reason::Unopenable(why)),
                (_, Ok(mut attr)) => {
                    attr.flags |= self.flags_at(&layout.places, event.terms.inherit);
                    let fallbacks = Fallbacks::of(event);
                    members.push(Member { key, attr, fallbacks, filter, user_only: None });
                }
            }
        }
        members
    }

    fn flags_at(&self, places: &[AttachPoint], inherit: Option<bool>) -> AttrFlags {
        let mut flags = AttrFlags::empty();
        if matches!(places.first(), Some(AttachPoint { subject: Subject::Thread { .. }, .. })) {
            flags.set(AttrFlags::INHERIT, inherit.unwrap_or(!self.options.no_inherit));
            flags.set(AttrFlags::ENABLE_ON_EXEC, self.starts_at_exec());
        }
        flags
    }

    fn starts_at_exec(&self) -> bool {
        self.places.awaits_exec && !self.options.manual_start
    }

    /// The kernel reports a thread's time on another core type just as it does multiplexing. An
    /// event that needs no counter, on each CPU of this type, tells the two apart.
    fn open_residency(&mut self, cpus: &[u32]) -> Result<usize, Reason> {
        if let Some((_, group)) = self.residency.iter().find(|(known, _)| known == cpus) {
            return Ok(*group);
        }
        let places = AttachPoints { cpus: Some(cpus.to_vec()), ..self.places.clone() }.each();
        let attr = Attr { flags: dummy().flags | self.flags_at(&places, None), ..dummy() };
        let group = self.open_own(attr, &places).map_err(Reason::Refused)?;
        self.residency.push((cpus.to_vec(), group));
        Ok(group)
    }

    /// Opens an event that nobody asked for, and returns its group.
    fn open_own(&mut self, attr: Attr, places: &[AttachPoint]) -> Result<usize, Refusal> {
        let event =
            Member { key: 0, attr, fallbacks: Fallbacks::ALL, filter: None, user_only: None };
        let (group, mut refused) = OpenGroup::open(&self.kernel, vec![event], places);
        self.groups.extend(group);
        refused.pop().map_or_else(|| Ok(self.groups.len() - 1), |(_, refusal)| Err(refusal))
    }

    /// Why a requested event will have no value, if that is known already.
    pub fn absence(&self, event: usize) -> Option<&Reason> {
        self.state(event).err()
    }

    /// The attr with which a requested event was opened.
    pub fn attr(&self, event: usize) -> Option<&Attr> {
        match self.state(event).ok()? {
            EventState::Counter(counter) => {
                Some(&self.groups[counter.group].members[counter.member].attr)
            }
            EventState::Tool(_) => None,
        }
    }

    /// What is known already about the value that a requested event will have.
    pub fn caveat(&self, event: usize) -> Option<&Reason> {
        match self.state(event).ok()? {
            EventState::Counter(counter) => counter.caveat.as_ref(),
            EventState::Tool(_) => None,
        }
    }

    fn state(&self, event: usize) -> Result<&EventState, &Reason> {
        self.states[*self.requested[event].as_ref()?].as_ref()
    }

    /// Starts the counters that do not wait for an exec, and returns the state to count from.
    /// Call it just before releasing a held command.
    pub fn start(&self) -> Snapshot {
        let cpu_time = if self.starts_at_exec() { CpuTime::ZERO } else { self.cpu_time() };
        let start = |group: &OpenGroup<K>| {
            if !group.awaits_exec() {
                let enable = |leader| self.kernel.enable(leader);
                group.leaders().try_for_each(enable).map_err(Reason::Unreadable)?;
            }
            Ok(())
        };
        let started: Vec<Result<(), Reason>> = self.groups.iter().map(start).collect();
        // Enabling is slow, and those that were first must not get a head start.
        let read = |(started, group): (Result<(), Reason>, &OpenGroup<K>)| {
            started.and_then(|()| group.read(&self.kernel))
        };
        let groups = started.into_iter().zip(&self.groups).map(read).collect();
        Snapshot { at: self.kernel.now(), groups, cpu_time }
    }

    /// Reads every counter, leaving it running.
    pub fn snapshot(&self) -> Snapshot {
        let at = self.kernel.now();
        let groups = self.groups.iter().map(|group| group.read(&self.kernel)).collect();
        Snapshot { at, groups, cpu_time: self.cpu_time() }
    }

    /// Reads every counter and stops it. A command's `end` brings its exact CPU time.
    pub fn stop(&self, end: Option<&End>) -> Snapshot {
        let mut snapshot = self.snapshot();
        for leader in self.groups.iter().flat_map(OpenGroup::leaders) {
            // The values are in hand, and closing stops it anyway.
            let _ = self.kernel.disable(leader);
        }
        if let Some(End::Exited(exit)) = end
            && self.places.awaits_exec
        {
            snapshot.cpu_time = CpuTime::of_exit(&exit.usage);
        }
        snapshot
    }

    fn cpu_time(&self) -> CpuTime {
        let needs = |key: &_| matches!(key, &Ok(EventState::Tool(Tool::User | Tool::System)));
        if self.states.iter().any(needs) {
            CpuTime::read(&self.places, self.places.awaits_exec)
        } else {
            CpuTime::default()
        }
    }
}

impl Counter {
    fn new<K: Kernel>(
        machine: &Machine,
        event: &Event,
        opening: &Member,
        group: &OpenGroup<K>,
        layout: &Layout,
    ) -> Self {
        let is_read = |index: &usize| match group.places[*index].0.cpu {
            Some(cpu) if event.per_package => is_first_of_package(machine, cpu, &layout.places),
            _ => true,
        };
        let caveat = Reason::of_opened(event, &opening.attr, opening.user_only.clone());
        Self {
            group: 0,
            member: 0,
            places: (0..group.places.len()).filter(is_read).collect(),
            residency: None,
            is_level: event.snapshot,
            caveat: caveat.or(layout.whole_system.then_some(Reason::WholeSystem)),
        }
    }
}
