//! Counts as plain values, and the scaling that turns them into readings.

use std::time::Duration;

use super::Reason;
use crate::{AttachPoint, Refusal};

/// What the kernel reports for one event at one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Raw {
    /// The count while it had a counter.
    pub value: u64,
    /// For how long it should have counted.
    pub enabled_ns: u64,
    /// For how long it did.
    pub running_ns: u64,
}

impl Raw {
    /// The change since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            value: self.value.wrapping_sub(earlier.value),
            enabled_ns: self.enabled_ns.saturating_sub(earlier.enabled_ns),
            running_ns: self.running_ns.saturating_sub(earlier.running_ns),
        }
    }

    /// The share of the time for which it had a counter, from 0 to 1.
    pub fn share(&self) -> f64 {
        match self.enabled_ns {
            0 => 1.0,
            enabled => (self.running_ns as f64 / enabled as f64).min(1.0),
        }
    }

    /// The count over the whole enabled time, or `None` if it never had a counter. An event
    /// whose thread did not run at all has counted 0.
    pub fn estimate(&self) -> Option<u64> {
        if self.running_ns >= self.enabled_ns {
            return Some(self.value);
        }
        let product = u128::from(self.value) * u128::from(self.enabled_ns);
        let running = u128::from(self.running_ns);
        Some((product + running / 2).checked_div(running)?.try_into().unwrap_or(u64::MAX))
    }
}

/// One event's count at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Where.
    pub place: AttachPoint,
    /// On a hybrid CPU, the enabled time is that spent on the event's core type.
    pub raw: Raw,
}

/// One event's counts, place by place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventCounts {
    /// Empty if the event has no value.
    pub parts: Vec<Part>,
    /// Why there is no value, or what to know about the one that there is.
    pub reason: Option<Reason>,
}

/// Every requested event's counts over a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The stretch's length on the wall clock.
    pub elapsed: Duration,
    /// In the order of the request.
    pub events: Vec<EventCounts>,
}

impl Counts {
    /// One event, summed over its places.
    pub fn reading(&self, event: usize) -> Reading {
        self.total([event])
    }

    /// Takes from a later run of the same request the events that this one lacks or had to scale.
    pub fn complete_with(&mut self, later: Self) {
        for (index, event) in later.events.into_iter().enumerate() {
            let own = self.reading(index);
            let wanted = own.reason == Some(Reason::OtherRun) || own.was_short_of_counters();
            if wanted && event.reason != Some(Reason::OtherRun) {
                self.events[index] = event;
            }
        }
    }

    /// The sum of several events, such as one event's instances on each core type.
    pub fn total(&self, events: impl IntoIterator<Item = usize>) -> Reading {
        let events = events.into_iter().map(|event| &self.events[event]);
        Reading::sum(events.map(|event| event.reading_of(&event.parts)))
    }
}

impl EventCounts {
    /// No value, for this reason.
    pub fn absent(reason: Reason) -> Self {
        Self { parts: Vec::new(), reason: Some(reason) }
    }

    /// The sum of some of this event's parts. Each is scaled by its own times.
    pub fn reading_of<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> Reading {
        if self.parts.is_empty() {
            return Reading::absent(self.reason.clone().unwrap_or(Reason::NeverStarted));
        }
        let (mut raw, mut ran) = (Raw::default(), Raw::default());
        for Part { raw: part, .. } in parts {
            raw.value = raw.value.saturating_add(part.value);
            raw.enabled_ns = raw.enabled_ns.saturating_add(part.enabled_ns);
            raw.running_ns = raw.running_ns.saturating_add(part.running_ns);
            if let Some(estimate) = part.estimate() {
                ran.value = ran.value.saturating_add(estimate);
                ran.running_ns = ran.running_ns.saturating_add(part.enabled_ns);
            }
        }
        // Attach points where it never had a counter are taken to be like the others.
        let value = Raw { enabled_ns: raw.enabled_ns, ..ran }.estimate();
        let (status, reason) = match value {
            None => (Status::NotCounted, Some(Reason::NeverScheduled)),
            Some(_) if raw.running_ns >= raw.enabled_ns => (Status::Counted, self.reason.clone()),
            Some(_) => (Status::Scaled, self.reason.clone().or(Some(Reason::Multiplexed))),
        };
        Reading { value, raw, status, reason }
    }
}

