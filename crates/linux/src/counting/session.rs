//! A schedule that is open on a target.

use std::collections::VecDeque;
use std::time::Duration;

use hwtally_events::{Event, Machine, Source, Tool};
use hwtally_format::attr::{Attr, AttrFlags};

use super::accounts::Accounts;
use super::layout::{Layout, speaks_for_package};
use super::reason::is_context_switches;
use super::{Counts, EventCounts, Lineup, OpenGroup, Opening, Part, Raw, Reason, Schedule};
use crate::diagnosis::dummy;
use crate::process::End;
use crate::{Kernel, Leeway, Place, Places, Refusal, Subject, attr_of};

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
    accounts: Accounts,
}

/// Open counters. An event that could not be opened is no error: its readings say why.
pub struct Session<K: Kernel> {
    kernel: K,
    places: Places,
    options: Options,
    groups: Vec<OpenGroup<K>>,
    /// For each core type in use, the group that times each thread's stay on each of its CPUs.
    stays: Vec<(Vec<u32>, usize)>,
    seats: Vec<Result<Occupant, Reason>>,
    answers: Vec<Result<usize, Reason>>,
}

enum Occupant {
    Tool(Tool),
    Counter(Counter),
}

struct Counter {
    group: usize,
    member: usize,
    /// The group's places to read it at.
    places: Vec<usize>,
    /// The group in [`Session::stays`], for a counter on one core type.
    stays: Option<usize>,
    is_level: bool,
    caveat: Option<Reason>,
}

impl<K: Kernel> Session<K> {
    /// Opens the schedule's groups, stopped.
    pub fn open(
        kernel: K,
        machine: &Machine,
        schedule: &Schedule,
        places: &Places,
        options: &Options,
    ) -> Self {
        let mut session = Self {
            kernel,
            places: places.clone(),
            options: options.clone(),
            groups: Vec::new(),
            stays: Vec::new(),
            seats: schedule.seats.iter().map(|_| Err(Reason::OtherRun)).collect(),
            answers: schedule.answers.clone(),
        };
        let mut waiting: VecDeque<Lineup> = schedule.lineups.iter().cloned().collect();
        while let Some(lineup) = waiting.pop_front() {
            let overflow = session.open_lineup(machine, schedule, &lineup);
            if lineup.may_split && !overflow.is_empty() {
                waiting.push_front(Lineup { seats: overflow, ..lineup });
            }
        }
        session
    }

    /// Returns the seats that were refused only because the group was full.
    fn open_lineup(
        &mut self,
        machine: &Machine,
        schedule: &Schedule,
        lineup: &Lineup,
    ) -> Vec<usize> {
        let event = |seat: usize| &schedule.seats[seat].event;
        let mut target = self.places.clone();
        if let Some(subject) = lineup.subject {
            target.subjects = vec![self.places.subjects[subject].clone()];
        }
        let events: Vec<_> = lineup.seats.iter().map(|seat| event(*seat)).collect();
        let prepared = Layout::of(machine, &events, &target).and_then(|layout| {
            if lineup.needs_own_run {
                return Err(Reason::NeedsOwnRun);
            }
            let stays = layout.core_type.as_ref().map(|cpus| self.time_stays(cpus)).transpose()?;
            Ok((layout, stays))
        });
        let (layout, stays) = match prepared {
            Ok(prepared) => prepared,
            Err(reason) => {
                lineup.seats.iter().for_each(|seat| self.seats[*seat] = Err(reason.clone()));
                return Vec::new();
            }
        };
        let members = self.members(schedule, lineup, &layout);
        let (group, refused) = OpenGroup::open(&self.kernel, members, &layout.places);
        if let Some(group) = group {
            for (member, opening) in group.members.iter().enumerate() {
                let counter = Counter {
                    group: self.groups.len(),
                    member,
                    stays,
                    ..Counter::new(machine, event(opening.key), opening, &group, &layout)
                };
                self.seats[opening.key] = Ok(Occupant::Counter(counter));
            }
            self.groups.push(group);
        }
        let mut overflow = Vec::new();
        for (Opening { key, .. }, refusal) in refused {
            overflow.extend((refusal == Refusal::GroupTooLarge).then_some(key));
            self.seats[key] = Err(Reason::Refused(refusal));
        }
        overflow
    }

