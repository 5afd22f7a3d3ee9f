//! The simulated PMUs that most tests need.

use std::time::Duration;

use hwtally_format::attr::{Attr, AttrFlags, kind};

use super::Pmu;
use crate::{AttachPoint, Errno};

/// The clocks count nanoseconds, and every other event happens once a millisecond.
pub(super) struct Software;

impl Pmu for Software {
    fn claims(&self, attr: &Attr) -> bool {
        attr.kind == kind::SOFTWARE
    }

    fn accepts(&self, _: &Attr, _: &AttachPoint, _: &[Attr]) -> Result<(), Errno> {
        Ok(())
    }

    fn fits(&self, _: u32, _: &[Attr]) -> bool {
        true
    }

    fn count(&mut self, _: u32, events: &[Attr], time: Duration) -> Vec<u64> {
        let count = |attr: &Attr| match attr.config {
            0 | 1 => time.as_nanos() as u64,
            3 | 4 if attr.flags.contains(AttrFlags::EXCLUDE_KERNEL) => 0,
            _ => time.as_millis() as u64,
        };
        events.iter().map(count).collect()
    }
}

/// A core PMU whose counters are all alike, and whose events come at steady rates.
#[derive(Clone, Debug)]
pub struct CorePmu {
    /// Its `type`. It also takes the generic events that name it or no PMU.
    pub kind: u32,
    /// Whether a generic event can name it, which on Arm needs Linux 6.6.
    pub has_extended_type: bool,
    /// Its CPUs, if it is one of several core types.
    pub cpus: Option<Vec<u32>>,
    /// The size of the largest group that opens.
    pub counters: usize,
    /// How many of those someone else holds, as the NMI watchdog does.
    pub taken: usize,
    /// The highest precise level that it offers.
    pub precise: u8,
    /// How often an event happens in a microsecond; `None` if there is no such event.
    pub rate: fn(&Attr) -> Option<u64>,
}

impl CorePmu {
    /// The one PMU of a plain machine. An event's rate is its code's low byte plus one.
    pub fn new(counters: usize) -> Self {
        let rate = |attr: &Attr| Some((attr.config & 0xff) + 1);
        Self {
            kind: kind::RAW,
            has_extended_type: true,
            cpus: None,
            counters,
            taken: 0,
            precise: 0,
            rate,
        }
    }
}

impl Pmu for CorePmu {
    fn claims(&self, attr: &Attr) -> bool {
        match attr.kind {
            kind::HARDWARE | kind::HW_CACHE => {
                let named = (attr.config >> 32) as u32;
                named == 0 || (named == self.kind && self.has_extended_type)
            }
            other => other == self.kind,
        }
    }

    fn accepts(&self, attr: &Attr, place: &AttachPoint, group: &[Attr]) -> Result<(), Errno> {
        if (self.rate)(attr).is_none() || place.cpu.is_some_and(|cpu| !self.fits(cpu, &[])) {
            Err(Errno::NOENT)
        } else if self.cpus.as_ref().is_some_and(Vec::is_empty) {
            // x86 checks a group against one of the PMU's CPUs, and reports none as this.
            Err(Errno::NOMEM)
        } else if attr.precise_ip() > self.precise {
            Err(Errno::OPNOTSUPP)
        } else if group.len() >= self.counters {
            Err(Errno::INVAL)
        } else {
            Ok(())
        }
    }

    fn fits(&self, cpu: u32, events: &[Attr]) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu))
            && events.len() + self.taken <= self.counters
    }

    fn count(&mut self, _: u32, events: &[Attr], time: Duration) -> Vec<u64> {
        events.iter().map(|attr| (self.rate)(attr).unwrap_or(0) * time.as_micros() as u64).collect()
    }
}
