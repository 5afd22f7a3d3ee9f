//! A sampling rate that follows the program, and keeps to a budget.
//!
//! The kernel cannot change the period of an event that threads have inherited, but it can switch
//! one on and off. So a timer is opened at several rates, the [`ladder`], of which [`policy`] picks
//! one at a time. [`budget`] says how many of its samples to keep, and [`filter`] applies both.
//! Each sample that is kept has the period that it stands for, and all belong to one event.

mod budget;
mod filter;
pub(super) mod ladder;
mod policy;
mod rungs;

use std::time::Duration;

use budget::{Budget, Load};
use filter::Filter;
use policy::Policy;

use super::rings::Rings;
use super::samplers::Samplers;
use super::{RecordSink, RingKernel};

/// The longest that a change in the program goes unnoticed.
const REACTION_TIME: Duration = Duration::from_millis(40);
/// A thread that starts during a switch may inherit the old state, so a switch is made this often.
const SWITCH_REPEATS: u8 = 3;

pub(super) struct Adapter {
    filter: Filter,
    budget: Budget,
    /// `None` without a ladder.
    policy: Option<Policy>,
    level: usize,
    repeats_left: u8,
    kept: Vec<u8>,
    copied_bytes: u64,
}

impl Adapter {
    pub(super) fn new<K: RingKernel>(kernel: &K, samplers: &Samplers<K>, threads: usize) -> Self {
        let (now, ladder) = (kernel.now(), samplers.ladder.as_ref());
        let level = ladder.map_or(0, |ladder| ladder.rates.start());
        let policy = ladder.map(|it| Policy::new(&it.rates, threads, kernel.usable_cpus(), now));
        Self {
            filter: Filter::new(samplers, level),
            budget: Budget::new(now),
            policy,
            level,
            repeats_left: 0,
            kept: Vec::new(),
            copied_bytes: 0,
        }
    }

    /// How soon the rings should be read again, if that matters.
    pub(super) fn interval(&self) -> Option<Duration> {
        (self.level > ladder::SLOW).then_some(REACTION_TIME)
    }

    /// Reads the rings, adapts, and returns the records that are kept.
    ///
    /// On a crowded CPU, each piece of work may be this thread's last for seconds. So the rate is
    /// checked before the rings are read, and again before the sink gets anything.
    pub(super) fn round<K: RingKernel>(
        &mut self,
        kernel: &K,
        samplers: &Samplers<K>,
        rings: &mut Rings<K>,
        sink: &impl RecordSink,
    ) -> &[u8] {
        self.steer(kernel, samplers);
        self.kept.clear();
        rings.drain_in_place(|ring, parts| self.filter.copy(ring, parts, &mut self.kept));
        self.copied_bytes += self.kept.len() as u64;
        let (seen, now) = (self.filter.take_seen(), kernel.now());
        if let Some(policy) = &mut self.policy {
            policy.observe(&seen, self.level, now);
        }
        if !self.steer(kernel, samplers) && self.repeats_left > 0 {
            self.repeats_left -= 1;
            rungs::enable_fast_rung(kernel, samplers, self.level);
            rungs::disable_other_fast_rungs(kernel, samplers, self.level);
        }
        let bytes = sink.stored_bytes().unwrap_or(self.copied_bytes);
        let load = Load { bytes, is_behind: sink.is_behind() };
        self.filter.keep_one_in(self.budget.thinning(&seen, now, load));
        &self.kept
    }

    /// Says whether the rung has changed.
    fn steer<K: RingKernel>(&mut self, kernel: &K, samplers: &Samplers<K>) -> bool {
        let Some(policy) = &mut self.policy else { return false };
        policy.check_crowding(|| kernel.runnable_threads(), kernel.now());
        let (old, new) = (self.level, policy.level(self.level, kernel.now()));
        if new == old {
            return false;
        }
        // The new rung writes before its samples count, and the old one until they no longer do.
        if old == ladder::SLOW {
            rungs::unmute(kernel, samplers);
        }
        rungs::enable_fast_rung(kernel, samplers, new);
        self.filter.switch(new, kernel.now());
        if new == ladder::SLOW {
            rungs::mute(kernel, samplers);
        }
        if old > ladder::USUAL || new > ladder::USUAL {
            rungs::disable_other_fast_rungs(kernel, samplers, new);
            self.repeats_left = SWITCH_REPEATS - 1;
        }
        self.level = new;
        true
    }
}
