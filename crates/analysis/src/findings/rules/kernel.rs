//! Time in the kernel, for system calls and for page faults.

use hwtally_format::attr::AttrFlags;

use super::super::ledger::{Entry, heaviest, total};
use super::super::sites::Work;
use super::super::{Cause, Finding};
use super::Evidence;

/// A place is named if it has this part of the time.
const LEAST_PART: f64 = 0.2;

pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let mut calls = evidence.ledger.claim(f64::MAX, |site| site.work == Work::SystemCall);
    let mut faults = evidence.ledger.claim(f64::MAX, |site| site.work == Work::PageFault);
    // Pages are mapped and freed by system calls, so the two often have one cause.
    let is_faults = total(&faults).elapsed > total(&calls).elapsed;
    let (chief, other) =
        if is_faults { (&mut faults, &mut calls) } else { (&mut calls, &mut faults) };
    let function = |entry: &Entry| Some(entry.site.own.as_ref()?.function.clone());
    let leading = heaviest(chief.iter().map(|it| (function(it), it.charge.elapsed))).map(|it| it.0);
    chief.extend(other.extract_if(.., |entry| Some(function(entry)) == leading));
    chief.extend(evidence.ledger.claim(f64::MAX, |site| site.work == Work::Kernel));
    vec![finding(evidence, &calls, false), finding(evidence, &faults, true)]
}

fn finding(evidence: &Evidence, entries: &[Entry], faults: bool) -> Finding {
    let ns = total(entries).elapsed;
    let (place, place_ns) =
        evidence.chief_place(entries).filter(|it| it.1 >= LEAST_PART * ns).unzip();
    let calls = entries
        .iter()
        .filter(|entry| !faults && entry.site.work == Work::SystemCall)
        .filter_map(|entry| {
            let own = evidence.label(entry.site.own.as_ref()?);
            let wrapper = entry.site.inside.iter().find(|frame| !frame.is_inlined())?;
            (own == place.as_ref()?.function).then_some((wrapper, entry.charge.elapsed))
        });
    let call = heaviest(calls).and_then(|(wrapper, _)| wrapper.name(evidence.symbols));
    let timer = &evidence.symbols.recording().events()[0].attr;
    let is_inferred = timer.flags.contains(AttrFlags::EXCLUDE_KERNEL);
    let cause =
        Cause::Kernel { faults, call, place_ns: place_ns.unwrap_or(0.0) as u64, is_inferred };
    Finding { cause, ns: ns as u64, place, data: None }
}