    /// The lineup's seats that are the kernel's to count. The others are settled here.
    fn members(&mut self, schedule: &Schedule, lineup: &Lineup, layout: &Layout) -> Vec<Opening> {
        let mut members = Vec::new();
        for &key in &lineup.seats {
            let (event, filter) = (&schedule.seats[key].event, schedule.seats[key].filter.clone());
            match (&event.source, attr_of(event)) {
                (Source::Tool(tool), _) => self.seats[key] = Ok(Occupant::Tool(*tool)),
                (_, Err(why)) => self.seats[key] = Err(Reason::Unopenable(why)),
                (_, Ok(mut attr)) => {
                    attr.flags |= self.flags_at(&layout.places, event.terms.inherit);
                    let leeway = Leeway::of(event);
                    members.push(Opening { key, attr, leeway, filter, user_only: None });
                }
            }
        }
        members
    }

    fn flags_at(&self, places: &[Place], inherit: Option<bool>) -> AttrFlags {
        let mut flags = AttrFlags::empty();
        if matches!(places.first(), Some(Place { subject: Subject::Thread { .. }, .. })) {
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
    fn time_stays(&mut self, cpus: &[u32]) -> Result<usize, Reason> {
        if let Some((_, group)) = self.stays.iter().find(|(known, _)| known == cpus) {
            return Ok(*group);
        }
        let places = Places { cpus: Some(cpus.to_vec()), ..self.places.clone() }.each();
        let attr = Attr { flags: dummy().flags | self.flags_at(&places, None), ..dummy() };
        let clock = Opening { key: 0, attr, leeway: Leeway::ALL, filter: None, user_only: None };
        let (group, mut refused) = OpenGroup::open(&self.kernel, vec![clock], &places);
        if let Some((_, refusal)) = refused.pop() {
            return Err(Reason::Refused(refusal));
        }
        self.stays.push((cpus.to_vec(), self.groups.len()));
        self.groups.extend(group);
        Ok(self.groups.len() - 1)
    }

    /// Why a requested event will have no value, if that is known already.
    pub fn absence(&self, event: usize) -> Option<&Reason> {
        self.occupant(event).err()
    }

    /// The attr with which a requested event was opened.
    pub fn attr(&self, event: usize) -> Option<&Attr> {
        match self.occupant(event).ok()? {
            Occupant::Counter(counter) => {
                Some(&self.groups[counter.group].members[counter.member].attr)
            }
            Occupant::Tool(_) => None,
        }
    }

    fn occupant(&self, event: usize) -> Result<&Occupant, &Reason> {
        self.seats[*self.answers[event].as_ref()?].as_ref()
    }

    /// Starts the counters that do not wait for an exec, and returns the state to count from.
    /// Call it just before releasing a held command.
    pub fn start(&self) -> Snapshot {
        let accounts = if self.starts_at_exec() { Accounts::ZERO } else { self.accounts() };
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
        Snapshot { at: self.kernel.now(), groups, accounts }
    }

    /// Reads every counter, leaving it running.
    pub fn snapshot(&self) -> Snapshot {
        let at = self.kernel.now();
        let groups = self.groups.iter().map(|group| group.read(&self.kernel)).collect();
        Snapshot { at, groups, accounts: self.accounts() }
    }

    /// Reads every counter and stops it. A command's `end` brings its exact accounts.
    pub fn stop(&self, end: Option<&End>) -> Snapshot {
        let mut snapshot = self.snapshot();
        for leader in self.groups.iter().flat_map(OpenGroup::leaders) {
            // The values are in hand, and closing stops it anyway.
            let _ = self.kernel.disable(leader);
        }
        if let Some(End::Exited(exit)) = end
            && self.places.awaits_exec
        {
            snapshot.accounts = Accounts::of_exit(&exit.usage);
        }
        snapshot
    }

    fn accounts(&self) -> Accounts {
        let needs = |seat: &_| matches!(seat, &Ok(Occupant::Tool(Tool::User | Tool::System)));
        if self.seats.iter().any(needs) {
            Accounts::read(&self.places, self.places.awaits_exec)
        } else {
            Accounts::default()
        }
    }

    /// A program that has run has run for some time, unless its exec took the counters away.
    fn is_detached(&self, snapshot: &Snapshot) -> bool {
        let mut groups =
            self.groups.iter().zip(&snapshot.groups).filter(|(group, _)| group.awaits_exec());
        groups.all(|(_, raws)| {
            raws.as_ref().is_ok_and(|raws| raws.iter().all(|raw| raw.enabled_ns == 0))
        })
    }

    /// What was counted from one snapshot to a later one.
    pub fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Counts {
        let span = Span { session: self, earlier, later };
        let is_detached = self.is_detached(later);
        let counts = |event| match self.occupant(event) {
            Ok(Occupant::Tool(tool)) => span.of_tool(*tool),
            Ok(Occupant::Counter(counter))
                if is_detached && self.groups[counter.group].awaits_exec() =>
            {
                Err(Reason::Detached)
            }
            Ok(Occupant::Counter(counter)) => span.of_counter(counter),
            Err(reason) => Err(reason.clone()),
        };
        let events = (0..self.answers.len()).map(|e| counts(e).unwrap_or_else(EventCounts::absent));
        Counts { elapsed: span.elapsed(), events: events.collect() }
    }
}

impl Counter {
    fn new<K: Kernel>(
        machine: &Machine,
        event: &Event,
        opening: &Opening,
        group: &OpenGroup<K>,
        layout: &Layout,
    ) -> Self {
        let is_read = |index: &usize| match group.places[*index].0.cpu {
            Some(cpu) if event.per_package => speaks_for_package(machine, cpu, &layout.places),
            _ => true,
        };
        let caveat = Reason::of_opened(event, &opening.attr, opening.user_only.clone());
        Self {
            group: 0,
            member: 0,
            places: (0..group.places.len()).filter(is_read).collect(),
            stays: None,
            is_level: event.snapshot,
            caveat: caveat.or(layout.whole_system.then_some(Reason::WholeSystem)),
        }
    }
}

/// The time between two snapshots.
struct Span<'a, K: Kernel> {
    session: &'a Session<K>,
    earlier: &'a Snapshot,
    later: &'a Snapshot,
}

impl<K: Kernel> Span<'_, K> {
    fn elapsed(&self) -> Duration {
        self.later.at.saturating_sub(self.earlier.at)
    }

