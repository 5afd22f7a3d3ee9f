//! A process for each small job.
//!
//! Its cost is spread over the kernel, the dynamic loader and the child's start-up, none of which
//! can be changed. It belongs to the code that starts the processes.

use super::super::ledger::{Entry, heaviest, total};
use super::super::ticks::is_short_process;
use super::super::{Cause, Finding, Place};
use super::{Evidence, chief_place};
use crate::waits::{Reason, Wait};

const FEWEST_PROCESSES: usize = 50;
/// Parts of the names of the functions that start processes and wait for them.
const PROCESS_CALLS: [&str; 9] =
    ["fork", "system", "popen", "pclose", "spawn", "waitpid", "wait4", "process::", "os/exec."];

pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let children = Vec::from_iter(evidence.waits.threads.iter().filter(|it| is_short_process(it)));
    let commonest = heaviest(children.iter().map(|child| (&child.comm, 1.0)));
    let Some((name, _)) = commonest.filter(|_| children.len() >= FEWEST_PROCESSES) else {
        return Vec::new();
    };
    let ledger = &mut evidence.ledger;
    // What a forked child computes in the program's own code is a finding of its own.
    let in_children = ledger.claim_entries(f64::MAX, |entry| {
        2 * entry.in_short_processes > entry.ticks
            && (entry.site.is_in_kernel() || !entry.site.is_own)
    });
    let is_process_call = |callee: &str| PROCESS_CALLS.iter().any(|part| callee.contains(part));
    let in_parents = ledger.claim(f64::MAX, |site| {
        site.callee
            .as_deref()
            .or(site.function().filter(|_| !site.is_own))
            .is_some_and(is_process_call)
    });
    let mut unplaced =
        total(&ledger.claim(ledger.unplaced_in_processes, |site| site.own.is_none()));
    unplaced += ledger.unsampled.take(ledger.unplaced_in_processes - unplaced.cpu);
    let ns = total(in_children.iter().chain(&in_parents)).elapsed + unplaced.elapsed;
    let cause = Cause::Processes { count: children.len(), name: name.clone() };
    vec![Finding { cause, ns: ns as u64, place: starter(evidence, &in_parents), data: None }]
}

/// Where a parent waits for one child after another or, if none does, where it starts them.
fn starter(evidence: &Evidence, in_parents: &[Entry]) -> Option<Place> {
    let all = evidence.waits;
    let is_for_children = |wait: &&Wait| {
        matches!(wait.reason, Reason::Child | Reason::Pipe)
            && wait.count.is_some_and(|count| count >= FEWEST_PROCESSES as u64)
            && wait.threads.iter().any(|index| !is_short_process(&all.threads[*index]))
    };
    let waits = all.waits.iter().filter(is_for_children);
    let waiter = heaviest(waits.filter_map(|wait| Some((wait.own?, wait.ns as f64))));
    let waiter = waiter.map(|(own, _)| evidence.place(&all.frame(own).frame));
    waiter.or_else(|| Some(chief_place(in_parents)?.0))
}
