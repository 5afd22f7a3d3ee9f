//! The core PMU of Sapphire Rapids: top-down metrics, and one counter for the least skid.

use std::time::Duration;

use hwtally_format::attr::{Attr, AttrFlags};

use super::{CorePmu, Pmu};
use crate::{AttachPoint, Errno};

const SLOTS: u64 = 0x400;

/// Other events count as on a [`CorePmu`].
///
/// `slots` counts 300 a microsecond in user space and 100 in the kernel.
#[derive(Clone, Debug)]
pub struct GoldenCove(CorePmu);

impl GoldenCove {
    /// Each metric's percentage of the slots, in the order of the register's bytes: retiring, bad
    /// speculation, front end, back end, heavy operations, mispredicts, fetch latency, memory.
    pub const SHARES: [u64; 8] = [40, 10, 20, 30, 5, 8, 15, 21];

    /// One with this many general counters.
    pub fn new(counters: usize) -> Self {
        Self(CorePmu { precise: 3, ..CorePmu::new(counters) })
    }

    fn is_slots(&self, attr: &Attr) -> bool {
        (attr.kind, attr.config) == (self.0.kind, SLOTS)
    }

    fn metric(&self, attr: &Attr) -> Option<u64> {
        let is_metric = attr.kind == self.0.kind && attr.config & !0x700 == 0x8000;
        is_metric.then(|| Self::SHARES[(attr.config >> 8 & 7) as usize])
    }

    fn on_general_counters(&self, events: &[Attr]) -> Vec<Attr> {
        let is_general = |attr: &&Attr| !self.is_slots(attr) && self.metric(attr).is_none();
        events.iter().filter(is_general).copied().collect()
    }

    /// There is one slots counter, and only counter 0 offers precise level 3.
    fn shares_a_counter(&self, events: &[Attr]) -> bool {
        events.iter().filter(|attr| self.is_slots(attr)).count() > 1
            || events.iter().filter(|attr| attr.precise_ip() == 3).count() > 1
    }
}

impl Pmu for GoldenCove {
    fn claims(&self, attr: &Attr) -> bool {
        self.0.claims(attr)
    }

    fn accepts(&self, attr: &Attr, place: &AttachPoint, group: &[Attr]) -> Result<(), Errno> {
        let all = [group, &[*attr]].concat();
        let has_counting_slots = self.is_slots(&all[0]) && all[0].sample_period == 0;
        match self.metric(attr) {
            _ if self.shares_a_counter(&all) => Err(Errno::INVAL),
            Some(_) if has_counting_slots && attr.sample_period == 0 => Ok(()),
            Some(_) => Err(Errno::INVAL),
            None => self.0.accepts(attr, place, &self.on_general_counters(group)),
        }
    }

    fn fits(&self, cpu: u32, events: &[Attr]) -> bool {
        !self.shares_a_counter(events) && self.0.fits(cpu, &self.on_general_counters(events))
    }

    fn count(&mut self, cpu: u32, events: &[Attr], time: Duration) -> Vec<u64> {
        // A metric's own filter is accepted and ignored.
        let slots = events.iter().find(|attr| self.is_slots(attr)).map_or(0, |slots| {
            let rate = |left_out, rate| if slots.flags.contains(left_out) { 0 } else { rate };
            let rate = rate(AttrFlags::EXCLUDE_USER, 300) + rate(AttrFlags::EXCLUDE_KERNEL, 100);
            rate * time.as_micros() as u64
        });
        let counts = events.iter().zip(self.0.count(cpu, events, time));
        let count = |(attr, ordinary)| match self.metric(attr) {
            Some(share) => slots * share / 100,
            None if self.is_slots(attr) => slots,
            None => ordinary,
        };
        counts.map(count).collect()
    }
}
