//! A schedule that is open on a target.

mod span;

use std::collections::VecDeque;
use std::time::Duration;

use hwtally_events::{Event, Machine, Source, Tool};
use hwtally_format::attr::{Attr, AttrFlags};

use super::accounts::Accounts;
use super::layout::{Layout, speaks_for_package};
use super::{Lineup, OpenGroup, Opening, Raw, Reason, Schedule};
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
    accounts: Accounts,
}

/// Open counters. An event that could not be opened is no error: its readings say why.
pub struct Session<K: Kernel> {
    kernel: K,
    places: AttachPoints,
    options: Options,
    groups: Vec<OpenGroup<K>>,
    /// For each core type in use, the group that times each thread's stay on each of its CPUs.
    stays: Vec<(Vec<u32>, usize)>,
    /// The group that counts a command's own page faults, as a sign of life.
    pulse: Option<usize>,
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
        places: &AttachPoints,
        options: &Options,
    ) -> Self {
        let mut session = Self {
            kernel,
            places: places.clone(),
            options: options.clone(),
            groups: Vec::new(),
            stays: Vec::new(),
            pulse: None,
            seats: schedule.seats.iter().map(|_| Err(Reason::OtherRun)).collect(),
            answers: schedule.answers.clone(),
        };
        if places.awaits_exec {
            let faults = Attr {
                config: PAGE_FAULTS,
                flags: dummy().flags | AttrFlags::ENABLE_ON_EXEC,
                ..dummy()
            };
            session.pulse = session.open_own(faults, &places.each()).ok();
        }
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
                    let fallbacks = Fallbacks::of(event);
                    members.push(Opening { key, attr, fallbacks, filter, user_only: None });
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
    fn time_stays(&mut self, cpus: &[u32]) -> Result<usize, Reason> {
        if let Some((_, group)) = self.stays.iter().find(|(known, _)| known == cpus) {
            return Ok(*group);
        }
        let places = AttachPoints { cpus: Some(cpus.to_vec()), ..self.places.clone() }.each();
        let attr = Attr { flags: dummy().flags | self.flags_at(&places, None), ..dummy() };
        let group = self.open_own(attr, &places).map_err(Reason::Refused)?;
        self.stays.push((cpus.to_vec(), group));
        Ok(group)
    }

    /// Opens an event that nobody asked for, and returns its group.
    fn open_own(&mut self, attr: Attr, places: &[AttachPoint]) -> Result<usize, Refusal> {
        let event =
            Opening { key: 0, attr, fallbacks: Fallbacks::ALL, filter: None, user_only: None };
        let (group, mut refused) = OpenGroup::open(&self.kernel, vec![event], places);
        self.groups.extend(group);
        refused.pop().map_or_else(|| Ok(self.groups.len() - 1), |(_, refusal)| Err(refusal))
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
