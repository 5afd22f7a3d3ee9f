//! Sentences about waits.

use hwtally_analysis::frames::{FrameId, Function};
use hwtally_analysis::waits::{Holder, Reason, State, Wait, Waits};

use crate::number::{percent, si};

pub(super) fn duration(ns: u64) -> String {
    si(ns as f64 / 1e9, "s")
}

/// The innermost function of the program's own or, failing that, the innermost that has a name,
/// outside the library that made the system call if there is one.
pub fn function<'w>(waits: &'w Waits, own: Option<FrameId>, stack: &[FrameId]) -> Option<&'w str> {
    let in_user_code = stack.iter().map(|id| waits.frame(*id)).filter(|frame| !frame.is_kernel());
    let leaf = in_user_code.clone().next().map(|frame| frame.frame.object);
    let callers = in_user_code.clone().filter(|it| {
        matches!(it.frame.function, Function::Symbol(symbol) if !symbol.is_placeholder())
            && Some(it.frame.object) != leaf
    });
    let mut choices = own.map(|id| waits.frame(id)).into_iter().chain(callers).chain(in_user_code);
    choices.find_map(|frame| frame.name())
}

/// `log.c:6`.
pub fn srcline(waits: &Waits, own: Option<FrameId>) -> Option<String> {
    waits.frame(own?).frame.line.as_ref().map(ToString::to_string)
}

/// `write_log (log.c:6)`.
pub(super) fn place(waits: &Waits, own: Option<FrameId>, stack: &[FrameId]) -> String {
    let function = function(waits, own, stack).unwrap_or("[unknown]");
    srcline(waits, own).map_or_else(|| function.to_owned(), |line| format!("{function} ({line})"))
}

/// The lock's name or its address, or else the system call.
pub(super) fn object(wait: &Wait) -> Option<String> {
    let address = || wait.address.map(|address| format!("{address:#x}"));
    wait.data.clone().or_else(address).or_else(|| wait.call.clone())
}

/// What follows "threads wait".
fn waited_for(wait: &Wait) -> String {
    let what = match (wait.reason, &wait.data, wait.address) {
        (Reason::Lock, Some(name), _) => return format!("for the lock `{name}`"),
        (Reason::Lock, None, Some(address)) => return format!("for the lock at {address:#x}"),
        (Reason::Lock, ..) => return "for a lock".to_owned(),
        (Reason::Condition, Some(name), _) => return format!("on `{name}`"),
        (Reason::Condition, ..) => return "on a condition".to_owned(),
        (Reason::Sleep, ..) => return "in a sleep".to_owned(),
        (Reason::Disk, ..) => "for the disk",
        (Reason::Pipe, ..) => "on a pipe",
        (Reason::Network, ..) => "on a socket",
        (Reason::Poll, ..) => "for events",
        (Reason::Child, ..) => "for a child",
        (Reason::Unknown, ..) => "in the kernel",
    };
    wait.call.as_ref().map_or_else(|| what.to_owned(), |call| format!("{what} ({call})"))
}

/// `computes`, `calls compute`, `waits in a sleep`.
pub(super) fn activity(waits: &Waits, holder: &Holder) -> String {
    let callee = holder.callee.and_then(|callee| waits.frame(callee).name());
    match (holder.state, callee) {
        (State::Running, Some(callee)) => format!("calls {callee}"),
        (State::Running, None) => "runs".to_owned(),
        (State::Runnable, _) => "waits for a CPU".to_owned(),
        (State::Blocked(None), _) => "is blocked".to_owned(),
        (State::Blocked(Some(wait)), _) if waits.waits[wait].reason == Reason::Sleep => {
            "sleeps".to_owned()
        }
        (State::Blocked(Some(wait)), _) => format!("waits {}", waited_for(&waits.waits[wait])),
    }
}

/// One wait in a sentence.
pub(super) fn summary(waits: &Waits, wait: &Wait) -> String {
    let who = match wait.threads.len() {
        0 => "Threads wait".to_owned(),
        1 => "One thread waits".to_owned(),
        count => format!("{count} threads wait"),
    };
    let (time, place) = (duration(wait.ns), place(waits, wait.own, &wait.stack));
    format!("{who} {time} {}, in {place}", waited_for(wait))
}

pub(super) fn holding(waits: &Waits, wait: &Wait, holder: &Holder) -> String {
    let who = match holder.stack.is_empty() {
        true => "the holder".to_owned(),
        false => format!("{} holds it and", place(waits, holder.own, &holder.stack)),
    };
    let share = percent(holder.ns as f64 / wait.ns as f64);
    let basis = if holder.is_inferred { " (inferred)" } else { "" };
    format!("For {share} of the wait, {who} {}{basis}.", activity(waits, holder))
}

/// The chief wait, or why there is none.
pub(super) fn finding(waits: &Waits) -> String {
    let blocked = waits.total(|thread| thread.blocked_ns);
    let chief = waits.waits.first().filter(|wait| !wait.idle);
    // What was not placed might be anything.
    let is_known = waits.unplaced_ns <= waits.coverage.elapsed_ns() / 20;
    match chief {
        Some(wait) => summary(waits, wait),
        None if blocked == 0 && waits.waits.is_empty() => "No thread was blocked".to_owned(),
        None if is_known => "No wait slows this program: its threads run, or are idle".to_owned(),
        None => format!(
            "Threads were blocked for {} that could not be placed",
            duration(waits.unplaced_ns)
        ),
    }
}

/// How the threads' time divides.
pub(super) fn totals(waits: &Waits) -> Option<String> {
    let threads = crate::number::counted(waits.threads.len() as u64, "thread");
    (!waits.threads.is_empty()).then(|| {
        format!(
            "{threads} in {}: running {}, runnable {}, blocked {}",
            duration(waits.coverage.elapsed_ns()),
            duration(waits.total(|thread| thread.running_ns)),
            duration(waits.total(|thread| thread.runnable_ns)),
            duration(waits.total(|thread| thread.blocked_ns)),
        )
    })
}

/// What the figures rest on.
pub(super) fn notes(waits: &Waits) -> Vec<String> {
    let estimated = waits.waits.iter().map(|wait| wait.estimated_ns).fold(0, u64::saturating_add);
    let estimate = (estimated > 0).then(|| {
        format!(
            "Estimated: {} in waits that no read saw, charged to the same thread's waits of like length.",
            duration(estimated)
        )
    });
    let unplaced = (waits.unplaced_ns > 0).then(|| {
        let why = match waits.has_stacks {
            true => "in waits that no read saw, and that are like none that one did",
            false => "as the recording has no stacks of blocked threads; `hwtally waits -- COMMAND` reads them",
        };
        format!("Not placed: {}, {why}.", duration(waits.unplaced_ns))
    });
    let coverage = &waits.coverage;
    let scaled = (!coverage.is_complete()).then(|| {
        let share = percent(coverage.covered_ns() as f64 / coverage.elapsed_ns() as f64);
        format!("Switches were recorded for {share} of the time, and all figures are scaled up from that.")
    });
    [estimate, unplaced, scaled].into_iter().flatten().collect()
}
