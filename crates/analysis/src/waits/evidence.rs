//! One pass over the samples, which opens no binary, for all that they say about waits.

use std::ops::Range;

use hashbrown::HashMap;
use hwtally_format::attr::kind;
use hwtally_format::off_cpu::{Blocked, Fact, Futex, WaitEvent};
use hwtally_format::read::Event;
use hwtally_recording::timeline::SpaceId;
use hwtally_recording::{Recording, Sample};

/// `PERF_COUNT_SW_CONTEXT_SWITCHES`.
const CONTEXT_SWITCHES: u64 = 3;

/// What an event's samples say about waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// They are our recorder's facts.
    Facts,
    /// Each is taken as a thread goes off its CPU.
    SwitchOut,
    /// perf's `offcpu-time`. Most are sums that it writes at the end, with made-up times.
    OffCpuSums,
    /// They show what running threads do.
    Running,
    Other,
}

impl Role {
    /// By event. Only the first event that could show running threads is taken to.
    pub(super) fn of_events(recording: &Recording) -> Vec<Self> {
        let mut roles: Vec<Self> = recording.events().iter().map(Self::of).collect();
        let could = |event: &usize| {
            roles[*event] == Self::Other && shows_cpu_time(&recording.events()[*event])
        };
        if let Some(event) = recording.sampled_events().find(could) {
            roles[event] = Self::Running;
        }
        roles
    }

    pub(super) fn has_blocked_stacks(self) -> bool {
        matches!(self, Self::Facts | Self::SwitchOut | Self::OffCpuSums)
    }

    fn of(Event { attr, name, .. }: &Event) -> Self {
        if WaitEvent::of(attr).is_some_and(|event| event != WaitEvent::Faults) {
            Self::Facts
        } else if name.split(':').next() == Some("offcpu-time") {
            Self::OffCpuSums
        } else if (attr.kind, attr.config) == (kind::SOFTWARE, CONTEXT_SWITCHES)
            || name.starts_with("sched:sched_switch")
        {
            Self::SwitchOut
        } else {
            Self::Other
        }
    }
}

fn shows_cpu_time(Event { attr, .. }: &Event) -> bool {
    attr.is_clock() || !matches!(attr.kind, kind::SOFTWARE | kind::TRACEPOINT | kind::BREAKPOINT)
}

/// Tells a sample from all others, in any pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SampleKey {
    pub(super) tid: u32,
    pub(super) time: u64,
    pub(super) event: usize,
}

impl SampleKey {
    pub(super) fn of(sample: &Sample) -> Self {
        Self { tid: sample.task.tid, time: sample.moment, event: sample.event }
    }
}

/// A sample that has the stack of a blocked thread.
#[derive(Clone, Debug)]
pub(super) struct Observation {
    pub(super) key: SampleKey,
    pub(super) role: Role,
    pub(super) pid: u32,
    pub(super) space: SpaceId,
    pub(super) period: u64,
    pub(super) blocked: Option<Blocked>,
    /// A hash of its call chain.
    pub(super) site: u64,
}

fn site(sample: &Sample) -> u64 {
    let words = sample.callchain().unwrap_or_default().iter();
    words
        .fold(0, |hash: u64, word| (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A lock, and the process that it is private to.
pub(super) type LockAddress = (Option<u32>, u64);

pub(super) fn lock_address(pid: u32, futex: Futex) -> LockAddress {
    ((!futex.is_shared).then_some(pid), futex.address)
}

#[derive(Debug, Default)]
pub(super) struct Evidence {
    pub(super) roles: Vec<Role>,
    /// Sorted by key.
    pub(super) observations: Vec<Observation>,
    /// The samples of running threads with their periods, sorted.
    pub(super) ticks: Vec<(SampleKey, u64)>,
    /// The times at which each lock's owner was read, in order, with the owner.
    pub(super) owners: HashMap<LockAddress, Vec<(u64, u32)>>,
    pub(super) gaps: Vec<Range<u64>>,
    pub(super) start: Option<u64>,
    pub(super) end: Option<u64>,
}

impl Evidence {
    pub(super) fn read(recording: &Recording) -> Self {
        let roles = Role::of_events(recording);
        let workers = recording
            .fold_with_waits(Self::default, |part, sample| part.add(sample, roles[sample.event]));
        let mut all = Self { roles, ..Self::default() };
        for part in workers {
            all.observations.extend(part.observations);
            all.ticks.extend(part.ticks);
            all.gaps.extend(part.gaps);
            (all.start, all.end) = (all.start.max(part.start), all.end.max(part.end));
            for (lock, owners) in part.owners {
                all.owners.entry(lock).or_default().extend(owners);
            }
        }
        all.observations.sort_unstable_by_key(|seen| (seen.key, seen.period));
        all.ticks.sort_unstable();
        all.owners.values_mut().for_each(|owners| owners.sort_unstable());
        all
    }

    fn add(&mut self, sample: &Sample, role: Role) {
        let (key, pid, time) = (SampleKey::of(sample), sample.task.pid, sample.moment);
        let (space, period) = (sample.space, sample.period);
        let mut observe = |blocked| {
            self.observations.push(Observation {
                key,
                role,
                pid,
                space,
                period,
                blocked,
                site: site(sample),
            })
        };
        match role {
            Role::Running => self.ticks.push((key, period)),
            Role::SwitchOut | Role::OffCpuSums => observe(None),
            Role::Facts => match sample.raw().and_then(Fact::parse) {
                Some(Fact::Blocked(blocked)) => observe(Some(blocked)),
                Some(Fact::Owner(futex, owner)) => {
                    self.owners.entry(lock_address(pid, futex)).or_default().push((time, owner));
                }
                Some(Fact::Start) => self.start = self.start.max(Some(time)),
                Some(Fact::Gap(start)) => self.gaps.push(start..time),
                Some(Fact::End) => self.end = self.end.max(Some(time)),
                None => {}
            },
            Role::Other => {}
        }
    }

    /// A thread's samples while it ran, from `during.start` on and before `during.end`.
    pub(super) fn ticks_of(&self, tid: u32, during: Range<u64>) -> &[(SampleKey, u64)] {
        let before = |time| self.ticks.partition_point(|(at, _)| (at.tid, at.time) < (tid, time));
        &self.ticks[before(during.start)..before(during.end.max(during.start))]
    }
}
