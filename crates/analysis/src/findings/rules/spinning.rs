//! Loops that only wait for another thread to change memory, other than a lock's.

use hashbrown::HashSet;

use super::super::ledger::{grouped, heaviest, total};
use super::super::{Cause, Finding};
use super::{Evidence, chief_place};
use crate::decoded::FunctionCache;
use crate::waits::Reason;

/// An instruction is decoded if it has this part of the elapsed time.
const LEAST_PART: f64 = 0.01;

pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let (least, mut functions) =
        (LEAST_PART * evidence.elapsed_ns(), FunctionCache::new(evidence.symbols));
    let by_instruction = grouped(&evidence.ledger.entries, |entry| entry.site.landed);
    let hot =
        by_instruction.into_iter().filter(|(_, it)| total(it.iter().copied()).elapsed >= least);
    let spins = hot.map(|(landed, _)| landed).filter(|landed| {
        functions.at(*landed).is_some_and(|(function, _, pc)| function.site(pc).spins)
    });
    let spins: HashSet<_> = spins.collect();
    // A runtime's idle workers spin too, and cannot be changed.
    let entries = evidence.ledger.claim(f64::MAX, |site| {
        site.inside.iter().all(|it| it.is_inlined()) && site.is_own && spins.contains(&site.landed)
    });
    let (charge, place) = (total(&entries), chief_place(&entries).map(|(place, _)| place));

    let all = evidence.waits;
    let is_cause = |reason| matches!(reason, Reason::Sleep | Reason::Disk | Reason::Network);
    let waits = all.waits.iter().filter(|wait| is_cause(wait.reason));
    let longest = heaviest(waits.filter_map(|it| Some(((it.own?, it.reason), it.ns as f64))));
    // A wait that is much longer or shorter than the spinning is not what that is for.
    let meanwhile = longest
        .filter(|(_, ns)| (0.8..1.25).contains(&(ns / charge.cpu)))
        .map(|((own, reason), _)| (evidence.place(&all.frame(own).frame), reason));
    vec![Finding {
        cause: Cause::Spinning { meanwhile },
        ns: charge.elapsed as u64,
        place,
        data: None,
    }]
}
