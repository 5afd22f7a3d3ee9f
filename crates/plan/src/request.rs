//! What the caller wants counted, and under which conditions.

use std::collections::BTreeMap;

use hwtally_events::{Event, Group};

/// Events, and how firmly they belong together.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The metric's name, or the word before the braces.
    pub name: Option<String>,
    /// How firmly the events belong together.
    pub binding: Binding,
    /// The events, leader first.
    pub events: Vec<Event>,
}

/// How firmly the events of a [`Request`] belong together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// Each may go in any group, under any equivalent code.
    Loose,
    /// One group, exactly as written, or a refusal.
    Braced,
    /// As written if that fits, and otherwise loose.
    Weak,
    /// Inputs of a metric. One that is counted anyway is not counted again.
    Metric {
        /// Keep them in one group where they fit.
        together: bool,
    },
}

impl Request {
    /// The inputs of a metric.
    pub fn metric(name: impl Into<String>, events: Vec<Event>, together: bool) -> Self {
        Self { name: Some(name.into()), binding: Binding::Metric { together }, events }
    }
}

impl From<Group> for Request {
    fn from(group: Group) -> Self {
        let binding = match (group.braces, group.weak) {
            (false, _) => Binding::Loose,
            (true, false) => Binding::Braced,
            (true, true) => Binding::Weak,
        };
        Self { name: group.name, binding, events: group.events }
    }
}

/// The conditions of a measurement, beyond what the machine says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Count on CPUs rather than in tasks.
    pub system_wide: bool,
    /// The events will be sampled.
    pub sampling: bool,
    /// Leave each loose event in a group of its own.
    pub separate: bool,
    /// By PMU, the general counters that are really free, the watchdog's already left out.
    pub counters: BTreeMap<String, u8>,
    /// Whether the kernel runs as the hypervisor: POWER's bare metal, or Arm's EL2.
    pub hypervisor: Option<bool>,
    /// A POWER processor's version and revision, in place of the machine's.
    pub pvr: Option<u32>,
}