    fn accounted(&self, field: fn(&Accounts) -> Option<u64>) -> Option<u64> {
        Some(field(&self.later.accounts)?.saturating_sub(field(&self.earlier.accounts)?))
    }

    fn of_tool(&self, tool: Tool) -> Result<EventCounts, Reason> {
        let elapsed = self.elapsed().as_nanos() as u64;
        let value = match tool {
            Tool::Duration => Some(elapsed),
            Tool::User => self.accounted(|accounts| accounts.user_ns),
            Tool::System => self.accounted(|accounts| accounts.system_ns),
        };
        let value = value.ok_or(Reason::NoAccounts)?;
        let place = Place { subject: Subject::Everything, cpu: None };
        let raw = Raw { value, enabled_ns: elapsed, running_ns: elapsed };
        Ok(EventCounts { parts: vec![Part { place, raw }], reason: None })
    }

    /// A member's values at one place: at the end, and as a change.
    fn raw(&self, group: usize, place: usize, member: usize) -> Result<(Raw, Raw), Reason> {
        let index = place * self.session.groups[group].members.len() + member;
        let at = |snapshot: &Snapshot| match &snapshot.groups[group] {
            Ok(raws) => Ok(raws[index]),
            Err(reason) => Err(reason.clone()),
        };
        let last = at(self.later)?;
        Ok((last, last.since(&at(self.earlier)?)))
    }

    fn of_counter(&self, counter: &Counter) -> Result<EventCounts, Reason> {
        let group = &self.session.groups[counter.group];
        let mut parts = Vec::with_capacity(counter.places.len());
        for &index in &counter.places {
            let place = group.places[index].0.clone();
            let (last, mut raw) = self.raw(counter.group, index, counter.member)?;
            if counter.is_level {
                raw = Raw { value: last.value, enabled_ns: raw.running_ns, ..raw };
            }
            if let Some(stays) = counter.stays {
                raw.enabled_ns = due_time(&raw, self.stay(stays, &place.subject)?);
            }
            parts.push(Part { place, raw });
        }
        match &counter.caveat {
            Some(reason @ Reason::KernelOnly(_)) => {
                let stands_in = is_context_switches(&group.members[counter.member].attr)
                    && !self.session.options.no_inherit;
                let switches = self.accounted(|accounts| accounts.switches).filter(|_| stands_in);
                parts[0].raw.value = switches.ok_or_else(|| reason.clone())?;
                Ok(EventCounts { parts, reason: Some(Reason::FromUsage) })
            }
            caveat => Ok(EventCounts { parts, reason: caveat.clone() }),
        }
    }

    /// For how long `subject` ran on the CPUs of one of [`Session::stays`].
    fn stay(&self, stays: usize, subject: &Subject) -> Result<u64, Reason> {
        let places = self.session.groups[stays].places.iter().enumerate();
        let own = places.filter(|(_, (place, _))| place.subject == *subject);
        own.map(|(index, _)| Ok(self.raw(stays, index, 0)?.1.running_ns)).sum()
    }
}

/// For how long an event should have counted, given the thread's `stay` on its core type.
fn due_time(raw: &Raw, stay: u64) -> u64 {
    // The two are read one after the other, so they differ a little even without multiplexing.
    let slack = raw.enabled_ns / 1000;
    if stay.min(raw.enabled_ns) <= raw.running_ns + slack {
        raw.running_ns
    } else {
        stay.min(raw.enabled_ns)
    }
}
