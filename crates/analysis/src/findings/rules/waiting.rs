//! Threads that are off their CPUs for something other than a lock.

use super::super::ledger::{grouped, heaviest};
use super::super::{Cause, Finding};
use super::Evidence;
use crate::waits::Wait;

/// One finding for each reason and function.
pub(super) fn find_waits(evidence: &mut Evidence) -> Vec<Finding> {
    let frame = |wait: &Wait| Some(&evidence.waits.frame(wait.own?).frame);
    let waits = evidence.waits.waits.iter().zip(evidence.shares.waits.iter().copied());
    let waits = waits.filter(|(wait, _)| wait.lock.is_none() && !wait.idle);
    let groups = grouped(waits, |(wait, _)| (wait.reason, frame(wait).map(|it| &it.function)));
    let finding = |waits: Vec<(&Wait, f64)>| {
        let (chief, _) = heaviest(waits.iter().map(|(_, ns)| *ns).enumerate())?;
        let chief = waits[chief].0;
        Some(Finding {
            ns: waits.iter().map(|(_, ns)| ns).sum::<f64>() as u64,
            place: frame(chief).map(|frame| evidence.place(frame)),
            data: chief.data.clone(),
            cause: Cause::Wait {
                reason: chief.reason,
                call: chief.call.clone(),
                count: waits.iter().map(|(wait, _)| wait.count).sum(),
                blocked_ns: waits.iter().map(|(wait, _)| wait.ns).sum(),
            },
        })
    };
    groups.into_values().filter_map(finding).collect()
}

/// Threads are starved by other programs or a limit, or by far too many of their own kind.
pub(super) fn find_starvation(evidence: &mut Evidence) -> Vec<Finding> {
    let place = evidence.busiest.clone();
    let mut crowded = 0.0;
    for charge in evidence.ledger.entries.iter_mut().map(|entry| &mut entry.charge) {
        charge.elapsed -= charge.crowded;
        crowded += std::mem::take(&mut charge.crowded);
    }
    let denied = evidence.shares.denied;
    let cause = Cause::CpuStarved { cpus: evidence.cpus, is_oversubscribed: crowded > denied };
    vec![Finding { cause, ns: (denied + crowded) as u64, place, data: None }]
}
