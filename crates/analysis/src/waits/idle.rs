//! Tells the waits that slow a program from those of threads that have nothing to do.
//!
//! Locks and disks are never idle. Waiting for a client, a child or another thread's signal is,
//! since whatever is slow then lies elsewhere. A sleep, a pipe or a server is idle only if the
//! program is at work meanwhile, or never comes back to that thread.

use hashbrown::HashMap;
use hwtally_format::off_cpu::Subject;

use super::census::Census;
use super::grouping::Group;
use super::probes::probes;
use super::schedule::Schedule;
use super::{Interval, Reason, State, Thread};

const PROBES: usize = 64;
/// A wait is hidden behind other threads' work if they are busy for this share of it.
const MOSTLY: f64 = 0.9;
/// A thread that runs for less than one part in this many of its life only keeps house.
const HOUSEKEEPING: u64 = 10;
/// A process's threads have all gone this long after it began to exit.
const EXIT_NS: u64 = 20_000_000;
/// A thread that wakes another is still running this long before the other runs.
const WAKE_NS: u64 = 200_000;

/// `is_command` says that the program was started for the recording, and so had a job to finish.
pub(super) fn judge(schedule: &Schedule, groups: &mut [Group], is_command: bool) {
    let is_work: Vec<bool> = groups
        .iter()
        .map(|group| matches!(group.wait.reason, Reason::Lock | Reason::Disk))
        .collect();
    let is_busy = |state| match state {
        State::Blocked(group) => group.is_some_and(|group| is_work[group]),
        _ => true,
    };
    let busy = Census::of(schedule, is_busy);
    let leaders = schedule.threads.iter().filter(|thread| thread.task.pid == thread.task.tid);
    let leaders: HashMap<u32, &Thread> = leaders.map(|thread| (thread.task.pid, thread)).collect();
    for group in groups.iter_mut() {
        group.wait.idle = is_idle_by_kind(group).unwrap_or_else(|| {
            is_abandoned(schedule, &leaders, group) || is_hidden(schedule, group, &busy, is_busy)
        });
    }
    wake_holders(groups);
    let serves = groups.iter().any(|group| is_serving(subject(group)));
    if is_command && !serves {
        wake_timeouts(schedule, groups);
    }
}

/// The subject that most reads saw, and whether they saw a write. A socket's role is not always
/// found in time.
fn subject(group: &Group) -> (Subject, bool) {
    let is_known = |subject: Subject| !matches!(subject, Subject::UNKNOWN | Subject::SOCKET);
    let commonest = group.subjects.iter().max_by_key(|((it, _), reads)| (is_known(*it), **reads));
    commonest.map_or((Subject::UNKNOWN, false), |(subject, _)| *subject)
}

fn is_serving((subject, writes): (Subject, bool)) -> bool {
    matches!(subject, Subject::LISTENING_SOCKET | Subject::ACCEPTED_SOCKET) && !writes
}

/// `None` if it depends on what the other threads did.
fn is_idle_by_kind(group: &Group) -> Option<bool> {
    match (group.wait.reason, subject(group)) {
        (Reason::Lock | Reason::Disk, _) => Some(false),
        (Reason::Condition | Reason::Child, _) | (_, (Subject::TERMINAL, false)) => Some(true),
        (_, subject) if is_serving(subject) => Some(true),
        (Reason::Poll, (Subject::CONNECTED_SOCKET, _) | (_, true)) => None,
        (Reason::Poll, _) => Some(true),
        _ => None,
    }
}

fn keeps_house(thread: &Thread) -> bool {
    thread.running_ns < (thread.end - thread.start) / HOUSEKEEPING
}

/// Whether its threads do next to nothing, and are still in it when the process exits, or were in
/// it for the whole of a recording.
fn is_abandoned(schedule: &Schedule, leaders: &HashMap<u32, &Thread>, group: &Group) -> bool {
    let last_of_each = group.members.chunk_by(|one, next| one.thread == next.thread);
    let mut last_of_each = last_of_each.filter_map(<[_]>::last).peekable();
    last_of_each.peek().is_some()
        && last_of_each.all(|member| {
            let thread = &schedule.threads[member.thread];
            let later = &thread.intervals[member.interval + 1..];
            let is_last = !later.iter().any(|it| matches!(it.state, State::Blocked(Some(_))));
            let leader = leaders.get(&thread.task.pid).filter(|it| it.task != thread.task);
            let never_ran = !thread.has_exited && thread.running_ns == 0;
            let interval = &thread.intervals[member.interval];
            never_ran
                || is_last
                    && keeps_house(thread)
                    && leader.is_some_and(|it| exits_during(it, interval))
        })
}

/// Whether a wait ends because its process exits. A first thread that joins is blocked then.
fn exits_during(leader: &Thread, wait: &Interval) -> bool {
    let is_blocked = leader.at(wait.end).is_some_and(|it| matches!(it.state, State::Blocked(_)));
    leader.has_exited && leader.end.abs_diff(wait.end) < EXIT_NS && !is_blocked
}

/// Whether threads that never wait here are busy for nearly all of its time.
fn is_hidden(
    schedule: &Schedule,
    group: &Group,
    busy: &Census,
    is_busy: impl Fn(State) -> bool,
) -> bool {
    let own = || group.wait.threads.iter().map(|index| &schedule.threads[*index]);
    if group.wait.reason == Reason::Sleep && !own().all(keeps_house) {
        return false;
    }
    let probes = probes(schedule, &group.members, PROBES);
    let hidden = probes.iter().filter(|probe| {
        let own = own().filter(|thread| thread.at(probe.time).is_some_and(|it| is_busy(it.state)));
        busy.during(probe.time, probe.time) > own.count()
    });
    !probes.is_empty() && hidden.count() as f64 >= MOSTLY * probes.len() as f64
}

/// A wait under a lock holds up those who want the lock. One that was only inferred to be there
/// may as well be that of a thread that has let go.
fn wake_holders(groups: &mut [Group]) {
    let holders = groups.iter().flat_map(|group| &group.wait.holders);
    let held = holders.filter_map(|holder| match holder.state {
        State::Blocked(Some(group)) if !holder.is_inferred => Some((group, u128::from(holder.ns))),
        _ => None,
    });
    for (group, ns) in crate::summed(held) {
        let wait = &mut groups[group].wait;
        wait.idle &= ns < u128::from(wait.ns / HOUSEKEEPING);
    }
}

/// Where a whole program stands still and nothing explains it, it waits for whichever wait then
/// ends with no thread to wake it: an event loop's timer, or a condition's timeout.
fn wake_timeouts(schedule: &Schedule, groups: &mut [Group]) {
    let explained = Census::of(schedule, |state| match state {
        State::Blocked(group) => group.is_some_and(|group| !groups[group].wait.idle),
        _ => true,
    });
    for group in groups.iter_mut().filter(|group| group.wait.idle && !group.is_parked) {
        if matches!(group.wait.reason, Reason::Poll | Reason::Condition) {
            let stalls = probes(schedule, &group.members, PROBES).into_iter().filter(|probe| {
                let last = probe.interval.end - 1;
                let before = last.saturating_sub(WAKE_NS).max(probe.time);
                let is_over = probe.interval.end < schedule.coverage.whole.end;
                is_over
                    && explained.during(probe.time, probe.time) + explained.during(before, last)
                        == 0
            });
            group.wait.idle = stalls.count() < PROBES / 2;
        }
    }
}
