//! Each thread's intervals, from the switch records.

use std::ops::Range;

use hwtally_recording::{Recording, Switch, Transition};

use super::evidence::Evidence;
use super::{Coverage, Interval, State, Thread};

const BLOCKED: State = State::Blocked(None);

/// When each thread ran. No wait is placed yet.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// By thread id, then by start.
    pub(super) threads: Vec<Thread>,
    pub(super) coverage: Coverage,
}

impl Schedule {
    pub(super) fn new(recording: &Recording, evidence: &Evidence) -> Self {
        if !recording.has_switches() && evidence.start.is_none() && evidence.end.is_none() {
            return Self::default();
        }
        let mut switches: Vec<Switch> = recording.switches().collect();
        switches.sort_unstable();
        let coverage = Coverage::new(extent(&switches, evidence), evidence.gaps.clone());
        let has_lost = recording.statistics().lost_records > 0;
        let lives = switches
            .chunk_by(|one, next| one.tid == next.tid && next.transition != Transition::Forked);
        let mut threads: Vec<_> =
            lives.filter_map(|life| thread(life, &coverage, evidence, has_lost)).collect();
        for thread in &mut threads {
            thread.task = recording.task_at(thread.task.pid, thread.task.tid, thread.end - 1);
            thread.comm = recording.timeline().comm(thread.task).into_owned();
        }
        Self { threads, coverage }
    }

    /// The index of the thread that had the id `tid` at `time`.
    pub(super) fn find(&self, tid: u32, time: u64) -> Option<usize> {
        let later = self.threads.partition_point(|it| (it.task.tid, it.start) <= (tid, time));
        later.checked_sub(1).filter(|index| self.threads[*index].task.tid == tid)
    }
}

/// From the recorder's own marks if it left any, and else from the first record to the last.
fn extent(switches: &[Switch], evidence: &Evidence) -> Range<u64> {
    let timed = switches.iter().filter(|switch| switch.transition != Transition::Found);
    let ticks = evidence.ticks.iter().map(|(tick, _)| tick.time);
    let times = timed.map(|switch| switch.time).chain(ticks);
    let (first, last) = (times.clone().min(), times.max());
    let mut by_thread = switches.chunk_by(|one, next| one.tid == next.tid);
    let all_exited =
        by_thread.all(|life| life.iter().any(|it| it.transition == Transition::Exited));
    let start = evidence.start.or(first).unwrap_or(0);
    let end = if all_exited { last.or(evidence.end) } else { evidence.end.or(last) };
    start..end.unwrap_or(0).max(start)
}

/// `life` is one thread's records, in order of time. With `has_lost`, its fork or its exit may be
/// missing from them.
fn thread(
    life: &[Switch],
    coverage: &Coverage,
    evidence: &Evidence,
    has_lost: bool,
) -> Option<Thread> {
    let (first, last) = (life.first()?, life.last()?);
    let is_new =
        first.transition == Transition::Forked || has_lost && first.transition != Transition::Found;
    let start = coverage.whole.start.max(if is_new { first.time } else { 0 });
    // When another thread than the first calls exec, it takes over the id of the first.
    let last_exec = life.iter().rposition(|it| it.transition == Transition::Exec).unwrap_or(0);
    let exit = life[last_exec..].iter().find(|it| it.transition == Transition::Exited);
    let last_seen = (has_lost && last.transition == Transition::In).then(|| {
        evidence.ticks_of(last.tid, last.time..u64::MAX).last().map_or(last.time, |(it, _)| it.time)
    });
    let end = exit.map(|exit| exit.time).or(last_seen).unwrap_or(u64::MAX).min(coverage.whole.end);
    (start < end).then_some(())?;
    let mut thread = Thread { start, end, has_exited: exit.is_some(), ..Thread::default() };
    (thread.task.pid, thread.task.tid) = (last.pid, last.tid);
    let spans = &coverage.spans[coverage.spans.partition_point(|span| span.end <= start)..];
    for span in spans.iter().take_while(|span| span.start < end) {
        let span = span.start.max(start)..span.end.min(end);
        let from =
            life.partition_point(|it| it.time < span.start || it.transition == Transition::Found);
        let records = &life[from..];
        let records = &records[..records.partition_point(|it| it.time <= span.end)];
        let ran = !evidence.ticks_of(last.tid, span.clone()).is_empty();
        add_span(&mut thread.intervals, span, records, ran);
    }
    for interval in &thread.intervals {
        let sum = match interval.state {
            State::Running => &mut thread.running_ns,
            State::Runnable => &mut thread.runnable_ns,
            State::Blocked(_) => &mut thread.blocked_ns,
        };
        *sum = sum.saturating_add(coverage.weigh(interval.start, interval.end));
    }
    Some(thread)
}

/// A thread's state at the start of a span shows in its first record or, if it has none, in
/// whether it was sampled.
fn add_span(intervals: &mut Vec<Interval>, span: Range<u64>, records: &[Switch], ran: bool) {
    let mut state = match records.first().map(|first| first.transition) {
        Some(Transition::In) => BLOCKED,
        None if !ran => BLOCKED,
        _ => State::Running,
    };
    let mut start = span.start;
    for record in records {
        let next = match record.transition {
            Transition::In | Transition::Exec => State::Running,
            Transition::Forked | Transition::Preempted => State::Runnable,
            Transition::Blocked => BLOCKED,
            Transition::Found | Transition::Exited => continue,
        };
        // Two events may each have recorded the same switch.
        if next != state {
            let end = record.time.max(start);
            intervals.extend((start < end).then_some(Interval { start, end, state }));
            (start, state) = (end, next);
        }
    }
    intervals.extend((start < span.end).then_some(Interval { start, end: span.end, state }));
}