/// How a value came about, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// It was on a counter the whole time.
    Counted,
    /// It was on a counter for part of the time, and is an estimate.
    Scaled,
    /// The machine may have the event, but it was not counted.
    NotCounted,
    /// The machine lacks the event.
    NotSupported,
}

impl Status {
    /// The name in machine-readable output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counted => "counted",
            Self::Scaled => "scaled",
            Self::NotCounted => "not-counted",
            Self::NotSupported => "not-supported",
        }
    }
}

/// A value that says how it came about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The count, scaled for multiplexing but not by the event's `scale`.
    pub value: Option<u64>,
    /// The sums of what the kernel reported.
    pub raw: Raw,
    /// How it came about.
    pub status: Status,
    /// Always there unless the value was counted, and sometimes then.
    pub reason: Option<Reason>,
}

impl Reading {
    /// No value, for this reason.
    pub fn absent(reason: Reason) -> Self {
        let status =
            if reason.is_lack_of_support() { Status::NotSupported } else { Status::NotCounted };
        Self { value: None, raw: Raw::default(), status, reason: Some(reason) }
    }

    /// The sum, which is unknown if a term is. PMUs that cover none of the CPUs add nothing.
    pub fn sum(readings: impl IntoIterator<Item = Self>) -> Self {
        let terms = readings.into_iter().filter(|reading| reading.reason != Some(Reason::NoCpu));
        let sum = terms.reduce(|sum, next| {
            let value = sum.value.zip(next.value).map(|(a, b)| a.saturating_add(b));
            let raw = Raw {
                value: sum.raw.value.saturating_add(next.raw.value),
                enabled_ns: sum.raw.enabled_ns + next.raw.enabled_ns,
                running_ns: sum.raw.running_ns + next.raw.running_ns,
            };
            let (worse, better) = if next.status > sum.status { (next, sum) } else { (sum, next) };
            Self { value, raw, status: worse.status, reason: worse.reason.or(better.reason) }
        });
        sum.unwrap_or(Self::absent(Reason::NoCpu))
    }

    /// The share of the time for which it had a counter, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.raw.share()
    }

    pub(super) fn was_short_of_counters(&self) -> bool {
        self.status == Status::Scaled
            || matches!(
                self.reason,
                Some(
                    Reason::NeverScheduled
                        | Reason::Evicted
                        | Reason::Refused(Refusal::NoBreakpointLeft)
                )
            )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(parts: &[(u64, u64, u64)]) -> Reading {
        let part = |&(value, enabled_ns, running_ns)| Part {
            place: AttachPoint::THIS_THREAD,
            raw: Raw { value, enabled_ns, running_ns },
        };
        let counts = EventCounts { parts: parts.iter().map(part).collect(), reason: None };
        counts.reading_of(&counts.parts)
    }

    #[test]
    fn each_place_is_scaled_by_its_own_times() {
        let sum = reading(&[(100, 10, 10), (1, 10, 1)]);
        assert_eq!((sum.value, sum.status), (Some(110), Status::Scaled));
    }

    #[test]
    fn an_idle_thread_counts_zero_but_a_starved_event_has_no_value() {
        assert_eq!(reading(&[(0, 0, 0)]).value, Some(0));
        assert_eq!(reading(&[(0, 10, 0)]).value, None);
        assert_eq!(reading(&[(0, 0, 0), (0, 10, 0)]).value, None);
        assert_eq!(reading(&[(7, 10, 10), (0, 10, 0)]).value, Some(14));
    }

    #[test]
    fn large_counts_are_scaled_exactly() {
        let hour = 3_600_000_000_000;
        assert_eq!(reading(&[((1 << 60) + 1, 2 * hour, hour)]).value, Some((1 << 61) + 2));
    }
}
