//! The program's own running time: stalls on memory, and computing.

use hashbrown::HashMap;

use super::super::ledger::{Entry, grouped, heaviest, total};
use super::super::{Bottleneck, Cause, Finding, Place};
use super::{Evidence, chief_callee, chief_place};
use crate::filter::{Filter, Window};
use crate::frames::Frame;
use crate::inference::Inference;
use crate::memory::{self, Caches, HotAccess};

/// Fewer samples than this do not say where time goes.
const FEWEST_SAMPLES: u64 = 10;
/// Accesses are examined if some function has this part of the elapsed time.
const LEAST_PART: f64 = 0.1;
/// From this percentage of the issue slots on, the PMU's dominant node settles a finding's kind.
const DECISIVE_PERCENT: f64 = 40.0;
/// A phase is serial if it runs alone for this part of its time, in a run that is parallel for
/// more than the rest.
const SERIAL: f64 = 0.9;

fn function(entry: &Entry) -> Option<String> {
    entry.site.function().map(str::to_owned)
}

fn by_function(entries: Vec<Entry>) -> impl Iterator<Item = Vec<Entry>> {
    let has_samples =
        |entries: &[Entry]| entries.iter().map(|it| it.samples).sum::<u64>() >= FEWEST_SAMPLES;
    let groups = grouped(entries, function).into_iter();
    groups
        .filter(move |(function, entries)| function.is_some() && has_samples(entries))
        .map(|it| it.1)
}

/// The PMU's verdict on the whole run, if `entries` are most of its CPU time.
fn bottleneck(evidence: &Evidence, entries: &[Entry]) -> Option<Bottleneck> {
    evidence.counted.bottleneck.clone().filter(|_| 2.0 * total(entries).cpu >= evidence.sampled_ns)
}

fn is_decisive(bottleneck: Option<&Bottleneck>, names: &[&str]) -> bool {
    bottleneck.is_some_and(|it| it.percent >= DECISIVE_PERCENT && names.contains(&it.name.as_str()))
}

pub(super) fn find_stalls(evidence: &mut Evidence) -> Vec<Finding> {
    let functions =
        evidence.ledger.entries.iter().map(|it| (it.site.function(), it.charge.elapsed));
    if heaviest(functions).is_none_or(|(_, ns)| ns < LEAST_PART * evidence.elapsed_ns()) {
        return Vec::new();
    }
    let Ok(Some(inference)) = Inference::if_needed(evidence.symbols) else { return Vec::new() };
    let (window, filter) = (Window::default(), Filter::default());
    let accesses = memory::hot_accesses(evidence.symbols, Some(&inference), &window, &filter);
    let stalls = accesses.iter().enumerate().filter(|(_, access)| access.stall.is_some());
    let stalls: HashMap<_, usize> = stalls
        .flat_map(|(index, access)| access.sampled.iter().map(move |at| (*at, index)))
        .collect();
    let stalled = evidence.ledger.entries.iter().filter(|it| stalls.contains_key(&it.site.landed));
    let counted = bottleneck(evidence, &Vec::from_iter(stalled.cloned()));
    if is_decisive(
        counted.as_ref(),
        &["retiring", "light_operations", "heavy_operations", "branch_mispredicts"],
    ) {
        return Vec::new();
    }
    let entries = evidence.ledger.claim(f64::MAX, |site| stalls.contains_key(&site.landed));
    let finding = |mut entries: Vec<Entry>| {
        let (chief, _) =
            heaviest(entries.iter().map(|it| (stalls[&it.site.landed], it.charge.elapsed)))?;
        let (ns, bottleneck) = (total(&entries).elapsed as u64, bottleneck(evidence, &entries));
        entries.retain(|entry| stalls[&entry.site.landed] == chief);
        let access: &HotAccess = &accesses[chief];
        let (mut place, _) = chief_place(&entries)?;
        // A chain's samples land on whichever field is read first, and the access is its link.
        if access.function.as_ref() == Some(&place.function) {
            place.line = access.line.clone().or(place.line);
        }
        let caches = Caches::of(evidence.symbols.recording());
        let cause = Cause::Memory { access: Some(Box::new((access.clone(), caches))), bottleneck };
        Some(Finding { cause, ns, place: Some(place), data: access.data.clone() })
    };
    by_function(entries).filter_map(finding).collect()
}

pub(super) fn find_computing(evidence: &mut Evidence) -> Vec<Finding> {
    let entries = evidence.ledger.claim(f64::MAX, |_| true);
    by_function(entries).filter_map(|entries| computing(evidence, &entries)).collect()
}

/// The caller that has most of a function's time, where the function's name leaves that open.
fn chief_caller(entries: &[Entry], is_inlined: bool) -> Option<(Place, u64)> {
    let callers =
        || entries.iter().filter_map(|it| Some((it.site.caller.as_ref()?, it.charge.elapsed)));
    let (chief, ns) = heaviest(callers())?;
    let has_others = callers().any(|(caller, _)| caller.function != chief.function);
    let is_most = 2.0 * ns >= total(entries).elapsed;
    (is_most && (is_inlined || has_others)).then(|| (chief.clone(), ns as u64))
}

fn computing(evidence: &Evidence, entries: &[Entry]) -> Option<Finding> {
    let (charge, bottleneck) = (total(entries), bottleneck(evidence, entries));
    let weighed = || entries.iter().map(|entry| (&entry.site, entry.charge.elapsed));
    let (place, line_ns) =
        heaviest(weighed().filter_map(|(site, ns)| Some((site.place.as_ref()?, ns))))?;
    let callee = chief_callee(entries.iter()).map(|(callee, ns)| (callee, ns as u64));
    let (site, _) = heaviest(weighed().filter(|(site, _)| site.place.as_ref() == Some(place)))?;
    let holder = site.own.iter().chain(&site.callers).find(|frame| !frame.is_inlined());
    let cause = match is_decisive(bottleneck.as_ref(), &["memory_bound"]) {
        true => Cause::Memory { access: None, bottleneck },
        false => Cause::Compute {
            symbol: holder.and_then(|frame| frame.name(evidence.symbols)),
            callee,
            caller: chief_caller(entries, site.own.as_ref().is_some_and(Frame::is_inlined)),
            line_ns: line_ns as u64,
            threads: evidence
                .short_threads
                .as_ref()
                .filter(|it| it.0 == place.function)
                .map(|it| it.1),
            is_serial: charge.alone >= SERIAL * charge.elapsed
                && evidence.shares.parallel >= (1.0 - SERIAL) * evidence.elapsed_ns(),
            bottleneck,
        },
    };
    Some(Finding { cause, ns: charge.elapsed as u64, place: Some(place.clone()), data: None })
}
