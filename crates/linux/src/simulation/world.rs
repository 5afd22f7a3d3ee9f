//! The simulated kernel's state, and its scheduling of groups onto counters.

use std::collections::BTreeMap;
use std::time::Duration;

use hwtally_format::attr::{Attr, AttrFlags, ReadFormat, kind};

use super::{Pmu, Running};
use crate::{AttachPoint, Circumstances, Errno, Subject};

pub(super) struct Event {
    pub(super) attr: Attr,
    pub(super) place: AttachPoint,
    pmu: usize,
    pub(super) leader: usize,
    enabled: bool,
    /// Pinned, and found no counter.
    failed: bool,
    pub(super) value: u64,
    enabled_ns: u64,
    pub(super) running_ns: u64,
}

pub(super) struct World {
    pub(super) pmus: Vec<Box<dyn Pmu>>,
    pub(super) circumstances: Circumstances,
    pub(super) now: Duration,
    /// The step in which time passes.
    pub(super) tick: Duration,
    cpus: u32,
    pub(super) events: BTreeMap<usize, Event>,
    #[cfg(feature = "record")]
    pub(super) rings: super::buffers::Rings,
    opened: usize,
    turns: usize,
}

impl World {
    pub(super) fn new(cpus: u32) -> Self {
        let circumstances = Circumstances {
            paranoid: Some(2),
            privileged: true,
            online: Some((0..cpus).collect()),
            ..Circumstances::default()
        };
        let (pmus, events) = (Vec::new(), BTreeMap::new());
        Self {
            pmus,
            circumstances,
            now: Duration::ZERO,
            tick: Duration::from_millis(1),
            cpus,
            events,
            #[cfg(feature = "record")]
            rings: Default::default(),
            opened: 0,
            turns: 0,
        }
    }

    pub(super) fn open(
        &mut self,
        attr: &Attr,
        place: &AttachPoint,
        leader: Option<usize>,
    ) -> Result<usize, Errno> {
        self.permit(attr, place)?;
        let pmu = self.pmus.iter().position(|pmu| pmu.claims(attr)).ok_or(Errno::NOENT)?;
        let group = leader.map(|leader| self.group(leader)).unwrap_or_default();
        let clashes = |id: &usize| {
            let member = &self.events[id];
            let both_hardware = ![member.attr.kind, attr.kind].contains(&kind::SOFTWARE);
            member.place != *place || (both_hardware && member.pmu != pmu)
        };
        let leads = attr.flags.intersects(AttrFlags::PINNED | AttrFlags::EXCLUSIVE);
        if group.iter().any(clashes) || (leader.is_some() && leads) {
            return Err(Errno::INVAL);
        }
        self.pmus[pmu].accepts(attr, place, &self.attrs(&group, pmu))?;
        let id = self.opened;
        self.opened += 1;
        let event = Event {
            attr: *attr,
            place: place.clone(),
            pmu,
            leader: leader.unwrap_or(id),
            enabled: !attr.flags.contains(AttrFlags::DISABLED),
            failed: false,
            value: 0,
            enabled_ns: 0,
            running_ns: 0,
        };
        self.events.insert(id, event);
        Ok(id)
    }

    fn permit(&self, attr: &Attr, place: &AttachPoint) -> Result<(), Errno> {
        let Circumstances { paranoid, privileged, seccomp, .. } = self.circumstances;
        let whole_cpu = !matches!(place.subject, Subject::Thread { .. });
        let with_kernel = !attr.flags.contains(AttrFlags::EXCLUDE_KERNEL);
        let highest = if whole_cpu {
            0
        } else if with_kernel {
            1
        } else {
            2
        };
        if seccomp {
            Err(Errno::PERM)
        } else if !privileged && paranoid > Some(highest) {
            Err(Errno::ACCESS)
        } else if place.cpu.map_or(whole_cpu, |cpu| cpu >= self.cpus) {
            Err(Errno::INVAL)
        } else {
            Ok(())
        }
    }

    pub(super) fn close(&mut self, id: usize) {
        self.events.remove(&id);
    }

    pub(super) fn exec(&mut self, thread: u32) {
        for event in self.events.values_mut() {
            event.enabled |= event.attr.flags.contains(AttrFlags::ENABLE_ON_EXEC)
                && matches!(event.place.subject, Subject::Thread { tid, .. } if tid == thread);
        }
    }

    pub(super) fn set_enabled(&mut self, id: usize, enabled: bool) {
        let Some(event) = self.events.get_mut(&id) else { return };
        (event.enabled, event.failed) = (enabled, false);
        // The caller is running, so its own pinned groups are put on the counters at once.
        if event.place == AttachPoint::THIS_THREAD {
            self.schedule(0, Some(&Running::default()));
        }
    }

