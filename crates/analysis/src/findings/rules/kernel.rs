//! Time in the kernel, for system calls and for page faults.

use hwtally_format::attr::AttrFlags;

use super::super::ledger::{Entry, heaviest, total};
use super::super::sites::Work;
use super::super::{Cause, Finding};
use super::{Evidence, chief_callee, chief_place};

/// A place is named if it has this part of the time.
const LEAST_PART: f64 = 0.2;

pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let mut calls = evidence.ledger.claim(f64::MAX, |site| site.work == Work::SystemCall);
    let mut faults = evidence.ledger.claim(f64::MAX, |site| site.work == Work::PageFault);
    // Pages are mapped and freed by system calls, so the two often have one cause.
    let is_faults = total(&faults).elapsed > total(&calls).elapsed;
    let (chief, other) =
        if is_faults { (&mut faults, &mut calls) } else { (&mut calls, &mut faults) };
    let function = |entry: &Entry| entry.site.function().map(str::to_owned);
    let leading = heaviest(chief.iter().map(|it| (function(it), it.charge.elapsed))).map(|it| it.0);
    chief.extend(other.extract_if(.., |entry| Some(function(entry)) == leading));
    chief.extend(evidence.ledger.claim(f64::MAX, |site| site.work == Work::Kernel));
    vec![finding(evidence, &calls, false), finding(evidence, &faults, true)]
}

fn finding(evidence: &Evidence, entries: &[Entry], faults: bool) -> Finding {
    let ns = total(entries).elapsed;
    let (place, place_ns) = chief_place(entries).filter(|it| it.1 >= LEAST_PART * ns).unzip();
    let function = place.as_ref().map(|place| place.function.as_str());
    let there =
        entries.iter().filter(|entry| function.is_some() && entry.site.function() == function);
    let call = chief_callee(there).map(|(callee, _)| callee);
    let timer = &evidence.symbols.recording().events()[0].attr;
    let is_inferred = timer.flags.contains(AttrFlags::EXCLUDE_KERNEL);
    let cause =
        Cause::Kernel { faults, call, place_ns: place_ns.unwrap_or(0.0) as u64, is_inferred };
    Finding { cause, ns: ns as u64, place, data: None }
}
