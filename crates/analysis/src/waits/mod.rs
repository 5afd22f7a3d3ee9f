//! Where threads were blocked, on what, and by whom.
//!
//! Switch records divide each thread's time exactly. Samples of blocked threads give some of the
//! blocked intervals a stack and a system call, and the rest are estimated from those or left
//! unplaced. Intervals are then summed into waits, whose holders and idleness are judged by what
//! the other threads did meanwhile.

mod census;
mod coverage;
mod evidence;
mod grouping;
mod holders;
mod idle;
mod lock_names;
mod placement;
mod probes;
mod reasons;
mod result;
mod schedule;
mod spinning;
mod stacks;
mod weights;

use std::cmp::Reverse;

pub use coverage::Coverage;
use evidence::{Evidence, Role, SampleKey};
use grouping::Grouping;
use hwtally_recording::Sample;
pub(crate) use reasons::mentions_lock;
pub use result::{Holder, Interval, Reason, State, Thread, Wait, Waits};
use schedule::Schedule;
use spinning::SpinTest;
use stacks::Stacks;
pub use weights::{Reweighing, TimeWeight, reweigh};

use crate::inference::Inference;
use crate::symbols::Symbols;

/// Why a recording says nothing about waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It has nothing about threads that were off their CPUs.
    #[error(
        "it has neither switch records nor off-CPU samples; record with `hwtally waits -- COMMAND` \
         or `hwtally record --off-cpu`"
    )]
    NotRecorded,
    /// It says when threads were blocked at most, and not where.
    #[error("it has no stacks of blocked threads; record with `hwtally record --off-cpu`")]
    NoBlockedStacks,
    /// Nothing shows what running threads did.
    #[error("it has no samples of running threads; record processes that are busy, or raise -F")]
    NoSamples,
    /// There is no room for the event that time is shown as.
    #[error("it has as many events as a recording may have; record fewer")]
    TooManyEvents,
}

/// Finds the waits of the recording of `symbols`.
pub fn analyse<'a>(symbols: &'a Symbols<'a>) -> Result<Waits, Error> {
    let has_stacks = Role::of_events(symbols.recording()).into_iter().any(Role::has_blocked_stacks);
    if !has_stacks && !symbols.recording().has_switches() {
        return Err(Error::NotRecorded);
    }
    let evidence = Evidence::read(symbols.recording());
    let mut schedule = Schedule::new(symbols.recording(), &evidence);
    if schedule.threads.is_empty() && !evidence.roles.contains(&Role::OffCpuSums) {
        return Err(Error::NotRecorded);
    }
    let mut stacks = Stacks::new(symbols);
    let spinning = resolve_waiters(&mut stacks, &evidence);
    let placed = placement::place(&schedule, &evidence);
    let mut grouping = Grouping::new(&mut stacks, &evidence);
    grouping.add_blocked(&mut schedule, &evidence, &placed);
    grouping.add_spinning(&schedule, spinning.into_iter());
    let (mut groups, locks) = grouping.finish();
    holders::find(&mut stacks, &schedule, &evidence, &mut groups, &locks);
    idle::judge(&schedule, &mut groups, evidence.start.is_none());

    let Schedule { threads, coverage } = schedule;
    let waits = groups.into_iter().map(|group| group.wait).collect();
    let has_stacks = !evidence.observations.is_empty();
    let mut all =
        Waits { threads, waits, frames: stacks.frames, coverage, unplaced_ns: 0, has_stacks };
    let placed = all.waits.iter().map(|wait| wait.ns - wait.spinning_ns);
    all.unplaced_ns = placed.fold(all.total(|thread| thread.blocked_ns), u64::saturating_sub);
    rank(&mut all);
    Ok(all)
}

/// Resolves the stacks of blocked and of spinning threads. Returns the samples of the latter, each
/// with its time.
fn resolve_waiters(stacks: &mut Stacks, evidence: &Evidence) -> Vec<(SampleKey, u64)> {
    let symbols = stacks.symbols;
    let inference = Inference::if_needed(symbols).ok().flatten();
    let resolved = stacks.add(|| {
        let mut test = SpinTest::new(symbols, inference.as_ref());
        move |sample: &Sample| match evidence.roles[sample.event] {
            // Only a timer's periods are times.
            Role::Running => sample.attr().is_clock() && test.spins(sample),
            role => role.has_blocked_stacks() && sample.ip().is_some(),
        }
    });
    let is_resolved = |(key, _): &(SampleKey, u64)| resolved.binary_search(key).is_ok();
    evidence.ticks.iter().copied().filter(is_resolved).collect()
}

/// Sorts the waits, drops the empty ones, and renumbers what refers to them.
fn rank(all: &mut Waits) {
    let mut waits: Vec<_> = std::mem::take(&mut all.waits).into_iter().enumerate().collect();
    let mut numbers = vec![None; waits.len()];
    waits.retain(|(_, wait)| wait.ns > 0);
    waits.sort_by_key(|(_, wait)| (wait.idle, Reverse(wait.ns)));
    waits.iter().enumerate().for_each(|(new, (old, _))| numbers[*old] = Some(new));
    all.waits = waits.into_iter().map(|(_, wait)| wait).collect();
    let intervals = all.threads.iter_mut().flat_map(|thread| &mut thread.intervals);
    let holders = all.waits.iter_mut().flat_map(|wait| &mut wait.holders);
    for state in intervals.map(|it| &mut it.state).chain(holders.map(|it| &mut it.state)) {
        if let State::Blocked(Some(old)) = *state {
            *state = State::Blocked(numbers[old]);
        }
    }
}