    pub(super) fn read(&self, id: usize) -> Vec<u64> {
        let event = &self.events[&id];
        let format = event.attr.read_format;
        let times = [
            (ReadFormat::TOTAL_TIME_ENABLED, event.enabled_ns),
            (ReadFormat::TOTAL_TIME_RUNNING, event.running_ns),
        ];
        let times = times.into_iter().filter(|(bit, _)| format.contains(*bit)).map(|(_, ns)| ns);
        if event.failed {
            Vec::new()
        } else if format.contains(ReadFormat::GROUP) {
            let group = self.group(event.leader);
            let values = group.iter().map(|member| self.events[member].value);
            [group.len() as u64].into_iter().chain(times).chain(values).collect()
        } else {
            [event.value].into_iter().chain(times).collect()
        }
    }

    pub(super) fn turn(&mut self, time: Duration, threads: &[Running]) {
        let ns = time.as_nanos() as u64;
        for cpu in 0..self.cpus {
            let thread = threads.iter().find(|thread| thread.cpu == cpu);
            let due = self.due(cpu, thread).into_iter().flat_map(|leader| self.group(leader));
            for id in due.collect::<Vec<_>>() {
                self.events.entry(id).and_modify(|event| event.enabled_ns += ns);
            }
            let active = self.schedule(cpu, thread);
            for pmu in 0..self.pmus.len() {
                let attrs = self.attrs(&active, pmu);
                let counts = self.pmus[pmu].count(cpu, &attrs, time);
                let own: Vec<_> = active.iter().filter(|id| self.events[id].pmu == pmu).collect();
                for (id, count) in own.into_iter().zip(counts) {
                    self.events.entry(*id).and_modify(|event| {
                        event.value += count;
                        event.running_ns += ns;
                    });
                }
            }
        }
        self.now += time;
        self.turns += 1;
    }

    /// The leaders whose enabled time runs. A thread's does even on a CPU where it cannot count.
    fn due(&self, cpu: u32, thread: Option<&Running>) -> Vec<usize> {
        let is_due = |event: &Event| match &event.place.subject {
            Subject::Thread { tid, .. } => thread.is_some_and(|thread| thread.tid == *tid),
            Subject::Everything => event.place.cpu == Some(cpu),
            Subject::Cgroup(cgroup) => {
                event.place.cpu == Some(cpu) && thread.is_some_and(|t| t.cgroup == cgroup.name())
            }
        };
        let leaders = self.events.iter().filter(|(id, event)| event.leader == **id);
        leaders.filter(|(_, e)| e.enabled && !e.failed && is_due(e)).map(|(id, _)| *id).collect()
    }

    /// Pinned groups first, then the others from a starting point that moves on at each turn.
    /// As in Linux, the first group that does not fit ends its PMU's turn.
    fn schedule(&mut self, cpu: u32, thread: Option<&Running>) -> Vec<usize> {
        let mut by_pmu: BTreeMap<usize, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
        for leader in self.due(cpu, thread) {
            let Event { place, attr, .. } = &self.events[&leader];
            let pmu = self.group(leader).iter().map(|id| self.events[id].pmu).max().unwrap_or(0);
            if place.cpu.is_none_or(|own| own == cpu) && self.pmus[pmu].fits(cpu, &[]) {
                let (pinned, flexible) = by_pmu.entry(pmu).or_default();
                if attr.flags.contains(AttrFlags::PINNED) { pinned } else { flexible }.push(leader);
            }
        }
        let mut active = Vec::new();
        for (pmu, (pinned, mut flexible)) in by_pmu {
            for leader in pinned {
                let failed = !self.add(&mut active, leader, pmu, cpu);
                self.events.entry(leader).and_modify(|event| event.failed = failed);
            }
            let first = self.turns.checked_rem(flexible.len()).unwrap_or(0);
            flexible.rotate_left(first);
            flexible.into_iter().all(|leader| self.add(&mut active, leader, pmu, cpu));
        }
        active
    }

    fn add(&self, active: &mut Vec<usize>, leader: usize, pmu: usize, cpu: u32) -> bool {
        let before = active.len();
        active.extend(self.group(leader));
        let fits = self.pmus[pmu].fits(cpu, &self.attrs(active, pmu));
        if !fits {
            active.truncate(before);
        }
        fits
    }

    fn group(&self, leader: usize) -> Vec<usize> {
        let members = self.events.range(leader..).filter(|(_, event)| event.leader == leader);
        members.map(|(id, _)| *id).collect()
    }

    fn attrs(&self, ids: &[usize], pmu: usize) -> Vec<Attr> {
        let events = ids.iter().map(|id| &self.events[id]);
        events.filter(|event| event.pmu == pmu).map(|event| event.attr).collect()
    }
}
