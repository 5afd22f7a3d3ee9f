//! The rules that turn evidence into findings.

mod code;
mod kernel;
mod locks;
mod processes;
mod sharing;
mod spinning;
mod threads;
mod waiting;

use super::elapsed::Shares;
use super::ledger::{Entry, Ledger, heaviest, total};
use super::{Counted, Finding, Place, ShortThreads, names};
use crate::frames::Frame;
use crate::sharing::Sharing;
use crate::symbols::Symbols;
use crate::waits::Waits;

type Rule = for<'a, 'e> fn(&mut Evidence<'a, 'e>) -> Vec<Finding>;

// Each rule claims the running time that it explains, and later ones see only the rest. So the more
// particular causes come first: a contended lock is also true sharing, and also kernel time.
const WAITING: [Rule; 2] = [locks::find, waiting::find_waits];
const RUNNING: [Rule; 7] = [
    processes::find,
    kernel::find,
    sharing::find,
    spinning::find,
    code::find_stalls,
    waiting::find_starvation,
    code::find_computing,
];

/// What the rules work from.
pub(super) struct Evidence<'a, 'e> {
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) waits: &'e Waits,
    pub(super) sharing: Option<&'e Sharing>,
    pub(super) counted: &'e Counted,
    pub(super) cpus: u32,
    /// The CPU time of the samples in user code, before any was claimed.
    pub(super) sampled_ns: f64,
    /// The place that ran most, likewise.
    pub(super) busiest: Option<Place>,
    /// The function that short-lived threads run, once it has been charged for them.
    pub(super) short_threads: Option<(String, ShortThreads)>,
    pub(super) shares: Shares,
    pub(super) ledger: Ledger,
}

pub(super) fn apply(evidence: &mut Evidence) -> Vec<Finding> {
    evidence.busiest = chief_place(&evidence.ledger.entries).map(|(place, _)| place);
    let mut findings = Vec::from_iter(WAITING.iter().flat_map(|rule| rule(evidence)));
    evidence.short_threads = threads::charge_to_job(evidence);
    findings.extend(RUNNING.iter().flat_map(|rule| rule(evidence)));
    findings
}

impl Evidence<'_, '_> {
    fn elapsed_ns(&self) -> f64 {
        self.waits.coverage.elapsed_ns() as f64
    }

    fn place(&self, frame: &Frame) -> Place {
        names::place(self.symbols, frame)
    }
}

/// The costliest line of the costliest function of `entries`, and that function's time.
fn chief_place(entries: &[Entry]) -> Option<(Place, f64)> {
    let places =
        || entries.iter().filter_map(|it| Some((it.site.place.as_ref()?, it.charge.elapsed)));
    let (function, ns) = heaviest(places().map(|(place, ns)| (&place.function, ns)))?;
    let (place, _) = heaviest(places().filter(|(place, _)| place.function == *function))?;
    Some((place.clone(), ns))
}

/// The library's function that has at least half of the time of `entries`, and its time.
fn chief_callee<'e>(entries: impl Iterator<Item = &'e Entry> + Clone) -> Option<(String, f64)> {
    let callees =
        entries.clone().filter_map(|it| Some((it.site.callee.as_ref()?, it.charge.elapsed)));
    let (callee, ns) = heaviest(callees)?;
    (2.0 * ns >= total(entries).elapsed).then(|| (callee.clone(), ns))
}
