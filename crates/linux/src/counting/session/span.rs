//! From two snapshots to each event's counts.

use std::collections::BTreeMap;
use std::time::Duration;

use hwtally_events::Tool;

use super::{Counter, EventState, Session, Snapshot};
use crate::counting::cpu_time::CpuTime;
use crate::counting::reason::is_context_switches;
use crate::counting::{Counts, EventCounts, Part, Raw, Reason};
use crate::{AttachPoint, Kernel, Subject};

impl<K: Kernel> Session<K> {
    /// What was counted from one snapshot to a later one.
    pub fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Counts {
        let span = Span { session: self, earlier, later };
        let counts = |event| match self.state(event) {
            Ok(EventState::Tool(tool)) => span.of_tool(*tool),
            Ok(EventState::Counter(counter)) => span.of_counter(counter),
            Err(reason) => Err(reason.clone()),
        };
        let events =
            (0..self.requested.len()).map(|e| counts(e).unwrap_or_else(EventCounts::absent));
        Counts { elapsed: span.elapsed(), events: events.collect() }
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

    fn cpu_time_change(&self, field: fn(&CpuTime) -> Option<u64>) -> Option<u64> {
        Some(field(&self.later.cpu_time)?.saturating_sub(field(&self.earlier.cpu_time)?))
    }

    fn of_tool(&self, tool: Tool) -> Result<EventCounts, Reason> {
        let elapsed = self.elapsed().as_nanos() as u64;
        let value = match tool {
            Tool::Duration => Some(elapsed),
            Tool::User => self.cpu_time_change(|cpu_time| cpu_time.user_ns),
            Tool::System => self.cpu_time_change(|cpu_time| cpu_time.system_ns),
        };
        let value = value.ok_or(Reason::NoCpuTime)?;
        let place = AttachPoint { subject: Subject::Everything, cpu: None };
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
        if self.is_detached() && matches!(group.places[0].0.subject, Subject::Thread { .. }) {
            return Err(Reason::Detached);
        }
        let residency = counter.residency.map(|group| self.residency(group)).transpose()?;
        let mut parts = Vec::with_capacity(counter.places.len());
        for &index in &counter.places {
            let place = group.places[index].0.clone();
            let (last, mut raw) = self.raw(counter.group, index, counter.member)?;
            if counter.is_level {
                raw = Raw { value: last.value, enabled_ns: raw.running_ns, ..raw };
            }
            if let (Some(residency), Subject::Thread { tid, .. }) = (&residency, &place.subject) {
                raw.enabled_ns =
                    enabled_on_core_type(&raw, residency.get(tid).copied().unwrap_or(0));
            }
            parts.push(Part { place, raw });
        }
        match &counter.caveat {
            Some(reason @ Reason::KernelOnly(_)) => {
                let stands_in = is_context_switches(&group.members[counter.member].attr)
                    && !self.session.options.no_inherit;
                let switches =
                    self.cpu_time_change(|cpu_time| cpu_time.switches).filter(|_| stands_in);
                parts[0].raw.value = switches.ok_or_else(|| reason.clone())?;
                Ok(EventCounts { parts, reason: Some(Reason::FromUsage) })
            }
            caveat => Ok(EventCounts { parts, reason: caveat.clone() }),
        }
    }

    /// Every program starts with page faults. One that has ended or gone quiet without any has had
    /// its counters taken away, which the kernel does not report.
    fn is_detached(&self) -> bool {
        let has_exited = self.later.cpu_time.switches.is_some();
        let canary = self.session.canary.and_then(|group| self.raw(group, 0, 0).ok());
        canary.is_some_and(|(total, change)| {
            total.value == 0 && total.enabled_ns > 0 && (has_exited || change.enabled_ns == 0)
        })
    }

    /// For how long each thread ran on the CPUs of one of [`Session::residency`].
    fn residency(&self, group: usize) -> Result<BTreeMap<u32, u64>, Reason> {
        let mut residency = BTreeMap::new();
        for (index, (place, _)) in self.session.groups[group].places.iter().enumerate() {
            if let Subject::Thread { tid, .. } = place.subject {
                *residency.entry(tid).or_default() += self.raw(group, index, 0)?.1.running_ns;
            }
        }
        Ok(residency)
    }
}

/// For how long an event should have counted, given the thread's `residency` on its core type.
fn enabled_on_core_type(raw: &Raw, residency: u64) -> u64 {
    // The two are read one after the other, so they differ a little even without multiplexing.
    let slack = raw.enabled_ns / 1000;
    if residency.min(raw.enabled_ns) <= raw.running_ns + slack {
        raw.running_ns
    } else {
        residency.min(raw.enabled_ns)
    }
}
