//! Threads that queue on a lock, whether they block or spin.

use hashbrown::HashMap;

use super::super::ledger::{grouped, heaviest, total};
use super::super::sites::Site;
use super::super::{Cause, Finding, Holding, names};
use super::Evidence;
use crate::frames::{Frame, FrameId, Function};
use crate::waits::{Holder, State, Wait, mentions_lock};

pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let waits = evidence.waits.waits.iter().enumerate().filter(|(_, wait)| wait.lock.is_some());
    let mut locks = Vec::from_iter(grouped(waits, |(_, wait)| wait.lock).into_values());
    // Two locks may be taken in one function, and the one with the longer queue has its time.
    locks.sort_by_key(|waits| waits[0].0);
    locks.iter().map(|waits| of_lock(evidence, waits)).collect()
}

fn of_lock(evidence: &mut Evidence, waits: &[(usize, &Wait)]) -> Finding {
    let blocked: f64 = waits.iter().map(|(index, _)| evidence.shares.waits[*index]).sum();
    let waits = Vec::from_iter(waits.iter().map(|(_, wait)| *wait));
    let running = claim_running(evidence, &waits);
    let place = |id: FrameId| evidence.place(&evidence.waits.frame(id).frame);
    let waiter = heaviest(waits.iter().filter_map(|it| Some((it.own?, it.ns as f64))));
    let waiter = waiter.map(|(own, _)| place(own));
    let waited: u64 = waits.iter().map(|wait| wait.ns).sum();
    let holder = chief_holder(evidence, &waits, waited);
    let mut threads = Vec::from_iter(waits.iter().flat_map(|wait| &wait.threads));
    threads.sort_unstable();
    threads.dedup();
    let holding = holder.map(|holder| holding(evidence, holder));
    Finding {
        ns: (blocked + running) as u64,
        place: holder.and_then(|it| it.own).map(place).or_else(|| waiter.clone()),
        data: waits[0].data.clone().or_else(|| Some(format!("{:#x}", waits[0].address?))),
        cause: Cause::Lock {
            threads: threads.len(),
            waiter,
            inside: library_call(evidence, waits[0], holding.as_ref()),
            holding,
            is_holder_inferred: holder.is_some_and(|holder| holder.is_inferred),
            spins: 2 * waits.iter().map(|wait| wait.spinning_ns).sum::<u64>() > waited,
        },
    }
}

/// Claims the time in the lock's own code, the spinning, and as much of the holder's work as the
/// other threads spent on those.
fn claim_running(evidence: &mut Evidence, waits: &[&Wait]) -> f64 {
    let (symbols, all) = (evidence.symbols, evidence.waits);
    let waiters = Vec::from_iter(waits.iter().filter_map(|it| Some(&all.frame(it.own?).frame)));
    let holders = waits.iter().flat_map(|wait| &wait.holders);
    let holders = holders.filter_map(|it| Some(&all.frame(it.own?).frame));
    let users = Vec::from_iter(waiters.iter().copied().chain(holders).map(|it| &it.function));
    let is_user = |frame: &Frame| users.contains(&&frame.function);
    let mut judged: HashMap<Function, bool> = HashMap::new();
    let mut is_lock_code = |frame: &Frame| {
        let is_lock = |name: &str| mentions_lock(name) || name.contains("ObjectMonitor");
        let judge = || frame.name(symbols).is_some_and(|name| is_lock(&name));
        *judged.entry(frame.function.clone()).or_insert_with(judge)
    };
    // Taking a lock that is seldom held is no queueing, however often it is done.
    let waited = waits.iter().map(|wait| wait.ns).sum::<u64>() as f64;
    let mut claimed = total(&evidence.ledger.claim(4.0 * waited, |site| {
        site.own.as_ref().is_some_and(is_user) && site.inside.iter().any(&mut is_lock_code)
    }));
    let spinning = waits.iter().map(|wait| wait.spinning_ns).sum::<u64>() as f64;
    let is_at_wait = |site: &Site| site.own.as_ref().is_some_and(|own| waiters.contains(&own));
    claimed += total(&evidence.ledger.claim((spinning - claimed.cpu).max(0.0), is_at_wait));
    let is_under_user = |site: &Site| site.own.iter().chain(&site.callers).any(is_user);
    claimed.elapsed + total(&evidence.ledger.claim(claimed.cpu, is_under_user)).elapsed
}

/// The costliest activity of the function that held the lock, if one did for half of the waiting.
fn chief_holder<'w>(evidence: &Evidence, waits: &[&'w Wait], waited: u64) -> Option<&'w Holder> {
    let function = |holder: &Holder| Some(&evidence.waits.frame(holder.own?).frame.function);
    let holders = || waits.iter().flat_map(|wait| &wait.holders);
    let (chief, ns) = heaviest(holders().filter_map(|it| Some((function(it)?, it.ns as f64))))?;
    let own = || holders().filter(|it| function(it) == Some(chief) && 2.0 * ns >= waited as f64);
    let activity = |holder: &Holder| (holder.state, holder.own, holder.callee);
    let (commonest, _) = heaviest(own().map(|it| (activity(it), it.ns as f64)))?;
    own().find(|holder| activity(holder) == commonest)
}

/// The call that `wait` is in, if the lock is the library's own: it is one of glibc's private
/// locks, or its holder is in the same call.
fn library_call(evidence: &Evidence, wait: &Wait, holding: Option<&Holding>) -> Option<String> {
    let depth = wait.stack.iter().position(|id| Some(*id) == wait.own)?;
    let mut inside = wait.stack[..depth].iter().map(|id| evidence.waits.frame(*id));
    let call = names::callee(evidence.symbols, &inside.next_back()?.frame);
    let is_private = inside.any(|frame| frame.label.contains("lock_wait_private"));
    let is_held_there = matches!(holding, Some(Holding::Running(Some(callee))) if *callee == call);
    ((is_private || is_held_there) && !mentions_lock(&call)).then_some(call)
}

fn holding(evidence: &Evidence, holder: &Holder) -> Holding {
    match holder.state {
        State::Running => Holding::Running(
            holder
                .callee
                .map(|it| names::callee(evidence.symbols, &evidence.waits.frame(it).frame)),
        ),
        State::Runnable => Holding::Preempted,
        State::Blocked(wait) => Holding::Blocked(wait.map(|it| evidence.waits.waits[it].reason)),
    }
}
