//! Cache lines that move between cores.

use super::super::ledger::{grouped, total};
use super::super::{Cause, Finding, Place, names};
use super::Evidence;
use crate::frames::Line as SourceLine;
use crate::sharing::{self, Access, Line};

/// Sharing is looked for if threads run at once for this part of the time.
const LEAST_PARALLEL: f64 = 0.05;
/// A smaller share of the samples is no sign of a larger cost.
const LEAST_TRACE: f64 = 0.02;

/// One finding for each verdict and function.
pub(super) fn find(evidence: &mut Evidence) -> Vec<Finding> {
    let is_possible = evidence.shares.parallel >= LEAST_PARALLEL * evidence.elapsed_ns();
    let analysed = (evidence.sharing.is_none() && is_possible)
        .then(|| sharing::analyse(evidence.symbols, Default::default()).ok())
        .flatten();
    let Some(sharing) = evidence.sharing.or(analysed.as_ref()) else { return Vec::new() };
    let listed = sharing.findings.iter().filter(|found| !found.listed.is_empty());
    let is_false = |line: &Line| line.verdict.blames_layout() && !line.in_libc;
    let groups = grouped(listed.map(|found| (found, sharing.example(found))), |(_, line)| {
        (is_false(line), chief(line).and_then(place).map(|it| it.function))
    });
    let findings = groups.into_iter().map(|((is_false, _), all)| {
        let ns: f64 = all.iter().map(|(found, line)| claim(evidence, found, line)).sum();
        let (found, line) = all[0];
        let is_whole_code = is_understated(found);
        Finding {
            cause: Cause::Sharing { is_false, line: Box::new(line.clone()), is_whole_code },
            ns: ns as u64,
            place: chief(line).and_then(place),
            data: chief(line).and_then(|access| access.data.clone()),
        }
    });
    findings.collect()
}

/// A plain store stalls later instructions rather than itself, so the samples that wait for the
/// line are only a trace of its cost.
fn is_understated(found: &sharing::Finding) -> bool {
    let is_hidden = found.has_plain_stores && found.is_confirmed || found.has_unseen_lines;
    found.verdict.blames_layout() && is_hidden && found.share >= LEAST_TRACE
}

/// The access that waits most for `line`.
fn chief(line: &Line) -> Option<&Access> {
    line.accesses.iter().max_by_key(|access| (access.counts.waits.samples, access.counts.samples))
}

fn place(access: &Access) -> Option<Place> {
    let (code, frame) = access.origin();
    let source = frame.source.as_ref();
    let line =
        source.map(|(path, number)| SourceLine { path: path.as_str().into(), number: *number });
    let function = names::of_function(frame.function.as_ref()?, code.generated);
    Some(Place { function: function.to_owned(), line })
}

/// Claims the finding's share of the sampled time from the functions that use its line.
fn claim(evidence: &mut Evidence, found: &sharing::Finding, line: &Line) -> f64 {
    let share = if is_understated(found) { 1.0 } else { found.share };
    let symbols = evidence.symbols;
    let users = Vec::from_iter(line.accesses.iter().filter_map(|it| it.code.symbol.as_deref()));
    let mut judged = hashbrown::HashMap::new();
    let claimed = evidence.ledger.claim(share * evidence.sampled_ns, |site| {
        symbols.symbol_at(site.landed).is_some_and(|(symbol, _)| {
            *judged.entry(symbol).or_insert_with(|| users.contains(&symbols.name(symbol).as_str()))
        })
    });
    total(&claimed).elapsed
}
