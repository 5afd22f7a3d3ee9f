//! The time for which the counters are enabled, which `--control` may cut into pieces.

use std::time::Duration;

use hwtally_linux::Kernel;
use hwtally_linux::counting::{Counts, EventCounts, Reason, Session, Snapshot};
use hwtally_linux::process::End;

/// What passes while the counters are disabled is left out of every count, and of the elapsed time.
pub(super) struct Window<'a, K: Kernel> {
    session: &'a Session<K>,
    origin: Duration,
    start: Snapshot,
    /// The end of the last interval.
    last: Snapshot,
    /// Since when the counters have been disabled, if they are.
    paused: Option<Snapshot>,
    was_paused: bool,
}

impl<'a, K: Kernel> Window<'a, K> {
    pub(super) fn new(session: &'a Session<K>, start: Snapshot, is_paused: bool) -> Self {
        let (last, paused) = (start.clone(), is_paused.then(|| start.clone()));
        Self { session, origin: start.at, start, last, paused, was_paused: is_paused }
    }

    pub(super) fn disable(&mut self) {
        self.paused.get_or_insert_with(|| self.session.pause());
        self.was_paused = true;
    }

    pub(super) fn enable(&mut self) {
        if let Some(paused) = self.paused.take() {
            self.skip(&paused, &self.session.resume());
        }
    }

    fn skip(&mut self, from: &Snapshot, to: &Snapshot) {
        self.start.skip(from, to);
        self.last.skip(from, to);
    }

    /// Reads the counters. If the measurement `is_over`, they are also stopped.
    pub(super) fn read(&mut self, is_over: bool, end: Option<&End>) -> Snapshot {
        let now = if is_over { self.session.stop(end) } else { self.session.snapshot() };
        if let Some(paused) = self.paused.take() {
            self.skip(&paused, &now);
            self.paused = Some(now.clone());
        }
        now
    }

    /// The wall-clock time from the start to `now`.
    pub(super) fn time(&self, now: &Snapshot) -> Duration {
        now.at.saturating_sub(self.origin)
    }

    /// What was counted since the last call.
    pub(super) fn close_interval(&mut self, now: &Snapshot) -> Counts {
        let last = std::mem::replace(&mut self.last, now.clone());
        self.between(&last, now)
    }

    pub(super) fn total(&self, now: &Snapshot) -> Counts {
        self.between(&self.start, now)
    }

    /// Whether the counters were enabled from start to end.
    pub(super) fn is_unbroken(&self) -> bool {
        !self.was_paused
    }

    fn between(&self, earlier: &Snapshot, later: &Snapshot) -> Counts {
        let mut counts = self.session.between(earlier, later);
        if self.was_paused && counts.elapsed.is_zero() {
            let opened = counts.events.iter_mut().filter(|event| !event.parts.is_empty());
            opened.for_each(|event| *event = EventCounts::absent(Reason::Disabled));
        }
        counts
    }
}
