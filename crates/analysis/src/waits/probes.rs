//! Moments that are spread evenly over a wait's time, at which to see what other threads did.

use super::Interval;
use super::grouping::Member;
use super::schedule::Schedule;

/// A moment in a blocked interval.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub(super) member: Member,
    pub(super) interval: Interval,
    pub(super) time: u64,
}

/// `count` probes, each of which stands for the same share of the members' time.
pub(super) fn probes(schedule: &Schedule, members: &[Member], count: usize) -> Vec<Probe> {
    /// The fractional part of the golden ratio. Its multiples fall in step with no program's loop.
    const JITTER: f64 = 0.618_033_988_749_895;
    let interval = |member: &Member| schedule.threads[member.thread].intervals[member.interval];
    let weight = |interval: Interval| schedule.coverage.weigh(interval.start, interval.end) as f64;
    let step = members.iter().map(|member| weight(interval(member))).sum::<f64>() / count as f64;
    let position = |index: usize| step * (index as f64 + ((index + 1) as f64 * JITTER).fract());
    let (mut probes, mut before) = (Vec::new(), 0.0);
    for member in members {
        let (interval, weight) = (interval(member), weight(interval(member)));
        while probes.len() < count && position(probes.len()) < before + weight {
            let offset = (position(probes.len()) - before) / weight * interval.ns() as f64;
            let time = interval.start + (offset as u64).min(interval.ns() - 1);
            probes.push(Probe { member: *member, interval, time });
        }
        before += weight;
    }
    probes
}
