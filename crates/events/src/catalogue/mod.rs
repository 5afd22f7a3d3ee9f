//! Named events, from sysfs and from tables.

use crate::event::generic;
use crate::names::nearest;
use crate::{Machine, Missing, NamedEvent, Pmu};

/// What a table says of the counters that can take an event.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {}

pub(crate) fn is_pmu_family(_name: &str) -> bool {
    false
}

impl Machine {
    /// Every named event of `pmu`.
    pub fn named_events<'m>(&'m self, pmu: &'m Pmu) -> Vec<&'m NamedEvent> {
        pmu.events().iter().collect()
    }

    /// One of [`Self::named_events`], in any letter case.
    pub fn named_event<'m>(&'m self, pmu: &'m Pmu, name: &str) -> Option<&'m NamedEvent> {
        pmu.event(name)
    }

    pub(crate) fn implements(&self, _: &Pmu, _: &NamedEvent) -> bool {
        true
    }

    pub(crate) fn why_missing(&self, _: &str) -> Option<Missing> {
        None
    }

    pub(crate) fn nearest_event(&self, name: &str) -> Option<String> {
        nearest(name, generic::names().iter().map(String::as_str))
    }
}
